/* The promise of ok, point by point, for every type and operation and for blocks of columns. */
#include <string.h>

#include "verdict_cases.h"

static matrix from_rows(int n, const double *dense) {
    triplets t = {0};
    for (int e = 0; e < n * n; e++) {
        if (dense[e] != 0) {
            triplets_add(&t, e / n, e % n, dense[e]);
        }
    }
    return built_from(&t, n);
}

static bool is_refused(caracal_solver *s, caracal_status status) {
    return status == CARACAL_SINGULAR || is_status(s, status, CARACAL_ILL_CONDITIONED);
}

/* ---- History does not matter ---- */

static void earlier_values_cost_no_digits(caracal_solver *s) {
    matrix earlier = from_rows(3, (double[]){2e6, 0, 0, -3, 1e3, -2e-4, -2e6, 0, -2e5});
    matrix m = from_rows(3, (double[]){2e-3, 0, 0, -1e-6, -1e-4, 2e3, 2e4, 0, -0.03});
    const double b[] = {1, 1, 1};
    double last = (2e4 * 500 - 1) / 0.03;
    const double right[] = {500, (2e3 * last - 1e-6 * 500 - 1) / 1e-4, last};
    for (int i = 0; i < FORMS; i++) {
        form f = form_number(i);
        double x[3] = {0};
        CHECK(factor_as(s, f, &earlier, true) == CARACAL_OK);
        CHECK(is_status(s, factor_as(s, f, &m, false), CARACAL_OK));
        CHECK(is_status(s, solve_as(s, f, 3, b, x), CARACAL_OK));
        CHECK(error_of(x, right, 3) <= (is_single(f) ? 1e-5 : 1e-13));
    }
    matrix_free(&earlier);
    matrix_free(&m);
}

static matrix badly_scaled_symmetric(uint64_t *seed, int n, double decades) {
    triplets t = {0};
    for (int e = 0; e < 3 * n; e++) {
        int i = e % n;
        int j = e < n && i % 4 ? i : random_below(seed, n);
        float value = (float)copysign(drawn_size(seed, decades), random_value(seed));
        triplets_add(&t, i, j, value);
        triplets_add(&t, j, i, value);
    }
    return built_from(&t, n);
}

/* Wherever a matching gives all digits, so does the default, which first tries without. */
static void skipping_the_matching_costs_no_digits(caracal_solver *s) {
    enum { N = 40 };
    int unmatched = 0;
    double *b = filled(N, 1);
    for (int trial = 0; trial < (on_gpu() ? 24 : 120); trial++) {
        uint64_t seed = trial + 1;
        form f = form_number(trial);
        matrix m = badly_scaled_symmetric(&seed, N, is_single(f) ? 5 : 10);
        double matched[N] = {0};
        double x[N] = {0};
        double right[N] = {0};
        caracal_set(s, "matching", "on");
        caracal_set(s, "tolerance", "3e-16");
        solve_anew(s, form_number(0), &m, b, right);
        caracal_set(s, "tolerance", "0");
        bool is_easy = solve_anew(s, f, &m, b, matched) == CARACAL_OK &&
                       error_of(matched, right, N) <= type_tolerance(f.type);
        caracal_set(s, "matching", "auto");
        if (is_easy && CHECK(is_status(s, solve_anew(s, f, &m, b, x), CARACAL_OK))) {
            CHECK(error_of(x, right, N) <= 100 * type_tolerance(f.type));
            unmatched += strcmp(caracal_get_text(s, "matching"), "off") == 0;
        }
        matrix_free(&m);
    }
    CHECK(unmatched > 5);
    free(b);
}

/* ---- A system without solutions is never ok ---- */

/* Whole conductances make the rows sum to exactly zero, and others only but for rounding. */
static void a_floating_chain_is_refused_at_any_contrast(caracal_solver *s) {
    const int lengths[] = {2, 5, 40, 600};
    const double decades[] = {1, 6, 9, 15, 25};
    for (int trial = 0; trial < (on_gpu() ? 60 : 240); trial++) {
        uint64_t seed = trial + 1;
        int n = lengths[random_below(&seed, LENGTH(lengths))];
        bool is_whole = random_below(&seed, 2);
        triplets t = {0};
        for (int i = 1; i < n; i++) {
            double conductance = drawn_size(&seed, decades[trial % LENGTH(decades)]);
            add_conductance(&t, i - 1, i, is_whole ? round(conductance) : conductance);
        }
        matrix m = built_from(&t, n);
        double *b = filled(n, 0);
        b[random_below(&seed, n)] = 1;
        if (!CHECK(solve_anew(s, form_number(trial), &m, b, b) != CARACAL_OK)) {
            printf("  trial %d\n", trial);
        }
        free(b);
        matrix_free(&m);
    }
}

