/* caracal_export_factors: one pass over the entries counts them, and a second places them. */
#include "solver.h"

#include "../factors/entries.h"

/* One factor's arrays. While they fill, start[j + 1] is the next free place in column j. */
typedef struct crl_export_side {
    int64_t *start; /* [n + 2] */
    int32_t *row;
    void *values;
} crl_export_side;

typedef struct crl_export {
    crl_context *ctx;
    const crl_factors *factors;
    int32_t base;
    int type;
    int32_t n;
    crl_elimination_steps steps;
    int32_t *index_of_step; /* [n] its row and column in the exported factors */
    crl_export_side side[CRL_SIDES];
} crl_export;

/* Factors of single values may be double, so a small entry may round to zero. */
static int crl_survives_rounding(int type, crl_number value) {
    return !crl_is_single(type) || (float)value.re != 0 || (float)value.im != 0;
}

static void crl_count_exported(void *context, int side, int32_t row, int32_t col,
                               crl_number value) {
    const crl_export *out = (const crl_export *)context;
    (void)row;
    out->side[side].start[out->index_of_step[col] + 2] += crl_survives_rounding(out->type, value);
}

static void crl_place_exported(void *context, int side, int32_t row, int32_t col,
                               crl_number value) {
    const crl_export *out = (const crl_export *)context;
    const crl_export_side *factor = &out->side[side];
    if (crl_survives_rounding(out->type, value)) {
        int64_t at = factor->start[out->index_of_step[col] + 1]++;
        factor->row[at] = out->index_of_step[row];
        crl_number_put(out->type, factor->values, at, value);
    }
}

/* `rows` and `dense` have room for n items. */
static void crl_sort_exported_column(const crl_export *out, const crl_export_side *factor,
                                     int32_t col, int64_t *rows, crl_number *dense) {
    int64_t first = factor->start[col];
    int64_t count = factor->start[col + 1] - first;
    int is_sorted = 1;
    for (int64_t p = 0; p < count; p++) {
        rows[p] = factor->row[first + p];
        dense[rows[p]] = crl_number_at(out->type, factor->values, first + p);
        is_sorted = is_sorted && (p == 0 || rows[p - 1] < rows[p]);
    }
    if (is_sorted) {
        return;
    }
    qsort(rows, (size_t)count, sizeof *rows, crl_compare_int64);
    for (int64_t p = 0; p < count; p++) {
        factor->row[first + p] = (int32_t)rows[p];
        crl_number_put(out->type, factor->values, first + p, dense[rows[p]]);
    }
}

/* Sorts each column, and moves the indices to the caller's base. */
static caracal_status crl_finish_exported(const crl_export *out, const crl_export_side *factor) {
    const crl_memory *mem = &out->ctx->mem;
    int64_t *rows = CRL_NEW(mem, int64_t, out->n);
    crl_number *dense = CRL_NEW(mem, crl_number, out->n);
    caracal_status status = rows && dense ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
    for (int32_t j = 0; status == CARACAL_OK && j < out->n; j++) {
        crl_sort_exported_column(out, factor, j, rows, dense);
    }
    crl_free(mem, rows);
    crl_free(mem, dense);
    for (int64_t p = 0; p < factor->start[out->n]; p++) {
        factor->row[p] += out->base;
    }
    for (int32_t j = 0; j <= out->n; j++) {
        factor->start[j] += out->base;
    }
    return status;
}

static caracal_status crl_export_triangles(crl_export *out) {
    const crl_memory *mem = &out->ctx->mem;
    for (int side = 0; side < CRL_SIDES; side++) {
        out->side[side].start = CRL_NEW_ZEROED(mem, int64_t, (int64_t)out->n + 2);
        if (!out->side[side].start) {
            return CARACAL_OUT_OF_MEMORY;
        }
    }
    CRL_TRY(crl_visit_entries(out->ctx, out->factors, &out->steps, crl_count_exported, out));
    for (int side = 0; side < CRL_SIDES; side++) {
        crl_export_side *factor = &out->side[side];
        for (int32_t j = 0; j < out->n; j++) {
            factor->start[j + 2] += factor->start[j + 1];
        }
        factor->row = CRL_NEW(mem, int32_t, factor->start[out->n + 1]);
        factor->values = crl_alloc(mem, factor->start[out->n + 1], crl_value_bytes(out->type));
        if (!factor->row || !factor->values) {
            return CARACAL_OUT_OF_MEMORY;
        }
    }
    CRL_TRY(crl_visit_entries(out->ctx, out->factors, &out->steps, crl_place_exported, out));
    CRL_TRY(crl_finish_exported(out, &out->side[CRL_L]));
    return crl_finish_exported(out, &out->side[CRL_U]);
}

