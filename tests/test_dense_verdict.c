/* The dense LU's statuses lie neither way: a wrong x is not ok, and a good one is not refused.
 * An argument picks the teams whose names have it, such as "2 x 3 simulated". */
#include "test_dense.h"

typedef long double complex wide;

enum { TYPES = CARACAL_COMPLEX_FLOAT + 1, MOST_DRAWN_ROWS = 24 };

static dense_system zero_system(const site *at, int type, int n, int sides) {
    dense_system s = random_system(at, type, n, n > 100 ? 48 : 5, sides);
    memset(s.a, 0, (size_t)n * n * sizeof *s.a);
    memset(s.b, 0, (size_t)n * sides * sizeof *s.b);
    return s;
}

static void join_nodes(dense_system *s, int i, int j, double conductance) {
    s->a[i + i * s->n] += conductance;
    s->a[j + j * s->n] += conductance;
    s->a[i + j * s->n] -= conductance;
    s->a[j + i * s->n] -= conductance;
}

/* A square of nodes from `first` on, which nothing holds. */
static void add_plate(dense_system *s, int first, int side, double conductance) {
    for (int i = 0; i < side * side; i++) {
        if (i % side > 0) {
            join_nodes(s, first + i, first + i - 1, conductance);
        }
        if (i >= side) {
            join_nodes(s, first + i, first + i - side, conductance);
        }
    }
}

/* Gives the values the digits of the type. Complex ones are first turned by a right angle in some
 * rows, which keeps x as it is. */
static void round_values(dense_system *s, double complex *values, int cols) {
    for (int i = 0; i < s->n * cols; i++) {
        crl_number stored;
        values[i] *= type_is_complex(s->type) && i % s->n % 3 == 1 ? I : 1;
        crl_number_put(s->type, &stored, 0, crl_number_of(creal(values[i]), cimag(values[i])));
        stored = crl_number_at(s->type, &stored, 0);
        values[i] = stored.re + I * stored.im;
    }
}

static caracal_status status_of(const site *at, caracal_dense_lu *lu, dense_system *s) {
    round_values(s, s->a, s->n);
    round_values(s, s->b, s->sides);
    return work_through(at, lu, s);
}

static bool is_refused(caracal_status status) {
    return status == CARACAL_SINGULAR || status == CARACAL_ILL_CONDITIONED ||
           status == CARACAL_INACCURATE;
}

static double distance(const double complex *x, const wide *right, int n) {
    double error = 0;
    long double size = 0;
    for (int i = 0; i < n; i++) {
        size = fmaxl(size, cabsl(right[i]));
    }
    for (int i = 0; i < n; i++) {
        error = crl_larger_error(error, (double)(cabsl(x[i] - right[i]) / size));
    }
    return error;
}

static double drawn(uint64_t *seed) {
    return crl_random(seed) * 0x1p-32;
}

/* ---- Systems without a solution ---- */

/* Even trials have whole conductances, and so rows that sum to exactly zero in doubles. */
static void refuses_floating_chains(const site *at) {
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    for (int trial = 0; trial < 48; trial++) {
        uint64_t seed = (uint64_t)trial + 1;
        dense_system s = zero_system(at, trial / 2 % TYPES, 5 + trial, 1);
        for (int i = 1; i < s.n; i++) {
            double conductance = pow(10, 0.25 * trial * drawn(&seed));
            join_nodes(&s, i, i - 1, trial % 2 ? conductance : round(conductance));
        }
        s.b[0] = 1;
        CHECK(is_refused(status_of(at, lu, &s)));
        free_system(&s);
    }
    caracal_dense_destroy(lu);
}

/* The hub's diagonal is a long sum of equal terms, which all round the same way. */
static void refuses_floating_stars(const site *at) {
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    for (int trial = 0; trial < 8; trial++) {
        uint64_t seed = (uint64_t)trial + 1;
        dense_system s = zero_system(at, CARACAL_DOUBLE, 200 + 10 * trial, 1);
        double conductance = 1 + drawn(&seed);
        for (int i = 1; i < s.n; i++) {
            join_nodes(&s, 0, i, conductance);
        }
        s.b[1] = 1;
        CHECK(is_refused(status_of(at, lu, &s)));
        free_system(&s);
    }
    caracal_dense_destroy(lu);
}

