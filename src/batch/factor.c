/* caracal_batch_factor. */
#include "batch.h"

#include "../base/threads.h"

static caracal_status crl_factor_part(caracal_batch *batch, crl_batch_worker *worker,
                                      crl_batch_part part, const void *values) {
    crl_context *ctx = &worker->context;
    const crl_factors *f = &worker->factors;
    caracal_dense own =
        crl_rows_of_part((const caracal_dense *)values, f->symbolic->input.given_entries, part);
    CRL_TRY(
        crl_factor_in_seats(worker, &own, !batch->state.has_clear_seats || !crl_seats_all(batch)));
    crl_record_part(batch, worker, part);
    if (crl_is_asynchronous(ctx)) {
        return crl_finish_work(ctx, f, NULL);
    }
    crl_outcome outcome;
    CRL_TRY(crl_read_outcome(ctx, f, &outcome));
    worker->has_failed_members |= outcome.last.status != CARACAL_OK;
    return CARACAL_OK;
}

static caracal_status crl_copy_all_values(caracal_batch *batch, const caracal_dense *values) {
    crl_context *ctx = &batch->lead.context;
    void *copy = batch->state.copied_values;
    if (crl_runs_on_gpu(ctx) || values->memory == CARACAL_MEMORY_DEVICE) {
        int waits = !crl_is_asynchronous(ctx) || !crl_runs_on_gpu(ctx);
        return crl_transfer_bytes(ctx, copy, values->values, crl_column_bytes(values), waits);
    }
    memcpy(copy, values->values, crl_column_bytes(values));
    return CARACAL_OK;
}

static caracal_status crl_factor_together(caracal_batch *batch, const caracal_dense *values) {
    CRL_TRY(crl_begin_stage(&batch->state.progress, "factoring", batch->state.members));
    CRL_TRY(crl_seats_all(batch) ? CARACAL_OK : crl_copy_all_values(batch, values));
    CRL_TRY(crl_run_parts(batch, crl_factor_part, values));
    batch->state.has_clear_seats = 1;
    return crl_is_asynchronous(&batch->lead.context) ? CARACAL_OK : crl_find_failed_members(batch);
}

static caracal_status crl_factor_members(caracal_batch *batch, const caracal_dense *values) {
    crl_context *ctx = &batch->lead.context;
    CRL_TRY(crl_need_model(batch, values));
    if (crl_is_asynchronous(ctx) && batch->lead.factors.seats == 0) {
        return crl_fail(&ctx->message, CARACAL_UNSUPPORTED, "%s, so the call must block",
                        batch->lead.factors.awaits_values
                            ? "no member has values that the analysis can take"
                            : "the memory is too small for the factors of even a few members");
    }
    CRL_TRY(crl_factor_together(batch, values));
    if (crl_is_asynchronous(ctx)) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_may_gain_by_model(batch) ? crl_seek_better_model(batch, values) : CARACAL_OK);
    if (batch->state.next_model.symbolic && crl_may_gain_by_model(batch)) {
        CRL_TRY(crl_adopt_next_model(batch));
        CRL_TRY(crl_factor_together(batch, values));
    }
    crl_batch_task only_factors = {CARACAL_PLAIN, NULL, NULL, 0};
    return crl_run_lone_members(batch, &only_factors);
}

/* A diagonal that contradicts the view is a fault of the input, and not of one member's numbers. */
static caracal_status crl_check_members_values(caracal_batch *batch, const caracal_dense *values) {
    crl_context *ctx = &batch->lead.context;
    const crl_input *input = &batch->lead.factors.symbolic->input;
    int checks = values->memory == CARACAL_MEMORY_HOST &&
                 crl_restricts_diagonal(input->symmetry, values->type);
    for (int64_t member = 0; checks && member < batch->state.members; member++) {
        caracal_dense own = crl_rows_of_part(values, input->given_entries, crl_only_member(member));
        if (crl_check_diagonal(input, own.type, own.values, &ctx->message) ==
            CARACAL_INVALID_INPUT) {
            crl_add_words(&ctx->message, ", in member %lld", (long long)member + input->base);
            return CARACAL_INVALID_INPUT;
        }
    }
    return CARACAL_OK;
}

static caracal_status crl_factor_batch(caracal_batch *batch, const caracal_dense *view) {
    crl_context *ctx = &batch->lead.context;
    if (!batch->state.is_analyzed) {
        return crl_fail(&ctx->message, CARACAL_OUT_OF_ORDER,
                        "there is no analysis: caracal_batch_analyze must succeed first");
    }
    CRL_TRY(crl_check_fork(ctx, &ctx->message));
    caracal_dense values;
    CRL_TRY(crl_check_dense("the array of values", view, &values, &ctx->message));
    int32_t entries = batch->lead.factors.symbolic->input.given_entries;
    if (values.rows != batch->state.members * entries || values.cols != 1 ||
        values.row_stride != 1) {
        return crl_fail(&ctx->message, CARACAL_INVALID_INPUT,
                        "the array of values is %lld x %lld with stride %lld, but must be one "
                        "packed column, with %d entries for each of %lld members",
                        (long long)values.rows, (long long)values.cols,
                        (long long)values.row_stride, entries, (long long)batch->state.members);
    }
    if (crl_is_empty_batch(batch)) {
        batch->lead.factors.type = values.type;
        return CARACAL_OK;
    }
    CRL_TRY(crl_declare_place(ctx, &values));
    CRL_TRY(crl_check_members_values(batch, &values));
    return crl_factor_members(batch, &values);
}

CARACAL_API caracal_status caracal_batch_factor(caracal_batch *batch, const caracal_dense *values) {
    if (!batch) {
        return CARACAL_OUT_OF_MEMORY;
    }
    double start = crl_now_ms();
    crl_begin_batch_call(batch);
    crl_forget_lone_members(batch);
    crl_forget_inertia(batch);
    caracal_status status = crl_factor_batch(batch, values);
    batch->state.has_factors = status == CARACAL_OK;
    crl_log_batch_call(batch, "factor", status, start);
    return crl_end_batch_call(batch, status);
}
