/* The symmetry of the values, and the scales of ../equilibrate.h. */
#ifndef CRL_VALUE_STEPS_H
#define CRL_VALUE_STEPS_H

#include "../../input/symmetry.h"
#include "../equilibrate.h"
#include "graph_steps.h"

CRL_STEP void crl_measure_entry(const crl_value_job *job, int32_t p) {
    crl_value_signs *signs = job->signs;
    int32_t row = crl_row_of_entry(&job->rows, p);
    int32_t col = job->rows.index[p];
    crl_number value = crl_entry_value(&job->sources, p, job->type, job->values);
    job->magnitude[p] = crl_number_abs(value);
    int is_restricted = row == col && crl_restricts_diagonal(job->symmetry, job->type);
    if (!crl_is_finite(job->magnitude[p]) ||
        (is_restricted && !crl_suits_diagonal(job->symmetry, job->type, value))) {
        signs->is_faulty = 1;
    }
    crl_atomic_raise(&job->largest[row], job->magnitude[p]);
    int32_t sum = p % CRL_HASH_SUMS;
    crl_atomic_add_hash(&signs->of_hermitian[sum], crl_asymmetry_of(row, col, value, 1));
    if (crl_is_complex(job->type)) {
        crl_atomic_add_hash(&signs->of_symmetric[sum], crl_asymmetry_of(row, col, value, 0));
    }
}

CRL_STEP void crl_raise_column(const crl_value_job *job, int32_t p) {
    double largest = job->largest[crl_row_of_entry(&job->rows, p)];
    if (largest > 0) {
        crl_atomic_raise(&job->scale[job->rows.index[p]], job->magnitude[p] / largest);
    }
}

CRL_STEP void crl_invert_column(const crl_value_job *job, int32_t j) {
    job->scale[j] = job->scale[j] > 0 ? 1 / job->scale[j] : 1;
    job->largest[j] = 0;
}

CRL_STEP void crl_start_scale(const crl_value_job *job, int32_t j) {
    job->scale[j] = 1;
}

CRL_STEP void crl_rebalance_scale(const crl_value_job *job, int32_t i) {
    double scale = crl_rebalanced_scale(job->scale[i], job->largest[i]);
    if (scale != job->scale[i]) {
        job->scale[i] = scale;
        job->signs->has_rescaled = 1;
    }
}

CRL_STEP void crl_raise_row(const crl_value_job *job, int32_t p) {
    double scaled = job->magnitude[p] * job->scale[job->rows.index[p]];
    crl_atomic_raise(&job->largest[crl_row_of_entry(&job->rows, p)], scaled);
}

/* Also rounds the scale of an unsymmetric matrix's column. The others are powers of two. */
CRL_STEP void crl_test_diagonal(const crl_value_job *job, int32_t i) {
    int64_t p = crl_sorted_entry(&job->rows, i, i);
    if (p < 0) {
        job->signs->has_gaps = 1;
    } else if (!crl_is_strong_diagonal(job->magnitude[p] * job->scale[i], job->largest[i])) {
        job->signs->has_weak_diagonal = 1;
    }
    if (job->symmetry == CARACAL_GENERAL) {
        job->scale[i] = crl_power_of_two_near(job->scale[i]);
    }
}

#endif
