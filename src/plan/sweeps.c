/* The tasks of a solve, for the fronts above its subtrees. */
#include "passes.h"

/* Turns each front's subtree into its rank: -1 within a subtree, and otherwise less by one than
 * its parent's. Fronts of one rank never wait for each other. */
static void crl_rank_fronts(const crl_tree *tree, int32_t *rank) {
    for (int32_t f = tree->count - 1; f >= 0; f--) {
        if (rank[f] >= 0) {
            rank[f] = -1;
        } else {
            rank[f] = tree->parent[f] < 0 ? tree->count - 1 : rank[tree->parent[f]] - 1;
        }
    }
}

/* Only counts them while the list has no room. */
static void crl_add_sweep_tasks(crl_sweep_list *list, int32_t front, int32_t first, int32_t end,
                                int32_t most_rows) {
    for (int32_t position = first; position < end; position += most_rows) {
        crl_sweep_task task = {front, position, CRL_MIN(end - position, most_rows)};
        if (list->task) {
            list->task[list->tasks] = task;
        }
        list->tasks++;
    }
}

/* A tall task spares three starts, but takes its terms a block at a time rather than four. */
static int32_t crl_update_rows_a_task(const crl_front *front, int kind) {
    return kind == CRL_FORWARD_NARROW && front->pivots <= 6 * CRL_BLOCK ? (int32_t)CRL_TALL_ROWS
                                                                        : (int32_t)CRL_BLOCK;
}

static void crl_fill_sweep_list(const crl_plan *plan, const int32_t *order, int kind,
                                crl_sweep_list *list) {
    list->tasks = 0;
    for (int32_t i = 0; i < plan->fronts - plan->sweeps.steps; i++) {
        const crl_front *front = &plan->front[order[i]];
        crl_add_sweep_tasks(list, order[i], 0, front->pivots, CRL_BLOCK);
        if (kind != CRL_BACKWARD) {
            crl_add_sweep_tasks(list, order[i], front->pivots, front->pivots + front->updates,
                                crl_update_rows_a_task(front, kind));
        }
    }
}

static caracal_status crl_list_sweep_tasks(const crl_planner *planner, const int32_t *order) {
    crl_sweep_list *lists = planner->plan->sweeps.list;
    for (int kind = 0; kind < CRL_SWEEP_LISTS; kind++) {
        crl_fill_sweep_list(planner->plan, order, kind, &lists[kind]);
        lists[kind].task = CRL_NEW(planner->mem, crl_sweep_task, lists[kind].tasks);
        if (!lists[kind].task) {
            return CARACAL_OUT_OF_MEMORY;
        }
        crl_fill_sweep_list(planner->plan, order, kind, &lists[kind]);
    }
    crl_sweep_task *backward = lists[CRL_BACKWARD].task;
    for (int32_t low = 0, high = lists[CRL_BACKWARD].tasks - 1; low < high; low++, high--) {
        crl_sweep_task earlier = backward[high];
        backward[high] = backward[low];
        backward[low] = earlier;
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_plan_sweeps(crl_planner *planner) {
    int32_t fronts = planner->plan->fronts;
    planner->plan->sweeps.front = planner->plan->front;
    planner->plan->sweeps.fronts = fronts;
    int32_t *rank = CRL_NEW(planner->mem, int32_t, 3 * (int64_t)fronts + 1);
    caracal_status status = rank ? crl_assign_slots(planner, rank) : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        status = crl_find_subtrees(planner, rank);
    }
    if (status == CARACAL_OK) {
        int32_t *order = rank + fronts;
        crl_rank_fronts(planner->tree, rank);
        crl_bucket_items(fronts, fronts, rank, order + fronts, order);
        status = crl_list_sweep_tasks(planner, order);
    }
    crl_free(planner->mem, rank);
    return status;
}
