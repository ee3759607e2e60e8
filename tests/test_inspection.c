/* The condition estimate, pivot growth, determinant and exported factors, against dense LU. */
#include <math.h>

#include "dense_reference.h"
#include "ladder_cases.h"
#include "ledger.h"
#include "targets.h"

/* ---- Exported factors as dense matrices, by rows ---- */

/* Checks the promised form of a factor too. */
static number *dense_factor(const caracal_matrix *factor, bool is_lower) {
    int64_t n = factor->rows;
    const int64_t *start = factor->start;
    const int32_t *row = factor->row;
    number *dense = zeroed(n * n, sizeof *dense);
    bool is_well_formed = factor->format == CARACAL_CSC && start[0] == factor->base;
    for (int64_t j = 0; j < n; j++) {
        int64_t last = is_lower ? j - 1 : -1;
        for (int64_t p = start[j] - factor->base; p < start[j + 1] - factor->base; p++) {
            int64_t i = row[p] - factor->base;
            crl_number value = crl_number_at(factor->type, factor->values, p);
            dense[i * n + j] = value.re + value.im * I;
            is_well_formed &= i > last && dense[i * n + j] != 0;
            last = i;
        }
        is_well_formed &= is_lower ? dense[j * n + j] == 1 : last == j;
    }
    CHECK(is_well_formed);
    return dense;
}

static number *scaled_and_permuted(const matrix *a, const caracal_factors *f) {
    size_t n = a->rows;
    number *dense = zeroed(n * n, sizeof *dense);
    size_t *step_of_col = zeroed(n, sizeof *step_of_col);
    for (size_t j = 0; j < n; j++) {
        step_of_col[f->col_order[j] - f->L.base] = j;
    }
    for (size_t i = 0; i < n; i++) {
        int r = f->row_order[i] - f->L.base;
        for (int e = a->row_start[r]; e < a->row_start[r + 1]; e++) {
            dense[i * n + step_of_col[a->col[e]]] =
                f->row_scale[r] * number_at(a, a->values, e) * f->col_scale[a->col[e]];
        }
    }
    free(step_of_col);
    return dense;
}

static double largest_in_column(const number *dense, size_t n, size_t j) {
    double largest = 0;
    for (size_t i = 0; i < n; i++) {
        largest = crl_larger_error(largest, cabs(dense[i * n + j]));
    }
    return largest;
}

/* Returns the largest entry of L U less the scaled matrix, and gives the factors' pivot growth. */
static double error_of_factors(const matrix *a, const caracal_factors *f, double *growth) {
    size_t n = a->rows;
    const int64_t *start = f->L.start;
    const int32_t *row = f->L.row;
    number *lower = dense_factor(&f->L, true);
    number *upper = dense_factor(&f->U, false);
    number *rest = scaled_and_permuted(a, f);
    double error = 0;
    *growth = 0;
    for (size_t j = 0; j < n; j++) {
        *growth = fmax(*growth, largest_in_column(upper, n, j) / largest_in_column(rest, n, j));
    }
    for (size_t k = 0; k < n; k++) {
        for (int64_t p = start[k] - f->L.base; p < start[k + 1] - f->L.base; p++) {
            size_t i = row[p] - f->L.base;
            for (size_t j = k; j < n; j++) {
                rest[i * n + j] -= lower[i * n + k] * upper[k * n + j];
            }
        }
    }
    for (size_t j = 0; j < n; j++) {
        error = crl_larger_error(error, largest_in_column(rest, n, j));
    }
    free(lower);
    free(upper);
    free(rest);
    return error;
}

static bool has_columns_as_they_came(const caracal_factors *f) {
    for (int j = 0; j < f->L.cols; j++) {
        if (f->col_order[j] != j + f->L.base) {
            return false;
        }
    }
    return true;
}

/* ---- One check of all four calls ---- */

