/* The inertia, proved rather than read off.
 *
 * The signs of D are the inertia of the product M of the factors. If refinement with them
 * converges, no matrix between M and A is singular, so they are A's too. If it does not, A may be
 * singular. Its eigenvalues below -s and above s are then counted by factoring A + s I and A - s I,
 * for a shift s a little above the rounding error.
 *
 * Those in between are zeros only if nothing else explains them. They must stand apart from the
 * other eigenvalues, and stay under other scales. If the values are exact, so must the zeros be. */
#include "recovery.h"

#include "../factors/entries.h"
#include "../input/symmetry.h"

/* Zeros stand apart if a shift that is this many times larger, or else smaller, counts as many. The
 * least eigenvalues of a fine mesh lie closer together than that. */
#define CRL_GAP_AROUND_ZEROS 8

/* Scales that differ by no more than this factor need no count of their own. */
#define CRL_SAME_SCALES 2

/* What the counts so far have shown. A sign that any of them proves is true. */
typedef struct crl_signs {
    int32_t negative;
    int32_t positive;
    int32_t apart;   /* the fewest zeros that have stood apart, or -1 */
    int has_counted; /* under the scales in hand */
    int is_firm;     /* the zeros are not owed to the scales */
} crl_signs;

static int32_t crl_unproved_signs(const crl_recovery *r, const crl_signs *signs) {
    return r->factors->system.n - signs->negative - signs->positive;
}

/* A semidefinite matrix whose rows have maxima near 1 has such a diagonal too, and no other scales
 * are much better than those (van der Sluis, 1969). */
static void crl_note_signs(const crl_recovery *r, int32_t negative, int32_t positive, int are_apart,
                           crl_signs *signs) {
    int32_t zeros = r->factors->system.n - negative - positive;
    signs->negative = CRL_MAX(signs->negative, negative);
    signs->positive = CRL_MAX(signs->positive, positive);
    if (are_apart && (signs->apart < 0 || zeros < signs->apart)) {
        signs->apart = zeros;
    }
    signs->has_counted = 1;
    signs->is_firm |= signs->negative == 0 || signs->positive == 0;
    if (crl_unproved_signs(r, signs) == 0) {
        signs->apart = 0;
        signs->is_firm = 1;
    }
}

/* ---- Counting with one plan ---- */

/* Gives CARACAL_INACCURATE if the signs of the present factors, of A + shift I, prove nothing. */
static caracal_status crl_prove_signs(const crl_recovery *r, double shift) {
    int converges = 0;
    CRL_TRY(crl_test_convergence(r->ctx, r->factors, shift, CRL_SURE_SHRINKING, &converges));
    return converges ? CARACAL_OK : CARACAL_INACCURATE;
}

/* Double factors of single values would prove the sign of what is only the values' rounding. */
static caracal_status crl_prove_regular(const crl_recovery *r, crl_signs *signs) {
    const crl_factors *f = r->factors;
    int32_t negative = f->reviewed.negative_pivots;
    CRL_TRY(crl_is_widened(f) ? CARACAL_INACCURATE : crl_prove_signs(r, 0));
    crl_note_signs(r, negative, f->system.n - negative, 1, signs);
    return CARACAL_OK;
}

/* Counts the eigenvalues that are farther from zero than the bound, on its side. */
static caracal_status crl_count_beyond(crl_recovery *r, double bound, int32_t *count) {
    crl_factors *f = r->factors;
    f->found.shift = -bound;
    CRL_TRY(crl_factor_again(r, CRL_REPLACES_ZEROS));
    *count = bound < 0 ? f->reviewed.negative_pivots : f->system.n - f->reviewed.negative_pivots;
    return crl_prove_signs(r, -bound);
}

/* Whether there is a gap next to a bound that has `count` eigenvalues beyond it. */
static caracal_status crl_find_spectral_gap(crl_recovery *r, double bound, int32_t count,
                                            int *has_gap) {
    int32_t other = 0;
    caracal_status status =
        count == 0 ? CARACAL_OK : crl_count_beyond(r, bound * CRL_GAP_AROUND_ZEROS, &other);
    if (status == CARACAL_INACCURATE || (status == CARACAL_OK && other != count)) {
        status = crl_count_beyond(r, bound / CRL_GAP_AROUND_ZEROS, &other);
    }
    *has_gap = status == CARACAL_OK && other == count;
    return status;
}

