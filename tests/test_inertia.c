/* The inertia, against eigenvalues that Jacobi's rotations find and against what is known. */
#include "ledger.h"
#include "symmetric_cases.h"

enum { MOST = 48 };

static void rotate(double (*a)[MOST], int n, int p, int q) {
    double angle = atan2(2 * a[p][q], a[q][q] - a[p][p]) / 2;
    angle -= fabs(angle) > atan(1) ? copysign(2 * atan(1), angle) : 0;
    double c = cos(angle);
    double s = sin(angle);
    for (int side = 0; side < 2; side++) {
        for (int k = 0; k < n; k++) {
            double *first = side ? &a[p][k] : &a[k][p];
            double *second = side ? &a[q][k] : &a[k][q];
            double held = *first;
            *first = c * held - s * *second;
            *second = s * held + c * *second;
        }
    }
}

/* Counts the eigenvalues that are negative, and zero. Returns whether all of them plainly are. */
static bool count_eigenvalues(double (*a)[MOST], int n, double gap, int *negative, int *zero) {
    for (int e = 0; e < 12 * n * n; e++) {
        if (e / n % n < e % n) {
            rotate(a, n, e / n % n, e % n);
        }
    }
    bool is_plain = true;
    for (int i = 0; i < n; i++) {
        *negative += a[i][i] < -1e-12;
        *zero += fabs(a[i][i]) <= 1e-12;
        is_plain &= fabs(a[i][i]) <= 1e-12 || fabs(a[i][i]) >= gap;
    }
    return is_plain;
}

/* A sum of `rank` sparse outer products of either sign, in whole numbers. */
static matrix random_sum(uint64_t *seed, int n, int rank, double (*dense)[MOST]) {
    memset(dense, 0, MOST * sizeof *dense);
    for (int term = 0; term < rank; term++) {
        double v[MOST] = {0};
        v[term % n] = 1;
        for (int k = 0; k < 3; k++) {
            v[random_below(seed, n)] += random_below(seed, 3) - 1;
        }
        double sign = random_below(seed, 2) ? 1 : -1;
        for (int e = 0; e < n * n; e++) {
            dense[e / n][e % n] += sign * v[e / n] * v[e % n];
        }
    }
    triplets t = {0};
    for (int e = 0; e < n * n; e++) {
        if (dense[e / n][e % n] != 0 || e / n == e % n) {
            triplets_add(&t, e / n, e % n, dense[e / n][e % n]);
        }
    }
    return built_from(&t, n);
}

/* A solve in between may take the ladder to LU, which the inertia must survive. */
static void random_matrices_have_the_inertia_of_their_eigenvalues(caracal_solver *s) {
    uint64_t seed = 11;
    int singular = 0;
    for (int i = 0; i < 150; i++) {
        int type = i % 3 == 2 ? CARACAL_FLOAT : CARACAL_DOUBLE;
        int n = 1 + random_below(&seed, MOST);
        double dense[MOST][MOST];
        matrix a = random_sum(&seed, n, n + 4 - random_below(&seed, 8), dense);
        int negative = 0;
        int zero = 0;
        bool is_plain = count_eigenvalues(dense, n, i % 3 == 2 ? 1e-3 : 1e-9, &negative, &zero);
        set(s, "precision", i % 6 == 1 ? "mixed" : "double");
        caracal_status status = status_of_factoring_in(s, type, &a);
        CHECK(status == CARACAL_OK || (status == CARACAL_SINGULAR && zero > 0));
        double error = 0;
        if (status == CARACAL_OK && i % 6 == 0) {
            status = solve_known(s, &a, CARACAL_PLAIN, &error);
        }
        CHECK(!is_plain || has_inertia(s, negative, zero));
        CHECK(strcmp(caracal_get_text(s, "status"), caracal_status_name(status)) == 0);
        singular += is_plain && zero > 0;
        matrix_free(&a);
    }
    CHECK(singular >= 50);
}

