/* The dense LU's answers and verdicts, on every grid and in every way that a team can be made.
 * An argument picks the teams whose names have it, such as "2 x 3 NCCL". */
#include "test_dense.h"

static bool solves_random(const site *at, caracal_dense_lu *lu, int type, int n, int block,
                          int sides) {
    dense_system s = random_system(at, type, n, block, sides);
    bool is_right = is_solved(at, lu, &s);
    free_system(&s);
    return is_right;
}

/* Among them are sizes that leave some devices nothing. */
static void solves_all_sizes_and_types(const site *at) {
    static const int size[][3] = {{0, 4, 1},  {1, 4, 1},   {5, 8, 2},   {9, 8, 1},   {17, 8, 3},
                                  {13, 1, 1}, {48, 8, 1},  {61, 5, 4},  {103, 4, 2}, {21, 4, 300},
                                  {7, 2, 0},  {150, 0, 1}, {90, 37, 33}};
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    for (int i = 0; i < LENGTH(size); i++) {
        CHECK(solves_random(at, lu, CARACAL_DOUBLE, size[i][0], size[i][1], size[i][2]));
        CHECK(caracal_dense_get(lu, "backward_error") <= 1e-14);
    }
    for (int type = CARACAL_FLOAT; type <= CARACAL_COMPLEX_FLOAT; type++) {
        CHECK(solves_random(at, lu, type, 43, 8, 2));
        CHECK(caracal_dense_get(lu, "backward_error") <= type_tolerance(type));
    }
    caracal_dense_destroy(lu);
}

/* Refinement could hide a fault, so it is off. On a GPU the panels take several thread blocks and
 * groups of strips. */
static void solves_all_types_unrefined(const site *at) {
    caracal_dense_lu *lu = create_plain(at, CARACAL_OFF);
    for (int type = CARACAL_DOUBLE; type <= CARACAL_COMPLEX_FLOAT; type++) {
        CHECK(solves_random(at, lu, type, at->by.on_gpu ? 701 : 59, at->by.on_gpu ? 170 : 7, 1));
        CHECK(isnan(caracal_dense_get(lu, "backward_error")));
    }
    caracal_dense_destroy(lu);
}

/* Each column has one entry that can be its pivot, in a row anywhere. */
static void pivots_over_whole_columns(const site *at) {
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    dense_system s = random_system(at, CARACAL_DOUBLE, 59, 12, 2);
    uint64_t seed = 1;
    int *row = random_permutation(&seed, s.n);
    for (int i = 0; i < s.n * s.n; i++) {
        s.a[i] *= i % s.n == row[i / s.n] ? 1 : 0x1p-80;
    }
    CHECK(is_solved(at, lu, &s));
    CHECK(caracal_dense_get(lu, "refinement_steps") == 0);
    free(row);
    free_system(&s);
    caracal_dense_destroy(lu);
}

static bool names_index(const caracal_dense_lu *lu, int index) {
    return caracal_dense_get(lu, "failed_index") == index &&
           text_names(caracal_dense_message(lu), index);
}

static void names_the_singular_column(const site *at) {
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    dense_system s = random_system(at, CARACAL_DOUBLE, 37, 8, 1);
    memset(s.a + 13 * s.n, 0, (size_t)s.n * sizeof *s.a);
    memset(s.a + 27 * s.n, 0, (size_t)s.n * sizeof *s.a);
    CHECK(gives(lu, work_through(at, lu, &s), CARACAL_SINGULAR) && names_index(lu, 13));
    CHECK(gives(lu, solve_system(at, lu, &s), CARACAL_OUT_OF_ORDER));
    free_system(&s);
    caracal_dense_destroy(lu);
}

/* Rounding leaves it a tiny pivot in place of zero. */
static void distrusts_a_dependent_column(const site *at) {
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    dense_system s = random_system(at, CARACAL_DOUBLE, 45, 8, 1);
    for (int i = 0; i < s.n; i++) {
        s.a[i + 30 * s.n] = s.a[i + 2 * s.n] - 3 * s.a[i + 21 * s.n];
    }
    caracal_status status = work_through(at, lu, &s);
    CHECK(status == CARACAL_SINGULAR || gives(lu, status, CARACAL_ILL_CONDITIONED));
    free_system(&s);
    caracal_dense_destroy(lu);
}