static bool agrees_with_dense_lu(caracal_solver *s, int type, const matrix *a) {
    int failures = check_failed_checks;
    dense_facts truth = dense_facts_of(a);
    double rounding = pow(crl_epsilon(type), 2.0 / 3);
    double doubt = rounding * fmax(truth.condition, 10);

    double sign[2] = {NAN, NAN};
    double log_abs = NAN;
    CHECK(is_status(s, caracal_determinant(s, sign, &log_abs), CARACAL_OK));
    CHECK(fabs(log_abs - truth.log_abs) <= doubt);
    CHECK(cabs(sign[0] + sign[1] * I - truth.sign) <= (a->is_complex ? fmin(doubt, 0.1) : 0));

    caracal_factors exported;
    double growth = NAN;
    double true_growth = NAN;
    if (CHECK(is_status(s, caracal_export_factors(s, &exported), CARACAL_OK))) {
        bool is_natural = strcmp(caracal_get_text(s, "ordering"), "natural") == 0;
        CHECK(exported.L.type == type);
        CHECK(!is_natural || s->factors.symbolic->is_pivoted ||
              has_columns_as_they_came(&exported));
        CHECK(error_of_factors(a, &exported, &true_growth) <= 100 * rounding);
    }
    caracal_free_factors(&exported);
    CHECK(is_status(s, caracal_pivot_growth(s, &growth), CARACAL_OK) && growth > 0);
    CHECK(fabs(growth / true_growth - 1) <= rounding);

    double condition = NAN;
    CHECK(is_status(s, caracal_condition(s, &condition), CARACAL_OK));
    CHECK(condition >= truth.condition / 4 && condition <= truth.condition * (1 + doubt));
    return check_failed_checks == failures;
}

/* ---- Tests ---- */

static void random_matrices_agree(caracal_solver *s) {
    const char *const orderings[] = {"auto", "natural", "colamd"};
    uint64_t seed = 11;
    for (int i = 0; i < 48; i++) {
        int type = i % 4;
        matrix a =
            random_matrix(&seed, 1 + 3 * i, 1 + i % 5, (diagonal)(i % 3), type_is_complex(type));
        set(s, "ordering", orderings[i / 4 % 3]);
        if (!CHECK(factors_in(s, type, &a) && agrees_with_dense_lu(s, type, &a))) {
            printf("  matrix %d\n", i);
        }
        matrix_free(&a);
    }
}

/* The host must not stand in, or nothing would test the reading of fronts. */
static void every_shape_of_front_is_read(caracal_solver *s) {
    const target_hook targets[] = {NULL, tiny_target, cramped_target, tiny_target};
    uint64_t seed = 12;
    set(s, "ladder", "refine");
    for (int type = 0; type < 4; type++) {
        matrix a = random_matrix(&seed, 333, 5, DIAGONAL_DOMINANT, type_is_complex(type));
        s->context.setup.hooks.target = targets[type];
        CHECK(factors_in(s, type, &a) && agrees_with_dense_lu(s, type, &a));
        CHECK(caracal_get_int(s, "largest_front") > CRL_LARGEST_SMALL);
        matrix_free(&a);
    }
}

/* Dense, with its large entries shuffled within each run of 8 rows. */
static matrix needing_exchanges(bool is_complex, uint64_t seed) {
    enum { N = 5 * CRL_BLOCK, RUN_LENGTH = 8 };
    triplets t = {.is_complex = is_complex};
    for (int first = 0; first < N; first += RUN_LENGTH) {
        int *order = random_permutation(&seed, RUN_LENGTH);
        for (int e = 0; e < RUN_LENGTH * N; e++) {
            double large = e % N == first + order[e / N];
            double re = large + random_value(&seed) / 64;
            triplets_add_complex(&t, first + e / N, e % N, re, random_value(&seed) / 64);
        }
        free(order);
    }
    return built_from(&t, N);
}

static void row_exchanges_are_accounted_for(caracal_solver *s) {
    keep_the_given_order(s);
    set(s, "ladder", "refine");
    for (int type = 0; type < 4; type++) {
        matrix a = needing_exchanges(type_is_complex(type), type);
        CHECK(factors_in(s, type, &a) && agrees_with_dense_lu(s, type, &a));
        matrix_free(&a);
    }
}

/* Each column leads to one or two of the next `reach`, so the tree's branches interleave. The
 * diagonal is no larger than the rest, so the fronts exchange rows. */
