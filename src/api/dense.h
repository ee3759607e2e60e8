/* ---- Dense LU with partial pivoting, on a grid of devices ----
 *
 *     caracal_dense_lu *lu = caracal_dense_create(NULL);
 *     caracal_distribution d = {n};
 *     caracal_dense_analyze(lu, CARACAL_DOUBLE, &d);     once a size
 *     caracal_dense_factor(lu, &A);                      once a matrix
 *     caracal_dense_solve(lu, &B, &X);
 *     caracal_dense_destroy(lu);
 *
 * Its views are by columns: row_stride is 0 or 1. In one process they show whole matrices. With a
 * communicator every rank makes every call, and all get the same status. A rank's A then has its
 * own rows and columns, and its B and X have its own rows and all columns. All calls block. */

/* Block (i, j) of the matrix belongs to the device or rank with the number
 * (i % grid_rows) * grid_cols + j % grid_cols, which keeps its rows and columns in their order. */
typedef struct caracal_distribution {
    int64_t n;         /* the matrix is n x n */
    int32_t block;     /* the rows and the columns of a block; at most 2,048 */
    int32_t grid_rows; /* times grid_cols is the number of devices or ranks */
    int32_t grid_cols;
    int32_t reserved[11];
} caracal_distribution;

/* The size of a rank's part, and where its row i and its column j lie in the whole matrix.
 * They give -1 where the distribution has a field left open, or no such rank. */
CARACAL_API int64_t caracal_local_rows(const caracal_distribution *d, int rank);
CARACAL_API int64_t caracal_local_cols(const caracal_distribution *d, int rank);
CARACAL_API int64_t caracal_global_row(const caracal_distribution *d, int rank, int64_t i);
CARACAL_API int64_t caracal_global_col(const caracal_distribution *d, int rank, int64_t j);

typedef struct caracal_dense_lu caracal_dense_lu;

/* Like caracal_create. The options that apply are backend, threads, check, memory, tolerance,
 * stream, the allocators, memory_limit, the devices, communicator and timeout. */
CARACAL_API caracal_dense_lu *caracal_dense_create(const caracal_options *options);
CARACAL_API void caracal_dense_destroy(caracal_dense_lu *lu);

/* Plans for matrices of one size and value type, and takes their memory. Where d's block, grid_rows
 * or grid_cols is 0, it is set to what the performance model finds quickest. */
CARACAL_API caracal_status caracal_dense_analyze(caracal_dense_lu *lu, int type,
                                                 caracal_distribution *d);
/* Copies A and factors it. After a failure, solving fails until a factorization succeeds. */
CARACAL_API caracal_status caracal_dense_factor(caracal_dense_lu *lu, const caracal_dense *A);
/* Solves A X = B, and refines and judges X as caracal_solve does. X may be B.
 * Of the ranks in one row of the grid, the first gives B's values and all get X's. */
CARACAL_API caracal_status caracal_dense_solve(caracal_dense_lu *lu, const caracal_dense *B,
                                               const caracal_dense *X);

/* The outcome of the last call in words. It lasts until the next call. */
CARACAL_API const char *caracal_dense_message(const caracal_dense_lu *lu);
/* A result by name, or NaN: "backward_error", "refinement_steps", "failed_index",
 * "peak_device_bytes", and for a factorization on H100s with NVLink "predicted_ms",
 * "predicted_speedup" over one of them, and "predicted_bytes_sent" between them. */
CARACAL_API double caracal_dense_get(const caracal_dense_lu *lu, const char *name);
