/* Pacing the list scheduler by the simulator's timeline. A step joins a queue when all that it
 * needs has ended. Whenever a queue has an idle stream, its first step starts there. Steps are
 * issued in the order in which they start, so none holds up one that could run sooner.
 *
 * A plain plan takes its launches by priority alone. Under a tight cache, that is slower. */
#include "timeline.h"

typedef struct crl_stream_state {
    int32_t queue;           /* of the steps for a group of streams, in the first of the group */
    const crl_step *running; /* in the DAG, or NULL */
} crl_stream_state;

typedef struct crl_dispatcher {
    const crl_schedule *dag;
    crl_timeline timeline;
    crl_scheduler *scheduler;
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

static crl_stream_state *crl_streams_of(const crl_dispatcher *dispatcher, int32_t device) {
    return dispatcher->stream + (int64_t)device * CRL_DEVICE_STREAMS;
}

/* Work is held back while work at least as urgent fills the device. It would gain nothing by
 * starting, and would keep its place ahead of work that matters more and is ready later. */
static int crl_has_room_for(const crl_stream_state *stream, const crl_step *step) {
    double taken = 0;
    for (int s = 0; s < (step->urgency + 1) * CRL_STREAMS_PER_URGENCY; s++) {
        taken += stream[s].running ? stream[s].running->cost.share : 0;
    }
    return step->action != CRL_DO_WORK || taken < 1;
}

/* Starts the first step of the queue at that stream if it can, and returns whether it did. */
static int crl_start_first(crl_dispatcher *dispatcher, crl_stream_state *stream, int first) {
    int32_t index = stream[first].queue;
    if (index < 0) {
        return 0;
    }
    const crl_step *step = &dispatcher->dag->step[index];
    unsigned idle = first < CRL_STREAMS ? crl_streams_for(step->urgency) : 1U << first;
    for (int s = first; idle >> s; s++) {
        idle &= stream[s].running ? ~(1U << s) : ~0U;
    }
    if (!idle || !crl_has_room_for(stream, step)) {
        return 0;
    }
    stream[crl_issue_first(dispatcher->scheduler, &stream[first].queue, idle)].running = step;
    crl_timeline_begin(&dispatcher->timeline, index, 0);
    return 1;
}

static void crl_start_queued_steps(crl_dispatcher *dispatcher, int32_t device) {
    for (int first = 0; first < CRL_DEVICE_STREAMS;) {
        if (!crl_start_first(dispatcher, crl_streams_of(dispatcher, device), first)) {
            first++;
        }
    }
}

static void crl_take_ready_steps(crl_dispatcher *dispatcher) {
    crl_timeline *timeline = &dispatcher->timeline;
    for (int32_t r = 0; r < timeline->readied; r++) {
        const crl_step *step = &dispatcher->dag->step[timeline->ready[r]];
        int32_t *queue =
            &crl_streams_of(dispatcher, step->device)[crl_first_stream_for(step)].queue;
        crl_enqueue(dispatcher->scheduler, queue, timeline->ready[r]);
    }
    for (int32_t r = 0; r < timeline->readied; r++) {
        crl_start_queued_steps(dispatcher, dispatcher->dag->step[timeline->ready[r]].device);
    }
    timeline->readied = 0;
}

static void crl_run_dispatcher(crl_dispatcher *dispatcher) {
    crl_timeline *timeline = &dispatcher->timeline;
    for (int32_t s = 0; s < dispatcher->dag->devices * CRL_DEVICE_STREAMS; s++) {
        dispatcher->stream[s].queue = -1;
    }
    for (int32_t s = 0; s < dispatcher->dag->steps; s++) {
        crl_timeline_release(timeline, s);
    }
    crl_take_ready_steps(dispatcher);
    for (int32_t s = crl_timeline_advance(timeline); s >= 0; s = crl_timeline_advance(timeline)) {
        const crl_step *ended = &dispatcher->dag->step[s];
        crl_stream_state *stream = crl_streams_of(dispatcher, ended->device);
        while (stream->running != ended) {
            stream++;
        }
        stream->running = NULL;
        crl_take_ready_steps(dispatcher);
        crl_start_queued_steps(dispatcher, ended->device);
    }
}

CRL_INTERNAL void crl_dispatch_steps(crl_pool *pool, const crl_hardware *hardware,
                                     const crl_schedule *dag, crl_schedule *schedule) {
    double *seconds = CRL_TEMPORARY(pool, double, dag->steps);
    for (int64_t s = 0; seconds && s < dag->steps; s++) {
        seconds[s] = crl_step_seconds(hardware, &dag->step[s]);
    }
    crl_dispatcher dispatcher;
    dispatcher.dag = dag;
    dispatcher.stream =
        CRL_TEMPORARY(pool, crl_stream_state, (int64_t)dag->devices * CRL_DEVICE_STREAMS);
    dispatcher.timeline = crl_new_timeline(pool, hardware, dag);
    dispatcher.scheduler = crl_new_scheduler(pool, dag, seconds, 1, schedule);
    if (!pool->failed) {
        crl_run_dispatcher(&dispatcher);
    }
}
