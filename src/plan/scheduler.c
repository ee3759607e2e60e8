/* List scheduling by critical path (Adam, Chandy and Dickson, 1974), for all kinds of plans.
 *
 * A step's priority is its bottom level: the time along the longest path that starts with it.
 *
 * Vector clocks (Fidge, 1988) tell the waits that a step needs from those that are implied. Each
 * device has clocks of its own. A rank sees only the steps that involve its device, so a wait must
 * not be dropped because of a chain that leads through another device.
 *
 * A clock has a lane for each stream of the device, and one for its sends to each receiving stream.
 * Steps in a lane keep their order both in one process and between ranks. */
#include "schedule.h"

/* A step of the DAG. */
typedef struct crl_ranked {
    double bottom_level;
    int32_t child[2]; /* in its queue, which is a skew heap (Sleator and Tarjan, 1986) */
    int32_t index;    /* in the schedule, once it is there */
} crl_ranked;

/* A step of the schedule. */
typedef struct crl_issued {
    double end; /* an estimate, as if nothing but its stream and its waits held it up */
    /* The last step in each lane that is sure to have ended before this one starts: on its device,
     * and then on its sender. */
    int32_t *ended;
} crl_issued;

/* In the lanes, steps have their index in the schedule, and -1 is none. */
struct crl_scheduler {
    const crl_schedule *dag;
    const double *duration;
    int is_paced;
    crl_schedule *schedule;
    crl_ranked *node;
    crl_issued *issued;
    int32_t lanes;
    int32_t *last;   /* in each lane, device by device */
    int32_t *needed; /* likewise: the last that the next step needs */
    int32_t *unused; /* room for the clocks of the steps to come */
};

/* ---- Priorities ---- */

/* A step that does nothing goes ahead of all others in its queue, since it costs them nothing. */
static void crl_rank_steps(const crl_schedule *dag, const double *duration, crl_ranked *node) {
    for (int64_t s = dag->steps - 1; s >= 0; s--) {
        const crl_step *step = &dag->step[s];
        node[s].bottom_level += duration[s];
        crl_fill(node[s].child, 2, -1);
        for (int32_t w = step->first_wait; w < step->first_wait + step->waits; w++) {
            crl_ranked *earlier = &node[dag->wait[w]];
            earlier->bottom_level = CRL_MAX(earlier->bottom_level, node[s].bottom_level);
        }
        if (step->action == CRL_DO_NOTHING) {
            node[s].bottom_level = DBL_MAX;
        }
    }
}

/* This merges two queues, since a step is the queue of itself and its children. */
CRL_INTERNAL void crl_enqueue(crl_scheduler *scheduler, int32_t *queue, int32_t step) {
    crl_ranked *node = scheduler->node;
    int32_t a = *queue;
    int32_t b = step;
    while (a >= 0 && b >= 0) {
        double lead = node[a].bottom_level - node[b].bottom_level;
        int32_t head = lead > 0 || (lead == 0 && a < b) ? a : b;
        b = head == a ? b : a;
        a = node[head].child[1];
        node[head].child[1] = node[head].child[0];
        *queue = head;
        queue = &node[head].child[0];
    }
    *queue = CRL_MAX(a, b);
}

/* ---- Clocks. A step is in those of the devices that it involves. ---- */

static int crl_leaves_its_sender(const crl_step *step) {
    return step->action == CRL_DO_SEND && step->from.device != step->device;
}

static int32_t crl_lane_on(int32_t device, const crl_step *step) {
    return device == step->device
               ? step->stream
               : CRL_DEVICE_STREAMS + step->device * CRL_URGENCIES + step->urgency;
}

static int32_t *crl_ended_before(const crl_scheduler *scheduler, int32_t device, int32_t index) {
    int is_sender = device != scheduler->schedule->step[index].device;
    return scheduler->issued[index].ended + (is_sender ? scheduler->lanes : 0);
}

/* The receiver's clocks are enough even for two sends between the same devices, since a rank keeps
 * its halves in order. A dependency that no clocks cover is kept as a wait. */
static void crl_declare_need(crl_scheduler *scheduler, const crl_step *step, int32_t index) {
    crl_schedule *schedule = scheduler->schedule;
    const crl_step *earlier = &schedule->step[index];
    int asks_sender = crl_leaves_its_sender(step) && !crl_step_involves(earlier, step->device);
    int32_t device = asks_sender ? step->from.device : step->device;
    if (crl_step_involves(earlier, device)) {
        int32_t *needed =
            &scheduler->needed[device * scheduler->lanes + crl_lane_on(device, earlier)];
        *needed = CRL_MAX(*needed, index);
    } else {
        schedule->wait[schedule->waits++] = index;
    }
}

/* Whether its needs make the next step follow all that a stream has so far. */
static int crl_follows_stream(const crl_scheduler *scheduler, int32_t device, int stream) {
    const int32_t *needed = &scheduler->needed[(int64_t)device * scheduler->lanes];
    int32_t last = scheduler->last[device * scheduler->lanes + stream];
    int follows = needed[stream] == last;
    for (int32_t lane = 0; lane < scheduler->lanes && !follows; lane++) {
        follows =
            needed[lane] >= 0 && crl_ended_before(scheduler, device, needed[lane])[stream] == last;
    }
    return follows;
}

