/* The passes that build a plan, in their order. None of them calls an executor. A pass that runs
 * out of memory leaves the pool failed, and no later one may run. */
#ifndef CRL_PASSES_H
#define CRL_PASSES_H

#include "../base/loops.h"
#include "../base/threads.h"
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
    const uint8_t *is_top;   /* whether a solve's groves must leave it out */
} crl_planner;

CRL_INTERNAL crl_planner crl_planner_of(crl_pool *pool, const crl_tree *tree,
                                        const crl_target *target, crl_plan *plan);

/* Whether a front of a spread plan has no parent in its own coarse block. */
static inline int crl_is_block_root(const crl_planner *planner, int32_t front) {
    int32_t parent = planner->tree->parent[front];
    return planner->block_of &&
           (parent < 0 || planner->block_of[parent] != planner->block_of[front]);
}

static inline int crl_is_small_shape(const crl_planner *planner, int32_t pivots, int32_t order) {
    return (pivots <= CRL_BLOCK) & (order <= planner->largest_small);
}

static inline int crl_class_of_shape(const crl_planner *planner, int32_t pivots, int32_t order) {
    int size_class = 0;
    for (int smaller = 0; smaller < CRL_SMALL_CLASSES - 1; smaller++) {
        size_class += CRL_SMALL_ORDER(smaller) < order;
    }
    return crl_is_small_shape(planner, pivots, order) ? size_class : (int)CRL_SMALL_CLASSES;
}

/* A front's class, or CRL_SMALL_CLASSES for a tiled one. */
static inline int crl_size_class(const crl_planner *planner, const crl_front *front) {
    return crl_class_of_shape(planner, front->pivots, front->pivots + front->updates);
}

/* This asks the tree, whose arrays stay in the cache where the fronts' records do not. */
static inline int crl_is_small_front(const crl_planner *planner, int32_t front) {
    return crl_is_small_shape(planner, crl_tree_pivots(planner->tree, front),
                              crl_tree_order(planner->tree, front));
}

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
/* A temporary array of each front's crl_update_values, or NULL. */
CRL_INTERNAL const int64_t *crl_list_update_values(const crl_planner *planner);

/* What the update matrices take, in values. */
typedef struct crl_needs {
    const int64_t *own;     /* of each front */
    const int64_t *subtree; /* a bound on what those of each front's subtree take at once */
    int64_t least_budget;   /* the most that one front and its children take */
} crl_needs;

/* `subtree` has room for an item a front. The result lasts until the pool is emptied. */
CRL_INTERNAL crl_needs crl_measure_needs(const crl_planner *planner, int64_t *subtree);
/* Adds the levels of a coarse block, the deepest first. Its roots must be in the sequence from
 * `first` to `end`. Its other fronts are put after them, and this returns where those end. */
CRL_INTERNAL int32_t crl_add_levels(const crl_planner *planner, int32_t first, int32_t end);

/* Gives each front its shape, and its factors their place. */
CRL_INTERNAL void crl_lay_out_factors(const crl_planner *planner);
/* The same for a plain plan, whose small fronts come first. Returns where they end. The others have
 * no place yet, and `factor_values` is an estimate until they have. */
CRL_INTERNAL int64_t crl_lay_out_small_factors(const crl_planner *planner);
/* Cuts the tree into coarse blocks whose update matrices take about that many values, and those
 * into levels. It replaces any earlier ones. The second is for trying several budgets. */
CRL_INTERNAL void crl_form_levels(const crl_planner *planner, int64_t budget);
CRL_INTERNAL void crl_form_levels_for(const crl_planner *planner, const crl_needs *needs,
                                      int64_t budget);
/* Puts the tiled fronts' factors after `end`, in the order in which they are written. */
CRL_INTERNAL void crl_order_factors(const crl_planner *planner, int64_t end);
/* Gives the update matrices their place, in the room of those that have been added or of factors
 * that are still to come. In a spread plan each coarse block's offsets start at 0, and so do those
 * of its roots. */
CRL_INTERNAL void crl_place_updates(const crl_planner *planner);
/* The same, but only if the store then keeps to `most_values`. Returns whether it has placed them.
 * `values` are those of crl_list_update_values. */
CRL_INTERNAL int crl_place_updates_within(const crl_planner *planner, const int64_t *values,
                                          int64_t most_values);
/* Tells each front where its children are, and which of their rows fall in each of its tiles. */
CRL_INTERNAL void crl_describe_children(const crl_planner *planner);
/* Turns levels into launches, each of which waits for all that it depends on. */
CRL_INTERNAL void crl_list_launches(const crl_planner *planner);
/* Makes task_of_block for those launches, in any order. It does nothing after a failure. */
CRL_INTERNAL void crl_list_blocks(const crl_planner *planner);
/* Puts launches on streams, and keeps only the waits that the streams' order does not imply. */
CRL_INTERNAL void crl_assign_streams(const crl_planner *planner);
/* Plans a solve: its slots, its groves and its tasks. */
CRL_INTERNAL void crl_plan_sweeps(const crl_planner *planner);

/* ---- The parts of crl_describe_children and crl_plan_sweeps, which a plain plan runs side by side
 * with each other and with the rest. Only crl_locate_children reads where an update matrix or a
 * tiled front's factors lie. ---- */

/* The passes over the children's rows go by pieces of the fronts, in any order and without the
 * pool. Each pass's start allocates, and gives the first cut or slot of each piece. */
enum { CRL_FRONT_PIECES = 128 };

static inline int32_t crl_piece_start(const crl_tree *tree, int piece) {
    return crl_chunk_start(tree->count, CRL_FRONT_PIECES, piece);
}

/* The threads that those passes repay. */
static inline int crl_threads_for_rows(const crl_planner *planner) {
    const crl_tree *tree = planner->tree;
    int64_t front_rows = (int64_t)tree->first_pivot[tree->count] + tree->first_row[tree->count];
    return crl_threads_for(planner->target->threads, front_rows);
}

CRL_INTERNAL void crl_start_children(const crl_planner *planner, int32_t *first_cut);
/* Makes the cuts and the records of a piece's children. The next adds their update matrices. */
CRL_INTERNAL void crl_shape_children(const crl_planner *planner, int piece, int32_t next_cut);
CRL_INTERNAL void crl_locate_children(const crl_planner *planner);

CRL_INTERNAL void crl_start_slots(const crl_planner *planner, int32_t *first_slot);
CRL_INTERNAL void crl_assign_slots(const crl_planner *planner, int piece, int32_t next_slot);
/* Finds the groves, by the next, and lists the tasks of the fronts above them. */
CRL_INTERNAL void crl_divide_sweeps(const crl_planner *planner);
/* grove[f] becomes the one that front f belongs to, or -1. */
CRL_INTERNAL void crl_find_groves(const crl_planner *planner, int32_t *grove);

#endif
