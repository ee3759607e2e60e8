/* Sparse products on host arrays: every kernel, value type, shape and form of view. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../bench/uncompressed.h"
#include "backends.h"
#include "products.h"

#define CHECK_OK(p, call) CHECK(spmv_gives(p, call, CARACAL_OK))

static uint64_t seed = 1;

static caracal_spmv *create_with_threads(int threads) {
    caracal_options options = backend_options();
    options.threads = threads;
    return caracal_spmv_create(&options);
}

static void check_kernels(caracal_spmv *p, const matrix *a, int type, double beta) {
    product t = product_of(&seed, a, type, beta);
    caracal_matrix A = product_view(&t);
    for (int kernel = FIRST_KERNEL; kernel <= LAST_KERNEL; kernel++) {
        if (!CHECK_OK(p, caracal_spmv_analyze(p, &A, kernel)) || !CHECK(multiplies(p, &t)) ||
            !CHECK(multiplies(p, &t))) {
            printf("  kernel %d on %d x %d\n", kernel, a->rows, a->cols);
        }
        CHECK(caracal_spmv_kernel(p) == kernel);
    }
    product_free(&t);
}

/* Frees the matrix. */
static void check_types(matrix a) {
    caracal_spmv *p = create_with_threads(0);
    for (int type = CARACAL_DOUBLE; type <= CARACAL_COMPLEX_FLOAT; type++) {
        check_kernels(p, &a, type, 0);
        check_kernels(p, &a, type, -0.75);
    }
    caracal_spmv_destroy(p);
    matrix_free(&a);
}

static void multiplies_generated_problems(caracal_solver *s) {
    (void)s;
    const char *names[] = {"cd2d-70", "fem3d-6", "cloud-1", "kkt-8", "circuit-2"};
    for (int i = 0; i < LENGTH(names); i++) {
        check_types(generated(names[i]));
    }
}

static void multiplies_uneven_rectangles(caracal_solver *s) {
    (void)s;
    check_types(uneven_matrix(&seed, 700, 9000, 3000, 3));
    check_types(uneven_matrix(&seed, 3000, 40, 30, 2));
    check_types(uneven_matrix(&seed, 333, 30000, 100, 600));
    check_types(uneven_matrix(&seed, 200, 200000, 8, 90000));
}

static void multiplies_matrices_without_entries(caracal_solver *s) {
    (void)s;
    check_types(uneven_matrix(&seed, 0, 0, 0, 1));
    check_types(uneven_matrix(&seed, 0, 5, 0, 1));
    check_types(uneven_matrix(&seed, 70, 0, 0, 1));
    check_types(uneven_matrix(&seed, 70, 5, 0, 1));
}

/* So many rows that LightSpMV draws tickets, and so many entries that slices are deep. */
static void multiplies_a_large_matrix(caracal_solver *s) {
    (void)s;
    caracal_spmv *p = create_with_threads(0);
    matrix a = uneven_matrix(&seed, on_gpu() ? 700000 : 200000, 100000, 300, 40);
    check_kernels(p, &a, CARACAL_DOUBLE, 1);
    matrix_free(&a);
    caracal_spmv_destroy(p);
}

