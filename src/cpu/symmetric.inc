/* The small fronts and the panels of a symmetric plan, on one value type. */

static inline int CRL_TYPED(is_hermitian)(const crl_resident *resident) {
    return resident->structure.plan.symmetry == CARACAL_HERMITIAN;
}

/* Eliminates the block's pivots in order, reading only its lower triangle. Unless the block is
 * what a congruence has made, it is shifted first, and this gives up at a pivot that is too small
 * for its column. Returns whether it came to the end. */
static int CRL_TYPED(eliminate_in_order)(CRL_TYPED(workspace) * work, const crl_resident *resident,
                                         int is_exchanged) {
    const crl_report *report = resident->values.report;
    CRL_TYPED(block) *block = &work->block;
    int is_hermitian = CRL_TYPED(is_hermitian)(resident);
    int64_t ld = block->ld;
    for (int32_t j = 0; !is_exchanged && report->shift != 0 && j < block->pivots; j++) {
        CRL_T *diagonal = block->rest + j * (ld + 1);
        *diagonal = CRL_TYPED(add)(*diagonal, CRL_TYPED(make)(report->shift, 0));
    }
    for (int32_t j = 0; j < block->pivots; j++) {
        CRL_T *column = block->rest + j * ld;
        CRL_T pivot = CRL_TYPED(scale_parts)(column[j], 1, !is_hermitian);
        double size = CRL_TYPED(size)(pivot);
        for (int32_t i = j + 1; !is_exchanged && i < block->pivots; i++) {
            double entry = CRL_TYPED(size)(column[i]);
            if (CRL_OUTGROWS(entry, size, CRL_TYPED(size)(block->rest[i + i * ld]),
                             report->tiny_pivot)) {
                return 0;
            }
        }
        for (int32_t i = j + 1; i < block->order; i++) {
            block->rest[j + i * ld] = CRL_TYPED(mirror)(column[i], is_hermitian);
        }
        column[j] = CRL_TYPED(make)(0, 0);
        block->kind[j] =
            crl_kind_of_symmetric_pivot(report, size, is_hermitian && CRL_TYPED(re)(pivot) < 0);
        if (size < report->tiny_pivot) {
            pivot = CRL_TYPED(make)(crl_substitute_pivot(report), 0);
        }
        work->pivot[j] = pivot;
        work->root[j] = CRL_TYPED(root_of_pivot)(pivot, is_hermitian);
        work->kernels->eliminate(block, j, CRL_TYPED(reciprocal)(pivot));
    }
    return 1;
}

static inline void CRL_TYPED(keep_order)(CRL_TYPED(workspace) * work, int32_t pivots) {
    for (int32_t j = 0; j < pivots; j++) {
        work->congruence.line[j] = (uint8_t)j;
        work->congruence.partner[j] = (uint8_t)j;
        work->congruence.weight[j] = CRL_ALONE;
    }
}

static void CRL_TYPED(factor_symmetric_block)(CRL_TYPED(workspace) * work,
                                              const crl_resident *resident, const CRL_T *lower,
                                              int32_t ld, int32_t pivots) {
    CRL_TYPED(block) *block = &work->block;
    CRL_TYPED(clear_block)(block, pivots, pivots);
    for (int64_t j = 0; j < pivots; j++) {
        memcpy(block->rest + j * (block->ld + 1), lower + j * (ld + 1),
               (size_t)(pivots - j) * sizeof *lower);
    }
    CRL_TYPED(keep_order)(work, pivots);
    if (!CRL_TYPED(eliminate_in_order)(work, resident, 0)) {
        CRL_TYPED(triangle)
        triangle = {lower, ld, 0, CRL_TYPED(is_hermitian)(resident),
                    resident->values.report->shift};
        CRL_TYPED(clear_block)(block, pivots, pivots);
        CRL_TYPED(pivot_symmetric_block)
        (triangle, pivots, resident->values.report->tiny_pivot, block->rest, block->ld,
         &work->congruence);
        CRL_TYPED(eliminate_in_order)(work, resident, 1);
    }
}

