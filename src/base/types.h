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

CRL_SHARED size_t crl_value_bytes(int type) {
    return (crl_is_single(type) ? sizeof(float) : sizeof(double)) << crl_is_complex(type);
}

CRL_SHARED double crl_epsilon(int type) {
    return crl_is_single(type) ? FLT_EPSILON : DBL_EPSILON;
}

/* Reads the real (part 0) or imaginary (part 1) part of values[index]. */
static inline double crl_value_part(int type, const void *values, int64_t index, int part) {
    if (part > crl_is_complex(type)) {
        return 0;
    }
    int64_t at = crl_is_complex(type) ? 2 * index + part : index;
    return crl_is_single(type) ? ((const float *)values)[at] : ((const double *)values)[at];
}

#endif
