/* An interior-point run on a min-cost flow problem, in augmented form and without regularization.
 * The pivots that served one step may fail at the next, and no step should stand out for that. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "contenders.h"
#include "device.h"
#include "flow.h"
#include "median.h"

static const char usage[] =
    "usage: interior [OPTIONS] [SIDE]\n"
    "  SIDE      of the grid (120); the systems have about 5 SIDE^2 unknowns\n"
    "  --keep-row               keep the last node's row, which makes the systems singular\n"
    "  --backend auto|cpu|gpu   cpu also keeps the arrays on the host\n"
    "  --set NAME=VALUE         an option for Caracal; may be repeated\n"
    "The exit status is 1 unless the run converged and every answer was right.\n";

enum { EXIT_USAGE = 2, DEFAULT_SIDE = 120, LARGEST_SIDE = 5000, MOST_STEPS = 100 };

static const double optimality_tolerance = 1e-8;

typedef struct request {
    int side;
    bool keeps_row;
    option_list options;
} request;

typedef struct run {
    contender caracal;
    void *session;
    flow lp;
    workload w;
    double *rhs;
    double *solution;
    int steps;
    int right_steps;
    double step_ms[MOST_STEPS];
} run;

typedef struct step {
    double factor_ms;
    double solve_ms;       /* of the predictor and the corrector together */
    double error;          /* the worse of theirs */
    caracal_status status; /* the first that was not ok */
} step;

static bool take_side(request *r, const char *word, failure *why) {
    char *end = NULL;
    long side = strtol(word, &end, 10);
    if (*end || side < 2 || side > LARGEST_SIDE) {
        return failure_set(why, "'%s' is neither an option nor a side from 2 to %d; try --help",
                           word, LARGEST_SIDE);
    }
    r->side = (int)side;
    return true;
}

static bool parse_arguments(request *r, int argc, char **argv, failure *why) {
    bool ok = true;
    for (int i = 1; ok && i < argc; i++) {
        const char *value = i + 1 < argc ? argv[i + 1] : "";
        if (strcmp(argv[i], "--keep-row") == 0) {
            r->keeps_row = true;
        } else if (strcmp(argv[i], "--backend") == 0) {
            ok = option_list_add_backend(&r->options, value, why);
            i++;
        } else if (strcmp(argv[i], "--set") == 0) {
            ok = option_list_add(&r->options, value, why);
            i++;
        } else {
            ok = take_side(r, argv[i], why);
        }
    }
    return ok;
}

static bool start_run(run *r, const request *asked, failure *why) {
    matrix a;
    r->caracal = contender_caracal(&asked->options);
    if (!flow_create(asked->side, asked->keeps_row, &r->lp, why) || !flow_system(&r->lp, &a, why) ||
        !workload_adopt(&a, &r->w, why)) {
        return false;
    }
    r->rhs = malloc(workload_column_bytes(&r->w));
    r->solution = malloc(workload_column_bytes(&r->w));
    if (!r->rhs || !r->solution) {
        return failure_set(why, "out of memory");
    }
    r->session = r->caracal.open(r->caracal.settings, &r->w, why);
    return r->session != NULL;
}

static void end_run(run *r) {
    if (r->session) {
        r->caracal.close(r->session);
    }
    workload_free(&r->w);
    flow_free(&r->lp);
    free(r->rhs);
    free(r->solution);
}

/* A doubtful result is used, as an optimizer would: the next step corrects for it. */
static bool call(const run *r, phase p, step *s, failure *why) {
    double *ms = p == PHASE_SOLVE ? &s->solve_ms : &s->factor_ms;
    if (time_phase(&r->caracal, r->session, p, ms, why)) {
        return true;
    }
    caracal_status status = session_facts(&r->caracal, r->session).status;
    if (s->status == CARACAL_OK) {
        s->status = status;
    }
    return status > 0;
}

