/* The Cholesky factor of A'A, which bounds L and U under any row pivoting (George and Ng, 1985).
 * It is what a column ordering tries to make small. */
#ifndef CRL_ATA_H
#define CRL_ATA_H

#include "elimination.h"

/* crl_eliminate for the graph of A'A, when order[k] is the k-th column. Takes near-linear time, and
 * never forms A'A. */
CRL_INTERNAL caracal_status crl_eliminate_ata(const crl_memory *mem, const crl_pattern *rows,
                                              const int32_t *order, crl_elimination *result);

#endif
