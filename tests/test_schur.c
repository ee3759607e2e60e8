/* Schur complements against a dense elimination, and which way each was computed. */
#include <complex.h>

#include "../src/schur/schur.h"
#include "backends.h"
#include "ledger.h"
#include "targets.h"

typedef long double complex exact;

/* ---- Problems, which are dense matrices with zeros ---- */

typedef struct problem {
    int n;
    int count;
    int *kept;
    exact *a; /* by rows */
    /* How the library gets it. */
    int type;
    int symmetry;
    bool is_awkward; /* from 1, with 64-bit indices, duplicates and an upper triangle */
} problem;

#define AT(p, i, j) ((p)->a[(size_t)(i) * (p)->n + (j)])

static problem empty_problem(uint64_t *seed, int n, int count) {
    return (problem){.n = n,
                     .count = count,
                     .kept = random_permutation(seed, n),
                     .a = zeroed((size_t)n * n + 1, sizeof(exact))};
}

static void problem_free(problem *p) {
    free(p->kept);
    free(p->a);
}

static exact random_number(uint64_t *seed, int type) {
    double real = random_value(seed);
    return type_is_complex(type) ? real + I * random_value(seed) : real;
}

/* A grid with a dominant diagonal, whose values have that symmetry. */
static problem grid_problem(uint64_t *seed, int side, int count, int type, int symmetry) {
    problem p = empty_problem(seed, side * side, count);
    p.type = type;
    for (int i = 0; i < p.n; i++) {
        const int neighbours[] = {i % side ? i - 1 : -1, i - side};
        AT(&p, i, i) = 6 + random_value(seed);
        for (int k = 0; k < LENGTH(neighbours); k++) {
            if (neighbours[k] >= 0) {
                exact value = random_number(seed, type);
                AT(&p, i, neighbours[k]) = value;
                AT(&p, neighbours[k], i) = symmetry == CARACAL_GENERAL ? random_number(seed, type)
                                           : symmetry == CARACAL_HERMITIAN ? conjl(value)
                                                                           : value;
            }
        }
    }
    return p;
}

static void add_spring(problem *p, int i, int j, double stiffness) {
    AT(p, i, i) += stiffness;
    AT(p, j, j) += stiffness;
    AT(p, i, j) -= stiffness;
    AT(p, j, i) -= stiffness;
}

/* Grids of springs that nothing holds, side by side. */
static problem floating_problem(uint64_t *seed, int side, int grids, int count) {
    problem p = empty_problem(seed, grids * side * side, count);
    for (int i = 0; i < p.n; i++) {
        if (i % side > 0) {
            add_spring(&p, i, i - 1, 2 + random_value(seed));
        }
        if (i % (side * side) >= side) {
            add_spring(&p, i, i - side, 2 + random_value(seed));
        }
    }
    return p;
}

static void keep_first(problem *p) {
    for (int j = 0; j < p->n; j++) {
        p->kept[j] = j;
    }
}

static void put_number(int type, void *values, size_t index, exact value) {
    crl_number_put(type, values, (int64_t)index,
                   crl_number_of((double)creall(value), (double)cimagl(value)));
}

static exact number_at(int type, const void *values, size_t index) {
    crl_number value = crl_number_at(type, values, (int64_t)index);
    return value.re + I * value.im;
}

static void put_index(const problem *p, void *array, int64_t at, int index) {
    if (p->is_awkward) {
        ((int64_t *)array)[at] = index + 1;
    } else {
        ((int32_t *)array)[at] = index;
    }
}

typedef struct given {
    caracal_matrix A;
    caracal_dense values;
    void *kept;
} given;

static given given_of(const problem *p) {
    size_t most = 2 * (size_t)p->n * p->n + 1;
    void *row = zeroed(most, sizeof(int64_t));
    void *col = zeroed(most, sizeof(int64_t));
    void *values = zeroed(most, type_bytes(p->type));
    given g = {.A = caracal_coo(p->n, 0, row, col, values), .kept = zeroed(most, sizeof(int64_t))};
    g.A.type = p->type;
    g.A.symmetry = p->symmetry;
    g.A.base = p->is_awkward;
    g.A.index_type = p->is_awkward ? CARACAL_INT64 : CARACAL_INT32;
    g.A.triangle = p->is_awkward ? CARACAL_UPPER : CARACAL_LOWER;
    int copies = p->is_awkward ? 2 : 1;
    for (int place = 0; place < copies * p->n * p->n; place++) {
        int i = place / p->n % p->n;
        int j = place % p->n;
        if (AT(p, i, j) != 0 && !crl_breaks_triangle(&g.A, i, j)) {
            put_index(p, row, g.A.entries, i);
            put_index(p, col, g.A.entries, j);
            put_number(p->type, values, (size_t)g.A.entries++, AT(p, i, j) / copies);
        }
    }
    for (int j = 0; j < p->count; j++) {
        put_index(p, g.kept, j, p->kept[j]);
    }
    g.values = caracal_columns(p->type, g.A.entries, 1, values);
    return g;
}

