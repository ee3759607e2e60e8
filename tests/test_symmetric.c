/* Cholesky and LDL'. Errors are measured without the library. */
#include "ledger.h"
#include "symmetric_cases.h"
#include "targets.h"

static const char *usual_factorization(symmetric_case c) {
    return c.large == POSITIVE && c.symmetry == CARACAL_HERMITIAN ? "cholesky" : "ldl";
}

/* The check is off, so that no refinement can hide a wrong kernel. Memory comes dirty. */
static void every_kind_of_launch_is_right(caracal_solver *unused) {
    (void)unused;
    const target_hook targets[] = {NULL, tiny_target, cramped_target};
    for (int i = 0; i < FLAVOURS * (NEAR_PAIRS + 1); i++) {
        for (int t = 0; t < LENGTH(targets); t++) {
            ledger book = {0};
            caracal_options options = backend_options();
            options.check = CARACAL_OFF;
            options.ordering = CARACAL_ORDERING_ND;
            keep_ledger(&book, &options);
            caracal_solver *s = caracal_create(&options);
            s->context.setup.hooks.target = targets[t];
            symmetric_case c =
                case_of(t == 1 ? 6 : 14, t == 1 ? 26 : 4, i / FLAVOURS, i % FLAVOURS);
            matrix a = symmetric_mesh(i, c);
            CHECK(factors_in(s, c.type, &a) && is_factored_by(s, usual_factorization(c)));
            double growth = c.large == NEAR_PAIRS ? 1e3 : 1; /* a block may end within a pair */
            CHECK(solves_every_way(s, c.type, &a, 10 * growth * type_tolerance(c.type)));
            CHECK(has_inertia_of(s, c));
            matrix_free(&a);
            caracal_destroy(s);
        }
    }
}

static void pairs_that_lie_apart_are_found_and_replayed(caracal_solver *s) {
    set(s, "ordering", "nd");
    for (int i = 0; i < 2 * FLAVOURS; i++) {
        symmetric_case c = case_of(i % 2 ? 4 : 8, i % 2 ? 40 : 6, FAR_PAIRS, i / 2);
        matrix a = symmetric_mesh(i, c);
        CHECK(factors_in(s, c.type, &a));
        CHECK(s->recovery.ladder.has_pivoted || crl_mend_pivots(&s->recovery) == CARACAL_OK);
        CHECK(is_factored_by(s, "ldl") && s->factors.reviewed.largest_multiplier < 1e4);
        CHECK(solves_every_way(s, c.type, &a, type_tolerance(c.type)) && !took(s, "rematch"));
        CHECK(has_inertia_of(s, c));
        matrix_free(&a);
    }
}

/* After one single pivot, every pair would lie in two diagonal blocks. */
static void a_pair_at_the_end_of_a_block_starts_a_front(caracal_solver *s) {
    enum { N = 3 * CRL_BLOCK + 1 };
    triplets t = {0};
    for (int i = 0; i < N; i++) {
        triplets_add(&t, i, i, i == 0);
        for (int j = 0; j < i; j++) {
            add_mirrored(&t, CARACAL_SYMMETRIC, i, j, i % 2 == 0 && j == i - 1, 0);
        }
    }
    matrix a = built_from(&t, N);
    keep_the_given_order(s);
    set(s, "check", "off");
    CHECK(factors(s, &a) && took(s, "repivot") && is_factored_by(s, "ldl"));
    CHECK(caracal_get_int(s, "fronts") == 2 && caracal_get_int(s, "replaced_pivots") == 0);
    CHECK(solves_every_way(s, CARACAL_DOUBLE, &a, 1e-14) && has_inertia(s, N / 2, 0));
    matrix_free(&a);
}

static void one_side_takes_half_of_the_store(caracal_solver *s) {
    matrix a = symmetric_mesh(1, case_of(24, 8, POSITIVE, 0));
    int64_t values[2];
    int64_t entries[2];
    for (int i = 0; i < 2; i++) {
        set(s, "factorization", i == 0 ? "lu" : "auto");
        CHECK(factors(s, &a) && is_factored_by(s, i == 0 ? "lu" : "cholesky"));
        values[i] = s->factors.plan.store_values;
        entries[i] = caracal_get_int(s, "lu_entries");
    }
    CHECK(2 * entries[1] == entries[0] + a.rows && values[1] < 0.62 * (double)values[0]);
    matrix_free(&a);
}

