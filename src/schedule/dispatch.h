/* Choosing the order and the streams of a draft's steps. */
#ifndef CRL_DISPATCH_H
#define CRL_DISPATCH_H

#include "schedule.h"

/* Fills `schedule`, which starts as all zeros. */
CRL_INTERNAL caracal_status crl_dispatch_steps(const crl_memory *mem, const crl_hardware *hardware,
                                               const crl_schedule *draft, crl_schedule *schedule);

#endif