static void refuses_what_is_not_finite(const site *at) {
    for (int check = CARACAL_ON; check <= CARACAL_OFF; check++) {
        caracal_dense_lu *lu = create_plain(at, check);
        dense_system s = random_system(at, CARACAL_DOUBLE, 45, 8, 3);
        double complex *entry = &s.a[27 + 19 * s.n];
        *entry = check == CARACAL_ON ? NAN : INFINITY;
        CHECK(gives(lu, work_through(at, lu, &s), CARACAL_NOT_FINITE) && names_index(lu, 27));
        CHECK(text_names(caracal_dense_message(lu), 19));
        *entry = 1;
        CHECK(gives(lu, factor_system(at, lu, &s), CARACAL_OK));
        s.b[11 + 2 * s.n] = NAN;
        CHECK(gives(lu, solve_system(at, lu, &s), CARACAL_NOT_FINITE));
        CHECK(text_names(caracal_dense_message(lu), 2));
        for (int i = 0; i < s.n * s.n; i++) {
            s.a[i] = NAN;
        }
        CHECK(gives(lu, factor_system(at, lu, &s), CARACAL_NOT_FINITE) && names_index(lu, 0));
        free_system(&s);
        caracal_dense_destroy(lu);
    }
}

/* Partial pivoting doubles the last column of Wilkinson's matrix at every step. */
static dense_system wilkinson_system(const site *at, int n) {
    dense_system s = random_system(at, CARACAL_DOUBLE, n, 16, 2);
    for (int j = 0; j < n - 1; j++) {
        for (int i = 0; i < n; i++) {
            s.a[i + j * n] = i < j ? 0 : i == j ? 1 : -0.99;
        }
    }
    return s;
}

static void refines_or_admits_growth(const site *at) {
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    dense_system s = wilkinson_system(at, 40);
    CHECK(is_solved(at, lu, &s));
    CHECK(caracal_dense_get(lu, "refinement_steps") > 0);
    free_system(&s);
    s = wilkinson_system(at, 170);
    CHECK(work_through(at, lu, &s) > 0);
    CHECK(error_of(&s) > 1e-14 && caracal_dense_get(lu, "backward_error") > 1e-14);
    free_system(&s);
    caracal_dense_destroy(lu);
}

/* Scales the rows of A and of b from `first_row` on, each by its power of two. */
static void scale_rows(dense_system *s, int first_row, int a_exponent, int b_exponent) {
    for (int i = first_row; i < s->n; i++) {
        for (int j = 0; j < s->n; j++) {
            s->a[i + j * s->n] *= ldexp(1, a_exponent);
        }
        s->b[i] *= ldexp(1, b_exponent);
    }
}

/* By Cramer's rule, for two unknowns. The last digit of a subnormal x does not count. */
static bool is_accurate_pair(const dense_system *s) {
    long double a[6];
    for (int i = 0; i < 6; i++) {
        double value = creal(i < 4 ? s->a[i] : s->b[i - 4]);
        a[i] = ldexpl(s->type == CARACAL_FLOAT ? (float)value : value, 600);
    }
    long double determinant = a[0] * a[3] - a[1] * a[2];
    long double x[] = {(a[4] * a[3] - a[5] * a[2]) / determinant,
                       (a[0] * a[5] - a[1] * a[4]) / determinant};
    return fabsl(creal(s->x[0]) - x[0]) + fabsl(creal(s->x[1]) - x[1]) <=
           10 * type_tolerance(s->type) * (fabsl(x[0]) + fabsl(x[1])) +
               2 * crl_least_normal(s->type) * crl_epsilon(s->type);
}

/* Unless these systems are scaled, their residuals round to zero while x has few of its digits.
 * One tiny row of doubles beside an ordinary one takes the sparse solver's scales. */
static void solves_where_residuals_underflow(const site *at) {
    static const struct {
        int type;
        int first_row;
        int a_exponent;
        int b_exponent;
    } tiny[] = {{CARACAL_DOUBLE, 0, 0, -1065},     {CARACAL_DOUBLE, 0, -1060, -1060},
                {CARACAL_DOUBLE, 0, -1065, -1035}, {CARACAL_DOUBLE, 1, -1060, -1060},
                {CARACAL_FLOAT, 0, 0, -142},       {CARACAL_FLOAT, 1, -146, -146}};
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    for (int i = 0; i < LENGTH(tiny); i++) {
        dense_system s = random_system(at, tiny[i].type, 2, 1, 1);
        scale_rows(&s, tiny[i].first_row, tiny[i].a_exponent, tiny[i].b_exponent);
        CHECK(gives(lu, work_through(at, lu, &s), CARACAL_OK));
        CHECK(is_accurate_pair(&s));
        free_system(&s);
    }
    dense_system s = random_system(at, CARACAL_DOUBLE, 9, 2, 2);
    scale_rows(&s, 0, -950, -950);
    memset(s.b + s.n, 0, (size_t)s.n * sizeof *s.b);
    CHECK(is_solved(at, lu, &s));
    free_system(&s);
    caracal_dense_destroy(lu);
}

