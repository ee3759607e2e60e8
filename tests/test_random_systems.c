/* Seeded random systems, types and options, against dense LU with partial pivoting.
 * CARACAL_SLOW_TESTS runs twenty times as many. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backends.h"
#include "dense_reference.h"

static double relative_distance(const tableau *t, const matrix *a, const double *x) {
    double distance = 0;
    double norm = 0;
    for (int i = 0; i < t->n; i++) {
        number reference = row_of(t, i)[t->width - 1];
        distance = fmax(distance, cabs(number_at(a, x, i) - reference));
        norm = fmax(norm, cabs(reference));
    }
    return distance / norm;
}

/* ---- One trial ---- */

typedef struct trial {
    matrix a;
    double *b;
    int type;
    int op;
    diagonal kind;
    const char *ordering;
    const char *matching;
    bool analyze_with_values;
} trial;

static trial draw_trial(uint64_t seed) {
    static const char *const orderings[] = {"auto", "amd", "colamd", "nd", "natural"};
    static const char *const matchings[] = {"auto", "auto", "on", "off"};
    static const int largest_orders[] = {4, 40, 40, 160};
    trial t;
    seed *= 0x9E3779B97F4A7C15U;
    t.type = random_below(&seed, 4);
    t.op = random_below(&seed, 3);
    t.ordering = orderings[random_below(&seed, LENGTH(orderings))];
    t.matching = matchings[random_below(&seed, LENGTH(matchings))];
    t.analyze_with_values = random_below(&seed, 4) > 0;
    int largest_order = largest_orders[random_below(&seed, LENGTH(largest_orders))];
    int n = 1 + random_below(&seed, largest_order);
    int per_row = random_below(&seed, 8);
    t.kind = (diagonal)random_below(&seed, 3);
    t.a = random_matrix(&seed, n, per_row, t.kind, type_is_complex(t.type));
    t.b = random_values(&seed, n * matrix_width(&t.a));
    return t;
}

static caracal_status solve_trial(caracal_solver *s, const trial *t, double *x) {
    const matrix *a = &t->a;
    size_t reals = a->rows * matrix_width(a);
    void *values = converted(t->type, a->values, matrix_entries(a) * matrix_width(a));
    void *vector = converted(t->type, t->b, reals);
    caracal_matrix A = matrix_view(a);
    A.type = t->type;
    A.values = t->analyze_with_values ? values : NULL;
    caracal_dense V = caracal_columns(t->type, matrix_entries(a), 1, values);
    caracal_dense X = caracal_columns(t->type, a->rows, 1, vector);
    CHECK(caracal_set(s, "ordering", t->ordering) == CARACAL_OK);
    CHECK(caracal_set(s, "matching", t->matching) == CARACAL_OK);
    caracal_status status = caracal_analyze(s, &A);
    status = status < 0 ? status : caracal_factor_view(s, &V);
    status = status < 0 ? status : caracal_solve_view(s, t->op, &X, &X);
    for (size_t i = 0; i < reals; i++) {
        x[i] = real_at(t->type, vector, i);
    }
    free(values);
    free(vector);
    return status;
}

/* Success must always be true. A well-conditioned system must also succeed, unless it is denied a
 * matching that it needs. */
static bool run_trial(caracal_solver *s, int seed) {
    trial t = draw_trial(seed);
    double tolerance = type_tolerance(t.type);
    double *x = zeroed(t.a.rows, 2 * sizeof *x);
    tableau reference = tableau_of(&t.a, t.op, t.b);
    double condition = eliminate(&reference);
    bool lacks_matching = t.kind != DIAGONAL_DOMINANT && strcmp(t.matching, "off") == 0;
    bool is_easy = condition * tolerance < 1e-2;
    caracal_status status = solve_trial(s, &t, x);
    bool ok = CHECK(!is_easy || lacks_matching || is_status(s, status, CARACAL_OK));
    if (status == CARACAL_OK) {
        ok &= CHECK(matrix_backward_error(&t.a, t.op, t.b, x) <= tolerance);
        ok &=
            CHECK(!is_easy || relative_distance(&reference, &t.a, x) <= 4 * condition * tolerance);
    }
    if (!ok) {
        printf("  seed %d: n %d, type %d, op %d, ordering %s, matching %s, condition %.1e\n", seed,
               t.a.rows, t.type, t.op, t.ordering, t.matching, condition);
    }
    free(reference.at);
    free(x);
    free(t.b);
    matrix_free(&t.a);
    return is_easy;
}

static void random_systems_agree_with_dense_lu(caracal_solver *s) {
    int trials = (on_gpu() ? 100 : 1000) * (getenv("CARACAL_SLOW_TESTS") ? 20 : 1);
    int easy = 0;
    for (int seed = 1; seed <= trials; seed++) {
        easy += run_trial(s, seed);
    }
    CHECK(easy > trials / 2);
}

int main(void) {
    RUN_ON_BACKENDS(random_systems_agree_with_dense_lu);
    return check_exit_code();
}
