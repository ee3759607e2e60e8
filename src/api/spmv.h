/* ---- Sparse products: y = alpha A x + beta y ---- */

/* LightSpMV works on plain CSR, and hands rows to groups of lanes or to whole warps as they come
 * free. CoAdELL converts the matrix to slices with short indices. The default goes by its rows. */
enum {
    CARACAL_SPMV_AUTO,
    CARACAL_SPMV_LIGHT_VECTOR,
    CARACAL_SPMV_LIGHT_WARP,
    CARACAL_SPMV_COADELL
};

typedef struct caracal_spmv caracal_spmv;

/* Like caracal_create. The options that count are backend, threads, memory, stream and the
 * allocators. The default backend is the GPU, if there is one. */
CARACAL_API caracal_spmv *caracal_spmv_create(const caracal_options *options);
/* Waits for the pending products, and frees the handle. */
CARACAL_API void caracal_spmv_destroy(caracal_spmv *p);

/* Copies A, which may be rectangular, into the format of a kernel: CARACAL_SPMV_AUTO, ... This
 * fixes the pattern and the value type. Without values, products need an update first. */
CARACAL_API caracal_status caracal_spmv_analyze(caracal_spmv *p, const caracal_matrix *A,
                                                int kernel);

/* On the GPU and with arrays on the device, the next four calls only enqueue work on the stream.
 * They allocate nothing, borrow their arrays until it has run, and can be captured in a CUDA graph.
 * With any other arrays they block. A view is one packed column of the matrix's type. */

/* Copies new values, which follow the order of A's entries. */
CARACAL_API caracal_status caracal_spmv_update(caracal_spmv *p, const double *values);
CARACAL_API caracal_status caracal_spmv_update_view(caracal_spmv *p, const caracal_dense *values);

/* x and y must not overlap. If beta is 0, y is not read. */
CARACAL_API caracal_status caracal_spmv_multiply(caracal_spmv *p, double alpha, const double *x,
                                                 double beta, double *y);
/* alpha and beta each point to one value of the matrix's type, on the host. */
CARACAL_API caracal_status caracal_spmv_multiply_view(caracal_spmv *p, const void *alpha,
                                                      const caracal_dense *x, const void *beta,
                                                      const caracal_dense *y);

/* The outcome of the last call in words. It lasts until the next call. */
CARACAL_API const char *caracal_spmv_message(const caracal_spmv *p);
/* The kernel in use, or CARACAL_SPMV_AUTO without an analysis. */
CARACAL_API int caracal_spmv_kernel(const caracal_spmv *p);
/* The values, indices and headers that a product reads, over the entries; 0 if there are none. */
CARACAL_API double caracal_spmv_bytes_per_entry(const caracal_spmv *p);
