/* Placing the update matrices. Those of a level lie together, from that level until the level that
 * adds them. All lifetimes are known, so levels are placed by first fit: each in the lowest gap
 * that is free for all of its life, and above the factors that are written by its end. */
#include "passes.h"

typedef struct crl_span {
    int64_t offset; /* first, so that crl_compare_int64 sorts by it */
    int64_t values;
    int32_t first_level;
    int32_t last_level;
} crl_span;

typedef struct crl_arena {
    crl_span *span;  /* [levels] */
    crl_span *rival; /* [levels] the placed spans that are alive with the one being placed */
    /* The placed spans alive at each level, in alive[first_alive[level] .. end_alive[level]). */
    int64_t *first_alive;
    int64_t *end_alive;
    int32_t *alive;
} crl_arena;

static int crl_larger_span_first(const void *a, const void *b) {
    const crl_span *left = (const crl_span *)a;
    const crl_span *right = (const crl_span *)b;
    int by_size = crl_compare_int64(&right->values, &left->values);
    return by_size != 0 ? by_size : left->first_level - right->first_level;
}

/* Where each level is added by the next, as in a spread plan's blocks, this order is optimal: no
 * level ends higher than it and one neighbour take together. */
static int crl_even_level_first(const void *a, const void *b) {
    return ((const crl_span *)a)->first_level % 2 - ((const crl_span *)b)->first_level % 2;
}

static void crl_measure_spans(const crl_planner *planner, const int64_t *values, int32_t *level_of,
                              crl_arena *arena) {
    const crl_plan *plan = planner->plan;
    for (int32_t l = plan->levels - 1; l >= 0; l--) {
        const int32_t *fronts = plan->sequence + plan->level[l].first;
        crl_span measured = {0, 0, l, l};
        for (int32_t i = 0; i < plan->level[l].fronts; i++) {
            int32_t parent = planner->tree->parent[fronts[i]];
            level_of[fronts[i]] = l;
            if (parent >= 0 && !crl_is_block_root(planner, fronts[i])) {
                measured.values += values[fronts[i]];
                measured.last_level = CRL_MAX(measured.last_level, level_of[parent]);
            }
        }
        measured.offset = plan->level[measured.last_level].factors_end;
        arena->span[l] = measured;
        for (int32_t during = l; during <= measured.last_level; during++) {
            arena->first_alive[during + 1]++;
        }
    }
    for (int32_t l = 0; l < plan->levels; l++) {
        arena->end_alive[l] = arena->first_alive[l];
        arena->first_alive[l + 1] += arena->first_alive[l];
    }
}

static void crl_place_span(crl_arena *arena, int32_t index) {
    crl_span *span = &arena->span[index];
    size_t rivals = 0;
    for (int32_t l = span->first_level; l <= span->last_level; l++) {
        for (int64_t a = arena->first_alive[l]; a < arena->end_alive[l]; a++) {
            const crl_span *other = &arena->span[arena->alive[a]];
            if (l == CRL_MAX(other->first_level, span->first_level)) { /* where they first meet */
                arena->rival[rivals++] = *other;
            }
        }
        arena->alive[arena->end_alive[l]++] = index;
    }
    qsort(arena->rival, rivals, sizeof *arena->rival, crl_compare_int64);
    for (size_t r = 0; r < rivals && span->offset + span->values > arena->rival[r].offset; r++) {
        span->offset = CRL_MAX(span->offset, arena->rival[r].offset + arena->rival[r].values);
    }
}

/* Puts a level's update matrices one after another. */
static void crl_stack_updates(const crl_plan *plan, const int64_t *values, const crl_span *span) {
    const crl_level *level = &plan->level[span->first_level];
    int64_t offset = span->offset;
    for (int32_t i = level->first; i < level->first + level->fronts; i++) {
        plan->front[plan->sequence[i]].update = offset;
        offset += values[plan->sequence[i]];
    }
}

CRL_INTERNAL int crl_place_updates_within(const crl_planner *planner, const int64_t *values,
                                          int64_t most_values) {
    crl_pool *pool = planner->pool;
    crl_plan *plan = planner->plan;
    crl_arena arena;
    int32_t *level_of = CRL_RAW_TEMPORARY(pool, int32_t, plan->fronts);
    arena.span = CRL_TEMPORARY(pool, crl_span, plan->levels);
    arena.rival = CRL_TEMPORARY(pool, crl_span, plan->levels);
    arena.first_alive = CRL_TEMPORARY(pool, int64_t, plan->levels + 1);
    arena.end_alive = CRL_TEMPORARY(pool, int64_t, plan->levels);
    if (pool->failed) {
        return 0;
    }
    crl_measure_spans(planner, values, level_of, &arena);
    qsort(arena.span, (size_t)plan->levels, sizeof *arena.span,
          planner->block_of ? crl_even_level_first : crl_larger_span_first);
    arena.alive = CRL_TEMPORARY(pool, int32_t, arena.first_alive[plan->levels]);
    if (!arena.alive) {
        return 0;
    }
    plan->store_values = planner->block_of ? 0 : plan->factor_values;
    for (int32_t i = 0; i < plan->levels; i++) {
        crl_place_span(&arena, i);
        plan->store_values =
            CRL_MAX(plan->store_values, arena.span[i].offset + arena.span[i].values);
        if (plan->store_values > most_values) {
            return 0;
        }
    }
    for (int32_t i = 0; i < plan->levels; i++) {
        crl_stack_updates(plan, values, &arena.span[i]);
    }
    return 1;
}

CRL_INTERNAL void crl_place_updates(const crl_planner *planner) {
    crl_place_updates_within(planner, crl_list_update_values(planner), INT64_MAX);
}
