/* The elimination tree and the column counts: see elimination.c. */
#ifndef CRL_ELIMINATION_STEPS_H
#define CRL_ELIMINATION_STEPS_H

#include "graph_steps.h"

/* ---- The lightest spanning forest (Boruvka, 1926) ---- */

CRL_STEP void crl_plant_step(const crl_forest_job *job, int32_t step) {
    job->root[step] = step;
    job->best[step] = UINT64_MAX;
    job->forest.key[step] = job->forest.count;
    job->forest.value[step] = step;
}

/* The earlier step breaks ties, so no two edges weigh the same and no hooks form a long cycle. */
CRL_STEP void crl_bid_edge(const crl_forest_job *job, int32_t edge) {
    int32_t later = job->edges.key[edge];
    int32_t earlier = job->edges.value[edge];
    if (job->root[later] != job->root[earlier]) {
        uint64_t weight = (uint64_t)later << 32 | (uint32_t)earlier;
        crl_atomic_min(&job->best[job->root[later]], weight);
        crl_atomic_min(&job->best[job->root[earlier]], weight);
    }
}

/* Of two roots that have chosen one edge, the later stays. */
CRL_STEP void crl_hook_root(const crl_forest_job *job, int32_t step) {
    uint64_t best = job->best[step];
    job->hook[step] = -1;
    if (best == UINT64_MAX) {
        return;
    }
    int32_t later = (int32_t)(best >> 32);
    int32_t earlier = (int32_t)(uint32_t)best;
    int32_t other = job->root[later] == step ? job->root[earlier] : job->root[later];
    if (job->best[other] != best || step < other) {
        job->hook[step] = other;
        job->forest.key[step] = later;
        job->forest.value[step] = earlier;
        *job->has_joined = 1;
    }
}

/* The first round sets the hooks, and each later one halves the ways to the roots. */
CRL_STEP int crl_seek_root(const crl_forest_job *job, int32_t step, int32_t round) {
    if (round == 0) {
        job->root[step] = job->hook[step] < 0 ? job->root[step] : job->hook[step];
        job->best[step] = UINT64_MAX;
        return 1;
    }
    int32_t next = job->root[step];
    int32_t beyond = crl_latest(&job->root[next]);
    if (beyond != next) {
        job->root[step] = beyond;
    }
    return beyond != next;
}

/* ---- The counts (Gilbert, Ng and Peyton, 1994) ---- */

/* A round makes one level of the tree of maxima, from the bottom. */
CRL_STEP int crl_raise_highest(const crl_count_job *job, int32_t item, int32_t round) {
    int32_t end = ((job->n - 1) >> round) + 1;
    int32_t node = (end + 1) / 2 + item;
    if (node < end) {
        const int32_t *below = job->highest + 2 * (int64_t)node;
        job->highest[node] = CRL_MAX(below[0], below[1]);
    }
    return end > 2;
}

/* In postorder, the steps from one up to just before another all lie below their lowest common
 * ancestor, and one of them is its child. */
CRL_STEP int32_t crl_common_ancestor(const crl_count_job *job, int32_t first, int32_t later) {
    int32_t ancestor = later;
    for (int32_t low = job->n + first, high = job->n + later; low < high; low /= 2, high /= 2) {
        if (low % 2) {
            ancestor = CRL_MAX(ancestor, job->highest[low]);
            low++;
        }
        if (high % 2) {
            ancestor = CRL_MAX(ancestor, job->highest[high - 1]);
        }
    }
    return ancestor;
}

/* A row covers the path from each earlier neighbour to where the next one's joins it. */
CRL_STEP void crl_tally_edge(const crl_count_job *job, int32_t edge) {
    int32_t step = job->edges.value[edge];
    crl_atomic_add(&job->excess[step], 1);
    crl_atomic_add(&job->excess[crl_common_ancestor(job, step, crl_next_in_row(&job->edges, edge))],
                   -1);
}

#endif
