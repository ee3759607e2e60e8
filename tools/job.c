#include "job.h"

#include <stdlib.h>
#include <string.h>

#include "matrix_file.h"
#include "output_file.h"
#include "paths.h"
#include "problems.h"

/* These three take the cause from j->why, and return false. */
static bool fail_input(job *j, const char *path) {
    j->status = caracal_status_name(CARACAL_INVALID_INPUT);
    j->culprit = strcmp(path, "-") == 0 ? "standard input" : path;
    return false;
}

static bool fail_output(job *j, const char *path) {
    j->status = "output_error";
    j->culprit = strcmp(path, "-") == 0 ? "standard output" : path;
    return false;
}

/* A trace that cannot be written has the status that the library gives it. */
static bool fail_trace(job *j) {
    j->status = caracal_status_name(CARACAL_INVALID_INPUT);
    j->culprit = j->args.trace;
    return false;
}

static bool fail_memory(job *j) {
    j->status = caracal_status_name(CARACAL_OUT_OF_MEMORY);
    return failure_set(&j->why, "out of memory");
}

static bool is_ok(const job *j) {
    return strcmp(j->status, caracal_status_name(CARACAL_OK)) == 0;
}

/* Notes how a call to the solver ended, but keeps a doubt about x over a later doubt about an
 * estimate. Returns whether there is anything to go on with. */
static bool reached(job *j, stage next, caracal_status status) {
    watcher_clear(&j->watcher);
    j->called_solver = true;
    bool doubts_solution = j->stage >= STAGE_SOLVED && !is_ok(j);
    if (status < 0 || (status > 0 && !doubts_solution)) {
        j->status = caracal_status_name(status);
        j->culprit = j->args.matrix;
        failure_set(&j->why, "%s", caracal_message(j->solver));
    }
    if (status >= 0) {
        j->stage = next;
    }
    return status >= 0;
}

static int operation(const job *j) {
    return j->args.transpose ? CARACAL_TRANSPOSE : CARACAL_PLAIN;
}

/* ---- Input ---- */

static bool read_matrix(job *j) {
    if (!matrix_load(j->args.matrix, &j->a, &j->why)) {
        return fail_input(j, j->args.matrix);
    }
    j->stage = STAGE_READ;
    if (j->args.command != COMMAND_INFO && j->a.rows != j->a.cols) {
        failure_set(&j->why, "the matrix is %d x %d, but LU needs a square one", j->a.rows,
                    j->a.cols);
        return fail_input(j, j->args.matrix);
    }
    return true;
}

static bool check_rhs_shape(job *j, const matrix *b) {
    if (b->rows != j->a.rows || b->cols == 0) {
        return failure_set(&j->why, "the right-hand side is %d x %d, but needs columns of %d rows",
                           b->rows, b->cols, j->a.rows);
    }
    return true;
}

static bool make_matrix_complex(job *j) {
    size_t entries = (size_t)matrix_entries(&j->a);
    double *values = calloc(entries + 1, 2 * sizeof *values);
    if (!values) {
        return fail_memory(j);
    }
    for (size_t e = 0; e < entries; e++) {
        values[2 * e] = j->a.values[e];
    }
    free(j->a.values);
    j->a.values = values;
    j->a.is_complex = true;
    return true;
}

/* If either A or b is complex, both become so. */
static bool read_rhs(job *j) {
    matrix b;
    bool ok = matrix_file_read(j->args.rhs, &b, &j->why) && check_rhs_shape(j, &b) &&
              dense_from_matrix(&b, j->a.is_complex, &j->x, &j->why);
    matrix_free(&b);
    if (!ok) {
        return fail_input(j, j->args.rhs);
    }
    return j->x.is_complex == j->a.is_complex || make_matrix_complex(j);
}

static bool make_rhs(job *j) {
    j->x = (dense){.rows = j->a.rows,
                   .cols = 1,
                   .values = matrix_known_rhs(&j->a, operation(j)),
                   .is_complex = j->a.is_complex};
    return j->x.values || fail_memory(j);
}

/* ---- The solver ---- */

static void shift_indices(matrix *a, int by) {
    int entries = a->row_start[a->rows] - a->row_start[0];
    for (int e = 0; e < entries; e++) {
        a->col[e] += by;
    }
    for (int i = 0; i <= a->rows; i++) {
        a->row_start[i] += by;
    }
}

/* The solver numbers the rows in its messages as the view does, and files count from 1. */
static bool analyze(job *j) {
    caracal_matrix view = matrix_view(&j->a);
    view.base = 1;
    view.memory = CARACAL_MEMORY_HOST;
    shift_indices(&j->a, 1);
    caracal_status status = caracal_analyze(j->solver, &view);
    shift_indices(&j->a, -1);
    return reached(j, STAGE_ANALYZED, status);
}

static bool factor(job *j) {
    dense values = {matrix_entries(&j->a), 1, j->a.values, j->a.is_complex};
    caracal_dense view = dense_view(&values);
    return reached(j, STAGE_FACTORED, caracal_factor_view(j->solver, &view));
}

