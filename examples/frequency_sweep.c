/* The response of an RC ladder at many frequencies. One analysis serves all threads, each of which
 * factors with a clone of its own.
 *
 *     cc -O2 -fopenmp frequency_sweep.c -lm */
#define CARACAL_IMPLEMENTATION
#include "caracal.h"

#include <math.h>
#include <stdio.h>

enum { NODES = 200, ENTRIES = 3 * NODES - 2, FREQUENCIES = 8, THREADS = 2 };

static int row[ENTRIES];
static int col[ENTRIES];

typedef struct response {
    caracal_status status;
    double gain;
    double condition;
} response;

static void make_pattern(void) {
    for (int e = 0; e < ENTRIES; e++) {
        row[e] = (e + 1) / 3;
        col[e] = row[e] + (e + 1) % 3 - 1;
    }
}

/* Unit resistors join the nodes and ground both ends, and each node has a unit capacitor. */
static void make_values(double omega, double values[ENTRIES][2]) {
    for (int e = 0; e < ENTRIES; e++) {
        values[e][0] = row[e] == col[e] ? 2 : -1;
        values[e][1] = row[e] == col[e] ? omega : 0;
    }
}

static double frequency(int index) {
    return 1e-5 * pow(3, index);
}

/* A unit current goes into the first node. */
static response respond(caracal_solver *s, double omega) {
    double values[ENTRIES][2];
    double x[NODES][2] = {{1, 0}};
    make_values(omega, values);
    caracal_dense V = caracal_columns(CARACAL_COMPLEX_DOUBLE, ENTRIES, 1, values);
    caracal_dense X = caracal_columns(CARACAL_COMPLEX_DOUBLE, NODES, 1, x);
    response r = {caracal_factor_view(s, &V), 0, 0};
    if (r.status == CARACAL_OK) {
        r.status = caracal_solve_view(s, CARACAL_PLAIN, &X, &X);
    }
    if (r.status == CARACAL_OK) {
        r.status = caracal_condition(s, &r.condition);
        r.gain = hypot(x[NODES - 1][0], x[NODES - 1][1]);
    }
    return r;
}

int main(void) {
    make_pattern();
    caracal_matrix A = caracal_coo(NODES, ENTRIES, row, col, NULL);
    caracal_options options = caracal_defaults();
    options.threads = 1;
    caracal_solver *original = caracal_create(&options);
    if (caracal_analyze(original, &A) != CARACAL_OK) {
        puts(caracal_message(original));
        caracal_destroy(original);
        return 1;
    }

    response responses[FREQUENCIES];
#ifdef _OPENMP
#pragma omp parallel for num_threads(THREADS)
#endif
    for (int thread = 0; thread < THREADS; thread++) {
        caracal_solver *clone = caracal_clone(original, NULL);
        for (int i = thread; i < FREQUENCIES; i += THREADS) {
            responses[i] = respond(clone, frequency(i));
        }
        caracal_destroy(clone);
    }
    caracal_destroy(original);

    int failures = 0;
    for (int i = 0; i < FREQUENCIES; i++) {
        printf("omega %.1e: gain %.2e, condition %.1e, %s\n", frequency(i), responses[i].gain,
               responses[i].condition, caracal_status_name(responses[i].status));
        failures += responses[i].status != CARACAL_OK;
    }
    return failures != 0;
}
