/* A step begins once the host has issued it, its stream is free and its waits are over. */
#include "simulator.h"

#include "timeline.h"

/* Recording an event, or waiting for one, takes the host this part of a step's time. */
#define CRL_EVENT_SHARE_OF_ISSUE 0.07

typedef struct crl_replayed {
    double issued;
    int32_t next_on_stream; /* or -1 */
} crl_replayed;

/* `last` has room for every stream. */
static void crl_issue_all_steps(crl_timeline *timeline, crl_replayed *replayed, int32_t *last) {
    const crl_schedule *schedule = timeline->schedule;
    double host_time = 0;
    crl_fill(last, (int64_t)schedule->devices * CRL_DEVICE_STREAMS, -1);
    for (int32_t s = 0; s < schedule->steps; s++) {
        const crl_step *step = &schedule->step[s];
        int32_t *before = &last[step->device * CRL_DEVICE_STREAMS + step->stream];
        double calls = (step->action != CRL_DO_NOTHING) +
                       CRL_EVENT_SHARE_OF_ISSUE * (step->waits + (step->is_awaited != 0));
        host_time += calls * timeline->hardware->issue_time;
        replayed[s].issued = host_time;
        replayed[s].next_on_stream = -1;
        if (*before < 0) {
            crl_timeline_release(timeline, s);
        } else {
            replayed[*before].next_on_stream = s;
        }
        *before = s;
    }
}

static void crl_replay_steps(crl_timeline *timeline, const crl_replayed *replayed, double *start,
                             double *end) {
    for (int64_t left = timeline->schedule->steps; left > 0; left--) {
        for (int32_t r = 0; r < timeline->readied; r++) {
            int32_t s = timeline->ready[r];
            double started = crl_timeline_begin(timeline, s, replayed[s].issued);
            if (start) {
                start[s] = started;
            }
        }
        timeline->readied = 0;
        int32_t ended = crl_timeline_advance(timeline);
        if (end) {
            end[ended] = timeline->now;
        }
        if (replayed[ended].next_on_stream >= 0) {
            crl_timeline_release(timeline, replayed[ended].next_on_stream);
        }
    }
}

CRL_INTERNAL caracal_status crl_simulate(const crl_memory *mem, const crl_hardware *hardware,
                                         const crl_schedule *schedule, double *start, double *end,
                                         crl_prediction *prediction) {
    crl_pool pool = {mem, NULL, 0};
    crl_timeline timeline = crl_new_timeline(&pool, hardware, schedule);
    crl_replayed *replayed = CRL_TEMPORARY(&pool, crl_replayed, schedule->steps);
    int32_t *last = CRL_TEMPORARY(&pool, int32_t, (int64_t)schedule->devices * CRL_DEVICE_STREAMS);
    if (!pool.failed) {
        crl_issue_all_steps(&timeline, replayed, last);
        crl_replay_steps(&timeline, replayed, start, end);
    }
    prediction->bytes_sent = crl_bytes_sent(schedule);
    prediction->seconds = timeline.now;
    return crl_empty_pool(&pool);
}
