/* The launches of a factorization on one value type, a thread block's work at a time. */

/* A piece of a front that is being assembled. Entry (row, col) by position is at
 * at[(row - rows.first) * row_stride + (col - cols.first) * col_stride]. */
typedef struct {
    CRL_T *at;
    int64_t row_stride;
    int64_t col_stride;
    int32_t first_row;
    int32_t first_col;
} CRL_TYPED(window);

static inline void CRL_TYPED(add_at)(const CRL_TYPED(window) * window, int32_t row, int32_t col,
                                     CRL_T value) {
    CRL_T *at = window->at + (row - window->first_row) * window->row_stride +
                (col - window->first_col) * window->col_stride;
    *at = CRL_TYPED(add)(*at, value);
}

static CRL_TYPED(window) CRL_TYPED(transposed)(CRL_TYPED(window) window) {
    CRL_TYPED(window)
    flipped = {window.at, window.col_stride, window.row_stride, window.first_col, window.first_row};
    return flipped;
}

/* Adds a child's rows [rows[0], rows[1]) by its columns [cols[0], cols[1]). */
static void CRL_TYPED(add_child)(const crl_resident *resident, const crl_child *child,
                                 const int32_t *rows, const int32_t *cols,
                                 const CRL_TYPED(window) * window) {
    const int32_t *position = resident->tree.position_in_parent + child->first_row;
    const CRL_T *update = (const CRL_T *)resident->store + child->update;
    for (int32_t j = cols[0]; j < cols[1]; j++) {
        const CRL_T *column = update + (int64_t)j * child->update_ld;
        for (int32_t i = rows[0]; i < rows[1]; i++) {
            CRL_TYPED(add_at)(window, position[i], position[j], column[i]);
        }
    }
}

/* Adds the entries of `count` arrowheads from the window's first row to just before `end_row`. */
static void CRL_TYPED(add_arrowheads)(const crl_resident *resident, int32_t first, int32_t count,
                                      int32_t end_row, const CRL_TYPED(window) * window) {
    const crl_arrowheads *arrowheads = &resident->system.arrowheads;
    for (int32_t a = arrowheads->start[first]; a < arrowheads->start[first + count]; a++) {
        int32_t row = arrowheads->target[a] / CRL_TILE;
        int32_t col = window->first_col + arrowheads->target[a] % CRL_TILE;
        if (row >= window->first_row && row < end_row) {
            CRL_TYPED(add_at)(window, row, col, ((const CRL_T *)resident->scaled)[a]);
        }
    }
}

/* Records a factored block's pivots, and writes its two inverses. */
static void CRL_TYPED(publish_block)(const crl_resident *resident, const CRL_TYPED(block) * block,
                                     int32_t first_pivot, int64_t inverse, int64_t side_step) {
    for (int32_t j = 0; j < block->order; j++) {
        resident->pivot_row[first_pivot + j] = first_pivot + block->row[j];
        ((CRL_T *)resident->pivot_change)[first_pivot + j] = block->change[j];
    }
    CRL_TYPED(rows) identity = {NULL, 0, 0, block->order};
    for (int side = 0; side < CRL_SIDES; side++) {
        CRL_T *to = (CRL_T *)resident->store + inverse + !side * side_step;
        CRL_TYPED(solve_rows)(block, side, &identity, to, block->order);
    }
}