/* Its unknowns are fewer than its constraints, or some rows are empty. Only nonzeros are stored. */
static matrix without_full_matching(uint64_t *seed, int n, double (*dense)[MOST]) {
    int unknowns = 1 + random_below(seed, (n - 1) / 2);
    triplets t = {0};
    memset(dense, 0, MOST * sizeof *dense);
    for (int k = 0; k < 2 * n; k++) {
        int i = random_below(seed, n);
        int j = random_below(seed, unknowns);
        dense[i][j] = 1 + random_below(seed, 3);
        dense[j][i] = dense[i][j];
    }
    for (int e = 0; e < n * n; e++) {
        if (dense[e / n][e % n] != 0) {
            triplets_add(&t, e / n, e % n, dense[e / n][e % n]);
        }
    }
    return built_from(&t, n);
}

static void a_structurally_singular_matrix_has_its_zeros(caracal_solver *s) {
    uint64_t seed = 5;
    int counted = 0;
    for (int i = 0; i < 40; i++) {
        int n = 3 + random_below(&seed, MOST - 2);
        double dense[MOST][MOST];
        matrix a = without_full_matching(&seed, n, dense);
        int negative = 0;
        int zero = 0;
        bool is_plain = count_eigenvalues(dense, n, 1e-3, &negative, &zero);
        CHECK(status_of_factoring_in(s, i % 2, &a) == CARACAL_STRUCTURALLY_SINGULAR);
        if (i % 3 == 0) { /* later values count, though they cannot be factored */
            for (int p = 0; p < matrix_entries(&a); p++) {
                a.values[p] = -a.values[p];
            }
            CHECK(caracal_factor(s, a.values) == CARACAL_OUT_OF_ORDER);
            negative = n - negative - zero;
        }
        CHECK(!is_plain || caracal_get_int(s, "zero_eigenvalues") == zero);
        CHECK(!is_plain || caracal_get_int(s, "negative_eigenvalues") == negative);
        CHECK(!is_plain || caracal_get_int(s, "positive_eigenvalues") == n - negative - zero);
        counted += is_plain;
        matrix_free(&a);
    }
    CHECK(counted >= 30);
}

/* Grids that nothing holds, of which every other one is negated. */
static matrix floating_grids(int parts, int side) {
    uint64_t seed = 3;
    triplets t = {0};
    int each = side * side;
    for (int e = 0; e < 2 * parts * each; e++) {
        int i = e / 2;
        int step = e % 2 ? side : 1;
        double weight = (i / each % 2 ? -1 : 1) * exp(3 * random_value(&seed));
        if (i % each / step % side > 0) {
            add_mirrored(&t, CARACAL_SYMMETRIC, i, i - step, -weight, 0);
            triplets_add(&t, i, i, weight);
            triplets_add(&t, i - step, i - step, weight);
        }
    }
    return built_from(&t, parts * each);
}

static void floating_parts_are_counted_as_zeros(caracal_solver *unused) {
    (void)unused;
    enum { SIDE = 30 };
    for (int parts = 1; parts <= 4; parts++) {
        matrix a = floating_grids(parts, SIDE);
        caracal_options options = backend_options();
        options.device_count = parts == 3 ? 2 : 0;
        caracal_solver *s = caracal_create(&options);
        CHECK(factors(s, &a) && has_inertia(s, parts / 2 * (SIDE * SIDE - 1LL), parts));
        CHECK(solves(s, &a, CARACAL_PLAIN));
        caracal_destroy(s);
        matrix_free(&a);
    }
}

/* Its null vector falls by half from row to row, so no pivot need be small. */
static void a_singular_matrix_without_small_pivots_has_its_zero(caracal_solver *s) {
    enum { N = 200 };
    triplets t = {0};
    for (int i = 0; i + 1 < N; i++) {
        triplets_add(&t, i, i, 1.0 / 9);
        add_mirrored(&t, CARACAL_SYMMETRIC, i + 1, i, -2.0 / 9, 0);
        triplets_add(&t, i + 1, i + 1, 4.0 / 9 + (i == N - 2));
    }
    matrix a = built_from(&t, N);
    keep_the_given_order(s);
    CHECK(factors(s, &a) && has_inertia(s, 0, 1));
    matrix_free(&a);
}

/* In so few small whole numbers, rounding now and then cancels the null vector exactly. */
static void no_luck_hides_the_zero_of_a_short_chain(caracal_solver *s) {
    uint64_t seed = 3;
    for (int trial = 0; trial < 1000; trial++) {
        int n = 4 + trial % 4;
        triplets t = {0};
        for (int i = 1; i < n; i++) {
            double weight = 1 + random_below(&seed, 30);
            add_mirrored(&t, CARACAL_SYMMETRIC, i, i - 1, -weight, 0);
            triplets_add(&t, i, i, weight);
            triplets_add(&t, i - 1, i - 1, weight);
        }
        matrix a = built_from(&t, n);
        CHECK(factors(s, &a) && has_inertia(s, 0, 1));
        matrix_free(&a);
    }
}

