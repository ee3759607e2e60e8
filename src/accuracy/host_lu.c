/* Left-looking LU in time proportional to its arithmetic (Gilbert and Peierls, 1988), with the
 * searches shortened by symmetric pruning (Eisenstat and Liu, 1993). */
#include "host_lu.h"

#include "../../ordering/colamd.h"

/* While it is factored, L counts in the matrix's rows, since later steps are not yet known. */
typedef struct crl_left_looking {
    crl_host_lu *lu;
    int32_t *step_of_row; /* -1 until the row is a pivot's */
    int32_t *seen_in;     /* by row: the last step whose column has it */
    int64_t *search_end;  /* by step: L's entries from here on lead to nothing new */
    char *is_pruned;
    int32_t *path; /* the steps of the search in progress, and each one's next entry */
    int64_t *next_entry;
    int32_t *updater; /* the steps that update the column in hand, each after those it affects */
    int32_t updaters;
    int32_t *candidate; /* the column's rows that are no pivot's yet */
    int32_t candidates;
    double flops;
    crl_progress *progress;
} crl_left_looking;

/* Notes a row of column k. Returns its step, if that is still to be searched, or else -1. */
static int32_t crl_host_meet_row(crl_left_looking *state, int32_t k, int32_t row) {
    if (state->seen_in[row] == k) {
        return -1;
    }
    state->seen_in[row] = k;
    state->lu->work[row] = crl_number_of(0, 0);
    if (state->step_of_row[row] < 0) {
        state->candidate[state->candidates++] = row;
    }
    return state->step_of_row[row];
}

/* Finds, depth first, all that an entry in `row` fills in column k. */
static void crl_host_search(crl_left_looking *state, int32_t k, int32_t row) {
    const crl_triangle *lower = &state->lu->triangle[CRL_L];
    int32_t depth = -1;
    int32_t found = crl_host_meet_row(state, k, row);
    while (found >= 0 || depth >= 0) {
        if (found >= 0) {
            depth++;
            state->path[depth] = found;
            state->next_entry[depth] = lower->start[found];
        }
        int32_t step = state->path[depth];
        found = -1;
        while (found < 0 && state->next_entry[depth] < state->search_end[step]) {
            found = crl_host_meet_row(state, k, lower->row[state->next_entry[depth]++]);
        }
        if (found < 0) {
            state->updater[state->updaters++] = step;
            depth--;
        }
    }
}

/* work -= factor times a column of a triangle. Nearly all the time goes here. */
static void crl_host_subtract_column(const crl_host_lu *lu, int side, int32_t k,
                                     crl_number factor) {
    const crl_triangle *triangle = &lu->triangle[side];
    const int32_t *row = triangle->row;
    int64_t end = triangle->start[k + 1];
    crl_number *work = lu->work;
    if (lu->type == CARACAL_DOUBLE) {
        const double *value = (const double *)triangle->value;
        for (int64_t p = triangle->start[k]; p < end; p++) {
            work[row[p]].re -= value[p] * factor.re;
        }
        return;
    }
    const crl_number *value = (const crl_number *)triangle->value;
    for (int64_t p = triangle->start[k]; p < end; p++) {
        work[row[p]] = crl_number_less(work[row[p]], value[p], factor);
    }
}

/* Leaves step k's column, updated by all earlier steps, in `work`. */
static void crl_host_update_column(crl_left_looking *state, const crl_lines *columns, int type,
                                   const void *values, int32_t k) {
    const crl_host_lu *lu = state->lu;
    const int64_t *lower_start = lu->triangle[CRL_L].start;
    int32_t col = lu->line[CRL_U][k];
    state->updaters = 0;
    state->candidates = 0;
    for (int32_t p = columns->start[col]; p < columns->start[col + 1]; p++) {
        crl_host_search(state, k, columns->index[p]);
        lu->work[columns->index[p]] = crl_number_at(type, values, columns->entry[p]);
    }
    for (int32_t u = state->updaters - 1; u >= 0; u--) {
        int32_t step = state->updater[u];
        crl_host_subtract_column(lu, CRL_L, step, lu->work[lu->line[CRL_L][step]]);
        state->flops += 2 * (double)(lower_start[step + 1] - lower_start[step]);
    }
}

/* The candidate with the largest entry, or -1 if all are zero. */
static int32_t crl_host_pivot_row(const crl_left_looking *state) {
    int32_t best = -1;
    double best_size = 0;
    for (int32_t c = 0; c < state->candidates; c++) {
        double size = crl_number_size(state->lu->work[state->candidate[c]]);
        if (size > best_size) {
            best = state->candidate[c];
            best_size = size;
        }
    }
    return best;
}

