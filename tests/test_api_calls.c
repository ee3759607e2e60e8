/* Options, results, the order of calls, and what a failed call leaves behind. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backends.h"

static const int start[] = {0, 2, 4};
static const int col[] = {0, 1, 0, 1};
static const double values[] = {4, 1, 2, 3};
static const double b[] = {6, 8};

static caracal_status analyze_small(caracal_solver *s) {
    caracal_matrix A = caracal_csr(2, start, col, values);
    return caracal_analyze(s, &A);
}

static bool factors_small(caracal_solver *s) {
    return is_status(s, caracal_factor(s, values), CARACAL_OK);
}

static bool solves_small(caracal_solver *s) {
    double x[2] = {NAN, NAN};
    return is_status(s, caracal_solve(s, b, x), CARACAL_OK) && is_close(x, (double[]){1, 2}, 2);
}

static bool has_text(const caracal_solver *s, const char *name, const char *expected) {
    const char *text = caracal_get_text(s, name);
    if (!text || strcmp(text, expected) != 0) {
        printf("  %s is %s, not %s\n", name, text ? text : "NULL", expected);
        return false;
    }
    return true;
}

/* ---- The order of calls ---- */

/* The host learns of the failure only from the wait, so the executor must remember it. */
static void a_failed_asynchronous_factor_leaves_no_factors(caracal_solver *s) {
    double x[2];
    CHECK(analyze_small(s) == CARACAL_OK && factors_small(s));
    CHECK(caracal_set(s, "asynchronous", "on") == CARACAL_OK);
    CHECK(caracal_set(s, "check", "off") == CARACAL_OK);
    CHECK(caracal_factor(s, (double[]){INFINITY, 1, 2, 3}) == CARACAL_OK);
    CHECK(is_status(s, caracal_wait(s), CARACAL_NOT_FINITE));
    CHECK(caracal_solve(s, b, x) == CARACAL_OK);
    CHECK(is_status(s, caracal_wait(s), CARACAL_OUT_OF_ORDER));
    CHECK(caracal_set(s, "asynchronous", "off") == CARACAL_OK);
    CHECK(is_status(s, caracal_solve(s, b, x), CARACAL_OUT_OF_ORDER));
    CHECK(factors_small(s) && solves_small(s));
}

static void wait_repeats_the_failure_of_a_refused_call(caracal_solver *s) {
    CHECK(caracal_set(s, "asynchronous", "on") == CARACAL_OK);
    CHECK(analyze_small(s) == CARACAL_OK);
    CHECK(is_status(s, caracal_factor(s, NULL), CARACAL_INVALID_INPUT));
    CHECK(is_status(s, caracal_wait(s), CARACAL_INVALID_INPUT));
    CHECK(is_status(s, caracal_wait(s), CARACAL_OK));
}

static void x_may_interleave_with_b_but_not_overlap_it(caracal_solver *s) {
    double both[] = {6, 8, 6, 8, 0, 0};
    caracal_dense B = caracal_columns(CARACAL_DOUBLE, 2, 2, both);
    caracal_dense X = caracal_columns(CARACAL_DOUBLE, 2, 2, both + 2);
    CHECK(analyze_small(s) == CARACAL_OK && factors_small(s));
    CHECK(is_status(s, caracal_solve_view(s, CARACAL_PLAIN, &B, &X), CARACAL_INVALID_INPUT));

    double by_rows[] = {6, 0, 8, 0};
    B = caracal_columns(CARACAL_DOUBLE, 2, 1, by_rows);
    X = caracal_columns(CARACAL_DOUBLE, 2, 1, by_rows + 1);
    B.row_stride = 2;
    X.row_stride = 2;
    CHECK(is_status(s, caracal_solve_view(s, CARACAL_PLAIN, &B, &X), CARACAL_OK));
    CHECK(is_close(by_rows, (double[]){6, 1, 8, 2}, 4));
}

