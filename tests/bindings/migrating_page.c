/* Runs the functions of docs/migrating.md. test_migrating.sh links them to this. */
#include "caracal.h"
#include "check.h"

#include <math.h>

caracal_status solve_each(int n, const int *Ap, const int *Ai, int systems, double *const Ax[],
                          double *const b[]);
caracal_status solve_transposed(int n, const double *nzval, const int *rowind, const int *colptr,
                                int nrhs, double *b, int ldb, double *rcond);
caracal_status solve_on_stream(void *stream, int n, const int *row_start, const int *col,
                               const double *values, const double *b, double *x);

/* The pattern of a full 2 x 2 matrix. */
static const int start[] = {0, 2, 4};
static const int inner[] = {0, 1, 0, 1};

static int is_pair(const double *x, double first, double second) {
    return fabs(x[0] - first) + fabs(x[1] - second) <= 1e-12;
}

/* The second matrix defeats the first one's pivots. */
static void klu_code_solves(void) {
    double values[2][4] = {{4, 2, 1, 3}, {1e-20, 1, 1, 1e-20}};
    double x[2][2] = {{6, 8}, {2, 1}};
    double *const each_matrix[] = {values[0], values[1]};
    double *const each_x[] = {x[0], x[1]};
    CHECK(solve_each(2, start, inner, 2, each_matrix, each_x) == CARACAL_OK);
    CHECK(is_pair(x[0], 1, 2) && is_pair(x[1], 1, 2));
}

static void superlu_code_solves(void) {
    const double values[] = {4, 2, 1, 3};
    double x[2][3] = {{8, 7, -1}, {4, 1, -1}};
    double rcond = 0;
    CHECK(solve_transposed(2, values, inner, start, 2, x[0], 3, &rcond) == CARACAL_OK);
    CHECK(is_pair(x[0], 1, 2) && is_pair(x[1], 1, 0) && x[0][2] == -1);
    CHECK(fabs(rcond - 1.0 / 3) <= 1e-12);
}

static void cudss_code_solves(void) {
    const int row_start[] = {0, 1, 3};
    const int col[] = {0, 0, 1};
    const double values[] = {2, 1, 2};
    const double not_finite[] = {NAN, 5};
    const double b[] = {4, 5};
    double x[2] = {0, 0};
    CHECK(solve_on_stream(NULL, 2, row_start, col, values, b, x) == CARACAL_OK);
    CHECK(is_pair(x, 1, 2));
    CHECK(solve_on_stream(NULL, 2, row_start, col, values, not_finite, x) == CARACAL_NOT_FINITE);
}

int main(void) {
    RUN(klu_code_solves);
    RUN(superlu_code_solves);
    RUN(cudss_code_solves);
    return check_exit_code();
}
