/* One value in the place of a vector, so that sweep_tiny.inc serves one right-hand side too. The
 * includer defines CRL_SIMD and CRL_SIMD_TARGET as for simd.inc, and CRL_UNROLLS_SWEEP. */
#define CRL_V CRL_T
#define CRL_LANES 1
#define CRL_SWEEPS_SEVERAL 0

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE CRL_T CRL_SIMD(zero)(void) {
    return CRL_TYPED(make)(0, 0);
}

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE CRL_T CRL_SIMD(load)(const CRL_T *from) {
    return *from;
}

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE void CRL_SIMD(store)(CRL_T *to, CRL_T value) {
    *to = value;
}

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE CRL_T CRL_SIMD(plus)(CRL_T a, CRL_T b) {
    return CRL_TYPED(add)(a, b);
}

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE CRL_T CRL_SIMD(times)(CRL_T a, CRL_T b) {
    return CRL_TYPED(mul)(a, b);
}

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE CRL_T CRL_SIMD(less)(CRL_T c, CRL_T a, CRL_T b) {
    return CRL_TYPED(less)(c, a, b);
}

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE CRL_T CRL_SIMD(scale_parts)(CRL_T a, double re,
                                                                     double im) {
    return CRL_TYPED(scale_parts)(a, re, im);
}

#include "sweep_tiny.inc"

#undef CRL_V
#undef CRL_LANES
#undef CRL_SIMD
#undef CRL_SIMD_TARGET