/* Solves go by the diagnosis, so that stays as it was. */
static caracal_status crl_has_exact_values(crl_recovery *r, int *are_exact) {
    crl_factors *f = r->factors;
    int were_exact = f->found.are_exact;
    caracal_status status = crl_find_exactness(r->ctx, f);
    *are_exact = f->found.are_exact;
    f->found.are_exact = were_exact;
    return status;
}

/* Exact values have no rounding that could explain a tiny eigenvalue, so it must be truly zero.
 * Refinement with a shift of three bounds leaves at least 3/4 of the error along those within the
 * bound, and at most 3/5 along those beyond the gap. */
static caracal_status crl_confirm_zeros(crl_recovery *r, double bound, int *are_zero) {
    int are_exact = 0;
    CRL_TRY(crl_has_exact_values(r, &are_exact));
    if (!are_exact) {
        return CARACAL_OK;
    }
    r->factors->found.shift = 3 * bound;
    CRL_TRY(crl_factor_again(r, CRL_REPLACES_ZEROS));
    return crl_test_zeros(r->ctx, r->factors, 2.0 / 3, are_zero);
}

/* The eigenvalues beyond -shift and shift. */
typedef struct crl_band_count {
    int32_t negative;
    int32_t positive;
    int is_apart;
} crl_band_count;

static caracal_status crl_count_band(crl_recovery *r, double shift, const crl_signs *signs,
                                     crl_band_count *band) {
    CRL_TRY(crl_count_beyond(r, -shift, &band->negative));
    CRL_TRY(crl_count_beyond(r, shift, &band->positive));
    int32_t zeros = r->factors->system.n - band->negative - band->positive;
    band->is_apart = zeros == 0 || (signs->apart >= 0 && zeros >= signs->apart);
    if (band->is_apart) { /* there are none, or an earlier count has the say */
        return CARACAL_OK;
    }
    CRL_TRY(crl_find_spectral_gap(r, -shift, band->negative, &band->is_apart));
    CRL_TRY(band->is_apart ? crl_find_spectral_gap(r, shift, band->positive, &band->is_apart)
                           : CARACAL_OK);
    return band->is_apart ? crl_confirm_zeros(r, shift, &band->is_apart) : CARACAL_OK;
}

/* The rounding of the values can scatter zeros beyond the first shift. So its signs are noted only
 * if they stand apart, or if those of the second do not either. It leaves the factors as it found
 * them, and gives CARACAL_INACCURATE if better ones might tell more. */
static caracal_status crl_count_by_shifts(crl_recovery *r, crl_signs *signs) {
    crl_factors *f = r->factors;
    int replaces = f->found.replaces;
    double shift = f->found.shift;
    double largest = crl_small_pivot_of(f->type, f->factor_type);
    double least = CRL_MAX(largest / 32, 8 * crl_epsilon(f->type));
    crl_band_count band = {0, 0, 0};
    caracal_status status = crl_count_band(r, least, signs, &band);
    if (status >= CARACAL_OK && !band.is_apart && largest > least) {
        crl_band_count wider = {0, 0, 0};
        caracal_status of_wider = crl_count_band(r, largest, signs, &wider);
        status = wider.is_apart || of_wider < CARACAL_OK ? of_wider : status;
        band = wider.is_apart ? wider : band;
    }
    if (status == CARACAL_OK) {
        crl_note_signs(r, band.negative, band.positive, band.is_apart, signs);
    }
    f->found.shift = shift;
    CRL_TRY(crl_invalidate_on_failure(f, crl_factor_again(r, replaces)));
    return status;
}

/* ---- Counting under one scaling ---- */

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

static int crl_has_better_way_than_shifts(const crl_recovery *r) {
    const crl_factors *f = r->factors;
    return crl_is_mixed(f) ||
           (crl_may_pivot(r) && !r->ladder.has_pivoted &&
            (f->found.shift != 0 || f->reviewed.largest_multiplier > r->tolerated_multiplier));
}

/* For factors that crl_prove_regular has failed with. */
static caracal_status crl_count_with_effort(crl_recovery *r, crl_signs *signs) {
    int is_careful = 0;
    caracal_status status = CARACAL_INACCURATE;
    while (status == CARACAL_INACCURATE) {
        status = crl_has_better_way_than_shifts(r) ? status : crl_count_by_shifts(r, signs);
        if (status == CARACAL_INACCURATE) {
            status = crl_improve_factors(r, &is_careful);
            if (status != CARACAL_OK || r->factors->plan.symmetry != CARACAL_HERMITIAN) {
                break;
            }
            status = crl_prove_regular(r, signs);
        }
    }
    return crl_fatal_part(status);
}