static matrix with_interleaved_branches(uint64_t *seed, int n, int reach, bool is_complex) {
    triplets t = {.is_complex = is_complex};
    for (int j = 0; j < n; j++) {
        triplets_add_complex(&t, j, j, 1 + random_value(seed) / 2, random_value(seed));
        for (int link = 0; link < 1 + (j % 8 == 0); link++) {
            int later = j + 1 + (int)(crl_random(seed) % (uint32_t)reach);
            if (later < n) {
                triplets_add_complex(&t, later, j, 2 * random_value(seed), random_value(seed));
                triplets_add_complex(&t, j, later, random_value(seed) / 2, random_value(seed));
            }
        }
    }
    return built_from(&t, n);
}

static void natural_keeps_the_columns_through_row_exchanges(caracal_solver *s) {
    uint64_t seed = 13;
    keep_the_given_order(s);
    for (int i = 0; i < 60; i++) {
        int type = i % 2 ? CARACAL_COMPLEX_DOUBLE : CARACAL_DOUBLE;
        matrix a = with_interleaved_branches(&seed, 4 + 2 * i, 2 + i % 13, type_is_complex(type));
        s->context.setup.hooks.target = i % 3 ? NULL : tiny_target;
        if (!CHECK(factors_in(s, type, &a) && agrees_with_dense_lu(s, type, &a)) ||
            !CHECK(!took(s, "repivot"))) {
            printf("  matrix %d\n", i);
        }
        matrix_free(&a);
    }
}

/* No two neighbouring columns belong to one chain, and yet each chain makes wide fronts. */
static void natural_merges_columns_that_lie_apart(caracal_solver *s) {
    enum { N = 6000, CHAINS = 3 };
    triplets t = {0};
    for (int j = 0; j < N; j++) {
        triplets_add(&t, j, j, 4);
        if (j >= CHAINS) {
            triplets_add(&t, j, j - CHAINS, 1);
            triplets_add(&t, j - CHAINS, j, 1);
        }
    }
    matrix a = built_from(&t, N);
    caracal_factors exported;
    set(s, "ordering", "natural");
    CHECK(factors_in(s, CARACAL_DOUBLE, &a) && caracal_get_int(s, "fronts") < N / 4);
    CHECK(caracal_export_factors(s, &exported) == CARACAL_OK &&
          has_columns_as_they_came(&exported));
    caracal_free_factors(&exported);
    matrix_free(&a);
}

static void delayed_pivots_are_accounted_for(caracal_solver *s) {
    const int zeros[] = {1, 3, CRL_BLOCK};
    keep_the_given_order(s);
    set(s, "ladder", "refine");
    for (int i = 0; i < 4 * LENGTH(zeros); i++) {
        int type = i % 4;
        matrix a = with_zero_pivots(zeros[i / 4], type_is_complex(type), i);
        CHECK(factors_in(s, type, &a) && took(s, "repivot") && agrees_with_dense_lu(s, type, &a));
        matrix_free(&a);
    }
}

static void blocks_are_accounted_for(caracal_solver *unused) {
    (void)unused;
    for (int i = 0; i < 24; i++) {
        int type = i % 4;
        matrix a = reducible(i, 240, 1 + i % 5, i % 3, type_is_complex(type));
        caracal_dense values = values_in(type, &a);
        caracal_solver *s = analyzed_by_blocks(&a);
        if (!CHECK(caracal_factor_view(s, &values) == CARACAL_OK &&
                   agrees_with_dense_lu(s, type, &a))) {
            printf("  matrix %d\n", i);
        }
        caracal_destroy(s);
        free(values.values);
        matrix_free(&a);
    }
}

/* Before any solve has noticed, after a search for pivots, and after a new plan. */
static void poor_factors_are_not_believed(caracal_solver *s) {
    set(s, "ordering", "natural");
    for (int i = 0; i < 8; i++) {
        int type = i % 4;
        matrix easy = ring(150, type_is_complex(type), 1, 0.25, 0.125);
        matrix hard = ring(150, type_is_complex(type), 0.125, 1, 0.25);
        caracal_dense values = values_in(type, &hard);
        set(s, "matching", i < 4 ? "off" : "auto");
        CHECK(factors_in(s, type, &easy) && caracal_factor_view(s, &values) == CARACAL_OK);
        CHECK(agrees_with_dense_lu(s, type, &hard));
        CHECK(agrees_with_dense_lu(s, type, &hard));
        CHECK(i < 4 ? took(s, "repivot") : is_matched(s));
        free(values.values);
        matrix_free(&easy);
        matrix_free(&hard);
    }
}

