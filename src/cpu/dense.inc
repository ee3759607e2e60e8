/* Dense steps of a factorization on one value type. Matrices are by columns. */

/* One thread's workspace for factoring. */
typedef struct {
    double largest_multiplier;
    char to_next_strip[CRL_STRIP_BYTES - sizeof(double)];
    CRL_T left[CRL_CPU_PIECE * CRL_CPU_DEPTH];  /* an operand, a small front, or a panel's rows */
    CRL_T right[CRL_CPU_PIECE * CRL_CPU_DEPTH]; /* an operand, or a small front's factors */
    CRL_TYPED(block) block;
    CRL_T pivot[CRL_BLOCK]; /* these four are for a symmetric block */
    CRL_T root[CRL_BLOCK];
    CRL_T diagonal_block[CRL_BLOCK * CRL_BLOCK];
    crl_congruence congruence;
    CRL_TYPED(choice) choice;
    const CRL_TYPED(kernels) * kernels;
} CRL_TYPED(workspace);

static inline CRL_TYPED(workspace) * CRL_TYPED(get_workspace)(const crl_cpu *cpu, int worker) {
    CRL_TYPED(workspace) *work = (CRL_TYPED(workspace) *)crl_cpu_scratch(cpu, worker);
    work->kernels = CRL_TYPED(kernels_of)[cpu->isa];
    return work;
}

static void CRL_TYPED(copy_matrix)(CRL_T *to, int64_t to_ld, const CRL_T *from, int64_t from_ld,
                                   int32_t rows, int32_t cols) {
    for (int32_t j = 0; j < cols; j++) {
        memcpy(to + j * to_ld, from + j * from_ld, (size_t)rows * sizeof *to);
    }
}

/* Copies a matrix strip after strip, so that a kernel reads it in sequence. Zeros pad the last. */
static void CRL_TYPED(pack)(CRL_T *to, const CRL_T *from, int64_t ld, int32_t rows, int32_t depth) {
    int32_t whole = rows / CRL_STRIP * CRL_STRIP;
    for (int32_t k = 0; k < depth; k++, from += ld, to += CRL_STRIP) {
        const CRL_T *soon = from + CRL_MIN(depth - 1 - k, 2) * ld;
        for (int32_t i = 0; i < whole; i += CRL_STRIP) {
            CRL_PREFETCH(soon + i);
            CRL_PREFETCH(soon + i + CRL_STRIP / 2);
            memcpy(to + i * depth, from + i, CRL_STRIP_BYTES);
        }
        if (whole < rows) {
            memset(to + whole * depth, 0, CRL_STRIP_BYTES);
            memcpy(to + whole * depth, from + whole, (size_t)(rows - whole) * sizeof *to);
        }
    }
}

/* A Hermitian plan's right operands and backward sweeps take values so: conjugated, and times the
 * sign of their pivot. `to` may be `from`. */
static inline void CRL_TYPED(sign_values)(CRL_T *to, const CRL_T *from, CRL_T pivot,
                                          int64_t count) {
    double sign = CRL_TYPED(re)(pivot) < 0 ? -1 : 1;
    for (int64_t i = 0; i < count; i++) {
        to[i] = CRL_TYPED(scale_parts)(from[i], sign, -sign);
    }
}

static void CRL_TYPED(sign_packed)(CRL_T *packed, const CRL_T *pivot, int32_t rows, int32_t depth) {
    for (int32_t k = 0; k < depth; k++) {
        int changes = CRL_IS_COMPLEX || CRL_TYPED(re)(pivot[k]) < 0;
        for (int32_t i = 0; changes && i < rows; i += CRL_STRIP) {
            CRL_T *strip = packed + i * depth + k * CRL_STRIP;
            CRL_TYPED(sign_values)(strip, strip, pivot[k], CRL_STRIP);
        }
    }
}

/* A task's product on a piece of its target, by packed slices (Goto and van de Geijn, 2008). */
static void CRL_TYPED(subtract_product)(CRL_TYPED(workspace) * work, const CRL_T *store,
                                        int has_signs, const crl_update_task *task, crl_tile piece,
                                        CRL_T *target) {
    int64_t ld = task->source_ld;
    CRL_TYPED(product) p;
    p.to_ld = task->target_ld;
    p.from_ld = task->target_ld;
    p.a_ld = CRL_STRIP;
    p.b_ld = CRL_STRIP;
    p.b_row_step = 1;
    for (int32_t k = 0; k < task->depth; k += CRL_CPU_DEPTH) {
        p.depth = CRL_MIN(task->depth - k, CRL_CPU_DEPTH);
        p.a_strip_step = (int64_t)CRL_STRIP * p.depth;
        const CRL_T *left = store + task->left + piece.row + k * ld;
        const CRL_T *right = store + task->right + piece.col + k * ld;
        CRL_TYPED(pack)(work->left, left, ld, piece.rows, p.depth);
        CRL_TYPED(pack)(work->right, right, ld, piece.cols, p.depth);
        if (has_signs) {
            CRL_TYPED(sign_packed)(work->right, store + task->diagonal + k, piece.cols, p.depth);
        }
        for (int32_t j = 0; j < piece.cols; j += CRL_STRIP) {
            /* Nothing above the diagonal blocks is of use. */
            int is_diagonal = task->is_lower && piece.row == piece.col;
            int32_t i = is_diagonal ? j / CRL_BLOCK * CRL_BLOCK : 0;
            p.to = target + piece.row + i + (piece.col + j) * p.to_ld;
            p.from = p.to;
            p.a = work->left + i * p.depth;
            p.b = work->right + j * p.depth;
            p.rows = piece.rows - i;
            p.cols = CRL_MIN(piece.cols - j, CRL_STRIP);
            work->kernels->multiply(&p);
        }
    }
}

