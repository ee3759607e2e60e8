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

static void crl_begin_ready_steps(crl_replay *replay) {
    crl_timeline *timeline = &replay->timeline;
    for (int32_t r = 0; r < timeline->readied; r++) {
        int32_t s = timeline->ready[r];
        crl_timeline_begin(timeline, s, replay->step[s].issued);
    }
    timeline->readied = 0;
}

CRL_INTERNAL crl_replay crl_start_replay(crl_pool *pool, const crl_hardware *hardware,
                                         const crl_schedule *schedule) {
    crl_replay replay;
    replay.timeline = crl_new_timeline(pool, hardware, schedule);
    replay.step = CRL_TEMPORARY(pool, crl_replayed, schedule->steps);
    int32_t *last = CRL_TEMPORARY(pool, int32_t, (int64_t)schedule->devices * CRL_DEVICE_STREAMS);
    if (!pool->failed) {
        crl_issue_all_steps(&replay.timeline, replay.step, last);
        crl_begin_ready_steps(&replay);
    }
    return replay;
}

CRL_INTERNAL int32_t crl_end_next_step(crl_replay *replay) {
    int32_t ended = crl_timeline_advance(&replay->timeline);
    if (replay->step[ended].next_on_stream >= 0) {
        crl_timeline_release(&replay->timeline, replay->step[ended].next_on_stream);
    }
    crl_begin_ready_steps(replay);
    return ended;
}

CRL_INTERNAL caracal_status crl_simulate(const crl_memory *mem, const crl_hardware *hardware,
                                         const crl_schedule *schedule, crl_prediction *prediction) {
    crl_pool pool = {mem, NULL, 0};
    crl_replay replay = crl_start_replay(&pool, hardware, schedule);
    for (int64_t left = schedule->steps; left > 0 && !pool.failed; left--) {
        crl_end_next_step(&replay);
    }
    prediction->bytes_sent = crl_bytes_sent(schedule);
    prediction->seconds = replay.timeline.now;
    return crl_empty_pool(&pool);
}
