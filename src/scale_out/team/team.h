/* A team: the devices that run a schedule together, and the transport between them.
 *
 * Either one process has all the members, or each member is a process, a rank. On the CPU the
 * members are simulated devices, which share nothing but what a schedule sends. */
#ifndef CRL_TEAM_H
#define CRL_TEAM_H

#include "../../execute/executor.h"
#include "../../plan/schedule.h"

typedef struct crl_team_request {
    const crl_memory *mem;
    const caracal_options *options; /* for its devices, communicator, timeout and stream */
    int is_on_gpu;
    const crl_hooks *hooks;
} crl_team_request;

typedef struct crl_team {
    int32_t members;
    int32_t first_local; /* this process has these members; with ranks, the first is its rank */
    int32_t locals;
    int has_ranks;
    int64_t staging_bytes; /* of a member's own memory, which the team holds for itself */
    struct crl_transport *transport;
} crl_team;

static inline int crl_is_local(const crl_team *team, int32_t member) {
    return member >= team->first_local && member < team->first_local + team->locals;
}

/* With no devices and no communicator, the team is the thread's current device. With ranks, this
 * and closing are collective. After a failure there is nothing to close. */
CRL_INTERNAL caracal_status crl_open_team(const crl_team_request *request, crl_team *team,
                                          crl_message *message);
/* Accepts a team that is all zeros. */
CRL_INTERNAL void crl_close_team(crl_team *team);

/* Whether it is a team of GPUs that this process has inherited by a fork. Waiting, sending and
 * receiving then fail with CARACAL_NO_GPU. Entering, leaving and closing call no CUDA. */
CRL_INTERNAL int crl_is_inherited(const crl_team *team);

/* Makes a local member's GPU the thread's current one, until the next call of either. The thread's
 * calls to CUDA then also leave other threads' captures alone. */
CRL_INTERNAL void crl_team_enter(const crl_team *team, int32_t member);
/* Gives the thread back the GPU that it had before the first crl_team_enter. */
CRL_INTERNAL void crl_team_leave(const crl_team *team);
/* Orders a local member's work outside schedules. The first local member's is the caller's. */
CRL_INTERNAL void *crl_team_stream(const crl_team *team, int32_t member);

/* Where a member's buffers are. Copies outside them fail with CARACAL_INTERNAL_ERROR. */
typedef struct crl_buffers {
    void *memory[CRL_BUFFERS];
    int64_t bytes[CRL_BUFFERS];
} crl_buffers;

/* Enqueues a step's job on `stream`, with its device current; or on the CPU, does it. */
typedef void crl_step_worker(void *context, const crl_step *step, void *stream);

/* Enqueues a schedule after the work on all local members' streams, and before what follows on any
 * of them. `buffers` has one for each local member. A failure is kept for crl_team_wait.
 * A rank blocks while many of its transfers are still queued. */
CRL_INTERNAL void crl_team_run(const crl_team *team, const crl_schedule *schedule,
                               const crl_buffers *buffers, crl_step_worker *worker, void *context);
/* Makes the streams and events that the schedule needs, so that running it allocates nothing. */
CRL_INTERNAL caracal_status crl_team_prepare(const crl_team *team, const crl_schedule *schedule,
                                             crl_message *message);
/* Returns the first failure since the last call. If it `blocks`, it first waits for the local
 * members' streams. A rank that is lost, or silent past the timeout, gives CARACAL_RANK_LOST. From
 * then on nothing is sent or waited for, and every call with a status gives that one. */
CRL_INTERNAL caracal_status crl_team_wait(const crl_team *team, int blocks, crl_message *message);

/* ---- Between ranks, in host memory. These block. Without ranks the first two do nothing. ---- */

/* Gives every rank the same status: that of the lowest rank that failed, with its message and its
 * number; or else the largest. It allocates nothing, so it works where memory has run out. */
CRL_INTERNAL caracal_status crl_team_agree(const crl_team *team, caracal_status status,
                                           crl_message *message);
CRL_INTERNAL caracal_status crl_team_broadcast(const crl_team *team, int32_t root, void *bytes,
                                               size_t count, crl_message *message);
CRL_INTERNAL caracal_status crl_team_send(const crl_team *team, int32_t to, const void *bytes,
                                          size_t count, crl_message *message);
CRL_INTERNAL caracal_status crl_team_receive(const crl_team *team, int32_t from, void *bytes,
                                             size_t count, crl_message *message);

#endif
