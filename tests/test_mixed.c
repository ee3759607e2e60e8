/* Mixed precision: single factors keep the promise of double ones, or give way to them. */
#include "ledger.h"
#include "spread_cases.h"

static bool is_in(const caracal_solver *s, const char *precision) {
    return strcmp(caracal_get_text(s, "precision"), precision) == 0;
}

static caracal_options mixed_options(void) {
    caracal_options options = backend_options();
    options.precision = CARACAL_PRECISION_MIXED;
    return options;
}

/* On the CPU that is a simulated device, which rounds to TF32 as a GPU does. */
static caracal_solver *on_one_device(void) {
    return spread_solver(mixed_options(), 1, 0);
}

static matrix grid(const char *name, bool is_complex) {
    matrix real = generated(name);
    triplets t = {.is_complex = is_complex};
    for (int i = 0; i < real.rows; i++) {
        for (int p = real.row_start[i]; p < real.row_start[i + 1]; p++) {
            triplets_add_complex(&t, i, real.col[p], real.values[p], real.values[p] * (p % 3) / 16);
        }
    }
    int n = real.rows;
    matrix_free(&real);
    return built_from(&t, n);
}

/* A beam's bending. Without `support` its condition is about 1e10, though no pivot is small. */
static matrix beam(double support) {
    enum { N = 600 };
    const double stencil[] = {6 + support, -4, 1};
    triplets t = {0};
    for (int i = 0; i < N; i++) {
        for (int j = CRL_MAX(i - 2, 0); j <= CRL_MIN(i + 2, N - 1); j++) {
            triplets_add(&t, i, j, stencil[abs(i - j)]);
        }
    }
    return built_from(&t, N);
}

/* Solves in place for random columns, whose sizes lie far outside a float's range. One is zero. */
static bool solves_columns(caracal_solver *s, const matrix *a, int op, int columns) {
    uint64_t seed = 7;
    size_t reals = a->rows * matrix_width(a);
    double *b = random_values(&seed, reals * columns);
    for (size_t i = 0; i < reals * columns; i++) {
        int column = (int)(i / reals);
        b[i] = column == 1 ? 0 : ldexp(b[i], column % 5 * 300 - 600);
    }
    double *x = copy_of(b, reals * columns * sizeof *b);
    caracal_dense X = caracal_columns(matrix_view(a).type, a->rows, columns, x);
    bool holds = is_status(s, caracal_solve_view(s, op, &X, &X), CARACAL_OK);
    for (int c = 0; c < columns; c++) {
        holds &= matrix_backward_error(a, op, b + c * reals, x + c * reals) <= 1e-14;
    }
    free(b);
    free(x);
    return holds;
}

/* Few steps show that the tensor cores lose nothing beyond the rounding of the factors. */
static void check_single_factors(caracal_solver *s, const matrix *a) {
    CHECK(factors(s, a));
    for (int op = CARACAL_PLAIN; op <= CARACAL_CONJUGATE_TRANSPOSE; op++) {
        CHECK(solves(s, a, op));
        CHECK(result(s, "refinement_steps") >= 1 && result(s, "refinement_steps") <= 5);
    }
    CHECK(solves_columns(s, a, CARACAL_PLAIN, CRL_WIDE + 1));
    CHECK(solves_columns(s, a, CARACAL_CONJUGATE_TRANSPOSE, 5));
    CHECK(solves_columns(s, a, CARACAL_TRANSPOSE, 3));
    CHECK(is_in(s, "mixed") && !took(s, "double"));
}

static void single_factors_reach_the_tolerance_of_double(caracal_solver *s) {
    set(s, "precision", "mixed");
    for (int is_complex = 0; is_complex <= 1; is_complex++) {
        matrix a = grid("cd3d-14", is_complex);
        caracal_solver *device = on_one_device();
        check_single_factors(s, &a);
        check_single_factors(device, &a);
        caracal_destroy(device);
        matrix_free(&a);
    }
}

static void the_cache_and_several_devices_take_single_factors(caracal_solver *unused) {
    (void)unused;
    for (int devices = 1; devices <= 3; devices++) {
        matrix a = grid("cd3d-12", devices == 2);
        int64_t limit = devices == 3 ? 0 : 900000;
        caracal_solver *s = spread_solver(mixed_options(), devices, limit);
        check_single_factors(s, &a);
        CHECK(s->factors.plan.is_spread && (result(s, "cache_bytes_moved") > 0) == (limit > 0));
        CHECK(limit == 0 || result(s, "peak_device_bytes") <= limit);
        caracal_destroy(s);
        matrix_free(&a);
    }
}

