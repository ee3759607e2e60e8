/* Newton's method for -u'' = exp(u) on (0, 1), with u = 0 at both ends. The Jacobian keeps its
 * pattern, so it is analyzed once and factored at every step.
 *
 *     cc -O2 refactor_loop.c -lm */
#define CARACAL_IMPLEMENTATION
#include "caracal.h"

#include <math.h>
#include <stdio.h>

enum { N = 999, MOST_STEPS = 20 };

static int row_start[N + 1];
static int col[3 * N];
static double jacobian[3 * N];
static double u[N];
static double change[N];

static void build_pattern(void) {
    int entries = 0;
    for (int i = 0; i < N; i++) {
        for (int j = i - 1; j <= i + 1; j++) {
            if (j >= 0 && j < N) {
                col[entries++] = j;
            }
        }
        row_start[i + 1] = entries;
    }
}

/* The equations -u[i-1] + 2 u[i] - u[i+1] - h^2 exp(u[i]) = 0, and their derivatives. */
static void linearize(double *residual) {
    const double h = 1.0 / (N + 1);
    for (int i = 0; i < N; i++) {
        double source = h * h * exp(u[i]);
        residual[i] = -source;
        for (int p = row_start[i]; p < row_start[i + 1]; p++) {
            residual[i] += (col[p] == i ? 2 : -1) * u[col[p]];
            jacobian[p] = col[p] == i ? 2 - source : -1;
        }
    }
}

/* Moves u, and stores how far. */
static caracal_status newton_step(caracal_solver *s, double *distance) {
    linearize(change);
    caracal_status status = caracal_factor(s, jacobian);
    if (status == CARACAL_OK) {
        status = caracal_solve(s, change, change);
    }
    *distance = 0;
    for (int i = 0; status == CARACAL_OK && i < N; i++) {
        u[i] -= change[i];
        *distance = fmax(*distance, fabs(change[i]));
    }
    return status;
}

int main(void) {
    build_pattern();
    caracal_matrix A = caracal_csr(N, row_start, col, NULL);
    caracal_solver *s = caracal_create(NULL);
    caracal_status status = caracal_analyze(s, &A);

    double distance = 1;
    for (int step = 1; status == CARACAL_OK && distance > 1e-10 && step <= MOST_STEPS; step++) {
        status = newton_step(s, &distance);
        printf("step %d moved u by %.1e\n", step, distance);
    }
    if (status != CARACAL_OK) {
        fprintf(stderr, "caracal: %s\n", caracal_message(s));
    }
    caracal_destroy(s);

    /* Exactly, u(1/2) = 2 log cosh(t / 4) for the smaller root of t = sqrt(2) cosh(t / 4). */
    const double exact = 0.14053921;
    printf("u(1/2) = %.6f, exactly %.6f\n", u[N / 2], exact);
    return status == CARACAL_OK && fabs(u[N / 2] - exact) < 1e-6 ? 0 : 1;
}
