/* Cutting each piece by its best separator. A piece owns a range of places in the order: its left
 * part takes the first of them, and its separator the last. */
#ifndef CRL_SPLIT_STEPS_H
#define CRL_SPLIT_STEPS_H

#include "candidate_steps.h"
#include "landmark_steps.h"

CRL_STEP void crl_sum_level_sets(const crl_split_job *job, int32_t piece) {
    int32_t total = job->copy.from.total[piece];
    float cost = crl_cost_of_level_set(&job->landmarks, piece);
    crl_atomic_add(&job->counts->landmark_cost, cost < (float)total ? (int32_t)cost : total);
    crl_atomic_add(&job->counts->total, total);
}

CRL_STEP int crl_takes_level_set(const crl_split_job *job, int32_t piece) {
    return !job->winner || crl_cost_of_level_set(&job->landmarks, piece) <= job->winner[piece].cost;
}

CRL_STEP int crl_side_in_cut(const crl_split_job *job, int32_t v) {
    int32_t piece = job->copy.from.piece[v];
    return crl_takes_level_set(job, piece) ? crl_side_of_level_set(&job->landmarks, v)
                                           : crl_side_in_winner(job->sides[v], &job->winner[piece]);
}

CRL_STEP void crl_take_side(const crl_split_job *job, int32_t v) {
    int side = crl_side_in_cut(job, v);
    job->side[v] = (uint8_t)side;
    job->on_side[CRL_LEFT][v] = side == CRL_LEFT;
    job->on_side[CRL_RIGHT][v] = side == CRL_RIGHT;
    job->weight_on_side[CRL_LEFT][v] = side == CRL_LEFT ? job->copy.from.weight[v] : 0;
    job->weight_on_side[CRL_RIGHT][v] = side == CRL_RIGHT ? job->copy.from.weight[v] : 0;
}

/* The sum over a piece, of an array whose prefixes have been summed. */
CRL_STEP int32_t crl_sum_in_piece(const crl_split_job *job, const int32_t *sums, int32_t piece) {
    return sums[job->copy.from.first[piece + 1]] - sums[job->copy.from.first[piece]];
}

CRL_STEP int crl_is_cut(const crl_split_job *job, int32_t piece) {
    return crl_parts_are_fair(crl_sum_in_piece(job, job->weight_on_side[CRL_LEFT], piece),
                              crl_sum_in_piece(job, job->weight_on_side[CRL_RIGHT], piece),
                              job->copy.from.total[piece]);
}

/* Among the many smaller pieces, some poor cuts are to be expected, and cost little. */
enum { CRL_LEAST_PIECE_FOR_HOST = 2000 };

/* The cube of a mesh's separator is at most about its vertices times its edges, even in four
 * dimensions. Graphs of power laws have far larger ones, or none that is found here. */
CRL_STEP int crl_is_better_on_host(const crl_split_job *job, int32_t piece, double separator) {
    const crl_pieces *graph = &job->copy.from;
    int32_t size = crl_size_of_piece(graph, piece);
    if (!crl_is_cut(job, piece)) {
        return size > job->landmarks.core / 4;
    }
    int32_t edges = graph->start[graph->first[piece + 1]] - graph->start[graph->first[piece]];
    return size >= CRL_LEAST_PIECE_FOR_HOST &&
           separator * separator * separator > 3.0 * size * CRL_MAX(edges, size);
}

CRL_STEP void crl_size_parts(const crl_split_job *job, int32_t piece) {
    int is_cut = crl_is_cut(job, piece);
    int32_t separator = crl_size_of_piece(&job->copy.from, piece);
    if (!is_cut) {
        crl_places span = {job->first_place[piece], job->first_place[piece] + separator};
        job->uncut[crl_atomic_add(&job->counts->uncut, 1)] = span;
    }
    for (int side = CRL_LEFT; side <= CRL_RIGHT; side++) {
        int32_t size = crl_sum_in_piece(job, job->on_side[side], piece);
        int goes_on = is_cut && size > CRL_MASK_VERTICES;
        job->next_piece[2 * piece + side] = goes_on;
        job->next_first[2 * piece + side] = goes_on ? size : 0;
        separator -= size;
    }
    if (crl_is_better_on_host(job, piece, separator)) {
        crl_atomic_add(&job->counts->for_host, 1);
    }
    if (crl_takes_level_set(job, piece)) {
        crl_atomic_add(&job->counts->by_landmarks, job->copy.from.total[piece]);
    }
    if (separator == 0) {
        crl_atomic_add(&job->counts->apart, job->copy.from.total[piece]);
    }
}

/* The first vertex of a part that goes on makes its record. */
CRL_STEP void crl_enter_next_piece(const crl_split_job *job, int32_t v, int32_t part, int32_t rank,
                                   int32_t first_place) {
    const crl_pieces *to = &job->copy.to;
    int32_t next = job->next_piece[part];
    int32_t copy = job->next_first[part] + rank;
    job->copy.renamed[v] = copy;
    to->piece[copy] = next;
    to->origin[copy] = job->copy.from.origin[v];
    if (rank == 0) {
        to->first[next] = copy;
        to->total[next] = crl_sum_in_piece(job, job->weight_on_side[part % 2], part / 2);
        job->next_first_place[next] = first_place;
    }
    if (copy == 0) {
        to->first[to->count] = to->n;
    }
}

/* How many of the piece's vertices before v are on that side. */
CRL_STEP int32_t crl_rank_on_side(const crl_split_job *job, int32_t v, int side) {
    int32_t first = job->copy.from.first[job->copy.from.piece[v]];
    int32_t left = job->on_side[CRL_LEFT][v] - job->on_side[CRL_LEFT][first];
    int32_t right = job->on_side[CRL_RIGHT][v] - job->on_side[CRL_RIGHT][first];
    return side == CRL_LEFT ? left : side == CRL_RIGHT ? right : v - first - left - right;
}

CRL_STEP void crl_place_vertex(const crl_split_job *job, int32_t v) {
    const crl_pieces *from = &job->copy.from;
    int32_t piece = from->piece[v];
    int side = job->side[v];
    int32_t rank = crl_rank_on_side(job, v, side);
    int32_t first_place = job->first_place[piece];
    for (int before = CRL_LEFT; before < side; before++) {
        first_place += crl_sum_in_piece(job, job->on_side[before], piece);
    }
    job->place[from->origin[v]] = first_place + rank;
    job->copy.renamed[v] = -1;
    if (side == CRL_SEPARATOR || !crl_is_cut(job, piece)) {
        return;
    }
    int32_t size = crl_sum_in_piece(job, job->on_side[side], piece);
    if (size > CRL_MASK_VERTICES) {
        crl_enter_next_piece(job, v, 2 * piece + side, rank, first_place);
    } else {
        crl_places leaf = {first_place, first_place + size};
        job->leaf[from->origin[v]] = leaf;
    }
}

#endif
