/* The passes of the analysis that a GPU runs give what the host's give. On the CPU, their items run
 * one after another. */
#include "../ordering/parallel/dissection.h"
#include "../src/analysis/parallel/parallel.h"
#include "../src/calls/solver.h"
#include "ordering_cases.h"
#include "same_analysis.h"
#include "../src/cpu/cpu.h"
#include "serial_runner.h"
#include "symmetric_cases.h"

static bool lend_device(caracal_solver *s) {
    s->context.setup.hooks.runner = &serial_runner_ops;
    return CHECK(crl_open_context(&s->context, current_backend) == CARACAL_OK);
}

/* ---- The passes by themselves, on small patterns ---- */

/* Some diagonal entries and some mirror images are absent, and the first row may be full. */
static matrix random_pattern(uint64_t *seed, int n, int shape) {
    triplets t = {0};
    for (int i = 0; i < n; i++) {
        for (int k = random_below(seed, 2 + shape % 3); k >= 0; k--) {
            int j = shape % 2 ? random_below(seed, n) : (i + random_below(seed, 12)) % n;
            triplets_add(&t, i, j, 1);
            if (random_below(seed, 4) < shape % 5) {
                triplets_add(&t, j, i, 1);
            }
        }
        if (shape % 7 == 0) {
            triplets_add(&t, 0, i, 1);
        }
    }
    return built_from(&t, n);
}

/* The host's analysis of the order that a device finds. */
static bool analyze_on_host(const crl_input *input, const int32_t *row_of_col,
                            int64_t *lone_entries, crl_analysis *analysis) {
    void *stack = NULL;
    crl_runner runner = serial_runner(&stack);
    crl_message message;
    crl_graph graph;
    crl_order_request request = {.ordering = CRL_ORDERING_GIVEN, .threads = 1};
    request.given = ZEROED(int32_t, input->rows.n);
    bool is_made =
        !crl_matched_graph(&system_memory, &input->rows, row_of_col, 1, &graph, lone_entries) &&
        !crl_parallel_dissection(&system_memory, &runner, &graph, request.given, NULL) &&
        !crl_analyze(&system_memory, input, row_of_col, &request, analysis, &message);
    crl_pattern_free(&system_memory, &graph);
    free(request.given);
    return is_made;
}

/* Returns whether the device has made a tree. */
static bool compare_fronts(caracal_solver *s, const matrix *a, const int32_t *row_of_col) {
    caracal_matrix A = matrix_view(a);
    crl_input input;
    crl_analysis expected = {0};
    crl_analysis made = {0};
    crl_order_outcome outcome = {0};
    crl_device_graph device = {0};
    crl_order_request request = {.threads = 1};
    crl_runner runner = crl_runner_of(&s->context);
    int64_t lone_entries = 0;
    CHECK(!crl_read_input(&system_memory, &A, 1, &input, &s->context.message));
    if (analyze_on_host(&input, row_of_col, &lone_entries, &expected) &&
        CHECK(!crl_open_device_graph(&runner, &input, row_of_col, sizeof(float), &device)) &&
        CHECK(!crl_order_on_device(&system_memory, &device, &input, row_of_col, &request, &outcome,
                                   &made.tree, &made.system))) {
        CHECK(device.lone_entries == lone_entries);
        CHECK(outcome.supernodes.lu_entries == expected.lu_entries);
        CHECK(made.tree.count == 0 || (same_tree(&made.tree, &expected.tree) &&
                                       same_outline(&made.system, &expected.system)));
    }
    bool has_tree = made.tree.count > 0;
    crl_close_device_graph(&device);
    crl_supernodes_free(&system_memory, &outcome.supernodes);
    crl_analysis_free(&system_memory, &made);
    crl_analysis_free(&system_memory, &expected);
    crl_input_free(&system_memory, &input);
    return has_tree;
}

static void the_fronts_are_the_hosts(caracal_solver *s) {
    enum { PATTERNS = 140 };
    uint64_t seed = 1;
    int compared = 0;
    for (int i = 0; i < PATTERNS && (i > 0 || lend_device(s)); i++) {
        int n = 1 + random_below(&seed, i < 20 ? 12 : 1500);
        matrix a = random_pattern(&seed, n, i);
        int *row_of_col = random_permutation(&seed, n);
        for (int j = 0; j < n && i % 4 > 0; j++) {
            row_of_col[j] = j;
        }
        serial_runner_is_reversed = i % 2;
        compared += compare_fronts(s, &a, row_of_col);
        free(row_of_col);
        matrix_free(&a);
    }
    serial_runner_is_reversed = 0;
    CHECK(compared > PATTERNS * 3 / 4 && s->context.memory.held_bytes == 0);
}

