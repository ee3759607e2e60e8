/* Small systems on which sparse direct solvers are known to go wrong. Matrices go by rows. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backends.h"

static const int full_start[] = {0, 2, 4};
static const int full_index[] = {0, 1, 0, 1};
static const double one_two[] = {1, 2};

static caracal_matrix full_2x2(const double *values) {
    return caracal_csr(2, full_start, full_index, values);
}

static bool gives(caracal_solver *s, caracal_matrix A, const double *b, const double *expected) {
    double x[3] = {NAN, NAN, NAN};
    return is_status(s, solve_doubles(s, &A, b, x), CARACAL_OK) &&
           is_close(x, expected, (int)A.rows);
}

static bool refactoring_gives(caracal_solver *s, const double *values, const double *b,
                              const double *expected) {
    double x[2] = {NAN, NAN};
    return is_status(s, caracal_factor(s, values), CARACAL_OK) &&
           is_status(s, caracal_solve(s, b, x), CARACAL_OK) && is_close(x, expected, 2);
}

static bool fails_with(caracal_solver *s, caracal_matrix A, caracal_status expected) {
    const double b[3] = {1, 2, 3};
    double x[3];
    return is_status(s, solve_doubles(s, &A, b, x), expected);
}

/* ---- Pivots ---- */

static void every_diagonal_order_meets_a_zero_pivot(caracal_solver *s) {
    const int start[] = {0, 3, 6, 9};
    const int col[] = {0, 1, 2, 0, 1, 2, 0, 1, 2};
    const double values[] = {1, 1, 1, 1, 1, -1, 1, -1, 1};
    CHECK(gives(s, caracal_csr(3, start, col, values), (double[]){6, 0, 2}, (double[]){1, 2, 3}));
    CHECK(caracal_get_int(s, "replaced_pivots") >= 0);
    CHECK(caracal_get_real(s, "backward_error") <= 1e-14);
}

static void random_matrices_without_a_strong_diagonal(caracal_solver *s) {
    const int per_row[] = {4, 10, 30, 300};
    uint64_t seed = 1;
    for (int i = 0; i < 2 * LENGTH(per_row); i++) {
        matrix a = random_matrix(&seed, 100, per_row[i / 2], DIAGONAL_ORDINARY, false);
        CHECK(factors(s, &a) && solves(s, &a, CARACAL_PLAIN));
        matrix_free(&a);
    }
}

static void refactoring_does_not_keep_stale_pivots(caracal_solver *s) {
    const double healthy[] = {4, 1, 1, 3};
    CHECK(gives(s, full_2x2(healthy), (double[]){6, 7}, one_two));
    CHECK(refactoring_gives(s, (double[]){1e-20, 1, 1, 1e-20}, (double[]){2, 1}, one_two));
    CHECK(refactoring_gives(s, healthy, (double[]){6, 7}, one_two));
}

/* The same where the two rows need not share a front: the large entries move far away. */
static void refactoring_is_right_or_says_so(caracal_solver *s) {
    enum { N = 300 };
    triplets t = {0};
    for (int i = 0; i < N; i++) {
        triplets_add(&t, i, i, 4);
        triplets_add(&t, i, (i + 1) % N, 1);
    }
    matrix a = built_from(&t, N);
    CHECK(factors(s, &a) && solves(s, &a, CARACAL_PLAIN));
    for (int e = 0; e < 2 * N; e++) {
        a.values[e] = a.values[e] == 4 ? 1e-20 : 1;
    }
    double error = NAN;
    caracal_status status = refactor(s, &a);
    status = status < 0 ? status : solve_known(s, &a, CARACAL_PLAIN, &error);

    CHECK(status == CARACAL_OK && error <= 1e-14);
    matrix_free(&a);
}

static bool refactors_2x2(caracal_solver *s, const double *analyzed, const double *factored) {
    static const int start[] = {0, 2, 4};
    static const int col[] = {0, 1, 0, 1};
    caracal_matrix A = caracal_csr(2, start, col, analyzed);
    return is_status(s, caracal_analyze(s, &A), CARACAL_OK) &&
           is_status(s, caracal_factor(s, factored), CARACAL_OK);
}

