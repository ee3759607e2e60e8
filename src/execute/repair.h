/* The vector operations behind the Woodbury correction and GMRES. They run seldom, so both
 * executors share this one source: the CPU loops over the items that the GPU gives to threads.
 * Every output has one writer and one order of summation. */
#ifndef CRL_REPAIR_H
#define CRL_REPAIR_H

#include "executor.h"

/* The most vectors that one operation combines. */
enum { CRL_MOST_TERMS = 41 };

enum {
    CRL_REPAIR_SEED,       /* r = unit vectors at the rows of replaced pivots, from `first` on */
    CRL_REPAIR_GATHER,     /* those columns of correction.factors = z at the replaced columns */
    CRL_REPAIR_COMPENSATE, /* adds to r what makes the next sweep undo the replaced pivots */
    CRL_REPAIR_MULTIPLY,   /* target = the scaled matrix, or its transpose, times z */
    CRL_REPAIR_PROJECT,    /* sums = the shares of each term's inner product with target */
    CRL_REPAIR_COMBINE     /* target = kept target + the terms times their weights */
};

struct crl_repair {
    int32_t kind;
    int32_t first;
    int32_t count;  /* of columns, or of terms */
    int32_t shares; /* into which each inner product is split */
    crl_vectors v;
    crl_correction correction; /* the one that is being built */
    void *target;
    const void *terms; /* vectors of n values, one after another */
    crl_number *sums;
    double kept;
    crl_number weight[CRL_MOST_TERMS];
};

/* How many items an operation has. Those of CRL_REPAIR_COMPENSATE take a thread block each. */
CRL_SHARED int64_t crl_repair_items(const crl_resident *resident, const crl_repair *job) {
    switch (job->kind) {
    case CRL_REPAIR_SEED:
        return (int64_t)resident->system.n * job->v.width;
    case CRL_REPAIR_GATHER:
        return (int64_t)job->correction.rank * job->count;
    case CRL_REPAIR_COMPENSATE:
        return job->count;
    case CRL_REPAIR_PROJECT:
        return (int64_t)job->shares * job->count;
    default:
        return resident->system.n;
    }
}

CRL_SHARED void crl_repair_seed(const crl_resident *resident, const crl_repair *job, int64_t item) {
    int64_t column = item % job->v.width;
    int is_one = column < job->count &&
                 job->correction.line[CRL_L][job->first + column] == item / job->v.width;
    crl_number_put(resident->type, job->v.r, item, crl_number_of(is_one, 0));
    if (item == 0) {
        resident->report->outcome.is_settled = 0;
    }
}

CRL_SHARED void crl_repair_gather(const crl_resident *resident, const crl_repair *job,
                                  int64_t item) {
    int64_t rank = job->correction.rank;
    int64_t row = job->correction.line[CRL_U][item % rank];
    job->correction.factors[job->first * rank + item] =
        crl_number_at(resident->type, job->v.z, row * job->v.width + item / rank);
}

CRL_SHARED void crl_repair_multiply(const crl_resident *resident, const crl_repair *job,
                                    int64_t row) {
    int side = job->v.side;
    const crl_lines *lines = &resident->system.lines[side];
    crl_number sum = crl_number_of(0, 0);
    for (int32_t p = lines->start[row]; p < lines->start[row + 1]; p++) {
        int32_t col = lines->index[p];
        crl_number entry =
            crl_number_at(resident->type, resident->matrix, lines->entry ? lines->entry[p] : p);
        entry = crl_number_scaled(entry, resident->scale[side][row] * resident->scale[!side][col]);
        sum = crl_number_plus(sum, entry, crl_number_at(resident->type, job->v.z, col));
    }
    crl_number_put(resident->type, job->target, row, sum);
}

CRL_SHARED void crl_repair_project(const crl_resident *resident, const crl_repair *job,
                                   int64_t item) {
    int64_t n = resident->system.n;
    int64_t term = item / job->shares;
    crl_number sum = crl_number_of(0, 0);
    for (int64_t i = item % job->shares; i < n; i += job->shares) {
        crl_number value = crl_number_at(resident->type, job->terms, term * n + i);
        sum = crl_number_plus(sum, crl_number_conjugate(value),
                              crl_number_at(resident->type, job->target, i));
    }
    job->sums[item] = sum;
}

