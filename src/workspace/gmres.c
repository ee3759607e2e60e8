/* One cycle of flexible GMRES (Saad, 1993) on the scaled matrix, with the factors as the
 * preconditioner. The vectors stay in the executor, and the host keeps the Hessenberg matrix.
 *
 * The flexible form stores each preconditioned vector. Unlike the plain form it stays backward
 * stable when the factors are poor (Arioli, Duff, Gratton and Pralet, 2007). */
#include "workspace.h"

enum {
    CRL_GMRES_STEPS = CRL_MOST_TERMS - 1,
    CRL_GMRES_SHARES = 512 /* of an inner product on the GPU */
};

typedef struct crl_gmres {
    crl_context *ctx;
    const crl_factors *factors;
    crl_workspace *work;
    const crl_vectors *v;
    int32_t steps;
    /* By columns: the Hessenberg matrix, which the rotations make triangular. */
    crl_number triangle[CRL_GMRES_STEPS][CRL_MOST_TERMS];
    crl_number cosine[CRL_GMRES_STEPS];
    double sine[CRL_GMRES_STEPS];
    crl_number rotated[CRL_MOST_TERMS]; /* the residual, in the rotated basis */
    crl_number sums[CRL_MOST_TERMS * (int)CRL_GMRES_SHARES];
} crl_gmres;

