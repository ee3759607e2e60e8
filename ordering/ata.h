/* The size of the Cholesky factor of A'A, which bounds L and U under any row pivoting (George and
 * Ng, 1985). It is what a column ordering tries to make small. */
#ifndef CRL_ATA_H
#define CRL_ATA_H

#include "graph.h"

/* Counts its entries, the diagonal included, when order[k] is the k-th column. Takes near-linear
 * time, and never forms A'A. Fails only for lack of memory. */
CRL_INTERNAL caracal_status crl_ata_cholesky_entries(const crl_memory *mem, const crl_pattern *rows,
                                                     const int32_t *order, int64_t *entries);

#endif