/* Rows that are divided by their diagonals hide how slight the first node's weight is. */
static void refuses_a_load_of_slight_weight(const site *at) {
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    for (int trial = 0; trial < 2 * TYPES; trial++) {
        dense_system s = zero_system(at, trial % TYPES, 20 + 3 * trial, 1);
        double stiffest = pow(crl_is_single(s.type) ? 1e5 : 1e13, trial < TYPES ? 1 : 2);
        for (int i = 1; i < s.n; i++) {
            join_nodes(&s, i - 1, i, pow(stiffest, (double)i / s.n));
        }
        for (int i = 0; i < s.n; i++) {
            double diagonal = creal(s.a[i + i * s.n]);
            for (int j = 0; j < s.n; j++) {
                s.a[i + j * s.n] /= diagonal;
            }
        }
        s.b[0] = 1;
        CHECK(is_refused(status_of(at, lu, &s)));
        free_system(&s);
    }
    caracal_dense_destroy(lu);
}

/* No row sums to zero, and the weights of the rows rise by up to 45 decades from the loaded one. */
static void refuses_a_slight_load_in_any_units(const site *at) {
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    for (int trial = 0; trial < 6 * TYPES; trial++) {
        uint64_t seed = (uint64_t)trial + 1;
        dense_system s = zero_system(at, trial % TYPES, 20 + 2 * trial, 1);
        int last = s.n - 1;
        bool is_reversed = trial / TYPES % 2;
        for (int i = 1; i < s.n; i++) {
            int heavy = is_reversed ? last - i : i;
            int light = is_reversed ? heavy + 1 : heavy - 1;
            double drift = 3 + 2 * drawn(&seed);
            join_nodes(&s, light, heavy, 1);
            s.a[light + light * s.n] += drift;
            s.a[light + heavy * s.n] -= drift;
        }
        for (int j = 0; j < s.n; j++) {
            double unit = 0.5 + drawn(&seed);
            for (int i = 0; i < s.n; i++) {
                s.a[i + j * s.n] *= unit;
            }
        }
        s.b[is_reversed ? last : 0] = 1;
        CHECK(is_refused(status_of(at, lu, &s)));
        free_system(&s);
    }
    caracal_dense_destroy(lu);
}

/* The null vector of a drifting chain's transpose is steep, and adds much to x at one end. */
static void solves_a_drifting_chain_moderately(const site *at) {
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    for (int trial = 0; trial < 6 * TYPES; trial++) {
        uint64_t seed = (uint64_t)trial + 1;
        dense_system s = zero_system(at, trial % TYPES, 9 + trial / TYPES * 2, 1);
        for (int i = 1; i < s.n; i++) {
            join_nodes(&s, i - 1, i, 8);
            s.a[i + i * s.n] += 14 + 2 * trial;
            s.a[i - 1 + i * s.n] -= 14 + 2 * trial;
        }
        for (int j = 0; j < s.n; j++) {
            int solution = random_below(&seed, 9) - 4;
            for (int i = 0; i < s.n; i++) {
                s.b[i] += s.a[i + j * s.n] * solution;
            }
        }
        CHECK(status_of(at, lu, &s) == CARACAL_OK);
        CHECK(cabs(s.x[0]) + cabs(s.x[s.n - 1]) < 1e6);
        free_system(&s);
    }
    caracal_dense_destroy(lu);
}

/* Two floating chains. The first has large loads that cancel, and the second a small one alone. */
static void refuses_one_of_two_floating_parts(const site *at) {
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    for (int trial = 0; trial < 24; trial++) {
        uint64_t seed = (uint64_t)trial + 1;
        int part = 17 + trial;
        dense_system s = zero_system(at, CARACAL_DOUBLE, 2 * part, 1);
        for (int i = 1; i < s.n; i++) {
            if (i != part) {
                join_nodes(&s, i, i - 1, 0.5 + drawn(&seed));
            }
        }
        s.b[0] = 1e14;
        s.b[1] = -1e14;
        s.b[s.n - 1] = 1;
        CHECK(is_refused(status_of(at, lu, &s)));
        free_system(&s);
    }
    caracal_dense_destroy(lu);
}

