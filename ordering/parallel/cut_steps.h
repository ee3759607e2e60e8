/* Cutting each piece in two, on all levels of its coarsening. These are cuts of edges, because a
 * coarse graph can be too dense for a vertex separator where the piece itself has a good one. */
#ifndef CRL_CUT_STEPS_H
#define CRL_CUT_STEPS_H

#include "coarsen_steps.h"

/* NULL for a piece that would not shrink so far. */
CRL_STEP const crl_pieces *crl_level_of_growth(const crl_growth_job *job, int32_t piece) {
    for (int level = 0; level < job->levels; level++) {
        if (crl_fits_mask(&job->level[level], piece)) {
            return &job->level[level];
        }
    }
    return NULL;
}

CRL_STEP void crl_sum_strengths(const crl_growth_job *job, int32_t item) {
    int32_t piece = item / CRL_MASK_VERTICES;
    const crl_pieces *graph = crl_level_of_growth(job, piece);
    if (!graph || item % CRL_MASK_VERTICES >= crl_size_of_piece(graph, piece)) {
        return;
    }
    int32_t v = graph->first[piece] + item % CRL_MASK_VERTICES;
    int32_t sum = 0;
    for (int32_t p = graph->start[v]; p < graph->start[v + 1]; p++) {
        sum += crl_strength_of(graph, p);
    }
    job->degree[item] = sum;
}

/* A cut in the making, of a piece that fits a mask. */
typedef struct crl_growth {
    uint64_t left;
    uint64_t touched; /* by the right */
    int32_t weight[3];
    int32_t edges_cut;
    int32_t to_right[CRL_MASK_VERTICES]; /* the strength of each vertex's ties there */
} crl_growth;

/* The vertex on the left that is tied to the right by the greatest share, give or take a quarter.
 * If none is tied at all, any one. */
CRL_STEP int crl_next_to_grow(const crl_growth *growth, const int32_t *degree, uint32_t seed) {
    uint64_t frontier = growth->left & growth->touched;
    int next = 0;
    float best = 0;
    for (uint64_t rest = frontier ? frontier : growth->left; rest; rest &= rest - 1) {
        int v = crl_first_bit(rest);
        float noise = (float)(int32_t)(0x400U + ((seed * (uint32_t)(2 * v + 1)) >> 24));
        float share = frontier ? noise * (float)growth->to_right[v] / (float)degree[v] : noise;
        next = share > best ? v : next;
        best = CRL_MAX(share, best);
    }
    return next;
}

CRL_STEP void crl_grow_by(crl_growth *growth, const crl_pieces *graph, const int32_t *degree,
                          int32_t first, int v) {
    growth->left &= ~crl_bit(v);
    growth->weight[CRL_LEFT] -= graph->weight[first + v];
    growth->weight[CRL_RIGHT] += graph->weight[first + v];
    growth->edges_cut += degree[v] - 2 * growth->to_right[v];
    int32_t end = graph->start[first + v + 1];
    for (int32_t p = graph->start[first + v]; p < end; p++) {
        int u = graph->adjacent[p] - first;
        growth->touched |= crl_bit(u);
        growth->to_right[u] += crl_strength_of(graph, p);
    }
}

/* Grows the right part of a small piece from a random vertex, and keeps the best stage. */
CRL_STEP void crl_grow_cut(const crl_growth_job *job, int32_t item) {
    int32_t piece = item / CRL_TRIES;
    const crl_pieces *level = crl_level_of_growth(job, piece);
    if (!level || crl_size_of_piece(level, piece) == 0) {
        return;
    }
    const crl_pieces copy = *level;
    const crl_pieces *graph = &copy;
    const int32_t *degree = job->degree + (int64_t)piece * CRL_MASK_VERTICES;
    int32_t first = graph->first[piece];
    int32_t size = crl_size_of_piece(graph, piece);
    crl_growth growth = {crl_first_bits(size), 0, {graph->total[piece], 0, 0}, 0, {0}};
    double least = DBL_MAX;
    uint32_t seed = job->seed + (uint32_t)item;
    while (growth.left && growth.weight[CRL_RIGHT] / 2 <= growth.weight[CRL_LEFT]) {
        seed = crl_mix(seed + 1);
        crl_grow_by(&growth, graph, degree, first, crl_next_to_grow(&growth, degree, seed));
        /* Without a separator, this cost is a price for the imbalance alone. */
        double cost = (growth.edges_cut + 0.5) * crl_separator_cost(growth.weight);
        if (cost < least) {
            least = cost;
            job->cuts.grown[item] = ~growth.left;
            job->cuts.edges_cut[item] = growth.edges_cut;
            job->cuts.right_weight[item] = growth.weight[CRL_RIGHT];
        }
    }
}

