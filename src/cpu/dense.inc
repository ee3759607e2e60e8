/* Dense steps of a factorization on one value type. Matrices are by columns. */

/* Where one thread works. */
typedef struct {
    CRL_T left[CRL_CPU_PIECE * CRL_CPU_DEPTH];  /* an operand, a small front, or a panel's rows */
    CRL_T right[CRL_CPU_PIECE * CRL_CPU_DEPTH]; /* an operand, or a small front's factors */
    CRL_TYPED(block) block;
    const CRL_TYPED(kernels) * kernels;
} CRL_TYPED(desk);

static inline CRL_TYPED(desk) * CRL_TYPED(desk_of)(const crl_cpu *cpu, int worker) {
    CRL_TYPED(desk) *desk = (CRL_TYPED(desk) *)crl_cpu_scratch(cpu, worker);
    desk->kernels = CRL_TYPED(kernels_of)[cpu->isa];
    return desk;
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
        for (int32_t i = 0; i < whole; i += CRL_STRIP) {
            memcpy(to + i * depth, from + i, CRL_STRIP_BYTES);
        }
        if (whole < rows) {
            memset(to + whole * depth, 0, CRL_STRIP_BYTES);
            memcpy(to + whole * depth, from + whole, (size_t)(rows - whole) * sizeof *to);
        }
    }
}

/* A task's product on a piece of its target, by packed slices (Goto and van de Geijn, 2008). */
static void CRL_TYPED(subtract_product)(CRL_TYPED(desk) * desk, CRL_T *store,
                                        const crl_update_task *task, crl_tile piece) {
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
        CRL_TYPED(pack)(desk->left, left, ld, piece.rows, p.depth);
        CRL_TYPED(pack)(desk->right, right, ld, piece.cols, p.depth);
        for (int32_t j = 0; j < piece.cols; j += CRL_STRIP) {
            /* Of a panel, nothing above the diagonal blocks is of use. */
            int is_diagonal = task->start == CRL_KEEP_PANEL && piece.row == piece.col;
            int32_t i = is_diagonal ? j / CRL_BLOCK * CRL_BLOCK : 0;
            p.to = store + task->target + piece.row + i + (piece.col + j) * p.to_ld;
            p.from = p.to;
            p.a = desk->left + i * p.depth;
            p.b = desk->right + j * p.depth;
            p.rows = piece.rows - i;
            p.cols = CRL_MIN(piece.cols - j, CRL_STRIP);
            desk->kernels->multiply(&p);
        }
    }
}

static void CRL_TYPED(choose_pivot)(CRL_TYPED(block) * block, int32_t j) {
    const CRL_T *column = block->lower[j];
    int32_t best = j;
    double best_size = CRL_TYPED(size)(column[j]) * (1 << CRL_DIAGONAL_BONUS_BITS);
    for (int32_t i = j + 1; i < block->order; i++) {
        if (CRL_TYPED(size)(column[i]) > best_size) {
            best = i;
            best_size = CRL_TYPED(size)(column[i]);
        }
    }
    if (best == j) {
        return;
    }
    for (int32_t c = 0; c < block->order; c++) {
        CRL_T held = block->lower[c][j];
        block->lower[c][j] = block->lower[c][best];
        block->lower[c][best] = held;
    }
    int32_t held_row = block->row[j];
    block->row[j] = block->row[best];
    block->row[best] = held_row;
}

/* Factors a diagonal block into the desk's. */
static void CRL_TYPED(factor_block)(CRL_TYPED(desk) * desk, const CRL_T *from, int64_t ld,
                                    int32_t order, double tiny_pivot) {
    CRL_TYPED(block) *block = &desk->block;
    block->order = order;
    memset(block->lower, 0, (size_t)order * sizeof block->lower[0]);
    CRL_TYPED(copy_matrix)(block->lower[0], CRL_BLOCK, from, ld, order, order);
    for (int32_t j = 0; j < order; j++) {
        block->row[j] = j;
    }
    for (int32_t j = 0; j < order; j++) {
        CRL_TYPED(choose_pivot)(block, j);
        CRL_T pivot = block->lower[j][j];
        block->change[j] = CRL_TYPED(make)(0, 0);
        if (CRL_TYPED(size)(pivot) < tiny_pivot) {
            CRL_T one = CRL_TYPED(make)(1, 0);
            block->change[j] = CRL_TYPED(less)(one, pivot, one);
            pivot = one;
        }
        block->upper[j][j] = CRL_TYPED(reciprocal)(pivot);
        for (int32_t c = j + 1; c < order; c++) {
            block->upper[j][c] = block->lower[c][j];
        }
        desk->kernels->eliminate(block, j);
    }
}

/* Rows of one side, to be solved against a block. */
typedef struct {
    const CRL_T *from;
    int64_t row_stride;
    int64_t col_stride;
    int32_t count;
    int with_identity; /* the rows of an identity matrix follow, and yield the inverse */
} CRL_TYPED(rows);

/* Side L computes rows inv(U), and side U computes rows (inv(L) P)'. `to` is padded. */
static void CRL_TYPED(solve_rows)(const CRL_TYPED(desk) * desk, int side,
                                  const CRL_TYPED(rows) * rows, CRL_T *to, int64_t ld) {
    const CRL_TYPED(block) *block = &desk->block;
    int32_t count = rows->count;
    memset(to, 0, (size_t)(ld * block->order) * sizeof *to);
    for (int32_t j = 0; j < block->order; j++) {
        int32_t source = side == CRL_L ? j : block->row[j];
        const CRL_T *from = rows->from + source * rows->col_stride;
        CRL_T *column = to + j * ld;
        if (rows->row_stride == 1) {
            memcpy(column, from, (size_t)count * sizeof *to);
        } else {
            for (int32_t i = 0; i < count; i++) {
                column[i] = from[i * rows->row_stride];
            }
        }
        if (rows->with_identity) {
            column[count + source] = CRL_TYPED(make)(1, 0);
        }
    }
    desk->kernels->substitute(block, side, to, ld, count + rows->with_identity * block->order);
}
