/* Dealing blocks out to a P x Q grid of devices, block-cyclic. */
#ifndef CRL_GRID_H
#define CRL_GRID_H

#include "../base/base.h"
#include "../base/types.h"

/* Its devices are numbered by rows. */
typedef struct crl_grid {
    int32_t rows;
    int32_t cols;
} crl_grid;

static inline int32_t crl_grid_owner(const crl_grid *grid, int64_t block_row, int64_t block_col) {
    return (int32_t)(block_row % grid->rows * grid->cols + block_col % grid->cols);
}

/* One of a matrix's two axes, as a row or a column of the grid sees it. */
typedef struct crl_cyclic {
    int32_t block;
    int32_t parts;
    int32_t part;
} crl_cyclic;

/* How many of the indices below `end` the part has. */
static inline int64_t crl_cyclic_count(crl_cyclic axis, int64_t end) {
    int64_t round = (int64_t)axis.block * axis.parts;
    int64_t in_last_round = end % round - (int64_t)axis.block * axis.part;
    return end / round * axis.block + CRL_MAX(CRL_MIN(in_last_round, axis.block), 0);
}

/* The index along the whole axis of the part's index `local`. */
CRL_SHARED int64_t crl_cyclic_index(crl_cyclic axis, int64_t local) {
    return (local / axis.block * axis.parts + axis.part) * axis.block + local % axis.block;
}

/* A panel goes round its row of the grid from one device to the next, so that the next owner has it
 * first, and no link carries it twice. */
static inline int32_t crl_grid_right_of(const crl_grid *grid, int32_t device) {
    return crl_grid_owner(grid, device / grid->cols, device % grid->cols + 1);
}

#endif
