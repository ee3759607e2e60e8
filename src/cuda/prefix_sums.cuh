// A runner's prefix sums.
#ifndef CRL_PREFIX_SUMS_CUH
#define CRL_PREFIX_SUMS_CUH

#include "../base/runner.h"
#include "context.cuh"

namespace {

constexpr int crl_summing_threads = 1024;
constexpr int crl_items_per_summing_thread = 4;
constexpr int crl_summing_tile = crl_items_per_summing_thread * crl_summing_threads;

// The sum of `value` over the threads before this one. `total` becomes that over the block.
CRL_DEVICE int32_t crl_sum_before(int32_t value, int32_t &total) {
    __shared__ int32_t of_warp[crl_warp];
    int32_t sum = value;
    for (int distance = 1; distance < crl_warp; distance *= 2) {
        const int32_t earlier = __shfl_up_sync(crl_all_lanes, sum, distance);
        sum += crl_lane() >= distance ? earlier : 0;
    }
    __syncthreads();
    if (crl_lane() == crl_warp - 1) {
        of_warp[crl_warp_index()] = sum;
    }
    __syncthreads();
    total = of_warp[crl_lane()];
    int32_t before = crl_lane() < crl_warp_index() ? total : 0;
    for (int bit = 1; bit < crl_warp; bit *= 2) {
        total += __shfl_xor_sync(crl_all_lanes, total, bit);
        before += __shfl_xor_sync(crl_all_lanes, before, bit);
    }
    return before + sum - value;
}

// In both kernels, each block has a run of `length` items.
__global__ void __launch_bounds__(crl_summing_threads)
    crl_sum_runs_kernel(const int32_t *array, int64_t length, int32_t *run_sums) {
    crl_await_earlier_kernels();
    int32_t sum = 0;
    for (int64_t i = threadIdx.x; i < length; i += crl_summing_threads) {
        sum += array[blockIdx.x * length + i];
    }
    int32_t total = 0;
    crl_sum_before(sum, total);
    run_sums[blockIdx.x] = total;
}

__global__ void __launch_bounds__(crl_summing_threads)
    crl_sum_prefixes_kernel(int32_t *array, int32_t count, int64_t length,
                            const int32_t *run_sums) {
    crl_await_earlier_kernels();
    int32_t carried = 0;
    crl_sum_before(threadIdx.x < blockIdx.x ? run_sums[threadIdx.x] : 0, carried);
    const int64_t end = CRL_MIN((blockIdx.x + 1) * length, int64_t(count) + 1);
    for (int64_t tile = blockIdx.x * length; tile < end; tile += crl_summing_tile) {
        const int64_t first = tile + crl_items_per_summing_thread * threadIdx.x;
        int32_t item[crl_items_per_summing_thread];
        int32_t sum = 0;
        for (int k = 0; k < crl_items_per_summing_thread; k++) {
            item[k] = first + k < count ? array[first + k] : 0;
            sum += item[k];
        }
        int32_t total = 0;
        sum = carried + crl_sum_before(sum, total);
        for (int k = 0; k < crl_items_per_summing_thread && first + k < end; k++) {
            array[first + k] = sum;
            sum += item[k];
        }
        carried += total;
    }
}

void crl_gpu_sum_prefixes(void *context, int32_t *array, int32_t count, int32_t *scratch) {
    static_assert(CRL_RUNNER_SCRATCH <= crl_summing_threads, "a thread reads each run's sum");
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    const int64_t sums = int64_t(count) + 1;
    const int64_t length = CRL_ROUND_UP(CRL_CEIL_DIV(sums, CRL_RUNNER_SCRATCH), crl_summing_tile);
    const int64_t runs = CRL_CEIL_DIV(sums, length);
    gpu.launch(gpu.caller, crl_sum_runs_kernel, runs - 1, crl_summing_threads, 0, array, length,
               scratch);
    gpu.launch(gpu.caller, crl_sum_prefixes_kernel, runs, crl_summing_threads, 0, array, count,
               length, scratch);
}

} // namespace

#endif
