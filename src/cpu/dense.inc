/* Dense kernels on one value type. Matrices are by columns. */

/* c -= a b' on a strip of 8 x 4 values, which the compiler keeps in vector registers. */
static void CRL_TYPED(subtract_strip)(CRL_T *c, int64_t ldc, const CRL_T *a, int64_t lda,
                                      const CRL_T *b, int64_t ldb, int32_t depth) {
    CRL_T sum[4][8];
    for (int j = 0; j < 4; j++) {
        memcpy(sum[j], c + j * ldc, sizeof sum[j]);
    }
    for (int32_t k = 0; k < depth; k++, a += lda, b += ldb) {
        for (int i = 0; i < 8; i++) {
            sum[0][i] = CRL_TYPED(less)(sum[0][i], a[i], b[0]);
            sum[1][i] = CRL_TYPED(less)(sum[1][i], a[i], b[1]);
            sum[2][i] = CRL_TYPED(less)(sum[2][i], a[i], b[2]);
            sum[3][i] = CRL_TYPED(less)(sum[3][i], a[i], b[3]);
        }
    }
    for (int j = 0; j < 4; j++) {
        memcpy(c + j * ldc, sum[j], sizeof sum[j]);
    }
}

/* y -= x * factor */
static inline void CRL_TYPED(subtract_multiple)(CRL_T *CRL_RESTRICT y, const CRL_T *CRL_RESTRICT x,
                                                CRL_T factor, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        y[i] = CRL_TYPED(less)(y[i], x[i], factor);
    }
}

/* c -= a b', where a is rows x depth, b is cols x depth, and both have leading dimension ld. */
static void CRL_TYPED(subtract_product)(CRL_T *c, int64_t ldc, const CRL_T *a, const CRL_T *b,
                                        int64_t ld, int32_t rows, int32_t cols, int32_t depth) {
    int32_t strip_rows = rows / 8 * 8;
    int32_t strip_cols = cols / 4 * 4;
    for (int32_t j = 0; j < strip_cols; j += 4) {
        for (int32_t i = 0; i < strip_rows; i += 8) {
            CRL_TYPED(subtract_strip)(c + i + j * ldc, ldc, a + i, ld, b + j, ld, depth);
        }
    }
    for (int32_t j = 0; j < cols; j++) {
        int32_t first = j < strip_cols ? strip_rows : 0;
        for (int32_t k = 0; k < depth && first < rows; k++) {
            CRL_TYPED(subtract_multiple)
            (c + first + j * ldc, a + first + k * ld, b[j + k * ld], rows - first);
        }
    }
}

/* A diagonal block, factored in place as P D = L U, with reciprocals on the diagonal. */
typedef struct {
    CRL_T *at;
    int32_t ld;
    int32_t order;
    int32_t row[CRL_BLOCK]; /* the row of D that became each pivot's */
    CRL_T change[CRL_BLOCK];
} CRL_TYPED(block);

static void CRL_TYPED(choose_pivot)(CRL_TYPED(block) * block, int32_t j) {
    const CRL_T *column = block->at + (int64_t)j * block->ld;
    int32_t best = j;
    double best_size = CRL_TYPED(size)(column[j]) * (1 << CRL_DIAGONAL_BONUS_BITS);
    for (int32_t i = j + 1; i < block->order; i++) {
        if (CRL_TYPED(size)(column[i]) > best_size) {
            best = i;
            best_size = CRL_TYPED(size)(column[i]);
        }
    }
    for (int32_t c = 0; c < block->order && best != j; c++) {
        CRL_T *at = block->at + (int64_t)c * block->ld;
        CRL_T held = at[j];
        at[j] = at[best];
        at[best] = held;
    }
    int32_t held_row = block->row[j];
    block->row[j] = block->row[best];
    block->row[best] = held_row;
}

static void CRL_TYPED(factor_block)(CRL_TYPED(block) * block, double tiny_pivot) {
    for (int32_t j = 0; j < block->order; j++) {
        block->row[j] = j;
    }
    for (int32_t j = 0; j < block->order; j++) {
        CRL_T *column = block->at + (int64_t)j * block->ld;
        CRL_TYPED(choose_pivot)(block, j);
        block->change[j] = CRL_TYPED(make)(0, 0);
        if (CRL_TYPED(size)(column[j]) < tiny_pivot) {
            CRL_T one = CRL_TYPED(make)(1, 0);
            block->change[j] = CRL_TYPED(less)(one, column[j], one);
            column[j] = one;
        }
        column[j] = CRL_TYPED(reciprocal)(column[j]);
        for (int32_t i = j + 1; i < block->order; i++) {
            column[i] = CRL_TYPED(mul)(column[i], column[j]);
        }
        for (int32_t c = j + 1; c < block->order; c++) {
            CRL_T *later = block->at + (int64_t)c * block->ld;
            CRL_TYPED(subtract_multiple)
            (later + j + 1, column + j + 1, later[j], block->order - j - 1);
        }
    }
}

/* Rows of one side, to be solved against a block. */
typedef struct {
    const CRL_T *from; /* NULL: the rows of an identity matrix */
    int64_t row_stride;
    int64_t col_stride;
    int32_t count; /* at most CRL_PANEL_ROWS */
} CRL_TYPED(rows);

/* Side L computes rows inv(U), and side U computes rows (inv(L) P)'. `to` must not overlap them. */
static void CRL_TYPED(solve_rows)(const CRL_TYPED(block) * block, int side,
                                  const CRL_TYPED(rows) * rows, CRL_T *to, int64_t ld) {
    for (int32_t j = 0; j < block->order; j++) {
        CRL_T *column = to + j * ld;
        int32_t source = side == CRL_L ? j : block->row[j];
        for (int32_t i = 0; i < rows->count; i++) {
            column[i] = rows->from ? rows->from[i * rows->row_stride + source * rows->col_stride]
                                   : CRL_TYPED(make)(i == source, 0);
        }
        for (int32_t k = 0; k < j; k++) {
            CRL_T factor = block->at[side == CRL_L ? k + j * block->ld : j + k * block->ld];
            CRL_TYPED(subtract_multiple)(column, to + k * ld, factor, rows->count);
        }
        for (int32_t i = 0; side == CRL_L && i < rows->count; i++) {
            column[i] = CRL_TYPED(mul)(column[i], block->at[j + j * block->ld]);
        }
    }
}

static void CRL_TYPED(copy_matrix)(CRL_T *to, int64_t to_ld, const CRL_T *from, int64_t from_ld,
                                   int32_t rows, int32_t cols) {
    for (int32_t j = 0; j < cols; j++) {
        memcpy(to + j * to_ld, from + j * from_ld, (size_t)rows * sizeof *to);
    }
}
