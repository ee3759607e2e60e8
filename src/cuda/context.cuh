// The CUDA executor's state.
#ifndef CRL_CONTEXT_CUH
#define CRL_CONTEXT_CUH

#include "calls.cuh"

namespace {

struct crl_gpu : crl_gpu_calls {
    crl_setup setup;
    cudaStream_t caller; // orders everything
    int multiprocessors;
    crl_outcome *outcome; // pinned

    // From crl_gpu_prepare on:
    const crl_plan *plan;
    const crl_resident *resident;
    cudaStream_t stream[CRL_STREAMS];
    cudaEvent_t boundary; // of a factorization, where the streams fork and join
    cudaEvent_t *ended;   // of each launch that is awaited
    cublasHandle_t blas;
    char *blas_workspace[CRL_STREAMS];
    cudaGraphExec_t graph;

    // For kernels that loop over their items, so that few blocks have norms to report.
    int64_t blocks_for(int64_t items, int per_block) const {
        return CRL_MIN(CRL_CEIL_DIV(items, per_block), 8 * int64_t(multiprocessors));
    }
};

} // namespace

#endif