static void a_row_of_a_million_entries_repeats_its_bits(caracal_solver *s) {
    (void)s;
    enum { COLS = 1000000 };
    int row_start[] = {0, 1, 1 + COLS, 1 + COLS};
    matrix a = {3, COLS, row_start, zeroed(1 + COLS, sizeof(int)), zeroed(1 + COLS, sizeof(double)),
                0};
    for (int p = 0; p <= COLS; p++) {
        a.col[p] = p == 0 ? 7 : p - 1;
        a.values[p] = random_value(&seed) / 3;
    }
    product t = product_of(&seed, &a, CARACAL_DOUBLE, 0);
    caracal_matrix A = product_view(&t);
    for (int kernel = FIRST_KERNEL; kernel <= LAST_KERNEL; kernel++) {
        double first = 0;
        for (int threads = 1; threads <= 3; threads += 2) {
            caracal_spmv *p = create_with_threads(threads);
            CHECK_OK(p, caracal_spmv_analyze(p, &A, kernel));
            CHECK(p->state.product.pieces >= COLS / 1024);
            CHECK(multiplies(p, &t));
            first = threads == 1 ? ((double *)t.y)[1] : first;
            for (int run = 0; run < 5; run++) {
                CHECK_OK(p, multiply_arrays(p, &t, t.x, t.y));
                CHECK(((double *)t.y)[1] == first);
            }
            caracal_spmv_destroy(p);
        }
    }
    product_free(&t);
    free(a.col);
    free(a.values);
}

/* Of 64 rows with four entries each, whose last two columns are this far apart. */
static double bytes_with_gap(caracal_spmv *p, int gap, bool rows_are_alike) {
    triplets entries = {0};
    for (int row = 0; row < 64; row++) {
        int shift = rows_are_alike ? 0 : row % 2;
        int cols[] = {row, row + 1 + shift, row + 3, row + 3 + gap};
        for (int i = 0; i < LENGTH(cols); i++) {
            triplets_add(&entries, row, cols[i], random_value(&seed));
        }
    }
    matrix a;
    failure why;
    CHECK(triplets_to_matrix(&entries, 64, 67 + gap, &a, &why));
    check_kernels(p, &a, CARACAL_DOUBLE, 0);
    matrix_free(&a);
    return caracal_spmv_bytes_per_entry(p);
}

static void slices_take_the_narrowest_deltas(caracal_solver *s) {
    (void)s;
    const double without_deltas = 8 + (16 + 32 * 5) / 128.0;
    caracal_spmv *p = create_with_threads(0);
    CHECK(bytes_with_gap(p, 255, false) == without_deltas + 0.75);
    CHECK(bytes_with_gap(p, 256, false) == without_deltas + 1.5);
    CHECK(bytes_with_gap(p, 65535, false) == without_deltas + 1.5);
    CHECK(bytes_with_gap(p, 65536, false) == without_deltas + 3);
    CHECK(bytes_with_gap(p, 65536, true) == without_deltas + 3 / 32.0);
    caracal_spmv_destroy(p);
}

/* The benchmark's uncompressed slices, from shared deltas and from those of each width. */
static void uncompressed_slices_give_the_same_bits(caracal_solver *s) {
    (void)s;
    const int gaps[] = {1, 255, 256, 65536};
    for (int i = 0; i < LENGTH(gaps); i++) {
        caracal_spmv *p = create_with_threads(0);
        double y[2][64];
        double *x = zeroed((size_t)67 + gaps[i], sizeof *x);
        for (int j = 0; j < 67 + gaps[i]; j++) {
            x[j] = random_value(&seed);
        }
        bytes_with_gap(p, gaps[i], i == 0);
        CHECK_OK(p, caracal_spmv_multiply(p, 1, x, 0, y[0]));
        CHECK_OK(p, uncompress_deltas(p));
        CHECK_OK(p, caracal_spmv_multiply(p, 1, x, 0, y[1]));
        CHECK(memcmp((void *)y[0], (void *)y[1], sizeof y[0]) == 0);
        CHECK(caracal_spmv_bytes_per_entry(p) == 8 + (16 + 32 * 5) / 128.0 + 3);
        free(x);
        caracal_spmv_destroy(p);
    }
}

static int choice_for(matrix a) {
    caracal_spmv *p = create_with_threads(0);
    caracal_matrix A = matrix_view(&a);
    CHECK_OK(p, caracal_spmv_analyze(p, &A, CARACAL_SPMV_AUTO));
    int kernel = caracal_spmv_kernel(p);
    caracal_spmv_destroy(p);
    matrix_free(&a);
    return kernel;
}