static void given_free(given *g) {
    free((void *)g->A.row);
    free((void *)g->A.col);
    free(g->values.values);
    free(g->kept);
}

/* ---- The reference ---- */

/* Eliminates the interior with partial pivoting. Entry (i, j) of S is then at (kept i, kept j). */
static problem eliminated(const problem *p) {
    problem e = *p;
    e.kept = copy_of(p->kept, (size_t)p->n * sizeof(int) + (p->n == 0));
    e.a = copy_of(p->a, ((size_t)p->n * p->n + 1) * sizeof(exact));
    for (int step = p->n - 1; step >= p->count; step--) {
        int pivot = p->kept[step];
        int best = pivot;
        for (int other = p->count; other < step; other++) {
            int row = p->kept[other];
            best = cabsl(AT(&e, row, pivot)) > cabsl(AT(&e, best, pivot)) ? row : best;
        }
        for (int j = 0; j < p->n; j++) {
            exact value = AT(&e, best, j);
            AT(&e, best, j) = AT(&e, pivot, j);
            AT(&e, pivot, j) = value;
        }
        for (int other = 0; other < step; other++) {
            exact factor = AT(&e, p->kept[other], pivot) / AT(&e, pivot, pivot);
            for (int j = 0; factor != 0 && j < p->n; j++) {
                AT(&e, p->kept[other], j) -= factor * AT(&e, pivot, j);
            }
        }
    }
    return e;
}

/* ---- Steps ---- */

enum { BY_FACTORS, BY_SOLVES, EITHER_WAY };

static bool gives(const caracal_schur *c, caracal_status status, caracal_status expected) {
    if (status != expected) {
        printf("  %s: %s\n", caracal_status_name(status), caracal_schur_message(c));
    }
    return status == expected;
}

static bool says(const caracal_schur *c, const char *words) {
    return strstr(caracal_schur_message(c), words) != NULL;
}

static caracal_schur *new_schur(void) {
    caracal_options options = backend_options();
    return caracal_schur_create(&options);
}

static caracal_dense new_columns(int type, int rows, int cols, bool is_by_rows) {
    size_t count = ((size_t)rows + 1) * ((size_t)cols + 1);
    caracal_dense view = caracal_columns(type, rows, cols, zeroed(count, type_bytes(type)));
    view.row_stride = is_by_rows ? cols + 1 : 1;
    view.col_stride = is_by_rows ? 1 : rows + 1;
    return view;
}

static size_t place_in(const caracal_dense *view, int i, int j) {
    return (size_t)(i * view->row_stride + j * view->col_stride);
}

static exact entry_of(const caracal_dense *view, int i, int j) {
    return number_at(view->type, view->values, place_in(view, i, j));
}

/* Fails for NaN too. */
static bool is_near(const problem *p, exact found, exact expected, long double size) {
    return cabsl(found - expected) <= 100 * type_tolerance(p->type) * size;
}

/* For a problem that is not scaled, so that its entries are near 1. */
static void check_against(const problem *reference, const caracal_dense *S) {
    int wrong = 0;
    for (int i = 0; i < reference->count; i++) {
        for (int j = 0; j < reference->count; j++) {
            exact expected = AT(reference, reference->kept[i], reference->kept[j]);
            wrong += !is_near(reference, entry_of(S, i, j), expected, 1 + cabsl(expected));
        }
    }
    CHECK(wrong == 0);
}

