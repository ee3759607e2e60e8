/* The passes that build a plan, in their order. None of them calls an executor. A pass that runs
 * out of memory leaves the pool failed, and no later one may run. */
#ifndef CRL_PASSES_H
#define CRL_PASSES_H

#include "plan.h"
#include "pool.h"

typedef struct crl_planner {
    crl_pool *pool;
    const crl_tree *tree;
    const crl_target *target;
    crl_plan *plan;
    int32_t largest_small; /* the order of the largest class that fits in shared memory */
    /* These two are NULL except in a spread plan, and have an item for each front. */
    const int32_t *block_of; /* its coarse block */
    const uint8_t *is_top;   /* whether a solve's subtrees must leave it out */
} crl_planner;

CRL_INTERNAL crl_planner crl_planner_of(crl_pool *pool, const crl_tree *tree,
                                        const crl_target *target, crl_plan *plan);

/* Whether a front of a spread plan has no parent in its own coarse block. */
static inline int crl_is_block_root(const crl_planner *planner, int32_t front) {
    int32_t parent = planner->tree->parent[front];
    return planner->block_of &&
           (parent < 0 || planner->block_of[parent] != planner->block_of[front]);
}

/* A front's class, or CRL_SMALL_CLASSES for a tiled one. */
CRL_INTERNAL int crl_size_class(const crl_planner *planner, const crl_front *front);

/* The room that a front's update matrix takes, which keeps the next one aligned. */
static inline int64_t crl_update_values(const crl_front *front) {
    int64_t values = front->updates == 0 ? 0
                                         : crl_update_offset(front->update_ld, front->update_mask,
                                                             front->update_ld, front->updates - 1);
    return CRL_ROUND_UP(values, 16);
}

static inline int crl_planned_sides(const crl_planner *planner) {
    return crl_sides_of(planner->target->symmetry);
}

/* A tiled front's update matrix is computed in block columns of this width. */
CRL_INTERNAL int32_t crl_update_width(const crl_target *target, const crl_front *front);

/* Shapes a front and puts its factors after `end`. Returns where they end. A tiled front's block
 * columns are no wider than `widest`. */
CRL_INTERNAL int64_t crl_lay_out_front(const crl_planner *planner, crl_front *front, int32_t widest,
                                       int64_t end);
/* The `widest` for a front whose block columns lie together. */
CRL_INTERNAL int32_t crl_usual_width(const crl_target *target, const crl_front *front);

/* The values that a coarse block's update matrices may take, on each of that many devices. */
CRL_INTERNAL int64_t crl_update_budget(const crl_planner *planner, int32_t devices);
/* need[f], at first 0, becomes a bound on the values that the update matrices of f's subtree take
 * at once. Returns the most that one front and its children take. */
CRL_INTERNAL int64_t crl_measure_needs(const crl_planner *planner, int64_t *need);
/* Adds the levels of a coarse block, the deepest first. Its roots must be in the sequence from
 * `first` to `end`. Its other fronts are put after them, and this returns where those end. */
CRL_INTERNAL int32_t crl_add_levels(const crl_planner *planner, int32_t first, int32_t end);

/* Gives each front its shape, and its factors their place. */
CRL_INTERNAL void crl_lay_out_factors(const crl_planner *planner);
/* Cuts the tree into coarse blocks whose update matrices take about that many values, and those
 * into levels. It replaces any earlier ones. */
CRL_INTERNAL void crl_form_levels(const crl_planner *planner, int64_t budget);
/* Moves the tiled fronts' factors behind the others, in the order in which they are written. */
CRL_INTERNAL void crl_order_factors(const crl_planner *planner);
/* Gives the update matrices their place, in the room of those that have been added or of factors
 * that are still to come. In a spread plan each coarse block's offsets start at 0, and so do those
 * of its roots. */
CRL_INTERNAL void crl_place_updates(const crl_planner *planner);
/* Tells each front where its children are, and which of their rows fall in each of its tiles. */
CRL_INTERNAL void crl_describe_children(const crl_planner *planner);
/* Turns levels into launches, each of which waits for all that it depends on. */
CRL_INTERNAL void crl_list_launches(const crl_planner *planner);
/* Puts launches on streams, and keeps only the waits that the streams' order does not imply. */
CRL_INTERNAL void crl_assign_streams(const crl_planner *planner);
/* Plans a solve: its slots and subtrees, by the next two, and then its tasks. */
CRL_INTERNAL void crl_plan_sweeps(const crl_planner *planner);
CRL_INTERNAL void crl_assign_slots(const crl_planner *planner);
/* subtree[f] becomes the one that front f belongs to, or -1. */
CRL_INTERNAL void crl_find_subtrees(const crl_planner *planner, int32_t *subtree);

#endif
