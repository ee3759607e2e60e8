/* A step of a DAG waits for all that it conflicts with. */
#include "access_history.h"
#include "timeline.h"

struct crl_dag {
    crl_pool pool;
    crl_schedule graph;
    crl_access_history history;
};

static int crl_dag_is_usable(const crl_dag *dag) {
    return dag && !dag->pool.failed;
}

/* Until the DAG is finished, is_awaited holds the last step that waits for this one, so that no
 * wait is listed twice. */
CRL_INTERNAL void crl_dag_follows(crl_dag *dag, int32_t earlier_step) {
    if (!crl_dag_is_usable(dag)) {
        return;
    }
    crl_schedule *graph = &dag->graph;
    int32_t last = (int32_t)graph->steps - 1;
    if (earlier_step < 0 || earlier_step >= last || graph->step[earlier_step].is_awaited == last) {
        return;
    }
    CRL_APPEND(&dag->pool, graph->wait, graph->waits, earlier_step);
    graph->step[last].waits++;
    graph->step[earlier_step].is_awaited = last;
}

static void crl_dag_accesses(crl_dag *dag, crl_address first, int64_t bytes, int writes) {
    if (crl_dag_is_usable(dag)) {
        crl_record_access(&dag->history, (int32_t)dag->graph.steps - 1,
                          first.device * CRL_BUFFERS + first.buffer, first.offset,
                          first.offset + bytes, writes);
    }
}

CRL_INTERNAL void crl_dag_reads(crl_dag *dag, crl_address first, int64_t bytes) {
    crl_dag_accesses(dag, first, bytes, 0);
}

CRL_INTERNAL void crl_dag_writes(crl_dag *dag, crl_address first, int64_t bytes) {
    crl_dag_accesses(dag, first, bytes, 1);
}

static crl_step crl_step_of(int action, int32_t device, int urgency) {
    crl_step step;
    memset(&step, 0, sizeof step);
    step.action = action;
    step.device = device;
    step.urgency = urgency;
    return step;
}

static int32_t crl_add_step(crl_dag *dag, crl_step step) {
    if (!crl_dag_is_usable(dag)) {
        return -1;
    }
    crl_schedule *graph = &dag->graph;
    step.job = step.action == CRL_DO_WORK ? step.job : (int32_t)graph->steps;
    step.first_wait = (int32_t)graph->waits;
    CRL_APPEND(&dag->pool, graph->step, graph->steps, step);
    return (int32_t)graph->steps - 1;
}

CRL_INTERNAL int32_t crl_dag_add_work(crl_dag *dag, int32_t device, int32_t job, int urgency,
                                      crl_cost cost) {
    crl_step step = crl_step_of(CRL_DO_WORK, device, urgency);
    step.job = job;
    step.cost = cost;
    return crl_add_step(dag, step);
}

CRL_INTERNAL int32_t crl_dag_add_nothing(crl_dag *dag, int32_t device, int urgency) {
    return crl_add_step(dag, crl_step_of(CRL_DO_NOTHING, device, urgency));
}

CRL_INTERNAL int32_t crl_dag_add_copy(crl_dag *dag, int action, crl_address to, crl_address from,
                                      int64_t bytes, int urgency) {
    crl_step step = crl_step_of(action, to.device, urgency);
    step.to = to;
    step.from = from;
    step.bytes = bytes;
    int32_t index = crl_add_step(dag, step);
    crl_dag_reads(dag, from, bytes);
    crl_dag_writes(dag, to, bytes);
    return index;
}

CRL_INTERNAL crl_dag *crl_start_dag(const crl_memory *mem, int32_t devices) {
    crl_dag *dag = CRL_NEW_ZEROED(mem, crl_dag, 1);
    if (dag) {
        dag->pool.mem = mem;
        dag->graph.devices = devices;
        crl_open_history(&dag->pool, dag, devices * CRL_BUFFERS, &dag->history);
    }
    return dag;
}

CRL_INTERNAL caracal_status crl_finish_dag(crl_dag *dag, const crl_hardware *hardware,
                                           crl_schedule *schedule) {
    memset(schedule, 0, sizeof *schedule);
    if (!dag) {
        return CARACAL_OUT_OF_MEMORY;
    }
    const crl_memory *mem = dag->pool.mem;
    crl_close_history(&dag->history);
    crl_dispatch_steps(&dag->pool, hardware, &dag->graph, schedule);
    caracal_status status = crl_empty_pool(&dag->pool);
    crl_schedule_free(mem, &dag->graph);
    crl_free(mem, dag);
    return status;
}

CRL_INTERNAL void crl_schedule_free(const crl_memory *mem, crl_schedule *schedule) {
    crl_free(mem, schedule->step);
    crl_free(mem, schedule->wait);
    memset(schedule, 0, sizeof *schedule);
}
