/* One problem, ready on the device for any solver, and the judge of its answers. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include "../tools/matrix.h"

enum { MANY_COLUMNS = 32, WORKLOAD_NAME_SIZE = 64 };

typedef struct workload {
    char name[WORKLOAD_NAME_SIZE]; /* without a file's folder and extension */
    bool is_generated;
    matrix a;
    double *b; /* the first right-hand side; the others are multiples of it */
    int *d_row_start;
    int *d_col;
    double *d_values;
    double *d_b; /* MANY_COLUMNS packed columns */
    double *d_x; /* likewise */
} workload;

/* The thirteen problems of the suite, then NULL. */
extern const char *const workload_suite[];

/* Loads a generated problem or a file. "NAME+0.1i" adds 0.1i to NAME's diagonal. */
bool workload_load(const char *request, workload *w, failure *why);
void workload_free(workload *w);

/* The bytes in one column of d_b or d_x. */
size_t workload_column_bytes(const workload *w);

/* The backward error of one column of d_x, computed on the host. NaN if it cannot be had. */
double workload_backward_error(const workload *w, int column);

#endif
