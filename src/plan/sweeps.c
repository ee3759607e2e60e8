/* The tasks of a solve, and the slots through which fronts pass their sums up the tree. */
#include "passes.h"

#include "../base/loops.h"

typedef struct crl_slot_dealer {
    const crl_tree *tree;
    crl_sweeps *sweeps;
    int32_t *first_slot_of_front;
} crl_slot_dealer;

/* Sorts the update rows of a front's children by the row of the front that sums them. */
static void crl_deal_slots(const crl_slot_dealer *dealer, int32_t front) {
    const crl_tree *tree = dealer->tree;
    const int32_t *position = tree->position_in_parent;
    int32_t order = crl_tree_pivots(tree, front) + crl_tree_updates(tree, front);
    /* Each ends as the first slot of the following row. */
    int32_t *next =
        dealer->sweeps->first_slot + tree->first_pivot[front] + tree->first_row[front] + 1;
    memset(next, 0, (size_t)order * sizeof *next);
    for (int32_t c = tree->first_child[front]; c < tree->first_child[front + 1]; c++) {
        int32_t end = tree->first_row[tree->child[c] + 1];
        for (int32_t r = tree->first_row[tree->child[c]]; r < end; r++) {
            next[position[r]]++;
        }
    }
    int32_t slot = dealer->first_slot_of_front[front];
    for (int32_t i = 0; i < order; i++) {
        int32_t count = next[i];
        next[i] = slot;
        slot += count;
    }
    for (int32_t c = tree->first_child[front]; c < tree->first_child[front + 1]; c++) {
        int32_t end = tree->first_row[tree->child[c] + 1];
        for (int32_t r = tree->first_row[tree->child[c]]; r < end; r++) {
            dealer->sweeps->slot_of_row[r] = next[position[r]]++;
        }
    }
}

static void crl_deal_slots_of_fronts(void *dealer, int32_t begin, int32_t end) {
    for (int32_t front = begin; front < end; front++) {
        crl_deal_slots((const crl_slot_dealer *)dealer, front);
    }
}

/* `scratch` holds an item for each front. */
static caracal_status crl_assign_slots(const crl_planner *planner, int32_t *scratch) {
    const crl_tree *tree = planner->tree;
    crl_sweeps *sweeps = &planner->plan->sweeps;
    int32_t front_rows = tree->first_pivot[tree->count] + tree->first_row[tree->count];
    sweeps->slots = tree->first_row[tree->count];
    sweeps->slot_of_row = CRL_NEW(planner->mem, int32_t, sweeps->slots);
    sweeps->first_slot = CRL_NEW(planner->mem, int32_t, (int64_t)front_rows + 1);
    if (!sweeps->slot_of_row || !sweeps->first_slot) {
        return CARACAL_OUT_OF_MEMORY;
    }
    int32_t slot = 0;
    for (int32_t front = 0; front < tree->count; front++) {
        scratch[front] = slot;
        for (int32_t c = tree->first_child[front]; c < tree->first_child[front + 1]; c++) {
            slot += crl_tree_updates(tree, tree->child[c]);
        }
    }
    sweeps->first_slot[0] = 0;
    crl_slot_dealer dealer = {tree, sweeps, scratch};
    crl_for_ranges(crl_threads_for(planner->target->threads, front_rows), tree->count,
                   crl_deal_slots_of_fronts, &dealer);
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
