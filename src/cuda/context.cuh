// The CUDA executor's state, its errors, and launching a kernel.
#ifndef CRL_CONTEXT_CUH
#define CRL_CONTEXT_CUH

#include "scalar.cuh"

#include <cublas_v2.h>
#include <cstdio>

namespace {

struct crl_gpu {
    crl_setup setup;
    cudaStream_t caller; // orders everything
    int multiprocessors;
    bool overlaps_launches; // see crl_await_earlier_kernels
    crl_outcome *outcome;   // pinned

    // From crl_gpu_prepare on:
    const crl_plan *plan;
    const crl_resident *resident;
    cudaStream_t stream[CRL_STREAMS];
    cudaEvent_t boundary; // of a factorization, where the streams fork and join
    cudaEvent_t *ended;   // of each launch that is awaited
    cublasHandle_t blas;
    char *blas_workspace[CRL_STREAMS];
    cudaGraphExec_t graph;

    // The first failure since the last crl_gpu_report.
    const char *failure;
    bool lacks_memory;

    bool check(cudaError_t error) {
        if (error != cudaSuccess && !failure) {
            failure = cudaGetErrorString(error);
            lacks_memory = error == cudaErrorMemoryAllocation;
            cudaGetLastError(); // ours, so the caller should not find it
        }
        return error == cudaSuccess;
    }

    bool check(cublasStatus_t status) {
        if (status != CUBLAS_STATUS_SUCCESS && !failure) {
            failure = cublasGetStatusString(status);
            lacks_memory = status == CUBLAS_STATUS_ALLOC_FAILED;
        }
        return status == CUBLAS_STATUS_SUCCESS;
    }

    template <class... Parameters, class... Arguments>
    void launch(cudaStream_t on, void (*kernel)(Parameters...), int64_t blocks, int threads,
                size_t shared, const Arguments &...arguments) {
        cudaLaunchAttribute overlap = {};
        overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
        overlap.val.programmaticStreamSerializationAllowed = 1;
        cudaLaunchConfig_t config = {dim3(unsigned(blocks)), dim3(threads), shared, on, &overlap,
                                     overlaps_launches};
        if (blocks > 0 && !failure) {
            check(cudaLaunchKernelEx(&config, kernel, arguments...));
        }
    }

    // For kernels that loop over their items, so that few blocks have norms to report.
    int64_t blocks_for(int64_t items, int per_block) const {
        return CRL_MIN(CRL_CEIL_DIV(items, per_block), 8 * int64_t(multiprocessors));
    }
};

caracal_status crl_gpu_fail(crl_message *message, caracal_status status, const char *what,
                            const char *why) {
    snprintf(message->text, sizeof message->text, "%s: %s", what, why);
    return status;
}

// Hands over the first failure, if there was one, and forgets it.
caracal_status crl_gpu_report(crl_gpu &gpu, crl_message *message) {
    const char *failure = gpu.failure;
    gpu.failure = nullptr;
    if (!failure) {
        return CARACAL_OK;
    }
    return crl_gpu_fail(message, gpu.lacks_memory ? CARACAL_OUT_OF_MEMORY : CARACAL_GPU_ERROR,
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
