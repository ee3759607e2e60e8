/* The four value types, for code that handles values without computing with them. */
#ifndef CRL_TYPES_H
#define CRL_TYPES_H

#include "base.h"

/* For the small functions that the host and the kernels share. */
#ifdef __CUDACC__
#define CRL_SHARED static inline __host__ __device__
#else
#define CRL_SHARED static inline
#endif

CRL_SHARED int crl_is_complex(int type) {
    return type == CARACAL_COMPLEX_DOUBLE || type == CARACAL_COMPLEX_FLOAT;
}

CRL_SHARED int crl_is_single(int type) {
    return type == CARACAL_FLOAT || type == CARACAL_COMPLEX_FLOAT;
}

/* The type of the same kind, real or complex, in single or else in double precision. */
CRL_SHARED int crl_in_precision(int type, int is_single) {
    if (crl_is_complex(type)) {
        return is_single ? CARACAL_COMPLEX_FLOAT : CARACAL_COMPLEX_DOUBLE;
    }
    return is_single ? CARACAL_FLOAT : CARACAL_DOUBLE;
}

CRL_SHARED size_t crl_value_bytes(int type) {
    return (crl_is_single(type) ? sizeof(float) : sizeof(double)) << crl_is_complex(type);
}

CRL_SHARED double crl_epsilon(int type) {
    return crl_is_single(type) ? FLT_EPSILON : DBL_EPSILON;
}

CRL_SHARED double crl_least_normal(int type) {
    return crl_is_single(type) ? FLT_MIN : DBL_MIN;
}

/* Tests the bits, because a compiler that was told to ignore NaNs may drop a comparison. */
CRL_SHARED int crl_is_finite(double value) {
    const uint64_t exponent = (uint64_t)0x7ff << 52;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (bits & exponent) != exponent;
}

#endif
