// The jobs of schur/jobs.h on the GPU: a thread an item, on the caller's stream.
#pragma nv_diag_suppress 177 // the executor's headers have functions that these jobs do not call

#include "../schur/jobs.h"
#include "context.cuh"

#ifndef CARACAL_CORE_ONLY
namespace {

constexpr int crl_schur_threads = 256;

__global__ void __launch_bounds__(crl_schur_threads)
    crl_schur_kernel(const __grid_constant__ crl_schur_job job, int64_t items) {
    crl_await_earlier_kernels();
    for (int64_t item = int64_t(blockIdx.x) * blockDim.x + threadIdx.x; item < items;
         item += int64_t(gridDim.x) * blockDim.x) {
        crl_schur_item(&job, item);
    }
}

} // namespace

extern "C" caracal_status crl_cuda_run_schur_job(void *context, const crl_schur_job *job,
                                                 crl_message *message) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    const int64_t items = crl_schur_items(job);
    gpu.launch(gpu.caller, crl_schur_kernel, gpu.blocks_for(items, crl_schur_threads),
               crl_schur_threads, 0, *job, items);
    return crl_gpu_report(gpu, message);
}
#endif
