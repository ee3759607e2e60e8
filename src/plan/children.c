/* What a front knows of its children: where their update matrices lie, and which of their rows fall
 * in each of its tiles. */
#include "passes.h"

static int32_t crl_cuts_of_child(const crl_planner *planner, const crl_front *parent) {
    if (crl_size_class(planner, parent) < CRL_SMALL_CLASSES) {
        return 0;
    }
    return CRL_CEIL_DIV(parent->pivots, CRL_TILE) + CRL_CEIL_DIV(parent->updates, CRL_TILE) + 1;
}

static void crl_cut_child(const crl_front *parent, const int32_t *position, int32_t rows,
                          int32_t *cut) {
    int32_t order = parent->pivots + parent->updates;
    int32_t row = 0;
    for (int32_t tile_start = 0; tile_start < order;) {
        while (row < rows && position[row] < tile_start) {
            row++;
        }
        *cut++ = row;
        tile_start =
            CRL_MIN(tile_start + CRL_TILE, tile_start < parent->pivots ? parent->pivots : order);
    }
    *cut = rows;
}

CRL_INTERNAL void crl_describe_children(const crl_planner *planner) {
    const crl_tree *tree = planner->tree;
    crl_plan *plan = planner->plan;
    for (int32_t f = 0; f < plan->fronts; f++) {
        plan->cuts +=
            (int64_t)plan->front[f].children * crl_cuts_of_child(planner, &plan->front[f]);
    }
    planner->pool->failed |= plan->cuts > INT32_MAX;
    plan->children = plan->fronts;
    plan->cut = CRL_LASTING(planner->pool, int32_t, plan->cuts);
    /* It is a growing array, because a spread plan appends to it. */
    if (!crl_make_room(planner->pool, (void *)&plan->child, 0, plan->fronts, sizeof(crl_child))) {
        return;
    }
    memset(plan->child, 0, (size_t)plan->fronts * sizeof(crl_child));
    int32_t next_cut = 0;
    for (int32_t f = 0; f < plan->fronts; f++) {
        const crl_front *parent = &plan->front[f];
        int32_t cuts = crl_cuts_of_child(planner, parent);
        for (int32_t c = parent->first_child; c < parent->first_child + parent->children; c++) {
            const crl_front *child = &plan->front[tree->child[c]];
            crl_child *record = &plan->child[c];
            record->update = child->update;
            record->update_ld = child->update_ld;
            record->update_mask = child->update_mask;
            record->updates = child->updates;
            record->first_row = child->first_row;
            record->first_cut = next_cut;
            if (cuts > 0) {
                crl_cut_child(parent, tree->position_in_parent + child->first_row, child->updates,
                              plan->cut + next_cut);
            }
            next_cut += cuts;
        }
    }
}
