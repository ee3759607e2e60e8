/* Building the slices of CoAdELL (Maggioni and Berger-Wolf, 2014). product.h has their layout. */
#ifndef CRL_SLICES_H
#define CRL_SLICES_H

#include "product.h"

/* Makes a slice of each of the product's pieces, and cuts the other rows into slices. */
CRL_INTERNAL caracal_status crl_cut_slices(const crl_memory *mem, const crl_pattern *rows,
                                           int depth_limit, crl_sparse_product *product);

/* Gives each slice its narrowest deltas, and writes them. Leaves each stored value's entry of the
 * pattern in sources.source. */
CRL_INTERNAL caracal_status crl_code_slices(const crl_memory *mem, const crl_input *input,
                                            crl_sparse_product *product);

#endif
