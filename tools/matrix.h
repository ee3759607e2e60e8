/* A sparse matrix that owns its arrays, for the program, the tests and the benchmarks. Nothing
 * here calls the solver, so it can judge the solver's answers. */
#ifndef MATRIX_H
#define MATRIX_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "caracal.h"
#include "failure.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Offsets are ints, and must still fit when counted from 1. */
enum { MOST_ENTRIES = INT_MAX - 1 };

/* CSR from 0, with each row's columns sorted and distinct. */
typedef struct matrix {
    int rows;
    int cols;
    int *row_start; /* rows + 1 */
    int *col;
    double *values; /* one for each entry; if complex two, the real part first */
    int is_complex;
} matrix;

/* Frees the arrays and zeroes the struct. A zeroed struct may be freed too. */
void matrix_free(matrix *a);

int matrix_entries(const matrix *a);

/* The doubles in one value: 1, or 2 if complex. */
size_t matrix_width(const matrix *a);

/* The sum of the entries' magnitudes. */
double matrix_abs_sum(const matrix *a);

caracal_matrix matrix_view(const matrix *a);

/* ---- Checking a solve. A is square, op is CARACAL_PLAIN, ..., and vectors have A's type. ---- */

/* Entry i of the solution that matrix_known_rhs aims at: 1 + (i mod 7) / 7. */
double matrix_known_solution(int i);

/* b = op(A) x for that solution. The caller frees it. NULL when out of memory. */
double *matrix_known_rhs(const matrix *a, int op);

/* |b - op(A) x| / (|op(A)| |x| + |b|) in the infinity norm (Rigal and Gaches, 1967), summed in
 * long double. NaN when something is not finite, or when out of memory. */
double matrix_backward_error(const matrix *a, int op, const double *b, const double *x);

/* ---- Building from entries in any order ---- */

/* Start with a zeroed struct, and set is_complex before the first entry. */
typedef struct triplets {
    int *row;
    int *col;
    double *values;
    size_t count;
    size_t capacity;
    int is_complex;
    bool overflowed; /* an entry found no room; triplets_to_matrix reports it */
} triplets;

void triplets_add(triplets *t, int row, int col, double value);
/* A real builder ignores the imaginary part. */
void triplets_add_complex(triplets *t, int row, int col, double real, double imaginary);
void triplets_free(triplets *t);

/* Sorts the entries, and sums duplicates in the order they came. Frees t, on failure too. */
bool triplets_to_matrix(triplets *t, int rows, int cols, matrix *a, failure *why);

#ifdef __cplusplus
}
#endif

#endif
