// The CUDA executor: opening the device, its memory, and the table that caracal.h calls.
#ifdef CRL_AMALGAMATED
#pragma nv_diag_suppress 177 // the host's headers have functions that no kernel calls
#endif

#include "default_stream.cuh"
#include "factor.cuh"
#include "auxiliary.cuh"
#include "runner.cuh"
#include "search.cuh"
#include "solve.cuh"
#include "spread.cuh"
#include "stage.cuh"

#ifndef _WIN32
#include <dlfcn.h>
#endif

namespace {

// Asking the runtime would start CUDA, which takes a good part of a second.
bool crl_has_cuda_started() {
#ifdef _WIN32
    return true;
#else
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!driver) {
        return false;
    }
    // Until cuInit has been called, this fails with CUDA_ERROR_NOT_INITIALIZED.
    auto count_devices = reinterpret_cast<int (*)(int *)>(dlsym(driver, "cuDeviceGetCount"));
    int devices = 0;
    const bool has_started = count_devices && count_devices(&devices) == 0;
    dlclose(driver);
    return has_started;
#endif
}

int crl_gpu_is_forked() {
    return crl_process.is_forked;
}

int crl_gpu_locate(const void *pointer, int has_started) {
    crl_gpu_calls calls = {};
    cudaPointerAttributes attributes;
    int current = 0;
    if ((!has_started && !crl_has_cuda_started()) ||
        !calls.check(cudaPointerGetAttributes(&attributes, pointer))) {
        return CRL_IN_PAGEABLE_MEMORY;
    }
    switch (attributes.type) {
    case cudaMemoryTypeDevice:
        calls.check(cudaGetDevice(&current));
        return attributes.device == current ? CRL_ON_THIS_GPU : CRL_ON_OTHER_GPU;
    case cudaMemoryTypeManaged: // every GPU can address it
        return CRL_ON_THIS_GPU;
    case cudaMemoryTypeHost:
        return CRL_IN_PINNED_MEMORY;
    default:
        return CRL_IN_PAGEABLE_MEMORY;
    }
}

caracal_status crl_gpu_copy(void *stream, const crl_copy *copy, int waits, crl_message *message) {
    const crl_relaxed_capture relaxed;
    crl_gpu_calls calls = {};
    const cudaStream_t on = crl_stream_for(calls, stream);
    CRL_TRY(crl_gpu_report(calls, message));
    if (copy->lines == 1 || CRL_MAX(copy->to_pitch, copy->from_pitch) > INT32_MAX) { // CUDA's limit
        for (size_t line = 0; line < copy->lines; line++) {
            calls.check(
                cudaMemcpyAsync(static_cast<char *>(copy->to) + line * copy->to_pitch,
                                static_cast<const char *>(copy->from) + line * copy->from_pitch,
                                copy->bytes, cudaMemcpyDefault, on));
        }
    } else {
        calls.check(cudaMemcpy2DAsync(copy->to, copy->to_pitch, copy->from, copy->from_pitch,
                                      copy->bytes, copy->lines, cudaMemcpyDefault, on));
    }
    if (waits) {
        calls.check(cudaStreamSynchronize(on));
    }
    return crl_gpu_report(calls, message);
}

void *crl_gpu_allocate(size_t bytes) {
    void *memory = nullptr;
    return crl_gpu_calls().check(cudaMalloc(&memory, bytes)) ? memory : nullptr;
}

void crl_gpu_release(void *memory) {
    cudaFree(memory);
}

void *crl_gpu_allocate_pinned(size_t bytes) {
    const crl_relaxed_capture relaxed;
    void *memory = nullptr;
    return crl_gpu_calls().check(cudaMallocHost(&memory, bytes)) ? memory : nullptr;
}

void crl_gpu_release_pinned(void *memory) {
    const crl_relaxed_capture relaxed;
    cudaFreeHost(memory);
}

void crl_gpu_close(void *context) {
    crl_gpu *gpu = static_cast<crl_gpu *>(context);
    for (cudaStream_t stream : gpu->stream) {
        if (stream) {
            cudaStreamDestroy(stream);
        }
    }
    if (gpu->boundary) {
        cudaEventDestroy(gpu->boundary);
    }
    cudaFreeHost(gpu->inbox);
    crl_gpu_delete(gpu->setup.mem, gpu);
}

