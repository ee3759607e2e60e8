/* Column approximate minimum degree ordering (Davis, Gilbert, Larimore and Ng, 2004). */
#ifndef CRL_COLAMD_H
#define CRL_COLAMD_H

#include "graph.h"

/* Orders the columns of A to keep the Cholesky factor of A'A sparse, without forming A'A.
 * order[k] becomes the column to eliminate k-th, and `entries` those of that factor, the diagonal
 * included. Fails only for lack of memory. */
CRL_INTERNAL caracal_status crl_colamd(const crl_memory *mem, const crl_pattern *rows,
                                       int32_t *order, int64_t *entries);

#endif
