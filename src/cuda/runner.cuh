// Running the steps of a data-parallel algorithm, a thread an item: see ../base/runner.h.
#ifndef CRL_RUNNER_CUH
#define CRL_RUNNER_CUH

#include "../analysis/parallel/steps.h"
#include "prefix_sums.cuh"
#include "radix_sort.cuh"

namespace {

constexpr int crl_step_threads = 256;
constexpr int crl_most_round_threads = 1024;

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
        CRL_ALL_STEPS(CRL_LAUNCH_STEP)
    default:
        gpu.fail("no such step", false);
    }
}

#define CRL_NAME_ROUNDS_KERNEL(number, function, Job)                                              \
    case number:                                                                                   \
        return reinterpret_cast<const void *>(crl_rounds_kernel<Job, function>);

const void *crl_rounds_kernel_of(int step) {
    switch (step) {
        CRL_ALL_REPEATED_STEPS(CRL_NAME_ROUNDS_KERNEL)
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

void crl_gpu_set_bytes(void *context, void *memory, int value, size_t bytes) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    gpu.check(cudaMemsetAsync(memory, value, bytes, gpu.caller));
}

__global__ void crl_send_number_kernel(const int32_t *number, int32_t *on_host) {
    crl_await_earlier_kernels();
    *on_host = *number;
}

// A kernel follows the one before it sooner than a copy does.
int crl_gpu_read_number(void *context, const int32_t *number, int32_t *copy) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    gpu.launch(gpu.caller, crl_send_number_kernel, 1, 1, 0, number, &gpu.inbox->number);
    gpu.check(cudaStreamSynchronize(gpu.caller));
    *copy = gpu.inbox->number;
    return !gpu.failure;
}

const crl_runner_ops crl_gpu_runner = {crl_gpu_run_step,     crl_gpu_repeat_step,
                                       crl_gpu_sum_prefixes, crl_gpu_sort_by_digit,
                                       crl_gpu_set_bytes,    crl_gpu_read_number};

} // namespace

#endif
