/* Nested dissection: its steps, and the orders that it gives. */
#include "../ordering/dissection.h"
#include "../ordering/separator.h"
#include "dissection_cases.h"

/* ---- Whole orders ---- */

/* The caller frees it. */
static int32_t *dissection_order(const sample *graph, int threads) {
    int32_t *order = ZEROED(int32_t, graph->pattern.n);
    CHECK(crl_nested_dissection(&system_memory, &graph->pattern, threads, order, NULL, NULL,
                                NULL) == CARACAL_OK);
    return order;
}

static int32_t *order_of(const sample *graph) {
    return dissection_order(graph, 2);
}

/* A clique less a matching has no twins, and no separator but all the other vertices. */
static void orders_graphs_without_separators(void) {
    int32_t n = 300;
    triplets t = {0};
    for (int32_t v = 0; v < n; v++) {
        for (int32_t u = 0; u < v - v % 2; u++) {
            add_edge(&t, u, v);
        }
    }
    CHECK(dissect(sample_of_triplets(&t, n)).entries == n * (n + 1.0) / 2 - 1);
}

static void orders_random_graphs(void) {
    uint64_t seed = 1;
    for (int round = 0; round < 150; round++) {
        int32_t n = 1 + random_below(&seed, 1500);
        CHECK(flops_over_amd(
                  graph_of(random_sample(&seed, n + 10, n * (2 + round % 8) / 3 + 10))) <= 3);
    }
}

static void gives_one_order_on_any_number_of_threads(void) {
    const char *const names[] = {"cd3d-30", "cloud-30", "circuit-60", "kkt-16", "fem3d-14"};
    const int thread_counts[] = {2, 3, 16};
    for (int k = 0; k < CRL_COUNT_OF(names); k++) {
        sample graph = graph_named(names[k]);
        int32_t *serial = dissection_order(&graph, 1);
        for (int j = 0; j < CRL_COUNT_OF(thread_counts); j++) {
            int32_t *order = dissection_order(&graph, thread_counts[j]);
            CHECK(memcmp(order, serial, (size_t)graph.pattern.n * sizeof *order) == 0);
            free(order);
        }
        free(serial);
        sample_free(&graph);
    }
}

static int64_t dissected_entries(sample a) {
    if (a.pattern.n <= 5000) {
        sample_free(&a);
        return 0;
    }
    return (int64_t)dissect(graph_of(a)).entries;
}

static void leaves_less_fill_than_metis_on_real_matrices(void) {
    check_fill_on_real_matrices(dissected_entries, "nnzL_metis", 0.95, 1.05);
}

/* ---- Running out of memory ---- */

static caracal_status try_dissection(const crl_memory *mem, const sample *graph, int threads) {
    int32_t *order = ZEROED(int32_t, graph->pattern.n);
    caracal_status status =
        crl_nested_dissection(mem, &graph->pattern, threads, order, NULL, NULL, NULL);
    CHECK(status != CARACAL_OK || is_permutation(order, graph->pattern.n));
    free(order);
    return status;
}

static caracal_status try_alone(const crl_memory *mem, const sample *graph) {
    return try_dissection(mem, graph, 1);
}

static void survives_each_allocation_failing(void) {
    const char *const names[] = {"cd2d-5", "cd2d-40", "cd3d-22", "cloud-4", "fem3d-8", "circuit-9"};
    for (int k = 0; k < CRL_COUNT_OF(names); k++) {
        sample graph = graph_named(names[k]);
        CHECK(fail_each_allocation(try_alone, &graph) >= 2);
        sample_free(&graph);
    }
}

static caracal_status try_on_threads(const crl_memory *mem, const sample *graph) {
    return try_dissection(mem, graph, 4);
}

static void survives_allocations_failing_on_threads(void) {
    sample graph = graph_named("cloud-8");
    CHECK(fail_each_allocation(try_on_threads, &graph) >= 2);
    sample_free(&graph);
}

/* ---- The steps ---- */

/* A graph with unit weights and one worker, whose scratch holds whatever a test adds. */
typedef struct fixture {
    sample input;
    crl_subgraph graph;
    crl_separator separator;
    crl_scratch scratch;
    crl_worker worker;
} fixture;

static void fixture_set_up(fixture *f, sample input) {
    int32_t n = input.pattern.n;
    memset(f, 0, sizeof *f);
    f->input = input;
    f->scratch.mem = &system_memory;
    f->worker = (crl_worker){&f->scratch, &f->scratch, 1};
    CHECK(crl_subgraph_push(&f->scratch, n, input.pattern.start[n], &f->graph));
    CHECK(crl_separator_push(&f->scratch, n, &f->separator));
    f->graph.total_weight = n;
    f->graph.begin = input.pattern.start;
    f->graph.end = input.pattern.start + 1;
    f->graph.adjacent = input.pattern.index;
    crl_fill(f->graph.weight, n, 1);
}

