#include "spmv_methods.h"

const char *const method_names[METHOD_COUNT] = {
    "auto", "light_vector", "light_warp", "coadell", "uncompressed", "cusparse_1", "cusparse_2"};

#ifdef HAVE_CUSPARSE
#include <cusparse.h>

#include "device.h"
#include "uncompressed.h"

struct prepared {
    method method;
    const spmv_case *c;
    caracal_spmv *ours;
    cusparseHandle_t handle;
    cusparseSpMatDescr_t A;
    cusparseDnVecDescr_t x;
    cusparseDnVecDescr_t y;
    void *d_buffer;
};

/* alpha = 1 and beta = 0, in the case's type. */
static const void *scalar(const prepared *p, int value) {
    static const double doubles[] = {0, 1};
    static const float floats[] = {0, 1};
    return p->c->type == CARACAL_DOUBLE ? (const void *)&doubles[value] : &floats[value];
}

static bool prepare_ours(prepared *p, failure *why) {
    caracal_options options = caracal_defaults();
    options.backend = CARACAL_BACKEND_GPU;
    options.stream = p->c->stream;
    options.memory = CARACAL_MEMORY_DEVICE;
    caracal_matrix A = matrix_view(p->c->a);
    A.type = p->c->type;
    A.values = NULL;
    A.memory = CARACAL_MEMORY_HOST;
    p->ours = caracal_spmv_create(&options);
    bool is_uncompressed = p->method == METHOD_UNCOMPRESSED;
    int kernel = is_uncompressed ? CARACAL_SPMV_COADELL : (int)p->method;
    return (caracal_spmv_analyze(p->ours, &A, kernel) == CARACAL_OK &&
            (!is_uncompressed || uncompress_deltas(p->ours) == CARACAL_OK) && method_update(p)) ||
           failure_set(why, "%s", caracal_spmv_message(p->ours));
}

static cudaDataType data_type(const prepared *p) {
    return p->c->type == CARACAL_DOUBLE ? CUDA_R_64F : CUDA_R_32F;
}

/* The arguments that cuSPARSE's three calls for a product start with. */
#define PRODUCT_OF(p)                                                                              \
    (p)->handle, CUSPARSE_OPERATION_NON_TRANSPOSE, scalar(p, 1), (p)->A, (p)->x, scalar(p, 0),     \
        (p)->y, data_type(p),                                                                      \
        (p)->method == METHOD_CUSPARSE_1 ? CUSPARSE_SPMV_CSR_ALG1 : CUSPARSE_SPMV_CSR_ALG2

static bool prepare_cusparse(prepared *p, failure *why) {
    const spmv_case *c = p->c;
    size_t bytes = 0;
    bool failed = cusparseCreate(&p->handle) || cusparseSetStream(p->handle, c->stream) ||
                  cusparseCreateCsr(&p->A, c->a->rows, c->a->cols, matrix_entries(c->a),
                                    c->d_row_start, c->d_col, c->d_values, CUSPARSE_INDEX_32I,
                                    CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, data_type(p)) ||
                  cusparseCreateDnVec(&p->x, c->a->cols, c->d_x, data_type(p)) ||
                  cusparseCreateDnVec(&p->y, c->a->rows, c->d_y, data_type(p)) ||
                  cusparseSpMV_bufferSize(PRODUCT_OF(p), &bytes);
    p->d_buffer = failed ? NULL : device_alloc(bytes + 1);
    return (p->d_buffer && !cusparseSpMV_preprocess(PRODUCT_OF(p), p->d_buffer)) ||
           failure_set(why, "cuSPARSE could not prepare the product");
}

prepared *method_prepare(method m, const spmv_case *c, failure *why) {
    prepared *p = calloc(1, sizeof *p);
    if (!p) {
        failure_set(why, "out of memory");
        return NULL;
    }
    p->method = m;
    p->c = c;
    if (m < METHOD_CUSPARSE_1 ? prepare_ours(p, why) : prepare_cusparse(p, why)) {
        return p;
    }
    method_free(p);
    return NULL;
}

void method_free(prepared *p) {
    caracal_spmv_destroy(p->ours);
    if (p->handle) {
        cusparseDestroyDnVec(p->x);
        cusparseDestroyDnVec(p->y);
        cusparseDestroySpMat(p->A);
        cusparseDestroy(p->handle);
    }
    device_free(p->d_buffer);
    free(p);
}

method method_in_use(const prepared *p) {
    return p->method == METHOD_AUTO ? (method)caracal_spmv_kernel(p->ours) : p->method;
}

double method_bytes_per_entry(const prepared *p) {
    const matrix *a = p->c->a;
    double csr = (double)crl_value_bytes(p->c->type) +
                 sizeof(int) * (1 + (a->rows + 1.0) / matrix_entries(a));
    return p->ours ? caracal_spmv_bytes_per_entry(p->ours) : csr;
}

bool method_multiply(prepared *p) {
    const spmv_case *c = p->c;
    if (!p->ours) {
        return !cusparseSpMV(PRODUCT_OF(p), p->d_buffer);
    }
    caracal_dense x = caracal_columns(c->type, c->a->cols, 1, c->d_x);
    caracal_dense y = caracal_columns(c->type, c->a->rows, 1, c->d_y);
    return caracal_spmv_multiply_view(p->ours, scalar(p, 1), &x, scalar(p, 0), &y) == CARACAL_OK;
}

bool method_update(prepared *p) {
    caracal_dense values = caracal_columns(p->c->type, matrix_entries(p->c->a), 1, p->c->d_values);
    return caracal_spmv_update_view(p->ours, &values) == CARACAL_OK;
}
#endif
