/* What pivoting costs, on systems that defeat pivots chosen beforehand. docs/performance.md
 * explains the columns. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../src/base/base.h"
#include "../tools/matrix_facts.h"
#include "../tools/matrix_file.h"
#include "contenders.h"
#include "device.h"

static const char usage[] =
    "usage: hard [OPTIONS] [PROBLEM...]\n"
    "  PROBLEM   a generated problem or a file of real values; by default\n"
    "            darcy-16 darcy-26 shift2d-300 shift3d-46 darcy-40\n"
    "  --solver caracal|both    by default Caracal, and cuDSS where it can run\n"
    "  --backend auto|cpu|gpu   cpu also keeps the arrays on the host\n"
    "  --scale-rows             by seeded factors from 0.1 to 10, which spoils symmetry\n"
    "  --set NAME=VALUE         an option for Caracal; may be repeated\n"
    "The exit status is 1 if Caracal failed on a problem or gave a wrong answer.\n";

static const char *const default_problems[] = {"darcy-16",   "darcy-26", "shift2d-300",
                                               "shift3d-46", "darcy-40", NULL};

enum { EXIT_USAGE = 2, MOST_PROBLEMS = 512, REPIVOT_TRIALS = 3 };

static const double peer_tolerance = 1e-12;

typedef struct run {
    const char *problems[MOST_PROBLEMS + 1]; /* then NULL */
    int problem_count;
    const char *solver; /* as asked for; NULL by default */
    bool scales_rows;
    bool with_cudss;
    option_list options;
    contender caracal;
} run;

/* ---- The command line ---- */

static bool take_option(run *r, const char *flag, const char *value, failure *why) {
    if (strcmp(flag, "--solver") == 0) {
        r->solver = value;
        return true;
    }
    if (strcmp(flag, "--backend") == 0) {
        return option_list_add_backend(&r->options, value, why);
    }
    if (strcmp(flag, "--set") == 0) {
        return option_list_add(&r->options, value, why);
    }
    return failure_set(why, "unknown option %s; try --help", flag);
}

static bool parse_arguments(run *r, int argc, char **argv, failure *why) {
    bool ok = true;
    for (int i = 1; ok && i < argc; i++) {
        if (strcmp(argv[i], "--scale-rows") == 0) {
            r->scales_rows = true;
        } else if (argv[i][0] == '-') {
            ok = take_option(r, argv[i], i + 1 < argc ? argv[i + 1] : "", why);
            i++;
        } else if (r->problem_count < MOST_PROBLEMS) {
            r->problems[r->problem_count++] = argv[i];
        } else {
            ok = failure_set(why, "at most %d problems in one run", MOST_PROBLEMS);
        }
    }
    return ok;
}

static bool choose_solvers(run *r, failure *why) {
    r->caracal = contender_caracal(&r->options);
    if (r->solver && strcmp(r->solver, "caracal") == 0) {
        return true;
    }
    if (r->solver && strcmp(r->solver, "both") != 0) {
        return failure_set(why, "--solver takes caracal or both, not '%s'", r->solver);
    }
    failure cause;
    r->with_cudss = peer_start(&cause);
    if (!r->with_cudss) {
        if (r->solver) {
            return failure_set(why, "cuDSS cannot run: %s", cause.text);
        }
        printf("Without cuDSS: %s.\n", cause.text);
    }
    return true;
}

/* ---- The systems ---- */

typedef struct problem {
    const char *name;
    workload given;
    workload padded;       /* with every diagonal entry stored; it has either of these values: */
    double *true_values;   /* zero where the given matrix has no entry */
    double *strong_values; /* with a diagonal that dominates each row */
} problem;

static void scale_rows(matrix *a) {
    uint64_t seed = 1;
    for (int i = 0; i < a->rows; i++) {
        double factor = pow(10, ldexp(crl_random(&seed), -31) - 1);
        for (int p = a->row_start[i]; p < a->row_start[i + 1]; p++) {
            a->values[p] *= factor;
        }
    }
}

