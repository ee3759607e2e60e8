/* A matrix times one vector, on one value type and one instruction set. The matrix comes from
 * memory, which delivers most when several of its lines are read side by side. */

/* Subtracts `cols` columns, which is a constant. */
CRL_SIMD_TARGET static CRL_ALWAYS_INLINE void
CRL_SIMD(subtract_some_columns)(CRL_T *CRL_RESTRICT y, const CRL_T *m, int64_t ld, const CRL_T *x,
                                int32_t rows, int cols) {
    int32_t i = 0;
    for (; i + CRL_LANES <= rows; i += CRL_LANES) {
        CRL_V rest = CRL_SIMD(load)(y + i);
        CRL_UNROLL
        for (int j = 0; j < cols; j++) {
            CRL_PREFETCH(m + i + (j + cols) * ld);
            rest = CRL_SIMD(less)(rest, CRL_SIMD(load)(m + i + j * ld), x[j]);
        }
        CRL_SIMD(store)(y + i, rest);
    }
    for (; i < rows; i++) {
        CRL_T rest = y[i];
        CRL_UNROLL
        for (int j = 0; j < cols; j++) {
            rest = CRL_TYPED(less)(rest, m[i + j * ld], x[j]);
        }
        y[i] = rest;
    }
}

CRL_SIMD_TARGET static void CRL_SIMD(subtract_columns)(CRL_T *y, const CRL_T *m, int64_t ld,
                                                       const CRL_T *x, int32_t rows, int32_t cols) {
    int32_t j = 0;
    for (; j + CRL_CPU_LINES <= cols; j += CRL_CPU_LINES) {
        CRL_SIMD(subtract_some_columns)(y, m + j * ld, ld, x + j, rows, CRL_CPU_LINES);
    }
    for (; j + 2 <= cols; j += 2) {
        CRL_SIMD(subtract_some_columns)(y, m + j * ld, ld, x + j, rows, 2);
    }
    if (j < cols) {
        CRL_SIMD(subtract_some_columns)(y, m + j * ld, ld, x + j, rows, 1);
    }
}

/* c - a b, lane by lane */
CRL_SIMD_TARGET static inline CRL_V CRL_SIMD(less_each)(CRL_V c, CRL_V a, CRL_V b) {
#if CRL_HAS_VECTORS && CRL_IS_COMPLEX
    CRL_V re = a;
    CRL_V im = a;
    CRL_V swapped = b;
    CRL_V sign = b;
    CRL_UNROLL
    for (int i = 0; i < 2 * CRL_LANES; i++) {
        re[i] = a[i & ~1];
        im[i] = a[i | 1];
        swapped[i] = b[i ^ 1];
        sign[i] = i % 2 ? 1 : -1;
    }
    return c - re * b - im * (swapped * sign);
#elif CRL_HAS_VECTORS
    return c - a * b;
#else
    return CRL_TYPED(less)(c, a, b);
#endif
}

CRL_SIMD_TARGET static inline CRL_T CRL_SIMD(sum_of_lanes)(CRL_V vector) {
    CRL_T lane[CRL_LANES];
    CRL_SIMD(store)(lane, vector);
    CRL_T sum = lane[0];
    CRL_UNROLL
    for (int i = 1; i < CRL_LANES; i++) {
        sum = CRL_TYPED(add)(sum, lane[i]);
    }
    return sum;
}

/* Does `rows` rows, which is a constant. */
CRL_SIMD_TARGET static CRL_ALWAYS_INLINE void
CRL_SIMD(subtract_some_rows)(CRL_T *CRL_RESTRICT y, const CRL_T *m, int64_t ld, const CRL_T *x,
                             int rows, int32_t cols) {
    CRL_V part[CRL_CPU_LINES];
    CRL_T rest[CRL_CPU_LINES];
    CRL_UNROLL
    for (int i = 0; i < rows; i++) {
        part[i] = CRL_SIMD(zero)();
        rest[i] = y[i];
    }
    int32_t j = 0;
    for (; j + CRL_LANES <= cols; j += CRL_LANES) {
        CRL_V known = CRL_SIMD(load)(x + j);
        CRL_UNROLL
        for (int i = 0; i < rows; i++) {
            CRL_PREFETCH(m + j + (i + rows) * ld);
            part[i] = CRL_SIMD(less_each)(part[i], CRL_SIMD(load)(m + j + i * ld), known);
        }
    }
    if (j > 0) {
        CRL_UNROLL
        for (int i = 0; i < rows; i++) {
            rest[i] = CRL_TYPED(add)(rest[i], CRL_SIMD(sum_of_lanes)(part[i]));
        }
    }
    for (; j < cols; j++) {
        CRL_UNROLL
        for (int i = 0; i < rows; i++) {
            rest[i] = CRL_TYPED(less)(rest[i], m[j + i * ld], x[j]);
        }
    }
    CRL_UNROLL
    for (int i = 0; i < rows; i++) {
        y[i] = rest[i];
    }
}

CRL_SIMD_TARGET static void CRL_SIMD(subtract_rows)(CRL_T *y, const CRL_T *m, int64_t ld,
                                                    const CRL_T *x, int32_t rows, int32_t cols) {
    int32_t i = 0;
    for (; i + CRL_CPU_LINES <= rows; i += CRL_CPU_LINES) {
        CRL_SIMD(subtract_some_rows)(y + i, m + i * ld, ld, x, CRL_CPU_LINES, cols);
    }
    for (; i + 2 <= rows; i += 2) {
        CRL_SIMD(subtract_some_rows)(y + i, m + i * ld, ld, x, 2, cols);
    }
    if (i < rows) {
        CRL_SIMD(subtract_some_rows)(y + i, m + i * ld, ld, x, 1, cols);
    }
}
