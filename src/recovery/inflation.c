/* Loads of slight weight.
 *
 * A row whose terms are small in all its columns belongs to no part, so its load seems to miss the
 * null space. If it does not, the factors inflate x with a null vector until the rounding of A x
 * covers the imbalance. A pin far from the heavy rows leaves such a vector in x too. So it is taken
 * out of x, to see whether the rounding of the rest still does.
 *
 * If w' A = 0 then w' b = w' (b - A y) for any y. Where y nearly solves the system, the rows
 * outside the part and the errors of the weights add next to nothing to that sum. */
#include "weights.h"

#include "../verdict/balance.h"

/* Pins leave loads unmet in the dependent rows, and the solution for those alone is null. */
static caracal_status crl_solve_for_unmet_loads(crl_recovery *r, const crl_weights *w) {
    for (int32_t row = 0; row < w->system->n; row++) {
        int32_t i = w->callers_row[row];
        crl_line_product met = crl_line_times(w, w->side, row, w->null_vector, 0);
        crl_number unmet = crl_remainder_of(crl_number_at(w->type, w->swept, i), &met, 1);
        crl_number_put(w->type, w->swept, i, unmet);
    }
    return crl_solve_aside(r, w->side, CRL_BY_ONE_SWEEP, w->swept, w->null_vector);
}

/* Without pins, the solution for random loads is a sum of all right null vectors, and little
 * else. */
static caracal_status crl_need_null_vector(crl_recovery *r, crl_weights *w) {
    if (w->has_null_vector) {
        return CARACAL_OK;
    }
    for (int32_t row = 0; row < w->system->n; row++) {
        int32_t i = w->callers_row[row];
        crl_number load = crl_number_of(crl_random_load(i) / w->row_scale[row], 0);
        crl_number_put(w->type, w->swept, i, load);
    }
    CRL_TRY(crl_solve_aside(r, w->side, CRL_BY_ONE_SWEEP, w->swept, w->null_vector));
    CRL_TRY(r->factors->reviewed.is_pinned ? crl_solve_for_unmet_loads(r, w) : CARACAL_OK);
    w->has_null_vector = 1;
    return CARACAL_OK;
}

/* What one entry of A adds to w' A x, and to w' A v for the null vector v. */
typedef struct crl_weighted_terms {
    crl_number of_x;
    crl_number of_null;
} crl_weighted_terms;

static crl_number crl_doubted_unknown(const crl_weights *w, const crl_doubted *doubted, int32_t j) {
    return crl_as_transposed(doubted->op, crl_number_at(w->type, doubted->x->values, j));
}

static crl_weighted_terms crl_terms_of_entry(const crl_weights *w, const crl_doubted *doubted,
                                             int32_t row, int32_t p) {
    const crl_lines *rows = &w->system->lines[w->side];
    int32_t j = w->callers_column[rows->index[p]];
    crl_number entry = crl_number_product(crl_weight_of_row(w, row), crl_weighed_entry(w, rows, p));
    crl_weighted_terms terms = {
        crl_number_product(entry, crl_doubted_unknown(w, doubted, j)),
        crl_number_product(entry, crl_number_at(w->type, w->null_vector, j))};
    return terms;
}

static void crl_add_sizes(crl_inflation *part, crl_weighted_terms terms) {
    part->of_x += crl_number_size(terms.of_x);
    part->of_null += crl_number_size(terms.of_null);
}

/* The multiple of v is a least-squares fit to the terms, which have no units. */
static void crl_add_to_fit(crl_inflation *part, crl_weighted_terms terms) {
    crl_number dual = crl_number_scaled(crl_number_conjugate(terms.of_null), 1 / part->of_null);
    part->overlap = crl_number_plus(part->overlap, dual, terms.of_x);
    part->square += crl_number_product(dual, terms.of_null).re;
}

static void crl_add_rest(crl_inflation *part, crl_weighted_terms terms) {
    crl_number multiple = crl_number_scaled(part->overlap, 1 / part->square);
    crl_add_to_total(&part->rest, crl_number_less(terms.of_x, multiple, terms.of_null));
}

