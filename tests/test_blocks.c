/* The block triangular form. Errors are measured without the library. */
#include "../ordering/components.h"
#include "ladder_cases.h"
#include "ledger.h"

static int64_t result(const caracal_solver *s, const char *name) {
    return caracal_get_int(s, name);
}

/* Two columns share a component just if each reaches the other, by Warshall's closure. */
static void components_agree_with_reachability(void) {
    enum { N = 40 };
    const crl_memory mem = {0};
    uint64_t seed = 1;
    for (int trial = 0; trial < 200; trial++) {
        bool reaches[N][N] = {{false}};
        int64_t start[N + 1] = {0};
        int32_t index[N * N];
        int32_t component[N];
        int *row_of_col = random_permutation(&seed, N);
        int32_t col_of_row[N];
        crl_invert_permutation(N, row_of_col, col_of_row);
        for (int e = 0; e < N * N; e++) {
            int j = col_of_row[e / N];
            start[e / N + 1] = CRL_MAX(start[e / N + 1], start[e / N]);
            reaches[j][e % N] = j == e % N || random_below(&seed, 200) <= trial % 12;
            index[start[e / N + 1]] = e % N;
            start[e / N + 1] += reaches[j][e % N];
        }
        for (int e = 0; e < N * N * N; e++) {
            int via = e / (N * N);
            reaches[e / N % N][e % N] |= reaches[e / N % N][via] && reaches[via][e % N];
        }
        crl_pattern rows = {N, start, index};
        bool agrees = crl_strong_components(&mem, &rows, row_of_col, component) > 0;
        for (int e = 0; e < N * N; e++) {
            int i = e / N;
            int j = e % N;
            agrees &= (component[i] == component[j]) == (reaches[i][j] && reaches[j][i]);
            agrees &= !reaches[i][j] || component[j] <= component[i];
        }
        CHECK(agrees);
        free(row_of_col);
    }
}

/* The check is off, so that no refinement can make up for a wrong substitution. */
static void blocks_of_all_sizes_are_solved(caracal_solver *unused) {
    (void)unused;
    const int smalls[] = {1, 3, CRL_BLOCK};
    for (int i = 0; i < 12; i++) {
        int type = i % 4;
        matrix a =
            reducible(i, i < 6 ? 1500 : 12000, smalls[i % 3], i / 2 % 3, type_is_complex(type));
        caracal_solver *s = analyzed_by_blocks(&a);
        caracal_dense values = values_in(type, &a);
        set(s, "check", "off");
        CHECK(caracal_factor_view(s, &values) == CARACAL_OK && result(s, "blocks") > 1);
        CHECK(solves_every_way(s, type, &a, type_tolerance(type)));
        CHECK(i / 2 % 3 > 0 || result(s, "lu_entries") == matrix_entries(&a));
        caracal_destroy(s);
        free(values.values);
        matrix_free(&a);
    }
}

static void reducible_problems_have_little_fill(caracal_solver *s) {
    matrix lower = generated("lower-20");
    matrix upwind = generated("upwind-30");
    CHECK(factors(s, &lower) && solves(s, &lower, CARACAL_PLAIN));
    CHECK(result(s, "blocks") == lower.rows && result(s, "lu_entries") == matrix_entries(&lower));
    CHECK(factors(s, &upwind) && solves(s, &upwind, CARACAL_TRANSPOSE));
    CHECK(result(s, "lu_entries") <= 1.5 * matrix_entries(&upwind));
    set(s, "precision", "mixed");
    CHECK(factors(s, &upwind) && solves(s, &upwind, CARACAL_PLAIN) && !took(s, "double"));
    matrix_free(&lower);
    matrix_free(&upwind);
}

static void a_long_chain_is_ordered_whole(caracal_solver *s) {
    enum { N = 50000 };
    triplets t = {0};
    for (int i = 0; i < N; i++) {
        triplets_add(&t, i, i, 2);
        triplets_add(&t, i, CRL_MAX(i - 1, 0), -1);
    }
    matrix a = built_from(&t, N);
    CHECK(factors(s, &a) && solves(s, &a, CARACAL_PLAIN) && result(s, "blocks") == 1);
    matrix_free(&a);
}

/* Their order decides ties in the ordering. */
static void both_ways_to_the_graph_list_the_same_neighbours(caracal_solver *s) {
    matrix a = generated("circuit-10");
    CHECK(factors(s, &a));
    const crl_memory *mem = &s->context.mem;
    const crl_symbolic *symbolic = s->factors.symbolic;
    const crl_pattern *rows = &symbolic->input.rows;
    crl_blocks blocks;
    crl_graph graph[3] = {{0}};
    int64_t lone_entries = 0;
    CHECK(crl_find_blocks(mem, rows, symbolic->row_of_col, &blocks) == CARACAL_OK);
    CHECK(crl_matched_graph(mem, rows, symbolic->row_of_col, 1, &graph[0], &lone_entries) ==
          CARACAL_OK);
    CHECK(crl_cut_couplings(mem, &graph[0], &blocks, &graph[1]) == CARACAL_OK);
    CHECK(crl_block_graph(mem, &symbolic->input, symbolic->row_of_col, &blocks, &graph[2]) ==
          CARACAL_OK);
    CHECK(memcmp(graph[1].start, graph[2].start, (a.rows + 1) * sizeof(int64_t)) == 0 &&
          memcmp(graph[1].index, graph[2].index, graph[2].start[a.rows] * sizeof(int32_t)) == 0);
    for (int i = 0; i < LENGTH(graph); i++) {
        crl_pattern_free(mem, &graph[i]);
    }
    crl_blocks_free(mem, &blocks);
    matrix_free(&a);
}

