/* Orders a leaf by minimum degree. The separators around it count in the degrees, as its halo
 * (Pellegrini, Roman and Amestoy, 2000). */
#include "amd.h"
#include "subgraph.h"

/* The leaf's vertices and then its halo, with a hash table to find their numbers. */
typedef struct crl_halo {
    crl_graph graph;
    int32_t *origin;
    int32_t *table; /* numbers, or -1 */
    uint64_t mask;  /* the table's size, a power of two, less one */
} crl_halo;

/* The number of a vertex of the whole graph; the next free one if it has none yet. */
static int32_t crl_halo_number(crl_halo *halo, int32_t origin) {
    uint64_t slot = ((uint64_t)origin * 0x9e3779b97f4a7c15U >> 32) & halo->mask;
    while (halo->table[slot] >= 0 && halo->origin[halo->table[slot]] != origin) {
        slot = (slot + 1) & halo->mask;
    }
    if (halo->table[slot] < 0) {
        halo->table[slot] = halo->graph.n;
        halo->origin[halo->graph.n++] = origin;
    }
    return halo->table[slot];
}

static void crl_halo_list_interior(crl_halo *halo, const crl_subgraph *whole,
                                   const crl_subgraph *leaf) {
    int64_t at = 0;
    halo->graph.n = 0;
    crl_fill(halo->table, (int64_t)halo->mask + 1, -1);
    for (int32_t v = 0; v < leaf->n; v++) {
        crl_halo_number(halo, leaf->origin[v]);
    }
    for (int32_t v = 0; v < leaf->n; v++) {
        int32_t origin = leaf->origin[v];
        halo->graph.start[v] = at;
        for (int64_t p = whole->begin[origin]; p < whole->end[origin]; p++) {
            halo->graph.index[at++] = crl_halo_number(halo, whole->adjacent[p]);
        }
    }
    halo->graph.start[leaf->n] = at;
}

/* Gives the halo's vertices their lists, by transposing the edges that lead to them. */
static void crl_halo_list_exterior(const crl_graph *graph, int32_t interior) {
    int64_t *start = graph->start;
    int64_t at = start[interior];
    memset(start + interior + 1, 0, (size_t)(graph->n - interior) * sizeof *start);
    for (int64_t p = 0; p < start[interior]; p++) {
        if (graph->index[p] >= interior) {
            start[graph->index[p] + 1]++;
        }
    }
    for (int32_t v = interior; v < graph->n; v++) {
        int64_t length = start[v + 1];
        start[v + 1] = at; /* where v's list is written; that moves it to where the list ends */
        at += length;
    }
    for (int32_t v = 0; v < interior; v++) {
        for (int64_t p = start[v]; p < start[v + 1]; p++) {
            if (graph->index[p] >= interior) {
                graph->index[start[graph->index[p] + 1]++] = v;
            }
        }
    }
}

CRL_INTERNAL int crl_order_leaf(crl_scratch *scratch, const crl_subgraph *whole,
                                const crl_subgraph *leaf, int32_t *order) {
    crl_scratch_mark mark = scratch->top;
    int64_t edges = 0;
    int64_t outward = 0;
    for (int32_t v = 0; v < leaf->n; v++) {
        int64_t degree = whole->end[leaf->origin[v]] - whole->begin[leaf->origin[v]];
        edges += degree;
        outward += degree - (leaf->end[v] - leaf->begin[v]);
    }
    int64_t most_vertices = CRL_MIN(leaf->n + outward, whole->n);
    crl_halo halo;
    halo.mask = 1;
    while ((int64_t)halo.mask < 2 * most_vertices) {
        halo.mask = 2 * halo.mask + 1;
    }
    halo.table = CRL_PUSH(scratch, int32_t, (int64_t)halo.mask + 1);
    halo.origin = CRL_PUSH(scratch, int32_t, most_vertices);
    halo.graph.start = CRL_PUSH(scratch, int64_t, most_vertices + 1);
    halo.graph.index = CRL_PUSH(scratch, int32_t, edges + outward);
    int32_t *weight = CRL_PUSH(scratch, int32_t, most_vertices);
    if (scratch->failed) {
        return 0;
    }
    crl_halo_list_interior(&halo, whole, leaf);
    crl_halo_list_exterior(&halo.graph, leaf->n);
    for (int32_t v = 0; v < halo.graph.n; v++) {
        weight[v] = whole->weight[halo.origin[v]];
    }
    if (!crl_amd_with_halo(scratch, &halo.graph, weight, leaf->n, order)) {
        return 0;
    }
    for (int32_t k = 0; k < leaf->n; k++) {
        order[k] = halo.origin[order[k]];
    }
    scratch->top = mark;
    return 1;
}
