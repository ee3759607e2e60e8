/* Slight imbalances, which only the rounding of b and of the least solution may excuse. Few random
 * systems come near enough to passing, so each test lists seeds that do. */
#include "rank_cases.h"

#include "../src/verdict/balance.h"

/* ---- Systems without a solution. Each returns whether it is refused. ---- */

/* A floating chain in random units. Its loads miss by 20 times the rounding of the least x. */
static bool refuses_slightly_unbalanced_chain(caracal_solver *s, int number) {
    enum { N = 100 };
    uint64_t seed = (uint64_t)number;
    triplets t = {0};
    double b[N] = {1};
    double conductances = 0;
    double resistance = 0;
    for (int node = 1; node < N; node++) {
        double conductance = round(drawn_size(&seed, 4));
        add_conductance(&t, node, node - 1, conductance);
        conductances += conductance;
        resistance += 1 / conductance;
    }
    matrix a = built_from(&t, N);
    b[N - 1] = -1 - 20 * DBL_EPSILON * 4 * conductances * resistance / 2;
    change_units(&seed, &a, b, 10);
    bool is_ok = solve_anew(s, form_number(2 * number % FORMS), &a, b, b) == CARACAL_OK;
    matrix_free(&a);
    return !is_ok;
}

enum { COPIES = 8, CONSTRAINTS = 16, NODES = 40, FIRST_NODE = COPIES + CONSTRAINTS };

static void add_constraint(triplets *t, int row, int constraint, double weight, uint64_t seed) {
    seed += (uint64_t)constraint;
    for (int k = 0; k < 3; k++) {
        int node = k == 0 ? constraint : CONSTRAINTS + random_below(&seed, NODES - CONSTRAINTS);
        double entry = weight * (k == 0 ? 4 : 1 + random_below(&seed, 3));
        triplets_add(t, row, FIRST_NODE + node, entry);
        triplets_add(t, FIRST_NODE + node, row, entry);
    }
}

/* Its first rows are sums of two constraints each. Zeros are stored on the diagonal. */
static matrix saddle_point(uint64_t *seed) {
    uint64_t of_constraints = *seed * CONSTRAINTS;
    triplets t = {0};
    add_free_grid(&t, FIRST_NODE, NODES / 5, 5, 1);
    for (int row = 0; row < FIRST_NODE + NODES; row++) {
        triplets_add(&t, row, row, row < FIRST_NODE ? 0 : 1 + random_below(seed, 8));
        if (row >= COPIES && row < FIRST_NODE) {
            add_constraint(&t, row, row - COPIES, 1, of_constraints);
        }
        for (int k = 0; k < 2 && row < COPIES; k++) {
            add_constraint(&t, row, random_below(seed, CONSTRAINTS), k + 1, of_constraints);
        }
    }
    return built_from(&t, FIRST_NODE + NODES);
}

/* Row 0 is a sum of others. A lone load is the only one on any constraint. */
static bool refuses_load_on_row_0(caracal_solver *s, int number, uint64_t seed, matrix a,
                                  bool is_lone) {
    form f = form_number(number % FORMS);
    double *b = loads_in_range(&seed, &a);
    memset(b, 0, is_lone ? FIRST_NODE * sizeof *b : 0);
    b[0] += is_single(f) ? (is_lone ? 0.01 : 0.03125) : (is_lone ? 1e-7 : 2e-10);
    change_units(&seed, &a, b, is_lone ? 0 : number / FORMS % 3 * 6);
    bool is_ok = solve_anew(s, f, &a, b, b) == CARACAL_OK;
    free(b);
    matrix_free(&a);
    return !is_ok;
}

static bool refuses_disagreeing_constraints(caracal_solver *s, int number) {
    uint64_t seed = (uint64_t)number;
    matrix a = saddle_point(&seed);
    return refuses_load_on_row_0(s, number, seed, a, false);
}

static bool refuses_lone_load_on_constraint(caracal_solver *s, int number) {
    uint64_t seed = (uint64_t)number;
    matrix a = saddle_point(&seed);
    return refuses_load_on_row_0(s, number, seed, a, true);
}

static bool refuses_disagreeing_equations(caracal_solver *s, int number) {
    uint64_t seed = (uint64_t)number;
    matrix a = with_dependent_rows(&seed, 60, 2 + number % 7);
    return refuses_load_on_row_0(s, number, seed, a, false);
}

