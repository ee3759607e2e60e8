/* A schedule: work and copies on one or more devices, as plain data.
 *
 * A DAG is a schedule without streams, in which a step waits for all that it depends on. The list
 * scheduler turns one into a schedule. */
#ifndef CRL_SCHEDULE_H
#define CRL_SCHEDULE_H

#include "plan.h"
#include "pool.h"

/* Each device has this many buffers, whose meaning is the user's. */
enum { CRL_BUFFERS = 8 };

typedef struct crl_address {
    int32_t device;
    int32_t buffer;
    int64_t offset; /* in bytes */
} crl_address;

enum {
    CRL_DO_WORK,       /* one of the user's jobs */
    CRL_DO_NOTHING,    /* a join: it only gathers waits */
    CRL_DO_FETCH,      /* copies from a device's buffer in host memory to one in its own */
    CRL_DO_WRITE_BACK, /* the reverse */
    CRL_DO_SEND        /* copies to another device */
};

/* A device's streams: CRL_STREAMS for work, and then these. A send is on its receiver's. */
enum {
    CRL_FETCH_STREAM = CRL_STREAMS,
    CRL_WRITE_BACK_STREAM,
    CRL_FIRST_RECEIVE_STREAM, /* one for each urgency */
    CRL_DEVICE_STREAMS = CRL_FIRST_RECEIVE_STREAM + (int)CRL_URGENCIES
};

/* Work takes `alone` on an idle device, and keeps that share of the device busy meanwhile. */
typedef struct crl_cost {
    double alone;
    double share;
} crl_cost;

typedef struct crl_step {
    int32_t action;
    int32_t device; /* of its stream */
    int32_t job;    /* of work; any other step has its number within the DAG here */
    int32_t urgency;
    int32_t stream;
    int32_t first_wait; /* into the schedule's waits: earlier steps that must have ended */
    int32_t waits;
    int32_t is_awaited;
    crl_cost cost;  /* of work */
    crl_address to; /* these three are a copy's */
    crl_address from;
    int64_t bytes;
} crl_step;

/* Between processes a send is two halves. Each process runs its halves in the schedule's order on
 * one stream, and a half waits only for those steps that involve its own device. The waits suffice
 * for that too. */
typedef struct crl_schedule {
    int32_t devices;
    crl_step *step; /* in the order of issue */
    int64_t steps;
    int32_t *wait;
    int64_t waits;
} crl_schedule;

static inline int crl_step_involves(const crl_step *step, int32_t device) {
    return step->device == device || (step->action == CRL_DO_SEND && step->from.device == device);
}

/* A bit for each of a device's streams for work of that urgency. */
static inline unsigned crl_streams_for(int urgency) {
    return ((1U << CRL_STREAMS_PER_URGENCY) - 1) << urgency * CRL_STREAMS_PER_URGENCY;
}

typedef struct crl_scheduler crl_scheduler;

/* A temporary of the pool, or NULL if that has failed. `schedule` starts as zeros, and gets lasting
 * arrays. `duration` has an item for each step of the DAG. The steps are paced if the caller holds
 * each back until a model of the hardware has an idle stream for it. */
CRL_INTERNAL crl_scheduler *crl_new_scheduler(crl_pool *pool, const crl_schedule *dag,
                                              const double *duration, int is_paced,
                                              crl_schedule *schedule);
/* A queue of the DAG's steps is named by its first one, or -1 when empty. The first has the highest
 * priority, and of those the lowest number. */
CRL_INTERNAL void crl_enqueue(crl_scheduler *scheduler, int32_t *queue, int32_t step);
/* Moves a queue's first step to the schedule, where all that it depends on must be. `streams` has a
 * bit for each stream that it may have. Returns the one that it got. */
CRL_INTERNAL int crl_issue_first(crl_scheduler *scheduler, int32_t *queue, unsigned streams);

#endif
