#include "front_plan.h"

#include <stdbool.h>

#include "../src/plan/passes.h"

/* A subtree's room for update matrices, in two arenas: for fronts of even and of odd depth. */
typedef struct region {
    int64_t values[2];
    int64_t next[2]; /* the start of what has not yet been given to a child */
    int parity;      /* of the depth of the subtree's root */
} region;

static void measure_regions(const crl_planner *planner, region *regions) {
    const crl_tree *tree = planner->tree;
    for (int32_t f = tree->count - 1; f >= 0; f--) {
        regions[f].parity = tree->parent[f] >= 0 && !regions[tree->parent[f]].parity;
    }
    for (int32_t f = 0; f < tree->count; f++) {
        region *own = &regions[f];
        region *outer = &regions[tree->parent[f] < 0 ? tree->count : tree->parent[f]];
        int64_t update = crl_update_values(&planner->plan->front[f]);
        own->values[own->parity] = CRL_MAX(own->values[own->parity], update);
        outer->values[0] += own->values[0];
        outer->values[1] += own->values[1];
    }
}

/* Siblings' regions lie side by side in their parent's. So an update matrix overwrites only those
 * of descendants from the grandchildren down, which were added before the children ended. */
static void place_updates(const crl_planner *planner) {
    const crl_tree *tree = planner->tree;
    crl_plan *plan = planner->plan;
    region *regions = CRL_TEMPORARY(planner->pool, region, tree->count + 1);
    if (!regions) {
        return;
    }
    measure_regions(planner, regions);
    region *forest = &regions[tree->count];
    forest->next[0] = plan->factor_values;
    forest->next[1] = forest->next[0] + forest->values[0];
    plan->store_values = forest->next[1] + forest->values[1];
    for (int32_t f = tree->count - 1; f >= 0; f--) {
        region *own = &regions[f];
        region *outer = tree->parent[f] < 0 ? forest : &regions[tree->parent[f]];
        for (int arena = 0; arena < 2; arena++) {
            own->next[arena] = outer->next[arena];
            outer->next[arena] += own->values[arena];
        }
        plan->front[f].update = own->next[own->parity];
    }
}

static void give_each_front_a_level(const crl_planner *planner) {
    crl_plan *plan = planner->plan;
    plan->levels = plan->fronts;
    plan->level = CRL_LASTING(planner->pool, crl_level, plan->fronts);
    plan->sequence = CRL_LASTING(planner->pool, int32_t, plan->fronts);
    for (int32_t f = 0; plan->sequence && f < plan->fronts; f++) {
        plan->level[f] = (crl_level){.first = f, .fronts = 1};
        plan->sequence[f] = f;
    }
}

/* The scheduler keeps the order, so the executor needs no events. */
static void drop_waits(crl_plan *plan) {
    int32_t gemms = 0;
    for (int64_t l = 0; l < plan->launches; l++) {
        crl_launch *launch = &plan->launch[l];
        launch->waits = 0;
        launch->is_awaited = 0;
        launch->stream = launch->kind == CRL_LAUNCH_GEMM ? gemms++ % CRL_STREAMS : 0;
    }
}

/* The factors lie where they did, so the sweeps stay as they are. */
static caracal_status plan_by_fronts(caracal_solver *s) {
    crl_plan *plan = &s->factors.plan;
    crl_plan old = *plan;
    *plan = (crl_plan){.sweeps = old.sweeps};
    old.sweeps = (crl_sweeps){0};
    old.front = NULL; /* which the sweeps keep */
    crl_plan_free(&s->context.mem, &old);

    crl_target target = crl_target_of(&s->context.device, s->factors.shard.resident.structure.type);
    void (*const passes[])(const crl_planner *) = {crl_lay_out_factors, give_each_front_a_level,
                                                   place_updates,       crl_describe_children,
                                                   crl_list_launches,   crl_list_blocks};
    crl_pool pool = {.mem = &s->context.mem};
    crl_planner planner = crl_planner_of(&pool, &s->factors.symbolic->analysis.tree, &target, plan);
    for (int i = 0; i < CRL_COUNT_OF(passes); i++) {
        passes[i](&planner);
        CRL_TRY(crl_empty_pool(&pool));
    }
    drop_waits(plan);
    return CARACAL_OK;
}

/* A copy in the executor's memory, or NULL. */
static void *upload(caracal_solver *s, const void *array, int64_t count, size_t size) {
    size_t bytes = (size_t)count * size;
    void *copy = crl_hold_buffer(&s->context, bytes);
    return copy && (bytes == 0 || crl_memcpy(&s->context, copy, array, bytes) == CARACAL_OK) ? copy
                                                                                             : NULL;
}

static bool upload_plan(caracal_solver *s) {
    const crl_plan *plan = &s->factors.plan;
    crl_plan *to = &s->factors.shard.resident.structure.plan;
    crl_sweeps sweeps = to->sweeps;
    *to = *plan;
    to->sweeps = sweeps;
    to->front = upload(s, plan->front, plan->fronts, sizeof *plan->front);
    to->child = upload(s, plan->child, plan->fronts, sizeof *plan->child);
    to->cut = upload(s, plan->cut, plan->cuts, sizeof *plan->cut);
    to->sequence = upload(s, plan->sequence, plan->fronts, sizeof *plan->sequence);
    to->panel_task = upload(s, plan->panel_task, plan->panel_tasks, sizeof *plan->panel_task);
    to->update_task = upload(s, plan->update_task, plan->update_tasks, sizeof *plan->update_task);
    to->task_of_block = upload(s, plan->task_of_block, plan->blocks, sizeof *plan->task_of_block);
    return to->front && to->child && to->cut && to->sequence && to->panel_task && to->update_task &&
           to->task_of_block;
}

caracal_status front_plan_install(caracal_solver *s) {
    const crl_executor *executor = s->context.executor;
    void *context = s->context.executor_state;
    const crl_plan *plan = &s->factors.plan;
    crl_resident *resident = &s->factors.shard.resident;
    executor->unprepare(context);
    CRL_TRY(plan_by_fronts(s));
    resident->values.store = crl_hold_buffer(
        &s->context, (size_t)plan->store_values * crl_value_bytes(resident->structure.type));
    void *workspace = crl_hold_buffer(
        &s->context, executor->workspace_bytes(context, plan, resident->structure.type));
    if (!resident->values.store || !workspace || !upload_plan(s)) {
        return CARACAL_OUT_OF_MEMORY;
    }
    return executor->prepare(context, plan, resident, workspace, &s->context.message);
}
