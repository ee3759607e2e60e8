/* The system that every fixture solves. Include caracal.h first. */
#ifndef SOLVES_H
#define SOLVES_H

/* Whether [[4, 1], [2, 3]] x = (6, 8) gives (1, 2). */
static int solves(void) {
    int row_start[] = {0, 2, 4};
    int col[] = {0, 1, 0, 1};
    double val[] = {4, 1, 2, 3};
    double x[] = {6, 8};
    caracal_matrix A = caracal_csr(2, row_start, col, val);
    caracal_status status = caracal_spsolve(&A, x, x);
    return status == CARACAL_OK && (x[0] - 1) * (x[0] - 1) + (x[1] - 2) * (x[1] - 2) < 1e-26;
}

#endif
