#include "transport.h"

#include "../src/scale_out/team/transport.h"

typedef struct test_state {
    const test_link *link;
    uint64_t random; /* 0 keeps the schedule's order */
} test_state;

static test_state state_of(const crl_transport *transport) {
    test_state state;
    memcpy(&state, transport->state, sizeof state);
    return state;
}

static caracal_status open_team(crl_transport *transport, const crl_team_request *request,
                                crl_message *message) {
    test_state state = {request->hooks->rank_link, request->hooks->shuffle_seed};
    memcpy(transport->state, &state, sizeof state);
    if (!state.link) {
        return crl_simulated_transport()->open(transport, request, message);
    }
    transport->team.members = state.link->ranks;
    transport->team.first_local = state.link->rank;
    transport->team.locals = 1;
    transport->team.has_ranks = 1;
    return CARACAL_OK;
}

/* ---- Between ranks ---- */

static caracal_status rank_is_lost(const crl_transport *transport, int32_t rank,
                                   crl_message *message) {
    return crl_fail(message, CARACAL_RANK_LOST, "rank %d is gone, or was silent for %g seconds",
                    (int)rank, transport->timeout);
}

static caracal_status send_to(crl_transport *transport, int32_t to, const void *bytes, size_t count,
                              crl_message *message) {
    const test_link *link = state_of(transport).link;
    int is_sent = link->send(link->context, to, bytes, count, transport->timeout);
    return is_sent ? CARACAL_OK : rank_is_lost(transport, to, message);
}

static caracal_status receive_from(crl_transport *transport, int32_t from, void *bytes,
                                   size_t count, crl_message *message) {
    const test_link *link = state_of(transport).link;
    int has_come = link->receive(link->context, from, bytes, count, transport->timeout);
    return has_come ? CARACAL_OK : rank_is_lost(transport, from, message);
}

static caracal_status transfer(crl_transport *transport, const crl_peer_transfer *side,
                               crl_message *message) {
    return side->to ? receive_from(transport, side->peer, side->to, side->bytes, message)
                    : send_to(transport, side->peer, side->from, side->bytes, message);
}

static void disconnect(crl_transport *transport) {
    const test_link *link = state_of(transport).link;
    link->disconnect(link->context);
}

/* ---- Running a schedule ---- */

/* A step within this process is left to the library, as a schedule of one step. */
static caracal_status take_step(crl_transport *transport, const crl_run_request *request,
                                crl_step *step, crl_message *message) {
    if (crl_is_copy(step)) {
        void *to = crl_locate_address(&transport->team, request->buffers, step->to);
        const void *from = crl_locate_address(&transport->team, request->buffers, step->from);
        if (!to) {
            return send_to(transport, step->to.device, from, (size_t)step->bytes, message);
        }
        if (!from) {
            return receive_from(transport, step->from.device, to, (size_t)step->bytes, message);
        }
    }
    crl_schedule one_step = {.step = step, .steps = 1};
    crl_run_request part = {&one_step, request->buffers, request->worker, request->context};
    return crl_simulated_transport()->run(transport, &part, message);
}

/* A lane is one stream of one local member. The ready lane of the highest priority goes next, and
 * in some runs the priorities seldom change, so that lanes fall as far behind as they may. */
typedef struct shuffle_state {
    const crl_team *team;
    const crl_schedule *schedule;
    int64_t
        next[CARACAL_MOST_DEVICES * (int)CRL_DEVICE_STREAMS]; /* each lane's first step to come */
    uint32_t priority[CARACAL_MOST_DEVICES * (int)CRL_DEVICE_STREAMS];
} shuffle_state;

/* -1 for a step of other processes. */
static int32_t lane_of_step(const shuffle_state *shuffle, int64_t index) {
    const crl_step *step = &shuffle->schedule->step[index];
    if (!crl_takes_part(shuffle->team, step)) {
        return -1;
    }
    return crl_local_member(shuffle->team, step) * CRL_DEVICE_STREAMS +
           crl_local_stream(shuffle->team, step);
}

static void advance_lane(shuffle_state *shuffle, int32_t lane, int64_t from) {
    while (from < shuffle->schedule->steps && lane_of_step(shuffle, from) != lane) {
        from++;
    }
    shuffle->next[lane] = from;
}

static int is_lane_ready(const shuffle_state *shuffle, int32_t lane) {
    if (shuffle->next[lane] == shuffle->schedule->steps) {
        return 0;
    }
    const crl_step *step = &shuffle->schedule->step[shuffle->next[lane]];
    for (int32_t w = 0; w < step->waits; w++) {
        int32_t awaited = shuffle->schedule->wait[step->first_wait + w];
        int32_t its_lane = lane_of_step(shuffle, awaited);
        if (its_lane >= 0 && shuffle->next[its_lane] <= awaited) {
            return 0;
        }
    }
    return 1;
}

/* -1 when all have ended. */
static int32_t pick_lane(const shuffle_state *shuffle) {
    int32_t best = -1;
    for (int32_t lane = 0; lane < shuffle->team->locals * CRL_DEVICE_STREAMS; lane++) {
        if ((best < 0 || shuffle->priority[lane] > shuffle->priority[best]) &&
            is_lane_ready(shuffle, lane)) {
            best = lane;
        }
    }
    return best;
}

static caracal_status run_shuffled(crl_transport *transport, const crl_run_request *request,
                                   uint64_t *random, crl_message *message) {
    shuffle_state shuffle = {&transport->team, request->schedule, {0}, {0}};
    uint32_t steps_a_change = 1U << crl_random(random) % 16;
    for (int32_t lane = 0; lane < transport->team.locals * CRL_DEVICE_STREAMS; lane++) {
        advance_lane(&shuffle, lane, 0);
        shuffle.priority[lane] = crl_random(random);
    }
    for (int32_t lane = pick_lane(&shuffle); lane >= 0; lane = pick_lane(&shuffle)) {
        int64_t index = shuffle.next[lane];
        CRL_TRY(take_step(transport, request, &request->schedule->step[index], message));
        advance_lane(&shuffle, lane, index + 1);
        if (crl_random(random) % steps_a_change == 0) {
            shuffle.priority[lane] = crl_random(random);
        }
    }
    return CARACAL_OK;
}

static caracal_status run_steps(crl_transport *transport, const crl_run_request *request,
                                crl_message *message) {
    test_state state = state_of(transport);
    if (state.random != 0) {
        caracal_status status = run_shuffled(transport, request, &state.random, message);
        memcpy(transport->state, &state, sizeof state);
        return status;
    }
    for (int64_t index = 0; index < request->schedule->steps; index++) {
        crl_step *step = &request->schedule->step[index];
        if (crl_takes_part(&transport->team, step)) {
            CRL_TRY(take_step(transport, request, step, message));
        }
    }
    return CARACAL_OK;
}

void use_test_transport(crl_hooks *hooks, const test_link *link, uint64_t shuffle_seed) {
    static crl_transport_ops ops;
    if (!ops.open) {
        ops = *crl_simulated_transport();
        ops.open = open_team;
        ops.run = run_steps;
        ops.transfer = transfer;
        ops.disconnect = disconnect;
    }
    hooks->transport = &ops;
    hooks->rank_link = link;
    hooks->shuffle_seed = shuffle_seed;
}
