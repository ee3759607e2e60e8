/* Where an analysis spends its time, by the stages that it tells the progress callback. */
#include <stdio.h>
#include <string.h>

#include "device.h"
#include "median.h"
#include "problem_table.h"
#include "workload.h"

static const char usage[] =
    "usage: stages PROBLEM...\n"
    "  PROBLEM  a generated problem (fem3d-30) or a matrix file\n"
    "Prints tab-separated rows, with the median ms of each stage, on all threads and on one.\n";

static const char heading[] =
    "problem\tthreads\treading\tscaling\tdissecting\tfronts\tplanning\ttotal";

enum { READING, SCALING, DISSECTING, FRONTS, PLANNING, STAGES, SAMPLES = 3 };

/* The fronts have no report of their own. They follow the last one of the dissection. */
static int note_end(void *context, const char *stage, double fraction) {
    double *end_ms = context;
    double now = device_clock_ms();
    (void)fraction;
    if (strcmp(stage, "matching") == 0) {
        end_ms[READING] = now;
    } else if (strcmp(stage, "ordering") == 0) {
        end_ms[SCALING] = end_ms[SCALING] > 0 ? end_ms[SCALING] : now;
        end_ms[DISSECTING] = now;
    } else if (strcmp(stage, "planning") == 0) {
        end_ms[FRONTS] = now;
    }
    return 0;
}

static bool time_stages(const workload *w, int threads, double ms[][SAMPLES], int sample,
                        failure *why) {
    double end_ms[STAGES] = {0};
    caracal_options options = caracal_defaults();
    options.threads = threads;
    options.monitor.progress = note_end;
    options.monitor.context = end_ms;
    caracal_matrix a = caracal_csr(w->a.rows, w->d_row_start, w->d_col, w->d_values);
    a.type = w->a.is_complex ? CARACAL_COMPLEX_DOUBLE : CARACAL_DOUBLE;
    caracal_solver *s = caracal_create(&options);
    double start_ms = device_clock_ms();
    bool ok = caracal_analyze(s, &a) == CARACAL_OK || failure_set(why, "%s", caracal_message(s));
    end_ms[PLANNING] = device_clock_ms();
    caracal_destroy(s);
    for (int stage = 0; stage < STAGES; stage++) {
        ms[stage][sample] = end_ms[stage] - (stage > 0 ? end_ms[stage - 1] : start_ms);
    }
    ms[STAGES][sample] = end_ms[PLANNING] - start_ms;
    return ok;
}

static bool report_threads(const workload *w, int threads, failure *why) {
    double ms[STAGES + 1][SAMPLES];
    for (int sample = 0; sample < SAMPLES; sample++) {
        if (!time_stages(w, threads, ms, sample, why)) {
            return false;
        }
    }
    printf("%s\t%s", w->name, threads == 1 ? "1" : "all");
    for (int column = 0; column <= STAGES; column++) {
        printf("\t%.1f", median_of(ms[column], SAMPLES));
    }
    printf("\n");
    return true;
}

static bool report_problem(const char *problem, failure *why) {
    workload w;
    if (!workload_load(problem, &w, why)) {
        return false;
    }
    bool ok = report_threads(&w, caracal_defaults().threads, why) && report_threads(&w, 1, why);
    workload_free(&w);
    return ok;
}

int main(int argc, char **argv) {
    const problem_table table = {"stages", usage, heading, report_problem};
    return problem_table_run(&table, argc, argv);
}
