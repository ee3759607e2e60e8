/* Caracal's batches behind the benchmark's table of functions. */
#include "contenders.h"

#include <stdlib.h>

typedef struct session {
    caracal_batch *batch;
    const workload *w;
    int type;
} session;

static void *open_session(const void *settings, const workload *w, failure *why) {
    (void)settings;
    session *s = malloc(sizeof *s);
    if (!s) {
        failure_set(why, "out of memory");
        return NULL;
    }
    s->batch = caracal_batch_create(NULL);
    s->w = w;
    s->type = w->a.is_complex ? CARACAL_COMPLEX_DOUBLE : CARACAL_DOUBLE;
    return s;
}

static void close_session(void *opaque) {
    session *s = opaque;
    caracal_batch_destroy(s->batch);
    free(s);
}

/* The first member's arrays are the start of the whole matrix's. */
static caracal_status call_phase(const session *s, phase p) {
    const workload *w = s->w;
    if (p == PHASE_ANALYZE) {
        caracal_matrix a =
            caracal_csr(workload_member_rows(w), w->d_row_start, w->d_col, w->d_values);
        a.type = s->type;
        return caracal_batch_analyze(s->batch, &a, w->members);
    }
    if (p == PHASE_FACTOR || p == PHASE_REFACTOR) {
        caracal_dense values = caracal_columns(s->type, matrix_entries(&w->a), 1, w->d_values);
        return caracal_batch_factor(s->batch, &values);
    }
    int columns = p == PHASE_SOLVE_MANY ? MANY_COLUMNS : 1;
    caracal_dense b = caracal_columns(s->type, w->a.rows, columns, w->d_b);
    caracal_dense x = caracal_columns(s->type, w->a.rows, columns, w->d_x);
    return caracal_batch_solve(s->batch, CARACAL_PLAIN, &b, &x);
}

static bool run_phase(void *opaque, phase p, failure *why) {
    const session *s = opaque;
    return call_phase(s, p) == CARACAL_OK ||
           failure_set(why, "%s", caracal_batch_message(s->batch));
}

static void describe(void *opaque, solver_facts *facts) {
    const session *s = opaque;
    facts->lu_entries = (int64_t)caracal_batch_get(s->batch, "lu_entries");
    facts->peak_device_bytes = (int64_t)caracal_batch_get(s->batch, "peak_device_bytes");
    facts->launches = (int64_t)caracal_batch_get(s->batch, "launches");
}

contender contender_batch(void) {
    return (contender){.name = "batch",
                       .version = CARACAL_VERSION,
                       .setting = "default",
                       .tolerance = 1e-14,
                       .open = open_session,
                       .run = run_phase,
                       .describe = describe,
                       .close = close_session};
}
