#include "matrix.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void matrix_free(matrix *a) {
    free(a->row_start);
    free(a->col);
    free(a->values);
    memset(a, 0, sizeof *a);
}

int matrix_entries(const matrix *a) {
    return a->row_start[a->rows];
}

size_t matrix_width(const matrix *a) {
    return a->is_complex ? 2 : 1;
}

caracal_matrix matrix_view(const matrix *a) {
    caracal_matrix view = {
        .rows = a->rows,
        .cols = a->cols,
        .start = a->row_start,
        .col = a->col,
        .values = a->values,
        .format = CARACAL_CSR,
        .type = a->is_complex ? CARACAL_COMPLEX_DOUBLE : CARACAL_DOUBLE,
    };
    return view;
}

/* ---- Arithmetic in long double ---- */

typedef struct wide {
    long double real;
    long double imaginary;
} wide;

/* Element i of an array of A's type. */
static wide element(const matrix *a, const double *array, size_t i) {
    wide value = {array[i * matrix_width(a)], a->is_complex ? array[2 * i + 1] : 0};
    return value;
}

static long double magnitude(wide value) {
    return value.imaginary == 0 ? fabsl(value.real) : hypotl(value.real, value.imaginary);
}

/* Unlike fmaxl, this keeps a NaN. */
static long double larger(long double x, long double y) {
    return isnan(x) || x > y ? x : y;
}

double matrix_abs_sum(const matrix *a) {
    long double sum = 0;
    for (int e = 0; e < matrix_entries(a); e++) {
        sum += magnitude(element(a, a->values, e));
    }
    return (double)sum;
}

typedef struct row_sum {
    wide product;         /* of this row of op(A) with x */
    long double one_norm; /* of this row of op(A) */
} row_sum;

/* The sums of every row of op(A). The caller frees them. */
static row_sum *sum_rows(const matrix *a, int op, const double *x) {
    row_sum *sums = calloc((size_t)a->rows + 1, sizeof *sums);
    if (!sums) {
        return NULL;
    }
    for (int i = 0; i < a->rows; i++) {
        for (int e = a->row_start[i]; e < a->row_start[i + 1]; e++) {
            row_sum *sum = &sums[op == CARACAL_PLAIN ? i : a->col[e]];
            wide factor = element(a, x, op == CARACAL_PLAIN ? a->col[e] : i);
            wide entry = element(a, a->values, e);
            if (op == CARACAL_CONJUGATE_TRANSPOSE) {
                entry.imaginary = -entry.imaginary;
            }
            sum->product.real += entry.real * factor.real - entry.imaginary * factor.imaginary;
            sum->product.imaginary += entry.real * factor.imaginary + entry.imaginary * factor.real;
            sum->one_norm += magnitude(entry);
        }
    }
    return sums;
}

double matrix_known_solution(int i) {
    return 1 + (i % 7) / 7.0;
}

double *matrix_known_rhs(const matrix *a, int op) {
    size_t width = matrix_width(a);
    double *vector = calloc((size_t)a->rows + 1, width * sizeof *vector);
    if (!vector) {
        return NULL;
    }
    for (int i = 0; i < a->rows; i++) {
        vector[i * width] = matrix_known_solution(i);
    }
    row_sum *sums = sum_rows(a, op, vector);
    if (!sums) {
        free(vector);
        return NULL;
    }
    for (int i = 0; i < a->rows; i++) {
        vector[i * width] = (double)sums[i].product.real;
        if (a->is_complex) {
            vector[i * width + 1] = (double)sums[i].product.imaginary;
        }
    }
    free(sums);
    return vector;
}

double matrix_backward_error(const matrix *a, int op, const double *b, const double *x) {
    row_sum *sums = sum_rows(a, op, x);
    if (!sums) {
        return NAN;
    }
    long double residual_norm = 0;
    long double a_norm = 0;
    long double x_norm = 0;
    long double b_norm = 0;
    for (int i = 0; i < a->rows; i++) {
        wide wanted = element(a, b, i);
        wide residual = {wanted.real - sums[i].product.real,
                         wanted.imaginary - sums[i].product.imaginary};
        residual_norm = larger(residual_norm, magnitude(residual));
        a_norm = larger(a_norm, sums[i].one_norm);
        x_norm = larger(x_norm, magnitude(element(a, x, i)));
        b_norm = larger(b_norm, magnitude(wanted));
    }
    free(sums);
    long double scale = a_norm * x_norm + b_norm;
    if (!isfinite(scale)) {
        return NAN;
    }
    return residual_norm == 0 ? 0 : (double)(residual_norm / scale);
}

