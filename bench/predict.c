/* The simulator's time for refactoring on one H100, beside the measured one if there is a GPU. */
#include <stdio.h>
#include <stdlib.h>

#include "../src/scale_out/schedule/hardware.h"
#include "contenders.h"
#include "device.h"
#include "model_plan.h"
#include "problem_list.h"

static const char usage[] =
    "usage: predict [PROBLEM...]\n"
    "  PROBLEM   a generated problem (cd3d-60) or a matrix file; by default the suite\n"
    "Prints a Markdown table. The exit status is 1 after a failure or a wrong answer.\n";

typedef struct row {
    long long launches;
    double predicted_ms;
    double measured_ms;
} row;

static bool predict(const workload *w, row *r, failure *why) {
    model_plan model;
    bool ok = model_plan_make(&w->a, &model, why);
    r->launches = model.plan.launches;
    r->predicted_ms = 1e3 * model.refactor_seconds;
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
    printf("Refactoring, in ms: predicted for an H100");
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
    const char *const *problem = problem_list(argc, argv, workload_suite, usage);
    bool all_ok = true;
    print_heading();
    for (; *problem; problem++) {
        all_ok &= run_problem(*problem);
    }
    return all_ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
