/* Whether b's loads miss the null space, where the executor's verdict could not tell. A voltage
 * source in a floating circuit is such a load, and so is a force in an enclosed flow.
 *
 * Let w' A = 0. Then b has a solution if w is zero on its loads. A computed w has no zeros, and
 * scaling a row makes its weight as small as one likes. But the terms of w' A do not depend on the
 * rows' scales, and those of one column share its unit. So a row has weight if its term counts in a
 * singular column, or in one where another row with weight has an entry.
 *
 * Rows and columns are those of op(A), in pivot order. */
#include "recovery.h"

#include "../verdict/iterates.h"

/* A column is singular if the rounding of its terms takes this share of its load. */
#define CRL_SINGULAR_NOISE 1e-3

/* A load below this share of a neighbour's may be its rounding. */
#define CRL_NOISE_OF_LOADS 1e-14

typedef struct crl_weighing {
    const crl_system *system;
    int side;
    int type;
    int ignores_noise; /* in A and in b */
    void *values;
    double *column_scale;
    void *loads;   /* of the transposed system, in the caller's order */
    void *weights; /* its solution, in the caller's order */
    int32_t *callers_row;
    int32_t *callers_column;
    int32_t *queue; /* the singular columns, and then those that weight has reached */
    int32_t queued;
    uint8_t *is_queued;
    uint8_t *has_weight; /* in the caller's order */
} crl_weighing;

static crl_number crl_entry_of_line(const crl_weighing *w, const crl_lines *lines, int32_t p) {
    return crl_number_at(w->type, w->values, lines->entry ? lines->entry[p] : p);
}

/* Entry p of the columns, times its row's weight. */
static crl_number crl_weighted_term(const crl_weighing *w, int32_t p) {
    const crl_lines *columns = &w->system->lines[!w->side];
    crl_number weight = crl_number_at(w->type, w->weights, w->callers_row[columns->index[p]]);
    return crl_number_product(weight, crl_entry_of_line(w, columns, p));
}

/* Returns the sum of the terms' sizes. */
static double crl_sum_weighted_column(const crl_weighing *w, int32_t column, crl_number *sum) {
    const crl_lines *columns = &w->system->lines[!w->side];
    double size = 0;
    *sum = crl_number_of(0, 0);
    for (int32_t p = columns->start[column]; p < columns->start[column + 1]; p++) {
        crl_number term = crl_weighted_term(w, p);
        *sum = crl_number_sum(*sum, term);
        size += crl_number_size(term);
    }
    return size;
}

static double crl_noise_of_column(const crl_weighing *w, int32_t column) {
    crl_number sum;
    return crl_epsilon(w->type) * crl_sum_weighted_column(w, column, &sum);
}

static void crl_queue_column(crl_weighing *w, int32_t column) {
    if (!w->is_queued[column]) {
        w->is_queued[column] = 1;
        w->queue[w->queued++] = column;
    }
}

/* The solution for random loads is a sum of all left null vectors, and little else. This finds it,
 * and queues the singular columns. */
static caracal_status crl_solve_for_weights(crl_recovery *r, crl_weighing *w) {
    int32_t n = w->system->n;
    int op = w->side == CRL_L ? CARACAL_TRANSPOSE : CARACAL_PLAIN;
    crl_group group = {op, CRL_BY_BRIEF_REFINEMENT, 0, crl_host_columns(w->type, n, 1, w->loads),
                       crl_host_columns(w->type, n, 1, w->weights)};
    crl_outcome outcome;
    CRL_TRY(crl_solve_group(r->ctx, r->factors, r->work, &group, &outcome));
    w->queued = 0;
    memset(w->is_queued, 0, (size_t)n);
    for (int32_t j = 0; j < n; j++) {
        int32_t column = w->system->place[!w->side][j];
        double load = crl_number_size(crl_number_at(w->type, w->loads, j));
        if (crl_noise_of_column(w, column) > CRL_SINGULAR_NOISE * load) {
            crl_queue_column(w, column);
        }
    }
    return outcome.last.status < 0 || w->queued == 0 ? CARACAL_INACCURATE : CARACAL_OK;
}

/* The size from which a term counts. In a column whose terms do not cancel, all do. */
static double crl_least_weighty_term(const crl_weighing *w, int32_t column) {
    crl_number sum;
    double least = crl_most_imbalance(w->type) * crl_sum_weighted_column(w, column, &sum);
    return crl_number_size(sum) <= least ? least : 0;
}

