/* What has ended before a step is kept in vector clocks (Fidge, 1988), each in one device's view.
 * A device sees only the steps that involve it, as a rank does, so a wait is never dropped for a
 * chain that leads through another device. It sees them in lanes, within which they end in order:
 * its own streams, and its sends to each stream of every device. A clock holds the last step in
 * each lane that is sure to have ended. */
#include "waits.h"

static int crl_step_views(const crl_step *step) {
    return step->action == CRL_DO_SEND && step->from.device != step->device ? 2 : 1;
}

static int32_t crl_viewer(const crl_step *step, int view) {
    return view == 0 ? step->device : step->from.device;
}

static int32_t crl_lane_of(const crl_step *step, int32_t viewer) {
    return viewer == step->device
               ? step->stream
               : CRL_DEVICE_STREAMS + step->device * CRL_URGENCIES + step->urgency;
}

/* NULL if the step does not involve the viewer. */
static int32_t *crl_clock_of(const crl_issuer *issuer, int32_t index, int32_t viewer) {
    const crl_step *step = &issuer->schedule->step[index];
    if (!crl_step_involves(step, viewer)) {
        return NULL;
    }
    return issuer->clock + issuer->first_clock[index] +
           (viewer == step->device ? 0 : issuer->lanes);
}

CRL_INTERNAL int32_t crl_last_on_stream(const crl_issuer *issuer, int32_t device, int stream) {
    return issuer->last[(int64_t)device * issuer->lanes + stream];
}

CRL_INTERNAL int crl_follows_stream(const crl_issuer *issuer, const crl_step *drafted, int stream) {
    int32_t last = crl_last_on_stream(issuer, drafted->device, stream);
    for (int32_t w = 0; w < drafted->waits; w++) {
        int32_t earlier = issuer->new_index[issuer->draft->wait[drafted->first_wait + w]];
        const int32_t *clock = crl_clock_of(issuer, earlier, drafted->device);
        if (clock && clock[stream] == last) {
            return 1;
        }
    }
    return last < 0;
}

/* Starts a step's clock from that of the step before it in its lane. */
static void crl_join_lane(crl_issuer *issuer, int32_t index, int32_t viewer) {
    int32_t lane = crl_lane_of(&issuer->schedule->step[index], viewer);
    int32_t *last = &issuer->last[(int64_t)viewer * issuer->lanes + lane];
    int32_t *clock = crl_clock_of(issuer, index, viewer);
    if (*last < 0) {
        crl_fill(clock, issuer->lanes, -1);
    } else {
        memcpy(clock, crl_clock_of(issuer, *last, viewer), (size_t)issuer->lanes * sizeof *clock);
    }
    clock[lane] = index;
    *last = index;
}

/* One view is enough even for two sends between the same devices, as a rank's halves keep order. */
static int crl_wait_is_implied(const crl_issuer *issuer, int32_t index, int32_t earlier) {
    const crl_step *step = &issuer->schedule->step[index];
    const crl_step *awaited = &issuer->schedule->step[earlier];
    for (int view = 0; view < crl_step_views(step); view++) {
        int32_t viewer = crl_viewer(step, view);
        if (crl_step_involves(awaited, viewer) &&
            crl_clock_of(issuer, index, viewer)[crl_lane_of(awaited, viewer)] >= earlier) {
            return 1;
        }
    }
    return 0;
}

static void crl_keep_wait(crl_issuer *issuer, int32_t index, int32_t earlier) {
    crl_schedule *schedule = issuer->schedule;
    crl_step *step = &schedule->step[index];
    schedule->wait[schedule->waits++] = earlier;
    schedule->step[earlier].is_awaited = 1;
    step->waits++;
    for (int view = 0; view < crl_step_views(step); view++) {
        int32_t *clock = crl_clock_of(issuer, index, crl_viewer(step, view));
        const int32_t *known = crl_clock_of(issuer, earlier, crl_viewer(step, view));
        for (int32_t lane = 0; known && lane < issuer->lanes; lane++) {
            clock[lane] = CRL_MAX(clock[lane], known[lane]);
        }
    }
}

/* The latest go first, since only a later step can imply an earlier one. */
static void crl_keep_needed_waits(crl_issuer *issuer, int32_t index, const crl_step *drafted) {
    int32_t count = 0;
    for (int32_t w = 0; w < drafted->waits; w++) {
        int32_t earlier = issuer->new_index[issuer->draft->wait[drafted->first_wait + w]];
        if (!crl_wait_is_implied(issuer, index, earlier)) {
            issuer->needed[count++] = earlier;
        }
    }
    qsort(issuer->needed, (size_t)count, sizeof *issuer->needed, crl_compare_int64);
    while (count > 0) {
        int32_t earlier = (int32_t)issuer->needed[--count];
        if (!crl_wait_is_implied(issuer, index, earlier)) {
            crl_keep_wait(issuer, index, earlier);
        }
    }
}

CRL_INTERNAL void crl_issue_step(crl_issuer *issuer, int32_t drafted, int stream) {
    crl_schedule *schedule = issuer->schedule;
    int32_t index = (int32_t)schedule->steps++;
    crl_step *step = &schedule->step[index];
    *step = issuer->draft->step[drafted];
    step->stream = stream;
    step->first_wait = (int32_t)schedule->waits;
    step->waits = 0;
    step->is_awaited = 0;
    issuer->new_index[drafted] = index;
    issuer->first_clock[index + 1] =
        issuer->first_clock[index] + (int64_t)crl_step_views(step) * issuer->lanes;
    for (int view = 0; view < crl_step_views(step); view++) {
        crl_join_lane(issuer, index, crl_viewer(step, view));
    }
    crl_keep_needed_waits(issuer, index, &issuer->draft->step[drafted]);
}

CRL_INTERNAL caracal_status crl_open_issuer(const crl_memory *mem, const crl_schedule *draft,
                                            crl_schedule *schedule, crl_issuer *issuer) {
    int64_t clocks = 0;
    for (int64_t s = 0; s < draft->steps; s++) {
        clocks += crl_step_views(&draft->step[s]);
    }
    issuer->draft = draft;
    issuer->schedule = schedule;
    issuer->lanes = CRL_DEVICE_STREAMS + draft->devices * CRL_URGENCIES;
    issuer->new_index = CRL_NEW(mem, int32_t, draft->steps);
    issuer->needed = CRL_NEW(mem, int64_t, draft->steps);
    issuer->last = CRL_NEW(mem, int32_t, (int64_t)draft->devices * issuer->lanes);
    issuer->first_clock = CRL_NEW_ZEROED(mem, int64_t, draft->steps + 1);
    issuer->clock = CRL_NEW(mem, int32_t, clocks * issuer->lanes);
    schedule->devices = draft->devices;
    schedule->step = CRL_NEW(mem, crl_step, draft->steps);
    schedule->wait = CRL_NEW(mem, int32_t, draft->waits);
    if (!issuer->new_index || !issuer->needed || !issuer->last || !issuer->first_clock ||
        !issuer->clock || !schedule->step || !schedule->wait) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_fill(issuer->last, (int64_t)draft->devices * issuer->lanes, -1);
    return CARACAL_OK;
}

CRL_INTERNAL void crl_close_issuer(const crl_memory *mem, crl_issuer *issuer) {
    crl_free(mem, issuer->new_index);
    crl_free(mem, issuer->needed);
    crl_free(mem, issuer->last);
    crl_free(mem, issuer->first_clock);
    crl_free(mem, issuer->clock);
}
