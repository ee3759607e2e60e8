/* Times Caracal beside cuDSS in one run, in double precision with the data on the device. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "../tools/matrix_facts.h"
#include "contenders.h"
#include "tables.h"

static const char usage[] =
    "usage: suite [OPTIONS] [PROBLEM...]\n"
    "  PROBLEM   a generated problem (cd3d-60), a matrix file, either with a shift of its\n"
    "            diagonal (cd3d-60+0.1i), or 'suite' for the thirteen that run by default\n"
    "  --solver caracal|cudss|both   by default Caracal, and cuDSS where it can run\n"
    "  --set NAME=VALUE              an option for Caracal; may be repeated\n"
    "  --out FILE.tsv                also write the rows there, for bench/report.py\n"
    "The exit status is 1 if Caracal failed on a problem or gave a wrong answer.\n";

enum { EXIT_USAGE = 2, MOST_PROBLEMS = 512 };

/* cuDSS runs the generated problems unrefined, which is its fastest, and then keeps as few as
 * eight digits on the circuits. On files it must come close to Caracal's accuracy. */
static const double unrefined_tolerance = 1e-6;
static const double file_tolerance = 1e-12;

typedef struct run {
    const char *problems[MOST_PROBLEMS];
    int problem_count;
    const char *solver; /* as asked for; NULL by default */
    const char *out_path;
    option_list options;
    bool with_caracal;
    bool with_cudss;
    bool is_warm[2]; /* for real and for complex values */
    FILE *out;
    comparison rows[MOST_PROBLEMS];
    int row_count;
} run;

static bool add_problem(run *r, const char *problem, failure *why) {
    if (r->problem_count == MOST_PROBLEMS) {
        return failure_set(why, "at most %d problems in one run", MOST_PROBLEMS);
    }
    r->problems[r->problem_count++] = problem;
    return true;
}

static bool add_suite(run *r, failure *why) {
    bool ok = true;
    for (const char *const *problem = workload_suite; ok && *problem; problem++) {
        ok = add_problem(r, *problem, why);
    }
    return ok;
}

static bool take_option(run *r, const char *flag, const char *value, failure *why) {
    if (!value) {
        return failure_set(why, "%s needs a value", flag);
    }
    if (strcmp(flag, "--set") == 0) {
        return option_list_add(&r->options, value, why);
    }
    if (strcmp(flag, "--solver") == 0) {
        r->solver = value;
    } else if (strcmp(flag, "--out") == 0) {
        r->out_path = value;
    } else {
        return failure_set(why, "unknown option %s; try --help", flag);
    }
    return true;
}

static bool parse_arguments(run *r, int argc, char **argv, failure *why) {
    bool ok = true;
    for (int i = 1; ok && i < argc; i++) {
        if (strncmp(argv[i], "--", 2) == 0) {
            ok = take_option(r, argv[i], argv[i + 1], why);
            i++;
        } else if (strcmp(argv[i], "suite") == 0) {
            ok = add_suite(r, why);
        } else {
            ok = add_problem(r, argv[i], why);
        }
    }
    return ok && (r->problem_count > 0 || add_suite(r, why));
}

static bool choose_solvers(run *r, failure *why) {
    bool both = !r->solver || strcmp(r->solver, "both") == 0;
    r->with_caracal = both || strcmp(r->solver, "caracal") == 0;
    r->with_cudss = both || strcmp(r->solver, "cudss") == 0;
    if (!r->with_caracal && !r->with_cudss) {
        return failure_set(why, "--solver takes caracal, cudss or both, not '%s'", r->solver);
    }
    failure cause;
    if (r->with_cudss && !peer_start(&cause)) {
        if (r->solver) {
            return failure_set(why, "cuDSS cannot run: %s", cause.text);
        }
        printf("Without cuDSS: %s.\n", cause.text);
        r->with_cudss = false;
    }
    return true;
}

static bool open_output(run *r, failure *why) {
    if (r->out_path) {
        r->out = fopen(r->out_path, "w");
        if (!r->out) {
            return failure_set(why, "%s: %s", r->out_path, strerror(errno));
        }
        write_tsv_heading(r->out);
    }
    return true;
}

static void warm_contender(contender c, bool is_complex) {
    failure why;
    if (!warm_up(&c, is_complex, &why)) {
        fprintf(stderr, "suite: %s failed to warm up: %s\n", c.name, why.text);
    }
}

static void warm_solvers(run *r, bool is_complex) {
    if (r->is_warm[is_complex]) {
        return;
    }
    r->is_warm[is_complex] = true;
    if (r->with_caracal) {
        warm_contender(contender_caracal(&r->options), is_complex);
    }
    if (r->with_cudss) {
        warm_contender(contender_cudss(PEER_NO_MATCHING, file_tolerance), is_complex);
        warm_contender(contender_cudss(PEER_REFINED, file_tolerance), is_complex);
        warm_contender(
            contender_cudss(is_complex ? PEER_LDL_NO_MATCHING : PEER_CHOLESKY, file_tolerance),
            is_complex);
    }
}

/* Of the unsymmetric generated problems only the circuits need a matching. */
static measurement measure_cudss(const workload *w) {
    if (w->is_generated && !matrix_facts_of(&w->a).symmetric) {
        bool is_circuit = strncmp(w->name, "circuit", strlen("circuit")) == 0;
        contender c =
            contender_cudss(is_circuit ? PEER_MATCHING : PEER_NO_MATCHING, unrefined_tolerance);
        return measure(&c, w);
    }
    return measure_cudss_at_its_best(w, w->is_generated ? unrefined_tolerance : file_tolerance);
}

static void record(const run *r, const measurement *m) {
    print_row(m);
    if (r->out) {
        write_tsv_row(r->out, m);
    }
}

/* Says whether the problem loaded, and Caracal solved it if asked to. */
static bool run_problem(run *r, const char *problem) {
    workload w;
    failure why;
    if (!workload_load(problem, &w, &why)) {
        fprintf(stderr, "suite: %s: %s\n", problem, why.text);
        return false;
    }
    warm_solvers(r, w.a.is_complex);
    comparison *row = &r->rows[r->row_count++];
    if (r->with_caracal) {
        contender caracal = contender_caracal(&r->options);
        row->ours = measure(&caracal, &w);
        record(r, &row->ours);
    }
    if (r->with_cudss) {
        row->theirs = measure_cudss(&w);
        record(r, &row->theirs);
    }
    workload_free(&w);
    return !r->with_caracal || row->ours.verdict == VERDICT_OK;
}

int main(int argc, char **argv) {
    static run r;
    failure why;
    if (argc > 1 && strcmp(argv[argc - 1], "--help") == 0) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    if (!parse_arguments(&r, argc, argv, &why) || !choose_solvers(&r, &why) ||
        !open_output(&r, &why)) {
        fprintf(stderr, "suite: %s\n", why.text);
        return EXIT_USAGE;
    }

    print_heading();
    bool all_solved = true;
    for (int i = 0; i < r.problem_count; i++) {
        all_solved &= run_problem(&r, r.problems[i]);
    }
    if (r.with_caracal && r.with_cudss && r.row_count > 0) {
        print_ratios(r.rows, r.row_count);
    }
    peer_stop();
    if (r.out && fclose(r.out) != 0) {
        fprintf(stderr, "suite: %s: %s\n", r.out_path, strerror(errno));
        return EXIT_FAILURE;
    }
    return all_solved ? EXIT_SUCCESS : EXIT_FAILURE;
}
