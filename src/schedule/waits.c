/* Each device has clocks of its own, so a wait is never dropped for a chain that leads through
 * another device, which a rank would not see. Their lanes are the device's streams, and its sends
 * to each stream of every device. Those keep their order both in one process and between ranks. */
#include "waits.h"

static int crl_leaves_its_sender(const crl_step *step) {
    return step->action == CRL_DO_SEND && step->from.device != step->device;
}

/* Tells the clocks of a device that the step needs an earlier one, if they know that one. */
static int crl_need_on(crl_issuer *issuer, int32_t device, int32_t earlier) {
    const crl_step *step = &issuer->draft->step[earlier];
    const crl_issued *issued = &issuer->issued[earlier];
    if (!crl_step_involves(step, device)) {
        return 0;
    }
    crl_clocks_need(&issuer->viewpoint[device].clocks,
                    device == step->device ? issued->on_device : issued->on_sender);
    return 1;
}

/* The receiver's clocks are enough even for two sends between the same devices, since a rank keeps
 * its halves in order. A need that no clocks know stays a wait. */
static void crl_declare_needs(crl_issuer *issuer, const crl_step *step) {
    crl_schedule *schedule = issuer->schedule;
    for (int32_t w = 0; w < step->waits; w++) {
        int32_t earlier = issuer->draft->wait[step->first_wait + w];
        if (!crl_need_on(issuer, step->device, earlier) &&
            !(crl_leaves_its_sender(step) && crl_need_on(issuer, step->from.device, earlier))) {
            schedule->wait[schedule->waits++] = issuer->issued[earlier].index;
        }
    }
}

/* Best is a stream that the step must follow anyway, since its order then costs nothing; of those
 * the latest, which saves a wait. Otherwise it is the one used longest ago, which is the likeliest
 * to be idle where the model errs. */
static int crl_choose_stream(const crl_clocks *clocks, unsigned streams) {
    int best = 0;
    int32_t best_merit = INT32_MIN;
    for (int s = 0; s < CRL_DEVICE_STREAMS; s++) {
        if (!(streams >> s & 1)) {
            continue;
        }
        int32_t recency = clocks->last[s] + 1;
        int32_t merit = crl_clocks_follow_lane(clocks, s) ? recency : -recency;
        if (merit > best_merit) {
            best = s;
            best_merit = merit;
        }
    }
    return best;
}

/* Adds the schedule's next step to a device's clocks, and returns its number there. */
static int32_t crl_add_to_viewpoint(crl_schedule *schedule, crl_viewpoint *viewpoint,
                                    int32_t lane) {
    int32_t number = viewpoint->clocks.steps;
    int32_t *wait = schedule->wait + schedule->waits;
    int32_t waits = crl_clocks_add(&viewpoint->clocks, lane, wait);
    for (int32_t w = 0; w < waits; w++) {
        wait[w] = viewpoint->index[wait[w]];
    }
    schedule->waits += waits;
    viewpoint->index[number] = (int32_t)schedule->steps;
    return number;
}

CRL_INTERNAL int crl_issue_step(crl_issuer *issuer, int32_t drafted, unsigned streams) {
    crl_schedule *schedule = issuer->schedule;
    crl_issued *issued = &issuer->issued[drafted];
    crl_step step = issuer->draft->step[drafted];
    crl_viewpoint *own = &issuer->viewpoint[step.device];
    int32_t first_wait = (int32_t)schedule->waits;
    crl_declare_needs(issuer, &step);
    step.stream = crl_choose_stream(&own->clocks, streams);
    issued->on_device = crl_add_to_viewpoint(schedule, own, step.stream);
    if (crl_leaves_its_sender(&step)) {
        int32_t lane = CRL_DEVICE_STREAMS + step.device * CRL_URGENCIES + step.urgency;
        issued->on_sender =
            crl_add_to_viewpoint(schedule, &issuer->viewpoint[step.from.device], lane);
    }
    for (int64_t w = first_wait; w < schedule->waits; w++) {
        schedule->step[schedule->wait[w]].is_awaited = 1;
    }
    step.first_wait = first_wait;
    step.waits = (int32_t)schedule->waits - first_wait;
    step.is_awaited = 0;
    issued->index = (int32_t)schedule->steps++;
    schedule->step[issued->index] = step;
    return step.stream;
}

static caracal_status crl_open_viewpoints(const crl_memory *mem, const crl_schedule *draft,
                                          crl_viewpoint *viewpoint) {
    int32_t lanes = CRL_DEVICE_STREAMS + draft->devices * CRL_URGENCIES;
    for (int64_t s = 0; s < draft->steps; s++) {
        viewpoint[draft->step[s].device].steps++;
        viewpoint[draft->step[s].from.device].steps += crl_leaves_its_sender(&draft->step[s]);
    }
    for (int32_t d = 0; d < draft->devices; d++) {
        viewpoint[d].index = CRL_NEW(mem, int32_t, viewpoint[d].steps);
        if (!viewpoint[d].index ||
            !crl_open_clocks(mem, lanes, viewpoint[d].steps, &viewpoint[d].clocks)) {
            return CARACAL_OUT_OF_MEMORY;
        }
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_open_issuer(const crl_memory *mem, const crl_schedule *draft,
                                            crl_schedule *schedule, crl_issuer *issuer) {
    issuer->draft = draft;
    issuer->schedule = schedule;
    issuer->issued = CRL_NEW(mem, crl_issued, draft->steps);
    issuer->viewpoint = CRL_NEW_ZEROED(mem, crl_viewpoint, draft->devices);
    schedule->devices = draft->devices;
    schedule->step = CRL_NEW(mem, crl_step, draft->steps);
    schedule->wait = CRL_NEW(mem, int32_t, draft->waits);
    if (!issuer->issued || !issuer->viewpoint || !schedule->step || !schedule->wait) {
        return CARACAL_OUT_OF_MEMORY;
    }
    return crl_open_viewpoints(mem, draft, issuer->viewpoint);
}

CRL_INTERNAL void crl_close_issuer(const crl_memory *mem, crl_issuer *issuer) {
    for (int32_t d = 0; issuer->viewpoint && d < issuer->draft->devices; d++) {
        crl_free(mem, issuer->viewpoint[d].index);
        crl_close_clocks(mem, &issuer->viewpoint[d].clocks);
    }
    crl_free(mem, issuer->viewpoint);
    crl_free(mem, issuer->issued);
}
