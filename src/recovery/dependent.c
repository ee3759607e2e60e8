/* The imbalance of b along each null vector by itself, under pinned factors.
 *
 * The weights are one sum of all left null vectors. Where several overlap, the loads on a large one
 * hide the imbalance along a small one. But pins leave each imbalance in a dependent row of its
 * own. The residual there also holds the rounding of x, which one more sweep takes out of it. */
#include "weights.h"

/* Of signs for the loads. Each suits the rows that those before have left unexplained. */
enum { CRL_MOST_DRAWS = 12 };

/* Beside exact floats, the rounding of A x can only be that of a product which has made b. That
 * takes a moderate x, and its errors cancel over a whole part. Otherwise it excuses nothing. */
static int crl_is_strict(const crl_doubted *doubted) {
    return doubted->is_exact && !(doubted->state->is_moderate && doubted->seems_balanced);
}

/* Caps each row's excuse at the rounding of the largest load in its part. */
static void crl_cap_noise(const crl_weights *w, const crl_doubted *doubted, int is_scaled) {
    for (int32_t row = 0; row < w->system->n; row++) {
        w->part[row].largest_load = 0;
    }
    for (int32_t row = 0; row < w->system->n; row++) {
        double unit = is_scaled ? w->row_scale[row] : 1;
        double load = crl_number_size(crl_load_of_row(w, doubted, row));
        if (w->part_of_row[row] >= 0) {
            crl_weighed_part *part = &w->part[w->part_of_row[row]];
            part->largest_load = fmax(part->largest_load, load * unit);
        }
    }
    for (int32_t row = 0; row < w->system->n; row++) {
        int32_t part = w->part_of_row[row];
        double noise = part >= 0 ? CRL_FAINT_NOISE * w->part[part].largest_load : 0;
        w->excused[row] = fmin(w->excused[row], is_scaled ? noise / w->row_scale[row] : noise);
    }
}

/* Whatever made b has left noise in it, also in rows whose own loads are small. That excuses up to
 * a whole load, if it is rounding both as given and scaled. The rows of a lopsided matrix can have
 * units that neither shows. */
static void crl_excuse_noise(const crl_weights *w, const crl_doubted *doubted) {
    for (int32_t row = 0; row < w->system->n; row++) {
        w->excused[row] =
            doubted->is_lopsided ? 0 : crl_number_size(crl_load_of_row(w, doubted, row));
    }
    crl_cap_noise(w, doubted, 0);
    crl_cap_noise(w, doubted, 1);
}

/* Makes the residual the loads, times a power of two that keeps them in range. Returns the largest,
 * scaled. */
static double crl_load_residual(const crl_weights *w, const crl_doubted *doubted) {
    double slight = crl_excused_imbalance(w->type, doubted->state->may_overlap);
    double largest = 0;
    int exponent = 0;
    frexp(crl_largest_scaled_load(w, doubted), &exponent);
    crl_excuse_noise(w, doubted);
    for (int32_t row = 0; row < w->system->n; row++) {
        crl_line_product product = crl_row_times_x(w, doubted, row);
        crl_number load = crl_load_of_row(w, doubted, row);
        crl_number residual = crl_number_shifted(crl_remainder_of(load, &product, 1), -exponent);
        double of_load = slight * crl_number_size(load);
        double of_terms = crl_is_strict(doubted) ? 0 : crl_epsilon(w->type) * product.terms;
        if (!doubted->seems_balanced) { /* or a lone load could pass for the rounding of x */
            of_terms = fmin(of_terms, crl_most_imbalance(w->type) * crl_number_size(load));
        }
        w->excused[row] = ldexp(w->excused[row] + of_load + of_terms, -exponent);
        crl_number_put(w->type, w->swept, w->callers_row[row], residual);
        largest = fmax(largest, crl_number_size(residual) * w->row_scale[row]);
    }
    return largest;
}

/* One choice of signs. */
typedef struct crl_draw {
    int number;
    int32_t lone_row; /* the only one that it is to suit, or -1 for all that are unexplained */
} crl_draw;

static double crl_share_of_row(const crl_weights *w, int32_t row, crl_draw draw) {
    uint32_t seed = (uint32_t)w->callers_row[row] * CRL_MOST_DRAWS + (uint32_t)draw.number;
    int counts = draw.lone_row < 0 ? w->imbalance[row] != 0 : row == draw.lone_row;
    return counts ? crl_random_load((int32_t)(seed & INT32_MAX)) * w->row_scale[row] : 0;
}