/* One plate is held at a large value by a penalty. The other is loaded, and nothing holds it. */
static void a_penalty_does_not_hide_a_loose_part(caracal_solver *s) {
    const double held_at[] = {0, 300, 1e17};
    for (int i = 0; i < FORMS * LENGTH(held_at); i++) {
        form f = form_number(i);
        int side = i % 5 ? 4 + i : 60;
        int nodes = side * side;
        double penalty = is_single(f) ? 1e18 : 1e30;
        double *b = filled(2 * nodes, 1.0 / nodes);
        triplets t = {0};
        add_free_grid(&t, 0, side, side, 0.7);
        add_free_grid(&t, nodes, side, side, 0.7);
        for (int node = 0; node < side; node++) {
            triplets_add(&t, node, node, penalty);
            b[node] = penalty * held_at[i / FORMS];
        }
        matrix m = built_from(&t, 2 * nodes);
        CHECK(is_refused(s, solve_anew(s, f, &m, b, b)));
        free(b);
        matrix_free(&m);
    }
}

static void one_unbalanced_part_among_thousands_is_found(caracal_solver *s) {
    enum { PARTS = 2100, NODES = 3, N = PARTS * NODES };
    triplets t = {0};
    double *b = filled(N, 0);
    double *x = filled(N, 0);
    for (int first = 0; first < N; first += NODES) {
        add_free_grid(&t, first, 1, NODES, 1);
        b[first] = 1;
        b[first + NODES - 1] = -1;
    }
    matrix m = built_from(&t, N);
    CHECK(is_status(s, solve_anew(s, form_number(0), &m, b, x), CARACAL_OK));
    CHECK(fabs(x[0] - x[2] - 2) < 1e-12 && largest_of(x, N) < 10);
    b[4] = 1e-3;
    CHECK(solve_as(s, form_number(0), N, b, x) != CARACAL_OK);
    free(b);
    free(x);
    matrix_free(&m);
}

/* The host factors in double precision, where the zero pivot is far below a float's rounding. */
static void better_factors_turn_no_doubt_into_ok(caracal_solver *s) {
    enum { N = 8 };
    for (int trial = 0; trial < (on_gpu() ? 60 : 400); trial++) {
        uint64_t seed = trial + 1;
        double dense[N * N] = {0};
        double x[N] = {0};
        for (int k = 1; k < N; k++) {
            int left[N];
            int right[N];
            for (int i = 0; i < N; i++) {
                left[i] = random_below(&seed, 7) - 3;
                right[i] = random_below(&seed, 7) - 3;
                x[i] = random_value(&seed);
            }
            for (int e = 0; e < N * N; e++) {
                int product = left[e / N] * right[e % N];
                dense[e] += product;
            }
        }
        matrix m = from_rows(N, dense);
        CHECK(solve_anew(s, form_number(2 * trial + 1), &m, x, x) != CARACAL_OK);
        matrix_free(&m);
    }
}

static void a_vain_climb_is_not_repeated(caracal_solver *s) {
    enum { SIDE = 20, N = SIDE * SIDE };
    triplets t = {0};
    add_free_grid(&t, 0, SIDE, SIDE, 0.7);
    matrix m = built_from(&t, N);
    double *b = filled(N, 1);
    double x[N] = {0};
    CHECK(factor_as(s, form_number(0), &m, true) == CARACAL_OK);
    for (int i = 0; i < 3; i++) {
        CHECK(is_refused(s, solve_as(s, form_number(0), N, b, x)));
        CHECK(caracal_get_int(s, "refinement_steps") == 0 || i == 0);
    }
    free(b);
    matrix_free(&m);
}

/* ---- A large x is ok if it is accurate, and only then ---- */

