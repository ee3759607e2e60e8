/* A team's policy, whatever its transport: what is checked, and what follows a failure. */
#include "transport.h"

#include "../../base/threads.h"

static const double crl_default_timeout = 3600;
static const double crl_longest_timeout = 1e9; /* its nanoseconds still fit a clock */

static caracal_status crl_report_failure(const crl_failure *failure, crl_message *message) {
    if (failure->status != CARACAL_OK) {
        *message = failure->message;
    }
    return failure->status;
}

static crl_failure crl_no_failure(void) {
    crl_failure none = {CARACAL_OK, {"", -1}};
    return none;
}

/* A rank that failed while it was to send or receive is out of step with the others for good. */
static void crl_disconnect_on_failure(crl_transport *transport, const crl_failure *failure) {
    if (failure->status == CARACAL_OK || !transport->team.has_ranks ||
        transport->loss.status != CARACAL_OK) {
        return;
    }
    transport->loss = *failure;
    if (failure->status != CARACAL_RANK_LOST) {
        transport->loss.status =
            crl_fail(&transport->loss.message, CARACAL_RANK_LOST, "rank %d left the others: %.250s",
                     (int)transport->team.first_local, failure->message.text);
    }
    transport->ops->disconnect(transport);
}

static void crl_keep_failure(crl_transport *transport, const crl_failure *failure) {
    if (transport->pending.status == CARACAL_OK) {
        transport->pending = *failure;
    }
}

static caracal_status crl_check_team(const crl_team *team, crl_message *message) {
    int is_on_gpu = team->transport && team->transport->is_on_gpu;
    return is_on_gpu && !crl_find_cuda(message) ? CARACAL_NO_GPU : CARACAL_OK;
}

CRL_INTERNAL int crl_is_inherited(const crl_team *team) {
    crl_message unread;
    return crl_check_team(team, &unread) != CARACAL_OK;
}

/* ---- Opening and closing ---- */

static const crl_transport_ops *crl_choose_transport(const crl_team_request *request) {
#ifdef CARACAL_CUDA
    if (request->is_on_gpu) {
        return crl_cuda_transport();
    }
#endif
    return request->hooks->transport ? request->hooks->transport : crl_simulated_transport();
}

static void crl_start_transport(crl_transport *transport, const crl_team_request *request) {
    const caracal_options *options = request->options;
    memset(transport, 0, sizeof *transport);
    transport->ops = crl_choose_transport(request);
    transport->is_on_gpu = request->is_on_gpu;
    transport->team.members = CRL_MAX(options->device_count, 1);
    transport->team.locals = transport->team.members;
    transport->team.transport = transport;
    transport->mem = *request->mem;
    transport->threads = crl_thread_count(options->threads);
    transport->timeout =
        options->timeout > 0 ? CRL_MIN(options->timeout, crl_longest_timeout) : crl_default_timeout;
}

static void crl_close_transport(crl_transport *transport) {
    if (transport->ops->close) {
        transport->ops->close(transport);
    }
}

CRL_INTERNAL caracal_status crl_open_team(const crl_team_request *request, crl_team *team,
                                          crl_message *message) {
    int32_t listed = request->options->device_count;
    memset(team, 0, sizeof *team);
    if (listed < 0 || listed > CARACAL_MOST_DEVICES) {
        return crl_fail(message, CARACAL_INVALID_INPUT,
                        "device_count is %d, but a process can have 0 to %d devices", (int)listed,
                        (int)CARACAL_MOST_DEVICES);
    }
    if (request->is_on_gpu && !crl_find_cuda(message)) {
        return CARACAL_NO_GPU;
    }

    crl_transport stand_in; /* for telling the other ranks that there is no memory */
    crl_transport *allocated = CRL_NEW(request->mem, crl_transport, 1);
    crl_transport *transport = allocated ? allocated : &stand_in;
    crl_start_transport(transport, request);
    caracal_status status = transport->ops->open(transport, request, message);
    if (status == CARACAL_OK && !allocated) {
        status = crl_fail(message, CARACAL_OUT_OF_MEMORY, "out of host memory");
    }
    status = crl_team_agree(&transport->team, status, message);
    if (status != CARACAL_OK || !allocated) {
        crl_close_transport(transport);
        crl_free(request->mem, allocated);
        return status;
    }
    *team = allocated->team;
    return CARACAL_OK;
}

CRL_INTERNAL void crl_close_team(crl_team *team) {
    if (team->transport) {
        crl_memory mem = team->transport->mem;
        if (!crl_is_inherited(team)) {
            crl_close_transport(team->transport);
        }
        crl_free(&mem, team->transport);
    }
    memset(team, 0, sizeof *team);
}

/* ---- Members ---- */

CRL_INTERNAL void crl_team_enter(const crl_team *team, int32_t member) {
    if (team->transport->ops->enter && !crl_is_inherited(team)) {
        team->transport->ops->enter(team->transport, member - team->first_local);
    }
}

CRL_INTERNAL void crl_team_leave(const crl_team *team) {
    crl_team_enter(team, team->first_local - 1);
}

CRL_INTERNAL void *crl_team_stream(const crl_team *team, int32_t member) {
    const crl_transport_ops *ops = team->transport->ops;
    return ops->stream ? ops->stream(team->transport, member - team->first_local) : NULL;
}

