/* The scripts of a dense solve. The factors stay where they were made: each grid row's share of the
 * right-hand sides travels along that row, to the device with the block column in hand. */
#include "script.h"

typedef struct crl_traveller {
    crl_scribe *scribe;
    crl_dense_columns r; /* and the grid column where it is */
} crl_traveller;

static void crl_travel_to(crl_traveller *traveller, int32_t block_col) {
    crl_scribe *scribe = traveller->scribe;
    const crl_grid *grid = &scribe->layout->grid;
    crl_dense_columns *r = &traveller->r;
    for (int32_t row = 0; row < crl_dense_blocks(scribe->layout) && row < grid->rows; row++) {
        crl_add_sheet_send(scribe, crl_grid_owner(grid, row, r->grid_col), r->values,
                           crl_grid_owner(grid, row, block_col), r->values,
                           crl_columns_bytes(scribe, r->values, r->count));
    }
    r->grid_col = block_col % grid->cols;
}

/* Solves for block k of the result. The devices that subtract it from the rows above are those
 * whose part of A multiplies it, so they keep it in the vector `by_columns`. */
static void crl_add_back_substitution(crl_scribe *scribe, int32_t k, const crl_dense_columns *r,
                                      int by_columns) {
    const crl_dense_layout *layout = scribe->layout;
    int32_t size = crl_dense_block_size(layout, k);
    int32_t holder = crl_grid_owner(&layout->grid, k, k);
    int32_t row = crl_rows_before(layout, holder, k);
    int32_t col = crl_cols_before(layout, holder, k);
    crl_sheet upper = crl_sheet_from(layout, crl_buffer_sheet(layout, CRL_DENSE_FACTORS), 0, col);
    crl_sheet x = crl_sheet_from(layout, crl_vector_sheet(layout, by_columns), col, 0);
    crl_sheet block = crl_sheet_from(layout, r->values, row, 0);
    crl_add_plain_job(scribe, holder, CRL_DENSE_SOLVE_UPPER, size, r->count,
                      crl_sheet_from(layout, upper, row, 0), block);
    if (layout->grid.rows > 1) { /* otherwise it is not sent, and serves where it lies */
        crl_add_plain_job(scribe, holder, CRL_DENSE_COPY, size, r->count, block, r->carrier);
        block = r->carrier;
    }
    for (int32_t place = 0; place < layout->grid.rows; place++) {
        int32_t device = crl_grid_owner(&layout->grid, k + place, k);
        crl_hand_on(scribe, &holder, device, r->carrier,
                    crl_columns_bytes(scribe, r->carrier, r->count));
        crl_add_product(scribe, device, crl_rows_before(layout, device, k), r->count, size, upper,
                        block, r->values);
        if (layout->is_checked) {
            crl_add_plain_job(scribe, device, CRL_DENSE_COPY, size, r->count, block, x);
        }
    }
}

/* Gives a job to each device where the right-hand sides are, on all of its rows of them. */
static void crl_add_to_each(crl_traveller *traveller, int kind, crl_sheet a, crl_sheet b,
                            crl_sheet c) {
    const crl_dense_layout *layout = traveller->scribe->layout;
    for (int32_t grid_row = 0; grid_row < layout->grid.rows; grid_row++) {
        int32_t device = crl_grid_owner(&layout->grid, grid_row, traveller->r.grid_col);
        int is_product = kind == CRL_DENSE_SUBTRACT_PRODUCT || kind == CRL_DENSE_EXPLAIN;
        int32_t depth = is_product ? crl_cols_from(layout, device, 0) : 0;
        crl_dense_job job = {
            {kind, crl_rows_from(layout, device, 0), traveller->r.count, depth, 0}, a, b, c};
        crl_add_job(traveller->scribe, device, &job);
    }
}

/* The same in each column of the grid in turn, from the first and back to it. */
static void crl_add_round_trip(crl_traveller *traveller, int kind, crl_sheet a, crl_sheet b,
                               crl_sheet c) {
    for (int32_t grid_col = 0; grid_col < traveller->scribe->layout->grid.cols; grid_col++) {
        crl_add_to_each(traveller, kind, a, b, c);
        crl_travel_to(traveller, grid_col + 1);
    }
}

