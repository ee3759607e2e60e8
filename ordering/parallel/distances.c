/* The distances from the landmarks of all pieces, and the separators that they give. */
#include "pieces.h"

/* A search takes a round for each distance. Meshes end within this, and thinner graphs have tiny
 * separators, which the multilevel search finds. */
static int32_t crl_longest_search(int32_t n) {
    return (int32_t)(3 * sqrt(n));
}

CRL_INTERNAL void crl_measure_distances(crl_runner *runner, const crl_pieces *graph,
                                        crl_landmark_job *job) {
    int64_t mark = runner->top;
    job->graph = *graph;
    job->longest = crl_longest_search(graph->n / graph->count);
    int64_t counts = (int64_t)CRL_MOST_LANDMARKS * (job->longest + 1);
    job->key = CRL_STACK_SET_BITS(runner, uint64_t, (int64_t)CRL_MOST_LANDMARKS * graph->count);
    job->queue = CRL_STACK(runner, int32_t, (int64_t)CRL_MOST_LANDMARKS * graph->n);
    job->reached = CRL_STACK_ZEROS(runner, int32_t, counts);
    job->passed = CRL_STACK_ZEROS(runner, int32_t, counts);
    crl_repeat_step(runner, CRL_BID_FOR_LANDMARK, graph->n, job, CRL_MOST_LANDMARKS);
    crl_run_step(runner, CRL_START_LANDMARK_SEARCH, graph->n, job);
    crl_repeat_step(runner, CRL_ADVANCE_LANDMARK_SEARCH,
                    CRL_MOST_LANDMARKS * (int32_t)CRL_SEARCH_LANES, job, job->longest);
    runner->top = mark;
}

CRL_INTERNAL void crl_find_level_sets(crl_runner *runner, const crl_pieces *graph,
                                      crl_landmark_job *job) {
    int32_t levels = CRL_MOST_LANDMARKS * graph->n;
    job->graph = *graph;
    job->level_set = CRL_STACK_SET_BITS(runner, uint64_t, graph->count);
    int64_t mark = runner->top;
    job->level_weight = CRL_STACK_ZEROS(runner, int32_t, levels + 1);
    crl_run_step(runner, CRL_WEIGH_LEVELS, graph->n, job);
    crl_sum_prefixes(runner, job->level_weight, levels);
    crl_run_step(runner, CRL_BID_LEVEL_SET, graph->n, job);
    runner->top = mark;
}
