// Calling CUDA from the host: keeping the first failure, and launching a kernel.
#ifndef CRL_CALLS_CUH
#define CRL_CALLS_CUH

#include "scalar.cuh"

#include <cublas_v2.h>
#include <cstdio>

// A table's entry that CARACAL_CORE_ONLY leaves out. The tables keep their layout without it.
#ifdef CARACAL_CORE_ONLY
#define CRL_UNLESS_CORE(function) nullptr
#else
#define CRL_UNLESS_CORE(function) function
#endif

namespace {

// A capture in CUDA's default mode forbids all threads to allocate, free or wait, and a thread that
// tries spoils it. While this object lives, the calling thread is exempt. That is safe because no
// graph of another's depends on our memory or on our streams.
struct crl_relaxed_capture {
    crl_relaxed_capture() {
        exchange();
    }
    crl_relaxed_capture(const crl_relaxed_capture &) = delete;
    ~crl_relaxed_capture() {
        exchange();
    }

  private:
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;

    void exchange() {
        if (cudaThreadExchangeStreamCaptureMode(&mode) != cudaSuccess) {
            cudaGetLastError(); // there is no GPU, as the next call will find
        }
    }
};

// CUDA's priorities are higher below 0.
inline int crl_priority_of(int urgency) {
    return urgency - CRL_WHENEVER;
}

// All zero at first.
struct crl_gpu_calls {
    bool overlaps_launches; // see crl_await_earlier_kernels
    const char *failure;    // the first since the last crl_gpu_report
    bool lacks_memory;

    bool check(cudaError_t error) {
        return error == cudaSuccess ||
               fail(cudaGetErrorString(error), error == cudaErrorMemoryAllocation);
    }

    bool check(cublasStatus_t status) {
        return status == CUBLAS_STATUS_SUCCESS ||
               fail(cublasGetStatusString(status), status == CUBLAS_STATUS_ALLOC_FAILED);
    }

    // Returns false.
    bool fail(const char *why, bool is_for_memory) {
        cudaGetLastError(); // ours, so the caller should not find it
        if (!failure) {
            failure = why;
            lacks_memory = is_for_memory;
        }
        return false;
    }

    bool fail_for_host_memory() {
        return fail("out of host memory", true);
    }

    void make_event(cudaEvent_t &event) {
        check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    }

    void make_stream(cudaStream_t &stream, int urgency) {
        check(
            cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, crl_priority_of(urgency)));
    }

    bool is_captured(cudaStream_t stream) {
        cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
        check(cudaStreamIsCapturing(stream, &capture));
        return capture != cudaStreamCaptureStatusNone;
    }

    template <class... Parameters, class... Arguments>
    void launch(cudaStream_t on, void (*kernel)(Parameters...), int64_t blocks, int threads,
                size_t shared, const Arguments &...arguments) {
        launch_grid(on, kernel, dim3(unsigned(blocks)), threads, shared, arguments...);
    }

    template <class... Parameters, class... Arguments>
    void launch_grid(cudaStream_t on, void (*kernel)(Parameters...), dim3 grid, int threads,
                     size_t shared, const Arguments &...arguments) {
        cudaLaunchAttribute overlap = {};
        overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
        overlap.val.programmaticStreamSerializationAllowed = 1;
        cudaLaunchConfig_t config = {grid, dim3(threads), shared, on, &overlap, overlaps_launches};
        if (grid.x > 0 && !failure) {
            check(cudaLaunchKernelEx(&config, kernel, arguments...));
        }
    }
};

caracal_status crl_gpu_fail(crl_message *message, caracal_status status, const char *what,
                            const char *why) {
    snprintf(message->text, sizeof message->text, "%s: %s", what, why);
    return status;
}

// Hands over the first failure, if there was one, and forgets it.
caracal_status crl_gpu_report(crl_gpu_calls &calls, crl_message *message) {
    const char *failure = calls.failure;
    calls.failure = nullptr;
    if (!failure) {
        return CARACAL_OK;
    }
    return crl_gpu_fail(message, calls.lacks_memory ? CARACAL_OUT_OF_MEMORY : CARACAL_GPU_ERROR,
                        "CUDA failed", failure);
}

// Zeroed host memory from the caller's hooks.
template <class Item>
Item *crl_gpu_new(const crl_memory *mem, size_t count) {
    const size_t bytes = CRL_MAX(count, 1) * sizeof(Item);
    void *memory = mem->allocate ? mem->allocate(mem->context, bytes) : malloc(bytes);
    return static_cast<Item *>(memory ? memset(memory, 0, bytes) : nullptr);
}

void crl_gpu_delete(const crl_memory *mem, void *memory) {
    if (!mem->release) {
        free(memory);
    } else if (memory) {
        mem->release(mem->context, memory);
    }
}

} // namespace

#endif
