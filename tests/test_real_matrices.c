/* Matrices from applications, in double and in mixed precision: success must be true, and common.
 * CARACAL_MATRICES names a folder with INDEX.tsv and a NAME.mtx for each of its rows. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../tools/matrix_file.h"
#include "ledger.h"
#include "symmetric_cases.h"
#include "table.h"

/* With a reciprocal condition number below this, a matrix may come back flagged. */
static const double flagged_rcond = 1e-16;

/* Beyond this many entries in L, the CPU takes minutes. */
static const double slow_fill = 5e7;

typedef struct tally {
    int precision;
    int regular;
    int absent;
    int solved[2]; /* plain and transposed */
    int pivoted[2];
    int stayed_mixed[2];
} tally;

static bool is_too_slow(const table *index) {
    return !on_gpu() && !getenv("CARACAL_SLOW_TESTS") &&
           strtod(table_cell(index, "nnzL_metis"), NULL) > slow_fill;
}

static bool is_singular(const table *index) {
    return strcmp(table_cell(index, "umfpack_backward_error"), "singular") == 0;
}

/* Whatever the first solve had to mend, the next takes at most three sweeps and no memory. */
static bool later_solves_are_quick(caracal_solver *s, const ledger *book, const matrix *a, int op) {
    long requests = book->requests;
    return solves(s, a, op) && book->requests == requests &&
           (crl_is_mixed(&s->factors) || caracal_get_int(s, "refinement_steps") <= 2);
}

/* A matrix that is singular to working precision may be refused, and its next solve is as quick. */
static bool stops_climbing(caracal_solver *s, const ledger *book, const matrix *a, int op) {
    double error = NAN;
    long requests = book->requests;
    caracal_status status = solve_known(s, a, op, &error);
    printf("  %-23s %-21s %7.1e in %d sweeps, with %ld allocations\n", "and again",
           caracal_status_name(status), error, (int)caracal_get_int(s, "refinement_steps") + 1,
           book->requests - requests);
    return (status != CARACAL_OK || error <= 1e-14) && book->requests == requests &&
           (crl_is_mixed(&s->factors) || caracal_get_int(s, "refinement_steps") <= 2);
}

/* Each way gets a solver of its own, so that it profits by no climb of the other's. */
static void solve_one_way(const table *index, const matrix *a, int op, tally *count) {
    caracal_options options = backend_options();
    options.precision = count->precision;
    /* With a device named, the CPU simulates one, and rounds as a GPU does. */
    options.device_count = count->precision == CARACAL_PRECISION_MIXED;
    ledger book = {0};
    keep_ledger(&book, &options);
    caracal_solver *s = caracal_create(&options);
    caracal_matrix A = matrix_view(a);
    double error = NAN;
    caracal_status status = analyze_and_factor(s, &A, matrix_entries(a));
    status = status < 0 ? status : solve_known(s, a, op, &error);
    const char *steps = caracal_get_text(s, "ladder_steps");
    printf("  %-20s %-2s %-21s %7.1e %8d %s\n", table_cell(index, "name"), op ? "A'" : "A",
           caracal_status_name(status), error, (int)caracal_get_int(s, "delayed_pivots"), steps);
    count->pivoted[op] += took(s, "repivot");
    count->stayed_mixed[op] += status == CARACAL_OK && crl_is_mixed(&s->factors);
    if (is_singular(index)) {
        CHECK(status == CARACAL_STRUCTURALLY_SINGULAR || is_status(s, status, CARACAL_SINGULAR));
        CHECK(message_names(s, caracal_get_int(s, "failed_index")));
    } else if (status == CARACAL_OK && !took(s, "pin")) {
        count->solved[op] += CHECK(error <= 1e-14 && !took(s, "gmres"));
        CHECK(later_solves_are_quick(s, &book, a, op));
    } else {
        count->solved[op] += status == CARACAL_OK && CHECK(error <= 1e-14);
        CHECK(status >= 0 && strtod(table_cell(index, "umfpack_rcond"), NULL) < flagged_rcond);
        CHECK(stops_climbing(s, &book, a, op));
    }
    caracal_destroy(s);
}

static bool exists(const char *path) {
    FILE *stream = fopen(path, "r");
    return stream && fclose(stream) == 0;
}

static void try_matrix(const table *index, tally *count) {
    const char *name = table_cell(index, "name");
    const char *path = matrices_path("", name, ".mtx");
    matrix a;
    failure why;
    if (!exists(path)) {
        count->absent++;
        return;
    }
    count->regular += !is_singular(index);
    if (is_too_slow(index)) {
        printf("  %-20s left out; set CARACAL_SLOW_TESTS\n", name);
    } else if (CHECK(matrix_file_read(path, &a, &why))) {
        CHECK(matrix_entries(&a) == strtol(table_cell(index, "nnz"), NULL, 10));
        solve_one_way(index, &a, CARACAL_PLAIN, count);
        solve_one_way(index, &a, CARACAL_TRANSPOSE, count);
        matrix_free(&a);
    } else {
        printf("  %s: %s\n", path, why.text);
    }
}