/* Records a factored block's pivots, and writes its inverse. */
static void CRL_TYPED(store_symmetric_block)(const crl_resident *resident,
                                             const CRL_TYPED(workspace) * work, int32_t first_pivot,
                                             int64_t inverse, int64_t diagonal) {
    const CRL_TYPED(block) *block = &work->block;
    const crl_congruence *congruence = &work->congruence;
    int32_t pivots = block->pivots;
    CRL_T *store = (CRL_T *)resident->values.store;
    CRL_T *row = store + inverse;
    memset(row, 0, (size_t)pivots * pivots * sizeof *row);
    for (int32_t j = 0; j < pivots; j++, row += pivots) {
        resident->values.pivot_row[first_pivot + j] = first_pivot + j;
        resident->values.pivot_kind[first_pivot + congruence->line[j]] = block->kind[j];
        store[diagonal + j] = work->pivot[j];
        CRL_T scale = CRL_TYPED(reciprocal)(work->root[j]);
        for (int32_t i = 0; i <= j; i++) {
            CRL_T entry = i < j ? CRL_TYPED(mul)(block->upper[j][i], scale) : scale;
            row[congruence->line[i]] = CRL_TYPED(add)(row[congruence->line[i]], entry);
            if (congruence->weight[i] != CRL_ALONE) {
                entry = CRL_TYPED(mul)(entry, CRL_TYPED(partner_weight)(congruence, i));
                row[congruence->partner[i]] = CRL_TYPED(add)(row[congruence->partner[i]], entry);
            }
        }
    }
}

/* Turns rows below a factored block into rows of F, in the padded `to`. */
static void CRL_TYPED(solve_symmetric_rows)(CRL_TYPED(workspace) * work, int is_hermitian,
                                            const CRL_T *from, int64_t from_ld, int32_t count,
                                            CRL_T *to, int64_t ld) {
    const crl_congruence *congruence = &work->congruence;
    int32_t pivots = work->block.pivots;
    for (int32_t j = 0; j < pivots && count > 0; j++) {
        CRL_T *column = to + j * ld;
        const CRL_T *partner = from + congruence->partner[j] * from_ld;
        CRL_T weight = CRL_TYPED(mirror)(CRL_TYPED(partner_weight)(congruence, j), is_hermitian);
        memset(column + (count - 1) / CRL_STRIP * CRL_STRIP, 0, CRL_STRIP_BYTES);
        memcpy(column, from + congruence->line[j] * from_ld, (size_t)count * sizeof *to);
        for (int32_t i = 0; congruence->weight[j] != CRL_ALONE && i < count; i++) {
            column[i] = CRL_TYPED(add)(column[i], CRL_TYPED(mul)(weight, partner[i]));
        }
    }
    work->kernels->substitute(&work->block, CRL_L, to, ld, count);
    for (int32_t j = 0; j < pivots; j++) {
        work->kernels->scale(to + j * ld, to + j * ld, work->root[j], count);
        CRL_TYPED(measure_growth)(&work->largest_multiplier, to + j * ld, count);
    }
}

/* Copies the lower triangle of a front's last rows and columns to its update matrix. */
static void CRL_TYPED(store_update)(const crl_resident *resident, const crl_front *front,
                                    const CRL_T *dense, int64_t ld) {
    CRL_T *update = (CRL_T *)resident->values.store + front->update;
    for (int32_t j = 0; j < front->updates; j++) {
        memcpy(update + crl_update_offset(front->update_ld, front->update_mask, j, j),
               dense + (front->pivots + j) * (ld + 1),
               (size_t)(front->updates - j) * sizeof *dense);
    }
}

/* For a front that fits a block. Returns 0, and has done nothing, if it needs pivoting. */
static int CRL_TYPED(factor_as_symmetric_block)(const crl_resident *resident,
                                                const crl_front *front,
                                                CRL_TYPED(workspace) * work) {
    CRL_TYPED(block) *block = &work->block;
    int32_t order = front->pivots + front->updates;
    CRL_TYPED(clear_block)(block, front->pivots, order);
    CRL_TYPED(assemble_lower)(resident, front, block->rest, block->ld);
    if (!CRL_TYPED(eliminate_in_order)(work, resident, 0)) {
        return 0;
    }
    CRL_TYPED(keep_order)(work, front->pivots);
    CRL_TYPED(store_symmetric_block)
    (resident, work, front->first_pivot, front->inverse, crl_diagonal_offset(front, 0));
    CRL_T *panel = (CRL_T *)resident->values.store + front->panel + front->pivots;
    CRL_T *next = panel;
    for (int32_t j = 0; j < front->pivots; j++) {
        for (int32_t i = front->pivots; i < order; i++) {
            *next++ = CRL_TYPED(mul)(block->lower[j][i], work->root[j]);
        }
    }
    CRL_TYPED(measure_growth)(&work->largest_multiplier, panel, next - panel);
    CRL_TYPED(store_update)(resident, front, block->rest, block->ld);
    return 1;
}

