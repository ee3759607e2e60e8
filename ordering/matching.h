/* Maximum-product matching of rows to columns, with scaling (Duff and Koster, 2001). */
#ifndef CRL_MATCHING_H
#define CRL_MATCHING_H

#include "graph.h"

/* Arrays of n items each, which the caller allocates. */
typedef struct crl_matching {
    int32_t *row_of_col; /* the row matched to each column */
    double *row_scale;   /* row_scale[i] |a_ij| col_scale[j] is 1 on the matching, at most 1 off */
    double *col_scale;
    int32_t unmatched_row; /* -1, or a row and a column that a largest matching leaves out */
    int32_t unmatched_col;
} crl_matching;

/* magnitude[p] is the finite absolute value of entry p. Returns
 *   CARACAL_STRUCTURALLY_SINGULAR  when the pattern has no perfect matching;
 *   CARACAL_SINGULAR               when it has one only through entries that are zero.
 * Both set the unmatched row and column, and still leave a full permutation (with the second,
 * along stored entries) and finite, positive scales.
 *
 * A diagonal that is as good as any other matching is kept. Some matchings need scales that no
 * double holds, or that go 1e100 beyond the range of the entries. There, as for a singular matrix,
 * the scales only keep all entries at most 1. The result does not depend on the threads. */
CRL_INTERNAL caracal_status crl_match(const crl_memory *mem, const crl_pattern *rows,
                                      const double *magnitude, int threads, crl_matching *matching);

#endif
