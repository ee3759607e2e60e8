/* Running the passes. */
#include "passes.h"

CRL_INTERNAL crl_planner crl_planner_of(crl_pool *pool, const crl_tree *tree,
                                        const crl_target *target, crl_plan *plan) {
    crl_planner planner = {pool, tree, target, plan, 0, NULL, NULL};
    for (int size_class = 0; size_class < CRL_SMALL_CLASSES; size_class++) {
        int order = CRL_SMALL_ORDER(size_class);
        if (crl_small_front_bytes(order, target->value_bytes) <= target->shared_bytes) {
            planner.largest_small = order;
        }
    }
    return planner;
}

/* Larger coarse blocks have fewer levels in all, whose panels a GPU waits for one after another.
 * How much of their update matrices fits into the room of later factors shows only once they are
 * placed. So this starts with several times the budget, and comes down until the store keeps to
 * the budget itself. */
static void crl_fit_levels(const crl_planner *planner, int64_t small_end) {
    const crl_plan *plan = planner->plan;
    int64_t *subtree = CRL_RAW_TEMPORARY(planner->pool, int64_t, plan->fronts);
    crl_needs needs = crl_measure_needs(planner, subtree);
    int64_t budget = crl_update_budget(planner, 1);
    int64_t tried = planner->target->multiprocessors > 1 ? 8 * budget : budget;
    crl_pool for_one_try = {planner->pool->mem, NULL, planner->pool->failed};
    crl_planner trier = *planner;
    trier.pool = &for_one_try;
    for (int fits = 0; !fits && !for_one_try.failed; tried = CRL_MAX(tried / 3 * 2, budget)) {
        crl_form_levels_for(&trier, &needs, tried);
        if (!for_one_try.failed) {
            crl_order_factors(&trier, small_end);
            int64_t most_values = tried == budget ? INT64_MAX : plan->factor_values + budget;
            fits = crl_place_updates_within(&trier, needs.own, most_values);
        }
        planner->pool->failed = crl_empty_pool(&for_one_try) != CARACAL_OK;
    }
}

/* What can run side by side once the fronts have their shapes. The longest jobs go first. */
enum { CRL_JOB_OF_LAUNCHES, CRL_JOB_OF_SWEEPS, CRL_FIRST_JOB_OF_PIECES };

typedef struct crl_planning_jobs {
    crl_planner planner;
    int64_t small_end; /* of the small fronts' factors */
    int32_t first_slot[CRL_FRONT_PIECES];
    int32_t first_cut[CRL_FRONT_PIECES];
    caracal_status status[CRL_FIRST_JOB_OF_PIECES];
} crl_planning_jobs;

static void crl_plan_launches(const crl_planner *planner, int64_t small_end) {
    crl_fit_levels(planner, small_end);
    if (crl_empty_pool(planner->pool) == CARACAL_OK) {
        crl_list_launches(planner);
    }
    if (crl_empty_pool(planner->pool) == CARACAL_OK) {
        crl_assign_streams(planner);
    }
}

static void crl_run_planning_job(void *context, int64_t index, int worker) {
    crl_planning_jobs *jobs = (crl_planning_jobs *)context;
    (void)worker;
    if (index >= CRL_FIRST_JOB_OF_PIECES) {
        /* The second pass finds the children's positions in the cache. */
        int piece = (int)index - CRL_FIRST_JOB_OF_PIECES;
        crl_assign_slots(&jobs->planner, piece, jobs->first_slot[piece]);
        crl_shape_children(&jobs->planner, piece, jobs->first_cut[piece]);
        return;
    }
    crl_pool own_pool = {jobs->planner.pool->mem, NULL, 0};
    crl_planner planner = jobs->planner;
    planner.pool = &own_pool;
    if (index == CRL_JOB_OF_LAUNCHES) {
        crl_plan_launches(&planner, jobs->small_end);
    } else {
        crl_divide_sweeps(&planner);
    }
    jobs->status[index] = crl_empty_pool(&own_pool);
}

CRL_INTERNAL caracal_status crl_make_plan(const crl_memory *mem, const crl_tree *tree,
                                          const crl_target *target, crl_plan *plan) {
    crl_pool pool = {mem, NULL, 0};
    crl_planning_jobs jobs;
    jobs.planner = crl_planner_of(&pool, tree, target, plan);
    memset(plan, 0, sizeof *plan);
    plan->symmetry = target->symmetry;
    jobs.small_end = crl_lay_out_small_factors(&jobs.planner);
    crl_start_slots(&jobs.planner, jobs.first_slot);
    crl_start_children(&jobs.planner, jobs.first_cut);
    CRL_TRY(crl_empty_pool(&pool));
    crl_parallel_for(crl_threads_for_rows(&jobs.planner),
                     (int)CRL_FIRST_JOB_OF_PIECES + CRL_FRONT_PIECES, crl_run_planning_job, &jobs);
    CRL_TRY(jobs.status[CRL_JOB_OF_LAUNCHES]);
    CRL_TRY(jobs.status[CRL_JOB_OF_SWEEPS]);
    crl_locate_children(&jobs.planner);
    crl_list_blocks(&jobs.planner);
    return crl_empty_pool(&pool);
}

#define CRL_MAP(type, field, count)                                                                \
    (mapped.field = (type *)map(context, plan->field, count, sizeof(type)))

CRL_INTERNAL crl_plan crl_map_plan(const crl_plan *plan, int32_t n, crl_array_map *map,
                                   void *context) {
    const crl_sweeps *sweeps = &plan->sweeps;
    int shares_fronts = sweeps->front == plan->front;
    crl_plan mapped = *plan;
    mapped.level = NULL;
    mapped.launch = NULL;
    mapped.wait = NULL;
    mapped.sweeps.front = CRL_MAP(crl_front, front, plan->fronts);
    if (!shares_fronts) {
        CRL_MAP(crl_front, sweeps.front, sweeps->fronts);
    }
    CRL_MAP(crl_child, child, plan->children);
    CRL_MAP(int32_t, cut, plan->cuts);
    CRL_MAP(int32_t, sequence, plan->fronts);
    CRL_MAP(crl_panel_task, panel_task, plan->panel_tasks);
    CRL_MAP(crl_update_task, update_task, plan->update_tasks);
    CRL_MAP(int32_t, task_of_block, plan->blocks);
    CRL_MAP(crl_grove, sweeps.grove, sweeps->groves);
    CRL_MAP(crl_grove_step, sweeps.step, sweeps->steps);
    CRL_MAP(uint8_t, sweeps.local_row, sweeps->local_rows);
    for (int i = 0; i < CRL_SWEEP_LISTS; i++) {
        CRL_MAP(crl_sweep_task, sweeps.list[i].task, sweeps->list[i].tasks);
    }
    CRL_MAP(int32_t, sweeps.slot_of_row, sweeps->slots);
    CRL_MAP(int32_t, sweeps.first_slot, (int64_t)n + sweeps->slots + 1);
    CRL_MAP(int32_t, sweeps.sent_slot, sweeps->sent_slots);
    return mapped;
}

static void *crl_free_array(void *mem, void *array, int64_t count, size_t size) {
    (void)count;
    (void)size;
    crl_free((const crl_memory *)mem, array);
    return NULL;
}

CRL_INTERNAL void crl_plan_free(const crl_memory *mem, crl_plan *plan) {
    crl_map_plan(plan, 0, crl_free_array, (void *)mem);
    crl_free(mem, plan->level);
    crl_free(mem, plan->launch);
    crl_free(mem, plan->wait);
    memset(plan, 0, sizeof *plan);
}
