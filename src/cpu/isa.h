/* The vector instructions that the dense kernels are compiled for, and the choice among them. */
#ifndef CRL_CPU_ISA_H
#define CRL_CPU_ISA_H

/* Without GNU vector extensions, the kernels are plain C on vectors of one value. */
#if defined(__GNUC__) && !defined(__CUDACC__) && (defined(__clang__) || __GNUC__ >= 8)
#define CRL_HAS_VECTORS 1
#else
#define CRL_HAS_VECTORS 0
#endif

/* MinGW does not align the stack for wide vectors. */
#if CRL_HAS_VECTORS && defined(__x86_64__) && !defined(_WIN32)
#define CRL_HAS_AVX 1
#define CRL_WITH_AVX2 __attribute__((target("avx2,fma")))
#else
#define CRL_HAS_AVX 0
#define CRL_WITH_AVX2
#endif

/* In its ISO modes gcc fuses a multiplication with an addition only when told to. It must
 * also be kept from making a few vector stores a call of memset. */
#if !CRL_HAS_VECTORS
#define CRL_UNROLL
#define CRL_SIDE_BY_SIDE
#define CRL_FUSED
#elif defined(__clang__)
#define CRL_UNROLL _Pragma("unroll")
#define CRL_SIDE_BY_SIDE CRL_UNROLL
#define CRL_FUSED
#else
#define CRL_UNROLL _Pragma("GCC unroll 16")
#define CRL_SIDE_BY_SIDE _Pragma("GCC ivdep") /* the loop's turns may be one vector's lanes */
#define CRL_FUSED __attribute__((optimize("fp-contract=fast", "no-tree-loop-distribute-patterns")))
#endif

#if CRL_HAS_VECTORS
#define CRL_PREFETCH(address) __builtin_prefetch(address)
#define CRL_IS_LIKELY(condition) __builtin_expect(condition, 1)
#else
#define CRL_PREFETCH(address) (void)(address)
#define CRL_IS_LIKELY(condition) (condition)
#endif

/* Without optimization, or under a sanitizer, the copies for other instruction sets would gain
 * nothing and be slow to compile. */
#if CRL_HAS_VECTORS && defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__)
#define CRL_ALWAYS_INLINE inline __attribute__((always_inline))
#define CRL_INLINES_ALL __attribute__((flatten))
#else
#define CRL_ALWAYS_INLINE inline
#define CRL_INLINES_ALL
#endif

/* Kernels work on strips of rows, two of the widest vectors high. */
enum { CRL_STRIP_BYTES = 128 };

enum { CRL_ISA_BASE, CRL_ISA_AVX2, CRL_ISA_AVX512 };

/* The best that this processor runs. It runs the earlier ones too. */
static inline int crl_best_isa(void) {
#if CRL_HAS_AVX
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        return __builtin_cpu_supports("avx512f") ? CRL_ISA_AVX512 : CRL_ISA_AVX2;
    }
#endif
    return CRL_ISA_BASE;
}

#endif
