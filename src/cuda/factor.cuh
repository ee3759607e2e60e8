// Running a plan's launches: directly on their streams, or captured once and replayed as a graph.
#ifndef CRL_FACTOR_CUH
#define CRL_FACTOR_CUH

#include "blas.cuh"
#include "context.cuh"
#include "panel.cuh"
#include "parcels.cuh"
#include "small.cuh"
#include "update.cuh"
#include "vectors.cuh"

namespace {

// How to start the kernel of a launch.
struct crl_kernel_choice {
    void (*kernel)(crl_resident, int32_t);
    int threads;
    size_t shared_bytes;
    int32_t first;
};

template <class T, int CLASS = 0>
crl_kernel_choice crl_choose_small_kernel(const crl_launch &launch) {
    if constexpr (CLASS + 1 < CRL_SMALL_CLASSES) {
        if (launch.size_class > CLASS) {
            return crl_choose_small_kernel<T, CLASS + 1>(launch);
        }
    }
    constexpr int ORDER = CRL_SMALL_ORDER(CLASS);
    return {crl_small_kernel<T, ORDER>, crl_small_threads(ORDER),
            crl_small_front_bytes(ORDER, sizeof(T)), launch.first_task};
}

template <class T, bool USES_TF32>
crl_kernel_choice crl_choose_update_kernel(const crl_gpu &gpu, const crl_launch &launch) {
    const bool assembles = crl_assembles(&gpu.plan->update_task[launch.first_task]);
    return {assembles ? crl_update_kernel<T, true, USES_TF32>
                      : crl_update_kernel<T, false, USES_TF32>,
            crl_update_threads, crl_tile_update<T>::SHARED_BYTES, launch.first_block};
}

crl_kernel_choice crl_choose_kernel(const crl_gpu &gpu, const crl_launch &launch) {
    return crl_with_type(gpu.resident->factor_type, [&](auto zero) -> crl_kernel_choice {
        using T = decltype(zero);
        if (launch.kind == CRL_LAUNCH_SMALL) {
            return crl_choose_small_kernel<T>(launch);
        }
        if (launch.kind == CRL_LAUNCH_PANEL) {
            return {crl_panel_kernel<T>, crl_panel_threads, 0, launch.first_block};
        }
        if (launch.kind == CRL_LAUNCH_COPY) {
            return {crl_copy_tile_kernel<T>, crl_parcel_threads, 0, launch.first_block};
        }
        return gpu.resident->uses_tf32 ? crl_choose_update_kernel<crl_single<T>, true>(gpu, launch)
                                       : crl_choose_update_kernel<T, false>(gpu, launch);
    });
}

cublasStatus_t crl_gemm(const crl_gpu &gpu, const crl_update_task &task) {
    return crl_with_type(gpu.resident->factor_type, [&](auto zero) {
        using T = decltype(zero);
        T *store = static_cast<T *>(gpu.resident->store);
        const crl_blas_matrix<T> left(store + task.left, task.source_ld);
        const crl_blas_matrix<T> right(store + task.right, task.source_ld);
        const crl_blas_matrix<T> target(store + task.target, task.target_ld);
        return crl_blas_subtract(gpu.blas, task.rows, task.cols, task.depth, left, CUBLAS_OP_T,
                                 right, target);
    });
}

void crl_issue_launch(crl_gpu &gpu, const crl_launch &launch, cudaStream_t stream) {
    if (launch.kind != CRL_LAUNCH_GEMM) {
        const crl_kernel_choice choice = crl_choose_kernel(gpu, launch);
        gpu.launch(stream, choice.kernel, launch.blocks, choice.threads, choice.shared_bytes,
                   *gpu.resident, choice.first);
        return;
    }
    if (crl_point_blas(gpu, gpu.blas, stream, gpu.blas_workspace[launch.stream],
                       CRL_BLAS_WORKSPACE_BYTES)) {
        gpu.check(crl_gemm(gpu, gpu.plan->update_task[launch.first_task]));
    }
}

void crl_gpu_issue(void *context, const crl_launch *launch, void *stream) {
    crl_issue_launch(*static_cast<crl_gpu *>(context), *launch, static_cast<cudaStream_t>(stream));
}

__global__ void crl_stamp_kernel(uint64_t *nanoseconds) {
    crl_await_earlier_kernels();
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(*nanoseconds));
}