static void try_all_matrices(int precision) {
    table index;
    tally count = {.precision = precision};
    if (!table_open(&index, "INDEX.tsv")) {
        check_skip("no CARACAL_MATRICES");
        return;
    }
    printf("  %-23s %-21s %7s %8s %s\n", "matrix", "status", "error", "delayed", "ladder");
    while (table_next(&index)) {
        try_matrix(&index, &count);
    }
    printf("  solved %d of %d, and %d transposed; %d files absent\n", count.solved[CARACAL_PLAIN],
           count.regular, count.solved[CARACAL_TRANSPOSE], count.absent);
    CHECK(count.regular > 0);
    printf("  %d needed a search for pivots, and %d transposed\n", count.pivoted[CARACAL_PLAIN],
           count.pivoted[CARACAL_TRANSPOSE]);
    if (precision == CARACAL_PRECISION_MIXED) {
        printf("  %d needed no double factors, and %d transposed\n",
               count.stayed_mixed[CARACAL_PLAIN], count.stayed_mixed[CARACAL_TRANSPOSE]);
        CHECK(2 * count.stayed_mixed[CARACAL_PLAIN] >= count.regular);
    }
}

static void real_matrices_solve_or_say_why_not(caracal_solver *unused) {
    (void)unused;
    try_all_matrices(CARACAL_PRECISION_DOUBLE);
}

static void real_matrices_solve_in_mixed_precision(caracal_solver *unused) {
    (void)unused;
    try_all_matrices(CARACAL_PRECISION_MIXED);
}

/* A row of INERTIA.tsv names a file in the folder, or a generated problem. */
static void the_inertia_is_that_of_the_table(caracal_solver *s) {
    table known;
    if (!table_open(&known, "INERTIA.tsv")) {
        check_skip("no INERTIA.tsv in CARACAL_MATRICES");
        return;
    }
    while (table_next(&known)) {
        const char *name = table_cell(&known, "name");
        const char *path = matrices_path("", name, ".mtx");
        matrix a;
        failure why;
        if (!matrix_load(exists(path) ? path : name, &a, &why)) {
            printf("  %s is absent\n", name);
            continue;
        }
        int64_t negative = strtol(table_cell(&known, "negative"), NULL, 10);
        if (!CHECK(factors(s, &a) && has_inertia(s, negative, 0))) {
            printf("  in %s\n", name);
        }
        matrix_free(&a);
    }
}

/* This matrix needs pivots whose plan may be larger than the first one. */
static void a_trial_that_does_not_fit_is_passed_over(caracal_solver *s) {
    matrix a;
    failure why;
    if (!getenv("CARACAL_MATRICES") ||
        !matrix_file_read(matrices_path("", "e05r0000", ".mtx"), &a, &why)) {
        check_skip("no e05r0000 in CARACAL_MATRICES");
        return;
    }
    caracal_matrix A = matrix_view(&a);
    caracal_set(s, "devices", "0,0");
    s->context.options.memory_limit = 1;
    CHECK(is_status(s, caracal_analyze(s, &A), CARACAL_OUT_OF_MEMORY));
    s->context.options.memory_limit = caracal_get_int(s, "least_memory_limit");
    const char *advice = "need a memory_limit of ";
    double error = 0;
    if (CHECK(factors(s, &a)) && solve_known(s, &a, CARACAL_PLAIN, &error) != CARACAL_OK) {
        const char *found = strstr(caracal_message(s), advice);
        s->context.options.memory_limit = found ? strtoll(found + strlen(advice), NULL, 10) : 1;
    }
    CHECK(factors(s, &a) && solves(s, &a, CARACAL_PLAIN));
    matrix_free(&a);
}

/* An argument, cpu or gpu, runs the whole list on that backend alone. */
int main(int argc, char **argv) {
    for (int backend = CARACAL_BACKEND_CPU; backend <= CARACAL_BACKEND_GPU; backend++) {
        if (argc < 2 || strcmp(argv[1], backend == CARACAL_BACKEND_GPU ? "gpu" : "cpu") == 0) {
            run_on_backend(backend, real_matrices_solve_or_say_why_not,
                           "real_matrices_solve_or_say_why_not");
            run_on_backend(backend, real_matrices_solve_in_mixed_precision,
                           "real_matrices_solve_in_mixed_precision");
            run_on_backend(backend, the_inertia_is_that_of_the_table,
                           "the_inertia_is_that_of_the_table");
        }
    }
    RUN_ON_BACKENDS(a_trial_that_does_not_fit_is_passed_over);
    return check_exit_code();
}
