/* One step of coarsening, for the multilevel search for a separator. */
#ifndef CRL_COARSENING_H
#define CRL_COARSENING_H

#include "subgraph.h"

/* Merges the vertices of `fine` in groups of about three, none heavier than `heaviest` unless it is
 * a single vertex. group[v] becomes the vertex of `coarse` that holds v. The arrays of `coarse` are
 * left on the worker's scratch. */
CRL_INTERNAL int crl_coarsen(const crl_worker *worker, const crl_subgraph *fine, int32_t heaviest,
                             uint32_t seed, int32_t *group, crl_subgraph *coarse);

#endif
