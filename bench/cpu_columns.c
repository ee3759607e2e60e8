/* How the time of a solve on one CPU thread grows with its right-hand sides. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../tools/matrix_file.h"
#include "median.h"

static const char usage[] =
    "usage: cpu_columns PROBLEM...\n"
    "  PROBLEM  a generated problem (cd2d-200) or a matrix file\n"
    "Prints tab-separated rows, with the ms of a solve for each count of columns. Each is the\n"
    "least of several rounds' medians, in processor time.\n";

static const int counts[] = {1, 2, 3, 4, 5, 8, 9, 12, 13, 16, 17, 32, 33, 37, 64};

enum { COUNTS = sizeof counts / sizeof *counts, MOST_COLUMNS = 64, ROUNDS = 7 };

typedef struct solving {
    caracal_solver *solver;
    caracal_dense b;
    caracal_dense x;
} solving;

static bool solve(void *context) {
    solving *s = context;
    return caracal_solve_view(s->solver, CARACAL_PLAIN, &s->b, &s->x) == CARACAL_OK;
}

/* The counts take turns, so that a busy machine slows them alike. */
static bool report_counts(const char *name, solving *s) {
    const timer clock = {processor_ms, 21, 20};
    double least[COUNTS];
    for (int round = 0; round < ROUNDS; round++) {
        for (int k = 0; k < COUNTS; k++) {
            s->b.cols = counts[k];
            s->x.cols = counts[k];
            double ms = solve(s) ? median_ms(&clock, solve, s) : NAN;
            if (isnan(ms)) {
                return false;
            }
            least[k] = round == 0 ? ms : fmin(least[k], ms);
        }
    }
    printf("%s", name);
    for (int k = 0; k < COUNTS; k++) {
        printf("\t%.4g", least[k]);
    }
    printf("\n");
    return true;
}

static bool report_matrix(const char *name, const matrix *a, failure *why) {
    size_t reals = a->rows * matrix_width(a);
    double *one = matrix_known_rhs(a, CARACAL_PLAIN);
    double *b = calloc(reals * MOST_COLUMNS, sizeof *b);
    double *x = calloc(reals * MOST_COLUMNS, sizeof *x);
    bool ok = one && b && x;
    if (!ok) {
        failure_set(why, "out of memory");
    }
    for (int c = 0; ok && c < MOST_COLUMNS; c++) {
        memcpy(b + c * reals, one, reals * sizeof *b);
    }
    caracal_matrix view = matrix_view(a);
    caracal_dense values = caracal_columns(view.type, matrix_entries(a), 1, a->values);
    caracal_options options = caracal_defaults();
    options.backend = CARACAL_BACKEND_CPU;
    options.threads = 1;
    solving s = {caracal_create(&options), caracal_columns(view.type, a->rows, MOST_COLUMNS, b),
                 caracal_columns(view.type, a->rows, MOST_COLUMNS, x)};
    if (ok && !(caracal_analyze(s.solver, &view) == CARACAL_OK &&
                caracal_factor_view(s.solver, &values) == CARACAL_OK && report_counts(name, &s))) {
        ok = failure_set(why, "%s", caracal_message(s.solver));
    }
    caracal_destroy(s.solver);
    free(one);
    free(b);
    free(x);
    return ok;
}

int main(int argc, char **argv) {
    if (argc < 2 || argv[1][0] == '-') {
        fputs(usage, stderr);
        return 2;
    }
    printf("problem");
    for (int k = 0; k < COUNTS; k++) {
        printf("\t%d", counts[k]);
    }
    printf("\n");
    bool ok = true;
    for (int i = 1; i < argc; i++) {
        const char *name = strrchr(argv[i], '/') ? strrchr(argv[i], '/') + 1 : argv[i];
        matrix a = {0};
        failure why;
        if (!matrix_load(argv[i], &a, &why) || !report_matrix(name, &a, &why)) {
            fprintf(stderr, "cpu_columns: %s: %s\n", argv[i], why.text);
            ok = false;
        }
        matrix_free(&a);
    }
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
