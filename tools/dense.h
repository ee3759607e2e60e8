/* Right-hand sides and solutions: packed columns that own their array. */
#ifndef DENSE_H
#define DENSE_H

#include <stdio.h>

#include "matrix.h"

typedef struct dense {
    int rows;
    int cols;
    double *values; /* column by column; if complex, two for each entry */
    int is_complex;
} dense;

/* The result is complex if `a` is, or if `as_complex` asks for it. */
bool dense_from_matrix(const matrix *a, bool as_complex, dense *d, failure *why);
void dense_free(dense *d);

caracal_dense dense_view(const dense *d);

/* Writes a Matrix Market array, with the 17 digits that give back the same bits. The comment may
 * be NULL. The stream's error flag tells of a failure. */
void dense_write(FILE *stream, const dense *d, const char *comment);

#endif