/* Each row multiplies x by a gain above 1, so the rounding of x grows beyond b itself. */
static void a_residual_as_large_as_b_needs_an_accurate_x(caracal_solver *s) {
    enum { N = 120 };
    for (int trial = 0; trial < FORMS; trial++) {
        uint64_t seed = trial + 1;
        form f = form_number(trial);
        double right[N] = {0};
        double x[N] = {0};
        long double exact = 0;
        triplets t = {0};
        for (int i = 0; i < N; i++) {
            float gain = (float)(1.5 + random_value(&seed) / 3);
            x[i] = 1 + random_below(&seed, 7);
            exact = gain * exact + x[i];
            right[i] = (double)exact;
            triplets_add(&t, i, i, 1);
            triplets_add(&t, i, i > 0 ? i - 1 : 0, i > 0 ? -gain : 0);
        }
        matrix m = built_from(&t, N);
        CHECK(is_status(s, solve_anew(s, f, &m, x, x), CARACAL_OK));
        CHECK(right[N - 1] > 1e18 && error_of(x, right, N) <= 10 * type_tolerance(f.type));
        matrix_free(&m);
    }
}

/* Flows through a deep tree, with a gain on each edge. The gains compound, so the KKT matrix is
 * singular to working precision, though no pivot is small. All of A, x and b is exact. */
static void compounding_gains_cost_no_digits(caracal_solver *s) {
    enum { NODES = 3000, N = 2 * NODES - 1 };
    static double right[N];
    static double x[N];
    const form f = {CARACAL_DOUBLE, CARACAL_PLAIN, 1};
    for (uint64_t trial = 1; trial <= 8; trial++) {
        uint64_t seed = trial;
        triplets t = {0};
        for (int node = 0; node < NODES; node++) {
            triplets_add(&t, node, node, ldexp(1, -random_below(&seed, 14)));
            const int ends[] = {node, node - 1 - random_below(&seed, node < 5 ? 1 : 5)};
            for (int end = 0; end < 2 && node > 0; end++) {
                double gain = (end ? -1 : 1) * (4 + random_below(&seed, 13)) / 8.0;
                triplets_add(&t, NODES + node - 1, ends[end], gain);
                triplets_add(&t, ends[end], NODES + node - 1, gain);
            }
        }
        matrix m = built_from(&t, N);
        for (int i = 0; i < N; i++) {
            right[i] = 1 + i % 8 / 8.0;
            x[i] = 0;
            for (int p = m.row_start[i]; p < m.row_start[i + 1]; p++) {
                x[i] += m.values[p] * (1 + m.col[p] % 8 / 8.0);
            }
        }
        caracal_status status = solve_anew(s, f, &m, x, x);
        CHECK(status != CARACAL_OK || error_of(x, right, N) < 1e-3);
        matrix_free(&m);
    }
}

/* The same along a chain. A matching's scales undo the gains, so its scaled matrix is harmless. */
static void no_matching_hides_compounding_gains(caracal_solver *s) {
    enum { N = 60 };
    caracal_set(s, "matching", "on");
    for (int index = 0; index < FORMS; index++) {
        form f = form_number(index);
        int n = is_single(f) ? N / 2 : N;
        triplets t = {0};
        double right[N];
        double x[N];
        for (int i = 0; i < n; i++) {
            right[i] = 1 + i % 8 / 8.0;
            x[i] = 7 * right[i];
            triplets_add(&t, i, i, 7);
            if (i > 0) {
                x[i] -= 13 * right[i - 1];
                triplets_add(&t, i, i - 1, -13);
            }
        }
        matrix m = built_from(&t, n);
        CHECK(is_status(s, solve_anew(s, f, &m, x, x), CARACAL_OK));
        CHECK(error_of(x, right, n) < (is_single(f) ? 1e-5 : 1e-12));
        matrix_free(&m);
    }
}

/* A flow that escapes only against a drift. The entries are exact, but at last b is lost even in
 * twice the precision. The sum of all later rows gives each x without any cancellation. */
static void exact_entries_prove_no_x_beyond_twice_the_precision(caracal_solver *s) {
    enum { MOST_STATES = 120 };
    for (int drift = 3; drift <= 10; drift++) {
        for (int n = 10; n <= MOST_STATES; n += 10) {
            triplets t = {0};
            double right[MOST_STATES];
            double x[MOST_STATES];
            for (int i = 0; i < n; i++) {
                triplets_add(&t, i, i, i < n - 1 ? 1 + drift : 1);
                if (i > 0) {
                    triplets_add(&t, i, i - 1, -drift);
                    triplets_add(&t, i - 1, i, -1);
                }
                x[i] = 1;
                right[i] = n - i + (i > 0 ? drift * right[i - 1] : 0);
            }
            matrix m = built_from(&t, n);
            bool is_ok = solve_anew(s, form_number(0), &m, x, x) == CARACAL_OK;
            CHECK(is_ok ? error_of(x, right, n) < 1e-3 : n > 10);
            matrix_free(&m);
        }
    }
}

