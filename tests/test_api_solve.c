/* Factoring and solving in every type, for every operation and every layout of B and X. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backends.h"

enum { TYPES = 4, OPERATIONS = 3 };

/* A grid's pattern, for fronts of many sizes, with values that a float holds exactly. */
static matrix grid_of(int type, const char *name) {
    matrix a = generated(name);
    uint64_t seed = (uint64_t)type + 1;
    free(a.values);
    a.is_complex = type_is_complex(type);
    a.values = random_values(&seed, matrix_entries(&a) * matrix_width(&a));
    for (int i = 0; i < a.rows; i++) {
        for (int e = a.row_start[i]; e < a.row_start[i + 1]; e++) {
            a.values[e * matrix_width(&a)] += a.col[e] == i ? 6 : 0;
        }
    }
    return a;
}

static bool analyzes_as(caracal_solver *s, const matrix *a, int type) {
    caracal_matrix A = matrix_view(a);
    void *values = converted(type, a->values, matrix_entries(a) * matrix_width(a));
    A.type = type;
    A.values = values;
    bool ok = is_status(s, caracal_analyze(s, &A), CARACAL_OK);
    free(values);
    return ok;
}

static bool factors_as(caracal_solver *s, const matrix *a, int type) {
    void *values = converted(type, a->values, matrix_entries(a) * matrix_width(a));
    caracal_dense view = caracal_columns(type, matrix_entries(a), 1, values);
    bool ok = is_status(s, caracal_factor_view(s, &view), CARACAL_OK);
    free(values);
    return ok;
}

/* ---- Dense views ---- */

typedef enum shape { PACKED, PADDED_COLUMNS, BY_ROWS, SPREAD_ROWS, SHAPES } shape;

static size_t extent(const caracal_dense *d) {
    return (size_t)((d->rows - 1) * d->row_stride + (d->cols - 1) * d->col_stride + 1);
}

/* The gaps between the entries are random too. */
static caracal_dense random_dense(uint64_t *seed, int type, int rows, int cols, shape form) {
    const int row_strides[] = {1, 1, cols, 2 * cols + 3};
    const int col_strides[] = {rows, rows + 5, 1, 2};
    caracal_dense d = caracal_columns(type, rows, cols, NULL);
    d.row_stride = row_strides[form];
    d.col_stride = col_strides[form];
    size_t reals = extent(&d) << type_is_complex(type);
    double *values = random_values(seed, reals);
    d.values = converted(type, values, reals);
    free(values);
    return d;
}

static caracal_dense cloned(const caracal_dense *d) {
    caracal_dense clone = *d;
    clone.values = copy_of(d->values, extent(d) * type_bytes(d->type));
    return clone;
}

static bool same_bits(const caracal_dense *a, const caracal_dense *b) {
    return memcmp(a->values, b->values, extent(a) * type_bytes(a->type)) == 0;
}

static double *column_of(const caracal_dense *d, int64_t j) {
    int width = 1 + type_is_complex(d->type);
    double *column = zeroed(d->rows * width, sizeof *column);
    for (int64_t k = 0; k < d->rows * width; k++) {
        int64_t position = k / width * d->row_stride + j * d->col_stride;
        column[k] = real_at(d->type, d->values, position * width + k % width);
    }
    return column;
}

static bool all_columns_solve(const matrix *a, int op, const caracal_dense *B,
                              const caracal_dense *X) {
    for (int j = 0; j < B->cols; j++) {
        double *b = column_of(B, j);
        double *x = column_of(X, j);
        double error = matrix_backward_error(a, op, b, x);
        free(b);
        free(x);
        if (!(error <= type_tolerance(B->type))) {
            printf("  column %d has a backward error of %.1e\n", j, error);
            return false;
        }
    }
    return true;
}

/* Copies the entries into `before`; the two are then equal unless a gap was written to. */
static bool only_entries_changed(const caracal_dense *before, const caracal_dense *after) {
    size_t bytes = type_bytes(after->type);
    for (int64_t k = 0; k < after->rows * after->cols; k++) {
        size_t position = k % after->rows * after->row_stride + k / after->rows * after->col_stride;
        memcpy((char *)before->values + position * bytes, (char *)after->values + position * bytes,
               bytes);
    }
    return same_bits(before, after);
}

typedef struct request {
    int type;
    int op;
    int cols;
    shape b_shape;
    shape x_shape;
    bool in_place;
} request;