static void the_option_applies_from_the_next_factorization(caracal_solver *unused) {
    (void)unused;
    matrix a = generated("cd3d-16");
    caracal_options options = backend_options();
    options.device_count = 1;
    caracal_solver *s = caracal_create(&options);
    CHECK(is_in(s, "none") && factors(s, &a) && is_in(s, "double"));
    int64_t double_bytes = result(s, "predicted_device_bytes");
    set(s, "precision", "mixed");
    CHECK(solves(s, &a, CARACAL_PLAIN) && result(s, "refinement_steps") == 0);
    CHECK(refactor(s, &a) == CARACAL_OK && is_in(s, "mixed") && solves(s, &a, CARACAL_PLAIN));
    CHECK(result(s, "predicted_device_bytes") < 0.75 * (double)double_bytes);

    caracal_solver *clone = caracal_clone(s, NULL);
    set(s, "precision", "double");
    CHECK(refactor(s, &a) == CARACAL_OK && is_in(s, "double") && solves(s, &a, CARACAL_PLAIN));
    CHECK(refactor(clone, &a) == CARACAL_OK && solves(clone, &a, CARACAL_PLAIN));
    CHECK(is_in(clone, "mixed"));
    caracal_destroy(clone);
    caracal_destroy(s);
    matrix_free(&a);
}

/* They follow mixed factors on one solver, which must not leave its BLAS in TF32. */
static void floats_keep_all_their_bits(caracal_solver *unused) {
    (void)unused;
    matrix a = generated("cd3d-14");
    caracal_dense values = values_in(CARACAL_FLOAT, &a);
    caracal_solver *s = on_one_device();
    CHECK(factors(s, &a) && caracal_factor_view(s, &values) == CARACAL_OK && is_in(s, "single"));
    double *b = matrix_known_rhs(&a, CARACAL_PLAIN);
    caracal_dense X =
        caracal_columns(CARACAL_FLOAT, a.rows, 1, converted(CARACAL_FLOAT, b, a.rows));
    CHECK(caracal_solve_view(s, CARACAL_PLAIN, &X, &X) == CARACAL_OK);
    CHECK(result(s, "refinement_steps") == 0 && caracal_get_real(s, "backward_error") < 1e-6);
    caracal_destroy(s);
    free(values.values);
    free(X.values);
    free(b);
    matrix_free(&a);
}

static void count_mentions(void *count, const char *line) {
    *(int *)count += strstr(line, "factoring in double") != NULL;
}

static void stalled_refinement_leads_to_double_which_stays(caracal_solver *unused) {
    (void)unused;
    matrix easy = beam(1);
    matrix hard = beam(0);
    for (int devices = 0; devices <= 2; devices += 2) {
        int mentions = 0;
        caracal_options options = mixed_options();
        options.monitor = (caracal_monitor){count_mentions, NULL, &mentions};
        caracal_solver *s = spread_solver(options, devices, 0);
        keep_the_given_order(s);
        CHECK(factors(s, &hard) && is_in(s, "mixed") && mentions == 0);
        CHECK(solves_columns(s, &hard, CARACAL_TRANSPOSE, CRL_WIDE + 3));
        CHECK(is_in(s, "double") && took(s, "double") && mentions == 1);
        CHECK(refactor(s, &easy) == CARACAL_OK && solves(s, &easy, CARACAL_PLAIN));
        CHECK(is_in(s, "double") && !took(s, "double") && mentions == 1);
        set(s, "precision", "mixed");
        CHECK(refactor(s, &easy) == CARACAL_OK && solves(s, &easy, CARACAL_PLAIN));
        CHECK(is_in(s, "mixed"));
        caracal_destroy(s);
    }
    matrix_free(&easy);
    matrix_free(&hard);
}

static void small_pivots_and_overflow_lead_to_double(caracal_solver *s) {
    set(s, "precision", "mixed");
    for (int is_complex = 0; is_complex <= 1; is_complex++) {
        matrix easy = easy_ring(is_complex);
        matrix hard = hard_ring(is_complex);
        CHECK(factors(s, &easy) && is_in(s, "mixed") && refactor(s, &hard) == CARACAL_OK);
        CHECK(solves(s, &hard, CARACAL_PLAIN) && took(s, "double") && took(s, "replan"));
        matrix_free(&easy);
        matrix_free(&hard);
    }
    matrix zeros = with_zero_pivots(3, false, 1);
    keep_the_given_order(s);
    CHECK(factors(s, &zeros) && is_in(s, "double") && took(s, "double,repivot"));
    CHECK(solves(s, &zeros, CARACAL_PLAIN));
    matrix_free(&zeros);
}