static void a_nan_in_b_is_named_by_its_row(caracal_solver *s) {
    double x[2];
    CHECK(analyze_small(s) == CARACAL_OK && factors_small(s));
    CHECK(is_status(s, caracal_solve(s, (double[]){6, NAN}, x), CARACAL_NOT_FINITE));
    CHECK(caracal_get_int(s, "failed_index") == 1 && strstr(caracal_message(s), "row 1"));
}

static void calls_out_of_order_are_refused(caracal_solver *s) {
    double x[2];
    CHECK(is_status(s, caracal_wait(s), CARACAL_OK));
    CHECK(is_status(s, caracal_factor(s, values), CARACAL_OUT_OF_ORDER));
    CHECK(is_status(s, caracal_solve(s, b, x), CARACAL_OUT_OF_ORDER));
    CHECK(analyze_small(s) == CARACAL_OK);
    CHECK(is_status(s, caracal_solve(s, b, x), CARACAL_OUT_OF_ORDER));
    CHECK(factors_small(s) && solves_small(s));
    CHECK(analyze_small(s) == CARACAL_OK);
    CHECK(is_status(s, caracal_solve(s, b, x), CARACAL_OUT_OF_ORDER));
}

static void a_failed_factor_keeps_the_analysis_but_no_factors(caracal_solver *s) {
    const double *bad_values[] = {NULL, (double[]){1, NAN, 2, 3}, (double[]){1, 2, 2, 4}};
    double x[2];
    CHECK(analyze_small(s) == CARACAL_OK);
    for (int i = 0; i < LENGTH(bad_values); i++) {
        CHECK(factors_small(s) && solves_small(s));
        CHECK(caracal_factor(s, bad_values[i]) < 0 && *caracal_message(s));
        CHECK(is_status(s, caracal_solve(s, b, x), CARACAL_OUT_OF_ORDER));
    }
    CHECK(factors_small(s) && solves_small(s));
}

static void a_failed_analysis_leaves_no_old_one(caracal_solver *s) {
    double x[2];
    caracal_matrix bad = caracal_csr(2, start, (int[]){0, 1, 0, 2}, values);
    CHECK(analyze_small(s) == CARACAL_OK && factors_small(s));
    CHECK(is_status(s, caracal_analyze(s, &bad), CARACAL_INVALID_INPUT));
    CHECK(is_status(s, caracal_solve(s, b, x), CARACAL_OUT_OF_ORDER));
    CHECK(is_status(s, caracal_factor(s, values), CARACAL_OUT_OF_ORDER));
    CHECK(analyze_small(s) == CARACAL_OK && factors_small(s) && solves_small(s));
}

static void a_null_solver_is_out_of_memory(void) {
    double x[2];
    caracal_dense X = caracal_columns(CARACAL_DOUBLE, 2, 1, x);
    CHECK(analyze_small(NULL) == CARACAL_OUT_OF_MEMORY);
    CHECK(caracal_set(NULL, "ordering", "amd") == CARACAL_OUT_OF_MEMORY);
    CHECK(caracal_factor(NULL, values) == CARACAL_OUT_OF_MEMORY);
    CHECK(caracal_factor_view(NULL, &X) == CARACAL_OUT_OF_MEMORY);
    CHECK(caracal_solve(NULL, b, x) == CARACAL_OUT_OF_MEMORY);
    CHECK(caracal_solve_view(NULL, CARACAL_PLAIN, &X, &X) == CARACAL_OUT_OF_MEMORY);
    CHECK(caracal_wait(NULL) == CARACAL_OUT_OF_MEMORY);
    CHECK(strstr(caracal_message(NULL), "memory"));
    CHECK(caracal_get_int(NULL, "rows") == -1 && isnan(caracal_get_real(NULL, "lu_flops")));
    caracal_destroy(NULL);
}

/* ---- Dense views ---- */

static void bad_views_of_values_are_refused(caracal_solver *s) {
    const caracal_dense bad[] = {
        caracal_columns(CARACAL_DOUBLE, 3, 1, values),
        caracal_columns(CARACAL_DOUBLE, 2, 2, values),
        caracal_columns(CARACAL_DOUBLE, 4, 1, NULL),
        caracal_columns(99, 4, 1, values),
    };
    CHECK(analyze_small(s) == CARACAL_OK);
    for (int i = 0; i < LENGTH(bad); i++) {
        CHECK(is_status(s, caracal_factor_view(s, &bad[i]), CARACAL_INVALID_INPUT));
    }
    CHECK(is_status(s, caracal_factor_view(s, NULL), CARACAL_INVALID_INPUT));
    CHECK(factors_small(s) && solves_small(s));
}

