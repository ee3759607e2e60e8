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

CRL_INTERNAL caracal_status crl_make_plan(const crl_memory *mem, const crl_tree *tree,
                                          const crl_target *target, crl_plan *plan) {
    static void (*const passes[])(const crl_planner *) = {
        crl_lay_out_factors, crl_form_levels,    crl_place_updates, crl_describe_children,
        crl_list_launches,   crl_assign_streams, crl_plan_sweeps};
    crl_pool pool = {mem, NULL, 0};
    crl_planner planner = crl_planner_of(&pool, tree, target, plan);
    memset(plan, 0, sizeof *plan);
    for (int i = 0; i < CRL_COUNT_OF(passes); i++) {
        passes[i](&planner);
        CRL_TRY(crl_empty_pool(&pool));
    }
    return CARACAL_OK;
}

CRL_INTERNAL void crl_plan_free(const crl_memory *mem, crl_plan *plan) {
    if (plan->sweeps.front != plan->front) {
        crl_free(mem, plan->sweeps.front);
    }
    crl_free(mem, plan->front);
    crl_free(mem, plan->child);
    crl_free(mem, plan->cut);
    crl_free(mem, plan->level);
    crl_free(mem, plan->sequence);
    crl_free(mem, plan->panel_task);
    crl_free(mem, plan->update_task);
    crl_free(mem, plan->task_of_block);
    crl_free(mem, plan->launch);
    crl_free(mem, plan->wait);
    crl_free(mem, plan->sweeps.subtree);
    crl_free(mem, plan->sweeps.step);
    crl_free(mem, plan->sweeps.local_row);
    for (int i = 0; i < CRL_SWEEP_LISTS; i++) {
        crl_free(mem, plan->sweeps.list[i].task);
    }
    crl_free(mem, plan->sweeps.slot_of_row);
    crl_free(mem, plan->sweeps.first_slot);
    crl_free(mem, plan->sweeps.sent_slot);
    memset(plan, 0, sizeof *plan);
}
