/* Approximate minimum degree, with and without a halo. */
#include "../ordering/amd.h"
#include "ordering_cases.h"

/* The factor's entries under AMD, or -1. Frees the graph. */
static int64_t amd_entries(sample graph) {
    int32_t *order = ZEROED(int32_t, graph.pattern.n);
    int64_t entries = -1;
    if (CHECK(crl_amd(&system_memory, &graph.pattern, order) == CARACAL_OK) &&
        CHECK(is_permutation(order, graph.pattern.n))) {
        entries = count_fill(&graph.pattern, order);
    }
    free(order);
    sample_free(&graph);
    return entries;
}

static void orders_graphs_without_edges(void) {
    for (int32_t n = 0; n < 4; n++) {
        CHECK(amd_entries(sample_without_entries(n)) == n);
    }
}

static void leaves_no_fill_in_a_tree(void) {
    uint64_t seed = 1;
    int32_t n = 5000;
    int32_t *label = random_permutation(&seed, n);
    triplets t = {0};
    for (int32_t v = 1; v < n; v++) {
        add_edge(&t, label[v], label[random_below(&seed, v)]);
    }
    CHECK(amd_entries(sample_of_triplets(&t, n)) == 2 * n - 1);
    free(label);
}

static void leaves_no_fill_in_separate_cliques(void) {
    enum { CLIQUES = 1000, SIZE = 6 };
    triplets t = {0};
    for (int32_t v = 0; v < CLIQUES * SIZE; v++) {
        for (int32_t u = v % CLIQUES; u < v; u += CLIQUES) {
            add_edge(&t, u, v);
        }
    }
    CHECK(amd_entries(sample_of_triplets(&t, CLIQUES * SIZE)) == CLIQUES * SIZE * (SIZE + 1) / 2);
}

/* Each new vertex either splits an edge or goes beside one. Some vertex of such a graph always has
 * only two neighbours, so exact degrees leave no column with more. */
static void orders_series_parallel_graphs_exactly(void) {
    enum { N = 3000 };
    static int32_t edge[2 * N][2] = {{0, 1}};
    uint64_t seed = 4;
    int32_t edges = 1;
    for (int32_t v = 2; v < N; v++) {
        int32_t *old = edge[random_below(&seed, edges)];
        edge[edges][0] = v;
        edge[edges++][1] = old[1];
        int32_t *other = random_below(&seed, 2) ? old : edge[edges++];
        other[0] = old[0];
        other[1] = v;
    }
    triplets t = {0};
    for (int32_t e = 0; e < edges; e++) {
        add_edge(&t, edge[e][0], edge[e][1]);
    }
    int64_t entries = amd_entries(sample_of_triplets(&t, N));
    CHECK(entries >= N + edges && entries <= 3 * N - 3);
}

/* A path in which vertex 0 also neighbours each `step`-th. */
static void check_hub_goes_last(int32_t n, int32_t step) {
    triplets t = {0};
    for (int32_t v = 1; v < n; v++) {
        add_edge(&t, v, v - 1);
        add_edge(&t, v, v % step == 0 ? 0 : v);
    }
    sample graph = sample_of_triplets(&t, n);
    int32_t *order = ZEROED(int32_t, n);
    CHECK(crl_amd(&system_memory, &graph.pattern, order) == CARACAL_OK);
    CHECK(order[n - 1] == 0);
    CHECK(is_permutation(order, n) && count_fill(&graph.pattern, order) <= 3 * n);
    free(order);
    sample_free(&graph);
}

static void puts_dense_vertices_last(void) {
    check_hub_goes_last(100000, 1);
    check_hub_goes_last(100000, 100);
}

/* These fill in so much that absorbed elements must be cleared away many times. */
static void beats_a_random_order_on_random_graphs(void) {
    uint64_t seed = 2;
    for (int round = 0; round < 200; round++) {
        int32_t n = 50 + random_below(&seed, 300);
        sample graph = graph_of(random_sample(&seed, n, n * (1 + round % 6)));
        int32_t *shuffled = random_permutation(&seed, n);
        int64_t at_random = count_fill(&graph.pattern, shuffled);
        CHECK(amd_entries(graph) < at_random);
        free(shuffled);
    }
}

