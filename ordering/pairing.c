/* Pairs of unknowns that are pivots together. */
#include "pairing.h"

/* ---- Splitting the cycles ---- */

/* One vertex of a cycle of the matching. */
typedef struct crl_pair_stop {
    int32_t vertex;
    double diagonal; /* scaled */
    double gain;     /* from pairing it with the next */
    double best;     /* the greatest total gain from pairs among the stops up to this one */
} crl_pair_stop;

typedef struct crl_pair_splitter {
    const crl_pattern *rows;
    const double *magnitude;
    const crl_matching *matching;
    double threshold;
    crl_pair_stop *cycle;
    int32_t *partner;
} crl_pair_splitter;

static double crl_pair_scaled(const crl_pair_splitter *splitter, int32_t i, int32_t j) {
    int64_t p = crl_pattern_find(splitter->rows, i, j);
    if (p < 0) {
        return 0;
    }
    const crl_matching *matching = splitter->matching;
    return matching->row_scale[i] * splitter->magnitude[p] * matching->col_scale[j];
}

/* The logarithm of what a vertex is worth as a pivot by itself. All strong ones are as good. */
static double crl_pair_single_score(const crl_pair_splitter *splitter, const crl_pair_stop *stop) {
    return stop->diagonal < splitter->threshold ? log(CRL_MAX(stop->diagonal, DBL_MIN)) : 0;
}

/* By how much pairing two vertices raises the logarithm of the product of the pivots. */
static double crl_pair_gain(const crl_pair_splitter *splitter, const crl_pair_stop *a,
                            const crl_pair_stop *b) {
    if (CRL_MIN(a->diagonal, b->diagonal) >= splitter->threshold) {
        return 0;
    }
    double coupling = crl_pair_scaled(splitter, a->vertex, b->vertex) *
                      crl_pair_scaled(splitter, b->vertex, a->vertex);
    if (coupling == 0) {
        return 0;
    }
    return log(coupling) - crl_pair_single_score(splitter, a) - crl_pair_single_score(splitter, b);
}

/* Lists the cycle through `first`, with all of its vertices single. Returns its length. */
static int32_t crl_pair_trace(crl_pair_splitter *splitter, int32_t first) {
    crl_pair_stop *cycle = splitter->cycle;
    int32_t length = 0;
    for (int32_t v = first; splitter->partner[v] < 0; v = splitter->matching->row_of_col[v]) {
        splitter->partner[v] = v;
        cycle[length].vertex = v;
        cycle[length].diagonal = crl_pair_scaled(splitter, v, v);
        length++;
    }
    return length;
}

/* The greatest total gain from disjoint pairs along a path, by dynamic programming. */
static double crl_pair_rate_path(crl_pair_stop *path, int32_t length) {
    path[0].best = 0;
    for (int32_t k = 1; k < length; k++) {
        double paired = path[k - 1].gain + (k > 1 ? path[k - 2].best : 0);
        path[k].best = CRL_MAX(paired, path[k - 1].best);
    }
    return path[length - 1].best;
}

static void crl_pair_join(int32_t *partner, const crl_pair_stop *a, const crl_pair_stop *b) {
    partner[a->vertex] = b->vertex;
    partner[b->vertex] = a->vertex;
}

static void crl_pair_split_path(crl_pair_stop *path, int32_t length, int32_t *partner) {
    crl_pair_rate_path(path, length);
    for (int32_t k = length - 1; k > 0; k--) {
        if (path[k].best > path[k - 1].best) {
            crl_pair_join(partner, &path[k - 1], &path[k]);
            k--;
        }
    }
}

/* Either the last vertex is paired with the first, or the cycle is just a path. */
static void crl_pair_split_cycle(crl_pair_splitter *splitter, int32_t length) {
    crl_pair_stop *cycle = splitter->cycle;
    crl_pair_stop *last = &cycle[length - 1];
    for (int32_t k = 0; k < length; k++) {
        cycle[k].gain = crl_pair_gain(splitter, &cycle[k], &cycle[(k + 1) % length]);
    }
    double open = crl_pair_rate_path(cycle, length);
    if (length > 2 && last->gain + crl_pair_rate_path(cycle + 1, length - 2) > open) {
        crl_pair_join(splitter->partner, last, cycle);
        crl_pair_split_path(cycle + 1, length - 2, splitter->partner);
    } else {
        crl_pair_split_path(cycle, length, splitter->partner);
    }
}

