/* Placing the update matrices. Those of a level lie together, from that level until the level that
 * adds them. All lifetimes are known, so the largest go first, each in the lowest free gap. */
#include "passes.h"

typedef struct crl_span {
    int64_t offset; /* first, so that crl_compare_int64 sorts by it */
    int64_t values;
    int32_t first_level;
    int32_t last_level;
} crl_span;

typedef struct crl_arena {
    crl_span *span;  /* [levels] */
    crl_span *rival; /* [levels] the placed spans that are alive with the one in hand */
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

static void crl_measure_spans(const crl_planner *planner, int32_t *level_of, crl_arena *arena) {
    const crl_plan *plan = planner->plan;
    for (int32_t l = plan->levels - 1; l >= 0; l--) {
        crl_span *span = &arena->span[l];
        span->first_level = l;
        span->last_level = l;
        for (int32_t i = 0; i < plan->level[l].fronts; i++) {
            int32_t front = plan->sequence[plan->level[l].first + i];
            int32_t parent = planner->tree->parent[front];
            level_of[front] = l;
            span->values += crl_update_values(&plan->front[front]);
            span->last_level = CRL_MAX(span->last_level, parent < 0 ? l : level_of[parent]);
        }
        for (int32_t during = l; during <= span->last_level; during++) {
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

CRL_INTERNAL int64_t crl_stack_updates(const crl_plan *plan, const crl_level *level,
                                       int64_t offset) {
    int64_t values = 0;
    for (int32_t i = 0; i < level->fronts; i++) {
        crl_front *front = &plan->front[plan->sequence[level->first + i]];
        front->update = offset + values;
        values += crl_update_values(front);
    }
    return values;
}

static void crl_share_out_span(crl_plan *plan, const crl_span *span) {
    int64_t offset = plan->factor_values + span->offset;
    int64_t end = offset + crl_stack_updates(plan, &plan->level[span->first_level], offset);
    plan->store_values = CRL_MAX(plan->store_values, end);
}

CRL_INTERNAL caracal_status crl_place_updates(crl_planner *planner) {
    const crl_memory *mem = planner->mem;
    crl_plan *plan = planner->plan;
    crl_arena arena;
    int32_t *level_of = CRL_NEW(mem, int32_t, plan->fronts);
    arena.span = CRL_NEW_ZEROED(mem, crl_span, plan->levels);
    arena.rival = CRL_NEW(mem, crl_span, plan->levels);
    arena.first_alive = CRL_NEW_ZEROED(mem, int64_t, plan->levels + 1);
    arena.end_alive = CRL_NEW(mem, int64_t, plan->levels);
    arena.alive = NULL;
    if (level_of && arena.span && arena.rival && arena.first_alive && arena.end_alive) {
        crl_measure_spans(planner, level_of, &arena);
        arena.alive = CRL_NEW(mem, int32_t, arena.first_alive[plan->levels]);
    }
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    if (arena.alive) {
        qsort(arena.span, (size_t)plan->levels, sizeof *arena.span, crl_larger_span_first);
        for (int32_t i = 0; i < plan->levels; i++) {
            crl_place_span(&arena, i);
            crl_share_out_span(plan, &arena.span[i]);
        }
        status = CARACAL_OK;
    }
    crl_free(mem, level_of);
    crl_free(mem, arena.span);
    crl_free(mem, arena.rival);
    crl_free(mem, arena.first_alive);
    crl_free(mem, arena.end_alive);
    crl_free(mem, arena.alive);
    return status;
}