/* With b = A x, g must be S x2, and expanding x2 must give x. */
static void check_solves(caracal_schur *c, const problem *p, const problem *reference, int cols) {
    uint64_t seed = 7;
    caracal_dense x = new_columns(p->type, p->n, cols, false);
    caracal_dense b = new_columns(p->type, p->n, cols, p->is_awkward);
    caracal_dense g = new_columns(p->type, p->count, cols, !p->is_awkward);
    caracal_dense x_kept = new_columns(p->type, p->count, cols, p->is_awkward);
    for (int col = 0; col < cols; col++) {
        for (int i = 0; i < p->n; i++) {
            put_number(p->type, x.values, place_in(&x, i, col), random_number(&seed, p->type));
        }
        for (int i = 0; i < p->n; i++) {
            exact sum = 0;
            for (int j = 0; j < p->n; j++) {
                sum += AT(p, i, j) != 0 ? AT(p, i, j) * entry_of(&x, j, col) : 0;
            }
            put_number(p->type, b.values, place_in(&b, i, col), sum);
        }
        for (int j = 0; j < p->count; j++) {
            put_number(p->type, x_kept.values, place_in(&x_kept, j, col),
                       entry_of(&x, p->kept[j], col));
        }
    }
    CHECK(gives(c, caracal_schur_condense(c, &b, &g), CARACAL_OK));
    CHECK(gives(c, caracal_schur_expand(c, &x_kept, &b, &b), CARACAL_OK));
    int wrong = 0;
    for (int col = 0; col < cols; col++) {
        for (int i = 0; i < p->count; i++) {
            exact sum = 0;
            for (int j = 0; j < p->count; j++) {
                sum += AT(reference, p->kept[i], p->kept[j]) * entry_of(&x_kept, j, col);
            }
            wrong += !is_near(p, entry_of(&g, i, col), sum, 10);
        }
        for (int i = 0; i < p->n; i++) {
            wrong += !is_near(p, entry_of(&b, i, col), entry_of(&x, i, col), 10);
        }
    }
    CHECK(wrong == 0);
    free(x.values);
    free(b.values);
    free(g.values);
    free(x_kept.values);
}

static caracal_status analyze(caracal_schur *c, const problem *p) {
    given g = given_of(p);
    caracal_status status = caracal_schur_analyze(c, &g.A, p->count, g.kept);
    given_free(&g);
    return status;
}

static caracal_status factor(caracal_schur *c, const problem *p, const caracal_dense *S) {
    given g = given_of(p);
    caracal_status status = caracal_schur_factor(c, &g.values, S);
    given_free(&g);
    return status;
}

static caracal_status analyze_and_try(caracal_schur *c, const problem *p) {
    caracal_status status = analyze(c, p);
    return status == CARACAL_OK ? factor(c, p, NULL) : status;
}

static bool has_served(const caracal_schur *c, const problem *p, int way) {
    return way == EITHER_WAY ||
           caracal_schur_get(c, "solved_columns") == (way == BY_SOLVES ? p->count : 0);
}

static void check_factoring(caracal_schur *c, const problem *p, int way) {
    problem reference = eliminated(p);
    caracal_dense S = new_columns(p->type, p->count, p->count, p->is_awkward);
    if (CHECK(gives(c, factor(c, p, &S), CARACAL_OK))) {
        CHECK(has_served(c, p, way));
        CHECK(caracal_schur_get(c, "on_gpu") == on_gpu());
        check_against(&reference, &S);
        check_solves(c, p, &reference, 1);
        check_solves(c, p, &reference, CRL_WIDE + 3);
    }
    free(S.values);
    problem_free(&reference);
}

static void check_problem(caracal_schur *c, const problem *p, int way) {
    if (CHECK(gives(c, analyze(c, p), CARACAL_OK))) {
        check_factoring(c, p, way);
    }
}

/* ---- Tests. The solver that RUN_ON_BACKENDS gives them is of no use here. ---- */

static void every_type_and_symmetry_comes_from_the_factors(caracal_solver *s) {
    uint64_t seed = 1;
    caracal_schur *c = new_schur();
    (void)s;
    for (int type = CARACAL_DOUBLE; type <= CARACAL_COMPLEX_FLOAT; type++) {
        for (int symmetry = CARACAL_GENERAL; symmetry <= CARACAL_HERMITIAN; symmetry++) {
            problem p = grid_problem(&seed, 11, 7 + 20 * symmetry, type, symmetry);
            check_problem(c, &p, BY_FACTORS);
            const crl_factors *f = crl_factors_of_solver(c->state.solver);
            CHECK((f->plan.symmetry == CARACAL_GENERAL) == (symmetry == CARACAL_GENERAL));
            p.symmetry = symmetry;
            p.is_awkward = true;
            check_problem(c, &p, BY_FACTORS);
            problem_free(&p);
        }
    }
    caracal_schur_destroy(c);
}

/* The collector is tiled, and that of a symmetric plan has several block columns. */
static void large_complements_come_from_the_factors(caracal_solver *s) {
    static const char *const orderings[] = {"nd", "natural", "colamd"};
    uint64_t seed = 2;
    caracal_schur *c = new_schur();
    (void)s;
    for (int symmetry = CARACAL_GENERAL; symmetry <= CARACAL_HERMITIAN; symmetry++) {
        int type = symmetry == CARACAL_HERMITIAN ? CARACAL_COMPLEX_DOUBLE : CARACAL_DOUBLE;
        problem p = grid_problem(&seed, 21, 170, type, symmetry);
        CHECK(caracal_schur_set(c, "ordering", orderings[symmetry]) == CARACAL_OK);
        check_problem(c, &p, BY_FACTORS);
        problem_free(&p);
    }
    caracal_schur_destroy(c);
}

