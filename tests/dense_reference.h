/* Dense LU with partial pivoting, which the solver is compared with. */
#ifndef DENSE_REFERENCE_H
#define DENSE_REFERENCE_H

#include <complex.h>
#include <math.h>
#include <stdlib.h>

#include "systems.h"

typedef double complex number;

/* The rows of [op(A) | identity | b], which elimination turns into [U | inverse | x]. */
typedef struct tableau {
    int n;
    int width;
    number *at;
    number sign; /* of the determinant, once eliminated */
    double log_abs;
} tableau;

static inline number *row_of(const tableau *t, int i) {
    return &t->at[(size_t)i * t->width];
}

static inline number number_at(const matrix *a, const double *array, size_t i) {
    return a->is_complex ? array[2 * i] + array[2 * i + 1] * I : array[i];
}

static inline tableau tableau_of(const matrix *a, int op, const double *b) {
    int n = a->rows;
    tableau t = {n, 2 * n + 1, zeroed((size_t)n * (2 * n + 1), sizeof(number)), 1, 0};
    for (int i = 0; i < n; i++) {
        for (int e = a->row_start[i]; e < a->row_start[i + 1]; e++) {
            number value = number_at(a, a->values, e);
            if (op == CARACAL_PLAIN) {
                row_of(&t, i)[a->col[e]] = value;
            } else {
                row_of(&t, a->col[e])[i] = op == CARACAL_TRANSPOSE ? value : conj(value);
            }
        }
        row_of(&t, i)[n + i] = 1;
        row_of(&t, i)[t.width - 1] = number_at(a, b, i);
    }
    return t;
}

/* The infinity norm of the n columns from `first` on. */
static inline double block_norm(const tableau *t, int first) {
    double norm = 0;
    for (int i = 0; i < t->n; i++) {
        double sum = 0;
        for (int j = first; j < first + t->n; j++) {
            sum += cabs(row_of(t, i)[j]);
        }
        norm = fmax(norm, sum);
    }
    return norm;
}

static inline void subtract_row(const tableau *t, int target, int source, int first_column) {
    number factor = row_of(t, target)[source];
    for (int j = first_column; factor != 0 && j < t->width; j++) {
        row_of(t, target)[j] -= factor * row_of(t, source)[j];
    }
}

/* Swaps the largest entry of column k onto the diagonal, and scales it to 1. */
static inline bool take_pivot(tableau *t, int k) {
    int best = k;
    for (int i = k; i < t->n; i++) {
        best = cabs(row_of(t, i)[k]) > cabs(row_of(t, best)[k]) ? i : best;
    }
    number pivot = row_of(t, best)[k];
    for (int j = k; pivot != 0 && j < t->width; j++) {
        number scaled = row_of(t, best)[j] / pivot;
        row_of(t, best)[j] = row_of(t, k)[j];
        row_of(t, k)[j] = scaled;
    }
    t->sign *= (best == k ? pivot : -pivot) / cabs(pivot);
    t->log_abs += log(cabs(pivot));
    return pivot != 0;
}

/* Solves the system, and returns its condition number. */
static inline double eliminate(tableau *t) {
    double norm = block_norm(t, 0);
    for (int k = 0; k < t->n; k++) {
        if (!take_pivot(t, k)) {
            return INFINITY;
        }
        for (int i = k + 1; i < t->n; i++) {
            subtract_row(t, i, k, k);
        }
    }
    for (int k = t->n - 1; k > 0; k--) {
        for (int i = 0; i < k; i++) {
            subtract_row(t, i, k, t->n);
        }
    }
    return norm * block_norm(t, t->n);
}

typedef struct dense_facts {
    double condition; /* in the 1-norm */
    number sign;
    double log_abs;
} dense_facts;

/* The transpose has the same determinant, and its infinity norm is the 1-norm. */
static inline dense_facts dense_facts_of(const matrix *a) {
    double *b = zeroed(a->rows, sizeof(number));
    tableau t = tableau_of(a, CARACAL_TRANSPOSE, b);
    double condition = eliminate(&t);
    free(t.at);
    free(b);
    return (dense_facts){condition, t.sign, t.log_abs};
}

#endif
