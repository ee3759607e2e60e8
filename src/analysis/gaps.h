/* A quick proof that the gaps in a diagonal hide no structural singularity. */
#ifndef CRL_GAPS_H
#define CRL_GAPS_H

#include "../../ordering/graph.h"

/* Looks for a perfect matching, whatever the values, starting from the diagonal. It ends up in
 * row_of_col. CARACAL_INACCURATE nearly always means that there is none, but proves nothing: the
 * search may have taken too long. The rows are sorted. */
CRL_INTERNAL caracal_status crl_gaps_pair_up(const crl_memory *mem, const crl_pattern *rows,
                                             int32_t *row_of_col);

#endif
