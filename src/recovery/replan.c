/* Planning anew for given values: for good, or on trial until the new plan has proved better. */
#include "recovery.h"

CRL_INTERNAL void crl_discard_plan(crl_recovery *r) {
    crl_unplan_factors(r->ctx, r->factors);
    crl_clear_workspace(&r->ctx->mem, r->work);
}

/* Exchanges the trial's scaling and symbolic object with those of the unplanned factors. */
static void crl_swap_with_trial(crl_recovery *r, crl_trial *trial) {
    crl_factors *f = r->factors;
    crl_symbolic *symbolic = crl_share_symbolic(f->symbolic);
    crl_set_symbolic(r->ctx, f, trial->symbolic);
    crl_drop_symbolic(trial->symbolic);
    trial->symbolic = symbolic;
    crl_scaling scaling = f->scaling;
    f->scaling = trial->scaling;
    trial->scaling = scaling;
    trial->is_in_place = !trial->is_in_place;
}

CRL_INTERNAL caracal_status crl_adapt_to_values(crl_recovery *r, const caracal_dense *values) {
    crl_factors *f = r->factors;
    int matching = f->symbolic->matching;
    if (matching == CARACAL_AUTO && crl_ladder_reaches(r->ctx, CARACAL_LADDER_REPLAN)) {
        matching = CRL_MATCHING_ON_DEMAND;
    }
    crl_discard_plan(r);
    crl_trial trial;
    memset(&trial, 0, sizeof trial);
    caracal_status status =
        crl_match_and_order(r->ctx, f->symbolic, values, matching, &trial.scaling, &trial.symbolic);
    if (status == CARACAL_OK) {
        crl_swap_with_trial(r, &trial);
    }
    crl_end_trial(r, &trial, 1);
    CRL_TRY(status);
    memset(&r->lessons, 0, sizeof r->lessons);
    f->awaits_values = !values->values;
    return crl_plan_factors(r->ctx, f, values->type, crl_wants_mixed(r, values->type));
}

static caracal_status crl_swap_and_factor(crl_recovery *r, crl_trial *trial) {
    crl_factors *f = r->factors;
    crl_discard_plan(r);
    crl_swap_with_trial(r, trial);
    f->found.has_best_pivots = trial->is_in_place;
    CRL_TRY(crl_plan_factors(r->ctx, f, f->type, f->is_mixed));
    CRL_TRY(crl_stage_values(r->ctx, f, &trial->values));
    r->ladder.has_regularized = 0;
    r->ladder.has_repivoted = 0;
    return crl_factor_again(r);
}

CRL_INTERNAL caracal_status crl_begin_trial(crl_recovery *r, crl_trial *trial) {
    crl_factors *f = r->factors;
    memset(trial, 0, sizeof *trial);
    r->ladder.has_replanned = 1;
    CRL_TRY(crl_read_values(r->ctx, f, &trial->values));
    int matching = f->symbolic->matching == CARACAL_OFF ? CARACAL_OFF : CARACAL_ON;
    CRL_TRY(crl_match_and_order(r->ctx, f->symbolic, &trial->values, matching, &trial->scaling,
                                &trial->symbolic));
    size_t bytes = (size_t)f->system.n * sizeof(double);
    if (trial->symbolic == f->symbolic &&
        memcmp(trial->scaling.col_scale, f->scaling.col_scale, bytes) == 0) {
        f->found.has_best_pivots = 1;
        return CARACAL_INACCURATE;
    }
    crl_note_step(r, CRL_STEP_REPLAN);
    f->summary.least_memory_limit = 0;
    caracal_status status = crl_swap_and_factor(r, trial);
    /* A plan that does not fit the limit is a step that did not help. */
    return f->exceeds_memory ? CARACAL_INACCURATE : status;
}

CRL_INTERNAL caracal_status crl_end_trial(crl_recovery *r, crl_trial *trial, int keeps) {
    caracal_status status = CARACAL_OK;
    if (trial->is_in_place && !keeps) {
        status = crl_swap_and_factor(r, trial);
    }
    crl_drop_symbolic(trial->symbolic);
    crl_scaling_free(&r->ctx->mem, &trial->scaling);
    crl_free(&r->ctx->mem, trial->values.values);
    return crl_fatal_part(status);
}