/* Columns are scaled by the values of the analysis, which may be far from the present ones. */
static void stale_scales_fool_no_check(caracal_solver *s) {
    double x[2] = {-11e12, -21e-11};
    CHECK(refactors_2x2(s, (double[]){-1e-12, -5e3, -5e-12, -8e3},
                        (double[]){-1e12, -5e12, -5e-11, -8e-11}));
    CHECK(is_status(s, caracal_solve(s, x, x), CARACAL_OK) && fabs(x[0] - 1) <= 1e-9);

    double sign[2] = {0, 0};
    double log_abs = NAN;
    CHECK(refactors_2x2(s, (double[]){7e7, 9e-8, 9e7, -9e-8}, (double[]){7, 9, 9, -9}));
    CHECK(is_status(s, caracal_determinant(s, sign, &log_abs), CARACAL_OK));
    CHECK(sign[0] == -1 && fabs(log_abs - log(144)) <= 1e-12);

    CHECK(refactors_2x2(s, (double[]){7e-6, 6e5, 7e-6, 6.0001e5}, (double[]){7, 6, 7, 6.0001}));
    CHECK(is_status(s, caracal_solve(s, (double[]){1, 2}, x), CARACAL_OK) &&
          fabs(x[1] - 1e4) <= 1e-5);
}

/* ---- Singular matrices ---- */

static caracal_status solve_floating_path(caracal_solver *s, bool uneven) {
    enum { N = 200 };
    triplets t = {0};
    for (int i = 0; i + 1 < N; i++) {
        double conductance = uneven ? 1 + sin(i) / 3 : 1;
        triplets_add(&t, i, i, conductance);
        triplets_add(&t, i + 1, i + 1, conductance);
        triplets_add(&t, i, i + 1, -conductance);
        triplets_add(&t, i + 1, i, -conductance);
    }
    matrix a = built_from(&t, N);
    caracal_matrix A = matrix_view(&a);
    double b[N] = {1};
    double x[N];
    caracal_status status = solve_doubles(s, &A, b, x);
    matrix_free(&a);
    return status;
}

/* With uneven conductances, rounding leaves a last pivot that is tiny but not zero. */
static void a_floating_laplacian_is_flagged(caracal_solver *s) {
    for (int uneven = 0; uneven < 2; uneven++) {
        caracal_status status = solve_floating_path(s, uneven);
        CHECK(status == CARACAL_ILL_CONDITIONED || is_status(s, status, CARACAL_SINGULAR));
    }
}

static void dependent_rows_are_singular(caracal_solver *s) {
    const double b[] = {1, 3};
    double x[2];
    caracal_matrix A = full_2x2((double[]){1, 2, 2, 4});
    CHECK(is_status(s, solve_doubles(s, &A, b, x), CARACAL_SINGULAR));
    CHECK(caracal_get_int(s, "failed_index") >= 0 && caracal_get_int(s, "failed_index") < 2);
    A.values = (double[]){0, 0, 0, 0};
    caracal_status status = solve_doubles(s, &A, b, x);
    CHECK(status == CARACAL_STRUCTURALLY_SINGULAR || is_status(s, status, CARACAL_SINGULAR));
}

static void an_empty_row_and_column_are_named(caracal_solver *s) {
    const double values[] = {1, 2, 3, 4};
    caracal_matrix A = caracal_csr(3, (int[]){0, 2, 2, 4}, (int[]){0, 2, 0, 2}, values);
    CHECK(fails_with(s, A, CARACAL_STRUCTURALLY_SINGULAR));
    CHECK(caracal_get_int(s, "failed_index") == 1 && message_names(s, 1));
    A = caracal_csr(3, (int[]){1, 3, 3, 5}, (int[]){1, 3, 1, 3}, values);
    A.base = 1;
    CHECK(fails_with(s, A, CARACAL_STRUCTURALLY_SINGULAR));
    CHECK(caracal_get_int(s, "failed_index") == 2 && message_names(s, 2));
}

static void two_rows_with_one_column_are_structurally_singular(caracal_solver *s) {
    const double values[] = {1, 2, 3, 4, 5};
    caracal_matrix A = caracal_csr(3, (int[]){0, 1, 2, 5}, (int[]){0, 0, 0, 1, 2}, values);
    CHECK(fails_with(s, A, CARACAL_STRUCTURALLY_SINGULAR));
}

