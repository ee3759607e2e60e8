/* Sequential MUMPS, in the mode that suits the matrix. */
#include "cpu_peers.h"

#ifdef HAVE_MUMPS
#include <stdlib.h>
#include <string.h>

#include <dmumps_c.h>
#include <zmumps_c.h>

enum { JOB_START = -1, JOB_ANALYZE = 1, JOB_FACTOR = 2, JOB_SOLVE = 3, WORLD = -987654 };
enum { UNSYMMETRIC, DEFINITE, SYMMETRIC };
/* Indices into icntl and infog, which the manual numbers from 1. */
enum { PRINT_LEVEL = 3, EXTRA_MEMORY_PERCENT = 13, NEGATIVE_PIVOTS = 11 };

/* The two structs differ only in what their pointers point to. */
typedef union mumps_state {
    DMUMPS_STRUC_C d;
    ZMUMPS_STRUC_C z;
} mumps_state;

static bool call(peer_job *job, int what) {
    mumps_state *s = job->state;
    s->d.job = what;
    if (job->a->is_complex) {
        zmumps_c(&s->z);
    } else {
        dmumps_c(&s->d);
    }
    return s->d.infog[0] >= 0;
}

static bool refactor(peer_job *job) {
    return call(job, JOB_FACTOR);
}

/* A symmetric mode gets the lower triangle. */
static bool give_matrix(const matrix *a, DMUMPS_STRUC_C *d) {
    d->n = a->rows;
    d->nnz = 0;
    d->a = calloc(matrix_entries(a), matrix_width(a) * sizeof *d->a);
    d->irn = calloc(matrix_entries(a), sizeof *d->irn);
    d->jcn = calloc(matrix_entries(a), sizeof *d->jcn);
    if (!d->a || !d->irn || !d->jcn) {
        return false;
    }
    for (int i = 0; i < a->rows; i++) {
        for (int p = a->row_start[i]; p < a->row_start[i + 1] && (!d->sym || a->col[p] <= i); p++) {
            memcpy(d->a + d->nnz * matrix_width(a), a->values + p * matrix_width(a),
                   matrix_width(a) * sizeof *d->a);
            d->irn[d->nnz] = i + 1;
            d->jcn[d->nnz++] = a->col[p] + 1;
        }
    }
    return true;
}

static bool start_as(peer_job *job, int symmetry) {
    mumps_state *s = calloc(1, sizeof *s);
    job->state = s;
    if (!s) {
        return false;
    }
    s->d.par = 1;
    s->d.sym = symmetry;
    s->d.comm_fortran = WORLD;
    if (!call(job, JOB_START) || !give_matrix(job->a, &s->d)) {
        return false;
    }
    s->d.rhs = job->x;
    memset(s->d.icntl, 0, (PRINT_LEVEL + 1) * sizeof *s->d.icntl); /* its output streams too */
    s->d.icntl[EXTRA_MEMORY_PERCENT] = 200;                        /* for delayed pivots */
    return call(job, JOB_ANALYZE) && refactor(job);
}

static bool start(peer_job *job) {
    if (job->is_symmetric && !job->a->is_complex && start_as(job, DEFINITE) &&
        ((mumps_state *)job->state)->d.infog[NEGATIVE_PIVOTS] == 0) {
        return true;
    }
    return start_as(job, job->is_symmetric ? SYMMETRIC : UNSYMMETRIC);
}

static bool solve(peer_job *job) {
    memcpy(job->x, job->b, peer_vector_bytes(job));
    return call(job, JOB_SOLVE);
}

const peer peer_mumps = {"mumps", start, refactor, solve};
#else
const peer peer_mumps = {.name = "mumps"};
#endif