static void a_fine_rod_is_solved_in_single_precision(caracal_solver *s) {
    const int lengths[] = {300, 700, 2500};
    for (int i = 0; i < FORMS * LENGTH(lengths); i++) {
        int n = lengths[i / FORMS];
        double stiffness = i % 3 ? 1 : 0.1F;
        matrix m = rod(n, stiffness, 0);
        double *x = filled(n, stiffness);
        double *right = filled(n, 0);
        for (int j = 1; j <= n; j++) {
            right[j - 1] = j * (n + 1.0 - j) / 2;
        }
        CHECK(is_status(s, solve_anew(s, form_number(i), &m, x, x), CARACAL_OK));
        CHECK(error_of(x, right, n) <= 5e-5);
        free(x);
        free(right);
        matrix_free(&m);
    }
}

/* The rod's square, with whole entries and a whole solution. */
static void a_fine_beam_is_solved(caracal_solver *s) {
    const double stencil[] = {6, -4, 1};
    const int lengths[] = {1000, 6000, 12000};
    for (int i = 0; i < FORMS; i += 2) {
        int n = lengths[i % LENGTH(lengths)];
        double *x = filled(n, 24);
        double *right = filled(n, 0);
        triplets t = {0};
        for (int row = 0; row < n; row++) {
            double span = (row + 1.0) * (n - row);
            right[row] = span * ((n + 1.0) * (n + 1) + span + 1);
            for (int col = row > 2 ? row - 2 : 0; col <= row + 2 && col < n; col++) {
                bool is_end = row == col && (row == 0 || row == n - 1);
                triplets_add(&t, row, col, stencil[abs(row - col)] - is_end);
            }
        }
        matrix m = built_from(&t, n);
        CHECK(is_status(s, solve_anew(s, form_number(i), &m, x, x), CARACAL_OK));
        CHECK(error_of(x, right, n) <= 1e-12);
        free(x);
        free(right);
        matrix_free(&m);
    }
}

/* b is an eigenvector of the grid, so the solutions are multiples of it plus any constant. */
static bool solves_neumann(caracal_solver *s, form f, int rows, int cols, double conductance) {
    const double pi = acos(-1);
    int n = rows * cols;
    double *x = filled(n, 0);
    double *right = filled(n, 0);
    for (int i = 0; i < n; i++) {
        x[i] = cos(pi * (i % cols + 0.5) / cols);
        right[i] = x[i] / (conductance * 4 * pow(sin(pi / cols / 2), 2));
    }
    triplets t = {0};
    add_free_grid(&t, 0, rows, cols, conductance);
    matrix m = built_from(&t, n);
    bool ok = is_status(s, solve_anew(s, f, &m, x, x), CARACAL_OK);
    ok &= largest_of(x, n) <= 100 * largest_of(right, n);
    double mean = 0;
    for (int i = 0; i < n; i++) {
        mean += x[i] / n;
    }
    for (int i = 0; i < n; i++) {
        x[i] -= mean;
    }
    ok &= error_of(x, right, n) <= (is_single(f) ? 1e-3 : 1e-9);
    const char *steps = caracal_get_text(s, "ladder_steps");
    ok &= !strstr(steps, "gmres");
    if (!ok) {
        printf("  %d x %d, type %d, op %d, after %s\n", rows, cols, f.type, f.op, steps);
    }
    free(x);
    free(right);
    matrix_free(&m);
    return ok;
}

static void a_compatible_neumann_problem_is_solved_at_once(caracal_solver *s) {
    const int sides[] = {2, 3, 5, 16, 33, 64, 100};
    for (int i = 0; i < FORMS * LENGTH(sides); i += i < 4 * FORMS ? 1 : 5) {
        int side = sides[i / FORMS];
        double conductance = i % 3 ? side * side : 0.7;
        CHECK(solves_neumann(s, form_number(i), side, side, conductance));
        CHECK(solves_neumann(s, form_number(i), 1, 2 * side, conductance));
    }
    CHECK(solves_neumann(s, form_number(0), 200, 200, 200 * 200));
}

