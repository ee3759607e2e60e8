/* The launches of a factorization, on one value type. */

/* Records a factored block's pivots, and writes its two inverses. */
static void CRL_TYPED(store_inverses)(const crl_resident *resident, const CRL_TYPED(block) * block,
                                      int32_t first_pivot, int64_t inverse, int64_t side_step) {
    int32_t pivots = block->pivots;
    CRL_T *of_l = (CRL_T *)resident->values.store + inverse;
    CRL_T *of_u = of_l + side_step;
    memset(of_l, 0, (size_t)pivots * pivots * sizeof *of_l);
    memset(of_u, 0, (size_t)pivots * pivots * sizeof *of_u);
    for (int32_t j = 0; j < pivots; j++, of_l += pivots, of_u += pivots) {
        resident->values.pivot_row[first_pivot + j] = first_pivot + block->row[j];
        resident->values.pivot_kind[first_pivot + j] = block->kind[j];
        for (int32_t i = 0; i < j; i++) {
            of_l[block->row[i]] = block->upper[j][i];
            of_u[i] =
                CRL_TYPED(less)(CRL_TYPED(make)(0, 0), block->lower[j][i], block->upper[i][i]);
        }
        of_l[block->row[j]] = CRL_TYPED(make)(1, 0);
        of_u[j] = block->upper[j][j];
    }
}

/* For a front that fits a block. */
static void CRL_TYPED(factor_as_block)(const crl_resident *resident, const crl_front *front,
                                       CRL_TYPED(workspace) * work) {
    CRL_TYPED(block) *block = &work->block;
    int32_t pivots = front->pivots;
    int32_t order = pivots + front->updates;
    CRL_TYPED(clear_block)(block, pivots, order);
    CRL_TYPED(assemble_small)(resident, front, block->rest, block->ld);
    CRL_TYPED(factor_block)(work, resident);
    CRL_TYPED(store_inverses)
    (resident, block, front->first_pivot, front->inverse, front->side_step);
    CRL_T *lower = (CRL_T *)resident->values.store + front->panel + pivots;
    CRL_T *upper = lower + front->side_step;
    for (int32_t j = 0; j < pivots; j++) {
        for (int32_t i = pivots; i < order; i++) {
            *lower++ = block->lower[j][i];
            *upper++ = block->upper[j][i];
        }
    }
    int64_t multipliers = (int64_t)pivots * front->updates;
    CRL_TYPED(measure_multipliers)(&work->largest_multiplier, lower - multipliers, multipliers);
    CRL_T *update = (CRL_T *)resident->values.store + front->update;
    for (int32_t j = pivots; j < order; j++) {
        for (int32_t i = pivots; i < order; i++) {
            *update++ = block->rest[i + j * block->ld];
        }
    }
}

static void CRL_TYPED(factor_small)(const crl_resident *resident, const crl_front *front,
                                    CRL_TYPED(workspace) * work) {
    CRL_TYPED(block) *block = &work->block;
    int32_t pivots = front->pivots;
    int32_t updates = front->updates;
    int64_t order = pivots + updates;
    CRL_T *store = (CRL_T *)resident->values.store;
    CRL_T *dense = work->left;
    memset(dense, 0, (size_t)(order * order) * sizeof *dense);
    CRL_TYPED(assemble_small)(resident, front, dense, order);
    CRL_TYPED(clear_block)(block, pivots, pivots);
    CRL_TYPED(copy_matrix)(block->rest, block->ld, dense, order, pivots, pivots);
    CRL_TYPED(factor_block)(work, resident);
    CRL_TYPED(store_inverses)
    (resident, block, front->first_pivot, front->inverse, front->side_step);

    int64_t ld = CRL_ROUND_UP(updates, CRL_STRIP);
    CRL_T *solved[CRL_SIDES] = {work->right, work->right + ld * pivots};
    CRL_TYPED(rows) below = {dense + pivots, 1, order, updates};
    CRL_TYPED(rows) beside = {dense + pivots * order, order, 1, updates};
    for (int side = 0; side < CRL_SIDES; side++) {
        CRL_T *panel = store + crl_panel_offset(front, side, pivots, 0);
        CRL_TYPED(solve_rows)(work, side, side == CRL_L ? &below : &beside, solved[side], ld);
        CRL_TYPED(copy_matrix)(panel, updates, solved[side], ld, updates, pivots);
    }
    CRL_TYPED(measure_multipliers)
    (&work->largest_multiplier, store + crl_panel_offset(front, CRL_L, pivots, 0),
     (int64_t)pivots * updates);

    CRL_TYPED(product) schur;
    schur.to = store + front->update;
    schur.to_ld = updates;
    schur.from = dense + pivots + pivots * order;
    schur.from_ld = order;
    schur.a = solved[CRL_L];
    schur.a_strip_step = CRL_STRIP;
    schur.a_ld = ld;
    schur.b = solved[CRL_U];
    schur.b_row_step = 1;
    schur.b_ld = ld;
    schur.rows = updates;
    schur.cols = updates;
    schur.depth = pivots;
    work->kernels->multiply(&schur);
}

