/* The strongly connected components of a matched matrix (Tarjan, 1972). They are the diagonal
 * blocks of its block triangular form (Duff and Reid, 1978). */
#ifndef CRL_COMPONENTS_H
#define CRL_COMPONENTS_H

#include "graph.h"

/* Column j depends on the columns of row row_of_col[j]. component[j] becomes the number of its
 * component, which depends only on lower ones. Returns how many there are, or -1 without memory. */
CRL_INTERNAL int32_t crl_strong_components(const crl_memory *mem, const crl_pattern *rows,
                                           const int32_t *row_of_col, int32_t *component);

#endif
