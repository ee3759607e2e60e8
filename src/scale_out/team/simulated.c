/* Simulated devices on the CPU. Their steps run one by one, on the calling thread. */
#include "transport.h"

typedef struct crl_simulation {
    crl_rank_link courier;
    uint64_t random; /* 0 keeps the schedule's order */
} crl_simulation;

static crl_simulation crl_simulation_of(const crl_transport *transport) {
    crl_simulation simulation;
    memcpy(&simulation, transport->state, sizeof simulation);
    return simulation;
}

static caracal_status crl_simulated_open(crl_transport *transport, const crl_team_request *request,
                                         crl_message *message) {
    crl_simulation simulation;
    memset(&simulation, 0, sizeof simulation);
    simulation.random = request->hooks->shuffle_seed;
    if (request->hooks->rank_link) {
        simulation.courier = *request->hooks->rank_link;
        transport->team.members = request->hooks->rank_link->ranks;
        transport->team.first_local = request->hooks->rank_link->rank;
        transport->team.locals = 1;
        transport->team.has_ranks = 1;
    } else if (request->options->communicator) {
        return crl_fail(message, CARACAL_UNSUPPORTED,
                        "a communicator needs the GPU, and a build with CARACAL_CUDA and "
                        "CARACAL_NCCL");
    }
    memcpy(transport->state, &simulation, sizeof simulation);
    return CARACAL_OK;
}

static void crl_simulated_close(crl_transport *transport) {
    (void)transport;
}

static void crl_simulated_enter(crl_transport *transport, int32_t local) {
    (void)transport;
    (void)local;
}

static void *crl_simulated_stream(crl_transport *transport, int32_t local) {
    (void)transport;
    (void)local;
    return NULL;
}

static int64_t crl_simulated_free_bytes(crl_transport *transport, int32_t local) {
    (void)transport;
    (void)local;
    return INT64_MAX;
}

enum { CRL_PINNED_ALIGNMENT = 256 };

/* The byte before the memory says how many more were skipped to align it. */
static void *crl_simulated_allocate(crl_transport *transport, size_t bytes,
                                    crl_page_toucher *touch) {
    (void)touch;
    int64_t blocks = (int64_t)(bytes / CRL_PINNED_ALIGNMENT) + 2;
    unsigned char *first =
        (unsigned char *)crl_alloc(&transport->mem, blocks, CRL_PINNED_ALIGNMENT);
    if (!first) {
        return NULL;
    }
    size_t skipped = CRL_PINNED_ALIGNMENT - 1 - (uintptr_t)first % CRL_PINNED_ALIGNMENT;
    first[skipped] = (unsigned char)skipped;
    return first + skipped + 1;
}

static void crl_simulated_release(crl_transport *transport, void *memory) {
    unsigned char *mark = (unsigned char *)memory - 1;
    crl_free(&transport->mem, mark - *mark);
}

static caracal_status crl_simulated_prepare(crl_transport *transport, const crl_schedule *schedule,
                                            crl_message *message) {
    (void)transport;
    (void)schedule;
    (void)message;
    return CARACAL_OK;
}

static caracal_status crl_simulated_wait(crl_transport *transport, int blocks,
                                         crl_message *message) {
    (void)transport;
    (void)blocks;
    (void)message;
    return CARACAL_OK;
}

/* ---- Between ranks ---- */

static caracal_status crl_miss_rank(const crl_transport *transport, int32_t rank,
                                    crl_message *message) {
    return crl_fail(message, CARACAL_RANK_LOST, "rank %d is gone, or was silent for %g seconds",
                    (int)rank, transport->timeout);
}

static caracal_status crl_simulated_send(crl_transport *transport, int32_t to, const void *bytes,
                                         size_t count, crl_message *message) {
    crl_rank_link courier = crl_simulation_of(transport).courier;
    int is_sent = courier.send(courier.context, to, bytes, count, transport->timeout);
    return is_sent ? CARACAL_OK : crl_miss_rank(transport, to, message);
}

static caracal_status crl_simulated_receive(crl_transport *transport, int32_t from, void *bytes,
                                            size_t count, crl_message *message) {
    crl_rank_link courier = crl_simulation_of(transport).courier;
    int has_come = courier.receive(courier.context, from, bytes, count, transport->timeout);
    return has_come ? CARACAL_OK : crl_miss_rank(transport, from, message);
}

static void crl_simulated_hang_up(crl_transport *transport) {
    crl_rank_link courier = crl_simulation_of(transport).courier;
    if (courier.hang_up) {
        courier.hang_up(courier.context);
    }
}

/* ---- Running a schedule ---- */

