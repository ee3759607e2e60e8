/* Simulating a plain plan, which one device runs as a graph. */
#ifndef BENCH_SIMULATE_GRAPH_H
#define BENCH_SIMULATE_GRAPH_H

#include "../src/scale_out/schedule/simulator.h"

/* Seconds from the end of one kernel to the start of one that waits for it, on an H100. */
#define GRAPH_LATENCY 0.8e-6

static inline caracal_status simulate_graph(const crl_memory *mem, const crl_hardware *hardware,
                                            const crl_plan *plan, int type,
                                            crl_prediction *prediction) {
    crl_step *step = CRL_NEW_ZEROED(mem, crl_step, plan->launches);
    if (!step) {
        return CARACAL_OUT_OF_MEMORY;
    }
    for (int32_t l = 0; l < plan->launches; l++) {
        const crl_launch *launch = &plan->launch[l];
        step[l].action = CRL_DO_WORK;
        step[l].urgency = launch->urgency;
        step[l].stream = launch->stream;
        step[l].first_wait = launch->first_wait;
        step[l].waits = launch->waits;
        step[l].cost = crl_launch_cost(hardware, plan, launch, type);
    }
    crl_schedule schedule = {1, step, plan->launches, plan->wait, plan->waits};
    crl_hardware with_graph = *hardware;
    with_graph.kernel_latency = GRAPH_LATENCY;
    with_graph.issue_time = 0;
    caracal_status status = crl_simulate(mem, &with_graph, &schedule, prediction);
    crl_free(mem, step);
    return status;
}

#endif