/* ---- Counting again, with other factors ---- */

/* Counts the values under the scales that go with `matching`, unless those have had their count. */
static caracal_status crl_count_rescaled(crl_recovery *r, crl_trial *trial,
                                         const caracal_dense *values, int matching,
                                         crl_signs *signs) {
    crl_reanalysis request = {crl_choose_hermitian, values, matching,
                              signs->has_counted ? (double)CRL_SAME_SCALES : 0, 0};
    memset(&r->ladder, 0, sizeof r->ladder);
    caracal_status status = crl_try_analysis(r, trial, &request);
    if (request.change <= request.most_kept_change) {
        return crl_fatal_part(status);
    }
    signs->has_counted = 0;
    if (status == CARACAL_OK) {
        status = crl_prove_regular(r, signs);
        status = status == CARACAL_INACCURATE ? crl_count_with_effort(r, signs) : status;
    }
    return crl_fatal_part(status);
}

/* Equal row maxima can leave a regular indefinite matrix singular to working precision. A
 * matching's scales mend that where the sizes of the entries vary by nature, and balanced ones
 * where the units are to blame. */
static caracal_status crl_count_under_all_scales(crl_recovery *r, crl_trial *trial,
                                                 const caracal_dense *values, int is_new,
                                                 crl_signs *signs) {
    if (is_new) {
        CRL_TRY(crl_count_rescaled(r, trial, values, CARACAL_OFF, signs));
    }
    const int matchings[] = {CRL_MATCHING_FOR_SCALES, CRL_BALANCING_FOR_SCALES};
    int is_confirmed = 0;
    for (int i = 0; i < CRL_COUNT_OF(matchings) && !signs->is_firm; i++) {
        CRL_TRY(crl_count_rescaled(r, trial, values, matchings[i], signs));
        is_confirmed |= signs->has_counted;
    }
    signs->is_firm |= is_confirmed;
    return CARACAL_OK;
}

static caracal_status crl_count_as_doubles(crl_recovery *r, crl_trial *trial, crl_signs *signs) {
    const caracal_dense *single = &trial->values;
    int type = crl_in_precision(single->type, 0);
    void *wide = crl_alloc(&r->ctx->mem, single->rows, crl_value_bytes(type));
    if (!wide) {
        return CARACAL_OUT_OF_MEMORY;
    }
    for (int64_t p = 0; p < single->rows; p++) {
        crl_number_put(type, wide, p, crl_number_at(single->type, single->values, p));
    }
    caracal_dense values = crl_host_columns(type, single->rows, 1, wide);
    caracal_status status = crl_count_under_all_scales(r, trial, &values, 1, signs);
    crl_free(&r->ctx->mem, wide);
    return status;
}

/* The present factors come back afterwards. `is_new` says that the usual scales have not had their
 * count. */
static caracal_status crl_count_on_trial(crl_recovery *r, int as_doubles, int is_new,
                                         crl_signs *signs) {
    crl_trial trial;
    memset(&trial, 0, sizeof trial);
    crl_lessons lessons = crl_lessons_of(r);
    caracal_status status = crl_begin_trial(r, &trial);
    if (status == CARACAL_OK) {
        status = as_doubles ? crl_count_as_doubles(r, &trial, signs)
                            : crl_count_under_all_scales(r, &trial, &trial.values, is_new, signs);
    }
    return crl_end_detour(r, &trial, status, &lessons);
}

/* Without a new plan, zeros stand only if other scales are too near the present ones to matter.
 * Those may then change an eigenvalue by at most a third of its digits. */
static caracal_status crl_compare_scales(crl_recovery *r, crl_signs *signs) {
    caracal_dense values;
    crl_reanalysis request = {crl_choose_hermitian, &values, CRL_MATCHING_FOR_SCALES, HUGE_VAL, 0};
    caracal_status status = crl_read_values(r->ctx, r->factors, &values);
    status = status == CARACAL_OK ? crl_analyze_anew(r, &request) : status;
    signs->is_firm = request.change <= pow(crl_epsilon(values.type), -1.0 / 6);
    crl_free(&r->ctx->mem, values.values);
    return crl_fatal_part(status);
}