static caracal_status crl_take_step(crl_transport *transport, const crl_errand *errand,
                                    const crl_step *step, crl_message *message) {
    if (step->action == CRL_DO_WORK) {
        errand->worker(errand->context, step, NULL);
    }
    if (!crl_is_copy(step)) {
        return CARACAL_OK;
    }
    void *to = crl_locate_address(&transport->team, errand->buffers, step->to);
    const void *from = crl_locate_address(&transport->team, errand->buffers, step->from);
    if (!to) {
        return crl_simulated_send(transport, step->to.device, from, (size_t)step->bytes, message);
    }
    if (!from) {
        return crl_simulated_receive(transport, step->from.device, to, (size_t)step->bytes,
                                     message);
    }
    memmove(to, from, (size_t)step->bytes);
    return CARACAL_OK;
}

/* A lane is one stream of one local member. The ready lane of the highest priority goes next, and
 * in some runs the priorities seldom change, so that lanes fall as far behind as they may. */
typedef struct crl_shuffle {
    const crl_team *team;
    const crl_schedule *schedule;
    int64_t
        next[CARACAL_MOST_DEVICES * (int)CRL_DEVICE_STREAMS]; /* each lane's first step to come */
    uint32_t priority[CARACAL_MOST_DEVICES * (int)CRL_DEVICE_STREAMS];
} crl_shuffle;

/* -1 for a step of other processes. */
static int32_t crl_lane_of_step(const crl_shuffle *shuffle, int64_t index) {
    const crl_step *step = &shuffle->schedule->step[index];
    if (!crl_takes_part(shuffle->team, step)) {
        return -1;
    }
    return crl_local_member(shuffle->team, step) * CRL_DEVICE_STREAMS +
           crl_local_stream(shuffle->team, step);
}

static void crl_advance_lane(crl_shuffle *shuffle, int32_t lane, int64_t from) {
    while (from < shuffle->schedule->steps && crl_lane_of_step(shuffle, from) != lane) {
        from++;
    }
    shuffle->next[lane] = from;
}

static int crl_is_lane_ready(const crl_shuffle *shuffle, int32_t lane) {
    if (shuffle->next[lane] == shuffle->schedule->steps) {
        return 0;
    }
    const crl_step *step = &shuffle->schedule->step[shuffle->next[lane]];
    for (int32_t w = 0; w < step->waits; w++) {
        int32_t awaited = shuffle->schedule->wait[step->first_wait + w];
        int32_t its_lane = crl_lane_of_step(shuffle, awaited);
        if (its_lane >= 0 && shuffle->next[its_lane] <= awaited) {
            return 0;
        }
    }
    return 1;
}

/* -1 when all have ended. */
static int32_t crl_pick_lane(const crl_shuffle *shuffle) {
    int32_t best = -1;
    for (int32_t lane = 0; lane < shuffle->team->locals * CRL_DEVICE_STREAMS; lane++) {
        if ((best < 0 || shuffle->priority[lane] > shuffle->priority[best]) &&
            crl_is_lane_ready(shuffle, lane)) {
            best = lane;
        }
    }
    return best;
}

static caracal_status crl_run_shuffled(crl_transport *transport, const crl_errand *errand,
                                       uint64_t *random, crl_message *message) {
    crl_shuffle shuffle = {&transport->team, errand->schedule, {0}, {0}};
    uint32_t steps_a_change = 1U << crl_random(random) % 16;
    for (int32_t lane = 0; lane < transport->team.locals * CRL_DEVICE_STREAMS; lane++) {
        crl_advance_lane(&shuffle, lane, 0);
        shuffle.priority[lane] = crl_random(random);
    }
    for (int32_t lane = crl_pick_lane(&shuffle); lane >= 0; lane = crl_pick_lane(&shuffle)) {
        int64_t index = shuffle.next[lane];
        CRL_TRY(crl_take_step(transport, errand, &errand->schedule->step[index], message));
        crl_advance_lane(&shuffle, lane, index + 1);
        if (crl_random(random) % steps_a_change == 0) {
            shuffle.priority[lane] = crl_random(random);
        }
    }
    return CARACAL_OK;
}

static caracal_status crl_simulated_run(crl_transport *transport, const crl_errand *errand,
                                        crl_message *message) {
    crl_simulation simulation = crl_simulation_of(transport);
    if (simulation.random != 0) {
        caracal_status status = crl_run_shuffled(transport, errand, &simulation.random, message);
        memcpy(transport->state, &simulation, sizeof simulation);
        return status;
    }
    for (int64_t index = 0; index < errand->schedule->steps; index++) {
        const crl_step *step = &errand->schedule->step[index];
        if (crl_takes_part(&transport->team, step)) {
            CRL_TRY(crl_take_step(transport, errand, step, message));
        }
    }
    return CARACAL_OK;
}

CRL_INTERNAL const crl_carrier *crl_simulated_carrier(void) {
    static const crl_carrier carrier = {
        crl_simulated_open,    crl_simulated_close,      crl_simulated_enter,
        crl_simulated_stream,  crl_simulated_free_bytes, crl_simulated_allocate,
        crl_simulated_release, crl_simulated_prepare,    crl_simulated_run,
        crl_simulated_wait,    crl_simulated_send,       crl_simulated_receive,
        crl_simulated_hang_up};
    return &carrier;
}
