/* The items of the jobs that try M's factors: drawing the loads, and testing the coupling and W. */
#ifndef CRL_SCHUR_TRIAL_ITEMS_H
#define CRL_SCHUR_TRIAL_ITEMS_H

#include "solve_items.h"

/* From 1/2 to 3/2, and the same every time. */
CRL_SHARED double crl_schur_random(int32_t item) {
    uint64_t hash = ((uint64_t)item + 1) * 0x9e3779b97f4a7c15U;
    hash = (hash ^ hash >> 32) * 0xd1342543de82ef95U;
    return 0.5 + (double)(hash >> 40) / (1 << 24);
}

/* A random kept value of about one over `weight`, unless its loads would overflow. */
CRL_SHARED crl_number crl_schur_random_kept(const crl_schur_split *split, int32_t j,
                                            double weight) {
    double largest = 1;
    for (int32_t link = split->first_link[j]; link < split->first_link[j + 1]; link++) {
        largest = fmax(largest, crl_number_size(crl_schur_entry(split, split->link_entry[link])));
    }
    double value = crl_schur_random(split->kept[j]) / weight;
    return crl_number_of(fmin(value, crl_schur_most_load(split) / largest), 0);
}

/* Each scaled row gets a load near 1, and so does the interior from each kept unknown. The loads
 * have one sign, so that those of a floating part are far from cancelling. */
CRL_SHARED void crl_schur_draw(const crl_schur_job *job, int32_t row) {
    const crl_schur_split *split = &job->split;
    int32_t j = split->place[row];
    double most = crl_schur_most_load(split);
    double load = j < 0 ? fmin(crl_schur_random(row) / crl_schur_row_scale(job, row), most) : 0;
    crl_schur_put(&job->b, row, CRL_SCHUR_LOADED, crl_number_of(load, 0));
    crl_schur_put(&job->b, row, CRL_SCHUR_UNLOADED, crl_number_of(0, 0));
    if (j < 0) {
        return;
    }
    double largest = crl_schur_influence(job, j);
    crl_number value = largest > 0 ? crl_schur_random_kept(split, j, largest) : crl_number_of(0, 0);
    for (int32_t col = 0; col < CRL_SCHUR_TRIAL_COLUMNS; col++) {
        crl_schur_put(&job->x_kept, j, col, value);
    }
}

/* A leak must vanish beside the row's load alone. A singular interior has terms that are far
 * larger. */
CRL_SHARED void crl_schur_seek_leak(const crl_schur_job *job, int32_t row) {
    const crl_schur_split *split = &job->split;
    if (split->place[row] >= 0) {
        return;
    }
    double load = crl_schur_at(&job->b, row, CRL_SCHUR_LOADED).re;
    if (!(crl_schur_leak(job, row, CRL_SCHUR_LOADED) <= crl_epsilon(split->type) * load)) {
        split->fault[CRL_SCHUR_LEAK] = 1;
    }
}

CRL_SHARED void crl_schur_multiply(const crl_schur_job *job, int32_t i, int32_t share) {
    const crl_schur_split *split = &job->split;
    crl_schur_sum sum = {{0, 0}, 0};
    for (int32_t j = share; j < split->count; j += CRL_SCHUR_SHARES) {
        crl_schur_add_term(&sum, crl_schur_update_at(job, i, j),
                           crl_schur_kept_value(job, j, CRL_SCHUR_UNLOADED));
    }
    split->shares[(int64_t)share * split->count + i] = sum;
}

CRL_SHARED void crl_schur_size_row(const crl_schur_split *split, int32_t i) {
    double size = 0;
    for (int32_t share = 0; share < CRL_SCHUR_SHARES; share++) {
        size += split->shares[(int64_t)share * split->count + i].size;
    }
    split->row_size[i] = size;
}

CRL_SHARED void crl_schur_weigh(const crl_schur_job *job, int32_t j, int32_t share) {
    const crl_schur_split *split = &job->split;
    double weight = 0;
    for (int32_t i = share; i < split->count; i += CRL_SCHUR_SHARES) {
        if (split->row_size[i] > 0) {
            double size = crl_number_size(crl_schur_update_at(job, i, j));
            weight = fmax(weight, size / split->row_size[i]);
        }
    }
    split->shares[(int64_t)share * split->count + j].size = weight;
}

/* Scales that suit the pivots may not suit W, whose large columns would then hide the errors of the
 * others. So each entry of v grows until its column counts in some row, whatever its units. */
CRL_SHARED void crl_schur_balance(const crl_schur_job *job, int32_t j) {
    const crl_schur_split *split = &job->split;
    double weight = 0;
    for (int32_t share = 0; share < CRL_SCHUR_SHARES; share++) {
        weight = fmax(weight, split->shares[(int64_t)share * split->count + j].size);
    }
    if (weight > 0) {
        crl_schur_put(&job->x_kept, j, CRL_SCHUR_UNLOADED, crl_schur_random_kept(split, j, weight));
    }
}

/* The solve has shown that x1 and v satisfy the interior's rows. This is the componentwise test of
 * a kept row, with W v for its right-hand side. A22 has no part in it, and so can hide nothing. */
CRL_SHARED void crl_schur_compare(const crl_schur_job *job, int32_t i) {
    const crl_schur_split *split = &job->split;
    crl_schur_sum residual = crl_schur_interior_terms(job, split->kept[i], CRL_SCHUR_UNLOADED);
    for (int32_t share = 0; share < CRL_SCHUR_SHARES; share++) {
        crl_schur_sum part = split->shares[(int64_t)share * split->count + i];
        residual.value = crl_number_sum(residual.value, crl_number_scaled(part.value, -1));
        residual.size += part.size;
    }
    if (!crl_is_finite(residual.size) ||
        !(crl_number_size(residual.value) <= job->tolerance * residual.size)) {
        split->fault[CRL_SCHUR_MISMATCH] = 1;
    }
}

#endif
