/* The plans of a dense solve. The factors stay where they were made: each grid row's share of the
 * right-hand sides travels along that row, to the device with the block column in hand. */
#include "plan.h"

typedef struct crl_moving_rhs {
    crl_dense_builder *builder;
    crl_dense_columns r; /* and the grid column where it is */
} crl_moving_rhs;

static void crl_move_rhs_to(crl_moving_rhs *rhs, int32_t block_col) {
    crl_dense_builder *builder = rhs->builder;
    const crl_grid *grid = &builder->layout->grid;
    crl_dense_columns *r = &rhs->r;
    for (int32_t row = 0; row < crl_dense_blocks(builder->layout) && row < grid->rows; row++) {
        crl_add_array_send(builder, crl_grid_owner(grid, row, r->grid_col), r->values,
                           crl_grid_owner(grid, row, block_col), r->values,
                           crl_columns_bytes(builder, r->values, r->count));
    }
    r->grid_col = block_col % grid->cols;
}

/* Solves for block k of the result. The devices that subtract it from the rows above are those
 * whose part of A multiplies it, so they keep it in the vector `by_columns`. */
static void crl_add_back_substitution(crl_dense_builder *builder, int32_t k,
                                      const crl_dense_columns *r, int by_columns) {
    const crl_dense_layout *layout = builder->layout;
    int32_t size = crl_dense_block_size(layout, k);
    int32_t holder = crl_grid_owner(&layout->grid, k, k);
    int32_t row = crl_rows_before(layout, holder, k);
    int32_t col = crl_cols_before(layout, holder, k);
    crl_local_array upper =
        crl_array_from(layout, crl_buffer_array(layout, CRL_DENSE_FACTORS), 0, col);
    crl_local_array x = crl_array_from(layout, crl_vector_array(layout, by_columns), col, 0);
    crl_local_array block = crl_array_from(layout, r->values, row, 0);
    crl_add_plain_job(builder, holder, CRL_DENSE_SOLVE_UPPER, size, r->count,
                      crl_array_from(layout, upper, row, 0), block);
    if (layout->grid.rows > 1) { /* otherwise it is not sent, and serves where it lies */
        crl_add_plain_job(builder, holder, CRL_DENSE_COPY, size, r->count, block, r->row_buffer);
        block = r->row_buffer;
    }
    for (int32_t place = 0; place < layout->grid.rows; place++) {
        int32_t device = crl_grid_owner(&layout->grid, k + place, k);
        crl_send_onward(builder, &holder, device, r->row_buffer,
                        crl_columns_bytes(builder, r->row_buffer, r->count));
        crl_add_product(builder, device, crl_rows_before(layout, device, k), r->count, size, upper,
                        block, r->values);
        if (layout->is_checked) {
            crl_add_plain_job(builder, device, CRL_DENSE_COPY, size, r->count, block, x);
        }
    }
}

/* Gives a job to each device where the right-hand sides are, on all of its rows of them. */
static void crl_add_to_each(crl_moving_rhs *rhs, int kind, crl_local_array a, crl_local_array b,
                            crl_local_array c) {
    const crl_dense_layout *layout = rhs->builder->layout;
    for (int32_t grid_row = 0; grid_row < layout->grid.rows; grid_row++) {
        int32_t device = crl_grid_owner(&layout->grid, grid_row, rhs->r.grid_col);
        int is_product = kind == CRL_DENSE_SUBTRACT_PRODUCT || kind == CRL_DENSE_EXPLAIN;
        int32_t depth = is_product ? crl_cols_from(layout, device, 0) : 0;
        crl_dense_job job = {
            {kind, crl_rows_from(layout, device, 0), rhs->r.count, depth, 0}, a, b, c};
        crl_add_job(rhs->builder, device, &job);
    }
}

/* The same in each column of the grid in turn, from the first and back to it. */
static void crl_add_round_trip(crl_moving_rhs *rhs, int kind, crl_local_array a, crl_local_array b,
                               crl_local_array c) {
    for (int32_t grid_col = 0; grid_col < rhs->builder->layout->grid.cols; grid_col++) {
        crl_add_to_each(rhs, kind, a, b, c);
        crl_move_rhs_to(rhs, grid_col + 1);
    }
}

