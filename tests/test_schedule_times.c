/* The simulator on cases with known answers, the scheduler's choices, and the cost model. */
#include "../bench/rtx_2080_ti.h"
#include "../bench/simulate_graph.h"
#include "plans.h"
#include "step_times.h"

enum { MOST_STEPS = 32 };

/* Copies move a byte a second, and nothing has a latency. */
static const crl_hardware plain = {.host_link_rate = 1, .host_duplex_rate = 1, .peer_link_rate = 1};

/* Times go by a step's number in the DAG. */
typedef struct outcome {
    crl_prediction prediction;
    double start[MOST_STEPS];
    double end[MOST_STEPS];
    int64_t waits;
} outcome;

static bool is_about(double value, double expected) {
    return fabs(value - expected) <= 1e-12 * expected;
}

static outcome simulated(crl_dag *dag, const crl_hardware *hardware) {
    outcome result = {0};
    crl_schedule schedule;
    double start[MOST_STEPS] = {0};
    double end[MOST_STEPS] = {0};
    CHECK(crl_finish_dag(dag, hardware, &schedule) == CARACAL_OK);
    CHECK(simulate_steps(hardware, &schedule, start, end, &result.prediction) == CARACAL_OK);
    for (int64_t s = 0; s < schedule.steps; s++) {
        result.start[schedule.step[s].job] = start[s];
        result.end[schedule.step[s].job] = end[s];
    }
    result.waits = schedule.waits;
    crl_schedule_free(&system_memory, &schedule);
    return result;
}

static crl_address at(int32_t device, int32_t buffer, int64_t offset) {
    return (crl_address){device, buffer, offset};
}

static void add_work(crl_dag *dag, int32_t number, int urgency, double alone, double share) {
    CHECK(crl_dag_add_work(dag, 0, number, urgency, (crl_cost){alone, share}) == number);
}

static void an_empty_dag_takes_no_time(void) {
    CHECK(simulated(crl_start_dag(&system_memory, 2), &plain).prediction.seconds == 0);
}

static void a_chain_adds_its_latencies_and_needs_no_waits(void) {
    crl_hardware slow = plain;
    crl_dag *dag = crl_start_dag(&system_memory, 1);
    slow.kernel_latency = 0.5;
    for (int32_t s = 0; s < 6; s++) {
        add_work(dag, s, CRL_SOON, 2, 0.1);
        crl_dag_accesses(dag, at(0, 0, 0), 8, CRL_WRITES);
    }
    outcome result = simulated(dag, &slow);
    CHECK(is_about(result.prediction.seconds, 15) && is_about(result.start[1], 3));
    CHECK(result.waits == 0);
}

static void work_runs_side_by_side_until_the_device_is_full(void) {
    crl_dag *dag = crl_start_dag(&system_memory, 1);
    for (int32_t s = 0; s < 3; s++) {
        add_work(dag, s, CRL_SOON, 1, 0.4);
        crl_dag_accesses(dag, at(0, 0, 0), 8, CRL_READS);
    }
    outcome result = simulated(dag, &plain);
    CHECK(is_about(result.end[0], 1) && is_about(result.end[1], 1));
    CHECK(is_about(result.end[2], 1.5));
}

static outcome urgent_work_amid_other_work(double crowded_latency) {
    crl_hardware hardware = plain;
    crl_dag *dag = crl_start_dag(&system_memory, 1);
    hardware.crowded_latency = crowded_latency;
    add_work(dag, 0, CRL_WHENEVER, 10, 1);
    crl_dag_add_copy(dag, CRL_DO_FETCH, at(0, 0, 0), at(0, 1, 0), 3, CRL_URGENT);
    add_work(dag, 2, CRL_URGENT, 2, 0.5);
    crl_dag_accesses(dag, at(0, 0, 2), 1, CRL_READS);
    return simulated(dag, &hardware);
}