/* Readies the block for a matrix, which goes into `rest`. */
static inline void CRL_TYPED(clear_block)(CRL_TYPED(block) * block, int32_t pivots, int32_t order) {
    block->pivots = pivots;
    block->order = order;
    block->ld = CRL_ROUND_UP(order, CRL_STRIP / 2);
    memset(block->rest, 0, (size_t)block->ld * order * sizeof(CRL_T));
}

static inline void CRL_TYPED(exchange)(CRL_T *column, int32_t i, int32_t j) {
    CRL_T held = column[i];
    column[i] = column[j];
    column[j] = held;
}

static inline void CRL_TYPED(choose_pivot)(CRL_TYPED(block) * block, int32_t j, double ignored) {
    const CRL_T *column = block->rest + j * block->ld;
    int32_t best = j;
    double best_size =
        CRL_MAX(CRL_TYPED(size)(column[j]), ignored) * (1 << CRL_DIAGONAL_BONUS_BITS);
    for (int32_t i = j + 1; i < block->pivots; i++) {
        if (CRL_TYPED(size)(column[i]) > best_size) {
            best = i;
            best_size = CRL_TYPED(size)(column[i]);
        }
    }
    if (best == j) {
        return;
    }
    for (int32_t c = 0; c < block->order; c++) {
        CRL_TYPED(exchange)(block->rest + c * block->ld, j, best);
    }
    for (int32_t c = 0; c < j; c++) {
        CRL_TYPED(exchange)(block->lower[c], j, best);
    }
    int32_t held_row = block->row[j];
    block->row[j] = block->row[best];
    block->row[best] = held_row;
}

static void CRL_TYPED(factor_block)(CRL_TYPED(workspace) * work, const crl_resident *resident) {
    CRL_TYPED(block) *block = &work->block;
    CRL_T zero = CRL_TYPED(make)(0, 0);
    double tiny_pivot = resident->values.report->tiny_pivot;
    int64_t ld = block->ld;
    for (int32_t j = 0; j < CRL_BLOCK; j++) {
        block->row[j] = j;
    }
    for (int32_t j = 0; j < block->pivots; j++) {
        CRL_TYPED(choose_pivot)(block, j, crl_ignored_entry(resident->values.report));
        CRL_T pivot = block->rest[j + j * ld];
        block->rest[j + j * ld] = zero;
        block->kind[j] = crl_kind_of_pivot(CRL_TYPED(size)(pivot), tiny_pivot,
                                           resident->values.report->small_pivot);
        if (block->kind[j] >= CRL_REPLACED_PIVOT) {
            pivot = CRL_TYPED(make)(crl_substitute_pivot(resident->values.report), 0);
        }
        work->kernels->eliminate(block, j, CRL_TYPED(reciprocal)(pivot));
    }
}

/* Rows of one side, to be solved against a block. */
typedef struct {
    const CRL_T *from;
    int64_t row_stride;
    int64_t col_stride;
    int32_t count;
} CRL_TYPED(rows);

/* Side L computes rows inv(U), and side U computes rows (inv(L) P)'. `to` is padded. */
static void CRL_TYPED(solve_rows)(const CRL_TYPED(workspace) * work, int side,
                                  const CRL_TYPED(rows) * rows, CRL_T *to, int64_t ld) {
    const CRL_TYPED(block) *block = &work->block;
    int32_t count = rows->count;
    for (int32_t j = 0; j < block->pivots && count > 0; j++) {
        const CRL_T *from = rows->from + (side == CRL_L ? j : block->row[j]) * rows->col_stride;
        CRL_T *column = to + j * ld;
        memset(column + (count - 1) / CRL_STRIP * CRL_STRIP, 0, CRL_STRIP_BYTES);
        if (rows->row_stride == 1) {
            memcpy(column, from, (size_t)count * sizeof *to);
        } else {
            for (int32_t i = 0; i < count; i++) {
                column[i] = from[i * rows->row_stride];
            }
        }
    }
    work->kernels->substitute(block, side, to, ld, count);
}

static void CRL_TYPED(round_to_tf32)(CRL_T *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        values[i] = CRL_TYPED(make)(crl_nearest_tf32((float)CRL_TYPED(re)(values[i])),
                                    crl_nearest_tf32((float)CRL_TYPED(im)(values[i])));
    }
}

/* For rows of a panel in the workspace. An odd number of strips spreads the columns over the
 * cache's sets. */
static inline int64_t CRL_TYPED(spread_ld)(int32_t rows) {
    return (CRL_CEIL_DIV(rows, CRL_STRIP) | 1) * CRL_STRIP;
}

static void CRL_TYPED(store_solved_rows)(const crl_resident *resident, const crl_panel_task *task,
                                         CRL_T *panel, const CRL_T *solved, int32_t count) {
    CRL_TYPED(copy_matrix)
    (panel, task->ld, solved, CRL_TYPED(spread_ld)(count), count, task->pivots);
    for (int64_t j = 0; resident->structure.uses_tf32 && j < task->pivots; j++) {
        CRL_TYPED(round_to_tf32)(panel + j * task->ld, count);
    }
}
