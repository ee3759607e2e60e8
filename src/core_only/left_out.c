/* What stands in for the parts that CARACAL_CORE_ONLY leaves out. Programs that call them still
 * link, and get CARACAL_UNSUPPORTED. */
#include "../calls/ranks.h"

CRL_INTERNAL caracal_status crl_spread_factors_out(crl_context *ctx, crl_factors *f,
                                                   const crl_target *target, int64_t plain_bytes) {
    (void)target;
    f->exceeds_memory = 1;
    f->summary.least_memory_limit = crl_limit_that_gives(ctx, plain_bytes);
    return crl_fail(&ctx->message, CARACAL_UNSUPPORTED,
                    "CARACAL_CORE_ONLY leaves out the cache, and without it the limit or the free "
                    "memory must be %lld bytes",
                    (long long)f->summary.least_memory_limit);
}

CRL_INTERNAL const crl_rank_calls *crl_ranks(void) {
    return NULL;
}

/* Takes a call's arguments, which would otherwise be unused. */
static caracal_status crl_left_out(const void *handle, ...) {
    return handle ? CARACAL_UNSUPPORTED : CARACAL_OUT_OF_MEMORY;
}

/* Each use of these defines one public function. */
#define CRL_STUB(type, name, parameters, arguments, value)                                         \
    CARACAL_API type caracal_##name parameters {                                                   \
        crl_left_out arguments;                                                                    \
        return value;                                                                              \
    }
#define CRL_LEFT_OUT(name, parameters, arguments)                                                  \
    CARACAL_API caracal_status caracal_##name parameters {                                         \
        return crl_left_out arguments;                                                             \
    }

/* All kinds of handle are bare contexts. */
CARACAL_API caracal_dense_lu *caracal_dense_create(const caracal_options *options) {
    return (caracal_dense_lu *)crl_new_handle(options, sizeof(crl_context));
}

CARACAL_API caracal_spmv *caracal_spmv_create(const caracal_options *options) {
    return (caracal_spmv *)crl_new_handle(options, sizeof(crl_context));
}

CARACAL_API caracal_schur *caracal_schur_create(const caracal_options *options) {
    return (caracal_schur *)crl_new_handle(options, sizeof(crl_context));
}

CARACAL_API caracal_batch *caracal_batch_create(const caracal_options *options) {
    return (caracal_batch *)crl_new_handle(options, sizeof(crl_context));
}

CARACAL_API void caracal_batch_destroy(caracal_batch *batch) {
    crl_free_handle((crl_context *)batch);
}

CARACAL_API void caracal_schur_destroy(caracal_schur *c) {
    crl_free_handle((crl_context *)c);
}

CARACAL_API void caracal_dense_destroy(caracal_dense_lu *lu) {
    crl_free_handle((crl_context *)lu);
}

CARACAL_API void caracal_spmv_destroy(caracal_spmv *p) {
    crl_free_handle((crl_context *)p);
}

/* clang-format off */
CRL_STUB(const char *, dense_message, (const caracal_dense_lu *lu), (lu),
         "CARACAL_CORE_ONLY leaves out the dense LU")
CRL_STUB(double, dense_get, (const caracal_dense_lu *lu, const char *name), (lu, name), NAN)
CRL_STUB(int64_t, local_rows, (const caracal_distribution *d, int rank), (d, rank), -1)
CRL_STUB(int64_t, local_cols, (const caracal_distribution *d, int rank), (d, rank), -1)
CRL_STUB(int64_t, global_row, (const caracal_distribution *d, int rank, int64_t i), (d, rank, i), -1)
CRL_STUB(int64_t, global_col, (const caracal_distribution *d, int rank, int64_t j), (d, rank, j), -1)
CRL_LEFT_OUT(dense_analyze, (caracal_dense_lu *lu, int type, caracal_distribution *d), (lu, type, d))
CRL_LEFT_OUT(dense_factor, (caracal_dense_lu *lu, const caracal_dense *A), (lu, A))
CRL_LEFT_OUT(dense_solve, (caracal_dense_lu *lu, const caracal_dense *B, const caracal_dense *X),
            (lu, B, X))

CRL_STUB(const char *, schur_message, (const caracal_schur *c), (c),
         "CARACAL_CORE_ONLY leaves out Schur complements")
CRL_STUB(double, schur_get, (const caracal_schur *c, const char *name), (c, name), NAN)
CRL_LEFT_OUT(schur_set, (caracal_schur *c, const char *name, const char *value), (c, name, value))
CRL_LEFT_OUT(schur_analyze, (caracal_schur *c, const caracal_matrix *A, int64_t count,
            const void *kept), (c, A, count, kept))
CRL_LEFT_OUT(schur_factor, (caracal_schur *c, const caracal_dense *values, const caracal_dense *S),
            (c, values, S))
CRL_LEFT_OUT(schur_condense, (caracal_schur *c, const caracal_dense *B, const caracal_dense *G),
            (c, B, G))
CRL_LEFT_OUT(schur_expand, (caracal_schur *c, const caracal_dense *X_kept, const caracal_dense *B,
            const caracal_dense *X), (c, X_kept, B, X))

CRL_STUB(const char *, batch_message, (const caracal_batch *b), (b),
         "CARACAL_CORE_ONLY leaves out batches")
CRL_STUB(const char *, batch_member_message, (const caracal_batch *b, int64_t member), (b, member),
         NULL)
CRL_STUB(double, batch_get, (const caracal_batch *b, const char *name), (b, name), NAN)
CRL_LEFT_OUT(batch_set, (caracal_batch *b, const char *name, const char *value), (b, name, value))
CRL_LEFT_OUT(batch_analyze, (caracal_batch *b, const caracal_matrix *A, int64_t members),
            (b, A, members))
CRL_LEFT_OUT(batch_factor, (caracal_batch *b, const caracal_dense *values), (b, values))
CRL_LEFT_OUT(batch_solve, (caracal_batch *b, int op, const caracal_dense *B, const caracal_dense *X),
            (b, op, B, X))
CRL_LEFT_OUT(batch_wait, (caracal_batch *b), (b))
CRL_LEFT_OUT(batch_statuses, (caracal_batch *b, caracal_status *statuses), (b, statuses))
CRL_LEFT_OUT(batch_results, (caracal_batch *b, const char *name, double *results), (b, name, results))

CRL_STUB(const char *, spmv_message, (const caracal_spmv *p), (p),
         "CARACAL_CORE_ONLY leaves out the sparse products")
CRL_STUB(int, spmv_kernel, (const caracal_spmv *p), (p), CARACAL_SPMV_AUTO)
CRL_STUB(double, spmv_bytes_per_entry, (const caracal_spmv *p), (p), 0)
CRL_LEFT_OUT(spmv_analyze, (caracal_spmv *p, const caracal_matrix *A, int kernel), (p, A, kernel))
CRL_LEFT_OUT(spmv_update, (caracal_spmv *p, const double *values), (p, values))
CRL_LEFT_OUT(spmv_update_view, (caracal_spmv *p, const caracal_dense *values), (p, values))
CRL_LEFT_OUT(spmv_multiply, (caracal_spmv *p, double alpha, const double *x, double beta, double *y),
            (p, alpha, x, beta, y))
CRL_LEFT_OUT(spmv_multiply_view, (caracal_spmv *p, const void *alpha, const caracal_dense *x,
            const void *beta, const caracal_dense *y), (p, alpha, x, beta, y))
/* clang-format on */
