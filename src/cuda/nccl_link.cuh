// A rank's link to the others: a communicator of our own, and a thread that watches over it.
//
// Behind a receive that never ends, almost any CUDA call can block: a launch into a full queue, a
// copy to pageable memory, cudaFree, the loading of a kernel. So the calling thread cannot keep the
// time. The watcher does, and aborts the communicator, which ends NCCL's kernels and frees them
// all. NCCL wants no thread to be calling the communicator then, so ours does not block.
#ifndef CRL_NCCL_LINK_CUH
#define CRL_NCCL_LINK_CUH

#include "../scale_out/team/transport.h"
#include "calls.cuh"
#include "nccl_thread.cuh"

namespace {

// Host memory goes from rank to rank through a buffer of this size on each GPU.
constexpr size_t crl_link_staging_bytes = size_t(2) << 20;

#if defined(CARACAL_NCCL) && !defined(CARACAL_CORE_ONLY)

using crl_link_clock = std::chrono::steady_clock;

// An abort has to wait while each queued transfer notices it in turn, so few may be queued.
constexpr int64_t crl_most_queued_transfers = 32;

__global__ void crl_count_transfers_kernel(volatile int64_t *ended, int64_t count) {
    *ended = count;
}

inline ncclResult_t crl_state_of(ncclComm_t communicator) {
    ncclResult_t state = ncclSuccess;
    const ncclResult_t result = ncclCommGetAsyncError(communicator, &state);
    return result == ncclSuccess ? state : result;
}

// The split waits for all ranks: within the call if the caller's communicator blocks, or else after
// it. One that does not succeed stays tied to that communicator, and may yet write its result, so
// neither that nor its thread goes away.
ncclResult_t crl_duplicate(ncclComm_t callers, crl_seconds timeout, int device, ncclComm_t *copy) {
    ncclComm_t *made = new (std::nothrow) ncclComm_t();
    if (!made) {
        return ncclSystemError;
    }
    const crl_link_clock::time_point start = crl_link_clock::now();
    crl_nccl_thread splitter;
    ncclResult_t result = splitter.call(timeout, [=] {
        cudaSetDevice(device);
        ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
        config.blocking = 0;
        return ncclCommSplit(callers, 0, 0, made, &config);
    });
    while (result == ncclSuccess || result == ncclInProgress) {
        if (crl_link_clock::now() - start >= timeout) {
            return ncclInProgress;
        }
        result = crl_state_of(callers);
        if (result == ncclSuccess && __atomic_load_n(made, __ATOMIC_ACQUIRE)) {
            int ranks = 0;
            ncclCommCount(callers, &ranks); // like any call, it lets go of the finished job
            splitter.end();
            *copy = *made;
            delete made;
            break;
        }
        std::this_thread::yield();
    }
    return result;
}

class crl_link {
  public:
    char *staging = nullptr;

    // Reads the caller's communicator, without communicating.
    static caracal_status describe(void *communicator, crl_team &team, int &device,
                                   crl_message *message) {
        const ncclComm_t callers = static_cast<ncclComm_t>(communicator);
        if (ncclCommCount(callers, &team.members) != ncclSuccess ||
            ncclCommUserRank(callers, &team.first_local) != ncclSuccess ||
            ncclCommCuDevice(callers, &device) != ncclSuccess) {
            return crl_gpu_fail(message, CARACAL_INVALID_INPUT, "the communicator is not usable",
                                ncclGetLastError(nullptr));
        }
        return CARACAL_OK;
    }

    // Here and below, the communicator's device is current. All transfers go on `on`.
    caracal_status open(void *communicator, const crl_transport &transport, cudaStream_t on,
                        crl_message *message) {
        timeout = crl_seconds(transport.timeout);
        stream = on;
        cudaGetDevice(&device);
        const ncclResult_t result =
            crl_duplicate(static_cast<ncclComm_t>(communicator), timeout, device, &own);
        if (result != ncclSuccess) {
            abort_link(result);
            return report(message);
        }
        caracal_status status = equip(message);
        if (status == CARACAL_OK) {
            status = connect_ranks(transport.team, message);
        }
        if (status != CARACAL_OK) {
            disconnect();
        }
        return status;
    }

