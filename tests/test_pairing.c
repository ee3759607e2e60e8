/* Pairs of pivots for saddle-point matrices. */
#include "../ordering/amd.h"
#include "../ordering/pairing.h"
#include "ordering_cases.h"

#define THRESHOLD 0.01

/* Pairs a ring whose links are 1 and whose matching goes round it. The caller frees the result. */
static int32_t *pair_ring(int32_t n, const double *diagonal) {
    triplets t = {0};
    crl_matching matching = matching_new(n);
    for (int32_t v = 0; v < n; v++) {
        triplets_add(&t, v, v, diagonal[v]);
        add_edge(&t, v, n == 2 ? 0 : (v + 1) % n);
        matching.row_of_col[v] = (v + 1) % n;
        matching.row_scale[v] = 1;
        matching.col_scale[v] = 1;
    }
    sample a = sample_of_triplets(&t, n);
    int32_t *partner = ZEROED(int32_t, n);
    CHECK(crl_pair_pivots(&system_memory, &a.pattern, a.magnitude, &matching, THRESHOLD, partner) ==
          CARACAL_OK);
    matching_free(&matching);
    sample_free(&a);
    return partner;
}

static void pairs_only_where_a_diagonal_is_weak(void) {
    const double diagonals[][2] = {{0, 0}, {1, 0}, {0.009, 1}, {0.01, 0.01}, {1, 0.5}};
    for (int k = 0; k < CRL_COUNT_OF(diagonals); k++) {
        int32_t *partner = pair_ring(2, diagonals[k]);
        CHECK(partner[0] == (k < 3) && partner[1] == (k >= 3));
        free(partner);
    }
}

static void leaves_the_best_diagonal_of_an_odd_cycle_single(void) {
    for (int32_t best = 0; best < 7; best++) {
        double diagonal[7] = {0, 1e-9, 0, 1e-6, 0, 0, 1e-7};
        diagonal[best] = 1e-3;
        int32_t *partner = pair_ring(7, diagonal);
        for (int32_t v = 0; v < 7; v++) {
            CHECK((partner[v] == v) == (v == best));
            CHECK(partner[partner[v]] == v);
        }
        free(partner);
    }
}

/* Each choice of zeros on rings of up to 9. Only an odd ring of zeros must leave one single. */
static void finds_a_partner_for_every_zero(void) {
    for (int32_t n = 2; n <= 9; n++) {
        for (unsigned strong = n % 2; strong < 1U << n; strong++) {
            double diagonal[9];
            for (int32_t v = 0; v < n; v++) {
                diagonal[v] = strong >> v & 1;
            }
            int32_t *partner = pair_ring(n, diagonal);
            for (int32_t v = 0; v < n; v++) {
                int32_t other = partner[v];
                CHECK(partner[other] == v);
                CHECK(other == v ? diagonal[v] > 0 : diagonal[v] * diagonal[other] == 0);
                CHECK(abs(other - v) <= 1 || abs(other - v) == n - 1);
            }
            free(partner);
        }
    }
}

static void does_not_pair_across_a_missing_entry(void) {
    triplets t = {0};
    for (int32_t v = 0; v < 4; v++) {
        triplets_add(&t, v, (v + 1) % 4, 1);
    }
    sample a = sample_of_triplets(&t, 4);
    crl_matching matching = matching_new(4);
    int32_t partner[4];
    CHECK(crl_match(&system_memory, &a.pattern, a.magnitude, &matching) == CARACAL_OK);
    CHECK(crl_pair_pivots(&system_memory, &a.pattern, a.magnitude, &matching, THRESHOLD, partner) ==
          CARACAL_OK);
    for (int32_t v = 0; v < 4; v++) {
        CHECK(partner[v] == v);
    }
    matching_free(&matching);
    sample_free(&a);
}

static bool has_edge(const crl_graph *graph, int32_t u, int32_t v) {
    return crl_pattern_find(graph, u, v) >= 0;
}

