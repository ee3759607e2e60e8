/* The inertia, proved rather than read off.
 *
 * The signs of D are the inertia of the product M of the factors. If refinement with them
 * converges, no matrix between M and A is singular, so they are A's too. If it does not, A may be
 * singular. Its eigenvalues below -s and above s are then counted by factoring A + s I and A - s I,
 * for a shift s a little above the rounding error. Those in between are zero to working precision.
 */
#include "recovery.h"

#include "../factors/entries.h"

/* Rounding errors alone would hardly shrink an error by this much, step after step. */
#define CRL_SURE_SHRINKING 0.125

/* Gives CARACAL_INACCURATE if the signs of the present factors, of A + shift I, prove nothing. */
static caracal_status crl_prove_signs(const crl_recovery *r, double shift) {
    int converges = 0;
    CRL_TRY(crl_test_convergence(r->ctx, r->factors, shift, CRL_SURE_SHRINKING, &converges));
    return converges ? CARACAL_OK : CARACAL_INACCURATE;
}

static caracal_status crl_count_below(crl_recovery *r, double bound, int32_t *count) {
    r->factors->found.shift = -bound;
    CRL_TRY(crl_factor_again(r, CRL_REPLACES_ZEROS));
    *count = r->factors->reviewed.negative_pivots;
    return crl_prove_signs(r, -bound);
}

/* Leaves the factors as it found them. */
static caracal_status crl_count_by_shifts(crl_recovery *r, crl_inertia *inertia) {
    crl_factors *f = r->factors;
    int replaces = f->found.replaces;
    double shift = f->found.shift;
    double largest = crl_small_pivot_of(f->type, f->factor_type);
    const double shifts[] = {CRL_MAX(largest / 32, 8 * crl_epsilon(f->type)), largest};
    caracal_status status = CARACAL_INACCURATE;
    int32_t not_positive = 0;
    for (int i = 0; status == CARACAL_INACCURATE && i < CRL_COUNT_OF(shifts); i++) {
        status = crl_count_below(r, -shifts[i], &inertia->negative);
        status = status == CARACAL_OK ? crl_count_below(r, shifts[i], &not_positive) : status;
    }
    inertia->zero = not_positive - inertia->negative;
    f->found.shift = shift;
    CRL_TRY(crl_invalidate_on_failure(f, crl_factor_again(r, replaces)));
    return status;
}

/* Double factors of single values would prove the sign of what is only the values' rounding. */
static caracal_status crl_count_eigenvalues(crl_recovery *r, crl_inertia *inertia) {
    const crl_factors *f = r->factors;
    inertia->negative = f->reviewed.negative_pivots;
    inertia->zero = 0;
    caracal_status status = crl_is_widened(f) ? CARACAL_INACCURATE : crl_prove_signs(r, 0);
    int has_better_way =
        crl_is_mixed(f) ||
        (crl_may_pivot(r) && !r->ladder.has_pivoted &&
         (f->found.shift != 0 || f->reviewed.largest_multiplier > r->tolerated_multiplier));
    return status == CARACAL_INACCURATE && !has_better_way ? crl_count_by_shifts(r, inertia)
                                                           : status;
}

/* Better factors, from the cheapest on. CARACAL_INACCURATE means that there are none. */
static caracal_status crl_improve_factors(crl_recovery *r, int *is_careful) {
    const crl_factors *f = r->factors;
    if (crl_may_climb_to_double(r)) {
        return crl_climb_to_double(r, "single factors do not prove the inertia");
    }
    if (crl_is_mixed(f)) {
        return CARACAL_INACCURATE;
    }
    if (crl_may_pivot(r) && !r->ladder.has_pivoted) {
        return crl_mend_pivots(r);
    }
    int widens = crl_is_single(f->factor_type) && crl_ladder_reaches(r->ctx, CARACAL_LADDER_REPLAN);
    if (!widens && (*is_careful || !crl_may_pivot(r))) {
        return CARACAL_INACCURATE;
    }
    *is_careful = !widens;
    crl_trial trial;
    memset(&trial, 0, sizeof trial);
    caracal_status status = widens ? crl_try_double(r, &trial)
                                   : crl_try_pivots(r, &trial, CRL_CAREFUL_SEARCH, HUGE_VAL);
    CRL_TRY(crl_end_trial(r, &trial, status, status == CARACAL_OK));
    r->keeps_double |= widens && status == CARACAL_OK;
    return status;
}

