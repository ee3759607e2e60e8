/* A plain plan's launches are the steps of a schedule on one device. */
#include "passes.h"
#include "schedule.h"

/* Rough rates of a current GPU. Only the order that they give to launches matters. */
static double crl_launch_microseconds(const crl_launch *launch) {
    return 5 + launch->flops / 4e7 + launch->values_moved / 3e5;
}

CRL_INTERNAL void crl_assign_streams(const crl_planner *planner) {
    crl_pool *pool = planner->pool;
    crl_plan *plan = planner->plan;
    crl_schedule dag = {1, CRL_TEMPORARY(pool, crl_step, plan->launches), plan->launches,
                        plan->wait, plan->waits};
    crl_schedule schedule = {0, NULL, 0, NULL, 0};
    double *duration = CRL_TEMPORARY(pool, double, plan->launches);
    crl_launch *sorted = CRL_LASTING(pool, crl_launch, plan->launches);
    for (int32_t l = 0; sorted && l < plan->launches; l++) {
        dag.step[l].first_wait = plan->launch[l].first_wait;
        dag.step[l].waits = plan->launch[l].waits;
        duration[l] = crl_launch_microseconds(&plan->launch[l]);
    }
    crl_scheduler *scheduler = crl_new_scheduler(pool, &dag, duration, 0, &schedule);
    /* A launch has a higher priority than any that waits for it, so all can queue at once. */
    int32_t queue = -1;
    for (int32_t l = 0; scheduler && l < plan->launches; l++) {
        crl_enqueue(scheduler, &queue, l);
    }
    while (queue >= 0) {
        sorted[schedule.steps] = plan->launch[queue];
        crl_issue_first(scheduler, &queue, crl_streams_for(plan->launch[queue].urgency));
    }
    for (int64_t l = 0; l < schedule.steps; l++) {
        sorted[l].stream = schedule.step[l].stream;
        sorted[l].first_wait = schedule.step[l].first_wait;
        sorted[l].waits = schedule.step[l].waits;
        sorted[l].is_awaited = schedule.step[l].is_awaited;
    }
    crl_free(pool->mem, schedule.step);
    crl_free(pool->mem, plan->launch);
    crl_free(pool->mem, plan->wait);
    plan->launch = sorted;
    plan->wait = schedule.wait;
    plan->waits = schedule.waits;
}