static void check_paired_graph(const crl_graph *graph, const int32_t *partner,
                               const crl_paired_graph *paired) {
    int32_t total_weight = 0;
    int64_t edges = 0;
    for (int32_t u = 0; u < paired->graph.n; u++) {
        int32_t a = paired->first[u];
        CHECK(paired->weight[u] == 1 + (partner[a] > a));
        total_weight += paired->weight[u];
        for (int32_t v = 0; v < paired->graph.n; v++) {
            int32_t b = paired->first[v];
            bool touch = has_edge(graph, a, b) || has_edge(graph, a, partner[b]) ||
                         has_edge(graph, partner[a], b) || has_edge(graph, partner[a], partner[b]);
            CHECK(has_edge(&paired->graph, u, v) == (touch && u != v));
            edges += touch && u != v;
        }
    }
    CHECK(total_weight == graph->n);
    CHECK(paired->graph.start[paired->graph.n] == edges);
}

static void merges_the_neighbours_of_partners(void) {
    uint64_t seed = 1;
    for (int32_t n = 0; n < 60; n++) {
        sample a = random_sample(&seed, n, 3 * n);
        sample graph = graph_of(&a.pattern);
        int32_t *shuffled = random_permutation(&seed, n);
        int32_t *partner = ZEROED(int32_t, n);
        int32_t pairs = random_below(&seed, n / 2 + 1);
        for (int32_t k = 0; k < n; k++) {
            partner[shuffled[k]] = shuffled[k < 2 * pairs ? k ^ 1 : k];
        }
        crl_paired_graph paired;
        if (CHECK(crl_pair_graph(&system_memory, &graph.pattern, partner, &paired) == CARACAL_OK)) {
            CHECK(paired.graph.n == n - pairs);
            check_paired_graph(&graph.pattern, partner, &paired);
        }
        crl_paired_graph_free(&system_memory, &paired);
        free(partner);
        free(shuffled);
        sample_free(&graph);
        sample_free(&a);
    }
}

/* Checks that partners come side by side, and that each zero on the diagonal has one. */
static void check_expanded(const sample *a, const crl_paired_graph *paired, const int32_t *partner,
                           const int32_t *paired_order) {
    int32_t n = a->pattern.n;
    int32_t *order = ZEROED(int32_t, n);
    crl_pair_expand(paired, partner, paired_order, order);
    CHECK(is_permutation(order, n));
    for (int32_t k = 0; k < n; k++) {
        int32_t v = order[k];
        CHECK(magnitude_at(a, v, partner[v]) > 0);
        CHECK(partner[v] == v || (k + 1 < n && order[++k] == partner[v]));
    }
    free(order);
}

static caracal_status order_in_pairs(const crl_memory *mem, const sample *a) {
    sample graph = graph_of(&a->pattern);
    crl_matching matching = matching_new(a->pattern.n);
    crl_paired_graph paired = {{0, NULL, NULL}, NULL, NULL};
    int32_t *partner = ZEROED(int32_t, a->pattern.n);
    int32_t *order = ZEROED(int32_t, a->pattern.n);
    caracal_status status = crl_match(mem, &a->pattern, a->magnitude, &matching);
    if (status == CARACAL_OK) {
        status = crl_pair_pivots(mem, &a->pattern, a->magnitude, &matching, THRESHOLD, partner);
    }
    if (status == CARACAL_OK) {
        status = crl_pair_graph(mem, &graph.pattern, partner, &paired);
    }
    if (status == CARACAL_OK) {
        status = crl_amd_with_halo(mem, &paired.graph, paired.weight, paired.graph.n, order);
    }
    if (status == CARACAL_OK) {
        check_expanded(a, &paired, partner, order);
    }
    crl_paired_graph_free(mem, &paired);
    matching_free(&matching);
    sample_free(&graph);
    free(partner);
    free(order);
    return status;
}

static void orders_a_saddle_point_matrix_in_pairs(void) {
    sample a = sample_named("kkt-12");
    CHECK(order_in_pairs(&system_memory, &a) == CARACAL_OK);
    sample_free(&a);
}

static void survives_each_allocation_failing(void) {
    sample a = sample_named("kkt-3");
    CHECK(fail_each_allocation(order_in_pairs, &a) > 0);
    sample_free(&a);
}

int main(void) {
    RUN(pairs_only_where_a_diagonal_is_weak);
    RUN(leaves_the_best_diagonal_of_an_odd_cycle_single);
    RUN(finds_a_partner_for_every_zero);
    RUN(does_not_pair_across_a_missing_entry);
    RUN(merges_the_neighbours_of_partners);
    RUN(orders_a_saddle_point_matrix_in_pairs);
    RUN(survives_each_allocation_failing);
    return check_exit_code();
}
