// The CUDA executor's state.
#ifndef CRL_CONTEXT_CUH
#define CRL_CONTEXT_CUH

#include "process.cuh"

namespace {

// Consecutive launches of a plan, which start once all earlier ones have ended.
struct crl_segment {
    int64_t first;
    int64_t end;
    cudaGraphExec_t graph; // null where they are issued directly
};

struct crl_segments {
    crl_segment *segment;
    int64_t count;
};

// Pinned memory, in which kernels leave what the host waits for.
struct crl_inbox {
    crl_outcome outcome;
    int32_t number;
};

struct crl_gpu : crl_gpu_calls {
    crl_setup setup;
    crl_context_state *context;
    cudaStream_t caller; // orders everything
    bool overlaps_nodes; // like overlaps_launches, in a graph
    int multiprocessors;
    crl_inbox *inbox;
    bool sends_outcome; // the work enqueued last writes it there, so crl_gpu_finish need not

    // From crl_gpu_prepare on:
    const crl_plan *plan;
    const crl_resident *resident;
    cudaStream_t stream[CRL_STREAMS];
    cudaEvent_t boundary; // of a segment, where the streams fork and join
    cudaEvent_t *ended;   // of each launch that is awaited
    char *blas_workspace[CRL_STREAMS];
    crl_segments segments;

    // For kernels that loop over their items, so that few blocks have norms to report.
    int64_t blocks_for(int64_t items, int per_block) const {
        return CRL_MIN(CRL_CEIL_DIV(items, per_block), 8 * int64_t(multiprocessors));
    }
};

} // namespace

#endif
