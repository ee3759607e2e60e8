/* The dense LU's interface: its distribution, its model, bad input, and failures of memory or of a
 * rank. */
#include <limits.h>

#include "../bench/rtx_2080_ti.h"
#include "ledger.h"
#include "test_dense.h"

static const site one_device = {{"simulated device", false, false, 0}, 1, 1, NULL, NULL};

static void deals_every_entry_once(void) {
    caracal_distribution d = {23, 4, 2, 3, {0}};
    int times[23][23] = {{0}};
    for (int rank = 0; rank < 6; rank++) {
        for (int64_t i = 0; i < caracal_local_rows(&d, rank); i++) {
            for (int64_t j = 0; j < caracal_local_cols(&d, rank); j++) {
                int64_t row = caracal_global_row(&d, rank, i);
                int64_t col = caracal_global_col(&d, rank, j);
                times[row][col] += row / 4 % 2 * 3 + col / 4 % 3 == rank;
            }
        }
    }
    for (int i = 0; i < 23 * 23; i++) {
        CHECK(times[i / 23][i % 23] == 1);
    }
    CHECK(caracal_local_rows(&d, 6) == -1 && caracal_local_cols(NULL, 0) == -1);
    CHECK(caracal_global_row(&d, 0, 12) == -1 && caracal_global_col(&d, 0, -1) == -1);
    d.block = 0;
    CHECK(caracal_local_rows(&d, 0) == -1);
}

static void chooses_what_is_left_open(const site *at) {
    caracal_options options = options_at(at);
    caracal_dense_lu *lu = create_at(at, &options);
    CHECK(isnan(caracal_dense_get(lu, "predicted_ms")));
    for (int given_cols = 0; given_cols <= 2; given_cols++) {
        caracal_distribution d = {600, 0, 0, given_cols, {0}};
        CHECK(gives(lu, caracal_dense_analyze(lu, CARACAL_DOUBLE, &d), CARACAL_OK));
        CHECK(d.block > 0 && d.grid_rows * d.grid_cols == at->grid_rows * at->grid_cols);
        CHECK(given_cols == 0 || d.grid_cols == given_cols);
        CHECK(caracal_dense_get(lu, "predicted_ms") > 0);
        CHECK(caracal_dense_get(lu, "predicted_speedup") > 0);
        CHECK(caracal_dense_get(lu, "predicted_bytes_sent") >= 0);
    }
    CHECK(isnan(caracal_dense_get(lu, "lu_entries")));
    caracal_dense_destroy(lu);
}

static crl_dense_forecast forecast_of(const crl_hardware *hardware, int devices,
                                      crl_dense_layout layout) {
    crl_memory mem = caracal_defaults().allocator;
    crl_dense_forecast forecast;
    CHECK(crl_choose_layout(&mem, hardware, devices, &layout, &forecast) == CARACAL_OK);
    return forecast;
}

static void model_keeps_to_its_bounds(void) {
    crl_hardware hardware = rtx_2080_ti();
    crl_dense_layout open = {{0, 0}, 4096, 0, CARACAL_DOUBLE, 1};
    crl_dense_layout pair = {{1, 2}, 4096, 256, CARACAL_DOUBLE, 1};
    crl_dense_forecast best = forecast_of(&hardware, 2, open);
    crl_dense_forecast given = forecast_of(&hardware, 2, pair);
    CHECK(best.prediction.seconds <= given.prediction.seconds);
    CHECK(best.prediction.seconds >= 2.0 / 3 * pow(4096, 3) / (2 * hardware.flops));
    CHECK(best.speedup > 1 && best.speedup <= 2);
    /* Each panel but the last crosses once with its moves. The rows' sums go and return. */
    int64_t pivots = 4096 - 256;
    CHECK(given.prediction.bytes_sent == 8 * (pivots * (4096 + 512) / 2 + pivots + 2 * 4096));
    CHECK(forecast_of(&hardware, 1, open).prediction.bytes_sent == 0);
}

static bool refuses(const caracal_dense_lu *lu, caracal_status status, const char *words) {
    return gives(lu, status, CARACAL_INVALID_INPUT) && strstr(caracal_dense_message(lu), words);
}

