/* A fluid model. Between two events every step goes at a constant speed. Work takes its share of
 * what more urgent and earlier work leaves of its device. Sends divide a link evenly. */
#include "timeline.h"

static double crl_step_latency(const crl_hardware *hardware, const crl_step *step) {
    if (step->action == CRL_DO_NOTHING) {
        return 0;
    }
    return step->action == CRL_DO_WORK ? hardware->kernel_latency : hardware->copy_latency;
}

static double crl_step_alone(const crl_hardware *hardware, const crl_step *step) {
    if (step->action == CRL_DO_WORK) {
        return step->cost.alone;
    }
    return (double)step->bytes /
           (step->action == CRL_DO_SEND ? hardware->peer_link_rate : hardware->host_link_rate);
}

CRL_INTERNAL double crl_step_seconds(const crl_hardware *hardware, const crl_step *step) {
    return crl_step_latency(hardware, step) + crl_step_alone(hardware, step);
}

static void crl_list_followers(crl_timeline *timeline) {
    const crl_schedule *schedule = timeline->schedule;
    int32_t *first = timeline->first_follower;
    crl_bucket_starts((int32_t)schedule->steps, (int32_t)schedule->waits, schedule->wait, first);
    int32_t *next = timeline->ready; /* not yet in use */
    memcpy(next, first, (size_t)schedule->steps * sizeof *next);
    for (int32_t s = 0; s < schedule->steps; s++) {
        const crl_step *step = &schedule->step[s];
        timeline->pending[s] = step->waits + 1;
        for (int32_t w = 0; w < step->waits; w++) {
            timeline->follower[next[schedule->wait[step->first_wait + w]]++] = s;
        }
    }
}

CRL_INTERNAL crl_timeline crl_new_timeline(crl_pool *pool, const crl_hardware *hardware,
                                           const crl_schedule *schedule) {
    crl_timeline timeline;
    memset(&timeline, 0, sizeof timeline);
    timeline.hardware = hardware;
    timeline.schedule = schedule;
    timeline.pending = CRL_TEMPORARY(pool, int32_t, schedule->steps);
    timeline.first_follower = CRL_TEMPORARY(pool, int32_t, schedule->steps + 1);
    timeline.follower = CRL_TEMPORARY(pool, int32_t, schedule->waits);
    timeline.ready = CRL_TEMPORARY(pool, int32_t, schedule->steps);
    timeline.activity =
        CRL_TEMPORARY(pool, crl_activity, (int64_t)schedule->devices * CRL_DEVICE_STREAMS);
    timeline.demand = CRL_TEMPORARY(pool, crl_demand, schedule->devices);
    if (!pool->failed) {
        crl_list_followers(&timeline);
    }
    return timeline;
}

CRL_INTERNAL void crl_timeline_release(crl_timeline *timeline, int32_t step) {
    if (--timeline->pending[step] == 0) {
        timeline->ready[timeline->readied++] = step;
    }
}

static int crl_is_served_before(const crl_activity *a, const crl_activity *b) {
    return a->step->urgency != b->step->urgency ? a->step->urgency < b->step->urgency
                                                : a->start < b->start;
}

/* Thread blocks are never interrupted, so work must wait until less urgent ones end. */
static double crl_wait_for_room(const crl_timeline *timeline, const crl_step *step) {
    double share = 0;
    double left = 0;
    for (int32_t a = 0; a < timeline->activities && step->action == CRL_DO_WORK; a++) {
        const crl_activity *other = &timeline->activity[a];
        if (other->step->device == step->device && other->step->action == CRL_DO_WORK &&
            other->step->urgency > step->urgency && other->start <= timeline->now) {
            share += other->step->cost.share;
            left += other->left;
        }
    }
    return CRL_MIN(share, 1) * CRL_MIN(left, timeline->hardware->crowded_latency);
}

