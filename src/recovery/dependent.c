/* The imbalance of b along each null vector by itself, under pinned factors.
 *
 * The weights are one sum of all left null vectors. Where several overlap, the loads on a large one
 * hide the imbalance along a small one. But pins leave each imbalance in a dependent row of its
 * own. The residual there also holds the rounding of x, which one more sweep takes out of it. */
#include "weights.h"

/* Of signs for the loads. The first are the weights', and the others are random. */
enum { CRL_MOST_DRAWS = 4 };

static crl_line_product crl_row_times(const crl_weights *w, int32_t row, const void *x,
                                      int conjugates) {
    const crl_lines *rows = &w->system->lines[w->side];
    crl_line_product product = {{0, 0}, {0, 0}, 0};
    for (int32_t p = rows->start[row]; p < rows->start[row + 1]; p++) {
        crl_number unknown = crl_number_at(w->type, x, w->callers_column[rows->index[p]]);
        crl_add_twofold_term(&product, crl_weighed_entry(w, rows, p),
                             conjugates ? crl_number_conjugate(unknown) : unknown);
    }
    return product;
}

/* Makes the residual the loads, times a power of two that keeps them in range. Returns the largest,
 * scaled. */
static double crl_load_residual(const crl_weights *w, const crl_doubted *doubted) {
    double slight = crl_excused_imbalance(w->type, doubted->state->may_overlap);
    int conjugates = doubted->op == CARACAL_CONJUGATE_TRANSPOSE;
    double largest = 0;
    int exponent = 0;
    frexp(crl_largest_scaled_load(w, doubted), &exponent);
    for (int32_t row = 0; row < w->system->n; row++) {
        crl_line_product product = crl_row_times(w, row, doubted->x->values, conjugates);
        crl_number load = crl_load_of_row(w, doubted, row);
        crl_number residual = crl_number_shifted(crl_remainder_of(load, &product, 1), -exponent);
        double of_load = slight * crl_number_size(load);
        double of_terms = doubted->is_strict ? 0 : crl_epsilon(w->type) * product.terms;
        w->excused[row] = ldexp(of_load + of_terms, -exponent);
        crl_number_put(w->type, w->swept, w->callers_row[row], residual);
        largest = fmax(largest, crl_number_size(residual) * w->row_scale[row]);
    }
    return largest;
}

static void crl_load_excuses(const crl_weights *w, int draw) {
    for (int32_t row = 0; row < w->system->n; row++) {
        uint32_t seed = (uint32_t)w->callers_row[row] * CRL_MOST_DRAWS + (uint32_t)draw;
        crl_number random = crl_number_of(crl_random_load((int32_t)(seed & INT32_MAX)) - 1, 0);
        crl_number weight = crl_number_conjugate(crl_weight_of_row(w, row));
        crl_number sign = crl_number_sign(draw == 0 ? weight : random);
        crl_number_put(w->type, w->swept, w->callers_row[row],
                       crl_number_scaled(sign, w->excused[row]));
    }
}

static caracal_status crl_sweep_loads(crl_recovery *r, const crl_weights *w) {
    return crl_solve_aside(r, w->side, CRL_BY_ONE_SWEEP, w->swept, w->result);
}

/* What that sweep has left of the row's load. In a dependent row it is the weighted sum of all. */
static double crl_unmet_load(const crl_weights *w, int32_t row) {
    crl_line_product product = crl_row_times(w, row, w->result, 0);
    crl_number load = crl_number_at(w->type, w->swept, w->callers_row[row]);
    return crl_number_size(crl_remainder_of(load, &product, 1));
}

/* After a sweep for the excuses. Where its result is huge, it leaves mostly rounding. */
static double crl_excuse_of_row(const crl_weights *w, const crl_doubted *doubted, int32_t row) {
    double terms = doubted->is_strict ? crl_row_times(w, row, w->result, 0).terms : 0;
    return crl_unmet_load(w, row) - crl_epsilon(w->type) * terms;
}

CRL_INTERNAL caracal_status crl_check_dependent_rows(crl_recovery *r, const crl_doubted *doubted) {
    const crl_weights *w = r->weights;
    double largest = crl_load_residual(w, doubted);
    double of_sweep = CRL_ROUNDING_OF_SWEEP * crl_epsilon(w->type) * largest;
    if (doubted->is_strict) { /* the residual may dwarf the loads, whose largest is now near 1 */
        of_sweep = fmin(of_sweep, crl_slight_imbalance(w->type));
    }
    int32_t unexplained = 0;
    CRL_TRY(crl_sweep_loads(r, w));
    for (int32_t row = 0; row < w->system->n; row++) {
        double imbalance = crl_unmet_load(w, row);
        int is_explained = imbalance <= w->excused[row] + of_sweep / w->row_scale[row];
        w->imbalance[row] = is_explained ? 0 : imbalance;
        unexplained += !is_explained;
    }
    for (int draw = 0; draw < CRL_MOST_DRAWS && unexplained > 0; draw++) {
        crl_load_excuses(w, draw);
        CRL_TRY(crl_sweep_loads(r, w));
        for (int32_t row = 0; row < w->system->n; row++) {
            if (w->imbalance[row] != 0 && w->imbalance[row] <= crl_excuse_of_row(w, doubted, row)) {
                w->imbalance[row] = 0;
                unexplained--;
            }
        }
    }
    return unexplained == 0 ? CARACAL_OK : CARACAL_INACCURATE;
}