static void any_number_may_be_kept(caracal_solver *s) {
    static const int counts[] = {0, 1, 24, 25};
    uint64_t seed = 3;
    caracal_schur *c = new_schur();
    (void)s;
    for (int i = 0; i < 2 * LENGTH(counts); i++) {
        problem p = grid_problem(&seed, 5, counts[i / 2], CARACAL_DOUBLE, i % 2);
        check_problem(c, &p, BY_FACTORS);
        problem_free(&p);
    }
    problem none = empty_problem(&seed, 0, 0);
    check_problem(c, &none, BY_FACTORS);
    problem_free(&none);
    caracal_schur_destroy(c);
}

/* One grid has no kept unknown, one kept unknown has no entry, and one has only its row. */
static void the_interior_may_fall_apart(caracal_solver *s) {
    uint64_t seed = 4;
    caracal_schur *c = new_schur();
    problem p = floating_problem(&seed, 6, 3, 40);
    (void)s;
    keep_first(&p);
    AT(&p, p.n - 1, p.n - 1) += 1;
    for (int j = 0; j < p.n; j++) {
        AT(&p, 3, j) = 0;
        AT(&p, j, 3) = 0;
    }
    check_problem(c, &p, BY_FACTORS);
    AT(&p, 3, 50) = 1;
    check_problem(c, &p, BY_FACTORS);
    problem_free(&p);
    caracal_schur_destroy(c);
}

static void a_floating_substructure_has_a_singular_complement(caracal_solver *s) {
    static const char *const factorizations[] = {"auto", "lu", "ldl", "cholesky"};
    uint64_t seed = 5;
    caracal_schur *c = new_schur();
    problem p = floating_problem(&seed, 12, 1, 12);
    (void)s;
    keep_first(&p);
    for (int i = 0; i < LENGTH(factorizations); i++) {
        CHECK(caracal_schur_set(c, "factorization", factorizations[i]) == CARACAL_OK);
        check_problem(c, &p, BY_FACTORS);
    }
    AT(&p, 0, 0) = -100; /* Cholesky asks nothing of the kept unknowns */
    check_factoring(c, &p, BY_FACTORS);
    AT(&p, 77, 77) = -100;
    CHECK(gives(c, factor(c, &p, NULL), CARACAL_NOT_DEFINITE) && says(c, "the interior"));
    CHECK(caracal_schur_get(c, "failed_index") == 77);
    problem_free(&p);
    caracal_schur_destroy(c);
}

static void new_values_need_no_analysis_and_no_memory(caracal_solver *s) {
    uint64_t seed = 6;
    ledger book = {0};
    caracal_options options = backend_options();
    keep_ledger(&book, &options);
    caracal_schur *c = caracal_schur_create(&options);
    problem p = floating_problem(&seed, 9, 1, 9);
    given g = given_of(&p);
    (void)s;
    g.A.values = NULL;
    CHECK(gives(c, caracal_schur_analyze(c, &g.A, p.count, g.kept), CARACAL_OK));
    check_factoring(c, &p, BY_FACTORS);
    long requests = book.requests;
    add_spring(&p, 40, 41, 3);
    check_factoring(c, &p, BY_FACTORS);
    CHECK(book.requests == requests);
    AT(&p, 40, 41) /= 2;
    check_factoring(c, &p, BY_FACTORS);
    p.type = CARACAL_COMPLEX_FLOAT;
    check_factoring(c, &p, BY_FACTORS);
    given_free(&g);
    problem_free(&p);
    caracal_schur_destroy(c);
    CHECK(book.live == 0);
}

static void the_interior_has_its_own_matching(caracal_solver *s) {
    uint64_t seed = 7;
    caracal_schur *c = new_schur();
    problem p = grid_problem(&seed, 10, 15, CARACAL_DOUBLE, CARACAL_GENERAL);
    (void)s;
    for (int step = p.count; step + 1 < p.n; step++) {
        for (int j = 0; j < p.n; j++) {
            exact value = AT(&p, p.kept[step], j);
            AT(&p, p.kept[step], j) = AT(&p, p.kept[step + 1], j);
            AT(&p, p.kept[step + 1], j) = value;
        }
    }
    check_problem(c, &p, BY_FACTORS);
    CHECK(crl_factors_of_solver(c->state.solver)->scaling.is_matched);
    problem_free(&p);
    caracal_schur_destroy(c);
}

