/* The tree that the sweeps of a spread plan see. A strip of factors is stored just like a front
 * whose update rows are all the rows below it, so the usual sweeps serve a chain of them.
 *
 * The gap of a split front is then among the update rows of all its subfronts but the last. Its
 * factors are zeros, so it may stand for any row of a later subfront. */
#include "spreader.h"

static int32_t crl_subfronts_of(const crl_spreader *spreader, int32_t f) {
    return crl_is_split(spreader, f) ? crl_block_columns(&spreader->front[f]) : 1;
}

/* Rows of the front that come after a subfront's pivots and before its own update rows. */
static int32_t crl_rows_between(const crl_spreader *spreader, int32_t f, int32_t strip) {
    const crl_front *front = &spreader->front[f];
    int is_last = strip == crl_subfronts_of(spreader, f) - 1;
    return is_last ? 0 : front->pivots - crl_block_column(front, strip).end + front->gap;
}

/* Where a front's row stands in one of its subfronts. */
static int32_t crl_position_in_subfront(const crl_spreader *spreader, int32_t f, int32_t strip,
                                        int32_t position) {
    const crl_front *front = &spreader->front[f];
    int is_last = strip == crl_subfronts_of(spreader, f) - 1;
    return (is_last ? position : crl_stored_row(front, position)) - strip * front->width;
}

static void crl_list_subfront_rows(const crl_spreader *spreader, int32_t f, int32_t strip,
                                   int32_t *row, int32_t *position) {
    const crl_tree *tree = spreader->planner.tree;
    const crl_front *front = &spreader->front[f];
    int32_t between = crl_rows_between(spreader, f, strip);
    for (int32_t i = 0; i < between; i++) {
        int32_t pivot = CRL_MIN((strip + 1) * front->width + i, front->pivots - 1);
        row[i] = front->first_pivot + pivot;
        position[i] = crl_position_in_subfront(spreader, f, strip + 1, pivot);
    }
    for (int32_t i = 0; i < front->updates; i++) {
        row[between + i] = tree->row[front->first_row + i];
        position[between + i] =
            strip + 1 < crl_subfronts_of(spreader, f)
                ? crl_position_in_subfront(spreader, f, strip + 1, front->pivots + i)
                : crl_position_in_subfront(spreader, tree->parent[f], 0,
                                           tree->position_in_parent[front->first_row + i]);
    }
}

/* With the offsets at which the factorization leaves its factors. */
static crl_front crl_subfront_record(const crl_spreader *spreader, int32_t f, int32_t strip) {
    const crl_front *front = &spreader->front[f];
    const crl_mapping *mapping = &spreader->mapping[f];
    if (!crl_is_split(spreader, f)) {
        const crl_block *block = &spreader->block[spreader->block_of[f]];
        crl_front subfront = *front;
        subfront.inverse += spreader->piece[block->first_piece].offset;
        subfront.panel += spreader->piece[block->first_piece].offset;
        return subfront;
    }
    crl_range cols = crl_block_column(front, strip);
    crl_front view = crl_strip_view(front, crl_planned_sides(&spreader->planner), strip,
                                    spreader->piece[mapping->first_piece + strip].offset);
    crl_front subfront = view;
    subfront.inverse = crl_inverse_offset(&view, CRL_L, cols.first);
    subfront.panel = crl_panel_offset(&view, CRL_L, cols.first, cols.first);
    subfront.to_diagonal = (int32_t)(crl_diagonal_offset(&view, cols.first) - subfront.inverse);
    subfront.first_pivot += cols.first;
    subfront.pivots = cols.end - cols.first;
    subfront.updates += crl_rows_between(spreader, f, strip);
    subfront.children = strip == 0 ? front->children : 1;
    subfront.gap = cols.end == front->pivots ? front->gap : 0;
    subfront.height = crl_panel_ld(front, cols.first);
    return subfront;
}

static int64_t crl_rows_of_subfronts(const crl_spreader *spreader, int32_t f) {
    int64_t rows = 0;
    for (int32_t strip = 0; strip < crl_subfronts_of(spreader, f); strip++) {
        rows += spreader->front[f].updates + crl_rows_between(spreader, f, strip);
    }
    return rows;
}

/* The slots of top fronts and of their children may be sent, and then need as many rows again. */
CRL_INTERNAL int64_t crl_bound_vector_rows(const crl_spreader *spreader) {
    const crl_tree *tree = spreader->planner.tree;
    int64_t slots = 0;
    for (int32_t f = 0; f < tree->count; f++) {
        int is_near_top = spreader->is_top[tree->parent[f] < 0 ? f : tree->parent[f]];
        slots += (1 + is_near_top) * crl_rows_of_subfronts(spreader, f);
    }
    return crl_vector_rows(spreader->system->n, slots);
}

