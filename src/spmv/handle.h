/* The handle of sparse products, and what the files behind its public calls share. */
#ifndef CRL_SPMV_HANDLE_H
#define CRL_SPMV_HANDLE_H

#include "../context/context.h"
#include "../plan/pool.h"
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

/* ---- convert.c: choosing the kernel, and bringing a pattern to its format, on the host ---- */

/* The product may borrow the input's columns. Free it in any case. */
CRL_INTERNAL caracal_status crl_convert_input(const crl_memory *mem, const crl_input *input,
                                              int kernel, int type, int for_gpu,
                                              crl_sparse_product *product);
CRL_INTERNAL void crl_product_free(const crl_memory *mem, crl_sparse_product *product);

/* What one product reads of the matrix. */
CRL_INTERNAL int64_t crl_product_bytes(const crl_sparse_product *product);

/* ---- slices.c ---- */

/* Makes a slice of each of the product's pieces, and cuts the other rows into slices. */
CRL_INTERNAL caracal_status crl_cut_slices(const crl_memory *mem, const crl_pattern *rows,
                                           int depth_limit, crl_sparse_product *product);

/* Gives each slice its narrowest deltas, and writes them. Leaves each stored value's entry of the
 * pattern in sources.source. */
CRL_INTERNAL caracal_status crl_code_slices(const crl_memory *mem, const crl_input *input,
                                            crl_sparse_product *product);

/* ---- multiply.c ---- */

CRL_INTERNAL const crl_multiplier *crl_cpu_multiplier(void);

#endif