CRL_SHARED void crl_repair_combine(const crl_resident *resident, const crl_repair *job,
                                   int64_t row) {
    int64_t n = resident->system.n;
    crl_number sum = crl_number_of(0, 0);
    if (job->kept != 0) {
        sum = crl_number_scaled(crl_number_at(resident->type, job->target, row), job->kept);
    }
    for (int32_t term = 0; term < job->count; term++) {
        sum = crl_number_plus(sum, job->weight[term],
                              crl_number_at(resident->type, job->terms, term * n + row));
    }
    crl_number_put(resident->type, job->target, row, sum);
}

/* One item of any operation but CRL_REPAIR_COMPENSATE. */
CRL_SHARED void crl_repair_item(const crl_resident *resident, const crl_repair *job, int64_t item) {
    switch (job->kind) {
    case CRL_REPAIR_SEED:
        crl_repair_seed(resident, job, item);
        break;
    case CRL_REPAIR_GATHER:
        crl_repair_gather(resident, job, item);
        break;
    case CRL_REPAIR_MULTIPLY:
        crl_repair_multiply(resident, job, item);
        break;
    case CRL_REPAIR_PROJECT:
        crl_repair_project(resident, job, item);
        break;
    default:
        crl_repair_combine(resident, job, item);
    }
}

CRL_SHARED void crl_repair_barrier(void) {
#ifdef __CUDA_ARCH__
    __syncthreads();
#endif
}

/* Solves with the correction's matrix or its transpose, in place. Substitution keeps the residual
 * small however ill-conditioned the matrix is, which a product with its inverse would not. */
CRL_SHARED void crl_repair_substitute(const crl_correction *correction, int side, crl_number *y,
                                      int32_t lane, int32_t lanes) {
    int32_t rank = correction->rank;
    int64_t down = side == CRL_L ? 1 : rank;
    int64_t across = side == CRL_L ? rank : 1;
    for (int32_t j = 0; j < rank; j++) {
        crl_repair_barrier();
        for (int32_t i = j + 1 + lane; i < rank; i += lanes) {
            y[i] = crl_number_less(y[i], correction->factors[i * down + j * across], y[j]);
        }
    }
    crl_repair_barrier();
    for (int32_t i = lane; i < rank; i += lanes) {
        y[i] = crl_number_quotient(y[i], correction->factors[i * (down + across)]);
    }
    for (int32_t j = rank - 1; j >= 0; j--) {
        crl_repair_barrier();
        for (int32_t i = lane; i < j; i += lanes) {
            y[i] = crl_number_less(y[i], correction->factors[i * down + j * across], y[j]);
        }
    }
    crl_repair_barrier();
}

/* One right-hand side, shared among `lanes` threads. The correction is the report's as it stands
 * when this runs, so a replayed graph never applies one of earlier factors. */
CRL_SHARED void crl_repair_compensate(const crl_resident *resident, const crl_vectors *v,
                                      int64_t column, int32_t lane, int32_t lanes) {
    crl_correction correction = resident->report->correction;
    if (correction.rank == 0 || resident->report->outcome.is_settled) {
        return;
    }
    crl_number *y = correction.work + column * correction.rank;
    for (int32_t i = lane; i < correction.rank; i += lanes) {
        int64_t row = correction.line[!v->side][i];
        y[i] = crl_number_at(resident->type, v->z, row * v->width + column);
    }
    crl_repair_substitute(&correction, v->side, y, lane, lanes);
    for (int32_t i = lane; i < correction.rank; i += lanes) {
        int64_t at = (int64_t)correction.line[v->side][i] * v->width + column;
        crl_number_put(resident->type, v->r, at,
                       crl_number_sum(crl_number_at(resident->type, v->r, at), y[i]));
    }
}

#endif
