/* The slots through which a forward sweep passes sums up the tree. */
#include "passes.h"

#include "../base/loops.h"

typedef struct crl_slot_sorter {
    const crl_tree *tree;
    crl_sweeps *sweeps;
    int32_t *first_slot_of_front;
} crl_slot_sorter;

/* Sorts the update rows of a front's children by the row of the front that sums them. */
static void crl_sort_slots(const crl_slot_sorter *sorter, int32_t front) {
    const crl_tree *tree = sorter->tree;
    const int32_t *position = tree->position_in_parent;
    int32_t order = crl_tree_order(tree, front);
    /* Each ends as the first slot of the following row. */
    int32_t *next =
        sorter->sweeps->first_slot + tree->first_pivot[front] + tree->first_row[front] + 1;
    memset(next, 0, (size_t)order * sizeof *next);
    for (int32_t c = tree->first_child[front]; c < tree->first_child[front + 1]; c++) {
        int32_t end = tree->first_row[tree->child[c] + 1];
        for (int32_t r = tree->first_row[tree->child[c]]; r < end; r++) {
            next[position[r]]++;
        }
    }
    int32_t slot = sorter->first_slot_of_front[front];
    for (int32_t i = 0; i < order; i++) {
        int32_t count = next[i];
        next[i] = slot;
        slot += count;
    }
    for (int32_t c = tree->first_child[front]; c < tree->first_child[front + 1]; c++) {
        int32_t end = tree->first_row[tree->child[c] + 1];
        for (int32_t r = tree->first_row[tree->child[c]]; r < end; r++) {
            sorter->sweeps->slot_of_row[r] = next[position[r]]++;
        }
    }
}

static void crl_sort_slots_of_fronts(void *sorter, int32_t begin, int32_t end) {
    for (int32_t front = begin; front < end; front++) {
        crl_sort_slots((const crl_slot_sorter *)sorter, front);
    }
}

CRL_INTERNAL void crl_assign_slots(const crl_planner *planner) {
    const crl_tree *tree = planner->tree;
    crl_sweeps *sweeps = &planner->plan->sweeps;
    int32_t front_rows = tree->first_pivot[tree->count] + tree->first_row[tree->count];
    sweeps->slots = tree->first_row[tree->count];
    /* These two are large, so the threads that fill them are the first to touch them. */
    sweeps->slot_of_row = CRL_NEW(planner->pool->mem, int32_t, sweeps->slots);
    sweeps->first_slot = CRL_NEW(planner->pool->mem, int32_t, (int64_t)front_rows + 1);
    planner->pool->failed |= !sweeps->slot_of_row || !sweeps->first_slot;
    crl_slot_sorter sorter = {tree, sweeps, CRL_TEMPORARY(planner->pool, int32_t, tree->count)};
    if (planner->pool->failed) {
        return;
    }
    int32_t slot = 0;
    for (int32_t front = 0; front < tree->count; front++) {
        sorter.first_slot_of_front[front] = slot;
        for (int32_t c = tree->first_child[front]; c < tree->first_child[front + 1]; c++) {
            slot += crl_tree_updates(tree, tree->child[c]);
        }
    }
    sweeps->first_slot[0] = 0;
    crl_for_ranges(crl_threads_for(planner->target->threads, front_rows), tree->count,
                   crl_sort_slots_of_fronts, &sorter);
}
