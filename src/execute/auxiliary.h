/* The operations behind GMRES, the determinant, mixed precision and a batch's records. They
 * take little of the time, so both executors share this one source: the CPU loops over the items
 * that the GPU gives to threads. Every output has one writer and one order of summation. */
#ifndef CRL_AUXILIARY_H
#define CRL_AUXILIARY_H

#include "members.h"

/* The most vectors that one operation combines. */
enum { CRL_MOST_TERMS = 41 };

enum {
    CRL_AUX_DIAGONAL,      /* target = the diagonal of inv(U), or D, in the factors' type */
    CRL_AUX_MULTIPLY,      /* target = the scaled matrix, or its transpose, times z */
    CRL_AUX_PROJECT,       /* sums = the shares of each term's inner product with target */
    CRL_AUX_COMBINE,       /* target = kept target + the terms times their weights */
    CRL_AUX_CONJUGATE,     /* target, one of a sweep's vectors, in place */
    CRL_AUX_TO_SWEEP,      /* swept_r from r */
    CRL_AUX_FROM_SWEEP,    /* z from swept_z */
    CRL_AUX_UNSETTLE,      /* readies the report for a sweep outside any solve */
    CRL_AUX_CLEAR_SEAT,    /* the report = terms, and the rows' scales are 1 */
    CRL_AUX_RECORD,        /* target, the members' records, from their outcomes */
    CRL_AUX_RECORD_PENDING /* the same, and keeps a first failure for the next wait */
};

struct crl_auxiliary {
    int32_t kind;
    int32_t count;  /* of terms */
    int32_t shares; /* into which each inner product is split */
    crl_vectors v;
    void *target;
    const void *terms; /* vectors of n values, one after another */
    crl_number *sums;
    double kept;
    crl_number weight[CRL_MOST_TERMS];
};

CRL_SHARED int64_t crl_aux_items(const crl_resident *resident, const crl_auxiliary *job) {
    switch (job->kind) {
    case CRL_AUX_CONJUGATE:
    case CRL_AUX_TO_SWEEP:
    case CRL_AUX_FROM_SWEEP:
        return (int64_t)resident->structure.system.n * job->v.width;
    case CRL_AUX_DIAGONAL:
        return resident->structure.plan.fronts;
    case CRL_AUX_UNSETTLE:
    case CRL_AUX_RECORD:
    case CRL_AUX_RECORD_PENDING:
        return 1;
    case CRL_AUX_CLEAR_SEAT:
        return CRL_MAX((int32_t)sizeof(crl_report), resident->structure.system.n);
    case CRL_AUX_PROJECT:
        return (int64_t)job->shares * job->count;
    default:
        return resident->structure.system.n;
    }
}

CRL_SHARED void crl_aux_diagonal(const crl_resident *resident, const crl_auxiliary *job,
                                 int64_t item) {
    int type = resident->structure.factor_type;
    const crl_front *front = &resident->structure.plan.front[item];
    for (int32_t j = 0; j < front->pivots; j++) {
        int32_t block = j - j % CRL_BLOCK;
        int64_t at = crl_inverse_offset(front, CRL_U, block) +
                     (int64_t)(j - block) * (crl_sweep_rows(front, block) + 1);
        at = resident->structure.plan.symmetry == CARACAL_GENERAL ? at
                                                                  : crl_diagonal_offset(front, j);
        crl_number_put(type, job->target, front->first_pivot + j,
                       crl_number_at(type, crl_own_values(resident).store, at));
    }
}

