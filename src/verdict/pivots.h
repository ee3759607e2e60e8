/* What tiny pivots and large multipliers say about A, and about the order of its pivots. */
#ifndef CRL_PIVOTS_H
#define CRL_PIVOTS_H

#include "../analysis/system.h"
#include "../base/number.h"

/* A pivot of at most this many epsilons, with the whole column to choose from, shows that the
 * scaled matrix is singular to working precision. */
#define CRL_SINGULAR_PIVOT 100

/* What a factorization notes of each scaled pivot. A zero pivot also counts as replaced, and a
 * replaced one as small. */
enum {
    CRL_ORDINARY_PIVOT,
    CRL_SMALL_PIVOT,    /* a sign that A may be singular */
    CRL_REPLACED_PIVOT, /* below the report's `tiny_pivot` */
    CRL_ZERO_PIVOT,
    CRL_PIVOT_KINDS
};

/* A symmetric factorization adds this to a pivot's kind. */
enum { CRL_IS_NEGATIVE_PIVOT = CRL_PIVOT_KINDS };

CRL_SHARED double crl_small_pivot(int type) {
    return crl_is_single(type) ? 1e-5 : 1e-12;
}

/* Double factors of single values add no rounding to that of the values. */
static inline double crl_small_pivot_of(int type, int factor_type) {
    return CRL_MAX(crl_small_pivot(factor_type), 8 * crl_epsilon(type));
}

/* The same where single values have no rounding at all. It lies above their tiny pivot. */
#define CRL_SMALL_PIVOT_OF_EXACT 1e-11

/* The least pivot whose reciprocal every kernel can take. */
CRL_SHARED double crl_least_pivot(int type) {
    return crl_is_single(type) ? 1e-30 : 1e-150;
}

CRL_SHARED uint8_t crl_kind_of_pivot(double size, double tiny_pivot, double small_pivot) {
    if (size < tiny_pivot) {
        return size == 0 ? CRL_ZERO_PIVOT : CRL_REPLACED_PIVOT;
    }
    return size < small_pivot ? CRL_SMALL_PIVOT : CRL_ORDINARY_PIVOT;
}

/* Threshold pivoting takes a pivot that has this share of its column's largest entry. The second is
 * for matrices whose entries grow even so. */
#define CRL_PIVOT_THRESHOLD 0.01
#define CRL_STRICT_PIVOT_THRESHOLD 0.5

/* A scaled column below this size nearly depends on those before it. If it got a pivot and a later
 * one were pinned instead, x would be needlessly large. The second is for less fill. */
#define CRL_WEAK_COLUMN 0.3
#define CRL_VERY_WEAK_COLUMN 1e-2

/* Multipliers, the entries of L, up to this size are as good as a search would make them. */
#define CRL_HARMLESS_MULTIPLIER 1e3F

/* Above this size, refinement is not likely to make up for them. */
static inline double crl_hopeless_multiplier(int type) {
    return 1 / crl_small_pivot(type);
}

/* A search leaves multipliers that a second one would not improve on. Later values may exceed them
 * by this factor. */
#define CRL_MULTIPLIER_MARGIN 10.0

/* The rounding error of an entry of factors in TF32. */
#define CRL_TF32_EPSILON 1e-3

/* Factors that are exported, or give a determinant, may have lost a third of the digits. */
static inline double crl_inspected_tolerance(int type) {
    return pow(crl_epsilon(type), 2.0 / 3);
}

/* Without their scales they may have lost half, where there are no better ones. */
static inline double crl_unscaled_tolerance(int type) {
    return sqrt(crl_epsilon(type));
}

/* Which pivots a factorization replaces. */
enum {
    CRL_REPLACES_ROUNDING, /* those that may be nothing but rounding error */
    CRL_REPLACES_ZEROS,    /* only those that have no reciprocal */
    CRL_RAISES_PIVOTS,     /* all that would cost over half of the digits, which perturbs A */
    /* All small ones become 1. If they are those of a singular A's dependent lines, that pins each
     * free unknown to zero, and leaves any imbalance of b in the dependent rows' residuals. */
    CRL_PINS_PIVOTS
};

/* The size below which a pivot is replaced, unless it is to be pinned. In double factors of single
 * values, the zero pivot of a singular matrix comes out far below the values' epsilon, and would
 * amplify the rounding of b beyond all bounds. So there every small pivot is replaced. */
static inline double crl_tiny_pivot(int type, int factor_type, int replaces) {
    if (replaces == CRL_REPLACES_ZEROS) {
        return crl_least_pivot(factor_type);
    }
    if (replaces == CRL_RAISES_PIVOTS) {
        return sqrt(crl_epsilon(factor_type));
    }
    return crl_is_single(type) && !crl_is_single(factor_type) ? crl_small_pivot(factor_type)
                                                              : crl_epsilon(factor_type);
}

/* The sum of one line of A, and the sum of its entries' sizes. */
typedef struct crl_line_total {
    crl_number sum;
    double size;
} crl_line_total;

static inline void crl_add_to_total(crl_line_total *total, crl_number entry) {
    total->sum = crl_number_sum(total->sum, entry);
    total->size += crl_number_size(entry);
}

/* The lines of a floating part sum to zero, but for rounding. */
static inline int crl_sums_to_zero(const crl_line_total *line, int type) {
    return crl_number_size(line->sum) <= 16 * crl_epsilon(type) * line->size;
}

/* Where a zero pivot can only be a mistake in the input. */
enum {
    CRL_NO_PLAIN_CAUSE,
    CRL_DEPENDENT_LINES, /* among the few of a tiny matrix, other than those of a floating part */
    CRL_ZERO_LINE
};

/* For a matrix with a zero pivot. `total` has its rows and then its columns. */
static inline int crl_plain_cause(const crl_line_total *total, int64_t n, int type) {
    int floats = 0;
    for (int64_t line = 0; line < CRL_SIDES * n; line++) {
        if (total[line].size == 0) {
            return CRL_ZERO_LINE;
        }
        floats |= crl_sums_to_zero(&total[line], type);
    }
    return n <= CRL_BLOCK && !floats ? CRL_DEPENDENT_LINES : CRL_NO_PLAIN_CAUSE;
}

#endif
