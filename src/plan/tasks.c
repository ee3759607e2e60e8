/* The tasks of a tiled front. */
#include "tasks.h"

CRL_INTERNAL crl_range crl_block_column(const crl_front *front, int32_t index) {
    crl_range cols;
    cols.first = CRL_MIN(index * front->width, front->pivots);
    cols.end = CRL_MIN(cols.first + front->width, front->pivots);
    return cols;
}

static int32_t crl_first_update_row(const crl_front *front) {
    return crl_stored_row(front, front->pivots);
}

static crl_update_task crl_new_update_task(const crl_front *front, int32_t f, int start) {
    crl_update_task task;
    memset(&task, 0, sizeof task);
    task.front = f;
    task.start = start;
    task.first_child = front->first_child;
    task.children = front->children;
    return task;
}

/* Aims the task at one side of `cols`, from a stored row to just before another. */
static void crl_aim_at_panel(const crl_front *front, int side, crl_range cols, int32_t row,
                             int32_t end_row, crl_update_task *task) {
    task->target = crl_panel_offset(front, side, row, cols.first);
    task->target_ld = crl_panel_ld(front, cols.first);
    task->rows = end_row - row;
    task->cols = cols.end - cols.first;
}

CRL_INTERNAL void crl_take_operands(const crl_front *front, int sides, int side, crl_range done,
                                    int32_t row, crl_update_task *task) {
    task->left = crl_panel_offset(front, side, row, done.first);
    task->right = crl_panel_offset(front, sides - 1 - side, row, done.first);
    task->diagonal = crl_diagonal_offset(front, done.first);
    task->source_ld = crl_panel_ld(front, done.first);
    task->depth = done.end - done.first;
}

CRL_INTERNAL crl_update_task crl_assembly_task(const crl_front *front, int32_t f, int32_t n,
                                               int side, crl_range cols, int of_pivot_rows) {
    int32_t update_row = crl_first_update_row(front);
    crl_update_task task =
        crl_new_update_task(front, f, side == CRL_L ? CRL_ASSEMBLE_L : CRL_ASSEMBLE_U);
    task.first_arrowhead = side * n + front->first_pivot + cols.first;
    task.col_position = cols.first;
    task.col_cut = cols.first / CRL_TILE;
    if (of_pivot_rows) {
        crl_aim_at_panel(front, side, cols, cols.first, update_row, &task);
        task.row_position = task.col_position;
        task.row_cut = task.col_cut;
        task.end_position = front->pivots;
    } else {
        crl_aim_at_panel(front, side, cols, update_row, update_row + front->updates, &task);
        task.row_position = front->pivots;
        task.row_cut = CRL_CEIL_DIV(front->pivots, CRL_TILE);
        task.end_position = front->pivots + front->updates;
    }
    return task;
}

CRL_INTERNAL crl_panel_task crl_diagonal_task(const crl_front *front, int32_t f, int sides,
                                              int32_t col) {
    crl_panel_task task;
    memset(&task, 0, sizeof task);
    task.front = f;
    task.pivots = CRL_MIN(front->pivots - col, CRL_BLOCK);
    task.first_pivot = front->first_pivot + col;
    task.earlier = sides == 1 && col % front->width > 0 ? CRL_BLOCK : 0;
    int32_t first_below = crl_stored_row(front, col + task.pivots);
    task.rows = crl_first_update_row(front) + front->updates - first_below;
    task.diagonal = crl_panel_offset(front, CRL_L, col, col);
    task.below = crl_panel_offset(front, CRL_L, first_below, col);
    task.ld = crl_panel_ld(front, col);
    task.inverse = crl_inverse_offset(front, CRL_L, col);
    task.side_step = sides == 1 ? crl_diagonal_offset(front, col) - task.inverse : front->side_step;
    return task;
}

CRL_INTERNAL crl_update_task crl_panel_update_task(const crl_front *front, int32_t f, int sides,
                                                   int side, crl_range done, crl_range cols) {
    crl_update_task task = crl_new_update_task(front, f, CRL_KEEP_PANEL);
    crl_aim_at_panel(front, side, cols, cols.first, crl_first_update_row(front) + front->updates,
                     &task);
    crl_take_operands(front, sides, side, done, cols.first, &task);
    task.is_lower = 1;
    return task;
}

CRL_INTERNAL crl_update_task crl_schur_task(const crl_front *front, int32_t f, int sides,
                                            const crl_front *source, crl_range done, crl_range cols,
                                            int assembles) {
    crl_update_task task =
        crl_new_update_task(front, f, assembles ? CRL_ASSEMBLE_UPDATE : CRL_KEEP_UPDATE);
    task.is_lower = sides == 1;
    int32_t row = task.is_lower ? cols.first : 0;
    task.target =
        front->update + crl_update_offset(front->update_ld, front->update_mask, row, cols.first);
    task.target_ld = front->update_ld - (cols.first & front->update_mask);
    task.rows = front->updates - row;
    task.cols = cols.end - cols.first;
    task.row_position = front->pivots + row;
    task.col_position = front->pivots + cols.first;
    task.row_cut = CRL_CEIL_DIV(front->pivots, CRL_TILE) + row / CRL_TILE;
    task.col_cut = CRL_CEIL_DIV(front->pivots, CRL_TILE) + cols.first / CRL_TILE;
    task.end_position = front->pivots + front->updates;
    if (done.first < done.end) {
        crl_take_operands(source, sides, CRL_L, done, crl_first_update_row(front) + row, &task);
        task.right += cols.first - row;
    }
    return task;
}
