#include "report.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "json.h"
#include "matrix_facts.h"

static const char *value_type(const job *j) {
    return j->a.is_complex ? "complex" : "real";
}

static bool knows_solution(const job *j) {
    return j->stage >= STAGE_SOLVED && !j->args.rhs;
}

/* The largest difference between x and the solution that b was made from. */
static double forward_error(const job *j) {
    const double *x = j->x.values;
    double worst = 0;
    for (int i = 0; i < j->x.rows; i++, x += matrix_width(&j->a)) {
        double error = hypot(x[0] - matrix_known_solution(i), j->x.is_complex ? x[1] : 0);
        if (isnan(error) || error > worst) {
            worst = error;
        }
    }
    return worst;
}

/* ---- For a person ---- */

/* Returned by value, so that one printf can take several. */
typedef struct phrase {
    char text[48];
} phrase;

/* 1234567 as "1,234,567". */
static phrase grouped(int64_t number) {
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, number);
    phrase result = {""};
    char *out = result.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0) {
            *out++ = ',';
        }
        *out++ = digits[i];
    }
    return result;
}

/* Three digits and a metric prefix: 1.23e9 as "1.23 G", for the unit to follow. */
static phrase scaled(double amount) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    size_t step = 0;
    while (amount >= 999.5 && step + 1 < sizeof prefixes / sizeof *prefixes) {
        amount /= 1000;
        step++;
    }
    phrase result;
    snprintf(result.text, sizeof result.text, "%.3g %s", amount, prefixes[step]);
    return result;
}

static phrase counted(int64_t count, const char *noun) {
    phrase result;
    snprintf(result.text, sizeof result.text, "%.26s %s%s", grouped(count).text, noun,
             count == 1 ? "" : "s");
    return result;
}

static void print_facts(FILE *stream, const matrix *a) {
    matrix_facts facts = matrix_facts_of(a);
    fprintf(stream, "symmetry  %s; %.1f%% of the entries off the diagonal have a mirror\n",
            facts.symmetric ? "symmetric" : "unsymmetric", 100 * facts.pattern_symmetry);
    fprintf(stream, "zeros     %s on the diagonal, %s stored\n", grouped(facts.zero_diagonals).text,
            grouped(facts.stored_zeros).text);
    fprintf(stream, "rows      %s empty, the longest has %s\n", grouped(facts.empty_rows).text,
            grouped(facts.longest_row).text);
    fprintf(stream, "abs sum   %.15g\n", facts.abs_sum);
}

static void print_analysis(FILE *stream, const caracal_solver *s) {
    const char *device = caracal_get_text(s, "device");
    fprintf(stream, "backend   %s", caracal_get_text(s, "backend"));
    if (device && *device) {
        fprintf(stream, " (%s)", device);
    }
    fprintf(stream, "\nfactors   %s entries, %sFLOP, %s of order up to %s\n",
            grouped(caracal_get_int(s, "lu_entries")).text,
            scaled(caracal_get_real(s, "lu_flops")).text,
            counted(caracal_get_int(s, "fronts"), "front").text,
            grouped(caracal_get_int(s, "largest_front")).text);
    fprintf(stream, "analyze   %.2f ms, ordering %s, matching %s\n",
            caracal_get_real(s, "analyze_ms"), caracal_get_text(s, "ordering"),
            caracal_get_text(s, "matching"));
}

static void print_factorization(FILE *stream, const caracal_solver *s) {
    double milliseconds = caracal_get_real(s, "factor_ms");
    int64_t delayed = caracal_get_int(s, "delayed_pivots");
    int64_t replaced = caracal_get_int(s, "replaced_pivots");
    fprintf(stream, "factor    %.2f ms, %s", milliseconds, caracal_get_text(s, "factorization"));
    if (milliseconds > 0) {
        double rate = caracal_get_real(s, "lu_flops") / (milliseconds / 1000);
        fprintf(stream, ", %sFLOP/s", scaled(rate).text);
    }
    if (strcmp(caracal_get_text(s, "precision"), "mixed") == 0) {
        fputs(", in mixed precision", stream);
    } else if (strstr(caracal_get_text(s, "ladder_steps"), "double")) {
        fputs(", then in double precision since single did not serve", stream);
    }
    if (delayed > 0) {
        fprintf(stream, ", %s", counted(delayed, "delayed pivot").text);
    }
    if (replaced > 0) {
        fprintf(stream, ", %s", counted(replaced, "replaced pivot").text);
    }
    fputc('\n', stream);
}

