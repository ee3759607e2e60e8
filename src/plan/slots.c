/* The slots through which a forward sweep passes sums up the tree. */
#include "passes.h"

/* Sorts the update rows of a front's children by the row of the front that sums them. They take the
 * slots from `slot` on, and this returns where those end. */
static int32_t crl_sort_slots(const crl_tree *tree, const crl_sweeps *sweeps, int32_t front,
                              int32_t slot) {
    const int32_t *position = tree->position_in_parent;
    int32_t *slot_of_row = sweeps->slot_of_row;
    int32_t order = crl_tree_order(tree, front);
    int32_t first_child = tree->first_child[front];
    int32_t end_child = tree->first_child[front + 1];
    /* Each ends as the first slot of the following row. */
    int32_t *next = sweeps->first_slot + tree->first_pivot[front] + tree->first_row[front] + 1;
    if (first_child == end_child) {
        crl_fill(next, order, slot);
        return slot;
    }
    memset(next, 0, (size_t)order * sizeof *next);
    for (int32_t c = first_child; c < end_child; c++) {
        int32_t end = tree->first_row[tree->child[c] + 1];
        for (int32_t r = tree->first_row[tree->child[c]]; r < end; r++) {
            next[position[r]]++;
        }
    }
    for (int32_t i = 0; i < order; i++) {
        int32_t count = next[i];
        next[i] = slot;
        slot += count;
    }
    for (int32_t c = first_child; c < end_child; c++) {
        int32_t end = tree->first_row[tree->child[c] + 1];
        for (int32_t r = tree->first_row[tree->child[c]]; r < end; r++) {
            slot_of_row[r] = next[position[r]]++;
        }
    }
    return slot;
}

CRL_INTERNAL void crl_assign_slots(const crl_planner *planner, int piece, int32_t next_slot) {
    int32_t end = crl_piece_start(planner->tree, piece + 1);
    for (int32_t f = crl_piece_start(planner->tree, piece); f < end; f++) {
        next_slot = crl_sort_slots(planner->tree, &planner->plan->sweeps, f, next_slot);
    }
}

CRL_INTERNAL void crl_start_slots(const crl_planner *planner, int32_t *first_slot) {
    const crl_tree *tree = planner->tree;
    crl_sweeps *sweeps = &planner->plan->sweeps;
    sweeps->slots = tree->first_row[tree->count];
    int64_t front_rows = (int64_t)tree->first_pivot[tree->count] + sweeps->slots;
    sweeps->slot_of_row = CRL_RAW_LASTING(planner->pool, int32_t, sweeps->slots);
    sweeps->first_slot = CRL_RAW_LASTING(planner->pool, int32_t, front_rows + 1);
    if (planner->pool->failed) {
        return;
    }
    sweeps->first_slot[0] = 0;
    int32_t slot = 0;
    int32_t c = 0;
    for (int piece = 0; piece < CRL_FRONT_PIECES; piece++) {
        for (int32_t end = tree->first_child[crl_piece_start(tree, piece)]; c < end; c++) {
            slot += crl_tree_updates(tree, tree->child[c]);
        }
        first_slot[piece] = slot;
    }
}
