/* The multilevel search for a vertex separator. */
#ifndef CRL_MULTILEVEL_H
#define CRL_MULTILEVEL_H

#include "separator.h"

/* Fills in `separator`, which has its arrays. `share` is the graph's part of the whole dissection,
 * in (0, 1]: the top separators decide most of the flops, and get the most effort. */
CRL_INTERNAL int crl_multilevel_separator(const crl_worker *worker, const crl_subgraph *graph,
                                          double share, uint64_t seed, crl_separator *separator);

#endif
