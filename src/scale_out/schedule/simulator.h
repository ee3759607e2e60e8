/* Replaying a schedule against a model of the hardware. */
#ifndef CRL_SIMULATOR_H
#define CRL_SIMULATOR_H

#include "schedule.h"

typedef struct crl_prediction {
    double seconds;
    int64_t bytes_sent;
} crl_prediction;

/* `start` and `end` get each step's times, unless they are NULL. */
CRL_INTERNAL caracal_status crl_simulate(const crl_memory *mem, const crl_hardware *hardware,
                                         const crl_schedule *schedule, double *start, double *end,
                                         crl_prediction *prediction);

#endif
