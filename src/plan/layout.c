/* The shape of each front, and where its factors lie. */
#include "passes.h"

CRL_INTERNAL int crl_size_class(const crl_planner *planner, const crl_front *front) {
    int32_t order = front->pivots + front->updates;
    if (front->pivots > CRL_BLOCK || order > planner->largest_small) {
        return CRL_SMALL_CLASSES;
    }
    int size_class = 0;
    while (CRL_SMALL_ORDER(size_class) < order) {
        size_class++;
    }
    return size_class;
}

/* These two return the end of the front's factors, given the end of the previous one's. */
static int64_t crl_lay_out_small(crl_front *front, int64_t end) {
    int64_t pivots = front->pivots;
    front->height = front->updates;
    front->width = CRL_BLOCK;
    front->update_ld = front->updates;
    front->inverse = end;
    front->panel = end + pivots * pivots - pivots;
    front->side_step = pivots * (pivots + front->updates);
    return end + CRL_SIDES * front->side_step;
}

static int64_t crl_lay_out_tiled(crl_front *front, int32_t widest, int64_t end) {
    int32_t pivots = front->pivots;
    /* Copies to shared memory need 16 bytes' alignment, and cuBLAS likes a whole cache line. */
    int32_t align = pivots + front->updates >= 1024 ? 16 : 4;
    int32_t block_columns = CRL_MAX(CRL_CEIL_DIV(pivots, widest), 1);
    front->width = CRL_MAX(CRL_ROUND_UP(CRL_CEIL_DIV(pivots, block_columns), CRL_TILE), CRL_TILE);
    front->gap = CRL_ROUND_UP(pivots, align) - pivots;
    front->update_ld = CRL_ROUND_UP(front->updates, align);
    front->height = pivots + front->gap + front->update_ld;

    int64_t last_block = pivots % CRL_BLOCK;
    int64_t inverses = (pivots - last_block) * CRL_BLOCK + last_block * last_block;
    front->inverse = CRL_ROUND_UP(end, align);
    front->panel = front->inverse + CRL_ROUND_UP(inverses, align);
    if (pivots > 0) {
        front->side_step =
            crl_panel_offset(front, CRL_L, front->height, pivots - 1) - front->inverse;
    }
    return front->inverse + CRL_SIDES * front->side_step;
}

CRL_INTERNAL int64_t crl_lay_out_front(const crl_planner *planner, crl_front *front, int32_t widest,
                                       int64_t end) {
    return crl_size_class(planner, front) < CRL_SMALL_CLASSES
               ? crl_lay_out_small(front, end)
               : crl_lay_out_tiled(front, widest, end);
}

/* Wider block columns make faster products, but leave more work to the panels. */
CRL_INTERNAL int32_t crl_usual_width(const crl_target *target, const crl_front *front) {
    int32_t width = target->block_column_width;
    return front->pivots + front->updates >= 10 * width ? 2 * width : width;
}

CRL_INTERNAL void crl_lay_out_factors(const crl_planner *planner) {
    const crl_tree *tree = planner->tree;
    crl_plan *plan = planner->plan;
    plan->fronts = tree->count;
    plan->front = CRL_LASTING(planner->pool, crl_front, tree->count);
    int64_t end = 0;
    for (int32_t f = 0; plan->front && f < tree->count; f++) {
        crl_front *front = &plan->front[f];
        front->first_pivot = tree->first_pivot[f];
        front->pivots = crl_tree_pivots(tree, f);
        front->first_row = tree->first_row[f];
        front->updates = crl_tree_updates(tree, f);
        front->first_child = tree->first_child[f];
        front->children = tree->first_child[f + 1] - tree->first_child[f];
        end = crl_lay_out_front(planner, front, crl_usual_width(planner->target, front), end);
    }
    plan->factor_values = CRL_ROUND_UP(end, 16);
}