/* Dissecting a rod rounds far more than eliminating it from one end. */
static void a_fine_neumann_rod_is_solved_in_single_precision(caracal_solver *s) {
    const char *orderings[] = {"auto", "nd"};
    for (int i = 0; i < LENGTH(orderings); i++) {
        caracal_set(s, "ordering", orderings[i]);
        CHECK(solves_neumann(s, form_number(1), 1, 2500, 1));
        CHECK(solves_neumann(s, form_number(5), 1, 10000, 1));
        /* In ordering nd, these two are beyond single factors. */
        CHECK(solves_neumann(s, form_number(1), 1, 4000, 0.7));
        CHECK(solves_neumann(s, form_number(5), 1, 50000, 1));
    }
}

static void add_both_ways(triplets *t, int i, int j, double value) {
    triplets_add(t, i, j, value);
    triplets_add(t, j, i, value);
}

/* Flow through a closed grid: the pressure floats, and the equations that say so have no loads.
 * With noise, each flow drags another along, which meets the pressure only by that noise. */
static void check_closed_flow(caracal_solver *s, int i, double noise) {
    uint64_t seed = i + 1;
    int side = 4 + i / 2;
    int n = side * side;
    double *x = filled(5 * n, 0);
    triplets t = {0};
    for (int e = 0; e < 2 * side * side; e++) {
        int node = e / 2;
        int other = e % 2 ? node - side : node % side ? node - 1 : -1;
        if (other < 0) {
            continue;
        }
        triplets_add(&t, n, n, 1.5 + random_value(&seed) / 2);
        add_both_ways(&t, n, node, 1);
        add_both_ways(&t, n, other, -1);
        x[n++] = random_value(&seed);
        if (noise > 0) {
            add_conductance(&t, n, n - 1, drawn_size(&seed, 1));
            add_both_ways(&t, n, node, noise * random_value(&seed));
            x[n++] = random_value(&seed);
        }
    }
    matrix m = built_from(&t, n);
    CHECK(is_status(s, solve_anew(s, form_number(i), &m, x, x), CARACAL_OK));
    CHECK(largest_of(x, n) < 1e3);
    free(x);
    matrix_free(&m);
}

static void loads_may_miss_the_dependent_rows(caracal_solver *s) {
    for (int i = 0; i < 2 * FORMS; i++) {
        check_closed_flow(s, i, 0);
    }
}

/* Two floating chains. As finite elements do, they have noise where A and b should have zeros. */
static void noise_from_assembly_is_no_link(caracal_solver *s) {
    enum { LENGTH = 40, N = 2 * LENGTH };
    uint64_t seed = 3;
    for (int i = 0; i < FORMS; i++) {
        triplets t = {0};
        double b[N];
        double x[N];
        for (int node = 0; node < N; node++) {
            b[node] = 1e-18 * random_value(&seed);
            if (node % LENGTH > 0) {
                add_conductance(&t, node, node - 1, drawn_size(&seed, 1));
            }
            if (node % LENGTH > 1) {
                add_both_ways(&t, node, node - 2, 1e-17 * random_value(&seed));
            }
        }
        b[0] = b[LENGTH] = 1;
        b[LENGTH - 1] = b[N - 1] = -1;
        matrix m = built_from(&t, N);
        CHECK(is_status(s, solve_anew(s, form_number(i), &m, b, x), CARACAL_OK));
        b[N - 1] = 0;
        CHECK(solve_as(s, form_number(i), N, b, x) != CARACAL_OK);
        matrix_free(&m);
        check_closed_flow(s, i, 1e-17);
    }
}

/* A repeated equation leaves a pivot that is exactly zero. */
static void a_redundant_equation_must_agree(caracal_solver *s) {
    enum { N = 50 };
    triplets t = {0};
    for (int i = 0; i < N; i++) {
        int model = i == N - 1 ? N - 2 : i;
        triplets_add(&t, i, model, 1);
        triplets_add(&t, i, model + 1, 1);
    }
    matrix m = built_from(&t, N);
    for (int i = 0; i < FORMS; i++) {
        double *b = filled(N, 3);
        double x[N] = {0};
        CHECK(is_status(s, solve_anew(s, form_number(i), &m, b, x), CARACAL_OK));
        if (!CHECK(largest_of(x, N) < 100 && fabs(x[N - 2] + x[N - 1] - 3) < 1e-4)) {
            printf("  form %d: x up to %.1e\n", i, largest_of(x, N));
        }
        b[N - 1] = 4;
        CHECK(is_refused(s, solve_as(s, form_number(i), N, b, x)));
        free(b);
    }
    matrix_free(&m);
}