static bool refuses_solve(caracal_solver *s, int op, const caracal_dense *B,
                          const caracal_dense *X) {
    return is_status(s, caracal_solve_view(s, op, B, X), CARACAL_INVALID_INPUT);
}

static void bad_views_of_vectors_are_refused(caracal_solver *s) {
    double x[8] = {0};
    double y[8] = {0};
    const caracal_dense good = caracal_columns(CARACAL_DOUBLE, 2, 1, y);
    const caracal_dense bad[] = {
        {.values = NULL, .rows = 2, .cols = 1},
        {.values = x, .rows = 3, .cols = 1},
        {.values = x, .rows = 2, .cols = 2},
        {.values = x, .rows = 2, .cols = -1},
        {.values = x, .rows = 2, .cols = 1, .type = CARACAL_FLOAT},
        {.values = x, .rows = 2, .cols = 1, .type = 99},
        {.values = x, .rows = 2, .cols = 1, .memory = 99},
        {.values = x, .rows = 2, .cols = 1, .reserved = {0, 0, 0, 1}},
    };
    CHECK(analyze_small(s) == CARACAL_OK && factors_small(s));
    for (int i = 0; i < LENGTH(bad); i++) {
        if (!CHECK(refuses_solve(s, CARACAL_PLAIN, &bad[i], &good) &&
                   refuses_solve(s, CARACAL_PLAIN, &good, &bad[i]))) {
            printf("  view %d\n", i);
        }
    }
    CHECK(refuses_solve(s, CARACAL_PLAIN, NULL, &good));
    CHECK(refuses_solve(s, CARACAL_PLAIN, &good, NULL));
    CHECK(refuses_solve(s, 3, &good, &good) && refuses_solve(s, -1, &good, &good));
    CHECK(solves_small(s));
}

/* Two solutions would share an address, so at most one of them could be right. */
static void overlapping_columns_of_x_are_refused(caracal_solver *s) {
    double x[3];
    caracal_dense B = caracal_columns(CARACAL_DOUBLE, 2, 2, values);
    caracal_dense X = {.values = x, .rows = 2, .cols = 2, .row_stride = 1, .col_stride = 1};
    CHECK(analyze_small(s) == CARACAL_OK && factors_small(s));
    CHECK(refuses_solve(s, CARACAL_PLAIN, &B, &X));
}

static void no_columns_are_no_work(caracal_solver *s) {
    caracal_dense none = caracal_columns(CARACAL_DOUBLE, 2, 0, NULL);
    CHECK(analyze_small(s) == CARACAL_OK && factors_small(s));
    CHECK(is_status(s, caracal_solve_view(s, CARACAL_PLAIN, &none, &none), CARACAL_OK));
}

static void the_short_solve_needs_factors_of_doubles(caracal_solver *s) {
    const float singles[] = {4, 1, 2, 3};
    caracal_dense view = caracal_columns(CARACAL_FLOAT, 4, 1, singles);
    double x[2];
    CHECK(analyze_small(s) == CARACAL_OK && caracal_factor_view(s, &view) == CARACAL_OK);
    CHECK(is_status(s, caracal_solve(s, b, x), CARACAL_INVALID_INPUT));
}

/* ---- Options ---- */

static void the_defaults_are_zero(void) {
    caracal_options defaults = caracal_defaults();
    static const unsigned char zeros[sizeof defaults];
    CHECK(memcmp((const unsigned char *)&defaults, zeros, sizeof zeros) == 0);
}

