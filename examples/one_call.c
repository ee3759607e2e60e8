/* Solves a small system in one call.
 *
 *     cc one_call.c -lm */
#define CARACAL_IMPLEMENTATION
#include "caracal.h"

#include <math.h>
#include <stdio.h>

int main(void) {
    /*  4 1 .       6
     *  2 3 1  x = 11
     *  . 1 2       8  */
    int row_start[] = {0, 2, 5, 7};
    int col[] = {0, 1, 0, 1, 2, 1, 2};
    double val[] = {4, 1, 2, 3, 1, 1, 2};
    double b[] = {6, 11, 8};
    double x[3] = {0};

    caracal_matrix A = caracal_csr(3, row_start, col, val);
    caracal_status status = caracal_spsolve(&A, b, x);
    if (status != CARACAL_OK) {
        fprintf(stderr, "caracal: %s\n", caracal_status_name(status));
        return 1;
    }

    printf("x = %g %g %g\n", x[0], x[1], x[2]);
    return fabs(x[0] - 1) + fabs(x[1] - 2) + fabs(x[2] - 3) < 1e-12 ? 0 : 1;
}
