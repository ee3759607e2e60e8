/* The shape of each front, and where its factors lie. */
#include "passes.h"

/* Narrow block columns waste less above the diagonal, and wide ones make faster products. */
CRL_INTERNAL int32_t crl_update_width(const crl_target *target, const crl_front *front) {
    if (target->symmetry == CARACAL_GENERAL) {
        return CRL_MAX(front->updates, 1);
    }
    int32_t width = CRL_TILE;
    while (2 * width <= target->block_column_width && 12 * width <= front->updates) {
        width *= 2;
    }
    return width;
}

static void crl_lay_out_small(crl_front *front, int has_diagonal, int64_t end) {
    int32_t pivots = front->pivots;
    front->height = front->updates;
    front->width = CRL_BLOCK;
    front->update_ld = front->updates;
    front->inverse = end;
    front->panel = end + (int64_t)pivots * pivots - pivots;
    front->to_diagonal = pivots * (pivots + front->updates);
    front->side_step = front->to_diagonal + (has_diagonal ? pivots : 0);
}

/* Copies to shared memory need 16 bytes' alignment, and cuBLAS likes a whole cache line. */
static int32_t crl_tiled_alignment(const crl_front *front) {
    return front->pivots + front->updates >= 1024 ? 16 : 4;
}

static void crl_lay_out_tiled(crl_front *front, int has_diagonal, int32_t widest, int64_t end) {
    int32_t pivots = front->pivots;
    int32_t align = crl_tiled_alignment(front);
    int32_t block_columns = CRL_MAX(CRL_CEIL_DIV(pivots, widest), 1);
    front->width = CRL_MAX(CRL_ROUND_UP(CRL_CEIL_DIV(pivots, block_columns), CRL_TILE), CRL_TILE);
    front->gap = CRL_ROUND_UP(pivots, align) - pivots;
    front->update_ld = CRL_ROUND_UP(front->updates, align);
    front->height = pivots + front->gap + front->update_ld;

    int32_t last_block = pivots % CRL_BLOCK;
    front->to_diagonal = (pivots - last_block) * CRL_BLOCK + last_block * last_block;
    front->inverse = CRL_ROUND_UP(end, align);
    front->panel =
        front->inverse + CRL_ROUND_UP(front->to_diagonal + (has_diagonal ? pivots : 0), align);
    if (pivots > 0) {
        front->side_step =
            crl_panel_offset(front, CRL_L, front->height, pivots - 1) - front->inverse;
    }
}

/* A spread plan copies rectangles out of its update matrices, so it keeps them square. */
CRL_INTERNAL int64_t crl_lay_out_front(const crl_planner *planner, crl_front *front, int32_t widest,
                                       int64_t end) {
    int is_symmetric = planner->target->symmetry != CARACAL_GENERAL;
    int is_small = crl_size_class(planner, front) < CRL_SMALL_CLASSES;
    if (is_small) {
        crl_lay_out_small(front, is_symmetric, end);
    } else {
        crl_lay_out_tiled(front, is_symmetric, widest, end);
    }
    if (is_symmetric && !planner->block_of) {
        front->update_mask = is_small ? -1 : -crl_update_width(planner->target, front);
    }
    return front->inverse + crl_planned_sides(planner) * front->side_step;
}

/* Wider block columns make faster products, but leave more work to the panels. Their share of
 * unused entries, above the diagonal, is their width over the pivots and twice the updates. */
CRL_INTERNAL int32_t crl_usual_width(const crl_target *target, const crl_front *front) {
    int32_t width = target->block_column_width;
    return front->pivots + 2 * front->updates >= 20 * width
               ? CRL_MIN(2 * width, CRL_WIDEST_BLOCK_COLUMN)
               : width;
}

static void crl_shape_range(void *context, int32_t begin, int32_t end) {
    const crl_planner *planner = (const crl_planner *)context;
    const crl_tree *tree = planner->tree;
    for (int32_t f = begin; f < end; f++) {
        crl_front *front = &planner->plan->front[f];
        memset(front, 0, sizeof *front);
        front->first_pivot = tree->first_pivot[f];
        front->pivots = crl_tree_pivots(tree, f);
        front->first_row = tree->first_row[f];
        front->updates = crl_tree_updates(tree, f);
        front->first_child = tree->first_child[f];
        front->children = tree->first_child[f + 1] - tree->first_child[f];
        crl_lay_out_front(planner, front, crl_usual_width(planner->target, front), 0);
    }
}

/* Makes the records, with all factors at offset 0. Returns whether there was room for them. */
static int crl_shape_fronts(const crl_planner *planner) {
    crl_plan *plan = planner->plan;
    plan->fronts = planner->tree->count;
    int threads = crl_threads_for(planner->target->threads, plan->fronts);
    plan->front = CRL_NEW_FOR_THREADS(planner->pool->mem, threads, crl_front, plan->fronts);
    planner->pool->failed |= !plan->front;
    if (plan->front) {
        crl_for_ranges(threads, plan->fronts, crl_shape_range, (void *)planner);
    }
    return plan->front != NULL;
}

/* Puts a shaped front's factors after `end`, and returns where they end. */
static inline int64_t crl_move_factors(const crl_planner *planner, crl_front *front, int64_t end) {
    if (!crl_is_small_shape(planner, front->pivots, front->pivots + front->updates)) {
        end = CRL_ROUND_UP(end, crl_tiled_alignment(front));
    }
    front->panel += end - front->inverse;
    front->inverse = end;
    return end + crl_planned_sides(planner) * front->side_step;
}

CRL_INTERNAL void crl_lay_out_factors(const crl_planner *planner) {
    crl_plan *plan = planner->plan;
    if (!crl_shape_fronts(planner)) {
        return;
    }
    int64_t end = 0;
    for (int32_t f = 0; f < plan->fronts; f++) {
        end = crl_move_factors(planner, &plan->front[f], end);
    }
    plan->factor_values = CRL_ROUND_UP(end, 16);
}

/* The small fronts stay in postorder, which is how a sweep reads them. */
CRL_INTERNAL int64_t crl_lay_out_small_factors(const crl_planner *planner) {
    crl_plan *plan = planner->plan;
    if (!crl_shape_fronts(planner)) {
        return 0;
    }
    int64_t end = 0;
    int64_t small_end = 0;
    for (int32_t f = 0; f < plan->fronts; f++) {
        end = crl_move_factors(planner, &plan->front[f], end);
        if (crl_is_small_front(planner, f)) {
            small_end = crl_move_factors(planner, &plan->front[f], small_end);
        }
    }
    plan->factor_values = CRL_ROUND_UP(end, 16);
    return small_end;
}

CRL_INTERNAL void crl_order_factors(const crl_planner *planner, int64_t end) {
    crl_plan *plan = planner->plan;
    for (crl_level *level = plan->level; level < plan->level + plan->levels; level++) {
        for (int32_t i = level->first; i < level->first + level->fronts; i++) {
            if (!crl_is_small_front(planner, plan->sequence[i])) {
                end = crl_move_factors(planner, &plan->front[plan->sequence[i]], end);
            }
        }
        level->factors_end = CRL_ROUND_UP(end, 16);
    }
    plan->factor_values = CRL_ROUND_UP(end, 16);
}