static void CRL_TYPED(factor_small)(const crl_resident *resident, const crl_front *front,
                                    CRL_T *dense) {
    CRL_T *store = (CRL_T *)resident->store;
    int32_t pivots = front->pivots;
    int32_t updates = front->updates;
    int32_t order = pivots + updates;
    memset(dense, 0, (size_t)order * order * sizeof *dense);
    CRL_TYPED(window) whole = {dense, 1, order, 0, 0};
    CRL_TYPED(window) flipped = CRL_TYPED(transposed)(whole);
    CRL_TYPED(add_arrowheads)(resident, front->first_pivot, pivots, order, &whole);
    CRL_TYPED(add_arrowheads)
    (resident, resident->system.n + front->first_pivot, pivots, order, &flipped);
    for (int32_t c = 0; c < front->children; c++) {
        const crl_child *child = &resident->plan.child[front->first_child + c];
        int32_t all[2] = {0, child->updates};
        CRL_TYPED(add_child)(resident, child, all, all, &whole);
    }

    CRL_TYPED(block) block;
    block.at = dense;
    block.ld = order;
    block.order = pivots;
    CRL_TYPED(factor_block)(&block, resident->report->tiny_pivot);
    CRL_TYPED(publish_block)
    (resident, &block, front->first_pivot, front->inverse, front->side_step);
    CRL_T *lower = store + crl_panel_offset(front, CRL_L, pivots, 0);
    CRL_T *upper = store + crl_panel_offset(front, CRL_U, pivots, 0);
    CRL_TYPED(rows) below = {dense + pivots, 1, order, updates};
    CRL_TYPED(rows) beside = {dense + (int64_t)pivots * order, order, 1, updates};
    CRL_TYPED(solve_rows)(&block, CRL_L, &below, lower, updates);
    CRL_TYPED(solve_rows)(&block, CRL_U, &beside, upper, updates);

    CRL_T *update = store + front->update;
    CRL_TYPED(copy_matrix)
    (update, updates, dense + pivots + (int64_t)pivots * order, order, updates, updates);
    CRL_TYPED(subtract_product)(update, updates, lower, upper, updates, updates, updates, pivots);
}

/* Like a thread block, this factors the diagonal block for itself and solves its share of rows. */
static void CRL_TYPED(solve_panel)(const crl_resident *resident, const crl_panel_task *task,
                                   int32_t index, CRL_T *scratch) {
    CRL_T *store = (CRL_T *)resident->store;
    CRL_TYPED(block) block;
    block.at = scratch + CRL_CPU_PANEL_VALUES;
    block.ld = CRL_BLOCK;
    block.order = task->pivots;
    CRL_TYPED(copy_matrix)
    (block.at, block.ld, store + task->diagonal, task->ld, block.order, block.order);
    CRL_TYPED(factor_block)(&block, resident->report->tiny_pivot);
    if (index == 0) {
        CRL_TYPED(publish_block)
        (resident, &block, task->first_pivot, task->inverse, task->side_step);
    }
    int side = index % CRL_SIDES;
    int32_t end = (index / CRL_SIDES + 1) * CRL_PANEL_ROWS - task->pivots;
    int32_t first = CRL_MAX(end - CRL_PANEL_ROWS, 0);
    CRL_T *panel = store + task->below + side * task->side_step + first;
    CRL_TYPED(rows) rows = {panel, 1, task->ld, CRL_MIN(end, task->rows) - first};
    CRL_TYPED(solve_rows)(&block, side, &rows, scratch, CRL_PANEL_ROWS);
    CRL_TYPED(copy_matrix)(panel, task->ld, scratch, CRL_PANEL_ROWS, rows.count, block.order);
}

static void CRL_TYPED(assemble_tile)(const crl_resident *resident, const crl_update_task *task,
                                     crl_tile tile, CRL_T *target) {
    for (int32_t j = 0; j < tile.cols; j++) {
        memset(target + (int64_t)j * task->target_ld, 0, (size_t)tile.rows * sizeof *target);
    }
    CRL_TYPED(window)
    window = {target, 1, task->target_ld, task->row_position + tile.row,
              task->col_position + tile.col};
    CRL_TYPED(window) flipped = CRL_TYPED(transposed)(window);
    if (task->start != CRL_ASSEMBLE_UPDATE) {
        int32_t end_row = CRL_MIN(window.first_row + CRL_TILE, task->end_position);
        CRL_TYPED(add_arrowheads)
        (resident, task->first_arrowhead + tile.col, tile.cols, end_row, &window);
    }
    for (int32_t c = 0; c < task->children; c++) {
        const crl_child *child = &resident->plan.child[task->first_child + c];
        const int32_t *cut = resident->plan.cut + child->first_cut;
        const int32_t *rows = cut + task->row_cut + tile.row / CRL_TILE;
        const int32_t *cols = cut + task->col_cut + tile.col / CRL_TILE;
        if (task->start == CRL_ASSEMBLE_U) {
            CRL_TYPED(add_child)(resident, child, cols, rows, &flipped);
        } else {
            CRL_TYPED(add_child)(resident, child, rows, cols, &window);
        }
    }
}

