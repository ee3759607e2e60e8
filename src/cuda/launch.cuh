// One launch of a plan: choosing its kernel, and issuing it on a stream.
#ifndef CRL_LAUNCH_CUH
#define CRL_LAUNCH_CUH

#include "blas.cuh"
#include "context.cuh"
#include "handles.cuh"
#include "member_ldl.cuh"
#include "member_lu.cuh"
#include "panel.cuh"
#include "packets.cuh"
#include "small.cuh"
#include "symmetric_panel.cuh"
#include "symmetric_small.cuh"
#include "update.cuh"

namespace {

// How to start the kernel of a launch.
struct crl_kernel_choice {
    void (*kernel)(crl_resident, int32_t);
    int threads;
    size_t shared_bytes;
    int32_t first;
    size_t allowed_bytes = shared_bytes; // the most that any launch of this kernel has
    int members_a_block = 1;

    dim3 grid(const crl_launch &launch, int32_t members) const {
        return {unsigned(launch.blocks), unsigned(CRL_CEIL_DIV(members, members_a_block))};
    }
};

// No GPU gives a thread block more, so no kernel is compiled for a small front that needs more.
constexpr size_t crl_most_shared_bytes = 227 * 1024;

template <template <class, int> class Front, class T, int ORDER>
crl_kernel_choice crl_choose_member_fronts(const crl_gpu &gpu, const crl_launch &launch) {
    using fronts = crl_member_fronts<Front, T, ORDER>;
    const int warps =
        CRL_MIN(CRL_CEIL_DIV(gpu.resident->members, fronts::MEMBERS_A_WARP), fronts::MOST_WARPS);
    return {crl_member_fronts_kernel<Front, T, ORDER>,
            warps * crl_warp,
            warps * fronts::BYTES_A_WARP,
            launch.first_task,
            fronts::MOST_WARPS * fronts::BYTES_A_WARP,
            warps * fronts::MEMBERS_A_WARP};
}

template <class T, int CLASS = 0>
crl_kernel_choice crl_choose_small_kernel(const crl_gpu &gpu, const crl_launch &launch) {
    constexpr int NEXT = CRL_SMALL_ORDER(CLASS + 1);
    if constexpr (CLASS + 1 < CRL_SMALL_CLASSES &&
                  sizeof(T) * NEXT * CRL_SMALL_LD(NEXT) <= crl_most_shared_bytes) {
        if (launch.size_class > CLASS) {
            return crl_choose_small_kernel<T, CLASS + 1>(gpu, launch);
        }
    }
    constexpr int ORDER = CRL_SMALL_ORDER(CLASS);
    const bool is_symmetric = gpu.plan->symmetry != CARACAL_GENERAL;
#ifndef CARACAL_CORE_ONLY
    // Complex doubles of order 32 would need more shared memory than the oldest GPUs have.
    if constexpr (ORDER * sizeof(T) <= crl_warp * sizeof(double) && ORDER <= crl_warp) {
        if (gpu.resident->seat_bytes > 0) {
            return is_symmetric ? crl_choose_member_fronts<crl_member_ldl, T, ORDER>(gpu, launch)
                                : crl_choose_member_fronts<crl_member_lu, T, ORDER>(gpu, launch);
        }
    }
#endif
    if (is_symmetric) {
        // Classes with as many warps would compile to the same code, so they share a kernel.
        constexpr int WIDEST = ORDER < crl_warp ? ORDER : CRL_ROUND_UP(ORDER, crl_warp);
        using front = crl_symmetric_front<T, ORDER>;
        return {crl_symmetric_small_kernel<T, WIDEST>, front::THREADS, front::SHARED_BYTES,
                launch.first_task, crl_symmetric_front<T, WIDEST>::SHARED_BYTES};
    }
#ifndef CARACAL_CORE_ONLY
    // One warp factors the diagonal block while the others wait, which a batch cannot afford.
    if constexpr (ORDER > crl_warp && ORDER < CRL_LARGEST_SMALL) {
        constexpr int THREADS = crl_small_threads(ORDER) / 2;
        if (gpu.resident->seat_bytes > 0) {
            return {crl_small_kernel<T, ORDER, THREADS>, THREADS,
                    crl_small_front_bytes(ORDER, sizeof(T)), launch.first_task};
        }
    }
#endif
    return {crl_small_kernel<T, ORDER>, crl_small_threads(ORDER),
            crl_small_front_bytes(ORDER, sizeof(T)), launch.first_task};
}

template <class T, bool USES_TF32>
crl_kernel_choice crl_choose_update_kernel(const crl_gpu &gpu, const crl_launch &launch) {
    const bool assembles = crl_assembles(&gpu.plan->update_task[launch.first_task]);
    const auto of_lu = assembles ? crl_update_kernel<T, true, USES_TF32, false>
                                 : crl_update_kernel<T, false, USES_TF32, false>;
    const auto of_ldl = assembles ? crl_update_kernel<T, true, USES_TF32, true>
                                  : crl_update_kernel<T, false, USES_TF32, true>;
    return {gpu.plan->symmetry == CARACAL_GENERAL ? of_lu : of_ldl, crl_update_threads,
            crl_tile_update<T>::SHARED_BYTES, launch.first_block};
}

crl_kernel_choice crl_choose_kernel(const crl_gpu &gpu, const crl_launch &launch) {
    return crl_with_type(gpu.resident->structure.factor_type, [&](auto zero) -> crl_kernel_choice {
        using T = decltype(zero);
        const bool is_symmetric = gpu.plan->symmetry != CARACAL_GENERAL;
        if (launch.kind == CRL_LAUNCH_SMALL) {
            return crl_choose_small_kernel<T>(gpu, launch);
        }
        if (launch.kind == CRL_LAUNCH_PANEL && is_symmetric) {
            using panel = crl_symmetric_panel<T>;
            return {crl_symmetric_panel_kernel<T>, panel::THREADS, sizeof(typename panel::memory),
                    launch.first_block};
        }
        if (launch.kind == CRL_LAUNCH_PANEL) {
            return {crl_panel_kernel<T>, crl_panel_threads, 0, launch.first_block};
        }
#ifndef CARACAL_CORE_ONLY
        if (launch.kind == CRL_LAUNCH_COPY) {
            return {crl_copy_tile_kernel<T>, crl_packet_threads, 0, launch.first_block};
        }
#endif
        return gpu.resident->structure.uses_tf32
                   ? crl_choose_update_kernel<crl_single<T>, true>(gpu, launch)
                   : crl_choose_update_kernel<T, false>(gpu, launch);
    });
}

constexpr int crl_sign_threads = 256;

// cuBLAS cannot apply a Hermitian plan's signs, so it gets a copy of the right operand that has
// them. The copy is as wide as a block column, so it costs little beside the product.
template <class T>
__global__ void __launch_bounds__(crl_sign_threads)
    crl_sign_operand_kernel(const T *store, crl_update_task task, T *to, int ld) {
    crl_await_earlier_kernels();
    const bool is_negative = crl_re(store[task.diagonal + blockIdx.x]) < 0;
    const T *from = store + task.right + int64_t(blockIdx.x) * task.source_ld;
#pragma unroll 2
    for (int i = threadIdx.x; i < task.cols; i += crl_sign_threads) {
        to[i + blockIdx.x * ld] = crl_signed_conjugate(from[i], is_negative);
    }
}

int crl_signed_operand_ld(const crl_update_task &task) {
    return CRL_ROUND_UP(task.cols, 16);
}

// Issues what cuBLAS needs first, and then its product.
cublasStatus_t crl_gemm(crl_gpu &gpu, cublasHandle_t blas, const crl_launch &launch,
                        cudaStream_t stream) {
    const crl_update_task &task = gpu.plan->update_task[launch.first_task];
    return crl_with_type(gpu.resident->structure.factor_type, [&](auto zero) {
        using T = decltype(zero);
        T *store = static_cast<T *>(gpu.resident->values.store);
        const crl_blas_matrix<T> left(store + task.left, task.source_ld);
        crl_blas_matrix<T> right(store + task.right, task.source_ld);
        const crl_blas_matrix<T> target(store + task.target, task.target_ld);
        if (gpu.plan->symmetry == CARACAL_HERMITIAN) {
            T *copy =
                reinterpret_cast<T *>(gpu.blas_workspace[launch.stream] + CRL_BLAS_WORKSPACE_BYTES);
            right = {copy, crl_signed_operand_ld(task)};
            gpu.launch(stream, crl_sign_operand_kernel<T>, task.depth, crl_sign_threads, 0, store,
                       task, copy, right.ld);
        }
        return crl_blas_subtract(blas, task.rows, task.cols, task.depth, left, CUBLAS_OP_T, right,
                                 target);
    });
}

void crl_issue_launch(crl_gpu &gpu, const crl_launch &launch, cudaStream_t stream) {
    if (launch.kind != CRL_LAUNCH_GEMM) {
        const crl_kernel_choice choice = crl_choose_kernel(gpu, launch);
        gpu.launch_grid(stream, choice.kernel, choice.grid(launch, gpu.resident->members),
                        choice.threads, choice.shared_bytes, *gpu.resident, choice.first);
        return;
    }
    const crl_borrowed_blas blas(gpu, *gpu.context);
    const cublasMath_t math =
        gpu.resident->structure.uses_tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH;
    if (blas.direct_to(stream, gpu.blas_workspace[launch.stream], CRL_BLAS_WORKSPACE_BYTES, math)) {
        gpu.check(crl_gemm(gpu, blas.handle(), launch, stream));
    }
}

__global__ void crl_stamp_kernel(uint64_t *nanoseconds) {
    crl_await_earlier_kernels();
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(*nanoseconds));
}

// Which of the executor's streams runs the launch.
int crl_stream_index(const crl_gpu &gpu, const crl_launch &launch) {
    return gpu.setup.hooks.one_stream ? 0 : launch.stream;
}

// Calls visit(l) for each launch of the segment that this one waits for on another stream.
template <class Visit>
void crl_for_each_awaited(const crl_gpu &gpu, const crl_segment &segment, const crl_launch &launch,
                          Visit visit) {
    for (int32_t w = 0; w < launch.waits && !gpu.setup.hooks.one_stream; w++) {
        const int32_t awaited = gpu.plan->wait[launch.first_wait + w];
        if (awaited >= segment.first) {
            visit(awaited);
        }
    }
}

} // namespace

#endif
