/* Splitting fronts, and grouping the others into coarse blocks: runs of one device's fronts that
 * fit a macrotask. A block gets the update matrices of children outside it through an input buffer,
 * and leaves those for parents outside it in an output buffer. */
#include "spreader.h"

/* What a set of whole fronts needs of a store, at the most. */
typedef struct crl_footprint {
    int64_t factors;
    int64_t arena;   /* for the update matrices of two levels */
    int64_t buffers; /* for input and output */
} crl_footprint;

typedef struct crl_grouping {
    crl_spreader *spreader;
    const crl_front *plain; /* the spreader's */
    int64_t most_temporaries;
    crl_footprint *subtree; /* below each front */
    int32_t *first_front;   /* of that subtree */
    int32_t *leads_to;      /* the root of the largest subtree that fits and starts at a front */
    int64_t *arena_below;   /* each front, within its block */
    crl_block open;
    crl_footprint footprint;
} crl_grouping;

/* Without its children. Its factors may have to start up to 16 values later, to be aligned. */
static crl_footprint crl_own_footprint(const crl_planner *planner, const crl_front *front) {
    crl_footprint own = {crl_planned_sides(planner) * front->side_step + 16, 0,
                         crl_update_values(front)};
    return own;
}

static int crl_footprint_fits(const crl_grouping *grouping, crl_footprint a, crl_footprint b) {
    int64_t temporaries = a.arena + a.buffers + b.arena + b.buffers;
    return temporaries <= grouping->most_temporaries &&
           a.factors + b.factors + temporaries <= grouping->spreader->macrotask_values;
}

static int crl_is_in_open_block(const crl_grouping *grouping, int32_t front) {
    return grouping->spreader->block_of[front] == grouping->spreader->blocks;
}

/* What a front adds to the open block if it `joins` that, and otherwise what it needs alone. */
static crl_footprint crl_growth_by(crl_grouping *grouping, int32_t f, int joins) {
    const crl_front *front = &grouping->plain[f];
    /* What comes from another device is unpacked within the input buffer. */
    int copies = grouping->spreader->is_top[f] ? 2 : 1;
    crl_footprint growth = crl_own_footprint(&grouping->spreader->planner, front);
    int64_t own = crl_update_values(front);
    int64_t below = 0;
    for (int32_t c = front->first_child; c < front->first_child + front->children; c++) {
        int32_t child = grouping->spreader->planner.tree->child[c];
        int64_t values = crl_update_values(&grouping->plain[child]);
        if (joins && crl_is_in_open_block(grouping, child)) {
            own += values;
            below += grouping->arena_below[child];
            growth.buffers -= values;
        } else {
            growth.buffers += copies * values;
        }
    }
    grouping->arena_below[f] = joins ? CRL_MAX(own, below) : below;
    growth.arena = grouping->arena_below[f] - below;
    return growth;
}

/* Writes a front's record for this try. Returns where its factors end, as crl_lay_out_front. */
static int64_t crl_cut_front(const crl_grouping *grouping, int32_t f, int32_t widest, int64_t end) {
    crl_front *front = &grouping->spreader->front[f];
    *front = grouping->plain[f];
    return crl_lay_out_front(&grouping->spreader->planner, front, widest, end);
}

/* Splits the front if need be. Its strips are then so narrow that two of them and an input buffer
 * fit a macrotask. */
static int crl_splits(crl_grouping *grouping, int32_t f) {
    const crl_spreader *spreader = grouping->spreader;
    const crl_planner *planner = &spreader->planner;
    const crl_front *front = &grouping->plain[f];
    crl_footprint alone = crl_growth_by(grouping, f, 0);
    int can_split = crl_size_class(planner, front) == CRL_SMALL_CLASSES && front->pivots > 0;
    if (!spreader->mapping[f].is_shared &&
        (!can_split || alone.factors + alone.buffers <= spreader->macrotask_values)) {
        return 0;
    }
    int64_t affordable =
        spreader->macrotask_values / (2 * (int64_t)crl_planned_sides(planner) * front->height);
    int32_t widest = spreader->mapping[f].is_shared ? planner->target->block_column_width
                                                    : crl_usual_width(planner->target, front);
    widest = (int32_t)CRL_MIN(widest, affordable / CRL_TILE * CRL_TILE);
    crl_cut_front(grouping, f, CRL_MAX(widest, (int32_t)CRL_TILE), 0);
    return 1;
}