static void refuses_bad_distributions(void) {
    const struct {
        caracal_distribution d;
        const char *words;
    } bad[] = {{{-1, 0, 0, 0, {0}}, "n is"},       {{INT64_MAX, 0, 0, 0, {0}}, "n is"},
               {{9, -1, 0, 0, {0}}, "block"},      {{9, 2049, 0, 0, {0}}, "block"},
               {{1000000, 2, 0, 0, {0}}, "block"}, {{9, 0, 2, 0, {0}}, "grid"},
               {{9, 0, -1, -1, {0}}, "grid"},      {{9, 0, INT_MAX, INT_MAX, {0}}, "grid"},
               {{9, 0, 0, 0, {1}}, "reserved"}};
    caracal_options options = options_at(&one_device);
    caracal_dense_lu *lu = caracal_dense_create(&options);
    caracal_distribution d;
    for (int i = 0; i < LENGTH(bad); i++) {
        d = bad[i].d;
        CHECK(refuses(lu, caracal_dense_analyze(lu, CARACAL_DOUBLE, &d), bad[i].words));
    }
    d = (caracal_distribution){.n = 9};
    CHECK(refuses(lu, caracal_dense_analyze(lu, 4, &d), "type"));
    CHECK(refuses(lu, caracal_dense_analyze(lu, CARACAL_DOUBLE, NULL), "NULL"));
    caracal_dense_destroy(lu);
    options.tolerance = -1;
    lu = caracal_dense_create(&options);
    CHECK(refuses(lu, caracal_dense_analyze(lu, CARACAL_DOUBLE, &d), "tolerance"));
    caracal_dense_destroy(lu);
}

static void refuses_bad_views_and_orders(void) {
    double a[] = {4, 2, 1, 3};
    double b[] = {6, 8, 0, 0};
    caracal_dense A = caracal_columns(CARACAL_DOUBLE, 2, 2, a);
    caracal_dense B = caracal_columns(CARACAL_DOUBLE, 2, 1, b);
    caracal_dense floats = caracal_columns(CARACAL_FLOAT, 2, 2, a);
    caracal_dense by_rows = {.values = a, .rows = 2, .cols = 2, .row_stride = 2, .col_stride = 1};
    caracal_distribution d = {.n = 2};
    caracal_dense_lu *lu = caracal_dense_create(NULL);
    CHECK(gives(lu, caracal_dense_factor(lu, &A), CARACAL_OUT_OF_ORDER));
    CHECK(gives(lu, caracal_dense_analyze(lu, CARACAL_DOUBLE, &d), CARACAL_OK));
    CHECK(gives(lu, caracal_dense_solve(lu, &B, &B), CARACAL_OUT_OF_ORDER));
    CHECK(refuses(lu, caracal_dense_factor(lu, NULL), "A is NULL"));
    CHECK(refuses(lu, caracal_dense_factor(lu, &floats), "type"));
    CHECK(gives(lu, caracal_dense_factor(lu, &by_rows), CARACAL_UNSUPPORTED));
    CHECK(gives(lu, caracal_dense_factor(lu, &A), CARACAL_OK));
    CHECK(refuses(lu, caracal_dense_solve(lu, &B, &A), "columns"));
    CHECK(refuses(lu, caracal_dense_solve(lu, &B, NULL), "X is NULL"));
    caracal_dense shifted = caracal_columns(CARACAL_DOUBLE, 2, 1, b + 1);
    CHECK(refuses(lu, caracal_dense_solve(lu, &B, &shifted), "overlaps"));
    CHECK(gives(lu, caracal_dense_solve(lu, &B, &B), CARACAL_OK) && b[0] == 1 && b[1] == 2);
    CHECK(refuses(lu, caracal_dense_factor(lu, &B), "2 x 1"));
    CHECK(gives(lu, caracal_dense_solve(lu, &B, &B), CARACAL_OUT_OF_ORDER));
    caracal_dense_destroy(lu);
    caracal_dense_destroy(NULL);
    CHECK(caracal_dense_factor(NULL, &A) == CARACAL_OUT_OF_MEMORY);
}

