/* Elimination tree and column counts. */
#include "elimination.h"

CRL_INTERNAL void crl_invert_permutation(int32_t n, const int32_t *permutation, int32_t *inverse) {
    for (int32_t i = 0; i < n; i++) {
        inverse[permutation[i]] = i;
    }
}

CRL_INTERNAL void crl_postorder(int32_t n, const int32_t *parent, int32_t *rank, int32_t *scratch) {
    /* First the size of each subtree, then the end of the places that it has yet to give out. */
    int32_t *room = scratch;
    crl_fill(room, n, 1);
    for (int32_t v = 0; v < n; v++) {
        if (parent[v] >= 0) {
            room[parent[v]] += room[v];
        }
    }
    int32_t room_for_roots = n;
    for (int32_t v = n - 1; v >= 0; v--) {
        int32_t *end = parent[v] >= 0 ? &room[parent[v]] : &room_for_roots;
        rank[v] = *end - 1;
        *end -= room[v];
        room[v] = rank[v];
    }
}

/* The root of v's set, where link[root] == root. Halves the path on the way. */
static int32_t crl_elimination_find(int32_t *link, int32_t v) {
    while (link[v] != v) {
        link[v] = link[link[v]];
        v = link[v];
    }
    return v;
}

/* Each step adopts the trees that hold its earlier neighbours. */
static void crl_elimination_tree(const crl_graph *graph, const int32_t *order,
                                 const int32_t *step_of, int32_t *parent, int32_t *link) {
    for (int32_t step = 0; step < graph->n; step++) {
        parent[step] = -1;
        link[step] = step;
        for (int64_t p = graph->start[order[step]]; p < graph->start[order[step] + 1]; p++) {
            int32_t other = step_of[graph->index[p]];
            int32_t root = other < step ? crl_elimination_find(link, other) : step;
            if (root != step) {
                parent[root] = step;
                link[root] = step;
            }
        }
    }
}

/* Row i of the factor is the union of the tree paths from i's earlier neighbours up to i. Put +1
 * at the foot of each path, and -1 where it joins the previous one and above i: the sum over a
 * subtree then counts the rows that pass through its root. */
static void crl_elimination_counts(const crl_graph *graph, const int32_t *step_of,
                                   crl_elimination *result, int32_t *link, int32_t *last_foot) {
    int32_t *count = result->count;
    for (int32_t step = 0; step < graph->n; step++) {
        count[step] = 0;
        link[step] = step;
        last_foot[step] = -1;
    }
    for (int32_t step = 0; step < graph->n; step++) {
        int32_t vertex = result->order[step];
        for (int64_t p = graph->start[vertex]; p < graph->start[vertex + 1]; p++) {
            int32_t row = step_of[graph->index[p]];
            if (row < step) {
                continue;
            }
            count[step]++;
            if (last_foot[row] >= 0) {
                count[crl_elimination_find(link, last_foot[row])]--;
            }
            last_foot[row] = step;
        }
        if (last_foot[step] < 0) {
            count[step]++; /* a row with nothing but its diagonal */
        }
        if (result->parent[step] >= 0) {
            link[step] = result->parent[step];
            count[result->parent[step]] += count[step] - 1;
        }
    }
}

CRL_INTERNAL caracal_status crl_eliminate(const crl_memory *mem, const crl_graph *graph,
                                          const int32_t *order, crl_elimination *result) {
    int32_t n = graph->n;
    int32_t *step_of = CRL_NEW(mem, int32_t, 4 * (int64_t)n);
    result->n = n;
    result->order = CRL_NEW(mem, int32_t, n);
    result->parent = CRL_NEW(mem, int32_t, n);
    result->count = CRL_NEW(mem, int32_t, n);
    if (!step_of || !result->order || !result->parent || !result->count) {
        crl_free(mem, step_of);
        return CARACAL_OUT_OF_MEMORY;
    }
    int32_t *parent = step_of + n;
    int32_t *rank = parent + n;
    int32_t *scratch = rank + n;

    crl_invert_permutation(n, order, step_of);
    crl_elimination_tree(graph, order, step_of, parent, scratch);
    crl_postorder(n, parent, rank, scratch);
    for (int32_t step = 0; step < n; step++) {
        result->order[rank[step]] = order[step];
        result->parent[rank[step]] = parent[step] < 0 ? -1 : rank[parent[step]];
        step_of[order[step]] = rank[step];
    }
    crl_elimination_counts(graph, step_of, result, rank, scratch);
    crl_free(mem, step_of);
    return CARACAL_OK;
}

CRL_INTERNAL void crl_elimination_free(const crl_memory *mem, crl_elimination *elimination) {
    crl_free(mem, elimination->order);
    crl_free(mem, elimination->parent);
    crl_free(mem, elimination->count);
    memset(elimination, 0, sizeof *elimination);
}

CRL_INTERNAL int64_t crl_lu_entries(const crl_elimination *elimination) {
    int64_t entries = 0;
    for (int32_t step = 0; step < elimination->n; step++) {
        entries += 2 * (int64_t)elimination->count[step] - 1;
    }
    return entries;
}

CRL_INTERNAL double crl_lu_flops(const crl_elimination *elimination) {
    double flops = 0;
    for (int32_t step = 0; step < elimination->n; step++) {
        double below = elimination->count[step] - 1;
        flops += below + 2 * below * below;
    }
    return flops;
}