CRL_INTERNAL caracal_status crl_need_gmres(crl_context *ctx, const crl_factors *f,
                                           crl_workspace *work) {
    int32_t vectors = CRL_MOST_TERMS + (int32_t)CRL_GMRES_STEPS;
    CRL_TRY(crl_need_buffer(ctx, &work->krylov_vectors, crl_work_vector_bytes(f, vectors)));
    if (!work->krylov_sums) {
        work->krylov_sums = (crl_number *)crl_hold_buffer(ctx, sizeof work->gmres->sums);
    }
    if (!work->gmres) {
        work->gmres = CRL_NEW(&ctx->mem, crl_gmres, 1);
    }
    return work->krylov_sums && work->gmres ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

static void *crl_gmres_basis(const crl_gmres *gmres, int32_t index) {
    return (char *)gmres->work->krylov_vectors + crl_work_vector_bytes(gmres->factors, index);
}

static void *crl_gmres_preconditioned(const crl_gmres *gmres, int32_t index) {
    return crl_gmres_basis(gmres, CRL_MOST_TERMS + index);
}

static crl_auxiliary crl_gmres_job(const crl_gmres *gmres, int kind, void *target,
                                   const void *terms, int32_t count) {
    crl_auxiliary job = crl_auxiliary_of(kind);
    job.v = *gmres->v;
    job.target = target;
    job.terms = terms;
    job.count = count;
    return job;
}

static void crl_gmres_copy(const crl_gmres *gmres, void *to, const void *from, double factor) {
    crl_auxiliary job = crl_gmres_job(gmres, CRL_AUX_COMBINE, to, from, 1);
    job.weight[0].re = factor;
    crl_run_auxiliary(gmres->ctx, &job);
}

static caracal_status crl_gmres_project(crl_gmres *gmres, void *vector, const void *terms,
                                        int32_t count, crl_number *products) {
    crl_auxiliary job = crl_gmres_job(gmres, CRL_AUX_PROJECT, vector, terms, count);
    job.shares = crl_runs_on_gpu(gmres->ctx) ? CRL_GMRES_SHARES : 1;
    job.sums = gmres->work->krylov_sums;
    crl_run_auxiliary(gmres->ctx, &job);
    CRL_TRY(crl_memcpy(gmres->ctx, gmres->sums, job.sums,
                       (size_t)count * (size_t)job.shares * sizeof *job.sums));
    for (int32_t term = 0; term < count; term++) {
        products[term] = crl_number_of(0, 0);
        for (int32_t share = 0; share < job.shares; share++) {
            products[term] = crl_number_sum(products[term], gmres->sums[term * job.shares + share]);
        }
    }
    return CARACAL_OK;
}

static caracal_status crl_gmres_norm(crl_gmres *gmres, void *vector, double *norm) {
    crl_number square;
    CRL_TRY(crl_gmres_project(gmres, vector, vector, 1, &square));
    *norm = sqrt(square.re);
    return CARACAL_OK;
}

/* Classical Gram-Schmidt, twice: as good as the modified kind, with few waits for the GPU. */
static caracal_status crl_gmres_orthogonalize(crl_gmres *gmres, void *vector, crl_number *column) {
    int32_t count = gmres->steps + 1;
    const void *basis = crl_gmres_basis(gmres, 0);
    memset(column, 0, (size_t)count * sizeof *column);
    for (int round = 0; round < 2; round++) {
        crl_auxiliary job = crl_gmres_job(gmres, CRL_AUX_COMBINE, vector, basis, count);
        CRL_TRY(crl_gmres_project(gmres, vector, basis, count, job.weight));
        for (int32_t i = 0; i < count; i++) {
            column[i] = crl_number_sum(column[i], job.weight[i]);
            job.weight[i] = crl_number_scaled(job.weight[i], -1);
        }
        job.kept = 1;
        crl_run_auxiliary(gmres->ctx, &job);
    }
    return CARACAL_OK;
}

static void crl_gmres_rotate(const crl_gmres *gmres, int32_t i, crl_number *column) {
    crl_number upper = column[i];
    crl_number lower = column[i + 1];
    column[i] = crl_number_plus(crl_number_scaled(lower, gmres->sine[i]),
                                crl_number_conjugate(gmres->cosine[i]), upper);
    column[i + 1] =
        crl_number_plus(crl_number_scaled(upper, -gmres->sine[i]), gmres->cosine[i], lower);
}

/* Takes in the newest column, whose entry below the diagonal is `below`, unless it adds nothing. */
static int crl_gmres_accept(crl_gmres *gmres, double below) {
    int32_t step = gmres->steps;
    crl_number *column = gmres->triangle[step];
    for (int32_t i = 0; i < step; i++) {
        crl_gmres_rotate(gmres, i, column);
    }
    double length = hypot(hypot(column[step].re, column[step].im), below);
    if (!crl_is_finite(length) || length < DBL_MIN) {
        return 0;
    }
    gmres->cosine[step] = crl_number_scaled(column[step], 1 / length);
    gmres->sine[step] = below / length;
    column[step] = crl_number_of(length, 0);
    gmres->rotated[step + 1] = crl_number_of(0, 0);
    crl_gmres_rotate(gmres, step, gmres->rotated);
    gmres->steps++;
    return 1;
}

/* Arnoldi's process, until the residual has fallen to `target`. */
static caracal_status crl_gmres_iterate(crl_gmres *gmres, double target) {
    const crl_vectors *v = gmres->v;
    while (gmres->steps < CRL_GMRES_STEPS &&
           crl_number_size(gmres->rotated[gmres->steps]) > target) {
        void *next = crl_gmres_basis(gmres, gmres->steps + 1);
        crl_gmres_copy(gmres, v->r, crl_gmres_basis(gmres, gmres->steps), 1);
        crl_run_sweep(gmres->ctx, gmres->factors, v);
        crl_gmres_copy(gmres, crl_gmres_preconditioned(gmres, gmres->steps), v->z, 1);
        crl_auxiliary job = crl_gmres_job(gmres, CRL_AUX_MULTIPLY, next, NULL, 0);
        crl_run_auxiliary(gmres->ctx, &job);
        double norm = 0;
        CRL_TRY(crl_gmres_orthogonalize(gmres, next, gmres->triangle[gmres->steps]));
        CRL_TRY(crl_gmres_norm(gmres, next, &norm));
        if (!crl_gmres_accept(gmres, norm) || norm < DBL_MIN) {
            break;
        }
        crl_gmres_copy(gmres, next, next, 1 / norm);
    }
    return CARACAL_OK;
}

/* z = the combination of the preconditioned vectors that leaves the least residual. */
static void crl_gmres_conclude(const crl_gmres *gmres) {
    crl_auxiliary job = crl_gmres_job(gmres, CRL_AUX_COMBINE, gmres->v->z,
                                      crl_gmres_preconditioned(gmres, 0), gmres->steps);
    for (int32_t i = gmres->steps - 1; i >= 0; i--) {
        crl_number rest = gmres->rotated[i];
        for (int32_t j = i + 1; j < gmres->steps; j++) {
            rest = crl_number_less(rest, gmres->triangle[j][i], job.weight[j]);
        }
        job.weight[i] = crl_number_quotient(rest, gmres->triangle[i][i]);
    }
    crl_run_auxiliary(gmres->ctx, &job);
}

CRL_INTERNAL caracal_status crl_gmres_cycle(crl_context *ctx, const crl_factors *f,
                                            crl_workspace *work, const crl_vectors *v) {
    crl_gmres *gmres = work->gmres;
    gmres->ctx = ctx;
    gmres->factors = f;
    gmres->work = work;
    gmres->v = v;
    gmres->steps = 0;
    double norm = 0;
    CRL_TRY(crl_gmres_norm(gmres, v->r, &norm));
    if (!crl_is_finite(norm) || norm < DBL_MIN) {
        crl_run_sweep(ctx, f, v);
        return CARACAL_OK;
    }
    gmres->rotated[0] = crl_number_of(norm, 0);
    crl_gmres_copy(gmres, crl_gmres_basis(gmres, 0), v->r, 1 / norm);
    /* Half of the digits a cycle: the refinement around it starts anew from a true residual. */
    CRL_TRY(crl_gmres_iterate(gmres, norm * sqrt(crl_epsilon(f->type))));
    crl_gmres_conclude(gmres);
    return CARACAL_OK;
}