/* Frees the edges. */
static void order_interior(triplets *edges, int32_t n, const int32_t *weight, int32_t interior,
                           int32_t *order) {
    sample graph = sample_of_triplets(edges, n);
    crl_scratch scratch = {.mem = &system_memory};
    CHECK(crl_amd_with_halo(&scratch, &graph.pattern, weight, interior, order));
    crl_scratch_free(&scratch);
    sample_free(&graph);
}

static void starts_away_from_the_halo(void) {
    for (int32_t held_end = 0; held_end <= 3; held_end += 3) {
        triplets t = {0};
        for (int32_t v = 1; v < 4; v++) {
            add_edge(&t, v - 1, v);
        }
        add_edge(&t, held_end, 4);
        int32_t order[4];
        order_interior(&t, 5, NULL, 4, order);
        for (int32_t k = 0; k < 4; k++) {
            CHECK(abs(order[k] - held_end) == 3 - k);
        }
    }
}

static void counts_weights_in_degrees(void) {
    for (int32_t light = 0; light < 2; light++) {
        triplets t = {0};
        add_edge(&t, 0, 2);
        add_edge(&t, 1, 3);
        int32_t weight[4] = {1, 1, 50, 50};
        weight[2 + light] = 49;
        int32_t order[2];
        order_interior(&t, 4, weight, 2, order);
        CHECK(order[0] == light && order[1] == 1 - light);
    }
}

static void orders_just_the_interior(void) {
    uint64_t seed = 3;
    for (int round = 0; round < 1000; round++) {
        int32_t n = 1 + random_below(&seed, 80);
        int32_t interior = random_below(&seed, n + 1);
        int32_t *weight = ZEROED(int32_t, n);
        int32_t *order = ZEROED(int32_t, n + 1);
        triplets t = {0};
        for (int32_t v = 0; v < n; v++) {
            weight[v] = 1 + random_below(&seed, 9);
            for (int k = 0; interior > 0 && k < round % 7; k++) {
                add_edge(&t, v, random_below(&seed, interior));
            }
        }
        order[interior] = -7;
        order_interior(&t, n, weight, interior, order);
        CHECK(is_permutation(order, interior));
        CHECK(order[interior] == -7);
        free(order);
        free(weight);
    }
}

static caracal_status try_amd(const crl_memory *mem, const sample *graph) {
    int32_t *order = ZEROED(int32_t, graph->pattern.n);
    caracal_status status = crl_amd(mem, &graph->pattern, order);
    free(order);
    return status;
}

/* Every other vertex is tied to one of the hubs, which are not dense. */
static void foresees_the_cost_of_many_hubs(void) {
    enum { HUBS = 100, N = HUBS + 100 * HUBS };
    triplets t = {0};
    for (int32_t v = HUBS; v < N; v++) {
        add_edge(&t, v, v % HUBS);
    }
    sample hubs = sample_of_triplets(&t, N);
    sample grid = graph_of(sample_named("cd2d-100"));
    CHECK(crl_amd_readings_an_entry(&hubs.pattern) == 50.5);
    CHECK(crl_amd_readings_an_entry(&grid.pattern) < 4);
    sample_free(&hubs);
    sample_free(&grid);
}

static void survives_its_one_allocation_failing(void) {
    sample graph = graph_of(sample_named("cd2d-10"));
    CHECK(fail_each_allocation(try_amd, &graph) == 1);
    sample_free(&graph);
}

static int64_t symmetrized_amd_entries(sample a) {
    return amd_entries(graph_of(a));
}

static void matches_the_reference_fill_on_real_matrices(void) {
    check_fill_on_real_matrices(symmetrized_amd_entries, "nnzL_amd", 1.03, 1.15);
}

int main(void) {
    RUN(orders_graphs_without_edges);
    RUN(leaves_no_fill_in_a_tree);
    RUN(leaves_no_fill_in_separate_cliques);
    RUN(orders_series_parallel_graphs_exactly);
    RUN(puts_dense_vertices_last);
    RUN(beats_a_random_order_on_random_graphs);
    RUN(starts_away_from_the_halo);
    RUN(counts_weights_in_degrees);
    RUN(orders_just_the_interior);
    RUN(foresees_the_cost_of_many_hubs);
    RUN(survives_its_one_allocation_failing);
    RUN(matches_the_reference_fill_on_real_matrices);
    return check_exit_code();
}
