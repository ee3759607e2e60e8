/* CHOLMOD and MKL's PARDISO, for symmetric matrices. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */

#include "cpu_peers.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#ifdef HAVE_SUITESPARSE
#include <suitesparse/cholmod.h>

typedef struct cholmod_state {
    cholmod_common common;
    cholmod_sparse a;
    cholmod_factor *factor;
} cholmod_state;

static bool refactor_cholmod(peer_job *job) {
    cholmod_state *s = job->state;
    return cholmod_factorize(&s->a, s->factor, &s->common) && s->common.status == CHOLMOD_OK;
}

static bool start_cholmod(peer_job *job) {
    const matrix *a = job->a;
    cholmod_state *s = job->is_symmetric && !a->is_complex ? calloc(1, sizeof *s) : NULL;
    job->state = s;
    if (!s || !cholmod_start(&s->common)) {
        return false;
    }
    s->common.print = 0;
    s->a = (cholmod_sparse){.nrow = a->rows,
                            .ncol = a->rows,
                            .nzmax = matrix_entries(a),
                            .p = a->row_start,
                            .i = a->col,
                            .x = a->values,
                            .stype = -1,
                            .xtype = CHOLMOD_REAL,
                            .sorted = true,
                            .packed = true};
    s->factor = cholmod_analyze(&s->a, &s->common);
    return s->factor && refactor_cholmod(job);
}

static bool solve_cholmod(peer_job *job) {
    cholmod_state *s = job->state;
    size_t n = job->a->rows;
    cholmod_dense b = {
        .nrow = n, .ncol = 1, .nzmax = n, .d = n, .x = (void *)job->b, .xtype = CHOLMOD_REAL};
    cholmod_dense *x = cholmod_solve(CHOLMOD_A, s->factor, &b, &s->common);
    if (!x) {
        return false;
    }
    memcpy(job->x, x->x, peer_vector_bytes(job));
    return cholmod_free_dense(&x, &s->common);
}

const peer peer_cholmod = {"cholmod", start_cholmod, refactor_cholmod, solve_cholmod};
#else
const peer peer_cholmod = {.name = "cholmod"};
#endif

/* MKL is loaded at run time, since its BLAS would otherwise replace that of the other peers. */
typedef void pardiso_call(void *handle, const int *most_factors, const int *factor, const int *type,
                          const int *phase, const int *n, const void *values, const int *start,
                          const int *col, int *order, const int *columns, int *options,
                          const int *verbosity, const void *b, void *x, int *error);
typedef void pardiso_defaults(void *handle, const int *type, int *options);

enum { REAL_DEFINITE = 2, REAL_INDEFINITE = -2, COMPLEX_SYMMETRIC = 6 };
enum { ANALYZE_AND_FACTOR = 12, FACTOR = 22, SOLVE = 33 };
enum { PARDISO_WORDS = 64, COUNTS_FROM_ZERO = 34 };

typedef struct pardiso_state {
    pardiso_call *call;
    void *handle[PARDISO_WORDS];
    int options[PARDISO_WORDS];
    int type;
    matrix upper;
} pardiso_state;

static bool run_pardiso(peer_job *job, int phase) {
    pardiso_state *s = job->state;
    const int one = 1;
    const int silent = 0;
    int error = 0;
    s->call(s->handle, &one, &one, &s->type, &phase, &s->upper.rows, s->upper.values,
            s->upper.row_start, s->upper.col, NULL, &one, s->options, &silent, job->b, job->x,
            &error);
    return error == 0;
}

/* PARDISO wants every diagonal entry stored. */
static bool take_upper_triangle(const matrix *a, matrix *upper) {
    triplets t = {.is_complex = a->is_complex};
    for (int i = 0; i < a->rows; i++) {
        triplets_add(&t, i, i, 0);
        for (int p = a->row_start[i]; p < a->row_start[i + 1]; p++) {
            const double *value = a->values + p * matrix_width(a);
            if (a->col[p] >= i) {
                triplets_add_complex(&t, i, a->col[p], value[0], a->is_complex ? value[1] : 0);
            }
        }
    }
    failure why;
    return triplets_to_matrix(&t, a->rows, a->rows, upper, &why);
}

static bool start_pardiso_as(peer_job *job, pardiso_defaults *set_defaults, int type) {
    pardiso_state *s = job->state;
    s->type = type;
    set_defaults(s->handle, &s->type, s->options);
    s->options[COUNTS_FROM_ZERO] = 1;
    return run_pardiso(job, ANALYZE_AND_FACTOR);
}

static bool start_pardiso(peer_job *job) {
    const char *path = getenv("MKL_LIBRARY");
    void *mkl = job->is_symmetric && path ? dlopen(path, RTLD_NOW | RTLD_DEEPBIND) : NULL;
    pardiso_state *s = mkl ? calloc(1, sizeof *s) : NULL;
    job->state = s;
    if (!s || !take_upper_triangle(job->a, &s->upper)) {
        return false;
    }
    pardiso_defaults *set_defaults = NULL;
    *(void **)&set_defaults = dlsym(mkl, "pardisoinit");
    *(void **)&s->call = dlsym(mkl, "pardiso");
    if (job->a->is_complex) {
        return start_pardiso_as(job, set_defaults, COMPLEX_SYMMETRIC);
    }
    return start_pardiso_as(job, set_defaults, REAL_DEFINITE) ||
           start_pardiso_as(job, set_defaults, REAL_INDEFINITE);
}

static bool refactor_pardiso(peer_job *job) {
    return run_pardiso(job, FACTOR);
}

static bool solve_pardiso(peer_job *job) {
    return run_pardiso(job, SOLVE);
}

const peer peer_pardiso = {"pardiso", start_pardiso, refactor_pardiso, solve_pardiso};
