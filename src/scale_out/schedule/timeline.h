/* The timeline: steps under way on the modelled hardware. Its user says when each begins, and it
 * says when they end. Both the scheduler and the simulator run on it. */
#ifndef CRL_TIMELINE_H
#define CRL_TIMELINE_H

#include "dag.h"

typedef struct crl_activity {
    const crl_step *step;
    double start; /* until then it uses nothing */
    double left;  /* seconds, were it alone */
    double speed; /* 1 when alone */
} crl_activity;

/* The load on a device at one moment. */
typedef struct crl_demand {
    double share;
    int32_t host_copies;
    int32_t sends;
    int32_t receives;
} crl_demand;

typedef struct crl_timeline {
    const crl_hardware *hardware;
    const crl_schedule *schedule;
    double now;
    int32_t *pending;        /* for each step, how many things it still waits for */
    int32_t *first_follower; /* [steps + 1] */
    int32_t *follower;
    int32_t *ready; /* steps that wait no longer. The user takes them from here. */
    int32_t readied;
    crl_activity *activity; /* by urgency, and then in the order in which they began */
    int32_t activities;
    crl_demand *demand; /* for each device */
} crl_timeline;

/* Its arrays are the pool's temporaries. */
CRL_INTERNAL crl_timeline crl_new_timeline(crl_pool *pool, const crl_hardware *hardware,
                                           const crl_schedule *schedule);
/* A step is ready once its waits are over and it has been released. */
CRL_INTERNAL void crl_timeline_release(crl_timeline *timeline, int32_t step);
/* The step starts its latency after now, or after `issued` if that is later. Returns that time.
 * A device can have one step under way for each of its streams. */
CRL_INTERNAL double crl_timeline_begin(crl_timeline *timeline, int32_t step, double issued);
/* Goes on to the next end of a step, and returns that step; or -1, if none is under way. */
CRL_INTERNAL int32_t crl_timeline_advance(crl_timeline *timeline);

/* From its beginning to its end, with nothing else under way. */
CRL_INTERNAL double crl_step_seconds(const crl_hardware *hardware, const crl_step *step);

/* Has the list scheduler fill `schedule`, which starts as zeros, at the pace of a timeline. */
CRL_INTERNAL void crl_dispatch_steps(crl_pool *pool, const crl_hardware *hardware,
                                     const crl_schedule *dag, crl_schedule *schedule);

#endif