static void a_stored_triangle_needs_no_values_and_may_be_asynchronous(caracal_solver *s) {
    set(s, "asynchronous", "on");
    for (int flavour = 0; flavour < FLAVOURS; flavour++) {
        for (int large = POSITIVE; large <= NEAR_PAIRS; large++) {
            symmetric_case c = case_of(6, 2, large, flavour);
            matrix a = symmetric_mesh(flavour, c);
            matrix lower = lower_triangle(&a);
            caracal_matrix A = matrix_view(&lower);
            A.symmetry = c.symmetry;
            A.type = c.type;
            A.values = NULL;
            CHECK(large > POSITIVE ||
                  (caracal_analyze(s, &A) == CARACAL_OK && is_factored_by(s, "ldl")));
            caracal_dense values = values_in(c.type, &lower);
            CHECK(caracal_factor_view(s, &values) == CARACAL_OK);
            caracal_status status = caracal_wait(s);
            CHECK(status == CARACAL_OK || (large == NEAR_PAIRS && status == CARACAL_INACCURATE));
            CHECK(status != CARACAL_OK || has_inertia_of(s, c));
            CHECK(is_factored_by(s, usual_factorization(c)));
            free(values.values);
            matrix_free(&lower);
            matrix_free(&a);
        }
    }
}

static void later_values_may_be_indefinite_or_unsymmetric(caracal_solver *s) {
    for (int large = POSITIVE; large < KINDS_OF_ENTRIES; large++) {
        symmetric_case c = case_of(8, 4, large, 0);
        matrix a = symmetric_mesh(large, c);
        CHECK(large == POSITIVE ? factors(s, &a) : refactor(s, &a) == CARACAL_OK);
        CHECK(solves(s, &a, CARACAL_PLAIN) && is_factored_by(s, usual_factorization(c)));
        CHECK(has_inertia_of(s, c));
        if (large == KINDS_OF_ENTRIES - 1) {
            a.values[7] = nextafter(a.values[7], 9);
            CHECK(refactor(s, &a) == CARACAL_OK && is_factored_by(s, "lu"));
            CHECK(solves(s, &a, CARACAL_TRANSPOSE) && has_inertia(s, -1, -1));
        }
        matrix_free(&a);
    }
}

/* Zeros in one triangle alone. Among pairs that are not coupled, they make a pattern of blocks. */
static matrix with_lone_zeros(uint64_t seed, symmetric_case c, bool has_blocks) {
    matrix mesh = symmetric_mesh(seed, c);
    triplets t = {.is_complex = mesh.is_complex};
    for (int i = 0; i < mesh.rows; i++) {
        for (int p = mesh.row_start[i]; p < mesh.row_start[i + 1]; p++) {
            const double *value = mesh.values + p * matrix_width(&mesh);
            int j = mesh.col[p];
            bool stays = !has_blocks || i / (2 * c.unknowns) == j / (2 * c.unknowns);
            if (stays || j > i) {
                triplets_add_complex(&t, i, j, stays * value[0],
                                     stays * value[matrix_width(&mesh) - 1]);
            }
        }
        triplets_add(&t, i, i + random_below(&seed, mesh.rows - i), 0);
    }
    matrix a = built_from(&t, mesh.rows);
    matrix_free(&mesh);
    return a;
}

static void a_stored_zero_needs_no_mirror_image(caracal_solver *s) {
    for (int i = 0; i < 4 * KINDS_OF_ENTRIES; i++) {
        symmetric_case c = case_of(12, 4, i / 4, i % 2 ? CARACAL_COMPLEX_DOUBLE : CARACAL_DOUBLE);
        matrix a = with_lone_zeros(i, c, i % 4 >= 2);
        caracal_matrix A = matrix_view(&a);
        A.values = i % 3 ? NULL : A.values;
        CHECK(caracal_analyze(s, &A) == CARACAL_OK && refactor(s, &a) == CARACAL_OK);
        CHECK(is_factored_by(s, usual_factorization(c)) && has_inertia_of(s, c));
        CHECK(solves(s, &a, CARACAL_PLAIN) && solves(s, &a, CARACAL_TRANSPOSE));
        for (int p = 0; p < matrix_entries(&a); p++) {
            a.values[p * matrix_width(&a)] += 1.0 / 64;
        }
        CHECK(refactor(s, &a) == CARACAL_OK && is_factored_by(s, "lu"));
        CHECK(solves(s, &a, CARACAL_PLAIN));
        matrix_free(&a);
    }
}