/* ---- Building from entries ---- */

static size_t triplets_width(const triplets *t) {
    return t->is_complex ? 2 : 1;
}

/* Leaves the array as it was, and notes the overflow, when there is no memory. */
static void *resized(triplets *t, void *array, size_t count, size_t size) {
    void *moved = count <= SIZE_MAX / size ? realloc(array, count * size) : NULL;
    if (!moved) {
        t->overflowed = true;
        return array;
    }
    return moved;
}

static void grow(triplets *t) {
    if (t->capacity == MOST_ENTRIES) {
        t->overflowed = true;
        return;
    }
    size_t capacity = t->capacity < MOST_ENTRIES / 2 ? t->capacity * 2 + 2 : MOST_ENTRIES;
    t->row = resized(t, t->row, capacity, sizeof *t->row);
    t->col = resized(t, t->col, capacity, sizeof *t->col);
    t->values = resized(t, t->values, capacity, triplets_width(t) * sizeof *t->values);
    t->capacity = capacity;
}

void triplets_add_complex(triplets *t, int row, int col, double real, double imaginary) {
    if (t->count == t->capacity) {
        grow(t);
    }
    if (t->overflowed) {
        return;
    }
    t->row[t->count] = row;
    t->col[t->count] = col;
    t->values[t->count * triplets_width(t)] = real;
    if (t->is_complex) {
        t->values[t->count * 2 + 1] = imaginary;
    }
    t->count++;
}

void triplets_add(triplets *t, int row, int col, double value) {
    triplets_add_complex(t, row, col, value, 0);
}

void triplets_free(triplets *t) {
    free(t->row);
    free(t->col);
    free(t->values);
    memset(t, 0, sizeof *t);
}

/* A stable counting sort of the entries in `order` (NULL: as they came), by keys in [0, keys).
 * The caller frees the new order. */
static int *order_by(const int *key, int keys, const int *order, size_t count) {
    int *next = calloc((size_t)keys + 1, sizeof *next);
    int *sorted = next ? calloc(count + 1, sizeof *sorted) : NULL;
    if (sorted) {
        for (size_t e = 0; e < count; e++) {
            next[key[e] + 1]++;
        }
        for (int k = 0; k < keys; k++) {
            next[k + 1] += next[k];
        }
        for (size_t e = 0; e < count; e++) {
            int entry = order ? order[e] : (int)e;
            sorted[next[key[entry]]++] = entry;
        }
    }
    free(next);
    return sorted;
}

/* Fills the zeroed arrays of `a` from entries that `order` lists by row, then by column. */
static void sum_duplicates(const triplets *t, const int *order, matrix *a) {
    size_t width = triplets_width(t);
    size_t e = 0;
    int stored = 0;
    for (int i = 0; i < a->rows; i++) {
        for (; e < t->count && t->row[order[e]] == i; e++) {
            int col = t->col[order[e]];
            if (stored == a->row_start[i] || a->col[stored - 1] != col) {
                a->col[stored++] = col;
            }
            for (size_t part = 0; part < width; part++) {
                a->values[(stored - 1) * width + part] += t->values[order[e] * width + part];
            }
        }
        a->row_start[i + 1] = stored;
    }
}

static bool compress(const triplets *t, matrix *a) {
    int *by_col = order_by(t->col, a->cols, NULL, t->count);
    int *by_row = by_col ? order_by(t->row, a->rows, by_col, t->count) : NULL;
    free(by_col);
    a->row_start = calloc((size_t)a->rows + 1, sizeof *a->row_start);
    a->col = calloc(t->count + 1, sizeof *a->col);
    a->values = calloc(t->count + 1, triplets_width(t) * sizeof *a->values);
    bool ok = by_row && a->row_start && a->col && a->values;
    if (ok) {
        sum_duplicates(t, by_row, a);
    }
    free(by_row);
    return ok;
}

bool triplets_to_matrix(triplets *t, int rows, int cols, matrix *a, failure *why) {
    *a = (matrix){.rows = rows, .cols = cols, .is_complex = t->is_complex};
    bool ok = !t->overflowed && compress(t, a);
    if (!ok) {
        matrix_free(a);
        if (t->count == MOST_ENTRIES) {
            failure_set(why, "more than %d entries, which is the limit", MOST_ENTRIES);
        } else {
            failure_set(why, "out of memory with %zu entries", t->count);
        }
    }
    triplets_free(t);
    return ok;
}
