/* Replaying a schedule against a model of the hardware. */
#ifndef CRL_SIMULATOR_H
#define CRL_SIMULATOR_H

#include "timeline.h"

typedef struct crl_prediction {
    double seconds;
    int64_t bytes_sent;
} crl_prediction;

typedef struct crl_replayed {
    double issued;
    int32_t next_on_stream; /* or -1 */
} crl_replayed;

typedef struct crl_replay {
    crl_timeline timeline;
    crl_replayed *step;
} crl_replay;

/* Its arrays are the pool's temporaries. */
CRL_INTERNAL crl_replay crl_start_replay(crl_pool *pool, const crl_hardware *hardware,
                                         const crl_schedule *schedule);
/* Goes on to the next end of a step, and returns that step. Call it once for each step. */
CRL_INTERNAL int32_t crl_end_next_step(crl_replay *replay);
/* Replays the whole schedule. */
CRL_INTERNAL caracal_status crl_simulate(const crl_memory *mem, const crl_hardware *hardware,
                                         const crl_schedule *schedule, crl_prediction *prediction);

#endif
