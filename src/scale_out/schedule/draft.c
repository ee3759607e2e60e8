/* A draft is a schedule without streams, in which a step waits for all that it conflicts with. */
#include "dispatch.h"
#include "access_history.h"

struct crl_draft {
    crl_pool pool;
    crl_schedule graph;
    crl_access_history history;
};

static int crl_draft_is_usable(const crl_draft *draft) {
    return draft && !draft->pool.failed;
}

/* Until the draft is finished, is_awaited is the last step that waits, which keeps out repeats. */
CRL_INTERNAL void crl_draft_follows(crl_draft *draft, int32_t earlier_step) {
    if (!crl_draft_is_usable(draft)) {
        return;
    }
    crl_schedule *graph = &draft->graph;
    int32_t last = (int32_t)graph->steps - 1;
    if (earlier_step < 0 || earlier_step >= last || graph->step[earlier_step].is_awaited == last) {
        return;
    }
    CRL_APPEND(&draft->pool, graph->wait, graph->waits, earlier_step);
    graph->step[last].waits++;
    graph->step[earlier_step].is_awaited = last;
}

static void crl_draft_accesses(crl_draft *draft, crl_address first, int64_t bytes, int writes) {
    if (crl_draft_is_usable(draft)) {
        crl_record_access(&draft->history, (int32_t)draft->graph.steps - 1,
                          first.device * CRL_BUFFERS + first.buffer, first.offset,
                          first.offset + bytes, writes);
    }
}

CRL_INTERNAL void crl_draft_reads(crl_draft *draft, crl_address first, int64_t bytes) {
    crl_draft_accesses(draft, first, bytes, 0);
}

CRL_INTERNAL void crl_draft_writes(crl_draft *draft, crl_address first, int64_t bytes) {
    crl_draft_accesses(draft, first, bytes, 1);
}

static crl_step crl_step_of(int action, int32_t device, int urgency) {
    crl_step step;
    memset(&step, 0, sizeof step);
    step.action = action;
    step.device = device;
    step.urgency = urgency;
    return step;
}

static int32_t crl_add_step(crl_draft *draft, crl_step step) {
    if (!crl_draft_is_usable(draft)) {
        return -1;
    }
    crl_schedule *graph = &draft->graph;
    step.job = step.action == CRL_DO_WORK ? step.job : (int32_t)graph->steps;
    step.first_wait = (int32_t)graph->waits;
    CRL_APPEND(&draft->pool, graph->step, graph->steps, step);
    return (int32_t)graph->steps - 1;
}

CRL_INTERNAL int32_t crl_draft_work(crl_draft *draft, int32_t device, int32_t job, int urgency,
                                    crl_cost cost) {
    crl_step step = crl_step_of(CRL_DO_WORK, device, urgency);
    step.job = job;
    step.cost = cost;
    return crl_add_step(draft, step);
}

CRL_INTERNAL int32_t crl_draft_nothing(crl_draft *draft, int32_t device, int urgency) {
    return crl_add_step(draft, crl_step_of(CRL_DO_NOTHING, device, urgency));
}

CRL_INTERNAL int32_t crl_draft_copy(crl_draft *draft, int action, crl_address to, crl_address from,
                                    int64_t bytes, int urgency) {
    crl_step step = crl_step_of(action, to.device, urgency);
    step.to = to;
    step.from = from;
    step.bytes = bytes;
    int32_t index = crl_add_step(draft, step);
    crl_draft_reads(draft, from, bytes);
    crl_draft_writes(draft, to, bytes);
    return index;
}

CRL_INTERNAL crl_draft *crl_start_draft(const crl_memory *mem, int32_t devices) {
    crl_draft *draft = CRL_NEW_ZEROED(mem, crl_draft, 1);
    if (draft) {
        draft->pool.mem = mem;
        draft->graph.devices = devices;
        crl_open_history(&draft->pool, draft, devices * CRL_BUFFERS, &draft->history);
    }
    return draft;
}

CRL_INTERNAL caracal_status crl_finish_draft(crl_draft *draft, const crl_hardware *hardware,
                                             crl_schedule *schedule) {
    memset(schedule, 0, sizeof *schedule);
    if (!draft) {
        return CARACAL_OUT_OF_MEMORY;
    }
    const crl_memory *mem = draft->pool.mem;
    crl_close_history(&draft->history);
    crl_dispatch_steps(&draft->pool, hardware, &draft->graph, schedule);
    caracal_status status = crl_empty_pool(&draft->pool);
    crl_schedule_free(mem, &draft->graph);
    crl_free(mem, draft);
    return status;
}

CRL_INTERNAL void crl_schedule_free(const crl_memory *mem, crl_schedule *schedule) {
    crl_free(mem, schedule->step);
    crl_free(mem, schedule->wait);
    memset(schedule, 0, sizeof *schedule);
}
