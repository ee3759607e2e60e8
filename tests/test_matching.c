/* Maximum-product matching and its scaling. Scales that make the matched entries 1 and no entry
 * larger prove the matching optimal, so large cases need no reference. */
#include "../ordering/matching.h"
#include "../src/analysis/gaps.h"
#include "ordering_cases.h"

#define LOG_TOLERANCE 1e-9

static crl_matching matching_new(int32_t n) {
    crl_matching matching = {ZEROED(int32_t, n), ZEROED(double, n), ZEROED(double, n), 0, 0};
    return matching;
}

static void matching_free(crl_matching *matching) {
    free(matching->row_of_col);
    free(matching->row_scale);
    free(matching->col_scale);
}

/* The magnitude of entry (i, j), stored or not. */
static double magnitude_at(const sample *s, int32_t i, int32_t j) {
    int64_t p = crl_pattern_find(&s->pattern, i, j);
    return p < 0 ? 0 : s->magnitude[p];
}

typedef struct verdict {
    caracal_status status;
    bool is_scaled;     /* the matched entries scale to 1 */
    int32_t moved;      /* rows that leave the diagonal */
    int32_t stored;     /* matched entries that are in the pattern */
    int32_t nonzero;    /* and those that are not zero */
    double log_product; /* of the latter */
    int32_t unmatched_row;
    int32_t unmatched_col;
} verdict;

/* Checks what holds whatever the status: a permutation, usable scales, and no entry above 1. */
static void examine(const sample *a, const crl_matching *matching, verdict *v) {
    const crl_pattern *rows = &a->pattern;
    bool is_usable = true;
    bool is_bounded = true;
    for (int32_t i = 0; i < rows->n; i++) {
        is_usable &= matching->row_scale[i] > 0 && isfinite(matching->row_scale[i]);
        is_usable &= matching->col_scale[i] > 0 && isfinite(matching->col_scale[i]);
        v->moved += matching->row_of_col[i] != i;
        for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            int32_t j = rows->index[p];
            double entry = log(a->magnitude[p]);
            double scaled = entry + log(matching->row_scale[i]) + log(matching->col_scale[j]);
            is_bounded &= scaled <= LOG_TOLERANCE;
            if (matching->row_of_col[j] == i) {
                v->is_scaled &= fabs(scaled) <= LOG_TOLERANCE;
                v->stored++;
                v->nonzero += a->magnitude[p] > 0;
                v->log_product += a->magnitude[p] > 0 ? entry : 0;
            }
        }
    }
    CHECK(is_permutation(matching->row_of_col, rows->n));
    CHECK(is_usable);
    CHECK(is_bounded);
}

/* Frees the matrix. */
static verdict match(sample a) {
    crl_matching matching = matching_new(a.pattern.n);
    verdict v = {0};
    v.status = crl_match(&system_memory, &a.pattern, a.magnitude, 2, &matching);
    v.is_scaled = true;
    v.unmatched_row = matching.unmatched_row;
    v.unmatched_col = matching.unmatched_col;
    examine(&a, &matching, &v);
    CHECK((v.status == CARACAL_OK) == (v.nonzero == a.pattern.n));
    CHECK((v.status == CARACAL_OK) == (v.unmatched_row == -1 && v.unmatched_col == -1));
    matching_free(&matching);
    sample_free(&a);
    return v;
}

static bool is_proven(verdict v) {
    return v.status == CARACAL_OK && v.is_scaled;
}

/* Negative values stand for entries that are not stored. */
static sample dense_sample(int32_t n, const double *values) {
    triplets t = {0};
    for (int32_t k = 0; k < n * n; k++) {
        if (values[k] >= 0) {
            triplets_add(&t, k / n, k % n, values[k]);
        }
    }
    return sample_of_triplets(&t, n);
}

