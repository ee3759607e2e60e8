/* When a floating part may have come to be, though no pivot and no row of a solve would show it.
 *
 * Under LU, the weights of a floating part can span many decades, as when its rows have been
 * divided by their diagonals. Its last pivot is then not small, and a load on a node of slight
 * weight drains into the rounding of the others. Only the probe finds that, but a probe after each
 * factorization would cost a sweep. The rows of such a part sum to zero, so staging sums a hash of
 * the rows that do, and of their stored zeros. While that grounding stays as it was for a regular
 * A, no part floats. */
#ifndef CRL_GROUNDING_H
#define CRL_GROUNDING_H

#include "report.h"

/* The grounding of a matrix in which no row sums to zero. That of no matrix is 0. */
enum { CRL_WHOLLY_GROUNDED = 1 };

/* A row's share of the grounding, from the size of its sum and the sum of its entries' sizes. */
CRL_SHARED uint64_t crl_grounding_of_row(int32_t row, int32_t entries, int32_t zeros, double sum,
                                         double size, double epsilon) {
    uint64_t hash = ((uint64_t)zeros << 32 | ((uint32_t)row + 1)) * 0x9e3779b97f4a7c15U;
    int sums_to_zero = sum <= epsilon * (16 + entries) * size;
    return ((hash ^ hash >> 32) << 1) * sums_to_zero + (row == 0 ? CRL_WHOLLY_GROUNDED : 0);
}

/* Ends a factorization. One that did not follow staging has the values of the last. */
CRL_SHARED void crl_note_grounding(crl_report *report) {
    uint64_t staged = report->grounding_so_far;
    if (staged != 0 && staged != report->grounding) {
        report->grounding = staged;
        report->may_float = staged != CRL_WHOLLY_GROUNDED;
    }
    report->grounding_so_far = 0;
}

CRL_SHARED int crl_may_hide_floating_part(const crl_report *report, const crl_pass *pass) {
    return pass->lacks_grounding || report->may_float;
}

/* Follows a probe that has ended. */
CRL_SHARED void crl_note_probe(crl_report *report, const crl_pass *pass) {
    if (!pass->lacks_grounding && report->probe[pass->side].worst_row == CRL_REGULAR_ROW) {
        report->may_float = 0;
    }
}

#endif
