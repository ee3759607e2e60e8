/* ---- Batches ----
 *
 * A batch is many matrices with one pattern, its members. They share one analysis and one set of
 * launches, and each has its own status.
 *
 *     caracal_batch *batch = caracal_batch_create(NULL);
 *     caracal_batch_analyze(batch, &A, members);                once a pattern
 *     caracal_batch_factor(batch, &values);                     once a set of values for each
 *     caracal_batch_solve(batch, CARACAL_PLAIN, &B, &X);
 *     caracal_batch_statuses(batch, statuses);                  after any status but CARACAL_OK
 *     caracal_batch_destroy(batch);
 *
 * The views are those of the block-diagonal matrix of all members: each member's rows follow those
 * of the one before. Members are counted from 0, and in messages from A's base.
 *
 * A call returns the worst of its members' statuses. A member that is singular, is not finite or
 * needs other pivots changes nothing for the others: a blocking call gives it a solver of its own,
 * whose status it takes. But where the shared pivots fail over three quarters of the members, the
 * batch plans anew for those of one of them, which moves its memory as the step "replan" does.
 * A call that fails as a whole gives its status to every member. */

typedef struct caracal_batch caracal_batch;

/* Like caracal_create. The options check, precision and trace have no effect. Several devices and a
 * communicator are refused. A batch beyond memory_limit or the free memory goes in parts. */
CARACAL_API caracal_batch *caracal_batch_create(const caracal_options *options);
CARACAL_API void caracal_batch_destroy(caracal_batch *batch);
/* Like caracal_set. */
CARACAL_API caracal_status caracal_batch_set(caracal_batch *batch, const char *name,
                                             const char *value);

/* Like caracal_analyze, for up to 2^31 - 1 members. A's values should be typical of theirs, since
 * they choose the pivots. If they are NULL or not finite, those of the first members do. */
CARACAL_API caracal_status caracal_batch_analyze(caracal_batch *batch, const caracal_matrix *A,
                                                 int64_t members);
/* Copies and factors `values`: one packed column, with a row for each entry of each member. */
CARACAL_API caracal_status caracal_batch_factor(caracal_batch *batch, const caracal_dense *values);
/* Like caracal_solve_view. A member whose factorization has failed gets that status again. A
 * blocking call fills its rows of X with NaN, as it does after any negative status of a member. */
CARACAL_API caracal_status caracal_batch_solve(caracal_batch *batch, int op, const caracal_dense *B,
                                               const caracal_dense *X);
/* Like caracal_wait. Each member gets the status of its first failure since the last wait. One that
 * would need a solver of its own gets CARACAL_INACCURATE. */
CARACAL_API caracal_status caracal_batch_wait(caracal_batch *batch);

/* These two fill a host array, with an entry for each member. They tell of the last factorization,
 * solve or wait, may block, and leave its message as it is unless they fail. */
CARACAL_API caracal_status caracal_batch_statuses(caracal_batch *batch, caracal_status *statuses);
/* By name, as for a solver: "backward_error", "refinement_steps", "negative_eigenvalues",
 * "positive_eigenvalues" and "zero_eigenvalues". "is_alone" is 1 after a solver of its own. */
CARACAL_API caracal_status caracal_batch_results(caracal_batch *batch, const char *name,
                                                 double *results);

/* The outcome of the last call in words, which name the first of its worst members. */
CARACAL_API const char *caracal_batch_message(const caracal_batch *batch);
/* The same for one member, or NULL if there is no such member. Both last until the next call. */
CARACAL_API const char *caracal_batch_member_message(const caracal_batch *batch, int64_t member);
/* A result of the whole batch by name, or NaN: "members"; "failed_members" and "lone_members" of
 * the last call; "failed_index"; "parts", which is 1 if all factors fit the memory; "plans" since
 * the analysis, each of which has moved the memory; "on_gpu"; "is_symmetric"; "lu_entries",
 * "lu_flops" and "launches", of one member; "peak_device_bytes", without lone members. */
CARACAL_API double caracal_batch_get(const caracal_batch *batch, const char *name);
