/* The innermost loops, on one value type and one instruction set. The includer defines
 *   CRL_SIMD(name)    the name's form for both
 *   CRL_SIMD_TARGET   the attributes of a function that uses the instructions
 *   CRL_VECTOR_BYTES  the size of a vector register
 *   CRL_STRIP_COLS    for how many columns of two vectors there are registers */
#define CRL_V CRL_SIMD(vector)
#define CRL_LANES ((int32_t)(sizeof(CRL_V) / sizeof(CRL_T)))

#if !CRL_HAS_VECTORS
typedef CRL_T CRL_V;
#else
typedef CRL_REAL CRL_V __attribute__((vector_size(CRL_VECTOR_BYTES)));
#endif

/* c - a b */
CRL_SIMD_TARGET static inline CRL_V CRL_SIMD(less)(CRL_V c, CRL_V a, CRL_T b) {
#if CRL_HAS_VECTORS && CRL_IS_COMPLEX
    CRL_V swapped = a;
    CRL_V sign = a;
    CRL_UNROLL
    for (int i = 0; i < 2 * CRL_LANES; i++) {
        swapped[i] = a[i ^ 1];
        sign[i] = i % 2 ? 1 : -1;
    }
    return c - a * b.re - (swapped * sign) * b.im;
#elif CRL_HAS_VECTORS
    return c - a * b;
#else
    return CRL_TYPED(less)(c, a, b);
#endif
}

CRL_SIMD_TARGET static inline CRL_V CRL_SIMD(zero)(void) {
    CRL_V vector;
    memset(&vector, 0, sizeof vector);
    return vector;
}

CRL_SIMD_TARGET static inline CRL_V CRL_SIMD(load)(const CRL_T *from) {
    CRL_V vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
}

CRL_SIMD_TARGET static inline void CRL_SIMD(store)(CRL_T *to, CRL_V vector) {
    memcpy(to, &vector, sizeof vector);
}

CRL_SIMD_TARGET static inline CRL_V CRL_SIMD(plus)(CRL_V a, CRL_V b) {
#if CRL_HAS_VECTORS
    return a + b;
#else
    return CRL_TYPED(add)(a, b);
#endif
}

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE CRL_V CRL_SIMD(times)(CRL_V a, CRL_T b) {
#if CRL_IS_COMPLEX
    return CRL_SIMD(less)(CRL_SIMD(zero)(), a, CRL_TYPED(negative)(b));
#else
    return a * b;
#endif
}

/* Multiplies the real and the imaginary parts by a factor each. */
CRL_SIMD_TARGET static inline CRL_V CRL_SIMD(scale_parts)(CRL_V a, double re, double im) {
#if CRL_HAS_VECTORS
    CRL_V factor = a;
    CRL_UNROLL
    for (int i = 0; i < (int)(sizeof a / sizeof(CRL_REAL)); i++) {
        factor[i] = (CRL_REAL)(CRL_IS_COMPLEX && i % 2 ? im : re);
    }
    return a * factor;
#else
    return CRL_TYPED(scale_parts)(a, re, im);
#endif
}

/* to = from + more, for `count` values. */
CRL_SIMD_TARGET static inline void CRL_SIMD(add)(CRL_T *to, const CRL_T *from, const CRL_T *more,
                                                 int32_t count) {
    int32_t i = 0;
#if CRL_HAS_VECTORS
    for (; i + CRL_LANES <= count; i += CRL_LANES) {
        CRL_SIMD(store)(to + i, CRL_SIMD(load)(from + i) + CRL_SIMD(load)(more + i));
    }
#endif
    for (; i < count; i++) {
        to[i] = CRL_TYPED(add)(from[i], more[i]);
    }
}

/* Does the part of a product that starts at (row, col) and fits the registers. */
CRL_SIMD_TARGET static inline void CRL_SIMD(multiply_part)(const CRL_TYPED(product) * p,
                                                           int32_t row, int32_t col) {
    CRL_V zero = CRL_SIMD(zero)();
    int32_t rows = CRL_MIN(p->rows - row, 2 * CRL_LANES);
    int32_t cols = CRL_MIN(p->cols - col, CRL_STRIP_COLS);
    const CRL_T *a = p->a + row / CRL_STRIP * p->a_strip_step + row % CRL_STRIP;
    const CRL_T *b = p->b + col * p->b_row_step;
    const CRL_T *from = p->from + row + col * p->from_ld;
    int64_t b_row[CRL_STRIP_COLS];
    CRL_V upper[CRL_STRIP_COLS];
    CRL_V lower[CRL_STRIP_COLS];
    CRL_UNROLL
    for (int j = 0; j < CRL_STRIP_COLS; j++) {
        b_row[j] = CRL_MIN(j, cols - 1) * p->b_row_step; /* spare columns repeat the last */
        CRL_PREFETCH(from + CRL_MIN(j, cols - 1) * p->from_ld);
        CRL_PREFETCH(from + CRL_MIN(j, cols - 1) * p->from_ld + rows - 1);
        upper[j] = zero;
        lower[j] = zero;
    }
    for (int32_t k = p->depth; k > 0; k--, a += p->a_ld, b += p->b_ld) {
        CRL_V a_upper = CRL_SIMD(load)(a);
        CRL_V a_lower = CRL_SIMD(load)(a + CRL_LANES);
        CRL_UNROLL
        for (int j = 0; j < CRL_STRIP_COLS; j++) {
            upper[j] = CRL_SIMD(less)(upper[j], a_upper, b[b_row[j]]);
            lower[j] = CRL_SIMD(less)(lower[j], a_lower, b[b_row[j]]);
        }
    }
    CRL_T sum[CRL_STRIP_COLS][2 * CRL_LANES];
    CRL_UNROLL
    for (int j = 0; j < CRL_STRIP_COLS; j++) {
        CRL_SIMD(store)(sum[j], upper[j]);
        CRL_SIMD(store)(sum[j] + CRL_LANES, lower[j]);
    }
    CRL_T *to = p->to + row + col * p->to_ld;
    for (int j = 0; j < cols; j++, to += p->to_ld, from += p->from_ld) {
        CRL_SIMD(add)(to, from, sum[j], rows);
    }
}