static void later_values_may_have_any_scales(caracal_solver *s) {
    symmetric_case c = case_of(8, 4, BOTH_SIGNS, 0);
    matrix a = symmetric_mesh(2, c);
    set(s, "check", "off");
    CHECK(factors(s, &a));
    for (int i = 0; i < a.rows; i++) {
        for (int p = a.row_start[i]; p < a.row_start[i + 1]; p++) {
            a.values[p] = ldexp(a.values[p], 2 * (i % 7 + a.col[p] % 7) - 300);
        }
    }
    CHECK(refactor(s, &a) == CARACAL_OK && is_factored_by(s, "ldl") && has_inertia_of(s, c));
    CHECK(strcmp(caracal_get_text(s, "ladder_steps"), "none") == 0);
    CHECK(solves_every_way(s, CARACAL_DOUBLE, &a, 1e-14));
    matrix_free(&a);
}

static void an_asynchronous_solver_never_relies_on_a_symmetry_that_was_found(caracal_solver *s) {
    matrix a = symmetric_mesh(3, case_of(6, 4, POSITIVE, 0));
    CHECK(factors(s, &a) && is_factored_by(s, "cholesky"));
    set(s, "asynchronous", "on");
    CHECK(is_factored_by(s, "lu"));
    set(s, "asynchronous", "off");
    CHECK(solves(s, &a, CARACAL_PLAIN));
    set(s, "asynchronous", "on");
    CHECK(factors(s, &a) && caracal_wait(s) == CARACAL_OK && is_factored_by(s, "lu"));
    matrix_free(&a);
}

static void ldl_refuses_values_without_symmetry(caracal_solver *s) {
    matrix a = symmetric_mesh(3, case_of(6, 4, BOTH_SIGNS, 0));
    double *entry = &a.values[a.row_start[20]];
    double mirrored = *entry;
    set(s, "factorization", "ldl");
    CHECK(factors(s, &a));
    *entry += 1;
    CHECK(is_status(s, refactor(s, &a), CARACAL_INVALID_INPUT) && message_names(s, 20));
    CHECK(has_inertia(s, -1, -1));
    *entry = mirrored;
    CHECK(refactor(s, &a) == CARACAL_OK && solves(s, &a, CARACAL_PLAIN));
    set(s, "asynchronous", "on");
    *entry += 1;
    CHECK(refactor(s, &a) == CARACAL_OK && is_status(s, caracal_wait(s), CARACAL_INVALID_INPUT));
    matrix_free(&a);
}

static void cholesky_names_the_column_that_is_not_definite(caracal_solver *s) {
    matrix a = symmetric_mesh(4, case_of(10, 6, POSITIVE, 0));
    set(s, "factorization", "cholesky");
    for (int i = 0; i < 6; i++) {
        int column = 97 * i + 5;
        int p = a.row_start[column];
        while (a.col[p] != column) {
            p++;
        }
        set(s, "precision", i % 3 == 2 ? "mixed" : "double");
        set(s, "asynchronous", i % 3 == 1 ? "on" : "off");
        CHECK(factors(s, &a) && caracal_wait(s) == CARACAL_OK && is_factored_by(s, "cholesky"));
        a.values[p] = -a.values[p];
        caracal_status status = refactor(s, &a);
        CHECK(is_status(s, i % 3 == 1 ? caracal_wait(s) : status, CARACAL_NOT_DEFINITE));
        CHECK(caracal_get_int(s, "failed_index") == column && message_names(s, column));
        a.values[p] = -a.values[p];
    }
    matrix_free(&a);
    a = symmetric_mesh(4, case_of(2, 2, POSITIVE, 4));
    CHECK(
        is_status(s, status_of_factoring_in(s, CARACAL_COMPLEX_DOUBLE, &a), CARACAL_INVALID_INPUT));
    matrix_free(&a);
}

static void mixed_precision_refines_symmetric_factors(caracal_solver *s) {
    set(s, "precision", "mixed");
    s->context.setup.hooks.target = tiny_target;
    for (int flavour = 0; flavour < FLAVOURS; flavour += 2) {
        symmetric_case c = case_of(6, 26, BOTH_SIGNS, flavour);
        matrix a = symmetric_mesh(flavour, c);
        CHECK(factors_in(s, c.type, &a) && solves_every_way(s, c.type, &a, 1e-14));
        CHECK(has_inertia_of(s, c) && is_factored_by(s, "ldl"));
        CHECK(strcmp(caracal_get_text(s, "precision"), "mixed") == 0);
        matrix_free(&a);
    }
}