static void compare_rows(caracal_solver *s, const caracal_matrix *A, bool is_valid) {
    crl_context *ctx = &s->context;
    crl_runner runner = crl_runner_of(ctx);
    crl_input expected;
    crl_input made;
    int is_sorted = 0;
    CHECK(!crl_start_input(&ctx->mem, A, NULL, 1, &expected, &is_sorted, &ctx->message));
    CHECK(!crl_start_input(&ctx->mem, A, NULL, 1, &made, &is_sorted, &ctx->message));
    CHECK((crl_sort_input(&ctx->mem, A, &expected, &ctx->message) == CARACAL_OK) == is_valid);
    if (CHECK(crl_sort_input_on_device(&ctx->mem, &runner, A, &made) ==
              (is_valid ? CARACAL_OK : CARACAL_UNSUPPORTED)) &&
        is_valid) {
        int32_t entries = crl_entries_of(&expected);
        CHECK(memcmp(made.rows.start, expected.rows.start, (A->rows + 1) * sizeof(int64_t)) == 0 &&
              same(made.rows.index, expected.rows.index, entries) &&
              same(made.sources.start, expected.sources.start, entries + 1) &&
              same(made.sources.source, expected.sources.source,
                   crl_first_source(&expected.sources, entries)));
    }
    crl_input_free(&ctx->mem, &made);
    crl_input_free(&ctx->mem, &expected);
}

static void set_index(void *array, int type, int i, int value) {
    if (type == CARACAL_INT64) {
        ((int64_t *)array)[i] = value;
    } else {
        ((int32_t *)array)[i] = value;
    }
}

/* Every format, index type, base and triangle, with empty lines and repeated entries. */
static void the_rows_are_the_hosts(caracal_solver *s) {
    enum { MOST = 3000, IN_LINE = 5 };
    const int formats[] = {CARACAL_CSR, CARACAL_CSC, CARACAL_COO};
    static int64_t start[MOST + 1];
    static int64_t outer[MOST * IN_LINE];
    static int64_t inner[MOST * IN_LINE];
    uint64_t seed = 4;
    for (int i = 0; i < 108 && (i > 0 || lend_device(s)); i++) {
        int n = 1 + random_below(&seed, i % 5 ? MOST : 6);
        caracal_matrix A = caracal_coo(n, 0, NULL, NULL, NULL);
        A.format = formats[i % 3];
        A.index_type = A.start_type = i / 3 % 2 ? CARACAL_INT64 : CARACAL_INT32;
        A.base = i / 6 % 2;
        A.symmetry = i / 12 % 3 ? CARACAL_SYMMETRIC : CARACAL_GENERAL;
        A.triangle = A.format == CARACAL_CSC ? CARACAL_UPPER : CARACAL_LOWER;
        int entries = 0;
        for (int line = 0; line < n; line++) {
            set_index(start, A.start_type, line, entries + A.base);
            for (int k = random_below(&seed, IN_LINE) + (line == n / 2); k > 0; k--, entries++) {
                int other = random_below(&seed, A.symmetry == CARACAL_GENERAL ? n : line + 1);
                set_index(outer, A.index_type, entries, line + A.base);
                set_index(inner, A.index_type, entries, other + A.base);
            }
        }
        set_index(start, A.start_type, n, entries + A.base);
        A.start = start;
        A.row = A.format == CARACAL_CSC ? inner : outer;
        A.col = A.format == CARACAL_CSC ? outer : inner;
        A.entries = entries;
        compare_rows(s, &A, true);
        set_index(inner, A.index_type, random_below(&seed, entries), A.base + (i % 2 ? n : -1));
        compare_rows(s, &A, false);
    }
}