static void crl_give_weight(crl_weighing *w, int32_t row) {
    const crl_lines *rows = &w->system->lines[w->side];
    w->has_weight[w->callers_row[row]] = 1;
    for (int32_t p = rows->start[row]; p < rows->start[row + 1]; p++) {
        if (crl_number_size(crl_entry_of_line(w, rows, p)) != 0) {
            crl_queue_column(w, rows->index[p]);
        }
    }
}

static void crl_spread_weight(crl_weighing *w) {
    const crl_lines *columns = &w->system->lines[!w->side];
    memset(w->has_weight, 0, (size_t)w->system->n);
    for (int32_t next = 0; next < w->queued; next++) {
        int32_t column = w->queue[next];
        double least = crl_least_weighty_term(w, column);
        for (int32_t p = columns->start[column]; p < columns->start[column + 1]; p++) {
            int32_t row = columns->index[p];
            int counts = crl_number_size(crl_entry_of_line(w, columns, p)) != 0 &&
                         !(crl_number_size(crl_weighted_term(w, p)) < least);
            if (counts && !w->has_weight[w->callers_row[row]]) {
                crl_give_weight(w, row);
            }
        }
    }
}

static double crl_load_size(const caracal_dense *b, int32_t row) {
    return crl_number_size(crl_number_at(b->type, b->values, row));
}

/* Whether a load is only the rounding of a neighbour's, as a surface integral leaves it. */
static int crl_is_noise_of_loads(const crl_weighing *w, const caracal_dense *b, int32_t row) {
    const crl_lines *rows = &w->system->lines[w->side];
    int32_t line = w->system->place[w->side][row];
    double largest = 0;
    for (int32_t p = rows->start[line]; p < rows->start[line + 1]; p++) {
        largest = fmax(largest, crl_load_size(b, w->callers_column[rows->index[p]]));
    }
    return crl_load_size(b, row) <= CRL_NOISE_OF_LOADS * largest;
}

static int crl_loads_have_weight(const uint8_t *has_weight, const caracal_dense *b) {
    for (int32_t i = 0; i < b->rows; i++) {
        if (has_weight[i] && crl_load_size(b, i) != 0) {
            return 1;
        }
    }
    return 0;
}

static int crl_true_loads_have_weight(const crl_weighing *w, const caracal_dense *b) {
    for (int32_t i = 0; i < b->rows; i++) {
        int is_loaded = w->has_weight[i] && crl_load_size(b, i) != 0;
        if (is_loaded && !(w->ignores_noise && crl_is_noise_of_loads(w, b, i))) {
            return 1;
        }
    }
    return 0;
}

/* In a weak column the null vector may not outweigh the load. So this solves again, with the loads
 * of the reached columns in proportion to their terms. */
static caracal_status crl_weigh_again(crl_recovery *r, crl_weighing *w, int32_t singular_columns) {
    for (int32_t j = 0; j < w->system->n; j++) {
        int32_t column = w->system->place[!w->side][j];
        if (w->is_queued[column]) {
            double load = crl_random_load(j) * crl_noise_of_column(w, column);
            crl_number_put(w->type, w->loads, j, crl_number_of(load, 0));
        }
    }
    CRL_TRY(crl_solve_for_weights(r, w));
    return w->queued >= singular_columns ? CARACAL_OK : CARACAL_INACCURATE;
}

/* Gives CARACAL_OK if no load has weight. */
static caracal_status crl_weigh_loads(crl_recovery *r, crl_weighing *w, const caracal_dense *b) {
    const crl_system *system = w->system;
    CRL_TRY(crl_memcpy(r->ctx, w->column_scale, r->factors->shard.resident.values.scale[!w->side],
                       (size_t)system->n * sizeof(double)));
    for (int32_t i = 0; i < system->n; i++) {
        double load = crl_random_load(i) / w->column_scale[system->place[!w->side][i]];
        crl_number_put(w->type, w->loads, i, crl_number_of(load, 0));
        w->callers_row[system->place[w->side][i]] = i;
        w->callers_column[system->place[!w->side][i]] = i;
    }
    CRL_TRY(crl_solve_for_weights(r, w));
    int32_t singular_columns = w->queued;
    crl_spread_weight(w);
    if (crl_true_loads_have_weight(w, b)) {
        CRL_TRY(crl_weigh_again(r, w, singular_columns));
        crl_spread_weight(w);
    }
    return crl_true_loads_have_weight(w, b) ? CARACAL_INACCURATE : CARACAL_OK;
}