/* Every row has a largest entry of 1 already, though other scales make the matrix a benign one. */
static void poor_scales_make_no_zeros(caracal_solver *s) {
    for (int bits = 30; bits <= 150; bits += 12) {
        triplets t = {0};
        for (int i = 1; i <= 2; i++) {
            add_mirrored(&t, CARACAL_SYMMETRIC, i, 0, 1, 0);
            triplets_add(&t, i, i, ldexp(1, -bits));
        }
        matrix a = built_from(&t, 3);
        caracal_matrix A = matrix_view(&a);
        CHECK(is_status(s, caracal_analyze(s, &A), CARACAL_OK));
        caracal_status status = caracal_factor(s, a.values);
        CHECK((status == CARACAL_OK || status == CARACAL_SINGULAR) && has_inertia(s, 1, 0));
        matrix_free(&a);
    }
}

/* Ordinary threshold pivots leave more rounding in B S B' than any shift may have. */
static void a_dense_product_of_half_the_rank_has_its_zeros(caracal_solver *s) {
    enum { N = 400, RANK = N / 2 };
    static int b[N][RANK];
    for (uint64_t trial = 1; trial <= 4; trial++) {
        uint64_t seed = trial;
        triplets t = {0};
        for (int e = 0; e < N * RANK; e++) {
            b[e / RANK][e % RANK] = random_below(&seed, 7) - 3;
        }
        for (int e = 0; e < N * N; e++) {
            int sum = 0;
            for (int k = 0; k < RANK; k++) {
                sum += (k % 2 ? -1 : 1) * b[e / N][k] * b[e % N][k];
            }
            triplets_add(&t, e / N, e % N, sum);
        }
        matrix a = built_from(&t, N);
        CHECK(factors(s, &a) && has_inertia(s, RANK / 2, N - RANK));
        matrix_free(&a);
    }
}

/* [H B'; B 0] in small whole numbers, with a sparse H and a constraint that repeats another. */
static void random_saddle_point(uint64_t *seed, int n, double (*dense)[MOST]) {
    int free_rows = n - n / 2 + random_below(seed, n / 4);
    memset(dense, 0, MOST * sizeof *dense);
    for (int e = 0; e < 3 * n; e++) {
        int i = e / 3;
        int j = e % 3 ? random_below(seed, free_rows) : i % free_rows;
        dense[i][j] = random_below(seed, 7) - 3;
        dense[j][i] = dense[i][j];
    }
    for (int j = 0; j < free_rows; j++) {
        dense[n - 1][j] = dense[n - 2][j];
        dense[j][n - 1] = dense[n - 2][j];
    }
}

/* Each unknown gets a unit of up to 2 to that power, or as little. */
static matrix in_random_units(uint64_t *seed, int n, int bits, double (*dense)[MOST]) {
    int exponent[MOST] = {0};
    triplets t = {0};
    for (int i = 0; i < n; i++) {
        exponent[i] = random_below(seed, 2 * bits + 1) - bits;
    }
    for (int e = 0; e < n * n; e++) {
        if (dense[e / n][e % n] != 0 || e / n == e % n) {
            triplets_add(&t, e / n, e % n,
                         ldexp(dense[e / n][e % n], exponent[e / n] + exponent[e % n]));
        }
    }
    return built_from(&t, n);
}

/* Without new plans there is only one scaling, which may leave the inertia unknown. */
static void units_add_no_zeros_to_a_singular_matrix(caracal_solver *s) {
    uint64_t seed = 5;
    for (int i = 0; i < 200; i++) {
        int type = i % 2 ? CARACAL_FLOAT : CARACAL_DOUBLE;
        bool is_capped = i % 8 >= 6;
        int n = 24 + random_below(&seed, MOST - 24);
        double dense[MOST][MOST];
        random_saddle_point(&seed, n, dense);
        matrix a = in_random_units(&seed, n, i % 2 ? 30 : 100, dense);
        int negative = 0;
        int zero = 0;
        set(s, "ladder", is_capped ? "refine" : "replan");
        if (count_eigenvalues(dense, n, 1e-2, &negative, &zero)) {
            caracal_status status = status_of_factoring_in(s, type, &a);
            CHECK(status == CARACAL_OK || status == CARACAL_SINGULAR);
            CHECK((is_capped && caracal_get_int(s, "zero_eigenvalues") < 0) ||
                  has_inertia(s, negative, zero));
        }
        matrix_free(&a);
    }
}

