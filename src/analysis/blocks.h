/* The block triangular form. In pivot order the matrix is block lower triangular, in three parts:
 * small blocks, the core, and small blocks again.
 *
 * A small block is one front without update rows. The core has all larger blocks, and the small
 * ones that lie between two of those; it is ordered and factored like any matrix. An entry that
 * couples two blocks is not factored at all, so it causes no fill. A solve subtracts it from the
 * right-hand side, a level of blocks at a time. */
#ifndef CRL_BLOCKS_H
#define CRL_BLOCKS_H

#include "../input/input.h"
#include "order.h"

/* All zero where the form is not used. */
typedef struct crl_blocks {
    int32_t count;        /* the core counts as one */
    int32_t *of_col;      /* [n] blocks are numbered in pivot order */
    int32_t *first_pivot; /* [count + 1] */
    int32_t levels;       /* the blocks of one level do not depend on each other */
    int32_t *level_start; /* [levels + 1] in pivots */
    int32_t core;         /* its block and its level, which it has to itself. It may be empty. */
    int32_t core_level;
    int64_t couplings;
    int64_t longest_lines; /* the most couplings of a row or column of each level, summed */
} crl_blocks;

/* Leaves them zero if the core would be the whole matrix. Free them even after a failure. */
CRL_INTERNAL caracal_status crl_find_blocks(const crl_memory *mem, const crl_pattern *rows,
                                            const int32_t *row_of_col, crl_blocks *blocks);
CRL_INTERNAL void crl_blocks_free(const crl_memory *mem, crl_blocks *blocks);

static inline int32_t crl_core_order(const crl_blocks *blocks) {
    return blocks->count > 0
               ? blocks->first_pivot[blocks->core + 1] - blocks->first_pivot[blocks->core]
               : 0;
}

/* ---- block_order.c ---- */

/* crl_matched_graph without the couplings, if there are blocks. */
CRL_INTERNAL caracal_status crl_block_graph(const crl_memory *mem, const crl_input *input,
                                            const int32_t *row_of_col, const crl_blocks *blocks,
                                            crl_graph *graph);
/* The same from the graph of the whole matrix. */
CRL_INTERNAL caracal_status crl_cut_couplings(const crl_memory *mem, const crl_graph *whole,
                                              const crl_blocks *blocks, crl_graph *graph);
CRL_INTERNAL int64_t crl_entries_of_small_blocks(const crl_blocks *blocks);
/* crl_order for that graph. The outcome's time includes that of the small blocks. */
CRL_INTERNAL caracal_status crl_order_blocks(const crl_memory *mem, const crl_pattern *rows,
                                             const crl_graph *graph, const crl_blocks *blocks,
                                             const crl_order_request *request,
                                             crl_order_outcome *outcome);
/* The time that is predicted for all but the core. */
CRL_INTERNAL double crl_seconds_of_small_blocks(const crl_blocks *blocks, int for_gpu);

#endif
