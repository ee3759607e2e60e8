/* Pairs of unknowns that are pivots together, for saddle-point matrices (Duff and Pralet, 2005).
 *
 * Permuting rows by a matching destroys a symmetric pattern, which can triple the fill. Instead,
 * each unknown with a weak diagonal is paired with a neighbour that the matching links it to. The
 * pair is ordered as one vertex, so that its 2 x 2 block stays on the diagonal. */
#ifndef CRL_PAIRING_H
#define CRL_PAIRING_H

#include "matching.h"

/* Splits the cycles of the matrix's matching into pairs and singles: partner[v] becomes the other
 * of v's pair, or v itself. A diagonal entry is weak if it scales to less than `threshold`. Every
 * pair has a weak member, and entries that are not zero in both directions. Fails only for lack of
 * memory. */
CRL_INTERNAL caracal_status crl_pair_pivots(const crl_memory *mem, const crl_pattern *rows,
                                            const double *magnitude, const crl_matching *matching,
                                            double threshold, int32_t *partner);

/* A graph in which each pair is one vertex. */
typedef struct crl_paired_graph {
    crl_graph graph;
    int32_t *first;  /* for each of its vertices, the lower of the original ones */
    int32_t *weight; /* and how many those are, as crl_amd_with_halo takes it */
} crl_paired_graph;

/* Fails only for lack of memory. `paired` may be freed either way. */
CRL_INTERNAL caracal_status crl_pair_graph(const crl_memory *mem, const crl_graph *graph,
                                           const int32_t *partner, crl_paired_graph *paired);
CRL_INTERNAL void crl_paired_graph_free(const crl_memory *mem, crl_paired_graph *paired);

/* Turns an order of the paired graph into one of the original, with partners side by side. */
CRL_INTERNAL void crl_pair_expand(const crl_paired_graph *paired, const int32_t *partner,
                                  const int32_t *paired_order, int32_t *order);

#endif