/* Finds the largest subtrees that fit a block. Blocks of whole subtrees do not wait for each other,
 * so a block ends early rather than take only a part of one. */
static void crl_measure_subtrees(crl_grouping *grouping) {
    const crl_spreader *spreader = grouping->spreader;
    const crl_planner *planner = &spreader->planner;
    crl_footprint nothing = {0, 0, 0};
    for (int32_t f = 0; f < planner->tree->count; f++) {
        const crl_front *front =
            crl_is_split(spreader, f) ? &spreader->front[f] : &grouping->plain[f];
        crl_footprint whole = crl_own_footprint(planner, front);
        whole.arena = spreader->need[f];
        grouping->first_front[f] = f;
        for (int32_t c = front->first_child; c < front->first_child + front->children; c++) {
            int32_t child = planner->tree->child[c];
            whole.factors += grouping->subtree[child].factors;
            grouping->first_front[f] =
                CRL_MIN(grouping->first_front[f], grouping->first_front[child]);
        }
        grouping->subtree[f] = whole;
        grouping->leads_to[f] = -1;
        if (!spreader->is_top[f] && crl_footprint_fits(grouping, whole, nothing)) {
            grouping->leads_to[grouping->first_front[f]] = f;
        }
    }
}

static void crl_level_block(const crl_spreader *spreader, crl_block *block) {
    crl_plan *plan = spreader->planner.plan;
    int32_t end = block->first;
    for (int32_t place = block->first; place < block->first + block->fronts; place++) {
        if (crl_is_block_root(&spreader->planner, spreader->order[place])) {
            plan->sequence[end++] = spreader->order[place];
        }
    }
    block->first_level = plan->levels;
    crl_add_levels(&spreader->planner, block->first, end);
    block->levels = plan->levels - block->first_level;
}

/* The next block starts at that place in the order. */
static void crl_close_block(crl_grouping *grouping, int32_t next) {
    crl_spreader *spreader = grouping->spreader;
    if (grouping->open.fronts > 0 && !spreader->planner.pool->failed) {
        crl_level_block(spreader, &grouping->open);
        CRL_APPEND(spreader->planner.pool, spreader->block, spreader->blocks, grouping->open);
    }
    memset(&grouping->open, 0, sizeof grouping->open);
    memset(&grouping->footprint, 0, sizeof grouping->footprint);
    grouping->open.first = next;
}

static void crl_group_front(crl_grouping *grouping, int32_t place) {
    crl_spreader *spreader = grouping->spreader;
    int32_t f = spreader->order[place];
    crl_block *block = &grouping->open;
    crl_footprint growth = crl_growth_by(grouping, f, 1);
    int32_t root = grouping->leads_to[f];
    int starts_top =
        place > 0 && spreader->is_top[f] != spreader->is_top[spreader->order[place - 1]];
    if (block->device != spreader->mapping[f].device || starts_top ||
        !crl_footprint_fits(grouping, grouping->footprint,
                            root >= 0 ? grouping->subtree[root] : growth)) {
        crl_close_block(grouping, place);
        growth = crl_growth_by(grouping, f, 1);
    }
    grouping->footprint.factors += growth.factors;
    grouping->footprint.arena += growth.arena;
    grouping->footprint.buffers += growth.buffers;
    block->device = spreader->mapping[f].device;
    block->fronts++;
    int32_t widest = crl_usual_width(spreader->planner.target, &grouping->plain[f]);
    block->factor_values = crl_cut_front(grouping, f, widest, block->factor_values);
    spreader->block_of[f] = spreader->blocks;
}

