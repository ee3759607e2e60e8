/* UMFPACK and KLU. */
#include "cpu_peers.h"

#ifdef HAVE_SUITESPARSE
#include <stdlib.h>
#include <string.h>

#include <suitesparse/klu.h>
#include <suitesparse/umfpack.h>

typedef struct umfpack_state {
    double control[UMFPACK_CONTROL];
    void *symbolic;
    void *numeric;
} umfpack_state;

/* UMFPACK reuses the symbolic analysis, but always pivots anew. */
static bool refactor_umfpack(peer_job *job) {
    umfpack_state *s = job->state;
    const matrix *a = job->by_columns;
    if (a->is_complex) {
        umfpack_zi_free_numeric(&s->numeric);
        return umfpack_zi_numeric(a->row_start, a->col, a->values, NULL, s->symbolic, &s->numeric,
                                  s->control, NULL) == UMFPACK_OK;
    }
    umfpack_di_free_numeric(&s->numeric);
    return umfpack_di_numeric(a->row_start, a->col, a->values, s->symbolic, &s->numeric, s->control,
                              NULL) == UMFPACK_OK;
}

static bool start_umfpack(peer_job *job) {
    const matrix *a = job->by_columns;
    umfpack_state *s = calloc(1, sizeof *s);
    job->state = s;
    if (!s) {
        return false;
    }
    umfpack_di_defaults(s->control);
    s->control[UMFPACK_ORDERING] = UMFPACK_ORDERING_CHOLMOD; /* METIS too, where fill is high */
    int status = a->is_complex
                     ? umfpack_zi_symbolic(a->rows, a->rows, a->row_start, a->col, a->values, NULL,
                                           &s->symbolic, s->control, NULL)
                     : umfpack_di_symbolic(a->rows, a->rows, a->row_start, a->col, a->values,
                                           &s->symbolic, s->control, NULL);
    return status == UMFPACK_OK && refactor_umfpack(job);
}

static bool solve_umfpack(peer_job *job) {
    const umfpack_state *s = job->state;
    const matrix *a = job->by_columns;
    if (a->is_complex) {
        return umfpack_zi_solve(UMFPACK_A, a->row_start, a->col, a->values, NULL, job->x, NULL,
                                job->b, NULL, s->numeric, s->control, NULL) == UMFPACK_OK;
    }
    return umfpack_di_solve(UMFPACK_A, a->row_start, a->col, a->values, job->x, job->b, s->numeric,
                            s->control, NULL) == UMFPACK_OK;
}

typedef struct klu_state {
    klu_common common;
    klu_symbolic *symbolic;
    klu_numeric *numeric;
} klu_state;

static bool start_klu(peer_job *job) {
    const matrix *a = job->by_columns;
    klu_state *s = calloc(1, sizeof *s);
    job->state = s;
    if (!s) {
        return false;
    }
    klu_defaults(&s->common);
    s->symbolic = klu_analyze(a->rows, a->row_start, a->col, &s->common);
    s->numeric = (a->is_complex ? klu_z_factor : klu_factor)(a->row_start, a->col, a->values,
                                                             s->symbolic, &s->common);
    return s->numeric != NULL;
}

static bool refactor_klu(peer_job *job) {
    klu_state *s = job->state;
    const matrix *a = job->by_columns;
    return (a->is_complex ? klu_z_refactor : klu_refactor)(a->row_start, a->col, a->values,
                                                           s->symbolic, s->numeric, &s->common);
}

static bool solve_klu(peer_job *job) {
    klu_state *s = job->state;
    memcpy(job->x, job->b, peer_vector_bytes(job));
    return (job->a->is_complex ? klu_z_solve : klu_solve)(s->symbolic, s->numeric, job->a->rows, 1,
                                                          job->x, &s->common);
}

const peer peer_umfpack = {"umfpack", start_umfpack, refactor_umfpack, solve_umfpack};
const peer peer_klu = {"klu", start_klu, refactor_klu, solve_klu};
#else
const peer peer_umfpack = {.name = "umfpack"};
const peer peer_klu = {.name = "klu"};
#endif
