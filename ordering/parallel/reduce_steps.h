/* Copying some of a graph's vertices, and the reduction that ../reduction.h describes. */
#ifndef CRL_REDUCE_STEPS_H
#define CRL_REDUCE_STEPS_H

#include "../../src/base/step.h"
#include "jobs.h"

CRL_STEP int32_t crl_degree_of(const crl_pieces *graph, int32_t v) {
    return graph->start[v + 1] - graph->start[v];
}

CRL_STEP int32_t crl_size_of_piece(const crl_pieces *graph, int32_t piece) {
    return graph->first[piece + 1] - graph->first[piece];
}

CRL_STEP void crl_count_copied(const crl_copy_job *job, int32_t v) {
    const crl_pieces *from = &job->from;
    int32_t copy = job->renamed[v];
    if (copy < 0) {
        return;
    }
    int32_t degree = 0;
    for (int32_t p = from->start[v]; p < from->start[v + 1]; p++) {
        degree += job->renamed[from->adjacent[p]] >= 0;
    }
    job->to.start[copy] = degree;
    job->to.weight[copy] = from->weight[v];
}

CRL_STEP void crl_list_copied(const crl_copy_job *job, int32_t v) {
    const crl_pieces *from = &job->from;
    if (job->renamed[v] < 0) {
        return;
    }
    int32_t at = job->to.start[job->renamed[v]];
    int32_t end = from->start[v + 1];
    for (int32_t p = from->start[v]; p < end; p++) {
        int32_t copy = job->renamed[from->adjacent[p]];
        if (copy >= 0) {
            job->to.adjacent[at++] = copy;
        }
    }
}

/* Also narrows the starts of the lists, of which there is one more than there are vertices. */
CRL_STEP void crl_hash_vertex(const crl_reduce_job *job, int32_t v) {
    const crl_pieces *graph = &job->copy.from;
    graph->start[v] = (int32_t)job->wide_start[v];
    if (v < graph->n) {
        int64_t begin = job->wide_start[v];
        int64_t degree = job->wide_start[v + 1] - begin;
        /* A dense vertex needs no twin, and its list would keep one item busy for long. */
        int64_t hashed = degree > job->dense_degree ? 0 : degree;
        job->hash[v] = crl_hash_of_neighbourhood(v, graph->adjacent + begin, hashed);
    }
}

CRL_STEP int crl_is_in_reduced_core(const crl_reduce_job *job, int32_t v) {
    int32_t degree = crl_degree_of(&job->copy.from, v);
    return degree > 1 && degree <= job->dense_degree;
}

CRL_STEP void crl_find_twin(const crl_reduce_job *job, int32_t v) {
    const crl_pieces *graph = &job->copy.from;
    const int32_t *list = graph->adjacent + graph->start[v];
    int32_t degree = crl_is_in_reduced_core(job, v) ? crl_degree_of(graph, v) : 0;
    job->twin[v] = crl_first_twin(job->hash, v, list, degree);
    graph->weight[v] = 1;
}

/* Hashes that collide must not cost more than a little fill, so a leader has no leader itself. */
CRL_STEP int32_t crl_leader_of(const crl_reduce_job *job, int32_t v) {
    int32_t twin = job->twin[v];
    return job->twin[twin] == twin && crl_is_in_reduced_core(job, twin) ? twin : v;
}

CRL_STEP void crl_sort_out_vertex(const crl_reduce_job *job, int32_t v) {
    int32_t degree = crl_degree_of(&job->copy.from, v);
    int32_t leader = crl_leader_of(job, v);
    job->early[v] = degree <= 1;
    job->late[v] = degree > job->dense_degree;
    job->leading[v] = leader == v && crl_is_in_reduced_core(job, v);
    if (leader != v) {
        crl_atomic_add(&job->copy.from.weight[leader], 1);
    }
}

/* The core is one piece, and each of its vertices its own origin. */
CRL_STEP void crl_number_leader(const crl_reduce_job *job, int32_t v) {
    const crl_pieces *core = &job->copy.to;
    int32_t n = job->copy.from.n;
    int32_t number = job->leading[v];
    int leads = job->leading[v + 1] > number;
    job->copy.renamed[v] = leads ? number : -1;
    if (leads) {
        core->origin[number] = number;
        core->piece[number] = 0;
    }
    if (v == 0) {
        core->first[0] = 0;
        core->first[1] = core->n;
        core->total[0] = n - job->early[n] - job->late[n];
    }
}

CRL_STEP void crl_weigh_place(const crl_reduce_job *job, int32_t v) {
    job->offset[job->place[v]] = job->copy.to.weight[v];
}

/* A leader's twins are all among its neighbours. */
CRL_STEP int32_t crl_rank_among_twins(const crl_reduce_job *job, int32_t v, int32_t leader) {
    const crl_pieces *graph = &job->copy.from;
    if (v == leader) {
        return 0;
    }
    int32_t rank = 1;
    for (int32_t p = graph->start[leader]; p < graph->start[leader + 1]; p++) {
        int32_t u = graph->adjacent[p];
        rank += u < v && job->twin[u] == leader;
    }
    return rank;
}

CRL_STEP void crl_order_vertex(const crl_reduce_job *job, int32_t v) {
    int32_t n = job->copy.from.n;
    if (job->early[v + 1] > job->early[v]) {
        job->order[job->early[v]] = v;
    } else if (job->late[v + 1] > job->late[v]) {
        job->order[n - 1 - job->late[v]] = v;
    } else {
        int32_t leader = crl_leader_of(job, v);
        int32_t first = job->early[n] + job->offset[job->place[job->leading[leader]]];
        job->order[first + crl_rank_among_twins(job, v, leader)] = v;
    }
}

CRL_STEP void crl_expand_span(const crl_reduce_job *job, int32_t k) {
    int32_t early = job->early[job->copy.from.n];
    job->uncut[k].first = early + job->offset[job->uncut[k].first];
    job->uncut[k].end = early + job->offset[job->uncut[k].end];
}

#endif
