// Cutting a plan into segments, and building a graph for each that calls no cuBLAS.
//
// A graph is built node by node, and never captured: a capture fails, and so does the other call,
// when any thread of the process synchronizes the device. Only a capture can put cuBLAS's kernels
// into a graph, so the levels that call it are issued directly. They are the top of the tree, where
// kernels are long, and the host has a head start from the graphs before them.
#ifndef CRL_GRAPH_CUH
#define CRL_GRAPH_CUH

#include "judge.cuh"
#include "launch.cuh"

#include <algorithm>

namespace {

// Where this CUDA's graphs can say so, `to` starts before `from` has ended, as on a stream.
void crl_add_edge(crl_gpu &gpu, cudaGraph_t graph, cudaGraphNode_t from, cudaGraphNode_t to) {
#if CUDART_VERSION >= 12030
    cudaGraphEdgeData edge = {};
    if (gpu.overlaps_nodes) {
        edge.from_port = cudaGraphKernelNodePortProgrammatic;
        edge.type = cudaGraphDependencyTypeProgrammatic;
    }
#endif
#if CUDART_VERSION >= 13000
    gpu.check(cudaGraphAddDependencies(graph, &from, &to, &edge, 1));
#elif CUDART_VERSION >= 12030
    gpu.check(gpu.overlaps_nodes ? cudaGraphAddDependencies_v2(graph, &from, &to, &edge, 1)
                                 : cudaGraphAddDependencies(graph, &from, &to, 1));
#else
    gpu.check(cudaGraphAddDependencies(graph, &from, &to, 1));
#endif
}

// A level ends with a few thread blocks on an idle GPU. So a batch's members go in strands, which
// do not wait for each other and fill those gaps.
int32_t crl_members_a_strand(int32_t members) {
    constexpr int32_t STRANDS = 2;
    constexpr int32_t LEAST = 16; // as many as one thread block can take
    return CRL_ROUND_UP(CRL_CEIL_DIV(members, STRANDS), LEAST);
}

// Lays down as nodes and edges what crl_issue_segment does with streams and events.
class crl_graph_builder {
  public:
    // With `stamps`, the graph records on the device when each launch starts and ends.
    crl_graph_builder(crl_gpu &gpu, const crl_segment &segment, uint64_t *stamps)
        : gpu(gpu), segment(segment), stamps(stamps),
          ended(crl_gpu_new<cudaGraphNode_t>(gpu.setup.mem, size_t(segment.end - segment.first))) {
    }
    crl_graph_builder(const crl_graph_builder &) = delete;
    ~crl_graph_builder() {
        crl_gpu_delete(gpu.setup.mem, ended);
        if (graph) {
            cudaGraphDestroy(graph);
        }
    }

    // Null on failure.
    cudaGraphExec_t build() {
        if (!ended) {
            gpu.fail_for_host_memory();
            return nullptr;
        }
        gpu.check(cudaGraphCreate(&graph, 0));
        const crl_resident &all = *gpu.resident;
        const int32_t together = crl_members_a_strand(all.members);
        for (int32_t first = 0; first < all.members; first += together) {
            resident.values = crl_values_further_on(all.values, first * all.seat_bytes);
            resident.members = CRL_MIN(together, all.members - first);
            add_strand();
        }
        cudaGraphExec_t runnable = nullptr;
        if (!gpu.failure && gpu.check(cudaGraphInstantiateWithFlags(
                                &runnable, graph, cudaGraphInstantiateFlagUseNodePriority))) {
            gpu.check(cudaGraphUpload(runnable, gpu.caller));
        }
        return runnable;
    }

  private:
    crl_gpu &gpu;
    const crl_segment &segment;
    uint64_t *stamps;
    crl_resident resident = *gpu.resident; // of the strand in hand
    cudaGraphNode_t *ended;                // each launch's last node
    cudaGraph_t graph = nullptr;
    cudaGraphNode_t last_on[CRL_STREAMS] = {};
    cudaGraphNode_t awaited[CRL_STREAMS] = {}; // by the next node, on other streams
    int awaited_count = 0;

    void add_strand() {
        std::fill_n(last_on, CRL_STREAMS, nullptr);
        for (int64_t l = segment.first; l < segment.end && !gpu.failure; l++) {
            add_launch(l);
        }
        // A failure leaves nodes in `awaited`, which has no room for more.
        if (segment.end == gpu.plan->launches && !gpu.failure) {
            add_judge();
        }
    }

