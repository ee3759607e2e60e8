/* ---- Schur complements ----
 *
 * Some unknowns of A are kept, with the equations of the same numbers, and the others are its
 * interior. With 1 for the interior and 2 for those kept, A x = b becomes S x2 = g, where
 *
 *     S = A22 - A21 inv(A11) A12,     g = b2 - A21 inv(A11) b1,     x1 = inv(A11) (b1 - A12 x2).
 *
 *     caracal_schur *c = caracal_schur_create(NULL);
 *     caracal_schur_analyze(c, &A, k, kept);      once a pattern
 *     caracal_schur_factor(c, &values, &S);       once a set of values
 *     caracal_schur_condense(c, &B, &G);
 *     caracal_schur_expand(c, &X_kept, &B, &X);
 *     caracal_schur_destroy(c);
 *
 * Only A11 must be regular. S, G and X_kept have a row for each kept unknown, in the order of
 * `kept`, and B and X have all rows of A. Views have the type of the values, and any strides. Each
 * may be on the host or the device. All calls block, and check their results. */

typedef struct caracal_schur caracal_schur;

/* Like caracal_create. The options check, asynchronous and precision have no effect, and a
 * communicator is refused. Factorization, ordering and matching are those of the interior. */
CARACAL_API caracal_schur *caracal_schur_create(const caracal_options *options);
CARACAL_API void caracal_schur_destroy(caracal_schur *c);
/* Like caracal_set. Every option applies from the next caracal_schur_analyze. */
CARACAL_API caracal_status caracal_schur_set(caracal_schur *c, const char *name, const char *value);

/* Like caracal_analyze. `kept` lists `count` distinct unknowns, in any order. It has A's index_type
 * and base, is on the host, and is copied. */
CARACAL_API caracal_status caracal_schur_analyze(caracal_schur *c, const caracal_matrix *A,
                                                 int64_t count, const void *kept);
/* Factors the interior, and writes all of S unless that is NULL. `values` is as for
 * caracal_factor_view. An interior that is singular to working precision gives CARACAL_SINGULAR.
 * After a negative status, the next two calls fail until a factorization succeeds. */
CARACAL_API caracal_status caracal_schur_factor(caracal_schur *c, const caracal_dense *values,
                                                const caracal_dense *S);
/* G must not overlap B. */
CARACAL_API caracal_status caracal_schur_condense(caracal_schur *c, const caracal_dense *B,
                                                  const caracal_dense *G);
/* X gets all unknowns, the kept ones too. It may be B, but must not overlap X_kept. */
CARACAL_API caracal_status caracal_schur_expand(caracal_schur *c, const caracal_dense *X_kept,
                                                const caracal_dense *B, const caracal_dense *X);

/* The outcome of the last call in words. It lasts until the next call. */
CARACAL_API const char *caracal_schur_message(const caracal_schur *c);
/* A result by name, or NaN: "backward_error", the worst of the last call's solves; "failed_index";
 * "solved_columns", those of the last S that took a solve each, which is slow; "on_gpu";
 * "lu_entries", "lu_flops", "delayed_pivots" and "peak_device_bytes". */
CARACAL_API double caracal_schur_get(const caracal_schur *c, const char *name);
