// Launching the steps of a solve, all on the caller's stream.
#ifndef CRL_SOLVE_CUH
#define CRL_SOLVE_CUH

#include "context.cuh"
#include "examine.cuh"
#include "lines.cuh"
#include "sweep_narrow.cuh"
#include "sweep_wide.cuh"
#include "subtree.cuh"
#include "teamwork.cuh"
#include "vectors.cuh"

namespace {

// Calls work(gpu, T(), width) with a value type and the vectors' width as compile-time constants.
template <class Work>
void crl_with_vectors_of(crl_gpu &gpu, int type, const crl_vectors *v, Work work) {
    crl_with_type(type, [&](auto zero) {
        if (v->width == 1) {
            work(gpu, zero, std::integral_constant<int, 1>());
        } else if (v->width == CRL_FEW) {
            work(gpu, zero, std::integral_constant<int, CRL_FEW>());
        } else {
            work(gpu, zero, std::integral_constant<int, CRL_WIDE>());
        }
    });
}

// For the matrix's type.
template <class Work>
void crl_with_vectors(void *context, const crl_vectors *v, Work work) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    crl_with_vectors_of(gpu, gpu.resident->structure.type, v, work);
}

// For the factors' type.
template <class Work>
void crl_with_swept_vectors(void *context, const crl_vectors *v, Work work) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    crl_with_vectors_of(gpu, gpu.resident->structure.factor_type, v, work);
}

void crl_gpu_load(void *context, const crl_vectors *v, const caracal_dense *b) {
    crl_with_vectors(context, v, [&](crl_gpu &gpu, auto zero, auto width) {
        gpu.launch(gpu.caller, crl_load_kernel<decltype(zero), width>,
                   gpu.blocks_for(b->rows, crl_moved_rows<width>), crl_vector_threads, 0,
                   *gpu.resident, *v, *b);
    });
}

// Resets the tickets, and marks as pending what those directions will write.
void crl_reset_sweep(void *context, const crl_resident &resident, const crl_vectors *v,
                     int directions, cudaStream_t stream) {
    crl_with_swept_vectors(context, v, [&](crl_gpu &gpu, auto zero, auto width) {
        const int32_t tasks =
            resident.structure.plan.sweeps.list[crl_sweep_list_for(true, width)].tasks;
        gpu.launch(stream, crl_reset_sweep_kernel<decltype(zero), width>,
                   CRL_CEIL_DIV(tasks, crl_reset_warps), crl_reset_warps * crl_warp, 0, resident,
                   *v, directions);
    });
}

// One direction over the subtrees and tasks that `resident` lists.
void crl_issue_sweep(void *context, const crl_resident &resident, const crl_vectors *v,
                     bool is_backward, cudaStream_t stream) {
    crl_with_swept_vectors(context, v, [&](crl_gpu &gpu, auto zero, auto width) {
        using T = decltype(zero);
        using Width = decltype(width); // to CUDA 12.0, a captured variable is no constant
        const crl_sweeps &sweeps = resident.structure.plan.sweeps;
        const size_t subtree_bytes = width == 1         ? sweeps.narrow_bytes
                                     : width == CRL_FEW ? sweeps.few_bytes
                                                        : sweeps.wide_bytes;
        const int32_t tasks = sweeps.list[crl_sweep_list_for(!is_backward, width)].tasks;
        auto launch = [&](auto kernel, int32_t blocks, int threads, size_t shared_bytes) {
            if (shared_bytes > CRL_SUBTREE_BYTES) { // more than a kernel gets unasked
                gpu.check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                               int(shared_bytes)));
            }
            gpu.launch(stream, kernel, blocks, threads, shared_bytes, resident, *v);
        };
        auto launch_top = [&](auto is_forward) {
            if constexpr (Width::value <= CRL_FEW) {
                launch(crl_narrow_sweep_kernel<T, Width::value, is_forward>, tasks,
                       crl_sweep_threads, 0);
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
        launch(crl_subtree_kernel<T, width, true>, sweeps.subtrees, crl_subtree_threads<width>,
               subtree_bytes);
        launch_top(std::true_type());
    });
}

