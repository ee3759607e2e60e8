/* Where the GPU overtakes the CPU, for a caller whose arrays are on the host. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "../src/base/threads.h"
#include "../tools/matrix_file.h"
#include "median.h"
#include "problem_table.h"

static const char usage[] =
    "usage: crossover PROBLEM...\n"
    "  PROBLEM  a generated problem (cd2d-50) or a matrix file, of real values\n"
    "Prints tab-separated rows: the backend that `auto` takes, and for each backend the median ms\n"
    "to the first answer, with CUDA started, and to a later one from new values.\n";

static const char heading[] =
    "problem\tn\tnnz\tlu_entries\tauto\tcpu_first_ms\tcpu_later_ms\tgpu_first_ms\tgpu_later_ms";

static const timer first_timer = {crl_now_ms, 3, 20};
static const timer later_timer = {crl_now_ms, 41, 10};

typedef struct session {
    caracal_matrix a;
    caracal_options options;
    caracal_solver *solver;
    double *b;
    double *x;
} session;

static bool answer_again(void *context) {
    const session *s = context;
    return caracal_factor(s->solver, s->a.values) == CARACAL_OK &&
           caracal_solve(s->solver, s->b, s->x) == CARACAL_OK;
}

static bool answer_first(void *context) {
    session *s = context;
    caracal_destroy(s->solver);
    s->solver = caracal_create(&s->options);
    return caracal_analyze(s->solver, &s->a) == CARACAL_OK && answer_again(s);
}

static bool print_times(session *s, int backend) {
    s->options.backend = backend;
    double first_ms = answer_first(s) ? median_ms(&first_timer, answer_first, s) : NAN;
    double later_ms = isnan(first_ms) ? NAN : median_ms(&later_timer, answer_again, s);
    printf("\t%.3f\t%.3f", first_ms, later_ms);
    return !isnan(first_ms + later_ms);
}

static bool report(const char *problem, failure *why) {
    matrix a;
    if (!matrix_load(problem, &a, why)) {
        return false;
    }
    session s = {matrix_view(&a), caracal_defaults(), NULL, NULL, NULL};
    bool ok = (a.rows == a.cols && !a.is_complex) || failure_set(why, "not square and real");
    if (ok) {
        s.b = matrix_known_rhs(&a, CARACAL_PLAIN);
        s.x = calloc(a.rows, sizeof *s.x);
        ok = answer_first(&s) || failure_set(why, "%s", caracal_message(s.solver));
    }
    if (ok) {
        printf("%s\t%d\t%d\t%lld\t%s", strrchr(problem, '/') ? strrchr(problem, '/') + 1 : problem,
               a.rows, matrix_entries(&a), (long long)caracal_get_int(s.solver, "lu_entries"),
               caracal_get_text(s.solver, "backend"));
        ok = (print_times(&s, CARACAL_BACKEND_CPU) && print_times(&s, CARACAL_BACKEND_GPU)) ||
             failure_set(why, "%s", caracal_message(s.solver));
        printf("\n");
    }
    caracal_destroy(s.solver);
    free(s.b);
    free(s.x);
    matrix_free(&a);
    return ok;
}

int main(int argc, char **argv) {
    const problem_table table = {"crossover", usage, heading, report};
    return problem_table_run(&table, argc, argv);
}