static void the_choice_follows_the_rows(caracal_solver *s) {
    (void)s;
    int usual = on_gpu() ? CARACAL_SPMV_COADELL : CARACAL_SPMV_LIGHT_WARP;
    CHECK(choice_for(generated("cd2d-20")) == usual);
    triplets one_entry = {0};
    triplets_add(&one_entry, 3, 4, 1);
    CHECK(choice_for(built_from(&one_entry, 100)) == CARACAL_SPMV_LIGHT_WARP);
}

/* Idle lanes read x[0] and their neighbours' values, and must not use them. */
static void what_is_not_finite_stays_in_its_rows(caracal_solver *s) {
    (void)s;
    const int row_start[] = {0, 1, 1, 4, 5, 7};
    const int col[] = {0, 1, 2, 3, 2, 1, 4};
    const double values[] = {1, 1, 2, 3, NAN, 1, 1};
    const double x[] = {NAN, 1, 1, 1, INFINITY};
    caracal_matrix A = caracal_csr(5, row_start, col, values);
    caracal_spmv *p = create_with_threads(0);
    for (int kernel = FIRST_KERNEL; kernel <= LAST_KERNEL; kernel++) {
        double y[] = {NAN, NAN, NAN, NAN, NAN};
        CHECK_OK(p, caracal_spmv_analyze(p, &A, kernel));
        CHECK_OK(p, caracal_spmv_multiply(p, 2, x, 0, y));
        CHECK(isnan(y[0]) && y[1] == 0 && y[2] == 12 && isnan(y[3]) && y[4] == INFINITY);
    }
    caracal_spmv_destroy(p);
}

/* ---- Forms of the view ---- */

enum { FORM_ROWS = 37, FORM_ENTRIES = 400 };

static void put_index(void *array, int index_type, int i, int64_t index) {
    if (index_type == CARACAL_INT64) {
        ((int64_t *)array)[i] = index;
    } else {
        ((int32_t *)array)[i] = (int32_t)index;
    }
}

typedef struct form {
    caracal_matrix view;
    int64_t start[2 * FORM_ROWS + 1];
    int64_t row[FORM_ENTRIES];
    int64_t col[FORM_ENTRIES];
    double values[2 * FORM_ENTRIES];
    triplets whole;
} form;

/* Adds an entry at random in that compressed line, if the stored triangle has one there. */
static void add_entry(form *f, int line) {
    caracal_matrix *A = &f->view;
    int row = A->format == CARACAL_CSR ? line : random_below(&seed, (int)A->rows);
    int col = A->format == CARACAL_CSC ? line : random_below(&seed, (int)A->cols);
    bool is_mirrored = A->symmetry != CARACAL_GENERAL;
    bool is_outside = A->triangle == CARACAL_UPPER ? row > col : row < col;
    if (is_mirrored && (is_outside || (row == col && A->symmetry != CARACAL_SYMMETRIC))) {
        return;
    }
    int p = (int)A->entries++;
    double *value = &f->values[2 * (size_t)p];
    value[0] = random_value(&seed);
    value[1] = random_value(&seed);
    put_index(f->row, A->index_type, p, row + A->base);
    put_index(f->col, A->index_type, p, col + A->base);
    triplets_add_complex(&f->whole, row, col, value[0], value[1]);
    if (is_mirrored && row != col) {
        triplets_add_complex(&f->whole, col, row,
                             A->symmetry == CARACAL_SKEW_SYMMETRIC ? -value[0] : value[0],
                             A->symmetry == CARACAL_SYMMETRIC ? value[1] : -value[1]);
    }
}

