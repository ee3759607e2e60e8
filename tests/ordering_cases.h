/* What the tests of the orderings and the matching share: inputs, and a plain count of fill. */
#ifndef ORDERING_CASES_H
#define ORDERING_CASES_H

#include "../ordering/graph.h"
#include "../tools/matrix_file.h"
#include "check.h"
#include "ledger.h"
#include "systems.h"
#include "table.h"

static const crl_memory system_memory = {NULL, NULL, NULL};

#define ZEROED(type, count) ((type *)zeroed((size_t)(count), sizeof(type)))

static inline double random_fraction(uint64_t *seed) {
    return (crl_random(seed) + 1.0) / 4294967296.0;
}

static inline bool is_permutation(const int32_t *order, int32_t n) {
    bool *seen = ZEROED(bool, n);
    int32_t k = 0;
    while (k < n && order[k] >= 0 && order[k] < n && !seen[order[k]]) {
        seen[order[k++]] = true;
    }
    free(seen);
    return k == n;
}

/* ---- Matrices ---- */

typedef struct sample {
    crl_pattern pattern;
    double *magnitude;
} sample;

static inline void sample_free(sample *s) {
    crl_pattern_free(&system_memory, &s->pattern);
    free(s->magnitude);
}

/* Frees the matrix. */
static inline sample sample_of_matrix(matrix *a) {
    int entries = matrix_entries(a);
    sample s = {{a->rows, ZEROED(int64_t, a->rows + 1), ZEROED(int32_t, entries)},
                ZEROED(double, entries)};
    for (int i = 0; i <= a->rows; i++) {
        s.pattern.start[i] = a->row_start[i];
    }
    for (int p = 0; p < entries; p++) {
        const double *value = a->values + (size_t)p * matrix_width(a);
        s.pattern.index[p] = a->col[p];
        s.magnitude[p] = hypot(value[0], a->is_complex ? value[1] : 0);
    }
    matrix_free(a);
    return s;
}

/* Frees the triplets. */
static inline sample sample_of_triplets(triplets *t, int32_t n) {
    matrix a = built_from(t, n);
    return sample_of_matrix(&a);
}

static inline sample sample_named(const char *problem) {
    matrix a = generated(problem);
    return sample_of_matrix(&a);
}

static inline sample sample_without_entries(int32_t n) {
    triplets none = {0};
    return sample_of_triplets(&none, n);
}

static inline sample random_sample(uint64_t *seed, int32_t n, int32_t entries) {
    triplets t = {0};
    for (int32_t k = 0; k < entries; k++) {
        int32_t row = random_below(seed, n);
        int32_t col = random_below(seed, n);
        triplets_add(&t, row, col, random_fraction(seed));
    }
    return sample_of_triplets(&t, n);
}

static inline void add_edge(triplets *t, int32_t u, int32_t v) {
    if (u != v) {
        triplets_add(t, u, v, 1);
        triplets_add(t, v, u, 1);
    }
}

/* The graph of A + A'. Frees A. */
static inline sample graph_of(sample a) {
    triplets t = {0};
    for (int32_t i = 0; i < a.pattern.n; i++) {
        for (int64_t p = a.pattern.start[i]; p < a.pattern.start[i + 1]; p++) {
            add_edge(&t, i, a.pattern.index[p]);
        }
    }
    sample_free(&a);
    return sample_of_triplets(&t, a.pattern.n);
}

/* The entries of the Cholesky factor, diagonal included, visited one at a time. */
static inline int64_t count_fill(const crl_graph *graph, const int32_t *order) {
    int32_t *place = ZEROED(int32_t, graph->n);
    int32_t *parent = ZEROED(int32_t, graph->n); /* 0 until it is known */
    int32_t *last_row = ZEROED(int32_t, graph->n);
    for (int32_t k = 0; k < graph->n; k++) {
        place[order[k]] = k;
    }
    int64_t entries = graph->n;
    for (int32_t k = 0; k < graph->n; k++) {
        for (int64_t p = graph->start[order[k]]; p < graph->start[order[k] + 1]; p++) {
            for (int32_t j = place[graph->index[p]]; j < k && last_row[j] != k; j = parent[j]) {
                parent[j] = parent[j] ? parent[j] : k;
                last_row[j] = k;
                entries++;
            }
        }
    }
    free(place);
    free(parent);
    free(last_row);
    return entries;
}

/* ---- The real matrices ---- */

/* Skips the test where there are none. */
static inline bool open_real_matrices(table *index) {
    if (!table_open(index, "INDEX.tsv")) {
        check_skip("no matrices in CARACAL_MATRICES");
        return false;
    }
    return true;
}

static inline bool next_real_matrix(table *index, sample *s) {
    matrix a;
    failure why;
    while (table_next(index)) {
        const char *path = matrices_path("", table_cell(index, "name"), ".mtx");
        if (CHECK(matrix_file_read(path, &a, &why))) {
            *s = sample_of_matrix(&a);
            return true;
        }
        printf("  %s\n", why.text);
    }
    return false;
}

/* Compares `entries`, which frees its matrix, with a column of the index, where neither is 0.
 * The limits are on the ratios' geometric mean, and on each. */
static inline void check_fill_on_real_matrices(int64_t (*entries)(sample), const char *heading,
                                               double mean_limit, double limit) {
    table index;
    if (!open_real_matrices(&index)) {
        return;
    }
    double log_sum = 0;
    int count = 0;
    for (sample a; next_real_matrix(&index, &a);) {
        double ours = (double)entries(a);
        double reference = strtod(table_cell(&index, heading), NULL);
        if (ours > 0 && reference > 0) {
            if (!CHECK(ours <= limit * reference)) {
                printf("  %s: %.0f against %.0f\n", table_cell(&index, "name"), ours, reference);
            }
            log_sum += log(ours / reference);
            count++;
        }
    }
    CHECK(count > 0 && exp(log_sum / count) <= mean_limit);
}

/* ---- Failing each allocation in turn ---- */

/* Checks that each failure is reported and leaks nothing. Returns the number of allocations. */
static inline int fail_each_allocation(caracal_status (*attempt)(const crl_memory *,
                                                                 const sample *),
                                       const sample *s) {
    for (long k = 1;; k++) {
        ledger book = {.first_refused = k, .last_refused = k};
        crl_memory mem = {ledger_allocate, ledger_release, &book};
        caracal_status status = attempt(&mem, s);
        CHECK(book.live == 0);
        if (!has_refused(&book)) {
            CHECK(status == CARACAL_OK);
            return (int)book.requests;
        }
        CHECK(status == CARACAL_OUT_OF_MEMORY);
    }
}

#endif
