/* Choosing among each piece's separators, and refining the winner by a minimum cut. */
#include "pieces.h"

CRL_INTERNAL void crl_choose_winners(crl_runner *runner, crl_candidates *candidates) {
    const crl_pieces *graph = &candidates->graph;
    int64_t mark = runner->top;
    /* Enough chunks to fill a GPU, but few enough not to queue at a piece's sums. */
    candidates->chunk = CRL_MIN(8 + graph->n / 4096, 256);
    candidates->side_weight =
        CRL_STACK_ZEROS(runner, int32_t, (int64_t)graph->count * 2 * CRL_CANDIDATES);
    int32_t chunks = CRL_CEIL_DIV(graph->n, candidates->chunk);
    crl_run_step(runner, CRL_WEIGH_CANDIDATE, chunks * CRL_CANDIDATES, candidates);
    crl_run_step(runner, CRL_CHOOSE_WINNER, graph->count, candidates);
    runner->top = mark;
}

static void crl_copy_bands(crl_runner *runner, crl_flow_job *job) {
    const crl_pieces *graph = &job->before.graph;
    crl_pieces *band = &job->band.to;
    job->layer = CRL_STACK(runner, uint8_t, graph->n);
    job->layer_weight =
        CRL_STACK_ZEROS(runner, int32_t, (int64_t)graph->count * 2 * CRL_BAND_LAYERS);
    job->in_band = CRL_STACK(runner, int32_t, graph->n + 1);
    job->band.from = *graph;
    job->band.renamed = CRL_STACK(runner, int32_t, graph->n);
    crl_repeat_step(runner, CRL_ADD_LAYER, graph->n, job, 1 + CRL_BAND_LAYERS);
    crl_run_step(runner, CRL_ENTER_BAND, graph->n, job);
    crl_sum_prefixes(runner, job->in_band, graph->n);
    crl_run_step(runner, CRL_NUMBER_BAND, graph->n, job);
    band->n = crl_runner_read(runner, job->in_band + graph->n);
    band->start = CRL_STACK(runner, int32_t, band->n + 1);
    band->weight = CRL_STACK(runner, int32_t, band->n);
    band->adjacent = CRL_STACK(runner, int32_t, graph->edges);
    crl_copy_edges(runner, &job->band);
}

static int crl_has_unfinished_paths(crl_runner *runner, const crl_flow_job *job) {
    int32_t n = job->band.to.n;
    crl_repeat_step(runner, CRL_MEASURE_BAND, n, job, INT32_MAX);
    crl_runner_set(runner, job->unfinished, 0, sizeof *job->unfinished);
    crl_run_step(runner, CRL_FIND_UNFINISHED, n, job);
    return crl_runner_read(runner, job->unfinished);
}

/* Paths that cannot end would push on for long, so the distances are measured now and then. The
 * last paths are the longest, and get the most rounds. */
static void crl_find_all_paths(crl_runner *runner, crl_flow_job *job) {
    int32_t n = job->band.to.n;
    job->mate = CRL_STACK(runner, int32_t, n);
    job->distance = CRL_STACK(runner, int32_t, n);
    job->exit_mark = CRL_STACK(runner, int32_t, n);
    job->loose = CRL_STACK(runner, int32_t, n);
    job->unfinished = CRL_STACK(runner, int32_t, 1);
    crl_run_step(runner, CRL_START_PATH, job->before.graph.n, job);
    for (int32_t rounds = 8; crl_has_unfinished_paths(runner, job);
         rounds += CRL_MIN(rounds, n) / 4) {
        crl_repeat_step(runner, CRL_PUSH_PATHS, n, job, rounds);
    }
}

CRL_INTERNAL void crl_refine_winners(crl_runner *runner, crl_candidates *candidates) {
    crl_flow_job job;
    memset(&job, 0, sizeof job);
    job.before = *candidates;
    job.offered = CRL_STACK(runner, crl_sides, candidates->graph.n);
    int64_t mark = runner->top;
    crl_copy_bands(runner, &job);
    crl_find_all_paths(runner, &job);
    crl_run_step(runner, CRL_OFFER_CUT, candidates->graph.n, &job);
    runner->top = mark;
    candidates->sides = job.offered;
    crl_choose_winners(runner, candidates);
}
