// Launching the steps of a solve, all on the caller's stream.
#ifndef CRL_SOLVE_CUH
#define CRL_SOLVE_CUH

#include "context.cuh"
#include "examine.cuh"
#include "grove.cuh"
#include "judge.cuh"
#include "lines.cuh"
#include "sweep_members.cuh"
#include "sweep_wide.cuh"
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

caracal_dense crl_first_members_rows(const crl_gpu &gpu, const caracal_dense *view) {
    caracal_dense first = *view;
    first.rows = gpu.rows();
    return first;
}

void crl_gpu_load(void *context, const crl_vectors *v, const caracal_dense *b) {
    crl_with_vectors(context, v, [&](crl_gpu &gpu, auto zero, auto width) {
        using T = decltype(zero);
        const bool gathers = width == 1 && gpu.resident->structure.callers_line[CRL_L];
        gpu.launch_members(
            gpu.caller,
            gathers ? crl_gather_load_kernel<T> : crl_load_kernel<T, decltype(width)::value>,
            gpu.blocks_a_member(gpu.rows(), crl_moved_rows<width>), crl_vector_threads, 0,
            *gpu.resident, *v, crl_first_members_rows(gpu, b));
    });
}

// For a kernel of the sweeps, which may want more shared memory than it gets unasked.
template <class Kernel, class... Arguments>
void crl_launch_sweep(crl_gpu &gpu, cudaStream_t stream, Kernel kernel, dim3 grid,
                      size_t shared_bytes, const Arguments &...arguments) {
    if (shared_bytes > CRL_GROVE_BYTES) {
        gpu.check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                       int(shared_bytes)));
    }
    gpu.launch_grid(stream, kernel, grid, crl_sweep_threads, shared_bytes, arguments...);
}

template <class T, int WIDTH, bool FORWARD>
void crl_sweep_top(crl_gpu &gpu, const crl_resident &resident, const crl_vectors &v,
                   cudaStream_t stream) {
    const crl_sweeps &sweeps = resident.structure.plan.sweeps;
    const int32_t tasks = sweeps.list[crl_sweep_list_for(FORWARD, WIDTH)].tasks;
    const dim3 grid = crl_grid_of_tasks(tasks, resident.members);
    if constexpr (WIDTH <= CRL_FEW) {
        auto kernel = crl_narrow_sweep_kernel<T, WIDTH, FORWARD, false>;
#ifndef CARACAL_CORE_ONLY
        if constexpr (WIDTH == 1) {
            kernel = resident.seat_bytes > 0 ? crl_members_sweep_kernel<T, FORWARD> : kernel;
        } else if (resident.members > 1) {
            kernel = crl_narrow_sweep_kernel<T, WIDTH, FORWARD, true>;
        }
#endif
        crl_launch_sweep(gpu, stream, kernel, grid, sizeof(crl_narrow_memory<T, WIDTH>), resident,
                         v);
    } else {
        crl_launch_sweep(gpu, stream, crl_wide_sweep_kernel<T, FORWARD>, grid,
                         crl_wide_sweep_bytes<T>, resident, v);
    }
}

size_t crl_most_grove_bytes(const crl_sweeps &sweeps, int width) {
    return width == 1         ? sweeps.narrow_bytes
           : width == CRL_FEW ? sweeps.few_bytes
                              : sweeps.wide_bytes;
}

// Marks as pending what those directions will write above the groves of `resident`. If forward is
// one of them, it sweeps that way too.
void crl_mark_and_sweep_forward(void *context, crl_resident resident, const crl_vectors *v,
                                int directions, cudaStream_t stream) {
    crl_sweeps &sweeps = resident.structure.plan.sweeps;
    sweeps.groves = directions & CRL_FORWARD_SWEEP ? sweeps.groves : 0;
    crl_with_swept_vectors(context, v, [&](crl_gpu &gpu, auto zero, auto width) {
        using T = decltype(zero);
        constexpr int WIDTH = decltype(width)::value;
        const int32_t tasks = sweeps.list[crl_sweep_list_for(true, WIDTH)].tasks;
        // It always runs, so that the factors and the verdict are older than the kernel ahead of
        // the next ones, which read them early.
        crl_launch_sweep(gpu, stream, crl_forward_grove_kernel<T, WIDTH>,
                         gpu.grid_of(CRL_MAX(sweeps.groves, tasks / crl_sweep_warps + 1)),
                         crl_most_grove_bytes(sweeps, WIDTH), resident, *v, directions);
        if (directions & CRL_FORWARD_SWEEP) {
            crl_sweep_top<T, WIDTH, true>(gpu, resident, *v, stream);
        }
    });
}

// Follows crl_mark_and_sweep_forward.
void crl_sweep_backward(void *context, const crl_resident &resident, const crl_vectors *v,
                        cudaStream_t stream) {
    const crl_sweeps &sweeps = resident.structure.plan.sweeps;
    crl_with_swept_vectors(context, v, [&](crl_gpu &gpu, auto zero, auto width) {
        using T = decltype(zero);
        constexpr int WIDTH = decltype(width)::value;
        crl_sweep_top<T, WIDTH, false>(gpu, resident, *v, stream);
        crl_launch_sweep(gpu, stream, crl_backward_grove_kernel<T, WIDTH>,
                         gpu.grid_of(sweeps.groves), crl_most_grove_bytes(sweeps, WIDTH), resident,
                         *v);
    });
}