/* Scales the rows and the columns of a problem. In its old units, S and an expansion must be as
 * accurate as before. */
static void check_in_units(caracal_schur *c, problem *p, const double *of_row, const double *of_col,
                           int way) {
    problem reference = eliminated(p);
    caracal_dense S = new_columns(p->type, p->count, p->count, false);
    caracal_dense b = new_columns(p->type, p->n, 1, false);
    caracal_dense x_kept = new_columns(p->type, p->count, 1, false);
    for (int i = 0; i < p->n; i++) {
        exact sum = 0;
        for (int j = 0; j < p->n; j++) {
            sum += AT(p, i, j);
            AT(p, i, j) *= of_row[i] * of_col[j];
        }
        put_number(p->type, b.values, (size_t)i, sum * of_row[i]);
    }
    CHECK(gives(c, analyze(c, p), CARACAL_OK));
    CHECK(gives(c, factor(c, p, &S), CARACAL_OK) && has_served(c, p, way));
    for (int i = 0; i < p->count; i++) {
        put_number(p->type, x_kept.values, (size_t)i, 1 / of_col[p->kept[i]]);
        for (int j = 0; j < p->count; j++) {
            exact value = entry_of(&S, i, j) / of_row[p->kept[i]] / of_col[p->kept[j]];
            put_number(p->type, S.values, place_in(&S, i, j), value);
        }
    }
    check_against(&reference, &S);
    CHECK(gives(c, caracal_schur_expand(c, &x_kept, &b, &b), CARACAL_OK));
    int wrong = 0;
    for (int i = 0; i < p->n; i++) {
        wrong += !is_near(p, entry_of(&b, i, 0) * of_col[i], 1, 1);
    }
    CHECK(wrong == 0);
    free(S.values);
    free(b.values);
    free(x_kept.values);
    problem_free(&reference);
}

static void check_scaled(caracal_schur *c, int type, int symmetry, int most_exponent, int way) {
    uint64_t seed = 8;
    problem p = grid_problem(&seed, 10, 20, type, symmetry);
    double scale[2][100] = {{0}};
    for (int i = 0; i < p.n; i++) {
        scale[0][i] = ldexp(1, random_below(&seed, 2 * most_exponent) - most_exponent);
        scale[1][i] = ldexp(1, random_below(&seed, 2 * most_exponent) - most_exponent);
        scale[1][i] = symmetry == CARACAL_GENERAL ? scale[1][i] : scale[0][i];
    }
    check_in_units(c, &p, scale[0], scale[1], way);
    problem_free(&p);
}

static void units_do_not_matter(caracal_solver *s) {
    caracal_schur *c = new_schur();
    (void)s;
    for (int symmetry = CARACAL_GENERAL; symmetry <= CARACAL_SYMMETRIC; symmetry++) {
        check_scaled(c, CARACAL_DOUBLE, symmetry, 20, BY_FACTORS);
        check_scaled(c, CARACAL_DOUBLE, symmetry, 150, EITHER_WAY);
        check_scaled(c, CARACAL_FLOAT, symmetry, 5, BY_FACTORS);
        check_scaled(c, CARACAL_FLOAT, symmetry, 20, EITHER_WAY);
    }
    caracal_schur_destroy(c);
}

/* Unknown 0 is kept, and has units of its own. With `is_one_way`, unknown 1 drives it and it drives
 * unknown 2, which the trial's loads cannot show to be a leak. */
static void check_kept_units(caracal_schur *c, int type, int of_row, int of_col, bool is_one_way) {
    uint64_t seed = 13;
    problem p = grid_problem(&seed, 2, 1, type, CARACAL_GENERAL);
    const double scale[2][4] = {{ldexp(1, of_row), 1, 1, 1}, {ldexp(1, of_col), 1, 1, 1}};
    keep_first(&p);
    if (is_one_way) {
        AT(&p, 1, 0) = 0;
        AT(&p, 0, 2) = 0;
        AT(&p, 3, 2) = 0;
    }
    check_in_units(c, &p, scale[0], scale[1], EITHER_WAY);
    problem_free(&p);
}

static void the_kept_unknowns_may_have_any_units(caracal_solver *s) {
    caracal_schur *c = new_schur();
    (void)s;
    for (int is_one_way = 0; is_one_way < 2; is_one_way++) {
        check_kept_units(c, CARACAL_DOUBLE, 275, 275, is_one_way);
        check_kept_units(c, CARACAL_DOUBLE, 800, -650, is_one_way);
        check_kept_units(c, CARACAL_COMPLEX_DOUBLE, -800, 600, is_one_way);
        check_kept_units(c, CARACAL_FLOAT, 50, 50, is_one_way);
        check_kept_units(c, CARACAL_COMPLEX_FLOAT, 77, -102, is_one_way);
    }
    caracal_schur_destroy(c);
}