    // Only once the stream is idle. Returns false if a call that timed out may yet use the stream.
    bool close() {
        if (watcher.joinable()) {
            stop_watching();
        }
        if (own) {
            call_nccl([](ncclComm_t retired) { return ncclCommDestroy(retired); });
            issuer.end();
        }
        if (issuer.has_timed_out()) {
            return false;
        }
        if (staging) {
            cudaFree(staging);
            cudaFreeHost(ended);
        }
        return true;
    }

    caracal_status enqueue(const crl_peer_transfer &side, crl_message *message) {
        const auto post_side = [side, on = stream](ncclComm_t communicator) {
            return post(side, communicator, on);
        };
        return transfer(post_side, message);
    }

    // Whatever was received is good if this gives CARACAL_OK afterwards.
    caracal_status report(crl_message *message) {
        const std::lock_guard<std::mutex> guard(lock);
        if (loss == ncclSuccess) {
            return CARACAL_OK;
        }
        if (loss == ncclInProgress) {
            snprintf(message->text, sizeof message->text,
                     "another rank is gone, or was silent for %g seconds", timeout.count());
            return CARACAL_RANK_LOST;
        }
        return crl_gpu_fail(message, CARACAL_RANK_LOST, "NCCL lost touch with another rank",
                            ncclGetErrorString(loss));
    }

    void disconnect() {
        const std::lock_guard<std::mutex> guard(lock);
        abort_link(ncclInvalidUsage);
    }

  private:
    int device = 0;
    crl_seconds timeout{};
    cudaStream_t stream = nullptr;
    int64_t *ended = nullptr; // transfers, as the GPU counts them in pinned memory
    std::thread watcher;
    std::condition_variable closing;

    std::mutex lock; // guards the members below
    ncclComm_t own = nullptr;
    crl_nccl_thread issuer;          // makes the calls on `own`, except its abort
    ncclResult_t loss = ncclSuccess; // ncclInProgress for a timeout
    int64_t begun = 0;
    bool is_closing = false;

    caracal_status equip(crl_message *message) {
        crl_gpu_calls calls = {};
        if (calls.check(cudaMalloc(&staging, crl_link_staging_bytes)) &&
            calls.check(cudaHostAlloc(&ended, sizeof *ended, cudaHostAllocMapped))) {
            *ended = 0;
            calls.check(cudaMemsetAsync(staging, 0, crl_link_staging_bytes, stream));
        }
        CRL_TRY(crl_gpu_report(calls, message));
        try {
            watcher = std::thread([this] { watch(); });
        } catch (const std::exception &error) {
            return crl_gpu_fail(message, CARACAL_OUT_OF_MEMORY, "no thread", error.what());
        }
        return CARACAL_OK;
    }

    // NCCL connects two ranks, and takes memory for that, when they first talk.
    caracal_status connect_ranks(const crl_team &team, crl_message *message) {
        const auto connect_all = [members = team.members, buffer = staging,
                                  on = stream](ncclComm_t communicator) {
            ncclGroupStart();
            for (int peer = 0; peer < members; peer++) {
                post({peer, nullptr, buffer, 1}, communicator, on);
                post({peer, buffer + 1 + peer, nullptr, 1}, communicator, on);
            }
            return ncclGroupEnd();
        };
        CRL_TRY(transfer(connect_all, message));
        crl_gpu_calls calls = {};
        calls.check(cudaStreamSynchronize(stream));
        CRL_TRY(report(message));
        return crl_gpu_report(calls, message);
    }

    static ncclResult_t post(const crl_peer_transfer &side, ncclComm_t communicator,
                             cudaStream_t on) {
        return side.to ? ncclRecv(side.to, side.bytes, ncclChar, side.peer, communicator, on)
                       : ncclSend(side.from, side.bytes, ncclChar, side.peer, communicator, on);
    }

    template <class Call>
    ncclResult_t call_nccl(Call call) {
        return issuer.call(timeout, [call, communicator = own, its_device = device] {
            cudaSetDevice(its_device);
            return call(communicator);
        });
    }

