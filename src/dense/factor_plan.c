/* Right-looking LU on a block-cyclic grid, with look-ahead.
 *
 * The device with a panel's diagonal block factors all of it, so a pivot search sees a whole column
 * without any sends. It stacks the rows of its own grid row first, then those of the next, and so
 * on. Moves count rows in that order. */
#include "plan.h"

/* The columns beyond the look-ahead are updated in this many groups on each device, so that one's
 * exchanges and triangle run beside another's product. */
enum { CRL_DENSE_GROUPS = 5 };

/* The device in a grid column that has the rows at that place in panel k's stack. */
static int32_t crl_stacked_device(const crl_dense_layout *layout, int32_t k, int32_t place,
                                  int32_t grid_col) {
    return crl_grid_owner(&layout->grid, k + place, grid_col);
}

/* The places that have any rows. */
static int32_t crl_stack_height(const crl_dense_layout *layout, int32_t k) {
    return CRL_MIN(layout->grid.rows, crl_dense_blocks(layout) - k);
}

/* Where a device finds its rows of panel k. */
static crl_local_array crl_panel_array(const crl_dense_layout *layout, int32_t device, int32_t k) {
    if (device % layout->grid.cols != k % layout->grid.cols) {
        return crl_packed_array(layout, device, k);
    }
    return crl_array_from(layout, crl_buffer_array(layout, CRL_DENSE_FACTORS),
                          crl_rows_before(layout, device, k), crl_cols_before(layout, device, k));
}

static void crl_copy_panel_rows(crl_dense_builder *builder, int32_t k, int32_t device, int32_t rows,
                                crl_local_array from, crl_local_array to) {
    crl_add_plain_job(builder, device, CRL_DENSE_COPY, rows,
                      crl_dense_block_size(builder->layout, k), from, to);
}

/* Moves the rows at one place of panel k into the stack, or back out of it. */
static void crl_shift_panel_rows(crl_dense_builder *builder, int32_t k, int32_t place,
                                 crl_local_array in_stack, int is_return) {
    const crl_dense_layout *layout = builder->layout;
    int32_t owner = crl_stacked_device(layout, k, 0, k);
    int32_t device = crl_stacked_device(layout, k, place, k);
    int32_t rows = crl_rows_from(layout, device, k);
    crl_local_array home = crl_panel_array(layout, device, k);
    crl_local_array packed = crl_packed_array(layout, device, k);
    crl_local_array staged = crl_staged_array(layout, device, k);
    int64_t bytes = crl_columns_bytes(builder, packed, crl_dense_block_size(layout, k));
    if (device == owner) {
        crl_copy_panel_rows(builder, k, owner, rows, is_return ? in_stack : home,
                            is_return ? home : in_stack);
    } else if (is_return) {
        crl_copy_panel_rows(builder, k, owner, rows, in_stack, staged);
        crl_add_array_send(builder, owner, staged, device, packed, bytes);
        crl_copy_panel_rows(builder, k, device, rows, packed, home);
    } else {
        crl_copy_panel_rows(builder, k, device, rows, home, packed);
        crl_add_array_send(builder, device, packed, owner, staged, bytes);
        crl_copy_panel_rows(builder, k, owner, rows, staged, in_stack);
    }
}

static void crl_shift_panel(crl_dense_builder *builder, int32_t k, int is_return) {
    const crl_dense_layout *layout = builder->layout;
    crl_local_array in_stack = crl_stacked_array(layout);
    for (int32_t place = 0; place < crl_stack_height(layout, k); place++) {
        int32_t rows = crl_rows_from(layout, crl_stacked_device(layout, k, place, k), k);
        crl_shift_panel_rows(builder, k, place, in_stack, is_return);
        in_stack = crl_array_from(layout, in_stack, rows, 0);
    }
}

static void crl_add_panel(crl_dense_builder *builder, int32_t k) {
    const crl_dense_layout *layout = builder->layout;
    int32_t owner = crl_stacked_device(layout, k, 0, k);
    int is_stacked = crl_stack_height(layout, k) > 1;
    crl_dense_job job =
        crl_job_on(CRL_DENSE_FACTOR, layout->n - k * layout->block, crl_dense_block_size(layout, k),
                   is_stacked ? crl_stacked_array(layout) : crl_panel_array(layout, owner, k));
    job.shape.first = k * layout->block;
    job.b = crl_moves_array(layout, k);
    if (is_stacked) {
        crl_shift_panel(builder, k, 0);
    }
    crl_add_job(builder, owner, &job);
    if (is_stacked) {
        crl_shift_panel(builder, k, 1);
    }
}

/* Sends the rows at one place of panel k, and its moves, to the devices of that grid row that have
 * columns left. Rows that came back from the stack are packed already. */