/* ---- Values that decay to zero ---- */

static void a_decaying_solution_reaches_zero(caracal_solver *s) {
    enum { N = 30 };
    for (int i = 0; i < FORMS; i++) {
        form f = form_number(i);
        matrix m = rod(N, 1, i % 2 ? 30 : 300);
        double *x = filled(N, 1);
        int steps = 0;
        CHECK(factor_as(s, f, &m, true) == CARACAL_OK);
        while (steps < 300 && largest_of(x, N) > 0 &&
               CHECK(is_status(s, solve_as(s, f, N, x, x), CARACAL_OK))) {
            steps++;
        }
        CHECK(largest_of(x, N) == 0 &&
              strstr(caracal_get_text(s, "ladder_steps"), "gmres") == NULL);
        free(x);
        matrix_free(&m);
    }
}

/* Along the rod, x falls through the subnormal numbers to zero. */
static void a_point_load_dies_out(caracal_solver *s) {
    enum { N = 900 };
    matrix m = rod(N, 1, 2);
    for (int i = 0; i < FORMS; i++) {
        double *x = filled(N, 0);
        x[0] = 1;
        CHECK(is_status(s, solve_anew(s, form_number(i), &m, x, x), CARACAL_OK));
        CHECK(fabs(x[20] / pow(2 - sqrt(3), 21) - 1) < 1e-4 && x[N - 1] == 0);
        free(x);
    }
    matrix_free(&m);
}

static void a_tiny_column_does_not_fail_its_block(caracal_solver *s) {
    enum { N = 20, COLUMNS = 5 };
    matrix m = rod(N, 1, 1);
    for (int type = CARACAL_DOUBLE; type <= CARACAL_FLOAT; type++) {
        form f = {type, CARACAL_PLAIN, COLUMNS};
        double least = type == CARACAL_FLOAT ? 0x1p-149 : 0x1p-1074;
        const double unit[COLUMNS] = {1, least, 0, 0x1p30 * least, 0x1p100};
        caracal_dense X = caracal_columns(type, N, COLUMNS, zeroed(N * COLUMNS, sizeof(double)));
        for (int e = 0; e < N * COLUMNS; e++) {
            bool is_end = e % N == 0 || e % N == N - 1;
            set_real_at(type, X.values, e, unit[e / N] * (1 + is_end));
        }
        CHECK(factor_as(s, f, &m, true) == CARACAL_OK);
        CHECK(is_status(s, caracal_solve_view(s, f.op, &X, &X), CARACAL_OK));
        for (int e = 0; e < N * COLUMNS; e++) {
            CHECK(fabs(real_at(type, X.values, e) - unit[e / N]) <= 1e-6 * unit[e / N]);
        }
        free(X.values);
    }
    matrix_free(&m);
}

/* ---- Asynchronous calls ---- */

static void asynchronous_solves_settle_common_doubts(caracal_solver *s) {
    enum { N = 700 };
    matrix m = rod(N, 1, 0);
    caracal_set(s, "asynchronous", "on");
    for (int i = 0; i < FORMS; i++) {
        form f = form_number(i);
        double *b = filled(N, 1);
        double x[N] = {0};
        CHECK(is_status(s, solve_anew(s, f, &m, b, x), CARACAL_OK));
        CHECK(fabs(x[N / 2] / (351 * 350 / 2.0) - 1) < 1e-4);
        for (int j = 0; j < N; j++) {
            b[j] = exp(-(double)j * j / 100);
        }
        CHECK(is_status(s, solve_anew(s, f, &m, b, x), CARACAL_OK));
        b[0] = is_single(f) ? 1e-42 : 1e-320;
        memset(b + 1, 0, (N - 1) * sizeof *b);
        CHECK(is_status(s, solve_as(s, f, N, b, x), CARACAL_OK));
        CHECK(fabs(x[0] / b[0] - 1) < 1e-2);
        free(b);
    }
    matrix_free(&m);
}

/* The only load is on the source's row, which no null vector reaches. So the solution for |b| is a
 * multiple of x, as it would be if x were a null vector. */