CRL_INTERNAL double crl_timeline_begin(crl_timeline *timeline, int32_t step, double issued) {
    crl_activity begun;
    begun.step = &timeline->schedule->step[step];
    begun.start = CRL_MAX(timeline->now, issued) +
                  crl_step_latency(timeline->hardware, begun.step) +
                  crl_wait_for_room(timeline, begun.step);
    begun.left = crl_step_alone(timeline->hardware, begun.step);
    begun.speed = 0;
    int32_t place = timeline->activities++;
    for (; place > 0 && crl_is_served_before(&begun, &timeline->activity[place - 1]); place--) {
        timeline->activity[place] = timeline->activity[place - 1];
    }
    timeline->activity[place] = begun;
    return begun.start;
}

static int crl_uses_host_link(const crl_step *step) {
    return step->action == CRL_DO_FETCH || step->action == CRL_DO_WRITE_BACK;
}

static void crl_count_copies(crl_timeline *timeline) {
    memset(timeline->demand, 0, (size_t)timeline->schedule->devices * sizeof(crl_demand));
    for (int32_t a = 0; a < timeline->activities; a++) {
        const crl_step *step = timeline->activity[a].step;
        if (timeline->activity[a].start > timeline->now) {
            continue;
        }
        timeline->demand[step->device].host_copies += crl_uses_host_link(step);
        if (step->action == CRL_DO_SEND) {
            timeline->demand[step->from.device].sends++;
            timeline->demand[step->device].receives++;
        }
    }
}

/* Grants a step what it can have, and returns its speed. A link to the host has one stream each
 * way, so two copies on it go in opposite directions. */
static double crl_serve_step(crl_timeline *timeline, const crl_step *step) {
    crl_demand *own = &timeline->demand[step->device];
    if (step->action == CRL_DO_SEND) {
        return 1.0 / CRL_MAX(own->receives, timeline->demand[step->from.device].sends);
    }
    if (crl_uses_host_link(step) && own->host_copies > 1) {
        return timeline->hardware->host_duplex_rate / timeline->hardware->host_link_rate;
    }
    if (step->action != CRL_DO_WORK || step->cost.share <= 0) {
        return 1;
    }
    double granted = CRL_MIN(step->cost.share, CRL_MAX(1 - own->share, 0));
    own->share += step->cost.share;
    return granted / step->cost.share;
}

/* Sets the speeds, and returns the activity that starts or ends next. */
static crl_activity *crl_next_event(crl_timeline *timeline, double *when) {
    crl_activity *next = NULL;
    crl_count_copies(timeline);
    for (int32_t a = 0; a < timeline->activities; a++) {
        crl_activity *activity = &timeline->activity[a];
        double event = activity->start;
        if (activity->start <= timeline->now) {
            activity->speed = crl_serve_step(timeline, activity->step);
            event =
                activity->speed > 0 ? timeline->now + activity->left / activity->speed : DBL_MAX;
        }
        if (!next || event < *when) {
            next = activity;
            *when = event;
        }
    }
    return next;
}

static int32_t crl_end_activity(crl_timeline *timeline, crl_activity *ended) {
    int32_t step = (int32_t)(ended->step - timeline->schedule->step);
    timeline->activities--;
    memmove(ended, ended + 1,
            (size_t)(timeline->activity + timeline->activities - ended) * sizeof *ended);
    for (int32_t f = timeline->first_follower[step]; f < timeline->first_follower[step + 1]; f++) {
        crl_timeline_release(timeline, timeline->follower[f]);
    }
    return step;
}

CRL_INTERNAL int32_t crl_timeline_advance(crl_timeline *timeline) {
    double when = 0;
    crl_activity *next;
    while ((next = crl_next_event(timeline, &when)) != NULL) {
        int is_an_end = next->start <= timeline->now;
        for (int32_t a = 0; a < timeline->activities; a++) {
            crl_activity *activity = &timeline->activity[a];
            activity->left = CRL_MAX(activity->left - activity->speed * (when - timeline->now), 0);
        }
        timeline->now = when;
        if (is_an_end) {
            return crl_end_activity(timeline, next);
        }
    }
    return -1;
}