/* Scaling by powers of two keeps a chain exactly singular, and misleads the choice of pivots. Odd
 * trials repeat a row instead, whose zero pivot can make x so large that its residual loses b. */
static void refuses_scaled_singular_systems(const site *at) {
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    int trials = at->grid_rows * at->grid_cols > 1 || at->by.on_gpu ? 16 : 400;
    for (int trial = 0; trial < trials; trial++) {
        uint64_t seed = (uint64_t)trial + 1;
        dense_system s = zero_system(at, trial / 2 % TYPES, 40, 1);
        for (int i = 1; i < s.n; i++) {
            join_nodes(&s, i, i - 1, round(pow(10, 6 * drawn(&seed))));
        }
        for (int j = 0; trial % 2 && j < s.n; j++) {
            s.a[j * s.n] = s.a[7 + j * s.n];
        }
        s.b[0] = 1;
        for (int k = 0; k < s.n; k++) {
            double row_scale = ldexp(1, (int)(40 * drawn(&seed)) - 20);
            double col_scale = ldexp(1, (int)(40 * drawn(&seed)) - 20);
            s.b[k] *= row_scale;
            for (int l = 0; l < s.n; l++) {
                s.a[k + l * s.n] *= row_scale;
                s.a[l + k * s.n] *= col_scale;
            }
        }
        if (!CHECK(is_refused(status_of(at, lu, &s)))) {
            printf("  trial %d\n", trial);
        }
        free_system(&s);
    }
    caracal_dense_destroy(lu);
}

/* One plate is held, by a penalty or under huge loads. The other is loaded and not held. */
static void refuses_a_loose_part(const site *at) {
    enum { SIDE = 5, NODES = SIDE * SIDE };
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    for (int type = 0; type < TYPES; type++) {
        for (int has_penalty = 0; has_penalty <= 1; has_penalty++) {
            dense_system s = zero_system(at, type, 2 * NODES, 1);
            add_plate(&s, 0, SIDE, 0.7);
            add_plate(&s, NODES, SIDE, 0.7);
            for (int i = 0; i < s.n; i++) {
                s.a[i + i * s.n] += i >= SIDE ? 0 : has_penalty ? 1e30 : 1;
                s.b[i] = i < (has_penalty ? SIDE : NODES) ? 3e32 : 0.04;
            }
            CHECK(is_refused(status_of(at, lu, &s)));
            free_system(&s);
        }
    }
    caracal_dense_destroy(lu);
}

/* ---- Singular systems with solutions ---- */

/* A plate or a chain. Its loads vary like a cosine along one side, which makes them an eigenvector.
 */
static void solves_neumann_problem(const site *at, caracal_dense_lu *lu, int type, int side,
                                   bool is_plate) {
    const double pi = acos(-1);
    dense_system s = zero_system(at, type, is_plate ? side * side : side, 1);
    wide *right = zeroed((size_t)s.n, sizeof *right);
    add_plate(&s, 0, is_plate ? side : 0, 1);
    for (int i = 0; i < s.n; i++) {
        if (!is_plate && i > 0) {
            join_nodes(&s, i, i - 1, 1);
        }
        s.b[i] = cos(pi * (i % side + 0.5) / side);
        right[i] = s.b[i] / (2 - 2 * cos(pi / side));
    }
    if (CHECK(gives(lu, status_of(at, lu, &s), CARACAL_OK))) {
        CHECK(distance(s.x, right, s.n) <= 100);
        double complex shift = s.x[0] - (double complex)right[0];
        for (int i = 0; i < s.n; i++) {
            s.x[i] -= shift;
        }
        CHECK(distance(s.x, right, s.n) <= 1000 * type_tolerance(type));
    }
    free(right);
    free_system(&s);
}

