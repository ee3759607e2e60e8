/* Many random singular systems, since few of them tempt the verdict to err. */
#include "verdict_cases.h"

enum { MOST_NODES = 100, PARTS = 4 };

/* A random tree with a few more links. Returns its number of nodes. */
static int add_floating_part(triplets *t, uint64_t *seed, int first, double unit, double contrast) {
    int n = 10 + random_below(seed, MOST_NODES - 10);
    int more_links = random_below(seed, 4) == 0 ? n : 0;
    for (int k = 1; k < n + more_links; k++) {
        int node = k < n ? k : 1 + random_below(seed, n - 1);
        int other = random_below(seed, node);
        add_conductance(t, first + node, first + other,
                        random_below(seed, 2) ? unit : unit * contrast);
    }
    return n;
}

/* The weights of several null vectors are too rough to show that, but the structure does. */
static void balanced_parts_are_solved_together(caracal_solver *s) {
    const form f = {CARACAL_DOUBLE, CARACAL_PLAIN, 1};
    for (uint64_t trial = 0; trial < 200; trial++) {
        uint64_t seed = trial + 1;
        triplets t = {0};
        double b[PARTS * MOST_NODES] = {0};
        double x[PARTS * MOST_NODES];
        int n = 0;
        for (int part = 0; part < PARTS; part++) {
            int first = n;
            n += add_floating_part(&t, &seed, first, exp(random_value(&seed)), 1e6);
            for (int i = first; i < n - 1; i++) {
                b[i] = random_below(&seed, 19) - 9;
                b[n - 1] -= b[i];
            }
        }
        matrix a = built_from(&t, n);
        CHECK(factor_as(s, f, &a, true) == CARACAL_OK);
        if (trial % 2) {
            b[n - 1] += 100;
            CHECK(solve_as(s, f, n, b, x) != CARACAL_OK);
            b[n - 1] -= 100;
        }
        CHECK(is_status(s, solve_as(s, f, n, b, x), CARACAL_OK) && largest_of(x, n) < 1e6);
        matrix_free(&a);
    }
}

static void no_loads_are_met_by_zero(caracal_solver *s) {
    for (uint64_t trial = 0; trial < 600; trial++) {
        uint64_t seed = trial + 1;
        form f = {CARACAL_FLOAT, (int)(trial % 2), 1};
        triplets t = {0};
        double x[MOST_NODES + 1] = {0};
        int n = add_floating_part(&t, &seed, 0, drawn_size(&seed, 6), 3);
        add_voltage_source(&t, n, random_below(&seed, n - 1), n - 1);
        matrix a = built_from(&t, n + 1);
        if (factor_as(s, f, &a, true) == CARACAL_OK) {
            CHECK(is_status(s, solve_as(s, f, n + 1, x, x), CARACAL_OK) &&
                  largest_of(x, n + 1) == 0);
        }
        matrix_free(&a);
    }
}

enum { UNKNOWNS = 64, REPEATED = 2 };

static int random_integer(uint64_t *seed, int most) {
    return (1 + random_below(seed, most)) * (random_below(seed, 2) ? 1 : -1);
}

/* Some columns are sums of others. Their own entries stay in the pattern, as zeros. */
static matrix with_repeated_unknowns(uint64_t *seed) {
    triplets t = {0};
    int *place = random_permutation(seed, UNKNOWNS);
    for (int j = 0; j < UNKNOWNS; j++) {
        int share = j >= REPEATED && j < 3 * REPEATED ? random_integer(seed, 2) : 0;
        for (int k = 0; k < 4; k++) {
            int i = k == 0 ? place[j] : random_below(seed, UNKNOWNS);
            int value = k == 0 ? 6 + random_below(seed, 8) : random_integer(seed, 3);
            triplets_add(&t, i, place[j], j < REPEATED ? 0 : value);
            if (share != 0) {
                triplets_add(&t, i, place[j % REPEATED], share * value);
            }
        }
    }
    free(place);
    return built_from(&t, UNKNOWNS);
}

