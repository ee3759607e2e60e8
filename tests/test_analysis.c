/* The threaded steps of analysis: they are right, and the same for any number of threads. */
#include "../ordering/amd.h"
#include "../src/analysis/analysis.h"
#include "../src/analysis/equilibrate.h"
#include "../src/base/loops.h"
#include "ordering_cases.h"
#include "same_analysis.h"

static const int thread_counts[] = {2, 3, 16};

typedef struct analyzed {
    crl_input input;
    crl_analysis analysis;
} analyzed;

static bool analyze(const caracal_matrix *A, const int32_t *row_of_col, int ordering, int threads,
                    analyzed *result) {
    crl_message message;
    crl_order_request request = {.ordering = ordering, .threads = threads, .for_gpu = 1};
    memset(result, 0, sizeof *result);
    return CHECK(!crl_read_input(&system_memory, A, threads, &result->input, &message)) &&
           CHECK(result->input.threads == threads) &&
           CHECK(!crl_analyze(&system_memory, &result->input, row_of_col, &request,
                              &result->analysis, &message));
}

static void analyzed_free(analyzed *result) {
    crl_analysis_free(&system_memory, &result->analysis);
    crl_input_free(&system_memory, &result->input);
}

static bool same_system(const crl_system *a, const crl_system *b) {
    return same_outline(a, b) && same(a->lines[CRL_L].index, b->lines[CRL_L].index, a->entries) &&
           same(a->sources.start, b->sources.start, a->entries + 1) &&
           same(a->sources.source, b->sources.source, crl_first_source(&a->sources, a->entries)) &&
           same(a->arrowheads.of_entry, b->arrowheads.of_entry, a->entries) &&
           same(a->arrowheads.target, b->arrowheads.target, a->entries);
}

static void check_thread_counts(const caracal_matrix *A, const int32_t *row_of_col, int ordering) {
    analyzed alone;
    bool ok = analyze(A, row_of_col, ordering, 1, &alone);
    for (int i = 0; ok && i < LENGTH(thread_counts); i++) {
        analyzed shared;
        ok = analyze(A, row_of_col, ordering, thread_counts[i], &shared) &&
             CHECK(shared.analysis.ordering == alone.analysis.ordering) &&
             CHECK(shared.analysis.lu_entries == alone.analysis.lu_entries) &&
             CHECK(same_tree(&shared.analysis.tree, &alone.analysis.tree)) &&
             CHECK(same_system(&shared.analysis.system, &alone.analysis.system));
        analyzed_free(&shared);
    }
    analyzed_free(&alone);
}

/* The identity, with the first of every `stride` rows exchanged for the next. */
static int32_t *nearly_identity(int32_t n, int32_t stride) {
    int32_t *row_of_col = ZEROED(int32_t, n);
    for (int32_t j = 0; j < n; j++) {
        row_of_col[j] = j;
        if (j % stride == 1) {
            row_of_col[j] = j - 1;
            row_of_col[j - 1] = j;
        }
    }
    return row_of_col;
}

static void threads_do_not_change_the_analysis(void) {
    const char *names[] = {"cd2d-90", "fem3d-8", "circuit-12", "kkt-13"};
    for (int i = 0; i < LENGTH(names); i++) {
        matrix a = generated(names[i]);
        caracal_matrix A = matrix_view(&a);
        for (int ordering = CARACAL_ORDERING_AUTO; ordering <= CARACAL_ORDERING_NATURAL;
             ordering++) {
            int32_t *row_of_col = nearly_identity(a.rows, ordering % 2 ? 7 : 1);
            check_thread_counts(&A, row_of_col, ordering);
            free(row_of_col);
        }
        matrix_free(&a);
    }
}

static void the_cpu_gets_smaller_fronts(void) {
    matrix a = generated("circuit-12");
    caracal_matrix A = matrix_view(&a);
    int32_t *identity = nearly_identity(a.rows, 1);
    crl_order_request request = {.ordering = CARACAL_ORDERING_AMD, .threads = 1, .for_gpu = 0};
    crl_message message;
    crl_analysis for_cpu = {0};
    analyzed for_gpu;
    if (analyze(&A, identity, request.ordering, 1, &for_gpu) &&
        CHECK(
            !crl_analyze(&system_memory, &for_gpu.input, identity, &request, &for_cpu, &message))) {
        CHECK(for_cpu.tree.count > for_gpu.analysis.tree.count);
        CHECK(for_cpu.lu_entries == for_gpu.analysis.lu_entries);
    }
    crl_analysis_free(&system_memory, &for_cpu);
    analyzed_free(&for_gpu);
    free(identity);
    matrix_free(&a);
}

