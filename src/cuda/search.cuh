// The search for pivots: five kernels a round, each over all fronts of a batch. A front that has
// ended, or has nothing to do in a phase, lets its thread blocks return at once.
#ifndef CRL_SEARCH_CUH
#define CRL_SEARCH_CUH

#include "context.cuh"
#include "diagonal.cuh"
#include "teamwork.cuh"
#include "update.cuh"

namespace {

constexpr int crl_search_threads = 256;
constexpr int crl_most_choosing_threads = 512;

// The thread block's front, and the first of its CRL_TILE lines there.
struct crl_search_part {
    crl_search_front front;
    int32_t first;

    CRL_DEVICE explicit crl_search_part(const crl_search_batch &batch) {
        crl_await_earlier_kernels();
        front = batch.front[batch.front_of_part[blockIdx.x]];
        first = (int32_t(blockIdx.x) - front.first_part) * CRL_TILE;
    }
};

// The blocks of one row of the grid share a part's columns.
template <class T>
__global__ void __launch_bounds__(crl_search_threads)
    crl_search_assemble_kernel(const __grid_constant__ crl_search_batch batch) {
    const crl_search_part part(batch);
    const int32_t width = CRL_CEIL_DIV(CRL_TILE, int32_t(gridDim.y));
    const int32_t first = part.first + int32_t(blockIdx.y) * width;
    const int32_t end = min(min(first + width, part.first + CRL_TILE), part.front.order);
    if (first < end) {
        crl_teamwork<T>::typed_assemble_columns(&batch, &part.front, first, end);
    }
}

// A block a front. All of its warps read the candidates, and the first one chooses.
template <class T>
__global__ void __launch_bounds__(crl_most_choosing_threads)
    crl_search_choose_kernel(const __grid_constant__ crl_search_batch batch) {
    crl_await_earlier_kernels();
    crl_search_front *record = &batch.front[blockIdx.x];
    crl_search_front front = *record;
    if (front.is_done) {
        record->accepted = 0;
        record->moves = 0;
        record->flushes = 0;
        return;
    }
    auto *choice = crl_dynamic_shared<typename crl_teamwork<T>::typed_choice>();
    crl_teamwork<T>::typed_gather_choice(&batch, &front, choice);
    if (crl_warp_index() == 0) {
        crl_teamwork<T>::typed_choose_pivots(&batch, &front, record, choice);
    }
}

// A thread a line. One more warp moves the labels.
template <class T>
__global__ void __launch_bounds__(CRL_TILE + crl_warp)
    crl_search_move_kernel(const __grid_constant__ crl_search_batch batch, int side) {
    const crl_search_part part(batch);
    const int32_t line = part.first + int32_t(threadIdx.x);
    if (threadIdx.x == CRL_TILE && part.first == 0) {
        crl_move_labels(&batch, &part.front, side);
    }
    if (threadIdx.x < CRL_TILE && line < part.front.order &&
        line >= part.front.eliminated - part.front.accepted) {
        crl_teamwork<T>::typed_move_within(&batch, &part.front, side, line);
    }
}

// A thread a line and side. The update takes whole tiles, so lines that have left get zeros.
template <class T>
__global__ void __launch_bounds__(CRL_SIDES *CRL_TILE)
    crl_search_solve_kernel(const __grid_constant__ crl_search_batch batch) {
    constexpr int LD = CRL_BLOCK + 1;
    __shared__ T factored[LD * CRL_BLOCK];
    const crl_search_part part(batch);
    const crl_search_front &front = part.front;
    const int pivots = front.accepted;
    if (pivots == 0 || part.first + CRL_TILE <= front.eliminated) {
        return;
    }
    T *store = static_cast<T *>(batch.store);
    for (int e = int(threadIdx.x); e < pivots * pivots; e += CRL_SIDES * CRL_TILE) {
        factored[e % pivots + e / pivots * LD] = store[front.block + e];
    }
    const int side = int(threadIdx.x) / CRL_TILE;
    const int32_t line = part.first + int32_t(threadIdx.x) % CRL_TILE;
    const int64_t along = side == CRL_L ? 1 : front.ld;
    const int64_t across = side == CRL_L ? front.ld : 1;
    const T *from = store + front.at + line * along + (front.eliminated - pivots) * across;
    const crl_diagonal_block<T, LD> block = {factored, nullptr, pivots};
    T row[CRL_BLOCK];
    block.read(row, false, line >= front.eliminated && line < front.order ? from : nullptr, across,
               -1);
    __syncthreads();
    if (line >= front.ld) {
        return;
    }
    T *to = store + crl_search_panel(&front, side, front.depth - pivots) + line;
    auto emit = [&](int j, T value) {
        to[int64_t(j) * front.ld] = value;
    };
    if (side == CRL_L) {
        block.template solve<CRL_L>(row, emit);
    } else {
        block.template solve<CRL_U>(row, emit);
    }
}

// The blocks of one row of the grid share the tiles of a part's columns.
template <class T>
__global__ void __launch_bounds__(crl_update_threads, crl_update_blocks<T, false>)
    crl_search_update_kernel(const __grid_constant__ crl_resident resident,
                             const __grid_constant__ crl_search_batch batch) {
    const crl_search_part part(batch);
    const crl_search_front &front = part.front;
    const int32_t first = front.eliminated / CRL_TILE * CRL_TILE;
    if (part.first < first || front.eliminated == front.order) {
        return;
    }
    for (int32_t row = first + int32_t(blockIdx.y) * CRL_TILE; row < front.order;
         row += int32_t(gridDim.y) * CRL_TILE) {
        const crl_update_task task = crl_search_update(&front, row, part.first);
        const crl_tile tile = {row, part.first, min(front.order - row, CRL_TILE),
                               min(front.order - part.first, CRL_TILE)};
        if (task.depth > 0) {
            crl_tile_update<T>{resident, task, tile, crl_dynamic_shared<T>()}.subtract();
            crl_await_copies<0>();
        }
    }
}

template <class T>
void crl_issue_search(crl_gpu &gpu, const crl_search_batch &batch) {
    constexpr size_t CHOICE_BYTES = sizeof(typename crl_teamwork<T>::typed_choice);
    constexpr size_t UPDATE_BYTES = crl_tile_update<T>::SHARED_BYTES;
    gpu.check(cudaFuncSetAttribute(crl_search_update_kernel<T>,
                                   cudaFuncAttributeMaxDynamicSharedMemorySize, int(UPDATE_BYTES)));
    // With few parts, several blocks share each, so that they still fill the GPU.
    const int32_t shares = CRL_CEIL_DIV(16 * gpu.multiprocessors, batch.parts);
    const int32_t tiles = CRL_CEIL_DIV(batch.largest_order, CRL_TILE);
    const int choosing_threads = tiles <= 2 ? 2 * crl_warp : crl_most_choosing_threads;
    if (batch.assembles) {
        gpu.launch_grid(gpu.caller, crl_search_assemble_kernel<T>,
                        dim3(batch.parts, CRL_MIN(shares, 8)), crl_search_threads, 0, batch);
    }
    for (int32_t round = 0; round < batch.rounds; round++) {
        gpu.launch(gpu.caller, crl_search_choose_kernel<T>, batch.fronts, choosing_threads,
                   CHOICE_BYTES, batch);
        for (int side = 0; side < CRL_SIDES; side++) {
            gpu.launch(gpu.caller, crl_search_move_kernel<T>, batch.parts, CRL_TILE + crl_warp, 0,
                       batch, side);
        }
        gpu.launch(gpu.caller, crl_search_solve_kernel<T>, batch.parts, CRL_SIDES * CRL_TILE, 0,
                   batch);
        gpu.launch_grid(gpu.caller, crl_search_update_kernel<T>,
                        dim3(batch.parts, CRL_MIN(shares, tiles)), crl_update_threads, UPDATE_BYTES,
                        *gpu.resident, batch);
    }
}

void crl_gpu_search(void *context, const crl_search_batch *batch) {
    crl_with_type(batch->type, [&](auto zero) {
        crl_issue_search<decltype(zero)>(*static_cast<crl_gpu *>(context), *batch);
    });
}

} // namespace

#endif
