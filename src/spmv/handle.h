/* The handle of sparse products. */
#ifndef CRL_SPMV_HANDLE_H
#define CRL_SPMV_HANDLE_H

#include "../context/context.h"
#include "product.h"

/* What an analysis leaves. Its arrays are the context's buffers. */
typedef struct crl_spmv_state {
    int is_analyzed;
    int has_values;
    int32_t cols;
    int32_t given_entries;
    const crl_multiplier *multiplier;
    crl_sparse_product product;
    /* The caller's arrays, when they are in the other memory. Made when first needed. */
    void *staged_values;
    void *staged_x;
    void *staged_y;
} crl_spmv_state;

struct caracal_spmv {
    crl_context context;
    crl_spmv_state state;
};

#endif