/* With growth of about 1e6, some of these factors solve well, but export with errors of 1e-7. */
static void exported_factors_are_tested(caracal_solver *s) {
    for (uint64_t i = 0; i < 40; i++) {
        uint64_t seed = i;
        matrix a = random_matrix(&seed, 10 + (int)i, 2 + (int)i % 6, DIAGONAL_DOMINANT, false);
        caracal_factors exported;
        double growth = NAN;
        CHECK(factors(s, &a));
        for (int e = 0; e < matrix_entries(&a); e++) {
            int exponent = random_below(&seed, 1 + (int)i);
            a.values[e] = ldexp(random_value(&seed), -exponent);
        }
        CHECK(is_status(s, refactor(s, &a), CARACAL_OK));
        if (CHECK(is_status(s, caracal_export_factors(s, &exported), CARACAL_OK))) {
            CHECK(error_of_factors(&a, &exported, &growth) <= 2e-9);
        }
        caracal_free_factors(&exported);
        matrix_free(&a);
    }
}

/* The largest entry of the unscaled L U less A, over A's. */
static double unscaled_error_of_factors(const matrix *a, const caracal_factors *f) {
    int n = a->rows;
    number *lower = dense_factor(&f->L, true);
    number *upper = dense_factor(&f->U, false);
    number *scaled = scaled_and_permuted(a, f);
    double error = 0;
    double largest = 0;
    for (int e = 0; e < n * n; e++) {
        double scale = f->row_scale[f->row_order[e / n]] * f->col_scale[f->col_order[e % n]];
        number product = 0;
        for (int k = 0; k < n; k++) {
            product += lower[e / n * n + k] * upper[k * n + e % n];
        }
        error = crl_larger_error(error, cabs(product - scaled[e]) / scale);
        largest = fmax(largest, cabs(scaled[e]) / scale);
    }
    free(lower);
    free(upper);
    free(scaled);
    return error / largest;
}

/* Each row and its column are scaled by up to 2 to that power, or as little. */
static matrix widely_scaled(uint64_t *seed, int bits) {
    matrix a = random_matrix(seed, 8, 2, DIAGONAL_SHUFFLED, false);
    double *exponent = random_values(seed, a.rows);
    for (int i = 0; i < a.rows; i++) {
        for (int p = a.row_start[i]; p < a.row_start[i + 1]; p++) {
            a.values[p] =
                ldexp(a.values[p], (int)(bits * exponent[i]) + (int)(bits * exponent[a.col[p]]));
        }
    }
    free(exponent);
    return a;
}

/* Under a matching's scales, an entry of the fill can stand for far more than any of A's. */
static void exported_factors_hold_without_their_scales(caracal_solver *s) {
    uint64_t seed = 2;
    set(s, "matching", "on");
    for (int i = 0; i < 300; i++) {
        int type = i % 2 ? CARACAL_FLOAT : CARACAL_DOUBLE;
        matrix a = widely_scaled(&seed, i % 2 ? 25 : 60);
        caracal_factors f = {0};
        if (CHECK(factors_in(s, type, &a) &&
                  is_status(s, caracal_export_factors(s, &f), CARACAL_OK))) {
            CHECK(unscaled_error_of_factors(&a, &f) <= (i % 2 ? 2e-4 : 4e-10));
            CHECK(is_matched(s));
        }
        caracal_free_factors(&f);
        matrix_free(&a);
    }
}

static void a_capped_ladder_owns_up_to_poor_factors(caracal_solver *s) {
    matrix hard = ring(150, false, 0.125, 1, 0.25);
    double sign[2];
    double answer = NAN;
    keep_the_given_order(s);
    set(s, "ladder", "refine");
    set(s, "asynchronous", "on");
    CHECK(factors(s, &hard));
    CHECK(is_status(s, caracal_determinant(s, sign, &answer), CARACAL_INACCURATE));
    caracal_factors exported;
    CHECK(is_status(s, caracal_export_factors(s, &exported), CARACAL_INACCURATE) &&
          exported.U.values);
    caracal_free_factors(&exported);
    CHECK(caracal_condition(s, &answer) != CARACAL_OK);
    CHECK(is_status(s, caracal_pivot_growth(s, &answer), CARACAL_OK) && answer > 1e16);
    matrix_free(&hard);
}

