/* Writing a schedule step by step, with only the waits that nothing else implies. */
#ifndef CRL_WAITS_H
#define CRL_WAITS_H

#include "../../plan/clocks.h"
#include "schedule.h"

/* The steps that involve one device, which is all that a rank sees. */
typedef struct crl_device_view {
    crl_clocks clocks;
    int64_t steps;
    int32_t *index; /* in the schedule, of each step of the clocks */
} crl_device_view;

/* A step's number in the schedule, and in the clocks of its device and of its sender. */
typedef struct crl_issued {
    int32_t index;
    int32_t on_device;
    int32_t on_sender;
} crl_issued;

typedef struct crl_issuer {
    const crl_schedule *dag;
    crl_schedule *schedule;
    crl_issued *issued;    /* for each step of the DAG */
    crl_device_view *view; /* for each device */
} crl_issuer;

/* Also allocates the schedule's arrays. Its own are the pool's temporaries. */
CRL_INTERNAL crl_issuer crl_new_issuer(crl_pool *pool, const crl_schedule *dag,
                                       crl_schedule *schedule);
/* Appends a step of the DAG to the schedule, where all that it waits for must be. `streams` has a
 * bit for each stream that it may have. Returns the one that it got. */
CRL_INTERNAL int crl_issue_step(crl_issuer *issuer, int32_t node, unsigned streams);

#endif