static void bad_settings_are_refused_by_name(caracal_solver *s) {
    const char *bad[][2] = {
        {"colour", "red"},    {"ordering", "best"}, {"ordering", ""},
        {"backend", "tpu"},   {"threads", "-1"},    {"threads", "2x"},
        {"threads", "1.5"},   {"threads", ""},      {"threads", "99999999999"},
        {"tolerance", "nan"}, {"tolerance", "-1"},  {"tolerance", "small"},
    };
    for (int i = 0; i < LENGTH(bad); i++) {
        if (!CHECK(is_status(s, caracal_set(s, bad[i][0], bad[i][1]), CARACAL_INVALID_INPUT) &&
                   strstr(caracal_message(s), bad[i][0]))) {
            printf("  %s = '%s'\n", bad[i][0], bad[i][1]);
        }
    }
    CHECK(caracal_set(s, NULL, "amd") == CARACAL_INVALID_INPUT);
    CHECK(caracal_set(s, "ordering", NULL) == CARACAL_INVALID_INPUT);
    CHECK(analyze_small(s) == CARACAL_OK && factors_small(s) && solves_small(s));
}

static void bad_option_fields_are_reported_by_analyze(void) {
    const caracal_options bad[] = {
        {.backend = 99},   {.ordering = 99},   {.ordering = -1},     {.matching = 99},
        {.threads = -1},   {.check = 99},      {.asynchronous = 99}, {.memory = 99},
        {.tolerance = -1}, {.tolerance = NAN}, {.reserved[15] = 1},
    };
    for (int i = 0; i < LENGTH(bad); i++) {
        caracal_solver *s = caracal_create(&bad[i]);
        if (!CHECK(is_status(s, analyze_small(s), CARACAL_INVALID_INPUT))) {
            printf("  options %d\n", i);
        }
        caracal_destroy(s);
    }
}

static void *refuse_to_allocate(void *context, size_t bytes) {
    (void)context;
    (void)bytes;
    return NULL;
}

static void half_an_allocator_is_refused(void) {
    caracal_solver *s =
        caracal_create(&(caracal_options){.allocator.allocate = refuse_to_allocate});
    CHECK(is_status(s, analyze_small(s), CARACAL_INVALID_INPUT));
    caracal_destroy(s);
}

static void every_ordering_solves_with_and_without_matching(caracal_solver *s) {
    const char *orderings[] = {"natural", "amd", "colamd", "nd"};
    matrix a = generated("cd2d-40");
    int64_t natural_entries = 0;
    for (int i = 0; i < 2 * LENGTH(orderings); i++) {
        CHECK(caracal_set(s, "ordering", orderings[i / 2]) == CARACAL_OK);
        CHECK(caracal_set(s, "matching", i % 2 ? "on" : "off") == CARACAL_OK);
        CHECK(factors(s, &a) && solves(s, &a, CARACAL_PLAIN));
        CHECK(has_text(s, "ordering", orderings[i / 2]));
        if (i < 2) {
            natural_entries = caracal_get_int(s, "lu_entries");
        } else {
            CHECK(caracal_get_int(s, "lu_entries") < natural_entries);
        }
    }
    matrix_free(&a);
}

static void the_thread_count_does_not_change_the_fill(caracal_solver *s) {
    matrix a = generated("cd3d-14");
    CHECK(caracal_set(s, "ordering", "nd") == CARACAL_OK);
    CHECK(caracal_set(s, "threads", "1") == CARACAL_OK && factors(s, &a));
    int64_t entries = caracal_get_int(s, "lu_entries");
    CHECK(caracal_set(s, "threads", "3") == CARACAL_OK && factors(s, &a));
    CHECK(caracal_get_int(s, "lu_entries") == entries && solves(s, &a, CARACAL_PLAIN));
    matrix_free(&a);
}

static void an_unreachable_tolerance_still_gives_the_best_x(caracal_solver *s) {
    matrix a = generated("cd2d-20");
    double error = NAN;
    CHECK(factors(s, &a) && caracal_set(s, "tolerance", "1e-30") == CARACAL_OK);
    CHECK(is_status(s, solve_known(s, &a, CARACAL_PLAIN, &error), CARACAL_INACCURATE));
    CHECK(error <= 1e-14 && caracal_get_real(s, "backward_error") > 1e-30);
    CHECK(has_text(s, "status", "inaccurate"));
    CHECK(caracal_set(s, "check", "off") == CARACAL_OK && solves(s, &a, CARACAL_PLAIN));
    CHECK(caracal_get_int(s, "refinement_steps") == 0);
    matrix_free(&a);
}

