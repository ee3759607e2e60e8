/* Choosing the order and the streams of a DAG's steps. */
#ifndef CRL_DISPATCH_H
#define CRL_DISPATCH_H

#include "schedule.h"

/* Fills `schedule`, which starts as all zeros. */
CRL_INTERNAL void crl_dispatch_steps(crl_pool *pool, const crl_hardware *hardware,
                                     const crl_schedule *dag, crl_schedule *schedule);

#endif
