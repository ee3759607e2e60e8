/* A quick proof that the gaps in a diagonal hide no structural singularity. */
#ifndef CRL_GAPS_H
#define CRL_GAPS_H

#include "../../ordering/graph.h"

/* Whether each row i without a diagonal entry can be given its own row j with one, such that (i, j)
 * and (j, i) are stored. Exchanging those pairs fills the diagonal. A saddle-point matrix seldom
 * needs more, but 0 proves nothing. The rows are sorted, and `scratch` has room for n. */
CRL_INTERNAL int crl_gaps_pair_up(const crl_pattern *rows, int32_t *scratch);

#endif
