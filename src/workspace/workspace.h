/* Solving with given factors, and the workspace that this takes beside the sweeps' own vectors. */
#ifndef CRL_WORKSPACE_H
#define CRL_WORKSPACE_H

#include "../factors/factors.h"

/* Host memory that only grows, so that solves soon stop allocating. */
typedef struct crl_host_array {
    void *memory;
    int64_t bytes;
} crl_host_array;

/* Each part is made when first needed. */
typedef struct crl_workspace {
    /* Buffers of the context, which go when the factors are unplanned. */
    void *staged_narrow; /* b and x, when the caller's are in the other memory */
    void *staged_few;
    void *staged_wide;
    int stages_few; /* a few columns get a buffer of their own size, which saves a batch memory */
    void *krylov_vectors;
    crl_number *krylov_sums;

    struct crl_gmres *gmres;
} crl_workspace;

/* Brief refinement gives up early, where better pivots are the quicker way to the tolerance.
 * One sweep is not checked. */
enum { CRL_BY_REFINEMENT, CRL_BY_BRIEF_REFINEMENT, CRL_BY_GMRES, CRL_BY_ONE_SWEEP };
enum { CRL_MOST_BRIEF_STEPS = 2 };

/* Right-hand sides that go through the executor together. GMRES takes one at a time. */
typedef struct crl_group {
    int op;
    int method;
    int64_t first_column; /* 0 starts a new verdict, and a later one adds to it */
    caracal_dense b;
    caracal_dense x;
    int is_balanced; /* A is singular, and the host has found that b has solutions */
} crl_group;

/* ---- workspace.c ---- */

CRL_INTERNAL caracal_status crl_need_host_array(const crl_memory *mem, crl_host_array *array,
                                                size_t bytes);
CRL_INTERNAL void crl_clear_workspace(const crl_memory *mem, crl_workspace *work);
/* Where the executor is to find a group's b or x, with any strides. Nothing is copied. */
CRL_INTERNAL caracal_status crl_reachable_view(crl_context *ctx, crl_workspace *work,
                                               const caracal_dense *view, caracal_dense *reachable);

static inline size_t crl_work_vector_bytes(const crl_factors *f, int32_t width) {
    return (size_t)f->system.n * (size_t)width * crl_value_bytes(f->type);
}

/* ---- refine.c ---- */

CRL_INTERNAL crl_vectors crl_vectors_of(const crl_factors *f, const crl_group *group);
/* An asynchronous call gets no outcome. For a transpose, crl_need_columns comes first. */
CRL_INTERNAL caracal_status crl_solve_group(crl_context *ctx, const crl_factors *f,
                                            crl_workspace *work, const crl_group *group,
                                            crl_outcome *outcome);

/* ---- gmres.c ---- */

CRL_INTERNAL caracal_status crl_need_gmres(crl_context *ctx, const crl_factors *f,
                                           crl_workspace *work);
/* z from r, for the narrow vectors. r is lost. */
CRL_INTERNAL caracal_status crl_gmres_cycle(crl_context *ctx, const crl_factors *f,
                                            crl_workspace *work, const crl_vectors *v);

#endif