/* The first pivot is zero, and its partner comes last. */
static void delayed_pivots_keep_the_collector(caracal_solver *s) {
    uint64_t seed = 9;
    caracal_schur *c = new_schur();
    problem p = grid_problem(&seed, 14, 40, CARACAL_DOUBLE, CARACAL_SYMMETRIC);
    (void)s;
    keep_first(&p);
    AT(&p, p.count, p.count) = 0;
    for (int i = p.count + 1; i < p.n; i++) {
        AT(&p, i, p.count) = 0;
        AT(&p, p.count, i) = 0;
    }
    AT(&p, p.n - 1, p.count) = 1;
    AT(&p, p.count, p.n - 1) = 1;
    CHECK(caracal_schur_set(c, "ordering", "natural") == CARACAL_OK);
    for (int is_lu = 0; is_lu <= 1; is_lu++) {
        CHECK(caracal_schur_set(c, "factorization", is_lu ? "lu" : "ldl") == CARACAL_OK);
        check_problem(c, &p, BY_FACTORS);
        /* A GPU's larger fronts may hold the two together. */
        CHECK(caracal_schur_get(c, "delayed_pivots") > 0 || caracal_schur_get(c, "on_gpu") == 1);
    }
    problem_free(&p);
    caracal_schur_destroy(c);
}

static void only_a_spread_plan_solves_for_each_column(caracal_solver *s) {
    uint64_t seed = 16;
    caracal_schur *c = new_schur();
    problem p = grid_problem(&seed, 14, 40, CARACAL_COMPLEX_DOUBLE, CARACAL_GENERAL);
    (void)s;
    CHECK(caracal_schur_set(c, "precision", "mixed") == CARACAL_OK);
    CHECK(caracal_schur_set(c, "check", "off") == CARACAL_OK);
    CHECK(caracal_schur_set(c, "asynchronous", "on") == CARACAL_OK);
    check_problem(c, &p, BY_FACTORS);
    CHECK(caracal_schur_set(c, "devices", "0,0") == CARACAL_OK);
    check_problem(c, &p, BY_SOLVES);
    problem_free(&p);
    caracal_schur_destroy(c);
}

typedef struct sabotage {
    caracal_schur *c;
    bool is_armed;
} sabotage;

/* Spoils the sixth digit of one entry of W, between the factorization and the trial. */
static int spoil_the_update(void *context, const char *stage, double fraction) {
    sabotage *plot = context;
    (void)fraction;
    if (plot->is_armed && strcmp(stage, "solving") == 0) {
        crl_context *ctx = &plot->c->context;
        const crl_factors *f = crl_factors_of_solver(plot->c->state.solver);
        double *entry = (double *)f->shard.resident.values.store +
                        crl_collector_of(&plot->c->state.host, f)->update;
        double value = 0;
        crl_memcpy(ctx, &value, entry, sizeof value);
        value *= 1 + 1e-6;
        crl_memcpy(ctx, entry, &value, sizeof value);
        plot->is_armed = false;
    }
    return 0;
}

/* Neither a huge A22 nor the units of the spoiled entry's unknown may hide it. */
static void a_wrong_update_is_noticed(caracal_solver *s) {
    uint64_t seed = 10;
    sabotage plot = {0};
    caracal_options options = backend_options();
    options.monitor = (caracal_monitor){NULL, spoil_the_update, &plot};
    plot.c = caracal_schur_create(&options);
    problem p = grid_problem(&seed, 8, 10, CARACAL_DOUBLE, CARACAL_GENERAL);
    caracal_dense S = new_columns(p.type, p.count, p.count, false);
    (void)s;
    for (int j = 0; j < p.n; j++) {
        AT(&p, j, p.kept[0]) *= 1e-12;
    }
    AT(&p, p.kept[0], p.kept[0]) = 1e20;
    CHECK(gives(plot.c, analyze(plot.c, &p), CARACAL_OK));
    plot.is_armed = true;
    CHECK(gives(plot.c, factor(plot.c, &p, &S), CARACAL_OK) && has_served(plot.c, &p, BY_SOLVES));
    CHECK(gives(plot.c, factor(plot.c, &p, &S), CARACAL_OK) && has_served(plot.c, &p, BY_FACTORS));
    free(S.values);
    problem_free(&p);
    caracal_schur_destroy(plot.c);
}

