/* List scheduling of a plain plan. Launches are taken by falling priority, and each goes on the
 * stream of its urgency where it can start soonest. */
#include "clocks.h"
#include "passes.h"
#include "priorities.h"

typedef struct crl_scheduler {
    const crl_plan *plan;
    crl_launch *launch; /* the new lists */
    int32_t *wait;
    int32_t waits;
    int32_t *new_index;
    double *end_time; /* this and the next go by new index */
    crl_clocks clocks;
} crl_scheduler;

/* Rough rates of a current GPU. Only the order that they give to launches matters. */
static double crl_launch_microseconds(const crl_launch *launch) {
    return 5 + launch->flops / 4e7 + launch->values_moved / 3e5;
}

static double crl_stream_free_at(const crl_scheduler *scheduler, int stream) {
    int32_t last = scheduler->clocks.last[stream];
    return last < 0 ? 0 : scheduler->end_time[last];
}

/* Best is a stream whose last launch must end first anyway, since its order then costs nothing. */
static int crl_pick_stream(const crl_scheduler *scheduler, int urgency) {
    int first = urgency * CRL_STREAMS_PER_URGENCY;
    int soonest = first;
    for (int stream = first; stream < first + CRL_STREAMS_PER_URGENCY; stream++) {
        if (crl_clocks_follow_lane(&scheduler->clocks, stream)) {
            return stream;
        }
        if (crl_stream_free_at(scheduler, stream) < crl_stream_free_at(scheduler, soonest)) {
            soonest = stream;
        }
    }
    return soonest;
}

static void crl_schedule_launch(crl_scheduler *scheduler, int32_t old_index, int32_t index) {
    const crl_launch *old = &scheduler->plan->launch[old_index];
    const int32_t *old_wait = scheduler->plan->wait;
    for (int32_t w = old->first_wait; w < old->first_wait + old->waits; w++) {
        crl_clocks_need(&scheduler->clocks, scheduler->new_index[old_wait[w]]);
    }
    crl_launch *launch = &scheduler->launch[index];
    *launch = *old;
    launch->stream = crl_pick_stream(scheduler, old->urgency);
    launch->is_awaited = 0;
    launch->first_wait = scheduler->waits;

    int32_t *wait = scheduler->wait + scheduler->waits;
    double start = crl_stream_free_at(scheduler, launch->stream);
    launch->waits = crl_clocks_add(&scheduler->clocks, launch->stream, wait);
    for (int32_t w = 0; w < launch->waits; w++) {
        start = CRL_MAX(start, scheduler->end_time[wait[w]]);
        scheduler->launch[wait[w]].is_awaited = 1;
    }
    scheduler->waits += launch->waits;
    scheduler->new_index[old_index] = index;
    scheduler->end_time[index] = start + crl_launch_microseconds(launch);
}

CRL_INTERNAL void crl_assign_streams(const crl_planner *planner) {
    crl_pool *pool = planner->pool;
    crl_plan *plan = planner->plan;
    crl_scheduler scheduler;
    crl_priority *priority = CRL_TEMPORARY(pool, crl_priority, plan->launches);
    scheduler.plan = plan;
    scheduler.launch = CRL_LASTING(pool, crl_launch, plan->launches);
    scheduler.wait = CRL_LASTING(pool, int32_t, plan->waits);
    scheduler.waits = 0;
    scheduler.new_index = CRL_TEMPORARY(pool, int32_t, plan->launches);
    scheduler.end_time = CRL_TEMPORARY(pool, double, plan->launches);
    scheduler.clocks = crl_new_clocks(pool, CRL_STREAMS, plan->launches);
    int32_t queue = -1;
    for (int32_t l = (int32_t)plan->launches - 1; l >= 0 && !pool->failed; l--) {
        const crl_launch *launch = &plan->launch[l];
        crl_rank_node(priority, l, crl_launch_microseconds(launch), plan->wait, launch->first_wait,
                      launch->waits);
        crl_enqueue(priority, &queue, l);
    }
    /* A launch has a higher priority than any that waits for it, so this order is a legal one. */
    for (int32_t l = 0; queue >= 0; l++) {
        crl_schedule_launch(&scheduler, crl_dequeue(priority, &queue), l);
    }
    crl_free(pool->mem, plan->launch);
    crl_free(pool->mem, plan->wait);
    plan->launch = scheduler.launch;
    plan->wait = scheduler.wait;
    plan->waits = scheduler.waits;
}
