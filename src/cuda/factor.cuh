// Preparing a plan, and running its launches: as graphs, or directly on their streams.
#ifndef CRL_FACTOR_CUH
#define CRL_FACTOR_CUH

#include "graph.cuh"

namespace {

// Issues a segment's launches, after the work on the caller's stream and before what follows there.
// With `stamps`, it records on the device when each launch starts and ends.
void crl_issue_segment(crl_gpu &gpu, const crl_segment &segment, uint64_t *stamps) {
    bool is_used[CRL_STREAMS] = {};
    gpu.check(cudaEventRecord(gpu.boundary, gpu.caller));
    for (int64_t l = segment.first; l < segment.end && !gpu.failure; l++) {
        const crl_launch &launch = gpu.plan->launch[l];
        const int index = crl_stream_index(gpu, launch);
        cudaStream_t stream = gpu.stream[index];
        crl_for_each_awaited(gpu, segment, launch, [&](int32_t earlier) {
            gpu.check(cudaStreamWaitEvent(stream, gpu.ended[earlier]));
            is_used[index] = true;
        });
        if (!is_used[index]) {
            gpu.check(cudaStreamWaitEvent(stream, gpu.boundary));
            is_used[index] = true;
        }
        gpu.launch(stream, crl_stamp_kernel, stamps ? 1 : 0, 1, 0,
                   stamps ? stamps + 2 * l : nullptr);
        crl_issue_launch(gpu, launch, stream);
        gpu.launch(stream, crl_stamp_kernel, stamps ? 1 : 0, 1, 0,
                   stamps ? stamps + 2 * l + 1 : nullptr);
        if (launch.is_awaited && !gpu.setup.hooks.one_stream) {
            gpu.check(cudaEventRecord(gpu.ended[l], stream));
        }
    }
    for (int index = 0; index < CRL_STREAMS; index++) {
        if (is_used[index]) {
            gpu.check(cudaEventRecord(gpu.boundary, gpu.stream[index]));
            gpu.check(cudaStreamWaitEvent(gpu.caller, gpu.boundary));
        }
    }
    if (segment.end == gpu.plan->launches) {
        gpu.launch_members(gpu.caller, crl_judge_factors_kernel, 1, 1, 0, *gpu.resident);
    }
}

void crl_run_segments(crl_gpu &gpu, const crl_segments &segments, uint64_t *stamps) {
    for (int64_t i = 0; i < segments.count && !gpu.failure; i++) {
        const crl_segment &segment = segments.segment[i];
        if (segment.graph) {
            gpu.check(cudaGraphLaunch(segment.graph, gpu.caller));
        } else {
            crl_issue_segment(gpu, segment, stamps);
        }
    }
}

void crl_factor_timed(crl_gpu &gpu, crl_interval *times) {
    static_assert(sizeof(crl_interval) == 2 * sizeof(uint64_t), "the stamps are read in place");
    const size_t bytes = size_t(gpu.plan->launches) * sizeof *times;
    uint64_t *stamps = nullptr;
    if (!gpu.check(cudaMalloc(&stamps, bytes))) {
        return;
    }
    crl_segments stamped = {};
    crl_build_segments(gpu, stamps, stamped);
    crl_run_segments(gpu, stamped, stamps);
    gpu.check(cudaMemcpyAsync(times, stamps, bytes, cudaMemcpyDeviceToHost, gpu.caller));
    gpu.check(cudaStreamSynchronize(gpu.caller));
    crl_destroy_segments(gpu, stamped);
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

// Its launches are all enqueued before any multiplier is known, so it never stops early.
void crl_gpu_factor(void *context, crl_interval *times, double) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    const bool is_captured = gpu.is_captured(gpu.caller);
    const bool has_graphs = gpu.segments.store == gpu.resident->values.store &&
                            gpu.segments.members == gpu.resident->members;
    if (!is_captured && times) {
        crl_factor_timed(gpu, times);
    } else if (!is_captured && has_graphs) {
        crl_run_segments(gpu, gpu.segments, nullptr);
    } else {
        crl_issue_segment(gpu, {0, gpu.plan->launches, nullptr}, nullptr);
    }
}

// What a stream needs for its calls of cuBLAS, or 0 if it makes none.
size_t crl_blas_bytes_of(const crl_plan &plan, int type, int stream) {
    size_t most = 0;
    for (int64_t l = 0; l < plan.launches; l++) {
        const crl_launch &launch = plan.launch[l];
        if (launch.kind == CRL_LAUNCH_GEMM && launch.stream == stream) {
            const crl_update_task &task = plan.update_task[launch.first_task];
            const size_t copied = plan.symmetry == CARACAL_HERMITIAN
                                      ? size_t(crl_signed_operand_ld(task)) * task.depth
                                      : 0;
            most = CRL_MAX(most, CRL_BLAS_WORKSPACE_BYTES + copied * crl_value_bytes(type));
        }
    }
    return CRL_ROUND_UP(most, 256);
}

size_t crl_gpu_workspace_bytes(const void *, const crl_plan *plan, int type) {
    size_t bytes = 0;
    for (int stream = 0; stream < CRL_STREAMS; stream++) {
        bytes += crl_blas_bytes_of(*plan, type, stream);
    }
    return bytes;
}

void crl_prepare_launch(crl_gpu &gpu, int64_t l, char *&workspace) {
    const crl_launch &launch = gpu.plan->launch[l];
    const int index = crl_stream_index(gpu, launch);
    if (!gpu.stream[index]) {
        gpu.make_stream(gpu.stream[index], launch.urgency);
    }
    if (launch.is_awaited) {
        gpu.make_event(gpu.ended[l]);
    }
    if (launch.kind != CRL_LAUNCH_GEMM) {
        // All threads share this attribute, which is safe since each kernel has only one limit.
        const crl_kernel_choice choice = crl_choose_kernel(gpu, launch);
        gpu.check(cudaFuncSetAttribute(choice.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                       int(choice.allowed_bytes)));
    } else if (!gpu.blas_workspace[launch.stream]) {
        gpu.blas_workspace[launch.stream] = workspace;
        workspace +=
            crl_blas_bytes_of(*gpu.plan, gpu.resident->structure.factor_type, launch.stream);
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
    if (!gpu.failure && free_workspace != workspace) {
        crl_provide_blas(gpu, *gpu.context);
    }
    if (!gpu.failure && !gpu.setup.hooks.without_graph && !plan->is_spread) {
        crl_build_segments(gpu, nullptr, gpu.segments);
    }
    return crl_gpu_report(gpu, message);
}

void crl_gpu_unprepare(void *context) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    cudaStreamSynchronize(gpu.caller);
    crl_destroy_segments(gpu, gpu.segments);
    for (int64_t l = 0; gpu.ended && l < gpu.plan->launches; l++) {
        if (gpu.ended[l]) {
            cudaEventDestroy(gpu.ended[l]);
        }
    }
    crl_gpu_delete(gpu.setup.mem, gpu.ended);
    gpu.ended = nullptr;
    memset(gpu.blas_workspace, 0, sizeof gpu.blas_workspace);
}

} // namespace

#endif