static bool solve(job *j) {
    caracal_dense view = dense_view(&j->x);
    return reached(j, STAGE_SOLVED, caracal_solve_view(j->solver, operation(j), &view, &view));
}

static bool inspect(job *j) {
    const arguments *args = &j->args;
    caracal_solver *s = j->solver;
    return (!args->growth || reached(j, STAGE_SOLVED, caracal_pivot_growth(s, &j->growth))) &&
           (!args->condition || reached(j, STAGE_SOLVED, caracal_condition(s, &j->condition))) &&
           reached(j, STAGE_INSPECTED,
                   args->determinant
                       ? caracal_determinant(s, j->determinant_sign, &j->log_determinant)
                       : CARACAL_OK);
}

/* ---- Output ---- */

/* A doubtful solution says so in a comment, and never takes the place of an earlier one.
 * Returns false only for an error of output. */
static bool write_solution(job *j) {
    if (!is_ok(j) && output_replaces_file(j->args.out)) {
        return true;
    }
    output_file out;
    if (!output_open(&out, j->args.out, &j->why)) {
        return fail_output(j, j->args.out);
    }
    dense_write(out.stream, &j->x, is_ok(j) ? NULL : j->status);
    j->wrote_solution = output_finish(&out, &j->why);
    return j->wrote_solution || fail_output(j, j->args.out);
}

static bool set_trace(job *j, const char *path) {
    return caracal_set(j->solver, "trace", path) == CARACAL_OK || fail_memory(j);
}

/* The library writes a trace by name, so it gets the temporary file's. A singular matrix has a
 * trace too. The library reports one that it could not complete as invalid input. */
static bool factor_with_trace(job *j) {
    const char *path = j->args.trace;
    if (output_is_direct(path)) {
        return set_trace(j, path_is_stdout(path) ? "/dev/stdout" : path) && factor(j);
    }
    output_file out;
    if (!output_open(&out, path, &j->why)) {
        return fail_trace(j);
    }
    bool is_factored = set_trace(j, out.temporary) && factor(j) && set_trace(j, "");
    if (output_is_empty(&out) ||
        strcmp(j->status, caracal_status_name(CARACAL_INVALID_INPUT)) == 0) {
        output_discard(&out);
        return is_factored;
    }
    return output_finish(&out, &j->why) ? is_factored : fail_trace(j);
}

/* What the input is called that this output would write over, or NULL. */
static const char *input_under(const arguments *args, const char *output) {
    if (!problem_exists(args->matrix) && path_overwrites(output, args->matrix)) {
        return "the matrix";
    }
    return args->rhs && path_overwrites(output, args->rhs) ? "the right-hand side" : NULL;
}

static bool check_spares_inputs(job *j, const char *output, const char *what) {
    const char *input = output ? input_under(&j->args, output) : NULL;
    if (input) {
        failure_set(&j->why, "%s would overwrite %s, which is read from the same file", what,
                    input);
        return fail_output(j, output);
    }
    return true;
}

static bool check_outputs_are_apart(job *j) {
    const arguments *args = &j->args;
    if (args->out && args->trace && path_outputs_collide(args->out, args->trace)) {
        failure_set(&j->why, "--out and --trace name the same file");
        return fail_output(j, args->out);
    }
    return check_spares_inputs(j, args->out, "--out") &&
           check_spares_inputs(j, args->trace, "--trace") &&
           check_spares_inputs(j, "-", "the report");
}

static bool check_outputs_are_writable(job *j) {
    const arguments *args = &j->args;
    if (args->out && !output_check(args->out, &j->why)) {
        return fail_output(j, args->out);
    }
    return !args->trace || output_check(args->trace, &j->why) || fail_trace(j);
}

FILE *job_report_stream(const job *j) {
    const arguments *args = &j->args;
    bool is_taken = (args->out && path_is_stdout(args->out)) ||
                    (args->trace && path_is_stdout(args->trace)) || input_under(args, "-");
    return is_taken ? stderr : stdout;
}

/* ---- The commands ---- */

static bool run_solve(job *j) {
    const arguments *args = &j->args;
    return check_outputs_are_writable(j) && read_matrix(j) &&
           (args->rhs ? read_rhs(j) : make_rhs(j)) && analyze(j) &&
           (args->trace ? factor_with_trace(j) : factor(j)) && solve(j) &&
           (!args->out || write_solution(j)) && inspect(j);
}

bool job_run(job *j) {
    j->status = caracal_status_name(CARACAL_OK);
    j->watcher.shows_log = j->args.verbose;
    if (!check_outputs_are_apart(j)) {
        return false;
    }
    switch (j->args.command) {
    case COMMAND_SOLVE:
        return run_solve(j) && is_ok(j);
    case COMMAND_ANALYZE:
        return read_matrix(j) && analyze(j) && is_ok(j);
    default:
        return read_matrix(j);
    }
}

void job_free(job *j) {
    caracal_destroy(j->solver);
    matrix_free(&j->a);
    dense_free(&j->x);
}
