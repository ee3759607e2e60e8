/* The update rows of ../tree.c, and the entries of ../system.c. */
#ifndef CRL_FRONT_STEPS_H
#define CRL_FRONT_STEPS_H

#include "graph_steps.h"

/* A collector has no pivots, and comes before the front that has its first one. */
CRL_STEP void crl_find_front(const crl_front_job *job, int32_t pivot) {
    job->front_of[pivot] = crl_sorted_search(job->tree.first_pivot, job->tree.count, pivot);
}

/* The row updates the fronts from its neighbour's up to where the next neighbour's path joins in.
 * They are only counted while there is no room for them. */
CRL_STEP void crl_climb_fronts(const crl_front_job *job, int32_t edge) {
    int32_t end = job->front_of[crl_next_in_row(&job->edges, edge)];
    int32_t at = job->rows.key ? job->climbed[edge] : 0;
    for (int32_t front = job->front_of[job->edges.value[edge]]; front < end; at++) {
        if (job->rows.key) {
            job->rows.key[at] = front;
            job->rows.value[at] = job->edges.key[edge];
        }
        front = job->tree.parent[front];
    }
    if (!job->rows.key) {
        job->climbed[edge] = at;
    }
}

/* Of the entry in row i and column j of the pivot order. */
CRL_STEP int32_t crl_arrowhead_of(const crl_entry_job *job, int32_t i, int32_t j) {
    const crl_front_job *fronts = &job->fronts;
    return j < crl_block_end(&fronts->tree, fronts->front_of[i], i) ? j : job->rows.n + i;
}

CRL_STEP void crl_count_entry(const crl_entry_job *job, int32_t p) {
    int32_t i = job->system.place[CRL_L][crl_row_of_entry(&job->rows, p)];
    int32_t j = job->system.place[CRL_U][job->rows.index[p]];
    crl_atomic_add(&job->next[crl_arrowhead_of(job, i, j)], 1);
}

CRL_STEP void crl_count_sources(const crl_entry_job *job, int32_t row) {
    const int32_t *first_source = job->sources.start;
    job->first_source[job->system.place[CRL_L][row]] =
        first_source[job->rows.start[row + 1]] - first_source[job->rows.start[row]];
}

CRL_STEP void crl_start_arrowhead(const crl_entry_job *job, int32_t arrowhead) {
    job->next[arrowhead] = job->system.arrowheads.start[arrowhead];
}

/* Entry p of the input, in that row, is `entry` of the system. */
CRL_STEP void crl_copy_sources(const crl_entry_job *job, int32_t row, int32_t p, int32_t entry) {
    const crl_sources *from = &job->sources;
    const crl_sources *to = &job->system.sources;
    int32_t at = entry;
    if (from->start) {
        at = job->first_source[job->system.place[CRL_L][row]] + from->start[p] -
             from->start[job->rows.start[row]];
        to->start[entry] = at;
    }
    if (from->start && p == 0) {
        to->start[job->system.entries] = job->first_source[job->rows.n];
    }
    for (int32_t s = crl_first_source(from, p); s < crl_first_source(from, p + 1); s++) {
        to->source[at++] = crl_source_at(from, s);
    }
}

/* The order within an arrowhead varies from run to run. Each entry has a target of its own, so no
 * result depends on it. */
CRL_STEP void crl_place_entry(const crl_entry_job *job, int32_t p) {
    const crl_system *system = &job->system;
    const crl_tree *tree = &job->fronts.tree;
    int32_t row = crl_row_of_entry(&job->rows, p);
    int32_t i = system->place[CRL_L][row];
    int32_t j = system->place[CRL_U][job->rows.index[p]];
    int32_t entry = system->lines[CRL_L].start[i] + (int32_t)(p - job->rows.start[row]);
    int32_t arrowhead = crl_arrowhead_of(job, i, j);
    int32_t place = crl_atomic_add(&job->next[arrowhead], 1);
    system->lines[CRL_L].index[entry] = j;
    system->arrowheads.of_entry[entry] = place;
    crl_copy_sources(job, row, p, entry);
    if (place < job->kept_places) {
        int32_t pivot = arrowhead == j ? j : i;
        int32_t front = job->fronts.front_of[pivot];
        int32_t position = crl_tree_position(tree, front, arrowhead == j ? i : j, -1);
        system->arrowheads.target[place] =
            crl_target_of_entry(position, pivot - tree->first_pivot[front]);
    }
}

#endif