static void a_singular_interior_gets_its_status(caracal_solver *s) {
    uint64_t seed = 11;
    caracal_schur *c = new_schur();
    (void)s;
    for (int variant = 0; variant < 8; variant++) {
        /* Each grid has a kept neighbour, but no spring ties the second to it. A is regular. */
        problem p = floating_problem(&seed, variant & 4 ? 9 : 2, 2, 1);
        p.type = variant & 1 ? CARACAL_FLOAT : CARACAL_DOUBLE;
        keep_first(&p);
        AT(&p, 0, p.n - 1) = 1;
        AT(&p, p.n - 1, 0) = variant & 2 ? 1 : 2;
        CHECK(gives(c, analyze_and_try(c, &p), CARACAL_SINGULAR) && says(c, "the interior"));
        double index = caracal_schur_get(c, "failed_index");
        CHECK(index == -1 || 2 * index >= p.n);
        CHECK(caracal_schur_condense(c, NULL, NULL) == CARACAL_OUT_OF_ORDER);
        AT(&p, p.n - 1, p.n - 1) += 4;
        check_factoring(c, &p, EITHER_WAY);
        problem_free(&p);
    }
    caracal_schur_destroy(c);
}

/* A multiplier that constrains only a kept unknown. */
static void a_structurally_singular_interior_is_named(caracal_solver *s) {
    uint64_t seed = 12;
    caracal_schur *c = new_schur();
    problem p = grid_problem(&seed, 6, 5, CARACAL_DOUBLE, CARACAL_SYMMETRIC);
    (void)s;
    keep_first(&p);
    for (int j = 0; j < p.n; j++) {
        AT(&p, 20, j) = j == 2;
        AT(&p, j, 20) = j == 2;
    }
    p.is_awkward = true;
    CHECK(gives(c, analyze(c, &p), CARACAL_STRUCTURALLY_SINGULAR) && says(c, "the interior"));
    CHECK(says(c, "row 21") && caracal_schur_get(c, "failed_index") == 21);
    problem_free(&p);
    caracal_schur_destroy(c);
}

static void mistakes_are_refused(caracal_solver *s) {
    uint64_t seed = 13;
    caracal_schur *c = new_schur();
    problem p = grid_problem(&seed, 4, 3, CARACAL_DOUBLE, CARACAL_GENERAL);
    keep_first(&p);
    given g = given_of(&p);
    caracal_dense b = new_columns(p.type, p.n, 1, false);
    caracal_dense small = new_columns(p.type, p.count, 1, false);
    (void)s;
    CHECK(gives(c, caracal_schur_factor(c, &g.values, NULL), CARACAL_OUT_OF_ORDER));
    CHECK(gives(c, caracal_schur_analyze(c, &g.A, 17, g.kept), CARACAL_INVALID_INPUT));
    CHECK(gives(c, caracal_schur_analyze(c, &g.A, -1, g.kept), CARACAL_INVALID_INPUT));
    CHECK(gives(c, caracal_schur_analyze(c, &g.A, 1, NULL), CARACAL_INVALID_INPUT));
    CHECK(gives(c, caracal_schur_analyze(c, NULL, 0, NULL), CARACAL_INVALID_INPUT));
    CHECK(gives(c, caracal_schur_analyze(c, &g.A, 2, (int[]){1, 16}), CARACAL_INVALID_INPUT));
    CHECK(says(c, "item 1 of kept is 16"));
    CHECK(gives(c, caracal_schur_analyze(c, &g.A, 3, (int[]){5, 1, 5}), CARACAL_INVALID_INPUT));
    CHECK(says(c, "items 0 and 2") && caracal_schur_get(c, "failed_index") == 5);
    CHECK(gives(c, caracal_schur_set(c, "ordering", "best"), CARACAL_INVALID_INPUT));

    CHECK(gives(c, analyze(c, &p), CARACAL_OK));
    CHECK(gives(c, caracal_schur_condense(c, &b, &small), CARACAL_OUT_OF_ORDER));
    CHECK(gives(c, factor(c, &p, &small), CARACAL_INVALID_INPUT) && says(c, "must be 3 x 3"));
    CHECK(gives(c, factor(c, &p, NULL), CARACAL_OK));
    CHECK(gives(c, caracal_schur_condense(c, &b, &b), CARACAL_INVALID_INPUT));
    CHECK(gives(c, caracal_schur_expand(c, &small, &small, &b), CARACAL_INVALID_INPUT));
    ((double *)small.values)[1] = NAN;
    CHECK(gives(c, caracal_schur_expand(c, &small, &b, &b), CARACAL_NOT_FINITE));
    ((double *)b.values)[2] = INFINITY;
    CHECK(gives(c, caracal_schur_condense(c, &b, &small), CARACAL_NOT_FINITE) && says(c, "row 2"));
    small.type = CARACAL_FLOAT;
    CHECK(gives(c, caracal_schur_condense(c, &b, &small), CARACAL_INVALID_INPUT));
    AT(&p, 1, 2) = NAN;
    CHECK(gives(c, factor(c, &p, NULL), CARACAL_NOT_FINITE));
    AT(&p, 1, 2) = 1;
    check_factoring(c, &p, BY_FACTORS);
    CHECK(isnan(caracal_schur_get(c, "nothing")));
    CHECK(caracal_schur_factor(NULL, NULL, NULL) == CARACAL_OUT_OF_MEMORY);
    free(b.values);
    free(small.values);
    given_free(&g);
    problem_free(&p);
    caracal_schur_destroy(c);
}

