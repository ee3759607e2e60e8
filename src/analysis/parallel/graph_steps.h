/* The graph of ../matched_graph.c, and its edges. */
#ifndef CRL_GRAPH_STEPS_H
#define CRL_GRAPH_STEPS_H

#include "../../base/step.h"
#include "jobs.h"

CRL_STEP int32_t crl_row_of_entry(const crl_pattern *rows, int32_t p) {
    int32_t row = 0;
    for (int32_t count = rows->n; count > 1; count -= count / 2) {
        row += rows->start[row + count / 2] <= p ? count / 2 : 0;
    }
    return row;
}

CRL_STEP int32_t crl_length_of_row(const crl_pattern *rows, int32_t row) {
    return (int32_t)(rows->start[row + 1] - rows->start[row]);
}

CRL_STEP void crl_start_vertex(const crl_graph_job *job, int32_t v) {
    int32_t row = job->row_of_col[v];
    job->col_of_row[row] = v;
    job->own[v] = crl_length_of_row(&job->rows, row) - (crl_sorted_entry(&job->rows, row, v) >= 0);
    job->incoming[v] = 0;
    job->listed[v] = 0;
}

CRL_STEP void crl_seek_mirror(const crl_graph_job *job, int32_t p) {
    int32_t v = job->col_of_row[crl_row_of_entry(&job->rows, p)];
    int32_t u = job->rows.index[p];
    int is_lone = crl_sorted_entry(&job->rows, job->row_of_col[u], v) < 0;
    job->is_lone[p] = (uint8_t)is_lone;
    if (is_lone) {
        crl_atomic_add(&job->incoming[u], 1);
    }
}

CRL_STEP void crl_size_list(const crl_graph_job *job, int32_t v) {
    job->graph.start[v] = (int64_t)job->own[v] + job->incoming[v];
}

/* A list has its row's entries in their order, and then its column's lone ones in any. */
CRL_STEP void crl_list_entry(const crl_graph_job *job, int32_t p) {
    const crl_graph *graph = &job->graph;
    int32_t row = crl_row_of_entry(&job->rows, p);
    int32_t v = job->col_of_row[row];
    int32_t u = job->rows.index[p];
    int has_diagonal = job->own[v + 1] - job->own[v] < crl_length_of_row(&job->rows, row);
    if (u != v) {
        graph->index[graph->start[v] + p - job->rows.start[row] - (has_diagonal && u > v)] = u;
    }
    if (job->is_lone[p]) {
        graph->index[graph->start[u + 1] - 1 - crl_atomic_add(&job->listed[u], 1)] = v;
    }
}

CRL_STEP void crl_mark_upward(const crl_edge_job *job, int32_t p) {
    job->is_upward[p] = job->graph.start[job->graph.index[p]] > p;
}

CRL_STEP void crl_list_upward(const crl_edge_job *job, int32_t p) {
    int32_t edge = job->is_upward[p];
    if (job->is_upward[p + 1] > edge) {
        job->edges.key[edge] = job->graph.index[p];
        job->edges.value[edge] = crl_row_of_entry(&job->graph, p);
    }
}

CRL_STEP void crl_number_step(const crl_edge_job *job, int32_t step) {
    job->step_of[job->order[step]] = step;
}

CRL_STEP void crl_orient_edge(const crl_edge_job *job, int32_t edge) {
    int32_t one = job->step_of[job->edges.key[edge]];
    int32_t other = job->step_of[job->edges.value[edge]];
    job->steps.key[edge] = CRL_MAX(one, other);
    job->steps.value[edge] = CRL_MIN(one, other);
}

/* Among sorted edges: the next of the same row's earlier neighbours, or else the row itself. */
CRL_STEP int32_t crl_next_in_row(const crl_pairs *edges, int32_t edge) {
    int32_t row = edges->key[edge];
    return edge + 1 < edges->count && edges->key[edge + 1] == row ? edges->value[edge + 1] : row;
}

#endif
