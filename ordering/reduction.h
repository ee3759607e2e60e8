/* Shrinks a graph before it is dissected. */
#ifndef CRL_REDUCTION_H
#define CRL_REDUCTION_H

#include "graph.h"
#include "subgraph.h"

typedef struct crl_reduction {
    crl_subgraph core;   /* what is left to dissect; each vertex is its own origin */
    int32_t *leader;     /* the first of the input's vertices behind each of the core's */
    int32_t *next_twin;  /* after each of the input's vertices, or -1 */
    int32_t core_offset; /* how many vertices are ordered before the core */
} crl_reduction;

/* Puts vertices with at most one neighbour at the start of `order` and dense ones at its end, and
 * merges identical ones. A scattered numbering is replaced by a local one. The reduction's arrays
 * are left on the worker's scratch. */
CRL_INTERNAL int crl_reduce(const crl_worker *worker, const crl_graph *graph,
                            crl_reduction *reduction, int32_t *order);

/* Completes `order` from an order of the core. */
CRL_INTERNAL void crl_reduction_expand(const crl_reduction *reduction, const int32_t *core_order,
                                       int32_t *order);

#endif