/* A small pivot that follows another makes the transposed solve unstable, and its weights wrong. */
static void repeated_unknowns_keep_their_solutions(caracal_solver *s) {
    const form f = {CARACAL_DOUBLE, CARACAL_PLAIN, 1};
    for (uint64_t trial = 0; trial < 2500; trial++) {
        uint64_t seed = trial + 1;
        matrix a = with_repeated_unknowns(&seed);
        double b[UNKNOWNS] = {0};
        for (int i = 0; i < UNKNOWNS; i++) {
            for (int p = a.row_start[i]; p < a.row_start[i + 1]; p++) {
                b[i] += a.values[p] * (a.col[p] % 17 - 8);
            }
        }
        if (factor_as(s, f, &a, true) == CARACAL_OK) {
            CHECK(is_status(s, solve_as(s, f, UNKNOWNS, b, b), CARACAL_OK));
        }
        matrix_free(&a);
    }
}

/* The last row is a multiple of the first, so their weights are equal but for the sign. Rounding
 * leaves A regular, with an x that refinement finds. */
static void a_rounded_repeated_equation_takes_no_load(caracal_solver *s) {
    enum { LAST = UNKNOWNS - 1 };
    for (uint64_t trial = 0; trial < (on_gpu() ? 100 : 2000); trial++) {
        uint64_t seed = trial + 1;
        triplets t = {0};
        double multiple = 2 + random_value(&seed);
        for (int i = 0; i < LAST; i++) {
            for (int k = 0; k < 4; k++) {
                int j = k == 0 ? i : i == 0 && k == 1 ? LAST : random_below(&seed, UNKNOWNS);
                double value = 2 + random_value(&seed);
                triplets_add(&t, i, j, value);
                if (i == 0) {
                    triplets_add(&t, LAST, j, multiple * value);
                }
            }
        }
        matrix a = built_from(&t, UNKNOWNS);
        double b[UNKNOWNS] = {1};
        CHECK(solve_anew(s, form_number((int)(trial % FORMS)), &a, b, b) != CARACAL_OK);
        matrix_free(&a);
    }
}

/* The last row is a rounded sum of multiples of the first two. */
static matrix with_combined_equation(uint64_t seed, int n) {
    triplets t = {0};
    for (int i = 0; i < n - 1; i++) {
        double multiple = drawn_size(&seed, 0.6) / 2;
        for (int k = 0; k < 3; k++) {
            int j = k == 0 ? i : i == 0 && k == 1 ? n - 1 : random_below(&seed, n);
            double value = drawn_size(&seed, 1);
            triplets_add(&t, i, j, value);
            if (i < 2) {
                triplets_add(&t, n - 1, j, multiple * value);
            }
        }
    }
    return built_from(&t, n);
}

/* With these seeds, the rounding errors cancel under the probe's signs and under the terms'. */
static void errors_that_cancel_twice_hide_no_combined_equation(caracal_solver *s) {
    enum { N = 34 };
    const int seeds[] = {613, 1249, 1439, 2064, 2352, 3349, 3577, 9953};
    for (int i = 0; i < LENGTH(seeds); i++) {
        matrix a = with_combined_equation(seeds[i] * 0x9E3779B97F4A7C15U, N);
        double b[N] = {1};
        CHECK(solve_anew(s, form_number(seeds[i] % FORMS), &a, b, b) != CARACAL_OK);
        matrix_free(&a);
    }
}

int main(void) {
    RUN_ON_BACKENDS(repeated_unknowns_keep_their_solutions);
    RUN_ON_BACKENDS(balanced_parts_are_solved_together);
    RUN_ON_BACKENDS(no_loads_are_met_by_zero);
    RUN_ON_BACKENDS(a_rounded_repeated_equation_takes_no_load);
    RUN_ON_BACKENDS(errors_that_cancel_twice_hide_no_combined_equation);
    return check_exit_code();
}
