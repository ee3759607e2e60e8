// What only a spread plan needs: packing what goes to another device, and gathering what came.
#ifndef CRL_PACKETS_CUH
#define CRL_PACKETS_CUH

#include "diagonal.cuh"

namespace {

constexpr int crl_packet_threads = 256;

// All loads of a thread are in flight together, since their source may be host memory.
template <class T>
__global__ void __launch_bounds__(crl_packet_threads)
    crl_copy_tile_kernel(const __grid_constant__ crl_resident resident, int32_t first_block) {
    constexpr int STEP = crl_packet_threads / CRL_TILE;
    const crl_update_task task =
        resident.structure.plan
            .update_task[resident.structure.plan.task_of_block[first_block + blockIdx.x]];
    const crl_tile tile = crl_tile_at(&task, blockIdx.x - task.first_block);
    const int row = threadIdx.x % CRL_TILE;
    const int col = threadIdx.x / CRL_TILE;
    T *store = static_cast<T *>(resident.values.store) + tile.row + row;
    const T *from = store + task.left + int64_t(tile.col + col) * task.source_ld;
    T *to = store + task.target + int64_t(tile.col + col) * task.target_ld;
    crl_await_earlier_kernels();
    if (row >= tile.rows) {
        return;
    }
    T value[CRL_TILE / STEP];
#pragma unroll
    for (int j = 0; j < CRL_TILE; j += STEP) {
        value[j / STEP] = col + j < tile.cols ? from[int64_t(j) * task.source_ld] : T();
    }
#pragma unroll
    for (int j = 0; j < CRL_TILE; j += STEP) {
        if (col + j < tile.cols) {
            to[int64_t(j) * task.target_ld] = value[j / STEP];
        }
    }
}

template <class T>
__global__ void __launch_bounds__(crl_packet_threads)
    crl_copy_slots_kernel(const __grid_constant__ crl_sweeps sweeps,
                          const __grid_constant__ crl_vectors v, int32_t first, int32_t count,
                          int packs) {
    const int64_t index = int64_t(blockIdx.x) * crl_packet_threads + threadIdx.x;
    const int64_t sent = first + index / v.width;
    crl_await_earlier_kernels();
    if (sent >= first + count) {
        return;
    }
    T *column = static_cast<T *>(v.slots) + index % v.width;
    T *slot = column + int64_t(sweeps.sent_slot[sent]) * v.width;
    T *packet = column + (sweeps.slots + sent) * v.width;
    *(packs ? packet : slot) = *(packs ? slot : packet);
}

__global__ void __launch_bounds__(crl_packet_threads)
    crl_count_pivots_kernel(const __grid_constant__ crl_resident resident) {
    crl_await_earlier_kernels();
    const int32_t n = resident.structure.system.n;
    for (int64_t j = int64_t(blockIdx.x) * crl_packet_threads + threadIdx.x; j - crl_lane() < n;
         j += int64_t(gridDim.x) * crl_packet_threads) {
        crl_count_pivots(resident.values.report, j < n ? resident.values.pivot_kind[j] : 0);
    }
}

} // namespace

#endif
