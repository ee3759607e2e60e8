/* The tasks of a solve, and the slots through which fronts pass their sums up the tree. */
#include "passes.h"

static caracal_status crl_assign_slots(const crl_planner *planner, crl_sweeps *sweeps) {
    const crl_tree *tree = planner->tree;
    int32_t front_rows = tree->first_pivot[tree->count] + tree->first_row[tree->count];
    sweeps->slots = tree->first_row[tree->count];
    sweeps->slot_of_row = CRL_NEW(planner->mem, int32_t, sweeps->slots);
    sweeps->first_slot = CRL_NEW(planner->mem, int32_t, (int64_t)front_rows + 2);
    if (!sweeps->slot_of_row || !sweeps->first_slot) {
        return CARACAL_OUT_OF_MEMORY;
    }
    int32_t *parent_row = sweeps->slot_of_row;
    for (int32_t f = 0; f < tree->count; f++) {
        int32_t parent = tree->parent[f];
        for (int32_t r = tree->first_row[f]; r < tree->first_row[f + 1]; r++) {
            parent_row[r] =
                tree->first_pivot[parent] + tree->first_row[parent] + tree->position_in_parent[r];
        }
    }
    int32_t *next = sweeps->first_slot + 1;
    sweeps->first_slot[0] = 0;
    crl_bucket_starts(front_rows, sweeps->slots, parent_row, next);
    for (int32_t r = 0; r < sweeps->slots; r++) {
        sweeps->slot_of_row[r] = next[parent_row[r]]++;
    }
    return CARACAL_OK;
}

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

static int32_t crl_add_sweep_tasks(crl_sweep_task *task, int32_t count, int32_t front,
                                   int32_t first, int32_t end) {
    for (int32_t position = first; position < end; position += CRL_BLOCK) {
        task[count].front = front;
        task[count++].position = position;
    }
    return count;
}

static void crl_list_sweep_tasks(const crl_plan *plan, const int32_t *order, crl_sweeps *sweeps) {
    for (int32_t i = 0; i < plan->fronts - sweeps->steps; i++) {
        int32_t f = order[i];
        int32_t pivots = plan->front[f].pivots;
        int32_t end = pivots + plan->front[f].updates;
        sweeps->forward_tasks =
            crl_add_sweep_tasks(sweeps->forward, sweeps->forward_tasks, f, 0, pivots);
        sweeps->forward_tasks =
            crl_add_sweep_tasks(sweeps->forward, sweeps->forward_tasks, f, pivots, end);
        sweeps->backward_tasks =
            crl_add_sweep_tasks(sweeps->backward, sweeps->backward_tasks, f, 0, pivots);
    }
    for (int32_t low = 0, high = sweeps->backward_tasks - 1; low < high; low++, high--) {
        crl_sweep_task earlier = sweeps->backward[high];
        sweeps->backward[high] = sweeps->backward[low];
        sweeps->backward[low] = earlier;
    }
}

CRL_INTERNAL caracal_status crl_plan_sweeps(crl_planner *planner) {
    const crl_memory *mem = planner->mem;
    crl_plan *plan = planner->plan;
    crl_sweeps *sweeps = &plan->sweeps;
    CRL_TRY(crl_assign_slots(planner, sweeps));

    int64_t pivot_blocks = 0;
    int64_t update_blocks = 0;
    for (int32_t f = 0; f < plan->fronts; f++) {
        pivot_blocks += CRL_CEIL_DIV(plan->front[f].pivots, CRL_BLOCK);
        update_blocks += CRL_CEIL_DIV(plan->front[f].updates, CRL_BLOCK);
    }
    int32_t *rank = CRL_NEW(mem, int32_t, 3 * (int64_t)plan->fronts + 1);
    sweeps->forward = CRL_NEW(mem, crl_sweep_task, pivot_blocks + update_blocks);
    sweeps->backward = CRL_NEW(mem, crl_sweep_task, pivot_blocks);
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    if (rank && sweeps->forward && sweeps->backward) {
        status = crl_find_subtrees(planner, rank);
    }
    if (status == CARACAL_OK) {
        int32_t *order = rank + plan->fronts;
        crl_rank_fronts(planner->tree, rank);
        crl_bucket_items(plan->fronts, plan->fronts, rank, order + plan->fronts, order);
        crl_list_sweep_tasks(plan, order, sweeps);
    }
    crl_free(mem, rank);
    return status;
}
