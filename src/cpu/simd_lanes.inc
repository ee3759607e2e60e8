/* Working on some of a vector's lanes, on one value type and one instruction set. A lane is one
 * value, so a complex one is two of the compiler's elements. Lanes that a range leaves out are not
 * touched in memory, and the range may reach beyond the vector. */

/* What comparing two vectors gives, and the views that the processor's masked moves take. */
typedef int32_t CRL_SIMD(flags) __attribute__((vector_size(CRL_VECTOR_BYTES)));
typedef float CRL_SIMD(words) __attribute__((vector_size(CRL_VECTOR_BYTES)));

/* The lane that each 32 bits belong to. */
CRL_SIMD_TARGET static inline CRL_SIMD(flags) CRL_SIMD(lane_numbers)(void) {
    CRL_SIMD(flags) lane = {0};
    CRL_UNROLL
    for (int i = 0; i < CRL_VECTOR_BYTES / 4; i++) {
        lane[i] = i / (int)(sizeof(CRL_T) / 4);
    }
    return lane;
}

/* These two make the other lanes zero. */
CRL_SIMD_TARGET static inline CRL_V CRL_SIMD(lanes_from)(CRL_V vector, int32_t first) {
    return (CRL_V)((CRL_SIMD(flags))vector & (CRL_SIMD(lane_numbers)() >= first));
}

CRL_SIMD_TARGET static inline CRL_V CRL_SIMD(lane_alone)(CRL_V vector, int32_t lane) {
    return (CRL_V)((CRL_SIMD(flags))vector & (CRL_SIMD(lane_numbers)() == lane));
}

CRL_SIMD_TARGET static inline CRL_V CRL_SIMD(repeat)(CRL_T value) {
    CRL_V vector = {0};
    CRL_UNROLL
    for (int i = 0; i < CRL_VECTOR_BYTES / (int)sizeof(CRL_REAL); i++) {
        vector[i] =
            (CRL_REAL)(CRL_IS_COMPLEX && i % 2 ? CRL_TYPED(im)(value) : CRL_TYPED(re)(value));
    }
    return vector;
}

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE CRL_T CRL_SIMD(lane)(CRL_V vector, int lane) {
    int first = lane * (1 + CRL_IS_COMPLEX);
    return CRL_TYPED(make)(vector[first], vector[first + CRL_IS_COMPLEX]);
}

/* Flags the elements whose absolute values exceed the bounds. */
CRL_SIMD_TARGET static inline CRL_SIMD(flags) CRL_SIMD(exceeds)(CRL_V vector, CRL_V bound) {
    CRL_V sign_bits = -CRL_SIMD(zero)();
    CRL_V size = (CRL_V)((CRL_SIMD(flags))vector & ~(CRL_SIMD(flags))sign_bits);
    return (CRL_SIMD(flags))(size > bound);
}

#if CRL_VECTOR_BYTES == 64
/* A bit for each 32 bits of the lanes in a range. */
CRL_SIMD_TARGET static inline uint16_t CRL_SIMD(mask_of)(int32_t first, int32_t end) {
    int32_t words = (int32_t)sizeof(CRL_T) / 4;
    uint32_t below_end = (1U << CRL_MIN(end, CRL_LANES) * words) - 1;
    return (uint16_t)(below_end & ~0U << CRL_MAX(first, 0) * words);
}
#endif

CRL_SIMD_TARGET static inline int CRL_SIMD(is_any)(CRL_SIMD(flags) flags) {
#if CRL_VECTOR_BYTES == 64
    CRL_SIMD(flags) none = {0};
    return __builtin_ia32_cmpd512_mask(flags, none, 4 /* not equal */, 0xffff) != 0;
#elif CRL_VECTOR_BYTES == 32
    return __builtin_ia32_movmskps256((CRL_SIMD(words))flags) != 0;
#else
    return (flags[0] | flags[1] | flags[2] | flags[3]) != 0;
#endif
}

/* Needs first < CRL_LANES and end >= 0. */
CRL_SIMD_TARGET static inline void CRL_SIMD(store_lanes)(CRL_T *to, CRL_V vector, int32_t first,
                                                         int32_t end) {
#if CRL_VECTOR_BYTES == 64
    __builtin_ia32_storeups512_mask((float *)to, (CRL_SIMD(words))vector,
                                    CRL_SIMD(mask_of)(first, end));
#elif CRL_VECTOR_BYTES == 32
    CRL_SIMD(flags) lane = CRL_SIMD(lane_numbers)();
    __builtin_ia32_maskstoreps256((CRL_SIMD(words) *)to, (lane >= first) & (lane < end),
                                  (CRL_SIMD(words))vector);
#else
    CRL_T lane[CRL_LANES];
    CRL_SIMD(store)(lane, vector);
    CRL_UNROLL
    for (int32_t i = 0; i < CRL_LANES; i++) {
        if (i >= first && i < end) {
            to[i] = lane[i];
        }
    }
#endif
}
