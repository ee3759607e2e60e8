// A thread that makes NCCL's calls for another, which can then give up waiting for one.
//
// Any call may wait for other ranks: a split does if the caller's communicator blocks, and with
// NCCL_COMM_BLOCKING=1 ours blocks too. A call that does not block leaves a job behind instead,
// which NCCL 2.18 to 2.26 keep in the calling thread's storage. They use it until the
// communicator's next call or its abort, so that thread must last until then.
#ifndef CRL_NCCL_THREAD_CUH
#define CRL_NCCL_THREAD_CUH

#if defined(CARACAL_NCCL) && !defined(CARACAL_CORE_ONLY)

#include <nccl.h>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

namespace {

using crl_seconds = std::chrono::duration<double>;

// The thread starts with the first call. Without `end` it outlives this object, asleep.
class crl_nccl_thread {
  public:
    // Gives ncclInProgress for a call that outlasts the timeout. That call goes on, so it must own
    // all that it uses, and the thread takes no other.
    template <class Call>
    ncclResult_t call(crl_seconds timeout, Call nccl_call) {
        try {
            if (!shared) {
                start();
            }
            std::unique_lock<std::mutex> guard(shared->lock);
            if (is_left_in_call) {
                return ncclInProgress;
            }
            shared->call = nccl_call;
            shared->changed.notify_all();
            is_left_in_call =
                !shared->changed.wait_for(guard, timeout, [&] { return !shared->call; });
            return is_left_in_call ? ncclInProgress : shared->result;
        } catch (const std::exception &) {
            return ncclSystemError;
        }
    }

    bool has_timed_out() const {
        return is_left_in_call;
    }

    // Only once no communicator refers to a job of this thread's.
    void end() {
        if (shared) {
            const std::lock_guard<std::mutex> guard(shared->lock);
            shared->is_ending = true;
            shared->changed.notify_all();
        }
    }

  private:
    struct shared_state {
        std::mutex lock;
        std::condition_variable changed;
        std::function<ncclResult_t()> call; // empty once it has returned
        ncclResult_t result = ncclSuccess;
        bool is_ending = false;
    };

    std::shared_ptr<shared_state> shared;
    bool is_left_in_call = false;

    void start() {
        const auto made = std::make_shared<shared_state>();
        std::thread([made] { serve(*made); }).detach();
        shared = made;
    }

    static void serve(shared_state &state) {
        std::unique_lock<std::mutex> guard(state.lock);
        for (;;) {
            state.changed.wait(guard, [&] { return state.call || state.is_ending; });
            if (!state.call) {
                break;
            }
            guard.unlock();
            const ncclResult_t result = state.call();
            guard.lock();
            state.result = result;
            state.call = nullptr;
            state.changed.notify_all();
        }
        guard.unlock();
        // In older NCCL a communicator does not track its job, and the thread's next group waits
        // for it.
        ncclGroupStart();
        ncclGroupEnd();
    }
};

} // namespace

#endif

#endif
