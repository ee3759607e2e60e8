/* The elimination tree, the column counts and the fronts, against elimination on a dense table. */
#include "../src/analysis/keys.h"
#include "../src/analysis/tree.h"
#include "ordering_cases.h"

/* The Cholesky factor's pattern in that order: item j * n + i says whether (i, j) is an entry. */
static bool *dense_factor(const crl_graph *graph, const int32_t *order) {
    size_t n = graph->n;
    bool *factor = ZEROED(bool, n *n);
    for (size_t j = 0; j < n; j++) {
        for (size_t i = j; i < n; i++) {
            factor[j * n + i] = i == j || crl_pattern_find(graph, order[i], order[j]) >= 0;
        }
    }
    for (size_t k = 0; k < n; k++) {
        for (size_t j = k + 1; j < n; j++) {
            for (size_t i = j; factor[k * n + j] && i < n; i++) {
                factor[j * n + i] |= factor[k * n + i];
            }
        }
    }
    return factor;
}

static bool is_postorder(int32_t n, const int32_t *parent) {
    int32_t *descendants = ZEROED(int32_t, n);
    bool is_right = true;
    for (int32_t v = 0; v < n; v++) {
        for (int32_t below = v - descendants[v]; below < v; below++) {
            is_right = is_right && parent[below] > below && parent[below] <= v;
        }
        if (parent[v] >= 0) {
            descendants[parent[v]] += descendants[v] + 1;
        }
    }
    free(descendants);
    return is_right;
}

static void check_tree_and_counts(const crl_graph *graph, const crl_elimination *elimination) {
    int32_t n = graph->n;
    bool *factor = dense_factor(graph, elimination->order);
    int32_t wrong_columns = 0;
    int64_t entries = 0;
    double flops = 0;
    for (int32_t j = 0; j < n; j++) {
        int32_t parent = -1;
        int32_t below = 0;
        for (int32_t i = n - 1; i > j; i--) {
            parent = factor[(size_t)j * n + i] ? i : parent;
            below += factor[(size_t)j * n + i];
        }
        wrong_columns += elimination->parent[j] != parent || elimination->count[j] != below + 1;
        entries += 1 + 2 * below;
        flops += below + 2.0 * below * below;
    }
    CHECK(wrong_columns == 0 && is_postorder(n, elimination->parent));
    CHECK(crl_lu_entries(elimination) == entries);
    CHECK(crl_lu_flops(elimination) == flops);
    free(factor);
}

static void mark_positions(const crl_tree *tree, int32_t front, int32_t *position) {
    int32_t next = 0;
    for (int32_t row = tree->first_pivot[front]; row < tree->first_pivot[front + 1]; row++) {
        position[row] = next++;
    }
    for (int32_t r = tree->first_row[front]; r < tree->first_row[front + 1]; r++) {
        position[tree->row[r]] = next++;
    }
}

/* A front's update rows are just those in which its pivots or its children have entries. */
static bool has_the_right_rows(const crl_tree *tree, int32_t front, const bool *factor, int32_t n) {
    bool *is_needed = ZEROED(bool, n);
    for (int32_t j = tree->first_pivot[front]; j < tree->first_pivot[front + 1]; j++) {
        for (int32_t i = j; i < n; i++) {
            is_needed[i] |= factor[(size_t)j * n + i];
        }
    }
    int32_t *position = ZEROED(int32_t, n);
    crl_fill(position, n, -1);
    mark_positions(tree, front, position);
    bool is_right = true;
    for (int32_t c = tree->first_child[front]; c < tree->first_child[front + 1]; c++) {
        int32_t child = tree->child[c];
        is_right = is_right && child < front && tree->parent[child] == front;
        for (int32_t r = tree->first_row[child]; r < tree->first_row[child + 1]; r++) {
            is_needed[tree->row[r]] = true;
            is_right = is_right && tree->position_in_parent[r] == position[tree->row[r]];
        }
    }
    int32_t next = 0;
    for (int32_t i = 0; i < n; i++) {
        is_right = is_right && position[i] == (is_needed[i] ? next++ : -1);
    }
    free(is_needed);
    free(position);
    return is_right && (tree->parent[front] >= 0 || crl_tree_updates(tree, front) == 0);
}

/* Returns the number of collectors. */
static int32_t check_fronts(const crl_graph *graph, const crl_elimination *elimination) {
    crl_supernodes supernodes;
    crl_tree tree = {0};
    int32_t collectors = 0;
    if (CHECK(crl_find_supernodes(&system_memory, elimination, 1, 0, 1, &supernodes) ==
              CARACAL_OK) &&
        CHECK(is_permutation(supernodes.order, graph->n)) &&
        CHECK(crl_build_tree(&system_memory, graph, &supernodes, 1, &tree) == CARACAL_OK)) {
        bool *factor = dense_factor(graph, supernodes.order);
        int32_t wrong_fronts = 0;
        for (int32_t front = 0; front < tree.count; front++) {
            wrong_fronts += !has_the_right_rows(&tree, front, factor, graph->n);
        }
        CHECK(wrong_fronts == 0 && tree.first_pivot[tree.count] == graph->n);
        CHECK(count_fill(graph, supernodes.order) == count_fill(graph, elimination->order));
        collectors = tree.count - supernodes.count;
        free(factor);
    }
    crl_tree_free(&system_memory, &tree);
    crl_supernodes_free(&system_memory, &supernodes);
    return collectors;
}

