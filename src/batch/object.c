/* A batch's life: its options and its analysis. */
#include "batch.h"

#include "../base/threads.h"

CARACAL_API caracal_batch *caracal_batch_create(const caracal_options *options) {
    return (caracal_batch *)crl_new_handle(options, sizeof(caracal_batch));
}

static void crl_forget_batch(caracal_batch *batch) {
    crl_context *ctx = &batch->lead.context;
    crl_begin_call(ctx);
    crl_forget_lone_members(batch);
    crl_forget_inertia(batch);
    crl_forget_next_model(batch);
    crl_close_workers(batch);
    crl_free(&ctx->mem, batch->state.records);
    memset(&batch->state, 0, sizeof batch->state);
}

CARACAL_API void caracal_batch_destroy(caracal_batch *batch) {
    if (batch) {
        crl_forget_batch(batch);
        crl_free_handle(&batch->lead.context);
    }
}

/* Every member is to have a backward error, and single factors would need a review of each. */
static void crl_fix_batch_options(caracal_options *options) {
    options->check = CARACAL_ON;
    options->precision = CARACAL_PRECISION_DOUBLE;
}

CARACAL_API caracal_status caracal_batch_set(caracal_batch *batch, const char *name,
                                             const char *value) {
    if (!batch) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_context *ctx = &batch->lead.context;
    crl_begin_call(ctx);
    caracal_status status = crl_set_option(ctx, name, value);
    crl_fix_batch_options(&ctx->options);
    return crl_end_call(ctx, status);
}

static caracal_status crl_check_batch(crl_context *ctx, const caracal_matrix *A, int64_t members) {
    if (crl_has_ranks(ctx) || ctx->options.device_count > 1) {
        return crl_fail(&ctx->message, CARACAL_UNSUPPORTED,
                        "a batch is for one device; share the members out among a batch for each");
    }
    CRL_TRY(crl_check_options(ctx));
    CRL_TRY(crl_check_view(A, &ctx->message));
    if (members < 0 || members > INT32_MAX) {
        return crl_fail(&ctx->message, CARACAL_INVALID_INPUT,
                        "a batch has from 0 to %d members, and not %lld", INT32_MAX,
                        (long long)members);
    }
    return CARACAL_OK;
}

/* A batch with no more entries than this in all is left to the CPU, as one small matrix is. */
enum { CRL_MOST_CPU_BATCH_ENTRIES = 20000 };

static caracal_status crl_analyze_batch_pattern(caracal_batch *batch, const caracal_matrix *A,
                                                crl_symbolic *pattern) {
    crl_context *ctx = &batch->lead.context;
    int64_t members = batch->state.members;
    int backend = CARACAL_BACKEND_AUTO;
    CRL_TRY(crl_read_pattern(ctx, A, &pattern->input));
    int32_t entries = pattern->input.given_entries;
    int may_be_small = members <= 1 || members * entries <= CRL_MOST_CPU_BATCH_ENTRIES;
    CRL_TRY(crl_choose_backend(ctx, A, may_be_small ? &pattern->input : NULL, &backend));
    CRL_TRY(crl_open_workers(batch, backend));
    pattern->matching = ctx->options.matching;
    pattern->factorization = ctx->options.factorization;
    pattern->request.ordering = ctx->options.ordering;
    pattern->request.for_gpu = crl_runs_on_gpu(ctx) || ctx->setup.hooks.has_gpu_fronts;
    pattern->request.is_for_batch = pattern->request.for_gpu && members > 1;
    pattern->request.value_bytes = crl_value_bytes(A->type);
    crl_set_symbolic(ctx, &batch->lead.factors, pattern);
    if (crl_is_empty_batch(batch)) {
        return CARACAL_OK;
    }
    caracal_dense values = crl_view_of_values(A, entries);
    values.row_stride = 1;
    caracal_status status = crl_model_on(batch, &values);
    values.values = NULL;
    return status == CARACAL_NOT_FINITE ? crl_model_on(batch, &values) : status;
}

static caracal_status crl_analyze_batch(caracal_batch *batch, const caracal_matrix *A,
                                        int64_t members) {
    crl_context *ctx = &batch->lead.context;
    CRL_TRY(crl_check_batch(ctx, A, members));
    crl_fix_batch_options(&ctx->options);
    ctx->setup.threads = crl_thread_count(ctx->options.threads);
    batch->state.members = members;
    batch->state.records = CRL_NEW_ZEROED(&ctx->mem, crl_record, members);
    crl_symbolic *pattern = crl_new_symbolic(&ctx->mem);
    caracal_status status = pattern && batch->state.records
                                ? crl_analyze_batch_pattern(batch, A, pattern)
                                : CARACAL_OUT_OF_MEMORY;
    crl_drop_symbolic(pattern);
    return status;
}

CARACAL_API caracal_status caracal_batch_analyze(caracal_batch *batch, const caracal_matrix *A,
                                                 int64_t members) {
    if (!batch) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_context *ctx = &batch->lead.context;
    double start = crl_now_ms();
    crl_defer_pending_failure(batch);
    crl_forget_batch(batch);
    crl_watch_call(ctx, 1);
    caracal_status status = crl_analyze_batch(batch, A, members);
    crl_watch_call(ctx, 0);
    crl_log_batch_call(batch, "analyze", status, start);
    batch->state.is_analyzed = status == CARACAL_OK;
    batch->state.whole_status = status == CARACAL_OK ? CARACAL_OUT_OF_ORDER : status;
    status = crl_end_call(ctx, status);
    batch->state.whole_message = ctx->message;
    if (status == CARACAL_OK) {
        crl_fail(&batch->state.whole_message, CARACAL_OUT_OF_ORDER, "it has not been factored yet");
    }
    return status;
}