static bool load_given(const run *r, problem *p, failure *why) {
    matrix a;
    if (!matrix_load(p->name, &a, why)) {
        return false;
    }
    if (a.is_complex || a.rows != a.cols || matrix_entries(&a) == 0) {
        matrix_free(&a);
        return failure_set(why, "the matrix must be real and square, and have entries");
    }
    if (r->scales_rows) {
        scale_rows(&a);
    }
    return workload_adopt(&a, &p->given, why);
}

static bool load_padded(problem *p, failure *why) {
    const matrix *a = &p->given.a;
    triplets entries = {0};
    for (int i = 0; i < a->rows; i++) {
        triplets_add(&entries, i, i, 0);
        for (int e = a->row_start[i]; e < a->row_start[i + 1]; e++) {
            triplets_add(&entries, i, a->col[e], a->values[e]);
        }
    }
    matrix padded;
    return triplets_to_matrix(&entries, a->rows, a->cols, &padded, why) &&
           workload_adopt(&padded, &p->padded, why);
}

static void strengthen_diagonal(const matrix *a, double *values) {
    for (int i = 0; i < a->rows; i++) {
        int diagonal = 0;
        double sum = 0;
        for (int e = a->row_start[i]; e < a->row_start[i + 1]; e++) {
            values[e] = a->values[e];
            sum += fabs(values[e]);
            if (a->col[e] == i) {
                diagonal = e;
            }
        }
        values[diagonal] = 2 * sum;
    }
}

static bool make_values(problem *p, failure *why) {
    const matrix *a = &p->padded.a;
    size_t bytes = matrix_entries(a) * sizeof(double);
    p->true_values = malloc(bytes);
    p->strong_values = malloc(bytes);
    if (!p->true_values || !p->strong_values) {
        return failure_set(why, "out of memory");
    }
    memcpy(p->true_values, a->values, bytes);
    strengthen_diagonal(a, p->strong_values);
    return true;
}

static void problem_free(problem *p) {
    workload_free(&p->given);
    workload_free(&p->padded);
    free(p->true_values);
    free(p->strong_values);
}

/* ---- Caracal ---- */

typedef struct row {
    caracal_status status; /* the first that was not ok */
    double error;          /* the worst of the answers checked */
    double first_ms;
    double strong_ms;
    double refactor_ms;
    double solve_ms;
    double repivot_ms;
    double repivot_solve_ms;
    double fill;
    int64_t delayed_pivots;
    solver_facts last; /* after the last solve of the given system */
} row;

/* One solver's life. After a call whose result must not be used, the later ones are skipped. */
typedef struct trial {
    const contender *c;
    const workload *w;
    const char *name;    /* the problem's, for messages */
    const char *purpose; /* likewise */
    row *row;
    void *session;
    bool has_stopped;
} trial;

static void note_failure(trial *t, caracal_status status, const failure *why) {
    fprintf(stderr, "hard: %s, %s: %s\n", t->name, t->purpose, why->text);
    t->has_stopped = status < 0;
    if (t->row->status == CARACAL_OK) {
        t->row->status = status;
    }
}

static trial open_trial(const run *r, const char *name, const char *purpose, const workload *w,
                        row *result) {
    failure why;
    trial t = {.c = &r->caracal, .w = w, .name = name, .purpose = purpose, .row = result};
    t.session = t.c->open(t.c->settings, w, &why);
    if (!t.session) {
        note_failure(&t, CARACAL_OUT_OF_MEMORY, &why);
    }
    return t;
}

static void close_trial(const trial *t) {
    if (t->session) {
        t->c->close(t->session);
    }
}

static double time_once(trial *t, phase p) {
    failure why;
    double ms = 0;
    if (!t->has_stopped && !time_phase(t->c, t->session, p, &ms, &why)) {
        note_failure(t, session_facts(t->c, t->session).status, &why);
    }
    return t->has_stopped ? NAN : ms;
}

static double time_median(trial *t, phase p) {
    if (t->has_stopped) {
        return NAN;
    }
    failure why;
    double ms = median_phase_ms(t->c, t->session, p, &why);
    if (isnan(ms)) {
        note_failure(t, session_facts(t->c, t->session).status, &why);
    }
    return ms;
}

