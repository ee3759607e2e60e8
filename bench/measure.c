#include "measure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"
#include "median.h"

static const timer stopwatch = {device_clock_ms, 11, 400};

typedef struct trial {
    const workload *w;
    void *session;
    measurement *result;
} trial;

static bool time_once(const trial *t, phase p, double *ms) {
    double start = device_clock_ms();
    bool ok = t->result->by.run(t->session, p, &t->result->why);
    *ms = device_clock_ms() - start;
    return ok;
}

typedef struct phase_call {
    const trial *t;
    phase p;
} phase_call;

static bool call_phase(void *context) {
    const phase_call *call = context;
    return call->t->result->by.run(call->t->session, call->p, &call->t->result->why);
}

static bool time_median(const trial *t, phase p) {
    phase_call call = {t, p};
    t->result->ms[p] = median_ms(&stopwatch, call_phase, &call);
    return !isnan(t->result->ms[p]);
}

static void check_column(const trial *t, int column) {
    double error = workload_backward_error(t->w, column);
    if (isnan(error) || error > t->result->backward_error) {
        t->result->backward_error = error;
    }
}

/* Checks the first and last columns of a solve. It also lets the solver set up its workspace. */
static bool solve_and_check(const trial *t, phase p) {
    int columns = p == PHASE_SOLVE_MANY ? MANY_COLUMNS : 1;
    double unused_ms = 0;
    if (!device_poison(t->w->d_x, columns * workload_column_bytes(t->w))) {
        return failure_set(&t->result->why, "the device no longer works");
    }
    if (!time_once(t, p, &unused_ms)) {
        return false;
    }
    check_column(t, 0);
    if (columns > 1) {
        check_column(t, columns - 1);
    }
    return true;
}

/* The single solve vouches for the first factors, and the many columns for the refactored ones. */
static bool run_phases(const trial *t, int64_t bytes_before) {
    measurement *m = t->result;
    if (!time_once(t, PHASE_ANALYZE, &m->ms[PHASE_ANALYZE]) ||
        !time_once(t, PHASE_FACTOR, &m->ms[PHASE_FACTOR]) || !solve_and_check(t, PHASE_SOLVE) ||
        !time_median(t, PHASE_REFACTOR) || !time_median(t, PHASE_SOLVE)) {
        return false;
    }
    m->held_bytes = device_bytes_in_use() - bytes_before;
    m->by.describe(t->session, &m->facts);
    if (m->by.skips_many) {
        return solve_and_check(t, PHASE_SOLVE);
    }
    return solve_and_check(t, PHASE_SOLVE_MANY) && time_median(t, PHASE_SOLVE_MANY);
}

measurement measure(const contender *c, const workload *w) {
    measurement m = {.by = *c,
                     .rows = w->a.rows,
                     .entries = matrix_entries(&w->a),
                     .is_complex = w->a.is_complex,
                     .verdict = VERDICT_FAILED,
                     .facts = {-1, -1, -1, -1, -1, -1, 0, 0, 0, 0, 0, 0}};
    memcpy(m.problem, w->name, sizeof m.problem);
    int64_t bytes_before = device_bytes_in_use();
    trial t = {w, c->open(c->settings, w, &m.why), &m};
    if (!t.session) {
        return m;
    }
    if (run_phases(&t, bytes_before)) {
        m.verdict = m.backward_error <= c->tolerance ? VERDICT_OK : VERDICT_WRONG;
    } else {
        m.backward_error = NAN;
    }
    c->close(t.session);
    return m;
}

bool warm_up(const contender *c, bool is_complex, failure *why) {
    workload w;
    if (!workload_load(is_complex ? "cd3d-28+0.1i" : "cd3d-28", &w, why)) {
        return false;
    }
    void *session = c->open(c->settings, &w, why);
    bool ok = session != NULL;
    for (phase p = PHASE_ANALYZE; ok && p < PHASE_COUNT; p++) {
        ok = c->run(session, p, why);
    }
    if (session) {
        c->close(session);
    }
    workload_free(&w);
    return ok;
}
