/* Matrices from applications, with default options: success must be true, and common.
 * CARACAL_MATRICES names a folder with INDEX.tsv and a NAME.mtx for each of its rows. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../tools/matrix_file.h"
#include "backends.h"
#include "table.h"

/* A matrix that is left out counts as unsolved, and so does one that is flagged as nearly singular.
 */
enum { MOST_UNSOLVED = 4 };

/* Beyond this many entries in L, the CPU takes minutes. */
static const double slow_fill = 5e7;

typedef struct tally {
    int regular;
    int absent;
    int solved[2]; /* plain and transposed */
} tally;

static bool is_too_slow(const table *index) {
    return !on_gpu() && !getenv("CARACAL_SLOW_TESTS") &&
           strtod(table_cell(index, "nnzL_metis"), NULL) > slow_fill;
}

static void solve_both_ways(const char *name, const matrix *a, bool is_singular, tally *count) {
    caracal_options options = backend_options();
    caracal_solver *s = caracal_create(&options);
    caracal_matrix A = matrix_view(a);
    caracal_status factored = analyze_and_factor(s, &A, matrix_entries(a));
    caracal_status status[2] = {factored, factored};
    double error[2] = {NAN, NAN};
    printf("  %-20s", name);
    for (int op = CARACAL_PLAIN; op <= CARACAL_TRANSPOSE; op++) {
        if (factored >= 0) {
            status[op] = solve_known(s, a, op, &error[op]);
        }
        printf(" %-21s %7.1e %5d", caracal_status_name(status[op]), error[op],
               (int)caracal_get_int(s, "refinement_steps"));
    }
    printf(" %8d\n", (int)caracal_get_int(s, "replaced_pivots"));
    for (int op = CARACAL_PLAIN; op <= CARACAL_TRANSPOSE; op++) {
        if (status[op] == CARACAL_OK) {
            count->solved[op] += CHECK(!is_singular && error[op] <= 1e-14);
        } else {
            CHECK(status[op] > 0 || status[op] == CARACAL_STRUCTURALLY_SINGULAR ||
                  is_status(s, status[op], CARACAL_SINGULAR));
        }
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
    bool is_singular = strcmp(table_cell(index, "umfpack_backward_error"), "singular") == 0;
    matrix a;
    failure why;
    if (!exists(path)) {
        count->absent++;
        return;
    }
    count->regular += !is_singular;
    if (is_too_slow(index)) {
        printf("  %-20s left out; set CARACAL_SLOW_TESTS\n", name);
    } else if (CHECK(matrix_file_read(path, &a, &why))) {
        CHECK(matrix_entries(&a) == strtol(table_cell(index, "nnz"), NULL, 10));
        solve_both_ways(name, &a, is_singular, count);
        matrix_free(&a);
    } else {
        printf("  %s: %s\n", path, why.text);
    }
}

static void real_matrices_solve_or_say_why_not(caracal_solver *unused) {
    (void)unused;
    table index;
    tally count = {0};
    if (!table_open(&index, "INDEX.tsv")) {
        check_skip("no CARACAL_MATRICES");
        return;
    }
    printf("  %-20s %-21s %7s %5s %-21s %7s %5s %8s\n", "matrix", "A", "error", "steps",
           "transpose", "error", "steps", "replaced");
    while (table_next(&index)) {
        try_matrix(&index, &count);
    }
    printf("  solved %d of %d, and %d transposed; %d files absent\n", count.solved[CARACAL_PLAIN],
           count.regular, count.solved[CARACAL_TRANSPOSE], count.absent);
    CHECK(count.regular > 0);
    CHECK(count.solved[CARACAL_PLAIN] >= count.regular - MOST_UNSOLVED);
    CHECK(count.solved[CARACAL_TRANSPOSE] >= count.regular - MOST_UNSOLVED);
}

/* An argument, cpu or gpu, runs that backend alone. */
int main(int argc, char **argv) {
    for (int backend = CARACAL_BACKEND_CPU; backend <= CARACAL_BACKEND_GPU; backend++) {
        if (argc < 2 || strcmp(argv[1], backend == CARACAL_BACKEND_GPU ? "gpu" : "cpu") == 0) {
            run_on_backend(backend, real_matrices_solve_or_say_why_not,
                           "real_matrices_solve_or_say_why_not");
        }
    }
    return check_exit_code();
}
