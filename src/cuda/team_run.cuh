// Running a schedule on the streams of a team's members.
#ifndef CRL_TEAM_RUN_CUH
#define CRL_TEAM_RUN_CUH

#include "team_members.cuh"

#include <algorithm>

#ifndef CARACAL_CORE_ONLY
namespace {

bool crl_make_room_for_events(const crl_memory *mem, crl_gpu_member &member, int64_t steps) {
    if (steps <= member.steps) {
        return true;
    }
    cudaEvent_t *ended = crl_gpu_new<cudaEvent_t>(mem, size_t(steps));
    if (!ended) {
        return false;
    }
    std::copy_n(member.ended, member.steps, ended);
    crl_gpu_delete(mem, member.ended);
    member.ended = ended;
    member.steps = steps;
    return true;
}

caracal_status crl_gpu_team_prepare(crl_transport *transport, const crl_schedule *schedule,
                                    crl_message *message) {
    const crl_team *team = &transport->team;
    crl_gpu_member *members = crl_gpus_of(transport).member;
    crl_device_guard guard;
    for (int32_t local = 0; local < team->locals; local++) {
        guard.make(members[local], members[local].boundary);
        if (!crl_make_room_for_events(&transport->mem, members[local], schedule->steps)) {
            return crl_gpu_fail(message, CARACAL_OUT_OF_MEMORY, "out of host memory",
                                "no room for a schedule's events");
        }
    }
    for (int64_t index = 0; index < schedule->steps && !guard.failure; index++) {
        const crl_step *step = &schedule->step[index];
        if (!crl_takes_part(team, step)) {
            continue;
        }
        crl_gpu_member &member = members[crl_local_member(team, step)];
        guard.make(member, member.stream[crl_local_stream(team, step)], step->urgency);
        if (step->is_awaited) {
            guard.make(member, member.ended[index]);
        }
    }
    return crl_gpu_report(guard, message);
}

class crl_gpu_run {
  public:
    crl_gpu_run(crl_transport *transport, const crl_run_request *request)
        : team(&transport->team), gpus(crl_gpus_of(transport)), request(*request) {
    }

    caracal_status issue(crl_message *message) {
        if (team->has_ranks && guard.is_captured(select_member(0).origin)) {
            return crl_gpu_fail(message, CARACAL_UNSUPPORTED, "the stream is being captured",
                                "work with a communicator cannot go into a CUDA graph");
        }
        caracal_status status = CARACAL_OK;
        align_members();
        for (int64_t index = 0; index < request.schedule->steps; index++) {
            if (status == CARACAL_OK && !guard.failure &&
                crl_takes_part(team, &request.schedule->step[index])) {
                status = issue_step(index, message);
            }
        }
        join_streams();
        align_members();
        return status == CARACAL_OK ? crl_gpu_report(guard, message) : status;
    }

  private:
    const crl_team *team;
    crl_gpu_team &gpus;
    const crl_run_request &request;
    crl_device_guard guard;
    bool is_used[CARACAL_MOST_DEVICES][CRL_DEVICE_STREAMS] = {};

    // A thread's default stream is that of its current device, so this comes before any use.
    crl_gpu_member &select_member(int32_t local) {
        guard.select(gpus.member[local].device);
        return gpus.member[local];
    }

    // Each member's origin, and the first one's boundary, come after the work on all origins.
    void align_members() {
        const crl_gpu_member &first = gpus.member[0];
        for (int32_t local = 1; local < team->locals; local++) {
            const crl_gpu_member &other = select_member(local);
            guard.check(cudaEventRecord(other.boundary, other.origin));
            guard.check(cudaStreamWaitEvent(select_member(0).origin, other.boundary));
        }
        guard.check(cudaEventRecord(first.boundary, select_member(0).origin));
        for (int32_t local = 1; local < team->locals; local++) {
            guard.check(cudaStreamWaitEvent(select_member(local).origin, first.boundary));
        }
    }

    void join_streams() {
        for (int32_t local = 0; local < team->locals; local++) {
            const crl_gpu_member &member = select_member(local);
            for (int index = 0; index < CRL_DEVICE_STREAMS; index++) {
                if (is_used[local][index]) {
                    guard.check(cudaEventRecord(member.boundary, member.stream[index]));
                    guard.check(cudaStreamWaitEvent(member.origin, member.boundary));
                }
            }
        }
    }

    void issue_waits(const crl_step &step, cudaStream_t stream) {
        for (int32_t w = 0; w < step.waits; w++) {
            const int32_t index = request.schedule->wait[step.first_wait + w];
            const crl_step *awaited = &request.schedule->step[index];
            if (crl_takes_part(team, awaited)) {
                const crl_gpu_member &owner = gpus.member[crl_local_member(team, awaited)];
                guard.check(cudaStreamWaitEvent(stream, owner.ended[index]));
            }
        }
    }

    caracal_status issue_copy(const crl_step &step, cudaStream_t stream, crl_message *message) {
        void *to = crl_locate_address(team, request.buffers, step.to);
        const void *from = crl_locate_address(team, request.buffers, step.from);
        const size_t bytes = size_t(step.bytes);
        if (!to || !from) {
            const int peer = to ? step.from.device : step.to.device;
            return gpus.link.enqueue({peer, to, from, bytes}, message);
        }
        guard.check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
        return CARACAL_OK;
    }

    caracal_status issue_step(int64_t index, crl_message *message) {
        const crl_step &step = request.schedule->step[index];
        const int32_t local = crl_local_member(team, &step);
        const int32_t which = crl_local_stream(team, &step);
        const crl_gpu_member &member = select_member(local);
        const cudaStream_t stream = member.stream[which];
        if (!is_used[local][which]) {
            is_used[local][which] = true;
            guard.check(cudaStreamWaitEvent(stream, gpus.member[0].boundary));
        }
        issue_waits(step, stream);
        if (step.action == CRL_DO_WORK) {
            request.worker(request.context, &step, stream);
        } else if (crl_is_copy(&step)) {
            CRL_TRY(issue_copy(step, stream, message));
        }
        if (step.is_awaited) {
            guard.check(cudaEventRecord(member.ended[index], stream));
        }
        return CARACAL_OK;
    }
};

caracal_status crl_gpu_team_run(crl_transport *transport, const crl_run_request *request,
                                crl_message *message) {
    CRL_TRY(crl_gpu_team_prepare(transport, request->schedule, message));
    return crl_gpu_run(transport, request).issue(message);
}

} // namespace
#endif

#endif
