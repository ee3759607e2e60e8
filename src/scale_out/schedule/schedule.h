/* A schedule: work and copies on one or more devices, as plain data.
 *
 * Its user lists the steps in an order that would be right if they ran one by one, and says what
 * memory each reads and writes. The waits, the streams and the order of issue follow from that. */
#ifndef CRL_SCHEDULE_H
#define CRL_SCHEDULE_H

#include "../../plan/pool.h"
#include "hardware.h"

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

static inline int64_t crl_bytes_sent(const crl_schedule *schedule) {
    int64_t bytes = 0;
    for (int64_t s = 0; s < schedule->steps; s++) {
        bytes += schedule->step[s].action == CRL_DO_SEND ? schedule->step[s].bytes : 0;
    }
    return bytes;
}

static inline int crl_step_involves(const crl_step *step, int32_t device) {
    return step->device == device || (step->action == CRL_DO_SEND && step->from.device == device);
}

#ifndef CARACAL_CORE_ONLY
CRL_INTERNAL void crl_schedule_free(const crl_memory *mem, crl_schedule *schedule);

/* ---- Making one. After running out of memory the calls do nothing, and finishing says so. ---- */

typedef struct crl_dag crl_dag;

/* NULL when out of memory, which the other calls accept. */
CRL_INTERNAL crl_dag *crl_start_dag(const crl_memory *mem, int32_t devices);
/* These three return the step's number within the DAG. A copy declares its own accesses. */
CRL_INTERNAL int32_t crl_dag_add_work(crl_dag *dag, int32_t device, int32_t job, int urgency,
                                      crl_cost cost);
CRL_INTERNAL int32_t crl_dag_add_nothing(crl_dag *dag, int32_t device, int urgency);
CRL_INTERNAL int32_t crl_dag_add_copy(crl_dag *dag, int action, crl_address to, crl_address from,
                                      int64_t bytes, int urgency);
/* These three are about the step that was added last. Writing includes reading. */
CRL_INTERNAL void crl_dag_reads(crl_dag *dag, crl_address first, int64_t bytes);
CRL_INTERNAL void crl_dag_writes(crl_dag *dag, crl_address first, int64_t bytes);
CRL_INTERNAL void crl_dag_follows(crl_dag *dag, int32_t earlier_step); /* -1 is none */
/* Chooses streams and an order for that hardware, and frees the DAG. The same DAG always gives
 * the same schedule. Free the schedule even after a failure. */
CRL_INTERNAL caracal_status crl_finish_dag(crl_dag *dag, const crl_hardware *hardware,
                                           crl_schedule *schedule);
#endif

#endif