/* Few of its entries lack their mirror image, and it has little fill. */
static void a_cpu_takes_a_circuit_by_blocks(caracal_solver *s) {
    matrix a = generated("circuit-10");
    CHECK(factors(s, &a) && solves_every_way(s, CARACAL_DOUBLE, &a, 1e-14));
    CHECK(on_gpu() || result(s, "blocks") > 1);
    matrix_free(&a);
}

/* Without a matching, and with the diagonal set to zero in all but the singletons. */
static void blocks_and_the_core_may_need_pivots(caracal_solver *s) {
    matrix a = generated("upwind-24");
    set(s, "matching", "off");
    CHECK(factors(s, &a) && result(s, "blocks") > 1);
    for (int i = 0; i < a.rows; i++) {
        int is_in_core = a.col[a.row_start[i + 1] - 1] > i;
        for (int p = a.row_start[i]; is_in_core && i % 2 && p < a.row_start[i + 1]; p++) {
            a.values[p] *= a.col[p] != i;
        }
    }
    CHECK(refactor(s, &a) == CARACAL_OK && solves_every_way(s, CARACAL_DOUBLE, &a, 1e-14));
    CHECK(took(s, "repivot") && result(s, "blocks") > 1);
    matrix_free(&a);
}

static void a_zero_singleton_is_singular(caracal_solver *s) {
    matrix a = generated("upwind-20");
    double *x = matrix_known_rhs(&a, CARACAL_PLAIN);
    CHECK(factors(s, &a) && result(s, "blocks") > 1);
    a.values[a.row_start[6] - 1] = 0;
    CHECK(refactor(s, &a) == CARACAL_OK && is_status(s, caracal_solve(s, x, x), CARACAL_SINGULAR));
    free(x);
    matrix_free(&a);
}

static void the_cache_and_several_devices_keep_the_blocks(caracal_solver *unused) {
    (void)unused;
    matrix a = reducible(1, 6000, 4, 2, false);
    for (int devices = 1; devices <= 3; devices++) {
        caracal_options options = backend_options();
        options.device_count = devices;
        options.memory_limit = devices == 2 ? 0 : 1500000;
        options.check = CARACAL_OFF;
        caracal_solver *s = caracal_create(&options);
        CHECK(factors(s, &a) && solves_every_way(s, CARACAL_DOUBLE, &a, 1e-14));
        CHECK(s->factors.spread && result(s, "blocks") > 1);
        caracal_destroy(s);
    }
    matrix_free(&a);
}

static void any_allocation_for_blocks_may_fail(caracal_solver *unused) {
    (void)unused;
    matrix a = reducible(2, on_gpu() ? 2000 : 300, 3, 1, false);
    caracal_matrix A = matrix_view(&a);
    ledger book = {0};
    caracal_options options = backend_options();
    options.threads = 1;
    keep_ledger(&book, &options);
    caracal_solver *s = caracal_create(&options);
    for (long k = 1; has_refused(&book); k++) {
        caracal_factors exported = {0};
        refuse_from_now(&book, k);
        caracal_status status = analyze_and_factor(s, &A, matrix_entries(&a));
        status = status == CARACAL_OK ? caracal_export_factors(s, &exported) : status;
        CHECK(status == CARACAL_OK || is_status(s, status, CARACAL_OUT_OF_MEMORY));
        caracal_free_factors(&exported);
    }
    CHECK(result(s, "blocks") > 1);
    caracal_destroy(s);
    CHECK(book.live == 0);
    matrix_free(&a);
}

int main(void) {
    RUN(components_agree_with_reachability);
    RUN_ON_BACKENDS(blocks_of_all_sizes_are_solved);
    RUN_ON_BACKENDS(reducible_problems_have_little_fill);
    RUN_ON_BACKENDS(a_cpu_takes_a_circuit_by_blocks);
    RUN_ON_BACKENDS(both_ways_to_the_graph_list_the_same_neighbours);
    RUN_ON_BACKENDS(a_long_chain_is_ordered_whole);
    RUN_ON_BACKENDS(blocks_and_the_core_may_need_pivots);
    RUN_ON_BACKENDS(a_zero_singleton_is_singular);
    RUN_ON_BACKENDS(the_cache_and_several_devices_keep_the_blocks);
    RUN_ON_BACKENDS(any_allocation_for_blocks_may_fail);
    return check_exit_code();
}