static void crl_group_fronts(crl_grouping *grouping) {
    crl_spreader *spreader = grouping->spreader;
    crl_plan *plan = spreader->planner.plan;
    for (int32_t f = 0; f < plan->fronts; f++) {
        spreader->block_of[f] = crl_splits(grouping, f) ? -1 : INT32_MAX;
    }
    crl_measure_subtrees(grouping);
    plan->levels = 0;
    for (int32_t place = 0; place < plan->fronts; place++) {
        if (crl_is_split(spreader, spreader->order[place])) {
            plan->sequence[place] = spreader->order[place];
            crl_close_block(grouping, place + 1);
        } else {
            crl_group_front(grouping, place);
        }
    }
    crl_close_block(grouping, plan->fronts);
}

/* Finds how much of its output buffer and its arena each block's update matrices take. */
static void crl_measure_blocks(const crl_spreader *spreader) {
    for (int32_t f = 0; f < spreader->plain.fronts; f++) {
        if (!crl_is_split(spreader, f)) {
            crl_block *block = &spreader->block[spreader->block_of[f]];
            int64_t *values = crl_is_block_root(&spreader->planner, f) ? &block->output_values
                                                                       : &block->arena_values;
            *values = CRL_MAX(*values,
                              spreader->front[f].update + crl_update_values(&spreader->front[f]));
        }
    }
}

CRL_INTERNAL void crl_form_blocks(crl_spreader *spreader) {
    const crl_planner *planner = &spreader->planner;
    crl_pool *pool = planner->pool;
    int32_t fronts = planner->plan->fronts;
    crl_grouping grouping;
    memset(&grouping, 0, sizeof grouping);
    grouping.spreader = spreader;
    grouping.plain = spreader->plain.front;
    /* Twice the budget, because a footprint overestimates: it counts the roots' update matrices
     * twice, and the widest levels of all subtrees at once. */
    grouping.most_temporaries = 2 * crl_update_budget(planner, spreader->request->devices);
    grouping.subtree = CRL_TEMPORARY(pool, crl_footprint, fronts);
    grouping.first_front = CRL_TEMPORARY(pool, int32_t, fronts);
    grouping.leads_to = CRL_TEMPORARY(pool, int32_t, fronts);
    grouping.arena_below = CRL_TEMPORARY(pool, int64_t, fronts);
    crl_free(pool->mem, spreader->front);
    spreader->front = CRL_LASTING(pool, crl_front, fronts);
    if (pool->failed) {
        return;
    }
    crl_group_fronts(&grouping);

    crl_plan draft = *planner->plan;
    draft.front = spreader->front;
    crl_planner drafter = *planner;
    drafter.plan = &draft;
    crl_place_updates(&drafter);
    if (!pool->failed) {
        crl_measure_blocks(spreader);
    }
}

CRL_INTERNAL void crl_place_fronts(const crl_spreader *spreader) {
    const crl_planner *planner = &spreader->planner;
    crl_plan *plan = planner->plan;
    plan->front = CRL_LASTING(planner->pool, crl_front, plan->fronts);
    for (int32_t f = 0; plan->front && f < plan->fronts; f++) {
        crl_front *front = &plan->front[f];
        *front = spreader->front[f];
        if (!crl_is_split(spreader, f)) {
            const crl_use *use = &spreader->use[spreader->block[spreader->block_of[f]].first_use];
            front->inverse += use[CRL_BLOCK_FACTORS].offset;
            front->panel += use[CRL_BLOCK_FACTORS].offset;
            front->update +=
                use[crl_is_block_root(planner, f) ? CRL_BLOCK_OUTPUT : CRL_BLOCK_ARENA].offset;
        }
    }
}