/* ---- Layouts ---- */

static void unsorted_and_duplicate_entries_are_summed(caracal_solver *s) {
    caracal_matrix A =
        caracal_csr(2, (int[]){0, 3, 5}, (int[]){1, 0, 0, 1, 0}, (double[]){1, 1, 3, 3, 2});
    CHECK(gives(s, A, (double[]){6, 8}, one_two));
    CHECK(refactoring_gives(s, (double[]){2, 7, -2, 1, 3}, (double[]){9, 5}, one_two));
}

static void csr_is_not_taken_for_csc(caracal_solver *s) {
    const double b[] = {6, 8};
    const double by_rows[] = {4, 1, 2, 3};
    const double by_columns[] = {4, 2, 1, 3};
    CHECK(gives(s, caracal_csr(2, full_start, full_index, by_rows), b, one_two));
    CHECK(gives(s, caracal_csc(2, full_start, full_index, by_columns), b, one_two));
    CHECK(gives(s, caracal_csc(2, full_start, full_index, by_rows), b, (double[]){0.2, 2.6}));
}

static void stored_zeros_stay_in_the_pattern(caracal_solver *s) {
    CHECK(gives(s, full_2x2((double[]){2, 0, 0, 2}), (double[]){2, 4}, one_two));
    CHECK(refactoring_gives(s, (double[]){2, 1, 1, 2}, (double[]){4, 5}, one_two));
}

static void base_one_must_be_declared(caracal_solver *s) {
    caracal_matrix A =
        caracal_csr(2, (int[]){1, 3, 5}, (int[]){1, 2, 1, 2}, (double[]){4, 1, 2, 3});
    CHECK(fails_with(s, A, CARACAL_INVALID_INPUT));
    A.base = 1;
    CHECK(gives(s, A, (double[]){6, 8}, one_two));
}

static void one_triangle_means_what_is_declared(caracal_solver *s) {
    const double b[] = {4, 5};
    caracal_matrix A = caracal_csr(2, (int[]){0, 2, 3}, (int[]){0, 1, 1}, (double[]){2, 1, 2});
    CHECK(gives(s, A, b, (double[]){0.75, 2.5}));
    A.symmetry = CARACAL_SYMMETRIC;
    A.triangle = CARACAL_UPPER;
    CHECK(gives(s, A, b, one_two));
    A.triangle = CARACAL_LOWER;
    CHECK(fails_with(s, A, CARACAL_INVALID_INPUT));
}

static void orders_zero_and_one(caracal_solver *s) {
    const int zero_one[] = {0, 1};
    const caracal_matrix empty[] = {
        caracal_csr(0, NULL, NULL, NULL),
        caracal_csc(0, zero_one, NULL, NULL),
        caracal_coo(0, 0, NULL, NULL, NULL),
    };
    for (int i = 0; i < LENGTH(empty); i++) {
        CHECK(is_status(s, solve_doubles(s, &empty[i], NULL, NULL), CARACAL_OK));
    }
    CHECK(gives(s, caracal_csr(1, zero_one, zero_one, (double[]){-4}), (double[]){2},
                (double[]){-0.5}));
}

/* ---- NaN and infinity ---- */

static void values_that_are_not_finite_are_refused(caracal_solver *s) {
    const double poisons[] = {NAN, INFINITY, -INFINITY};
    const double healthy[] = {4, 1, 2, 3};
    const double b[] = {6, 8};
    for (int i = 0; i < LENGTH(poisons); i++) {
        double values[] = {1, 1, 1, 2};
        values[i] = poisons[i];
        CHECK(fails_with(s, full_2x2(values), CARACAL_NOT_FINITE));
        CHECK(gives(s, full_2x2(healthy), b, one_two));
        CHECK(is_status(s, caracal_factor(s, values), CARACAL_NOT_FINITE));
        CHECK(refactoring_gives(s, healthy, b, one_two));
        double x[] = {1, poisons[i]};
        CHECK(is_status(s, caracal_solve(s, x, x), CARACAL_NOT_FINITE));
    }
}