static void fixture_free(fixture *f) {
    crl_scratch_free(&f->scratch);
    sample_free(&f->input);
}

/* Whether no edge crosses the separator, and its members and weights agree with its sides. */
static bool separates(const crl_subgraph *graph, const crl_separator *separator) {
    int32_t weight[3] = {0, 0, 0};
    int32_t faults = 0;
    for (int32_t v = 0; v < graph->n; v++) {
        weight[separator->side[v]]++;
        for (int64_t p = graph->begin[v]; p < graph->end[v]; p++) {
            faults +=
                separator->side[v] == CRL_LEFT && separator->side[graph->adjacent[p]] == CRL_RIGHT;
        }
    }
    for (int32_t k = 0; k < separator->count; k++) {
        faults += separator->side[separator->members[k]] != CRL_SEPARATOR;
    }
    return faults == 0 && separator->count == weight[CRL_SEPARATOR] &&
           memcmp(weight, separator->weight, sizeof weight) == 0;
}

/* A K x K grid, cut along a ragged band three columns wide. */
static void fixture_ragged_cut(fixture *f, int32_t k) {
    char name[32];
    snprintf(name, sizeof name, "cd2d-%d", (int)k);
    fixture_set_up(f, graph_named(name));
    for (int32_t v = 0; v < k * k; v++) {
        int32_t offset = v % k - k / 2 + v / k % 3;
        int side = offset < 0 ? CRL_LEFT : CRL_RIGHT;
        f->separator.side[v] = (uint8_t)(abs(offset) <= 1 ? CRL_SEPARATOR : side);
    }
    crl_separator_tally(&f->graph, &f->separator);
}

static void each_refinement_straightens_a_cut(void) {
    for (int by_flow = 0; by_flow < 2; by_flow++) {
        fixture f;
        fixture_ragged_cut(&f, 60);
        CHECK(separates(&f.graph, &f.separator) && f.separator.count == 180);
        CHECK(by_flow ? crl_refine_by_flow(&f.scratch, &f.graph, &f.separator)
                      : crl_refine_by_moves(&f.scratch, &f.graph, &f.separator));
        CHECK(separates(&f.graph, &f.separator) && f.separator.count == 60);
        fixture_free(&f);
    }
}

static void search_and_flow_give_true_separators(void) {
    uint64_t seed = 2;
    for (int round = 0; round < 200; round++) {
        int32_t n = 20 + random_below(&seed, 600);
        fixture f;
        fixture_set_up(&f, graph_of(random_sample(&seed, n, n * (1 + round % 8) / 2)));
        CHECK(crl_multilevel_separator(&f.worker, &f.graph, 1e-6, seed, &f.separator));
        CHECK(separates(&f.graph, &f.separator));
        double before = crl_separator_cost(f.separator.weight);
        CHECK(crl_refine_by_flow(&f.scratch, &f.graph, &f.separator));
        CHECK(separates(&f.graph, &f.separator));
        CHECK(crl_separator_cost(f.separator.weight) <= before);
        fixture_free(&f);
    }
}

static void coarsening_keeps_weights_and_edges(void) {
    enum { HEAVIEST = 5 };
    fixture f;
    fixture_set_up(&f, graph_named("cloud-3"));
    int32_t *group = ZEROED(int32_t, f.graph.n);
    crl_subgraph coarse;
    CHECK(crl_coarsen(&f.worker, &f.graph, HEAVIEST, 1, group, &coarse));
    CHECK(coarse.n <= f.graph.n / 2);
    double *crossing = ZEROED(double, coarse.n);
    int32_t *members = ZEROED(int32_t, coarse.n);
    for (int32_t v = 0; v < f.graph.n; v++) {
        members[group[v]]++;
        for (int64_t p = f.graph.begin[v]; p < f.graph.end[v]; p++) {
            crossing[group[v]] += group[f.graph.adjacent[p]] != group[v];
        }
    }
    for (int32_t g = 0; g < coarse.n; g++) {
        for (int64_t p = coarse.begin[g]; p < coarse.end[g]; p++) {
            crossing[g] -= coarse.strength[p];
        }
        CHECK(crossing[g] == 0 && coarse.weight[g] == members[g] && members[g] <= HEAVIEST);
    }
    free(members);
    free(crossing);
    free(group);
    fixture_free(&f);
}

int main(void) {
    run_dissection_cases();
    RUN(orders_graphs_without_separators);
    RUN(orders_random_graphs);
    RUN(gives_one_order_on_any_number_of_threads);
    RUN(leaves_less_fill_than_metis_on_real_matrices);
    RUN(survives_each_allocation_failing);
    RUN(survives_allocations_failing_on_threads);
    RUN(each_refinement_straightens_a_cut);
    RUN(search_and_flow_give_true_separators);
    RUN(coarsening_keeps_weights_and_edges);
    return check_exit_code();
}
