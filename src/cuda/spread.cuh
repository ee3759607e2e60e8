// The executor's entries that only the schedules of a spread plan call.
#ifndef CRL_SPREAD_CUH
#define CRL_SPREAD_CUH

#include "judge.cuh"
#include "launch.cuh"
#include "solve.cuh"

#ifndef CARACAL_CORE_ONLY
namespace {

void crl_gpu_run_launch(void *context, const crl_launch *launch, void *stream) {
    crl_issue_launch(*static_cast<crl_gpu *>(context), *launch, static_cast<cudaStream_t>(stream));
}

void crl_gpu_judge_factors(void *context) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    const crl_resident &resident = *gpu.resident;
    crl_report *report = resident.values.report;
    constexpr size_t COUNTS = offsetof(crl_report, largest_multiplier_so_far) -
                              offsetof(crl_report, negative_pivots_so_far);
    gpu.check(cudaMemsetAsync(&report->negative_pivots_so_far, 0, COUNTS, gpu.caller));
    gpu.launch(gpu.caller, crl_count_pivots_kernel,
               gpu.blocks_for(resident.structure.system.n, crl_packet_threads), crl_packet_threads,
               0, resident);
    gpu.launch(gpu.caller, crl_judge_factors_kernel, 1, 1, 0, resident);
}

void crl_gpu_sweep_segment(void *context, const crl_vectors *v, const crl_sweep_segment *segment,
                           int is_backward, void *stream) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    crl_resident resident = *gpu.resident;
    crl_sweeps &sweeps = resident.structure.plan.sweeps;
    sweeps.grove += segment->first_grove;
    sweeps.groves = segment->groves;
    for (int kind = 0; kind < CRL_SWEEP_LISTS; kind++) {
        sweeps.list[kind] = {sweeps.list[kind].task + segment->first_task[kind],
                             segment->tasks[kind]};
    }
    if (is_backward) {
        crl_sweep_backward(context, resident, v, static_cast<cudaStream_t>(stream));
    } else {
        crl_mark_and_sweep_forward(context, resident, v, CRL_BOTH_SWEEPS,
                                   static_cast<cudaStream_t>(stream));
    }
}

void crl_gpu_copy_slots(void *context, const crl_vectors *v, int32_t first, int32_t count,
                        int packs, void *stream) {
    crl_with_swept_vectors(context, v, [&](crl_gpu &gpu, auto zero, auto width) {
        gpu.launch(static_cast<cudaStream_t>(stream), crl_copy_slots_kernel<decltype(zero)>,
                   CRL_CEIL_DIV(int64_t(count) * width, crl_packet_threads), crl_packet_threads, 0,
                   gpu.resident->structure.plan.sweeps, *v, first, count, packs);
    });
}

} // namespace
#endif

#endif