/* ---- What the values allow ---- */

CRL_INTERNAL int crl_are_hermitian(const crl_input *input, int type, const void *values) {
    return crl_symmetry_for(input->symmetry, type) == CARACAL_HERMITIAN ||
           crl_find_symmetry(input, type, values) == CARACAL_HERMITIAN;
}

/* Factors of another kind may be owed to the ladder, or to earlier values. */
static caracal_status crl_has_hermitian_values(const crl_recovery *r, const caracal_dense *given,
                                               int *are_hermitian) {
    const crl_factors *f = r->factors;
    *are_hermitian = f->plan.symmetry == CARACAL_HERMITIAN;
    if (*are_hermitian) {
        return CARACAL_OK;
    }
    caracal_dense read = crl_host_columns(f->type, 0, 1, NULL);
    caracal_status status = given ? CARACAL_OK : crl_read_values(r->ctx, f, &read);
    if (status == CARACAL_OK) {
        const void *values = given ? given->values : read.values;
        *are_hermitian = crl_are_hermitian(&f->symbolic->input, f->type, values);
    }
    crl_free(&r->ctx->mem, read.values);
    return status;
}

static int crl_may_replan(const crl_recovery *r) {
    return crl_ladder_reaches(r->ctx, CARACAL_LADDER_REPLAN);
}

/* Exact single values have no rounding to hide a sign in, so they are counted as doubles. */
static caracal_status crl_count_signs(crl_recovery *r, crl_signs *signs) {
    const crl_factors *f = r->factors;
    int has_plan = f->plan.symmetry == CARACAL_HERMITIAN;
    caracal_status status = has_plan ? crl_prove_regular(r, signs) : CARACAL_INACCURATE;
    if (status != CARACAL_INACCURATE) {
        return status;
    }
    int are_exact = 0;
    if (crl_is_single(f->type) && crl_may_replan(r)) {
        CRL_TRY(crl_has_exact_values(r, &are_exact));
    }
    CRL_TRY(are_exact ? crl_count_on_trial(r, 1, 1, signs) : CARACAL_OK);
    /* Doubles may not have fitted the memory. */
    CRL_TRY(has_plan && !signs->is_firm ? crl_count_with_effort(r, signs) : CARACAL_OK);
    if (signs->is_firm) {
        return CARACAL_OK;
    }
    if (crl_may_replan(r)) {
        return crl_count_on_trial(r, 0, !has_plan, signs);
    }
    return signs->has_counted ? crl_compare_scales(r, signs) : CARACAL_OK;
}

/* A solver that has only had unsymmetric values is spared the copy that would test the
 * next ones. */
CRL_INTERNAL int crl_may_find_inertia(const crl_recovery *r) {
    const crl_factors *f = r->factors;
    if (f->state == CRL_UNPLANNED || f->state == CRL_EMPTY) {
        return 0;
    }
    return f->plan.symmetry == CARACAL_HERMITIAN ||
           (r->has_been_symmetric && !r->may_be_in_graph && crl_may_replan(r));
}

CRL_INTERNAL caracal_status crl_find_inertia(crl_recovery *r, const caracal_dense *values) {
    if (r->inertia.is_sought || !crl_may_find_inertia(r)) {
        return CARACAL_OK;
    }
    r->inertia.is_sought = 1;
    int are_hermitian = 0;
    crl_signs signs = {0, 0, -1, 0, 0};
    CRL_TRY(crl_has_hermitian_values(r, values, &are_hermitian));
    CRL_TRY(are_hermitian ? crl_count_signs(r, &signs) : CARACAL_OK);
    r->inertia.positive = signs.positive;
    r->inertia.negative = signs.negative;
    r->inertia.zero = crl_unproved_signs(r, &signs);
    r->inertia.is_known = signs.is_firm && r->inertia.zero == signs.apart;
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_find_inertia_of_singular(crl_recovery *r) {
    int needs_factors = !r->inertia.is_sought && r->factors->plan.symmetry == CARACAL_HERMITIAN;
    caracal_status status = needs_factors ? crl_factor_again(r, CRL_REPLACES_ROUNDING) : CARACAL_OK;
    status = status == CARACAL_OK ? crl_find_inertia(r, NULL) : status;
    crl_invalidate_on_failure(r->factors, CARACAL_SINGULAR);
    return status;
}
