/* A matrix in the format of a product's kernel, and what an executor does with it. */
#ifndef CRL_PRODUCT_H
#define CRL_PRODUCT_H

#include "../analysis/system.h"

enum {
    CRL_SLICE_LANES = 32,
    CRL_MOST_DEPTH = 32,   /* entries in one lane of a slice or a piece */
    CRL_STARTS_ROW = 0x80, /* in a lane's shape; the bits below count its entries */
    CRL_SHARED_DELTAS = 0  /* as a slice's delta_bytes */
};

/* A warp's part of a long row. The row's sum is that of its pieces, taken in a fixed order. */
typedef struct crl_row_piece {
    int32_t row;
    int32_t begin; /* among the entries of the sorted rows */
    int32_t end;
    int32_t first; /* of the row's pieces */
    int32_t count;
} crl_row_piece;

/* A warp's work in CoAdELL: consecutive rows, or a piece. A row takes as many neighbouring lanes as
 * it needs at this depth, one at least, and deals its entries out among them in turn.
 *
 * Values are stored step by step: every lane's first, then every lane's second, and so on. A lane
 * that has ended is left out, so there is no padding. Each value after a lane's first has a delta,
 * its column less the lane's one before, and deltas are stored in the same order. Where all lanes
 * have the same deltas, as inside a grid, they are stored once, in 32 bits each. */
typedef struct crl_slice {
    int32_t first_row;
    int32_t first_value;
    int32_t first_word; /* of its deltas */
    uint8_t rows;
    uint8_t depth;
    uint8_t widest;      /* the most lanes that one row has */
    uint8_t delta_bytes; /* 1, 2, 4 or CRL_SHARED_DELTAS */
} crl_slice;

typedef struct crl_slices {
    int32_t count;
    int32_t words;
    crl_slice *slice;   /* the pieces come first, in their order */
    uint8_t *shape;     /* [count * CRL_SLICE_LANES] */
    int32_t *first_col; /* likewise */
    uint32_t *deltas;   /* [words + 1], since a lane that has ended reads on */
} crl_slices;

typedef struct crl_sparse_product {
    int32_t kernel; /* CARACAL_SPMV_COADELL, ... */
    int32_t type;
    int32_t rows;
    int32_t entries;
    crl_lines lines;   /* for LightSpMV: `start`, `index` and `long_length` only */
    crl_slices slices; /* for CoAdELL */
    int32_t pieces;
    crl_row_piece *piece;
    crl_sources sources; /* of `values`; `source` is NULL if they are in the caller's order */
    /* These exist in the executor's memory only. */
    void *values;      /* [entries + CRL_SLICE_LANES], as for the deltas */
    void *partial;     /* [pieces] their sums */
    uint32_t *counter; /* [pieces + 1] finished pieces, at a row's first; then tickets. 0 at rest */
} crl_sparse_product;

typedef struct crl_operands {
    crl_number alpha;
    crl_number beta;
    const void *x;
    void *y;
} crl_operands;

/* The context is an open crl_executor's, and arrays are in its memory. Work is enqueued in order,
 * and `finish` reports the first that failed. */
typedef struct crl_multiplier {
    void (*update)(void *context, const crl_sparse_product *product, const void *values);
    void (*multiply)(void *context, const crl_sparse_product *product,
                     const crl_operands *operands);
    caracal_status (*finish)(void *context, int waits, crl_message *message);
} crl_multiplier;

CRL_SHARED int crl_lane_length(uint8_t shape) {
    return shape & (CRL_STARTS_ROW - 1);
}

/* `place` counts the slice's deltas before this one. */
static inline int32_t crl_get_delta(const void *deltas, int bytes, int step, int32_t place) {
    switch (bytes) {
    case CRL_SHARED_DELTAS:
        return (int32_t)((const uint32_t *)deltas)[step - 1];
    case 1:
        return ((const uint8_t *)deltas)[place];
    case 2:
        return ((const uint16_t *)deltas)[place];
    default:
        return (int32_t)((const uint32_t *)deltas)[place];
    }
}

/* How many lanes share a usual line of CSR: enough to leave about four entries to each. */
CRL_SHARED int crl_lanes_a_line(int32_t lines, int32_t entries) {
    int lanes = 1;
    while (lanes < CRL_SLICE_LANES && (int64_t)lanes * 4 * lines < entries) {
        lanes *= 2;
    }
    return lanes;
}

#ifdef __cplusplus
extern "C" {
#endif
const crl_multiplier *crl_cuda_multiplier(void);
#ifdef __cplusplus
}
#endif

#endif
