/* Factors for the calls that look into them, where no refinement makes up for poor ones. */
#include "recovery.h"

#include "../factors/entries.h"

CRL_INTERNAL caracal_status crl_need_full_precision(crl_recovery *r) {
    if (crl_may_climb_to_double(r)) {
        return crl_climb_to_double(r, "single factors cannot be inspected");
    }
    if (crl_is_mixed(r->factors)) {
        return crl_fail(&r->ctx->message, CARACAL_UNSUPPORTED,
                        "single factors cannot be inspected; set the option ladder to replan");
    }
    return CARACAL_OK;
}

/* Gives CARACAL_INACCURATE for factors that fail the test. */
static caracal_status crl_test_factors(crl_recovery *r, crl_factor_test test, void *data) {
    const crl_factors *f = r->factors;
    if (f->found.replaces != CRL_REPLACES_ZEROS && crl_replaced_pivots(f) > 0 &&
        (!f->reviewed.is_perturbed || f->reviewed.is_pinned)) {
        CRL_TRY(crl_factor_again(r, CRL_REPLACES_ZEROS));
    }
    double error = HUGE_VAL;
    CRL_TRY(test(r->ctx, f, data, &error));
    if (error <= crl_inspected_tolerance(f->type) && crl_replaced_pivots(f) == 0 &&
        f->found.shift == 0) {
        return CARACAL_OK;
    }
    return crl_fail(&r->ctx->message, CARACAL_INACCURATE,
                    "the factors have a backward error of %.1e, and %d replaced pivots", error,
                    (int)crl_replaced_pivots(f));
}

/* Fresh scales bring the largest entry of each column near 1. */
#define CRL_MOST_SCALE_DRIFT 1e3

/* The factors are tested in the scaled matrix. That says little of A under the scales of very
 * different values, which would mislead a search as well. */
static caracal_status crl_need_fitting_scales(crl_recovery *r) {
    const crl_factors *f = r->factors;
    if (r->ladder.has_rematched || !crl_ladder_reaches(r->ctx, CARACAL_LADDER_REPLAN)) {
        return CARACAL_OK;
    }
    double *largest = CRL_NEW_ZEROED(&r->ctx->mem, double, f->system.n);
    caracal_status status =
        largest ? crl_measure_columns(r->ctx, f, largest) : CARACAL_OUT_OF_MEMORY;
    int has_drifted = 0;
    for (int32_t j = 0; status == CARACAL_OK && j < f->system.n; j++) {
        has_drifted |= largest[j] > CRL_MOST_SCALE_DRIFT || largest[j] < 1 / CRL_MOST_SCALE_DRIFT;
    }
    crl_free(&r->ctx->mem, largest);
    if (!has_drifted) {
        return status;
    }
    crl_trial trial;
    memset(&trial, 0, sizeof trial);
    status = crl_try_matching(r, &trial, r->factors->found.looks_singular);
    return crl_end_trial(r, &trial, status, status == CARACAL_OK);
}

CRL_INTERNAL caracal_status crl_need_accurate_factors(crl_recovery *r, crl_factor_test test,
                                                      void *data) {
    const crl_factors *f = r->factors;
    CRL_TRY(crl_need_full_precision(r));
    if (f->state == CRL_EMPTY) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_need_fitting_scales(r));
    caracal_status status = crl_test_factors(r, test, data);
    if (status != CARACAL_INACCURATE) {
        return status;
    }
    if (!crl_may_pivot(r)) {
        crl_add_words(&r->ctx->message, "; set the option ladder to replan for better ones");
        return status;
    }
    /* The strict search gives up a symmetry, so a careful one goes first. */
    int kind = f->plan.symmetry == CARACAL_GENERAL ? CRL_STRICT_SEARCH : CRL_CAREFUL_SEARCH;
    for (; status == CARACAL_INACCURATE && kind <= CRL_STRICT_SEARCH; kind++) {
        crl_trial trial;
        memset(&trial, 0, sizeof trial);
        status = crl_try_pivots(r, &trial, kind, HUGE_VAL);
        CRL_TRY(crl_end_trial(r, &trial, status, status == CARACAL_OK));
        status = crl_test_factors(r, test, data);
    }
    return status >= 0 && crl_zero_pivots(f) > 0 ? crl_name_zero_pivot(r->ctx, f) : status;
}

/* A matching's scales can make an entry of the fill stand for far more than any entry of A, and its
 * rounding error with it. Under plain scales no entry stands for more than the largest of its row.
 * But solves may need the matching's, so those come back. */
CRL_INTERNAL caracal_status crl_test_under_plain_scales(crl_recovery *r, crl_factor_test test,
                                                        void *data) {
    if (!crl_may_pivot(r)) {
        return CARACAL_INACCURATE;
    }
    crl_lessons lessons = crl_lessons_of(r);
    crl_trial trial;
    memset(&trial, 0, sizeof trial);
    crl_reanalysis request = {crl_choose_plain_scales, &trial.values, CARACAL_OFF, 0, 0};
    caracal_status status = crl_try_analysis(r, &trial, &request);
    if (status == CARACAL_OK) {
        r->factors->found.replaces = CRL_REPLACES_ZEROS;
        status = crl_try_pivots(r, &trial, CRL_STRICT_SEARCH, HUGE_VAL);
    }
    double error = HUGE_VAL;
    status = status == CARACAL_OK ? test(r->ctx, r->factors, data, &error) : status;
    CRL_TRY(crl_end_detour(r, &trial, status, &lessons));
    return error <= crl_inspected_tolerance(r->factors->type) ? CARACAL_OK : CARACAL_INACCURATE;
}
