/* The dissection that a GPU runs. The host runs its steps too, and must get the same order. */
#include "../ordering/dissection.h"
#include "../ordering/parallel/dissection.h"
#include "../src/calls/solver.h"
#include "backends.h"
#include "dissection_cases.h"
#include "serial_runner.h"

static caracal_status dissect_serially(const crl_memory *mem, const sample *graph, int32_t *order) {
    void *stack = NULL;
    crl_runner runner = serial_runner(&stack);
    return crl_parallel_dissection(mem, &runner, &graph->pattern, order, NULL);
}

static int32_t *order_of(const sample *graph) {
    int32_t *order = ZEROED(int32_t, graph->pattern.n);
    CHECK(dissect_serially(&system_memory, graph, order) == CARACAL_OK);
    return order;
}

/* ---- Beside the host's dissection ---- */

/* Frees the graph. */
static double flops_over_host(sample graph) {
    int32_t *order = ZEROED(int32_t, graph.pattern.n);
    CHECK(crl_nested_dissection(&system_memory, &graph.pattern, 2, order, NULL, NULL, NULL) ==
          CARACAL_OK);
    double host_flops = outcome_of(&graph.pattern, order).flops;
    free(order);
    return dissect(graph).flops / host_flops;
}

static void add_grid(triplets *t, int32_t first, int32_t width, int32_t height) {
    for (int32_t v = 0; v < width * height; v++) {
        if (v % width > 0) {
            add_edge(t, first + v, first + v - 1);
        }
        if (v >= width) {
            add_edge(t, first + v, first + v - width);
        }
    }
}

/* Its coarse graphs are nearly complete, as those of circuits are. */
static sample grid_with_shortcuts(int32_t side, int32_t shortcuts) {
    uint64_t seed = 3;
    triplets t = {0};
    add_grid(&t, 0, side, side);
    for (int32_t k = 0; k < shortcuts; k++) {
        int32_t v = random_below(&seed, side * side / 2);
        add_edge(&t, v, v + 1 + random_below(&seed, side * side - v - 1));
    }
    return sample_of_triplets(&t, side * side);
}

static sample separate_grids(int32_t grids, int32_t side) {
    triplets t = {0};
    for (int32_t k = 0; k < grids; k++) {
        add_grid(&t, k * side * side, side, side);
    }
    return shuffled(sample_of_triplets(&t, grids * side * side));
}

static void needs_about_the_flops_of_the_host(void) {
    const char *const names[] = {"cd2d-150", "cd3d-24",    "fem3d-18",
                                 "cloud-15", "circuit-30", "kkt-16"};
    for (int k = 0; k < CRL_COUNT_OF(names); k++) {
        CHECK(flops_over_host(graph_named(names[k])) <= 1.1);
    }
    CHECK(flops_over_host(grid_with_shortcuts(140, 100)) <= 1.2);
    CHECK(flops_over_host(grid_with_shortcuts(140, 1000)) <= 1.2);
    CHECK(flops_over_host(separate_grids(5, 60)) <= 1.05);
}

/* ---- Pieces without a separator ---- */

/* A clique less a matching has no twins, and no separator but all the other vertices. */
static void add_near_clique(triplets *t, int32_t first, int32_t size) {
    for (int32_t v = 0; v < size; v++) {
        for (int32_t u = 0; u < v - v % 2; u++) {
            add_edge(t, first + u, first + v);
        }
    }
}

/* A ring with two of those beside it. */
static sample ring_and_near_cliques(int32_t ring, int32_t clique) {
    triplets t = {0};
    add_rings(&t, 0, 1, ring);
    add_near_clique(&t, ring, clique);
    add_near_clique(&t, ring + clique, clique);
    return shuffled(sample_of_triplets(&t, ring + 2 * clique));
}

static void orders_pieces_without_separators(void) {
    enum { RING = 2000, CLIQUE = 150 };
    double of_clique = CLIQUE * (CLIQUE + 1.0) / 2 - 1;
    CHECK(dissect(ring_and_near_cliques(RING, CLIQUE)).entries == 3 * RING - 3 + 2 * of_clique);
}

/* The first separator of two components is empty, and says nothing of them. */
static sample grid_and_random_graph(int32_t side, int32_t n) {
    uint64_t seed = 4;
    triplets t = {0};
    add_grid(&t, n, side, side);
    for (int32_t k = 0; k < 3 * n; k++) {
        int32_t v = random_below(&seed, n);
        add_edge(&t, v, (v + 1 + random_below(&seed, n - 1)) % n);
    }
    return sample_of_triplets(&t, n + side * side);
}

static void leaves_graphs_without_small_separators_to_the_host(void) {
    uint64_t seed = 1;
    triplets t = {0};
    add_near_clique(&t, 0, 200);
    sample graphs[] = {sample_of_triplets(&t, 200), graph_of(random_sample(&seed, 20000, 50000)),
                       grid_and_random_graph(140, 20000)};
    for (int k = 0; k < CRL_COUNT_OF(graphs); k++) {
        int32_t *order = ZEROED(int32_t, graphs[k].pattern.n);
        CHECK(dissect_serially(&system_memory, &graphs[k], order) == CARACAL_UNSUPPORTED);
        free(order);
        sample_free(&graphs[k]);
    }
}

static caracal_status try_dissection(const crl_memory *mem, const sample *graph) {
    int32_t *order = ZEROED(int32_t, graph->pattern.n);
    caracal_status status = dissect_serially(mem, graph, order);
    CHECK(status != CARACAL_OK || is_permutation(order, graph->pattern.n));
    free(order);
    return status;
}