static void asynchronous_mode_reports_through_wait(caracal_solver *s) {
    double x[2] = {NAN, NAN};
    CHECK(analyze_small(s) == CARACAL_OK && factors_small(s));
    CHECK(caracal_set(s, "asynchronous", "on") == CARACAL_OK);
    CHECK(factors_small(s) && caracal_solve(s, b, x) == CARACAL_OK);
    CHECK(is_status(s, caracal_wait(s), CARACAL_OK) && is_close(x, (double[]){1, 2}, 2));
    caracal_factor(s, (double[]){1, NAN, 2, 3});
    caracal_factor(s, values);
    CHECK(is_status(s, caracal_wait(s), CARACAL_NOT_FINITE));
    CHECK(is_status(s, caracal_wait(s), CARACAL_OK));
}

static void a_missing_gpu_is_an_error_only_if_asked_for(void) {
    if (gpu_is_present()) {
        check_skip("there is a GPU");
        return;
    }
    caracal_solver *s = caracal_create(NULL);
    CHECK(caracal_set(s, "backend", "gpu") == CARACAL_OK);
    CHECK(is_status(s, analyze_small(s), CARACAL_NO_GPU) && *caracal_message(s));
    CHECK(caracal_set(s, "backend", "auto") == CARACAL_OK);
    CHECK(analyze_small(s) == CARACAL_OK && factors_small(s) && solves_small(s));
    CHECK(has_text(s, "backend", "cpu"));
    caracal_destroy(s);
}

static void auto_keeps_only_small_host_problems_on_the_cpu(void) {
    const char *for_the_rest = gpu_is_present() ? "gpu" : "cpu";
    matrix a = generated("cd3d-20");
    caracal_solver *s = caracal_create(NULL);
    CHECK(analyze_small(s) == CARACAL_OK && has_text(s, "backend", "cpu"));
    CHECK(factors_small(s) && solves_small(s));
    CHECK(factors(s, &a) && has_text(s, "backend", for_the_rest));
    CHECK(caracal_set(s, "asynchronous", "on") == CARACAL_OK);
    CHECK(analyze_small(s) == CARACAL_OK && has_text(s, "backend", for_the_rest));
    caracal_destroy(s);
    matrix_free(&a);
}

/* ---- Results ---- */

static void statuses_have_distinct_names(void) {
    for (int i = CARACAL_CANCELLED; i <= CARACAL_ILL_CONDITIONED; i++) {
        for (int j = CARACAL_CANCELLED; j < i; j++) {
            CHECK(strcmp(caracal_status_name(i), caracal_status_name(j)) != 0);
        }
    }
    CHECK(strcmp(caracal_status_name(CARACAL_OK), "ok") == 0);
    CHECK(strcmp(caracal_status_name(CARACAL_SINGULAR), "singular") == 0);
    CHECK(strcmp(caracal_status_name(CARACAL_OUT_OF_MEMORY), "out_of_memory") == 0);
}

static void check_kind(const caracal_solver *s, const char *name, int kind) {
    if (kind == CARACAL_RESULT_TEXT) {
        CHECK(caracal_get_text(s, name));
        CHECK(caracal_get_int(s, name) == -1 && isnan(caracal_get_real(s, name)));
    } else {
        CHECK(!caracal_get_text(s, name));
        CHECK(kind == CARACAL_RESULT_REAL || caracal_get_real(s, name) == caracal_get_int(s, name));
    }
}

static void every_listed_result_reads_by_its_kind(caracal_solver *s) {
    CHECK(analyze_small(s) == CARACAL_OK && factors_small(s) && solves_small(s));
    int count = 0;
    for (; caracal_result_name(count, NULL); count++) {
        int kind = -1;
        const char *name = caracal_result_name(count, &kind);
        check_kind(s, name, kind);
    }
    CHECK(count > 0 && !caracal_result_name(-1, NULL));
    CHECK(caracal_option_name(0) && !caracal_option_name(-1) && !caracal_option_name(1000));
    CHECK(caracal_get_int(s, "colour") == -1 && isnan(caracal_get_real(s, "colour")));
    CHECK(!caracal_get_text(s, "colour") && !caracal_get_text(s, NULL));
}