static caracal_status crl_host_open_column(const crl_memory *mem, crl_host_lu *lu, int side,
                                           int32_t k, int32_t entries) {
    crl_triangle *triangle = &lu->triangle[side];
    triangle->start[k + 1] = triangle->start[k] + entries;
    int64_t needed = triangle->start[k + 1] + 1;
    void *row = crl_grow(mem, triangle->row, &triangle->row_room, needed, sizeof(int32_t));
    if (!row) {
        return CARACAL_OUT_OF_MEMORY;
    }
    triangle->row = (int32_t *)row;
    void *value =
        crl_grow(mem, triangle->value, &triangle->value_room, needed, crl_value_bytes(lu->type));
    if (!value) {
        return CARACAL_OUT_OF_MEMORY;
    }
    triangle->value = value;
    return CARACAL_OK;
}

static caracal_status crl_host_store_column(const crl_memory *mem, crl_left_looking *state,
                                            int32_t k, int32_t pivot_row) {
    crl_host_lu *lu = state->lu;
    crl_triangle *lower = &lu->triangle[CRL_L];
    crl_triangle *upper = &lu->triangle[CRL_U];
    CRL_TRY(crl_host_open_column(mem, lu, CRL_L, k, state->candidates - 1));
    CRL_TRY(crl_host_open_column(mem, lu, CRL_U, k, state->updaters));
    lu->line[CRL_L][k] = pivot_row;
    lu->pivot[k] = lu->work[pivot_row];
    lu->smallest_pivot = fmin(lu->smallest_pivot, crl_number_size(lu->pivot[k]));
    state->step_of_row[pivot_row] = k;
    state->search_end[k] = lower->start[k + 1];
    for (int32_t u = 0; u < state->updaters; u++) {
        int32_t step = state->updater[u];
        upper->row[upper->start[k] + u] = step;
        crl_number_put(lu->type, upper->value, upper->start[k] + u,
                       lu->work[lu->line[CRL_L][step]]);
    }
    int64_t p = lower->start[k];
    for (int32_t c = 0; c < state->candidates; c++) {
        int32_t row = state->candidate[c];
        if (row != pivot_row) {
            lower->row[p] = row;
            crl_number_put(lu->type, lower->value, p++,
                           crl_number_quotient(lu->work[row], lu->pivot[k]));
        }
    }
    return CARACAL_OK;
}

/* A step that updated the newest column and has its pivot row gave that column all of its other
 * free rows. Searches find them there, so they move to the back of the step's own column. */
static void crl_host_prune(crl_left_looking *state, int32_t step, int32_t pivot_row) {
    int type = state->lu->type;
    crl_triangle *lower = &state->lu->triangle[CRL_L];
    int64_t end = lower->start[step + 1];
    int64_t kept = lower->start[step];
    int64_t p = kept;
    while (p < end && lower->row[p] != pivot_row) {
        p++;
    }
    if (p == end) {
        return;
    }
    for (p = kept; p < end; p++) {
        int32_t row = lower->row[p];
        if (state->step_of_row[row] >= 0) {
            crl_number value = crl_number_at(type, lower->value, p);
            lower->row[p] = lower->row[kept];
            crl_number_put(type, lower->value, p, crl_number_at(type, lower->value, kept));
            lower->row[kept] = row;
            crl_number_put(type, lower->value, kept++, value);
        }
    }
    state->search_end[step] = kept;
    state->is_pruned[step] = 1;
}

static caracal_status crl_host_eliminate(const crl_memory *mem, crl_left_looking *state,
                                         const crl_lines *columns, int type, const void *values,
                                         double most_flops) {
    crl_host_lu *lu = state->lu;
    crl_fill(state->step_of_row, lu->n, -1);
    crl_fill(state->seen_in, lu->n, -1);
    for (int32_t k = 0; k < lu->n; k++) {
        CRL_TRY(crl_advance_stage(state->progress, 1, 0));
        crl_host_update_column(state, columns, type, values, k);
        if (state->flops > most_flops) {
            return CARACAL_UNSUPPORTED;
        }
        int32_t pivot_row = crl_host_pivot_row(state);
        if (pivot_row < 0) {
            lu->failed_column = lu->line[CRL_U][k];
            return CARACAL_SINGULAR;
        }
        CRL_TRY(crl_host_store_column(mem, state, k, pivot_row));
        for (int32_t u = 0; u < state->updaters; u++) {
            if (!state->is_pruned[state->updater[u]]) {
                crl_host_prune(state, state->updater[u], pivot_row);
            }
        }
    }
    crl_triangle *lower = &lu->triangle[CRL_L];
    for (int64_t p = 0; p < lower->start[lu->n]; p++) {
        lower->row[p] = state->step_of_row[lower->row[p]];
    }
    return CARACAL_OK;
}

static caracal_status crl_host_order(const crl_memory *mem, const crl_system *system,
                                     int32_t *order) {
    if (system->keeps_columns) {
        memcpy(order, system->place[CRL_U], (size_t)system->n * sizeof *order);
        return CARACAL_OK;
    }
    const crl_lines *rows = &system->lines[CRL_L];
    crl_pattern pattern = {system->n, CRL_NEW(mem, int64_t, (int64_t)system->n + 1), rows->index};
    if (!pattern.start) {
        return CARACAL_OUT_OF_MEMORY;
    }
    for (int32_t i = 0; i <= system->n; i++) {
        pattern.start[i] = rows->start[i];
    }
    int64_t entries = 0;
    caracal_status status = crl_colamd(mem, &pattern, order, &entries);
    crl_free(mem, pattern.start);
    return status;
}