static void crl_pass_panel_on(crl_dense_builder *builder, int32_t k, int32_t place) {
    const crl_dense_layout *layout = builder->layout;
    int32_t device = crl_stacked_device(layout, k, place, k);
    int32_t cols = crl_dense_block_size(layout, k);
    int32_t hops = CRL_MIN(layout->grid.cols, crl_dense_blocks(layout) - k) - 1;
    int64_t move_bytes = (int64_t)sizeof(crl_row_move) * cols;
    crl_local_array moves = crl_moves_array(layout, k);
    crl_local_array packed = crl_packed_array(layout, device, k);
    crl_add_array_send(builder, crl_stacked_device(layout, k, 0, k), moves, device, moves,
                       move_bytes);
    if (place == 0 && hops > 0) {
        crl_copy_panel_rows(builder, k, device, crl_rows_from(layout, device, k),
                            crl_panel_array(layout, device, k), packed);
    }
    for (int32_t hop = 0; hop < hops; hop++) {
        int32_t next = crl_grid_right_of(&layout->grid, device);
        crl_add_array_send(builder, device, moves, next, moves, move_bytes);
        crl_send_onward(builder, &device, next, packed, crl_columns_bytes(builder, packed, cols));
    }
}

static crl_local_array crl_columns_from_block(const crl_dense_layout *layout,
                                              const crl_dense_columns *columns, int32_t device,
                                              int32_t k) {
    return crl_array_from(layout, columns->values, crl_rows_before(layout, device, k), 0);
}

/* The row buffer goes once round the grid column, and each device swaps its pivots' rows into it.
 * So what is sent does not depend on the pivots. Back at the start it is solved for U's rows. */
static void crl_add_rows_of_u(crl_dense_builder *builder, int32_t k,
                              const crl_dense_columns *columns) {
    const crl_dense_layout *layout = builder->layout;
    int32_t pivots = crl_dense_block_size(layout, k);
    int32_t top = crl_stacked_device(layout, k, 0, columns->grid_col);
    int32_t holder = top;
    int32_t first = 0;
    int64_t bytes = crl_columns_bytes(builder, columns->row_buffer, columns->count);
    for (int32_t place = 0; place < crl_stack_height(layout, k); place++) {
        int32_t device = crl_stacked_device(layout, k, place, columns->grid_col);
        int32_t rows = crl_rows_from(layout, device, k);
        crl_dense_job job = {{CRL_DENSE_EXCHANGE, rows, columns->count, pivots, first},
                             crl_moves_array(layout, k),
                             columns->row_buffer,
                             crl_columns_from_block(layout, columns, device, k)};
        crl_send_onward(builder, &holder, device, columns->row_buffer, bytes);
        crl_add_job(builder, device, &job);
        first += rows;
    }
    crl_send_onward(builder, &holder, top, columns->row_buffer, bytes);
    crl_add_plain_job(builder, top, CRL_DENSE_SOLVE_LOWER, pivots, columns->count,
                      crl_panel_array(layout, top, k), columns->row_buffer);
    crl_add_plain_job(builder, top, CRL_DENSE_COPY, pivots, columns->count, columns->row_buffer,
                      crl_columns_from_block(layout, columns, top, k));
}

CRL_INTERNAL void crl_add_elimination(crl_dense_builder *builder, int32_t k,
                                      const crl_dense_columns *columns) {
    const crl_dense_layout *layout = builder->layout;
    int32_t pivots = crl_dense_block_size(layout, k);
    int32_t holder = crl_stacked_device(layout, k, 0, columns->grid_col);
    int urgency = builder->urgency;
    builder->urgency = CRL_MIN(urgency, CRL_SOON);
    crl_add_rows_of_u(builder, k, columns);
    builder->urgency = urgency;
    for (int32_t place = 0; place < crl_stack_height(layout, k); place++) {
        int32_t device = crl_stacked_device(layout, k, place, columns->grid_col);
        crl_local_array lower =
            crl_array_from(layout, crl_panel_array(layout, device, k), place == 0 ? pivots : 0, 0);
        crl_send_onward(builder, &holder, device, columns->row_buffer,
                        crl_columns_bytes(builder, columns->row_buffer, columns->count));
        crl_add_product(builder, device, crl_rows_from(layout, device, k + 1), columns->count,
                        pivots, lower, columns->row_buffer,
                        crl_columns_from_block(layout, columns, device, k + 1));
    }
}

