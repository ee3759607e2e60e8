/* One problem, ready on the device for any solver, and the judge of its answers. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include "../tools/matrix.h"

enum { MANY_COLUMNS = 32, WORKLOAD_NAME_SIZE = 64 };

typedef struct workload {
    char name[WORKLOAD_NAME_SIZE]; /* without a file's folder and extension */
    bool is_generated;
    int members; /* of a batch, which lie along the diagonal of `a`; otherwise 0 */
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
/* Makes a nameless workload of a square matrix. It takes the arrays, on failure too. */
bool workload_adopt(matrix *a, workload *w, failure *why);
/* Makes a batch of a problem. Its first member is that, and the others have their rows and columns
 * scaled by up to a tenth, which keeps any symmetry. */
bool workload_replicate(const workload *one, int members, workload *w, failure *why);
void workload_free(workload *w);

/* These overwrite the host's and the device's arrays in place, so open sessions see the change.
 * The second sets the first column only, which leaves the others of no use. */
bool workload_set_values(workload *w, const double *values, failure *why);
bool workload_set_rhs(workload *w, const double *b, failure *why);

/* The size of one member of a batch, or of any other whole matrix. */
int workload_member_rows(const workload *w);
int workload_member_entries(const workload *w);

/* The bytes in one column of d_b or d_x. */
size_t workload_column_bytes(const workload *w);

/* The backward error of one column of d_x, computed on the host. NaN if it cannot be had. */
double workload_backward_error(const workload *w, int column);

#endif