/* A chain with 18 decades, whose loads are those of a random x but for 3e-11 of the largest. */
static bool refuses_imbalance_behind_weak_links(caracal_solver *s, int number) {
    enum { N = 60 };
    uint64_t seed = (uint64_t)number;
    triplets t = {0};
    for (int node = 1; node < N; node++) {
        add_conductance(&t, node, node - 1, drawn_size(&seed, 18));
    }
    matrix a = built_from(&t, N);
    double *b = loads_in_range(&seed, &a);
    b[random_below(&seed, N)] += 3e-11 * largest_of(b, N);
    bool is_ok = solve_anew(s, form_number(2 * number % FORMS), &a, b, b) == CARACAL_OK;
    free(b);
    matrix_free(&a);
    return !is_ok;
}

enum { GAINING_ORDER = 60 };

/* B' S B in whole numbers, for a wide B and signs S. The gains along B's first rows make a second
 * eigenvalue tiny. B is added to `wide`. */
static matrix with_tiny_eigenvalue(uint64_t *seed, double wide[][GAINING_ORDER]) {
    enum { N = GAINING_ORDER };
    int gaining = 3 + random_below(seed, 10);
    triplets t = {0};
    for (int row = 0; row < N - 1; row++) {
        int column[] = {row, row + 1, random_below(seed, N), random_below(seed, N)};
        double entry[] = {1, row < gaining ? 3 : 0, random_below(seed, 7) - 3,
                          random_below(seed, 7) - 3};
        double sign = random_below(seed, 2) ? 1 : -1;
        for (int e = 0; e < 16; e++) {
            triplets_add(&t, column[e / 4], column[e % 4], sign * entry[e / 4] * entry[e % 4]);
            wide[row][column[e / 4]] += e % 4 ? 0 : entry[e / 4];
        }
    }
    return built_from(&t, N);
}

/* The loads miss the range by random ones, which are that share of them. */
static bool refuses_stray_loads(caracal_solver *s, int number, double share) {
    uint64_t seed = (uint64_t)number;
    double wide[GAINING_ORDER][GAINING_ORDER] = {{0}};
    matrix a = with_tiny_eigenvalue(&seed, wide);
    double *b = loads_in_range(&seed, &a);
    double stray = largest_of(b, a.rows) * share;
    for (int row = 0; row < a.rows; row++) {
        b[row] += stray * random_value(&seed);
    }
    bool is_ok = solve_anew(s, form_number(number % FORMS), &a, b, b) == CARACAL_OK;
    free(b);
    matrix_free(&a);
    return !is_ok;
}

static bool refuses_imbalance_beside_tiny_eigenvalue(caracal_solver *s, int number) {
    return refuses_stray_loads(s, number, 1e-2);
}

static bool refuses_slight_imbalance_beside_tiny_eigenvalue(caracal_solver *s, int number) {
    return refuses_stray_loads(s, number, 2e-3);
}

static double product_of(const double *x, const double *y, int n) {
    double sum = 0;
    for (int j = 0; j < n; j++) {
        sum += x[j] * y[j];
    }
    return sum;
}

/* A random sum of B's rows, once they are orthonormal. It is in the range, and makes x huge. */
static void draw_loads_from_rows(uint64_t *seed, double wide[][GAINING_ORDER], double *b) {
    enum { N = GAINING_ORDER };
    for (int row = 0; row < N - 1; row++) {
        for (int other = 0; other < 2 * row; other++) {
            double overlap = product_of(wide[row], wide[other % row], N);
            for (int j = 0; j < N; j++) {
                wide[row][j] -= overlap * wide[other % row][j];
            }
        }
        double length = sqrt(product_of(wide[row], wide[row], N));
        double load = random_value(seed);
        for (int j = 0; j < N; j++) {
            wide[row][j] /= length;
            b[j] += load * wide[row][j];
        }
    }
}