static void a_floating_circuit_takes_a_voltage_source(caracal_solver *s) {
    enum { SIDE = 3, NODES = SIDE * SIDE };
    const double conductances[] = {1, 0.7e-3, 1.3e-7};
    for (int i = 0; i < 3 * NODES * NODES; i++) {
        int plus = i % NODES;
        int minus = i / NODES % NODES;
        if (plus >= minus) {
            continue;
        }
        triplets t = {0};
        add_free_grid(&t, 0, SIDE, SIDE, conductances[i / NODES / NODES]);
        for (int end = 0; end < 2; end++) {
            triplets_add(&t, NODES, end ? minus : plus, 1 - 2 * end);
            triplets_add(&t, end ? minus : plus, NODES, 1 - 2 * end);
        }
        matrix m = built_from(&t, NODES + 1);
        double x[NODES + 1] = {0};
        x[NODES] = 5;
        CHECK(is_status(s, solve_anew(s, form_number(2 * (i % 6)), &m, x, x), CARACAL_OK));
        CHECK(fabs(x[plus] - x[minus] - 5) < 1e-9);
        matrix_free(&m);
    }
}

/* A tree of conductances in any unit, with a source across two nodes and scaled rows. The source's
 * voltage has a solution, again and again. A current into any node has none. */
static void a_graded_circuit_takes_only_voltages(caracal_solver *s) {
    enum { MOST_NODES = 24 };
    uint64_t seed = 9;
    for (int i = 0; i < (on_gpu() ? 60 : 3000); i++) {
        form f = form_number(i % FORMS);
        int nodes = 4 + random_below(&seed, MOST_NODES - 4);
        double unit = 1e-6 * drawn_size(&seed, 9);
        triplets t = {0};
        for (int node = 1; node < nodes; node++) {
            double conductance = unit * drawn_size(&seed, is_single(f) ? 1 : 8);
            add_conductance(&t, node, random_below(&seed, node), conductance);
        }
        int plus = 1 + random_below(&seed, nodes - 1);
        add_voltage_source(&t, nodes, plus, 0);
        matrix m = built_from(&t, nodes + 1);
        for (int row = 0; row < nodes && i % 5 < 2; row++) {
            double scale = ldexp(1, random_below(&seed, 20) - 10);
            for (int p = m.row_start[row]; p < m.row_start[row + 1]; p++) {
                m.values[p] *= scale;
            }
        }
        double b[MOST_NODES + 1] = {0};
        double x[MOST_NODES + 1];
        b[nodes] = 5;
        CHECK(is_status(s, solve_anew(s, f, &m, b, x), CARACAL_OK));
        CHECK(is_status(s, solve_as(s, f, nodes + 1, b, x), CARACAL_OK));
        CHECK(fabs(x[plus] - x[0] - 5) < (is_single(f) ? 1e-2 : 1e-7));
        b[nodes] = 0;
        b[random_below(&seed, nodes)] = unit;
        CHECK(solve_as(s, f, nodes + 1, b, x) != CARACAL_OK);
        matrix_free(&m);
    }
}

/* Rounding leaves such a chain regular. Its left and right null vectors differ in their signs. */
static void a_floating_chain_is_refused_under_any_signs(caracal_solver *s) {
    enum { N = 12 };
    uint64_t seed = 4;
    for (int i = 0; i < (on_gpu() ? 60 : 600); i++) {
        triplets t = {0};
        double sign[N];
        for (int node = 0; node < N; node++) {
            sign[node] = random_value(&seed) < 0 ? -1 : 1;
            if (node > 0) {
                add_conductance(&t, node, node - 1, drawn_size(&seed, 1));
            }
        }
        matrix m = built_from(&t, N);
        for (int row = 0; row < N; row++) {
            for (int p = m.row_start[row]; p < m.row_start[row + 1]; p++) {
                m.values[p] *= sign[i / FORMS % 2 ? row : m.col[p]];
            }
        }
        double x[N] = {1};
        CHECK(solve_anew(s, form_number(i), &m, x, x) != CARACAL_OK);
        matrix_free(&m);
    }
}

