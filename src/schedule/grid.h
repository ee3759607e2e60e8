/* Dealing blocks out to a P x Q grid of devices, block-cyclic. Sparse fronts use 1 x Q grids. */
#ifndef CRL_GRID_H
#define CRL_GRID_H

#include "../base/base.h"

/* Its devices are numbered by rows, from `first`. */
typedef struct crl_grid {
    int32_t rows;
    int32_t cols;
    int32_t first;
} crl_grid;

static inline int32_t crl_grid_owner(const crl_grid *grid, int64_t block_row, int64_t block_col) {
    return grid->first + (int32_t)(block_row % grid->rows * grid->cols + block_col % grid->cols);
}

/* A panel goes round its row of the grid from one device to the next, so that the next owner has it
 * first, and no link carries it twice. */
static inline int32_t crl_grid_right_of(const crl_grid *grid, int32_t device) {
    int32_t index = device - grid->first;
    return crl_grid_owner(grid, index / grid->cols, index % grid->cols + 1);
}

#endif
