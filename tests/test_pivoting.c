/* Threshold pivoting with delayed pivots. Errors are measured without the library. */
#include "ladder_cases.h"
#include "ledger.h"
#include "targets.h"

/* ---- Matrices ---- */

static matrix with_scaled_rows(matrix a) {
    uint64_t seed = 5;
    for (int i = 0; i < a.rows; i++) {
        double scale = pow(10, 3 * random_value(&seed));
        for (int p = a.row_start[i]; p < a.row_start[i + 1]; p++) {
            a.values[p] *= scale;
        }
    }
    return a;
}

/* A 2D mesh of dense, random couplings between nodes of `unknowns` each, with a zero diagonal. */
static matrix hollow_mesh(uint64_t seed, int side, int unknowns, bool is_symmetric,
                          bool is_complex) {
    triplets t = {.is_complex = is_complex};
    int n = side * side * unknowns;
    for (int i = 0; i < n; i++) {
        int node = i / unknowns;
        const int neighbours[] = {node, node % side ? node - 1 : -1, node - side};
        triplets_add(&t, i, i, 0);
        for (int k = 0; k < LENGTH(neighbours) * unknowns; k++) {
            int j = neighbours[k / unknowns] * unknowns + k % unknowns;
            double re = random_value(&seed);
            double im = random_value(&seed);
            if (j >= 0 && j < i) {
                triplets_add_complex(&t, i, j, re, im);
                triplets_add_complex(&t, j, i, is_symmetric ? re : random_value(&seed), im);
            }
        }
    }
    return built_from(&t, n);
}

/* Dense, with large entries along one cycle through all rows. No small principal block is regular.
 */
static matrix long_cycle(uint64_t seed, int n, bool is_complex) {
    triplets t = {.is_complex = is_complex};
    int *order = random_permutation(&seed, n);
    for (int e = 0; e < n * n; e++) {
        bool is_large = (e / n + 1) % n == e % n;
        triplets_add_complex(&t, order[e / n], order[e % n],
                             is_large ? 1 + random_value(&seed) / 4 : 0,
                             is_large ? random_value(&seed) : 0);
    }
    free(order);
    return built_from(&t, n);
}

/* ---- Tests ---- */

/* The check is off, so that no refinement can make up for poor pivots. */
static void zero_pivots_are_passed_over_at_every_ladder(caracal_solver *s) {
    const char *const ladders[] = {"refine", "gmres", "repivot", "replan", "host"};
    const int zeros[] = {1, 3, 2 * CRL_BLOCK};
    keep_the_given_order(s);
    set(s, "check", "off");
    for (int i = 0; i < 4 * LENGTH(zeros); i++) {
        int type = i % 4;
        matrix a = with_zero_pivots(zeros[i / 4], type_is_complex(type), i);
        set(s, "ladder", ladders[i % LENGTH(ladders)]);
        CHECK(factors_in(s, type, &a) && caracal_get_int(s, "replaced_pivots") == 0);
        CHECK(solves_every_way(s, type, &a, 100 * type_tolerance(type)));
        CHECK(strcmp(caracal_get_text(s, "ladder_steps"), "repivot,replan") == 0);
        matrix_free(&a);
    }
}

/* Its fronts have up to about 400 pivots, so the largest take several panels and passes. */
static void a_hollow_mesh_gets_small_multipliers(caracal_solver *s) {
    set(s, "matching", "off");
    set(s, "ordering", "nd");
    for (int i = 0; i < 8; i++) {
        int type = i % 4;
        matrix a =
            hollow_mesh(i, i == 0 ? 9 : 6, i == 0 ? 44 : 2 * i, i < 5, type_is_complex(type));
        s->context.setup.hooks.target = i % 3 == 1 ? tiny_target : NULL;
        set(s, "check", "off");
        CHECK(factors_in(s, type, &a));
        if (!took(s, "repivot")) { /* exchanges within the diagonal blocks have served */
            CHECK(crl_mend_pivots(&s->recovery) == CARACAL_OK);
        }
        CHECK(s->factors.reviewed.largest_multiplier < 1e4);
        set(s, "check", "on");
        CHECK(solves_every_way(s, type, &a, type_tolerance(type)) && !took(s, "gmres"));
        matrix_free(&a);
    }
}

static void a_root_pivots_off_its_diagonal(caracal_solver *s) {
    const int orders[] = {33, 100, 300};
    keep_the_given_order(s);
    set(s, "check", "off");
    for (int i = 0; i < 4 * LENGTH(orders); i++) {
        int type = i % 4;
        matrix a = long_cycle(i, orders[i / 4], type_is_complex(type));
        CHECK(factors_in(s, type, &a) && solves_every_way(s, type, &a, type_tolerance(type)));
        matrix_free(&a);
    }
}

