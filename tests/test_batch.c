/* Batches whose members are all regular: every kind of matrix, of view and of right-hand side. */
#include "batch_cases.h"

static const int all_types[] = {CARACAL_DOUBLE, CARACAL_FLOAT, CARACAL_COMPLEX_DOUBLE,
                                CARACAL_COMPLEX_FLOAT};

static bool is_symmetric(const caracal_batch *batch) {
    return caracal_batch_get(batch, "is_symmetric") == 1;
}

/* A member that falls to a solver of its own would hide a fault of the shared launches. */
static void check_shared_solves(caracal_batch *batch, const family *f) {
    if (!CHECK(factors_family(batch, f)) || !CHECK(has_none_alone(batch))) {
        return;
    }
    for (int op = CARACAL_PLAIN; op <= CARACAL_CONJUGATE_TRANSPOSE; op++) {
        CHECK(solves_family(batch, f, op, 1, PACKED) && has_none_alone(batch));
        CHECK(solves_family(batch, f, op, 5, PACKED) && has_none_alone(batch));
    }
}

static void check_each_type(caracal_batch *batch, matrix (*make)(void), int symmetry) {
    for (int t = 0; t < LENGTH(all_types); t++) {
        family f = family_of(make(), all_types[t], symmetry, 5);
        check_shared_solves(batch, &f);
        CHECK(is_symmetric(batch) == (symmetry != CARACAL_GENERAL));
        family_free(&f);
    }
}

/* ---- Kinds of matrices ---- */

static matrix small_mesh(void) {
    return generated("cd2d-9");
}

static matrix definite_grid(void) {
    return shifted_grid(9, 8, 0.5);
}

/* A diagonal, a dense block of 150 rows, and `hubs` full rows and columns at the end. */
static matrix block_and_hubs(int n, int hubs, bool mirrors) {
    const int block = 150;
    uint64_t seed = 3;
    triplets t = {0};
    for (int i = 0; i < n; i++) {
        bool is_hub = i >= n - hubs;
        triplets_add(&t, i, i, is_hub ? n : (i < block ? 40 : 4));
        for (int j = 0; j < i && (i < block || is_hub); j++) {
            double value = random_value(&seed);
            triplets_add(&t, i, j, value);
            triplets_add(&t, j, i, mirrors ? value : random_value(&seed));
        }
    }
    return built_from(&t, n);
}

static matrix tiled_and_long(void) {
    return block_and_hubs(1200, 2, false);
}

static matrix symmetric_tiled_and_long(void) {
    return block_and_hubs(1200, 2, true);
}

static void lu_solves_in_each_type(caracal_batch *batch) {
    check_each_type(batch, small_mesh, CARACAL_GENERAL);
}

static void symmetric_members_solve_in_each_type(caracal_batch *batch) {
    check_each_type(batch, definite_grid, CARACAL_SYMMETRIC);
}

static void hermitian_members_solve_in_each_type(caracal_batch *batch) {
    check_each_type(batch, definite_grid, CARACAL_HERMITIAN);
}

static void cholesky_solves_in_each_type(caracal_batch *batch) {
    CHECK_BATCH(batch, caracal_batch_set(batch, "factorization", "cholesky"), CARACAL_OK);
    check_each_type(batch, definite_grid, CARACAL_HERMITIAN);
}

static void tiled_fronts_and_long_rows_solve(caracal_batch *batch) {
    check_each_type(batch, tiled_and_long, CARACAL_GENERAL);
    check_each_type(batch, symmetric_tiled_and_long, CARACAL_HERMITIAN);
}

static void check_problems(caracal_batch *batch, const char *const *names, int count) {
    for (int i = 0; i < count; i++) {
        family f = real_family(generated(names[i]), 4);
        int failed_before = check_failed_checks;
        check_shared_solves(batch, &f);
        if (check_failed_checks > failed_before) {
            printf("  in %s\n", names[i]);
        }
        family_free(&f);
    }
}

static void deep_trees_solve(caracal_batch *batch) {
    const char *const names[] = {"cd3d-13", "fem3d-6", "circuit-2"};
    check_problems(batch, names, LENGTH(names));
}

static void reducible_matrices_solve(caracal_batch *batch) {
    const char *const names[] = {"lower-1", "upwind-9"};
    check_problems(batch, names, LENGTH(names));
}

static void saddle_points_share_the_pivots_of_one_search(caracal_batch *batch) {
    const char *const names[] = {"kkt-5", "darcy-3", "shift3d-6"};
    check_problems(batch, names, LENGTH(names));
    CHECK_BATCH(batch, caracal_batch_set(batch, "factorization", "lu"), CARACAL_OK);
    check_problems(batch, names, LENGTH(names));
}

/* ---- Views ---- */