/* Frees the original. */
static sample with_rows_shuffled(sample a, uint64_t *seed) {
    int32_t *place = random_permutation(seed, a.pattern.n);
    triplets t = {0};
    for (int32_t i = 0; i < a.pattern.n; i++) {
        for (int64_t p = a.pattern.start[i]; p < a.pattern.start[i + 1]; p++) {
            triplets_add(&t, place[i], a.pattern.index[p], a.magnitude[p]);
        }
    }
    free(place);
    sample_free(&a);
    return sample_of_triplets(&t, a.pattern.n);
}

static void matches_the_smallest_matrices(void) {
    const double four = 4;
    CHECK(is_proven(match(dense_sample(0, NULL))));
    CHECK(is_proven(match(dense_sample(1, &four))));
}

/* ---- Against brute force ---- */

typedef struct optimum {
    int32_t stored;     /* the most entries of the pattern on any permutation */
    double log_product; /* the greatest */
} optimum;

/* Tries every way of giving the rows from `row` on the columns that are not in `taken`. */
static optimum brute_force(const sample *a, int32_t row, unsigned taken) {
    optimum best = {0, row == a->pattern.n ? 0 : -INFINITY};
    for (int32_t j = 0; j < a->pattern.n; j++) {
        if (!(taken >> j & 1)) {
            optimum rest = brute_force(a, row + 1, taken | 1U << j);
            rest.stored += crl_pattern_find(&a->pattern, row, j) >= 0;
            rest.log_product += log(magnitude_at(a, row, j));
            best.stored = CRL_MAX(best.stored, rest.stored);
            best.log_product = fmax(best.log_product, rest.log_product);
        }
    }
    return best;
}

static void check_against_brute_force(sample a) {
    int32_t n = a.pattern.n;
    optimum best = brute_force(&a, 0, 0);
    double diagonal = 0;
    for (int32_t i = 0; i < n; i++) {
        diagonal += log(magnitude_at(&a, i, i));
    }
    verdict v = match(a);
    CHECK(v.stored == best.stored);
    if (best.stored < n) {
        CHECK(v.status == CARACAL_STRUCTURALLY_SINGULAR);
    } else if (isinf(best.log_product)) {
        CHECK(v.status == CARACAL_SINGULAR);
    } else {
        CHECK(is_proven(v));
        CHECK(fabs(v.log_product - best.log_product) <= LOG_TOLERANCE);
        CHECK(v.moved == 0 || diagonal < best.log_product - LOG_TOLERANCE);
    }
}

/* Every other matrix has small whole numbers, for ties and stored zeros. */
static void agrees_with_brute_force(void) {
    uint64_t seed = 1;
    for (int round = 0; round < 6000; round++) {
        int32_t n = 1 + random_below(&seed, 6);
        sample a = random_sample(&seed, n, random_below(&seed, 2 * n * n));
        for (int64_t p = 0; p < a.pattern.start[n]; p++) {
            double spread = exp(40 * random_fraction(&seed) - 20);
            a.magnitude[p] = round % 2 ? spread : random_below(&seed, 7);
        }
        check_against_brute_force(a);
    }
}

/* ---- Particular matrices ---- */

static void names_what_is_left_out(void) {
    const double empty[] = {1, -1, 2, -1, -1, -1, 3, -1, 4};
    verdict v = match(dense_sample(3, empty));
    CHECK(v.status == CARACAL_STRUCTURALLY_SINGULAR);
    CHECK(v.unmatched_row == 1 && v.unmatched_col == 1);

    const double zeros[] = {1, 0, -1, 0, 0, 0, -1, 1, 0};
    v = match(dense_sample(3, zeros));
    CHECK(v.status == CARACAL_SINGULAR && v.stored == 3);
    CHECK(v.unmatched_row == 1 && v.unmatched_col == 2);
}

/* Scaling a matrix of ones hides its ties from any simple test of dominance. */
static void keeps_a_diagonal_that_ties(void) {
    uint64_t seed = 2;
    sample a = sample_named("cd2d-40");
    int32_t n = a.pattern.n;
    double *col_factor = ZEROED(double, n);
    for (int32_t j = 0; j < n; j++) {
        col_factor[j] = exp(20 * random_fraction(&seed));
    }
    for (int32_t i = 0; i < n; i++) {
        double row_factor = exp(-20 * random_fraction(&seed));
        for (int64_t p = a.pattern.start[i]; p < a.pattern.start[i + 1]; p++) {
            a.magnitude[p] = row_factor * col_factor[a.pattern.index[p]];
        }
    }
    verdict v = match(a);
    CHECK(is_proven(v) && v.moved == 0);
    free(col_factor);
}

