/* Sparse products with bad input, calls out of order, and allocations that fail. */
#include <stdlib.h>
#include <string.h>

#include "backends.h"
#include "ledger.h"
#include "products.h"

/* The call must fail that way, and its message must hold those words. */
#define CHECK_FAILS(p, call, status, words)                                                        \
    CHECK(spmv_gives(p, call, status) && strstr(caracal_spmv_message(p), words))
#define CHECK_INVALID(p, call, words) CHECK_FAILS(p, call, CARACAL_INVALID_INPUT, words)

/* [1 0 2]
 * [0 3 0] */
static const int row_start[] = {0, 2, 3};
static const int col[] = {0, 2, 1};
static const double values[] = {1, 2, 3};

static caracal_matrix wide_view(void) {
    caracal_matrix A = caracal_csr(2, row_start, col, values);
    A.cols = 3;
    return A;
}

static caracal_spmv *create(void) {
    caracal_options options = backend_options();
    return caracal_spmv_create(&options);
}

static caracal_status analyze(caracal_spmv *p, const caracal_matrix *A) {
    return caracal_spmv_analyze(p, A, CARACAL_SPMV_AUTO);
}

static void refuses_bad_matrices(caracal_solver *s) {
    (void)s;
    caracal_spmv *p = create();
    caracal_matrix A = wide_view();
    CHECK_INVALID(p, analyze(p, NULL), "NULL");
    CHECK_INVALID(p, caracal_spmv_analyze(p, &A, -1), "kernel");
    CHECK_INVALID(p, caracal_spmv_analyze(p, &A, CARACAL_SPMV_COADELL + 1), "kernel");
    A.cols = 2;
    CHECK_INVALID(p, analyze(p, &A), "column 2");
    A.cols = -3;
    CHECK_INVALID(p, analyze(p, &A), "negative");
    A.cols = (int64_t)1 << 40;
    CHECK_FAILS(p, analyze(p, &A), CARACAL_UNSUPPORTED, "limit");
    A = wide_view();
    A.symmetry = CARACAL_SYMMETRIC;
    CHECK_INVALID(p, analyze(p, &A), "square");
    A = wide_view();
    A.base = 1;
    CHECK_INVALID(p, analyze(p, &A), "base");
    A = wide_view();
    A.col = NULL;
    CHECK_INVALID(p, analyze(p, &A), "col array");
    const int col_start[] = {0, 1, 2, 3};
    A = caracal_csc(3, col_start, col, values);
    A.rows = 2;
    CHECK_INVALID(p, analyze(p, &A), "row 2");
    A = caracal_coo(3, 3, col, col, values);
    A.symmetry = CARACAL_SKEW_SYMMETRIC;
    CHECK_INVALID(p, analyze(p, &A), "diagonal");
    CHECK(caracal_spmv_kernel(p) == CARACAL_SPMV_AUTO && caracal_spmv_bytes_per_entry(p) == 0);
    caracal_spmv_destroy(p);
}

static void refuses_bad_vectors(caracal_solver *s) {
    (void)s;
    caracal_spmv *p = create();
    caracal_matrix A = wide_view();
    double both[] = {1, 1, 1, 5, 5};
    const double one = 1;
    caracal_dense x = caracal_columns(CARACAL_DOUBLE, 3, 1, both);
    caracal_dense y = caracal_columns(CARACAL_DOUBLE, 2, 1, both + 3);
    caracal_dense floats = caracal_columns(CARACAL_FLOAT, 3, 1, both);
    CHECK(analyze(p, &A) == CARACAL_OK);
    CHECK_INVALID(p, caracal_spmv_multiply(p, 1, NULL, 0, both), "x is NULL");
    CHECK_INVALID(p, caracal_spmv_multiply(p, 1, both, 0, NULL), "y is NULL");
    CHECK_INVALID(p, caracal_spmv_multiply(p, 1, both, 0, both + 2), "overlap");
    CHECK_INVALID(p, caracal_spmv_multiply_view(p, &one, &y, &one, &x), "column of 3");
    CHECK_INVALID(p, caracal_spmv_multiply_view(p, &one, &floats, &one, &y), "float");
    CHECK_INVALID(p, caracal_spmv_multiply_view(p, NULL, &x, &one, &y), "alpha");
    CHECK_INVALID(p, caracal_spmv_multiply_view(p, &one, &x, NULL, &y), "beta");
    CHECK_INVALID(p, caracal_spmv_update(p, NULL), "NULL");
    CHECK_INVALID(p, caracal_spmv_update_view(p, &y), "column of 3");
    CHECK_INVALID(p, caracal_spmv_update_view(p, &floats), "float");
    CHECK(caracal_spmv_multiply_view(p, &one, &x, &one, &y) == CARACAL_OK);
    CHECK(both[3] == 8 && both[4] == 8 && strcmp(caracal_spmv_message(p), "ok") == 0);
    caracal_spmv_destroy(p);
}

