/* Whether a caller's order factors as fast as our own: that same one fed back in, and METIS's. */
#include <stdio.h>

#ifdef HAVE_METIS
#include <metis.h>
#endif

#include "../ordering/elimination.h"
#include "../src/solver/solver.h"
#include "device.h"
#include "median.h"
#include "workload.h"

static const char usage[] =
    "usage: given_order PROBLEM...\n"
    "  PROBLEM  a generated problem (fem3d-30) or a matrix file, of real values\n"
    "Prints tab-separated rows, with the median ms of a refactorization in each order.\n";

enum { EXIT_USAGE = 2 };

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

#ifdef HAVE_METIS
/* METIS gets the graph that the solver ordered, which is that after the matching. */
static bool order_by_metis(const caracal_solver *s, int32_t *order, failure *why) {
    crl_graph graph;
    idx_t n = s->input.rows.n;
    idx_t *start = calloc(2 * (size_t)n + 1, sizeof *start);
    bool ok =
        crl_matched_graph(&s->mem, &s->input.rows, s->scaling.row_of_col, 1, &graph) == CARACAL_OK;
    ok = ok && start && sizeof(idx_t) == sizeof *order && graph.start[n] <= INT32_MAX;
    for (idx_t v = 0; ok && v <= n; v++) {
        start[v] = (idx_t)graph.start[v];
    }
    ok = ok && METIS_NodeND(&n, start, (idx_t *)graph.index, NULL, NULL, (idx_t *)order,
                            start + n + 1) == METIS_OK;
    free(start);
    free(graph.start);
    free(graph.index);
    return ok || failure_set(why, "METIS cannot order it");
}
#endif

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
        crl_invert_permutation(w.a.rows, s.solver->analysis.system.place[CRL_U], order);
        ok = report_order(&s, "fed_back", order, why);
    }
#ifdef HAVE_METIS
    ok = ok && order_by_metis(s.solver, order, why) && report_order(&s, "metis", order, why);
#endif
    free(order);
    caracal_destroy(s.solver);
    workload_free(&w);
    return ok;
}

int main(int argc, char **argv) {
    if (argc < 2 || argv[1][0] == '-') {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    int status = EXIT_SUCCESS;
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("problem\torder\tlu_entries\tlu_flops\trefactor_ms\tbackward_error\n");
    for (int i = 1; i < argc; i++) {
        failure why;
        if (!report_problem(argv[i], &why)) {
            fprintf(stderr, "given_order: %s: %s\n", argv[i], why.text);
            status = EXIT_FAILURE;
        }
    }
    return status;
}
