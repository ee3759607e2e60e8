/* The entries in Caracal's factors, after a solve with default options, over those in cuDSS's
 * without a matching. It shows what accuracy costs on saddle-point matrices.
 *
 *     fill MATRIX...
 */
#include <math.h>
#include <stdio.h>

#include "contenders.h"

static bool count_entries(const contender *c, const workload *w, double *entries, failure *why) {
    const phase phases[] = {PHASE_ANALYZE, PHASE_FACTOR, PHASE_SOLVE};
    void *session = c->open(c->settings, w, why);
    if (!session) {
        return false;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < sizeof phases / sizeof *phases; i++) {
        ok = c->run(session, phases[i], why);
    }
    solver_facts facts = {0};
    c->describe(session, &facts);
    c->close(session);
    *entries = (double)facts.lu_entries;
    return ok;
}

static bool compare(const char *request, double *log_sum, failure *why) {
    static option_list defaults;
    contender ours = contender_caracal(&defaults);
    contender peer = contender_cudss(PEER_NO_MATCHING, 1e-14);
    double entries[2];
    workload w;
    if (!workload_load(request, &w, why)) {
        return false;
    }
    bool ok =
        count_entries(&ours, &w, &entries[0], why) && count_entries(&peer, &w, &entries[1], why);
    if (ok) {
        printf("%-20s %12.0f %12.0f %6.2f\n", w.name, entries[0], entries[1],
               entries[0] / entries[1]);
        *log_sum += log(entries[0] / entries[1]);
    }
    workload_free(&w);
    return ok;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs("usage: fill MATRIX...\n", stderr);
        return 2;
    }
    failure why;
    if (!peer_start(&why)) {
        fprintf(stderr, "fill: cuDSS cannot run: %s\n", why.text);
        return 1;
    }
    double log_sum = 0;
    bool ok = true;
    printf("%-20s %12s %12s %6s\n", "matrix", "caracal", "cudss", "ratio");
    for (int i = 1; ok && i < argc; i++) {
        ok = compare(argv[i], &log_sum, &why);
    }
    peer_stop();
    if (!ok) {
        fprintf(stderr, "fill: %s\n", why.text);
        return 1;
    }
    printf("%-46s %6.2f\n", "geometric mean", exp(log_sum / (argc - 1)));
    return 0;
}
