/* The tasks of a solve, for the fronts above its groves. */
#include "passes.h"

/* Turns each front's grove into its rank: -1 within a grove or outside the core, and otherwise
 * less by one than its parent's. Fronts of one rank never wait for each other. */
static void crl_rank_fronts(const crl_tree *tree, int32_t *rank) {
    for (int32_t f = tree->count - 1; f >= 0; f--) {
        if (rank[f] >= 0 || !crl_is_in_core(tree, tree->first_pivot[f])) {
            rank[f] = -1;
        } else {
            rank[f] = tree->parent[f] < 0 ? tree->count - 1 : rank[tree->parent[f]] - 1;
        }
    }
}

/* Only counts them while the list has no room. */
static void crl_add_sweep_tasks(crl_sweep_list *list, int32_t front, int32_t first, int32_t end,
                                int32_t most_rows) {
    if (!list->task) {
        list->tasks += CRL_CEIL_DIV(end - first, most_rows);
        return;
    }
    for (int32_t position = first; position < end; position += most_rows) {
        crl_sweep_task task = {front, position, CRL_MIN(end - position, most_rows)};
        list->task[list->tasks++] = task;
    }
}

/* A tall task does the rows of four usual ones, which saves starting three. But it reads one
 * diagonal block's columns at a time where they read four. So it pays only with few pivots, and
 * only if the tasks would otherwise wait for room on the GPU. */
static int32_t crl_update_rows_a_task(int32_t pivots, int kind, int is_crowded) {
    int32_t most_pivots = is_crowded ? 4 * CRL_BLOCK : (int32_t)CRL_BLOCK;
    return kind == CRL_FORWARD_NARROW && pivots <= most_pivots ? (int32_t)CRL_TALL_ROWS
                                                               : (int32_t)CRL_BLOCK;
}

/* Where the tasks that solve for a front's pivots end. If there is only one, it goes on with the
 * update rows, which then need not wait for another thread block. */
static int32_t crl_end_of_solving(const crl_tree *tree, int32_t front, int kind) {
    int32_t pivots = crl_tree_pivots(tree, front);
    int goes_on = kind == CRL_FORWARD_NARROW && pivots > 0 && pivots <= CRL_BLOCK;
    return goes_on ? CRL_MIN(crl_tree_order(tree, front), (int32_t)CRL_TALL_ROWS) : pivots;
}

/* Fronts of one rank. All solve first, so that few tasks take up room while they wait. */
static void crl_add_rank(const crl_planner *planner, const int32_t *front, int32_t fronts, int kind,
                         crl_sweep_list *list) {
    const crl_tree *tree = planner->tree;
    int64_t rows = 0;
    for (int32_t i = 0; i < fronts; i++) {
        rows += crl_tree_order(tree, front[i]);
        int32_t end = crl_end_of_solving(tree, front[i], kind);
        int is_tall = end > crl_tree_pivots(tree, front[i]);
        crl_add_sweep_tasks(list, front[i], 0, end, is_tall ? end : (int32_t)CRL_BLOCK);
    }
    int is_crowded =
        rows * planner->target->members / CRL_BLOCK > 8 * planner->target->multiprocessors;
    for (int32_t i = 0; i < fronts && kind != CRL_BACKWARD; i++) {
        crl_add_sweep_tasks(
            list, front[i], crl_end_of_solving(tree, front[i], kind),
            crl_tree_order(tree, front[i]),
            crl_update_rows_a_task(crl_tree_pivots(tree, front[i]), kind, is_crowded));
    }
}

/* `order` has the fronts by rank. */
static void crl_fill_sweep_list(const crl_planner *planner, const int32_t *order,
                                const int32_t *rank, int32_t fronts, int kind,
                                crl_sweep_list *list) {
    list->tasks = 0;
    for (int32_t first = 0, end = 1; end <= fronts; end++) {
        if (end == fronts || rank[order[end]] != rank[order[first]]) {
            crl_add_rank(planner, order + first, end - first, kind, list);
            first = end;
        }
    }
}

static void crl_reverse_sweep_list(const crl_sweep_list *list) {
    for (int32_t low = 0, high = list->tasks - 1; low < high; low++, high--) {
        crl_sweep_task earlier = list->task[high];
        list->task[high] = list->task[low];
        list->task[low] = earlier;
    }
}

CRL_INTERNAL void crl_divide_sweeps(const crl_planner *planner) {
    crl_pool *pool = planner->pool;
    crl_plan *plan = planner->plan;
    crl_sweeps *sweeps = &plan->sweeps;
    sweeps->front = plan->front;
    sweeps->fronts = plan->fronts;
    if (planner->target->sweeps_by_fronts) {
        return;
    }
    int32_t *rank = CRL_RAW_TEMPORARY(pool, int32_t, plan->fronts);
    int32_t *first_of_rank = CRL_RAW_TEMPORARY(pool, int32_t, plan->fronts + 1);
    int32_t *order = CRL_RAW_TEMPORARY(pool, int32_t, plan->fronts);
    crl_find_groves(planner, rank);
    if (pool->failed) {
        return;
    }
    crl_rank_fronts(planner->tree, rank);
    crl_bucket_items(plan->fronts, plan->fronts, rank, first_of_rank, order);
    for (int kind = 0; kind < CRL_SWEEP_LISTS; kind++) {
        crl_sweep_list *list = &sweeps->list[kind];
        crl_fill_sweep_list(planner, order, rank, first_of_rank[plan->fronts], kind, list);
        list->task = CRL_RAW_LASTING(pool, crl_sweep_task, list->tasks);
        crl_fill_sweep_list(planner, order, rank, first_of_rank[plan->fronts], kind, list);
    }
    if (!pool->failed) {
        crl_reverse_sweep_list(&sweeps->list[CRL_BACKWARD]);
    }
}

typedef struct crl_slot_job {
    const crl_planner *planner;
    int32_t first_slot[CRL_FRONT_PIECES];
} crl_slot_job;

static void crl_assign_slots_of_piece(void *context, int64_t piece, int worker) {
    const crl_slot_job *job = (const crl_slot_job *)context;
    (void)worker;
    crl_assign_slots(job->planner, (int)piece, job->first_slot[piece]);
}

CRL_INTERNAL void crl_plan_sweeps(const crl_planner *planner) {
    crl_slot_job job = {planner, {0}};
    crl_divide_sweeps(planner);
    crl_start_slots(planner, job.first_slot);
    if (!planner->pool->failed) {
        crl_parallel_for(crl_threads_for_rows(planner), CRL_FRONT_PIECES, crl_assign_slots_of_piece,
                         &job);
    }
}
