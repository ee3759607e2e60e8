/* How the time of a solve grows with its right-hand sides. */
#include <math.h>
#include <stdio.h>

#include "device.h"
#include "median.h"
#include "problem_table.h"
#include "workload.h"

static const char usage[] =
    "usage: columns PROBLEM...\n"
    "  PROBLEM  a generated problem (fem3d-30) or a matrix file\n"
    "Prints tab-separated rows, with the median ms of a solve for each count of columns.\n";

static const char heading[] = "problem\t1\t2\t3\t4\t5\t16\t32\t33\t34\t36\t37\t64";

static const int counts[] = {1, 2, 3, 4, 5, 16, 32, 33, 34, 36, 37, 64};

enum { COUNTS = sizeof counts / sizeof *counts };

typedef struct solving {
    caracal_solver *solver;
    caracal_dense b;
    caracal_dense x;
} solving;

static bool solve(void *context) {
    solving *s = context;
    return caracal_solve_view(s->solver, CARACAL_PLAIN, &s->b, &s->x) == CARACAL_OK;
}

/* The first solve of each count may allocate, and is not timed. */
static bool report_counts(const workload *w, solving *s) {
    const timer clock = {device_clock_ms, 21, 100};
    double ms[COUNTS];
    for (int k = 0; k < COUNTS; k++) {
        s->b.cols = counts[k];
        s->x.cols = counts[k];
        ms[k] = solve(s) ? median_ms(&clock, solve, s) : NAN;
        if (isnan(ms[k])) {
            return false;
        }
    }
    printf("%s", w->name);
    for (int k = 0; k < COUNTS; k++) {
        printf("\t%.3f", ms[k]);
    }
    printf("\n");
    return true;
}

/* b and x have room for twice the workload's columns. */
static bool report_workload(const workload *w, char *b, char *x, failure *why) {
    size_t bytes = MANY_COLUMNS * workload_column_bytes(w);
    if (!device_copy(b, w->d_b, bytes) || !device_copy(b + bytes, w->d_b, bytes)) {
        return failure_set(why, "the right-hand sides could not be copied");
    }
    caracal_matrix a = caracal_csr(w->a.rows, w->d_row_start, w->d_col, w->d_values);
    a.type = w->a.is_complex ? CARACAL_COMPLEX_DOUBLE : CARACAL_DOUBLE;
    caracal_dense values = caracal_columns(a.type, matrix_entries(&w->a), 1, w->d_values);
    solving s = {caracal_create(NULL), caracal_columns(a.type, a.rows, 1, b),
                 caracal_columns(a.type, a.rows, 1, x)};
    bool ok = caracal_analyze(s.solver, &a) == CARACAL_OK &&
              caracal_factor_view(s.solver, &values) == CARACAL_OK && report_counts(w, &s);
    ok = ok || failure_set(why, "%s", caracal_message(s.solver));
    caracal_destroy(s.solver);
    return ok;
}

static bool report_problem(const char *problem, failure *why) {
    workload w;
    if (!workload_load(problem, &w, why)) {
        return false;
    }
    size_t bytes = workload_column_bytes(&w) * 2 * MANY_COLUMNS;
    char *b = device_alloc(bytes);
    char *x = device_alloc(bytes);
    bool ok = b && x ? report_workload(&w, b, x, why) : failure_set(why, "out of memory");
    device_free(b);
    device_free(x);
    workload_free(&w);
    return ok;
}

int main(int argc, char **argv) {
    const problem_table table = {"columns", usage, heading, report_problem};
    return problem_table_run(&table, argc, argv);
}