/* Adds a step to a device's clocks, and gives it a wait for each need that nothing else implies. */
static void crl_add_to_clocks(crl_scheduler *scheduler, int32_t device, int32_t index) {
    crl_schedule *schedule = scheduler->schedule;
    int32_t lanes = scheduler->lanes;
    int32_t own = crl_lane_on(device, &schedule->step[index]);
    int32_t *last = &scheduler->last[device * lanes + own];
    int32_t *needed = &scheduler->needed[(int64_t)device * lanes];
    int32_t *ended = scheduler->unused;
    scheduler->unused += lanes;
    needed[own] = *last;
    *last = index;
    crl_fill(ended, lanes, -1);
    for (int32_t source = 0; source < lanes; source++) {
        const int32_t *known =
            needed[source] < 0 ? NULL : crl_ended_before(scheduler, device, needed[source]);
        for (int32_t lane = 0; known && lane < lanes; lane++) {
            ended[lane] = CRL_MAX(ended[lane], known[lane]);
        }
    }
    for (int32_t lane = 0; lane < lanes; lane++) {
        if (lane != own && needed[lane] > ended[lane]) {
            schedule->wait[schedule->waits++] = needed[lane];
        }
        ended[lane] = CRL_MAX(ended[lane], needed[lane]);
        needed[lane] = -1;
    }
}

/* ---- Issuing ---- */

static double crl_stream_free_at(const crl_scheduler *scheduler, int32_t device, int stream) {
    int32_t last = scheduler->last[device * scheduler->lanes + stream];
    return last < 0 ? 0 : scheduler->issued[last].end;
}

/* Best is a stream that the step must follow anyway, since its order then costs nothing. Next best
 * is the one that is free soonest.
 *
 * A paced step is offered only idle streams. Of those that it follows it takes the latest, which
 * saves a wait. Otherwise it takes the one used longest ago, which is the likeliest to be idle if
 * the model errs. */
static int crl_choose_stream(const crl_scheduler *scheduler, int32_t device, unsigned streams) {
    int best = 0;
    double best_merit = -DBL_MAX;
    for (int stream = 0; stream < CRL_DEVICE_STREAMS; stream++) {
        if (!(streams >> stream & 1)) {
            continue;
        }
        int follows = crl_follows_stream(scheduler, device, stream);
        double merit = follows ? 1 : -crl_stream_free_at(scheduler, device, stream);
        if (scheduler->is_paced) {
            int32_t recency = scheduler->last[device * scheduler->lanes + stream] + 1;
            merit = follows ? recency : -recency;
        }
        if (merit > best_merit) {
            best = stream;
            best_merit = merit;
        }
    }
    return best;
}

CRL_INTERNAL int crl_issue_first(crl_scheduler *scheduler, int32_t *queue, unsigned streams) {
    const crl_schedule *dag = scheduler->dag;
    crl_schedule *schedule = scheduler->schedule;
    int32_t first = *queue;
    crl_ranked *node = &scheduler->node[first];
    *queue = node->child[0];
    crl_enqueue(scheduler, queue, node->child[1]);

    node->index = (int32_t)schedule->steps++;
    crl_issued *issued = &scheduler->issued[node->index];
    crl_step *step = &schedule->step[node->index];
    *step = dag->step[first];
    step->first_wait = (int32_t)schedule->waits;
    step->is_awaited = 0;
    for (int32_t w = 0; w < dag->step[first].waits; w++) {
        int32_t earlier = dag->wait[dag->step[first].first_wait + w];
        crl_declare_need(scheduler, step, scheduler->node[earlier].index);
    }
    step->stream = crl_choose_stream(scheduler, step->device, streams);
    double start = crl_stream_free_at(scheduler, step->device, step->stream);

    issued->ended = scheduler->unused;
    crl_add_to_clocks(scheduler, step->device, node->index);
    if (crl_leaves_its_sender(step)) {
        crl_add_to_clocks(scheduler, step->from.device, node->index);
    }
    step->waits = (int32_t)schedule->waits - step->first_wait;
    for (int64_t w = step->first_wait; w < schedule->waits; w++) {
        schedule->step[schedule->wait[w]].is_awaited = 1;
        start = CRL_MAX(start, scheduler->issued[schedule->wait[w]].end);
    }
    issued->end = start + scheduler->duration[first];
    return step->stream;
}

CRL_INTERNAL crl_scheduler *crl_new_scheduler(crl_pool *pool, const crl_schedule *dag,
                                              const double *duration, int is_paced,
                                              crl_schedule *schedule) {
    crl_scheduler *scheduler = CRL_TEMPORARY(pool, crl_scheduler, 1);
    if (!scheduler) {
        return NULL;
    }
    int64_t clocks = dag->steps;
    for (int64_t s = 0; s < dag->steps; s++) {
        clocks += crl_leaves_its_sender(&dag->step[s]);
    }
    scheduler->dag = dag;
    scheduler->duration = duration;
    scheduler->is_paced = is_paced;
    scheduler->schedule = schedule;
    scheduler->node = CRL_TEMPORARY(pool, crl_ranked, dag->steps);
    scheduler->issued = CRL_TEMPORARY(pool, crl_issued, dag->steps);
    scheduler->lanes = CRL_DEVICE_STREAMS + dag->devices * CRL_URGENCIES;
    int64_t all_lanes = (int64_t)dag->devices * scheduler->lanes;
    scheduler->last = CRL_TEMPORARY(pool, int32_t, all_lanes);
    scheduler->needed = CRL_TEMPORARY(pool, int32_t, all_lanes);
    scheduler->unused = CRL_TEMPORARY(pool, int32_t, clocks * scheduler->lanes);
    schedule->devices = dag->devices;
    schedule->step = CRL_LASTING(pool, crl_step, dag->steps);
    schedule->wait = CRL_LASTING(pool, int32_t, dag->waits);
    if (pool->failed) {
        return NULL;
    }
    crl_fill(scheduler->last, all_lanes, -1);
    crl_fill(scheduler->needed, all_lanes, -1);
    crl_rank_steps(dag, duration, scheduler->node);
    return scheduler;
}
