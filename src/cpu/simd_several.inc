/* A matrix times several vectors, on one value type and one instruction set. A CRL_V holds one row
 * of some of them. As for one vector, several of the matrix's lines are read side by side. */

/* `lines` is a constant in these two. Here they are columns, whose rows of x stay in registers. */
CRL_SIMD_TARGET static CRL_ALWAYS_INLINE void CRL_SIMD(scatter_lines)(CRL_T *y, const CRL_T *m,
                                                                      int64_t ld, const CRL_T *x,
                                                                      int64_t width, int32_t length,
                                                                      int lines) {
    CRL_V known[CRL_CPU_LINES];
    CRL_UNROLL
    for (int j = 0; j < lines; j++) {
        known[j] = CRL_SIMD(load)(x + j * width);
    }
    for (int64_t i = 0; i < length; i++) {
        CRL_V rest = CRL_SIMD(load)(y + i * width);
        CRL_PREFETCH(m + i + (lines + (i & (lines - 1))) * ld);
        CRL_UNROLL
        for (int j = 0; j < lines; j++) {
            rest = CRL_SIMD(less)(rest, known[j], m[i + j * ld]);
        }
        CRL_SIMD(store)(y + i * width, rest);
    }
}

/* Here they are rows, whose sums stay in registers. */
CRL_SIMD_TARGET static CRL_ALWAYS_INLINE void CRL_SIMD(gather_lines)(CRL_T *y, const CRL_T *m,
                                                                     int64_t ld, const CRL_T *x,
                                                                     int64_t width, int32_t length,
                                                                     int lines) {
    CRL_V sum[CRL_CPU_LINES];
    CRL_UNROLL
    for (int i = 0; i < lines; i++) {
        sum[i] = CRL_SIMD(zero)();
    }
    for (int64_t j = 0; j < length; j++) {
        CRL_V known = CRL_SIMD(load)(x + j * width);
        CRL_PREFETCH(m + j + (lines + (j & (lines - 1))) * ld);
        CRL_UNROLL
        for (int i = 0; i < lines; i++) {
            sum[i] = CRL_SIMD(less)(sum[i], known, m[j + i * ld]);
        }
    }
    CRL_UNROLL
    for (int i = 0; i < lines; i++) {
        CRL_SIMD(store)(y + i * width, CRL_SIMD(plus)(CRL_SIMD(load)(y + i * width), sum[i]));
    }
}

/* Subtracts the lines from `first` on, as long as that many are left. Returns where it stops. */
CRL_SIMD_TARGET static CRL_ALWAYS_INLINE int32_t
CRL_SIMD(subtract_lines)(CRL_T *y, const CRL_T *at, crl_cpu_matrix m, const CRL_T *x, int64_t width,
                         int32_t first, int lines) {
    for (; first + lines <= (m.is_by_rows ? m.rows : m.cols); first += lines) {
        const CRL_T *line = at + first * m.ld;
        for (int64_t column = 0; column < width; column += CRL_LANES) {
            int64_t own = first * width + column;
            if (m.is_by_rows) {
                CRL_SIMD(gather_lines)(y + own, line, m.ld, x + column, width, m.cols, lines);
            } else {
                CRL_SIMD(scatter_lines)(y + column, line, m.ld, x + own, width, m.rows, lines);
            }
        }
    }
    return first;
}

CRL_SIMD_TARGET static void CRL_SIMD(subtract_from_several)(CRL_T *y, const CRL_T *at,
                                                            crl_cpu_matrix m, const CRL_T *x,
                                                            int64_t width) {
    int32_t first = 0;
    if (!CRL_IS_COMPLEX) { /* complex lines take twice the registers */
        first = CRL_SIMD(subtract_lines)(y, at, m, x, width, first, CRL_CPU_LINES);
    }
    if (CRL_IS_DOUBLE || CRL_IS_COMPLEX) {
        first = CRL_SIMD(subtract_lines)(y, at, m, x, width, first, CRL_CPU_LINES / 2);
    }
    CRL_SIMD(subtract_lines)(y, at, m, x, width, first, 1);
}