static crl_moving_rhs crl_start_moving_rhs(crl_dense_builder *builder, int32_t width) {
    crl_moving_rhs rhs = {builder,
                          {0, width, crl_vector_array(builder->layout, CRL_DENSE_R),
                           crl_vector_array(builder->layout, CRL_DENSE_VECTOR_ROW_BUFFER)}};
    return rhs;
}

/* It starts and ends in the grid's first column. */
static void crl_add_dense_sweep(crl_moving_rhs *rhs, int by_columns) {
    int32_t blocks = crl_dense_blocks(rhs->builder->layout);
    for (int32_t k = 0; k < blocks; k++) {
        crl_move_rhs_to(rhs, k);
        crl_add_elimination(rhs->builder, k, &rhs->r);
    }
    for (int32_t k = blocks - 1; k >= 0; k--) {
        crl_move_rhs_to(rhs, k);
        crl_add_back_substitution(rhs->builder, k, &rhs->r, by_columns);
    }
}

static void crl_add_peaks(crl_moving_rhs *rhs, int measured, crl_local_array vector) {
    const crl_dense_layout *layout = rhs->builder->layout;
    crl_add_to_each(rhs, CRL_DENSE_MEASURE, crl_buffer_array(layout, CRL_DENSE_SUMS),
                    crl_peaks_array(layout, measured, rhs->r.count), vector);
}

/* Only the first column's part of A explains the residual. That errs towards doubt. */
CRL_INTERNAL void crl_plan_dense_first_pass(crl_dense_builder *builder, int32_t width) {
    const crl_dense_layout *layout = builder->layout;
    crl_moving_rhs rhs = crl_start_moving_rhs(builder, width);
    crl_local_array a = crl_given_array(layout);
    crl_local_array b = crl_vector_array(layout, CRL_DENSE_B);
    crl_local_array x = crl_vector_array(layout, CRL_DENSE_X);
    crl_local_array r = crl_vector_array(layout, CRL_DENSE_R);
    crl_local_array x_by_columns = crl_vector_array(layout, CRL_DENSE_X_BY_COLUMNS);
    crl_add_to_each(&rhs, layout->is_checked ? CRL_DENSE_SCALE : CRL_DENSE_COPY, b,
                    crl_buffer_array(layout, CRL_DENSE_SUMS), r);
    crl_add_dense_sweep(&rhs, CRL_DENSE_X_BY_COLUMNS);
    crl_add_round_trip(&rhs, CRL_DENSE_COPY, r, r, x);
    crl_add_peaks(&rhs, CRL_DENSE_B, b);
    crl_add_peaks(&rhs, CRL_DENSE_X, x);
    if (layout->is_checked) {
        crl_add_to_each(&rhs, CRL_DENSE_COPY, b, b, r);
        crl_add_round_trip(&rhs, CRL_DENSE_SUBTRACT_PRODUCT, a, x_by_columns, r);
        crl_add_peaks(&rhs, CRL_DENSE_R, r);
        crl_add_to_each(&rhs, CRL_DENSE_EXPLAIN, a, x_by_columns, r);
        crl_add_peaks(&rhs, CRL_DENSE_UNEXPLAINED, r);
    }
}

CRL_INTERNAL void crl_plan_dense_sweep(crl_dense_builder *builder, int32_t width) {
    crl_moving_rhs rhs = crl_start_moving_rhs(builder, width);
    crl_add_dense_sweep(&rhs, CRL_DENSE_Z_BY_COLUMNS);
    for (int32_t grid_col = 1; grid_col < builder->layout->grid.cols; grid_col++) {
        crl_move_rhs_to(&rhs, grid_col);
    }
}

CRL_INTERNAL void crl_plan_dense_line_sums(crl_dense_builder *builder, int32_t width) {
    const crl_dense_layout *layout = builder->layout;
    crl_local_array lines = crl_vector_array(layout, CRL_DENSE_LINES);
    for (int32_t row = 0; row < crl_dense_blocks(layout) && row < layout->grid.rows; row++) {
        int32_t rows = crl_rows_from(layout, crl_grid_owner(&layout->grid, row, 0), 0);
        crl_dense_job job = crl_job_on(CRL_DENSE_SUM_LINES, rows, width, lines);
        job.b = crl_vector_array(layout, CRL_DENSE_EXAMINER);
        crl_add_turns(builder, row, job, (int64_t)sizeof(crl_dense_line) * lines.ld * width);
    }
}