static bool has_same_items(const int32_t *a, const int32_t *b, int32_t count) {
    return memcmp(a, b, (size_t)count * sizeof *a) == 0;
}

/* Small forests put the cuts between the threads' parts in every kind of place. */
static void check_supernodes_in_parts(const crl_elimination *elimination, int threads) {
    for (int keeps_columns = 0; keeps_columns < 2; keeps_columns++) {
        crl_supernodes whole;
        crl_supernodes cut;
        CHECK(!crl_find_supernodes(&system_memory, elimination, 0, keeps_columns, 1, &whole));
        CHECK(!crl_find_supernodes(&system_memory, elimination, 0, keeps_columns, threads, &cut));
        CHECK(cut.count == whole.count && cut.longest_path == whole.longest_path &&
              has_same_items(cut.order, whole.order, elimination->n) &&
              has_same_items(cut.first_pivot, whole.first_pivot, whole.count + 1) &&
              has_same_items(cut.parent, whole.parent, whole.count) &&
              has_same_items(cut.updates, whole.updates, whole.count));
        crl_supernodes_free(&system_memory, &whole);
        crl_supernodes_free(&system_memory, &cut);
    }
}

/* Eliminates the graph of A + A' in its own order, or with a seed in a random one. Frees A, and
 * returns the number of collectors. */
static int32_t check_elimination(sample a, uint64_t *seed) {
    sample graph = graph_of(a);
    int32_t n = graph.pattern.n;
    int32_t *order = seed ? random_permutation(seed, n) : ZEROED(int32_t, n);
    for (int32_t k = 0; !seed && k < n; k++) {
        order[k] = k;
    }
    int32_t collectors = 0;
    crl_elimination elimination;
    if (CHECK(crl_eliminate(&system_memory, &graph.pattern, order, 1, &elimination) ==
              CARACAL_OK) &&
        CHECK(is_permutation(elimination.order, n))) {
        CHECK(crl_lu_entries(&elimination) == 2 * count_fill(&graph.pattern, order) - n);
        check_tree_and_counts(&graph.pattern, &elimination);
        check_supernodes_in_parts(&elimination, n % 8 == 0 ? 40 : 1 + n % 8);
        collectors = check_fronts(&graph.pattern, &elimination);
    }
    crl_elimination_free(&system_memory, &elimination);
    free(order);
    sample_free(&graph);
    return collectors;
}

/* From isolated vertices, through forests, to nearly full factors. */
static void random_graphs_in_random_orders(void) {
    uint64_t seed = 1;
    for (int round = 0; round < 400; round++) {
        int32_t n = 1 + random_below(&seed, 1 + round / 2);
        check_elimination(random_sample(&seed, n, random_below(&seed, 3 * n)), &seed);
    }
}

static void generated_problems(void) {
    const char *names[] = {"cd2d-20", "cd3d-7", "fem3d-4", "kkt-5"};
    uint64_t seed = 2;
    for (int i = 0; i < LENGTH(names); i++) {
        check_elimination(sample_named(names[i]), NULL);
        check_elimination(sample_named(names[i]), &seed);
    }
}

static void many_leaves_get_collectors(void) {
    const int32_t leaves = 700;
    const int32_t hubs = 50;
    uint64_t seed = 3;
    triplets t = {0};
    for (int32_t v = 0; v < leaves + hubs; v++) {
        add_edge(&t, v, leaves);
        add_edge(&t, v, leaves + random_below(&seed, hubs));
    }
    CHECK(check_elimination(sample_of_triplets(&t, leaves + hubs), NULL) > 0);
}

/* From keys that are nearly in order to random ones. */
static void keys_are_sorted_as_by_qsort(void) {
    enum { MOST = 300 };
    int64_t keys[MOST];
    int64_t expected[MOST];
    int64_t spare[MOST];
    uint64_t seed = 4;
    for (int32_t count = 0; count <= MOST; count++) {
        int32_t disorder = 1 + random_below(&seed, 2 * count + 1);
        for (int32_t i = 0; i < count; i++) {
            keys[i] = expected[i] = (int64_t)(i + random_below(&seed, disorder)) << 32 | i;
        }
        crl_sort_keys(keys, count, spare);
        qsort(expected, (size_t)count, sizeof *expected, crl_compare_int64);
        CHECK(memcmp(keys, expected, (size_t)count * sizeof *keys) == 0);
    }
}

int main(void) {
    RUN(keys_are_sorted_as_by_qsort);
    RUN(random_graphs_in_random_orders);
    RUN(generated_problems);
    RUN(many_leaves_get_collectors);
    return check_exit_code();
}
