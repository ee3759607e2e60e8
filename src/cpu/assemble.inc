/* Summing A's entries and the children's update matrices into fronts, on one value type. */

/* A piece of a front that is being assembled. Entry (row, col) by position is at
 * at[(row - first_row) * row_stride + (col - first_col) * col_stride]. */
typedef struct {
    CRL_T *at;
    int64_t row_stride;
    int64_t col_stride;
    int32_t first_row;
    int32_t first_col;
} CRL_TYPED(window);

static inline CRL_TYPED(window) CRL_TYPED(transposed)(CRL_TYPED(window) w) {
    CRL_TYPED(window) flipped = {w.at, w.col_stride, w.row_stride, w.first_col, w.first_row};
    return flipped;
}

/* Adds some of a child's rows by some of its columns. */
static CRL_ALWAYS_INLINE void CRL_TYPED(add_child)(const crl_resident *resident,
                                                   const crl_child *child, crl_range rows,
                                                   crl_range cols, CRL_TYPED(window) window) {
    const int32_t *position = resident->structure.tree.position_in_parent + child->first_row;
    const CRL_T *update = (const CRL_T *)resident->values.store + child->update;
    /* Two columns share each look-up of a row. */
    for (int32_t j = cols.first; j < cols.end; j += 2) {
        int32_t next = CRL_MIN(j + 1, cols.end - 1);
        const CRL_T *from = update + (int64_t)j * child->update_ld;
        const CRL_T *next_from = update + (int64_t)next * child->update_ld;
        CRL_T *to = window.at + (position[j] - window.first_col) * window.col_stride;
        CRL_T *next_to = window.at + (position[next] - window.first_col) * window.col_stride;
        for (int32_t i = rows.first; i < rows.end; i++) {
            int64_t row = (position[i] - window.first_row) * window.row_stride;
            CRL_T sum = CRL_TYPED(add)(to[row], from[i]);
            next_to[row] = CRL_TYPED(add)(next_to[row], next_from[i]);
            to[row] = sum;
        }
    }
}

/* The same for the part in the lower triangle, and a window whose columns are contiguous. */
static CRL_ALWAYS_INLINE void CRL_TYPED(add_lower_child)(const crl_resident *resident,
                                                         const crl_child *child, crl_range rows,
                                                         crl_range cols, CRL_TYPED(window) window) {
    const int32_t *position = resident->structure.tree.position_in_parent + child->first_row;
    const CRL_T *update = (const CRL_T *)resident->values.store + child->update;
    for (int32_t j = cols.first; j < cols.end; j++) {
        int64_t from = crl_update_offset(child->update_ld, child->update_mask, 0, j);
        int64_t to = (position[j] - window.first_col) * window.col_stride - window.first_row;
        for (int32_t i = CRL_MAX(rows.first, j); i < rows.end; i++) {
            CRL_T *sum = &window.at[to + position[i]];
            *sum = CRL_TYPED(add)(*sum, update[from + i]);
        }
    }
}

/* Sets the entries of `count` arrowheads from the window's first row to just before `end_row`. */
static CRL_ALWAYS_INLINE void CRL_TYPED(set_arrowheads)(const crl_resident *resident, int32_t first,
                                                        int32_t count, int32_t end_row,
                                                        CRL_TYPED(window) window) {
    const crl_arrowheads *arrowheads = &resident->structure.system.arrowheads;
    const CRL_T *scaled = (const CRL_T *)resident->values.scaled;
    int32_t end = arrowheads->start[first + count];
    for (int32_t a = arrowheads->start[first]; a < end; a++) {
        uint32_t target = (uint32_t)arrowheads->target[a];
        int32_t row = (int32_t)(target / CRL_TILE);
        int32_t col = (int32_t)(target % CRL_TILE);
        if (row >= window.first_row && row < end_row) {
            window.at[(row - window.first_row) * window.row_stride + col * window.col_stride] =
                scaled[a];
        }
    }
}

/* Sets the entries of a small front's arrowheads on one side. */
static CRL_ALWAYS_INLINE void CRL_TYPED(set_side)(const crl_resident *resident,
                                                  const crl_front *front, int side, CRL_T *dense,
                                                  int64_t ld) {
    const crl_system *system = &resident->structure.system;
    const int32_t *start =
        system->arrowheads.start + (int64_t)side * system->n + front->first_pivot;
    const int32_t *target = system->arrowheads.target;
    const CRL_T *scaled = (const CRL_T *)resident->values.scaled;
    int64_t end = start[front->pivots];
    for (int64_t a = start[0]; a < end; a++) {
        uint32_t position = (uint32_t)target[a] / CRL_TILE;
        uint32_t pivot = (uint32_t)target[a] % CRL_TILE;
        dense[side == CRL_L ? position + pivot * ld : pivot + position * ld] = scaled[a];
    }
}

/* `dense` is zero, and gets the whole front. */
static CRL_ALWAYS_INLINE void CRL_TYPED(assemble_small)(const crl_resident *resident,
                                                        const crl_front *front, CRL_T *dense,
                                                        int64_t ld) {
    CRL_TYPED(window) whole = {dense, 1, ld, 0, 0};
    CRL_TYPED(set_side)(resident, front, CRL_L, dense, ld);
    CRL_TYPED(set_side)(resident, front, CRL_U, dense, ld);
    for (int32_t c = 0; c < front->children; c++) {
        const crl_child *child = &resident->structure.plan.child[front->first_child + c];
        crl_range all = {0, child->updates};
        CRL_TYPED(add_child)(resident, child, all, all, whole);
    }
}