static void shuffled_matrices_need_no_matching(caracal_solver *s) {
    const char *const orderings[] = {"natural", "amd", "nd"};
    uint64_t seed = 3;
    set(s, "matching", "off");
    for (int i = 0; i < 36; i++) {
        int type = i % 4;
        matrix a = random_matrix(&seed, 1 + 9 * i, i % 5, DIAGONAL_SHUFFLED, type_is_complex(type));
        set(s, "ordering", orderings[i % LENGTH(orderings)]);
        CHECK(factors_in(s, type, &a) && solves_every_way(s, type, &a, type_tolerance(type)));
        matrix_free(&a);
    }
}

/* Every multiplier passes the usual threshold, but their growth compounds. */
static void growth_brings_the_strict_threshold(caracal_solver *s) {
    keep_the_given_order(s);
    for (int type = 0; type < 4; type++) {
        matrix hard = hard_ring(type_is_complex(type));
        CHECK(factors_in(s, type, &hard) && solves_every_way(s, type, &hard, type_tolerance(type)));
        CHECK(took(s, "repivot") && !took(s, "gmres"));
        matrix_free(&hard);
    }
}

static void the_order_that_was_found_becomes_the_plan(caracal_solver *s) {
    const char *const names[] = {"darcy-8", "shift2d-100", "shift3d-16"};
    set(s, "ordering", "nd");
    for (int i = 0; i < 2 * LENGTH(names); i++) {
        matrix a = i % 2 ? with_scaled_rows(generated(names[i / 2])) : generated(names[i / 2]);
        caracal_matrix A = matrix_view(&a);
        CHECK(caracal_analyze(s, &A) == CARACAL_OK && !is_matched(s));
        double analyzed = caracal_get_real(s, "lu_entries");
        CHECK(refactor(s, &a) == CARACAL_OK && solves(s, &a, CARACAL_PLAIN) && took(s, "repivot"));
        CHECK(caracal_get_int(s, "delayed_pivots") > 0);
        CHECK(caracal_get_real(s, "lu_entries") <= 1.25 * analyzed);
        CHECK(refactor(s, &a) == CARACAL_OK && solves(s, &a, CARACAL_TRANSPOSE));
        CHECK(caracal_get_int(s, "refinement_steps") <= 2 && !took(s, "replan"));
        matrix_free(&a);
    }
}

typedef struct first_factoring {
    double fraction; /* the last below 1, before the search */
    bool has_searched;
} first_factoring;

static int watch_first_factoring(void *context, const char *stage, double fraction) {
    first_factoring *seen = context;
    seen->has_searched |= strcmp(stage, "pivoting") == 0;
    if (!seen->has_searched && strcmp(stage, "factoring") == 0 && fraction < 1) {
        seen->fraction = fraction;
    }
    return 0;
}

static void the_cpu_stops_at_a_hopeless_multiplier(void) {
    first_factoring seen = {0};
    caracal_options options = caracal_defaults();
    options.backend = CARACAL_BACKEND_CPU;
    options.monitor.progress = watch_first_factoring;
    options.monitor.context = &seen;
    caracal_solver *s = caracal_create(&options);
    matrix a = generated("darcy-8");
    CHECK(factors(s, &a) && solves(s, &a, CARACAL_PLAIN));
    CHECK(seen.has_searched && seen.fraction < 0.5);
    caracal_destroy(s);
    matrix_free(&a);
}

static void delays_do_not_pile_up(caracal_solver *s) {
    set(s, "matching", "off");
    set(s, "check", "off");
    double first = 0;
    for (int i = 0; i < 30; i++) {
        matrix a = hollow_mesh(0, 16, 2, true, false);
        uint64_t seed = i;
        for (int row = 0; row < a.rows; row++) {
            for (int p = a.row_start[row]; p < a.row_start[row + 1]; p++) {
                a.values[p] *= pow(10, -6 * fabs(random_value(&seed)));
            }
        }
        CHECK(i == 0 ? factors(s, &a) : refactor(s, &a) == CARACAL_OK);
        first = i == 0 ? caracal_get_real(s, "lu_entries") : first;
        CHECK(caracal_get_real(s, "lu_entries") <= 1.5 * first);
        matrix_free(&a);
    }
}

static void threads_do_not_change_the_bits(caracal_solver *s) {
    const char *const threads[] = {"1", "3"};
    matrix a = generated("shift3d-22");
    caracal_matrix A = matrix_view(&a);
    double *x[LENGTH(threads)];
    for (int i = 0; i < LENGTH(threads); i++) {
        x[i] = matrix_known_rhs(&a, CARACAL_PLAIN);
        set(s, "threads", threads[i]);
        CHECK(is_status(s, solve_doubles(s, &A, x[i], x[i]), CARACAL_OK) && took(s, "repivot"));
    }
    CHECK(memcmp(x[0], x[1], a.rows * sizeof *x[0]) == 0);
    free(x[0]);
    free(x[1]);
    matrix_free(&a);
}