/* Frees the matrix. Returns whether the device has scaled it. */
static bool compare_scales(caracal_solver *s, matrix a, int type, int matching) {
    crl_context *ctx = &s->context;
    caracal_matrix A = matrix_view(&a);
    void *values = converted(type, a.values, matrix_entries(&a) * matrix_width(&a));
    caracal_dense view = crl_host_columns(type, matrix_entries(&a), 1, values);
    crl_input input;
    crl_scaling expected = {0};
    crl_scaling made = {0};
    crl_value_job job;
    crl_runner runner = crl_runner_of(ctx);
    int symmetry = -1;
    CHECK(!crl_read_input(&ctx->mem, &A, 1, &input, &ctx->message));
    CHECK(
        !crl_scale_by_values(ctx, &input, &view, matching, CARACAL_FACTORIZATION_AUTO, &expected));
    CHECK(!crl_measure_values(&runner, &input, type, values, 0, &job, &symmetry));
    bool is_made =
        !crl_scale_on_device(&ctx->mem, &runner, &input, &job, matching, symmetry, &made);
    CHECK(symmetry == expected.symmetry && is_made == !expected.is_matched);
    CHECK(!is_made ||
          (made.is_tentative == expected.is_tentative && made.has_gaps == expected.has_gaps &&
           memcmp(made.col_scale, expected.col_scale, a.rows * sizeof(double)) == 0));
    crl_close_stack(&runner);
    crl_scaling_free(&ctx->mem, &made);
    crl_scaling_free(&ctx->mem, &expected);
    crl_input_free(&ctx->mem, &input);
    free(values);
    matrix_free(&a);
    return is_made;
}

static void the_scales_are_the_hosts(caracal_solver *s) {
    uint64_t seed = 2;
    int scaled = 0;
    for (int i = 0; i < 48 && (i > 0 || lend_device(s)); i++) {
        symmetric_case c = case_of(6, 2, i / FLAVOURS % KINDS_OF_ENTRIES, i % FLAVOURS);
        matrix a = symmetric_mesh(seed, c);
        for (int row = 0; row < a.rows; row++) {
            for (size_t p = a.row_start[row] * matrix_width(&a);
                 p < a.row_start[row + 1] * matrix_width(&a); p++) {
                a.values[p] =
                    ldexp(a.values[p], (row % 7 + a.col[p / matrix_width(&a)] % 7) * (i % 5));
            }
        }
        scaled += compare_scales(s, a, c.type, CARACAL_AUTO);
        a = random_matrix(&seed, 200, 4, i / 4 % 3, type_is_complex(i % 4));
        scaled += compare_scales(s, a, i % 4, i / 12 == 1 ? CARACAL_ON : CARACAL_AUTO);
    }
    CHECK(scaled > 48);
}

static void the_room_for_many_entries_does_not_overflow(void) {
    int64_t start[] = {0, INT32_MAX - 1};
    int32_t unread = 0;
    crl_input input = {.rows = {1, start, &unread}};
    CHECK(crl_bytes_of_rows(&input) > 4 * start[1]);
}

/* ---- Within a solver ---- */

enum { SIDE = 230, NODES = SIDE * SIDE };

/* A grid that is large enough for a device. Each link comes as four triplets, so most repeat. */
static triplets large_grid(double drift, double ground) {
    triplets t = {0};
    uint64_t seed = 3;
    for (int i = 0; i < NODES; i++) {
        const int neighbours[] = {i % SIDE ? i - 1 : -1, i - SIDE};
        for (int k = 0; k < LENGTH(neighbours); k++) {
            double link = 2 + random_value(&seed);
            if (neighbours[k] >= 0) {
                add_mirrored(&t, CARACAL_SYMMETRIC, i, neighbours[k], -link, 0);
                triplets_add(&t, i, i, link + drift);
                triplets_add(&t, neighbours[k], neighbours[k], link);
            }
            if (neighbours[k] >= 0 && drift != 0) {
                triplets_add(&t, i, neighbours[k], -drift);
            }
        }
    }
    triplets_add(&t, 0, 0, ground);
    return t;
}

static matrix large_matrix(double drift, double ground) {
    triplets t = large_grid(drift, ground);
    return built_from(&t, NODES);
}

/* On the CPU, it simulates a device. */
static caracal_solver *solver_with_device(ledger *book) {
    caracal_options options = backend_options();
    options.device_count = 1;
    if (book) {
        keep_ledger(book, &options);
    }
    caracal_solver *s = caracal_create(&options);
    s->context.setup.hooks.runner = &serial_runner_ops;
    return s;
}

static bool has_same_solution(caracal_solver *one, caracal_solver *other, const matrix *a) {
    double *x = matrix_known_rhs(a, CARACAL_PLAIN);
    double *y = matrix_known_rhs(a, CARACAL_PLAIN);
    bool is_same = !caracal_solve(one, x, x) && !caracal_solve(other, y, y) &&
                   memcmp(x, y, a->rows * sizeof *x) == 0;
    free(x);
    free(y);
    return is_same;
}