static void print_inertia(FILE *stream, const caracal_solver *s) {
    if (caracal_get_int(s, "zero_eigenvalues") >= 0) {
        fprintf(stream, "inertia   %s positive, %s negative, %s zero\n",
                grouped(caracal_get_int(s, "positive_eigenvalues")).text,
                grouped(caracal_get_int(s, "negative_eigenvalues")).text,
                grouped(caracal_get_int(s, "zero_eigenvalues")).text);
    }
}

static void print_solution(FILE *stream, const job *j) {
    const caracal_solver *s = j->solver;
    double backward_error = caracal_get_real(s, "backward_error");
    fprintf(stream, "solve     %.2f ms, %s%s, %s\n", caracal_get_real(s, "solve_ms"),
            j->args.transpose ? "transposed, " : "", counted(j->x.cols, "right-hand side").text,
            counted(caracal_get_int(s, "refinement_steps"), "refinement step").text);
    if (isnan(backward_error)) {
        fputs("error     backward not measured", stream);
    } else {
        fprintf(stream, "error     backward %.1e", backward_error);
    }
    if (knows_solution(j)) {
        fprintf(stream, ", %.1e from the known solution", forward_error(j));
    }
    fputc('\n', stream);
}

/* In powers of ten, since it is seldom in the range of a double. */
static void print_determinant(FILE *stream, const job *j) {
    const double *sign = j->determinant_sign;
    double exponent = floor(j->log_determinant / log(10) + 1e-9);
    double digits = exp(j->log_determinant - exponent * log(10));
    if (j->a.is_complex) {
        fprintf(stream, "det       (%.6f%+.6fi)", sign[0] * digits, sign[1] * digits);
    } else {
        fprintf(stream, "det       %.6f", sign[0] * digits);
    }
    fprintf(stream, "e%+.0f\n", exponent);
}

static void print_inspection(FILE *stream, const job *j) {
    if (j->args.condition) {
        fprintf(stream, "condition about %.1e in the 1-norm\n", j->condition);
    }
    if (j->args.growth) {
        fprintf(stream, "growth    %.3g\n", j->growth);
    }
    if (j->args.determinant) {
        print_determinant(stream, j);
    }
}

static void print_spread(FILE *stream, const caracal_solver *s) {
    if (caracal_get_int(s, "devices") > 1) {
        fprintf(stream,
                "devices   %d, %sB sent a factorization, the busiest has %.2f of the mean flops\n",
                (int)caracal_get_int(s, "devices"), scaled(caracal_get_real(s, "bytes_sent")).text,
                caracal_get_real(s, "flop_imbalance"));
    }
    if (caracal_get_int(s, "cache_bytes_moved") > 0) {
        fprintf(stream,
                "cache     %s hits, %s misses, %sB moved a factorization, %sB on the host\n",
                grouped(caracal_get_int(s, "cache_hits")).text,
                grouped(caracal_get_int(s, "cache_misses")).text,
                scaled(caracal_get_real(s, "cache_bytes_moved")).text,
                scaled(caracal_get_real(s, "pinned_host_bytes")).text);
    }
}

static void print_memory(FILE *stream, const job *j) {
    bool measured = j->stage >= STAGE_FACTORED;
    double bytes =
        caracal_get_real(j->solver, measured ? "peak_device_bytes" : "predicted_device_bytes");
    if (bytes > 0) {
        fprintf(stream, "memory    %sB on %s, %s\n", scaled(bytes).text,
                caracal_get_int(j->solver, "devices") > 1 ? "the fullest device" : "the device",
                measured ? "at the peak" : "predicted");
    }
    print_spread(stream, j->solver);
}