    // Returns whether NCCL's call is still in progress.
    template <class Call>
    bool is_in_progress(Call call) {
        const std::lock_guard<std::mutex> guard(lock);
        const ncclResult_t result = own ? call() : ncclSuccess;
        if ((result != ncclSuccess && result != ncclInProgress) || issuer.has_timed_out()) {
            abort_link(result);
        }
        return result == ncclInProgress;
    }

    int64_t count_ended() const {
        return *static_cast<volatile int64_t *>(ended);
    }

    // The count also stands still if this rank's own GPU has failed, which the stream then says.
    caracal_status await_room(crl_message *message) {
        while (begun - count_ended() >= crl_most_queued_transfers) {
            CRL_TRY(report(message));
            crl_gpu_calls calls = {};
            const cudaError_t state = cudaStreamQuery(stream);
            calls.check(state == cudaErrorNotReady ? cudaSuccess : state);
            CRL_TRY(crl_gpu_report(calls, message));
            std::this_thread::yield();
        }
        return CARACAL_OK;
    }

    // Nothing may follow on the stream until NCCL has launched its kernel, from another thread.
    template <class Call>
    caracal_status transfer(Call call, crl_message *message) {
        CRL_TRY(await_room(message));
        is_in_progress([&] {
            begun++;
            return call_nccl(call);
        });
        while (is_in_progress([&] { return crl_state_of(own); })) {
            std::this_thread::yield();
        }
        CRL_TRY(report(message));
        crl_gpu_calls calls = {};
        calls.launch(stream, crl_count_transfers_kernel, 1, 1, 0, ended, begun);
        return crl_gpu_report(calls, message);
    }

    // With the lock held. No CUDA call may come first: one that is stuck may have locked the
    // driver.
    void abort_link(ncclResult_t cause) {
        if (loss == ncclSuccess) {
            loss = cause;
        }
        // An abort frees the communicator under a call that has timed out. That risk is taken only
        // where earlier transfers hold up the GPU, which nothing else can end.
        if (own && (!issuer.has_timed_out() || count_ended() < begun - 1)) {
            abort_own();
        }
        own = nullptr;
    }

    void abort_own() {
        crl_nccl_thread aborter;
        aborter.call(timeout, [retired = own] { return ncclCommAbort(retired); });
        if (!aborter.has_timed_out()) {
            issuer.end();
        }
        aborter.end();
    }

    // For the same reason it reads the count from memory, and not from events.
    void watch() {
        std::unique_lock<std::mutex> guard(lock);
        int64_t last_seen = 0;
        crl_link_clock::time_point last_progress = crl_link_clock::now();
        while (own && !is_closing) {
            const int64_t seen = count_ended();
            if (seen == begun || seen != last_seen) {
                last_seen = seen;
                last_progress = crl_link_clock::now();
            }
            const ncclResult_t state = crl_state_of(own);
            if (state != ncclSuccess && state != ncclInProgress) {
                abort_link(state);
            } else if (crl_link_clock::now() - last_progress > timeout) {
                abort_link(ncclInProgress);
            }
            closing.wait_for(guard, std::chrono::milliseconds(50));
        }
    }

    void stop_watching() {
        lock.lock();
        is_closing = true;
        lock.unlock();
        closing.notify_one();
        watcher.join();
    }
};

#else

// Without NCCL, `describe` fails, so no team ever has ranks.
struct crl_link {
    char *staging = nullptr;

    static caracal_status describe(void *, crl_team &, int &, crl_message *message) {
        return crl_gpu_fail(message, CARACAL_UNSUPPORTED, "a communicator needs NCCL",
                            "caracal_kernels.cu was built without CARACAL_NCCL");
    }
    caracal_status open(void *, const crl_transport &, cudaStream_t, crl_message *) {
        return CARACAL_UNSUPPORTED;
    }
    caracal_status enqueue(const crl_peer_transfer &, crl_message *) {
        return CARACAL_UNSUPPORTED;
    }
    caracal_status report(crl_message *) {
        return CARACAL_OK;
    }
    void disconnect() {
    }
    bool close() {
        return true;
    }
};

#endif

} // namespace

#endif
