/* The result of crl_eliminate, with the edges on a device.
 *
 * The elimination tree tells which components each step joins. A lightest spanning forest, where an
 * edge weighs as much as its later step, joins the same ones. So the device finds that forest, and
 * the host needs no other edge for the tree. */
#include "parallel.h"

#include "../../base/loops.h"

/* Returns its edges, sorted by their later steps. Those of the roots come last, with the key n. */
static crl_pairs crl_find_spanning_forest(crl_runner *runner, const crl_pairs *edges, int32_t n) {
    crl_forest_job job;
    job.edges = *edges;
    job.forest = crl_stack_pairs(runner, n);
    job.root = CRL_STACK(runner, int32_t, n);
    job.hook = CRL_STACK(runner, int32_t, n);
    job.best = CRL_STACK(runner, uint64_t, n);
    job.has_joined = CRL_STACK(runner, int32_t, 1);
    crl_run_step(runner, CRL_PLANT_STEP, n, &job);
    do {
        crl_runner_set(runner, job.has_joined, 0, sizeof *job.has_joined);
        crl_run_step(runner, CRL_BID_EDGE, edges->count, &job);
        crl_run_step(runner, CRL_HOOK_ROOT, n, &job);
        crl_repeat_step(runner, CRL_SEEK_ROOT, n, &job, INT32_MAX);
    } while (crl_runner_read(runner, job.has_joined));
    crl_pairs spare = {n, job.root, job.hook};
    crl_sort_pairs(runner, &job.forest, &spare, n);
    return job.forest;
}

/* Each edge makes its later step the parent of the tree that holds its earlier one (Liu, 1990). */
static void crl_join_trees(const crl_pairs *forest, int32_t *parent, int32_t *size,
                           int32_t *ancestor) {
    int32_t n = forest->count;
    for (int32_t step = 0; step < n; step++) {
        parent[step] = -1;
        size[step] = 1;
        ancestor[step] = step;
    }
    for (int32_t edge = 0; edge < n && forest->key[edge] < n; edge++) {
        int32_t later = forest->key[edge];
        int32_t root = forest->value[edge];
        while (ancestor[root] != root) {
            int32_t next = ancestor[root];
            ancestor[root] = later;
            root = next;
        }
        ancestor[root] = later;
        parent[root] = later;
        size[later] += size[root];
    }
}

static caracal_status crl_find_tree_by_forest(const crl_memory *mem, crl_runner *runner,
                                              crl_edge_job *edges, const int32_t *order,
                                              int threads, crl_elimination *result) {
    int32_t n = edges->graph.n;
    int32_t *memory = CRL_NEW_FOR_THREADS(mem, threads, int32_t, 5 * (int64_t)n);
    if (!memory) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_pairs forest = {n, memory, memory + n};
    crl_elimination given = {n, (int32_t *)order, forest.value + n, NULL};
    int32_t *size = given.parent + n;
    int64_t mark = runner->top;
    crl_orient_edges(runner, edges, order);
    crl_pairs on_device = crl_find_spanning_forest(runner, &edges->steps, n);
    CRL_FETCH(runner, forest.key, on_device.key, n);
    CRL_FETCH(runner, forest.value, on_device.value, n);
    runner->top = mark;
    caracal_status status = runner->status;
    if (status == CARACAL_OK) {
        crl_join_trees(&forest, given.parent, size, size + n);
        status = crl_postorder(mem, &given, threads, size, size + n, result);
    }
    crl_free(mem, memory);
    return status;
}

static caracal_status crl_count_columns(crl_runner *runner, crl_edge_job *edges,
                                        const crl_elimination *result) {
    int32_t n = result->n;
    crl_orient_edges(runner, edges, result->order);
    crl_sort_edges(runner, edges);
    int64_t mark = runner->top;
    crl_count_job job = {n, edges->steps, NULL, NULL};
    job.highest = CRL_STACK(runner, int32_t, 2 * (int64_t)n);
    job.excess = CRL_STACK_ZEROS(runner, int32_t, n);
    crl_runner_copy(runner, job.highest + n, result->parent, n * (int64_t)sizeof *job.highest);
    crl_repeat_step(runner, CRL_RAISE_HIGHEST, n / 2, &job, INT32_MAX);
    crl_run_step(runner, CRL_TALLY_EDGE, job.edges.count, &job);
    CRL_FETCH(runner, result->count, job.excess, n);
    runner->top = mark;
    CRL_TRY(runner->status);
    for (int32_t step = 0; step < n; step++) {
        if (result->parent[step] >= 0) {
            result->count[result->parent[step]] += result->count[step];
        }
        result->count[step]++; /* the diagonal */
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_eliminate_on_device(const crl_memory *mem, crl_runner *runner,
                                                    crl_edge_job *edges, const int32_t *order,
                                                    int threads, crl_elimination *result) {
    memset(result, 0, sizeof *result);
    CRL_TRY(crl_find_tree_by_forest(mem, runner, edges, order, threads, result));
    return crl_count_columns(runner, edges, result);
}
