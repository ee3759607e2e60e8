/* Choosing the best of each piece's candidate separators. */
#ifndef CRL_CANDIDATE_STEPS_H
#define CRL_CANDIDATE_STEPS_H

#include "reduce_steps.h"

CRL_STEP int32_t *crl_weight_of_side(const crl_candidates *job, int32_t piece, int side,
                                     int32_t candidate) {
    return &job->side_weight[(2 * piece + side) * CRL_CANDIDATES + candidate];
}

/* An item weighs a chunk of vertices for one candidate. */
CRL_STEP void crl_weigh_candidate(const crl_candidates *job, int32_t item) {
    const crl_pieces *graph = &job->graph;
    int32_t candidate = item % CRL_CANDIDATES;
    int32_t v = item / CRL_CANDIDATES * job->chunk;
    int32_t end = CRL_MIN(v + job->chunk, graph->n);
    while (v < end) {
        int32_t piece = graph->piece[v];
        int32_t stop = CRL_MIN(graph->first[piece + 1], end);
        int32_t left = 0;
        int32_t right = 0;
        for (; v < stop; v++) {
            left += graph->weight[v] * (job->sides[v].on[CRL_LEFT] >> candidate & 1);
            right += graph->weight[v] * (job->sides[v].on[CRL_RIGHT] >> candidate & 1);
        }
        crl_atomic_add(crl_weight_of_side(job, piece, CRL_LEFT, candidate), left);
        crl_atomic_add(crl_weight_of_side(job, piece, CRL_RIGHT, candidate), right);
    }
}

CRL_STEP void crl_choose_winner(const crl_candidates *job, int32_t piece) {
    crl_winner best = {0, FLT_MAX, {0, 0}};
    for (int32_t candidate = 0; candidate < CRL_CANDIDATES; candidate++) {
        int32_t left = *crl_weight_of_side(job, piece, CRL_LEFT, candidate);
        int32_t right = *crl_weight_of_side(job, piece, CRL_RIGHT, candidate);
        int32_t weight[3] = {left, right, job->graph.total[piece] - left - right};
        crl_winner own = {candidate, (float)crl_separator_cost(weight), {left, right}};
        best = own.cost < best.cost ? own : best;
    }
    job->winner[piece] = best;
}

CRL_STEP int crl_side_in_winner(crl_sides sides, const crl_winner *winner) {
    if (sides.on[CRL_LEFT] >> winner->candidate & 1) {
        return CRL_LEFT;
    }
    return sides.on[CRL_RIGHT] >> winner->candidate & 1 ? CRL_RIGHT : CRL_SEPARATOR;
}

#endif
