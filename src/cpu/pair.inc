/* A row of two vectors that lie apart, so that sweep_tiny.inc serves a paired sweep too. Each lane
 * has the arithmetic of single.inc, and so its bits. The includer defines what that file needs. */
#define CRL_V CRL_SIMD(vector)
#define CRL_LANES 1
#define CRL_SWEEPS_SEVERAL 0
#define CRL_SWEEPS_PAIR

typedef double CRL_V __attribute__((vector_size(2 * sizeof(double))));

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE CRL_V CRL_SIMD(zero)(void) {
    CRL_V zero = {0, 0};
    return zero;
}

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE CRL_V CRL_SIMD(plus)(CRL_V a, CRL_V b) {
    return a + b;
}

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE CRL_V CRL_SIMD(times)(CRL_V a, double b) {
    return a * b;
}

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE CRL_V CRL_SIMD(less)(CRL_V c, CRL_V a, double b) {
    return c - a * b;
}

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE CRL_V CRL_SIMD(scale_parts)(CRL_V a, double re,
                                                                     double im) {
    (void)im;
    return a * re;
}

#include "sweep_tiny.inc"

#undef CRL_V
#undef CRL_LANES
#undef CRL_SIMD
#undef CRL_SIMD_TARGET
