/* What a tiny or zero pivot says about A. */
#ifndef CRL_PIVOTS_H
#define CRL_PIVOTS_H

#include "../analysis/supernodes.h"
#include "../base/number.h"

/* A pivot of at most this many epsilons, with the whole column to choose from, shows that the
 * scaled matrix is singular to working precision. */
#define CRL_SINGULAR_PIVOT 100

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

/* For a matrix with a zero pivot. `total` has its rows and then its columns. */
static inline int crl_is_plainly_singular(const crl_line_total *total, int64_t n, int type) {
    int floats = 0;
    for (int64_t line = 0; line < CRL_SIDES * n; line++) {
        if (total[line].size == 0) {
            return 1;
        }
        floats |= crl_sums_to_zero(&total[line], type);
    }
    return n <= CRL_BLOCK && !floats;
}

#endif