static void a_block_of_nan_is_refused(caracal_solver *s) {
    enum { N = 64 };
    triplets t = {0};
    for (int e = 0; e < N * N; e++) {
        triplets_add(&t, e / N, e % N, e / N == e % N ? N : 0.5);
    }
    matrix a = built_from(&t, N);
    CHECK(factors(s, &a));
    for (int e = 0; e < N * N; e++) {
        a.values[e] = NAN;
    }
    caracal_matrix A = matrix_view(&a);
    CHECK(is_status(s, refactor(s, &a), CARACAL_NOT_FINITE));
    CHECK(is_status(s, analyze_and_factor(s, &A, matrix_entries(&a)), CARACAL_NOT_FINITE));
    matrix_free(&a);
}

/* ---- Scales ---- */

static void rows_and_columns_of_very_different_size(caracal_solver *s) {
    enum { N = 200 };
    uint64_t seed = 2;
    matrix a = random_matrix(&seed, N, 5, DIAGONAL_DOMINANT, false);
    for (int i = 0; i < N; i++) {
        for (int e = a.row_start[i]; e < a.row_start[i + 1]; e++) {
            a.values[e] = ldexp(a.values[e], 40 * (i % 7 - 3) + 5 * (a.col[e] % 5 - 2));
        }
    }
    CHECK(factors(s, &a) && solves(s, &a, CARACAL_PLAIN));
    matrix_free(&a);
}

static void values_near_the_ends_of_the_range(caracal_solver *s) {
    const double scales[] = {1e-300, 1e300};
    for (int i = 0; i < LENGTH(scales); i++) {
        double k = scales[i];
        CHECK(gives(s, full_2x2((double[]){4 * k, k, 2 * k, 3 * k}), (double[]){6 * k, 8 * k},
                    one_two));
    }
    double x[] = {1e300, 1e300};
    caracal_matrix A = full_2x2((double[]){4e-300, 1e-300, 2e-300, 3e-300});
    CHECK(solve_doubles(s, &A, x, x) != CARACAL_OK); /* x overflows */
}

/* Its products round to whole subnormal steps, so a wrong x can leave no residual at all. */
static void a_subnormal_right_hand_side_is_scaled_up(caracal_solver *s) {
    const double b[] = {1e-320, 3e-320};
    double x[2];
    caracal_matrix A = full_2x2((double[]){0.04, 0.01, 0.02, 0.03});
    CHECK(is_status(s, solve_doubles(s, &A, b, x), CARACAL_OK));
    CHECK(strcmp(caracal_get_text(s, "ladder_steps"), "none") == 0);
    CHECK(x[0] == 0 && x[1] == 100 * b[0]);
}

/* x is huge, and a residual over its norm underflows. */
static void tiny_rows_are_right_or_say_so(caracal_solver *s) {
    uint64_t seed = 5;
    int solved = 0;
    for (int i = 0; i < 200; i++) {
        matrix a = random_matrix(&seed, 1 + i % 3, 2, DIAGONAL_DOMINANT, false);
        caracal_matrix A = matrix_view(&a);
        double b[3];
        double x[3];
        for (int e = 0; e < matrix_entries(&a); e++) {
            a.values[e] = ldexp(a.values[e], -1060 - i % 10);
        }
        for (int row = 0; row < a.rows; row++) {
            b[row] = ldexp(random_value(&seed), -5 * i - 60) / 3;
        }
        if (solve_doubles(s, &A, b, x) == CARACAL_OK) {
            solved++;
            CHECK(matrix_backward_error(&a, CARACAL_PLAIN, b, x) <= 1e-14);
        }
        matrix_free(&a);
    }
    CHECK(solved > 20);
}

/* The first row hides the second from the normwise test. A matching's scales lift it into range. */
static void one_subnormal_row_proves_nothing(caracal_solver *s) {
    const double b[] = {5, 3e-320};
    double x[2] = {0};
    caracal_matrix A = full_2x2((double[]){4, 1, 1e-320, 2e-320});
    CHECK(is_status(s, solve_doubles(s, &A, b, x), CARACAL_OK));
    CHECK(fabs(x[0] - 1) + fabs(x[1] - 1) < 1e-14);
    CHECK(caracal_set(s, "ladder", "refine") == CARACAL_OK);
    CHECK(is_status(s, solve_doubles(s, &A, b, x), CARACAL_INACCURATE));
    CHECK(fabs(x[1] - 1) < 1e-2);
}

