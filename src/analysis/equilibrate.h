/* Scales for a matrix that needs no matching. */
#ifndef CRL_EQUILIBRATE_H
#define CRL_EQUILIBRATE_H

#include "../../ordering/graph.h"
#include "../base/number.h"

/* Scales each column to a largest entry of 1, once the rows have been. The rows are sorted.
 * Without magnitudes, every scale is 1. */
CRL_INTERNAL void crl_equilibrate(const crl_pattern *rows, const double *magnitude, int threads,
                                  double *col_scale);

/* Whether a scaled diagonal entry needs no matching, beside the largest in its row. */
CRL_SHARED int crl_is_strong_diagonal(double diagonal, double largest) {
    return diagonal > 0.1 * largest;
}

/* It drops all digits but the first. */
CRL_SHARED double crl_power_of_two_near(double scale) {
    double power = CRL_MIN(CRL_MAX(scale, 1e-150), 1e150);
    uint64_t bits;
    memcpy(&bits, &power, sizeof bits);
    bits = bits >> (DBL_MANT_DIG - 1) << (DBL_MANT_DIG - 1);
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* A symmetric matrix has the same scales for its rows and its columns. Each step of Ruiz's
 * iteration (2001) takes the square root of what a row lacks, and this many bring any double
 * near 1. */
enum { CRL_MOST_REBALANCINGS = 10 };

/* One step for one row. `largest` is its largest entry with only the columns scaled. A row that is
 * about right stays as it is, so values that have changed little need no step at all. */
CRL_SHARED double crl_rebalanced_scale(double scale, double largest) {
    if (!(largest > 0 && largest <= DBL_MAX) || (scale * largest >= 0.125 && scale * largest < 2)) {
        return scale;
    }
    int of_scale = 0;
    int of_largest = 0;
    frexp(scale, &of_scale);
    frexp(largest, &of_largest);
    int excess = of_scale - 1 + of_largest;
    int exponent = of_scale - 1 - (excess > 0 ? (excess + 1) / 2 : excess / 2);
    return ldexp(1.0, CRL_MAX(CRL_MIN(exponent, 511), -511)); /* products of two stay normal */
}

/* Runs those steps from scales of 1. `scratch` has room for as many. */
CRL_INTERNAL void crl_equilibrate_symmetric(const crl_pattern *rows, const double *magnitude,
                                            int threads, double *scale, double *scratch);

#endif