// Uses the calling thread's current device.
caracal_status crl_gpu_open(const crl_setup *setup, void **context, crl_device *device,
                            crl_message *message) {
    crl_gpu_calls found = {};
    int index = 0;
    cudaDeviceProp properties;
    cudaFuncAttributes kernel;
    // The last call fails if the kernels were not compiled for this device.
    if (!found.check(cudaGetDevice(&index)) ||
        !found.check(cudaGetDeviceProperties(&properties, index)) ||
        !found.check(cudaFuncGetAttributes(&kernel, crl_judge_factors_kernel))) {
        return crl_gpu_fail(message, CARACAL_NO_GPU, "no GPU", found.failure);
    }
    crl_gpu *gpu = crl_gpu_new<crl_gpu>(setup->mem, 1);
    if (!gpu) {
        return CARACAL_OUT_OF_MEMORY;
    }
    gpu->setup = *setup;
    gpu->context = crl_current_context(*gpu);
    gpu->caller = crl_stream_for(*gpu, setup->stream);
    gpu->multiprocessors = properties.multiProcessorCount;
    gpu->overlaps_launches = kernel.ptxVersion >= 90;
    int driver = 0;
    gpu->check(cudaDriverGetVersion(&driver));
    gpu->overlaps_nodes = gpu->overlaps_launches && driver >= 12030;
    gpu->make_event(gpu->boundary);
    gpu->check(cudaMallocHost(&gpu->inbox, sizeof *gpu->inbox));
    const caracal_status status = crl_gpu_report(*gpu, message);
    if (status != CARACAL_OK) {
        crl_gpu_close(gpu);
        return status;
    }
    snprintf(device->name, sizeof device->name, "%s", properties.name);
    device->shared_bytes = CRL_MIN(properties.sharedMemPerBlockOptin, crl_most_shared_bytes);
    device->multiprocessors = properties.multiProcessorCount;
    device->solves_few = 1;
    // A cuBLAS handle has a pool that cannot be queried. It took this much on an H100, and its
    // documentation asks for an eighth of Hopper's workspace on earlier chips.
    device->blas_bytes = int64_t(properties.major >= 9 ? 64 : 8) << 20;
    *context = gpu;
    return CARACAL_OK;
}

caracal_status crl_gpu_finish(void *context, crl_outcome *outcome, crl_message *message) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    if (outcome && gpu.resident->members > 1) {
        gpu.launch(gpu.caller, crl_join_outcomes_kernel, 1, crl_joining_threads, 0, *gpu.resident,
                   &gpu.inbox->outcome);
    } else if (outcome && !gpu.sends_outcome) {
        gpu.check(cudaMemcpyAsync(&gpu.inbox->outcome, &gpu.resident->values.report->outcome,
                                  sizeof *outcome, cudaMemcpyDeviceToHost, gpu.caller));
    }
    if (outcome) {
        gpu.check(cudaStreamSynchronize(gpu.caller));
        *outcome = gpu.inbox->outcome;
    }
    gpu.sends_outcome = false;
    return crl_gpu_report(gpu, message);
}

} // namespace

extern "C" const crl_executor *crl_cuda_executor(void) {
    static const crl_executor executor = {"gpu",
                                          CARACAL_VERSION,
                                          sizeof(crl_resident),
                                          crl_gpu_is_forked,
                                          crl_gpu_locate,
                                          crl_gpu_join_default_stream,
                                          crl_gpu_copy,
                                          crl_gpu_allocate,
                                          crl_gpu_release,
                                          crl_gpu_allocate_pinned,
                                          crl_gpu_release_pinned,
                                          crl_gpu_open,
                                          crl_gpu_close,
                                          crl_gpu_workspace_bytes,
                                          crl_gpu_prepare,
                                          crl_gpu_unprepare,
                                          crl_gpu_stage,
                                          crl_gpu_factor,
                                          crl_gpu_load,
                                          crl_gpu_sweep,
                                          crl_gpu_solve_levels,
                                          crl_gpu_correct,
                                          crl_gpu_residual,
                                          crl_gpu_examine,
                                          crl_gpu_judge,
                                          crl_gpu_finish,
                                          crl_gpu_run_auxiliary,
                                          crl_gpu_search,
                                          &crl_gpu_runner,
                                          CRL_UNLESS_CORE(crl_gpu_run_launch),
                                          CRL_UNLESS_CORE(crl_gpu_judge_factors),
                                          CRL_UNLESS_CORE(crl_gpu_sweep_segment),
                                          CRL_UNLESS_CORE(crl_gpu_copy_slots)};
    return &executor;
}