/* It is singular, and a b whose sum is not zero lies outside its range. */
static void make_laplacian(matrix *a) {
    for (int i = 0; i < a->rows; i++) {
        for (int p = a->row_start[i]; p < a->row_start[i + 1]; p++) {
            a->values[p] = a->col[p] == i ? a->row_start[i + 1] - a->row_start[i] - 1 : -1;
        }
    }
}

static void singular_and_bad_input_are_flagged(caracal_solver *s) {
    set(s, "precision", "mixed");
    matrix a = generated("cd3d-9");
    double *x = zeroed(a.rows, sizeof *x);
    x[5] = NAN;
    CHECK(factors(s, &a) && is_status(s, caracal_solve(s, x, x), CARACAL_NOT_FINITE));
    a.values[1] = INFINITY;
    CHECK(is_status(s, refactor(s, &a), CARACAL_NOT_FINITE) && is_in(s, "mixed"));

    make_laplacian(&a);
    for (int i = 0; i < a.rows; i++) {
        x[i] = 1;
    }
    caracal_status status = refactor(s, &a);
    status = status == CARACAL_OK ? caracal_solve(s, x, x) : status;
    CHECK(status == CARACAL_SINGULAR || is_status(s, status, CARACAL_ILL_CONDITIONED));
    CHECK(took(s, "double"));
    free(x);
    matrix_free(&a);
}

/* Single factors keep x fairly small. */
static void a_loose_tolerance_hides_no_singular_system(caracal_solver *unused) {
    (void)unused;
    uint64_t seed = 3;
    matrix a = generated("cd3d-14");
    double *x = random_values(&seed, a.rows);
    make_laplacian(&a);
    for (int i = 0; i < a.rows; i++) {
        x[i] += 0.05;
    }
    caracal_matrix A = matrix_view(&a);
    caracal_solver *s = on_one_device();
    set(s, "tolerance", "1e-4");
    caracal_status status = solve_doubles(s, &A, x, x);
    CHECK(status == CARACAL_SINGULAR || is_status(s, status, CARACAL_ILL_CONDITIONED));
    caracal_destroy(s);
    free(x);
    matrix_free(&a);
}

static void single_factors_stay_where_double_ones_do_not_fit(caracal_solver *unused) {
    (void)unused;
    matrix a = generated("cd3d-12");
    caracal_matrix A = matrix_view(&a);
    caracal_solver *s = spread_solver(mixed_options(), 1, 1);
    CHECK(is_status(s, caracal_analyze(s, &A), CARACAL_OUT_OF_MEMORY));
    s->context.options.memory_limit = result(s, "least_memory_limit");
    double growth = 0;
    CHECK(factors(s, &a) && is_status(s, caracal_pivot_growth(s, &growth), CARACAL_OUT_OF_MEMORY));
    CHECK(solves(s, &a, CARACAL_PLAIN) && is_in(s, "mixed"));
    caracal_destroy(s);
    matrix_free(&a);
}

static void calls_that_may_not_climb_say_that_they_fell_short(caracal_solver *s) {
    matrix easy = beam(1);
    matrix hard = beam(0);
    double error = NAN;
    set(s, "precision", "mixed");
    set(s, "check", "off");
    keep_the_given_order(s);
    CHECK(factors(s, &easy) && solves(s, &easy, CARACAL_PLAIN) && is_in(s, "mixed"));

    set(s, "ladder", "repivot");
    CHECK(refactor(s, &hard) == CARACAL_OK);
    CHECK(is_status(s, solve_known(s, &hard, CARACAL_PLAIN, &error), CARACAL_INACCURATE));
    CHECK(is_status(s, caracal_pivot_growth(s, &error), CARACAL_UNSUPPORTED) && is_in(s, "mixed"));

    set(s, "ladder", "auto");
    set(s, "asynchronous", "on");
    double *x = matrix_known_rhs(&easy, CARACAL_PLAIN);
    CHECK(refactor(s, &easy) == CARACAL_OK && caracal_solve(s, x, x) == CARACAL_OK);
    CHECK(caracal_wait(s) == CARACAL_OK && fabs(x[3] - matrix_known_solution(3)) < 1e-12);
    CHECK(refactor(s, &hard) == CARACAL_OK && caracal_solve(s, x, x) == CARACAL_OK);
    CHECK(is_status(s, caracal_wait(s), CARACAL_INACCURATE) && is_in(s, "mixed"));
    set(s, "asynchronous", "off");
    CHECK(solves(s, &hard, CARACAL_PLAIN) && took(s, "double"));
    free(x);
    matrix_free(&easy);
    matrix_free(&hard);
}

