/* Solves a dense system on the GPUs that its arguments name, or on simulated ones without CUDA.
 *
 *     cc -O2 dense_lu.c -lm && ./a.out 0 1 */
#define CARACAL_IMPLEMENTATION
#include "caracal.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 500 };

static double a[N * N]; /* by columns */
static double x[N];

int main(int argc, char **argv) {
    /* The largest entries lie on the other diagonal, which needs pivoting. x will be all ones. */
    for (int j = 0; j < N; j++) {
        for (int i = 0; i < N; i++) {
            a[i + j * N] = 1 / (1 + pow(i + j - (N - 1), 2));
            x[i] += a[i + j * N];
        }
    }

    caracal_options options = caracal_defaults();
    for (int i = 1; i < argc && i <= CARACAL_MOST_DEVICES; i++) {
        options.devices[options.device_count++] = (int32_t)strtol(argv[i], NULL, 10);
    }
    caracal_distribution d = {.n = N}; /* the block and the grid are left to the model */
    caracal_dense A = caracal_columns(CARACAL_DOUBLE, N, N, a);
    caracal_dense X = caracal_columns(CARACAL_DOUBLE, N, 1, x);

    caracal_dense_lu *lu = caracal_dense_create(&options);
    caracal_status status = caracal_dense_analyze(lu, CARACAL_DOUBLE, &d);
    if (status == CARACAL_OK) {
        status = caracal_dense_factor(lu, &A);
    }
    if (status == CARACAL_OK) {
        status = caracal_dense_solve(lu, &X, &X);
    }
    if (status == CARACAL_OK) {
        printf("%d x %d grid, blocks of %d: x[0] = %g, backward error %.1e\n", d.grid_rows,
               d.grid_cols, d.block, x[0], caracal_dense_get(lu, "backward_error"));
    } else {
        fprintf(stderr, "caracal: %s\n", caracal_dense_message(lu));
    }
    caracal_dense_destroy(lu);
    return status == CARACAL_OK && fabs(x[0] - 1) < 1e-12 ? 0 : 1;
}