static void scales_the_whole_range_of_doubles(void) {
    const double huge = 1e300;
    const double tiny = 1e-300;
    const double by_rows_and_by_columns[] = {
        huge, tiny, -1,   -1,   /**/
        huge, tiny, -1,   -1,   /**/
        -1,   -1,   huge, huge, /**/
        -1,   -1,   tiny, tiny,
    };
    const double extremes[] = {-1, DBL_MAX, 5e-324, -1};
    CHECK(is_proven(match(dense_sample(4, by_rows_and_by_columns))));
    CHECK(is_proven(match(dense_sample(2, extremes))));

    uint64_t seed = 3;
    for (int round = 0; round < 200; round++) {
        sample a = random_sample(&seed, 30, 300);
        for (int64_t p = 0; p < a.pattern.start[30]; p++) {
            a.magnitude[p] = pow(10, 600 * random_fraction(&seed) - 300);
        }
        CHECK(match(a).status == CARACAL_OK);
    }
}

/* Its scales would have to double from each row to the next. */
static void gives_up_scales_that_no_double_holds(void) {
    int32_t n = 5000;
    triplets t = {0};
    for (int32_t i = 0; i < n; i++) {
        triplets_add(&t, i, i, 1);
        triplets_add(&t, i, CRL_MAX(i - 1, 0), 2);
    }
    verdict v = match(sample_of_triplets(&t, n));
    CHECK(v.status == CARACAL_OK && v.moved == 0 && !v.is_scaled);
}

static void scales_a_symmetric_matrix_symmetrically(void) {
    sample a = sample_named("kkt-6");
    crl_matching matching = matching_new(a.pattern.n);
    CHECK(crl_match(&system_memory, &a.pattern, a.magnitude, 2, &matching) == CARACAL_OK);
    for (int32_t i = 0; i < a.pattern.n; i++) {
        CHECK(fabs(log(matching.row_scale[i] / matching.col_scale[i])) <= LOG_TOLERANCE);
    }
    matching_free(&matching);
    sample_free(&a);
}

/* ---- Large matrices, which need the searches from many roots ---- */

static void finds_the_same_product_after_a_shuffle(void) {
    const char *names[] = {"cd2d-100", "kkt-15", "circuit-20", "fem3d-6"};
    uint64_t seed = 4;
    for (int k = 0; k < CRL_COUNT_OF(names); k++) {
        verdict plain = match(sample_named(names[k]));
        verdict shuffled = match(with_rows_shuffled(sample_named(names[k]), &seed));
        CHECK(is_proven(plain) && is_proven(shuffled));
        CHECK(fabs(plain.log_product - shuffled.log_product) <= 1e-6);
    }
}

/* Frees the original. */
static sample renumbered(sample a, const int32_t *place) {
    triplets t = {0};
    for (int32_t i = 0; i < a.pattern.n; i++) {
        for (int64_t p = a.pattern.start[i]; p < a.pattern.start[i + 1]; p++) {
            triplets_add(&t, place[i], place[a.pattern.index[p]], a.magnitude[p]);
        }
    }
    sample_free(&a);
    return sample_of_triplets(&t, a.pattern.n);
}

/* A new numbering changes the solver's path, and the parts in which prices are balanced. Frees the
 * matrix. */
