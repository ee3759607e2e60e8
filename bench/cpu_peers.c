/* Times Caracal's CPU executor beside other solvers, in double precision. */
#define _POSIX_C_SOURCE 200809L

#include "cpu_peers.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../tools/matrix_facts.h"
#include "../tools/matrix_file.h"
#include "median.h"

static const char usage[] =
    "usage: cpu_peers [OPTIONS] PROBLEM...\n"
    "  PROBLEM      a generated problem (cd3d-30) or a matrix file\n"
    "  -s SOLVER    run only the solvers so named; may be repeated: caracal, umfpack, superlu,\n"
    "               superlu_symmetric, mumps, klu; for symmetric matrices cholmod, and pardiso\n"
    "               if MKL_LIBRARY is the path of libmkl_rt\n"
    "  -t THREADS   for Caracal (1); give the BLAS as many, by OPENBLAS_NUM_THREADS or the like\n"
    "  -l SECONDS   the most that a solver may take over a problem (60)\n"
    "  -c           measure processor time, for one thread on a busy machine\n"
    "Prints tab-separated medians in ms, then geometric means of Caracal's time over the others'.\n"
    "A 'step' is a refactorization and then a solve. The 'first' answer takes an analysis, a\n"
    "factorization and a solve, in a new process.\n"
    "'best' is the fastest of the others but KLU on each problem.\n";

/* A step repeats until it has this many samples, or has taken this long. */
enum { MOST_SAMPLES = 41, ENOUGH_MS = 50, EXIT_USAGE = 2 };
enum {
    CARACAL,
    UMFPACK,
    SUPERLU,
    SUPERLU_SYMMETRIC,
    MUMPS,
    KLU,
    CHOLMOD,
    PARDISO,
    PEERS,
    BEST = PEERS
};
enum { REFACTOR, SOLVE, STEP, FIRST, STEPS };

/* Lenient, because only Caracal and UMFPACK refine their answers. */
static const double tolerance = 1e-10;

typedef struct settings {
    unsigned chosen; /* a bit for each solver; 0 means all */
    int threads;
    int limit_seconds;
    timer timer;
    const char *program;
    int trial; /* 0, or what a parent asks of the chosen solver: 'A' for all times, 'F' for the
                  first */
} settings;

typedef struct result {
    char verdict[16];
    double backward_error;
    double ms[STEPS]; /* NaN unless the verdict is "ok" */
} result;

typedef struct geometric_mean {
    double log_sum;
    int count;
} geometric_mean;

static bool refactor_caracal(peer_job *job) {
    caracal_matrix a = matrix_view(job->a);
    caracal_dense values = caracal_columns(a.type, matrix_entries(job->a), 1, a.values);
    return caracal_factor_view(job->state, &values) == CARACAL_OK;
}

static bool start_caracal(peer_job *job) {
    caracal_matrix a = matrix_view(job->a);
    caracal_options options = caracal_defaults();
    options.backend = CARACAL_BACKEND_CPU;
    options.threads = job->threads;
    job->state = caracal_create(&options);
    return caracal_analyze(job->state, &a) == CARACAL_OK && refactor_caracal(job);
}

static bool solve_caracal(peer_job *job) {
    int type = matrix_view(job->a).type;
    caracal_dense b = caracal_columns(type, job->a->rows, 1, job->b);
    caracal_dense x = caracal_columns(type, job->a->rows, 1, job->x);
    return caracal_solve_view(job->state, CARACAL_PLAIN, &b, &x) == CARACAL_OK;
}

static const peer peer_caracal = {"caracal", start_caracal, refactor_caracal, solve_caracal};
static const peer *const peers[PEERS] = {&peer_caracal,           &peer_umfpack, &peer_superlu,
                                         &peer_superlu_symmetric, &peer_mumps,   &peer_klu,
                                         &peer_cholmod,           &peer_pardiso};

typedef struct step_call {
    peer_step step;
    peer_job *job;
} step_call;

static bool call_step(void *context) {
    const step_call *call = context;
    return call->step(call->job);
}

static double time_step(peer_step step, peer_job *job, const timer *t) {
    step_call call = {step, job};
    return median_ms(t, call_step, &call);
}

typedef struct peer_call {
    const peer *peer;
    peer_job *job;
} peer_call;

/* This may take longer than its parts, which keep more in the cache when they repeat alone. And
 * Caracal examines doubtful factors only in the first solve with them. */
static bool refactor_and_solve(void *context) {
    const peer_call *call = context;
    return call->peer->refactor(call->job) && call->peer->solve(call->job);
}

static result without_times(const char *verdict) {
    result r = {"", NAN, {NAN, NAN, NAN, NAN}};
    snprintf(r.verdict, sizeof r.verdict, "%s", verdict);
    return r;
}

