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

static const solver_facts unknown_facts = {.lu_entries = -1,
                                           .lu_flops = -1,
                                           .peak_device_bytes = -1,
                                           .predicted_device_bytes = -1,
                                           .launches = -1,
                                           .refinement_steps = -1,
                                           .delayed_pivots = -1};

solver_facts session_facts(const contender *c, void *session) {
    solver_facts facts = unknown_facts;
    c->describe(session, &facts);
    return facts;
}

double worse_error(double error, double other) {
    return isnan(other) || other > error ? other : error;
}

bool time_phase(const contender *c, void *session, phase p, double *ms, failure *why) {
    double start = device_clock_ms();
    bool ok = c->run(session, p, why);
    *ms += device_clock_ms() - start;
    return ok;
}

typedef struct phase_call {
    const contender *c;
    void *session;
    phase p;
    failure *why;
} phase_call;

static bool call_phase(void *context) {
    const phase_call *call = context;
    return call->c->run(call->session, call->p, call->why);
}

double median_phase_ms(const contender *c, void *session, phase p, failure *why) {
    phase_call call = {c, session, p, why};
    return median_ms(&stopwatch, call_phase, &call);
}

static bool time_once(const trial *t, phase p, double *ms) {
    return time_phase(&t->result->by, t->session, p, ms, &t->result->why);
}

static bool time_median(const trial *t, phase p) {
    t->result->ms[p] = median_phase_ms(&t->result->by, t->session, p, &t->result->why);
    return !isnan(t->result->ms[p]);
}

static void check_column(const trial *t, int column) {
    double error = workload_backward_error(t->w, column);
    t->result->backward_error = worse_error(t->result->backward_error, error);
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
    m->by.describe(t->session, &m->facts);
    m->held_bytes = device_bytes_in_use() - bytes_before - m->facts.input_bytes;
    if (m->by.skips_many || t->w->members > 0) {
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
                     .facts = unknown_facts};
    memcpy(m.problem, w->name, sizeof m.problem);
    int64_t bytes_before = device_bytes_in_use();
    trial t = {w, c->open(c->settings, w, &m.why), &m};
    if (!t.session) {
        return m;
    }
    if (run_phases(&t, bytes_before)) {
        m.verdict = m.backward_error <= c->tolerance ? VERDICT_OK : VERDICT_WRONG;
        m.fewest_entries = m.facts.lu_entries;
    } else {
        m.backward_error = NAN;
    }
    c->close(t.session);
    return m;
}

static bool run_unmeasured(const contender *c, const char *problem, failure *why) {
    workload w;
    if (!workload_load(problem, &w, why)) {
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

bool warm_up(const contender *c, bool is_complex, failure *why) {
    /* Of the symmetric problem only the kernels matter, so a wrong answer is no reason to stop. */
    failure ignored;
    run_unmeasured(c, is_complex ? "shift3d-22+0.1i" : "shift3d-22", &ignored);
    return run_unmeasured(c, is_complex ? "cd3d-28+0.1i" : "cd3d-28", why);
}

bool warm_up_pivoting(const contender *c, failure *why) {
    /* Only the kernels that it loads matter, so a wrong answer is no reason to stop. */
    failure ignored;
    run_unmeasured(c, "darcy-6", &ignored);
    return warm_up(c, false, why);
}
