/* Whether a caller's order factors as fast as our own: that same one fed back in, and METIS's. */
#include <stdio.h>

#include "../ordering/elimination.h"
#include "../src/calls/solver.h"
#include "device.h"
#include "median.h"
#include "metis_order.h"
#include "problem_table.h"
#include "workload.h"

static const char usage[] =
    "usage: given_order PROBLEM...\n"
    "  PROBLEM  a generated problem (fem3d-30) or a matrix file, of real values\n"
    "Prints tab-separated rows, with the median ms of a refactorization in each order.\n";

static const char heading[] = "problem\torder\tlu_entries\tlu_flops\trefactor_ms\tbackward_error";

static const timer stopwatch = {device_clock_ms, 21, 100};

typedef struct session {
    const workload *w;
    caracal_solver *solver;
} session;

static bool factor(void *context) {
    const session *s = context;
    return caracal_factor(s->solver, s->w->d_values) == CARACAL_OK;
}

/* Without an order, the solver makes its own. */
static bool report_order(session *s, const char *name, const int32_t *order, failure *why) {
    const workload *w = s->w;
    caracal_matrix a = caracal_csr(w->a.rows, w->d_row_start, w->d_col, w->d_values);
    caracal_status status =
        order ? caracal_analyze_in_order(s->solver, &a, order) : caracal_analyze(s->solver, &a);
    double ms = status == CARACAL_OK && factor(s) ? median_ms(&stopwatch, factor, s) : NAN;
    if (isnan(ms) || caracal_solve(s->solver, w->d_b, w->d_x) != CARACAL_OK) {
        return failure_set(why, "%s", caracal_message(s->solver));
    }
    printf("%s\t%s\t%lld\t%.4g\t%.3f\t%.1e\n", w->name, name,
           (long long)caracal_get_int(s->solver, "lu_entries"),
           caracal_get_real(s->solver, "lu_flops"), ms, workload_backward_error(w, 0));
    return true;
}

/* METIS gets the graph that the solver ordered, which is that after the matching. */
static bool order_by_metis(const caracal_solver *s, int32_t *order, failure *why) {
    crl_graph graph;
    int64_t lone_entries = 0;
    caracal_status status =
        crl_matched_graph(&s->context.mem, &s->factors.symbolic->input.rows,
                          s->factors.symbolic->row_of_col, 1, &graph, &lone_entries);
    bool ok =
        status == CARACAL_OK ? metis_order(&graph, order, why) : failure_set(why, "out of memory");
    crl_pattern_free(&s->context.mem, &graph);
    return ok;
}

static bool report_problem(const char *problem, failure *why) {
    workload w;
    if (!workload_load(problem, &w, why)) {
        return false;
    }
    session s = {&w, caracal_create(NULL)};
    int32_t *order = calloc(w.a.rows, sizeof *order);
    bool ok = (order || failure_set(why, "out of memory")) &&
              (!w.a.is_complex || failure_set(why, "its values are complex")) &&
              report_order(&s, "own", NULL, why);
    if (ok) {
        crl_invert_permutation(w.a.rows, s.solver->factors.symbolic->analysis.system.place[CRL_U],
                               order);
        ok = report_order(&s, "fed_back", order, why);
    }
    if (ok && metis_is_present()) {
        ok = order_by_metis(s.solver, order, why) && report_order(&s, "metis", order, why);
    }
    free(order);
    caracal_destroy(s.solver);
    workload_free(&w);
    return ok;
}

int main(int argc, char **argv) {
    const problem_table table = {"given_order", usage, heading, report_problem};
    return problem_table_run(&table, argc, argv);
}
