/* Earlier values and right-hand sides must change neither the verdict nor the digits of x. */
#include "rank_cases.h"

/* In single precision that imbalance can leave the pins undecided. They must still serve later. */
static void a_slight_imbalance_spoils_no_later_solve(caracal_solver *s) {
    uint64_t seed = 11;
    for (int i = 0; i < (on_gpu() ? 12 : 300); i++) {
        form f = form_number((2 * i + 1) % FORMS);
        matrix a = with_dependent_rows(&seed, 60 + i % 70, 2 + i % 9);
        double *b = loads_in_range(&seed, &a);
        double *x = (double *)copy_of(b, (size_t)a.rows * sizeof *b);
        x[0] += ldexp(1, -3 - i % 5);
        bool has_refused = solve_anew(s, f, &a, x, x) != CARACAL_OK;
        CHECK(!has_refused || is_solved(s, f, &a, b));
        free(x);
        free(b);
        matrix_free(&a);
    }
}

/* Loads in the range, far from it and near it, in turn. The units span seven decades. */
static void a_used_solver_refuses_only_what_a_new_one_does(caracal_solver *s) {
    uint64_t seed = 13;
    caracal_options options = backend_options();
    caracal_solver *fresh = caracal_create(&options);
    for (int i = 0; i < (on_gpu() ? 4 : 48); i++) {
        form f = form_number(i % FORMS);
        matrix a = with_dependent_rows(&seed, 60 + i, 1 + i % 5);
        double *x = filled(a.rows, 1);
        double *unit = filled(a.rows, 1);
        double *loads[14];
        for (int k = 0; k < LENGTH(loads); k++) {
            loads[k] = loads_in_range(&seed, &a);
            loads[k][0] += k % 4 == 1 ? 0 : k % 4 == 0 ? 4 : is_single(f) ? 0.0625 : 1e-9;
        }
        change_units(&seed, &a, unit, 12);
        CHECK(factor_as(s, f, &a, true) == CARACAL_OK);
        for (int k = 0; k < LENGTH(loads); k++) {
            for (int row = 0; row < a.rows; row++) {
                loads[k][row] *= unit[row];
            }
            bool is_ok = solve_as(s, f, a.rows, loads[k], x) == CARACAL_OK;
            CHECK(k % 4 == 1 ? is_ok || solve_anew(fresh, f, &a, loads[k], x) != CARACAL_OK
                             : !is_ok || k % 4 > 1);
            free(loads[k]);
        }
        free(unit);
        free(x);
        matrix_free(&a);
    }
    caracal_destroy(fresh);
}

/* A tree of conductances in random units, whose loads miss by 1e-8. Its second refusal keeps pins.
 */
static void a_third_try_does_not_pass(caracal_solver *s) {
    enum { N = 500 };
    uint64_t seed = 14;
    for (int i = 0; i < (on_gpu() ? 2 : 12); i++) {
        triplets t = {0};
        double b[N] = {ldexp(1, -15)};
        double x[N];
        for (int node = 1; node < N; node++) {
            int parent = node - 1 - random_below(&seed, CRL_MIN(node, 20));
            add_conductance(&t, node, parent, round(drawn_size(&seed, 3)));
            b[node] = random_below(&seed, 19) - 9;
            b[0] -= b[node];
        }
        matrix a = built_from(&t, N);
        for (int node = 0; node < N; node++) {
            x[node] = ldexp(1, random_below(&seed, 21) - 10);
        }
        for (int row = 0; row < N; row++) {
            b[row] *= x[row];
            for (int p = a.row_start[row]; p < a.row_start[row + 1]; p++) {
                a.values[p] *= x[row] * x[a.col[p]];
            }
        }
        CHECK(factor_as(s, form_number(0), &a, true) == CARACAL_OK);
        for (int k = 0; k < 4; k++) {
            CHECK(solve_as(s, form_number(0), N, b, x) != CARACAL_OK);
        }
        matrix_free(&a);
    }
}

