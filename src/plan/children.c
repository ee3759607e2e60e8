/* What a front knows of its children: where their update matrices lie, and which of their rows fall
 * in each of its tiles. */
#include "passes.h"

static int32_t crl_cuts_of_child(const crl_planner *planner, int32_t parent) {
    if (crl_is_small_front(planner, parent)) {
        return 0;
    }
    return CRL_CEIL_DIV(crl_tree_pivots(planner->tree, parent), CRL_TILE) +
           CRL_CEIL_DIV(crl_tree_updates(planner->tree, parent), CRL_TILE) + 1;
}

static void crl_cut_child(const crl_front *parent, const int32_t *position, int32_t rows,
                          int32_t *cut) {
    int32_t order = parent->pivots + parent->updates;
    int32_t row = 0;
    for (int32_t tile_start = 0; tile_start < order;) {
        /* The tile before has no more of the child's rows than it has rows. */
        if (row < rows && position[row] < tile_start) {
            int32_t candidates = CRL_MIN(rows - row, (int32_t)CRL_TILE);
            row += crl_sorted_search(position + row, candidates, tile_start - 1) + 1;
        }
        *cut++ = row;
        tile_start =
            CRL_MIN(tile_start + CRL_TILE, tile_start < parent->pivots ? parent->pivots : order);
    }
    *cut = rows;
}

CRL_INTERNAL void crl_start_children(const crl_planner *planner, int32_t *first_cut) {
    const crl_tree *tree = planner->tree;
    crl_plan *plan = planner->plan;
    for (int piece = 0; piece < CRL_FRONT_PIECES; piece++) {
        first_cut[piece] = (int32_t)CRL_MIN(plan->cuts, INT32_MAX);
        int32_t end = crl_piece_start(tree, piece + 1);
        for (int32_t f = crl_piece_start(tree, piece); f < end; f++) {
            int64_t children = tree->first_child[f + 1] - tree->first_child[f];
            plan->cuts += children * crl_cuts_of_child(planner, f);
        }
    }
    planner->pool->failed |= plan->cuts > INT32_MAX;
    plan->children = plan->fronts;
    plan->cut = CRL_RAW_LASTING(planner->pool, int32_t, plan->cuts);
    /* It is a growing array, because a spread plan appends to it. Each root leaves one unused. */
    if (crl_make_room(planner->pool, (void *)&plan->child, 0, plan->fronts, sizeof(crl_child))) {
        int32_t used = tree->first_child[tree->count];
        memset(plan->child + used, 0, (size_t)(plan->fronts - used) * sizeof(crl_child));
    }
}

CRL_INTERNAL void crl_shape_children(const crl_planner *planner, int piece, int32_t next_cut) {
    const crl_tree *tree = planner->tree;
    const crl_plan *plan = planner->plan;
    int32_t end = crl_piece_start(tree, piece + 1);
    for (int32_t f = crl_piece_start(tree, piece); f < end; f++) {
        int32_t cuts = crl_cuts_of_child(planner, f);
        for (int32_t c = tree->first_child[f]; c < tree->first_child[f + 1]; c++) {
            crl_child *record = &plan->child[c];
            memset(record, 0, sizeof *record);
            record->updates = crl_tree_updates(tree, tree->child[c]);
            record->first_row = tree->first_row[tree->child[c]];
            record->first_cut = next_cut;
            if (cuts > 0) {
                crl_cut_child(&plan->front[f], tree->position_in_parent + record->first_row,
                              record->updates, plan->cut + next_cut);
            }
            next_cut += cuts;
        }
    }
}

static void crl_locate_range(void *context, int32_t begin, int32_t end) {
    const crl_planner *planner = (const crl_planner *)context;
    const crl_plan *plan = planner->plan;
    for (int32_t c = begin; c < end; c++) {
        const crl_front *child = &plan->front[planner->tree->child[c]];
        plan->child[c].update = child->update;
        plan->child[c].update_ld = child->update_ld;
        plan->child[c].update_mask = child->update_mask;
    }
}

CRL_INTERNAL void crl_locate_children(const crl_planner *planner) {
    int32_t children = planner->tree->first_child[planner->tree->count];
    crl_for_ranges(crl_threads_for(planner->target->threads, children), children, crl_locate_range,
                   (void *)planner);
}

CRL_INTERNAL void crl_describe_children(const crl_planner *planner) {
    int32_t first_cut[CRL_FRONT_PIECES];
    crl_start_children(planner, first_cut);
    if (planner->pool->failed) {
        return;
    }
    for (int piece = 0; piece < CRL_FRONT_PIECES; piece++) {
        crl_shape_children(planner, piece, first_cut[piece]);
    }
    crl_locate_children(planner);
}