// Issues the whole plan, after the work on `origin` and before what follows there.
// With `stamps`, it records on the device when each launch starts and ends.
void crl_issue_plan(crl_gpu &gpu, cudaStream_t origin, uint64_t *stamps) {
    const crl_plan &plan = *gpu.plan;
    bool is_used[CRL_STREAMS] = {};
    gpu.check(cudaEventRecord(gpu.boundary, origin));
    for (int64_t l = 0; l < plan.launches && !gpu.failure; l++) {
        const crl_launch &launch = plan.launch[l];
        const int index = gpu.setup.one_stream ? 0 : launch.stream;
        cudaStream_t stream = gpu.stream[index];
        if (!is_used[index] && (launch.waits == 0 || gpu.setup.one_stream)) {
            gpu.check(cudaStreamWaitEvent(stream, gpu.boundary));
        }
        is_used[index] = true;
        for (int32_t w = 0; w < launch.waits && !gpu.setup.one_stream; w++) {
            gpu.check(cudaStreamWaitEvent(stream, gpu.ended[plan.wait[launch.first_wait + w]]));
        }
        gpu.launch(stream, crl_stamp_kernel, stamps ? 1 : 0, 1, 0,
                   stamps ? stamps + 2 * l : nullptr);
        crl_issue_launch(gpu, launch, stream);
        gpu.launch(stream, crl_stamp_kernel, stamps ? 1 : 0, 1, 0,
                   stamps ? stamps + 2 * l + 1 : nullptr);
        if (launch.is_awaited && !gpu.setup.one_stream) {
            gpu.check(cudaEventRecord(gpu.ended[l], stream));
        }
    }
    for (int index = 0; index < CRL_STREAMS; index++) {
        if (is_used[index]) {
            gpu.check(cudaEventRecord(gpu.boundary, gpu.stream[index]));
            gpu.check(cudaStreamWaitEvent(origin, gpu.boundary));
        }
    }
    gpu.launch(origin, crl_judge_factors_kernel, 1, 1, 0, gpu.resident->report);
}

// Null on failure.
cudaGraphExec_t crl_capture_plan(crl_gpu &gpu, uint64_t *stamps) {
    cudaStream_t origin = nullptr;
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t runnable = nullptr;
    if (!gpu.check(cudaStreamCreateWithFlags(&origin, cudaStreamNonBlocking))) {
        return nullptr;
    }
    if (gpu.check(cudaStreamBeginCapture(origin, cudaStreamCaptureModeRelaxed))) {
        crl_issue_plan(gpu, origin, stamps);
        gpu.check(cudaStreamEndCapture(origin, &graph));
    }
    if (!gpu.failure && gpu.check(cudaGraphInstantiateWithFlags(
                            &runnable, graph, cudaGraphInstantiateFlagUseNodePriority))) {
        gpu.check(cudaGraphUpload(runnable, gpu.caller));
    }
    if (graph) {
        cudaGraphDestroy(graph);
    }
    cudaStreamDestroy(origin);
    return runnable;
}

void crl_factor_timed(crl_gpu &gpu, crl_interval *times) {
    static_assert(sizeof(crl_interval) == 2 * sizeof(uint64_t), "the stamps are read in place");
    const size_t bytes = size_t(gpu.plan->launches) * sizeof *times;
    uint64_t *stamps = nullptr;
    if (!gpu.check(cudaMalloc(&stamps, bytes))) {
        return;
    }
    if (cudaGraphExec_t graph = crl_capture_plan(gpu, stamps)) {
        gpu.check(cudaGraphLaunch(graph, gpu.caller));
        gpu.check(cudaMemcpyAsync(times, stamps, bytes, cudaMemcpyDeviceToHost, gpu.caller));
        gpu.check(cudaStreamSynchronize(gpu.caller));
        cudaGraphExecDestroy(graph);
    }
    cudaFree(stamps);
    uint64_t origin = 0;
    memcpy(&origin, times, sizeof origin);
    for (int64_t l = 0; l < gpu.plan->launches; l++) {
        uint64_t stamp[2];
        memcpy(stamp, &times[l], sizeof stamp);
        times[l] = {1e-3 * double(int64_t(stamp[0] - origin)),
                    1e-3 * double(int64_t(stamp[1] - origin))};
    }
}