/* A new solver must solve it, and so must one whose first values had no symmetry. */
static bool solves_beside_tiny_eigenvalue(caracal_solver *s, int number) {
    uint64_t seed = (uint64_t)number;
    form f = {number % 2 ? CARACAL_FLOAT : CARACAL_COMPLEX_FLOAT, CARACAL_PLAIN, 1};
    double b[GAINING_ORDER] = {0};
    double x[GAINING_ORDER];
    double wide[GAINING_ORDER][GAINING_ORDER] = {{0}};
    matrix a = with_tiny_eigenvalue(&seed, wide);
    draw_loads_from_rows(&seed, wide, b);
    bool is_ok = solve_anew(s, f, &a, b, x) == CARACAL_OK;
    matrix earlier = a;
    earlier.values = filled(matrix_entries(&a), 0);
    for (int p = 0; p < matrix_entries(&a); p++) {
        earlier.values[p] = a.values[p] + random_value(&seed);
    }
    is_ok &= factor_as(s, f, &earlier, true) == CARACAL_OK &&
             factor_as(s, f, &a, false) == CARACAL_OK && solve_as(s, f, a.rows, b, x) == CARACAL_OK;
    free(earlier.values);
    matrix_free(&a);
    return is_ok;
}

/* ---- Tests ---- */

enum { LONG_GAINING_ORDER = 100 };

/* Two entries of a row of a wide matrix carry the gains, and a third is sometimes drawn. */
static void draw_gaining_row(uint64_t *seed, int n, int row, int gaining, int *column,
                             double *entry) {
    int odds = n == GAINING_ORDER ? 2 : 10;
    column[0] = row;
    column[1] = row + 1;
    column[2] = random_below(seed, n);
    entry[0] = 1;
    entry[1] = row < gaining ? 2 + gaining % 2 : 1;
    entry[2] = random_below(seed, odds) == 1 ? random_below(seed, 7) - 3 : 0;
}

/* C' S B in whole numbers, for wide B and C, and signs S. The gains
 * spread the weights over many decades. */
static matrix with_slight_weights(uint64_t *seed, bool is_symmetric) {
    int n = is_symmetric ? GAINING_ORDER : LONG_GAINING_ORDER;
    int rank = n - 1 - random_below(seed, 3);
    int gaining = 3 + random_below(seed, n - 3);
    triplets t = {0};
    for (int row = 0; row < rank; row++) {
        int column[2][3];
        double entry[2][3];
        draw_gaining_row(seed, n, row, gaining, column[0], entry[0]);
        draw_gaining_row(seed, n, row, gaining, column[1], entry[1]);
        int left = !is_symmetric;
        double sign = random_below(seed, 2) ? 1 : -1;
        for (int e = 0; e < 9; e++) {
            double value = sign * entry[left][e / 3] * entry[0][e % 3];
            if (value != 0) {
                triplets_add(&t, column[left][e / 3], column[0][e % 3], value);
            }
        }
    }
    return built_from(&t, n);
}

/* In the listed seeds, exact arithmetic shows that the load's weight is over four times what the
 * rounding of the least x explains. */
static bool refuses_load_of_slight_weight(caracal_solver *s, int number) {
    uint64_t seed = (uint64_t)number;
    form f = form_number(number % FORMS);
    matrix a = with_slight_weights(&seed, is_single(f));
    double b[LONG_GAINING_ORDER] = {0};
    b[random_below(&seed, a.rows)] = 1;
    bool is_ok = solve_anew(s, f, &a, b, b) == CARACAL_OK;
    matrix_free(&a);
    return !is_ok;
}

/* The list ends with a zero. */
static void check_seeds(caracal_solver *s, bool (*is_right)(caracal_solver *, int),
                        const int *seeds) {
    for (; *seeds; seeds++) {
        if (!CHECK(is_right(s, *seeds))) {
            printf("  seed %d\n", *seeds);
        }
    }
}

static void no_inflated_x_explains_an_imbalance(caracal_solver *s) {
    const int of_chains[] = {2, 5, 9, 11, 13, 14, 15, 17, 19, 20, 0};
    const int of_weak_links[] = {3, 23, 52, 148, 224, 261, 0};
    check_seeds(s, refuses_slightly_unbalanced_chain, of_chains);
    check_seeds(s, refuses_imbalance_behind_weak_links, of_weak_links);
}

static void the_rounding_of_a_large_x_hides_no_imbalance_of_exact_floats(caracal_solver *s) {
    const int seeds[] = {421, 437, 1499, 1577, 1595, 4627, 4765, 5081, 0};
    const int of_slight[] = {449, 1431, 2795, 3013, 3393, 3495, 0};
    check_seeds(s, refuses_imbalance_beside_tiny_eigenvalue, seeds);
    check_seeds(s, refuses_slight_imbalance_beside_tiny_eigenvalue, of_slight);
}

