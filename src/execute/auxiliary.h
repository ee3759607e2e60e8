/* The operations behind the Woodbury correction, GMRES, the determinant and mixed precision. They
 * take little of the time, so both executors share this one source: the CPU loops over the items
 * that the GPU gives to threads. Every output has one writer and one order of summation. */
#ifndef CRL_AUXILIARY_H
#define CRL_AUXILIARY_H

#include "executor.h"

/* The most vectors that one operation combines. */
enum { CRL_MOST_TERMS = 41 };

enum {
    CRL_AUX_SEED,       /* r = unit vectors at the rows of replaced pivots, from `first` on */
    CRL_AUX_GATHER,     /* those columns of the correction's matrix, from z */
    CRL_AUX_DIAGONAL,   /* target = the diagonal of inv(U) */
    CRL_AUX_REGULARIZE, /* raises the diagonal of `scaled` to `kept`; sets target's int if so */
    CRL_AUX_MULTIPLY,   /* target = the scaled matrix, or its transpose, times z */
    CRL_AUX_PROJECT,    /* sums = the shares of each term's inner product with target */
    CRL_AUX_COMBINE,    /* target = kept target + the terms times their weights */
    CRL_AUX_TO_SINGLE,  /* single_r from r */
    CRL_AUX_TO_DOUBLE,  /* z from single_z */
    /* An item of the rest is shared among the lanes of a thread block. */
    CRL_AUX_PIVOT,     /* chooses pivot `first` of the correction's matrix, and divides by it */
    CRL_AUX_ELIMINATE, /* subtracts its column from the later ones */
    CRL_AUX_COMPENSATE /* adds to r what makes the next sweep undo the replaced pivots */
};

