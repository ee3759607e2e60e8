/* Sums of products in twice the precision of a double, where a bound on their terms is known.
 *
 * The sum starts from an anchor, which is so much larger than the terms that it changes by less
 * than a factor of two. The difference of two partial sums is then exact (Sterbenz, 1974), and one
 * fused operation gives what a term has lost. That is half of the work of crl_add_twofold_term. */
#ifndef CRL_CPU_ANCHORED_H
#define CRL_CPU_ANCHORED_H

#include "bits.h"

#define CRL_MOST_ANCHORED_TERMS (DBL_MAX / 8)

/* One sum in each lane. */
typedef struct crl_anchored_sums {
    double anchor[CRL_FEW];
    double high[CRL_FEW];
    double low[CRL_FEW];
} crl_anchored_sums;

/* `terms` is about the sum of their sizes, or more. */
static CRL_ALWAYS_INLINE void crl_anchor_sum(crl_anchored_sums *sums, int lane, double terms) {
    sums->anchor[lane] = 4 * terms;
    sums->high[lane] = sums->anchor[lane];
    sums->low[lane] = 0;
}

static CRL_ALWAYS_INLINE void crl_add_anchored(crl_anchored_sums *sums, int lane, double a,
                                               double b) {
    double high = fma(a, b, sums->high[lane]);
    sums->low[lane] += fma(a, b, sums->high[lane] - high);
    sums->high[lane] = high;
}

static CRL_ALWAYS_INLINE double crl_less_anchored(double from, const crl_anchored_sums *sums,
                                                  int lane) {
    return (from - (sums->high[lane] - sums->anchor[lane])) - sums->low[lane];
}

#endif
