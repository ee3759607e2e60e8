/* The separators of ../landmarks.h, for all pieces at once. */
#ifndef CRL_LANDMARK_STEPS_H
#define CRL_LANDMARK_STEPS_H

#include "reduce_steps.h"

CRL_STEP uint64_t *crl_landmark_key(const crl_landmark_job *job, int32_t landmark, int32_t piece) {
    return &job->key[landmark * job->graph.count + piece];
}

CRL_STEP int32_t *crl_distance_of(const crl_landmark_job *job, int32_t landmark, int32_t v) {
    return &job->distance[landmark * job->core + job->graph.origin[v]];
}

/* Each round finds the least key beyond the last round's. */
CRL_STEP int crl_bid_for_landmark(const crl_landmark_job *job, int32_t v, int32_t round) {
    int32_t piece = job->graph.piece[v];
    uint64_t key = crl_key_as_landmark(v, crl_degree_of(&job->graph, v));
    if (round == 0 || key > *crl_landmark_key(job, round - 1, piece)) {
        crl_atomic_min(crl_landmark_key(job, round, piece), key);
    }
    return 1;
}

/* Queues a vertex at that distance, after the `passed` nearer ones. */
CRL_STEP void crl_reach_vertex(const crl_landmark_job *job, int32_t landmark, int32_t v,
                               int32_t distance, int32_t passed) {
    int32_t *reached = &job->reached[distance * CRL_MOST_LANDMARKS + landmark];
    job->queue[landmark * job->graph.n + passed + crl_atomic_add(reached, 1)] = v;
}

/* The searches from all pieces' first landmarks are one search, and so on. */
CRL_STEP void crl_start_landmark_search(const crl_landmark_job *job, int32_t v) {
    uint64_t key = crl_key_as_landmark(v, crl_degree_of(&job->graph, v));
    for (int32_t landmark = 0; landmark < CRL_MOST_LANDMARKS; landmark++) {
        int is_landmark = key == *crl_landmark_key(job, landmark, job->graph.piece[v]);
        *crl_distance_of(job, landmark, v) = is_landmark ? 0 : -1;
        if (is_landmark) {
            crl_reach_vertex(job, landmark, v, 0, 0);
        }
    }
}

CRL_STEP int crl_advance_landmark_search(const crl_landmark_job *job, int32_t item, int32_t round) {
    const crl_pieces *graph = &job->graph;
    int32_t landmark = item / CRL_SEARCH_LANES;
    int32_t lane = item % CRL_SEARCH_LANES;
    int32_t last = round * CRL_MOST_LANDMARKS + landmark;
    int32_t end = job->passed[last] + job->reached[last];
    if (lane == 0) {
        job->passed[last + CRL_MOST_LANDMARKS] = end;
    }
    for (int32_t k = job->passed[last] + lane / CRL_LIST_LANES; k < end;
         k += CRL_SEARCH_LANES / CRL_LIST_LANES) {
        int32_t v = job->queue[landmark * graph->n + k];
        for (int32_t p = graph->start[v] + lane % CRL_LIST_LANES; p < graph->start[v + 1];
             p += CRL_LIST_LANES) {
            int32_t u = graph->adjacent[p];
            if (crl_atomic_replace(crl_distance_of(job, landmark, u), -1, round + 1) < 0) {
                crl_reach_vertex(job, landmark, u, round + 1, end);
            }
        }
    }
    return job->reached[last] > 0;
}

/* Vertices that the search has not reached count as one step beyond its bound. */
CRL_STEP int32_t crl_bounded_distance(const crl_landmark_job *job, int32_t landmark, int32_t v) {
    int32_t distance = *crl_distance_of(job, landmark, v);
    return distance < 0 ? job->longest + 1 : distance;
}

/* The distance, shifted and clamped to between 0 and the size of the piece. The shift puts the
 * first vertex of the piece halfway. Levels still separate, since those of neighbours differ by at
 * most one. */
CRL_STEP int32_t crl_level_of_vertex(const crl_landmark_job *job, int32_t landmark, int32_t v) {
    int32_t piece = job->graph.piece[v];
    int32_t size = crl_size_of_piece(&job->graph, piece);
    int32_t middle = crl_bounded_distance(job, landmark, job->graph.first[piece]);
    int32_t level = crl_bounded_distance(job, landmark, v) - middle + size / 2;
    return CRL_MAX(CRL_MIN(level, size - 1), 0);
}

CRL_STEP int32_t *crl_levels_of_piece(const crl_landmark_job *job, int32_t landmark,
                                      int32_t piece) {
    return &job->level_weight[landmark * job->graph.n + job->graph.first[piece]];
}

CRL_STEP void crl_weigh_levels(const crl_landmark_job *job, int32_t v) {
    for (int32_t landmark = 0; landmark < CRL_MOST_LANDMARKS; landmark++) {
        int32_t *levels = crl_levels_of_piece(job, landmark, job->graph.piece[v]);
        crl_atomic_add(&levels[crl_level_of_vertex(job, landmark, v)], job->graph.weight[v]);
    }
}

/* The weights have been summed. Each vertex stands for the level that has its rank in the piece. */
CRL_STEP void crl_bid_level_set(const crl_landmark_job *job, int32_t v) {
    int32_t piece = job->graph.piece[v];
    int32_t level = v - job->graph.first[piece];
    for (int32_t landmark = 0; landmark < CRL_MOST_LANDMARKS; landmark++) {
        const int32_t *before = crl_levels_of_piece(job, landmark, piece);
        int32_t weight[3];
        weight[CRL_LEFT] = before[level] - before[0];
        weight[CRL_SEPARATOR] = before[level + 1] - before[level];
        weight[CRL_RIGHT] = job->graph.total[piece] - weight[CRL_LEFT] - weight[CRL_SEPARATOR];
        if (crl_parts_are_fair(weight[CRL_LEFT], weight[CRL_RIGHT], job->graph.total[piece])) {
            float cost = (float)crl_separator_cost(weight);
            uint32_t bits = 0;
            memcpy(&bits, &cost, sizeof bits);
            uint32_t choice = (uint32_t)(level * CRL_MOST_LANDMARKS + landmark);
            crl_atomic_min(&job->level_set[piece], (uint64_t)bits << 32 | choice);
        }
    }
}

CRL_STEP float crl_cost_of_level_set(const crl_landmark_job *job, int32_t piece) {
    uint32_t bits = (uint32_t)(job->level_set[piece] >> 32);
    float cost = FLT_MAX;
    if (bits != UINT32_MAX) {
        memcpy(&cost, &bits, sizeof cost);
    }
    return cost;
}

/* Without a level set, all vertices are on the left. */
CRL_STEP int crl_side_of_level_set(const crl_landmark_job *job, int32_t v) {
    uint32_t choice = (uint32_t)job->level_set[job->graph.piece[v]];
    int32_t radius = (int32_t)(choice / CRL_MOST_LANDMARKS);
    int32_t level = crl_level_of_vertex(job, (int32_t)(choice % CRL_MOST_LANDMARKS), v);
    return level < radius ? CRL_LEFT : level > radius ? CRL_RIGHT : CRL_SEPARATOR;
}

#endif