/* Their backward error is small, but their determinant is that of another matrix. */
static void regularized_factors_are_not_believed(caracal_solver *s) {
    matrix regular = with_zero_pivots(0, false, 1);
    matrix a = with_zero_pivots(3, false, 2);
    double sign[2];
    double log_abs = NAN;
    keep_the_given_order(s);
    set(s, "ladder", "repivot");
    CHECK(factors(s, &regular));
    set(s, "asynchronous", "on");
    CHECK(refactor(s, &a) == CARACAL_OK);
    CHECK(is_status(s, caracal_determinant(s, sign, &log_abs), CARACAL_INACCURATE));
    CHECK(took(s, "regularize") && strstr(caracal_message(s), "3 replaced pivots"));
    matrix_free(&regular);
    matrix_free(&a);
}

static void factors_of_an_asynchronous_call_are_waited_for(caracal_solver *s) {
    matrix first = with_zero_pivots(0, false, 1);
    matrix second = with_zero_pivots(3, false, 2);
    keep_the_given_order(s);
    CHECK(factors(s, &first));
    set(s, "asynchronous", "on");
    set(s, "check", "off");
    CHECK(refactor(s, &second) == CARACAL_OK && agrees_with_dense_lu(s, CARACAL_DOUBLE, &second));
    CHECK(is_status(s, caracal_wait(s), CARACAL_INACCURATE));
    CHECK(crl_is_asynchronous(&s->context) && s->context.options.check == CARACAL_OFF);
    matrix_free(&first);
    matrix_free(&second);
}

/* The sum of a column is out of range. */
static void huge_values_have_a_finite_condition(caracal_solver *s) {
    caracal_matrix A = caracal_csr(2, (int[]){0, 2, 4}, (int[]){0, 1, 0, 1},
                                   (double[]){1.6e308, -8e307, -8e307, 1.6e308});
    double answer = NAN;
    CHECK(analyze_and_factor(s, &A, 4) == CARACAL_OK);
    CHECK(is_status(s, caracal_condition(s, &answer), CARACAL_OK) && fabs(answer / 3 - 1) < 1e-9);
}

/* The determinant is far out of range, and so would the solutions for unit vectors be. */
static void tiny_values_from_base_one(caracal_solver *s) {
    caracal_matrix A = caracal_csr(2, (int[]){1, 3, 5}, (int[]){1, 2, 1, 2},
                                   (double[]){1e-300, 1e-300, 1.000000001e-300, 1e-300});
    A.base = 1;
    double sign[2];
    double answer = NAN;
    caracal_factors exported;
    CHECK(analyze_and_factor(s, &A, 4) == CARACAL_OK);
    CHECK(caracal_determinant(s, sign, &answer) == CARACAL_OK && sign[0] == -1 && sign[1] == 0);
    CHECK(fabs(answer + 609 * log(10)) < 1e-5);
    CHECK(caracal_condition(s, &answer) == CARACAL_OK && fabs(answer / 4e9 - 1) < 1e-5);
    if (CHECK(caracal_export_factors(s, &exported) == CARACAL_OK)) {
        CHECK(exported.L.base == 1 && exported.row_order[0] + exported.row_order[1] == 3);
        free(dense_factor(&exported.L, true));
    }
    caracal_free_factors(&exported);
}

static void without_factors_or_rows(caracal_solver *s) {
    caracal_matrix empty = caracal_csr(0, NULL, NULL, NULL);
    caracal_factors exported;
    double sign[2];
    double answer = NAN;
    CHECK(caracal_condition(NULL, &answer) == CARACAL_OUT_OF_MEMORY);
    CHECK(caracal_pivot_growth(s, &answer) == CARACAL_OUT_OF_ORDER && isnan(answer));
    CHECK(caracal_export_factors(s, &exported) == CARACAL_OUT_OF_ORDER && !exported.row_order);
    CHECK(analyze_and_factor(s, &empty, 0) == CARACAL_OK);
    CHECK(caracal_determinant(s, sign, NULL) == CARACAL_INVALID_INPUT);
    CHECK(caracal_export_factors(s, NULL) == CARACAL_INVALID_INPUT);
    CHECK(caracal_determinant(s, sign, &answer) == CARACAL_OK && sign[0] == 1 && answer == 0);
    CHECK(caracal_condition(s, &answer) == CARACAL_OK && answer == 1);
    CHECK(caracal_pivot_growth(s, &answer) == CARACAL_OK && answer == 1);
    CHECK(caracal_export_factors(s, &exported) == CARACAL_OK && exported.L.rows == 0);
    caracal_free_factors(&exported);
    caracal_free_factors(&exported);
    caracal_free_factors(NULL);
}