static void refuses_a_communicator_without_a_gpu(void) {
    if (gpu_is_present()) {
        check_skip("there is a GPU");
        return;
    }
    caracal_distribution d = {.n = 2};
    caracal_options options = {.communicator = &d};
    caracal_dense_lu *lu = caracal_dense_create(&options);
    CHECK(gives(lu, caracal_dense_analyze(lu, CARACAL_DOUBLE, &d), CARACAL_UNSUPPORTED));
    caracal_dense_destroy(lu);
}

static void keeps_to_the_memory_limit(const site *at) {
    caracal_options options = options_at(at);
    dense_system s = random_system(at, CARACAL_DOUBLE, 50, 8, 1);
    caracal_dense_lu *lu = create_at(at, &options);
    CHECK(is_solved(at, lu, &s));
    long needed = (long)caracal_dense_get(lu, "peak_device_bytes");
    for (options.memory_limit = needed - 1; options.memory_limit <= needed;
         options.memory_limit++) {
        caracal_dense_destroy(lu);
        lu = create_at(at, &options);
        bool fits = options.memory_limit == needed;
        CHECK(gives(lu, work_through(at, lu, &s), fits ? CARACAL_OK : CARACAL_OUT_OF_MEMORY));
        CHECK(fits || text_names(caracal_dense_message(lu), needed));
    }
    free_system(&s);
    caracal_dense_destroy(lu);
}

/* Only the last rank's allocations fail, and on a GPU only those of the device. Counting starts
 * once the object exists. Returns whether the work came as far as the refusal. */
static bool survives_refusal(const site *at, dense_system *s, long refused) {
    ledger book = {0};
    caracal_options options = options_at(at);
    keep_ledger(&book, &options);
    if (at->by.on_gpu) {
        options.allocator = caracal_defaults().allocator;
    }
    caracal_dense_lu *lu = create_at(at, &options);
    bool is_victim = !at->rank || at->rank->index == at->rank->count - 1;
    if (is_victim) {
        refuse_from_now(&book, refused);
    }
    caracal_status status = work_through(at, lu, s);
    CHECK(!is_victim || has_refused(&book) == (status != CARACAL_OK));
    if (status != CARACAL_OK) {
        CHECK(gives(lu, status, CARACAL_OUT_OF_MEMORY));
        CHECK(strstr(caracal_dense_message(lu), "memory"));
    }
    book.last_refused = 0;
    CHECK(is_solved(at, lu, s));
    caracal_dense_destroy(lu);
    CHECK(book.live == 0);
    return status != CARACAL_OK;
}

static void refuse_each_allocation(const site *at, dense_system *s) {
    long refused = 1;
    while (survives_refusal(at, s, refused) && !check_failed_checks) {
        refused++;
    }
    CHECK(refused > CRL_DENSE_BUFFERS);
}

static void survives_each_failed_allocation(const site *at) {
    dense_system s = random_system(at, CARACAL_DOUBLE, 11, 4, 2);
    refuse_each_allocation(at, &s);
    free_system(&s);
}

/* A floating chain of high contrast, which only the sparse solver's opinion makes ok. */
static void survives_each_failed_allocation_of_an_opinion(const site *at) {
    enum { N = 12 };
    dense_system s = random_system(at, CARACAL_DOUBLE, N, 4, 1);
    memset(s.a, 0, (size_t)N * N * sizeof *s.a);
    memset(s.b, 0, N * sizeof *s.b);
    for (int i = 1; i < N; i++) {
        double conductance = i % 2 ? 1.1e13 + i : 0.7;
        s.a[i + i * N] += conductance;
        s.a[(i - 1) + (i - 1) * N] += conductance;
        s.a[i + (i - 1) * N] = -conductance;
        s.a[(i - 1) + i * N] = -conductance;
    }
    s.b[0] = 1;
    s.b[N - 1] = -1;
    refuse_each_allocation(at, &s);
    free_system(&s);
}

