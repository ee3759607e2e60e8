/* The steps that follow a factorization. Its outcome goes through the table crl_review_steps. */
#include "recovery.h"

/* Refinement makes up for most multipliers, so a solve that is checked gets its chance. */
static double crl_tolerable_multiplier(const crl_recovery *r) {
    double hopeless = crl_hopeless_multiplier(r->factors->factor_type);
    double usual = crl_checks(r->ctx, r->factors) ? hopeless : sqrt(hopeless);
    return CRL_MAX(usual, r->tolerated_multiplier);
}

/* Several devices tell the lead of their small pivots, but not of their multipliers. */
CRL_INTERNAL int crl_needs_new_pivots(const crl_recovery *r) {
    const crl_factors *f = r->factors;
    double most = crl_tolerable_multiplier(r);
    int may_hide_some = r->ctx->devices > 1 && f->reviewed.pivots[CRL_SMALL_PIVOT] > 0;
    return !r->ladder.has_pivoted && (f->reviewed.largest_multiplier > most || may_hide_some);
}

/* A matrix with one null vector has one small pivot in any order. But if that is taken before its
 * row has turned out to be the dependent one, a second follows, which a search avoids. */
CRL_INTERNAL int crl_may_gain_by_pivots(const crl_recovery *r) {
    const crl_outcome *outcome = &r->factors->reviewed;
    return !r->ladder.has_pivoted && (outcome->largest_multiplier > r->tolerated_multiplier ||
                                      outcome->pivots[CRL_SMALL_PIVOT] > 1 || r->ctx->devices > 1);
}

/* A search that delays too much has started from a matching that does not suit the values. Where
 * the columns are to stay as they come, a new matching goes first, since it moves only rows. */
static caracal_status crl_search_or_rematch(crl_recovery *r, crl_trial *trial) {
    const crl_symbolic *symbolic = crl_unpivoted(r->factors->symbolic);
    if (r->ladder.has_rematched || symbolic->matching == CARACAL_OFF) {
        return crl_try_pivots(r, trial, CRL_USUAL_SEARCH, HUGE_VAL);
    }
    double most_flops = crl_most_search_flops(r->factors);
    caracal_status status = symbolic->analysis.system.keeps_columns
                                ? CARACAL_INACCURATE
                                : crl_try_pivots(r, trial, CRL_USUAL_SEARCH, most_flops);
    if (status != CARACAL_INACCURATE) {
        return status;
    }
    status = crl_try_matching(r, trial);
    return status == CARACAL_INACCURATE ? crl_try_pivots(r, trial, CRL_USUAL_SEARCH, HUGE_VAL)
                                        : status;
}

/* Raised pivots cost half of the digits, which refinement or GMRES wins back (Li and Demmel, 1998).
 */
CRL_INTERNAL caracal_status crl_mend_pivots(crl_recovery *r) {
    if (crl_may_pivot(r)) {
        crl_trial trial;
        memset(&trial, 0, sizeof trial);
        caracal_status status = crl_search_or_rematch(r, &trial);
        CRL_TRY(crl_end_trial(r, &trial, status, status == CARACAL_OK));
        if (status == CARACAL_OK) {
            return CARACAL_OK;
        }
    }
    r->ladder.has_pivoted = 1;
    crl_note_step(r, CRL_STEP_REGULARIZE);
    return crl_factor_again(r, CRL_RAISES_PIVOTS);
}

/* ---- The steps. Each returns at once if it does not apply. ---- */

static caracal_status crl_review_multipliers(crl_recovery *r) {
    return crl_needs_new_pivots(r) ? crl_mend_pivots(r) : CARACAL_OK;
}

/* Without the check, nothing would tell whether replacing a pivot did harm. */
static caracal_status crl_review_unchecked_pivots(crl_recovery *r) {
    const crl_factors *f = r->factors;
    int applies = !crl_checks(r->ctx, f) && f->found.replaces == CRL_REPLACES_ROUNDING &&
                  crl_replaced_pivots(f) > crl_zero_pivots(f);
    return applies ? crl_factor_again(r, CRL_REPLACES_ZEROS) : CARACAL_OK;
}

/* The scales of earlier values can make a regular matrix look singular, so new ones get a say. */
static caracal_status crl_review_zero_pivots(crl_recovery *r) {
    crl_factors *f = r->factors;
    int cause = CRL_NO_PLAIN_CAUSE;
    CRL_TRY(crl_zero_pivots(f) > 0 ? crl_find_plain_cause(r->ctx, f, &cause) : CARACAL_OK);
    if (cause == CRL_DEPENDENT_LINES && !r->ladder.has_rematched &&
        crl_ladder_reaches(r->ctx, CARACAL_LADDER_REPLAN)) {
        crl_trial trial;
        memset(&trial, 0, sizeof trial);
        caracal_status status = crl_try_matching(r, &trial);
        CRL_TRY(crl_end_trial(r, &trial, status, status == CARACAL_OK && crl_zero_pivots(f) == 0));
    }
    int is_singular = cause != CRL_NO_PLAIN_CAUSE && crl_zero_pivots(f) > 0;
    return is_singular ? crl_name_zero_pivot(r->ctx, f) : CARACAL_OK;
}

static caracal_status (*const crl_review_steps[])(crl_recovery *r) = {
    crl_review_multipliers, crl_review_unchecked_pivots, crl_review_zero_pivots};

CRL_INTERNAL caracal_status crl_review_factors(crl_recovery *r, const crl_outcome *outcome) {
    crl_factors *f = r->factors;
    crl_adopt_factors(r, outcome);
    if (outcome->pivots[CRL_SMALL_PIVOT] > 0 && crl_may_climb_to_double(r)) {
        return crl_climb_to_double(r, "a pivot is too small");
    }
    f->scaling.is_tentative = 0;
    for (int i = 0; i < CRL_COUNT_OF(crl_review_steps) && !crl_is_mixed(f); i++) {
        CRL_TRY(crl_review_steps[i](r));
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_review_late(crl_recovery *r, const crl_outcome *outcome) {
    crl_restart_ladder(r);
    caracal_status status = crl_review_factors(r, outcome);
    return status == CARACAL_SINGULAR ? crl_invalidate_on_failure(r->factors, status) : status;
}
