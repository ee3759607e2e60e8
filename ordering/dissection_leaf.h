/* Orders the pieces that nested dissection does not cut any further. */
#ifndef CRL_DISSECTION_LEAF_H
#define CRL_DISSECTION_LEAF_H

#include "subgraph.h"

/* order[0 .. leaf->n) becomes the origins of the leaf's vertices, which are vertices of `whole`. */
CRL_INTERNAL int crl_order_leaf(crl_scratch *scratch, const crl_subgraph *whole,
                                const crl_subgraph *leaf, int32_t *order);

#endif