static void survives_one_failed_allocation(const site *at) {
    dense_system s = random_system(at, CARACAL_DOUBLE, 11, 4, 2);
    CHECK(survives_refusal(at, &s, 2));
    free_system(&s);
}

static void tells_all_of_one_ranks_mistake(const site *at) {
    caracal_options options = options_at(at);
    caracal_dense_lu *lu = create_at(at, &options);
    dense_system s = random_system(at, CARACAL_DOUBLE, 30, 4, 2);
    bool errs = at->rank->index == 1;
    caracal_distribution other = s.d;
    other.block += errs;
    CHECK(refuses(lu, caracal_dense_analyze(lu, s.type, &other), "rank 1"));
    CHECK(gives(lu, caracal_dense_analyze(lu, s.type, &s.d), CARACAL_OK));
    CHECK(refuses(lu, errs ? caracal_dense_factor(lu, NULL) : factor_system(at, lu, &s), "rank 1"));
    CHECK(gives(lu, factor_system(at, lu, &s), CARACAL_OK));
    s.sides -= errs;
    CHECK(refuses(lu, solve_system(at, lu, &s), "right-hand sides"));
    s.sides += errs;
    CHECK(is_solved(at, lu, &s));
    free_system(&s);
    caracal_dense_destroy(lu);
}

static void die_in_a_panel(void *context, const crl_dense_call *call, int lane, void *stream) {
    if (call->shape.kind == CRL_DENSE_FACTOR) {
        kill_this_rank();
    }
#ifdef CARACAL_CUDA
    if (stream) {
        crl_cuda_dense_kernels()->run(context, call, lane, stream);
        return;
    }
#endif
    crl_cpu_dense_kernels()->run(context, call, lane, stream);
}

static void outlives_a_rank(const site *at) {
    caracal_options options = options_at(at);
    options.timeout = at->by.on_gpu ? 3 : options.timeout;
    caracal_dense_lu *lu = create_at(at, &options);
    dense_system s = random_system(at, CARACAL_DOUBLE, 30, 4, 1);
    CHECK(gives(lu, caracal_dense_analyze(lu, s.type, &s.d), CARACAL_OK));
    crl_dense_kernels doomed = *lu->kernels;
    doomed.run = die_in_a_panel;
    lu->kernels = at->rank->index == 0 ? &doomed : lu->kernels;
    CHECK(gives(lu, factor_system(at, lu, &s), CARACAL_RANK_LOST));
    CHECK(solve_system(at, lu, &s) < 0);
    CHECK(gives(lu, caracal_dense_analyze(lu, s.type, &s.d), CARACAL_RANK_LOST));
    free_system(&s);
    caracal_dense_destroy(lu);
}

int main(void) {
    start_ranks();
    RUN(deals_every_entry_once);
    RUN_AT(simulated, 2, 3, chooses_what_is_left_open);
    RUN_AT(simulated_ranks, 1, 2, chooses_what_is_left_open);
    RUN(model_keeps_to_its_bounds);
    RUN(refuses_bad_distributions);
    RUN(refuses_bad_views_and_orders);
    RUN(refuses_a_communicator_without_a_gpu);
    RUN_AT(simulated, 2, 2, keeps_to_the_memory_limit);
    RUN_AT(logical, 2, 2, keeps_to_the_memory_limit);
    RUN_AT(simulated, 2, 2, survives_each_failed_allocation);
    RUN_AT(simulated, 2, 2, survives_each_failed_allocation_of_an_opinion);
    RUN_AT(simulated_ranks, 2, 2, survives_each_failed_allocation);
    RUN_AT(simulated_ranks, 2, 2, survives_each_failed_allocation_of_an_opinion);
    RUN_AT(logical, 1, 2, survives_each_failed_allocation);
    RUN_AT(nccl, 1, 2, survives_one_failed_allocation);
    RUN_AT(simulated_ranks, 2, 3, tells_all_of_one_ranks_mistake);
    run_at((site){simulated_ranks, 2, 3, outlives_a_rank, NULL}, 0, "outlives_a_rank");
    run_at((site){nccl, 1, 2, outlives_a_rank, NULL}, 0, "outlives_a_rank");
    return check_exit_code();
}