/* COO from 1, in reverse order, with each entry as two halves. */
static void check_coo(caracal_batch *batch, const family *f, int symmetry, int triangle,
                      int alone) {
    const matrix *a = &f->pattern;
    size_t width = matrix_width(a);
    int64_t *row = zeroed(2 * (size_t)matrix_entries(a), sizeof *row);
    int64_t *col = zeroed(2 * (size_t)matrix_entries(a), sizeof *col);
    double *values = zeroed(2 * reals_of_member(f) * f->members, sizeof *values);
    double *next = values;
    int64_t entries = 0;
    for (int member = 0; member < f->members; member++) {
        entries = 0;
        for (int pass = 2 * a->rows - 1; pass >= 0; pass--) {
            int i = pass % a->rows;
            for (int e = a->row_start[i]; e < a->row_start[i + 1]; e++) {
                bool is_mirror = triangle == CARACAL_LOWER ? a->col[e] > i : a->col[e] < i;
                if (symmetry != CARACAL_GENERAL && is_mirror) {
                    continue;
                }
                row[entries] = i + 1;
                col[entries++] = a->col[e] + 1;
                for (size_t k = 0; k < width; k++) {
                    *next++ = member_of(f, member).values[e * width + k] / 2;
                }
            }
        }
    }
    caracal_matrix A = caracal_coo(a->rows, entries, (int *)row, (int *)col, values);
    A.type = f->type;
    A.index_type = CARACAL_INT64;
    A.base = 1;
    A.symmetry = symmetry;
    A.triangle = triangle;
    caracal_dense all = caracal_columns(f->type, entries * f->members, 1, values);
    CHECK_BATCH(batch, caracal_batch_analyze(batch, &A, f->members), CARACAL_OK);
    CHECK_BATCH(batch, caracal_batch_factor(batch, &all), CARACAL_OK);
    CHECK(solves_family(batch, f, CARACAL_TRANSPOSE, 2, PACKED));
    CHECK(caracal_batch_get(batch, "lone_members") == alone);

    values[2 * entries * width] = NAN;
    CHECK_BATCH(batch, caracal_batch_factor(batch, &all), CARACAL_NOT_FINITE);
    CHECK(status_of(batch, 2) == CARACAL_NOT_FINITE);
    CHECK(strstr(caracal_batch_message(batch), "Member 3:"));
    free(row);
    free(col);
    free(values);
}

static void coo_from_one_sums_its_duplicates(caracal_batch *batch) {
    family f = real_family(small_mesh(), 6);
    check_coo(batch, &f, CARACAL_GENERAL, CARACAL_LOWER, 0);
    family_free(&f);
}

static void one_stored_triangle_gives_the_other(caracal_batch *batch) {
    for (int symmetry = CARACAL_SYMMETRIC; symmetry <= CARACAL_HERMITIAN; symmetry++) {
        family f = family_of(definite_grid(), CARACAL_COMPLEX_DOUBLE, symmetry, 6);
        check_coo(batch, &f, symmetry, CARACAL_LOWER, 0);
        /* This member's own solver gets the values back from their sums. */
        for (int i = 0; i < f.pattern.rows; i++) {
            memset(entry_of(&f, 4, i, i), 0, 2 * sizeof(double));
        }
        check_coo(batch, &f, symmetry, CARACAL_UPPER, 1);
        CHECK(is_symmetric(batch));
        family_free(&f);
    }
}

static void check_layouts(caracal_batch *batch, const family *f) {
    const int counts[] = {1, 2, 4, 5, 33};
    CHECK(factors_family(batch, f));
    for (int c = 0; c < LENGTH(counts); c++) {
        for (int layout = 0; layout < LAYOUTS; layout++) {
            CHECK(solves_family(batch, f, layout % 3, counts[c], layout) && has_none_alone(batch));
        }
    }
}

static void right_hand_sides_come_in_any_layout(caracal_batch *batch) {
    family general = real_family(small_mesh(), 7);
    family hermitian = family_of(definite_grid(), CARACAL_COMPLEX_FLOAT, CARACAL_HERMITIAN, 3);
    family tiled = real_family(block_and_hubs(200, 1, false), 2);
    family one = real_family(small_mesh(), 1);
    family *all[] = {&general, &hermitian, &tiled, &one};
    for (int i = 0; i < LENGTH(all); i++) {
        check_layouts(batch, all[i]);
        family_free(all[i]);
    }
}

/* ---- Models ---- */

static caracal_status analyze_with(caracal_batch *batch, const family *f, const double *model) {
    caracal_matrix A = matrix_view(&f->pattern);
    A.values = model;
    return caracal_batch_analyze(batch, &A, f->members);
}

/* The first round may still find the pivots. */
static void check_rounds(caracal_batch *batch, const family *f) {
    for (int round = 0; round < 2; round++) {
        CHECK_BATCH(batch, factor_family(batch, f), CARACAL_OK);
        CHECK(round == 0 || has_none_alone(batch));
        CHECK(solves_family(batch, f, CARACAL_PLAIN, 1, PACKED));
        CHECK(round == 0 || has_none_alone(batch));
    }
}