static bool has_determinant(caracal_solver *s, const double *expected) {
    double found[3];
    return caracal_determinant(s, found, found + 2) == CARACAL_OK &&
           hypot(found[0] - expected[0], found[1] - expected[1]) <= 1e-9 &&
           fabs(found[2] - expected[2]) <= 1e-12 * fabs(expected[2]);
}

/* The library measures the factors that it exports, and would turn to LU for poor ones. */
static void plain_and_spread_factors_can_be_solved_with_and_inspected(caracal_solver *s) {
    set(s, "factorization", "lu");
    for (int i = 0; i < 12; i++) {
        symmetric_case c = case_of(8, 14, i % KINDS_OF_ENTRIES, i % 3 * 2);
        matrix a = symmetric_mesh(i, c);
        double determinant[3];
        double condition[2];
        CHECK(factors_in(s, c.type, &a) && caracal_condition(s, condition) == CARACAL_OK);
        CHECK(caracal_determinant(s, determinant, determinant + 2) == CARACAL_OK);
        caracal_options options = backend_options();
        options.device_count = i / 4 == 2 ? 2 + i % 2 : 0;
        options.memory_limit = i / 4 == 1 ? 100000 * (int64_t)type_bytes(c.type) : 0;
        caracal_solver *own = caracal_create(&options);
        own->context.setup.hooks.target = tiny_target;
        CHECK(factors_in(own, c.type, &a) && (own->factors.spread != NULL) == (i >= 4));
        CHECK(solves_every_way(own, c.type, &a, 1e-14) && has_inertia_of(own, c));
        CHECK(has_determinant(own, determinant));
        CHECK(caracal_condition(own, condition + 1) == CARACAL_OK);
        CHECK(fabs(condition[1] / condition[0] - 1) <= 0.5);
        caracal_factors exported;
        CHECK(caracal_export_factors(own, &exported) == CARACAL_OK);
        CHECK(is_factored_by(own, usual_factorization(c)));
        caracal_free_factors(&exported);
        caracal_destroy(own);
        matrix_free(&a);
    }
}

static void a_clone_shares_the_symmetric_analysis(caracal_solver *s) {
    symmetric_case c = case_of(8, 4, FAR_PAIRS, 0);
    matrix a = symmetric_mesh(5, c);
    CHECK(factors(s, &a) && solves(s, &a, CARACAL_PLAIN));
    caracal_solver *clone = caracal_clone(s, NULL);
    CHECK(has_inertia(clone, -1, -1) && refactor(clone, &a) == CARACAL_OK);
    CHECK(clone->factors.symbolic == s->factors.symbolic && is_factored_by(clone, "ldl"));
    CHECK(solves(clone, &a, CARACAL_PLAIN) && has_inertia_of(clone, c));
    caracal_destroy(clone);
    matrix_free(&a);
}

int main(void) {
    RUN_ON_BACKENDS(every_kind_of_launch_is_right);
    RUN_ON_BACKENDS(pairs_that_lie_apart_are_found_and_replayed);
    RUN_ON_BACKENDS(a_pair_at_the_end_of_a_block_starts_a_front);
    RUN_ON_BACKENDS(one_side_takes_half_of_the_store);
    RUN_ON_BACKENDS(a_stored_triangle_needs_no_values_and_may_be_asynchronous);
    RUN_ON_BACKENDS(later_values_may_be_indefinite_or_unsymmetric);
    RUN_ON_BACKENDS(a_stored_zero_needs_no_mirror_image);
    RUN_ON_BACKENDS(later_values_may_have_any_scales);
    RUN_ON_BACKENDS(an_asynchronous_solver_never_relies_on_a_symmetry_that_was_found);
    RUN_ON_BACKENDS(ldl_refuses_values_without_symmetry);
    RUN_ON_BACKENDS(cholesky_names_the_column_that_is_not_definite);
    RUN_ON_BACKENDS(mixed_precision_refines_symmetric_factors);
    RUN_ON_BACKENDS(plain_and_spread_factors_can_be_solved_with_and_inspected);
    RUN_ON_BACKENDS(a_clone_shares_the_symmetric_analysis);
    return check_exit_code();
}
