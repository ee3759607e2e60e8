/* Caracal behind the benchmark's table of functions. */
#include "contenders.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../src/calls/solver.h"
#include "../src/scale_out/spread/spread.h"
#include "device.h"

typedef struct session {
    caracal_solver *solver;
    const workload *w;
    int type;
    caracal_status status; /* of the last phase */
} session;

static bool apply_option(caracal_solver *solver, const option_list *options, int i, failure *why) {
    return caracal_set(solver, options->names[i], options->values[i]) == CARACAL_OK ||
           failure_set(why, "%s", caracal_message(solver));
}

bool option_list_add(option_list *options, const char *assignment, failure *why) {
    const char *equals = strchr(assignment, '=');
    if (!equals) {
        return failure_set(why, "'%s' is not NAME=VALUE", assignment);
    }
    if (options->count == MOST_OPTIONS || strlen(assignment) >= OPTION_SIZE) {
        return failure_set(why, "at most %d options of %d characters", MOST_OPTIONS,
                           OPTION_SIZE - 1);
    }
    int i = options->count++;
    size_t used = strlen(options->text);
    snprintf(options->names[i], OPTION_SIZE, "%.*s", (int)(equals - assignment), assignment);
    snprintf(options->values[i], OPTION_SIZE, "%s", equals + 1);
    snprintf(options->text + used, sizeof options->text - used, "%s%s", i ? "," : "", assignment);

    caracal_solver *solver = caracal_create(NULL);
    bool accepted = apply_option(solver, options, i, why);
    caracal_destroy(solver);
    return accepted;
}

bool option_list_add_backend(option_list *options, const char *backend, failure *why) {
    char assignment[OPTION_SIZE];
    snprintf(assignment, sizeof assignment, "backend=%s", backend);
    if (strcmp(backend, "cpu") == 0) {
        device_choose_host();
    }
    return option_list_add(options, assignment, why);
}

static void close_session(void *opaque) {
    session *s = opaque;
    caracal_destroy(s->solver);
    free(s);
}

static void *open_session(const void *settings, const workload *w, failure *why) {
    const option_list *options = settings;
    session *s = malloc(sizeof *s);
    if (!s) {
        failure_set(why, "out of memory");
        return NULL;
    }
    s->solver = caracal_create(NULL);
    if (s->solver) {
        s->solver->context.setup.hooks.eviction = options->eviction;
    }
    s->w = w;
    s->status = CARACAL_OK;
    s->type = w->a.is_complex ? CARACAL_COMPLEX_DOUBLE : CARACAL_DOUBLE;
    for (int i = 0; i < options->count; i++) {
        if (!apply_option(s->solver, options, i, why)) {
            close_session(s);
            return NULL;
        }
    }
    return s;
}

static caracal_status analyze(const session *s) {
    caracal_matrix a = caracal_csr(s->w->a.rows, s->w->d_row_start, s->w->d_col, s->w->d_values);
    a.type = s->type;
    return caracal_analyze(s->solver, &a);
}

static caracal_status factor(const session *s) {
    caracal_dense values = caracal_columns(s->type, matrix_entries(&s->w->a), 1, s->w->d_values);
    return caracal_factor_view(s->solver, &values);
}

static caracal_status solve(const session *s, int columns) {
    caracal_dense b = caracal_columns(s->type, s->w->a.rows, columns, s->w->d_b);
    caracal_dense x = caracal_columns(s->type, s->w->a.rows, columns, s->w->d_x);
    return caracal_solve_view(s->solver, CARACAL_PLAIN, &b, &x);
}

static bool run_phase(void *opaque, phase p, failure *why) {
    session *s = opaque;
    if (p == PHASE_ANALYZE) {
        s->status = analyze(s);
    } else if (p == PHASE_FACTOR || p == PHASE_REFACTOR) {
        s->status = factor(s);
    } else {
        s->status = solve(s, p == PHASE_SOLVE_MANY ? MANY_COLUMNS : 1);
    }
    return s->status == CARACAL_OK || failure_set(why, "%s", caracal_message(s->solver));
}

/* A front's two triangles count as one square. Symmetric factors have half of that, but a solve
 * reads them twice. */
static int64_t swept_host_bytes(const crl_factors *f) {
    int64_t values = 0;
    for (int32_t i = 0; i < f->plan.sweeps.fronts; i++) {
        const crl_front *front = &f->plan.sweeps.front[i];
        if (crl_is_on_host(front->panel)) {
            values += front->pivots * (front->pivots + 2 * (int64_t)front->updates);
        }
    }
    return values * (int64_t)crl_value_bytes(f->factor_type);
}

static void describe(void *opaque, solver_facts *facts) {
    const session *s = opaque;
    const caracal_solver *solver = s->solver;
    facts->lu_entries = caracal_get_int(solver, "lu_entries");
    facts->lu_flops = caracal_get_real(solver, "lu_flops");
    facts->peak_device_bytes = caracal_get_int(solver, "peak_device_bytes");
    facts->predicted_device_bytes = caracal_get_int(solver, "predicted_device_bytes");
    facts->launches = caracal_get_int(solver, "launches");
    facts->refinement_steps = caracal_get_int(solver, "refinement_steps");
    facts->pinned_host_bytes = caracal_get_int(solver, "pinned_host_bytes");
    facts->cache_hits = caracal_get_int(solver, "cache_hits");
    facts->cache_misses = caracal_get_int(solver, "cache_misses");
    facts->cache_bytes_moved = caracal_get_int(solver, "cache_bytes_moved");
    facts->swept_host_bytes = swept_host_bytes(&solver->factors);
    facts->bytes_sent = caracal_get_int(solver, "bytes_sent");
    facts->flop_imbalance = caracal_get_real(solver, "flop_imbalance");
    facts->status = s->status;
    facts->delayed_pivots = caracal_get_int(solver, "delayed_pivots");
    const char *steps = caracal_get_text(solver, "ladder_steps");
    snprintf(facts->ladder_steps, sizeof facts->ladder_steps, "%s", steps ? steps : "");
}

contender contender_caracal(const option_list *options) {
    return (contender){.name = "caracal",
                       .version = CARACAL_VERSION,
                       .setting = options->count ? options->text : "default",
                       .settings = options,
                       .tolerance = 1e-14,
                       .open = open_session,
                       .run = run_phase,
                       .describe = describe,
                       .close = close_session};
}
