/* Ordering each leaf by minimum degree, on masks. The separators around it count in the degrees, as
 * in ../dissection_leaf.c. Their vertices are hashed to bits, so a few may count as one. */
#ifndef CRL_LEAF_STEPS_H
#define CRL_LEAF_STEPS_H

#include "reduce_steps.h"

enum { CRL_HALO_BITS = (CRL_LEAF_WORDS - 1) * CRL_MASK_VERTICES };

CRL_STEP void crl_mask_leaf_vertex(const crl_leaf_job *job, int32_t v) {
    const crl_pieces *core = &job->core;
    crl_places leaf = job->leaf[v];
    job->vertex[job->place[v]] = v;
    if (leaf.first == leaf.end) {
        return;
    }
    uint64_t row[CRL_LEAF_WORDS] = {crl_bit(job->place[v] - leaf.first)};
    for (int32_t p = core->start[v]; p < core->start[v + 1]; p++) {
        int32_t place = job->place[core->adjacent[p]];
        int32_t hashed = (int32_t)(crl_mix((uint32_t)place) % CRL_HALO_BITS);
        int32_t bit = place < leaf.end ? place - leaf.first : CRL_MASK_VERTICES + hashed;
        for (int word = 0; word < CRL_LEAF_WORDS; word++) {
            row[word] |= word == bit / CRL_MASK_VERTICES ? crl_bit(bit % CRL_MASK_VERTICES) : 0;
        }
    }
    for (int word = 0; word < CRL_LEAF_WORDS; word++) {
        job->masks[(int64_t)job->place[v] * CRL_LEAF_WORDS + word] = row[word];
    }
}

CRL_STEP int crl_degree_in_leaf(const uint64_t *row, uint64_t remaining) {
    int degree = crl_count_bits(row[0] & remaining);
    for (int word = 1; word < CRL_LEAF_WORDS; word++) {
        degree += crl_count_bits(row[word]);
    }
    return degree;
}

/* The item in a leaf's first place orders it. A vertex's key is twice its degree, plus one once it
 * has been updated. So a path is eliminated from both ends, which spares fill in dense rows. */
CRL_STEP void crl_eliminate_leaf(const crl_leaf_job *job, int32_t first) {
    crl_places leaf = job->leaf[job->vertex[first]];
    if (leaf.first != first || leaf.end == first) {
        return;
    }
    uint64_t *rows = job->masks + (int64_t)first * CRL_LEAF_WORDS;
    int size = leaf.end - first;
    uint64_t remaining = crl_first_bits(size);
    int16_t key[CRL_MASK_VERTICES];
    for (int v = 0; v < size; v++) {
        key[v] = (int16_t)(2 * crl_degree_in_leaf(rows + (int64_t)v * CRL_LEAF_WORDS, remaining));
    }
    for (int32_t place = first; place < leaf.end; place++) {
        int pivot = 0;
        for (int v = 1; v < size; v++) {
            pivot = key[v] < key[pivot] ? v : pivot;
        }
        job->place[job->vertex[first + pivot]] = place;
        remaining &= ~crl_bit(pivot);
        key[pivot] = INT16_MAX;
        const uint64_t *pivot_row = rows + (int64_t)pivot * CRL_LEAF_WORDS;
        for (uint64_t touched = pivot_row[0] & remaining; touched; touched &= touched - 1) {
            int v = crl_first_bit(touched);
            uint64_t *row = rows + (int64_t)v * CRL_LEAF_WORDS;
            for (int word = 0; word < CRL_LEAF_WORDS; word++) {
                row[word] |= pivot_row[word];
            }
            key[v] = (int16_t)(2 * crl_degree_in_leaf(row, remaining) + 1);
        }
    }
}

#endif