/* Single precision shows any other rounding in the pivots that a large symmetric front chooses. */
static void threads_do_not_change_a_symmetric_search(caracal_solver *s) {
    enum { ROWS = 1500 };
    uint64_t seed = 2;
    triplets t = {0};
    for (int i = 0; i < ROWS; i++) {
        triplets_add(&t, i, i, 0);
        for (int k = 0; k < 8; k++) {
            int j = (i + 1 + random_below(&seed, ROWS - 1)) % ROWS;
            double value = random_value(&seed);
            triplets_add(&t, i, j, value);
            triplets_add(&t, j, i, value);
        }
    }
    matrix a = built_from(&t, ROWS);
    caracal_matrix A = matrix_view(&a);
    void *values = converted(CARACAL_FLOAT, a.values, matrix_entries(&a));
    A.type = CARACAL_FLOAT;
    A.values = values;
    const char *const threads[] = {"1", "2"};
    float x[LENGTH(threads)][ROWS] = {{1}, {1}};
    for (int i = 0; i < LENGTH(threads); i++) {
        caracal_dense X = caracal_columns(CARACAL_FLOAT, ROWS, 1, x[i]);
        set(s, "threads", threads[i]);
        CHECK(analyze_and_factor(s, &A, matrix_entries(&a)) == CARACAL_OK && took(s, "repivot"));
        CHECK(caracal_solve_view(s, CARACAL_PLAIN, &X, &X) == CARACAL_OK);
    }
    int differences = 0;
    for (int i = 0; i < ROWS; i++) {
        differences += x[0][i] != x[1][i];
    }
    CHECK(differences == 0);
    free(values);
    matrix_free(&a);
}

static void the_cache_and_several_devices_pivot_too(caracal_solver *unused) {
    (void)unused;
    matrix a = generated("shift3d-16");
    for (int devices = 1; devices <= 3; devices++) {
        caracal_options options = backend_options();
        options.device_count = devices;
        options.memory_limit = devices == 2 ? 0 : 3000000;
        caracal_solver *s = caracal_create(&options);
        CHECK(factors(s, &a) && solves(s, &a, CARACAL_PLAIN) && took(s, "repivot"));
        CHECK(s->factors.spread && !took(s, "gmres"));
        CHECK(devices == 2 || caracal_get_int(s, "peak_device_bytes") <= options.memory_limit);
        caracal_destroy(s);
    }
    matrix_free(&a);
}

static void any_allocation_of_a_search_may_fail(caracal_solver *unused) {
    (void)unused;
    matrix a = generated("darcy-3");
    caracal_matrix A = matrix_view(&a);
    ledger book = {0};
    caracal_options options = backend_options();
    options.threads = 1;
    keep_ledger(&book, &options);
    caracal_solver *s = caracal_create(&options);
    for (long k = 1; has_refused(&book) && CHECK(caracal_analyze(s, &A) == CARACAL_OK); k++) {
        refuse_from_now(&book, k);
        caracal_status status = refactor(s, &a);
        CHECK(status == CARACAL_OK || is_status(s, status, CARACAL_OUT_OF_MEMORY));
        CHECK(status == CARACAL_OK ||
              (refactor(s, &a) == CARACAL_OK && solves(s, &a, CARACAL_PLAIN)));
    }
    CHECK(took(s, "repivot"));
    caracal_destroy(s);
    CHECK(book.live == 0);
    matrix_free(&a);
}

int main(void) {
    RUN_ON_BACKENDS(zero_pivots_are_passed_over_at_every_ladder);
    RUN_ON_BACKENDS(a_hollow_mesh_gets_small_multipliers);
    RUN_ON_BACKENDS(a_root_pivots_off_its_diagonal);
    RUN_ON_BACKENDS(shuffled_matrices_need_no_matching);
    RUN_ON_BACKENDS(growth_brings_the_strict_threshold);
    RUN_ON_BACKENDS(the_order_that_was_found_becomes_the_plan);
    RUN(the_cpu_stops_at_a_hopeless_multiplier);
    RUN_ON_BACKENDS(delays_do_not_pile_up);
    RUN_ON_BACKENDS(threads_do_not_change_the_bits);
    RUN_ON_BACKENDS(threads_do_not_change_a_symmetric_search);
    RUN_ON_BACKENDS(the_cache_and_several_devices_pivot_too);
    RUN_ON_BACKENDS(any_allocation_of_a_search_may_fail);
    return check_exit_code();
}