void report_text(FILE *stream, const job *j) {
    if (j->stage == STAGE_NONE) {
        return;
    }
    fprintf(stream, "matrix    %s: %s x %s, %s %s entries\n", j->args.matrix,
            grouped(j->a.rows).text, grouped(j->a.cols).text, grouped(matrix_entries(&j->a)).text,
            value_type(j));
    if (j->args.command == COMMAND_INFO) {
        print_facts(stream, &j->a);
        return;
    }
    if (j->stage >= STAGE_ANALYZED) {
        print_analysis(stream, j->solver);
    }
    if (j->stage >= STAGE_FACTORED) {
        print_factorization(stream, j->solver);
    }
    print_inertia(stream, j->solver);
    if (j->stage >= STAGE_SOLVED) {
        print_solution(stream, j);
    }
    if (j->stage >= STAGE_INSPECTED) {
        print_inspection(stream, j);
    }
    if (j->stage >= STAGE_ANALYZED) {
        print_memory(stream, j);
    }
    if (j->args.out) {
        fprintf(stream, "x         %s to %s\n", j->wrote_solution ? "written" : "not written",
                j->args.out);
    }
    fprintf(stream, "status    %s\n", j->status);
}

/* ---- For a program ---- */

static void add_facts(json_object *json, const matrix *a) {
    matrix_facts facts = matrix_facts_of(a);
    json_real(json, "abs_sum", facts.abs_sum);
    json_bool(json, "symmetric", facts.symmetric);
    json_real(json, "pattern_symmetry", facts.pattern_symmetry);
    json_int(json, "zero_diagonals", facts.zero_diagonals);
    json_int(json, "stored_zeros", facts.stored_zeros);
    json_int(json, "empty_rows", facts.empty_rows);
    json_int(json, "longest_row", facts.longest_row);
}

/* The job gives these itself, because it knows them even where the solver never ran. */
static bool is_given_by_job(const char *result) {
    static const char *const given[] = {"status", "rows", "cols", "nnz"};
    for (size_t i = 0; i < sizeof given / sizeof *given; i++) {
        if (strcmp(result, given[i]) == 0) {
            return true;
        }
    }
    return false;
}

static void add_results(json_object *json, const caracal_solver *s) {
    int kind = 0;
    for (int i = 0; caracal_result_name(i, NULL); i++) {
        const char *name = caracal_result_name(i, &kind);
        if (is_given_by_job(name)) {
            continue;
        }
        if (kind == CARACAL_RESULT_INT) {
            json_int(json, name, caracal_get_int(s, name));
        } else if (kind == CARACAL_RESULT_REAL) {
            json_real(json, name, caracal_get_real(s, name));
        } else {
            json_text(json, name, caracal_get_text(s, name));
        }
    }
}

static void add_inspection(json_object *json, const job *j) {
    if (j->args.condition) {
        json_real(json, "condition", j->condition);
    }
    if (j->args.growth) {
        json_real(json, "pivot_growth", j->growth);
    }
    if (j->args.determinant) {
        json_real(json, "determinant_sign_real", j->determinant_sign[0]);
        json_real(json, "determinant_sign_imaginary", j->determinant_sign[1]);
        json_real(json, "determinant_log_abs", j->log_determinant);
    }
}

void report_json(FILE *stream, const job *j) {
    json_object json = {.stream = stream};
    json_text(&json, "status", j->status);
    if (j->why.text[0]) {
        json_text(&json, "message", j->why.text);
        json_text(&json, "source", j->culprit);
    }
    json_text(&json, "matrix", j->args.matrix);
    if (j->stage >= STAGE_READ) {
        json_int(&json, "rows", j->a.rows);
        json_int(&json, "cols", j->a.cols);
        json_int(&json, "nnz", matrix_entries(&j->a));
        json_text(&json, "type", value_type(j));
    }
    if (j->stage >= STAGE_READ && j->args.command == COMMAND_INFO) {
        add_facts(&json, &j->a);
    }
    if (j->called_solver) {
        add_results(&json, j->solver);
    }
    if (j->stage >= STAGE_SOLVED) {
        json_int(&json, "right_hand_sides", j->x.cols);
    }
    if (knows_solution(j)) {
        json_real(&json, "forward_error", forward_error(j));
    }
    if (j->stage >= STAGE_INSPECTED) {
        add_inspection(&json, j);
    }
    if (j->args.out) {
        json_bool(&json, "written", j->wrote_solution);
    }
    json_end(&json);
}