void crl_gpu_sweep(void *context, const crl_vectors *v, int directions) {
    const crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    crl_mark_and_sweep_forward(context, *gpu.resident, v, directions, gpu.caller);
    if (directions & CRL_BACKWARD_SWEEP) {
        crl_sweep_backward(context, *gpu.resident, v, gpu.caller);
    }
}

constexpr int crl_level_threads = 1024;

template <class T>
__global__ void __launch_bounds__(crl_level_threads)
    crl_block_levels_kernel(const __grid_constant__ crl_resident resident,
                            const __grid_constant__ crl_vectors all, crl_level_run run) {
    const crl_vectors v = crl_own_vectors(&all);
    crl_await_earlier_kernels();
    if (!crl_own_values(&resident).report->outcome.is_settled) {
        crl_teamwork<T>::typed_solve_levels(&resident, &v, run, int32_t(blockIdx.x));
    }
}

void crl_gpu_solve_levels(void *context, const crl_vectors *v, const crl_level_run *run) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    crl_with_type(gpu.resident->structure.factor_type, [&](auto zero) {
        gpu.launch_members(gpu.caller, crl_block_levels_kernel<decltype(zero)>, run->shares,
                           crl_level_threads, 0, *gpu.resident, *v, *run);
    });
}

// The first x is the best so far whatever the verdict, so the caller gets it at once.
void crl_gpu_correct(void *context, const crl_vectors *v, const crl_pass *pass,
                     const caracal_dense *x) {
    crl_with_vectors(context, v, [&](crl_gpu &gpu, auto zero, auto width) {
        if (pass->step == 0) {
            gpu.launch_members(gpu.caller, crl_first_x_kernel<decltype(zero), width>,
                               gpu.blocks_a_member(gpu.rows(), crl_moved_rows<width>),
                               crl_vector_threads, 0, *gpu.resident, *v,
                               crl_first_members_rows(gpu, x));
            return;
        }
        gpu.launch_members(gpu.caller, crl_correct_kernel<decltype(zero), width>,
                           gpu.blocks_a_member(gpu.rows() * width, crl_vector_threads),
                           crl_vector_threads, 0, *gpu.resident, *v, *pass);
    });
}

// The lanes that share a line, each of `threads` threads. Joining their sums costs as much as
// several entries do, so there are fewer as long as the GPU stays full. A batch counts as filling
// it, so that no member's sums depend on how many go with it.
int crl_residual_lanes(const crl_gpu &gpu, int width, int threads) {
    const crl_system &system = gpu.resident->structure.system;
    const int64_t room = gpu.resident->seat_bytes > 0 ? 0 : 2048 * int64_t(gpu.multiprocessors);
    const int64_t filling = room / (int64_t(system.n) * threads);
    const int64_t of_eight_entries =
        width == CRL_WIDE ? 1 : system.entries / (8 * int64_t(system.n));
    int lanes = CRL_MIN(crl_lanes_a_line(system.n, system.entries), crl_warp / threads);
    while (lanes > 1 && lanes > filling && lanes > of_eight_entries) {
        lanes /= 2;
    }
    return lanes;
}

void crl_gpu_residual(void *context, const crl_vectors *v, const crl_pass *pass) {
    crl_with_vectors(context, v, [&](crl_gpu &gpu, auto zero, auto width) {
        const crl_system &system = gpu.resident->structure.system;
        constexpr int THREADS = crl_line_sums<decltype(zero), decltype(width)::value>::THREADS;
        const int lanes = crl_residual_lanes(gpu, width, THREADS);
        const int64_t blocks =
            gpu.blocks_a_member(system.n, crl_vector_threads / (lanes * THREADS));
        gpu.launch_members(gpu.caller, crl_residual_kernel<decltype(zero), width>, blocks,
                           crl_vector_threads, 0, *gpu.resident, *v, *pass, lanes);
    });
}

void crl_gpu_examine(void *context, const crl_vectors *v, const crl_pass *pass, int half) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    const crl_system &system = gpu.resident->structure.system;
    const int lanes = crl_lanes_a_line(system.n, system.entries);
    gpu.launch_members(gpu.caller, crl_examine_kernel,
                       gpu.blocks_a_member(system.n, crl_vector_threads / lanes),
                       crl_vector_threads, 0, *gpu.resident, *v, *pass, half, lanes);
}

void crl_gpu_judge(void *context, const crl_vectors *v, const crl_pass *pass,
                   const caracal_dense *x) {
    crl_with_vectors(context, v, [&](crl_gpu &gpu, auto zero, auto width) {
        if (gpu.resident->members > 1) {
            gpu.launch_members(gpu.caller, crl_judge_members_kernel, 1, crl_warp, 0, *gpu.resident,
                               *pass, v->width);
        } else {
            gpu.launch(gpu.caller, crl_judge_pass_kernel, 1, crl_vector_threads, 0,
                       gpu.resident->values.report, *pass, v->width, &gpu.inbox->outcome);
            gpu.sends_outcome = true;
        }
        if (pass->step > 0) {
            gpu.launch_members(gpu.caller, crl_store_kernel<decltype(zero), width>,
                               gpu.blocks_a_member(gpu.rows(), crl_moved_rows<width>),
                               crl_vector_threads, 0, *gpu.resident, *v,
                               crl_first_members_rows(gpu, x));
        }
    });
}

} // namespace

#endif