static caracal_status inspect_in_turn(caracal_solver *s) {
    double sign[2];
    double answer = NAN;
    caracal_factors exported;
    CRL_TRY(caracal_condition(s, &answer));
    CRL_TRY(caracal_pivot_growth(s, &answer));
    CRL_TRY(caracal_determinant(s, sign, &answer));
    CRL_TRY(caracal_export_factors(s, &exported));
    caracal_free_factors(&exported);
    return CARACAL_OK;
}

static void each_allocation_may_fail(caracal_solver *unused) {
    (void)unused;
    for (int zeros = 0; zeros <= 1; zeros++) {
        matrix a = with_zero_pivots(zeros, false, 1);
        ledger book = {0};
        caracal_options options = backend_options();
        keep_ledger(&book, &options);
        caracal_solver *s = caracal_create(&options);
        keep_the_given_order(s);
        for (long k = 1; has_refused(&book) && CHECK(factors(s, &a)); k++) {
            refuse_from_now(&book, k);
            caracal_status status = inspect_in_turn(s);
            CHECK(is_status(s, status, has_refused(&book) ? CARACAL_OUT_OF_MEMORY : CARACAL_OK));
            CHECK(status == CARACAL_OK ||
                  (solves(s, &a, CARACAL_TRANSPOSE) && inspect_in_turn(s) == CARACAL_OK));
        }
        caracal_destroy(s);
        CHECK(book.live == 0);
        matrix_free(&a);
    }
}

static void each_allocation_of_a_second_export_may_fail(caracal_solver *unused) {
    (void)unused;
    uint64_t seed = 2;
    long most = 0;
    for (int i = 0; i < 60; i++) {
        matrix a = widely_scaled(&seed, 60);
        ledger book = {0};
        caracal_options options = backend_options();
        options.matching = CARACAL_ON;
        keep_ledger(&book, &options);
        caracal_solver *s = caracal_create(&options);
        for (long k = 1; has_refused(&book) && CHECK(factors(s, &a)); k++) {
            caracal_factors f;
            refuse_from_now(&book, k);
            caracal_status status = caracal_export_factors(s, &f);
            CHECK(is_status(s, status, has_refused(&book) ? CARACAL_OUT_OF_MEMORY : CARACAL_OK));
            caracal_free_factors(&f);
            most = k > most ? k : most;
        }
        caracal_destroy(s);
        CHECK(book.live == 0);
        matrix_free(&a);
    }
    CHECK(most > 60); /* one export alone takes half as many */
}

int main(void) {
    RUN_ON_BACKENDS(random_matrices_agree);
    RUN_ON_BACKENDS(every_shape_of_front_is_read);
    RUN_ON_BACKENDS(row_exchanges_are_accounted_for);
    RUN_ON_BACKENDS(natural_keeps_the_columns_through_row_exchanges);
    RUN_ON_BACKENDS(natural_merges_columns_that_lie_apart);
    RUN_ON_BACKENDS(delayed_pivots_are_accounted_for);
    RUN_ON_BACKENDS(blocks_are_accounted_for);
    RUN_ON_BACKENDS(poor_factors_are_not_believed);
    RUN_ON_BACKENDS(exported_factors_are_tested);
    RUN_ON_BACKENDS(exported_factors_hold_without_their_scales);
    RUN_ON_BACKENDS(a_capped_ladder_owns_up_to_poor_factors);
    RUN_ON_BACKENDS(regularized_factors_are_not_believed);
    RUN_ON_BACKENDS(factors_of_an_asynchronous_call_are_waited_for);
    RUN_ON_BACKENDS(huge_values_have_a_finite_condition);
    RUN_ON_BACKENDS(tiny_values_from_base_one);
    RUN_ON_BACKENDS(without_factors_or_rows);
    RUN_ON_BACKENDS(each_allocation_may_fail);
    RUN_ON_BACKENDS(each_allocation_of_a_second_export_may_fail);
    return check_exit_code();
}
