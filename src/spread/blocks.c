/* Splitting fronts, and grouping the others into coarse blocks: runs of one device's fronts that
 * fit a chore. A block gets the update matrices of children outside it through an inbox, and leaves
 * those for parents outside it in an outbox. */
#include "spreader.h"

/* What a set of whole fronts needs of a store, at the most. */
typedef struct crl_footprint {
    int64_t factors;
    int64_t arena; /* for the update matrices of two levels */
    int64_t boxes;
} crl_footprint;

typedef struct crl_grouping {
    crl_spreader *spreader;
    int64_t most_temporaries;
    crl_footprint *subtree; /* below each front */
    int32_t *first_front;   /* of that subtree */
    int32_t *leads_to;      /* the root of the largest subtree that fits and starts at a front */
    int64_t *arena_below;   /* each front, within its block */
    int32_t *depth;         /* within its block */
    crl_block open;
    crl_footprint footprint;
} crl_grouping;

/* Without its children. Its factors may have to start up to 16 values later, to be aligned. */
static crl_footprint crl_own_footprint(const crl_front *front) {
    crl_footprint own = {CRL_SIDES * front->side_step + 16, 0, crl_update_values(front)};
    return own;
}

static int crl_footprint_fits(const crl_grouping *grouping, crl_footprint a, crl_footprint b) {
    int64_t temporaries = a.arena + a.boxes + b.arena + b.boxes;
    return temporaries <= grouping->most_temporaries &&
           a.factors + b.factors + temporaries <= grouping->spreader->chore_values;
}

static int crl_is_in_open_block(const crl_grouping *grouping, int32_t front) {
    return grouping->spreader->site[front].block == grouping->spreader->blocks.count;
}

/* What a front adds to the open block, or else what it needs alone. */
static crl_footprint crl_growth_by(crl_grouping *grouping, int32_t f, int joins) {
    const crl_planner *planner = &grouping->spreader->planner;
    const crl_front *front = &planner->plan->front[f];
    /* What comes from another device is unpacked within the inbox. */
    int copies = grouping->spreader->is_top[f] ? 2 : 1;
    crl_footprint growth = crl_own_footprint(front);
    int64_t own = crl_update_values(front);
    int64_t below = 0;
    for (int32_t c = front->first_child; c < front->first_child + front->children; c++) {
        int32_t child = planner->tree->child[c];
        int64_t values = crl_update_values(&planner->plan->front[child]);
        if (joins && crl_is_in_open_block(grouping, child)) {
            own += values;
            below += grouping->arena_below[child];
            growth.boxes -= values;
        } else {
            growth.boxes += copies * values;
        }
    }
    grouping->arena_below[f] = joins ? CRL_MAX(own, below) : below;
    growth.arena = grouping->arena_below[f] - below;
    return growth;
}

/* Also lays the front out, with strips so narrow that a chore can have two and an inbox. */
static int crl_must_split(crl_grouping *grouping, int32_t f) {
    const crl_spreader *spreader = grouping->spreader;
    const crl_planner *planner = &spreader->planner;
    crl_front *front = &planner->plan->front[f];
    crl_lay_out_front(planner, front, crl_usual_width(planner->target, front), 0);
    crl_footprint alone = crl_growth_by(grouping, f, 0);
    int can_split = crl_size_class(planner, front) == CRL_SMALL_CLASSES && front->pivots > 0;
    if (!spreader->site[f].is_shared &&
        (!can_split || alone.factors + alone.boxes <= spreader->chore_values)) {
        return 0;
    }
    int64_t affordable = spreader->chore_values / (2 * CRL_SIDES * (int64_t)front->height);
    int32_t widest = spreader->site[f].is_shared ? planner->target->block_column_width
                                                 : crl_usual_width(planner->target, front);
    widest = (int32_t)CRL_MIN(widest, affordable / CRL_TILE * CRL_TILE);
    widest = CRL_MAX(widest, (int32_t)CRL_TILE);
    crl_lay_out_front(planner, front, widest, 0);
    return 1;
}

/* Blocks of whole subtrees do not wait for each other, so a block ends before one that it cannot
 * finish. */
static void crl_measure_subtrees(crl_grouping *grouping) {
    const crl_planner *planner = &grouping->spreader->planner;
    crl_footprint nothing = {0, 0, 0};
    for (int32_t f = 0; f < planner->tree->count; f++) {
        const crl_front *front = &planner->plan->front[f];
        crl_footprint whole = crl_own_footprint(front);
        int64_t own = whole.boxes;
        grouping->first_front[f] = f;
        for (int32_t c = front->first_child; c < front->first_child + front->children; c++) {
            int32_t child = planner->tree->child[c];
            whole.factors += grouping->subtree[child].factors;
            whole.arena += grouping->subtree[child].arena;
            own += grouping->subtree[child].boxes;
            grouping->first_front[f] =
                CRL_MIN(grouping->first_front[f], grouping->first_front[child]);
        }
        whole.arena = CRL_MAX(whole.arena, own);
        grouping->subtree[f] = whole;
        grouping->leads_to[f] = -1;
        if (!grouping->spreader->is_top[f] && crl_footprint_fits(grouping, whole, nothing)) {
            grouping->leads_to[grouping->first_front[f]] = f;
        }
    }
}

