/* What `caracal info` tells about a matrix: the traits that decide how hard it is to factor. */
#ifndef MATRIX_FACTS_H
#define MATRIX_FACTS_H

#include "matrix.h"

typedef struct matrix_facts {
    double abs_sum;
    double pattern_symmetry; /* the share of entries off the diagonal whose mirror is stored */
    bool symmetric;          /* A equals its transpose */
    int zero_diagonals;      /* absent or zero */
    int stored_zeros;
    int empty_rows;
    int longest_row;
} matrix_facts;

matrix_facts matrix_facts_of(const matrix *a);

#endif