static void urgent_work_overtakes_once_it_has_room(void) {
    outcome at_once = urgent_work_amid_other_work(0);
    CHECK(is_about(at_once.end[2], 5) && is_about(at_once.end[0], 11));
    outcome soon = urgent_work_amid_other_work(1);
    CHECK(is_about(soon.end[2], 6) && is_about(soon.end[0], 11));
    outcome never = urgent_work_amid_other_work(100);
    CHECK(is_about(never.end[2], 12) && is_about(never.end[0], 10));
}

static void opposite_copies_slow_the_host_link(void) {
    crl_hardware hardware = plain;
    crl_dag *dag = crl_start_dag(&system_memory, 2);
    hardware.host_duplex_rate = 0.5;
    crl_dag_add_copy(dag, CRL_DO_FETCH, at(0, 0, 0), at(0, 1, 0), 5, CRL_SOON);
    crl_dag_add_copy(dag, CRL_DO_WRITE_BACK, at(0, 1, 8), at(0, 0, 8), 2, CRL_SOON);
    crl_dag_add_copy(dag, CRL_DO_FETCH, at(1, 0, 0), at(1, 1, 0), 5, CRL_SOON);
    outcome result = simulated(dag, &hardware);
    CHECK(is_about(result.end[0], 7) && is_about(result.end[1], 4) && is_about(result.end[2], 5));
}

static void sends_share_their_links(void) {
    crl_dag *dag = crl_start_dag(&system_memory, 3);
    crl_dag_add_copy(dag, CRL_DO_SEND, at(1, 0, 0), at(0, 0, 0), 2, CRL_URGENT);
    crl_dag_add_copy(dag, CRL_DO_SEND, at(2, 0, 0), at(0, 0, 0), 6, CRL_URGENT);
    crl_dag_add_copy(dag, CRL_DO_SEND, at(0, 1, 0), at(1, 1, 0), 5, CRL_URGENT);
    outcome result = simulated(dag, &plain);
    CHECK(is_about(result.end[0], 4) && is_about(result.end[1], 8) && is_about(result.end[2], 5));
    CHECK(result.prediction.bytes_sent == 13);
}

static void a_slow_host_holds_up_the_device(void) {
    crl_hardware slow = plain;
    crl_dag *dag = crl_start_dag(&system_memory, 1);
    slow.issue_time = 3;
    for (int32_t s = 0; s < 4; s++) {
        add_work(dag, s, CRL_SOON, 1, 1);
    }
    CHECK(is_about(simulated(dag, &slow).prediction.seconds, 13));
}

/* In the DAG's order, the fetch for the long chain would come last and the whole would take 18.
 */
static void the_longest_chain_goes_first(void) {
    crl_dag *dag = crl_start_dag(&system_memory, 1);
    crl_dag_add_copy(dag, CRL_DO_FETCH, at(0, 0, 0), at(0, 1, 0), 6, CRL_SOON);
    crl_dag_add_copy(dag, CRL_DO_FETCH, at(0, 0, 6), at(0, 1, 6), 2, CRL_SOON);
    add_work(dag, 2, CRL_SOON, 10, 1);
    crl_dag_accesses(dag, at(0, 0, 6), 2, CRL_READS);
    CHECK(is_about(simulated(dag, &plain).prediction.seconds, 12));
}

static void a_late_step_does_not_block_its_stream(void) {
    crl_dag *dag = crl_start_dag(&system_memory, 1);
    add_work(dag, 0, CRL_SOON, 10, 1);
    crl_dag_accesses(dag, at(0, 0, 0), 4, CRL_WRITES);
    crl_dag_add_copy(dag, CRL_DO_WRITE_BACK, at(0, 1, 0), at(0, 0, 0), 4, CRL_SOON);
    crl_dag_add_copy(dag, CRL_DO_WRITE_BACK, at(0, 1, 4), at(0, 0, 4), 3, CRL_SOON);
    outcome result = simulated(dag, &plain);
    CHECK(is_about(result.end[2], 3) && is_about(result.end[1], 14));
}

