/* The parallel dissection, in order: reduce the graph to its core, cut the pieces of each depth,
 * order the leaves, and put back what the reduction took. */
#include "dissection.h"

#include "pieces.h"

/* Landmarks cost a fraction of a multilevel search, as ../bisection.h explains. */
typedef struct crl_landmark_record {
    int streak;             /* depths in a row at which they have won nearly everywhere */
    int trusted_depths;     /* that they may still cut without a rival */
    double earlier_cost[2]; /* of their mean separator, one and two depths above */
} crl_landmark_record;

typedef struct crl_parallel_dissector {
    crl_runner *runner;
    crl_reduce_job reduction;
    crl_split_job split;
    /* A depth's pieces lie in one store, and write their parts to the other. The second is
     * the core's own, which is made again for the leaves. */
    crl_pieces store[2];
    int32_t *first_place[2];
    crl_split_counts counts; /* as last read */
    crl_landmark_record record;
} crl_parallel_dissector;

/* Trust ends when the separators stop shrinking, which happens if every landmark slices a piece the
 * same way. But such slices are right for a long rod, where they are below the square root of the
 * piece's weight. */
static int crl_trusts_landmarks(crl_landmark_record *record, const crl_split_counts *counts,
                                int32_t pieces) {
    const double shrunk = 0.8;
    double cost = (double)counts->landmark_cost / pieces;
    int is_plausible =
        cost < shrunk * record->earlier_cost[1] || cost * cost < (double)counts->total / pieces;
    record->earlier_cost[1] = record->earlier_cost[0];
    record->earlier_cost[0] = cost;
    return record->trusted_depths > 0 && is_plausible;
}

/* One win may be luck, as at the neck of a mesh. After k > 1 in a row, they cut the next k depths
 * alone. */
static void crl_record_landmarks(crl_landmark_record *record, const crl_split_counts *counts,
                                 int were_trusted) {
    record->streak = counts->by_landmarks > 0.9 * counts->total ? record->streak + 1 : 0;
    int earned = record->streak > 1 ? record->streak : 0;
    record->trusted_depths = were_trusted ? record->trusted_depths - 1 : earned;
}

/* The top separators decide most of the flops, so they are refined twice. */
static void crl_search_separators(crl_runner *runner, crl_split_job *job, int depth) {
    const double least_share_for_two = 0.01;
    const crl_pieces *graph = &job->copy.from;
    crl_candidates candidates = crl_cut_pieces(runner, graph, &job->copy.to, (uint64_t)depth);
    crl_choose_winners(runner, &candidates);
    crl_refine_winners(runner, &candidates);
    if ((double)graph->n / graph->count >= least_share_for_two * job->landmarks.core) {
        crl_refine_winners(runner, &candidates);
    }
    job->sides = candidates.sides;
    job->winner = candidates.winner;
}

static void crl_dissect_depth(crl_parallel_dissector *dissector, int depth) {
    crl_runner *runner = dissector->runner;
    crl_split_job *job = &dissector->split;
    crl_split_counts *counts = &dissector->counts;
    const crl_pieces *graph = &job->copy.from;
    int64_t mark = runner->top;
    /* A search does not reach from one component to another. */
    if (depth == 0 || counts->apart > counts->total / 2) {
        crl_measure_distances(runner, graph, &job->landmarks);
    }
    crl_find_level_sets(runner, graph, &job->landmarks);
    crl_runner_set(runner, job->counts, 0, offsetof(crl_split_counts, uncut));
    crl_run_step(runner, CRL_SUM_LEVEL_SETS, graph->count, job);
    crl_runner_copy(runner, counts, job->counts, sizeof *counts);
    int is_trusted = crl_trusts_landmarks(&dissector->record, counts, graph->count);
    job->winner = NULL;
    job->copy.to = dissector->store[depth % 2];
    if (!is_trusted) {
        crl_search_separators(runner, job, depth);
    }
    job->first_place = dissector->first_place[depth % 2];
    job->next_first_place = dissector->first_place[1 - depth % 2];
    crl_split_pieces(runner, job);
    crl_runner_copy(runner, counts, job->counts, sizeof *counts);
    crl_record_landmarks(&dissector->record, counts, is_trusted);
    job->copy.from = job->copy.to;
    runner->top = mark;
}