/* A clone makes its entries from the host's pattern, or else leaves them to the host. */
static void check_view(const caracal_matrix *A, int64_t entries, const matrix *a) {
    caracal_solver *s = solver_with_device(NULL);
    CHECK(caracal_analyze(s, A) == CARACAL_OK && crl_lacks_entries(&s->factors));
    CHECK(caracal_get_int(s, "peak_device_bytes") == caracal_get_int(s, "predicted_device_bytes"));
    CHECK(analyze_and_factor(s, A, entries) == CARACAL_OK && solves(s, a, CARACAL_PLAIN));
    caracal_solver *clone = caracal_clone(s, NULL);
    clone->context.setup.hooks.runner = NULL;
    CHECK(caracal_factor(clone, A->values) == CARACAL_OK && has_same_solution(s, clone, a));
    CHECK(crl_lacks_entries(&clone->factors) == on_gpu());
    CHECK(solves(s, a, CARACAL_TRANSPOSE));
    caracal_destroy(clone);
    caracal_destroy(s);
}

static void every_layout_is_solved(caracal_solver *unused) {
    (void)unused;
    matrix a = large_matrix(0.5, 1);
    caracal_matrix A = matrix_view(&a);
    check_view(&A, matrix_entries(&a), &a);
    triplets t = large_grid(0.5, 1);
    A = caracal_coo(NODES, (int64_t)t.count, t.row, t.col, t.values);
    check_view(&A, (int64_t)t.count, &a);
    triplets_free(&t);
    matrix_free(&a);

    a = large_matrix(0, 1);
    matrix lower = lower_triangle(&a);
    A = matrix_view(&lower);
    A.symmetry = CARACAL_SYMMETRIC;
    check_view(&A, matrix_entries(&lower), &a);
    matrix_free(&lower);
    matrix_free(&a);
}

/* Each of these needs the rows or the sources on the host. */
static void the_host_gets_the_entries_that_it_needs(caracal_solver *unused) {
    (void)unused;
    caracal_solver *s = solver_with_device(NULL);
    matrix a = large_matrix(0, 0);
    CHECK(factors(s, &a) && crl_lacks_entries(&s->factors) && has_inertia(s, 0, 1));
    int last = matrix_entries(&a) - 2;
    double value = a.values[last];
    a.values[last] = NAN;
    CHECK(is_status(s, refactor(s, &a), CARACAL_NOT_FINITE) && message_names(s, NODES - 2));
    a.values[last] = value;
    caracal_dense read = {0};
    CHECK(refactor(s, &a) == CARACAL_OK && !crl_read_values(&s->context, &s->factors, &read) &&
          memcmp(read.values, a.values, matrix_entries(&a) * sizeof value) == 0);
    free(read.values);

    caracal_matrix A = matrix_view(&a);
    a.values[last] = NAN;
    CHECK(is_status(s, caracal_analyze(s, &A), CARACAL_NOT_FINITE) && message_names(s, NODES - 2));
    matrix_free(&a);
    caracal_destroy(s);
}

static void it_keeps_to_the_memory_limit(caracal_solver *unused) {
    (void)unused;
    caracal_solver *s = solver_with_device(NULL);
    matrix a = large_matrix(0.5, 1);
    CHECK(factors(s, &a));
    int64_t plain = caracal_get_int(s, "predicted_device_bytes");
    for (int64_t limit = plain * 3 / 4; limit > plain / 4; limit /= 2) {
        caracal_solver *limited = solver_with_device(NULL);
        limited->context.options.memory_limit = limit;
        CHECK(factors(limited, &a) && solves(limited, &a, CARACAL_PLAIN));
        CHECK(caracal_get_int(limited, "peak_device_bytes") <= limit);
        caracal_destroy(limited);
    }
    matrix_free(&a);
    caracal_destroy(s);
}

/* Rings of that length. Without their closing links and mirror images they are triangular. */
static matrix thin_matrix(int length, bool is_triangular) {
    enum { ROWS = 70000 };
    triplets t = {0};
    for (int i = 0; i < ROWS; i++) {
        triplets_add(&t, i, i, 4);
        for (int back = 1; is_triangular && back <= CRL_MIN(i % length, 3); back++) {
            triplets_add(&t, i, i - back, 1);
        }
        if (!is_triangular) {
            add_mirrored(&t, CARACAL_SYMMETRIC, i, i - i % length + (i + 1) % length, 1, 0);
        }
    }
    return built_from(&t, ROWS);
}