/* `ground` ties both of its ends. */
static matrix rod(int n, double weight, double ground) {
    triplets t = {0};
    for (int i = 0; i < n; i++) {
        triplets_add(&t, i, i, i == 0 || i == n - 1 ? weight + ground : 2 * weight);
        if (i > 0) {
            add_mirrored(&t, CARACAL_SYMMETRIC, i, i - 1, -weight, 0);
        }
    }
    return built_from(&t, n);
}

/* Dozens of its eigenvalues are below the rounding of a float. */
static void a_long_rod_of_floats_has_no_false_zeros(caracal_solver *s) {
    enum { N = 30000 };
    for (int ground = 0; ground <= 1; ground++) {
        matrix exact = rod(N, 1, ground);
        CHECK(factors_in(s, CARACAL_FLOAT, &exact) && has_inertia(s, 0, !ground));
        CHECK(strcmp(caracal_get_text(s, "precision"), "single") == 0);
        matrix_free(&exact);
    }
    matrix rounded = rod(N, 0.1, 0.17);
    CHECK(factors_in(s, CARACAL_FLOAT, &rounded));
    CHECK(caracal_get_int(s, "zero_eigenvalues") < 0 || has_inertia(s, 0, 0));
    matrix_free(&rounded);
}

/* U' U, where U has 1 on its diagonal and -2 above it. Its least eigenvalue is about 4^-n. */
static void add_doubling_chain(triplets *t, int first, int n, double sign) {
    for (int i = 0; i < n; i++) {
        triplets_add(t, first + i, first + i, sign * (i > 0 ? 5 : 1));
        if (i > 0) {
            add_mirrored(t, CARACAL_SYMMETRIC, first + i, first + i - 1, -2 * sign, 0);
        }
    }
}

/* Alone, beside its negative, and beside a floating rod, which has a true zero. */
static void a_tiny_eigenvalue_of_exact_values_is_no_zero(caracal_solver *s) {
    const int orders[] = {34, 40, 60, 200, 480};
    for (int i = 0; i < 3 * LENGTH(orders); i++) {
        int n = orders[i / 3];
        triplets t = {0};
        add_doubling_chain(&t, 0, n, 1);
        if (i % 3 == 1) {
            add_doubling_chain(&t, n, n, -1);
        }
        for (int node = n + 1; node < 2 * n && i % 3 == 2; node++) {
            triplets_add(&t, node - 1, node - 1, 1);
            triplets_add(&t, node, node, 1);
            add_mirrored(&t, CARACAL_SYMMETRIC, node, node - 1, -1, 0);
        }
        matrix a = built_from(&t, i % 3 ? 2 * n : n);
        CHECK(factors_in(s, i % 2 ? CARACAL_FLOAT : CARACAL_DOUBLE, &a));
        CHECK(caracal_get_int(s, "zero_eigenvalues") < 0 ||
              has_inertia(s, i % 3 == 1 ? n : 0, i % 3 == 2));
        matrix_free(&a);
    }
}

static void earlier_values_do_not_hide_the_inertia(caracal_solver *s) {
    symmetric_case real = case_of(6, 2, BOTH_SIGNS, 0);
    matrix a = symmetric_mesh(1, real);
    CHECK(factors(s, &a));
    for (int i = 0; i < 4; i++) {
        a.values[1] += i % 2 ? -1 : 1;
        CHECK(refactor(s, &a) == CARACAL_OK);
        CHECK(i % 2 ? has_inertia_of(s, real) : has_inertia(s, -1, -1));
        CHECK(solves(s, &a, CARACAL_PLAIN));
    }
    matrix_free(&a);

    /* Complex symmetric values whose imaginary parts vanish are Hermitian too. */
    for (int i = 0; i < 2; i++) {
        set(s, "factorization", i ? "ldl" : "auto");
        a = symmetric_mesh(
            1, (symmetric_case){6, 2, BOTH_SIGNS, CARACAL_COMPLEX_DOUBLE, CARACAL_SYMMETRIC});
        CHECK(factors(s, &a) && has_inertia(s, -1, -1));
        for (int p = 0; p < matrix_entries(&a); p++) {
            a.values[2 * p + 1] = 0;
        }
        CHECK(refactor(s, &a) == CARACAL_OK && has_inertia_of(s, real));
        CHECK(solves(s, &a, CARACAL_PLAIN));
        matrix_free(&a);
    }
}

