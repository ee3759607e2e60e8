/* What the vector kernels of one value type do, and their copy for each instruction set.
 * Matrices are by columns. "Padded" means that there are rows up to a multiple of CRL_STRIP. */

/* to = from - a b', where a is rows x depth and padded, and b is cols x depth. */
typedef struct {
    CRL_T *to;
    const CRL_T *from; /* may be `to` */
    const CRL_T *a;
    const CRL_T *b;
    int64_t to_ld;
    int64_t from_ld;
    int64_t a_ld;
    int64_t b_ld;
    int64_t a_strip_step; /* from a row to the one CRL_STRIP below */
    int64_t b_row_step;
    int32_t rows;
    int32_t cols;
    int32_t depth;
} CRL_TYPED(product);

/* A diagonal block D, or a whole front that is no larger, factored as P D = L U.
 *
 * The elimination is Gauss and Jordan's, in place: a finished pivot's row and column stand in for
 * those of an identity matrix, which later steps turn into inv(U) and inv(L). So one loop over
 * whole vectors yields the factors, their inverses and the update matrix. */
typedef struct {
    CRL_T rest[CRL_BLOCK * CRL_BLOCK];
    /* Each pivot's column and row. Beyond the pivot they are those of L and U, and the row has its
     * reciprocal. Before it they are those of -diag(U) inv(U) and of inv(L). */
    CRL_T lower[CRL_BLOCK][CRL_BLOCK];
    CRL_T upper[CRL_BLOCK][CRL_BLOCK];
    uint8_t kind[CRL_BLOCK]; /* of each pivot */
    int32_t row[CRL_BLOCK];  /* the row of D that became each pivot's */
    int32_t pivots;
    int32_t order;
    int32_t ld; /* of `rest`: whole vectors */
} CRL_TYPED(block);

typedef struct {
    void (*multiply)(const CRL_TYPED(product) * product);
    /* Eliminates pivot j, whose place in `rest` must hold zero, so that its row stays as it is. */
    void (*eliminate)(CRL_TYPED(block) * block, int32_t j, CRL_T reciprocal);
    /* Multiplies the padded x by inv(U) for side L, and by inv(L)' for side U. */
    void (*substitute)(const CRL_TYPED(block) * block, int side, CRL_T *x, int64_t ld,
                       int32_t rows);
    /* to = factor from, for a padded column. */
    void (*scale)(CRL_T *to, const CRL_T *from, CRL_T factor, int32_t rows);
    /* y -= m x, for a matrix by columns and for one by rows. Neither is padded. */
    void (*subtract_columns)(CRL_T *y, const CRL_T *m, int64_t ld, const CRL_T *x, int32_t rows,
                             int32_t cols);
    void (*subtract_rows)(CRL_T *y, const CRL_T *m, int64_t ld, const CRL_T *x, int32_t rows,
                          int32_t cols);
    /* The same for `width` vectors side by side, which is a multiple of `lanes`. */
    void (*subtract_from_several)(CRL_T *y, const CRL_T *at, crl_cpu_matrix m, const CRL_T *x,
                                  int64_t width);
    int32_t lanes;
    /* Factors a sequence of small fronts up to the first that is not tiny or needs pivoting, and
     * returns how many it has done. NULL without vectors, and for floats. */
    int32_t (*factor_tiny_fronts)(const crl_resident *resident, const int32_t *sequence,
                                  int32_t count, void *scratch, double *largest_multiplier);
} CRL_TYPED(kernels);

#define CRL_SIMD(name) CRL_TYPED(base_single_##name)
#define CRL_SIMD_TARGET CRL_FUSED
#define CRL_UNROLLS_SWEEP (CRL_IS_DOUBLE && !CRL_HAS_AVX)
#include "single.inc"

#if CRL_IS_DOUBLE && CRL_HAS_AVX
#define CRL_SIMD(name) CRL_TYPED(avx2_single_##name)
#define CRL_SIMD_TARGET CRL_FUSED CRL_WITH_AVX2
#define CRL_UNROLLS_SWEEP 1
#include "single.inc"
#endif

#if CRL_IS_DOUBLE && !CRL_IS_COMPLEX && CRL_HAS_AVX
#define CRL_SIMD(name) CRL_TYPED(avx2_pair_##name)
#define CRL_SIMD_TARGET CRL_FUSED CRL_WITH_AVX2
#define CRL_UNROLLS_SWEEP 1
#include "pair.inc"
#endif

#define CRL_SIMD(name) CRL_TYPED(base_##name)
#define CRL_SIMD_TARGET CRL_FUSED
#define CRL_VECTOR_BYTES 16
#define CRL_STRIP_COLS 4
#include "simd.inc"

#if CRL_HAS_AVX
#define CRL_SIMD(name) CRL_TYPED(avx2_##name)
#define CRL_SIMD_TARGET CRL_FUSED CRL_WITH_AVX2
#define CRL_VECTOR_BYTES 32
#define CRL_STRIP_COLS 4
#include "simd.inc"

#define CRL_SIMD(name) CRL_TYPED(avx512_##name)
#define CRL_SIMD_TARGET CRL_FUSED __attribute__((target("avx512f,fma")))
#define CRL_VECTOR_BYTES 64
#define CRL_STRIP_COLS 8
#include "simd.inc"
#endif

static const CRL_TYPED(kernels) *const
    CRL_TYPED(kernels_of)[] = {&CRL_TYPED(base_kernels),
#if CRL_HAS_AVX
                               &CRL_TYPED(avx2_kernels), &CRL_TYPED(avx512_kernels)
#endif
};

/* Those with the widest vectors that the processor has, and that a row of `width` values fills. */
static inline const CRL_TYPED(kernels) * CRL_TYPED(kernels_for)(int isa, int32_t width) {
    while (width > 1 && CRL_TYPED(kernels_of)[isa]->lanes > width) {
        isa--;
    }
    return CRL_TYPED(kernels_of)[isa];
}

/* Further copies, for floats or for AVX-512, would gain too little for their time to compile. */
static inline CRL_TYPED(tiny_sweeper) *
    CRL_TYPED(tiny_sweeper_for)(int isa, int32_t width, int is_paired) {
    (void)isa;
    (void)is_paired;
#if CRL_IS_DOUBLE && !CRL_IS_COMPLEX && CRL_HAS_AVX
    if (is_paired) {
        return CRL_TYPED(avx2_pair_sweep_tiny_fronts);
    }
#endif
#if CRL_IS_DOUBLE && CRL_HAS_AVX
    if (isa >= CRL_ISA_AVX2) {
        return width == 1 ? CRL_TYPED(avx2_single_sweep_tiny_fronts)
                          : CRL_TYPED(avx2_sweep_tiny_fronts);
    }
#endif
    return width == 1 ? CRL_TYPED(base_single_sweep_tiny_fronts)
                      : CRL_TYPED(base_sweep_tiny_fronts);
}
