/* The tree that the sweeps of a spread plan see. A strip of factors is stored just like a front
 * whose update rows are all the rows below it, so the usual sweeps serve a chain of them.
 *
 * The gap of a split front is then among the update rows of all its links but the last. Its factors
 * are zeros, so it may stand for any row of a later link. */
#include "spreader.h"

static int32_t crl_links_of(const crl_spreader *spreader, int32_t f) {
    return crl_is_split(spreader, f) ? crl_block_columns(&spreader->planner.plan->front[f]) : 1;
}

/* Rows of the front that come after a link's pivots and before its own update rows. */
static int32_t crl_rows_between(const crl_spreader *spreader, int32_t f, int32_t strip) {
    const crl_front *front = &spreader->planner.plan->front[f];
    int is_last = strip == crl_links_of(spreader, f) - 1;
    return is_last ? 0 : front->pivots - crl_block_column(front, strip).end + front->gap;
}

/* Where a front's row stands in one of its links. */
static int32_t crl_position_in_link(const crl_spreader *spreader, int32_t f, int32_t strip,
                                    int32_t position) {
    const crl_front *front = &spreader->planner.plan->front[f];
    int is_last = strip == crl_links_of(spreader, f) - 1;
    return (is_last ? position : crl_stored_row(front, position)) - strip * front->width;
}

static void crl_list_link_rows(const crl_spreader *spreader, int32_t f, int32_t strip, int32_t *row,
                               int32_t *position) {
    const crl_tree *tree = spreader->planner.tree;
    const crl_front *front = &spreader->planner.plan->front[f];
    int32_t between = crl_rows_between(spreader, f, strip);
    for (int32_t i = 0; i < between; i++) {
        int32_t pivot = CRL_MIN((strip + 1) * front->width + i, front->pivots - 1);
        row[i] = front->first_pivot + pivot;
        position[i] = crl_position_in_link(spreader, f, strip + 1, pivot);
    }
    for (int32_t i = 0; i < front->updates; i++) {
        row[between + i] = tree->row[front->first_row + i];
        position[between + i] =
            strip + 1 < crl_links_of(spreader, f)
                ? crl_position_in_link(spreader, f, strip + 1, front->pivots + i)
                : crl_position_in_link(spreader, tree->parent[f], 0,
                                       tree->position_in_parent[front->first_row + i]);
    }
}

/* With the offsets at which the factorization leaves its factors. */
static crl_front crl_link_record(const crl_spreader *spreader, int32_t f, int32_t strip) {
    const crl_front *front = &spreader->planner.plan->front[f];
    const crl_mapping *mapping = &spreader->mapping[f];
    if (!crl_is_split(spreader, f)) {
        const crl_block *block = &spreader->block[spreader->block_of[f]];
        crl_front link = *front;
        link.inverse += spreader->piece[block->first_piece].offset;
        link.panel += spreader->piece[block->first_piece].offset;
        return link;
    }
    crl_range cols = crl_block_column(front, strip);
    crl_front view =
        crl_strip_view(front, strip, spreader->piece[mapping->first_piece + strip].offset);
    crl_front link = view;
    link.inverse = crl_inverse_offset(&view, CRL_L, cols.first);
    link.panel = crl_panel_offset(&view, CRL_L, cols.first, cols.first);
    link.first_pivot += cols.first;
    link.pivots = cols.end - cols.first;
    link.updates += crl_rows_between(spreader, f, strip);
    link.children = strip == 0 ? front->children : 1;
    link.gap = cols.end == front->pivots ? front->gap : 0;
    link.height = crl_panel_ld(front, cols.first);
    return link;
}

static int64_t crl_rows_of_links(const crl_spreader *spreader, int32_t f) {
    int64_t rows = 0;
    for (int32_t strip = 0; strip < crl_links_of(spreader, f); strip++) {
        rows += spreader->planner.plan->front[f].updates + crl_rows_between(spreader, f, strip);
    }
    return rows;
}

/* The slots of top fronts and of their children may be sent, and then need as many rows again. */
CRL_INTERNAL int64_t crl_bound_vector_rows(const crl_spreader *spreader) {
    const crl_tree *tree = spreader->planner.tree;
    int64_t slots = 0;
    for (int32_t f = 0; f < tree->count; f++) {
        int is_near_top = spreader->is_top[tree->parent[f] < 0 ? f : tree->parent[f]];
        slots += (1 + is_near_top) * crl_rows_of_links(spreader, f);
    }
    return crl_vector_rows(spreader->system->n, slots);
}

