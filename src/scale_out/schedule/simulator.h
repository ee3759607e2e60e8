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
    double start;
    double end;
    int32_t next_on_stream; /* or -1 */
} crl_replayed;

/* The times of each step, as a temporary of the pool. */
CRL_INTERNAL crl_replayed *crl_replay(crl_pool *pool, const crl_hardware *hardware,
                                      const crl_schedule *schedule);
CRL_INTERNAL caracal_status crl_simulate(const crl_memory *mem, const crl_hardware *hardware,
                                         const crl_schedule *schedule, crl_prediction *prediction);

#endif
