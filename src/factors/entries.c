/* The factors entry by entry. */
#include "entries.h"

CRL_INTERNAL caracal_status crl_read_steps(crl_context *ctx, const crl_factors *f,
                                           crl_elimination_steps *steps) {
    int32_t n = f->system.n;
    size_t bytes = (size_t)n * sizeof(int32_t);
    int32_t *memory = CRL_NEW(&ctx->mem, int32_t, 2 * (int64_t)CRL_SIDES * n);
    memset(steps, 0, sizeof *steps);
    if (!memory) {
        return CARACAL_OUT_OF_MEMORY;
    }
    for (int side = 0; side < CRL_SIDES; side++) {
        int32_t *line = memory + 2 * (int64_t)side * n;
        steps->line[side] = line;
        steps->step_of[side] = line + n;
        for (int32_t k = 0; k < n; k++) {
            line[k] = k;
        }
        if (side == CRL_L && n > 0) {
            CRL_TRY(crl_memcpy(ctx, line, f->shard.resident.values.pivot_row, bytes));
        }
        for (int32_t k = 0; k < n; k++) {
            steps->step_of[side][line[k]] = k;
        }
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_read_visited_steps(crl_context *ctx, const crl_factors *f,
                                                   crl_elimination_steps *steps) {
    CRL_TRY(crl_read_steps(ctx, f, steps));
    return f->plan.symmetry == CARACAL_GENERAL ? CARACAL_OK
                                               : crl_walk_symmetric(ctx, f, steps, NULL, NULL);
}

CRL_INTERNAL void crl_steps_free(const crl_memory *mem, crl_elimination_steps *steps) {
    crl_free(mem, steps->line[CRL_L]);
    memset(steps, 0, sizeof *steps);
}

CRL_INTERNAL caracal_status crl_read_store(crl_context *ctx, const crl_factors *f,
                                           const crl_front *front, int64_t offset, int64_t values,
                                           void *host) {
    int64_t size = (int64_t)crl_value_bytes(f->factor_type);
    const void *from = f->spread ? f->driver->address(f, front, offset)
                                 : (const char *)f->shard.resident.values.store + offset * size;
    return crl_memcpy(ctx, host, from, (size_t)(values * size));
}

static caracal_status crl_read_spread_pivots(crl_context *ctx, const crl_factors *f, void *host) {
    const crl_sweeps *sweeps = &f->plan.sweeps;
    int type = f->factor_type;
    int is_lu = f->plan.symmetry == CARACAL_GENERAL;
    crl_number inverse[CRL_BLOCK * CRL_BLOCK]; /* room for any type */
    for (const crl_front *front = sweeps->front; front < sweeps->front + sweeps->fronts; front++) {
        for (int32_t col = 0; col < front->pivots; col += CRL_BLOCK) {
            int64_t order = crl_sweep_rows(front, col);
            int64_t step = is_lu ? order + 1 : 1;
            int64_t first =
                is_lu ? crl_inverse_offset(front, CRL_U, col) : crl_diagonal_offset(front, col);
            CRL_TRY(crl_read_store(ctx, f, front, first, (order - 1) * step + 1, inverse));
            for (int32_t i = 0; i < order; i++) {
                crl_number_put(type, host, front->first_pivot + col + i,
                               crl_number_at(type, inverse, i * step));
            }
        }
    }
    return CARACAL_OK;
}

/* One executor can gather them, which is far quicker than a copy for each block. */
CRL_INTERNAL caracal_status crl_read_diagonal(crl_context *ctx, const crl_factors *f, void *host) {
    if (f->spread) {
        return crl_read_spread_pivots(ctx, f, host);
    }
    crl_auxiliary job = crl_auxiliary_of(CRL_AUX_DIAGONAL);
    job.target = f->shard.narrow.swept_z;
    crl_run_auxiliary(ctx, &job);
    CRL_TRY(crl_finish_work(ctx, f, NULL));
    return crl_memcpy(ctx, host, job.target, (size_t)f->system.n * crl_value_bytes(f->factor_type));
}

typedef struct crl_entry_walk {
    const crl_factors *factors;
    const crl_elimination_steps *steps;
    crl_entry_visitor visit;
    void *context;
    const crl_front *front; /* the one in hand, and its factors */
    void *values;
    /* For a block triangular form: the matrix with its columns, and a sum for each of its lines. */
    crl_system system;
    void *scaled;
    crl_number *sum;
    crl_number block[CRL_BLOCK][CRL_BLOCK]; /* one side's diagonal block, by columns */
} crl_entry_walk;

static void crl_walk_entry(const crl_entry_walk *walk, int side, int32_t row, int32_t col,
                           crl_number value) {
    if (crl_number_size(value) != 0) {
        walk->visit(walk->context, side, row, col, value);
    }
}

/* An entry of a side, where U is transposed. */
static void crl_walk_side_entry(const crl_entry_walk *walk, int side, int32_t later, int32_t step,
                                crl_number value) {
    crl_walk_entry(walk, side, side == CRL_L ? later : step, side == CRL_L ? step : later, value);
}

static crl_number crl_walk_value(const crl_entry_walk *walk, int64_t offset) {
    return crl_number_at(walk->factors->factor_type, walk->values, offset - walk->front->inverse);
}

/* Without the row exchanges, both sides' inverses are lower triangles. This inverts one again, by
 * substitution, and visits its entries. */
static void crl_walk_diagonal_block(crl_entry_walk *walk, int side, int32_t col) {
    int32_t first = walk->front->first_pivot + col;
    int32_t order = crl_sweep_rows(walk->front, col);
    const int32_t *line = walk->steps->line[side] + first;
    for (int32_t i = 0; i < order; i++) {
        int64_t row = crl_inverse_offset(walk->front, side, col) + i * order - first;
        crl_number diagonal = crl_walk_value(walk, row + line[i]);
        for (int32_t j = 0; j <= i; j++) {
            crl_number rest = crl_number_of(i == j, 0);
            for (int32_t k = j; k < i; k++) {
                rest =
                    crl_number_less(rest, crl_walk_value(walk, row + line[k]), walk->block[j][k]);
            }
            walk->block[j][i] = crl_number_quotient(rest, diagonal);
            crl_walk_side_entry(walk, side, first + i, first + j, walk->block[j][i]);
        }
    }
}

/* The part of a column below its diagonal block. Its rows lie as before any exchanges. */
static void crl_walk_panel_column(const crl_entry_walk *walk, int side, int32_t col) {
    const crl_front *front = walk->front;
    const int32_t *update_row = walk->factors->swept_tree->row + front->first_row;
    int32_t below = CRL_MIN(col - col % CRL_BLOCK + CRL_BLOCK, front->pivots);
    int64_t top = crl_panel_offset(front, side, 0, col);
    for (int32_t p = below; p < front->pivots + front->updates; p++) {
        int32_t line = p < front->pivots ? front->first_pivot + p : update_row[p - front->pivots];
        crl_walk_side_entry(walk, side, walk->steps->step_of[side][line], front->first_pivot + col,
                            crl_walk_value(walk, top + crl_stored_row(front, p)));
    }
}

/* The blocks before the core are eliminated first, and have no entries beside them. Those after it
 * are next, last one first, and have none below them. So a block's couplings lie on one side, and
 * change no other block. That side's entries are the couplings times the other side's inverse.
 * The first round sums them for one step, and the second visits and clears the sums. */
static void crl_walk_couplings(const crl_entry_walk *walk, int32_t step, int round) {
    const crl_tree *tree = &walk->factors->symbolic->analysis.tree;
    const crl_front *front = walk->front;
    int32_t first = front->first_pivot;
    int side = first < tree->core_first ? CRL_L : CRL_U;
    const crl_lines *lines = &walk->system.lines[!side];
    for (int32_t j = 0; j < front->pivots; j++) {
        crl_number weight =
            crl_walk_value(walk, crl_inverse_offset(front, !side, 0) + step * front->pivots + j);
        for (int32_t p = lines->start[first + j]; p < lines->start[first + j + 1]; p++) {
            int32_t line = lines->index[p];
            crl_number *sum = &walk->sum[line];
            if (line < tree->core_first && side == CRL_U) {
                continue;
            }
            if (round == 0 && (line < first || line >= first + front->pivots)) {
                *sum = crl_number_plus(
                    *sum, weight,
                    crl_number_at(walk->factors->type, walk->scaled, crl_entry_at(lines, p)));
            } else if (round == 1) {
                crl_walk_side_entry(walk, side, walk->steps->step_of[side][line], first + step,
                                    *sum);
                *sum = crl_number_of(0, 0);
            }
        }
    }
}

static caracal_status crl_walk_front(crl_context *ctx, crl_entry_walk *walk,
                                     const crl_front *front) {
    if (front->pivots == 0) {
        return CARACAL_OK;
    }
    walk->front = front;
    CRL_TRY(crl_read_store(ctx, walk->factors, front, front->inverse, CRL_SIDES * front->side_step,
                           walk->values));
    for (int side = 0; side < CRL_SIDES; side++) {
        for (int32_t col = 0; col < front->pivots; col++) {
            if (col % CRL_BLOCK == 0) {
                crl_walk_diagonal_block(walk, side, col);
            }
            crl_walk_panel_column(walk, side, col);
        }
    }
    int is_in_core = crl_is_in_core(&walk->factors->symbolic->analysis.tree, front->first_pivot);
    for (int32_t i = 0; !is_in_core && i < 2 * front->pivots; i++) {
        crl_walk_couplings(walk, i / 2, i % 2);
    }
    return crl_advance_stage(&ctx->progress, CRL_SIDES * front->side_step, 0);
}

static caracal_status crl_walk_fronts(crl_context *ctx, crl_entry_walk *walk) {
    const crl_plan *plan = &walk->factors->plan;
    int64_t most_values = 0;
    for (int32_t f = 0; f < plan->sweeps.fronts; f++) {
        most_values = CRL_MAX(most_values, CRL_SIDES * plan->sweeps.front[f].side_step);
    }
    walk->values = crl_alloc(&ctx->mem, most_values, crl_value_bytes(walk->factors->factor_type));
    caracal_status status = walk->values
                                ? crl_begin_stage(&ctx->progress, "reading", plan->factor_values)
                                : CARACAL_OUT_OF_MEMORY;
    for (int32_t f = 0; status == CARACAL_OK && f < plan->sweeps.fronts; f++) {
        status = crl_walk_front(ctx, walk, &plan->sweeps.front[f]);
    }
    crl_free(&ctx->mem, walk->values);
    return status;
}

CRL_INTERNAL caracal_status crl_visit_entries(crl_context *ctx, const crl_factors *f,
                                              const crl_elimination_steps *steps,
                                              crl_entry_visitor visit, void *context) {
    if (f->plan.symmetry != CARACAL_GENERAL) {
        return crl_walk_symmetric(ctx, f, steps, visit, context);
    }
    crl_entry_walk walk;
    memset(&walk, 0, sizeof walk);
    walk.factors = f;
    walk.steps = steps;
    walk.visit = visit;
    walk.context = context;
    if (crl_blocks_of(f->symbolic)->count == 0) {
        return crl_walk_fronts(ctx, &walk);
    }
    walk.system = f->system;
    memset(&walk.system.lines[CRL_U], 0, sizeof(crl_lines));
    walk.sum = CRL_NEW_ZEROED(&ctx->mem, crl_number, f->system.n);
    caracal_status status =
        walk.sum ? crl_add_columns(&ctx->mem, &walk.system) : CARACAL_OUT_OF_MEMORY;
    status = status == CARACAL_OK ? crl_read_matrix(ctx, f, 1, &walk.scaled) : status;
    status = status == CARACAL_OK ? crl_walk_fronts(ctx, &walk) : status;
    crl_lines_free(&ctx->mem, &walk.system.lines[CRL_U]);
    crl_free(&ctx->mem, walk.scaled);
    crl_free(&ctx->mem, walk.sum);
    return status;
}