/* Fills first_link[fronts + 1], and allocates the links. */
static void crl_size_links(const crl_spreader *spreader, int32_t *first_link) {
    crl_pool *pool = spreader->planner.pool;
    crl_plan *plan = spreader->planner.plan;
    crl_tree *links = &spreader->spread->links;
    int64_t rows = 0;
    for (int32_t f = 0; first_link && f < plan->fronts; f++) {
        links->count += crl_links_of(spreader, f);
        first_link[f + 1] = links->count;
        rows += crl_rows_of_links(spreader, f);
    }
    pool->failed |= rows + spreader->system->n > CRL_FRONT_ROWS_LIMIT;
    links->first_pivot = CRL_LASTING(pool, int32_t, links->count + 1);
    links->first_row = CRL_LASTING(pool, int32_t, links->count + 1);
    links->parent = CRL_LASTING(pool, int32_t, links->count);
    links->row = CRL_LASTING(pool, int32_t, rows);
    links->position_in_parent = CRL_LASTING(pool, int32_t, rows);
    spreader->spread->device_of_link = CRL_LASTING(pool, int32_t, links->count);
    plan->sweeps.front = CRL_LASTING(pool, crl_front, links->count);
}

static void crl_add_link(const crl_spreader *spreader, const int32_t *first_link, int32_t f,
                         int32_t strip) {
    crl_spread *spread = spreader->spread;
    crl_tree *links = &spread->links;
    int32_t link = first_link[f] + strip;
    int32_t parent = spreader->planner.tree->parent[f];
    crl_front record = crl_link_record(spreader, f, strip);
    record.first_row = links->first_row[link];
    spreader->planner.plan->sweeps.front[link] = record;
    links->first_pivot[link + 1] = record.first_pivot + record.pivots;
    links->first_row[link + 1] = record.first_row + record.updates;
    links->parent[link] = parent < 0 ? -1 : first_link[parent];
    if (link + 1 < first_link[f + 1]) {
        links->parent[link] = link + 1;
    }
    spread->device_of_link[link] = crl_strip_owner(spreader, f, strip);
    crl_list_link_rows(spreader, f, strip, links->row + record.first_row,
                       links->position_in_parent + record.first_row);
}

CRL_INTERNAL void crl_link_strips(const crl_spreader *spreader) {
    crl_pool *pool = spreader->planner.pool;
    crl_plan *plan = spreader->planner.plan;
    crl_tree *links = &spreader->spread->links;
    int32_t *first_link = CRL_TEMPORARY(pool, int32_t, plan->fronts + 1);
    crl_size_links(spreader, first_link);
    uint8_t *is_top = CRL_TEMPORARY(pool, uint8_t, links->count);
    if (pool->failed) {
        return;
    }
    for (int32_t f = 0; f < plan->fronts; f++) {
        for (int32_t strip = 0; strip < crl_links_of(spreader, f); strip++) {
            crl_add_link(spreader, first_link, f, strip);
            is_top[first_link[f] + strip] = spreader->is_top[f];
        }
    }
    if (crl_list_children(pool->mem, links) != CARACAL_OK) {
        pool->failed = 1;
        return;
    }
    crl_plan of_links;
    memset(&of_links, 0, sizeof of_links);
    of_links.fronts = links->count;
    of_links.front = plan->sweeps.front;
    crl_planner planner = crl_planner_of(pool, links, spreader->planner.target, &of_links);
    planner.is_top = is_top;
    crl_plan_sweeps(&planner);
    plan->sweeps = of_links.sweeps;
}

CRL_INTERNAL crl_pivot_run crl_next_pivot_run(const crl_spread *spread, int32_t *link) {
    const crl_tree *links = &spread->links;
    crl_pivot_run run = {spread->device_of_link[*link], {links->first_pivot[*link], 0}};
    while (*link < links->count &&
           (spread->device_of_link[*link] == run.device || crl_tree_pivots(links, *link) == 0)) {
        ++*link;
    }
    run.pivots.end = links->first_pivot[*link];
    return run;
}
