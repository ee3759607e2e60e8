/* The multilevel search in all pieces at once: coarsen until a piece fits a mask, grow cuts there,
 * and improve them at each level on the way back. */
#include "pieces.h"

typedef struct crl_cutter {
    crl_runner *runner;
    uint64_t random;
    crl_growth_job growth;
    crl_cut_job job;
    crl_pieces spare; /* its arrays serve each level's coarsening in turn */
    int32_t *table_strength;
} crl_cutter;

/* Leaves each vertex's leader, and returns the number of groups. */
static int32_t crl_form_groups(crl_runner *runner, const crl_pieces *spare, crl_coarsen_job *job) {
    int32_t n = job->fine.n;
    int32_t *choice_in_round[] = {spare->weight, spare->origin};
    job->leader = spare->piece;
    job->joined = CRL_STACK(runner, int32_t, n);
    job->groups = spare->start;
    for (int round = 0; round < CRL_COUNT_OF(choice_in_round); round++) {
        job->earlier = job->choice;
        job->choice = choice_in_round[round];
        crl_run_step(runner, CRL_CHOOSE_PARTNER, n, job);
    }
    crl_run_step(runner, CRL_JOIN_PAIR, n, job);
    crl_run_step(runner, CRL_COUNT_GROUPS, n, job);
    crl_sum_prefixes(runner, job->groups, n);
    return crl_runner_read(runner, job->groups + n);
}

static void crl_contract_groups(crl_runner *runner, crl_coarsen_job *job) {
    crl_pieces *coarse = &job->coarse;
    int64_t room = coarse->n + 1;
    int32_t *zeros = CRL_STACK_ZEROS(runner, int32_t, 4 * room);
    coarse->weight = zeros;
    coarse->start = zeros + room;
    job->table_start = zeros + 2 * room;
    job->listed = zeros + 3 * room;
    coarse->count = job->fine.count;
    coarse->total = job->fine.total;
    coarse->first = CRL_STACK(runner, int32_t, coarse->count + 1);
    coarse->piece = CRL_STACK(runner, int32_t, coarse->n);
    job->group = job->joined; /* that array is no longer needed */
    crl_run_step(runner, CRL_ENTER_GROUP, CRL_MAX(job->fine.n, coarse->count + 1), job);
    crl_sum_prefixes(runner, job->table_start, coarse->n);
    crl_run_step(runner, CRL_GATHER_EDGES, job->fine.n * CRL_LIST_LANES, job);
    crl_sum_prefixes(runner, coarse->start, coarse->n);
    coarse->edges = crl_runner_read(runner, coarse->start + coarse->n);
    coarse->adjacent = CRL_STACK(runner, int32_t, coarse->edges);
    coarse->strength = CRL_STACK(runner, int32_t, coarse->edges);
    crl_run_step(runner, CRL_LIST_EDGES, coarse->n * CRL_LIST_LANES, job);
}

/* Returns the colours, which stay on the stack. */
static uint8_t *crl_cut_level(crl_cutter *cutter, const crl_pieces *graph, int level) {
    crl_runner *runner = cutter->runner;
    crl_cut_job *job = &cutter->job;
    uint8_t *colour = CRL_STACK(runner, uint8_t, graph->n);
    int64_t mark = runner->top;
    crl_coarsen_job coarsening;
    memset(&coarsening, 0, sizeof coarsening);
    coarsening.fine = *graph;
    coarsening.seed = crl_random(&cutter->random);
    coarsening.table_vertex = cutter->spare.adjacent;
    coarsening.table_strength = cutter->table_strength;
    coarsening.coarse.n =
        level < CRL_MOST_COARSENINGS ? crl_form_groups(runner, &cutter->spare, &coarsening) : 0;
    cutter->growth.level[level] = *graph;
    if (coarsening.coarse.n == 0) {
        cutter->growth.levels = level + 1;
        crl_run_step(runner, CRL_SUM_STRENGTHS, graph->count * CRL_MASK_VERTICES, &cutter->growth);
        crl_run_step(runner, CRL_GROW_CUT, graph->count * CRL_TRIES, &cutter->growth);
    } else {
        crl_contract_groups(runner, &coarsening);
        job->coarse_colour = crl_cut_level(cutter, &coarsening.coarse, level + 1);
    }
    job->graph = *graph;
    job->group = coarsening.group;
    job->seed = crl_random(&cutter->random);
    job->colour[0] = colour;
    job->colour[1] = CRL_STACK(runner, uint8_t, graph->n);
    crl_run_step(runner, CRL_INHERIT_COLOUR, CRL_MAX(graph->n, graph->count * CRL_TRIES), job);
    crl_repeat_step(runner, CRL_RECOLOUR_VERTEX, graph->n, job, CRL_CUT_SWEEPS);
    runner->top = mark;
    return colour;
}

CRL_INTERNAL crl_candidates crl_cut_pieces(crl_runner *runner, const crl_pieces *graph,
                                           const crl_pieces *spare, uint64_t seed) {
    crl_candidates candidates = {*graph, NULL, NULL, 0, NULL};
    candidates.sides = CRL_STACK(runner, crl_sides, graph->n);
    candidates.winner = CRL_STACK(runner, crl_winner, graph->count);
    int64_t mark = runner->top;
    int64_t cuts = (int64_t)graph->count * CRL_TRIES;
    crl_cutter cutter;
    memset(&cutter, 0, sizeof cutter);
    cutter.runner = runner;
    cutter.random = crl_scramble(seed);
    cutter.spare = *spare;
    crl_runner_set(runner, spare->adjacent, 0, graph->edges * (int64_t)sizeof *spare->adjacent);
    cutter.table_strength =
        CRL_STACK_ZEROS(runner, int32_t, graph->edges + cuts * (2 + CRL_CUT_SWEEPS));
    cutter.job.cuts.edges_cut = cutter.table_strength + graph->edges;
    cutter.job.cuts.right_weight = cutter.job.cuts.edges_cut + cuts;
    cutter.job.cuts.grown = CRL_STACK(runner, uint64_t, cuts);
    cutter.growth.cuts = cutter.job.cuts;
    cutter.growth.seed = crl_random(&cutter.random);
    cutter.growth.degree = CRL_STACK(runner, int32_t, (int64_t)graph->count * CRL_MASK_VERTICES);
    cutter.job.sides = candidates.sides;
    crl_cut_level(&cutter, graph, 0);
    crl_run_step(runner, CRL_TAKE_RIMS, graph->n, &cutter.job);
    runner->top = mark;
    return candidates;
}