static void check_scales_after_renumbering(sample a, uint64_t *seed) {
    int32_t n = a.pattern.n;
    int32_t *place = random_permutation(seed, n);
    crl_matching before = matching_new(n);
    crl_matching after = matching_new(n);
    CHECK(crl_match(&system_memory, &a.pattern, a.magnitude, 1, &before) == CARACAL_OK);
    a = renumbered(a, place);
    CHECK(crl_match(&system_memory, &a.pattern, a.magnitude, 3, &after) == CARACAL_OK);
    bool are_same = true;
    for (int32_t v = 0; v < n; v++) {
        are_same &= before.row_scale[v] == after.row_scale[place[v]];
        are_same &= before.col_scale[v] == after.col_scale[place[v]];
    }
    CHECK(are_same);
    free(place);
    matching_free(&before);
    matching_free(&after);
    sample_free(&a);
}

/* The circuit is solved from its rows alone. The grid needs searches from both sides. */
static void scales_depend_on_neither_numbering_nor_threads(void) {
    uint64_t seed = 8;
    check_scales_after_renumbering(sample_named("circuit-30"), &seed);
    sample grid = sample_named("cd2d-140");
    for (int64_t p = 0; p < grid.pattern.start[grid.pattern.n]; p++) {
        grid.magnitude[p] = 0.01 + random_fraction(&seed);
    }
    check_scales_after_renumbering(grid, &seed);
}

/* From one value, where everything ties, to so many that nothing does. */
static void matches_grids_with_random_values(void) {
    uint64_t seed = 5;
    for (int32_t distinct = 1; distinct < 1000000; distinct *= 4) {
        sample a = with_rows_shuffled(sample_named("cd3d-20"), &seed);
        for (int64_t p = 0; p < a.pattern.start[a.pattern.n]; p++) {
            a.magnitude[p] = 1 + random_below(&seed, distinct);
        }
        CHECK(is_proven(match(a)));
    }
}

/* The dense row lies on every shortest path, and its slope makes prices slope along the band. */
static sample sloping_arrow(int32_t n, double beside_diagonal) {
    triplets t = {0};
    for (int32_t i = 1; i < n; i++) {
        triplets_add(&t, i, i, 1);
        triplets_add(&t, i, i - 1, beside_diagonal);
        triplets_add(&t, i - 1, i, beside_diagonal);
        triplets_add(&t, 0, i, 2 + i);
        triplets_add(&t, i, 0, 2 + i);
    }
    return sample_of_triplets(&t, n);
}

static void matches_around_a_dense_row_and_column(void) {
    uint64_t seed = 6;
    CHECK(is_proven(match(sloping_arrow(50000, 0))));
    CHECK(is_proven(match(sloping_arrow(50000, 1.5))));
    CHECK(is_proven(match(with_rows_shuffled(sloping_arrow(50000, 1.5), &seed))));
}

/* The rank is known: the rows from `rank` on fit no column that the others can spare. */
static void finds_a_largest_matching_of_a_singular_pattern(void) {
    uint64_t seed = 7;
    int32_t n = 20000;
    int32_t rank = 19000;
    triplets t = {0};
    for (int32_t i = 0; i < n; i++) {
        triplets_add(&t, i, i % rank, random_below(&seed, 2));
        for (int k = 0; k < 3; k++) {
            int32_t j = random_below(&seed, rank);
            triplets_add(&t, i, j, random_fraction(&seed));
        }
    }
    verdict v = match(with_rows_shuffled(sample_of_triplets(&t, n), &seed));
    CHECK(v.status == CARACAL_STRUCTURALLY_SINGULAR);
    CHECK(v.stored == rank && v.unmatched_col >= rank);
}

static caracal_status try_matching(const crl_memory *mem, const sample *a) {
    crl_matching matching = matching_new(a->pattern.n);
    caracal_status status = crl_match(mem, &a->pattern, a->magnitude, 2, &matching);
    matching_free(&matching);
    return status;
}

static void survives_each_allocation_failing(void) {
    sample saddle = sample_named("kkt-3");
    sample dominant = sample_named("cd2d-5");
    CHECK(fail_each_allocation(try_matching, &saddle) > 0);
    CHECK(fail_each_allocation(try_matching, &dominant) == 0);
    sample_free(&saddle);
    sample_free(&dominant);
}

