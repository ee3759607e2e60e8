/* The members' inertia. Where refinement converges with a member's factors, the signs of its pivots
 * are proved, as in recovery/inertia.c. A solver of its own counts for any other. */
#include "batch.h"

#include "../factors/entries.h"

CRL_INTERNAL void crl_forget_inertia(caracal_batch *batch) {
    crl_free(&batch->lead.context.mem, batch->state.inertia);
    batch->state.inertia = NULL;
}

/* Those of the members in hand. */
static caracal_status crl_read_outcomes(crl_batch_worker *worker, crl_outcome *outcomes) {
    const crl_resident *resident = &worker->factors.shard.resident;
    const crl_outcome *first = &resident->values.report->outcome;
    crl_copy copy = {outcomes,      first,
                     sizeof *first, (size_t)resident->members,
                     sizeof *first, (size_t)resident->seat_bytes};
    return resident->members == 1 ? crl_memcpy(&worker->context, outcomes, first, sizeof *first)
                                  : crl_transfer(&worker->context, &copy, 1);
}

static caracal_status crl_prove_signs_of_part(caracal_batch *batch, crl_batch_worker *worker,
                                              crl_batch_part part, const void *unused) {
    crl_context *ctx = &worker->context;
    const crl_factors *f = &worker->factors;
    (void)unused;
    CRL_TRY(crl_need_factors_of(batch, worker, part));
    int *converges = CRL_NEW(&ctx->mem, int, part.count);
    crl_outcome *outcomes = CRL_NEW(&ctx->mem, crl_outcome, part.count);
    caracal_status status =
        converges && outcomes ? crl_read_outcomes(worker, outcomes) : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        status = crl_test_convergence(ctx, f, 0, CRL_SURE_SHRINKING, converges);
    }
    for (int32_t i = 0; status == CARACAL_OK && i < part.count; i++) {
        int32_t *counts = batch->state.inertia + (part.first + i) * CRL_INERTIA_COUNTS;
        if (converges[i] && !outcomes[i].has_no_factors) {
            counts[CRL_NEGATIVE_COUNT] = outcomes[i].negative_pivots;
            counts[CRL_POSITIVE_COUNT] = f->system.n - outcomes[i].negative_pivots;
            counts[CRL_ZERO_COUNT] = 0;
        }
    }
    crl_free(&ctx->mem, converges);
    crl_free(&ctx->mem, outcomes);
    return status;
}

/* Double factors of single values would prove the sign of what is only the values' rounding. */
static caracal_status crl_count_members_signs(caracal_batch *batch) {
    crl_context *ctx = &batch->lead.context;
    const crl_factors *f = &batch->lead.factors;
    CRL_TRY(crl_check_fork(ctx, &ctx->message));
    if (f->plan.symmetry == CARACAL_HERMITIAN && !crl_is_widened(f)) {
        CRL_TRY(crl_run_parts(batch, crl_prove_signs_of_part, NULL));
    }
    crl_batch_task counts = {CARACAL_PLAIN, NULL, NULL, 1};
    return crl_run_lone_members(batch, &counts);
}

CRL_INTERNAL caracal_status crl_need_inertia(caracal_batch *batch) {
    crl_batch_state *state = &batch->state;
    int64_t counts = state->members * CRL_INERTIA_COUNTS;
    if (state->inertia) {
        return CARACAL_OK;
    }
    state->inertia = CRL_NEW(&batch->lead.context.mem, int32_t, counts);
    if (!state->inertia) {
        return CARACAL_OUT_OF_MEMORY;
    }
    int is_empty = state->has_factors && crl_is_empty_batch(batch);
    for (int64_t i = 0; i < counts; i++) {
        state->inertia[i] = is_empty ? 0 : -1;
    }
    int counts_signs = state->has_factors && state->has_been_hermitian;
    caracal_status status = counts_signs ? crl_count_members_signs(batch) : CARACAL_OK;
    if (status != CARACAL_OK) {
        crl_forget_inertia(batch);
    }
    return status;
}