/* Each node has a deflection and a slope, and nothing holds the beam. */
static matrix free_beam(int elements, double stiffness) {
    const double h = 1.0 / elements;
    const double element[4][4] = {{12, 6 * h, -12, 6 * h},
                                  {6 * h, 4 * h * h, -6 * h, 2 * h * h},
                                  {-12, -6 * h, 12, -6 * h},
                                  {6 * h, 2 * h * h, -6 * h, 4 * h * h}};
    triplets t = {0};
    for (int first = 0; first < 2 * elements; first += 2) {
        for (int e = 0; e < 16; e++) {
            triplets_add(&t, first + e / 4, first + e % 4, stiffness * element[e / 4][e % 4]);
        }
    }
    return built_from(&t, 2 * elements + 2);
}

/* Random forces, which the two ends balance. */
static double *balanced_forces(uint64_t *seed, int elements) {
    int last = 2 * elements;
    double *b = filled(last + 2, 0);
    for (int row = 2; row < last; row += 2) {
        b[row] = random_value(seed);
        b[0] -= b[row] * (last - row) / last;
        b[last] -= b[row] * row / last;
    }
    return b;
}

/* In floats, rounding x leaves a few per cent of b. Returns how many b only the used solver
 * refuses.
 */
static int refusals_of_used_solver(caracal_solver *s, caracal_solver *fresh, int number) {
    uint64_t seed = (uint64_t)number;
    form f = form_number((2 * number + 1) % FORMS);
    int elements = 50 + random_below(&seed, 50);
    matrix a = free_beam(elements, drawn_size(&seed, 6));
    double *x = filled(a.rows, 0);
    int refusals = 0;
    for (int k = 0; k < 4; k++) {
        double *b = balanced_forces(&seed, elements);
        b[0] += k == 0 ? 4 : 0;
        bool is_ok = factor_as(s, f, &a, k == 0) >= 0 && solve_as(s, f, a.rows, b, x) == CARACAL_OK;
        refusals += !is_ok && solve_anew(fresh, f, &a, b, x) == CARACAL_OK;
        free(b);
    }
    free(x);
    matrix_free(&a);
    return refusals;
}

static void a_close_call_stays_one_when_the_ladder_inflates_x(caracal_solver *s) {
    const int seeds[] = {1, 21, 46, 60, 129, 134, 161, 163};
    caracal_options options = backend_options();
    caracal_solver *fresh = caracal_create(&options);
    for (int i = 0; i < LENGTH(seeds); i++) {
        CHECK(refusals_of_used_solver(s, fresh, seeds[i]) == 0);
    }
    caracal_destroy(fresh);
}

static void many_refusals_take_two_searches(caracal_solver *s) {
    uint64_t seed = 8;
    form f = {CARACAL_DOUBLE, CARACAL_PLAIN, 1};
    matrix a = with_dependent_rows(&seed, 300, 45);
    CHECK(factor_as(s, f, &a, true) == CARACAL_OK);
    for (int i = 0; i < 50; i++) {
        double *b = loads_in_range(&seed, &a);
        CHECK(i < 45 ? is_refused(s, f, a.rows, b) : is_solved(s, f, &a, b));
        free(b);
    }
    CHECK(s->recovery.ladder.pin_trials == 2);
    matrix_free(&a);
}

/* The weights refuse it without a climb, but later solves are then examined as a new solver's are
 * not. So a close call must start afresh. */
static void a_refused_b_counts_as_history(caracal_solver *s) {
    enum { SIDE = 8, N = SIDE * SIDE };
    form f = {CARACAL_DOUBLE, CARACAL_PLAIN, 1};
    triplets t = {0};
    double b[N] = {1};
    double x[N];
    add_free_grid(&t, 0, SIDE, SIDE, 1);
    matrix a = built_from(&t, N);
    b[N - 1] = -1;
    CHECK(factor_as(s, f, &a, true) == CARACAL_OK && is_solved(s, f, &a, b));
    CHECK(!s->recovery.has_history);
    CHECK(is_refused(s, f, N, b) && !took(s, "replan") && !took(s, "pin"));
    CHECK(s->recovery.has_history);
    b[0] += 1e-9;
    CHECK(solve_as(s, f, N, b, x) != CARACAL_OK && took(s, "replan"));
    matrix_free(&a);
}