/* Nothing fills, so these have the least factors that the analysis could exceed. */
static void it_takes_no_more_memory_than_the_factors(caracal_solver *unused) {
    (void)unused;
    const int lengths[] = {5, 40, 70000, 10};
    const int types[] = {CARACAL_DOUBLE, CARACAL_FLOAT};
    for (int k = 0; k < LENGTH(lengths) * LENGTH(types); k++) {
        matrix a = thin_matrix(lengths[k / 2], k / 2 == LENGTH(lengths) - 1);
        caracal_solver *s = solver_with_device(NULL);
        caracal_matrix A = matrix_view(&a);
        void *values = converted(types[k % 2], a.values, matrix_entries(&a));
        A.type = types[k % 2];
        A.values = values;
        s->context.setup.hooks.has_gpu_fronts = 1;
        CHECK(caracal_analyze(s, &A) == CARACAL_OK);
        CHECK(caracal_get_int(s, "peak_device_bytes") ==
              caracal_get_int(s, "predicted_device_bytes"));
        CHECK(refactor(s, &a) == CARACAL_OK && solves(s, &a, CARACAL_PLAIN));
        caracal_destroy(s);
        free(values);
        matrix_free(&a);
    }
}

/* An analysis takes long here, so only every few fail. */
static void allocations_may_fail(caracal_solver *unused) {
    (void)unused;
    matrix a = large_matrix(0.5, 1);
    caracal_matrix A = matrix_view(&a);
    bool has_failed = true;
    for (long k = 2; has_failed; k += 1 + k / 2) {
        ledger book = {0};
        caracal_solver *s = solver_with_device(&book);
        refuse_from_now(&book, k);
        caracal_status status = caracal_analyze(s, &A);
        has_failed = has_refused(&book);
        CHECK(status == CARACAL_OK || (has_failed && status == CARACAL_OUT_OF_MEMORY));
        caracal_destroy(s);
        CHECK(book.live == 0);
    }
    matrix_free(&a);
}

/* The executor of one solver, whose `finish` fails once after so many calls. */
static struct {
    caracal_solver *solver;
    crl_executor executor;
    long calls_left;
} flaky;

static caracal_status finish_or_fail(void *context, crl_outcome *outcome, crl_message *message) {
    if (flaky.calls_left-- == 0) {
        return crl_fail(message, CARACAL_OUT_OF_MEMORY, "a kernel could not be loaded");
    }
    return crl_cpu_executor()->finish(context, outcome, message);
}

static void run_on_flaky_executor(void *context, int step, int32_t items, const void *job) {
    flaky.solver->context.executor = &flaky.executor;
    serial_runner_ops.run(context, step, items, job);
}

/* CUDA takes memory to load a kernel, so on a full GPU any step may fail. */
static void any_step_may_fail(void) {
    matrix a = large_matrix(0.5, 1);
    caracal_matrix A = matrix_view(&a);
    crl_runner_ops ops = serial_runner_ops;
    ops.run = run_on_flaky_executor;
    flaky.executor = *crl_cpu_executor();
    flaky.executor.finish = finish_or_fail;
    long failures = 0;
    for (long k = 0; flaky.calls_left <= 0; k += 1 + k) {
        caracal_options options = caracal_defaults();
        options.backend = CARACAL_BACKEND_CPU;
        options.device_count = 1;
        flaky.solver = caracal_create(&options);
        flaky.solver->context.setup.hooks.runner = &ops;
        flaky.calls_left = k;
        caracal_status status = caracal_analyze(flaky.solver, &A);
        failures += flaky.calls_left < 0;
        CHECK(status == CARACAL_OK || (flaky.calls_left < 0 && status == CARACAL_OUT_OF_MEMORY));
        CHECK(status != CARACAL_OK || caracal_factor(flaky.solver, a.values) == CARACAL_OK);
        caracal_destroy(flaky.solver);
    }
    CHECK(failures > 3);
    matrix_free(&a);
}

int main(void) {
    RUN_ON_BACKENDS(the_rows_are_the_hosts);
    RUN_ON_BACKENDS(the_fronts_are_the_hosts);
    RUN_ON_BACKENDS(the_scales_are_the_hosts);
    RUN(the_room_for_many_entries_does_not_overflow);
    RUN_ON_BACKENDS(every_layout_is_solved);
    RUN_ON_BACKENDS(the_host_gets_the_entries_that_it_needs);
    RUN_ON_BACKENDS(it_keeps_to_the_memory_limit);
    RUN_ON_BACKENDS(it_takes_no_more_memory_than_the_factors);
    RUN_ON_BACKENDS(allocations_may_fail);
    RUN(any_step_may_fail);
    return check_exit_code();
}