static void survives_each_allocation_failing(void) {
    sample graph = ring_and_near_cliques(300, 100);
    CHECK(fail_each_allocation(try_dissection, &graph) >= 2);
    sample_free(&graph);
}

/* ---- One order, however the items run ---- */

/* On the CPU, the items run last first. Frees the graph. */
static bool has_the_serial_order(caracal_solver *s, sample graph) {
    size_t bytes = (size_t)graph.pattern.n * sizeof(int32_t);
    int32_t *expected = ZEROED(int32_t, graph.pattern.n);
    int32_t *order = ZEROED(int32_t, graph.pattern.n);
    caracal_status status = dissect_serially(&system_memory, &graph, expected);
    crl_runner runner = crl_runner_of(&s->context);
    serial_runner_is_reversed = 1;
    bool agrees =
        crl_parallel_dissection(&system_memory, &runner, &graph.pattern, order, NULL) == status &&
        memcmp(order, expected, bytes) == 0 &&
        (status == CARACAL_UNSUPPORTED || is_permutation(order, graph.pattern.n));
    serial_runner_is_reversed = 0;
    free(order);
    free(expected);
    sample_free(&graph);
    return agrees;
}

static void gives_one_order_however_the_items_run(caracal_solver *s) {
    const char *const names[] = {"cd3d-20", "cloud-12", "circuit-20", "kkt-12", "fem3d-12"};
    s->context.setup.hooks.runner = &serial_runner_ops;
    if (!CHECK(crl_open_context(&s->context, current_backend) == CARACAL_OK)) {
        return;
    }
    for (int k = 0; k < CRL_COUNT_OF(names); k++) {
        CHECK(has_the_serial_order(s, shuffled(graph_named(names[k]))));
    }
    CHECK(has_the_serial_order(s, grid_with_shortcuts(100, 300)));
    CHECK(has_the_serial_order(s, separate_grids(40, 12)));
    CHECK(has_the_serial_order(s, ring_and_near_cliques(2000, 150)));
    uint64_t seed = 2;
    for (int round = 0; round < 100; round++) {
        int32_t n = 1 + random_below(&seed, 1500);
        CHECK(has_the_serial_order(s, graph_of(random_sample(&seed, n, n * (1 + round % 8) / 3))));
    }
    /* Only so many items keep each of a GPU's threads busy with several. */
    CHECK(!on_gpu() || has_the_serial_order(s, graph_named("cloud-200")));
    CHECK(s->context.memory.held_bytes == 0);
}

/* ---- Within a solver ---- */

/* Large enough for a device to dissect it. */
static const char large_problem[] = "cd2d-360";

static void serves_a_solver(caracal_solver *s) {
    matrix a = generated(large_problem);
    s->context.setup.hooks.runner = &serial_runner_ops;
    CHECK(factors(s, &a) && solves(s, &a, CARACAL_PLAIN));
    sample graph = graph_named(large_problem);
    CHECK((double)caracal_get_int(s, "lu_entries") == 2 * dissect(graph).entries - a.rows);
    matrix_free(&a);
}

static void stops_wherever_the_stack_ends(void) {
    sample graph = graph_named("cloud-2");
    const crl_graph *pattern = &graph.pattern;
    int32_t *expected = order_of(&graph);
    int32_t *order = ZEROED(int32_t, pattern->n);
    void *stack = NULL;
    crl_runner runner = serial_runner(&stack);
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    for (int64_t bytes = 1; status == CARACAL_OUT_OF_MEMORY; bytes += 4096) {
        crl_open_stack(&runner, bytes);
        status = crl_dissect_on_stack(&system_memory, &runner, pattern,
                                      (int32_t)pattern->start[pattern->n], order, NULL);
        crl_close_stack(&runner);
    }
    CHECK(status == CARACAL_OK && runner.end[0] > 100 * (int64_t)pattern->n);
    CHECK(memcmp(order, expected, (size_t)pattern->n * sizeof *order) == 0);
    free(order);
    free(expected);
    sample_free(&graph);
}

static int cancel_the_ordering(void *reports, const char *stage, double fraction) {
    return strcmp(stage, "ordering") == 0 && fraction > 0 && ++*(int *)reports > 0;
}

static void can_be_cancelled(caracal_solver *unused) {
    (void)unused;
    int reports = 0;
    ledger book = {0};
    caracal_options options = backend_options();
    keep_ledger(&book, &options);
    options.monitor = (caracal_monitor){.progress = cancel_the_ordering, .context = &reports};
    caracal_solver *s = caracal_create(&options);
    s->context.setup.hooks.runner = &serial_runner_ops;
    matrix a = generated(large_problem);
    caracal_matrix view = matrix_view(&a);
    CHECK(is_status(s, caracal_analyze(s, &view), CARACAL_CANCELLED) && reports == 1);
    caracal_destroy(s);
    CHECK(book.live == 0);
    matrix_free(&a);
}

int main(void) {
    run_dissection_cases();
    RUN(needs_about_the_flops_of_the_host);
    RUN(orders_pieces_without_separators);
    RUN(leaves_graphs_without_small_separators_to_the_host);
    RUN(survives_each_allocation_failing);
    RUN_ON_BACKENDS(gives_one_order_however_the_items_run);
    RUN_ON_BACKENDS(serves_a_solver);
    RUN(stops_wherever_the_stack_ends);
    RUN_ON_BACKENDS(can_be_cancelled);
    return check_exit_code();
}
