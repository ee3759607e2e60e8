/* Weights that only the rounding of A has made.
 *
 * An enclosed flow's left null vector lies on its continuity equations. Where floats have rounded
 * those, as on a graded mesh, they no longer cancel exactly, and the momentum equations get stray
 * weights that make up the difference. A force then seems to unbalance b.
 *
 * A slight weight is as small, but the entries determine it. So a weight is stray only if other
 * rounding errors would change it by its own size. The remaining rows are firm, and must make a
 * null vector by themselves. */
#include "weights.h"

/* The errors are drawn too large and several times, so that chance does not cancel them. */
enum { CRL_DRAWS_FOR_STRAYS = 4 };
#define CRL_EPSILONS_FOR_STRAYS 16.0

static crl_number crl_pure_weight(const crl_weights *w, int32_t row) {
    return crl_number_at(w->type, w->pure_weight, w->callers_row[row]);
}

/* Or -1, unless there is just one. */
static int32_t crl_lone_pinned_column(const crl_weights *w) {
    int32_t pinned = -1;
    int32_t count = 0;
    for (int32_t column = 0; column < w->system->n; column++) {
        if (crl_is_pinned_column(w, column)) {
            pinned = column;
            count++;
        }
    }
    return count == 1 ? pinned : -1;
}

/* The response to the other columns' loads would bury slight weights. */
static caracal_status crl_solve_for_pure_weights(crl_recovery *r, const crl_weights *w,
                                                 int32_t pinned) {
    int32_t j = w->callers_column[pinned];
    memset(w->swept, 0, (size_t)w->system->n * crl_value_bytes(w->type));
    crl_number_put(w->type, w->swept, j, crl_number_at(w->type, w->loads, j));
    return crl_solve_aside(r, !w->side, CRL_BY_ONE_SWEEP, w->swept, w->pure_weight);
}

static caracal_status crl_mark_by_one_draw(crl_recovery *r, const crl_weights *w, int draw) {
    for (int32_t column = 0; column < w->system->n; column++) {
        int32_t j = w->callers_column[column];
        uint32_t seed = (uint32_t)j * CRL_DRAWS_FOR_STRAYS + (uint32_t)draw;
        double random = 2 * crl_random_load((int32_t)(seed & INT32_MAX)) - 2;
        double terms = crl_line_times(w, !w->side, column, w->pure_weight, 0).terms;
        double error = CRL_EPSILONS_FOR_STRAYS * crl_epsilon(w->type) * random * terms;
        crl_number_put(w->type, w->swept, j, crl_number_of(error, 0));
    }
    CRL_TRY(crl_solve_aside(r, !w->side, CRL_BY_ONE_SWEEP, w->swept, w->result));
    for (int32_t row = 0; row < w->system->n; row++) {
        crl_number change = crl_number_at(w->type, w->result, w->callers_row[row]);
        w->is_stray[row] |= crl_number_size(crl_pure_weight(w, row)) < crl_number_size(change);
    }
    return CARACAL_OK;
}

static crl_line_total crl_sum_firm_terms(const crl_weights *w, int32_t column) {
    const crl_lines *columns = &w->system->lines[!w->side];
    crl_line_total total = {crl_number_of(0, 0), 0};
    for (int32_t p = columns->start[column]; p < columns->start[column + 1]; p++) {
        int32_t row = columns->index[p];
        if (!w->is_stray[row]) {
            crl_add_to_total(&total, crl_number_product(crl_pure_weight(w, row),
                                                        crl_weighed_entry(w, columns, p)));
        }
    }
    return total;
}

/* Rounding can also decide true weights, behind weak links or along a rod. But there the firm rows
 * have a share in the free unknown, which constraints have not. */
static int crl_are_firm_rows_constraints(const crl_weights *w, int32_t pinned) {
    int has_some = 0;
    for (int32_t column = 0; column < w->system->n; column++) {
        crl_line_total total = crl_sum_firm_terms(w, column);
        double rounding = CRL_ROUNDING_OF_SWEEP * crl_epsilon(w->type) * total.size;
        if (!crl_is_finite(rounding) || !(crl_number_size(total.sum) <= rounding)) {
            return 0;
        }
        has_some |= total.size > 0;
    }
    return has_some && crl_sum_firm_terms(w, pinned).size == 0;
}

/* Stray weights make up for the rounding in the firm rows' columns, so each lies beside one. */
static int crl_do_strays_adjoin_firm_rows(const crl_weights *w) {
    const crl_lines *rows = &w->system->lines[w->side];
    for (int32_t row = 0; row < w->system->n; row++) {
        int adjoins = !w->is_stray[row];
        for (int32_t p = rows->start[row]; p < rows->start[row + 1] && !adjoins; p++) {
            adjoins = crl_number_size(crl_weighed_entry(w, rows, p)) != 0 &&
                      crl_sum_firm_terms(w, rows->index[p]).size > 0;
        }
        if (!adjoins) {
            return 0;
        }
    }
    return 1;
}

CRL_INTERNAL caracal_status crl_find_stray_weights(crl_recovery *r, crl_weights *w) {
    int32_t pinned = crl_lone_pinned_column(w);
    if (pinned < 0) {
        return CARACAL_INACCURATE;
    }
    CRL_TRY(crl_solve_for_pure_weights(r, w, pinned));
    memset(w->is_stray, 0, (size_t)w->system->n);
    for (int draw = 0; draw < CRL_DRAWS_FOR_STRAYS; draw++) {
        CRL_TRY(crl_mark_by_one_draw(r, w, draw));
    }
    int are_strays = crl_are_firm_rows_constraints(w, pinned) && crl_do_strays_adjoin_firm_rows(w);
    return are_strays ? CARACAL_OK : CARACAL_INACCURATE;
}
