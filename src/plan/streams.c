/* List scheduling by critical path (Adam, Chandy and Dickson, 1974): the launch with the most time
 * after it goes first, on the stream of its urgency where it can start soonest. */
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
    int32_t
        *ended; /* for each launch, the last on each stream that is sure to end before it does */
    int32_t last[CRL_STREAMS];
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
    return scheduler->last[stream] < 0 ? 0 : scheduler->end_time[scheduler->last[stream]];
}

/* Best is a stream whose last launch must end first anyway, since its order then costs nothing. */
static int crl_pick_stream(const crl_scheduler *scheduler, int urgency, const int32_t *ended) {
    int first = urgency * CRL_STREAMS_PER_URGENCY;
    int soonest = first;
    for (int stream = first; stream < first + CRL_STREAMS_PER_URGENCY; stream++) {
        if (ended[stream] == scheduler->last[stream]) {
            return stream;
        }
        if (crl_stream_free_at(scheduler, stream) < crl_stream_free_at(scheduler, soonest)) {
            soonest = stream;
        }
    }
    return soonest;
}

static void crl_learn_ended(const crl_scheduler *scheduler, int32_t launch, int32_t *ended) {
    for (int stream = 0; stream < CRL_STREAMS && launch >= 0; stream++) {
        ended[stream] =
            CRL_MAX(ended[stream], scheduler->ended[(int64_t)launch * CRL_STREAMS + stream]);
    }
}

/* Whether the end of another launch in `ended` implies the end of this stream's. */
static int crl_is_implied(const crl_scheduler *scheduler, const int32_t *ended, int stream) {
    for (int other = 0; other < CRL_STREAMS; other++) {
        if (other != stream && ended[other] >= 0 &&
            scheduler->ended[(int64_t)ended[other] * CRL_STREAMS + stream] >= ended[stream]) {
            return 1;
        }
    }
    return 0;
}

static void crl_schedule_launch(crl_scheduler *scheduler, int32_t old_index, int32_t index) {
    const crl_launch *old = &scheduler->plan->launch[old_index];
    crl_launch *launch = &scheduler->launch[index];
    int32_t *ended = scheduler->ended + (int64_t)index * CRL_STREAMS;
    crl_fill(ended, CRL_STREAMS, -1);
    for (int32_t w = 0; w < old->waits; w++) {
        crl_learn_ended(scheduler, scheduler->new_index[scheduler->plan->wait[old->first_wait + w]],
                        ended);
    }
    *launch = *old;
    launch->stream = crl_pick_stream(scheduler, old->urgency, ended);
    launch->is_awaited = 0;
    launch->first_wait = scheduler->waits;
    crl_learn_ended(scheduler, scheduler->last[launch->stream], ended);

    double start = 0;
    for (int stream = 0; stream < CRL_STREAMS; stream++) {
        if (ended[stream] < 0) {
            continue;
        }
        start = CRL_MAX(start, scheduler->end_time[ended[stream]]);
        if (stream != launch->stream && !crl_is_implied(scheduler, ended, stream)) {
            scheduler->wait[scheduler->waits++] = ended[stream];
            scheduler->launch[ended[stream]].is_awaited = 1;
        }
    }
    launch->waits = scheduler->waits - launch->first_wait;
    ended[launch->stream] = index;
    scheduler->last[launch->stream] = index;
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
    scheduler.ended = CRL_NEW(mem, int32_t, plan->launches * CRL_STREAMS);
    crl_fill(scheduler.last, CRL_STREAMS, -1);
    int has_room = ranked && scheduler.launch && scheduler.wait && scheduler.new_index &&
                   scheduler.end_time && scheduler.ended;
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
    crl_free(mem, scheduler.ended);
    return has_room ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}
