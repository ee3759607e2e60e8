/* Work for each part of the library, large enough for threads. Include caracal.h first. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <string.h>

enum { SIDE = 110, N = SIDE * SIDE, DENSE_N = 300 };

static int row[5 * N];
static int col[5 * N];
static double val[5 * N];
static double dense_val[DENSE_N * DENSE_N];
static int entries;

static void add_entry(int i, int j, double value) {
    row[entries] = i;
    col[entries] = j;
    val[entries++] = value;
}

/* Convection and diffusion on a grid, and a dense matrix with a strong diagonal. */
static void assemble(void) {
    entries = 0;
    for (int i = 0; i < N; i++) {
        add_entry(i, i, 4);
        if (i % SIDE > 0) {
            add_entry(i, i - 1, -1.25);
            add_entry(i - 1, i, -0.75);
        }
        if (i >= SIDE) {
            add_entry(i, i - SIDE, -1);
            add_entry(i - SIDE, i, -1);
        }
    }
    for (int k = 0; k < DENSE_N * DENSE_N; k++) {
        dense_val[k] = k % (DENSE_N + 1) == 0 ? DENSE_N : k % 11 / 8.0;
    }
}

typedef struct handles {
    caracal_solver *solver;
    caracal_dense_lu *lu;
    caracal_spmv *product;
} handles;

/* Returns whether all three were analyzed. */
static int open_handles(handles *h, int threads) {
    caracal_options options = caracal_defaults();
    options.backend = CARACAL_BACKEND_CPU;
    options.threads = threads;
    h->lu = caracal_dense_create(&options);
    h->product = caracal_spmv_create(&options);
    h->solver = caracal_create(&options);
    caracal_matrix A = caracal_coo(N, entries, row, col, val);
    caracal_distribution d;
    memset(&d, 0, sizeof d);
    d.n = DENSE_N;
    return caracal_set(h->solver, "ordering", "nd") == CARACAL_OK &&
           caracal_analyze(h->solver, &A) == CARACAL_OK &&
           caracal_dense_analyze(h->lu, CARACAL_DOUBLE, &d) == CARACAL_OK &&
           caracal_spmv_analyze(h->product, &A, CARACAL_SPMV_AUTO) == CARACAL_OK;
}

static void close_handles(handles *h) {
    caracal_destroy(h->solver);
    caracal_dense_destroy(h->lu);
    caracal_spmv_destroy(h->product);
}

/* Multiplies, factors and solves. Returns FNV-1a of the answer's bits, or 0 after a failure. */
static uint64_t use_handles(const handles *h) {
    double x[N];
    double y[N];
    for (int i = 0; i < N; i++) {
        x[i] = 1 + i % 7;
    }
    caracal_dense A = caracal_columns(CARACAL_DOUBLE, DENSE_N, DENSE_N, dense_val);
    caracal_dense Y = caracal_columns(CARACAL_DOUBLE, DENSE_N, 1, y);
    if (caracal_spmv_multiply(h->product, 1, x, 0, y) != CARACAL_OK ||
        caracal_factor(h->solver, val) != CARACAL_OK ||
        caracal_solve(h->solver, y, y) != CARACAL_OK ||
        caracal_dense_factor(h->lu, &A) != CARACAL_OK ||
        caracal_dense_solve(h->lu, &Y, &Y) != CARACAL_OK) {
        return 0;
    }
    uint64_t digest = 14695981039346656037U;
    for (size_t i = 0; i < sizeof y; i++) {
        digest = (digest ^ ((const unsigned char *)y)[i]) * 1099511628211U;
    }
    return digest;
}

static uint64_t use_new_handles(int threads) {
    handles h;
    uint64_t digest = open_handles(&h, threads) ? use_handles(&h) : 0;
    close_handles(&h);
    return digest;
}

#endif