/* A truss's unbraced panel lets its right part shear, but not move along the chords. */
static void a_single_load_may_miss_a_mechanism(caracal_solver *s) {
    enum { PANELS = 6, N = 4 * PANELS };
    for (int i = 0; i < FORMS; i++) {
        triplets t = {0};
        for (int panel = 0; panel < PANELS; panel++) {
            /* Nodes 2 k and 2 k + 1 are the feet and heads of the posts. The first two are held. */
            const int ends[][2] = {{0, 2}, {1, 3}, {2, 3}, {0, 3}};
            const double way[][2] = {{1, 0}, {1, 0}, {0, 1}, {0.6, 0.8}};
            for (int bar = 0; bar < (panel == 2 ? 3 : 4); bar++) {
                for (int k = 0; k < 16; k++) {
                    int row = 4 * (panel - 1) + 2 * ends[bar][k / 8] + k / 4 % 2;
                    int col = 4 * (panel - 1) + 2 * ends[bar][k / 2 % 2] + k % 2;
                    double value = way[bar][k / 4 % 2] * way[bar][k % 2] / 1.3;
                    if (row >= 0 && col >= 0 && value != 0) {
                        triplets_add(&t, row, col, k / 8 == k / 2 % 2 ? value : -value);
                    }
                }
            }
        }
        matrix m = built_from(&t, N);
        double along[N] = {[N - 2] = 1};
        double across[N] = {[N - 1] = 1};
        CHECK(is_status(s, solve_anew(s, form_number(i), &m, along, along), CARACAL_OK));
        CHECK(solve_as(s, form_number(i), N, across, across) != CARACAL_OK);
        matrix_free(&m);
    }
}

static void asynchronous_solves_refuse_what_has_no_solution(caracal_solver *s) {
    caracal_set(s, "asynchronous", "on");
    a_floating_chain_is_refused_at_any_contrast(s);
}

static void single_factors_hide_no_floating_part(caracal_solver *s) {
    caracal_set(s, "precision", "mixed");
    a_floating_chain_is_refused_at_any_contrast(s);
    caracal_set(s, "tolerance", "1e-5");
    a_floating_chain_is_refused_at_any_contrast(s);
}

int main(void) {
    RUN_ON_BACKENDS(earlier_values_cost_no_digits);
    RUN_ON_BACKENDS(skipping_the_matching_costs_no_digits);
    RUN_ON_BACKENDS(a_floating_chain_is_refused_at_any_contrast);
    RUN_ON_BACKENDS(a_floating_chain_is_refused_under_any_signs);
    RUN_ON_BACKENDS(a_single_load_may_miss_a_mechanism);
    RUN_ON_BACKENDS(a_penalty_does_not_hide_a_loose_part);
    RUN_ON_BACKENDS(one_unbalanced_part_among_thousands_is_found);
    RUN_ON_BACKENDS(better_factors_turn_no_doubt_into_ok);
    RUN_ON_BACKENDS(a_vain_climb_is_not_repeated);
    RUN_ON_BACKENDS(a_residual_as_large_as_b_needs_an_accurate_x);
    RUN_ON_BACKENDS(compounding_gains_cost_no_digits);
    RUN_ON_BACKENDS(no_matching_hides_compounding_gains);
    RUN_ON_BACKENDS(exact_entries_prove_no_x_beyond_twice_the_precision);
    RUN_ON_BACKENDS(a_fine_rod_is_solved_in_single_precision);
    RUN_ON_BACKENDS(a_fine_beam_is_solved);
    RUN_ON_BACKENDS(a_compatible_neumann_problem_is_solved_at_once);
    RUN_ON_BACKENDS(a_fine_neumann_rod_is_solved_in_single_precision);
    RUN_ON_BACKENDS(loads_may_miss_the_dependent_rows);
    RUN_ON_BACKENDS(noise_from_assembly_is_no_link);
    RUN_ON_BACKENDS(a_floating_circuit_takes_a_voltage_source);
    RUN_ON_BACKENDS(a_graded_circuit_takes_only_voltages);
    RUN_ON_BACKENDS(a_redundant_equation_must_agree);
    RUN_ON_BACKENDS(a_decaying_solution_reaches_zero);
    RUN_ON_BACKENDS(a_point_load_dies_out);
    RUN_ON_BACKENDS(a_tiny_column_does_not_fail_its_block);
    RUN_ON_BACKENDS(asynchronous_solves_settle_common_doubts);
    RUN_ON_BACKENDS(asynchronous_solves_refuse_what_has_no_solution);
    RUN_ON_BACKENDS(single_factors_hide_no_floating_part);
    return check_exit_code();
}
