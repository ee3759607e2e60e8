/* Making the pieces of the next depth. */
#include "pieces.h"

CRL_INTERNAL crl_pieces crl_stack_pieces(crl_runner *runner, int32_t n, int32_t edges) {
    crl_pieces graph;
    memset(&graph, 0, sizeof graph);
    graph.count = 1;
    graph.n = n;
    graph.first = CRL_STACK(runner, int32_t, crl_most_pieces(n) + 1);
    graph.total = CRL_STACK(runner, int32_t, crl_most_pieces(n));
    graph.piece = CRL_STACK(runner, int32_t, n);
    graph.weight = CRL_STACK(runner, int32_t, n);
    graph.start = CRL_STACK(runner, int32_t, n + 1);
    graph.adjacent = CRL_STACK(runner, int32_t, edges);
    graph.origin = CRL_STACK(runner, int32_t, n);
    return graph;
}

CRL_INTERNAL void crl_copy_edges(crl_runner *runner, const crl_copy_job *job) {
    crl_run_step(runner, CRL_COUNT_COPIED, job->from.n, job);
    crl_sum_prefixes(runner, job->to.start, job->to.n);
    crl_run_step(runner, CRL_LIST_COPIED, job->from.n, job);
}

CRL_INTERNAL void crl_split_pieces(crl_runner *runner, crl_split_job *job) {
    int32_t n = job->copy.from.n;
    int32_t pieces = job->copy.from.count;
    job->side = CRL_STACK(runner, uint8_t, n);
    job->next_piece = CRL_STACK(runner, int32_t, 2 * pieces + 1);
    job->next_first = CRL_STACK(runner, int32_t, 2 * pieces + 1);
    job->copy.renamed = CRL_STACK(runner, int32_t, n);
    for (int side = CRL_LEFT; side <= CRL_RIGHT; side++) {
        job->on_side[side] = CRL_STACK(runner, int32_t, n + 1);
        job->weight_on_side[side] = CRL_STACK(runner, int32_t, n + 1);
    }
    crl_run_step(runner, CRL_TAKE_SIDE, n, job);
    for (int side = CRL_LEFT; side <= CRL_RIGHT; side++) {
        crl_sum_prefixes(runner, job->on_side[side], n);
        crl_sum_prefixes(runner, job->weight_on_side[side], n);
    }
    crl_run_step(runner, CRL_SIZE_PARTS, pieces, job);
    crl_sum_prefixes(runner, job->next_piece, 2 * pieces);
    crl_sum_prefixes(runner, job->next_first, 2 * pieces);
    job->copy.to.count = crl_runner_read(runner, job->next_piece + (int64_t)2 * pieces);
    job->copy.to.n = crl_runner_read(runner, job->next_first + (int64_t)2 * pieces);
    crl_run_step(runner, CRL_PLACE_VERTEX, n, job);
    crl_copy_edges(runner, &job->copy);
    job->copy.to.edges = crl_runner_read(runner, job->copy.to.start + job->copy.to.n);
}