struct crl_auxiliary {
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

CRL_SHARED int crl_aux_has_lanes(const crl_auxiliary *job) {
    return job->kind >= CRL_AUX_PIVOT;
}

CRL_SHARED int64_t crl_aux_items(const crl_resident *resident, const crl_auxiliary *job) {
    switch (job->kind) {
    case CRL_AUX_SEED:
    case CRL_AUX_TO_SINGLE:
    case CRL_AUX_TO_DOUBLE:
        return (int64_t)resident->structure.system.n * job->v.width;
    case CRL_AUX_GATHER:
        return (int64_t)job->correction.rank * job->count;
    case CRL_AUX_DIAGONAL:
        return resident->structure.plan.fronts;
    case CRL_AUX_PIVOT:
        return 1;
    case CRL_AUX_ELIMINATE:
        return job->correction.rank - job->first - 1;
    case CRL_AUX_COMPENSATE:
        return job->count;
    case CRL_AUX_PROJECT:
        return (int64_t)job->shares * job->count;
    default:
        return resident->structure.system.n;
    }
}

CRL_SHARED void crl_aux_seed(const crl_resident *resident, const crl_auxiliary *job, int64_t item) {
    int64_t column = item % job->v.width;
    int is_one = column < job->count &&
                 job->correction.line[CRL_L][job->first + column] == item / job->v.width;
    crl_number_put(resident->structure.type, job->v.r, item, crl_number_of(is_one, 0));
    if (item == 0) {
        crl_unsettle(&resident->values.report->outcome);
    }
}

CRL_SHARED void crl_aux_gather(const crl_resident *resident, const crl_auxiliary *job,
                               int64_t item) {
    int type = resident->structure.type;
    int64_t rank = job->correction.rank;
    int64_t row = job->correction.line[CRL_U][item % rank];
    crl_number entry =
        crl_number_scaled(crl_number_at(type, job->v.z, row * job->v.width + item / rank), -1);
    if (item % rank == job->first + item / rank) {
        crl_number change = crl_number_at(type, resident->values.pivot_change, row);
        entry = crl_number_sum(entry, crl_number_quotient(crl_number_of(1, 0), change));
    }
    job->correction.factors[job->first * rank + item] = entry;
}

CRL_SHARED void crl_aux_diagonal(const crl_resident *resident, const crl_auxiliary *job,
                                 int64_t item) {
    int type = resident->structure.type;
    const crl_front *front = &resident->structure.plan.front[item];
    for (int32_t j = 0; j < front->pivots; j++) {
        int32_t block = j - j % CRL_BLOCK;
        int64_t at = crl_inverse_offset(front, CRL_U, block) +
                     (int64_t)(j - block) * (crl_sweep_rows(front, block) + 1);
        crl_number_put(type, job->target, front->first_pivot + j,
                       crl_number_at(type, resident->values.store, at));
    }
}

/* It starts from the unscaled matrix, so a floor of 0 undoes it. Zeros stay as they are. */
CRL_SHARED void crl_aux_regularize(const crl_resident *resident, const crl_auxiliary *job,
                                   int64_t row) {
    int type = resident->structure.type;
    const crl_lines *rows = &resident->structure.system.lines[CRL_L];
    for (int32_t p = rows->start[row]; p < rows->start[row + 1]; p++) {
        if (rows->index[p] != row) {
            continue;
        }
        crl_number entry = crl_number_scaled(crl_number_at(type, resident->values.matrix, p),
                                             resident->values.scale[CRL_L][row] *
                                                 resident->values.scale[CRL_U][row]);
        double size = crl_number_size(entry);
        if (size >= DBL_MIN && size < job->kept) {
            entry = crl_number_scaled(entry, job->kept / size);
            *(int32_t *)job->target = 1;
        }
        crl_number_put(type, resident->values.scaled,
                       resident->structure.system.arrowheads.of_entry[p], entry);
    }
}

CRL_SHARED void crl_aux_multiply(const crl_resident *resident, const crl_auxiliary *job,
                                 int64_t row) {
    int type = resident->structure.type;
    int side = job->v.side;
    const crl_lines *lines = &resident->structure.system.lines[side];
    crl_number sum = crl_number_of(0, 0);
    for (int32_t p = lines->start[row]; p < lines->start[row + 1]; p++) {
        int32_t col = lines->index[p];
        crl_number entry =
            crl_number_at(type, resident->values.matrix, lines->entry ? lines->entry[p] : p);
        entry = crl_number_scaled(entry, resident->values.scale[side][row] *
                                             resident->values.scale[!side][col]);
        sum = crl_number_plus(sum, entry, crl_number_at(type, job->v.z, col));
    }
    crl_number_put(type, job->target, row, sum);
}

CRL_SHARED void crl_aux_project(const crl_resident *resident, const crl_auxiliary *job,
                                int64_t item) {
    int type = resident->structure.type;
    int64_t n = resident->structure.system.n;
    int64_t term = item / job->shares;
    crl_number sum = crl_number_of(0, 0);
    for (int64_t i = item % job->shares; i < n; i += job->shares) {
        crl_number value = crl_number_at(type, job->terms, term * n + i);
        sum =
            crl_number_plus(sum, crl_number_conjugate(value), crl_number_at(type, job->target, i));
    }
    job->sums[item] = sum;
}

CRL_SHARED void crl_aux_combine(const crl_resident *resident, const crl_auxiliary *job,
                                int64_t row) {
    int type = resident->structure.type;
    int64_t n = resident->structure.system.n;
    crl_number sum = crl_number_of(0, 0);
    if (job->kept != 0) {
        sum = crl_number_scaled(crl_number_at(type, job->target, row), job->kept);
    }
    for (int32_t term = 0; term < job->count; term++) {
        sum = crl_number_plus(sum, job->weight[term],
                              crl_number_at(type, job->terms, term * n + row));
    }
    crl_number_put(type, job->target, row, sum);
}

/* Single vectors are divided by the size of their right-hand side, which keeps every residual of
 * the refinement well within a float's range. */
CRL_SHARED void crl_aux_convert(const crl_resident *resident, const crl_auxiliary *job,
                                int64_t item) {
    int type = resident->structure.type;
    const crl_vectors *v = &job->v;
    if (resident->values.report->outcome.is_settled) {
        return;
    }
    double size =
        resident->values.report->norm[CRL_NORM_SCALED_B][v->width == 1 ? 0 : item % CRL_WIDE];
    int32_t stage = resident->values.report->outcome.stage;
    int is_probing = stage != CRL_STAGE_ITERATE && stage != CRL_STAGE_BALANCE;
    double unit = is_probing ? 1 : CRL_MAX(size, DBL_MIN);
    if (job->kind == CRL_AUX_TO_SINGLE) {
        crl_number r = crl_number_at(type, v->r, item);
        crl_number_put(resident->structure.factor_type, v->single_r, item,
                       crl_number_scaled(r, 1 / unit));
    } else {
        crl_number z = crl_number_at(resident->structure.factor_type, v->single_z, item);
        crl_number_put(type, v->z, item, crl_number_scaled(z, unit));
    }
}

/* One item of an operation without lanes. */
CRL_SHARED void crl_aux_item(const crl_resident *resident, const crl_auxiliary *job, int64_t item) {
    switch (job->kind) {
    case CRL_AUX_SEED:
        crl_aux_seed(resident, job, item);
        break;
    case CRL_AUX_GATHER:
        crl_aux_gather(resident, job, item);
        break;
    case CRL_AUX_DIAGONAL:
        crl_aux_diagonal(resident, job, item);
        break;
    case CRL_AUX_REGULARIZE:
        crl_aux_regularize(resident, job, item);
        break;
    case CRL_AUX_MULTIPLY:
        crl_aux_multiply(resident, job, item);
        break;
    case CRL_AUX_PROJECT:
        crl_aux_project(resident, job, item);
        break;
    case CRL_AUX_TO_SINGLE:
    case CRL_AUX_TO_DOUBLE:
        crl_aux_convert(resident, job, item);
        break;
    default:
        crl_aux_combine(resident, job, item);
    }
}

CRL_SHARED void crl_aux_barrier(void) {
#ifdef __CUDA_ARCH__
    __syncthreads();
#endif
}

/* The row of the largest entry from the diagonal down in column k, or of a NaN. Up to 32 lanes
 * search a share each, and leave their results at the start of `work`. */
CRL_SHARED int32_t crl_aux_find_pivot(const crl_correction *correction, int32_t k, int32_t lane,
                                      int32_t lanes) {
    const crl_number *column = correction->factors + (int64_t)k * correction->rank;
    int32_t shares = CRL_MIN(CRL_MIN(lanes, 32), correction->rank - k);
    int32_t *found = (int32_t *)correction->work;
    if (lane < shares) {
        int32_t best = k + lane;
        for (int32_t i = best + shares; i < correction->rank; i += shares) {
            best = crl_number_size(column[i]) <= crl_number_size(column[best]) ? best : i;
        }
        found[lane] = best;
    }
    crl_aux_barrier();
    int32_t best = found[0];
    for (int32_t share = 1; share < shares; share++) {
        int32_t i = found[share];
        best = crl_number_size(column[i]) <= crl_number_size(column[best]) ? best : i;
    }
    crl_aux_barrier();
    return best;
}

/* Where elimination leaves each pivot, negated if rows were exchanged for it. */
CRL_SHARED crl_number *crl_correction_pivots(const crl_correction *correction) {
    return correction->work + correction->rank;
}

/* Step k of P K = L D U with partial pivoting, where L and U have unit diagonals. The step before
 * still needed its row undivided, so this one divides it.
 *
 * A pivot below `least` is only rounding error, and D gets `least` in its place. That keeps the
 * solutions of a singular system moderate. The list of pivots has the true one. */
CRL_SHARED void crl_aux_pivot(const crl_correction *correction, int32_t k, double least,
                              int32_t lane, int32_t lanes) {
    int64_t rank = correction->rank;
    crl_number *a = correction->factors;
    int32_t best = crl_aux_find_pivot(correction, k, lane, lanes);
    for (int64_t j = lane; best != k && j < rank; j += lanes) {
        crl_number held = a[k + j * rank];
        a[k + j * rank] = a[best + j * rank];
        a[best + j * rank] = held;
    }
    crl_aux_barrier();
    crl_number found = a[k + k * rank];
    crl_number pivot = crl_number_size(found) < least ? crl_number_of(least, 0) : found;
    crl_aux_barrier();
    if (lane == 0) {
        a[k + k * rank] = pivot;
        int32_t held = correction->line[CRL_U][k];
        correction->line[CRL_U][k] = correction->line[CRL_U][best];
        correction->line[CRL_U][best] = held;
        crl_correction_pivots(correction)[k] = crl_number_scaled(found, best == k ? 1 : -1);
    }
    for (int64_t i = k + 1 + lane; i < rank; i += lanes) {
        a[i + k * rank] = crl_number_quotient(a[i + k * rank], pivot);
    }
    for (int64_t j = k + lane; k > 0 && j < rank; j += lanes) {
        a[k - 1 + j * rank] = crl_number_quotient(a[k - 1 + j * rank], a[(k - 1) * (rank + 1)]);
    }
}

/* Replaced pivots that lie far apart often do not affect each other, and their factor is zero. */
CRL_SHARED void crl_aux_eliminate(const crl_correction *correction, int32_t k, int64_t item,
                                  int32_t lane, int32_t lanes) {
    int64_t rank = correction->rank;
    const crl_number *column = correction->factors + k * rank;
    crl_number *later = correction->factors + (k + 1 + item) * rank;
    crl_number factor = later[k];
    if (crl_number_size(factor) == 0) {
        return;
    }
    for (int64_t i = k + 1 + lane; i < rank; i += lanes) {
        later[i] = crl_number_less(later[i], column[i], factor);
    }
}

/* Solves with the correction's matrix or its transpose, in place. Substitution keeps the residual
 * small however ill-conditioned the matrix is, which a product with its inverse would not. */
CRL_SHARED void crl_aux_substitute(const crl_correction *correction, int side, crl_number *y,
                                   int32_t lane, int32_t lanes) {
    int32_t rank = correction->rank;
    int64_t down = side == CRL_L ? 1 : rank;
    int64_t across = side == CRL_L ? rank : 1;
    for (int32_t j = 0; j < rank; j++) {
        crl_aux_barrier();
        for (int32_t i = j + 1 + lane; i < rank; i += lanes) {
            y[i] = crl_number_less(y[i], correction->factors[i * down + j * across], y[j]);
        }
    }
    crl_aux_barrier();
    for (int32_t i = lane; i < rank; i += lanes) {
        y[i] = crl_number_quotient(y[i], correction->factors[i * (down + across)]);
    }
    for (int32_t j = rank - 1; j >= 0; j--) {
        crl_aux_barrier();
        for (int32_t i = lane; i < j; i += lanes) {
            y[i] = crl_number_less(y[i], correction->factors[i * down + j * across], y[j]);
        }
    }
    crl_aux_barrier();
}

/* One right-hand side, shared among `lanes` threads. The correction is the report's as it stands
 * when this runs, so a replayed graph never applies one of earlier factors. */
CRL_SHARED void crl_aux_compensate(const crl_resident *resident, const crl_vectors *v,
                                   int64_t column, int32_t lane, int32_t lanes) {
    int type = resident->structure.type;
    crl_correction correction = resident->values.report->correction;
    if (correction.rank == 0 || resident->values.report->outcome.is_settled) {
        return;
    }
    crl_number *y = correction.work + column * correction.rank;
    for (int32_t i = lane; i < correction.rank; i += lanes) {
        int64_t row = correction.line[!v->side][i];
        y[i] = crl_number_at(type, v->z, row * v->width + column);
    }
    crl_aux_substitute(&correction, v->side, y, lane, lanes);
    for (int32_t i = lane; i < correction.rank; i += lanes) {
        int64_t at = (int64_t)correction.line[v->side][i] * v->width + column;
        crl_number_put(type, v->r, at, crl_number_sum(crl_number_at(type, v->r, at), y[i]));
    }
}

/* One lane's part in an item of an operation with lanes. */
CRL_SHARED void crl_aux_lane(const crl_resident *resident, const crl_auxiliary *job, int64_t item,
                             int32_t lane, int32_t lanes) {
    switch (job->kind) {
    case CRL_AUX_PIVOT:
        crl_aux_pivot(&job->correction, job->first, crl_epsilon(resident->structure.type), lane,
                      lanes);
        break;
    case CRL_AUX_ELIMINATE:
        crl_aux_eliminate(&job->correction, job->first, item, lane, lanes);
        break;
    default:
        crl_aux_compensate(resident, &job->v, item, lane, lanes);
    }
}

#endif