static void any_allocation_may_fail(caracal_solver *unused) {
    (void)unused;
    /* Rounded doubles are counted under other scales, and exact floats as doubles. */
    for (int i = 0; i < 2; i++) {
        uint64_t seed = 1;
        double dense[MOST][MOST];
        int negative = 0;
        int zeros = i ? 0 : 2;
        matrix a = i ? random_sum(&seed, 12, 10, dense) : floating_grids(2, 5);
        CHECK(!i || count_eigenvalues(dense, 12, 1e-6, &negative, &zeros));
        ledger book = {0};
        caracal_options options = backend_options();
        keep_ledger(&book, &options);
        caracal_solver *s = caracal_create(&options);
        for (long k = 1; has_refused(&book); k++) {
            caracal_status status =
                status_of_factoring_in(s, i ? CARACAL_FLOAT : CARACAL_DOUBLE, &a);
            if (!CHECK(status == CARACAL_OK || status == CARACAL_SINGULAR)) {
                break;
            }
            refuse_from_now(&book, k);
            int64_t zero = caracal_get_int(s, "zero_eigenvalues");
            CHECK(zero == zeros || (zero == -1 && has_refused(&book)));
        }
        caracal_destroy(s);
        CHECK(book.live == 0);
        matrix_free(&a);
    }
}

/* With the check off, multipliers stay small enough for the signs of a plainly regular matrix. */
static void negative_pivots_are_counted_without_a_proof(caracal_solver *s) {
    uint64_t seed = 17;
    int counted = 0;
    set(s, "check", "off");
    CHECK(caracal_get_int(s, "negative_pivots") == -1);
    for (int i = 0; i < 60; i++) {
        int n = 2 + random_below(&seed, MOST - 1);
        double dense[MOST][MOST];
        matrix a = random_sum(&seed, n, n + 4 - random_below(&seed, 6), dense);
        int negative = 0;
        int zero = 0;
        bool is_plain = count_eigenvalues(dense, n, 1e-6, &negative, &zero);
        bool is_lu = i % 10 == 9;
        set(s, "factorization", is_lu ? "lu" : "ldl");
        caracal_status status = status_of_factoring_in(s, CARACAL_DOUBLE, &a);
        int64_t pivots = caracal_get_int(s, "negative_pivots");
        if (is_lu || status != CARACAL_OK || caracal_get_int(s, "replaced_pivots") > 0) {
            CHECK(pivots == -1);
        } else if (is_plain && zero == 0) {
            CHECK(pivots == negative);
            counted++;
        }
        matrix_free(&a);
    }
    CHECK(counted >= 15);
}

int main(void) {
    RUN_ON_BACKENDS(random_matrices_have_the_inertia_of_their_eigenvalues);
    RUN_ON_BACKENDS(a_structurally_singular_matrix_has_its_zeros);
    RUN_ON_BACKENDS(floating_parts_are_counted_as_zeros);
    RUN_ON_BACKENDS(a_singular_matrix_without_small_pivots_has_its_zero);
    RUN_ON_BACKENDS(no_luck_hides_the_zero_of_a_short_chain);
    RUN_ON_BACKENDS(poor_scales_make_no_zeros);
    RUN_ON_BACKENDS(a_dense_product_of_half_the_rank_has_its_zeros);
    RUN_ON_BACKENDS(units_add_no_zeros_to_a_singular_matrix);
    RUN_ON_BACKENDS(a_long_rod_of_floats_has_no_false_zeros);
    RUN_ON_BACKENDS(a_tiny_eigenvalue_of_exact_values_is_no_zero);
    RUN_ON_BACKENDS(earlier_values_do_not_hide_the_inertia);
    RUN_ON_BACKENDS(negative_pivots_are_counted_without_a_proof);
    RUN_ON_BACKENDS(any_allocation_may_fail);
    return check_exit_code();
}