/* The pattern depends on n alone. */
static matrix dominant_matrix(uint64_t *seed, int n) {
    uint64_t of_pattern = (uint64_t)n;
    triplets t = {0};
    for (int i = 0; i < n; i++) {
        triplets_add(&t, i, i, 64);
        for (int k = 0; k < 3; k++) {
            triplets_add(&t, i, random_below(&of_pattern, n), 1 + random_below(seed, 9));
        }
    }
    return built_from(&t, n);
}

/* A row's scale times a column's would overflow. Odd cases follow values of ordinary size. */
static void subnormal_entries_are_scaled_like_others(caracal_solver *s) {
    enum { N = 20 };
    uint64_t seed = 15;
    for (int i = 0; i < (on_gpu() ? 12 : 120); i++) {
        form f = form_number(2 * (i / 2) % FORMS);
        matrix a = dominant_matrix(&seed, N);
        double *right = filled(N, 1);
        double b[N];
        double x[N] = {0};
        CHECK(i % 2 == 0 || factor_as(s, f, &a, true) == CARACAL_OK);
        for (int row = 0; row < N; row++) {
            for (int p = a.row_start[row]; p < a.row_start[row + 1]; p++) {
                a.values[p] = ldexp(a.values[p], -1010 - a.col[p] % 4 * 10);
            }
        }
        for (int row = 0; row < N; row++) {
            right[row] = ldexp(1, 60 + row % 4 * 10);
        }
        for (int row = 0; row < N; row++) {
            b[row] = row_times(&a, row, right);
        }
        CHECK(is_status(s, factor_as(s, f, &a, i % 2 == 0), CARACAL_OK));
        CHECK(is_status(s, solve_as(s, f, N, b, x), CARACAL_OK));
        CHECK(error_of(x, right, N) < 1e-12);
        free(right);
        matrix_free(&a);
    }
}

static matrix with_drawn_sizes(uint64_t *seed, int n, double decades) {
    matrix a = dominant_matrix(seed, n);
    for (int p = 0; p < matrix_entries(&a); p++) {
        a.values[p] = copysign(drawn_size(seed, decades), random_value(seed));
    }
    return a;
}

/* No refinement follows. With these seeds the multipliers show that the earlier scales no longer
 * serve, and new pivots under those scales would lose most digits. They suit the CPU's fronts. */
static void an_unchecked_solver_scales_anew_for_new_pivots(void) {
    const int seeds[] = {1192, 1615, 2473, 2852, 3395, 4792, 6955};
    form f = form_number(0);
    caracal_options options = caracal_defaults();
    options.backend = CARACAL_BACKEND_CPU;
    caracal_solver *checked = caracal_create(&options);
    caracal_solver *s = caracal_create(&options);
    set(s, "check", "off");
    for (int i = 0; i < LENGTH(seeds); i++) {
        uint64_t seed = (uint64_t)seeds[i];
        int n = 3 + seeds[i] % 20;
        matrix earlier = with_drawn_sizes(&seed, n, 16);
        matrix a = with_drawn_sizes(&seed, n, 16);
        double *right = filled(n, 1);
        double *x = filled(n, 1);
        CHECK(solve_anew(checked, f, &a, right, right) == CARACAL_OK);
        CHECK(factor_as(s, f, &earlier, true) == CARACAL_OK);
        CHECK(factor_as(s, f, &a, false) == CARACAL_OK && solve_as(s, f, n, x, x) == CARACAL_OK);
        CHECK(s->recovery.ladder.has_rematched && error_of(x, right, n) < 1e-10);
        free(right);
        free(x);
        matrix_free(&earlier);
        matrix_free(&a);
    }
    caracal_destroy(checked);
    caracal_destroy(s);
}

int main(void) {
    RUN_ON_BACKENDS(subnormal_entries_are_scaled_like_others);
    RUN(an_unchecked_solver_scales_anew_for_new_pivots);
    RUN_ON_BACKENDS(a_slight_imbalance_spoils_no_later_solve);
    RUN_ON_BACKENDS(a_used_solver_refuses_only_what_a_new_one_does);
    RUN_ON_BACKENDS(a_third_try_does_not_pass);
    RUN_ON_BACKENDS(a_close_call_stays_one_when_the_ladder_inflates_x);
    RUN_ON_BACKENDS(many_refusals_take_two_searches);
    RUN_ON_BACKENDS(a_refused_b_counts_as_history);
    return check_exit_code();
}
