/* One product on the device, and the ways to compute it: Caracal's kernels and cuSPARSE's. */
#ifndef BENCH_SPMV_METHODS_H
#define BENCH_SPMV_METHODS_H

#include "../tools/matrix.h"

/* y = A x, with all arrays but `a` on the device. */
typedef struct spmv_case {
    const matrix *a;
    int type; /* CARACAL_DOUBLE or CARACAL_FLOAT */
    void *stream;
    int *d_row_start;
    int *d_col;
    void *d_values;
    void *d_x;
    void *d_y;
} spmv_case;

/* Caracal's methods have their kernels' numbers. */
typedef enum method {
    METHOD_AUTO = CARACAL_SPMV_AUTO,
    METHOD_UNCOMPRESSED = CARACAL_SPMV_COADELL + 1, /* CoAdELL with 32 bits for every delta */
    METHOD_CUSPARSE_1,
    METHOD_CUSPARSE_2,
    METHOD_COUNT
} method;

extern const char *const method_names[METHOD_COUNT];

/* A method after its analysis or preprocessing. */
typedef struct prepared prepared;

/* NULL on failure. */
prepared *method_prepare(method m, const spmv_case *c, failure *why);
void method_free(prepared *p);

/* What METHOD_AUTO chose, or the method itself. */
method method_in_use(const prepared *p);
double method_bytes_per_entry(const prepared *p);

/* These only enqueue. cuSPARSE reads the values where they are, and has no update. */
bool method_multiply(prepared *p);
bool method_update(prepared *p);

#endif