/* The condition estimate needs only solves. */
static void inspection_sees_double_factors(caracal_solver *s) {
    matrix a = generated("cd3d-8");
    caracal_solver *mixed = on_one_device();
    double found[2][5] = {{0}};
    for (int i = 0; i < 2; i++) {
        caracal_solver *t = i ? mixed : s;
        caracal_factors exported = {0};
        CHECK(factors(t, &a) && caracal_condition(t, &found[i][0]) == CARACAL_OK);
        CHECK(is_in(t, i ? "mixed" : "double"));
        CHECK(caracal_pivot_growth(t, &found[i][1]) == CARACAL_OK);
        CHECK(factors(t, &a) && caracal_determinant(t, &found[i][2], &found[i][4]) == CARACAL_OK);
        CHECK(factors(t, &a) && caracal_export_factors(t, &exported) == CARACAL_OK);
        CHECK(exported.L.type == CARACAL_DOUBLE && is_in(t, "double"));
        CHECK(solves(t, &a, CARACAL_PLAIN));
        caracal_free_factors(&exported);
    }
    for (int i = 0; i < LENGTH(found[0]); i++) {
        CHECK(fabs(found[1][i] - found[0][i]) <= 1e-11 * fabs(found[0][i]));
    }
    caracal_destroy(mixed);
    matrix_free(&a);
}

/* From the wide vectors to the double factors. */
static void any_allocation_on_the_way_to_double_may_fail(caracal_solver *unused) {
    (void)unused;
    matrix a = beam(0);
    ledger book = {0};
    caracal_options options = mixed_options();
    keep_ledger(&book, &options);
    bool was_refused = true;
    for (long k = 1; was_refused; k++) {
        caracal_solver *s = caracal_create(&options);
        uint64_t seed = 1;
        double *x = random_values(&seed, 3 * (size_t)a.rows);
        caracal_dense X = caracal_columns(CARACAL_DOUBLE, a.rows, 3, x);
        keep_the_given_order(s);
        CHECK(factors(s, &a));
        refuse_from_now(&book, k);
        caracal_status status = caracal_solve_view(s, CARACAL_PLAIN, &X, &X);
        was_refused = has_refused(&book);
        refuse_from_now(&book, 0);
        CHECK(status == CARACAL_OK || is_status(s, status, CARACAL_OUT_OF_MEMORY));
        CHECK(was_refused || (k > 20 && took(s, "double")));
        CHECK(refactor(s, &a) == CARACAL_OK && solves_columns(s, &a, CARACAL_PLAIN, 3));
        caracal_destroy(s);
        CHECK(book.live == 0);
        free(x);
    }
    matrix_free(&a);
}

int main(void) {
    RUN_ON_BACKENDS(single_factors_reach_the_tolerance_of_double);
    RUN_ON_BACKENDS(the_cache_and_several_devices_take_single_factors);
    RUN_ON_BACKENDS(the_option_applies_from_the_next_factorization);
    RUN_ON_BACKENDS(floats_keep_all_their_bits);
    RUN_ON_BACKENDS(stalled_refinement_leads_to_double_which_stays);
    RUN_ON_BACKENDS(small_pivots_and_overflow_lead_to_double);
    RUN_ON_BACKENDS(singular_and_bad_input_are_flagged);
    RUN_ON_BACKENDS(calls_that_may_not_climb_say_that_they_fell_short);
    RUN_ON_BACKENDS(a_loose_tolerance_hides_no_singular_system);
    RUN_ON_BACKENDS(single_factors_stay_where_double_ones_do_not_fit);
    RUN_ON_BACKENDS(inspection_sees_double_factors);
    run_on_backend(CARACAL_BACKEND_CPU, any_allocation_on_the_way_to_double_may_fail,
                   "any_allocation_on_the_way_to_double_may_fail");
    return check_exit_code();
}
