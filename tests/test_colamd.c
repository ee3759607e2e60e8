/* Column approximate minimum degree, and the count of the Cholesky factor of A'A. */
#include "../ordering/ata.h"
#include "../ordering/colamd.h"
#include "ordering_cases.h"

static int64_t ata_entries(const sample *a, const int32_t *order) {
    crl_elimination elimination;
    int64_t entries = 0;
    if (CHECK(crl_eliminate_ata(&system_memory, &a->pattern, order, &elimination) == CARACAL_OK)) {
        for (int32_t step = 0; step < elimination.n; step++) {
            entries += elimination.count[step];
        }
    }
    crl_elimination_free(&system_memory, &elimination);
    return entries;
}

/* The factor's entries under COLAMD, or -1. Frees the matrix. */
static int64_t colamd_entries(sample a) {
    int32_t *order = ZEROED(int32_t, a.pattern.n);
    int64_t entries = -1;
    if (CHECK(crl_colamd(&system_memory, &a.pattern, order, &entries) == CARACAL_OK) &&
        CHECK(is_permutation(order, a.pattern.n))) {
        CHECK(entries == ata_entries(&a, order));
    }
    free(order);
    sample_free(&a);
    return entries;
}

static sample graph_of_ata(const crl_pattern *rows) {
    triplets t = {0};
    for (int32_t i = 0; i < rows->n; i++) {
        for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            for (int64_t q = rows->start[i]; q < p; q++) {
                add_edge(&t, rows->index[p], rows->index[q]);
            }
        }
    }
    return sample_of_triplets(&t, rows->n);
}

/* The sparser ones have empty rows and columns. */
static void counts_as_if_ata_were_formed(void) {
    uint64_t seed = 1;
    for (int round = 0; round < 500; round++) {
        int32_t n = random_below(&seed, 60);
        sample a = random_sample(&seed, n, n * (round % 5));
        sample graph = graph_of_ata(&a.pattern);
        int32_t *order = random_permutation(&seed, n);
        CHECK(ata_entries(&a, order) == count_fill(&graph.pattern, order));
        free(order);
        sample_free(&graph);
        sample_free(&a);
    }
}

static void counts_past_32_bits_under_a_dense_row(void) {
    int32_t n = 100000;
    triplets t = {0};
    for (int32_t j = 0; j < n; j++) {
        triplets_add(&t, j, j, 1);
        triplets_add(&t, 0, j, 1);
    }
    CHECK(colamd_entries(sample_of_triplets(&t, n)) == (int64_t)n * (n + 1) / 2);
}

static void orders_matrices_without_entries(void) {
    for (int32_t n = 0; n < 4; n++) {
        CHECK(colamd_entries(sample_without_entries(n)) == n);
    }
}

/* With two entries a row, A'A is a path, and a dense column adds one vertex beside all of it. */
static void leaves_no_fill_in_a_shuffled_bidiagonal(void) {
    uint64_t seed = 2;
    int32_t n = 100000;
    int32_t *col = random_permutation(&seed, n);
    for (int has_dense_column = 0; has_dense_column <= 1; has_dense_column++) {
        triplets t = {0};
        for (int32_t i = 1; i < n; i++) {
            triplets_add(&t, i, col[i], 1);
            triplets_add(&t, i, col[i - 1], 1);
            triplets_add(&t, i, col[has_dense_column ? 0 : i], 1);
        }
        CHECK(colamd_entries(sample_of_triplets(&t, n)) ==
              (has_dense_column ? 3 * n - 3 : 2 * n - 1));
    }
    free(col);
}

static void beats_a_random_order_on_random_matrices(void) {
    uint64_t seed = 3;
    for (int round = 0; round < 200; round++) {
        int32_t n = 100 + random_below(&seed, 300);
        sample a = random_sample(&seed, n, n * (2 + round % 5));
        int32_t *shuffled = random_permutation(&seed, n);
        int64_t at_random = ata_entries(&a, shuffled);
        CHECK(colamd_entries(a) < at_random);
        free(shuffled);
    }
}

static caracal_status try_colamd(const crl_memory *mem, const sample *a) {
    int32_t *order = ZEROED(int32_t, a->pattern.n);
    int64_t entries = 0;
    caracal_status status = crl_colamd(mem, &a->pattern, order, &entries);
    free(order);
    return status;
}

static void survives_each_allocation_failing(void) {
    sample a = sample_named("cd2d-10");
    CHECK(fail_each_allocation(try_colamd, &a) > 0);
    sample_free(&a);
}

static void matches_the_reference_fill_on_real_matrices(void) {
    check_fill_on_real_matrices(colamd_entries, "nnzL_colamd_ata", 1.0, 1.05);
}

int main(void) {
    RUN(counts_as_if_ata_were_formed);
    RUN(counts_past_32_bits_under_a_dense_row);
    RUN(orders_matrices_without_entries);
    RUN(leaves_no_fill_in_a_shuffled_bidiagonal);
    RUN(beats_a_random_order_on_random_matrices);
    RUN(survives_each_allocation_failing);
    RUN(matches_the_reference_fill_on_real_matrices);
    return check_exit_code();
}