static void a_tiny_eigenvalue_hides_no_solution_whatever_came_before(caracal_solver *s) {
    const int seeds[] = {5, 47, 131, 152, 375, 739, 750, 873, 1026, 0};
    check_seeds(s, solves_beside_tiny_eigenvalue, seeds);
}

static void no_overlap_of_null_vectors_dilutes_an_imbalance(caracal_solver *s) {
    const int of_constraints[] = {510, 546, 2368, 0};
    const int of_equations[] = {12, 66, 68, 214, 230, 374, 384, 408, 0};
    check_seeds(s, refuses_disagreeing_constraints, of_constraints);
    check_seeds(s, refuses_disagreeing_equations, of_equations);
}

static void the_weights_miss_no_loaded_null_vector(caracal_solver *s) {
    const int seeds[] = {127, 367, 387, 463, 477, 493, 971, 1851, 0};
    check_seeds(s, refuses_lone_load_on_constraint, seeds);
}

static void no_null_vector_in_x_excuses_a_load_of_slight_weight(caracal_solver *s) {
    const int seeds[] = {641, 1461, 2229, 3539, 4213, 5765, 6135, 10181, 10929, 12803, 23129, 0};
    const int of_pinned_x[] = {43861, 50125, 0};
    check_seeds(s, refuses_load_of_slight_weight, seeds);
    check_seeds(s, refuses_load_of_slight_weight, of_pinned_x);
}

static void weights_that_never_settle_rule_out_no_floating_part(caracal_solver *s) {
    const int seeds[] = {134, 968, 1226, 1910, 2606, 3244, 4412, 4542, 6568, 12768, 0};
    check_seeds(s, refuses_load_of_slight_weight, seeds);
}

/* ---- Rules that few systems reach, on a report that is made up ---- */

static crl_pass pass_of_doubles(void) {
    crl_pass pass = {.type = CARACAL_DOUBLE, .side = CRL_L, .rows = 100, .tolerance = 1e-14};
    return pass;
}

/* The dependent rows show no imbalance, and x is moderate. */
static int32_t status_under_pins(double null_growth) {
    static crl_report report;
    const double norm[CRL_NORMS] = {[CRL_NORM_B] = 1};
    crl_pass pass = pass_of_doubles();
    crl_column_state state = {.status = CARACAL_OK, .drowns_nothing = 1, .is_moderate = 1};
    report.outcome.is_pinned = 1;
    report.probe[CRL_L].null_growth = null_growth;
    crl_judge_balance(&report, &state, norm, &pass);
    return state.status;
}

static void a_pin_behind_a_swallowed_link_proves_nothing(void) {
    CHECK(status_under_pins(0.5 / DBL_EPSILON) == CARACAL_OK);
    CHECK(status_under_pins(1 / DBL_EPSILON) == CARACAL_INACCURATE);
    CHECK(status_under_pins(NAN) == CARACAL_INACCURATE);
}

/* The loads are balanced, and each correction adds as much of a null vector as the last. */
static int32_t status_after_drift(int type, double first_residual, double residual) {
    static crl_report report;
    crl_pass pass = pass_of_doubles();
    crl_column_state state = {.status = CARACAL_OK, .is_balanced = 1, .change = 0.1};
    pass.type = type;
    state.first_residual = first_residual;
    state.residual = residual;
    report.outcome.pivots[CRL_SMALL_PIVOT] = 1;
    CHECK(crl_phase_after_measuring(&report, &state, &pass, state.change) == CRL_DONE);
    return state.status;
}

static void doubles_may_not_drift_to_a_residual_as_large_as_b(void) {
    CHECK(status_after_drift(CARACAL_DOUBLE, 0.5, 0.5) == CARACAL_OK);
    CHECK(status_after_drift(CARACAL_DOUBLE, 1, 1) == CARACAL_INACCURATE);
    CHECK(status_after_drift(CARACAL_COMPLEX_DOUBLE, 1, 1) == CARACAL_INACCURATE);
    CHECK(status_after_drift(CARACAL_FLOAT, 1, 1) == CARACAL_OK);
}

static void no_drift_may_swell_the_residual(void) {
    CHECK(status_after_drift(CARACAL_FLOAT, 0.1, 0.15) == CARACAL_OK);
    CHECK(status_after_drift(CARACAL_FLOAT, 1e-4, 1e-2) == CARACAL_OK);
    CHECK(status_after_drift(CARACAL_FLOAT, 0.1, 0.3) == CARACAL_INACCURATE);
    CHECK(status_after_drift(CARACAL_DOUBLE, 1e-9, 1e-3) == CARACAL_INACCURATE);
}