/* ---- Schedules ---- */

static caracal_status crl_check_devices(const crl_team *team, const crl_schedule *schedule,
                                        crl_message *message) {
    if (schedule->devices > team->members) {
        return crl_fail(message, CARACAL_INTERNAL_ERROR,
                        "internal error: a schedule for %d devices, on a team of %d",
                        (int)schedule->devices, (int)team->members);
    }
    return CARACAL_OK;
}

static int crl_is_in_bounds(const crl_team *team, const crl_buffers *buffers, crl_address address,
                            int64_t bytes) {
    if (!crl_is_local(team, address.device)) {
        return address.device >= 0 && address.device < team->members;
    }
    const crl_buffers *own = &buffers[address.device - team->first_local];
    return address.buffer >= 0 && address.buffer < CRL_BUFFERS && own->memory[address.buffer] &&
           address.offset >= 0 && bytes > 0 && bytes <= own->bytes[address.buffer] - address.offset;
}

static caracal_status crl_check_copies(const crl_team *team, const crl_run_request *request,
                                       crl_message *message) {
    CRL_TRY(crl_check_devices(team, request->schedule, message));
    for (int64_t index = 0; index < request->schedule->steps; index++) {
        const crl_step *step = &request->schedule->step[index];
        if (crl_is_copy(step) &&
            !(crl_is_in_bounds(team, request->buffers, step->to, step->bytes) &&
              crl_is_in_bounds(team, request->buffers, step->from, step->bytes))) {
            return crl_fail(
                message, CARACAL_INTERNAL_ERROR,
                "internal error: step %lld copies %lld bytes outside the buffers, from "
                "device %d, buffer %d, offset %lld to device %d, buffer %d, offset %lld",
                (long long)index, (long long)step->bytes, (int)step->from.device,
                (int)step->from.buffer, (long long)step->from.offset, (int)step->to.device,
                (int)step->to.buffer, (long long)step->to.offset);
        }
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_team_prepare(const crl_team *team, const crl_schedule *schedule,
                                             crl_message *message) {
    CRL_TRY(crl_report_failure(&team->transport->loss, message));
    CRL_TRY(crl_check_devices(team, schedule, message));
    const crl_transport_ops *ops = team->transport->ops;
    return ops->prepare ? ops->prepare(team->transport, schedule, message) : CARACAL_OK;
}

CRL_INTERNAL void crl_team_run(const crl_team *team, const crl_schedule *schedule,
                               const crl_buffers *buffers, crl_step_worker *worker, void *context) {
    crl_transport *transport = team->transport;
    crl_run_request request = {schedule, buffers, worker, context};
    crl_failure failure = crl_no_failure();
    if (transport->loss.status != CARACAL_OK) {
        return;
    }
    failure.status = crl_check_copies(team, &request, &failure.message);
    if (failure.status == CARACAL_OK) {
        failure.status = transport->ops->run(transport, &request, &failure.message);
    }
    crl_keep_failure(transport, &failure);
    if (failure.status != CARACAL_UNSUPPORTED) {
        crl_disconnect_on_failure(transport, &failure);
    }
}

CRL_INTERNAL caracal_status crl_team_wait(const crl_team *team, int blocks, crl_message *message) {
    crl_transport *transport = team->transport;
    crl_failure failure = crl_no_failure();
    CRL_TRY(crl_check_team(team, message));
    if (transport->ops->wait) {
        failure.status = transport->ops->wait(transport, blocks, &failure.message);
    }
    crl_keep_failure(transport, transport->loss.status != CARACAL_OK ? &transport->loss : &failure);
    crl_disconnect_on_failure(transport, &failure);
    failure = transport->pending;
    transport->pending = crl_no_failure();
    return crl_report_failure(&failure, message);
}

/* ---- Between two ranks ---- */

static caracal_status crl_transfer_side(const crl_team *team, crl_peer_transfer side,
                                        crl_message *message) {
    crl_transport *transport = team->transport;
    if (side.peer < 0 || side.peer >= team->members || crl_is_local(team, side.peer)) {
        return crl_fail(message, CARACAL_INTERNAL_ERROR,
                        "internal error: member %d is not another rank", (int)side.peer);
    }
    CRL_TRY(crl_check_team(team, message));
    if (transport->loss.status == CARACAL_OK && side.bytes > 0) {
        crl_failure failure = crl_no_failure();
        failure.status = transport->ops->transfer(transport, &side, &failure.message);
        crl_disconnect_on_failure(transport, &failure);
    }
    return crl_report_failure(&transport->loss, message);
}

CRL_INTERNAL caracal_status crl_team_send(const crl_team *team, int32_t to, const void *bytes,
                                          size_t count, crl_message *message) {
    crl_peer_transfer side = {to, NULL, bytes, count};
    return crl_transfer_side(team, side, message);
}

CRL_INTERNAL caracal_status crl_team_receive(const crl_team *team, int32_t from, void *bytes,
                                             size_t count, crl_message *message) {
    crl_peer_transfer side = {from, bytes, NULL, count};
    return crl_transfer_side(team, side, message);
}
