/* What both executors share of a symmetric factorization. plan.h describes its factors. */
#ifndef CRL_SYMMETRIC_H
#define CRL_SYMMETRIC_H

#include "../input/symmetry.h"
#include "../verdict/report.h"

/* A diagonal block is factored in its given order, unless a pivot would make the block's entries
 * grow by more than this. */
#define CRL_MOST_BLOCK_GROWTH 8

/* Whether an entry is too large for the pivot of its column. `diagonal` is that of the entry's row.
 * No entry of a positive definite block is. It is a macro, so that it keeps its arguments' type,
 * and it has no branches. */
#define CRL_OUTGROWS(entry, pivot, diagonal, tiny)                                                 \
    (((entry) >= (tiny)) & ((entry) > CRL_MOST_BLOCK_GROWTH * (pivot)) &                           \
     ((entry) * (entry) > CRL_MOST_BLOCK_GROWTH * (pivot) * (diagonal)))

/* The choice of a congruence works on whole runs of so many rows, which its block has room for. */
#define CRL_ROW_RUN(type) (sizeof(type) > sizeof(double) ? 4 : 8)

enum { CRL_ALONE, CRL_PLUS_PARTNER, CRL_PLUS_I_PARTNER };

/* The congruence that makes a diagonal block fit to be factored in order. Step j takes the row
 * `line[j]`, to which it may add the row `partner[j]`, or i times that; and the same for columns.
 *
 * Such a sum does the work of a 2 x 2 pivot: it moves the pair's large entry onto the diagonal. So
 * D stays diagonal, and no other kernel knows of pairs. */
typedef struct crl_congruence {
    uint8_t line[CRL_BLOCK];
    uint8_t partner[CRL_BLOCK];
    uint8_t weight[CRL_BLOCK]; /* CRL_ALONE, ... */
} crl_congruence;

/* What `pivot_kind` records of a symmetric factorization's pivot. */
CRL_SHARED uint8_t crl_kind_of_symmetric_pivot(const crl_report *report, double size,
                                               int is_negative) {
    uint8_t kind = crl_kind_of_pivot(size, report->tiny_pivot, report->small_pivot);
    return kind | (is_negative && kind < CRL_REPLACED_PIVOT ? CRL_IS_NEGATIVE_PIVOT : 0);
}

/* The principal square root. */
CRL_SHARED crl_number crl_number_root(crl_number a) {
    double larger = sqrt((crl_number_abs(a) + fabs(a.re)) / 2);
    double other = a.im / (2 * larger);
    return a.re >= 0 ? crl_number_of(larger, other)
                     : crl_number_of(fabs(other), copysign(larger, a.im));
}

#endif