/* The links from `first` on must share out the node's pivots. Returns the link after them. */
static int32_t check_chain(const crl_supernodes *whole, int32_t node, const crl_supernodes *cut,
                           int32_t first) {
    const int32_t largest_chained_front = 80;
    int32_t end = whole->first_pivot[node + 1];
    int32_t pivots = end - whole->first_pivot[node];
    bool is_small = pivots + whole->updates[node] <= largest_chained_front;
    int32_t last = first + (is_small ? (pivots - 1) / CRL_BLOCK : 0);
    if (!CHECK(last < cut->count)) {
        return cut->count;
    }
    CHECK(cut->first_pivot[first] == whole->first_pivot[node] && cut->first_pivot[last + 1] == end);
    for (int32_t link = first; link < last; link++) {
        CHECK(cut->parent[link] == link + 1);
        CHECK(cut->first_pivot[link + 2] - cut->first_pivot[link + 1] == CRL_BLOCK);
        CHECK(cut->updates[link] <= end - cut->first_pivot[link + 1] + whole->updates[node]);
    }
    CHECK(cut->updates[last] == whole->updates[node]);
    if (whole->parent[node] < 0) {
        CHECK(cut->parent[last] < 0);
    } else if (CHECK(cut->parent[last] > last)) {
        CHECK(cut->first_pivot[cut->parent[last]] == whole->first_pivot[whole->parent[node]]);
    }
    return last + 1;
}

static caracal_status find_batch_supernodes(const crl_memory *mem, const crl_graph *graph,
                                            crl_supernodes *supernodes) {
    crl_elimination elimination = {0};
    int32_t *order = ZEROED(int32_t, graph->n);
    caracal_status status = crl_amd(mem, graph, order);
    if (status == CARACAL_OK) {
        status = crl_eliminate(mem, graph, order, 1, &elimination);
    }
    if (status == CARACAL_OK) {
        status = crl_find_supernodes(mem, &elimination, CRL_FOR_BATCH_ON_GPU, 0, 1, supernodes);
    }
    crl_elimination_free(mem, &elimination);
    free(order);
    return status;
}

/* Frees the sample. Returns how many supernodes the cutting has added. */
static int32_t check_chains(sample a) {
    sample graph = graph_of(a);
    crl_supernodes whole = {0};
    crl_supernodes cut = {0};
    if (CHECK(!find_batch_supernodes(&system_memory, &graph.pattern, &whole)) &&
        CHECK(!find_batch_supernodes(&system_memory, &graph.pattern, &cut)) &&
        CHECK(!crl_cut_into_chains(&system_memory, &graph.pattern, 1, &cut))) {
        int32_t link = 0;
        for (int32_t node = 0; node < whole.count; node++) {
            link = check_chain(&whole, node, &cut, link);
        }
        CHECK(link == cut.count && same(cut.order, whole.order, graph.pattern.n));
    }
    int32_t added = cut.count - whole.count;
    crl_supernodes_free(&system_memory, &whole);
    crl_supernodes_free(&system_memory, &cut);
    sample_free(&graph);
    return added;
}

static sample clique(int32_t n) {
    triplets t = {0};
    for (int32_t i = 0; i < n; i++) {
        for (int32_t j = 0; j < i; j++) {
            add_edge(&t, i, j);
        }
    }
    return sample_of_triplets(&t, n);
}

static void small_supernodes_become_chains(void) {
    CHECK(check_chains(clique(32)) == 0);
    CHECK(check_chains(clique(33)) == 1);
    CHECK(check_chains(clique(64)) == 1);
    CHECK(check_chains(clique(80)) == 2);
    CHECK(check_chains(clique(81)) == 0);
    CHECK(check_chains(sample_named("cd2d-32")) > 0);
    CHECK(check_chains(sample_named("cd3d-7")) > 0);
}

static bool is_quicker_on_cpu(matrix a) {
    caracal_matrix A = matrix_view(&a);
    crl_input input = {0};
    crl_message message;
    int is_quicker = 0;
    CHECK(!crl_read_input(&system_memory, &A, 1, &input, &message) &&
          !crl_is_quicker_on_cpu(&system_memory, &input.rows, &is_quicker));
    crl_input_free(&system_memory, &input);
    matrix_free(&a);
    return is_quicker;
}