/* The last pivot of a chain is exactly zero. */
static void solves_neumann_problems(const site *at) {
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    for (int type = 0; type < TYPES; type++) {
        for (int side = 2; side <= 12; side++) {
            solves_neumann_problem(at, lu, type, side, true);
            solves_neumann_problem(at, lu, type, side * side / 2, false);
        }
    }
    caracal_dense_destroy(lu);
}

/* The dense factors leave x in doubt, so these take the sparse solver's opinion. Each column
 * drives its own current from end to end, and one loses some on the way. */
static void solves_chains_of_high_contrast(const site *at) {
    enum { NODES = 40, SIDES = 35, UNBALANCED = 33 };
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    for (int trial = 0; trial < 8; trial++) {
        uint64_t seed = (uint64_t)trial + 1;
        dense_system s = zero_system(at, trial % TYPES, NODES, SIDES);
        double resistance = 0;
        for (int i = 1; i < s.n; i++) {
            double conductance = pow(10, (crl_is_single(s.type) ? 4 : 13) * drawn(&seed));
            join_nodes(&s, i, i - 1, conductance);
            resistance += 1 / conductance;
        }
        for (int side = 0; side < SIDES; side++) {
            s.b[side * NODES] = side + 1;
            s.b[side * NODES + NODES - 1] = -(side + 1);
        }
        CHECK(gives(lu, status_of(at, lu, &s), CARACAL_OK));
        s.b[UNBALANCED * NODES] *= 2;
        CHECK(is_refused(solve_system(at, lu, &s)));
        for (int side = 0; side < SIDES; side++) {
            double complex drop = s.x[side * NODES] - s.x[side * NODES + NODES - 1];
            CHECK(side == UNBALANCED || cabs(drop / ((side + 1) * resistance) - 1) < 0.1);
        }
        free_system(&s);
    }
    caracal_dense_destroy(lu);
}

/* A held rod, some of whose equations and unknowns come several times. Their columns end in exact
 * zeros. A load that differs between two copies of an equation has no solution. */
static void judges_repeated_unknowns(const site *at) {
    enum { NODES = 30, N = 48 };
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    for (int trial = 0; trial < 8; trial++) {
        uint64_t seed = (uint64_t)trial + 1;
        dense_system s = zero_system(at, trial % TYPES, N, 1);
        int *node = random_permutation(&seed, N);
        int copy = 0;
        for (int j = 0; j < N; j++) {
            double x = round(6 * drawn(&seed)) - 3;
            copy = node[j] == NODES ? j : copy;
            for (int i = 0; i < N; i++) {
                int apart = abs(node[i] % NODES - node[j] % NODES);
                s.a[i + j * N] = apart == 0 ? 2 : -(apart == 1);
                s.b[i] += s.a[i + j * N] * x;
            }
        }
        CHECK(gives(lu, status_of(at, lu, &s), CARACAL_OK));
        s.b[copy] += crl_is_single(s.type) ? 1 : 1e-7;
        CHECK(is_refused(solve_system(at, lu, &s)));
        free(node);
        free_system(&s);
    }
    caracal_dense_destroy(lu);
}

/* Two chains. The columns in doubt lie in several reports and groups, and one is unbalanced. */
static void judges_each_column_of_a_block(const site *at) {
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    dense_system s = zero_system(at, CARACAL_DOUBLE, 14, 300);
    for (int i = 1; i < s.n; i++) {
        join_nodes(&s, i, i - 1, i != 8);
    }
    for (int side = 0; side < s.sides; side++) {
        s.b[side % 7 + side * s.n] = side % 5 == 0 ? 1e-200 : side;
        s.b[7 + side * s.n] = -s.b[side % 7 + side * s.n];
    }
    CHECK(is_solved(at, lu, &s));
    s.b[9 + 291 * s.n] = 1;
    CHECK(gives(lu, solve_system(at, lu, &s), CARACAL_ILL_CONDITIONED));
    CHECK(text_names(caracal_dense_message(lu), 291));
    free_system(&s);
    caracal_dense_destroy(lu);
}