static void matches_the_real_matrices(void) {
    table index;
    if (!open_real_matrices(&index)) {
        return;
    }
    for (sample a; next_real_matrix(&index, &a);) {
        long rank = strtol(table_cell(&index, "structural_rank"), NULL, 10);
        bool is_full_rank = rank == a.pattern.n;
        verdict v = match(a);
        if (!CHECK(v.stored == rank && is_proven(v) == is_full_rank)) {
            printf("  %s: status %d\n", table_cell(&index, "name"), v.status);
        }
    }
}

static bool gaps_pair_up(const sample *s) {
    int32_t *row_of_col = ZEROED(int32_t, s->pattern.n);
    bool pair_up = crl_gaps_pair_up(&system_memory, &s->pattern, row_of_col) == CARACAL_OK;
    if (pair_up && CHECK(is_permutation(row_of_col, s->pattern.n))) {
        for (int32_t j = 0; j < s->pattern.n; j++) {
            CHECK(crl_pattern_find(&s->pattern, row_of_col[j], j) >= 0);
        }
    }
    free(row_of_col);
    return pair_up;
}

/* About half of the diagonal is stored, and most other entries have their mirror image. */
static sample random_saddle_pattern(uint64_t *seed, int32_t n) {
    triplets t = {0};
    for (int32_t k = 0; k < 2 * n; k++) {
        int32_t i = random_below(seed, n);
        int32_t j = random_below(seed, n);
        triplets_add(&t, i, j, 1);
        if (random_below(seed, 5) > 0) {
            triplets_add(&t, j, i, 1);
        }
        if (k < n && random_below(seed, 2)) {
            triplets_add(&t, k, k, 1);
        }
    }
    return sample_of_triplets(&t, n);
}

static void gaps_pair_up_just_where_there_is_a_matching(void) {
    uint64_t seed = 9;
    int paired = 0;
    int singular = 0;
    for (int round = 0; round < 5000; round++) {
        sample s = random_saddle_pattern(&seed, 2 + round % 20);
        bool pair_up = gaps_pair_up(&s);
        bool has_matching = match(s).status == CARACAL_OK;
        CHECK(has_matching == pair_up);
        paired += pair_up;
        singular += !has_matching;
    }
    CHECK(paired > 500 && singular > 500);
    sample darcy = sample_named("darcy-8");
    CHECK(gaps_pair_up(&darcy));
    sample_free(&darcy);
}

/* Few rows keep a diagonal entry, so this needs long augmenting paths. */
static sample shuffled_grid(void) {
    uint64_t seed = 10;
    return with_rows_shuffled(sample_named("cd2d-60"), &seed);
}

static caracal_status try_pairing(const crl_memory *mem, const sample *a) {
    int32_t *row_of_col = ZEROED(int32_t, a->pattern.n);
    caracal_status status = crl_gaps_pair_up(mem, &a->pattern, row_of_col);
    free(row_of_col);
    return status;
}

static void gaps_pair_up_along_long_paths(void) {
    sample grid = shuffled_grid();
    CHECK(gaps_pair_up(&grid));
    CHECK(fail_each_allocation(try_pairing, &grid) > 0);
    sample_free(&grid);
}

int main(void) {
    RUN(matches_the_smallest_matrices);
    RUN(agrees_with_brute_force);
    RUN(names_what_is_left_out);
    RUN(keeps_a_diagonal_that_ties);
    RUN(scales_the_whole_range_of_doubles);
    RUN(gives_up_scales_that_no_double_holds);
    RUN(scales_a_symmetric_matrix_symmetrically);
    RUN(finds_the_same_product_after_a_shuffle);
    RUN(scales_depend_on_neither_numbering_nor_threads);
    RUN(matches_grids_with_random_values);
    RUN(matches_around_a_dense_row_and_column);
    RUN(finds_a_largest_matching_of_a_singular_pattern);
    RUN(survives_each_allocation_failing);
    RUN(gaps_pair_up_just_where_there_is_a_matching);
    RUN(gaps_pair_up_along_long_paths);
    RUN(matches_the_real_matrices);
    return check_exit_code();
}