static caracal_status crl_dissect_depths(crl_parallel_dissector *dissector,
                                         crl_progress *progress) {
    crl_runner *runner = dissector->runner;
    const crl_pieces *core = &dissector->reduction.copy.to;
    crl_split_job *job = &dissector->split;
    job->landmarks.core = core->n;
    job->landmarks.distance = CRL_STACK(runner, int32_t, (int64_t)CRL_MOST_LANDMARKS * core->n);
    dissector->store[0] = crl_stack_pieces(runner, core->n, core->edges);
    dissector->store[1] = *core;
    for (int k = 0; k < 2; k++) {
        dissector->first_place[k] = CRL_STACK_ZEROS(runner, int32_t, crl_most_pieces(core->n));
    }
    double depths = 2 + log2(1 + core->n / (double)CRL_MASK_VERTICES);
    CRL_TRY(crl_begin_stage(progress, "ordering", (int64_t)(depths * core->n)));
    dissector->record.earlier_cost[0] = DBL_MAX;
    job->copy.from = *core;
    for (int depth = 0; job->copy.from.n > 0; depth++) {
        crl_dissect_depth(dissector, depth);
        CRL_TRY(runner->status);
        if (dissector->counts.for_host > 0) {
            return CARACAL_UNSUPPORTED;
        }
        CRL_TRY(crl_advance_stage(progress, job->copy.from.n, 0));
    }
    return CARACAL_OK;
}

static void crl_order_leaves(crl_runner *runner, const crl_pieces *core,
                             const crl_split_job *split) {
    crl_leaf_job job = {*core, split->place, split->leaf, NULL, NULL};
    job.vertex = CRL_STACK(runner, int32_t, core->n);
    job.masks = CRL_STACK(runner, uint64_t, (int64_t)core->n * CRL_LEAF_WORDS);
    crl_run_step(runner, CRL_MASK_LEAF_VERTEX, core->n, &job);
    crl_run_step(runner, CRL_ELIMINATE_LEAF, core->n, &job);
}

CRL_INTERNAL caracal_status crl_dissect_on_stack(const crl_memory *mem, crl_runner *runner,
                                                 const crl_graph *graph, int32_t edges,
                                                 int32_t *order, crl_progress *progress) {
    crl_parallel_dissector dissector;
    memset(&dissector, 0, sizeof dissector);
    dissector.runner = runner;
    crl_reduce_job *reduction = &dissector.reduction;
    crl_split_job *split = &dissector.split;
    const crl_pieces *core = &reduction->copy.to;
    CRL_TRY(runner->status);
    crl_reduce_to_core(runner, graph, edges, reduction);
    split->place = CRL_STACK(runner, int32_t, core->n);
    split->leaf = CRL_STACK_ZEROS(runner, crl_places, core->n);
    split->uncut = CRL_STACK(runner, crl_places, crl_most_pieces(core->n));
    split->counts = CRL_STACK_ZEROS(runner, crl_split_counts, 1);
    int64_t mark = runner->top;
    CRL_TRY(crl_dissect_depths(&dissector, progress));
    runner->top = mark;
    crl_copy_core(runner, reduction);
    crl_order_leaves(runner, core, split);
    reduction->place = split->place;
    reduction->uncut = split->uncut;
    return crl_expand_core(mem, runner, reduction, dissector.counts.uncut, order);
}

CRL_INTERNAL int crl_can_index_graph(int64_t n, int64_t edges) {
    return edges <= INT32_MAX / 2 && n <= INT32_MAX / (2 * CRL_MOST_LANDMARKS);
}

/* The stack starts at what a factorization takes even without any fill, in bytes for each row and
 * entry. It grows for a graph that is hard to cut, whose factors are the larger for that. */
CRL_INTERNAL void crl_open_dissection_stack(crl_runner *runner, int64_t n, int64_t entries,
                                            size_t value_bytes) {
    const int64_t of_floats = 136 * n + 22 * entries;
    const int64_t of_doubles = 184 * n + 30 * entries;
    int64_t bytes = value_bytes > sizeof(float) ? of_doubles : of_floats;
    crl_open_stack(runner, bytes + CRL_STACK_SLACK);
    runner->may_grow = 1;
}

CRL_INTERNAL caracal_status crl_parallel_dissection(const crl_memory *mem, crl_runner *runner,
                                                    const crl_graph *graph, int32_t *order,
                                                    crl_progress *progress) {
    int32_t n = graph->n;
    if (n == 0) {
        return CARACAL_OK;
    }
    int64_t edges = graph->start[n];
    if (!crl_can_index_graph(n, edges)) {
        return CARACAL_UNSUPPORTED;
    }
    crl_open_dissection_stack(runner, n, n + edges, sizeof(float));
    crl_graph copy = {n, NULL, NULL};
    copy.start = CRL_STACK_COPY(runner, int64_t, graph->start, n + 1);
    copy.index = CRL_STACK_COPY(runner, int32_t, graph->index, edges);
    caracal_status status =
        crl_dissect_on_stack(mem, runner, &copy, (int32_t)edges, order, progress);
    crl_close_stack(runner);
    return runner->status == CARACAL_OUT_OF_MEMORY ? CARACAL_UNSUPPORTED : status;
}