static void CRL_TYPED(factor_small_symmetric)(const crl_resident *resident, const crl_front *front,
                                              CRL_TYPED(workspace) * work) {
    int32_t pivots = front->pivots;
    int32_t updates = front->updates;
    int32_t order = pivots + updates;
    if (order <= CRL_BLOCK && CRL_TYPED(factor_as_symmetric_block)(resident, front, work)) {
        return;
    }
    int is_hermitian = CRL_TYPED(is_hermitian)(resident);
    CRL_T *dense = work->left;
    memset(dense, 0, (size_t)order * order * sizeof *dense);
    CRL_TYPED(assemble_lower)(resident, front, dense, order);
    CRL_TYPED(factor_symmetric_block)(work, resident, dense, order, pivots);
    CRL_TYPED(store_symmetric_block)
    (resident, work, front->first_pivot, front->inverse, crl_diagonal_offset(front, 0));

    int64_t ld = CRL_ROUND_UP(updates, CRL_STRIP);
    CRL_T *solved = work->right;
    CRL_T *mirrored = work->right + ld * pivots;
    CRL_T *panel = (CRL_T *)resident->values.store + crl_panel_offset(front, CRL_L, pivots, 0);
    CRL_TYPED(solve_symmetric_rows)(work, is_hermitian, dense + pivots, order, updates, solved, ld);
    CRL_TYPED(copy_matrix)(panel, updates, solved, ld, updates, pivots);
    for (int64_t j = 0; is_hermitian && j < pivots; j++) {
        CRL_TYPED(sign_values)(mirrored + j * ld, solved + j * ld, work->pivot[j], ld);
    }

    CRL_TYPED(product) schur;
    schur.to_ld = order;
    schur.from_ld = order;
    schur.a_strip_step = CRL_STRIP;
    schur.a_ld = ld;
    schur.b_row_step = 1;
    schur.b_ld = ld;
    schur.depth = pivots;
    for (int32_t j = 0; j < updates; j += CRL_STRIP) {
        schur.to = dense + (int64_t)(pivots + j) * (order + 1);
        schur.from = schur.to;
        schur.a = solved + j;
        schur.b = (is_hermitian ? mirrored : solved) + j;
        schur.rows = updates - j;
        schur.cols = CRL_MIN(updates - j, CRL_STRIP);
        work->kernels->multiply(&schur);
    }
    CRL_TYPED(store_update)(resident, front, dense, order);
}

/* Subtracts a panel's earlier columns from the `count` rows at an offset, which `to` has. */
static void CRL_TYPED(subtract_earlier)(const crl_resident *resident, const crl_panel_task *task,
                                        int64_t offset, int32_t count, CRL_T *to, int32_t to_ld,
                                        CRL_TYPED(workspace) * work) {
    crl_update_task update;
    memset(&update, 0, sizeof update);
    update.left = offset - (int64_t)task->earlier * task->ld;
    update.right = task->diagonal - (int64_t)task->earlier * task->ld;
    update.diagonal = task->inverse + task->side_step - task->earlier;
    update.target_ld = to_ld;
    update.source_ld = task->ld;
    update.depth = task->earlier;
    for (int32_t row = 0; row < count; row += CRL_CPU_PIECE) {
        crl_tile piece = {row, 0, CRL_MIN(count - row, CRL_CPU_PIECE), task->pivots};
        CRL_TYPED(subtract_product)
        (work, (const CRL_T *)resident->values.store, CRL_TYPED(is_hermitian)(resident), &update,
         piece, to);
    }
}

/* Like a thread block, this factors the diagonal block for itself. Then it solves `count` rows. */
static void CRL_TYPED(solve_symmetric_panel)(const crl_resident *resident,
                                             const crl_panel_task *task, int32_t first,
                                             int32_t count, CRL_TYPED(workspace) * work) {
    CRL_T *store = (CRL_T *)resident->values.store;
    CRL_T *panel = store + task->below + first;
    CRL_T *block = work->diagonal_block;
    CRL_TYPED(copy_matrix)
    (block, CRL_BLOCK, store + task->diagonal, task->ld, task->pivots, task->pivots);
    CRL_TYPED(subtract_earlier)
    (resident, task, task->diagonal, task->pivots, block, CRL_BLOCK, work);
    CRL_TYPED(subtract_earlier)(resident, task, task->below + first, count, panel, task->ld, work);
    CRL_TYPED(factor_symmetric_block)(work, resident, block, CRL_BLOCK, task->pivots);
    if (first == 0) {
        CRL_TYPED(store_symmetric_block)
        (resident, work, task->first_pivot, task->inverse, task->inverse + task->side_step);
    }
    int64_t ld = CRL_TYPED(spread_ld)(count);
    CRL_TYPED(solve_symmetric_rows)
    (work, CRL_TYPED(is_hermitian)(resident), panel, task->ld, count, work->left, ld);
    CRL_TYPED(store_solved_rows)(resident, task, panel, work->left, count);
}