/* x leaves all of b, as that of a fine beam of floats does. */
static bool is_close_call_with(double imbalance) {
    static crl_report report;
    const double norm[CRL_NORMS] = {[CRL_NORM_B] = 1, [CRL_NORM_IMBALANCE] = imbalance};
    crl_pass pass = pass_of_doubles();
    crl_column_state state = {.status = CARACAL_OK, .residual = 1, .doubt = CRL_ROW_DROWNED};
    pass.type = CARACAL_FLOAT;
    crl_judge_balance(&report, &state, norm, &pass);
    return crl_is_close_call(&state, pass.type);
}

static void floats_whose_loads_nearly_cancel_are_a_close_call(void) {
    CHECK(is_close_call_with(1e-3));
    CHECK(!is_close_call_with(0.5));
}

/* The hub's diagonal is summed in a plain loop, which grounds the star by many epsilons. */
static void the_rounding_of_a_hub_grounds_nothing(caracal_solver *s) {
    const int sizes[] = {100, 100, 100, 100, 300, 300, 3000, 25000};
    uint64_t seed = 1;
    for (int k = 0; k < 2 * LENGTH(sizes); k++) {
        int n = sizes[k / 2];
        triplets t = {0};
        for (int node = 1; node < n; node++) {
            add_conductance(&t, 0, node, 1 + sqrt(fabs(random_value(&seed))));
        }
        matrix a = built_from(&t, n);
        double *b = zeroed(n, sizeof *b);
        double *x = zeroed(n, sizeof *x);
        b[0] = 1;
        b[n - 1] = -1.5;
        CHECK(factors(s, &a) && caracal_solve(s, b, x) != CARACAL_OK);
        b[n - 1] = -1;
        CHECK(factors(s, &a) && is_status(s, caracal_solve(s, b, x), CARACAL_OK));
        free(b);
        free(x);
        matrix_free(&a);
    }
}

/* Equal terms all round the same way, so the hub misses by far more than with random ones. */
static void equal_conductances_ground_no_hub(caracal_solver *s) {
    const int sizes[] = {60, 200, 700, 3000};
    uint64_t seed = 2;
    for (int k = 0; k < (on_gpu() ? 16 : 96); k++) {
        int n = sizes[k % LENGTH(sizes)];
        form f = form_number(2 * (k / 8) % FORMS);
        double conductance = drawn_size(&seed, 1);
        triplets t = {0};
        for (int node = 1; node < n; node++) {
            add_conductance(&t, 0, node, conductance);
        }
        matrix a = built_from(&t, n);
        double *b = filled(n, 0);
        b[1] = 1;
        b[n - 1] = -1.5;
        change_units(&seed, &a, b, k / 4 % 2 * 4);
        if (!CHECK(solve_anew(s, f, &a, b, b) != CARACAL_OK)) {
            printf("  case %d\n", k);
        }
        free(b);
        matrix_free(&a);
    }
}

int main(void) {
    RUN_ON_BACKENDS(equal_conductances_ground_no_hub);
    RUN_ON_BACKENDS(the_rounding_of_a_hub_grounds_nothing);
    RUN_ON_BACKENDS(no_inflated_x_explains_an_imbalance);
    RUN_ON_BACKENDS(the_rounding_of_a_large_x_hides_no_imbalance_of_exact_floats);
    RUN_ON_BACKENDS(a_tiny_eigenvalue_hides_no_solution_whatever_came_before);
    RUN_ON_BACKENDS(no_overlap_of_null_vectors_dilutes_an_imbalance);
    RUN_ON_BACKENDS(the_weights_miss_no_loaded_null_vector);
    RUN_ON_BACKENDS(no_null_vector_in_x_excuses_a_load_of_slight_weight);
    RUN_ON_BACKENDS(weights_that_never_settle_rule_out_no_floating_part);
    RUN(a_pin_behind_a_swallowed_link_proves_nothing);
    RUN(doubles_may_not_drift_to_a_residual_as_large_as_b);
    RUN(floats_whose_loads_nearly_cancel_are_a_close_call);
    RUN(no_drift_may_swell_the_residual);
    return check_exit_code();
}
