// The operations of execute/repair.h on the GPU: a thread an item, or a thread block where an item
// has lanes.
#ifndef CRL_REPAIR_CUH
#define CRL_REPAIR_CUH

#include "../execute/repair.h"
#include "context.cuh"

namespace {

constexpr int crl_repair_threads = 256;

__global__ void __launch_bounds__(crl_repair_threads)
    crl_repair_kernel(const __grid_constant__ crl_resident resident,
                      const __grid_constant__ crl_repair job, int64_t items) {
    crl_await_earlier_kernels();
    for (int64_t item = int64_t(blockIdx.x) * blockDim.x + threadIdx.x; item < items;
         item += int64_t(gridDim.x) * blockDim.x) {
        crl_repair_item(&resident, &job, item);
    }
}

__global__ void __launch_bounds__(crl_repair_threads)
    crl_repair_lanes_kernel(const __grid_constant__ crl_resident resident,
                            const __grid_constant__ crl_repair job) {
    crl_await_earlier_kernels();
    crl_repair_lane(&resident, &job, blockIdx.x, int32_t(threadIdx.x), crl_repair_threads);
}

void crl_gpu_repair(void *context, const crl_repair *job) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    const int64_t items = crl_repair_items(gpu.resident, job);
    if (crl_repair_has_lanes(job)) {
        gpu.launch(gpu.caller, crl_repair_lanes_kernel, items, crl_repair_threads, 0, *gpu.resident,
                   *job);
    } else {
        gpu.launch(gpu.caller, crl_repair_kernel, gpu.blocks_for(items, crl_repair_threads),
                   crl_repair_threads, 0, *gpu.resident, *job, items);
    }
}

} // namespace

#endif