static caracal_status crl_host_lu_start(const crl_memory *mem, const crl_system *system, int type,
                                        crl_host_lu *lu) {
    lu->n = system->n;
    lu->smallest_pivot = HUGE_VAL;
    lu->type = crl_is_complex(type) ? CARACAL_COMPLEX_DOUBLE : CARACAL_DOUBLE;
    lu->pivot = CRL_NEW(mem, crl_number, lu->n);
    lu->work = CRL_NEW(mem, crl_number, lu->n);
    int has_memory = lu->pivot && lu->work;
    for (int side = 0; side < CRL_SIDES; side++) {
        lu->line[side] = CRL_NEW(mem, int32_t, lu->n);
        lu->triangle[side].start = CRL_NEW_ZEROED(mem, int64_t, (int64_t)lu->n + 1);
        has_memory = has_memory && lu->line[side] && lu->triangle[side].start;
    }
    return has_memory ? crl_host_order(mem, system, lu->line[CRL_U]) : CARACAL_OUT_OF_MEMORY;
}

CRL_INTERNAL caracal_status crl_host_lu_factor(const crl_memory *mem, const crl_system *system,
                                               int type, const void *values, double most_flops,
                                               crl_progress *progress, crl_host_lu *lu) {
    memset(lu, 0, sizeof *lu);
    CRL_TRY(crl_begin_stage(progress, "pivoting", system->n));
    CRL_TRY(crl_host_lu_start(mem, system, type, lu));
    int64_t n = system->n;
    int32_t *indices = CRL_NEW(mem, int32_t, 5 * n);
    int64_t *offsets = CRL_NEW(mem, int64_t, 2 * n);
    char *is_pruned = CRL_NEW_ZEROED(mem, char, n);
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    if (indices && offsets && is_pruned) {
        crl_left_looking state;
        memset(&state, 0, sizeof state);
        state.lu = lu;
        state.progress = progress;
        state.step_of_row = indices;
        state.seen_in = indices + n;
        state.path = indices + 2 * n;
        state.updater = indices + 3 * n;
        state.candidate = indices + 4 * n;
        state.search_end = offsets;
        state.next_entry = offsets + n;
        state.is_pruned = is_pruned;
        status = crl_host_eliminate(mem, &state, &system->lines[CRL_U], type, values, most_flops);
    }
    crl_free(mem, indices);
    crl_free(mem, offsets);
    crl_free(mem, is_pruned);
    return status;
}

/* work[k] less the inner product of work and a column of a triangle. */
static crl_number crl_host_remainder(const crl_host_lu *lu, int side, int32_t k) {
    const crl_triangle *triangle = &lu->triangle[side];
    crl_number rest = lu->work[k];
    for (int64_t p = triangle->start[k]; p < triangle->start[k + 1]; p++) {
        rest = crl_number_less(rest, crl_number_at(lu->type, triangle->value, p),
                               lu->work[triangle->row[p]]);
    }
    return rest;
}

static void crl_host_substitute(const crl_host_lu *lu) {
    for (int32_t k = 0; k < lu->n; k++) {
        crl_host_subtract_column(lu, CRL_L, k, lu->work[k]);
    }
    for (int32_t k = lu->n - 1; k >= 0; k--) {
        lu->work[k] = crl_number_quotient(lu->work[k], lu->pivot[k]);
        crl_host_subtract_column(lu, CRL_U, k, lu->work[k]);
    }
}

static void crl_host_substitute_transposed(const crl_host_lu *lu) {
    for (int32_t k = 0; k < lu->n; k++) {
        lu->work[k] = crl_number_quotient(crl_host_remainder(lu, CRL_U, k), lu->pivot[k]);
    }
    for (int32_t k = lu->n - 1; k >= 0; k--) {
        lu->work[k] = crl_host_remainder(lu, CRL_L, k);
    }
}

CRL_INTERNAL void crl_host_lu_solve(const crl_host_lu *lu, int side, int type, void *x,
                                    int64_t stride) {
    for (int32_t k = 0; k < lu->n; k++) {
        lu->work[k] = crl_number_at(type, x, lu->line[side][k] * stride);
    }
    if (side == CRL_L) {
        crl_host_substitute(lu);
    } else {
        crl_host_substitute_transposed(lu);
    }
    for (int32_t k = 0; k < lu->n; k++) {
        crl_number_put(type, x, lu->line[!side][k] * stride, lu->work[k]);
    }
}

CRL_INTERNAL void crl_host_lu_free(const crl_memory *mem, crl_host_lu *lu) {
    for (int side = 0; side < CRL_SIDES; side++) {
        crl_free(mem, lu->line[side]);
        crl_free(mem, lu->triangle[side].start);
        crl_free(mem, lu->triangle[side].row);
        crl_free(mem, lu->triangle[side].value);
    }
    crl_free(mem, lu->pivot);
    crl_free(mem, lu->work);
    memset(lu, 0, sizeof *lu);
}
