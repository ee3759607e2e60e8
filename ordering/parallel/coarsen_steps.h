/* Coarsening all pieces at once. Vertices that choose each other become pairs, and the others join
 * a pair beside them. Pieces that fit a mask are left out of the coarse graph. */
#ifndef CRL_COARSEN_STEPS_H
#define CRL_COARSEN_STEPS_H

#include "reduce_steps.h"

/* The weight that may join one pair, in vertices of the piece's mean weight. */
enum { CRL_MOST_JOINERS = 8 };

CRL_STEP int crl_fits_mask(const crl_pieces *graph, int32_t piece) {
    return crl_size_of_piece(graph, piece) <= CRL_MASK_VERTICES;
}

CRL_STEP int32_t crl_strength_of(const crl_pieces *graph, int32_t p) {
    return graph->strength ? graph->strength[p] : 1;
}

CRL_STEP int crl_is_paired(const int32_t *choice, int32_t v) {
    return choice && choice[v] >= 0 && choice[choice[v]] == v;
}

/* Both ends of an edge value it alike, so an edge that beats all around it is chosen by both. */
CRL_STEP float crl_tie_of(const crl_coarsen_job *job, int32_t v, int32_t p) {
    const crl_pieces *fine = &job->fine;
    int32_t u = fine->adjacent[p];
    uint32_t hash = crl_mix(job->seed + (uint32_t)(u ^ v) * 0x2c1b3c6dU + (uint32_t)(u + v));
    float noise = (float)(int32_t)(0x800000U + (hash >> 12));
    float weights = (float)CRL_MAX(fine->weight[u], 1) * (float)CRL_MAX(fine->weight[v], 1);
    return (float)crl_strength_of(fine, p) * noise / weights;
}

/* The neighbour with the strongest tie among those that `choice` has paired, or has not; or -1.
 * A vertex without neighbours makes do with one that is numbered next to it. */
CRL_STEP int32_t crl_closest_neighbour(const crl_coarsen_job *job, int32_t v, const int32_t *choice,
                                       int is_paired) {
    const crl_pieces *fine = &job->fine;
    int32_t end = fine->start[v + 1];
    if (fine->start[v] == end) {
        int32_t next = v ^ 1;
        int is_near = next < fine->n && fine->piece[next] == fine->piece[v];
        return is_near && crl_is_paired(choice, next) == is_paired ? next : -1;
    }
    int32_t closest = -1;
    float best = 0;
    for (int32_t p = fine->start[v]; p < end; p++) {
        int32_t u = fine->adjacent[p];
        float tie = crl_tie_of(job, v, p);
        if ((tie > best || (tie >= best && u < closest)) && crl_is_paired(choice, u) == is_paired) {
            closest = u;
            best = tie;
        }
    }
    return closest;
}

CRL_STEP void crl_choose_partner(const crl_coarsen_job *job, int32_t v) {
    job->joined[v] = 0;
    if (crl_fits_mask(&job->fine, job->fine.piece[v])) {
        job->choice[v] = -1;
    } else if (crl_is_paired(job->earlier, v)) {
        job->choice[v] = job->earlier[v];
    } else {
        job->choice[v] = crl_closest_neighbour(job, v, job->earlier, 0);
    }
}

CRL_STEP void crl_join_pair(const crl_coarsen_job *job, int32_t v) {
    if (crl_fits_mask(&job->fine, job->fine.piece[v])) {
        job->leader[v] = -1;
        return;
    }
    int32_t mate =
        crl_is_paired(job->choice, v) ? v : crl_closest_neighbour(job, v, job->choice, 1);
    int32_t leader = mate < 0 ? v : CRL_MIN(mate, job->choice[mate]);
    job->leader[v] = leader;
    if (mate >= 0 && mate != v) {
        crl_atomic_add(&job->joined[leader], job->fine.weight[v]);
    }
}

