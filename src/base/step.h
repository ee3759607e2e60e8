/* What the steps of a data-parallel algorithm are written with: see runner.h. The kernels compile
 * them, and so do the tests, which run the items one after another. */
#ifndef CRL_STEP_H
#define CRL_STEP_H

#include "types.h"

#ifdef __CUDACC__
#define CRL_STEP static inline __device__
#define CRL_OVERLAP_ITERATIONS _Pragma("unroll 8")
#else
#define CRL_STEP static inline
#define CRL_OVERLAP_ITERATIONS
#endif

/* These three return what was there before. */
CRL_STEP int32_t crl_atomic_add(int32_t *number, int32_t amount) {
#ifdef __CUDACC__
    return atomicAdd(number, amount);
#else
    *number += amount;
    return *number - amount;
#endif
}

CRL_STEP int32_t crl_atomic_exchange(int32_t *number, int32_t value) {
#ifdef __CUDACC__
    return atomicExch(number, value);
#else
    int32_t before = *number;
    *number = value;
    return before;
#endif
}

CRL_STEP int32_t crl_atomic_replace(int32_t *number, int32_t expected, int32_t value) {
#ifdef __CUDACC__
    return atomicCAS(number, expected, value);
#else
    int32_t before = *number;
    *number = before == expected ? value : before;
    return before;
#endif
}

CRL_STEP void crl_atomic_max(int32_t *most, int32_t value) {
#ifdef __CUDACC__
    atomicMax(most, value);
#else
    *most = CRL_MAX(*most, value);
#endif
}

/* A number that other items may be changing, as it is now and not as a cache remembers it. */
CRL_STEP int32_t crl_latest(const int32_t *number) {
#ifdef __CUDACC__
    return __ldcg(number);
#else
    return *number;
#endif
}

/* Most items lose, and a look spares them the queue at the one address. */
CRL_STEP void crl_atomic_min(uint64_t *least, uint64_t value) {
    if (value < *least) {
#ifdef __CUDACC__
        atomicMin(reinterpret_cast<unsigned long long *>(least), value);
#else
        *least = value;
#endif
    }
}

/* Modulo 2^64. */
CRL_STEP void crl_atomic_add_hash(uint64_t *sum, uint64_t hash) {
#ifdef __CUDACC__
    atomicAdd(reinterpret_cast<unsigned long long *>(sum), hash);
#else
    *sum += hash;
#endif
}

/* Doubles that are not negative have the order of their bits. */
CRL_STEP void crl_atomic_raise(double *largest, double size) {
    if (size > *largest) {
#ifdef __CUDACC__
        atomicMax(reinterpret_cast<long long *>(largest), __double_as_longlong(size));
#else
        *largest = size;
#endif
    }
}

CRL_STEP int crl_count_bits(uint64_t bits) {
#ifdef __CUDACC__
    return __popcll(bits);
#else
    bits -= (bits >> 1) & 0x5555555555555555U;
    bits = (bits & 0x3333333333333333U) + ((bits >> 2) & 0x3333333333333333U);
    return (int)((((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0fU) * 0x0101010101010101U) >> 56);
#endif
}

/* `bits` is not 0. */
CRL_STEP int crl_first_bit(uint64_t bits) {
    return crl_count_bits(~bits & (bits - 1));
}

CRL_STEP uint64_t crl_bit(int index) {
    return (uint64_t)1 << index;
}

/* `count` is from 1 to 64. */
CRL_STEP uint64_t crl_first_bits(int count) {
    return UINT64_MAX >> (64 - count);
}

/* A well-mixed function of x, for random numbers that depend on nothing but their item. */
CRL_STEP uint32_t crl_mix(uint32_t x) {
    x = (x ^ (x >> 16)) * 0x9e3779b1U;
    x = (x ^ (x >> 15)) * 0x85ebca77U;
    return x ^ (x >> 16);
}

#endif
