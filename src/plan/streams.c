/* List scheduling by critical path (Adam, Chandy and Dickson, 1974): the launch with the most time
 * after it goes first, on the stream of its urgency where it can start soonest. */
#include "clocks.h"
#include "passes.h"

typedef struct crl_timed_launch {
    double time_to_end; /* along the longest chain of launches that starts with it */
    int32_t index;
} crl_timed_launch;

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

static int crl_more_time_to_end_first(const void *a, const void *b) {
    const crl_timed_launch *left = (const crl_timed_launch *)a;
    const crl_timed_launch *right = (const crl_timed_launch *)b;
    if (left->time_to_end != right->time_to_end) {
        return left->time_to_end > right->time_to_end ? -1 : 1;
    }
    return left->index - right->index;
}

/* A launch has more time to the end than any that waits for it, so this order is a legal one. */
static void crl_rank_launches(const crl_plan *plan, crl_timed_launch *ranked) {
    for (int32_t l = (int32_t)plan->launches - 1; l >= 0; l--) {
        const crl_launch *launch = &plan->launch[l];
        ranked[l].index = l;
        ranked[l].time_to_end += crl_launch_microseconds(launch);
        for (int32_t w = 0; w < launch->waits; w++) {
            crl_timed_launch *earlier = &ranked[plan->wait[launch->first_wait + w]];
            earlier->time_to_end = CRL_MAX(earlier->time_to_end, ranked[l].time_to_end);
        }
    }
    qsort(ranked, (size_t)plan->launches, sizeof *ranked, crl_more_time_to_end_first);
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

CRL_INTERNAL caracal_status crl_assign_streams(crl_planner *planner) {
    const crl_memory *mem = planner->mem;
    crl_plan *plan = planner->plan;
    crl_scheduler scheduler;
    crl_timed_launch *ranked = CRL_NEW_ZEROED(mem, crl_timed_launch, plan->launches);
    scheduler.plan = plan;
    scheduler.launch = CRL_NEW(mem, crl_launch, plan->launches);
    scheduler.wait = CRL_NEW(mem, int32_t, plan->waits);
    scheduler.waits = 0;
    scheduler.new_index = CRL_NEW(mem, int32_t, plan->launches);
    scheduler.end_time = CRL_NEW(mem, double, plan->launches);
    int has_room = crl_open_clocks(mem, CRL_STREAMS, plan->launches, &scheduler.clocks) && ranked &&
                   scheduler.launch && scheduler.wait && scheduler.new_index && scheduler.end_time;
    if (has_room) {
        crl_rank_launches(plan, ranked);
        for (int32_t l = 0; l < plan->launches; l++) {
            crl_schedule_launch(&scheduler, ranked[l].index, l);
        }
    }
    crl_free(mem, plan->launch);
    crl_free(mem, plan->wait);
    plan->launch = scheduler.launch;
    plan->wait = scheduler.wait;
    plan->waits = scheduler.waits;
    crl_free(mem, ranked);
    crl_free(mem, scheduler.new_index);
    crl_free(mem, scheduler.end_time);
    crl_close_clocks(mem, &scheduler.clocks);
    return has_room ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}