CRL_SIMD_TARGET static void CRL_SIMD(multiply)(const CRL_TYPED(product) * product) {
    CRL_TYPED(product) p = *product; /* a copy, which no store can change */
    for (int32_t col = 0; col < p.cols; col += CRL_STRIP_COLS) {
        for (int32_t row = 0; row < p.rows; row += 2 * CRL_LANES) {
            CRL_SIMD(multiply_part)(&p, row, col);
        }
    }
}

CRL_SIMD_TARGET static void CRL_SIMD(eliminate)(CRL_TYPED(block) * block, int32_t j,
                                                CRL_T reciprocal) {
    CRL_V zero = CRL_SIMD(zero)();
    int32_t order = block->order;
    int64_t ld = block->ld;
    CRL_T *row = block->upper[j];
    for (int32_t i = 0; i < order; i += CRL_LANES) {
        CRL_T *rest = block->rest + i;
        CRL_V unscaled = CRL_SIMD(load)(rest + j * ld);
        CRL_V column = CRL_SIMD(less)(zero, unscaled, CRL_TYPED(negative)(reciprocal));
        CRL_SIMD(store)(block->lower[j] + i, column);
        for (int32_t c = 0; c < order; c++) {
            CRL_T *at = rest + c * ld;
            CRL_T entry = block->rest[j + c * ld];
            CRL_SIMD(store)(at, CRL_SIMD(less)(CRL_SIMD(load)(at), column, entry));
            row[c] = entry;
        }
        CRL_SIMD(store)(rest + j * ld, CRL_SIMD(less)(zero, unscaled, reciprocal));
    }
    row[j] = reciprocal;
}

CRL_SIMD_TARGET static void CRL_SIMD(substitute)(const CRL_TYPED(block) * block, int side, CRL_T *x,
                                                 int64_t ld, int32_t rows) {
    CRL_V zero = CRL_SIMD(zero)();
    const CRL_T(*factor)[CRL_BLOCK] = side == CRL_L ? block->upper : block->lower;
    int32_t pivots = block->pivots;
    for (int32_t i = 0; i < rows; i += 2 * CRL_LANES, x += 2 * CRL_LANES) {
        for (int32_t j = 0; j < pivots; j++) {
            CRL_V upper = CRL_SIMD(load)(x + j * ld);
            CRL_V lower = CRL_SIMD(load)(x + j * ld + CRL_LANES);
            for (int32_t k = 0; k < j; k++) {
                upper = CRL_SIMD(less)(upper, CRL_SIMD(load)(x + k * ld), factor[k][j]);
                lower = CRL_SIMD(less)(lower, CRL_SIMD(load)(x + k * ld + CRL_LANES), factor[k][j]);
            }
            if (side == CRL_L) {
                upper = CRL_SIMD(less)(zero, upper, CRL_TYPED(negative)(factor[j][j]));
                lower = CRL_SIMD(less)(zero, lower, CRL_TYPED(negative)(factor[j][j]));
            }
            CRL_SIMD(store)(x + j * ld, upper);
            CRL_SIMD(store)(x + j * ld + CRL_LANES, lower);
        }
    }
}

CRL_SIMD_TARGET static void CRL_SIMD(scale)(CRL_T *to, const CRL_T *from, CRL_T factor,
                                            int32_t rows) {
    for (int32_t i = 0; i < rows; i += CRL_LANES) {
        CRL_V values = CRL_SIMD(load)(from + i);
        CRL_SIMD(store)
        (to + i, CRL_SIMD(less)(CRL_SIMD(zero)(), values, CRL_TYPED(negative)(factor)));
    }
}

#include "simd_several.inc"
#include "simd_sweep.inc"

#if CRL_VECTOR_BYTES <= (CRL_IS_DOUBLE ? 32 : 16)
#define CRL_SWEEPS_SEVERAL 1
#define CRL_UNROLLS_SWEEP                                                                          \
    (CRL_IS_DOUBLE && !CRL_IS_COMPLEX && (CRL_VECTOR_BYTES > 16 || !CRL_HAS_AVX))
#include "sweep_tiny.inc"
#endif

#if CRL_HAS_VECTORS && CRL_IS_DOUBLE
#include "simd_lanes.inc"

#include "simd_tiny.inc"
#endif

static const CRL_TYPED(kernels) CRL_SIMD(kernels) = {CRL_SIMD(multiply),
                                                     CRL_SIMD(eliminate),
                                                     CRL_SIMD(substitute),
                                                     CRL_SIMD(scale),
                                                     CRL_SIMD(subtract_columns),
                                                     CRL_SIMD(subtract_rows),
                                                     CRL_SIMD(subtract_from_several),
                                                     CRL_LANES,
#if CRL_HAS_VECTORS && CRL_IS_DOUBLE
                                                     CRL_SIMD(factor_tiny_fronts)
#else
                                                     NULL
#endif
};

#undef CRL_V
#undef CRL_LANES
#undef CRL_SIMD
#undef CRL_SIMD_TARGET
#undef CRL_VECTOR_BYTES
#undef CRL_STRIP_COLS
