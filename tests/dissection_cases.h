/* What the dissections on the host and on a device must both achieve. */
#ifndef DISSECTION_CASES_H
#define DISSECTION_CASES_H

#include "../ordering/amd.h"
#include "../ordering/elimination.h"
#include "ordering_cases.h"

/* Each test program defines its own. The caller frees the order. */
static int32_t *order_of(const sample *graph);

/* ---- Graphs ---- */

static sample graph_named(const char *name) {
    return graph_of(sample_named(name));
}

/* Frees the graph. */
static sample shuffled(sample graph) {
    uint64_t seed = 7;
    int32_t *label = random_permutation(&seed, graph.pattern.n);
    triplets t = {0};
    for (int32_t v = 0; v < graph.pattern.n; v++) {
        for (int64_t p = graph.pattern.start[v]; p < graph.pattern.start[v + 1]; p++) {
            triplets_add(&t, label[v], label[graph.pattern.index[p]], 1);
        }
    }
    free(label);
    sample_free(&graph);
    return sample_of_triplets(&t, graph.pattern.n);
}

/* Separate rings of `size` vertices each. */
static void add_rings(triplets *t, int32_t first, int32_t rings, int32_t size) {
    for (int32_t v = 0; v < rings * size; v++) {
        add_edge(t, first + v, first + v - v % size + (v + 1) % size);
    }
}

/* ---- Whole orders ---- */

typedef struct outcome {
    double entries; /* of the Cholesky factor */
    double flops;
    int32_t height; /* of the elimination tree */
} outcome;

static outcome outcome_of(const crl_graph *graph, const int32_t *order) {
    outcome result = {0, 0, 0};
    crl_elimination tree;
    if (!CHECK(is_permutation(order, graph->n))) {
        return result;
    }
    CHECK(crl_eliminate(&system_memory, graph, order, 1, &tree) == CARACAL_OK);
    int32_t *depth = ZEROED(int32_t, graph->n);
    for (int32_t step = graph->n - 1; step >= 0; step--) {
        depth[step] = tree.parent[step] < 0 ? 1 : depth[tree.parent[step]] + 1;
        result.height = CRL_MAX(result.height, depth[step]);
        result.entries += tree.count[step];
    }
    result.flops = crl_lu_flops(&tree);
    free(depth);
    crl_elimination_free(&system_memory, &tree);
    return result;
}

/* Frees the graph. */
static outcome dissect(sample graph) {
    int32_t *order = order_of(&graph);
    outcome result = outcome_of(&graph.pattern, order);
    free(order);
    sample_free(&graph);
    return result;
}

/* Frees the graph. */
static double flops_over_amd(sample graph) {
    int32_t *order = ZEROED(int32_t, graph.pattern.n);
    CHECK(crl_amd(&system_memory, &graph.pattern, order) == CARACAL_OK);
    double amd_flops = outcome_of(&graph.pattern, order).flops;
    free(order);
    return dissect(graph).flops / amd_flops;
}

static void orders_graphs_without_edges(void) {
    const int32_t sizes[] = {0, 1, 2, 100000};
    for (int k = 0; k < CRL_COUNT_OF(sizes); k++) {
        CHECK(dissect(sample_without_entries(sizes[k])).entries == sizes[k]);
    }
}

static void gives_a_path_a_shallow_tree(void) {
    int32_t n = 100000;
    triplets t = {0};
    for (int32_t v = 1; v < n; v++) {
        add_edge(&t, v - 1, v);
    }
    outcome result = dissect(shuffled(sample_of_triplets(&t, n)));
    CHECK(result.height <= 120);
    CHECK(result.entries <= 3 * n);
}

static void puts_dense_vertices_last(void) {
    enum { RAILS = 4, N = 50000 };
    triplets t = {0};
    add_rings(&t, RAILS, 1, N - RAILS);
    for (int32_t v = RAILS; v < N; v += 25) {
        add_edge(&t, v, v % RAILS);
    }
    sample graph = sample_of_triplets(&t, N);
    int32_t *order = order_of(&graph);
    for (int32_t k = N - RAILS; k < N; k++) {
        CHECK(order[k] < RAILS);
    }
    CHECK(outcome_of(&graph.pattern, order).height <= 130);
    free(order);
    sample_free(&graph);
}

/* Any order of a ring of k vertices leaves 3k - 3 entries. */
static void keeps_components_apart(void) {
    enum { RINGS = 10000, SIZE = 7, LARGE = 5000 };
    triplets t = {0};
    add_rings(&t, 0, RINGS, SIZE);
    add_rings(&t, RINGS * SIZE, 1, LARGE);
    outcome result = dissect(shuffled(sample_of_triplets(&t, RINGS * SIZE + LARGE)));
    CHECK(result.entries == RINGS * (3 * SIZE - 3) + 3 * LARGE - 3);
    CHECK(result.height <= 120);
}

static void keeps_identical_vertices_together(void) {
    sample graph = graph_named("fem3d-9");
    int32_t *order = order_of(&graph);
    int32_t strays = 0;
    for (int32_t k = 0; k < graph.pattern.n; k++) {
        strays += order[k] / 3 != order[k - k % 3] / 3;
    }
    CHECK(strays == 0);
    CHECK(is_permutation(order, graph.pattern.n));
    free(order);
    sample_free(&graph);
}

static void beats_minimum_degree_on_meshes(void) {
    CHECK(flops_over_amd(graph_named("cd2d-200")) <= 0.7);
    CHECK(flops_over_amd(graph_named("cd3d-25")) <= 0.4);
    CHECK(flops_over_amd(shuffled(graph_named("cd3d-25"))) <= 0.4);
    CHECK(flops_over_amd(graph_named("fem3d-16")) <= 0.6);
    CHECK(flops_over_amd(graph_named("cloud-20")) <= 0.6);
}

/* This one is large enough for the host to renumber it first. */
static void is_not_misled_by_the_numbering(void) {
    double in_rows = dissect(graph_named("cd2d-270")).flops;
    CHECK(dissect(shuffled(graph_named("cd2d-270"))).flops <= 1.05 * in_rows);
}

static void run_dissection_cases(void) {
    RUN(orders_graphs_without_edges);
    RUN(gives_a_path_a_shallow_tree);
    RUN(puts_dense_vertices_last);
    RUN(keeps_components_apart);
    RUN(keeps_identical_vertices_together);
    RUN(beats_minimum_degree_on_meshes);
    RUN(is_not_misled_by_the_numbering);
}

#endif