static result time_first_answer(const peer *p, peer_job *job, const timer *t) {
    result r = without_times("ok");
    double start = t->now_ms();
    r.ms[FIRST] = p->start(job) && p->solve(job) ? t->now_ms() - start : NAN;
    return r;
}

/* The answer that is checked comes from the factors that were timed. */
static result check_and_time(const peer *p, peer_job *job, const timer *t) {
    peer_call call = {p, job};
    double first_ms = time_first_answer(p, job, t).ms[FIRST];
    double step_ms = isnan(first_ms) ? NAN : median_ms(t, refactor_and_solve, &call);
    double refactor_ms = isnan(step_ms) ? NAN : time_step(p->refactor, job, t);
    double solve_ms = isnan(refactor_ms) ? NAN : time_step(p->solve, job, t);
    if (isnan(solve_ms)) {
        return without_times("failed");
    }
    double error = matrix_backward_error(job->a, CARACAL_PLAIN, job->b, job->x);
    result r = without_times(error <= tolerance ? "ok" : "wrong");
    r.backward_error = error;
    if (error <= tolerance) {
        r.ms[REFACTOR] = refactor_ms;
        r.ms[SOLVE] = solve_ms;
        r.ms[STEP] = step_ms;
        r.ms[FIRST] = first_ms;
    }
    return r;
}

/* What a process that run_apart has started does. The result goes to its standard output. */
static bool answer_parent(peer_job *job, const settings *s) {
    int p = 0;
    while (p < PEERS - 1 && !(s->chosen >> p & 1)) {
        p++;
    }
    int channel = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO); /* keeps the solver's complaints out of the result */
    alarm(s->limit_seconds);
    result r = (s->trial == 'F' ? time_first_answer : check_and_time)(peers[p], job, &s->timer);
    return write(channel, &r, sizeof r) == sizeof r;
}

/* In a process of its own, a solver may exit or take too long without ending the run. It runs the
 * program anew, since Caracal trusts no pool of threads after a mere fork. */
