/* When each step of a schedule starts and ends in the simulator. */
#ifndef STEP_TIMES_H
#define STEP_TIMES_H

#include "../src/scale_out/schedule/simulator.h"

static inline caracal_status simulate_steps(const crl_hardware *hardware,
                                            const crl_schedule *schedule, double *start,
                                            double *end, crl_prediction *prediction) {
    const crl_memory mem = {0};
    crl_pool pool = {.mem = &mem};
    const crl_replayed *step = crl_replay(&pool, hardware, schedule);
    for (int64_t s = 0; step && s < schedule->steps; s++) {
        start[s] = step[s].start;
        end[s] = step[s].end;
    }
    CRL_TRY(crl_empty_pool(&pool));
    return crl_simulate(&mem, hardware, schedule, prediction);
}

#endif