static void fill_decides_what_is_quicker_on_the_cpu(void) {
    uint64_t seed = 4;
    CHECK(is_quicker_on_cpu(generated("cd2d-30")));
    CHECK(!is_quicker_on_cpu(random_matrix(&seed, 900, 4, DIAGONAL_DOMINANT, false)));
    CHECK(!is_quicker_on_cpu(generated("cd3d-20")));
    CHECK(!is_quicker_on_cpu(generated("cd2d-200")));
}

/* Whether entry p of the system is (i, j) of the permuted matrix, there and in its front. */
static bool is_in_place(const crl_analysis *analysis, int32_t p, int32_t i, int32_t j) {
    const crl_tree *tree = &analysis->tree;
    const crl_system *system = &analysis->system;
    const crl_lines *rows = &system->lines[CRL_L];
    const int32_t *start = system->arrowheads.start;
    int32_t place = system->arrowheads.of_entry[p];
    int side = place >= start[system->n] ? CRL_U : CRL_L;
    int32_t pivot = side == CRL_U ? i : j;
    int32_t front = 0;
    while (tree->first_pivot[front + 1] <= pivot) {
        front++;
    }
    int32_t position = system->arrowheads.target[place] / CRL_TILE;
    int32_t update = position - crl_tree_pivots(tree, front);
    int32_t other = update < 0 ? tree->first_pivot[front] + position
                               : tree->row[tree->first_row[front] + update];
    start += (int64_t)side * system->n + pivot;
    return rows->start[i] <= p && p < rows->start[i + 1] && rows->index[p] == j &&
           start[0] <= place && place < start[1] && other == (side == CRL_U ? j : i) &&
           system->arrowheads.target[place] % CRL_TILE ==
               (pivot - tree->first_pivot[front]) % CRL_TILE;
}

static void shuffled_duplicates_reach_their_fronts(void) {
    enum { N = 3000, GIVEN = 40000 };
    uint64_t seed = 1;
    int *row = ZEROED(int, GIVEN);
    int *col = ZEROED(int, GIVEN);
    for (int k = 0; k < GIVEN; k++) {
        row[k] = random_below(&seed, N);
        col[k] = (row[k] + random_below(&seed, 12)) % N;
    }
    caracal_matrix A = caracal_coo(N, GIVEN, row, col, NULL);
    int32_t *row_of_col = nearly_identity(N, 5);
    check_thread_counts(&A, row_of_col, CARACAL_ORDERING_ND);
    analyzed result;
    if (analyze(&A, row_of_col, CARACAL_ORDERING_ND, 3, &result)) {
        const crl_system *system = &result.analysis.system;
        int32_t misplaced = 0;
        for (int32_t p = 0; p < system->entries; p++) {
            for (int32_t s = system->sources.start[p]; s < system->sources.start[p + 1]; s++) {
                int32_t k = system->sources.source[s];
                misplaced += !is_in_place(&result.analysis, p, system->place[CRL_L][row[k]],
                                          system->place[CRL_U][col[k]]);
            }
        }
        CHECK(misplaced == 0 && is_permutation(system->sources.source, GIVEN));
        CHECK(is_permutation(system->arrowheads.of_entry, system->entries));
    }
    analyzed_free(&result);
    free(row_of_col);
    free(row);
    free(col);
}

static void the_graph_has_each_edge_once(void) {
    uint64_t seed = 2;
    for (int round = 0; round < 200; round++) {
        int32_t n = 1 + random_below(&seed, 40);
        sample a = random_sample(&seed, n, random_below(&seed, n * n));
        int32_t *row_of_col = random_permutation(&seed, n);
        crl_graph graph;
        int64_t lone_entries = 0;
        CHECK(!crl_matched_graph(&system_memory, &a.pattern, row_of_col, 1 + round % 3, &graph,
                                 &lone_entries));
        int64_t edges = 0;
        int32_t wrong = 0;
        for (int32_t i = 0; i < n; i++) {
            for (int32_t j = 0; j < n; j++) {
                bool is_edge = i != j && (crl_pattern_find(&a.pattern, row_of_col[i], j) >= 0 ||
                                          crl_pattern_find(&a.pattern, row_of_col[j], i) >= 0);
                edges += is_edge;
                wrong += is_edge != (crl_pattern_find(&graph, i, j) >= 0);
            }
        }
        CHECK(wrong == 0 && graph.start[n] == edges);
        crl_pattern_free(&system_memory, &graph);
        free(row_of_col);
        sample_free(&a);
    }
}

