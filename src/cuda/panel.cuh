// Panel tasks. Every thread block factors the diagonal block for itself, in one extra warp, while
// its other threads fetch a row each. That spares a launch on the critical path.
// Each row has one writer, and the diagonal block has none.
#ifndef CRL_PANEL_CUH
#define CRL_PANEL_CUH

#include "diagonal.cuh"

namespace {

constexpr int crl_panel_threads = CRL_PANEL_ROWS + crl_warp;

// `rounds` says to TF32.
template <class T>
CRL_DEVICE T crl_stored_factor(T value, bool rounds) {
    if constexpr (std::is_same_v<crl_real<T>, float>) {
        if (rounds) {
            return crl_make<T>(crl_nearest_tf32(crl_re(value)), crl_nearest_tf32(crl_im(value)));
        }
    }
    return value;
}

template <class T>
__global__ void __launch_bounds__(crl_panel_threads, sizeof(T) > 8 ? 2 : 3)
    crl_panel_kernel(const __grid_constant__ crl_resident resident, int32_t first_block) {
    constexpr int LD = CRL_BLOCK + 1;
    __shared__ T factored[LD * CRL_BLOCK];
    __shared__ int32_t source_row[CRL_BLOCK];
    const crl_panel_task task =
        resident.structure.plan
            .panel_task[resident.structure.plan.task_of_block[first_block + blockIdx.x]];
    const crl_diagonal_block<T, LD> block = {factored, source_row, task.pivots};
    const int index = blockIdx.x - task.first_block;
    const int side = index % CRL_SIDES;
    const int row_index = index / CRL_SIDES * CRL_PANEL_ROWS + threadIdx.x;
    const bool factors = threadIdx.x >= CRL_PANEL_ROWS;
    const bool solves = !factors && row_index < task.pivots + task.rows;
    const bool inverts = row_index < task.pivots;
    T *store = static_cast<T *>(crl_own_values(&resident).store);
    T *to = inverts ? store + task.inverse + !side * task.side_step + row_index
                    : store + task.below + side * task.side_step + (row_index - task.pivots);
    const T *from = solves && !inverts ? to : nullptr;
    if (factors && crl_lane() < task.pivots) {
        from = store + task.diagonal + crl_lane();
    }
    crl_await_earlier_kernels();

    T row[CRL_BLOCK];
    block.read(row, false, from, task.ld, row_index);
    if (factors) {
        block.factor(row, resident, index == 0 ? task.first_pivot : -1);
    }
    __syncthreads();
    const bool exchanged =
        __any_sync(crl_all_lanes, crl_lane() < task.pivots && source_row[crl_lane()] != crl_lane());
    if (!solves) {
        return;
    }
    const int64_t stride = inverts ? task.pivots : task.ld;
    const bool rounds = resident.structure.uses_tf32 && !inverts;
    auto emit = [&](int j, T value) {
        to[j * stride] = crl_stored_factor(value, rounds);
    };
    if (side == CRL_L) {
        crl_multipliers<T> multipliers;
        block.template solve<CRL_L>(row, [&](int j, T value) {
            emit(j, value);
            multipliers.measure(value);
        });
        if (!inverts) {
            multipliers.report_to(crl_own_values(&resident).report);
        }
        return;
    }
    if (exchanged) {
        block.read(row, true, from, task.ld, row_index);
    }
    block.template solve<CRL_U>(row, emit);
}

} // namespace

#endif