static result run_apart(const char *trial, const peer *p, const char *problem, const settings *s) {
    char threads[16];
    char limit[16];
    snprintf(threads, sizeof threads, "-t%d", s->threads);
    snprintf(limit, sizeof limit, "-l%d", s->limit_seconds);
    const char *clock = s->timer.now_ms == processor_ms ? "-cs" : "-s";
    int channel[2];
    fflush(stdout);
    pid_t child = pipe(channel) == 0 ? fork() : -1;
    if (child < 0) {
        perror("cpu_peers: cannot start a process");
        exit(EXIT_FAILURE);
    }
    if (child == 0) {
        dup2(channel[1], STDOUT_FILENO);
        execlp(s->program, s->program, trial, threads, limit, clock, p->name, "--", problem,
               (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    result r;
    close(channel[1]);
    bool has_answered = read(channel[0], &r, sizeof r) == sizeof r;
    close(channel[0]);
    int status = 0;
    waitpid(child, &status, 0);
    bool was_stopped = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
    return has_answered ? r : without_times(was_stopped ? "over_limit" : "crashed");
}

/* A process has only one first answer, so the further samples take a process each. */
static result measure_peer(const peer *p, const char *problem, const settings *s) {
    result r = run_apart("-A", p, problem, s);
    double samples[MOST_SAMPLES] = {r.ms[FIRST]};
    int count = 1;
    for (double spent = samples[0]; count < MOST_SAMPLES && spent < 10 * ENOUGH_MS; count++) {
        samples[count] = run_apart("-F", p, problem, s).ms[FIRST];
        spent += samples[count];
    }
    r.ms[FIRST] = median_of(samples, count);
    return r;
}

static bool transpose(const matrix *a, matrix *transposed, failure *why) {
    triplets t = {.is_complex = a->is_complex};
    for (int i = 0; i < a->rows; i++) {
        for (int p = a->row_start[i]; p < a->row_start[i + 1]; p++) {
            const double *value = a->values + p * matrix_width(a);
            triplets_add_complex(&t, a->col[p], i, value[0], a->is_complex ? value[1] : 0);
        }
    }
    return triplets_to_matrix(&t, a->cols, a->rows, transposed, why);
}

static void run_peers(const char *problem, peer_job *job, const settings *s,
                      geometric_mean ratio[][STEPS]) {
    const char *name = strrchr(problem, '/') ? strrchr(problem, '/') + 1 : problem;
    result r[PEERS + 1];
    r[BEST] = without_times("");
    for (int p = 0; p < PEERS; p++) {
        r[p] = without_times("");
        int applies = (p < CHOLMOD || job->is_symmetric) && (p != PARDISO || getenv("MKL_LIBRARY"));
        if (!peers[p]->start || !applies || (s->chosen && !(s->chosen >> p & 1))) {
            continue;
        }
        r[p] = measure_peer(peers[p], problem, s);
        printf("%s\t%s\t%s\t%.4g\t%.4g\t%.4g\t%.4g\t%.1e\n", name, peers[p]->name, r[p].verdict,
               r[p].ms[REFACTOR], r[p].ms[SOLVE], r[p].ms[STEP], r[p].ms[FIRST],
               r[p].backward_error);
        for (int step = 0; step < STEPS && p != CARACAL && p != KLU; step++) {
            r[BEST].ms[step] = fmin(r[BEST].ms[step], r[p].ms[step]);
        }
    }
    for (int p = CARACAL + 1; p <= BEST; p++) {
        for (int step = 0; step < STEPS; step++) {
            double log_ratio = log(r[CARACAL].ms[step] / r[p].ms[step]);
            if (isfinite(log_ratio)) {
                ratio[p][step].log_sum += log_ratio;
                ratio[p][step].count++;
            }
        }
    }
}

static bool run_problem(const char *problem, const settings *s, geometric_mean ratio[][STEPS],
                        failure *why) {
    matrix a = {0};
    matrix by_columns = {0};
    bool ok = matrix_load(problem, &a, why) &&
              (a.rows == a.cols || failure_set(why, "the matrix is not square")) &&
              transpose(&a, &by_columns, why);
    if (ok) {
        double *b = matrix_known_rhs(&a, CARACAL_PLAIN);
        peer_job job = {&a,         &by_columns,
                        b,          calloc(a.rows, matrix_width(&a) * sizeof *b),
                        s->threads, matrix_facts_of(&a).symmetric,
                        NULL};
        ok = (b && job.x) || failure_set(why, "out of memory");
        if (ok && s->trial) {
            _exit(answer_parent(&job, s) ? EXIT_SUCCESS : EXIT_FAILURE);
        }
        if (ok) {
            run_peers(problem, &job, s, ratio);
        }
        free(b);
        free(job.x);
    }
    matrix_free(&a);
    matrix_free(&by_columns);
    return ok;
}

static void print_means(geometric_mean ratio[][STEPS]) {
    printf("\ncaracal_over\tproblems\trefactor\tsolve\tstep\tfirst\n");
    for (int p = CARACAL + 1; p <= BEST; p++) {
        const geometric_mean *mean = ratio[p];
        if (mean[REFACTOR].count > 0) {
            printf("%s\t%d", p == BEST ? "best" : peers[p]->name, mean[REFACTOR].count);
            for (int step = 0; step < STEPS; step++) {
                printf("\t%.2f", exp(mean[step].log_sum / mean[step].count));
            }
            printf("\n");
        }
    }
}

static bool choose_solver(settings *s, const char *name, failure *why) {
    for (int p = 0; p < PEERS; p++) {
        if (strcmp(name, peers[p]->name) == 0) {
            s->chosen |= 1U << p;
            return peers[p]->start ||
                   failure_set(why, "%s was not found when this was built", name);
        }
    }
    return failure_set(why, "no solver is named %s", name);
}

static bool read_count(const char *text, int *count, failure *why) {
    char *end = NULL;
    long value = strtol(text, &end, 10);
    *count = (int)value;
    return (!*end && value > 0 && value <= INT_MAX) ||
           failure_set(why, "%s is not a positive whole number", text);
}

static bool take_option(settings *s, int flag, failure *why) {
    switch (flag) {
    case 's':
        return choose_solver(s, optarg, why);
    case 't':
        return read_count(optarg, &s->threads, why);
    case 'l':
        return read_count(optarg, &s->limit_seconds, why);
    case 'c':
        s->timer.now_ms = processor_ms;
        return true;
    case 'A':
    case 'F':
        s->trial = flag;
        return true;
    default:
        return failure_set(why, "-%c is unknown, or lacks its value", optopt);
    }
}

int main(int argc, char **argv) {
    settings s = {0, 1, 60, {wall_ms, MOST_SAMPLES, ENOUGH_MS}, argv[0], 0};
    failure why;
    bool ok = true;
    for (int flag; ok && (flag = getopt(argc, argv, ":s:t:l:cAF")) != -1;) {
        ok = take_option(&s, flag, &why);
    }
    if (!ok || optind == argc) {
        fprintf(stderr, "cpu_peers: %s\n%s", ok ? "no problem is named" : why.text, usage);
        return EXIT_USAGE;
    }
    geometric_mean ratio[PEERS + 1][STEPS] = {0};
    if (!s.trial) {
        puts("problem\tsolver\tverdict\trefactor_ms\tsolve_ms\tstep_ms\tfirst_ms\tbackward_error");
    }
    for (int i = optind; i < argc; i++) {
        if (!run_problem(argv[i], &s, ratio, &why)) {
            fprintf(stderr, "cpu_peers: %s: %s\n", argv[i], why.text);
            ok = false;
        }
    }
    print_means(ratio);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