static caracal_status use_every_call(caracal_schur *c, const given *g, const caracal_dense *S,
                                     const caracal_dense *b) {
    CRL_TRY(caracal_schur_analyze(c, &g->A, S->rows, g->kept));
    CRL_TRY(caracal_schur_factor(c, &g->values, S));
    CRL_TRY(caracal_schur_condense(c, b, S));
    return caracal_schur_expand(c, S, b, b);
}

static void any_allocation_may_fail(caracal_solver *s) {
    uint64_t seed = 14;
    problem p = grid_problem(&seed, 5, 4, CARACAL_DOUBLE, CARACAL_GENERAL);
    p.is_awkward = true;
    given g = given_of(&p);
    caracal_dense S = new_columns(p.type, p.count, p.count, false);
    caracal_dense b = new_columns(p.type, p.n, p.count, false);
    (void)s;
    bool has_failed = true;
    for (long k = 1; has_failed; k++) {
        ledger book = {0};
        caracal_options options = backend_options();
        keep_ledger(&book, &options);
        refuse_from_now(&book, k);
        caracal_schur *c = caracal_schur_create(&options);
        caracal_status status = use_every_call(c, &g, &S, &b);
        has_failed = has_refused(&book);
        CHECK(status == CARACAL_OK || (has_failed && gives(c, status, CARACAL_OUT_OF_MEMORY)));
        if (c && has_failed) {
            CHECK(gives(c, use_every_call(c, &g, &S, &b), CARACAL_OK));
        }
        caracal_schur_destroy(c);
        CHECK(book.live == 0);
    }
    free(S.values);
    free(b.values);
    given_free(&g);
    problem_free(&p);
}

/* With a tiny target, small matrices get many coarse blocks, which reuse the store. */
static void a_gpus_plan_leaves_the_update_in_place(void) {
    uint64_t seed = 15;
    current_backend = CARACAL_BACKEND_CPU;
    caracal_schur *c = new_schur();
    c->context.setup.hooks.target = tiny_target;
    c->context.setup.hooks.has_gpu_fronts = 1;
    for (int round = 0; round < 6; round++) {
        problem p = grid_problem(&seed, 18, 3 + 30 * round, CARACAL_DOUBLE, round % 2);
        check_problem(c, &p, BY_FACTORS);
        problem_free(&p);
    }
    caracal_schur_destroy(c);
}

int main(void) {
    RUN_ON_BACKENDS(every_type_and_symmetry_comes_from_the_factors);
    RUN_ON_BACKENDS(large_complements_come_from_the_factors);
    RUN_ON_BACKENDS(any_number_may_be_kept);
    RUN_ON_BACKENDS(the_interior_may_fall_apart);
    RUN_ON_BACKENDS(a_floating_substructure_has_a_singular_complement);
    RUN_ON_BACKENDS(new_values_need_no_analysis_and_no_memory);
    RUN_ON_BACKENDS(the_interior_has_its_own_matching);
    RUN_ON_BACKENDS(units_do_not_matter);
    RUN_ON_BACKENDS(the_kept_unknowns_may_have_any_units);
    RUN_ON_BACKENDS(delayed_pivots_keep_the_collector);
    RUN_ON_BACKENDS(only_a_spread_plan_solves_for_each_column);
    RUN_ON_BACKENDS(a_wrong_update_is_noticed);
    RUN_ON_BACKENDS(a_singular_interior_gets_its_status);
    RUN_ON_BACKENDS(a_structurally_singular_interior_is_named);
    RUN_ON_BACKENDS(mistakes_are_refused);
    RUN_ON_BACKENDS(any_allocation_may_fail);
    RUN(a_gpus_plan_leaves_the_update_in_place);
    return check_exit_code();
}
