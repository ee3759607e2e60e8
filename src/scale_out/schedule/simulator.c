/* A step begins once the host has issued it, its stream is free and its waits are over. */
#include "simulator.h"

/* Recording an event, or waiting for one, takes the host this part of a step's time. */
#define CRL_EVENT_SHARE_OF_ISSUE 0.07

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

CRL_INTERNAL crl_replayed *crl_replay(crl_pool *pool, const crl_hardware *hardware,
                                      const crl_schedule *schedule) {
    crl_timeline timeline = crl_new_timeline(pool, hardware, schedule);
    int32_t *last = CRL_TEMPORARY(pool, int32_t, (int64_t)schedule->devices * CRL_DEVICE_STREAMS);
    crl_replayed *step = CRL_TEMPORARY(pool, crl_replayed, schedule->steps);
    if (!step) {
        return NULL;
    }
    crl_issue_all_steps(&timeline, step, last);
    for (int64_t left = schedule->steps; left > 0; left--) {
        for (int32_t r = 0; r < timeline.readied; r++) {
            int32_t s = timeline.ready[r];
            step[s].start = crl_timeline_begin(&timeline, s, step[s].issued);
        }
        timeline.readied = 0;
        crl_replayed *ended = &step[crl_timeline_advance(&timeline)];
        ended->end = timeline.now;
        if (ended->next_on_stream >= 0) {
            crl_timeline_release(&timeline, ended->next_on_stream);
        }
    }
    return step;
}

CRL_INTERNAL caracal_status crl_simulate(const crl_memory *mem, const crl_hardware *hardware,
                                         const crl_schedule *schedule, crl_prediction *prediction) {
    crl_pool pool = {mem, NULL, 0};
    const crl_replayed *step = crl_replay(&pool, hardware, schedule);
    prediction->bytes_sent = crl_bytes_sent(schedule);
    prediction->seconds = 0;
    for (int64_t s = 0; step && s < schedule->steps; s++) {
        prediction->seconds = CRL_MAX(prediction->seconds, step[s].end);
    }
    return crl_empty_pool(&pool);
}
