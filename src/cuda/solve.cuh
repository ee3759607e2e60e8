// Launching the staging of values and the steps of a solve, all on the caller's stream.
#ifndef CRL_SOLVE_CUH
#define CRL_SOLVE_CUH

#include "context.cuh"
#include "examine.cuh"
#include "lines.cuh"
#include "packets.cuh"
#include "sweep_narrow.cuh"
#include "sweep_wide.cuh"
#include "subtree.cuh"
#include "vectors.cuh"

namespace {

// Calls work(gpu, T(), width) with a value type and the vectors' width as compile-time constants.
template <class Work>
void crl_with_vectors_of(crl_gpu &gpu, int type, const crl_vectors *v, Work work) {
    crl_with_type(type, [&](auto zero) {
        if (v->width == 1) {
            work(gpu, zero, std::integral_constant<int, 1>());
        } else {
            work(gpu, zero, std::integral_constant<int, CRL_WIDE>());
        }
    });
}

// For the matrix's type.
template <class Work>
void crl_with_vectors(void *context, const crl_vectors *v, Work work) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    crl_with_vectors_of(gpu, gpu.resident->type, v, work);
}

// For the factors' type.
template <class Work>
void crl_with_swept_vectors(void *context, const crl_vectors *v, Work work) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    crl_with_vectors_of(gpu, gpu.resident->factor_type, v, work);
}

void crl_gpu_stage(void *context, const void *values) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    const crl_resident &resident = *gpu.resident;
    const int lanes = crl_lanes_a_line(resident.system.n, resident.system.entries);
    const int64_t blocks = CRL_CEIL_DIV(resident.system.n, crl_vector_threads / lanes);
    crl_with_type(resident.type, [&](auto zero) {
        using T = decltype(zero);
        auto kernel =
            crl_is_mixed(&resident) ? crl_stage_kernel<T, crl_single<T>> : crl_stage_kernel<T>;
        gpu.launch(gpu.caller, kernel, blocks, crl_vector_threads, 0, resident, values, lanes);
    });
}

void crl_gpu_load(void *context, const crl_vectors *v, const caracal_dense *b) {
    crl_with_vectors(context, v, [&](crl_gpu &gpu, auto zero, auto width) {
        gpu.launch(gpu.caller, crl_load_kernel<decltype(zero), width>,
                   gpu.blocks_for(b->rows, crl_moved_rows<width>), crl_vector_threads, 0,
                   *gpu.resident, *v, *b);
    });
}

// One way over the subtrees and tasks that `resident` lists. Going forward also resets the tickets.
void crl_issue_sweep(void *context, const crl_resident &resident, const crl_vectors *v,
                     bool is_backward, cudaStream_t stream) {
    crl_with_swept_vectors(context, v, [&](crl_gpu &gpu, auto zero, auto width) {
        using T = decltype(zero);
        using Width = decltype(width); // to CUDA 12.0, a captured variable is no constant
        const crl_sweeps &sweeps = resident.plan.sweeps;
        const size_t subtree_bytes = width == 1 ? sweeps.narrow_bytes : sweeps.wide_bytes;
        const int32_t tasks = sweeps.list[crl_sweep_list_for(!is_backward, width)].tasks;
        auto launch = [&](auto kernel, int32_t blocks, int threads, size_t shared_bytes) {
            if (shared_bytes > CRL_SUBTREE_BYTES) { // more than a kernel gets unasked
                gpu.check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                               int(shared_bytes)));
            }
            gpu.launch(stream, kernel, blocks, threads, shared_bytes, resident, *v);
        };
        auto launch_top = [&](auto is_forward) {
            if constexpr (Width::value == 1) {
                launch(crl_narrow_sweep_kernel<T, is_forward>, tasks, crl_sweep_threads, 0);
            } else {
                launch(crl_wide_sweep_kernel<T, is_forward>, tasks, crl_sweep_threads,
                       crl_wide_sweep_bytes<T>);
            }
        };
        if (is_backward) {
            launch_top(std::false_type());
            launch(crl_subtree_kernel<T, width, false>, sweeps.subtrees, crl_subtree_threads<width>,
                   subtree_bytes);
            return;
        }
        launch(crl_reset_sweep_kernel<T, width>, CRL_CEIL_DIV(tasks, crl_reset_warps),
               crl_reset_warps * crl_warp, 0);
        launch(crl_subtree_kernel<T, width, true>, sweeps.subtrees, crl_subtree_threads<width>,
               subtree_bytes);
        launch_top(std::true_type());
    });
}