/* An infinite norm of A would hide any residual, and make any x seem too large. */
static void measures_a_matrix_whose_norm_overflows(const site *at) {
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    dense_system s = random_system(at, CARACAL_DOUBLE, 8, 3, 1);
    for (int i = 0; i < s.n * s.n; i++) {
        s.a[i] = i % s.n == i / s.n ? 3 : 2;
    }
    scale_rows(&s, 0, 1020, 900);
    CHECK(gives(lu, work_through(at, lu, &s), CARACAL_OK));
    scale_rows(&s, 0, -1020, -1020);
    CHECK(error_of(&s) <= 1e-14);
    free_system(&s);
    caracal_dense_destroy(lu);
}

static void repeats_bit_for_bit(const site *at) {
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    dense_system s = random_system(at, CARACAL_DOUBLE, at->by.on_gpu ? 1100 : 77, 0, 2);
    size_t bytes = (size_t)s.n * s.sides * sizeof *s.x;
    s.d.block = s.n / 11;
    CHECK(is_solved(at, lu, &s));
    void *first = copy_of(s.x, bytes);
    CHECK(gives(lu, factor_system(at, lu, &s), CARACAL_OK));
    CHECK(gives(lu, solve_system(at, lu, &s), CARACAL_OK));
    CHECK(memcmp(first, s.x, bytes) == 0);
    free(first);
    free_system(&s);
    caracal_dense_destroy(lu);
}

/* Moves a view's values to the other memory. */
static void move_view(const crl_executor *cuda, caracal_dense *view, bool to_device) {
    crl_message message;
    size_t bytes = (size_t)(view->col_stride * view->cols) * type_bytes(view->type);
    crl_copy copy = {
        to_device ? cuda->allocate(bytes) : zeroed(bytes, 1), view->values, bytes, 1, bytes, bytes};
    CHECK(cuda->copy(NULL, &copy, 1, &message) == CARACAL_OK);
    (to_device ? free : cuda->release)(view->values);
    view->values = copy.to;
}

static void takes_arrays_on_the_gpu(const site *at) {
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    dense_system s = random_system(at, CARACAL_DOUBLE, 211, 48, 3);
    if (CHECK(gives(lu, caracal_dense_analyze(lu, s.type, &s.d), CARACAL_OK))) {
        caracal_dense A = share_of(&s, rank_at(at), s.a, s.n);
        caracal_dense B = share_of(&s, rank_at(at), s.b, s.sides);
        caracal_dense X = share_of(&s, rank_at(at), s.x, s.sides);
        move_view(lu->cuda, &A, true);
        move_view(lu->cuda, &X, true);
        CHECK(gives(lu, caracal_dense_factor(lu, &A), CARACAL_OK));
        CHECK(gives(lu, caracal_dense_solve(lu, &B, &X), CARACAL_OK));
        move_view(lu->cuda, &X, false);
        gather_x(at, lu, &s, &X);
        CHECK(error_of(&s) <= 1e-14);
        lu->cuda->release(A.values);
        free(B.values);
        free(X.values);
    }
    free_system(&s);
    caracal_dense_destroy(lu);
}

/* Ranks that share a GPU take turns on it, which is slow, so they get one short test. */
static void pivots_solves_and_names_a_column(const site *at) {
    pivots_over_whole_columns(at);
    takes_arrays_on_the_gpu(at);
    names_the_singular_column(at);
}

static void run_on_grid(way by, int rows, int cols) {
    if (by.on_gpu && by.has_ranks) {
        RUN_AT(by, rows, cols, pivots_solves_and_names_a_column);
        return;
    }
    RUN_AT(by, rows, cols, solves_all_sizes_and_types);
    RUN_AT(by, rows, cols, solves_all_types_unrefined);
    RUN_AT(by, rows, cols, pivots_over_whole_columns);
    RUN_AT(by, rows, cols, names_the_singular_column);
    RUN_AT(by, rows, cols, distrusts_a_dependent_column);
    RUN_AT(by, rows, cols, refuses_what_is_not_finite);
    RUN_AT(by, rows, cols, refines_or_admits_growth);
    RUN_AT(by, rows, cols, solves_where_residuals_underflow);
    RUN_AT(by, rows, cols, measures_a_matrix_whose_norm_overflows);
    RUN_AT(by, rows, cols, repeats_bit_for_bit);
    if (by.on_gpu) {
        RUN_AT(by, rows, cols, takes_arrays_on_the_gpu);
    }
}

int main(int argc, char **argv) {
    return run_on_all_grids(run_on_grid, argc > 1 ? argv[1] : "");
}
