/* A quick proof that the gaps in a diagonal hide no structural singularity. */
#ifndef CRL_GAPS_H
#define CRL_GAPS_H

#include "../../ordering/graph.h"

/* Looks for a perfect matching, whatever the values, starting from the diagonal. Returns 1 if it
 * found one, which is then in row_of_col. The result 0 nearly always means that there is none, but
 * proves nothing: memory may be lacking, or the search may have taken too long. The rows are
 * sorted. */
CRL_INTERNAL int crl_gaps_pair_up(const crl_memory *mem, const crl_pattern *rows,
                                  int32_t *row_of_col);

#endif
