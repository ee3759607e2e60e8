/* Approximate minimum degree ordering (Amestoy, Davis and Duff, 1996). */
#ifndef CRL_AMD_H
#define CRL_AMD_H

#include "graph.h"
#include "scratch.h"

/* order[k], for k in [0, n), becomes the vertex to eliminate k-th. Dense vertices go last.
 * Fails only for lack of memory. */
CRL_INTERNAL caracal_status crl_amd(const crl_memory *mem, const crl_graph *graph, int32_t *order);

/* Orders only the vertices [0, interior), into order[0 .. interior). The others are a halo: they
 * count in degrees but are eliminated later, by someone else. A halo vertex lists only its interior
 * neighbours. weight[v] is how many unknowns v stands for; NULL means one each. Returns whether
 * memory sufficed, and leaves its arrays on the scratch. */
CRL_INTERNAL int crl_amd_with_halo(crl_scratch *scratch, const crl_graph *graph,
                                   const int32_t *weight, int32_t interior, int32_t *order);

/* An estimate of how often AMD would read each entry of the graph. Many hubs that are not quite
 * dense make that large. */
CRL_INTERNAL double crl_amd_readings_an_entry(const crl_graph *graph);

#endif