static void check_solve(caracal_solver *s, const matrix *a, request r) {
    uint64_t seed = (uint64_t)r.cols;
    caracal_dense B = random_dense(&seed, r.type, a->rows, r.cols, r.b_shape);
    caracal_dense X =
        r.in_place ? cloned(&B) : random_dense(&seed, r.type, a->rows, r.cols, r.x_shape);
    caracal_dense b_before = cloned(&B);
    caracal_dense x_before = cloned(&X);
    caracal_status status = caracal_solve_view(s, r.op, r.in_place ? &X : &B, &X);
    if (!(CHECK(is_status(s, status, CARACAL_OK)) && CHECK(same_bits(&B, &b_before)) &&
          CHECK(all_columns_solve(a, r.op, &B, &X)) &&
          CHECK(only_entries_changed(&x_before, &X)))) {
        printf("  type %d, op %d, %d columns, shapes %d and %d, in place %d\n", r.type, r.op,
               r.cols, r.b_shape, r.x_shape, r.in_place);
    }
    free(B.values);
    free(X.values);
    free(b_before.values);
    free(x_before.values);
}

/* ---- The tests ---- */

static void every_type_and_operation(caracal_solver *s) {
    for (int type = 0; type < TYPES; type++) {
        matrix a = grid_of(type, "cd3d-14");
        if (CHECK(analyzes_as(s, &a, type) && factors_as(s, &a, type))) {
            for (int op = 0; op < OPERATIONS; op++) {
                check_solve(s, &a, (request){.type = type, .op = op, .cols = 1});
                check_solve(s, &a, (request){.type = type, .op = op, .cols = 9});
            }
        }
        matrix_free(&a);
    }
}

/* The counts rise and fall, so that the solver's workspace is both outgrown and reused. */
static void many_right_hand_sides_in_any_layout(caracal_solver *s) {
    const int counts[] = {2, 32, 1, 45, 7};
    for (int type = 0; type < TYPES; type++) {
        matrix a = grid_of(type, "cd3d-7");
        CHECK(analyzes_as(s, &a, type) && factors_as(s, &a, type));
        for (int k = 0; k < LENGTH(counts) * SHAPES; k++) {
            request r = {.type = type,
                         .op = k % OPERATIONS,
                         .cols = counts[k / SHAPES],
                         .b_shape = k % SHAPES,
                         .x_shape = (k + k / SHAPES) % SHAPES};
            check_solve(s, &a, r);
            r.in_place = true;
            check_solve(s, &a, r);
        }
        matrix_free(&a);
    }
}

static void zero_strides_mean_packed_columns(caracal_solver *s) {
    uint64_t seed = 1;
    matrix a = grid_of(CARACAL_DOUBLE, "cd2d-6");
    caracal_dense B = random_dense(&seed, CARACAL_DOUBLE, a.rows, 3, PACKED);
    caracal_dense X = cloned(&B);
    caracal_dense bare = {.values = X.values, .rows = a.rows, .cols = 3};
    CHECK(factors(s, &a));
    CHECK(is_status(s, caracal_solve_view(s, CARACAL_PLAIN, &bare, &bare), CARACAL_OK));
    CHECK(all_columns_solve(&a, CARACAL_PLAIN, &B, &X));
    free(B.values);
    free(X.values);
    matrix_free(&a);
}

/* A small column must reach the tolerance by its own norm, not by its neighbours'. */
static void each_column_is_judged_alone(caracal_solver *s) {
    enum { N = 400, COLS = 4 };
    const double scales[COLS] = {1e100, 0, 1e-100, 1};
    uint64_t seed = 1;
    matrix a = random_matrix(&seed, N, 6, DIAGONAL_SHUFFLED, false);
    caracal_dense B = random_dense(&seed, CARACAL_DOUBLE, N, COLS, PACKED);
    for (int k = 0; k < N * COLS; k++) {
        ((double *)B.values)[k] *= scales[k / N];
    }
    caracal_dense X = cloned(&B);
    CHECK(factors(s, &a));
    CHECK(is_status(s, caracal_solve_view(s, CARACAL_PLAIN, &B, &X), CARACAL_OK));
    CHECK(all_columns_solve(&a, CARACAL_PLAIN, &B, &X));
    free(B.values);
    free(X.values);
    matrix_free(&a);
}