static void a_model_may_be_missing_or_unlike_the_members(caracal_batch *batch) {
    uint64_t seed = 4;
    matrix all[] = {random_matrix(&seed, 120, 3, DIAGONAL_SHUFFLED, false), generated("kkt-4"),
                    small_mesh(), definite_grid()};
    const double fillers[] = {NAN, 0, 1};
    for (int i = 0; i < LENGTH(all); i++) {
        family f = real_family(all[i], 12);
        double *model = zeroed(reals_of_member(&f), sizeof *model);
        CHECK_BATCH(batch, analyze_with(batch, &f, NULL), CARACAL_OK);
        check_rounds(batch, &f);
        for (int k = 0; k < LENGTH(fillers); k++) {
            for (size_t e = 0; e < reals_of_member(&f); e++) {
                model[e] = fillers[k];
            }
            CHECK_BATCH(batch, analyze_with(batch, &f, model), CARACAL_OK);
            check_rounds(batch, &f);
        }
        free(model);
        family_free(&f);
    }
}

static void the_type_may_change_between_factorizations(caracal_batch *batch) {
    for (int t = 0; t <= LENGTH(all_types); t++) {
        family f = family_of(definite_grid(), all_types[t % 4], CARACAL_HERMITIAN, 5);
        CHECK(t > 0 || analyze_family(batch, &f) == CARACAL_OK);
        CHECK_BATCH(batch, factor_family(batch, &f), CARACAL_OK);
        CHECK(solves_family(batch, &f, CARACAL_TRANSPOSE, 2, IN_PLACE) && has_none_alone(batch));
        family_free(&f);
    }
}

/* ---- Counts of members and of threads ---- */

static void the_launches_do_not_depend_on_the_count(caracal_batch *batch) {
    family f = real_family(small_mesh(), 300);
    CHECK(factors_family(batch, &f) && solves_family(batch, &f, CARACAL_PLAIN, 1, PACKED));
    double launches = caracal_batch_get(batch, "launches");
    CHECK(launches >= 1 && caracal_batch_get(batch, "parts") == 1);
    f.members = 3;
    CHECK(factors_family(batch, &f) && caracal_batch_get(batch, "launches") == launches);
    family_free(&f);
}

static void results_do_not_depend_on_the_threads(caracal_batch *batch) {
    const char *const threads[] = {"1", "2", "5", "16"};
    family f = real_family(generated("cd3d-8"), 7);
    loads first = random_loads(&f, CARACAL_TRANSPOSE, 2);
    loads later = random_loads(&f, CARACAL_TRANSPOSE, 2);
    scale_line(&f, 4, 100, 0, 0);
    for (int i = 0; i < LENGTH(threads); i++) {
        loads *l = i == 0 ? &first : &later;
        CHECK_BATCH(batch, caracal_batch_set(batch, "threads", threads[i]), CARACAL_OK);
        CHECK_BATCH(batch, analyze_family(batch, &f), CARACAL_OK);
        CHECK_BATCH(batch, factor_family(batch, &f), CARACAL_SINGULAR);
        CHECK_BATCH(batch, solve_family(batch, &f, l, PACKED), CARACAL_SINGULAR);
        CHECK(solves_all_but(batch, &f, l, 1) && count_changed_members(&f, &first, l) == 0);
    }
    loads_free(&first);
    loads_free(&later);
    family_free(&f);
}

int main(void) {
    RUN_WITH_BATCHES(lu_solves_in_each_type);
    RUN_WITH_BATCHES(symmetric_members_solve_in_each_type);
    RUN_WITH_BATCHES(hermitian_members_solve_in_each_type);
    RUN_WITH_BATCHES(cholesky_solves_in_each_type);
    RUN_WITH_BATCHES(tiled_fronts_and_long_rows_solve);
    RUN_WITH_BATCHES(deep_trees_solve);
    RUN_WITH_BATCHES(reducible_matrices_solve);
    RUN_WITH_BATCHES(saddle_points_share_the_pivots_of_one_search);
    RUN_WITH_BATCHES(coo_from_one_sums_its_duplicates);
    RUN_WITH_BATCHES(one_stored_triangle_gives_the_other);
    RUN_WITH_BATCHES(right_hand_sides_come_in_any_layout);
    RUN_WITH_BATCHES(a_model_may_be_missing_or_unlike_the_members);
    RUN_WITH_BATCHES(the_type_may_change_between_factorizations);
    RUN_WITH_BATCHES(the_launches_do_not_depend_on_the_count);
    RUN_WITH_BATCHES(results_do_not_depend_on_the_threads);
    return check_exit_code();
}
