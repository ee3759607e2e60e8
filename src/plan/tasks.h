/* The tasks of a tiled front. Columns are given as ranges of its pivots. A task takes its offsets
 * and children from the record `front`, and names the front by its number `f`. `sides` is the
 * plan's number of them. */
#ifndef CRL_TASKS_H
#define CRL_TASKS_H

#include "plan.h"

typedef struct crl_range {
    int32_t first;
    int32_t end;
} crl_range;

static inline int32_t crl_block_columns(const crl_front *front) {
    return CRL_CEIL_DIV(front->pivots, front->width);
}

/* The pivots of a block column; none beyond the last. */
CRL_INTERNAL crl_range crl_block_column(const crl_front *front, int32_t index);

/* Takes both operands from columns `done`, from a stored row down: `side` on the left. */
CRL_INTERNAL void crl_take_operands(const crl_front *front, int sides, int side, crl_range done,
                                    int32_t row, crl_update_task *task);

/* Assembles the pivot rows, or else the update rows, of one side of a block column. A is n x n. */
CRL_INTERNAL crl_update_task crl_assembly_task(const crl_front *front, int32_t f, int32_t n,
                                               int side, crl_range cols, int of_pivot_rows);
/* Factors the diagonal block that starts at `col`. */
CRL_INTERNAL crl_panel_task crl_diagonal_task(const crl_front *front, int32_t f, int sides,
                                              int32_t col);
/* Subtracts the finished columns `done` from later columns of one side. */
CRL_INTERNAL crl_update_task crl_panel_update_task(const crl_front *front, int32_t f, int sides,
                                                   int side, crl_range done, crl_range cols);
/* Subtracts them from some columns of the update matrix, which it may assemble on the way.
 * `source` is the record that finds the operands. */
CRL_INTERNAL crl_update_task crl_schur_task(const crl_front *front, int32_t f, int sides,
                                            const crl_front *source, crl_range done, crl_range cols,
                                            int assembles);

#endif