/* Eight blocks pass through three slots. Only the first fetch and the last write-back show. */
static void copies_hide_behind_work(void) {
    crl_dag *dag = crl_start_dag(&system_memory, 1);
    for (int32_t block = 0; block < 8; block++) {
        crl_address slot = at(0, 0, block % 3);
        crl_dag_add_copy(dag, CRL_DO_FETCH, slot, at(0, 1, block), 1, CRL_SOON);
        add_work(dag, 3 * block + 1, CRL_SOON, 1, 1);
        crl_dag_accesses(dag, slot, 1, CRL_WRITES);
        crl_dag_add_copy(dag, CRL_DO_WRITE_BACK, at(0, 1, block), slot, 1, CRL_SOON);
    }
    crl_prediction prediction = simulated(dag, &plain).prediction;
    CHECK(is_about(prediction.seconds, 10));
}

static double product_flops(const crl_hardware *hardware, int type, int order, int depth) {
    crl_cost cost = crl_product_cost(hardware, type, order, order, depth);
    return (crl_is_complex(type) ? 8.0 : 2.0) * order * order * depth / cost.alone;
}

static void products_are_bound_by_depth_and_size(void) {
    const crl_hardware machines[] = {crl_h100(), rtx_2080_ti()};
    const int types[] = {CARACAL_DOUBLE, CARACAL_FLOAT, CARACAL_COMPLEX_DOUBLE,
                         CARACAL_COMPLEX_FLOAT};
    for (int m = 0; m < LENGTH(machines); m++) {
        for (int t = 0; t < LENGTH(types); t++) {
            const crl_hardware *machine = &machines[m];
            double peak = crl_is_single(types[t]) ? machine->single_flops : machine->flops;
            double large = product_flops(machine, types[t], 8192, 8192);
            CHECK(large > 0.98 * peak && large <= peak);
            CHECK(product_flops(machine, types[t], 8192, 1) < 0.5 * peak);
            CHECK(product_flops(machine, types[t], 64, 64) < 0.5 * peak);
        }
    }
}

/* A plan's launches overlap somewhat, but a stream's never do. */
static void check_plan_bounds(const crl_plan *plan) {
    crl_hardware h100 = crl_h100();
    double on_stream[CRL_STREAMS] = {0};
    double one_by_one = 0;
    crl_prediction prediction = {0};
    h100.crowded_latency = 0;
    CHECK(simulate_graph(&system_memory, &h100, plan, CARACAL_DOUBLE, &prediction) == CARACAL_OK);
    for (int64_t l = 0; l < plan->launches; l++) {
        crl_cost cost = crl_launch_cost(&h100, plan, &plan->launch[l], CARACAL_DOUBLE);
        CHECK(cost.alone > 0 && cost.share > 0 && cost.share <= 1);
        on_stream[plan->launch[l].stream] += cost.alone;
        one_by_one += cost.alone + GRAPH_LATENCY;
    }
    for (int stream = 0; stream < CRL_STREAMS; stream++) {
        CHECK(on_stream[stream] < prediction.seconds);
    }
    CHECK(prediction.seconds < one_by_one);
}

static void a_plan_is_simulated_within_its_bounds(void) {
    matrix a = generated("cd3d-20");
    caracal_solver *s = planned(&a, CARACAL_ORDERING_ND, tiny_target, 1);
    if (s) {
        check_plan_bounds(&s->factors.plan);
    }
    caracal_destroy(s);
    matrix_free(&a);
}

int main(void) {
    RUN(an_empty_dag_takes_no_time);
    RUN(a_chain_adds_its_latencies_and_needs_no_waits);
    RUN(work_runs_side_by_side_until_the_device_is_full);
    RUN(urgent_work_overtakes_once_it_has_room);
    RUN(opposite_copies_slow_the_host_link);
    RUN(sends_share_their_links);
    RUN(a_slow_host_holds_up_the_device);
    RUN(the_longest_chain_goes_first);
    RUN(a_late_step_does_not_block_its_stream);
    RUN(copies_hide_behind_work);
    RUN(products_are_bound_by_depth_and_size);
    RUN(a_plan_is_simulated_within_its_bounds);
    return check_exit_code();
}
