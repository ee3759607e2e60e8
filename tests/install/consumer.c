/* A user's program. It solves a convection-diffusion problem on a grid, on the GPU if it can, and
 * prints what the library had: "gpu", "cuda" but no GPU, or "no_cuda". */
#include <caracal.h>

#include <stdio.h>
#include <string.h>

enum { SIDE = 40, N = SIDE * SIDE };

static int row[5 * N];
static int col[5 * N];
static double val[5 * N];
static double b[N];
static int entries;

static double solution(int i) {
    return 1 + i % 7;
}

static void add(int i, int j, double value) {
    row[entries] = i;
    col[entries] = j;
    val[entries++] = value;
    b[i] += value * solution(j);
}

static caracal_matrix assemble(void) {
    for (int i = 0; i < N; i++) {
        add(i, i, 4);
        if (i % SIDE > 0) {
            add(i, i - 1, -1.25);
            add(i - 1, i, -0.75);
        }
        if (i >= SIDE) {
            add(i, i - SIDE, -1);
            add(i - SIDE, i, -1);
        }
    }
    return caracal_coo(N, entries, row, col, val);
}

static int is_the_solution(const double *x) {
    double squares = 0;
    for (int i = 0; i < N; i++) {
        squares += (x[i] - solution(i)) * (x[i] - solution(i));
    }
    return squares < 1e-18;
}

int main(void) {
    caracal_matrix A = assemble();
    caracal_solver *s = caracal_create(NULL);
    const char *had = "gpu";
    caracal_set(s, "backend", "gpu");
    if (caracal_analyze(s, &A) == CARACAL_NO_GPU) {
        had = strstr(caracal_message(s), "without CARACAL_CUDA") ? "no_cuda" : "cuda";
        caracal_set(s, "backend", "cpu");
        caracal_analyze(s, &A);
    }
    int solved = caracal_factor(s, val) == CARACAL_OK && caracal_solve(s, b, b) == CARACAL_OK &&
                 is_the_solution(b);
    puts(solved ? had : "unsolved");
    caracal_destroy(s);
    return !solved;
}