void crl_gpu_sweep(void *context, const crl_vectors *v, int directions) {
    const crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    crl_reset_sweep(context, *gpu.resident, v, directions, gpu.caller);
    if (directions & CRL_FORWARD_SWEEP) {
        crl_issue_sweep(context, *gpu.resident, v, false, gpu.caller);
    }
    if (directions & CRL_BACKWARD_SWEEP) {
        crl_issue_sweep(context, *gpu.resident, v, true, gpu.caller);
    }
}

constexpr int crl_level_threads = 1024;

template <class T>
__global__ void __launch_bounds__(crl_level_threads)
    crl_block_levels_kernel(const __grid_constant__ crl_resident resident,
                            const __grid_constant__ crl_vectors v, crl_level_run run) {
    crl_await_earlier_kernels();
    if (!resident.values.report->outcome.is_settled) {
        crl_teamwork<T>::typed_solve_levels(&resident, &v, run, int32_t(blockIdx.x));
    }
}

void crl_gpu_solve_levels(void *context, const crl_vectors *v, const crl_level_run *run) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    crl_with_type(gpu.resident->structure.factor_type, [&](auto zero) {
        gpu.launch(gpu.caller, crl_block_levels_kernel<decltype(zero)>, run->shares,
                   crl_level_threads, 0, *gpu.resident, *v, *run);
    });
}

void crl_gpu_correct(void *context, const crl_vectors *v, const crl_pass *pass) {
    crl_with_vectors(context, v, [&](crl_gpu &gpu, auto zero, auto width) {
        const int64_t blocks =
            gpu.blocks_for(int64_t(gpu.resident->structure.system.n) * width, crl_vector_threads);
        gpu.launch(gpu.caller, crl_correct_kernel<decltype(zero), width>, blocks,
                   crl_vector_threads, 0, *gpu.resident, *v, *pass);
    });
}

void crl_gpu_residual(void *context, const crl_vectors *v, const crl_pass *pass) {
    crl_with_vectors(context, v, [&](crl_gpu &gpu, auto zero, auto width) {
        const crl_system &system = gpu.resident->structure.system;
        constexpr int THREADS = crl_line_sums<decltype(zero), decltype(width)::value>::THREADS;
        const int lanes = width <= CRL_FEW ? CRL_MIN(crl_lanes_a_line(system.n, system.entries),
                                                     crl_warp / THREADS)
                                           : 1;
        const int64_t blocks = gpu.blocks_for(system.n, crl_vector_threads / (lanes * THREADS));
        gpu.launch(gpu.caller, crl_residual_kernel<decltype(zero), width>, blocks,
                   crl_vector_threads, 0, *gpu.resident, *v, *pass, lanes);
    });
}

void crl_gpu_examine(void *context, const crl_vectors *v, const crl_pass *pass, int half) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    const crl_system &system = gpu.resident->structure.system;
    const int lanes = crl_lanes_a_line(system.n, system.entries);
    gpu.launch(gpu.caller, crl_examine_kernel, gpu.blocks_for(system.n, crl_vector_threads / lanes),
               crl_vector_threads, 0, *gpu.resident, *v, *pass, half, lanes);
}

void crl_gpu_judge(void *context, const crl_vectors *v, const crl_pass *pass,
                   const caracal_dense *x) {
    crl_with_vectors(context, v, [&](crl_gpu &gpu, auto zero, auto width) {
        gpu.launch(gpu.caller, crl_judge_pass_kernel, 1, crl_vector_threads, 0,
                   gpu.resident->values.report, *pass, v->width, gpu.outcome);
        gpu.sends_outcome = true;
        gpu.launch(gpu.caller, crl_store_kernel<decltype(zero), width>,
                   gpu.blocks_for(x->rows, crl_moved_rows<width>), crl_vector_threads, 0,
                   *gpu.resident, *v, *x);
    });
}

} // namespace

#endif