/* Unsorted and with duplicates. The values come by an update. */
static void check_form(caracal_spmv *p, caracal_matrix fields) {
    form f = {.view = fields, .whole.is_complex = 1};
    caracal_matrix *A = &f.view;
    int lines = (int)(A->format == CARACAL_CSC ? A->cols : A->rows);
    for (int line = 0; line <= lines; line++) {
        put_index(f.start, A->start_type, line, A->entries + A->base);
        for (int i = 0; line < lines && i < FORM_ENTRIES / lines; i++) {
            add_entry(&f, line);
        }
    }
    A->start = f.start;
    A->row = f.row;
    A->col = f.col;
    matrix a;
    failure why;
    CHECK(triplets_to_matrix(&f.whole, (int)A->rows, (int)A->cols, &a, &why));
    product t = product_of(&seed, &a, A->type, 1);
    caracal_dense values = caracal_columns(A->type, A->entries, 1, f.values);
    for (int kernel = FIRST_KERNEL; kernel <= LAST_KERNEL; kernel++) {
        CHECK_OK(p, caracal_spmv_analyze(p, A, kernel));
        CHECK_OK(p, caracal_spmv_update_view(p, &values));
        CHECK(multiplies(p, &t));
    }
    product_free(&t);
    matrix_free(&a);
}

static void takes_every_form_of_view(caracal_solver *s) {
    (void)s;
    caracal_spmv *p = create_with_threads(0);
    caracal_matrix A = {.type = CARACAL_COMPLEX_DOUBLE, .rows = FORM_ROWS};
    for (A.format = CARACAL_CSR; A.format <= CARACAL_COO; A.format++) {
        for (A.symmetry = CARACAL_GENERAL; A.symmetry <= CARACAL_SKEW_SYMMETRIC; A.symmetry++) {
            for (int variant = 0; variant < 4; variant++) {
                int general_cols = variant % 2 ? 2 * FORM_ROWS : FORM_ROWS / 2;
                A.cols = A.symmetry == CARACAL_GENERAL ? general_cols : FORM_ROWS;
                A.triangle = variant % 2;
                A.base = variant / 2;
                A.start_type = random_below(&seed, 2);
                A.index_type = random_below(&seed, 2);
                check_form(p, A);
            }
        }
    }
    caracal_spmv_destroy(p);
}

static void updates_replace_the_values(caracal_solver *s) {
    (void)s;
    matrix a = uneven_matrix(&seed, 500, 4000, 2000, 3);
    product t = product_of(&seed, &a, CARACAL_DOUBLE, 0);
    caracal_matrix A = product_view(&t);
    caracal_spmv *p = create_with_threads(0);
    for (int kernel = CARACAL_SPMV_AUTO; kernel <= CARACAL_SPMV_COADELL; kernel++) {
        CHECK_OK(p, caracal_spmv_analyze(p, &A, kernel));
        for (int round = 0; round < 2; round++) {
            for (int i = 0; i < matrix_entries(&a); i++) {
                ((double *)t.values)[i] = random_value(&seed);
            }
            CHECK_OK(p, caracal_spmv_update(p, t.values));
            CHECK(multiplies(p, &t));
        }
    }
    caracal_spmv_destroy(p);
    product_free(&t);
    matrix_free(&a);
}

int main(void) {
    RUN_ON_BACKENDS(multiplies_generated_problems);
    RUN_ON_BACKENDS(multiplies_uneven_rectangles);
    RUN_ON_BACKENDS(multiplies_matrices_without_entries);
    RUN_ON_BACKENDS(multiplies_a_large_matrix);
    RUN_ON_BACKENDS(a_row_of_a_million_entries_repeats_its_bits);
    RUN_ON_BACKENDS(slices_take_the_narrowest_deltas);
    RUN_ON_BACKENDS(uncompressed_slices_give_the_same_bits);
    RUN_ON_BACKENDS(the_choice_follows_the_rows);
    RUN_ON_BACKENDS(what_is_not_finite_stays_in_its_rows);
    RUN_ON_BACKENDS(takes_every_form_of_view);
    RUN_ON_BACKENDS(updates_replace_the_values);
    return check_exit_code();
}