void crl_gpu_factor(void *context, crl_interval *times) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    const bool is_captured = gpu.is_captured(gpu.caller);
    if (!is_captured && times) {
        crl_factor_timed(gpu, times);
    } else if (!is_captured && gpu.graph) {
        gpu.check(cudaGraphLaunch(gpu.graph, gpu.caller));
    } else {
        crl_issue_plan(gpu, gpu.caller, nullptr);
    }
}

void crl_gpu_conclude(void *context) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    const crl_resident &resident = *gpu.resident;
    gpu.check(cudaMemsetAsync(&resident.report->replaced_so_far, 0, sizeof(int32_t), gpu.caller));
    crl_with_type(resident.factor_type, [&](auto zero) {
        gpu.launch(gpu.caller, crl_count_replaced_kernel<decltype(zero)>,
                   gpu.blocks_for(resident.system.n, crl_parcel_threads), crl_parcel_threads, 0,
                   resident);
    });
    gpu.launch(gpu.caller, crl_judge_factors_kernel, 1, 1, 0, resident.report);
}

// One bit for each stream that calls cuBLAS.
unsigned crl_blas_streams(const crl_plan &plan) {
    unsigned streams = 0;
    for (int64_t l = 0; l < plan.launches; l++) {
        streams |= unsigned(plan.launch[l].kind == CRL_LAUNCH_GEMM) << plan.launch[l].stream;
    }
    return streams;
}

size_t crl_gpu_workspace_bytes(const void *, const crl_plan *plan, int) {
    size_t bytes = 0;
    for (unsigned streams = crl_blas_streams(*plan); streams; streams &= streams - 1) {
        bytes += CRL_BLAS_WORKSPACE_BYTES;
    }
    return bytes;
}

void crl_prepare_launch(crl_gpu &gpu, int64_t l, char *&workspace) {
    const crl_launch &launch = gpu.plan->launch[l];
    const int index = gpu.setup.one_stream ? 0 : launch.stream;
    if (!gpu.stream[index]) {
        gpu.make_stream(gpu.stream[index], launch.urgency);
    }
    if (launch.is_awaited) {
        gpu.make_event(gpu.ended[l]);
    }
    if (launch.kind != CRL_LAUNCH_GEMM) {
        const crl_kernel_choice choice = crl_choose_kernel(gpu, launch);
        gpu.check(cudaFuncSetAttribute(choice.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                       int(choice.shared_bytes)));
    } else if (!gpu.blas_workspace[launch.stream]) {
        gpu.blas_workspace[launch.stream] = workspace;
        workspace += CRL_BLAS_WORKSPACE_BYTES;
    }
}

caracal_status crl_gpu_prepare(void *context, const crl_plan *plan, const crl_resident *resident,
                               void *workspace, crl_message *message) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    gpu.plan = plan;
    gpu.resident = resident;
    gpu.ended = crl_gpu_new<cudaEvent_t>(gpu.setup.mem, size_t(plan->launches));
    if (!gpu.ended) {
        return CARACAL_OUT_OF_MEMORY;
    }
    char *free_workspace = static_cast<char *>(workspace);
    for (int64_t l = 0; l < plan->launches && !gpu.failure; l++) {
        crl_prepare_launch(gpu, l, free_workspace);
    }
    if (!gpu.failure && !gpu.blas && crl_blas_streams(*plan)) {
        gpu.check(cublasCreate(&gpu.blas));
    }
    if (gpu.blas) {
        gpu.check(cublasSetMathMode(gpu.blas, resident->uses_tf32 ? CUBLAS_TF32_TENSOR_OP_MATH
                                                                  : CUBLAS_DEFAULT_MATH));
    }
    if (!gpu.failure && !gpu.setup.without_graph && !plan->is_spread) {
        gpu.graph = crl_capture_plan(gpu, nullptr);
    }
    return crl_gpu_report(gpu, message);
}

void crl_gpu_forget(void *context) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    cudaStreamSynchronize(gpu.caller);
    if (gpu.graph) {
        cudaGraphExecDestroy(gpu.graph);
    }
    for (int64_t l = 0; gpu.ended && l < gpu.plan->launches; l++) {
        if (gpu.ended[l]) {
            cudaEventDestroy(gpu.ended[l]);
        }
    }
    crl_gpu_delete(gpu.setup.mem, gpu.ended);
    gpu.graph = nullptr;
    gpu.ended = nullptr;
    memset(gpu.blas_workspace, 0, sizeof gpu.blas_workspace);
}

} // namespace

#endif
