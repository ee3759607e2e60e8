/* Times refactoring under four schedules, all with the same tree and the same kernels. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "device.h"
#include "dynamic.h"
#include "median.h"
#include "problem_list.h"
#include "workload.h"

static const char usage[] =
    "usage: schedulers [PROBLEM...]\n"
    "  PROBLEM   a generated problem (cd3d-60) or a matrix file; by default seven generated ones\n"
    "Prints a Markdown table. The exit status is 1 after a failure or a wrong answer.\n";

static const char *const default_problems[] = {"cd2d-300", "cd2d-1000",   "cd3d-30", "cd3d-60",
                                               "fem3d-30", "circuit-100", "kkt-50",  NULL};

static const double tolerance = 1e-14;
static const timer stopwatch = {.now_ms = device_clock_ms, .most_samples = 11, .enough_ms = 250};

typedef enum schedule { STATIC_GRAPH, DYNAMIC, ONE_STREAM, NO_GRAPH, SCHEDULES } schedule;

static const char *const schedule_names[SCHEDULES] = {"static", "dynamic", "one stream",
                                                      "no graph"};

typedef struct trial {
    workload w;
    caracal_solver *solver;
    int type;
    failure why;
} trial;

/* A time is NaN where the schedule failed or gave a wrong answer. */
typedef struct row {
    double ms[SCHEDULES];
    long long launches[SCHEDULES];
} row;

/* A doubtful answer is left to the benchmark's own check. */
static bool succeeded(trial *t, caracal_status status) {
    return status >= CARACAL_OK ||
           failure_set(&t->why, "%s: %s", caracal_status_name(status), caracal_message(t->solver));
}

static bool analyze(trial *t) {
    const workload *w = &t->w;
    caracal_matrix a = caracal_csr(w->a.rows, w->d_row_start, w->d_col, w->d_values);
    t->type = w->a.is_complex ? CARACAL_COMPLEX_DOUBLE : CARACAL_DOUBLE;
    a.type = t->type;
    /* The ladder's later steps would make up for wrong factors. */
    caracal_options options = {.ladder = CARACAL_LADDER_REFINE};
    t->solver = caracal_create(&options);
    return succeeded(t, caracal_analyze(t->solver, &a));
}

/* An executor takes its setup when it opens. The analysis stays. */
static caracal_status switch_to(const trial *t, schedule how) {
    caracal_solver *s = t->solver;
    crl_discard_plan(&s->recovery);
    crl_close_context(&s->context);
    s->context.setup.hooks.one_stream = how == ONE_STREAM;
    s->context.setup.hooks.without_graph = how == NO_GRAPH || how == DYNAMIC;
    CRL_TRY(crl_open_context(&s->context, s->backend));
    CRL_TRY(crl_plan_factors(&s->context, &s->factors, t->type, 0));
    return how == DYNAMIC ? dynamic_attach(s) : CARACAL_OK;
}

static bool factor(void *context) {
    trial *t = context;
    caracal_dense values = caracal_columns(t->type, matrix_entries(&t->w.a), 1, t->w.d_values);
    return succeeded(t, caracal_factor_view(t->solver, &values));
}

/* So that no schedule passes on the factors, or the solution, that another has left. */
static bool poison(trial *t) {
    const crl_factors *f = &t->solver->factors;
    size_t store_bytes = (size_t)f->plan.store_values * crl_value_bytes(t->type);
    return (device_poison(f->shard.resident.values.store, store_bytes) &&
            device_poison(t->w.d_x, workload_column_bytes(&t->w))) ||
           failure_set(&t->why, "the device no longer works");
}

static bool check_factors(trial *t) {
    caracal_dense b = caracal_columns(t->type, t->w.a.rows, 1, t->w.d_b);
    caracal_dense x = caracal_columns(t->type, t->w.a.rows, 1, t->w.d_x);
    if (!succeeded(t, caracal_solve_view(t->solver, CARACAL_PLAIN, &b, &x))) {
        return false;
    }
    double error = workload_backward_error(&t->w, 0);
    return error <= tolerance || failure_set(&t->why, "the backward error is %.1e", error);
}

static bool time_schedule(trial *t, schedule how, row *r) {
    bool ok = succeeded(t, switch_to(t, how)) && poison(t) && factor(t) && check_factors(t);
    r->ms[how] = ok ? median_ms(&stopwatch, factor, t) : NAN;
    r->launches[how] = t->solver->factors.plan.launches;
    dynamic_detach();
    return !isnan(r->ms[how]);
}

static void print_heading(void) {
    printf("Refactoring on %s, in ms, and as a multiple of the static plan's time.\n\n",
           device_name());
    printf("| Problem | Fronts | Launches, static | Launches, dynamic | %s |",
           schedule_names[STATIC_GRAPH]);
    for (schedule how = DYNAMIC; how < SCHEDULES; how++) {
        printf(" %s | ratio |", schedule_names[how]);
    }
    printf("\n|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n");
}

static void print_row(const trial *t, const row *r) {
    printf("| %s | %d | %lld | %lld | %.2f |", t->w.name,
           t->solver->factors.symbolic->analysis.tree.count, r->launches[STATIC_GRAPH],
           r->launches[DYNAMIC], r->ms[STATIC_GRAPH]);
    for (schedule how = DYNAMIC; how < SCHEDULES; how++) {
        printf(" %.2f | %.2f |", r->ms[how], r->ms[how] / r->ms[STATIC_GRAPH]);
    }
    printf("\n");
    fflush(stdout);
}

/* Of the ratios, over the problems that every schedule got right. */
typedef struct means {
    double log_sum[SCHEDULES];
    int problems;
} means;

static void add_to_means(means *m, const row *r) {
    for (schedule how = DYNAMIC; how < SCHEDULES; how++) {
        m->log_sum[how] += log(r->ms[how] / r->ms[STATIC_GRAPH]);
    }
    m->problems++;
}

static void print_means(const means *m) {
    printf("| Geometric mean of %d | | | | |", m->problems);
    for (schedule how = DYNAMIC; how < SCHEDULES; how++) {
        printf(" | %.2f |", exp(m->log_sum[how] / m->problems));
    }
    printf("\n");
}

static bool compare_schedules(trial *t, means *m) {
    row r;
    bool all_ok = true;
    for (schedule how = STATIC_GRAPH; how < SCHEDULES; how++) {
        if (!time_schedule(t, how, &r)) {
            fprintf(stderr, "%s, %s: %s\n", t->w.name, schedule_names[how], t->why.text);
            all_ok = false;
        }
    }
    print_row(t, &r);
    if (all_ok) {
        add_to_means(m, &r);
    }
    return all_ok;
}

static bool run_problem(const char *problem, means *m) {
    trial t = {0};
    bool ok = workload_load(problem, &t.w, &t.why) && analyze(&t);
    if (ok) {
        ok = compare_schedules(&t, m);
    } else {
        fprintf(stderr, "%s: %s\n", problem, t.why.text);
    }
    caracal_destroy(t.solver);
    workload_free(&t.w);
    return ok;
}

int main(int argc, char **argv) {
    const char *const *problem = problem_list(argc, argv, default_problems, usage);
    means m = {0};
    bool all_ok = true;
    print_heading();
    for (; *problem; problem++) {
        all_ok &= run_problem(*problem, &m);
    }
    if (m.problems > 0) {
        print_means(&m);
    }
    return all_ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
