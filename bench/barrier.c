/* A sequence of KKT systems with one pattern, whose barrier terms spread to 1e-12 and 1e12.
 * Each solver analyzes the first, then factors and solves them all.
 *
 *     barrier [SIDE]     the grid's side (150); the system has 1.5 SIDE^2 unknowns
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "../tools/barrier.h"
#include "contenders.h"
#include "device.h"

enum { SYSTEMS = 30, DEFAULT_SIDE = 150, LARGEST_SIDE = 10000 };

typedef struct totals {
    double analyze_ms;
    double factor_ms;
    double solve_ms;
    double worst_error;
    double worst_componentwise;
    int right; /* systems whose errors are within 1e-14 and 1e-10 */
} totals;

/* Allocates the first time, so that the solvers' views stay valid. */
static bool put_on_device(void **device, const void *host, size_t bytes) {
    *device = *device ? *device : device_alloc(bytes);
    return host && *device && device_copy(*device, host, bytes);
}

/* The workload gets one right-hand side. */
static bool load_system(int side, int index, workload *w, failure *why) {
    matrix_free(&w->a);
    if (!barrier_system(side, 12.0 * index / (SYSTEMS - 1), &w->a, why)) {
        return false;
    }
    size_t entries = matrix_entries(&w->a);
    free(w->b);
    w->b = matrix_known_rhs(&w->a, CARACAL_PLAIN);
    bool ok =
        put_on_device((void **)&w->d_row_start, w->a.row_start, (w->a.rows + 1) * sizeof(int)) &&
        put_on_device((void **)&w->d_col, w->a.col, entries * sizeof(int)) &&
        put_on_device((void **)&w->d_values, w->a.values, entries * sizeof(double)) &&
        put_on_device((void **)&w->d_b, w->b, workload_column_bytes(w)) &&
        put_on_device((void **)&w->d_x, w->b, workload_column_bytes(w));
    return ok || failure_set(why, "cannot put the system on the device");
}

/* The largest |b - A x| / (|A| |x| + |b|) of any row (Oettli and Prager, 1964). With entries of
 * 1e12 in A, the normwise error hardly sees the other rows. */
static double componentwise_error(const workload *w) {
    const matrix *a = &w->a;
    double *x = malloc(workload_column_bytes(w));
    double worst = x && device_copy(x, w->d_x, workload_column_bytes(w)) ? 0 : NAN;
    for (int i = 0; !isnan(worst) && i < a->rows; i++) {
        double residual = w->b[i];
        double terms = fabs(w->b[i]);
        for (int p = a->row_start[i]; p < a->row_start[i + 1]; p++) {
            residual -= a->values[p] * x[a->col[p]];
            terms += fabs(a->values[p] * x[a->col[p]]);
        }
        worst = worse_error(worst, fabs(residual) / terms);
    }
    free(x);
    return worst;
}

/* A call that fails is reported, and the sequence goes on. */
static void solve_system(const contender *c, void *session, const workload *w, int index,
                         totals *sum) {
    failure why;
    device_poison(w->d_x, workload_column_bytes(w));
    if (!time_phase(c, session, index ? PHASE_REFACTOR : PHASE_FACTOR, &sum->factor_ms, &why) ||
        !time_phase(c, session, PHASE_SOLVE, &sum->solve_ms, &why)) {
        fprintf(stderr, "%s, system %d: %s\n", c->name, index, why.text);
    }
    double error = workload_backward_error(w, 0);
    double componentwise = componentwise_error(w);
    sum->right += error <= 1e-14 && componentwise <= 1e-10;
    sum->worst_error = worse_error(sum->worst_error, error);
    sum->worst_componentwise = worse_error(sum->worst_componentwise, componentwise);
}

static bool run_sequence(const contender *c, int side, failure *why) {
    workload w = {0};
    totals sum = {0};
    bool ok = warm_up(c, false, why) && load_system(side, 0, &w, why);
    void *session = ok ? c->open(c->settings, &w, why) : NULL;
    ok = session && time_phase(c, session, PHASE_ANALYZE, &sum.analyze_ms, why);
    for (int index = 0; ok && index < SYSTEMS; index++) {
        ok = index == 0 || (load_system(side, index, &w, why) &&
                            (!c->take_values || c->take_values(session, &w, why)));
        if (ok) {
            solve_system(c, session, &w, index, &sum);
        }
    }
    if (ok) {
        printf("%-8s %-24s %9d %9.1f %9.1f %9.1f %9.1f %9.1e %9.1e %4d/%d\n", c->name, c->setting,
               w.a.rows, sum.analyze_ms, sum.factor_ms, sum.solve_ms,
               sum.analyze_ms + sum.factor_ms + sum.solve_ms, sum.worst_error,
               sum.worst_componentwise, sum.right, SYSTEMS);
    }
    if (session) {
        c->close(session);
    }
    workload_free(&w);
    return ok;
}

static bool run_peer(int side, failure *why) {
    if (!peer_start(why)) {
        printf("cuDSS is left out: %s\n", why->text);
        return true;
    }
    bool ok = true;
    for (peer_setting setting = PEER_LDL_NO_MATCHING; ok && setting <= PEER_LDL_REFINED;
         setting++) {
        contender peer = contender_cudss(setting, 1e-14);
        ok = run_sequence(&peer, side, why);
    }
    peer_stop();
    return ok;
}

int main(int argc, char **argv) {
    long side = argc > 1 ? strtol(argv[1], NULL, 10) : DEFAULT_SIDE;
    if (argc > 2 || side < 4 || side > LARGEST_SIDE) {
        fprintf(stderr, "usage: barrier [SIDE], with a side from 4 to %d\n", LARGEST_SIDE);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0); /* a peer can take minutes */
    static option_list defaults;
    contender caracal = contender_caracal(&defaults);
    failure why;
    printf("%d systems on %s; times in ms\n", SYSTEMS, device_name());
    printf("%-8s %-24s %9s %9s %9s %9s %9s %9s %9s %7s\n", "solver", "setting", "n", "analyze",
           "factor", "solve", "total", "normwise", "by row", "right");
    if (!run_sequence(&caracal, (int)side, &why) || !run_peer((int)side, &why)) {
        fprintf(stderr, "barrier: %s\n", why.text);
        return 1;
    }
    return 0;
}