/* The excuses add up most under the signs of a row's own null vector. That is the unit vector e of
 * the row, less the transposed solution for A' e (Hager, 1984). One sum of them serves all rows
 * that are unexplained, and suits them better as they become fewer. */
static caracal_status crl_load_excuses(crl_recovery *r, const crl_weights *w, crl_draw draw) {
    const crl_lines *columns = &w->system->lines[!w->side];
    for (int32_t col = 0; col < w->system->n; col++) {
        crl_number sum = crl_number_of(0, 0);
        for (int32_t p = columns->start[col]; p < columns->start[col + 1]; p++) {
            crl_number share = crl_number_of(crl_share_of_row(w, columns->index[p], draw), 0);
            sum = crl_number_plus(sum, crl_weighed_entry(w, columns, p), share);
        }
        crl_number_put(w->type, w->swept, w->callers_column[col], sum);
    }
    CRL_TRY(crl_solve_aside(r, !w->side, CRL_BY_ONE_SWEEP, w->swept, w->result));
    for (int32_t row = 0; row < w->system->n; row++) {
        crl_number solved = crl_number_at(w->type, w->result, w->callers_row[row]);
        crl_number weight = crl_number_of(crl_share_of_row(w, row, draw) - solved.re, -solved.im);
        crl_number sign = crl_number_sign(crl_number_conjugate(weight));
        crl_number_put(w->type, w->swept, w->callers_row[row],
                       crl_number_scaled(sign, w->excused[row]));
    }
    return CARACAL_OK;
}

static caracal_status crl_sweep_loads(crl_recovery *r, const crl_weights *w) {
    return crl_solve_aside(r, w->side, CRL_BY_ONE_SWEEP, w->swept, w->result);
}

/* What that sweep has left of the row's load. In a dependent row it is the weighted sum of all. */
static double crl_unmet_load(const crl_weights *w, int32_t row) {
    crl_line_product product = crl_line_times(w, w->side, row, w->result, 0);
    crl_number load = crl_number_at(w->type, w->swept, w->callers_row[row]);
    return crl_number_size(crl_remainder_of(load, &product, 1));
}

/* After a sweep for the excuses. Where its result is huge, it leaves mostly rounding. */
static double crl_excuse_of_row(const crl_weights *w, const crl_doubted *doubted, int32_t row) {
    double terms = crl_is_strict(doubted) ? crl_line_times(w, w->side, row, w->result, 0).terms : 0;
    return crl_unmet_load(w, row) - crl_epsilon(w->type) * terms;
}

/* A draw that explains no row is followed by one for a single row, whose signs are then exact. */
static caracal_status crl_explain_imbalances(crl_recovery *r, const crl_doubted *doubted,
                                             int32_t unexplained) {
    const crl_weights *w = r->weights;
    for (crl_draw draw = {0, -1}; draw.number < CRL_MOST_DRAWS; draw.number++) {
        int32_t before = unexplained;
        int32_t last_left = -1;
        CRL_TRY(crl_load_excuses(r, w, draw));
        CRL_TRY(crl_sweep_loads(r, w));
        for (int32_t row = 0; row < w->system->n; row++) {
            if (w->imbalance[row] != 0 && w->imbalance[row] <= crl_excuse_of_row(w, doubted, row)) {
                w->imbalance[row] = 0;
                unexplained--;
            }
            last_left = w->imbalance[row] != 0 ? row : last_left;
        }
        if (unexplained == 0) {
            return CARACAL_OK;
        }
        if (before == 1 || (draw.lone_row >= 0 && w->imbalance[draw.lone_row] != 0)) {
            break;
        }
        draw.lone_row = unexplained == before ? last_left : -1;
    }
    return CARACAL_INACCURATE;
}

CRL_INTERNAL caracal_status crl_check_dependent_rows(crl_recovery *r, const crl_doubted *doubted) {
    const crl_weights *w = r->weights;
    double largest = crl_load_residual(w, doubted);
    double of_sweep = CRL_ROUNDING_OF_SWEEP * crl_epsilon(w->type) * largest;
    /* The residual may dwarf the loads, whose largest is now near 1. */
    if (crl_is_strict(doubted)) {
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
    return unexplained == 0 ? CARACAL_OK : crl_explain_imbalances(r, doubted, unexplained);
}