static void crl_visit_terms(const crl_weights *w, const crl_doubted *doubted,
                            void (*add)(crl_inflation *part, crl_weighted_terms terms)) {
    const crl_lines *rows = &w->system->lines[w->side];
    for (int32_t row = 0; row < w->system->n; row++) {
        int32_t part = w->part_of_row[row];
        for (int32_t p = rows->start[row]; p < rows->start[row + 1] && part >= 0; p++) {
            add(&w->part[part].inflation, crl_terms_of_entry(w, doubted, row, p));
        }
    }
}

/* Beside pins, a part without one is regular, and has only noise for a null vector. And loads that
 * cancel under the weights of pins owe nothing to the rounding of x. */
static int crl_may_be_inflated(const crl_weighed_part *part, const crl_doubted *doubted, int type) {
    const crl_part_loads *loads = &part->loads;
    int cancel = crl_least_imbalance(loads) < crl_slight_imbalance(type) * loads->total.size;
    return !doubted->is_pinned || (part->is_pinned && !cancel);
}

/* Where the sums are finer than the values, the weights of a null part show an imbalance even in an
 * x that is not inflated. With no loads of its own, the part has had no other test. */
static int crl_hides_imbalance(const crl_weighed_part *part, int type) {
    const crl_line_total *loads = &part->loads.total;
    const crl_line_total *rest = &part->inflation.rest;
    crl_number imbalance = crl_number_sum(loads->sum, crl_number_scaled(rest->sum, -1));
    double most = crl_slight_imbalance(type) * loads->size +
                  CRL_ROUNDING_OF_PART * crl_epsilon(type) * rest->size;
    int is_inflated = part->inflation.of_x > CRL_PLAIN_NULL_PART * rest->size;
    int is_untested = crl_is_single(type) && part->is_null && loads->size == 0;
    return (is_inflated || is_untested) && crl_number_size(imbalance) > most;
}

static double crl_largest_scaled_terms(const crl_weights *w, const void *x) {
    double largest = 0;
    for (int32_t row = 0; row < w->system->n; row++) {
        largest = fmax(largest, crl_line_times(w, w->side, row, x, 0).terms * w->row_scale[row]);
    }
    return largest;
}

/* Weights that prove no null vector may hold a poor mix of several, and miss the loaded one. But an
 * imbalance stays in the residual, so a correction repeats just the null vector that each sweep has
 * put into x. */
static caracal_status crl_check_drift(crl_recovery *r, const crl_doubted *doubted) {
    const crl_weights *w = r->weights;
    for (int32_t row = 0; row < w->system->n; row++) {
        crl_line_product product = crl_row_times_x(w, doubted, row);
        crl_number residual = crl_remainder_of(crl_load_of_row(w, doubted, row), &product, 1);
        crl_number_put(w->type, w->swept, w->callers_row[row], residual);
    }
    CRL_TRY(crl_solve_aside(r, w->side, CRL_BY_ONE_SWEEP, w->swept, w->result));
    for (int32_t j = 0; j < w->system->n; j++) {
        crl_number drift =
            crl_number_scaled(crl_number_at(w->type, w->result, j), -doubted->state->sweeps);
        crl_number_put(w->type, w->result, j,
                       crl_number_sum(crl_doubted_unknown(w, doubted, j), drift));
    }
    double of_rest = crl_largest_scaled_terms(w, w->result);
    double of_x = crl_largest_scaled_terms(w, doubted->x->values);
    return of_x > CRL_PLAIN_NULL_PART * of_rest ? CARACAL_INACCURATE : CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_check_inflation(crl_recovery *r, const crl_doubted *doubted) {
    crl_weights *w = r->weights;
    CRL_TRY(crl_need_null_vector(r, w));
    for (int32_t row = 0; row < w->system->n; row++) {
        memset(&w->part[row].inflation, 0, sizeof(crl_inflation));
    }
    crl_visit_terms(w, doubted, crl_add_sizes);
    crl_visit_terms(w, doubted, crl_add_to_fit);
    crl_visit_terms(w, doubted, crl_add_rest);
    for (int32_t row = 0; row < w->system->n; row++) {
        const crl_weighed_part *part = &w->part[row];
        if (w->part_of_row[row] == row && crl_may_be_inflated(part, doubted, w->type) &&
            crl_hides_imbalance(part, w->type)) {
            return CARACAL_INACCURATE;
        }
    }
    int may_drift = !doubted->is_pinned && crl_has_unfinished_part(w);
    return may_drift ? crl_check_drift(r, doubted) : CARACAL_OK;
}