static bool factor(run *r, step *s, failure *why) {
    matrix a;
    bool ok = flow_system(&r->lp, &a, why) && workload_set_values(&r->w, a.values, why);
    matrix_free(&a);
    return ok && call(r, r->steps ? PHASE_REFACTOR : PHASE_FACTOR, s, why);
}

static bool solve(run *r, step *s, failure *why) {
    size_t bytes = workload_column_bytes(&r->w);
    device_poison(r->w.d_x, bytes);
    bool ok = workload_set_rhs(&r->w, r->rhs, why) && call(r, PHASE_SOLVE, s, why);
    s->error = worse_error(s->error, workload_backward_error(&r->w, 0));
    return ok && (device_copy(r->solution, r->w.d_x, bytes) ||
                  failure_set(why, "cannot fetch the solution from the device"));
}

static bool take_step(run *r, step *s, failure *why) {
    flow_predictor_rhs(&r->lp, r->rhs);
    if (!factor(r, s, why) || !solve(r, s, why)) {
        return false;
    }
    flow_corrector_rhs(&r->lp, r->solution, r->rhs);
    if (!solve(r, s, why)) {
        return false;
    }
    flow_advance(&r->lp, r->solution);
    return true;
}

static void record_step(run *r, const step *s, double distance) {
    solver_facts facts = session_facts(&r->caracal, r->session);
    r->step_ms[r->steps++] = s->factor_ms + s->solve_ms;
    r->right_steps += s->status == CARACAL_OK && s->error <= r->caracal.tolerance;
    printf("%4d %9.1e %9.2f %9.2f %-15s %8.1e %8lld %s\n", r->steps, distance, s->factor_ms,
           s->solve_ms, caracal_status_name(s->status), s->error, (long long)facts.delayed_pivots,
           facts.ladder_steps);
    fflush(stdout);
}

static bool analyze(const run *r, failure *why) {
    double ms = 0;
    if (!time_phase(&r->caracal, r->session, PHASE_ANALYZE, &ms, why)) {
        return false;
    }
    printf("On %s, with options: %s. Times are in ms.\n", device_name(), r->caracal.setting);
    printf("%d arcs and %d rows, analyzed in %.1f.\n", r->lp.arc_count, r->lp.row_count, ms);
    return true;
}

static bool optimize(run *r, failure *why) {
    printf("%4s %9s %9s %9s %-15s %8s %8s %s\n", "step", "distance", "factor", "2 solves", "status",
           "error", "delayed", "ladder");
    while (r->steps < MOST_STEPS) {
        step s = {0};
        bool ok = take_step(r, &s, why);
        double distance = flow_distance(&r->lp, r->rhs);
        record_step(r, &s, distance);
        if (!ok || distance <= optimality_tolerance) {
            return ok;
        }
    }
    return failure_set(why, "no optimum after %d steps", MOST_STEPS);
}

static void print_summary(run *r) {
    double median = median_of(r->step_ms, r->steps);
    double largest = r->step_ms[r->steps - 1];
    printf("The cost is %.10g. %d of %d steps were right.\n", flow_cost(&r->lp), r->right_steps,
           r->steps);
    printf("Largest step over median: %.2f / %.2f = %.2f\n", largest, median, largest / median);
}

int main(int argc, char **argv) {
    static request asked = {.side = DEFAULT_SIDE};
    static run r;
    failure why;
    if (argc > 1 && strcmp(argv[argc - 1], "--help") == 0) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    if (!parse_arguments(&asked, argc, argv, &why)) {
        fprintf(stderr, "interior: %s\n", why.text);
        return EXIT_USAGE;
    }
    bool ok = start_run(&r, &asked, &why) &&
              (!device_is_gpu() || warm_up_pivoting(&r.caracal, &why)) && analyze(&r, &why) &&
              optimize(&r, &why);
    if (r.steps > 0) {
        print_summary(&r);
    }
    if (!ok) {
        fprintf(stderr, "interior: %s\n", why.text);
    }
    end_run(&r);
    return ok && r.right_steps == r.steps ? EXIT_SUCCESS : EXIT_FAILURE;
}
