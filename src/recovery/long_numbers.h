/* Numbers of any precision and range, and a sparse LU in them.
 *
 * Each has digits, which are rounded, and a residue modulo a prime, which is not. Every double is a
 * fraction, so the residue tells exactly whether a result is zero. The residue also fills the last
 * digits with noise. So no small term is lost unseen, and two precisions agree only where both are
 * right (Vignes, 1993). */
#ifndef CRL_LONG_NUMBERS_H
#define CRL_LONG_NUMBERS_H

#include "../analysis/system.h"
#include "../base/number.h"

enum { CRL_LIMB_BITS = 32, CRL_MOST_LIMBS = 400 };

/* Of one set of factors. */
#define CRL_MOST_LONG_BYTES 2e8

/* A real part. Its limbs follow it in memory, from the most significant on. */
typedef struct crl_long {
    uint64_t residue;
    int32_t exponent; /* the limbs are a fraction of 2 to the CRL_LIMB_BITS times this */
    int32_t sign;     /* 0 if they are all zero */
} crl_long;

/* A value is one part, or else two in a row. All bytes zero are the number 0. */
typedef struct crl_long_format {
    int limbs; /* a multiple of four, so that parts stay aligned */
    int parts;
} crl_long_format;

/* fraction times 2 to the exponent, which is a multiple of CRL_LIMB_BITS. */
typedef struct crl_wide_number {
    crl_number fraction;
    int exponent;
} crl_wide_number;

static inline size_t crl_long_bytes(crl_long_format format) {
    return (size_t)format.parts * (sizeof(crl_long) + (size_t)format.limbs * sizeof(uint32_t));
}

static inline crl_long *crl_long_at(crl_long_format format, crl_long *array, int64_t index) {
    return array + index * (int64_t)(crl_long_bytes(format) / sizeof(crl_long));
}

/* ---- long_numbers.c ---- */

CRL_INTERNAL void crl_set_long(crl_long_format format, crl_long *to, crl_number value);
CRL_INTERNAL void crl_set_wide_long(crl_long_format format, crl_long *to, crl_wide_number value);
CRL_INTERNAL int crl_long_is_zero(crl_long_format format, const crl_long *value);
CRL_INTERNAL crl_wide_number crl_round_long(crl_long_format format, const crl_long *value);
/* c becomes c - a b. It must be neither of them. */
CRL_INTERNAL void crl_subtract_long_product(crl_long_format format, crl_long *c, const crl_long *a,
                                            const crl_long *b);
/* `to` becomes -1 / a, so that subtracting a product from zero divides by a. */
CRL_INTERNAL void crl_negative_inverse(crl_long_format format, crl_long *to, const crl_long *a);

/* ---- long_factors.c ---- */

typedef struct crl_long_matrix {
    const crl_lines *rows;
    int32_t n;
    int type;
    const void *values;
    const int32_t *order;        /* of the rows in the elimination */
    const int32_t *column_order; /* which is kept where it gives pivots */
} crl_long_matrix;

/* Each step eliminates one row. Any pivot that is not zero will do, since growth only costs digits.
 * So the pivots and the pattern are the same in every precision. */
typedef struct crl_long_factors {
    crl_long_format format;
    int32_t n;
    const int32_t *order;
    int64_t *start; /* [2 n + 1] of each step's row of L, and then of its row of U */
    int32_t *index; /* an earlier row in L, and a column in U */
    crl_long *entry;
    int32_t *pivot_column; /* of each step, or -1 for a row that depends on earlier ones */
    crl_long *inverse;     /* crl_negative_inverse of each step's pivot */
    uint8_t *is_unfixed;   /* of each column: a null vector may reach it */
    crl_long *x;           /* [2 n + 2] a solution, then y, and two numbers for any use */
    crl_long *y;           /* the loads of a solve */
} crl_long_factors;

/* CARACAL_INACCURATE means that it would take too many products or bytes. Free the factors in any
 * case. */
CRL_INTERNAL caracal_status crl_factor_long(const crl_memory *mem, const crl_long_matrix *a,
                                            crl_long_format format, double most_products,
                                            crl_long_factors *f);
CRL_INTERNAL void crl_free_long_factors(const crl_memory *mem, crl_long_factors *f);
/* Solves for y, with the free unknowns at zero. y keeps what that leaves in the dependent rows. */
CRL_INTERNAL void crl_solve_long(const crl_long_factors *f);

#endif