static caracal_matrix crl_exported_view(const crl_export *out, int side) {
    caracal_matrix view = caracal_csc(out->n, NULL, NULL, NULL);
    view.start = out->side[side].start;
    view.row = out->side[side].row;
    view.values = out->side[side].values;
    view.type = out->type;
    view.start_type = CARACAL_INT64;
    view.index_type = CARACAL_INT32;
    view.base = out->base;
    view.memory = CARACAL_MEMORY_HOST;
    return view;
}

/* The order and the scales of the caller's rows, or of the columns. */
static caracal_status crl_export_lines(const crl_export *out, int side, int32_t **order,
                                       double **scale) {
    crl_context *ctx = out->ctx;
    const crl_factors *f = out->factors;
    *order = CRL_NEW(&ctx->mem, int32_t, out->n);
    *scale = CRL_NEW(&ctx->mem, double, out->n);
    double *by_place = CRL_NEW(&ctx->mem, double, out->n);
    caracal_status status = *order && *scale && by_place ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK && out->n > 0) {
        status = crl_memcpy(ctx, by_place, f->shard.resident.values.scale[side],
                            (size_t)out->n * sizeof *by_place);
    }
    for (int32_t i = 0; status == CARACAL_OK && i < out->n; i++) {
        int32_t place = f->system.place[side][i];
        (*order)[out->steps.step_of[side][place]] = i + out->base;
        (*scale)[i] = by_place[place];
    }
    crl_free(&ctx->mem, by_place);
    return status;
}

/* Two triangles have the blocks that follow the core ahead of it, the last one first. */
static void crl_number_block_steps(const crl_blocks *blocks, int32_t *index_of_step) {
    int32_t index = 0;
    for (int32_t i = 0; i < blocks->count; i++) {
        int32_t b = i < blocks->core ? i : blocks->count - 1 - (i - blocks->core);
        for (int32_t step = blocks->first_pivot[b]; step < blocks->first_pivot[b + 1]; step++) {
            index_of_step[step] = index++;
        }
    }
}

/* The fronts go through the tree in postorder, also where the caller's columns are to stay as they
 * come. Steps in separate subtrees do not touch each other, so that is only a matter of numbering,
 * which this undoes. crl_find_supernodes sees to it that the factors stay triangular. */
static caracal_status crl_number_steps(crl_export *out) {
    const crl_system *system = &out->factors->system;
    out->index_of_step = CRL_NEW(&out->ctx->mem, int32_t, out->n);
    if (!out->index_of_step) {
        return CARACAL_OUT_OF_MEMORY;
    }
    for (int32_t j = 0; j < out->n; j++) {
        int32_t step = out->steps.step_of[CRL_U][system->place[CRL_U][j]];
        out->index_of_step[step] = system->keeps_columns ? j : step;
    }
    crl_number_block_steps(crl_blocks_of(out->factors->symbolic), out->index_of_step);
    return CARACAL_OK;
}

/* Once the entries have been read, the steps are counted as in the exported factors. */
static void crl_renumber_steps(crl_export *out) {
    for (int side = 0; side < CRL_SIDES; side++) {
        for (int32_t line = 0; line < out->n; line++) {
            int32_t index = out->index_of_step[out->steps.step_of[side][line]];
            out->steps.step_of[side][line] = index;
            out->steps.line[side][index] = line;
        }
    }
}

static caracal_status crl_export_parts(crl_export *out, caracal_factors *exported) {
    CRL_TRY(crl_read_visited_steps(out->ctx, out->factors, &out->steps));
    CRL_TRY(crl_number_steps(out));
    CRL_TRY(crl_export_triangles(out));
    crl_renumber_steps(out);
    CRL_TRY(crl_export_lines(out, CRL_L, &exported->row_order, &exported->row_scale));
    return crl_export_lines(out, CRL_U, &exported->col_order, &exported->col_scale);
}