/* The blocks from `first` to below `end` that lie in the grid column of the first. */
static crl_dense_columns crl_columns_of_blocks(const crl_dense_layout *layout, int32_t first,
                                               int32_t end) {
    int32_t grid_col = first % layout->grid.cols;
    int32_t col = crl_cols_before(layout, grid_col, first);
    crl_dense_columns columns = {
        grid_col, crl_cols_before(layout, grid_col, end) - col,
        crl_array_from(layout, crl_buffer_array(layout, CRL_DENSE_FACTORS), 0, col),
        crl_array_from(layout, crl_buffer_array(layout, CRL_DENSE_ROW_BUFFER), 0, col)};
    return columns;
}

/* Where the group of block j ends. Groups are counted from the last block, and stay the same for
 * all panels, so that a group's update waits only for its own one before. */
static int32_t crl_group_end(const crl_dense_layout *layout, int32_t j) {
    int32_t blocks = crl_dense_blocks(layout);
    int32_t on_each = CRL_CEIL_DIV(crl_cols_from(layout, 0, 0), CRL_DENSE_GROUPS * layout->block);
    int32_t size = CRL_MAX(on_each * layout->grid.cols, 1);
    return blocks - (blocks - 1 - j) / size * size;
}

/* The look-ahead: the next panel's columns are urgent, and each device's next ones come soon. */
static void crl_add_updates(crl_dense_builder *builder, int32_t k) {
    const crl_dense_layout *layout = builder->layout;
    int32_t ahead_end = k + 2 + layout->grid.cols;
    for (int32_t first = k + 1; first < crl_dense_blocks(layout);) {
        int32_t end = first < ahead_end ? first + 1 : crl_group_end(layout, first);
        builder->urgency = first == k + 1      ? CRL_URGENT
                           : first < ahead_end ? CRL_SOON
                                               : CRL_WHENEVER;
        for (int32_t j = first; j < CRL_MIN(end, first + layout->grid.cols); j++) {
            crl_dense_columns columns = crl_columns_of_blocks(layout, j, end);
            crl_add_elimination(builder, k, &columns);
        }
        first = end;
    }
}

/* The sums end in the grid row's first column. If the rows are scaled by them, the other columns
 * get them too. */
static void crl_add_row_sums(crl_dense_builder *builder, int32_t grid_row) {
    const crl_dense_layout *layout = builder->layout;
    int32_t holder = crl_grid_owner(&layout->grid, grid_row, 0);
    int32_t rows = crl_rows_from(layout, holder, 0);
    int64_t bytes = (int64_t)sizeof(double) * rows;
    crl_local_array sums = crl_buffer_array(layout, CRL_DENSE_SUMS);
    crl_add_turns(builder, grid_row, crl_job_on(CRL_DENSE_SUM_ROWS, rows, 0, sums), bytes);
    for (int32_t j = 1; layout->is_checked && j < layout->grid.cols; j++) {
        crl_send_onward(builder, &holder, crl_grid_owner(&layout->grid, grid_row, j), sums, bytes);
    }
}

/* Its rows are scaled, since partial pivoting would take a large row for a good pivot. It is made
 * block by block, so that the first panel need not wait for the rest. */
static void crl_add_working_copy(crl_dense_builder *builder) {
    const crl_dense_layout *layout = builder->layout;
    for (int32_t j = 0; j < crl_dense_blocks(layout); j++) {
        builder->urgency = j == 0 ? CRL_URGENT : CRL_SOON;
        for (int32_t grid_row = 0; grid_row < layout->grid.rows; grid_row++) {
            int32_t device = crl_grid_owner(&layout->grid, grid_row, j);
            int32_t col = crl_cols_before(layout, device, j);
            crl_dense_job job = crl_job_on(CRL_DENSE_SCALE, crl_rows_from(layout, device, 0),
                                           crl_dense_block_size(layout, j),
                                           crl_columns_of_blocks(layout, j, j + 1).values);
            job.a = crl_array_from(layout, crl_given_array(layout), 0, col);
            job.b = crl_buffer_array(layout, CRL_DENSE_SUMS);
            crl_add_job(builder, device, &job);
        }
    }
}

CRL_INTERNAL void crl_plan_dense_factorization(crl_dense_builder *builder, int32_t width) {
    const crl_dense_layout *layout = builder->layout;
    (void)width;
    builder->urgency = layout->is_checked ? CRL_URGENT : CRL_WHENEVER;
    for (int32_t grid_row = 0; grid_row < layout->grid.rows; grid_row++) {
        crl_add_row_sums(builder, grid_row);
    }
    if (layout->is_checked) {
        crl_add_working_copy(builder);
    }
    for (int32_t k = 0; k < crl_dense_blocks(layout); k++) {
        builder->urgency = CRL_URGENT;
        crl_add_panel(builder, k);
        for (int32_t place = 0; place < crl_stack_height(layout, k); place++) {
            crl_pass_panel_on(builder, k, place);
        }
        crl_add_updates(builder, k);
    }
}
