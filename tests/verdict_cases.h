/* Systems on which a status can lie, and a way to solve one real system in every form. */
#ifndef VERDICT_CASES_H
#define VERDICT_CASES_H

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "backends.h"

/* How a system is put to the solver. Complex types get it times 1 + i, which rounds nothing. */
typedef struct form {
    int type;
    int op;
    int columns; /* copies of b */
} form;

enum { FORMS = 12 };

/* Every type with every operation, and each of them with one column and with a block. */
static inline form form_number(int index) {
    form f = {index % 4, index / 4 % 3, (index + index / 4) % 2 ? 5 : 1};
    return f;
}

static inline bool is_single(form f) {
    return f.type == CARACAL_FLOAT || f.type == CARACAL_COMPLEX_FLOAT;
}

/* The matrix A with op(A) = m. Its pattern depends on m's alone. */
static inline matrix stored_for(form f, const matrix *m) {
    triplets t = {.is_complex = type_is_complex(f.type)};
    bool is_plain = f.op == CARACAL_PLAIN;
    for (int i = 0; i < m->rows; i++) {
        for (int e = m->row_start[i]; e < m->row_start[i + 1]; e++) {
            double im = f.op == CARACAL_CONJUGATE_TRANSPOSE ? -m->values[e] : m->values[e];
            triplets_add_complex(&t, is_plain ? i : m->col[e], is_plain ? m->col[e] : i,
                                 m->values[e], im);
        }
    }
    return built_from(&t, m->rows);
}

static inline caracal_status factor_as(caracal_solver *s, form f, const matrix *m, bool analyzes) {
    matrix a = stored_for(f, m);
    int entries = matrix_entries(&a);
    caracal_matrix A = matrix_view(&a);
    caracal_dense values = caracal_columns(f.type, entries, 1, NULL);
    values.values = converted(f.type, a.values, entries * matrix_width(&a));
    A.type = f.type;
    A.values = values.values;
    caracal_status status = analyzes ? caracal_analyze(s, &A) : CARACAL_OK;
    status = status < 0 ? status : caracal_factor_view(s, &values);
    caracal_status awaited = caracal_wait(s);
    free(values.values);
    matrix_free(&a);
    return status == CARACAL_OK ? awaited : status;
}

/* Solves in place, and gives the real part of the last column. x may be b. */
static inline caracal_status solve_as(caracal_solver *s, form f, int n, const double *b,
                                      double *x) {
    size_t width = type_is_complex(f.type) ? 2 : 1;
    size_t reals = n * width;
    caracal_dense X = caracal_columns(f.type, n, f.columns, NULL);
    X.values = zeroed(reals * f.columns, sizeof(double));
    for (size_t i = 0; i < reals * f.columns; i++) {
        set_real_at(f.type, X.values, i, b[i % reals / width]);
    }
    caracal_status status = caracal_solve_view(s, f.op, &X, &X);
    caracal_status awaited = caracal_wait(s);
    for (int i = 0; i < n; i++) {
        x[i] = real_at(f.type, X.values, (f.columns - 1) * reals + i * width);
    }
    free(X.values);
    return status == CARACAL_OK ? awaited : status;
}

static inline caracal_status solve_anew(caracal_solver *s, form f, const matrix *m, const double *b,
                                        double *x) {
    caracal_status status = factor_as(s, f, m, true);
    return status < 0 ? status : solve_as(s, f, m->rows, b, x);
}

static inline double largest_of(const double *x, int n) {
    double largest = 0;
    for (int i = 0; i < n; i++) {
        largest = fabs(x[i]) <= largest ? largest : fabs(x[i]);
    }
    return isnan(largest) ? HUGE_VAL : largest;
}

static inline double error_of(const double *x, const double *right, int n) {
    double error = 0;
    for (int i = 0; i < n; i++) {
        error = isnan(x[i]) ? HUGE_VAL : fmax(error, fabs(x[i] - right[i]));
    }
    return error / largest_of(right, n);
}

static inline double *filled(int n, double value) {
    double *vector = zeroed(n, sizeof *vector);
    for (int i = 0; i < n; i++) {
        vector[i] = value;
    }
    return vector;
}

/* From 1 to 10 to the decades, evenly in the exponent. */
static inline double drawn_size(uint64_t *seed, double decades) {
    return pow(10, decades * (1 + random_value(seed)) / 2);
}

/* ---- Networks ---- */

static inline void add_conductance(triplets *t, int i, int j, double conductance) {
    triplets_add(t, i, i, conductance);
    triplets_add(t, j, j, conductance);
    triplets_add(t, i, j, -conductance);
    triplets_add(t, j, i, -conductance);
}

static inline void add_arc(triplets *t, int from, int to, double rate) {
    triplets_add(t, from, from, rate);
    triplets_add(t, from, to, -rate);
}

/* The first node has a loss, which holds the chain unless it is zero. */
static inline void add_birth_and_death(triplets *t, int nodes, double birth, double death,
                                       double first_loss) {
    for (int node = 1; node < nodes; node++) {
        add_arc(t, node - 1, node, birth);
        add_arc(t, node, node - 1, death);
    }
    triplets_add(t, 0, 0, first_loss);
}

static inline matrix birth_and_death(int nodes, double birth, double death, double first_loss) {
    triplets t = {0};
    add_birth_and_death(&t, nodes, birth, death, first_loss);
    return built_from(&t, nodes);
}

static inline void add_voltage_source(triplets *t, int source, int plus, int minus) {
    triplets_add(t, source, plus, 1);
    triplets_add(t, plus, source, 1);
    triplets_add(t, source, minus, -1);
    triplets_add(t, minus, source, -1);
}

/* Under unit loads, its middle bends by 5 (cells + 1)^4 / 384. */
static inline void add_beam(triplets *t, int first, int cells) {
    const double stencil[] = {1, -4, 6, -4, 1};
    for (int i = 0; i < cells; i++) {
        for (int j = i < 2 ? 0 : i - 2; j < cells && j <= i + 2; j++) {
            bool is_corner = j == i && (i == 0 || i == cells - 1);
            triplets_add(t, first + i, first + j, stencil[j - i + 2] - is_corner);
        }
    }
}

/* A grid that nothing holds, on the nodes from `first` on. */
static inline void add_free_grid(triplets *t, int first, int rows, int cols, double conductance) {
    for (int i = 0; i < rows * cols; i++) {
        if (i % cols > 0) {
            add_conductance(t, first + i, first + i - 1, conductance);
        }
        if (i >= cols) {
            add_conductance(t, first + i, first + i - cols, conductance);
        }
    }
}

/* The second difference with both ends held, plus `sink` on the diagonal, times `stiffness`. */
static inline matrix rod(int n, double stiffness, double sink) {
    triplets t = {0};
    for (int i = 0; i < n; i++) {
        for (int j = i > 0 ? i - 1 : 0; j <= i + 1 && j < n; j++) {
            triplets_add(&t, i, j, stiffness * (i == j ? 2 + sink : -1));
        }
    }
    return built_from(&t, n);
}

#endif
