/* The CPU's routines, compiled once for each value type. */
#include "parts.h"

#include "../base/counter.h"

/* What the platform puts before the name of a C function in its symbol. */
#define CRL_QUOTED(text) #text
#define CRL_EXPANDED_AND_QUOTED(macro) CRL_QUOTED(macro)
#define CRL_SYMBOL_PREFIX CRL_EXPANDED_AND_QUOTED(__USER_LABEL_PREFIX__)

/* Of bits that are not all zero. A float's exponent tells it. */
static inline int32_t crl_lowest_bit(uint32_t bits) {
    float lowest = (float)(bits & (~bits + 1));
    memcpy(&bits, &lowest, sizeof bits);
    return (int32_t)(bits >> (FLT_MANT_DIG - 1)) - (FLT_MAX_EXP - 1);
}

/* In the routines that the GPU shares, a team is one thread. */
#define CRL_TEAMWORK static inline
#define CRL_MEMBER 0
#define CRL_GROUP_SIZE 1
#define CRL_GROUP 0
#define CRL_GROUPS 1
#define CRL_GROUP_MAX(key) (key)
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares i. */
#define CRL_FOR_OWN_LINES(i, lines) for (int32_t i = 0; i < (lines); i++)
#define CRL_LOWEST_BIT(bits) crl_lowest_bit(bits)
#define CRL_ANY_OF_TEAM(is_so) (is_so)
#define CRL_OVERLAP_LOADS
#define CRL_AWAIT_GROUP() ((void)0)
#define CRL_AWAIT_TEAM() ((void)0)

#define CRL_TYPED(name) crl_d_##name
#define CRL_TYPE CARACAL_DOUBLE
#define CRL_IS_DOUBLE 1
#define CRL_REAL double
#define CRL_IS_COMPLEX 0
#define CRL_BLAS_GEMM "dgemm_"
#include "typed.inc"

#define CRL_TYPED(name) crl_s_##name
#define CRL_TYPE CARACAL_FLOAT
#define CRL_IS_DOUBLE 0
#define CRL_REAL float
#define CRL_IS_COMPLEX 0
#define CRL_BLAS_GEMM "sgemm_"
#include "typed.inc"

#define CRL_TYPED(name) crl_z_##name
#define CRL_TYPE CARACAL_COMPLEX_DOUBLE
#define CRL_IS_DOUBLE 1
#define CRL_REAL double
#define CRL_IS_COMPLEX 1
#define CRL_BLAS_GEMM "zgemm_"
#include "typed.inc"

#define CRL_TYPED(name) crl_c_##name
#define CRL_TYPE CARACAL_COMPLEX_FLOAT
#define CRL_IS_DOUBLE 0
#define CRL_REAL float
#define CRL_IS_COMPLEX 1
#define CRL_BLAS_GEMM "cgemm_"
#include "typed.inc"

CRL_INTERNAL const crl_cpu_routines *crl_cpu_routines_of(int type) {
    static const crl_cpu_routines *const of_type[] = {&crl_d_routines, &crl_s_routines,
                                                      &crl_z_routines, &crl_c_routines};
    return of_type[type];
}