static double *plain_column_scales(const crl_pattern *rows, const double *magnitude) {
    double *scale = ZEROED(double, rows->n);
    for (int32_t i = 0; i < rows->n; i++) {
        double row_max = 0;
        for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            row_max = fmax(row_max, magnitude[p]);
        }
        for (int64_t p = rows->start[i]; row_max > 0 && p < rows->start[i + 1]; p++) {
            scale[rows->index[p]] = fmax(scale[rows->index[p]], magnitude[p] / row_max);
        }
    }
    for (int32_t j = 0; j < rows->n; j++) {
        scale[j] = scale[j] > 0 ? 1 / scale[j] : 1;
    }
    return scale;
}

static void strips_of_columns_scale_like_one_pass(void) {
    uint64_t seed = 5;
    for (int round = 0; round < 60; round++) {
        int32_t n = 1 + random_below(&seed, 1 + round * 20);
        sample a = random_sample(&seed, n, random_below(&seed, 4 * n));
        double *magnitude = ZEROED(double, a.pattern.start[n]);
        for (int64_t p = 0; p < a.pattern.start[n]; p++) {
            magnitude[p] = random_below(&seed, 20);
        }
        double *expected = plain_column_scales(&a.pattern, magnitude);
        double *found = ZEROED(double, n);
        crl_equilibrate(&a.pattern, magnitude, 1 + round % 7, found);
        CHECK(memcmp(found, expected, (size_t)n * sizeof *found) == 0);
        free(found);
        free(expected);
        free(magnitude);
        sample_free(&a);
    }
}

static void threads_name_the_first_bad_entry(void) {
    matrix a = generated("cd2d-90");
    caracal_matrix A = matrix_view(&a);
    caracal_options options = {.backend = CARACAL_BACKEND_CPU, .threads = 16};
    caracal_solver *s = caracal_create(&options);
    a.values[a.row_start[5003]] = NAN;
    a.values[a.row_start[8000]] = INFINITY;
    CHECK(is_status(s, caracal_analyze(s, &A), CARACAL_NOT_FINITE) && message_names(s, 5003));
    a.col[a.row_start[6007] - 1] = a.rows;
    a.col[a.row_start[7000]] = -1;
    CHECK(is_status(s, caracal_analyze(s, &A), CARACAL_INVALID_INPUT) && message_names(s, 6006));
    caracal_destroy(s);
    matrix_free(&a);
}

typedef struct chained {
    const int32_t *reach;
    uint32_t *value;
} chained;

/* Reads and changes the items reached, so that any other order leaves other values. */
static void mix_reached_items(void *context, int32_t begin, int32_t end) {
    const chained *items = context;
    for (int32_t v = begin; v < end; v++) {
        items->value[v] += 3 * items->value[items->reach[v]] + (uint32_t)v;
        items->value[items->reach[v]] *= 5;
    }
}

static void nested_loops_act_like_one_pass(void) {
    uint64_t seed = 3;
    for (int round = 0; round < 100; round++) {
        int32_t n = random_below(&seed, 1 + round * round);
        int32_t *reach = ZEROED(int32_t, n);
        for (int32_t v = 0; v < n; v++) {
            int32_t span = (v + 1) & -(v + 1); /* as in a binary tree */
            reach[v] = v - random_below(&seed, round % 4 ? span : CRL_MIN(v + 1, 3));
        }
        chained expected = {reach, ZEROED(uint32_t, n)};
        chained found = {reach, ZEROED(uint32_t, n)};
        int32_t *overwritten = copy_of(reach, (size_t)n * sizeof *reach);
        mix_reached_items(&expected, 0, n);
        crl_for_nested(3, n, overwritten, mix_reached_items, &found);
        CHECK(memcmp(found.value, expected.value, (size_t)n * sizeof *found.value) == 0);
        free(overwritten);
        free(expected.value);
        free(found.value);
        free(reach);
    }
}

int main(void) {
    RUN(nested_loops_act_like_one_pass);
    RUN(the_graph_has_each_edge_once);
    RUN(threads_do_not_change_the_analysis);
    RUN(the_cpu_gets_smaller_fronts);
    RUN(small_supernodes_become_chains);
    RUN(fill_decides_what_is_quicker_on_the_cpu);
    RUN(shuffled_duplicates_reach_their_fronts);
    RUN(strips_of_columns_scale_like_one_pass);
    RUN(threads_name_the_first_bad_entry);
    return check_exit_code();
}
