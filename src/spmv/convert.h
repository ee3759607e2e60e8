/* Choosing a product's kernel, and bringing a pattern to its format, on the host. */
#ifndef CRL_CONVERT_H
#define CRL_CONVERT_H

#include "product.h"

/* Free the product in any case. */
CRL_INTERNAL caracal_status crl_convert_input(const crl_memory *mem, const crl_input *input,
                                              int kernel, int type, int for_gpu,
                                              crl_sparse_product *product);
CRL_INTERNAL void crl_product_free(const crl_memory *mem, crl_sparse_product *product);

/* What one product reads of the matrix. */
CRL_INTERNAL int64_t crl_product_bytes(const crl_sparse_product *product);

#endif