/* Like a thread block, this factors the diagonal block for itself. Then it solves `count` rows of
 * both sides. */
static void CRL_TYPED(solve_panel)(const crl_resident *resident, const crl_panel_task *task,
                                   int32_t first, int32_t count, CRL_TYPED(workspace) * work) {
    CRL_TYPED(block) *block = &work->block;
    CRL_T *store = (CRL_T *)resident->values.store;
    int32_t pivots = task->pivots;
    CRL_TYPED(clear_block)(block, pivots, pivots);
    CRL_TYPED(copy_matrix)
    (block->rest, block->ld, store + task->diagonal, task->ld, pivots, pivots);
    CRL_TYPED(factor_block)(work, resident);
    if (first == 0) {
        CRL_TYPED(store_inverses)
        (resident, block, task->first_pivot, task->inverse, task->side_step);
    }
    int64_t ld = CRL_TYPED(spread_ld)(count);
    for (int side = 0; side < CRL_SIDES; side++) {
        CRL_T *panel = store + task->below + side * task->side_step + first;
        CRL_TYPED(rows) rows = {panel, 1, task->ld, count};
        CRL_TYPED(solve_rows)(work, side, &rows, work->left, ld);
        CRL_TYPED(store_solved_rows)(resident, task, panel, work->left, count);
        for (int64_t j = 0; side == CRL_L && j < pivots; j++) {
            CRL_TYPED(measure_multipliers)(&work->largest_multiplier, work->left + j * ld, count);
        }
    }
}

static void CRL_TYPED(update_piece)(const crl_resident *resident, const crl_update_task *task,
                                    crl_tile piece, CRL_TYPED(workspace) * work) {
    CRL_T *store = (CRL_T *)resident->values.store;
    if (task->start == CRL_COPY_LEFT) {
        CRL_T *to = store + task->target + piece.row + (int64_t)piece.col * task->target_ld;
        CRL_T *from = store + task->left + piece.row + (int64_t)piece.col * task->source_ld;
        CRL_TYPED(copy_matrix)(to, task->target_ld, from, task->source_ld, piece.rows, piece.cols);
        return;
    }
    for (int32_t j = 0; crl_assembles(task) && j < piece.cols; j += CRL_TILE) {
        int32_t above = task->is_lower && piece.row == piece.col ? j : 0;
        crl_tile tiles = {piece.row + above, piece.col + j, piece.rows - above,
                          CRL_MIN(piece.cols - j, CRL_TILE)};
        CRL_TYPED(assemble_tiles)(resident, task, tiles);
    }
    CRL_TYPED(subtract_product)
    (work, store, CRL_TYPED(is_hermitian)(resident), task, piece, store + task->target);
}

static void CRL_TYPED(factor_small_fronts)(const crl_resident *resident, const int32_t *sequence,
                                           int32_t count, CRL_TYPED(workspace) * work) {
    const crl_plan *plan = &resident->structure.plan;
    for (int32_t i = 0; i < count; i++) {
        if (work->kernels->factor_tiny_fronts) {
            i += work->kernels->factor_tiny_fronts(resident, sequence + i, count - i, work->left,
                                                   &work->largest_multiplier);
        } else if (i + CRL_CPU_AHEAD < count) {
            CRL_TYPED(prefetch_fronts)(resident, sequence + i, crl_sides_of(plan->symmetry));
        }
        if (i == count) {
            return;
        }
        const crl_front *front = &plan->front[sequence[i]];
        if (plan->symmetry != CARACAL_GENERAL) {
            CRL_TYPED(factor_small_symmetric)(resident, front, work);
        } else if (front->pivots + front->updates <= CRL_BLOCK) {
            CRL_TYPED(factor_as_block)(resident, front, work);
        } else {
            CRL_TYPED(factor_small)(resident, front, work);
        }
    }
}