/* A has ones on its diagonal, and its last two rows are the same. */
static caracal_status status_of_equal_rows(const site *at, int check, int n, double last_load) {
    caracal_dense_lu *lu = create_plain(at, check);
    dense_system s = zero_system(at, CARACAL_DOUBLE, n, 1);
    for (int i = 0; i < n; i++) {
        s.a[i + i * n] = 1;
        s.b[i] = i < n - 1 ? 1 : last_load;
    }
    s.a[n - 1 + (n - 2) * n] = 1;
    s.a[n - 2 + (n - 1) * n] = 1;
    caracal_status status = work_through(at, lu, &s);
    CHECK(status != CARACAL_OK || error_of(&s) == 0);
    CHECK(status != CARACAL_SINGULAR || caracal_dense_get(lu, "failed_index") == n - 1);
    free_system(&s);
    caracal_dense_destroy(lu);
    return status;
}

static void leaves_a_zero_pivot_to_the_solves(const site *at) {
    CHECK(status_of_equal_rows(at, CARACAL_ON, 33, 1) == CARACAL_OK);
    CHECK(status_of_equal_rows(at, CARACAL_ON, 33, 2) == CARACAL_ILL_CONDITIONED);
    CHECK(status_of_equal_rows(at, CARACAL_ON, 32, 1) == CARACAL_SINGULAR);
    CHECK(status_of_equal_rows(at, CARACAL_OFF, 33, 1) == CARACAL_SINGULAR);
}

static void finds_a_row_of_zeros(const site *at) {
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    dense_system s = random_system(at, CARACAL_DOUBLE, 40, 8, 1);
    for (int j = 0; j < s.n; j++) {
        s.a[11 + j * s.n] = 0;
    }
    CHECK(gives(lu, work_through(at, lu, &s), CARACAL_SINGULAR));
    free_system(&s);
    caracal_dense_destroy(lu);
}

/* ---- Large solutions that are accurate ---- */

/* A beam is the rod's square. Both have whole entries and whole solutions. The right-hand sides
 * are multiples of the first, and more than a GPU's thread sums at a time. */
static double error_of_rod(const site *at, caracal_dense_lu *lu, int type, int n, bool is_beam) {
    static const double stencil[2][3] = {{2, -1, 0}, {6, -4, 1}};
    dense_system s = zero_system(at, type, n, 9);
    wide *right = zeroed((size_t)n * s.sides, sizeof *right);
    for (int i = 0; i < n; i++) {
        for (int j = CRL_MAX(i - 2, 0); j <= i + 2 && j < n; j++) {
            bool is_corner = is_beam && i == j && (i == 0 || i == n - 1);
            s.a[i + j * n] = stencil[is_beam][abs(i - j)] - is_corner;
        }
        double parabola = (i + 1.0) * (n - i);
        double deflection = parabola * (is_beam ? (n + 1.0) * (n + 1) + parabola + 1 : 1);
        for (int side = 0; side < s.sides; side++) {
            s.b[i + side * n] = (side + 1) * (is_beam ? 24 : 2);
            right[i + side * n] = (side + 1) * deflection;
        }
    }
    bool is_ok = gives(lu, status_of(at, lu, &s), CARACAL_OK);
    double error = is_ok ? distance(s.x, right, n * s.sides) : INFINITY;
    free(right);
    free_system(&s);
    return error;
}

static void solves_rods_and_beams(const site *at) {
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    CHECK(error_of_rod(at, lu, CARACAL_FLOAT, 300, false) <= 1e-4);
    CHECK(error_of_rod(at, lu, CARACAL_COMPLEX_FLOAT, 60, true) <= 1e-4);
    CHECK(error_of_rod(at, lu, CARACAL_DOUBLE, 700, true) <= 1e-12);
    CHECK(error_of_rod(at, lu, CARACAL_COMPLEX_DOUBLE, 700, true) <= 1e-12);
    caracal_dense_destroy(lu);
}

/* ---- Tiny values ---- */

