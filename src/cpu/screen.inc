/* The two halves of the screen on one value type, as crl_screen_line has them. They follow many
 * factorizations, so they go through the rows in lanes. */

/* Sets column 0 of r. `width` is a constant if it is 1. */
static CRL_ALWAYS_INLINE void CRL_TYPED(put_random_loads)(CRL_T *r, int64_t width, int32_t n) {
    enum { LANES = 2 * CRL_FEW };
    int32_t first = 0;
    for (; first <= n - LANES; first += LANES) {
        CRL_SIDE_BY_SIDE
        for (int32_t lane = 0; lane < LANES; lane++) {
            r[(first + lane) * width] = CRL_TYPED(make)(crl_random_load(first + lane), 0);
        }
    }
    for (; first < n; first++) {
        r[first * width] = CRL_TYPED(make)(crl_random_load(first), 0);
    }
}

/* The largest size in column 0 of z, or a NaN. */
static CRL_ALWAYS_INLINE double CRL_TYPED(size_of_screen)(const CRL_T *z, int64_t width,
                                                          int32_t n) {
    double largest[CRL_FEW] = {0};
    double sum[CRL_FEW] = {0}; /* a maximum drops a NaN */
    int32_t first = 0;
    for (; first <= n - CRL_FEW; first += CRL_FEW) {
        CRL_SIDE_BY_SIDE
        for (int32_t lane = 0; lane < CRL_FEW; lane++) {
            double size = CRL_TYPED(size)(z[(first + lane) * width]);
            largest[lane] = CRL_MAX(largest[lane], size);
            sum[lane] += size;
        }
    }
    double norm = 0;
    for (; first < n; first++) {
        crl_raise_norm(&norm, CRL_TYPED(size)(z[first * width]));
    }
    for (int lane = 0; lane < CRL_FEW; lane++) {
        crl_raise_norm(&norm, sum[lane] >= 0 ? largest[lane] : sum[lane]);
    }
    return norm;
}

static CRL_ALWAYS_INLINE void CRL_TYPED(screen_rows)(const crl_resident *resident,
                                                     const crl_vectors *v, int64_t width,
                                                     int half) {
    int32_t n = resident->structure.system.n;
    if (half == CRL_BEFORE_SWEEP) {
        CRL_TYPED(put_random_loads)((CRL_T *)v->r, width, n);
    } else {
        crl_raise_norm(&resident->values.report->norm[CRL_NORM_PROBE][0],
                       CRL_TYPED(size_of_screen)((const CRL_T *)v->z, width, n));
    }
}

CRL_WITH_AVX2 static void CRL_TYPED(screen_in_lanes)(const crl_resident *resident,
                                                     const crl_vectors *v, int half) {
    CRL_TYPED(screen_rows)(resident, v, 1, half);
}

static void CRL_TYPED(screen)(const crl_cpu *cpu, const crl_vectors *v, int half) {
    if (v->width == 1 && cpu->isa >= CRL_ISA_AVX2) {
        CRL_TYPED(screen_in_lanes)(cpu->resident, v, half);
    } else {
        CRL_TYPED(screen_rows)(cpu->resident, v, v->width, half);
    }
}
