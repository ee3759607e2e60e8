/* What lies under a team: a table of operations, which hold no policy, and their state.
 * The table for simulated devices is in the host code, and caracal_kernels.cu has CUDA's. */
#ifndef CRL_TRANSPORT_H
#define CRL_TRANSPORT_H

#include "team.h"

typedef struct crl_run_request {
    const crl_schedule *schedule;
    const crl_buffers *buffers; /* of the local members */
    crl_step_worker *worker;
    void *context;
} crl_run_request;

/* A rank's side of a transfer: `to` is NULL for the sender, and `from` for the receiver. */
typedef struct crl_peer_transfer {
    int32_t peer;
    void *to;
    const void *from;
    size_t bytes;
} crl_peer_transfer;

/* Host memory that is about to be pinned, for the host code's threads to fault in. */
typedef void crl_page_toucher(int threads, void *memory, size_t bytes);

typedef struct crl_transport crl_transport;

/* With ranks, the team disconnects after any failure of `run`, `wait` or `transfer`. */
typedef struct crl_transport_ops {
    /* Fills in the team. It sets has_ranks once the ranks can talk, even if it then fails.
     * `close` follows in any case. */
    caracal_status (*open)(crl_transport *transport, const crl_team_request *request,
                           crl_message *message);
    /* Host memory that every local member can copy asynchronously, and that their kernels can
     * address by the same pointer. It is aligned to 256 bytes. NULL on failure. */
    void *(*allocate_pinned)(crl_transport *transport, size_t bytes, crl_page_toucher *touch);
    void (*release_pinned)(crl_transport *transport, void *memory);
    /* The copies have been checked. CARACAL_UNSUPPORTED says that it did not start. */
    caracal_status (*run)(crl_transport *transport, const crl_run_request *request,
                          crl_message *message);

    /* Simulated devices leave the rest NULL. */
    void (*close)(crl_transport *transport);
    /* These count members from the first local one. Entering -1 leaves. */
    void (*enter)(crl_transport *transport, int32_t local);
    void *(*stream)(crl_transport *transport, int32_t local);
    /* It is shared evenly among the members on one GPU. */
    int64_t (*free_bytes)(crl_transport *transport, int32_t local);
    caracal_status (*prepare)(crl_transport *transport, const crl_schedule *schedule,
                              crl_message *message);
    caracal_status (*wait)(crl_transport *transport, int blocks, crl_message *message);

    /* These are called only with ranks. */
    caracal_status (*transfer)(crl_transport *transport, const crl_peer_transfer *side,
                               crl_message *message);
    /* Ends all traffic for good, without waiting for the other ranks. */
    void (*disconnect)(crl_transport *transport);
} crl_transport_ops;

typedef struct crl_failure {
    caracal_status status;
    crl_message message;
} crl_failure;

struct crl_transport {
    const crl_transport_ops *ops;
    int is_on_gpu;
    crl_team team;
    crl_memory mem;
    int threads;
    double timeout;
    crl_failure pending; /* the first since the last crl_team_wait */
    crl_failure loss;    /* what disconnected this rank, if anything has */
    /* For the operations' own use. It lies here so that a rank without memory can still tell the
     * others. */
    int64_t state[640];
};

/* Whether this process has a part in the step. */
static inline int crl_takes_part(const crl_team *team, const crl_step *step) {
    return !team->has_ranks || crl_step_involves(step, team->first_local);
}

/* The stream on which this process runs its part. A rank sends and receives on one. */
static inline int32_t crl_local_stream(const crl_team *team, const crl_step *step) {
    return team->has_ranks && step->action == CRL_DO_SEND ? (int32_t)CRL_FIRST_RECEIVE_STREAM
                                                          : step->stream;
}

/* And the member whose stream that is, counted from the first local one. */
static inline int32_t crl_local_member(const crl_team *team, const crl_step *step) {
    return team->has_ranks ? 0 : step->device;
}

/* NULL for an address in another process. */
static inline void *crl_locate_address(const crl_team *team, const crl_buffers *buffers,
                                       crl_address address) {
    if (!crl_is_local(team, address.device)) {
        return NULL;
    }
    return (char *)buffers[address.device - team->first_local].memory[address.buffer] +
           address.offset;
}

static inline int crl_is_copy(const crl_step *step) {
    return step->action != CRL_DO_WORK && step->action != CRL_DO_NOTHING && step->bytes != 0;
}

CRL_INTERNAL const crl_transport_ops *crl_simulated_transport(void);

#ifdef __cplusplus
extern "C" {
#endif
const crl_transport_ops *crl_cuda_transport(void);
#ifdef __cplusplus
}
#endif

#endif
