/* When each step of a schedule starts and ends in the simulator. */
#ifndef STEP_TIMES_H
#define STEP_TIMES_H

#include "../src/scale_out/schedule/simulator.h"

static inline caracal_status simulate_steps(const crl_hardware *hardware,
                                            const crl_schedule *schedule, double *start,
                                            double *end, crl_prediction *prediction) {
    const crl_memory mem = {0};
    crl_pool pool = {.mem = &mem};
    crl_replay replay = crl_start_replay(&pool, hardware, schedule);
    const crl_timeline *timeline = &replay.timeline;
    for (int64_t left = schedule->steps; left > 0 && !pool.failed; left--) {
        for (int32_t a = 0; a < timeline->activities; a++) {
            start[timeline->activity[a].step - schedule->step] = timeline->activity[a].start;
        }
        int32_t ended = crl_end_next_step(&replay);
        end[ended] = timeline->now;
    }
    CRL_TRY(crl_empty_pool(&pool));
    return crl_simulate(&mem, hardware, schedule, prediction);
}

#endif