    void add_launch(int64_t l) {
        const crl_launch &launch = gpu.plan->launch[l];
        const crl_kernel_choice choice = crl_choose_kernel(gpu, launch);
        cudaGraphNode_t &last = last_on[crl_stream_index(gpu, launch)];
        crl_for_each_awaited(gpu, segment, launch, [&](int32_t earlier) {
            awaited[awaited_count++] = ended[earlier - segment.first];
        });
        if (stamps) {
            append(last, launch.urgency, crl_stamp_kernel, 1, 1, 0, stamps + 2 * l);
        }
        append(last, launch.urgency, choice.kernel, choice.grid(launch, resident.members),
               choice.threads, choice.shared_bytes, resident, choice.first);
        if (stamps) {
            append(last, launch.urgency, crl_stamp_kernel, 1, 1, 0, stamps + 2 * l + 1);
        }
        ended[l - segment.first] = last;
    }

    void add_judge() {
        for (cudaGraphNode_t last : last_on) {
            if (last) {
                awaited[awaited_count++] = last;
            }
        }
        cudaGraphNode_t judge = nullptr;
        append(judge, CRL_URGENT, crl_judge_factors_kernel, dim3(1, unsigned(resident.members)), 1,
               0, resident);
    }

    // Adds a kernel after the awaited nodes and after `last`, which it then replaces.
    template <class... Parameters>
    void append(cudaGraphNode_t &last, int urgency, void (*kernel)(Parameters...), dim3 grid,
                int threads, size_t shared_bytes, Parameters... arguments) {
        void *addresses[] = {&arguments...};
        cudaKernelNodeParams parameters = {};
        parameters.func = reinterpret_cast<void *>(kernel);
        parameters.gridDim = grid;
        parameters.blockDim = dim3(unsigned(threads));
        parameters.sharedMemBytes = unsigned(shared_bytes);
        parameters.kernelParams = addresses;
        cudaGraphNode_t node = nullptr;
        if (gpu.failure ||
            !gpu.check(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters))) {
            return;
        }
        cudaKernelNodeAttrValue value = {};
        value.priority = crl_priority_of(urgency);
        gpu.check(cudaGraphKernelNodeSetAttribute(node, cudaKernelNodeAttributePriority, &value));
        if (last) {
            crl_add_edge(gpu, graph, last, node);
        }
        while (awaited_count > 0) {
            crl_add_edge(gpu, graph, awaited[--awaited_count], node);
        }
        last = node;
    }
};

int64_t crl_end_of_level(const crl_plan &plan, int64_t first) {
    int64_t end = first;
    while (end < plan.launches && plan.launch[end].level == plan.launch[first].level) {
        end++;
    }
    return end;
}

bool crl_level_calls_blas(const crl_plan &plan, int64_t first) {
    return std::any_of(plan.launch + first, plan.launch + crl_end_of_level(plan, first),
                       [](const crl_launch &launch) { return launch.kind == CRL_LAUNCH_GEMM; });
}

// A segment is a run of levels that all call cuBLAS, or of which none does. A level waits for the
// one before anyway, so a cut between two loses no overlap.
int64_t crl_end_of_segment(const crl_plan &plan, int64_t first) {
    const bool calls_blas = crl_level_calls_blas(plan, first);
    int64_t end = first;
    while (end < plan.launches && crl_level_calls_blas(plan, end) == calls_blas) {
        end = crl_end_of_level(plan, end);
    }
    return end;
}

void crl_build_segments(crl_gpu &gpu, uint64_t *stamps, crl_segments &segments) {
    const crl_plan &plan = *gpu.plan;
    int64_t count = 0;
    for (int64_t first = 0; first < plan.launches; first = crl_end_of_segment(plan, first)) {
        count++;
    }
    segments.store = gpu.resident->values.store;
    segments.members = gpu.resident->members;
    segments.segment = crl_gpu_new<crl_segment>(gpu.setup.mem, size_t(count));
    if (!segments.segment) {
        gpu.fail_for_host_memory();
    }
    for (int64_t first = 0; first < plan.launches && !gpu.failure;) {
        crl_segment &segment = segments.segment[segments.count++];
        segment = {first, crl_end_of_segment(plan, first), nullptr};
        if (!crl_level_calls_blas(plan, first)) {
            segment.graph = crl_graph_builder(gpu, segment, stamps).build();
        }
        first = segment.end;
    }
}

void crl_destroy_segments(const crl_gpu &gpu, crl_segments &segments) {
    for (int64_t i = 0; i < segments.count; i++) {
        if (segments.segment[i].graph) {
            cudaGraphExecDestroy(segments.segment[i].graph);
        }
    }
    crl_gpu_delete(gpu.setup.mem, segments.segment);
    segments = {};
}

} // namespace

#endif