/* A CPU needs larger pieces of work than a GPU's thread block. So the first block of each piece
 * does all of it, and the others do nothing. A piece is `grain` blocks long, which changes no
 * entry's arithmetic. */
static void CRL_TYPED(run_block)(const crl_cpu *cpu, const crl_launch *launch, int32_t block,
                                 int32_t grain, CRL_TYPED(workspace) * work) {
    const crl_plan *plan = &cpu->resident->structure.plan;
    int sides = crl_sides_of(plan->symmetry);
    int32_t index = launch->kind == CRL_LAUNCH_GEMM
                        ? launch->first_task
                        : plan->task_of_block[launch->first_block + block];
    if (launch->kind == CRL_LAUNCH_PANEL) {
        const crl_panel_task *task = &plan->panel_task[index];
        int32_t side = (block - task->first_block) % sides;
        int32_t first = (block - task->first_block) / sides * task->block_rows;
        int32_t rows = grain * (CRL_PANEL_ROWS / task->block_rows) * task->block_rows;
        if (side == CRL_L && first % rows == 0 && first < CRL_MAX(task->rows, 1)) {
            rows = CRL_MIN(task->rows - first, rows);
            (sides == 1 ? CRL_TYPED(solve_symmetric_panel)
                        : CRL_TYPED(solve_panel))(cpu->resident, task, first, rows, work);
        }
        return;
    }
    const crl_update_task *task = &plan->update_task[index];
    crl_tile tile = crl_tile_at(task, block - task->first_block);
    int32_t order = grain * CRL_TILE;
    if (tile.rows > 0 && tile.row % order == 0 && tile.col % order == 0) {
        tile.rows = CRL_MIN(task->rows - tile.row, order);
        tile.cols = CRL_MIN(task->cols - tile.col, order);
        CRL_TYPED(update_piece)(cpu->resident, task, tile, work);
    }
}

static void CRL_TYPED(run_blocks)(const crl_cpu *cpu, const crl_launch *launch, crl_range blocks,
                                  int32_t grain, int worker) {
    CRL_TYPED(workspace) *work = CRL_TYPED(get_workspace)(cpu, worker);
    if (launch->kind == CRL_LAUNCH_SMALL) {
        const int32_t *sequence = cpu->resident->structure.plan.sequence + launch->first_task;
        CRL_TYPED(factor_small_fronts)
        (cpu->resident, sequence + blocks.first, blocks.end - blocks.first, work);
        return;
    }
    for (int32_t block = blocks.first; block < blocks.end; block++) {
        CRL_TYPED(run_block)(cpu, launch, block, grain, work);
    }
}

#ifdef CARACAL_BLAS
/* Under a name of our own, which cannot clash with the user's declaration of it. */
void CRL_TYPED(blas_gemm)(const char *, const char *, const int *, const int *, const int *,
                          const CRL_T *, const CRL_T *, const int *, const CRL_T *, const int *,
                          const CRL_T *, CRL_T *,
                          const int *) __asm__(CRL_SYMBOL_PREFIX CRL_BLAS_GEMM);

static void CRL_TYPED(gemm)(const crl_cpu *cpu, const crl_update_task *task) {
    CRL_T *store = (CRL_T *)cpu->resident->values.store;
    CRL_T minus_one = CRL_TYPED(make)(-1, 0);
    CRL_T one = CRL_TYPED(make)(1, 0);
    CRL_TYPED(blas_gemm)
    ("N", "T", &task->rows, &task->cols, &task->depth, &minus_one, store + task->left,
     &task->source_ld, store + task->right, &task->source_ld, &one, store + task->target,
     &task->target_ld);
}
#endif