static void refuses_calls_out_of_order(caracal_solver *s) {
    (void)s;
    caracal_spmv *p = create();
    caracal_matrix A = wide_view();
    double y[2];
    CHECK_FAILS(p, caracal_spmv_update(p, values), CARACAL_OUT_OF_ORDER, "analyze");
    A.values = NULL;
    CHECK(analyze(p, &A) == CARACAL_OK);
    CHECK_FAILS(p, caracal_spmv_multiply(p, 1, values, 0, y), CARACAL_OUT_OF_ORDER, "update");
    CHECK(caracal_spmv_update(p, values) == CARACAL_OK);
    CHECK(caracal_spmv_multiply(p, 1, values, 0, y) == CARACAL_OK && y[0] == 7 && y[1] == 6);
    CHECK(analyze(p, NULL) == CARACAL_INVALID_INPUT);
    CHECK_FAILS(p, caracal_spmv_multiply(p, 1, values, 0, y), CARACAL_OUT_OF_ORDER, "analyze");
    caracal_spmv_destroy(p);
}

static void reports_bad_options_and_a_missing_gpu(void) {
    caracal_matrix A = wide_view();
    caracal_options options = caracal_defaults();
    options.threads = -1;
    caracal_spmv *p = caracal_spmv_create(&options);
    CHECK_INVALID(p, analyze(p, &A), "threads");
    caracal_spmv_destroy(p);
    options = caracal_defaults();
    options.device_count = 1;
    p = caracal_spmv_create(&options);
    CHECK_FAILS(p, analyze(p, &A), CARACAL_UNSUPPORTED, "devices");
    caracal_spmv_destroy(p);
    options = caracal_defaults();
    options.backend = CARACAL_BACKEND_GPU;
    p = caracal_spmv_create(&options);
    CHECK(spmv_gives(p, analyze(p, &A), gpu_is_present() ? CARACAL_OK : CARACAL_NO_GPU));
    caracal_spmv_destroy(p);
}

static void a_null_handle_is_out_of_memory(void) {
    caracal_matrix A = wide_view();
    double y[2];
    CHECK_FAILS(NULL, analyze(NULL, &A), CARACAL_OUT_OF_MEMORY, "memory");
    CHECK(caracal_spmv_update(NULL, values) == CARACAL_OUT_OF_MEMORY);
    CHECK(caracal_spmv_multiply(NULL, 1, values, 0, y) == CARACAL_OUT_OF_MEMORY);
    CHECK(caracal_spmv_kernel(NULL) == CARACAL_SPMV_AUTO);
    CHECK(caracal_spmv_bytes_per_entry(NULL) == 0);
    caracal_spmv_destroy(NULL);
}

/* With host arrays, whose copies take device memory too. */
static caracal_status work(caracal_spmv *p, const product *t, const caracal_matrix *A, int kernel) {
    caracal_status status = caracal_spmv_analyze(p, A, kernel);
    return status == CARACAL_OK ? multiply_arrays(p, t, t->x, t->y) : status;
}

/* Returns whether the work came as far as the refusal, on the host or the device. */
static bool survives_refusal(const product *t, const caracal_matrix *A, int kernel, long refused) {
    ledger book = {.first_refused = refused, .last_refused = refused};
    caracal_options options = backend_options();
    keep_ledger(&book, &options);
    caracal_spmv *p = caracal_spmv_create(&options);
    caracal_status status = work(p, t, A, kernel);
    bool is_refused = has_refused(&book);
    if (is_refused) {
        CHECK_FAILS(p, status, CARACAL_OUT_OF_MEMORY, "memory");
        status = work(p, t, A, kernel);
    }
    long requests = book.requests;
    CHECK(!p || (status == CARACAL_OK && multiplies(p, t)));
    CHECK(book.requests == requests);
    caracal_spmv_destroy(p);
    CHECK(book.live == 0);
    return is_refused;
}

/* A last entry of zero repeats the first, so that entries must be sorted and summed. */
static void each_allocation_may_fail(caracal_solver *s) {
    (void)s;
    uint64_t seed = 1;
    matrix a = uneven_matrix(&seed, 900, 3000, 900, 2);
    int entries = matrix_entries(&a);
    product t = product_of(&seed, &a, CARACAL_DOUBLE, 1);
    int *rows = zeroed(entries + 1, sizeof *rows);
    int *cols = memcpy(zeroed(entries + 1, sizeof *cols), a.col, entries * sizeof *cols);
    for (int row = 0; row < a.rows; row++) {
        for (int p = a.row_start[row]; p < a.row_start[row + 1]; p++) {
            rows[p] = row;
        }
    }
    rows[entries] = rows[0];
    cols[entries] = cols[0];
    caracal_matrix A = caracal_coo(a.rows, entries + 1, rows, cols, t.values);
    A.cols = a.cols;
    for (int kernel = CARACAL_SPMV_LIGHT_WARP; kernel <= CARACAL_SPMV_COADELL; kernel++) {
        long refused = 1;
        while (survives_refusal(&t, &A, kernel, refused)) {
            refused++;
        }
        CHECK(refused > 15);
    }
    free(rows);
    free(cols);
    product_free(&t);
    matrix_free(&a);
}

int main(void) {
    RUN_ON_BACKENDS(refuses_bad_matrices);
    RUN_ON_BACKENDS(refuses_bad_vectors);
    RUN_ON_BACKENDS(refuses_calls_out_of_order);
    RUN(reports_bad_options_and_a_missing_gpu);
    RUN(a_null_handle_is_out_of_memory);
    RUN_ON_BACKENDS(each_allocation_may_fail);
    return check_exit_code();
}
