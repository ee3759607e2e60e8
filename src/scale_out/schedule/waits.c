/* Each device has vector clocks of its own. A rank sees only the steps that involve its device, so
 * a wait must not be dropped because of a chain that leads through another device.
 *
 * The clocks have a lane for each stream of the device, and one for its sends to each receiving
 * stream. Steps in a lane keep their order both in one process and between ranks. */
#include "waits.h"

static int crl_leaves_its_sender(const crl_step *step) {
    return step->action == CRL_DO_SEND && step->from.device != step->device;
}

/* Tells the clocks of a device that the step needs an earlier one, if they know that one. */
static int crl_need_on(crl_issuer *issuer, int32_t device, int32_t earlier) {
    const crl_step *step = &issuer->dag->step[earlier];
    const crl_issued *issued = &issuer->issued[earlier];
    if (!crl_step_involves(step, device)) {
        return 0;
    }
    crl_clocks_need(&issuer->view[device].clocks,
                    device == step->device ? issued->on_device : issued->on_sender);
    return 1;
}

/* The receiver's clocks are enough even for two sends between the same devices, since a rank keeps
 * its halves in order. A dependency that no clocks cover is kept as a wait. */
static void crl_declare_needs(crl_issuer *issuer, const crl_step *step) {
    crl_schedule *schedule = issuer->schedule;
    for (int32_t w = 0; w < step->waits; w++) {
        int32_t earlier = issuer->dag->wait[step->first_wait + w];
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
static int32_t crl_add_to_view(crl_schedule *schedule, crl_device_view *view, int32_t lane) {
    int32_t number = view->clocks.steps;
    int32_t *wait = schedule->wait + schedule->waits;
    int32_t waits = crl_clocks_add(&view->clocks, lane, wait);
    for (int32_t w = 0; w < waits; w++) {
        wait[w] = view->index[wait[w]];
    }
    schedule->waits += waits;
    view->index[number] = (int32_t)schedule->steps;
    return number;
}

CRL_INTERNAL int crl_issue_step(crl_issuer *issuer, int32_t node, unsigned streams) {
    crl_schedule *schedule = issuer->schedule;
    crl_issued *issued = &issuer->issued[node];
    crl_step step = issuer->dag->step[node];
    crl_device_view *own = &issuer->view[step.device];
    int32_t first_wait = (int32_t)schedule->waits;
    crl_declare_needs(issuer, &step);
    step.stream = crl_choose_stream(&own->clocks, streams);
    issued->on_device = crl_add_to_view(schedule, own, step.stream);
    if (crl_leaves_its_sender(&step)) {
        int32_t lane = CRL_DEVICE_STREAMS + step.device * CRL_URGENCIES + step.urgency;
        issued->on_sender = crl_add_to_view(schedule, &issuer->view[step.from.device], lane);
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

CRL_INTERNAL crl_issuer crl_new_issuer(crl_pool *pool, const crl_schedule *dag,
                                       crl_schedule *schedule) {
    int32_t lanes = CRL_DEVICE_STREAMS + dag->devices * CRL_URGENCIES;
    crl_device_view *view = CRL_TEMPORARY(pool, crl_device_view, dag->devices);
    crl_issuer issuer = {dag, schedule, CRL_TEMPORARY(pool, crl_issued, dag->steps), view};
    schedule->devices = dag->devices;
    schedule->step = CRL_LASTING(pool, crl_step, dag->steps);
    schedule->wait = CRL_LASTING(pool, int32_t, dag->waits);
    for (int64_t s = 0; view && s < dag->steps; s++) {
        view[dag->step[s].device].steps++;
        view[dag->step[s].from.device].steps += crl_leaves_its_sender(&dag->step[s]);
    }
    for (int32_t d = 0; view && d < dag->devices; d++) {
        view[d].index = CRL_TEMPORARY(pool, int32_t, view[d].steps);
        view[d].clocks = crl_new_clocks(pool, lanes, view[d].steps);
    }
    return issuer;
}