static crl_traveller crl_traveller_of(crl_scribe *scribe, int32_t width) {
    crl_traveller traveller = {scribe,
                               {0, width, crl_vector_sheet(scribe->layout, CRL_DENSE_R),
                                crl_vector_sheet(scribe->layout, CRL_DENSE_VECTOR_CARRIER)}};
    return traveller;
}

/* It starts and ends in the grid's first column. */
static void crl_add_dense_sweep(crl_traveller *traveller, int by_columns) {
    int32_t blocks = crl_dense_blocks(traveller->scribe->layout);
    for (int32_t k = 0; k < blocks; k++) {
        crl_travel_to(traveller, k);
        crl_add_elimination(traveller->scribe, k, &traveller->r);
    }
    for (int32_t k = blocks - 1; k >= 0; k--) {
        crl_travel_to(traveller, k);
        crl_add_back_substitution(traveller->scribe, k, &traveller->r, by_columns);
    }
}

static void crl_add_peaks(crl_traveller *traveller, int measured, crl_sheet vector) {
    const crl_dense_layout *layout = traveller->scribe->layout;
    crl_add_to_each(traveller, CRL_DENSE_MEASURE, crl_buffer_sheet(layout, CRL_DENSE_SUMS),
                    crl_peaks_sheet(layout, measured, traveller->r.count), vector);
}

/* Only the first column's part of A explains the residual. That errs towards doubt. */
CRL_INTERNAL void crl_script_first_pass(crl_scribe *scribe, int32_t width) {
    const crl_dense_layout *layout = scribe->layout;
    crl_traveller traveller = crl_traveller_of(scribe, width);
    crl_sheet a = crl_given_sheet(layout);
    crl_sheet b = crl_vector_sheet(layout, CRL_DENSE_B);
    crl_sheet x = crl_vector_sheet(layout, CRL_DENSE_X);
    crl_sheet r = crl_vector_sheet(layout, CRL_DENSE_R);
    crl_sheet x_by_columns = crl_vector_sheet(layout, CRL_DENSE_X_BY_COLUMNS);
    crl_add_to_each(&traveller, layout->is_checked ? CRL_DENSE_SCALE : CRL_DENSE_COPY, b,
                    crl_buffer_sheet(layout, CRL_DENSE_SUMS), r);
    crl_add_dense_sweep(&traveller, CRL_DENSE_X_BY_COLUMNS);
    crl_add_round_trip(&traveller, CRL_DENSE_COPY, r, r, x);
    crl_add_peaks(&traveller, CRL_DENSE_B, b);
    crl_add_peaks(&traveller, CRL_DENSE_X, x);
    if (layout->is_checked) {
        crl_add_to_each(&traveller, CRL_DENSE_COPY, b, b, r);
        crl_add_round_trip(&traveller, CRL_DENSE_SUBTRACT_PRODUCT, a, x_by_columns, r);
        crl_add_peaks(&traveller, CRL_DENSE_R, r);
        crl_add_to_each(&traveller, CRL_DENSE_EXPLAIN, a, x_by_columns, r);
        crl_add_peaks(&traveller, CRL_DENSE_UNEXPLAINED, r);
    }
}

CRL_INTERNAL void crl_script_sweep(crl_scribe *scribe, int32_t width) {
    crl_traveller traveller = crl_traveller_of(scribe, width);
    crl_add_dense_sweep(&traveller, CRL_DENSE_Z_BY_COLUMNS);
    for (int32_t grid_col = 1; grid_col < scribe->layout->grid.cols; grid_col++) {
        crl_travel_to(&traveller, grid_col);
    }
}

CRL_INTERNAL void crl_script_line_sums(crl_scribe *scribe, int32_t width) {
    const crl_dense_layout *layout = scribe->layout;
    crl_sheet lines = crl_vector_sheet(layout, CRL_DENSE_LINES);
    for (int32_t row = 0; row < crl_dense_blocks(layout) && row < layout->grid.rows; row++) {
        int32_t rows = crl_rows_from(layout, crl_grid_owner(&layout->grid, row, 0), 0);
        crl_dense_job job = crl_job_on(CRL_DENSE_SUM_LINES, rows, width, lines);
        job.b = crl_vector_sheet(layout, CRL_DENSE_EXAMINER);
        crl_add_turns(scribe, row, job, (int64_t)sizeof(crl_dense_line) * lines.ld * width);
    }
}
