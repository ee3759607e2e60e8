/* The members of a batch, as an executor sees them.
 *
 * A batch is a stride. Each member has a seat, which holds all arrays of its crl_values, and seats
 * lie at equal distances, as the members' vectors do. A GPU takes many members in each launch, and
 * a thread block finds its own by the second index of the grid. The CPU takes one at a time. */
#ifndef CRL_MEMBERS_H
#define CRL_MEMBERS_H

#include "executor.h"

/* The limit of a grid's second index. */
enum { CRL_MOST_MEMBERS_AT_ONCE = 65535 };

/* An array may be NULL if `bytes` is 0. C forbids even that sum, but kernels skip the test. */
CRL_SHARED void *crl_further_on(void *array, int64_t bytes) {
#ifdef __CUDA_ARCH__
    return (char *)array + bytes;
#else
    return bytes == 0 ? array : (char *)array + bytes;
#endif
}

/* The same arrays in a seat that lies so many bytes further on. All share the given scales. */
CRL_SHARED crl_values crl_values_further_on(crl_values values, int64_t bytes) {
    values.matrix = crl_further_on(values.matrix, bytes);
    values.scaled = crl_further_on(values.scaled, bytes);
    values.store = crl_further_on(values.store, bytes);
    values.scale[CRL_L] = (double *)crl_further_on(values.scale[CRL_L], bytes);
    if (values.scale[CRL_U] != values.given_scale) {
        values.scale[CRL_U] = (double *)crl_further_on(values.scale[CRL_U], bytes);
    }
    values.pivot_row = (int32_t *)crl_further_on(values.pivot_row, bytes);
    values.pivot_kind = (uint8_t *)crl_further_on(values.pivot_kind, bytes);
    values.report = (crl_report *)crl_further_on(values.report, bytes);
    values.probe = crl_further_on(values.probe, bytes);
    values.is_singular_row = (uint8_t *)crl_further_on(values.is_singular_row, bytes);
    return values;
}

CRL_SHARED crl_vectors crl_vectors_further_on(crl_vectors v, int64_t bytes) {
    v.b = crl_further_on(v.b, bytes);
    v.x = crl_further_on(v.x, bytes);
    v.r = crl_further_on(v.r, bytes);
    v.y = crl_further_on(v.y, bytes);
    v.z = crl_further_on(v.z, bytes);
    v.slots = crl_further_on(v.slots, bytes);
    v.swept_r = crl_further_on(v.swept_r, bytes);
    v.swept_z = crl_further_on(v.swept_z, bytes);
    return v;
}

/* Among the members in hand, the one that the calling thread works for. */
#ifdef __CUDA_ARCH__
#define CRL_OWN_MEMBER blockIdx.y
#else
#define CRL_OWN_MEMBER 0
#endif

CRL_SHARED crl_values crl_own_values(const crl_resident *resident) {
    return crl_values_further_on(resident->values, CRL_OWN_MEMBER * resident->seat_bytes);
}

/* Indexing crl_own_values by a side would put its whole result into a GPU's slow local memory. */
CRL_SHARED double *crl_own_scales(const crl_resident *resident, int side) {
    double *scale = resident->values.scale[side];
    int64_t seat_bytes = scale == resident->values.given_scale ? 0 : resident->seat_bytes;
    return (double *)crl_further_on(scale, CRL_OWN_MEMBER * seat_bytes);
}

/* For one of the vectors of `all`. */
CRL_SHARED void *crl_own_vector(const crl_vectors *all, void *vector) {
    return crl_further_on(vector, CRL_OWN_MEMBER * all->member_bytes);
}

CRL_SHARED crl_vectors crl_own_vectors(const crl_vectors *all) {
    return crl_vectors_further_on(*all, CRL_OWN_MEMBER * all->member_bytes);
}

/* What the host reads of a member. It outlasts the seat, which the next part may take. */
typedef struct crl_record {
    double backward_error;
    int32_t steps;
    int8_t factor_status;
    int8_t status;
    int8_t pending_status; /* the first failure of enqueued work, since the host cleared it */
} crl_record;

/* Follows a member's factorization or solve. */
CRL_SHARED void crl_update_record(crl_record *record, const crl_outcome *outcome, int is_pending) {
    const crl_verdict *last = &outcome->last;
    if (last->phase == CRL_IN_FACTOR) {
        record->factor_status = (int8_t)last->status;
    }
    int has_solved = last->phase == CRL_IN_SOLVE && !outcome->has_no_factors;
    record->status = (int8_t)(has_solved ? last->status : record->factor_status);
    record->backward_error = has_solved ? last->backward_error : NAN;
    record->steps = has_solved ? last->steps : 0;
    if (is_pending && record->pending_status == CARACAL_OK) {
        record->pending_status = record->status;
    }
}

#endif
