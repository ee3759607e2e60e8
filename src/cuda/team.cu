// The transport for CUDA: opening a team's GPUs, traffic in host memory, and the table that it
// exports.
#include "team_pinned.cuh"
#include "team_run.cuh"

#include <algorithm>
#include <iterator>
#include <new>

namespace {

// ---- Opening and closing ----

caracal_status crl_check_listed_devices(const caracal_options &options, int present,
                                        crl_message *message) {
    for (int32_t listed = 0; listed < options.device_count; listed++) {
        const int device = options.devices[listed];
        if (device < 0 || device >= present) {
            snprintf(message->text, sizeof message->text,
                     "there is no device %d: this process sees %d, numbered from 0", device,
                     present);
            return CARACAL_INVALID_INPUT;
        }
    }
    return CARACAL_OK;
}

// Failures are ignored: access may be enabled already, and copies also work without it.
void crl_enable_peer_access(crl_device_guard &guard, const crl_gpu_member *member,
                            int32_t members) {
    for (int32_t from = 0; from < members; from++) {
        guard.select(member[from].device);
        for (int32_t to = 0; to < members; to++) {
            if (member[to].device != member[from].device &&
                cudaDeviceEnablePeerAccess(member[to].device, 0) != cudaSuccess) {
                cudaGetLastError();
            }
        }
    }
}

// An event can be recorded only on a stream of its own device.
caracal_status crl_check_callers_stream(crl_device_guard &guard, crl_gpu_member &first,
                                        crl_message *message) {
    guard.select(first.device);
    first.origin = crl_stream_for(guard, first.origin);
    guard.make(first, first.boundary);
    CRL_TRY(crl_gpu_report(guard, message));
    if (!guard.check(cudaEventRecord(first.boundary, first.origin))) {
        snprintf(message->text, sizeof message->text,
                 "the stream must belong to the first device, which is %d: %s", first.device,
                 guard.failure);
        return CARACAL_INVALID_INPUT;
    }
    return CARACAL_OK;
}

caracal_status crl_open_listed_devices(crl_device_guard &guard, crl_gpu_team &gpus,
                                       const caracal_options &options, crl_message *message) {
    for (int32_t local = 0; local < options.device_count; local++) {
        crl_gpu_member &member = gpus.member[local];
        member.device = options.devices[local];
        if (local > 0) {
            guard.make(member, member.origin, CRL_WHENEVER);
        }
    }
    crl_enable_peer_access(guard, gpus.member, options.device_count);
    return crl_check_callers_stream(guard, gpus.member[0], message);
}

// The options are checked last, once the link can tell the other ranks of a mistake.
caracal_status crl_open_rank(crl_device_guard &guard, crl_transport *transport,
                             const caracal_options &options, crl_message *message) {
    crl_team &team = transport->team;
    crl_gpu_team &gpus = crl_gpus_of(transport);
    crl_gpu_member &member = gpus.member[0];
    cudaStream_t &stream = member.stream[CRL_FIRST_RECEIVE_STREAM];
    team.locals = 1;
    CRL_TRY(crl_link::describe(options.communicator, team, member.device, message));
    guard.make(member, stream, CRL_URGENT);
    CRL_TRY(crl_gpu_report(guard, message));
    CRL_TRY(gpus.link.open(options.communicator, *transport, stream, message));
    team.has_ranks = 1;
    team.staging_bytes = int64_t(crl_link_staging_bytes);
    if (options.device_count > 1 ||
        (options.device_count == 1 && options.devices[0] != member.device)) {
        snprintf(message->text, sizeof message->text,
                 "with a communicator, no device can be listed but its own, which is %d",
                 member.device);
        return CARACAL_INVALID_INPUT;
    }
    return crl_check_callers_stream(guard, member, message);
}

caracal_status crl_gpu_team_open(crl_transport *transport, const crl_team_request *request,
                                 crl_message *message) {
    const caracal_options &options = *request->options;
    crl_gpu_team &gpus = *new (transport->state) crl_gpu_team();
    gpus.device_before_entering = -1;
    gpus.member[0].origin = static_cast<cudaStream_t>(options.stream);
    crl_device_guard guard;
    int present = 0;
    cudaError_t start = cudaGetDeviceCount(&present);
    if (start == cudaSuccess) {
        start = cudaGetDevice(&gpus.member[0].device);
    }
    if (!guard.check(start)) {
        // Where others started CUDA before a fork, only this error tells of it.
        return crl_gpu_fail(
            message, CARACAL_NO_GPU, "no GPU",
            start == cudaErrorInitializationError
                ? "CUDA failed to initialize, which it does after a fork. " CRL_FORK_REMEDY
                : guard.failure);
    }
    crl_watch_for_forks();
    if (options.communicator) {
        return crl_open_rank(guard, transport, options, message);
    }
    CRL_TRY(crl_check_listed_devices(options, present, message));
    if (options.device_count > 0) {
        return crl_open_listed_devices(guard, gpus, options, message);
    }
    gpus.member[0].origin = crl_stream_for(guard, options.stream);
    return guard.failure ? crl_gpu_fail(message, CARACAL_NO_GPU, "no GPU", guard.failure)
                         : CARACAL_OK;
}

void crl_close_stream(cudaStream_t stream) {
    if (stream) {
        cudaStreamSynchronize(stream);
        cudaStreamDestroy(stream);
    }
}

void crl_close_event(cudaEvent_t event) {
    if (event) {
        cudaEventDestroy(event);
    }
}

void crl_gpu_team_close(crl_transport *transport) {
    crl_gpu_team &gpus = crl_gpus_of(transport);
    gpus.relaxed.reset(); // in case it was not left
    const crl_relaxed_capture relaxed;
    if (cudaStream_t &links = gpus.member[0].stream[CRL_FIRST_RECEIVE_STREAM]) {
        crl_device_guard guard;
        guard.select(gpus.member[0].device);
        cudaStreamSynchronize(links);
        if (!gpus.link.close()) {
            links = nullptr;
        }
    }
    for (int32_t local = 0; local < transport->team.locals; local++) {
        crl_gpu_member &member = gpus.member[local];
        std::for_each(std::begin(member.stream), std::end(member.stream), crl_close_stream);
        crl_close_stream(local > 0 ? member.origin : nullptr);
        std::for_each(member.ended, member.ended + member.steps, crl_close_event);
        crl_close_event(member.boundary);
        crl_gpu_delete(&transport->mem, member.ended);
    }
    gpus.~crl_gpu_team();
}

// ---- Members ----

void crl_gpu_team_enter(crl_transport *transport, int32_t local) {
    crl_gpu_team &gpus = crl_gpus_of(transport);
    int &before = gpus.device_before_entering;
    int current = 0;
    if ((local < 0 && before < 0) || cudaGetDevice(&current) != cudaSuccess) {
        return;
    }
    const int wanted = local < 0 ? before : gpus.member[local].device;
    if (local < 0) {
        before = -1;
        gpus.relaxed.reset();
    } else if (before < 0) {
        before = current;
        gpus.relaxed.emplace();
    }
    if (wanted != current) {
        cudaSetDevice(wanted);
    }
}

void *crl_gpu_team_stream(crl_transport *transport, int32_t local) {
    return crl_gpus_of(transport).member[local].origin;
}

int64_t crl_gpu_team_free_bytes(crl_transport *transport, int32_t local) {
    const crl_gpu_member *member = crl_gpus_of(transport).member;
    size_t free_bytes = 0;
    size_t all_bytes = 0;
    crl_device_guard guard;
    guard.select(member[local].device);
    guard.check(cudaMemGetInfo(&free_bytes, &all_bytes));
    return int64_t(free_bytes) /
           std::count_if(member, member + transport->team.locals, [&](const crl_gpu_member &other) {
               return other.device == member[local].device;
           });
}

caracal_status crl_gpu_team_wait(crl_transport *transport, int blocks, crl_message *message) {
    crl_gpu_team &gpus = crl_gpus_of(transport);
    crl_device_guard guard;
    for (int32_t local = 0; blocks && local < transport->team.locals; local++) {
        const crl_gpu_member &member = gpus.member[local];
        guard.select(member.device);
        // Waiting for the default stream's stand-in does not wait for the default stream, as an
        // event on it does. The other members need that before they read the caller's arrays.
        if (local > 0) {
            guard.check(cudaStreamWaitEvent(member.origin, gpus.member[0].boundary));
        } else if (transport->team.locals > 1) {
            guard.check(cudaEventRecord(member.boundary, member.origin));
        }
        guard.check(cudaStreamSynchronize(member.origin));
    }
    CRL_TRY(crl_gpu_report(guard, message));
    return gpus.link.report(message);
}

// ---- Between ranks ----

#ifndef CARACAL_CORE_ONLY

// NCCL's kernels for two communicators can deadlock unless all GPUs run them in one order. So ours
// follow whatever the caller has enqueued, its own collectives included.
void crl_follow_callers_stream(const crl_gpu_member &member, cudaStream_t stream) {
    crl_gpu_calls calls = {}; // the ranks must also be able to agree that the stream is unusable
    if (member.boundary && !calls.is_captured(member.origin) &&
        calls.check(cudaEventRecord(member.boundary, member.origin))) {
        calls.check(cudaStreamWaitEvent(stream, member.boundary));
    }
}

// The transfer's pointer is to host memory.
caracal_status crl_gpu_team_transfer(crl_transport *transport, const crl_peer_transfer *transfer,
                                     crl_message *message) {
    crl_gpu_team &gpus = crl_gpus_of(transport);
    const cudaStream_t stream = gpus.member[0].stream[CRL_FIRST_RECEIVE_STREAM];
    char *staging = gpus.link.staging;
    crl_device_guard guard;
    guard.select(gpus.member[0].device);
    crl_follow_callers_stream(gpus.member[0], stream);
    for (size_t done = 0; done < transfer->bytes && !guard.failure;
         done += crl_link_staging_bytes) {
        const size_t bytes = CRL_MIN(transfer->bytes - done, crl_link_staging_bytes);
        if (transfer->to) {
            CRL_TRY(gpus.link.enqueue({transfer->peer, staging, nullptr, bytes}, message));
            guard.check(cudaMemcpyAsync(static_cast<char *>(transfer->to) + done, staging, bytes,
                                        cudaMemcpyDeviceToHost, stream));
        } else if (guard.check(cudaMemcpyAsync(staging,
                                               static_cast<const char *>(transfer->from) + done,
                                               bytes, cudaMemcpyHostToDevice, stream))) {
            CRL_TRY(gpus.link.enqueue({transfer->peer, nullptr, staging, bytes}, message));
        }
    }
    guard.check(cudaStreamSynchronize(stream));
    CRL_TRY(crl_gpu_report(guard, message));
    return gpus.link.report(message);
}

// A copy to the caller's memory may still be under way.
void crl_gpu_team_disconnect(crl_transport *transport) {
    crl_gpu_team &gpus = crl_gpus_of(transport);
    const crl_relaxed_capture relaxed;
    gpus.link.disconnect();
    cudaStreamSynchronize(gpus.member[0].stream[CRL_FIRST_RECEIVE_STREAM]);
}

#endif

} // namespace

extern "C" const crl_transport_ops *crl_cuda_transport(void) {
    static const crl_transport_ops ops = {crl_gpu_team_open,
                                          crl_gpu_team_allocate_pinned,
                                          crl_gpu_team_release_pinned,
                                          CRL_UNLESS_CORE(crl_gpu_team_run),
                                          crl_gpu_team_close,
                                          crl_gpu_team_enter,
                                          crl_gpu_team_stream,
                                          crl_gpu_team_free_bytes,
                                          CRL_UNLESS_CORE(crl_gpu_team_prepare),
                                          crl_gpu_team_wait,
                                          CRL_UNLESS_CORE(crl_gpu_team_transfer),
                                          CRL_UNLESS_CORE(crl_gpu_team_disconnect)};
    return &ops;
}