static int crl_leaves_little(const crl_column_state *state, int type) {
    return state->residual <= crl_moderate_share(type);
}

/* Noise carries weight into rows that have none. But beside a constraint in other units, true
 * entries can look like noise. So it is ignored only second, and only if x leaves little of b. */
static caracal_status crl_weigh_with_and_without_noise(crl_recovery *r, crl_weighing *w,
                                                       const caracal_dense *b,
                                                       const crl_column_state *state) {
    CRL_TRY(crl_read_matrix(r->ctx, r->factors, 0, &w->values));
    caracal_status status = crl_weigh_loads(r, w, b);
    if (status != CARACAL_INACCURATE || !crl_leaves_little(state, w->type)) {
        return status;
    }
    crl_swallowed swallowed;
    CRL_TRY(crl_drop_noise(r->ctx, r->factors, w->values, &swallowed));
    w->ignores_noise = 1;
    return swallowed.has_noise ? crl_weigh_loads(r, w, b) : status;
}

static caracal_status crl_find_weights(crl_recovery *r, int side, const caracal_dense *b,
                                       const crl_column_state *state) {
    const crl_memory *mem = &r->ctx->mem;
    crl_factors *f = r->factors;
    int32_t n = f->system.n;
    CRL_TRY(crl_need_columns(r->ctx, f));
    CRL_TRY(crl_need_host_array(mem, &r->has_weight, (size_t)n));
    crl_weighing w;
    memset(&w, 0, sizeof w);
    w.system = &f->system;
    w.side = side;
    w.type = f->type;
    w.column_scale = CRL_NEW(mem, double, n);
    w.loads = crl_alloc_zeroed(mem, n, crl_value_bytes(f->type));
    w.weights = crl_alloc_zeroed(mem, n, crl_value_bytes(f->type));
    w.callers_row = CRL_NEW(mem, int32_t, n);
    w.callers_column = CRL_NEW(mem, int32_t, n);
    w.queue = CRL_NEW(mem, int32_t, n);
    w.is_queued = CRL_NEW(mem, uint8_t, n);
    w.has_weight = (uint8_t *)r->has_weight.memory;
    int has_memory = w.column_scale && w.loads && w.weights && w.callers_row && w.callers_column &&
                     w.queue && w.is_queued;
    caracal_status status =
        has_memory ? crl_weigh_with_and_without_noise(r, &w, b, state) : CARACAL_OUT_OF_MEMORY;
    crl_free(mem, w.values);
    crl_free(mem, w.column_scale);
    crl_free(mem, w.loads);
    crl_free(mem, w.weights);
    crl_free(mem, w.callers_row);
    crl_free(mem, w.callers_column);
    crl_free(mem, w.queue);
    crl_free(mem, w.is_queued);
    return status;
}

CRL_INTERNAL int crl_may_miss_null_space(const crl_factors *f, const crl_column_state *state) {
    int is_doubted = state->cause == CRL_CAUSE_UNPROVEN || state->cause == CRL_CAUSE_UNBALANCED;
    return is_doubted && state->may_miss && state->status > CARACAL_OK && state->shortfall <= 1 &&
           !f->reviewed.is_perturbed && !crl_is_mixed(f);
}

CRL_INTERNAL caracal_status crl_excuse_missing_loads(crl_recovery *r, const crl_climb *climb,
                                                     crl_column_state *state) {
    if (!crl_may_miss_null_space(r->factors, state)) {
        return CARACAL_OK;
    }
    int side = climb->op == CARACAL_PLAIN ? CRL_L : CRL_U;
    if (r->ladder.weighed_side != 1U << side || !crl_leaves_little(state, r->factors->type) ||
        crl_loads_have_weight((const uint8_t *)r->has_weight.memory, &climb->b)) {
        r->ladder.weighed_side = 0;
        caracal_status status = crl_find_weights(r, side, &climb->b, state);
        if (status != CARACAL_OK) {
            return crl_fatal_part(status);
        }
        r->ladder.weighed_side = 1U << side;
    }
    state->status = CARACAL_OK;
    state->cause = CRL_CAUSE_NONE;
    return CARACAL_OK;
}