/* Each step divides the first column by about 2^20. The second starts afresh every time. */
static void solves_while_values_decay(const site *at) {
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    for (int type = 0; type < TYPES; type++) {
        dense_system s = zero_system(at, type, 12, 2);
        for (int i = 0; i < s.n; i++) {
            join_nodes(&s, i, (i + 1) % s.n, 0x1p18);
            s.a[i + i * s.n] += 0x1.1p20;
            s.b[i] = 1 + i;
            s.b[i + s.n] = 1;
        }
        caracal_status status = status_of(at, lu, &s);
        for (int step = 0; step < 56 && status == CARACAL_OK; step++) {
            memcpy(s.b, s.x, (size_t)s.n * sizeof *s.b);
            status = solve_system(at, lu, &s);
        }
        CHECK(gives(lu, status, CARACAL_OK) && s.x[0] == 0);
        free_system(&s);
    }
    caracal_dense_destroy(lu);
}

/* ---- Against a wider precision ---- */

/* Gauss-Jordan elimination of [A I] by rows, each of which is first divided by its sum. Free it. */
static wide *inverse_of(const dense_system *s) {
    int n = s->n;
    wide(*row)[2 * n] = zeroed((size_t)n, sizeof *row);
    for (int i = 0; i < n; i++) {
        long double sum = 0;
        for (int j = 0; j < n; j++) {
            sum += cabsl(s->a[i + j * n]);
        }
        for (int j = 0; j < n; j++) {
            row[i][j] = s->a[i + j * n] / sum;
        }
        row[i][n + i] = 1 / sum;
    }
    for (int k = 0; k < n; k++) {
        int best = k;
        for (int i = k; i < n; i++) {
            best = cabsl(row[i][k]) > cabsl(row[best][k]) ? i : best;
        }
        wide pivot = row[best][k];
        for (int j = k; j < 2 * n; j++) {
            wide entry = row[best][j] / pivot;
            row[best][j] = row[k][j];
            row[k][j] = entry;
        }
        for (int i = 0; i < n; i++) {
            wide factor = i == k ? 0 : row[i][k];
            for (int j = k; j < 2 * n; j++) {
                row[i][j] -= factor * row[k][j];
            }
        }
    }
    return &row[0][0];
}

/* Solves for the first column of b, with refinement. Returns the condition of x (Skeel, 1979). */
static double solve_widely(const dense_system *s, wide *x) {
    int n = s->n;
    wide *inverse = inverse_of(s);
    wide residual[MOST_DRAWN_ROWS];
    long double terms[MOST_DRAWN_ROWS];
    long double size = 0;
    long double reach = 0;
    memset(x, 0, (size_t)n * sizeof *x);
    for (int step = 0; step < 4; step++) {
        for (int i = 0; i < n; i++) {
            residual[i] = s->b[i];
            terms[i] = 0;
            for (int j = 0; j < n; j++) {
                residual[i] -= s->a[i + j * n] * x[j];
                terms[i] += cabsl(s->a[i + j * n] * x[j]);
            }
        }
        size = 0;
        reach = 0;
        for (int i = 0; i < n; i++) {
            long double own_reach = 0;
            for (int j = 0; j < n; j++) {
                x[i] += inverse[(2 * i + 1) * n + j] * residual[j];
                own_reach += cabsl(inverse[(2 * i + 1) * n + j]) * terms[j];
            }
            size = fmaxl(size, cabsl(x[i]));
            reach = fmaxl(reach, own_reach);
        }
    }
    free(inverse);
    return (double)(reach / size);
}

enum { SCALED_ROWS, SCALED_COLUMNS, SCALED_ENTRIES, NEARLY_DEPENDENT, SUBNORMAL_ROWS, KINDS };

