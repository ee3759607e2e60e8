/* Batches beside one block-diagonal matrix and cuDSS's uniform batch, with all arrays on the
 * device. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "contenders.h"
#include "median.h"
#include "problem_table.h"

static const char usage[] =
    "usage: batches PROBLEM:MEMBERS...\n"
    "  PROBLEM  a generated problem (cd2d-20) or a matrix file\n"
    "Prints tab-separated rows of median ms. The solver `caracal` gets all members as one\n"
    "block-diagonal matrix. cuDSS runs as plain LU, and in its fastest setting that reaches "
    "1e-12.\n";

static const char heading[] = "problem\tmembers\tsolver\tsetting\tanalyze_ms\trefactor_ms\tsolve_ms"
                              "\tdevice_mib\tbackward_error";

#define PEERS_TOLERANCE 1e-12

enum { SESSIONS = 3 };

/* A session analyzes only once, so the time of the analysis is the median of several sessions. */
static bool report(const contender *c, const workload *w, failure *why) {
    double analyze_ms[SESSIONS];
    measurement m;
    for (int i = 0; i < SESSIONS; i++) {
        m = measure(c, w);
        if (m.verdict == VERDICT_FAILED) {
            return failure_set(why, "%s: %s", c->name, m.why.text);
        }
        analyze_ms[i] = m.ms[PHASE_ANALYZE];
    }
    printf("%s\t%d\t%s\t%s\t%.4g\t%.4g\t%.4g\t%lld\t%.1e\n", w->name, w->members, c->name,
           c->setting, median_of(analyze_ms, SESSIONS), m.ms[PHASE_REFACTOR], m.ms[PHASE_SOLVE],
           (long long)(m.held_bytes >> 20), m.backward_error);
    return m.verdict == VERDICT_OK || failure_set(why, "%s misses its tolerance", c->name);
}

static bool report_cudss(const workload *w, failure *why) {
    failure why_not;
    if (!peer_start(&why_not)) {
        return true;
    }
    contender plain = contender_cudss(PEER_NO_MATCHING, PEERS_TOLERANCE);
    contender best = measure_cudss_at_its_best(w, PEERS_TOLERANCE).by;
    bool ok = report(&plain, w, why);
    ok &= strcmp(best.setting, plain.setting) == 0 || report(&best, w, why);
    peer_stop();
    return ok;
}

static bool report_problem(const char *request, failure *why) {
    const char *colon = strrchr(request, ':');
    long members = colon ? strtol(colon + 1, NULL, 10) : 0;
    if (members < 1 || members > INT_MAX) {
        return failure_set(why, "it must end with a colon and the number of members");
    }
    char problem[FILENAME_MAX];
    snprintf(problem, sizeof problem, "%.*s", (int)(colon - request), request);
    workload one;
    workload all;
    if (!workload_load(problem, &one, why)) {
        return false;
    }
    bool ok = workload_replicate(&one, (int)members, &all, why);
    workload_free(&one);
    if (!ok) {
        return false;
    }
    static const option_list defaults = {0};
    contender batch = contender_batch();
    contender joined = contender_caracal(&defaults);
    ok = report(&batch, &all, why);
    ok &= report(&joined, &all, why);
    ok &= report_cudss(&all, why);
    workload_free(&all);
    return ok;
}

int main(int argc, char **argv) {
    const problem_table table = {"batches", usage, heading, report_problem};
    return problem_table_run(&table, argc, argv);
}