/* `timing` is time_once or time_median. */
static double time_checked_solve(trial *t, double (*timing)(trial *t, phase p)) {
    device_poison(t->w->d_x, workload_column_bytes(t->w));
    double ms = timing(t, PHASE_SOLVE);
    t->row->error = worse_error(t->row->error, workload_backward_error(t->w, 0));
    return ms;
}

static void measure_given(const run *r, const problem *p, row *result) {
    trial t = open_trial(r, p->name, "as given", &p->given, result);
    if (!t.session) {
        return;
    }
    result->first_ms = time_once(&t, PHASE_ANALYZE);
    int64_t planned_entries = session_facts(t.c, t.session).lu_entries;
    result->first_ms += time_once(&t, PHASE_FACTOR);
    result->first_ms += time_checked_solve(&t, time_once);
    solver_facts first = session_facts(t.c, t.session);
    result->fill = t.has_stopped ? NAN : (double)first.lu_entries / (double)planned_entries;
    result->delayed_pivots = first.delayed_pivots;
    /* Repeating a failure would take long, and its time would mean nothing. */
    if (result->status == CARACAL_OK) {
        result->refactor_ms = time_median(&t, PHASE_REFACTOR);
        result->solve_ms = time_checked_solve(&t, time_median);
    }
    result->last = session_facts(t.c, t.session);
    close_trial(&t);
}

static bool measure_strong(const run *r, problem *p, row *result, failure *why) {
    if (!workload_set_values(&p->padded, p->strong_values, why)) {
        return false;
    }
    trial t = open_trial(r, p->name, "with a strong diagonal", &p->padded, result);
    result->strong_ms = time_once(&t, PHASE_ANALYZE);
    result->strong_ms += time_once(&t, PHASE_FACTOR);
    result->strong_ms += time_checked_solve(&t, time_once);
    close_trial(&t);
    return true;
}

/* The solve is timed too, because a solver may find only there that its pivots do not serve. */
static bool measure_repivot(const run *r, problem *p, row *result, failure *why) {
    if (!workload_set_values(&p->padded, p->strong_values, why)) {
        return false;
    }
    trial t = open_trial(r, p->name, "after a strong diagonal", &p->padded, result);
    time_once(&t, PHASE_ANALYZE);
    time_once(&t, PHASE_FACTOR);
    bool ok = workload_set_values(&p->padded, p->true_values, why);
    if (ok) {
        double factor_ms = time_once(&t, PHASE_REFACTOR);
        double solve_ms = time_checked_solve(&t, time_once);
        double best_ms = result->repivot_ms + result->repivot_solve_ms;
        if (isnan(best_ms) || factor_ms + solve_ms < best_ms) {
            result->repivot_ms = factor_ms;
            result->repivot_solve_ms = solve_ms;
        }
    }
    close_trial(&t);
    return ok;
}

static bool measure_caracal(const run *r, problem *p, row *result, failure *why) {
    *result = (row){.first_ms = NAN,
                    .refactor_ms = NAN,
                    .solve_ms = NAN,
                    .repivot_ms = NAN,
                    .repivot_solve_ms = NAN,
                    .fill = NAN};
    measure_given(r, p, result);
    bool ok = measure_strong(r, p, result, why);
    for (int i = 0; ok && result->status == CARACAL_OK && i < REPIVOT_TRIALS; i++) {
        ok = measure_repivot(r, p, result, why);
    }
    return ok;
}

/* ---- cuDSS ---- */

static measurement measure_cudss_with(peer_setting setting, const problem *p) {
    contender c = contender_cudss(setting, peer_tolerance);
    c.skips_many = true;
    measurement m = measure(&c, &p->given);
    if (m.verdict == VERDICT_FAILED) {
        fprintf(stderr, "hard: %s, cuDSS with %s: %s\n", p->name, c.setting, m.why.text);
        m.ms[PHASE_REFACTOR] = NAN;
        m.backward_error = NAN;
    }
    return m;
}

