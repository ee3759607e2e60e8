/* caracal_clone, and the counts by which solvers share an input and an analysis.
 *
 * Each solver has its own copy of the structs, whose arrays nobody changes. The exception is the
 * system's columns, which are added on demand: they belong to the solver that added them. */
#include "solver.h"

#include "../base/counter.h"
#include "../base/threads.h"

struct crl_share {
    int64_t owners;
    crl_memory mem; /* which the arrays came from */
};

CRL_INTERNAL caracal_status crl_open_share(const caracal_solver *s, crl_share **share) {
    *share = CRL_NEW(&s->mem, crl_share, 1);
    if (!*share) {
        return CARACAL_OUT_OF_MEMORY;
    }
    (*share)->owners = 1;
    (*share)->mem = s->mem;
    return CARACAL_OK;
}

static crl_share *crl_join_share(crl_share *share) {
    if (share) {
        crl_count_up(&share->owners, 1);
    }
    return share;
}

/* Returns whether that was the last owner, who must free the arrays through `mem`. */
static int crl_leave_share(crl_share **share, crl_memory *mem) {
    crl_share *left = *share;
    *share = NULL;
    if (!left || crl_count_up(&left->owners, -1) > 0) {
        return 0;
    }
    *mem = left->mem;
    crl_free(mem, left);
    return 1;
}

CRL_INTERNAL void crl_drop_input(caracal_solver *s) {
    crl_memory mem;
    if (crl_leave_share(&s->input_share, &mem)) {
        crl_input_free(&mem, &s->input);
        crl_free(&mem, s->request.given);
    }
    memset(&s->input, 0, sizeof s->input);
    s->request.given = NULL;
}

static crl_lines crl_take_columns(crl_system *system) {
    crl_lines columns = system->lines[CRL_U];
    memset(&system->lines[CRL_U], 0, sizeof columns);
    return columns;
}

CRL_INTERNAL void crl_drop_analysis(const caracal_solver *s, crl_analysis *analysis,
                                    crl_share **share) {
    crl_system own;
    memset(&own, 0, sizeof own);
    own.lines[CRL_U] = crl_take_columns(&analysis->system);
    crl_system_free(&s->mem, &own);
    crl_memory mem;
    if (crl_leave_share(share, &mem)) {
        crl_analysis_free(&mem, analysis);
    }
    memset(analysis, 0, sizeof *analysis);
}

/* The scaling goes with a solver's own values, and is small. */
static caracal_status crl_copy_scaling(caracal_solver *clone, const caracal_solver *s) {
    int32_t n = s->input.rows.n;
    crl_scaling *scaling = &clone->scaling;
    *scaling = s->scaling;
    if (n == 0) {
        return CARACAL_OK;
    }
    scaling->row_of_col = CRL_NEW(&clone->mem, int32_t, n);
    scaling->col_scale = CRL_NEW(&clone->mem, double, n);
    if (!scaling->row_of_col || !scaling->col_scale) {
        return CARACAL_OUT_OF_MEMORY;
    }
    memcpy(scaling->row_of_col, s->scaling.row_of_col, (size_t)n * sizeof(int32_t));
    memcpy(scaling->col_scale, s->scaling.col_scale, (size_t)n * sizeof(double));
    return CARACAL_OK;
}

/* The clone opens its machine when it first factors, on whichever thread and device that is. */
static void crl_share_analysis(caracal_solver *clone, const caracal_solver *s) {
    clone->input = s->input;
    clone->request = s->request;
    clone->input_share = crl_join_share(s->input_share);
    clone->analysis = s->analysis;
    crl_take_columns(&clone->analysis.system);
    clone->analysis_share = crl_join_share(s->analysis_share);

    clone->is_analyzed = 1;
    clone->awaits_values = s->awaits_values;
    clone->matching = s->matching;
    clone->tolerated_pivots = s->tolerated_pivots;
    clone->setup.hooks.target = s->setup.hooks.target;
    int backend = clone->options.backend;
    clone->backend = backend == CARACAL_BACKEND_AUTO ? s->backend : backend;
    clone->setup.threads = crl_thread_count(clone->options.threads);
    clone->input.threads = clone->setup.threads;
    clone->request.threads = clone->setup.threads;
    clone->results.rows = s->results.rows;
    clone->results.nnz = s->results.nnz;
    if (s->input.rows.n > 0) {
        crl_describe_analysis(clone);
    }
}

CARACAL_API caracal_solver *caracal_clone(const caracal_solver *s, const caracal_options *options) {
    if (!s) {
        return NULL;
    }
    caracal_options inherited = s->options;
    inherited.trace = NULL;
    caracal_solver *clone = caracal_create(options ? options : &inherited);
    if (!clone || !s->is_analyzed || crl_has_ranks(s) || crl_has_ranks(clone)) {
        return clone;
    }
    if (crl_copy_scaling(clone, s) != CARACAL_OK) {
        caracal_destroy(clone);
        return NULL;
    }
    crl_share_analysis(clone, s);
    return clone;
}