static dense_system drawn_system(const site *at, int kind, int type, uint64_t seed) {
    int n = 2 + (int)(drawn(&seed) * (MOST_DRAWN_ROWS - 2));
    int *diagonal = random_permutation(&seed, n);
    double decades = crl_is_single(type) ? 3 : 6;
    double density = kind == SCALED_ENTRIES || drawn(&seed) < 0.5 ? 3.0 / n : 1;
    double nearness = pow(10, -3 * decades * drawn(&seed));
    dense_system s = zero_system(at, type, n, 1);
    for (int j = 0; j < n; j++) {
        double scale = kind == SCALED_COLUMNS ? pow(10, 3 * decades * random_value(&seed)) : 1;
        for (int i = 0; i < n; i++) {
            scale = kind == SCALED_ENTRIES ? pow(10, decades * random_value(&seed)) : scale;
            double complex value = 2 * drawn(&seed) - 1;
            value += type_is_complex(type) ? I * random_value(&seed) : 0;
            s.a[i + j * n] = i == diagonal[j] || drawn(&seed) < density ? value * scale : 0;
        }
    }
    for (int i = 0; i < n; i++) {
        double scale = kind == SCALED_ROWS ? pow(10, 8 * decades * random_value(&seed)) : 1;
        scale = kind == SUBNORMAL_ROWS && i % 2 ? crl_least_normal(type) / 16 : scale;
        if (kind == NEARLY_DEPENDENT) {
            s.a[i] = nearness * s.a[i] + 0.3 * s.a[i + n] + s.a[i + (n - 1) * n];
        }
        for (int j = 0; j < n; j++) {
            s.a[i + j * n] *= scale;
        }
        s.b[i] = scale * (0.5 + drawn(&seed));
    }
    free(diagonal);
    return s;
}

/* An x is wrong if it errs by more than its condition explains, or has no digits. A system is good
 * if rounding its entries leaves x four digits. */
static void tells_no_lies(const site *at) {
    caracal_dense_lu *lu = create_plain(at, CARACAL_AUTO);
    int trials = at->grid_rows * at->grid_cols > 1 || at->by.on_gpu ? 100 : 2000;
    int wrong_but_ok = 0;
    int good_but_refused = 0;
    for (int trial = 0; trial < trials; trial++) {
        int type = trial / KINDS % TYPES;
        dense_system s = drawn_system(at, trial % KINDS, type, (uint64_t)trial + 1);
        wide right[MOST_DRAWN_ROWS];
        caracal_status status = status_of(at, lu, &s);
        double condition = solve_widely(&s, right);
        double error = distance(s.x, right, s.n);
        bool is_known = condition * LDBL_EPSILON < 1e-3;
        bool is_wrong = is_known && !(error <= fmin(20 * type_tolerance(type) * condition, 0.02));
        bool is_good = condition * crl_epsilon(type) < 1e-4;
        if (status == CARACAL_OK ? is_wrong : is_good) {
            printf("  trial %d: %s, error %.1e, condition %.1e\n", trial,
                   caracal_status_name(status), error, condition);
            wrong_but_ok += status == CARACAL_OK;
            good_but_refused += status != CARACAL_OK;
        }
        free_system(&s);
    }
    CHECK(wrong_but_ok == 0);
    CHECK(good_but_refused == 0);
    caracal_dense_destroy(lu);
}

static void run_on_grid(way by, int rows, int cols) {
    RUN_AT(by, rows, cols, leaves_a_zero_pivot_to_the_solves);
    if (by.on_gpu && by.has_ranks) { /* they take turns on one GPU, which is slow */
        return;
    }
    RUN_AT(by, rows, cols, finds_a_row_of_zeros);
    RUN_AT(by, rows, cols, refuses_floating_chains);
    RUN_AT(by, rows, cols, refuses_floating_stars);
    RUN_AT(by, rows, cols, refuses_a_load_of_slight_weight);
    RUN_AT(by, rows, cols, refuses_a_slight_load_in_any_units);
    RUN_AT(by, rows, cols, refuses_one_of_two_floating_parts);
    RUN_AT(by, rows, cols, refuses_scaled_singular_systems);
    RUN_AT(by, rows, cols, refuses_a_loose_part);
    RUN_AT(by, rows, cols, solves_neumann_problems);
    RUN_AT(by, rows, cols, solves_a_drifting_chain_moderately);
    RUN_AT(by, rows, cols, solves_chains_of_high_contrast);
    RUN_AT(by, rows, cols, judges_repeated_unknowns);
    RUN_AT(by, rows, cols, judges_each_column_of_a_block);
    RUN_AT(by, rows, cols, solves_rods_and_beams);
    RUN_AT(by, rows, cols, solves_while_values_decay);
    RUN_AT(by, rows, cols, tells_no_lies);
}

int main(int argc, char **argv) {
    return run_on_all_grids(run_on_grid, argc > 1 ? argv[1] : "");
}