static bool is_better(const measurement *m, const measurement *other) {
    if (m->verdict != other->verdict) {
        return m->verdict > other->verdict;
    }
    if (m->verdict == VERDICT_OK) {
        return m->ms[PHASE_REFACTOR] < other->ms[PHASE_REFACTOR];
    }
    return m->backward_error < other->backward_error || isnan(other->backward_error);
}

/* Refinement leaves the time of a refactorization as it is, so both runs have it. */
static measurement measure_cudss(const problem *p) {
    bool is_symmetric = matrix_facts_of(&p->given.a).symmetric;
    measurement matched = measure_cudss_with(is_symmetric ? PEER_LDL_REFINED : PEER_REFINED, p);
    measurement plain = measure_cudss_with(
        is_symmetric ? PEER_LDL_REFINED_NO_MATCHING : PEER_REFINED_NO_MATCHING, p);
    return is_better(&plain, &matched) ? plain : matched;
}

/* ---- The table ---- */

static void print_heading(const run *r) {
    printf("On %s, with options: %s%s. Times are in ms.\n", device_name(), r->caracal.setting,
           r->scales_rows ? ", and with the rows scaled" : "");
    printf("%-12s %8s %-10s %8s %9s %9s %6s %9s %8s %5s %9s %9s %5s %8s %-16s", "problem", "n",
           "status", "error", "first", "strong", "ratio", "refactor", "solve", "steps", "repivot",
           "+solve", "fill", "delayed", "ladder");
    if (r->with_cudss) {
        printf(" %9s %7s %8s %s", "cudss", "speedup", "error", "setting");
    }
    putchar('\n');
    fflush(stdout);
}

static void print_row(const problem *p, const row *ours, const measurement *theirs) {
    printf("%-12s %8d %-10s %8.1e %9.1f %9.1f %6.2f", p->name, p->given.a.rows,
           caracal_status_name(ours->status), ours->error, ours->first_ms, ours->strong_ms,
           ours->first_ms / ours->strong_ms);
    printf(" %9.2f %8.2f %5lld %9.2f %9.2f %5.2f %8lld %-16s", ours->refactor_ms, ours->solve_ms,
           (long long)ours->last.refinement_steps, ours->repivot_ms, ours->repivot_solve_ms,
           ours->fill, (long long)ours->delayed_pivots, ours->last.ladder_steps);
    if (theirs) {
        double ms = theirs->ms[PHASE_REFACTOR];
        printf(" %9.2f %7.2f %8.1e %s", ms, ms / ours->refactor_ms, theirs->backward_error,
               theirs->by.setting);
    }
    putchar('\n');
    fflush(stdout);
}

/* Says whether Caracal solved it. */
static bool run_problem(const run *r, const char *name) {
    problem p = {.name = name};
    row ours;
    failure why;
    bool ok = load_given(r, &p, &why) && load_padded(&p, &why) && make_values(&p, &why) &&
              measure_caracal(r, &p, &ours, &why);
    if (!ok) {
        fprintf(stderr, "hard: %s: %s\n", name, why.text);
    } else if (r->with_cudss) {
        measurement theirs = measure_cudss(&p);
        print_row(&p, &ours, &theirs);
    } else {
        print_row(&p, &ours, NULL);
    }
    problem_free(&p);
    return ok && ours.status == CARACAL_OK && ours.error <= r->caracal.tolerance;
}

int main(int argc, char **argv) {
    static run r;
    failure why;
    if (argc > 1 && strcmp(argv[argc - 1], "--help") == 0) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    if (!parse_arguments(&r, argc, argv, &why) || !choose_solvers(&r, &why)) {
        fprintf(stderr, "hard: %s\n", why.text);
        return EXIT_USAGE;
    }
    /* cuDSS needs no warming, since only medians of its times are printed. */
    if (device_is_gpu() && !warm_up_pivoting(&r.caracal, &why)) {
        fprintf(stderr, "hard: Caracal failed to warm up: %s\n", why.text);
    }
    print_heading(&r);
    bool all_solved = true;
    for (const char *const *name = r.problem_count ? r.problems : default_problems; *name; name++) {
        all_solved &= run_problem(&r, *name);
    }
    peer_stop();
    return all_solved ? EXIT_SUCCESS : EXIT_FAILURE;
}
