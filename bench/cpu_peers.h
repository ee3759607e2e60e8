/* The solvers that run side by side on the CPU. */
#ifndef BENCH_CPU_PEERS_H
#define BENCH_CPU_PEERS_H

#include "../tools/matrix.h"

/* One solver at work on one system. Each solver gets a process to itself, so nothing is freed. */
typedef struct peer_job {
    const matrix *a;
    const matrix *by_columns; /* a's transpose */
    const double *b;
    double *x;
    int threads;
    bool is_symmetric;
    void *state; /* the solver's own */
} peer_job;

typedef bool (*peer_step)(peer_job *job);

typedef struct peer {
    const char *name;
    peer_step start; /* analyses, and factors for the first time; NULL if it is not installed */
    peer_step refactor;
    peer_step solve;
} peer;

extern const peer peer_umfpack;
extern const peer peer_klu;
extern const peer peer_superlu;           /* COLAMD and partial pivoting, its defaults */
extern const peer peer_superlu_symmetric; /* minimum degree on A + A', and diagonal pivots */
extern const peer peer_mumps;
extern const peer peer_cholmod;
extern const peer peer_pardiso; /* from the library that MKL_LIBRARY names */

static inline size_t peer_vector_bytes(const peer_job *job) {
    return (size_t)job->a->rows * matrix_width(job->a) * sizeof(double);
}

#endif