/* A level starts from the weights that the coarser one has ended with. */
CRL_STEP void crl_inherit_weight(const crl_cut_job *job, int32_t item) {
    int32_t *right = job->cuts.right_weight + item;
    int32_t cuts = job->graph.count * CRL_TRIES;
    if (job->group && !crl_fits_mask(&job->graph, item / CRL_TRIES)) {
        right[0] = right[CRL_CUT_SWEEPS * cuts];
    }
    for (int sweep = 1; sweep <= CRL_CUT_SWEEPS; sweep++) {
        right[sweep * cuts] = 0;
    }
}

/* Item v serves vertex v, and cut v. A piece that would not shrink stays on the left, and gets no
 * separator from here. */
CRL_STEP void crl_inherit_colour(const crl_cut_job *job, int32_t v) {
    if (v < job->graph.count * CRL_TRIES) {
        crl_inherit_weight(job, v);
    }
    if (v >= job->graph.n) {
        return;
    }
    int32_t piece = job->graph.piece[v];
    uint32_t colour = 0;
    if (crl_fits_mask(&job->graph, piece)) {
        for (int cut = 0; cut < CRL_TRIES; cut++) {
            uint64_t grown = job->cuts.grown[piece * CRL_TRIES + cut];
            colour |= (uint32_t)(grown >> (v - job->graph.first[piece]) & 1) << cut;
        }
    } else if (job->group) {
        colour = job->coarse_colour[job->group[v]];
    }
    job->colour[0][v] = (uint8_t)colour;
}

/* How many cut edges it is worth to move that weight to the right. This is twice what would keep
 * the sparsest cut's ratio, so that the parts of a dense graph do not swallow each other. */
CRL_STEP float crl_worth_of_balance(int32_t edges_cut, int32_t right, int32_t total,
                                    int32_t moved) {
    float parts = (float)(total - right + 1) * (float)(right + 1);
    return 2 * (float)edges_cut * (float)moved * (float)(total - right - right) / parts;
}

/* Returns the vertex's degree. across[t] becomes the part of that which cut t has cut. */
CRL_STEP int32_t crl_sum_cut_edges(const crl_pieces *graph, const uint8_t *colour, int32_t v,
                                   int32_t across[CRL_TRIES]) {
    int32_t degree = 0;
    int32_t end = graph->start[v + 1];
    for (int32_t p = graph->start[v]; p < end; p++) {
        int differs = colour[v] ^ colour[graph->adjacent[p]];
        int32_t strength = crl_strength_of(graph, p);
        degree += strength;
        for (int cut = 0; cut < CRL_TRIES; cut++) {
            across[cut] += differs >> cut & 1 ? strength : 0;
        }
    }
    return degree;
}

/* Label propagation: a vertex on the cut changes sides unless that loses. Only a random half may,
 * in each sweep, or neighbours would keep swapping places. */
CRL_STEP int crl_recolour_vertex(const crl_cut_job *job, int32_t v, int32_t sweep) {
    const crl_pieces *graph = &job->graph;
    const uint8_t *before = sweep % 2 ? job->colour[1] : job->colour[0];
    uint8_t *after = sweep % 2 ? job->colour[0] : job->colour[1];
    int32_t piece = graph->piece[v];
    int32_t cuts = graph->count * CRL_TRIES;
    int32_t across[CRL_TRIES] = {0};
    int32_t degree = crl_sum_cut_edges(graph, before, v, across);
    uint32_t may_move = crl_mix(crl_mix(job->seed + (uint32_t)sweep) + (uint32_t)v);
    int colour = before[v];
    for (int cut = 0; cut < CRL_TRIES; cut++) {
        int32_t item = piece * CRL_TRIES + cut;
        int32_t *right = &job->cuts.right_weight[sweep * cuts + item];
        if (v == graph->first[piece]) {
            crl_atomic_add(right + cuts, *right);
        }
        if (across[cut] == 0 || !(may_move >> cut & 1)) {
            continue;
        }
        int32_t moved = colour >> cut & 1 ? -graph->weight[v] : graph->weight[v];
        float worth =
            crl_worth_of_balance(job->cuts.edges_cut[item], *right, graph->total[piece], moved);
        if (worth >= (float)(degree - 2 * across[cut])) {
            colour ^= 1 << cut;
            crl_atomic_add(right + cuts, moved);
        }
    }
    after[v] = (uint8_t)colour;
    return 1;
}

/* Each cut gives two candidate separators: the rim of its right part, and that of its left. */
CRL_STEP void crl_take_rims(const crl_cut_job *job, int32_t v) {
    const crl_pieces *graph = &job->graph;
    uint32_t right = job->colour[0][v];
    uint32_t left = right ^ UINT8_MAX;
    uint32_t rim = 0;
    for (int32_t p = graph->start[v]; p < graph->start[v + 1]; p++) {
        rim |= right ^ job->colour[0][graph->adjacent[p]];
    }
    job->sides[v].on[CRL_LEFT] = (uint16_t)(left | (left & ~rim) << CRL_TRIES);
    job->sides[v].on[CRL_RIGHT] = (uint16_t)((right & ~rim) | right << CRL_TRIES);
}

#endif
