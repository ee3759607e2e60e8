/* Matrices that need the steps of the accuracy ladder, and what the tests of them share. */
#ifndef LADDER_CASES_H
#define LADDER_CASES_H

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../src/calls/solver.h"
#include "backends.h"

/* ---- Steps ---- */

static inline void set(caracal_solver *s, const char *option, const char *value) {
    CHECK(is_status(s, caracal_set(s, option, value), CARACAL_OK));
}

static inline void keep_the_given_order(caracal_solver *s) {
    set(s, "ordering", "natural");
    set(s, "matching", "off");
}

static inline bool took(const caracal_solver *s, const char *step) {
    return strstr(caracal_get_text(s, "ladder_steps"), step) != NULL;
}

static inline bool is_matched(const caracal_solver *s) {
    return strcmp(caracal_get_text(s, "matching"), "on") == 0;
}

/* The caller frees its values. */
static inline caracal_dense values_in(int type, const matrix *a) {
    int entries = matrix_entries(a);
    return caracal_columns(type, entries, 1, converted(type, a->values, entries * matrix_width(a)));
}

static inline caracal_status status_of_factoring_in(caracal_solver *s, int type, const matrix *a) {
    caracal_dense values = values_in(type, a);
    caracal_matrix A = matrix_view(a);
    A.type = type;
    A.values = values.values;
    caracal_status status = analyze_and_factor(s, &A, values.rows);
    free(values.values);
    return status;
}

static inline bool factors_in(caracal_solver *s, int type, const matrix *a) {
    return is_status(s, status_of_factoring_in(s, type, a), CARACAL_OK);
}

/* What a replayed graph does: new values reach the executor, and the host knows nothing of it. */
static inline void stage_unseen(caracal_solver *s, int type, const matrix *a) {
    caracal_dense values = values_in(type, a);
    crl_outcome outcome;
    CHECK(crl_stage_values(&s->context, &s->factors, &values) == CARACAL_OK);
    CHECK(crl_read_outcome(&s->context, &s->factors, &outcome) == CARACAL_OK);
    free(values.values);
}

static inline void factor_unseen(caracal_solver *s, const matrix *a) {
    stage_unseen(s, CARACAL_DOUBLE, a);
    s->context.executor->factor(s->context.executor_state, NULL, HUGE_VAL);
}

/* Solves in place for random right-hand sides, stored by rows, and returns the largest error. */
static inline double error_in_place(caracal_solver *s, int type, const matrix *a, int op,
                                    int columns) {
    uint64_t seed = 7;
    size_t width = matrix_width(a);
    size_t reals = a->rows * width;
    double *all_b = random_values(&seed, reals * columns);
    double *b = zeroed(2 * reals, sizeof *b);
    double *x = b + reals;
    caracal_dense X = caracal_columns(type, a->rows, columns, NULL);
    X.values = converted(type, all_b, reals * columns);
    X.row_stride = columns;
    X.col_stride = 1;
    double worst = is_status(s, caracal_solve_view(s, op, &X, &X), CARACAL_OK) ? 0 : NAN;
    for (int c = 0; c < columns; c++) {
        for (size_t i = 0; i < reals; i++) {
            size_t at = (i / width * columns + c) * width + i % width;
            b[i] = all_b[at];
            x[i] = real_at(type, X.values, at);
        }
        worst = crl_larger_error(worst, matrix_backward_error(a, op, b, x));
    }
    free(X.values);
    free(b);
    free(all_b);
    return worst;
}

static inline bool solves_every_way(caracal_solver *s, int type, const matrix *a,
                                    double tolerance) {
    const int widths[] = {1, 33};
    bool ok = true;
    for (int i = 0; i < 3 * LENGTH(widths); i++) {
        double error = error_in_place(s, type, a, i % 3, widths[i / 3]);
        if (!(error <= tolerance)) {
            printf("  type %d, op %d, %d columns: error %.1e\n", type, i % 3, widths[i / 3], error);
            ok = false;
        }
    }
    return ok;
}

/* ---- Matrices ---- */

/* Dense and well conditioned, but its first columns are zero as far as a pivot is looked for. */
static inline matrix with_zero_pivots(int zeros, bool is_complex, uint64_t seed) {
    enum { N = 5 * CRL_BLOCK };
    triplets t = {.is_complex = is_complex};
    for (int i = 0; i < N; i++) {
        for (int j = 0; j < N; j++) {
            bool is_zero = j < zeros && i < CRL_ROUND_UP(zeros, CRL_BLOCK);
            bool is_exchanged = i < zeros || i >= N - zeros;
            double large = j == (is_exchanged ? N - 1 - i : i);
            double re = large + random_value(&seed) / 64;
            double im = random_value(&seed) / 64;
            triplets_add_complex(&t, i, j, is_zero ? 0 : re, is_zero ? 0 : im);
        }
    }
    return built_from(&t, N);
}

/* Block lower triangular, with its rows and columns shuffled. Its diagonal blocks are dense, of up
 * to `small` rows, but for `large` rings of 40 rows that lie evenly among them. */
static inline matrix reducible(uint64_t seed, int n, int small, int large, bool is_complex) {
    enum { LARGE = 40, COUPLINGS = 3 };
    triplets t = {.is_complex = is_complex};
    int *row = random_permutation(&seed, n);
    int *col = random_permutation(&seed, n);
    for (int first = 0, rings = 0; first < n;) {
        bool is_large = rings < large && first >= (rings + 1) * n / (large + 2);
        int order = is_large ? LARGE : 1 + random_below(&seed, small);
        order = CRL_MIN(order, n - first);
        for (int i = first; i < first + order; i++) {
            for (int k = 0; k < (is_large ? 2 : order) + (first > 0 ? COUPLINGS : 0); k++) {
                bool is_within = k < (is_large ? 2 : order);
                int j = is_within ? first + (i - first + k) % order : random_below(&seed, first);
                double re = random_value(&seed) + (j == i ? 3 + small : 0);
                triplets_add_complex(&t, row[i], col[j], re, random_value(&seed));
            }
        }
        rings += is_large;
        first += order;
    }
    free(row);
    free(col);
    return built_from(&t, n);
}

/* A solver for the test's backend, with an analysis that was made for the CPU. A GPU by itself
 * would leave a small matrix whole. */
static inline caracal_solver *analyzed_by_blocks(const matrix *a) {
    caracal_options options = {.backend = CARACAL_BACKEND_CPU};
    caracal_solver *on_cpu = caracal_create(&options);
    caracal_matrix A = matrix_view(a);
    CHECK(caracal_analyze(on_cpu, &A) == CARACAL_OK && caracal_get_int(on_cpu, "blocks") > 1);
    options = backend_options();
    caracal_solver *s = caracal_clone(on_cpu, &options);
    caracal_destroy(on_cpu);
    return s;
}

/* Each row has entries in its own column and the next two, around a ring. */
static inline matrix ring(int n, bool is_complex, double own, double next, double after) {
    triplets t = {.is_complex = is_complex};
    for (int i = 0; i < n; i++) {
        triplets_add_complex(&t, i, i, own, own / 2);
        triplets_add_complex(&t, i, (i + 1) % n, next, -next / 4);
        triplets_add_complex(&t, i, (i + 2) % n, after, after);
    }
    return built_from(&t, n);
}

/* With its diagonal as the pivots, this one's factors grow until they overflow. */
static inline matrix hard_ring(bool is_complex) {
    return ring(1500, is_complex, 0.125, 1, 0.25);
}

static inline matrix easy_ring(bool is_complex) {
    return ring(1500, is_complex, 1, 0.25, 0.125);
}

#endif