/* Sorts the open block's part of the sequence into levels, the deepest first. */
static void crl_level_block(crl_grouping *grouping) {
    const crl_spreader *spreader = grouping->spreader;
    crl_plan *plan = spreader->planner.plan;
    crl_block *block = &grouping->open;
    const int32_t *member = spreader->order + block->first;
    for (int32_t i = block->fronts - 1; i >= 0; i--) {
        int32_t parent = spreader->planner.tree->parent[member[i]];
        int is_root = parent < 0 || !crl_is_in_open_block(grouping, parent);
        grouping->depth[member[i]] = is_root ? 0 : grouping->depth[parent] + 1;
        block->levels = CRL_MAX(block->levels, grouping->depth[member[i]] + 1);
    }
    block->first_level = plan->levels;
    plan->levels += block->levels;
    crl_level *roots = &plan->level[plan->levels - 1];
    for (int32_t i = 0; i < block->fronts; i++) {
        (roots - grouping->depth[member[i]])->fronts++;
    }
    int32_t first = block->first;
    for (crl_level *level = &plan->level[block->first_level]; level <= roots; level++) {
        level->first = first;
        first += level->fronts;
        level->fronts = 0;
    }
    for (int32_t i = 0; i < block->fronts; i++) {
        crl_level *level = roots - grouping->depth[member[i]];
        plan->sequence[level->first + level->fronts++] = member[i];
    }
}

/* Only the next level adds a level's update matrices, so levels take turns at the arena's ends. */
static void crl_place_block_updates(const crl_plan *plan, crl_block *block) {
    const crl_level *level = &plan->level[block->first_level];
    int64_t below = 0;
    for (int32_t l = 0; l < block->levels - 1; l++) {
        int64_t values = crl_stack_updates(plan, &level[l], 0);
        block->arena_values = CRL_MAX(block->arena_values, below + values);
        below = values;
    }
    for (int32_t l = 1; l < block->levels - 1; l += 2) {
        int64_t values = crl_stack_updates(plan, &level[l], 0);
        crl_stack_updates(plan, &level[l], block->arena_values - values);
    }
    block->outbox_values = crl_stack_updates(plan, &level[block->levels - 1], 0);
}

/* The next block starts at that place in the order. */
static void crl_close_block(crl_grouping *grouping, int32_t next) {
    crl_spreader *spreader = grouping->spreader;
    if (grouping->open.fronts > 0 && !spreader->failed) {
        crl_level_block(grouping);
        crl_place_block_updates(spreader->planner.plan, &grouping->open);
        *CRL_LIST_ADD(spreader, blocks, crl_block) = grouping->open;
    }
    memset(&grouping->open, 0, sizeof grouping->open);
    memset(&grouping->footprint, 0, sizeof grouping->footprint);
    grouping->open.first = next;
}

static void crl_group_front(crl_grouping *grouping, int32_t place) {
    crl_spreader *spreader = grouping->spreader;
    const crl_planner *planner = &spreader->planner;
    int32_t f = spreader->order[place];
    crl_front *front = &planner->plan->front[f];
    crl_block *block = &grouping->open;
    crl_footprint growth = crl_growth_by(grouping, f, 1);
    int32_t root = grouping->leads_to[f];
    int starts_top =
        place > 0 && spreader->is_top[f] != spreader->is_top[spreader->order[place - 1]];
    if (block->device != spreader->site[f].device || starts_top ||
        !crl_footprint_fits(grouping, grouping->footprint,
                            root >= 0 ? grouping->subtree[root] : growth)) {
        crl_close_block(grouping, place);
        growth = crl_growth_by(grouping, f, 1);
    }
    grouping->footprint.factors += growth.factors;
    grouping->footprint.arena += growth.arena;
    grouping->footprint.boxes += growth.boxes;
    block->device = spreader->site[f].device;
    block->fronts++;
    block->factor_values = crl_lay_out_front(
        planner, front, crl_usual_width(planner->target, front), block->factor_values);
    spreader->site[f].block = (int32_t)spreader->blocks.count;
}

static void crl_group_fronts(crl_grouping *grouping) {
    crl_spreader *spreader = grouping->spreader;
    crl_plan *plan = spreader->planner.plan;
    for (int32_t f = 0; f < plan->fronts; f++) {
        spreader->site[f].block = crl_must_split(grouping, f) ? -1 : INT32_MAX;
    }
    crl_measure_subtrees(grouping);
    plan->levels = 0;
    memset(plan->level, 0, (size_t)plan->fronts * sizeof *plan->level);
    for (int32_t place = 0; place < plan->fronts; place++) {
        if (crl_is_split(spreader, spreader->order[place])) {
            plan->sequence[place] = spreader->order[place];
            crl_close_block(grouping, place + 1);
        } else {
            crl_group_front(grouping, place);
        }
    }
    crl_close_block(grouping, plan->fronts);
    plan->coarse_blocks = (int32_t)spreader->blocks.count;
}

CRL_INTERNAL caracal_status crl_form_blocks(crl_spreader *spreader) {
    const crl_planner *planner = &spreader->planner;
    const crl_memory *mem = planner->mem;
    int32_t fronts = planner->plan->fronts;
    crl_grouping grouping;
    memset(&grouping, 0, sizeof grouping);
    grouping.spreader = spreader;
    /* A footprint counts the roots' updates twice, and the widest levels of all subtrees at once.
     */
    grouping.most_temporaries = 2 * crl_update_budget(planner, spreader->request->devices);
    grouping.subtree = CRL_NEW(mem, crl_footprint, fronts);
    grouping.arena_below = CRL_NEW(mem, int64_t, fronts);
    grouping.first_front = CRL_NEW(mem, int32_t, 3 * (int64_t)fronts);
    spreader->failed |= !grouping.subtree || !grouping.arena_below || !grouping.first_front;
    if (!spreader->failed) {
        grouping.leads_to = grouping.first_front + fronts;
        grouping.depth = grouping.leads_to + fronts;
        crl_group_fronts(&grouping);
    }
    crl_free(mem, grouping.subtree);
    crl_free(mem, grouping.arena_below);
    crl_free(mem, grouping.first_front);
    return spreader->failed ? CARACAL_OUT_OF_MEMORY : CARACAL_OK;
}
