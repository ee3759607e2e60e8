// The operations of execute/auxiliary.h on the GPU: a thread an item.
#ifndef CRL_AUXILIARY_CUH
#define CRL_AUXILIARY_CUH

#include "../execute/auxiliary.h"
#include "context.cuh"

namespace {

constexpr int crl_aux_threads = 256;

__global__ void __launch_bounds__(crl_aux_threads)
    crl_aux_kernel(const __grid_constant__ crl_resident resident,
                   const __grid_constant__ crl_auxiliary job, int64_t items) {
    crl_await_earlier_kernels();
    for (int64_t item = int64_t(blockIdx.x) * blockDim.x + threadIdx.x; item < items;
         item += int64_t(gridDim.x) * blockDim.x) {
        crl_aux_item(&resident, &job, item);
    }
}

void crl_gpu_run_auxiliary(void *context, const crl_auxiliary *job) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    const int64_t items = crl_aux_items(gpu.resident, job);
    gpu.launch_members(gpu.caller, crl_aux_kernel, gpu.blocks_a_member(items, crl_aux_threads),
                       crl_aux_threads, 0, *gpu.resident, *job, items);
}

} // namespace

#endif