/* The same for the lower triangle. A's entries above it, within the pivots' block, come along. */
static CRL_ALWAYS_INLINE void CRL_TYPED(assemble_lower)(const crl_resident *resident,
                                                        const crl_front *front, CRL_T *dense,
                                                        int64_t ld) {
    CRL_TYPED(window) whole = {dense, 1, ld, 0, 0};
    CRL_TYPED(set_side)(resident, front, CRL_L, dense, ld);
    for (int32_t c = 0; c < front->children; c++) {
        const crl_child *child = &resident->structure.plan.child[front->first_child + c];
        crl_range all = {0, child->updates};
        CRL_TYPED(add_lower_child)(resident, child, all, all, whole);
    }
}

/* Assembles a piece of a task's target that is one tile wide. */
static void CRL_TYPED(assemble_tiles)(const crl_resident *resident, const crl_update_task *task,
                                      crl_tile piece) {
    int64_t ld = task->target_ld;
    CRL_T *target = (CRL_T *)resident->values.store + task->target + piece.row + piece.col * ld;
    for (int32_t j = 0; j < piece.cols; j++) {
        memset(target + j * ld, 0, (size_t)piece.rows * sizeof *target);
    }
    int32_t first_row = task->row_position + piece.row;
    CRL_TYPED(window) window = {target, 1, ld, first_row, task->col_position + piece.col};
    if (task->start != CRL_ASSEMBLE_UPDATE) {
        int32_t first = task->first_arrowhead + piece.col;
        int32_t end_row = CRL_MIN(first_row + piece.rows, task->end_position);
        CRL_TYPED(set_arrowheads)(resident, first, piece.cols, end_row, window);
    }
    for (int32_t c = 0; c < task->children; c++) {
        const crl_child *child = &resident->structure.plan.child[task->first_child + c];
        const int32_t *cut = resident->structure.plan.cut + child->first_cut;
        const int32_t *row_cut = cut + task->row_cut + piece.row / CRL_TILE;
        const int32_t *col_cut = cut + task->col_cut + piece.col / CRL_TILE;
        crl_range rows = {row_cut[0], row_cut[CRL_CEIL_DIV(piece.rows, CRL_TILE)]};
        crl_range cols = {col_cut[0], col_cut[1]};
        if (resident->structure.plan.symmetry != CARACAL_GENERAL) {
            CRL_TYPED(add_lower_child)(resident, child, rows, cols, window);
        } else if (task->start == CRL_ASSEMBLE_U) {
            CRL_TYPED(add_child)(resident, child, cols, rows, CRL_TYPED(transposed)(window));
        } else {
            CRL_TYPED(add_child)(resident, child, rows, cols, window);
        }
    }
}

/* A level's fronts lie far apart in every array, and a tiny one takes less time than fetching it.
 * So this asks for what later fronts will need, in three stages that each read the one before. */
static CRL_ALWAYS_INLINE void CRL_TYPED(prefetch_fronts)(const crl_resident *resident,
                                                         const int32_t *sequence, int sides) {
    const crl_front *fronts = resident->structure.plan.front;
    const crl_arrowheads *arrowheads = &resident->structure.system.arrowheads;
    const CRL_T *store = (const CRL_T *)resident->values.store;
    CRL_PREFETCH(&fronts[sequence[CRL_CPU_AHEAD]]);
    CRL_PREFETCH(&fronts[sequence[CRL_CPU_AHEAD]].update_ld);

    const crl_front *later = &fronts[sequence[CRL_CPU_AHEAD / 2 + 1]];
    CRL_PREFETCH(arrowheads->start + later->first_pivot);
    CRL_PREFETCH(arrowheads->start + later->first_pivot + resident->structure.system.n);
    CRL_PREFETCH(resident->structure.plan.child + later->first_child);

    const crl_front *next = &fronts[sequence[2]];
    CRL_PREFETCH(resident->values.pivot_row + next->first_pivot);
    CRL_PREFETCH(resident->values.pivot_kind + next->first_pivot);
    for (int side = 0; side < sides; side++) {
        int32_t first = arrowheads->start[side * resident->structure.system.n + next->first_pivot];
        const char *scaled = (const char *)((const CRL_T *)resident->values.scaled + first);
        CRL_PREFETCH(arrowheads->target + first);
        CRL_PREFETCH(arrowheads->target + first + 16);
        CRL_PREFETCH(scaled);
        CRL_PREFETCH(scaled + 64);
        CRL_PREFETCH(scaled + 128);
    }
    int64_t values = CRL_MAX(sides * next->side_step, 1);
    CRL_UNROLL
    for (int64_t part = 0; part < 8; part++) {
        CRL_PREFETCH(store + next->inverse + (uint64_t)(part * values) / 8);
    }
    CRL_PREFETCH(store + next->inverse + values - 1);
    CRL_PREFETCH(store + next->update);
    if (next->children > 0) {
        const crl_child *child = &resident->structure.plan.child[next->first_child];
        CRL_PREFETCH(resident->structure.tree.position_in_parent + child->first_row);
        CRL_PREFETCH(store + child->update);
    }
}
