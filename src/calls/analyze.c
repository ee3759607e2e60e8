/* caracal_analyze. */
#include "solver.h"

#include "../base/threads.h"

/* Whether the options or the arrays show that the caller works on the GPU. */
static caracal_status crl_caller_uses_gpu(crl_context *ctx, const caracal_matrix *A, int *uses) {
    const caracal_options *options = &ctx->options;
    const void *arrays[] = {A->format == CARACAL_CSC ? A->row : A->col, A->values};
    *uses = options->stream || options->device_allocator.allocate || crl_is_asynchronous(ctx) ||
            options->memory == CARACAL_MEMORY_DEVICE || options->device_count > 0;
    for (int i = 0; !*uses && i < CRL_COUNT_OF(arrays); i++) {
        CRL_TRY(crl_locate(ctx, arrays[i], A->memory, uses));
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_choose_backend(crl_context *ctx, const caracal_matrix *A,
                                               const crl_input *input, int *backend) {
    crl_message why_not;
    *backend = ctx->options.backend;
    if (*backend != CARACAL_BACKEND_AUTO || !crl_find_cuda(&why_not)) {
        return CARACAL_OK;
    }
    int uses_gpu = 0;
    CRL_TRY(crl_caller_uses_gpu(ctx, A, &uses_gpu));
    int prefers_cpu = A->rows == 0;
    if (input && !uses_gpu && !prefers_cpu) {
        CRL_TRY(crl_is_quicker_on_cpu(&ctx->mem, &input->rows, &prefers_cpu));
    }
    *backend = prefers_cpu ? CARACAL_BACKEND_CPU : CARACAL_BACKEND_AUTO;
    return CARACAL_OK;
}

/* Ranks have opened theirs. */
static caracal_status crl_need_context(caracal_solver *s, const caracal_matrix *A,
                                       const crl_input *input) {
    if (s->context.executor) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_choose_backend(&s->context, A, input, &s->backend));
    return crl_open_context(&s->context, s->backend);
}

/* Reads a checked view of all rows into `pattern`, which has any given order already. */
static caracal_status crl_analyze_pattern(caracal_solver *s, const caracal_matrix *A,
                                          crl_symbolic *pattern) {
    crl_context *ctx = &s->context;
    CRL_TRY(crl_has_rows_for_device(A->rows) ? crl_need_context(s, A, NULL) : CARACAL_OK);
    CRL_TRY(crl_read_pattern(ctx, A, &pattern->input));
    CRL_TRY(crl_need_context(s, A, &pattern->input));
    pattern->matching = ctx->options.matching;
    pattern->factorization = ctx->options.factorization;
    pattern->request.ordering =
        pattern->request.given ? (int)CRL_ORDERING_GIVEN : ctx->options.ordering;
    pattern->request.for_gpu = crl_runs_on_gpu(ctx) || ctx->setup.hooks.has_gpu_fronts;
    pattern->request.value_bytes = crl_value_bytes(crl_factor_type_for(&s->recovery, A->type));
    crl_set_symbolic(ctx, &s->factors, pattern);
    caracal_dense values = crl_view_of_values(A, pattern->input.given_entries);
    int is_in_reach = 0;
    if (crl_runs_on_gpu(ctx) && crl_has_plain_rows(A) && !pattern->input.sources.source) {
        CRL_TRY(crl_is_in_reach(ctx, A->col, A->memory, &is_in_reach));
    }
    ctx->index_on_device = is_in_reach ? (const int32_t *)A->col : NULL;
    caracal_status status = A->rows == 0 ? CARACAL_OK : crl_adapt_to_values(&s->recovery, &values);
    ctx->index_on_device = NULL;
    s->is_structurally_singular = status == CARACAL_STRUCTURALLY_SINGULAR;
    if (s->is_structurally_singular) {
        crl_keep_padded(s, &values);
    }
    return status;
}

/* `whole` is A, or all ranks' shares of it. `order` is NULL, or points to the caller's pointer. */
static caracal_status crl_analyze_whole(caracal_solver *s, const caracal_matrix *A,
                                        const caracal_matrix *whole, const void *const *order) {
    crl_context *ctx = &s->context;
    crl_symbolic *pattern = crl_new_symbolic(&ctx->mem);
    caracal_status status = pattern ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK && order) {
        status = crl_read_given_order(&ctx->mem, A, *order, &pattern->request.given, &ctx->message);
    }
    if (status == CARACAL_OK) {
        status = crl_analyze_pattern(s, whole, pattern);
    }
    crl_drop_symbolic(pattern);
    return status;
}

/* Among ranks, only the lead's order is read. */
static caracal_status crl_analyze_anywhere(caracal_solver *s, const caracal_matrix *A,
                                           const void *const *order) {
    crl_context *ctx = &s->context;
    if (!crl_has_ranks(ctx)) {
        CRL_TRY(crl_check_options(ctx));
        CRL_TRY(crl_check_view(A, &ctx->message));
        return crl_analyze_whole(s, A, A, order);
    }
    s->backend = ctx->setup.hooks.rank_link ? CARACAL_BACKEND_CPU : CARACAL_BACKEND_GPU;
    CRL_TRY(crl_open_context(ctx, s->backend));
    caracal_matrix whole = caracal_coo(0, 0, NULL, NULL, NULL);
    caracal_status status = crl_ranks()->gather_matrix(ctx, A, &s->shares, &whole);
    if (status == CARACAL_OK) {
        status = crl_conclude_call(s, ctx->member == 0 ? crl_analyze_whole(s, A, &whole, order)
                                                       : CARACAL_OK);
    }
    crl_free(&ctx->mem, (void *)whole.row);
    crl_free(&ctx->mem, (void *)whole.col);
    crl_free(&ctx->mem, (void *)whole.values);
    return status;
}

static caracal_status crl_analyze_call(caracal_solver *s, const caracal_matrix *A,
                                       const void *const *order) {
    if (!s) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_context *ctx = &s->context;
    double start = crl_now_ms();
    crl_forget_analysis(s);
    crl_watch_call(ctx, 1);
    ctx->setup.threads = crl_thread_count(ctx->options.threads);
    caracal_status status = crl_analyze_anywhere(s, A, order);
    s->is_analyzed = status == CARACAL_OK;
    s->analyze_ms = crl_now_ms() - start;
    crl_results results = crl_results_of(s);
    crl_log(ctx, status,
            "analyze: %.2f ms, %lld rows, ordering %s, matching %s, %lld factor entries",
            s->analyze_ms, (long long)results.rows, results.ordering, results.matching,
            (long long)results.lu_entries);
    return crl_end_call(ctx, status);
}

CARACAL_API caracal_status caracal_analyze(caracal_solver *s, const caracal_matrix *A) {
    return crl_analyze_call(s, A, NULL);
}

CARACAL_API caracal_status caracal_analyze_in_order(caracal_solver *s, const caracal_matrix *A,
                                                    const void *order) {
    return crl_analyze_call(s, A, &order);
}
