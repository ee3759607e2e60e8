// Running the steps of a data-parallel algorithm, a thread an item: see ../base/runner.h.
#ifndef CRL_RUNNER_CUH
#define CRL_RUNNER_CUH

#include "../../ordering/parallel/steps.h"
#include "context.cuh"

namespace {

constexpr int crl_step_threads = 256;
constexpr int crl_most_round_threads = 1024;
constexpr int crl_items_per_summing_thread = 4;
constexpr int crl_summing_tile = crl_items_per_summing_thread * crl_most_round_threads;

template <class Job, void (*function)(const Job *, int32_t)>
__global__ void __launch_bounds__(crl_step_threads)
    crl_step_kernel(const __grid_constant__ Job job, int32_t items) {
    crl_await_earlier_kernels();
    const int64_t item = int64_t(blockIdx.x) * crl_step_threads + threadIdx.x;
    if (item < items) {
        function(&job, int32_t(item));
    }
}

// A barrier for the whole grid, which tells whether any thread has more to do. A counter adds up
// the blocks' arrivals in its low half and their votes in its high half. Rounds take turns between
// two, so that none is raised while a slow block still has to read it.
struct crl_round_barrier {
    unsigned long long *counters;
    uint32_t votes[2];

    CRL_DEVICE bool await(int32_t round, bool has_more) {
        has_more = __syncthreads_or(has_more);
        if (gridDim.x == 1) {
            return has_more;
        }
        if (threadIdx.x == 0) {
            unsigned long long *counter = counters + round % 2;
            const unsigned long long own = 1 + (static_cast<unsigned long long>(has_more) << 32);
            __threadfence();
            unsigned long long seen = atomicAdd(counter, own) + own;
            while (uint32_t(seen) != gridDim.x * uint32_t(round / 2 + 1)) {
                seen = *static_cast<volatile unsigned long long *>(counter);
            }
            __threadfence();
            has_more = uint32_t(seen >> 32) != votes[0];
            votes[0] = votes[1];
            votes[1] = uint32_t(seen >> 32);
        }
        return __syncthreads_or(threadIdx.x == 0 && has_more);
    }
};

template <class Job, int (*function)(const Job *, int32_t, int32_t)>
__global__ void __launch_bounds__(crl_most_round_threads)
    crl_rounds_kernel(const __grid_constant__ Job job, int32_t items, int32_t most_rounds,
                      unsigned long long *counters) {
    crl_round_barrier barrier = {counters, {0, 0}};
    for (int32_t round = 0; round < most_rounds; round++) {
        int has_more = 0;
        for (uint32_t item = blockIdx.x * blockDim.x + threadIdx.x; item < uint32_t(items);
             item += gridDim.x * blockDim.x) {
            has_more |= function(&job, int32_t(item), round);
        }
        if (round + 1 == most_rounds || !barrier.await(round, has_more)) {
            return;
        }
    }
}

#define CRL_LAUNCH_STEP(number, function, Job)                                                     \
    case number:                                                                                   \
        return gpu.launch(gpu.caller, crl_step_kernel<Job, function>,                              \
                          CRL_CEIL_DIV(int64_t(items), crl_step_threads), crl_step_threads, 0,     \
                          *static_cast<const Job *>(job), items);

void crl_gpu_run_step(void *context, int step, int32_t items, const void *job) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    switch (step) {
        CRL_DISSECTION_STEPS(CRL_LAUNCH_STEP)
    default:
        gpu.fail("no such step", false);
    }
}

#define CRL_NAME_ROUNDS_KERNEL(number, function, Job)                                              \
    case number:                                                                                   \
        return reinterpret_cast<const void *>(crl_rounds_kernel<Job, function>);

const void *crl_rounds_kernel_of(int step) {
    switch (step) {
        CRL_REPEATED_DISSECTION_STEPS(CRL_NAME_ROUNDS_KERNEL)
    default:
        return nullptr;
    }
}

// The launch is cooperative, so that all blocks run at once. A round is bound by the latency of its
// scattered loads, so even few items are spread over many multiprocessors.
void crl_gpu_repeat_step(void *context, int step, int32_t items, const void *job,
                         int32_t most_rounds, int32_t *scratch) {
    constexpr int least_threads = 256;
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    const int32_t blocks = CRL_MIN(CRL_CEIL_DIV(items, least_threads), gpu.multiprocessors);
    const int32_t threads =
        CRL_MIN(CRL_ROUND_UP(CRL_CEIL_DIV(items, blocks), crl_warp), crl_most_round_threads);
    void *arguments[] = {const_cast<void *>(job), &items, &most_rounds, &scratch};
    if (blocks > 1) {
        gpu.check(cudaMemsetAsync(scratch, 0, 2 * sizeof(unsigned long long), gpu.caller));
    }
    if (!gpu.failure) {
        gpu.check(cudaLaunchCooperativeKernel(crl_rounds_kernel_of(step), dim3(blocks),
                                              dim3(threads), arguments, 0, gpu.caller));
    }
}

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
__global__ void __launch_bounds__(crl_most_round_threads)
    crl_sum_runs_kernel(const int32_t *array, int64_t length, int32_t *run_sums) {
    crl_await_earlier_kernels();
    int32_t sum = 0;
    for (int64_t i = threadIdx.x; i < length; i += crl_most_round_threads) {
        sum += array[blockIdx.x * length + i];
    }
    int32_t total = 0;
    crl_sum_before(sum, total);
    run_sums[blockIdx.x] = total;
}

__global__ void __launch_bounds__(crl_most_round_threads)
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
    static_assert(CRL_RUNNER_SCRATCH <= crl_most_round_threads, "a thread reads each run's sum");
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    const int64_t sums = int64_t(count) + 1;
    const int64_t length = CRL_ROUND_UP(CRL_CEIL_DIV(sums, CRL_RUNNER_SCRATCH), crl_summing_tile);
    const int64_t runs = CRL_CEIL_DIV(sums, length);
    gpu.launch(gpu.caller, crl_sum_runs_kernel, runs - 1, crl_most_round_threads, 0, array, length,
               scratch);
    gpu.launch(gpu.caller, crl_sum_prefixes_kernel, runs, crl_most_round_threads, 0, array, count,
               length, scratch);
}

void crl_gpu_set_bytes(void *context, void *memory, int value, size_t bytes) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    gpu.check(cudaMemsetAsync(memory, value, bytes, gpu.caller));
}

const crl_runner_ops crl_gpu_runner = {crl_gpu_run_step, crl_gpu_repeat_step, crl_gpu_sum_prefixes,
                                       crl_gpu_set_bytes};

} // namespace

#endif
