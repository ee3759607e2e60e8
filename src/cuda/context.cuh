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
    const void *store; // of the first of the members that the graphs work on
    int32_t members;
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

    int64_t rows() const {
        return resident->structure.system.n;
    }

    // For kernels that loop over their items, so that few blocks have norms to report.
    int64_t blocks_for(int64_t items, int per_block, int32_t members = 1) const {
        return CRL_MIN(CRL_CEIL_DIV(items, per_block), CRL_CEIL_DIV(8 * multiprocessors, members));
    }

    // The same for each member in hand.
    int64_t blocks_a_member(int64_t items, int per_block) const {
        return blocks_for(items, per_block, resident->members);
    }

    // So many thread blocks for each member in hand.
    dim3 grid_of(int64_t blocks) const {
        return {unsigned(blocks), unsigned(resident->members)};
    }

    template <class Kernel, class... Arguments>
    void launch_members(cudaStream_t on, Kernel kernel, int64_t blocks, int threads, size_t shared,
                        const Arguments &...arguments) {
        launch_grid(on, kernel, grid_of(blocks), threads, shared, arguments...);
    }
};

} // namespace

#endif