/* A K x K grid in natural order fills its band, but for the first row of the grid. */
static void results_describe_the_work(caracal_solver *s) {
    enum { K = 10, N = K * K, BELOW_DIAGONAL = (K - 1) + (N - K) * K };
    matrix a = generated("cd2d-10");
    CHECK(caracal_set(s, "ordering", "natural") == CARACAL_OK);
    CHECK(factors(s, &a) && solves(s, &a, CARACAL_PLAIN));
    CHECK(has_text(s, "status", "ok") && has_text(s, "backend", backend_name()));
    CHECK(caracal_get_int(s, "rows") == N && caracal_get_int(s, "cols") == N);
    CHECK(caracal_get_int(s, "nnz") == matrix_entries(&a));
    CHECK(caracal_get_int(s, "lu_entries") == N + 2 * BELOW_DIAGONAL);
    CHECK(caracal_get_real(s, "lu_flops") > 1.5 * N * K * K);
    CHECK(caracal_get_real(s, "lu_flops") < 2.5 * N * K * K);
    CHECK(caracal_get_int(s, "fronts") >= 1 && caracal_get_int(s, "largest_front") > K);
    CHECK(caracal_get_int(s, "replaced_pivots") == 0 && caracal_get_int(s, "failed_index") == -1);
    CHECK(caracal_get_real(s, "backward_error") <= 1e-14);
    CHECK(caracal_get_real(s, "analyze_ms") >= 0 && caracal_get_real(s, "factor_ms") >= 0);
    CHECK(caracal_get_real(s, "solve_ms") >= 0);
    CHECK(!on_gpu() || caracal_get_int(s, "peak_device_bytes") > 0);
    matrix_free(&a);
}

int main(void) {
    RUN_ON_BACKENDS(a_failed_asynchronous_factor_leaves_no_factors);
    RUN_ON_BACKENDS(wait_repeats_the_failure_of_a_refused_call);
    RUN_ON_BACKENDS(x_may_interleave_with_b_but_not_overlap_it);
    RUN_ON_BACKENDS(a_nan_in_b_is_named_by_its_row);
    RUN_ON_BACKENDS(calls_out_of_order_are_refused);
    RUN_ON_BACKENDS(a_failed_factor_keeps_the_analysis_but_no_factors);
    RUN_ON_BACKENDS(a_failed_analysis_leaves_no_old_one);
    RUN(a_null_solver_is_out_of_memory);
    RUN_ON_BACKENDS(bad_views_of_values_are_refused);
    RUN_ON_BACKENDS(bad_views_of_vectors_are_refused);
    RUN_ON_BACKENDS(overlapping_columns_of_x_are_refused);
    RUN_ON_BACKENDS(no_columns_are_no_work);
    RUN_ON_BACKENDS(the_short_solve_needs_factors_of_doubles);
    RUN(the_defaults_are_zero);
    RUN_ON_BACKENDS(bad_settings_are_refused_by_name);
    RUN(bad_option_fields_are_reported_by_analyze);
    RUN(half_an_allocator_is_refused);
    RUN_ON_BACKENDS(every_ordering_solves_with_and_without_matching);
    RUN_ON_BACKENDS(the_thread_count_does_not_change_the_fill);
    RUN_ON_BACKENDS(an_unreachable_tolerance_still_gives_the_best_x);
    RUN_ON_BACKENDS(asynchronous_mode_reports_through_wait);
    RUN(a_missing_gpu_is_an_error_only_if_asked_for);
    RUN(auto_keeps_only_small_host_problems_on_the_cpu);
    RUN(statuses_have_distinct_names);
    RUN_ON_BACKENDS(every_listed_result_reads_by_its_kind);
    RUN_ON_BACKENDS(results_describe_the_work);
    return check_exit_code();
}