/* Without a matching, which needs the values, this matrix has hardly a pivot on its diagonal. */
static void values_may_wait_for_the_first_factor(caracal_solver *s) {
    uint64_t seed = 1;
    for (int is_complex = 0; is_complex < 2; is_complex++) {
        matrix a = random_matrix(&seed, 500, 3, DIAGONAL_SHUFFLED, is_complex);
        caracal_matrix A = caracal_csr(a.rows, a.row_start, a.col, NULL);
        CHECK(is_status(s, caracal_analyze(s, &A), CARACAL_OK));
        CHECK(is_status(s, refactor(s, &a), CARACAL_OK) && solves(s, &a, CARACAL_PLAIN));
        matrix_free(&a);
    }
}

static void any_type_may_follow_one_analysis(caracal_solver *s) {
    const int types[] = {CARACAL_DOUBLE, CARACAL_COMPLEX_DOUBLE, CARACAL_FLOAT,
                         CARACAL_COMPLEX_FLOAT, CARACAL_DOUBLE};
    for (int i = 0; i < LENGTH(types); i++) {
        matrix a = grid_of(types[i], "cd3d-8");
        CHECK(i > 0 || analyzes_as(s, &a, types[i]));
        CHECK(factors_as(s, &a, types[i]));
        check_solve(s, &a, (request){.type = types[i], .cols = 2});
        matrix_free(&a);
    }
}

static void the_same_input_gives_the_same_bits(caracal_solver *s) {
    uint64_t seed = 1;
    matrix a = random_matrix(&seed, 1000, 4, DIAGONAL_SHUFFLED, false);
    caracal_dense B = random_dense(&seed, CARACAL_DOUBLE, a.rows, 7, PACKED);
    caracal_dense first = cloned(&B);
    CHECK(factors(s, &a));
    CHECK(is_status(s, caracal_solve_view(s, CARACAL_PLAIN, &B, &first), CARACAL_OK));
    enum { SOLVE_AGAIN, FACTOR_AGAIN, ANALYZE_AGAIN };
    for (int redo = SOLVE_AGAIN; redo <= ANALYZE_AGAIN; redo++) {
        caracal_dense again = cloned(&B);
        CHECK(redo != FACTOR_AGAIN || refactor(s, &a) == CARACAL_OK);
        CHECK(redo != ANALYZE_AGAIN || factors(s, &a));
        CHECK(caracal_solve_view(s, CARACAL_PLAIN, &B, &again) == CARACAL_OK);
        CHECK(same_bits(&first, &again));
        free(again.values);
    }
    free(B.values);
    free(first.values);
    matrix_free(&a);
}

static void one_call_solves(void) {
    matrix a = generated("cd2d-20");
    caracal_matrix A = matrix_view(&a);
    double *b = matrix_known_rhs(&a, CARACAL_PLAIN);
    double *x = zeroed(a.rows, sizeof *x);
    CHECK(caracal_spsolve(&A, b, x) == CARACAL_OK);
    CHECK(matrix_backward_error(&a, CARACAL_PLAIN, b, x) <= 1e-14);
    CHECK(caracal_spsolve(&A, b, b) == CARACAL_OK && memcmp(b, x, a.rows * sizeof *x) == 0);
    CHECK(caracal_spsolve(NULL, b, x) == CARACAL_INVALID_INPUT);
    A.type = CARACAL_FLOAT;
    CHECK(caracal_spsolve(&A, b, x) == CARACAL_INVALID_INPUT);
    A = caracal_csr(a.rows, a.row_start, a.col, NULL);
    CHECK(caracal_spsolve(&A, b, x) == CARACAL_INVALID_INPUT);
    free(b);
    free(x);
    matrix_free(&a);
}

int main(void) {
    RUN_ON_BACKENDS(every_type_and_operation);
    RUN_ON_BACKENDS(many_right_hand_sides_in_any_layout);
    RUN_ON_BACKENDS(zero_strides_mean_packed_columns);
    RUN_ON_BACKENDS(each_column_is_judged_alone);
    RUN_ON_BACKENDS(values_may_wait_for_the_first_factor);
    RUN_ON_BACKENDS(any_type_may_follow_one_analysis);
    RUN_ON_BACKENDS(the_same_input_gives_the_same_bits);
    RUN(one_call_solves);
    return check_exit_code();
}