static void CRL_TYPED(update_tile)(const crl_resident *resident, const crl_update_task *task,
                                   int32_t index) {
    CRL_T *store = (CRL_T *)resident->store;
    crl_tile tile = crl_tile_at(task, index);
    CRL_T *target = store + task->target + tile.row + (int64_t)tile.col * task->target_ld;
    if (crl_assembles(task)) {
        CRL_TYPED(assemble_tile)(resident, task, tile, target);
    }
    /* A slice of both operands stays in the cache while the strips pass over it. */
    for (int32_t k = 0; k < task->depth; k += CRL_TILE) {
        const CRL_T *left = store + task->left + tile.row + (int64_t)k * task->source_ld;
        const CRL_T *right = store + task->right + tile.col + (int64_t)k * task->source_ld;
        CRL_TYPED(subtract_product)
        (target, task->target_ld, left, right, task->source_ld, tile.rows, tile.cols,
         CRL_MIN(task->depth - k, CRL_TILE));
    }
}

static void CRL_TYPED(run_block)(const crl_cpu *cpu, const crl_launch *launch, int32_t block,
                                 int worker) {
    const crl_plan *plan = cpu->plan;
    CRL_T *scratch = (CRL_T *)cpu->scratch + (int64_t)worker * CRL_CPU_SCRATCH_VALUES;
    if (launch->kind == CRL_LAUNCH_SMALL) {
        const crl_front *front = &plan->front[plan->sequence[launch->first_task + block]];
        CRL_TYPED(factor_small)(cpu->resident, front, scratch);
    } else if (launch->kind == CRL_LAUNCH_PANEL) {
        const crl_panel_task *task =
            &plan->panel_task[plan->task_of_block[launch->first_block + block]];
        CRL_TYPED(solve_panel)(cpu->resident, task, block - task->first_block, scratch);
    } else if (launch->kind == CRL_LAUNCH_UPDATE) {
        const crl_update_task *task =
            &plan->update_task[plan->task_of_block[launch->first_block + block]];
        CRL_TYPED(update_tile)(cpu->resident, task, block - task->first_block);
    } else {
        CRL_TYPED(update_tile)(cpu->resident, &plan->update_task[launch->first_task], block);
    }
}

#ifdef CARACAL_BLAS
#ifdef __cplusplus
extern "C"
#endif
    void
    CRL_BLAS_GEMM(const char *, const char *, const int *, const int *, const int *, const CRL_T *,
                  const CRL_T *, const int *, const CRL_T *, const int *, const CRL_T *, CRL_T *,
                  const int *);

static void CRL_TYPED(gemm)(const crl_cpu *cpu, const crl_update_task *task) {
    CRL_T *store = (CRL_T *)cpu->resident->store;
    CRL_T minus_one = CRL_TYPED(make)(-1, 0);
    CRL_T one = CRL_TYPED(make)(1, 0);
    CRL_BLAS_GEMM("N", "T", &task->rows, &task->cols, &task->depth, &minus_one, store + task->left,
                  &task->source_ld, store + task->right, &task->source_ld, &one,
                  store + task->target, &task->target_ld);
}
#endif

static int32_t CRL_TYPED(count_replaced)(const crl_resident *resident) {
    int32_t count = 0;
    for (int32_t j = 0; j < resident->system.n; j++) {
        count += CRL_TYPED(size)(((const CRL_T *)resident->pivot_change)[j]) != 0;
    }
    return count;
}