/* Fills `exported`, in place of any earlier ones. Given `errors`, it measures them too. */
static caracal_status crl_export_from(crl_context *ctx, const crl_factors *f,
                                      caracal_factors *exported, crl_factor_errors *errors) {
    crl_export out;
    memset(&out, 0, sizeof out);
    out.ctx = ctx;
    out.factors = f;
    out.base = f->symbolic->input.base;
    out.type = f->type;
    out.n = f->system.n;
    caracal_free_factors(exported);
    caracal_status status = crl_export_parts(&out, exported);
    exported->allocator = ctx->mem;
    exported->L = crl_exported_view(&out, CRL_L);
    exported->U = crl_exported_view(&out, CRL_U);
    if (status == CARACAL_OK && errors) {
        status = crl_error_by_multiplying(ctx, f, &out.steps, exported, errors);
    }
    crl_free(&ctx->mem, out.index_of_step);
    crl_steps_free(&ctx->mem, &out.steps);
    return status;
}

typedef struct crl_tested_export {
    caracal_factors *factors;
    crl_factor_errors errors;
} crl_tested_export;

/* Inverting the diagonal blocks again can cost digits that a solve keeps, so the copy is tested. */
static caracal_status crl_error_by_exporting(crl_context *ctx, const crl_factors *f, void *data,
                                             double *error) {
    crl_tested_export *copy = (crl_tested_export *)data;
    CRL_TRY(crl_export_from(ctx, f, copy->factors, &copy->errors));
    *error = copy->errors.scaled;
    return CARACAL_OK;
}

static caracal_status crl_both_errors_by_exporting(crl_context *ctx, const crl_factors *f,
                                                   void *data, double *error) {
    CRL_TRY(crl_error_by_exporting(ctx, f, data, error));
    *error = crl_larger_error(*error, ((const crl_tested_export *)data)->errors.unscaled);
    return CARACAL_OK;
}

/* For a copy that is accurate only beside the scaled matrix. It stays if there is no better one. */
static caracal_status crl_export_for_unscaling(crl_recovery *r, const crl_tested_export *first) {
    caracal_factors other;
    memset(&other, 0, sizeof other);
    crl_tested_export second = {&other, {HUGE_VAL, HUGE_VAL}};
    caracal_status status = crl_test_under_plain_scales(r, crl_both_errors_by_exporting, &second);
    double error = crl_larger_error(second.errors.scaled, second.errors.unscaled);
    int is_better = status == CARACAL_OK || error < first->errors.unscaled;
    caracal_free_factors(is_better ? first->factors : &other);
    if (is_better) {
        *first->factors = other;
    }
    if (status != CARACAL_INACCURATE) {
        return status;
    }
    error = is_better ? error : first->errors.unscaled;
    if (error <= crl_unscaled_tolerance(r->factors->type)) {
        return CARACAL_OK;
    }
    return crl_fail(&r->ctx->message, status,
                    "the scaled or the unscaled factors have a backward error of %.1e%s", error,
                    crl_may_pivot(r) ? "" : "; set the option ladder to replan for better ones");
}

static caracal_status crl_export_factors(caracal_solver *s, void *answer) {
    caracal_factors *exported = (caracal_factors *)answer;
    crl_tested_export copy = {exported, {0, 0}};
    caracal_status status = crl_need_accurate_factors(&s->recovery, crl_error_by_exporting, &copy);
    if (status == CARACAL_OK && s->factors.state == CRL_EMPTY) {
        status = crl_export_from(&s->context, &s->factors, exported, NULL);
    }
    if (status == CARACAL_OK &&
        !(copy.errors.unscaled <= crl_inspected_tolerance(s->factors.type))) {
        status = crl_export_for_unscaling(&s->recovery, &copy);
    }
    if (status < CARACAL_OK) {
        caracal_free_factors(exported);
    }
    return status;
}

CARACAL_API caracal_status caracal_export_factors(caracal_solver *s, caracal_factors *exported) {
    if (exported) {
        memset(exported, 0, sizeof *exported);
    }
    return crl_inspect(s, crl_export_factors, exported);
}

CARACAL_API void caracal_free_factors(caracal_factors *exported) {
    if (!exported) {
        return;
    }
    const void *arrays[] = {exported->L.start,   exported->L.row,     exported->L.values,
                            exported->U.start,   exported->U.row,     exported->U.values,
                            exported->row_order, exported->col_order, exported->row_scale,
                            exported->col_scale};
    for (int i = 0; i < CRL_COUNT_OF(arrays); i++) {
        crl_free(&exported->allocator, (void *)arrays[i]);
    }
    memset(exported, 0, sizeof *exported);
}