/* Fills first_subfront[fronts + 1], and allocates the subfronts. */
static void crl_size_subfronts(const crl_spreader *spreader, int32_t *first_subfront) {
    crl_pool *pool = spreader->planner.pool;
    crl_plan *plan = spreader->planner.plan;
    crl_tree *subfronts = &spreader->spread->subfronts;
    int64_t rows = 0;
    for (int32_t f = 0; first_subfront && f < plan->fronts; f++) {
        subfronts->count += crl_subfronts_of(spreader, f);
        first_subfront[f + 1] = subfronts->count;
        rows += crl_rows_of_subfronts(spreader, f);
    }
    pool->failed |= rows + spreader->system->n > CRL_FRONT_ROWS_LIMIT;
    subfronts->first_pivot = CRL_LASTING(pool, int32_t, subfronts->count + 1);
    subfronts->first_row = CRL_LASTING(pool, int32_t, subfronts->count + 1);
    subfronts->parent = CRL_LASTING(pool, int32_t, subfronts->count);
    subfronts->row = CRL_LASTING(pool, int32_t, rows);
    subfronts->position_in_parent = CRL_LASTING(pool, int32_t, rows);
    spreader->spread->device_of_subfront = CRL_LASTING(pool, int32_t, subfronts->count);
    plan->sweeps.front = CRL_LASTING(pool, crl_front, subfronts->count);
}

static void crl_add_subfront(const crl_spreader *spreader, const int32_t *first_subfront, int32_t f,
                             int32_t strip) {
    crl_spread *spread = spreader->spread;
    crl_tree *subfronts = &spread->subfronts;
    int32_t subfront = first_subfront[f] + strip;
    int32_t parent = spreader->planner.tree->parent[f];
    crl_front record = crl_subfront_record(spreader, f, strip);
    record.first_row = subfronts->first_row[subfront];
    spreader->planner.plan->sweeps.front[subfront] = record;
    subfronts->first_pivot[subfront + 1] = record.first_pivot + record.pivots;
    subfronts->first_row[subfront + 1] = record.first_row + record.updates;
    subfronts->parent[subfront] = parent < 0 ? -1 : first_subfront[parent];
    if (subfront + 1 < first_subfront[f + 1]) {
        subfronts->parent[subfront] = subfront + 1;
    }
    spread->device_of_subfront[subfront] = crl_strip_owner(spreader, f, strip);
    crl_list_subfront_rows(spreader, f, strip, subfronts->row + record.first_row,
                           subfronts->position_in_parent + record.first_row);
}

CRL_INTERNAL void crl_list_subfronts(const crl_spreader *spreader) {
    crl_pool *pool = spreader->planner.pool;
    crl_plan *plan = spreader->planner.plan;
    crl_tree *subfronts = &spreader->spread->subfronts;
    int32_t *first_subfront = CRL_TEMPORARY(pool, int32_t, plan->fronts + 1);
    crl_size_subfronts(spreader, first_subfront);
    uint8_t *is_top = CRL_TEMPORARY(pool, uint8_t, subfronts->count);
    if (pool->failed) {
        return;
    }
    for (int32_t f = 0; f < plan->fronts; f++) {
        for (int32_t strip = 0; strip < crl_subfronts_of(spreader, f); strip++) {
            crl_add_subfront(spreader, first_subfront, f, strip);
            is_top[first_subfront[f] + strip] = spreader->is_top[f];
        }
    }
    if (crl_list_children(pool->mem, subfronts) != CARACAL_OK) {
        pool->failed = 1;
        return;
    }
    crl_plan of_subfronts;
    memset(&of_subfronts, 0, sizeof of_subfronts);
    of_subfronts.fronts = subfronts->count;
    of_subfronts.front = plan->sweeps.front;
    crl_planner planner = crl_planner_of(pool, subfronts, spreader->planner.target, &of_subfronts);
    planner.is_top = is_top;
    crl_plan_sweeps(&planner);
    plan->sweeps = of_subfronts.sweeps;
}

CRL_INTERNAL crl_pivot_run crl_next_pivot_run(const crl_spread *spread, int32_t *subfront) {
    const crl_tree *subfronts = &spread->subfronts;
    crl_pivot_run run = {spread->device_of_subfront[*subfront],
                         {subfronts->first_pivot[*subfront], 0}};
    while (*subfront < subfronts->count && (spread->device_of_subfront[*subfront] == run.device ||
                                            crl_tree_pivots(subfronts, *subfront) == 0)) {
        ++*subfront;
    }
    run.pivots.end = subfronts->first_pivot[*subfront];
    return run;
}
