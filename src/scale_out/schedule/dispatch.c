/* List scheduling on the simulator's timeline. A step joins a queue when all that it needs has
 * ended. Whenever a queue has an idle stream, its step of the highest priority starts there. Steps
 * are issued in the order in which they start, so none holds up one that could run sooner.
 *
 * A plain plan takes its launches by priority alone. Under a tight cache, that is slower. */
#include "dispatch.h"

#include "../../plan/priorities.h"
#include "timeline.h"
#include "waits.h"

typedef struct crl_stream_state {
    int32_t queue; /* of the steps for a group of streams, in the first of the group */
    int32_t is_busy;
    double share; /* of its step */
} crl_stream_state;

typedef struct crl_dispatcher {
    const crl_schedule *dag;
    crl_timeline timeline;
    crl_issuer issuer;
    crl_priority *priority;
    crl_stream_state *stream; /* device by device */
} crl_dispatcher;

static int crl_first_stream_for(const crl_step *step) {
    switch (step->action) {
    case CRL_DO_FETCH:
        return CRL_FETCH_STREAM;
    case CRL_DO_WRITE_BACK:
        return CRL_WRITE_BACK_STREAM;
    case CRL_DO_SEND:
        return CRL_FIRST_RECEIVE_STREAM + step->urgency;
    default:
        return step->urgency * CRL_STREAMS_PER_URGENCY;
    }
}

static int crl_stream_group_end(int first) {
    return first + (first < CRL_STREAMS ? CRL_STREAMS_PER_URGENCY : 1);
}

static crl_stream_state *crl_streams_of(const crl_dispatcher *dispatcher, int32_t device) {
    return dispatcher->stream + (int64_t)device * CRL_DEVICE_STREAMS;
}

/* A step that does nothing goes ahead of all others in its queue, since it costs them nothing. */
static void crl_rank_steps(const crl_hardware *hardware, const crl_schedule *dag,
                           crl_priority *priority) {
    for (int32_t s = (int32_t)dag->steps - 1; s >= 0; s--) {
        const crl_step *step = &dag->step[s];
        crl_rank_node(priority, s, crl_step_seconds(hardware, step), dag->wait, step->first_wait,
                      step->waits);
        if (step->action == CRL_DO_NOTHING) {
            priority[s].bottom_level = DBL_MAX;
        }
    }
}

/* Work is held back while work at least as urgent fills the device. It would gain nothing by
 * starting, and would keep its place ahead of work that matters more and is ready later. */
static int crl_has_room_for(const crl_stream_state *stream, const crl_step *step) {
    double taken = 0;
    for (int s = 0; s < (step->urgency + 1) * CRL_STREAMS_PER_URGENCY; s++) {
        taken += stream[s].is_busy ? stream[s].share : 0;
    }
    return step->action != CRL_DO_WORK || taken < 1;
}

/* One bit for each idle stream in a group. */
static unsigned crl_idle_streams(const crl_stream_state *stream, int first) {
    unsigned idle = 0;
    for (int s = first; s < crl_stream_group_end(first); s++) {
        idle |= stream[s].is_busy ? 0 : 1U << s;
    }
    return idle;
}

/* Starts the step at the head of a group's queue if it can, and returns whether it did. */
static int crl_start_head(crl_dispatcher *dispatcher, crl_stream_state *stream, int first) {
    const crl_step *step = &dispatcher->dag->step[stream[first].queue];
    unsigned idle = crl_idle_streams(stream, first);
    if (!idle || !crl_has_room_for(stream, step)) {
        return 0;
    }
    int32_t head = crl_dequeue(dispatcher->priority, &stream[first].queue);
    crl_stream_state *chosen = &stream[crl_issue_step(&dispatcher->issuer, head, idle)];
    chosen->is_busy = 1;
    chosen->share = step->cost.share;
    crl_timeline_begin(&dispatcher->timeline, head, 0);
    return 1;
}

static void crl_start_queued_steps(crl_dispatcher *dispatcher, int32_t device) {
    crl_stream_state *stream = crl_streams_of(dispatcher, device);
    for (int first = 0; first < CRL_DEVICE_STREAMS; first = crl_stream_group_end(first)) {
        int has_started = 1;
        while (has_started && stream[first].queue >= 0) {
            has_started = crl_start_head(dispatcher, stream, first);
        }
    }
}

static void crl_take_ready_steps(crl_dispatcher *dispatcher) {
    crl_timeline *timeline = &dispatcher->timeline;
    for (int32_t r = 0; r < timeline->readied; r++) {
        const crl_step *step = &dispatcher->dag->step[timeline->ready[r]];
        int32_t *queue =
            &crl_streams_of(dispatcher, step->device)[crl_first_stream_for(step)].queue;
        crl_enqueue(dispatcher->priority, queue, timeline->ready[r]);
    }
    for (int32_t r = 0; r < timeline->readied; r++) {
        crl_start_queued_steps(dispatcher, dispatcher->dag->step[timeline->ready[r]].device);
    }
    timeline->readied = 0;
}

static void crl_run_dispatcher(crl_dispatcher *dispatcher) {
    const crl_issuer *issuer = &dispatcher->issuer;
    crl_timeline *timeline = &dispatcher->timeline;
    for (int32_t s = 0; s < dispatcher->dag->devices * CRL_DEVICE_STREAMS; s++) {
        dispatcher->stream[s].queue = -1;
    }
    for (int32_t s = 0; s < dispatcher->dag->steps; s++) {
        crl_timeline_release(timeline, s);
    }
    crl_take_ready_steps(dispatcher);
    for (int32_t s = crl_timeline_advance(timeline); s >= 0; s = crl_timeline_advance(timeline)) {
        const crl_step *ended = &issuer->schedule->step[issuer->issued[s].index];
        crl_streams_of(dispatcher, ended->device)[ended->stream].is_busy = 0;
        crl_take_ready_steps(dispatcher);
        crl_start_queued_steps(dispatcher, ended->device);
    }
}

CRL_INTERNAL void crl_dispatch_steps(crl_pool *pool, const crl_hardware *hardware,
                                     const crl_schedule *dag, crl_schedule *schedule) {
    crl_dispatcher dispatcher;
    dispatcher.dag = dag;
    dispatcher.priority = CRL_TEMPORARY(pool, crl_priority, dag->steps);
    dispatcher.stream =
        CRL_TEMPORARY(pool, crl_stream_state, (int64_t)dag->devices * CRL_DEVICE_STREAMS);
    dispatcher.timeline = crl_new_timeline(pool, hardware, dag);
    dispatcher.issuer = crl_new_issuer(pool, dag, schedule);
    if (!pool->failed) {
        crl_rank_steps(hardware, dag, dispatcher.priority);
        crl_run_dispatcher(&dispatcher);
    }
}