/* Where too many join a pair, as the leaves of a star do, they are dealt into several groups. */
CRL_STEP void crl_count_groups(const crl_coarsen_job *job, int32_t v) {
    int32_t piece = job->fine.piece[v];
    int64_t mean = 1 + job->fine.total[piece] / crl_size_of_piece(&job->fine, piece);
    job->groups[v] =
        job->leader[v] == v ? 1 + (int32_t)(job->joined[v] / (CRL_MOST_JOINERS * mean)) : 0;
}

/* Item v serves fine vertex v, and also sets entry v of the coarse `first`, which may be longer. */
CRL_STEP void crl_enter_group(const crl_coarsen_job *job, int32_t v) {
    const crl_pieces *fine = &job->fine;
    if (v <= fine->count) {
        job->coarse.first[v] = job->groups[fine->first[v]];
    }
    if (v >= fine->n) {
        return;
    }
    for (int32_t led = job->groups[v]; led < job->groups[v + 1]; led++) {
        job->coarse.piece[led] = fine->piece[v];
    }
    int32_t leader = job->leader[v];
    job->group[v] = -1;
    if (leader >= 0) {
        uint32_t groups = (uint32_t)(job->groups[leader + 1] - job->groups[leader]);
        uint32_t dealt = crl_is_paired(job->choice, v) ? 0 : crl_mix((uint32_t)v) % groups;
        int32_t group = job->groups[leader] + (int32_t)dealt;
        job->group[v] = group;
        crl_atomic_add(&job->coarse.weight[group], fine->weight[v]);
        crl_atomic_add(&job->table_start[group], crl_degree_of(fine, v));
    }
}

/* The tables hold each vertex plus one, so that they can start as zeros. */
CRL_STEP void crl_gather_edges(const crl_coarsen_job *job, int32_t item) {
    const crl_pieces *fine = &job->fine;
    int32_t v = item / CRL_LIST_LANES;
    int32_t group = job->group[v];
    if (group < 0) {
        return;
    }
    int32_t first = job->table_start[group];
    int32_t end = job->table_start[group + 1];
    int32_t found = 0;
    for (int32_t p = fine->start[v] + item % CRL_LIST_LANES; p < fine->start[v + 1];
         p += CRL_LIST_LANES) {
        int32_t other = job->group[fine->adjacent[p]];
        if (other == group) {
            continue;
        }
        uint64_t hash = crl_mix((uint32_t)other);
        int32_t slot = first + (int32_t)(hash * (uint32_t)(end - first) >> 32);
        int32_t held = crl_atomic_replace(&job->table_vertex[slot], 0, other + 1);
        while (held != 0 && held != other + 1) {
            slot = slot + 1 < end ? slot + 1 : first;
            held = crl_atomic_replace(&job->table_vertex[slot], 0, other + 1);
        }
        found += held == 0;
        crl_atomic_add(&job->table_strength[slot], crl_strength_of(fine, p));
    }
    crl_atomic_add(&job->coarse.start[group], found);
}

/* Leaves the tables as zeros again. */
CRL_STEP void crl_list_edges(const crl_coarsen_job *job, int32_t item) {
    const crl_pieces *coarse = &job->coarse;
    int32_t group = item / CRL_LIST_LANES;
    int32_t first = job->table_start[group] + item % CRL_LIST_LANES;
    int32_t end = job->table_start[group + 1];
    int32_t found = 0;
    for (int32_t slot = first; slot < end; slot += CRL_LIST_LANES) {
        found += job->table_vertex[slot] != 0;
    }
    int32_t at = coarse->start[group] + crl_atomic_add(&job->listed[group], found);
    for (int32_t slot = first; slot < end; slot += CRL_LIST_LANES) {
        if (job->table_vertex[slot] != 0) {
            coarse->adjacent[at] = job->table_vertex[slot] - 1;
            coarse->strength[at++] = job->table_strength[slot];
            job->table_vertex[slot] = 0;
            job->table_strength[slot] = 0;
        }
    }
}

#endif
