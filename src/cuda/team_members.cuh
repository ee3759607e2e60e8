// A team's members on their GPUs, and going from one GPU to another.
#ifndef CRL_TEAM_MEMBERS_CUH
#define CRL_TEAM_MEMBERS_CUH

#include "default_stream.cuh"
#include "nccl_link.cuh"

#include <optional>

namespace {

struct crl_gpu_member {
    int device;
    cudaStream_t origin;  // orders its work outside schedules
    cudaEvent_t boundary; // of a schedule, where streams fork and join
    // These two grow to what the schedules need.
    cudaStream_t stream[CRL_DEVICE_STREAMS];
    cudaEvent_t *ended; // by the number of an awaited step
    int64_t steps;
};

struct crl_gpu_team {
    crl_gpu_member member[CARACAL_MOST_DEVICES]; // the local ones
    int device_before_entering;                  // -1 outside
    std::optional<crl_relaxed_capture> relaxed;  // from entering to leaving
    crl_link link;
};

static_assert(sizeof(crl_gpu_team) <= sizeof(crl_transport::state), "the state has no room");

inline crl_gpu_team &crl_gpus_of(crl_transport *transport) {
    return *reinterpret_cast<crl_gpu_team *>(transport->state);
}

// Lasts for one call. It keeps the first error, and restores the thread's current device.
struct crl_device_guard : crl_gpu_calls {
    crl_device_guard() : crl_gpu_calls() {
        check(cudaGetDevice(&callers));
        current = callers;
    }
    crl_device_guard(const crl_device_guard &) = delete;
    ~crl_device_guard() {
        select(callers);
    }

    void select(int device) {
        if (device != current && check(cudaSetDevice(device))) {
            current = device;
        }
    }

    void make(const crl_gpu_member &owner, cudaEvent_t &event) {
        if (!event) {
            select(owner.device);
            make_event(event);
        }
    }

    void make(const crl_gpu_member &owner, cudaStream_t &stream, int urgency) {
        if (!stream) {
            select(owner.device);
            make_stream(stream, urgency);
        }
    }

  private:
    crl_relaxed_capture relaxed;
    int callers = 0;
    int current = 0;
};

} // namespace

#endif