CRL_INTERNAL caracal_status crl_pair_pivots(const crl_memory *mem, const crl_pattern *rows,
                                            const double *magnitude, const crl_matching *matching,
                                            double threshold, int32_t *partner) {
    crl_pair_splitter splitter = {rows, magnitude, matching, threshold, NULL, partner};
    splitter.cycle = CRL_NEW(mem, crl_pair_stop, rows->n);
    if (!splitter.cycle) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_fill(partner, rows->n, -1);
    for (int32_t v = 0; v < rows->n; v++) {
        int32_t length = crl_pair_trace(&splitter, v);
        if (length > 1) {
            crl_pair_split_cycle(&splitter, length);
        }
    }
    crl_free(mem, splitter.cycle);
    return CARACAL_OK;
}

/* ---- The paired graph ---- */

/* Numbers the pairs and singles, and stores each original vertex's number in `merged`. */
static void crl_pair_number(int32_t n, const int32_t *partner, crl_paired_graph *paired,
                            int32_t *merged) {
    int32_t count = 0;
    for (int32_t v = 0; v < n; v++) {
        if (partner[v] >= v) {
            merged[v] = count;
            merged[partner[v]] = count;
            paired->first[count] = v;
            paired->weight[count] = partner[v] == v ? 1 : 2;
            count++;
        }
    }
    paired->graph.n = count;
}

/* listed_by[w] is the last vertex of the paired graph to have listed w. */
static void crl_pair_merge_lists(const crl_graph *graph, const int32_t *partner,
                                 const int32_t *merged, int32_t *listed_by,
                                 crl_paired_graph *paired) {
    int64_t entries = 0;
    crl_fill(listed_by, paired->graph.n, -1);
    paired->graph.start[0] = 0;
    for (int32_t u = 0; u < paired->graph.n; u++) {
        int32_t v = paired->first[u];
        listed_by[u] = u;
        for (int32_t member = 0; member < paired->weight[u]; member++) {
            for (int64_t p = graph->start[v]; p < graph->start[v + 1]; p++) {
                int32_t neighbour = merged[graph->index[p]];
                if (listed_by[neighbour] != u) {
                    listed_by[neighbour] = u;
                    paired->graph.index[entries++] = neighbour;
                }
            }
            v = partner[v];
        }
        paired->graph.start[u + 1] = entries;
    }
}

CRL_INTERNAL caracal_status crl_pair_graph(const crl_memory *mem, const crl_graph *graph,
                                           const int32_t *partner, crl_paired_graph *paired) {
    int64_t n = graph->n;
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    int32_t *merged = CRL_NEW(mem, int32_t, n);
    int32_t *listed_by = CRL_NEW(mem, int32_t, n);
    paired->graph.n = 0;
    paired->graph.start = CRL_NEW(mem, int64_t, n + 1);
    paired->graph.index = CRL_NEW(mem, int32_t, graph->start[n]);
    paired->first = CRL_NEW(mem, int32_t, n);
    paired->weight = CRL_NEW(mem, int32_t, n);
    if (merged && listed_by && paired->graph.start && paired->graph.index && paired->first &&
        paired->weight) {
        crl_pair_number(graph->n, partner, paired, merged);
        crl_pair_merge_lists(graph, partner, merged, listed_by, paired);
        status = CARACAL_OK;
    }
    crl_free(mem, listed_by);
    crl_free(mem, merged);
    return status;
}

CRL_INTERNAL void crl_paired_graph_free(const crl_memory *mem, crl_paired_graph *paired) {
    crl_free(mem, paired->graph.start);
    crl_free(mem, paired->graph.index);
    crl_free(mem, paired->first);
    crl_free(mem, paired->weight);
    memset(paired, 0, sizeof *paired);
}

CRL_INTERNAL void crl_pair_expand(const crl_paired_graph *paired, const int32_t *partner,
                                  const int32_t *paired_order, int32_t *order) {
    int32_t count = 0;
    for (int32_t k = 0; k < paired->graph.n; k++) {
        int32_t v = paired->first[paired_order[k]];
        order[count++] = v;
        if (partner[v] != v) {
            order[count++] = partner[v];
        }
    }
}