void crl_gpu_sweep(void *context, const crl_vectors *v) {
    const crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    crl_issue_sweep(context, *gpu.resident, v, false, gpu.caller);
    crl_issue_sweep(context, *gpu.resident, v, true, gpu.caller);
}

void crl_gpu_sweep_segment(void *context, const crl_vectors *v, const crl_sweep_segment *segment,
                           int is_backward, void *stream) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    crl_resident resident = *gpu.resident;
    crl_sweeps &sweeps = resident.plan.sweeps;
    sweeps.subtree += segment->first_subtree;
    sweeps.subtrees = segment->subtrees;
    for (int kind = 0; kind < CRL_SWEEP_LISTS; kind++) {
        sweeps.list[kind] = {sweeps.list[kind].task + segment->first_task[kind],
                             segment->tasks[kind]};
    }
    if (is_backward) {
        gpu.check(cudaMemsetAsync(resident.report->tickets, 0, sizeof resident.report->tickets,
                                  static_cast<cudaStream_t>(stream)));
    }
    crl_issue_sweep(context, resident, v, is_backward, static_cast<cudaStream_t>(stream));
}

void crl_gpu_hand_slots(void *context, const crl_vectors *v, int32_t first, int32_t count,
                        int packs, void *stream) {
    crl_with_swept_vectors(context, v, [&](crl_gpu &gpu, auto zero, auto width) {
        gpu.launch(static_cast<cudaStream_t>(stream), crl_hand_slots_kernel<decltype(zero)>,
                   CRL_CEIL_DIV(int64_t(count) * width, crl_packet_threads), crl_packet_threads, 0,
                   gpu.resident->plan.sweeps, *v, first, count, packs);
    });
}

void crl_gpu_correct(void *context, const crl_vectors *v, const crl_pass *pass) {
    crl_with_vectors(context, v, [&](crl_gpu &gpu, auto zero, auto width) {
        const int64_t blocks =
            gpu.blocks_for(int64_t(gpu.resident->system.n) * width, crl_vector_threads);
        gpu.launch(gpu.caller, crl_correct_kernel<decltype(zero), width>, blocks,
                   crl_vector_threads, 0, *gpu.resident, *v, *pass);
    });
}

void crl_gpu_residual(void *context, const crl_vectors *v, const crl_pass *pass) {
    crl_with_vectors(context, v, [&](crl_gpu &gpu, auto zero, auto width) {
        const crl_system &system = gpu.resident->system;
        const int lanes = width == 1 ? crl_lanes_a_line(system.n, system.entries) : 1;
        const int64_t blocks = gpu.blocks_for(
            system.n, crl_vector_threads / (lanes * crl_line_sums<decltype(zero), width>::THREADS));
        gpu.launch(gpu.caller, crl_residual_kernel<decltype(zero), width>, blocks,
                   crl_vector_threads, 0, *gpu.resident, *v, *pass, lanes);
    });
}

void crl_gpu_examine(void *context, const crl_vectors *v, const crl_pass *pass, int half) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    const crl_system &system = gpu.resident->system;
    const int lanes = crl_lanes_a_line(system.n, system.entries);
    gpu.launch(gpu.caller, crl_examine_kernel, gpu.blocks_for(system.n, crl_vector_threads / lanes),
               crl_vector_threads, 0, *gpu.resident, *v, *pass, half, lanes);
}

void crl_gpu_judge(void *context, const crl_vectors *v, const crl_pass *pass,
                   const caracal_dense *x) {
    crl_with_vectors(context, v, [&](crl_gpu &gpu, auto zero, auto width) {
        gpu.launch(gpu.caller, crl_judge_pass_kernel, 1, crl_vector_threads, 0,
                   gpu.resident->report, *pass, v->width, gpu.outcome);
        gpu.sends_outcome = true;
        gpu.launch(gpu.caller, crl_store_kernel<decltype(zero), width>,
                   gpu.blocks_for(x->rows, crl_moved_rows<width>), crl_vector_threads, 0,
                   *gpu.resident, *v, *x);
    });
}

} // namespace

#endif
