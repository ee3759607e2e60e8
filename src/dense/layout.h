/* Where the dense LU keeps things on each device. Every device has the same offsets. */
#ifndef CRL_DENSE_LAYOUT_H
#define CRL_DENSE_LAYOUT_H

#include "lines.h"

enum {
    CRL_DENSE_FACTORS,    /* the device's part. A panel's exchanges skip the columns before it. */
    CRL_DENSE_ORIGINAL,   /* the same part of A, for residuals */
    CRL_DENSE_PANELS,     /* those on their way between devices */
    CRL_DENSE_ROW_BUFFER, /* a block of rows, on its way to become U's */
    CRL_DENSE_MOVES,      /* one for each pivot of the whole matrix */
    CRL_DENSE_SUMS,       /* of A's rows; without a check, complete only in the first grid column */
    CRL_DENSE_VECTORS,
    CRL_DENSE_WORKSPACE, /* the kernels' */
    CRL_DENSE_BUFFERS
};

/* The right-hand sides that a solve takes at a time. */
enum { CRL_DENSE_WIDTH = 256 };

/* The local arrays of CRL_DENSE_VECTORS. One that is by columns has the rows that the device's part
 * of A multiplies. */
enum {
    CRL_DENSE_B,
    CRL_DENSE_X,
    CRL_DENSE_R, /* what a sweep solves for, and then its result; or the first pass's residual */
    CRL_DENSE_X_BY_COLUMNS,
    CRL_DENSE_VECTOR_ROW_BUFFER,
    CRL_DENSE_PEAKS,
    CRL_DENSE_Z_BY_COLUMNS, /* this and the later ones serve only the columns that are in doubt */
    CRL_DENSE_PROBE,
    CRL_DENSE_PROBE_BY_COLUMNS,
    CRL_DENSE_SINGULAR_ROWS,
    CRL_DENSE_LINES,
    CRL_DENSE_EXAMINER,
    CRL_DENSE_VECTOR_ARRAYS
};

/* There are peaks of B, X and R, and of what rounding does not explain of R. */
enum { CRL_DENSE_UNEXPLAINED = CRL_DENSE_R + 1, CRL_DENSE_MEASURED };

typedef struct crl_dense_layout {
    crl_grid grid;
    int32_t n;
    int32_t block;
    int32_t type;
    int32_t is_checked; /* it keeps A, and measures residuals */
} crl_dense_layout;

/* A matrix by columns in one of a device's buffers. */
typedef struct crl_local_array {
    int32_t buffer;
    int64_t offset; /* in bytes */
    int64_t ld;
} crl_local_array;

static inline int32_t crl_dense_devices(const crl_dense_layout *layout) {
    return layout->grid.rows * layout->grid.cols;
}

static inline int32_t crl_dense_blocks(const crl_dense_layout *layout) {
    return CRL_CEIL_DIV(layout->n, layout->block);
}

static inline int32_t crl_dense_block_size(const crl_dense_layout *layout, int32_t k) {
    return CRL_MIN(layout->block, layout->n - k * layout->block);
}

static inline crl_cyclic crl_dense_row_axis(const crl_dense_layout *layout, int32_t device) {
    crl_cyclic axis = {layout->block, layout->grid.rows, device / layout->grid.cols};
    return axis;
}

static inline crl_cyclic crl_dense_col_axis(const crl_dense_layout *layout, int32_t device) {
    CRL_ASSERT(layout->grid.cols > 0);
    crl_cyclic axis = {layout->block, layout->grid.cols, device % layout->grid.cols};
    return axis;
}

/* A device's rows or columns before those of block k, which may be past the end, and from it on. */
static inline int32_t crl_rows_before(const crl_dense_layout *layout, int32_t device, int32_t k) {
    int64_t end = CRL_MIN((int64_t)k * layout->block, layout->n);
    return (int32_t)crl_cyclic_count(crl_dense_row_axis(layout, device), end);
}

static inline int32_t crl_cols_before(const crl_dense_layout *layout, int32_t device, int32_t k) {
    int64_t end = CRL_MIN((int64_t)k * layout->block, layout->n);
    return (int32_t)crl_cyclic_count(crl_dense_col_axis(layout, device), end);
}

static inline int32_t crl_rows_from(const crl_dense_layout *layout, int32_t device, int32_t k) {
    return crl_rows_before(layout, device, INT32_MAX) - crl_rows_before(layout, device, k);
}

static inline int32_t crl_cols_from(const crl_dense_layout *layout, int32_t device, int32_t k) {
    return crl_cols_before(layout, device, INT32_MAX) - crl_cols_before(layout, device, k);
}

/* The part of an array of values from that entry on. */
CRL_INTERNAL crl_local_array crl_array_from(const crl_dense_layout *layout, crl_local_array array,
                                            int64_t row, int64_t col);
CRL_INTERNAL crl_local_array crl_buffer_array(const crl_dense_layout *layout, int buffer);
/* A's entries, as they are before a factorization. */
CRL_INTERNAL crl_local_array crl_given_array(const crl_dense_layout *layout);
CRL_INTERNAL crl_local_array crl_moves_array(const crl_dense_layout *layout, int32_t k);
CRL_INTERNAL crl_local_array crl_vector_array(const crl_dense_layout *layout, int vector);
/* Of a measured vector, where `width` columns are in use. */
CRL_INTERNAL crl_local_array crl_peaks_array(const crl_dense_layout *layout, int vector,
                                             int32_t width);
/* A device's rows of panel k, packed for sending: where that device has them, and where the device
 * that factors the panel does. */
CRL_INTERNAL crl_local_array crl_packed_array(const crl_dense_layout *layout, int32_t device,
                                              int32_t k);
CRL_INTERNAL crl_local_array crl_staged_array(const crl_dense_layout *layout, int32_t device,
                                              int32_t k);
/* Where a panel's rows from several devices are stacked. */
CRL_INTERNAL crl_local_array crl_stacked_array(const crl_dense_layout *layout);

/* Of any buffer but the workspace. */
CRL_INTERNAL int64_t crl_dense_buffer_bytes(const crl_dense_layout *layout, int32_t device,
                                            int buffer);

#endif
