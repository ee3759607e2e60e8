/* Symmetric matrices whose inertia is known, and what the tests of them share. */
#ifndef SYMMETRIC_CASES_H
#define SYMMETRIC_CASES_H

#include "ladder_cases.h"

/* Large entries dominate the others, so they alone decide the inertia. */
typedef enum large_entries {
    POSITIVE,   /* on the diagonal */
    BOTH_SIGNS, /* there too, and every third is negative */
    NEAR_PAIRS, /* between two unknowns of a node, with a zero diagonal */
    FAR_PAIRS,  /* between two nodes, which then seldom share a diagonal block */
    KINDS_OF_ENTRIES
} large_entries;

typedef struct symmetric_case {
    int side;     /* even */
    int unknowns; /* of a node; even */
    large_entries large;
    int type;
    int symmetry; /* CARACAL_SYMMETRIC or CARACAL_HERMITIAN */
} symmetric_case;

/* The four types, and then the complex ones again without conjugation. */
enum { FLAVOURS = 6 };

static inline symmetric_case case_of(int side, int unknowns, int large, int flavour) {
    int symmetry = flavour < 4 ? CARACAL_HERMITIAN : CARACAL_SYMMETRIC;
    return (symmetric_case){side, unknowns, large, flavour < 4 ? flavour : flavour - 2, symmetry};
}

static inline void add_mirrored(triplets *t, int symmetry, int i, int j, double re, double im) {
    triplets_add_complex(t, i, j, re, im);
    triplets_add_complex(t, j, i, re, symmetry == CARACAL_HERMITIAN ? -im : im);
}

/* A 2D mesh with dense, random couplings between its nodes. All seeds give one pattern. */
static inline matrix symmetric_mesh(uint64_t seed, symmetric_case c) {
    triplets t = {.is_complex = type_is_complex(c.type)};
    int n = c.side * c.side * c.unknowns;
    double large = 8.0 * c.unknowns;
    for (int i = 0; i < n; i++) {
        int node = i / c.unknowns;
        const int neighbours[] = {node, node % c.side ? node - 1 : -1, node - c.side};
        int partner = c.large == NEAR_PAIRS ? i ^ 1 : (node ^ 1) * c.unknowns + i % c.unknowns;
        double sign = c.large == BOTH_SIGNS && i % 3 == 0 ? -1 : 1;
        triplets_add(&t, i, i, c.large < NEAR_PAIRS ? sign * large : 0);
        for (int k = 0; k < LENGTH(neighbours) * c.unknowns; k++) {
            int j = neighbours[k / c.unknowns] * c.unknowns + k % c.unknowns;
            double re = random_value(&seed);
            double im = random_value(&seed);
            if (c.large >= NEAR_PAIRS && j == partner) {
                *(t.is_complex && re < 0 ? &im : &re) = large;
            }
            if (j >= 0 && j < i) {
                add_mirrored(&t, c.symmetry, i, j, re, im);
            }
        }
    }
    return built_from(&t, n);
}

static inline int negative_eigenvalues_of(symmetric_case c) {
    int n = c.side * c.side * c.unknowns;
    return c.large == POSITIVE ? 0 : c.large == BOTH_SIGNS ? (n + 2) / 3 : n / 2;
}

static inline matrix lower_triangle(const matrix *a) {
    triplets t = {.is_complex = a->is_complex};
    for (int i = 0; i < a->rows; i++) {
        for (int p = a->row_start[i]; p < a->row_start[i + 1] && a->col[p] <= i; p++) {
            const double *value = a->values + p * matrix_width(a);
            triplets_add_complex(&t, i, a->col[p], value[0], value[matrix_width(a) - 1]);
        }
    }
    return built_from(&t, a->rows);
}

static inline bool is_factored_by(const caracal_solver *s, const char *factorization) {
    const char *used = caracal_get_text(s, "factorization");
    if (strcmp(used, factorization) != 0) {
        printf("  the factorization is %s\n", used);
    }
    return strcmp(used, factorization) == 0;
}

/* -1 stands for an unknown inertia. */
static inline bool has_inertia(const caracal_solver *s, int64_t negative, int64_t zero) {
    int64_t found[] = {caracal_get_int(s, "negative_eigenvalues"),
                       caracal_get_int(s, "zero_eigenvalues"),
                       caracal_get_int(s, "positive_eigenvalues")};
    int64_t positive = negative < 0 ? -1 : caracal_get_int(s, "rows") - negative - zero;
    bool is_right = found[0] == negative && found[1] == zero && found[2] == positive;
    if (!is_right) {
        printf("  %lld negative and %lld zero eigenvalues, not %lld and %lld\n",
               (long long)found[0], (long long)found[1], (long long)negative, (long long)zero);
    }
    return is_right;
}

static inline bool has_inertia_of(const caracal_solver *s, symmetric_case c) {
    return c.symmetry == CARACAL_HERMITIAN ? has_inertia(s, negative_eigenvalues_of(c), 0)
                                           : has_inertia(s, -1, -1);
}

#endif
