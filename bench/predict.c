/* The simulator's time for refactoring on one H100, beside the measured one if there is a GPU. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../src/schedule/simulator.h"
#include "contenders.h"
#include "device.h"
#include "model_plan.h"

static const char usage[] =
    "usage: predict [PROBLEM...]\n"
    "  PROBLEM   a generated problem (cd3d-60) or a matrix file; by default the suite\n"
    "Prints a Markdown table. The exit status is 1 after a failure or a wrong answer.\n";

enum { EXIT_USAGE = 2 };

typedef struct row {
    long long launches;
    double predicted_ms;
    double measured_ms;
} row;

static bool predict(const workload *w, row *r, failure *why) {
    const crl_memory system_memory = {0};
    const crl_hardware h100 = crl_h100();
    crl_prediction prediction;
    model_plan model;
    bool ok = model_plan_make(&w->a, &model, why) &&
              (crl_simulate_plan(&system_memory, &h100, &model.plan, model.type, &prediction) ==
                   CARACAL_OK ||
               failure_set(why, "out of memory"));
    if (ok) {
        crl_cost staging = crl_staging_cost(&h100, model.type, matrix_entries(&w->a));
        r->launches = model.plan.launches;
        r->predicted_ms = 1e3 * (staging.alone + prediction.seconds);
    }
    model_plan_free(&model);
    return ok;
}

static bool time_refactoring(const workload *w, row *r, failure *why) {
    option_list defaults = {0};
    contender caracal = contender_caracal(&defaults);
    measurement m = measure(&caracal, w);
    r->measured_ms = m.ms[PHASE_REFACTOR];
    return m.verdict == VERDICT_OK ||
           failure_set(why, "%s", m.verdict == VERDICT_WRONG ? "a wrong answer" : m.why.text);
}

static void print_heading(void) {
    printf("Refactoring, in ms: predicted for an %s", crl_h100().name);
    if (device_is_gpu()) {
        printf(", and measured on %s", device_name());
    }
    printf(".\n\n| Problem | Launches | Predicted | Measured | Error |\n|---|--:|--:|--:|--:|\n");
}

static void print_row(const workload *w, const row *r) {
    printf("| %s | %lld | %.2f |", w->name, r->launches, r->predicted_ms);
    if (device_is_gpu()) {
        printf(" %.2f | %+.0f%% |\n", r->measured_ms, 100 * (r->predicted_ms / r->measured_ms - 1));
    } else {
        printf(" | |\n");
    }
    fflush(stdout);
}

static bool run_problem(const char *problem) {
    workload w;
    failure why;
    row r = {0};
    bool ok = workload_load(problem, &w, &why) && predict(&w, &r, &why) &&
              (!device_is_gpu() || time_refactoring(&w, &r, &why));
    if (ok) {
        print_row(&w, &r);
    } else {
        fprintf(stderr, "%s: %s\n", problem, why.text);
    }
    workload_free(&w);
    return ok;
}

int main(int argc, char **argv) {
    if (argc > 1 && argv[1][0] == '-') {
        bool asks_help = strcmp(argv[1], "--help") == 0;
        fputs(usage, asks_help ? stdout : stderr);
        return asks_help ? EXIT_SUCCESS : EXIT_USAGE;
    }
    const char *const *problem = argc > 1 ? (const char *const *)argv + 1 : workload_suite;
    bool all_ok = true;
    print_heading();
    for (; *problem; problem++) {
        all_ok &= run_problem(*problem);
    }
    return all_ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
