/* The last word on a refusal. Near the limits of the verdict, the factors and the scales that other
 * values or right-hand sides have left can tip it. So there the solver starts again as
 * a new one. */
#include "recovery.h"

#include "../verdict/examination.h"

/* Rounding an x of floats can leave all of b, so there the loads must tell. */
CRL_INTERNAL int crl_is_close_call(const crl_column_state *state, int type) {
    return state->residual <= 10 * crl_most_imbalance(type) ||
           ((state->is_moderate || (crl_is_single(type) && state->nearly_cancels)) &&
            state->shortfall <= 1);
}

static int crl_may_start_afresh(const crl_recovery *r, int op, const crl_column_state *state) {
    const crl_factors *f = r->factors;
    return r->has_history && !crl_has_given_up(r, op) && crl_doubts_b(state) && !state->is_final &&
           !crl_is_mixed(f) && crl_checks(r->ctx, f) &&
           crl_ladder_reaches(r->ctx, CARACAL_LADDER_REPLAN);
}

CRL_INTERNAL int crl_may_need_fresh_start(const crl_recovery *r, int op,
                                          const crl_column_state *state) {
    const crl_factors *f = r->factors;
    int has_untested_pins = f->reviewed.is_pinned && !r->ladder.has_sound_pins;
    return crl_may_start_afresh(r, op, state) &&
           (crl_is_close_call(state, f->type) || has_untested_pins);
}

/* What remains is the names of the steps so far, the inertia, and that pins have been tried. */
static void crl_forget_lessons(crl_recovery *r) {
    const crl_recovery before = *r;
    crl_restart_ladder(r);
    r->inertia = before.inertia;
    r->ladder.steps = before.ladder.steps;
    r->ladder.pin_trials = CRL_MIN(before.ladder.pin_trials, 1);
    r->has_shifted = 0;
    r->keeps_double &= !crl_is_single(r->factors->type);
    crl_note_step(r, CRL_STEP_REPLAN);
}

static caracal_status crl_start_afresh(crl_recovery *r) {
    crl_lessons before = crl_lessons_of(r);
    crl_trial trial;
    memset(&trial, 0, sizeof trial);
    caracal_status status = crl_begin_trial(r, &trial);
    crl_forget_lessons(r);
    status = status == CARACAL_OK ? crl_try_afresh(r, &trial) : status;
    if (status != CARACAL_OK) {
        CRL_TRY(crl_end_detour(r, &trial, status, &before));
        return CARACAL_INACCURATE;
    }
    CRL_TRY(crl_end_trial(r, &trial, status, 1));
    r->has_solved = 0;
    r->ladder.is_of_new_solver = 1;
    crl_outcome outcome = r->factors->reviewed;
    return crl_invalidate_on_failure(r->factors, crl_review_factors(r, &outcome));
}

CRL_INTERNAL caracal_status crl_start_afresh_for(crl_recovery *r, const crl_climb *climb) {
    /* Later steps keep tiny pivots, and so inflate the x of a close call beyond recognition. */
    if (climb->was_close && crl_may_start_afresh(r, climb->op, &climb->best)) {
        return crl_start_afresh(r);
    }
    if (crl_may_need_fresh_start(r, climb->op, &climb->best) &&
        !crl_is_close_call(&climb->best, r->factors->type)) {
        CRL_TRY(crl_test_pins(r, climb));
    }
    return crl_may_need_fresh_start(r, climb->op, &climb->best) ? crl_start_afresh(r)
                                                                : CARACAL_INACCURATE;
}