static caracal_status crl_prove_inertia(crl_recovery *r) {
    int is_careful = 0;
    caracal_status status = CARACAL_OK;
    while (status == CARACAL_OK && r->factors->plan.symmetry == CARACAL_HERMITIAN) {
        status = crl_count_eigenvalues(r, &r->inertia);
        if (status != CARACAL_INACCURATE) {
            r->inertia.is_known = status == CARACAL_OK;
            break;
        }
        status = crl_improve_factors(r, &is_careful);
    }
    return crl_fatal_part(status);
}

/* With the factors that `start` makes. The present ones come back afterwards. */
static caracal_status
crl_prove_inertia_on_trial(crl_recovery *r, caracal_status (*start)(crl_recovery *, crl_trial *)) {
    crl_ladder ladder = r->ladder;
    crl_trial trial;
    memset(&trial, 0, sizeof trial);
    memset(&r->ladder, 0, sizeof r->ladder);
    r->inertia.is_known = 0;
    caracal_status status = start(r, &trial);
    status = status == CARACAL_OK ? crl_prove_inertia(r) : status;
    status = crl_end_trial(r, &trial, status, 0);
    r->ladder = ladder;
    return status;
}

/* Equal row maxima can leave a regular indefinite matrix singular to working precision, where a
 * matching's scales do not. A sign that either scaling proves is true. */
static caracal_status crl_confirm_zeros(crl_recovery *r) {
    crl_inertia *inertia = &r->inertia;
    int32_t n = r->factors->system.n;
    int32_t negative = inertia->negative;
    int32_t positive = n - negative - inertia->zero;
    if (!inertia->is_known || inertia->zero == 0 || negative == 0 || positive == 0 ||
        !crl_may_pivot(r) || !crl_ladder_reaches(r->ctx, CARACAL_LADDER_REPLAN)) {
        return CARACAL_OK;
    }
    caracal_status status = crl_prove_inertia_on_trial(r, crl_try_matched_scales);
    if (inertia->is_known) {
        positive = CRL_MAX(positive, n - inertia->negative - inertia->zero);
        negative = CRL_MAX(negative, inertia->negative);
    }
    inertia->negative = negative;
    inertia->zero = n - negative - positive;
    inertia->is_known = status >= CARACAL_OK;
    return status;
}

CRL_INTERNAL caracal_status crl_find_inertia(crl_recovery *r) {
    if (r->inertia.is_sought || !r->may_be_hermitian) {
        return CARACAL_OK;
    }
    r->inertia.is_sought = 1;
    if (r->factors->plan.symmetry == CARACAL_HERMITIAN) {
        CRL_TRY(crl_prove_inertia(r));
    } else if (crl_ladder_reaches(r->ctx,
                                  CARACAL_LADDER_REPLAN)) { /* the ladder has turned to LU */
        CRL_TRY(crl_prove_inertia_on_trial(r, crl_try_afresh));
    }
    return crl_confirm_zeros(r);
}

CRL_INTERNAL caracal_status crl_find_inertia_of_singular(crl_recovery *r) {
    caracal_status status =
        r->inertia.is_sought ? CARACAL_OK : crl_factor_again(r, CRL_REPLACES_ROUNDING);
    status = status == CARACAL_OK ? crl_find_inertia(r) : status;
    crl_invalidate_on_failure(r->factors, CARACAL_SINGULAR);
    return status;
}