CRL_SHARED void crl_aux_multiply(const crl_resident *resident, const crl_auxiliary *job,
                                 int64_t row) {
    int type = resident->structure.type;
    int side = job->v.side;
    const crl_lines *lines = &resident->structure.system.lines[side];
    const void *z = crl_own_vector(&job->v, job->v.z);
    crl_number sum = crl_number_of(0, 0);
    for (int32_t p = lines->start[row]; p < lines->start[row + 1]; p++) {
        int32_t col = lines->index[p];
        crl_number entry =
            crl_number_at(type, crl_own_values(resident).matrix, crl_entry_at(lines, p));
        entry = crl_number_scaled(entry, crl_own_scales(resident, side)[row] *
                                             crl_own_scales(resident, !side)[col]);
        sum = crl_number_plus(sum, entry, crl_number_at(type, z, col));
    }
    crl_number_put(type, crl_own_vector(&job->v, job->target), row, sum);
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

/* Single vectors for double values are divided by the size of their right-hand side, which keeps
 * every residual of the refinement well within a float's range. */
CRL_SHARED void crl_aux_convert(const crl_resident *resident, const crl_auxiliary *job,
                                int64_t item) {
    int type = resident->structure.type;
    crl_vectors v = crl_own_vectors(&job->v);
    if (crl_own_values(resident).report->outcome.is_settled) {
        return;
    }
    double size =
        crl_own_values(resident).report->norm[CRL_NORM_SCALED_B][crl_column_of_item(&v, item)];
    int32_t stage = crl_own_values(resident).report->outcome.stage;
    int is_probing = stage != CRL_STAGE_ITERATE && stage != CRL_STAGE_BALANCE;
    double unit = is_probing || crl_is_single(type) ? 1 : CRL_MAX(size, DBL_MIN);
    if (job->kind == CRL_AUX_TO_SWEEP) {
        crl_number r = crl_number_at(type, v.r, item);
        crl_number_put(resident->structure.factor_type, v.swept_r, item,
                       crl_number_scaled(r, 1 / unit));
    } else {
        crl_number z = crl_number_at(resident->structure.factor_type, v.swept_z, item);
        crl_number_put(type, v.z, item, crl_number_scaled(z, unit));
    }
}

CRL_SHARED void crl_aux_conjugate(const crl_resident *resident, const crl_auxiliary *job,
                                  int64_t item) {
    int type = resident->structure.factor_type;
    void *target = crl_own_vector(&job->v, job->target);
    crl_number value = crl_number_at(type, target, item);
    /* With the other sign, a NaN could be the one for which a GPU's sweeps wait. */
    if (!crl_own_values(resident).report->outcome.is_settled && crl_is_finite(value.im)) {
        crl_number_put(type, target, item, crl_number_conjugate(value));
    }
}

/* The CPU's staging starts from the scales that it finds. */
CRL_SHARED void crl_aux_clear_seat(const crl_resident *resident, const crl_auxiliary *job,
                                   int64_t item) {
    if (item < (int64_t)sizeof(crl_report)) {
        ((char *)crl_own_values(resident).report)[item] = ((const char *)job->terms)[item];
    }
    if (item < resident->structure.system.n) {
        crl_own_scales(resident, CRL_L)[item] = 1;
    }
}

CRL_SHARED void crl_aux_item(const crl_resident *resident, const crl_auxiliary *job, int64_t item) {
    crl_outcome *outcome = &crl_own_values(resident).report->outcome;
    switch (job->kind) {
    case CRL_AUX_UNSETTLE: /* the stage tells mixed precision that the size of r is about 1 */
        outcome->is_settled = 0;
        outcome->stage = CRL_STAGE_PROBE;
        break;
    case CRL_AUX_CLEAR_SEAT:
        crl_aux_clear_seat(resident, job, item);
        break;
    case CRL_AUX_RECORD:
    case CRL_AUX_RECORD_PENDING:
        crl_update_record((crl_record *)job->target + CRL_OWN_MEMBER, outcome,
                          job->kind == CRL_AUX_RECORD_PENDING);
        break;
    case CRL_AUX_DIAGONAL:
        crl_aux_diagonal(resident, job, item);
        break;
    case CRL_AUX_CONJUGATE:
        crl_aux_conjugate(resident, job, item);
        break;
    case CRL_AUX_MULTIPLY:
        crl_aux_multiply(resident, job, item);
        break;
    case CRL_AUX_PROJECT:
        crl_aux_project(resident, job, item);
        break;
    case CRL_AUX_TO_SWEEP:
    case CRL_AUX_FROM_SWEEP:
        crl_aux_convert(resident, job, item);
        break;
    default:
        crl_aux_combine(resident, job, item);
    }
}

#endif