static void a_zero_right_hand_side_gives_zero(caracal_solver *s) {
    const double zeros[] = {0, 0};
    CHECK(gives(s, full_2x2((double[]){4, 1, 2, 3}), zeros, zeros));
    CHECK(caracal_get_real(s, "backward_error") == 0);
}

/* Each part is finite. The first size overflows in |re| + |im|, and the second in the modulus. */
static void huge_complex_entries_are_finite(caracal_solver *s) {
    const double sizes[] = {1e308, 1.5e308};
    for (int i = 0; i < LENGTH(sizes); i++) {
        double big = sizes[i];
        const double values[] = {big, big, big / 8, 0, 0, big / 2, big / 4, big / 4};
        double b[] = {big / 1024, big / 1024, 0, big / 2048};
        double x[4] = {0};
        caracal_matrix A = full_2x2(values);
        A.type = CARACAL_COMPLEX_DOUBLE;
        caracal_dense entries = caracal_columns(A.type, 4, 1, values);
        caracal_dense B = caracal_columns(A.type, 2, 1, b);
        caracal_dense X = caracal_columns(A.type, 2, 1, x);
        CHECK(is_status(s, caracal_analyze(s, &A), CARACAL_OK));
        CHECK(is_status(s, caracal_factor_view(s, &entries), CARACAL_OK));
        CHECK(is_status(s, caracal_solve_view(s, CARACAL_PLAIN, &B, &X), CARACAL_OK));
        CHECK(fabs(1024 * x[0] - 1) + 1024 * (fabs(x[1]) + fabs(x[2]) + fabs(x[3])) < 1e-14);
        b[2] = b[3] = 1.5e308;
        CHECK(caracal_solve_view(s, CARACAL_PLAIN, &B, &X) == CARACAL_NOT_FINITE);
        CHECK(strstr(caracal_message(s), "modulus overflows, in row 1"));
    }
}

int main(void) {
    RUN_ON_BACKENDS(every_diagonal_order_meets_a_zero_pivot);
    RUN_ON_BACKENDS(random_matrices_without_a_strong_diagonal);
    RUN_ON_BACKENDS(refactoring_does_not_keep_stale_pivots);
    RUN_ON_BACKENDS(refactoring_is_right_or_says_so);
    RUN_ON_BACKENDS(stale_scales_fool_no_check);
    RUN_ON_BACKENDS(a_floating_laplacian_is_flagged);
    RUN_ON_BACKENDS(dependent_rows_are_singular);
    RUN_ON_BACKENDS(an_empty_row_and_column_are_named);
    RUN_ON_BACKENDS(two_rows_with_one_column_are_structurally_singular);
    RUN_ON_BACKENDS(unsorted_and_duplicate_entries_are_summed);
    RUN_ON_BACKENDS(csr_is_not_taken_for_csc);
    RUN_ON_BACKENDS(stored_zeros_stay_in_the_pattern);
    RUN_ON_BACKENDS(base_one_must_be_declared);
    RUN_ON_BACKENDS(one_triangle_means_what_is_declared);
    RUN_ON_BACKENDS(orders_zero_and_one);
    RUN_ON_BACKENDS(values_that_are_not_finite_are_refused);
    RUN_ON_BACKENDS(a_block_of_nan_is_refused);
    RUN_ON_BACKENDS(rows_and_columns_of_very_different_size);
    RUN_ON_BACKENDS(values_near_the_ends_of_the_range);
    RUN_ON_BACKENDS(a_subnormal_right_hand_side_is_scaled_up);
    RUN_ON_BACKENDS(tiny_rows_are_right_or_say_so);
    RUN_ON_BACKENDS(one_subnormal_row_proves_nothing);
    RUN_ON_BACKENDS(a_zero_right_hand_side_gives_zero);
    RUN_ON_BACKENDS(huge_complex_entries_are_finite);
    return check_exit_code();
}
