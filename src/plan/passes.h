/* The passes that build a plan, in their order. None of them calls an executor. */
#ifndef CRL_PASSES_H
#define CRL_PASSES_H

#include "plan.h"

typedef struct crl_planner {
    const crl_memory *mem;
    const crl_tree *tree;
    const crl_target *target;
    crl_plan *plan;
    int32_t largest_small; /* the order of the largest class that fits in shared memory */
    const uint8_t *is_top; /* unless NULL, the fronts that a solve's subtrees must leave out */
} crl_planner;

CRL_INTERNAL crl_planner crl_planner_of(const crl_memory *mem, const crl_tree *tree,
                                        const crl_target *target, crl_plan *plan);

/* A front's class, or CRL_SMALL_CLASSES for a tiled one. */
CRL_INTERNAL int crl_size_class(const crl_planner *planner, const crl_front *front);

/* The room that a front's update matrix takes, which keeps the next one aligned. */
static inline int64_t crl_update_values(const crl_front *front) {
    return CRL_ROUND_UP((int64_t)front->update_ld * front->updates, 16);
}

/* Puts a level's update matrices one after another from `offset`. Returns the values they take. */
CRL_INTERNAL int64_t crl_stack_updates(const crl_plan *plan, const crl_level *level,
                                       int64_t offset);

/* Shapes a front and puts its factors after `end`. Returns where they end. A tiled front's block
 * columns are no wider than `widest`. */
CRL_INTERNAL int64_t crl_lay_out_front(const crl_planner *planner, crl_front *front, int32_t widest,
                                       int64_t end);
/* The `widest` for a front whose block columns lie together. */
CRL_INTERNAL int32_t crl_usual_width(const crl_target *target, const crl_front *front);

/* Gives each front its shape, and its factors their place. */
CRL_INTERNAL caracal_status crl_lay_out_factors(crl_planner *planner);
/* The values that a coarse block's update matrices may take, on each of that many devices. */
CRL_INTERNAL int64_t crl_update_budget(const crl_planner *planner, int32_t devices);
/* Cuts the tree into coarse blocks that fit the memory budget, and those into levels. */
CRL_INTERNAL caracal_status crl_form_levels(crl_planner *planner);
/* Gives the update matrices their place, reusing the room of those that have been added. */
CRL_INTERNAL caracal_status crl_place_updates(crl_planner *planner);
/* Tells each front where its children are, and which of their rows fall in each of its tiles. */
CRL_INTERNAL caracal_status crl_link_children(crl_planner *planner);
/* Turns levels into launches, each of which waits for all that it depends on. */
CRL_INTERNAL caracal_status crl_list_launches(crl_planner *planner);
/* Puts launches on streams, and keeps only the waits that the streams' order does not imply. */
CRL_INTERNAL caracal_status crl_assign_streams(crl_planner *planner);
/* Plans a solve: its slots and subtrees, by the next two, and then its tasks. */
CRL_INTERNAL caracal_status crl_plan_sweeps(crl_planner *planner);
/* `scratch` holds an item for each front. */
CRL_INTERNAL caracal_status crl_assign_slots(const crl_planner *planner, int32_t *scratch);
/* subtree[f] becomes the one that front f belongs to, or -1. */
CRL_INTERNAL caracal_status crl_find_subtrees(const crl_planner *planner, int32_t *subtree);

#endif
