/* Neither a few huge fronts nor many tiny ones may make a GPU's store far exceed its factors. */
#include "symmetric_cases.h"
#include "targets.h"

/* Analyzes as for an H100, on either executor. */
static bool analyze_for_h100(caracal_solver *s, const matrix *a) {
    caracal_matrix A = matrix_view(a);
    s->context.setup.hooks.target = h100_target;
    s->context.setup.hooks.has_gpu_fronts = 1;
    return caracal_analyze(s, &A) == CARACAL_OK;
}

static void random_matrices_need_little_beyond_their_factors(caracal_solver *s) {
    const int shapes[][2] = {{3000, 30}, {4000, 8}, {7000, 4}};
    uint64_t seed = 1;
    for (int k = 0; k < LENGTH(shapes); k++) {
        matrix a = random_matrix(&seed, shapes[k][0], shapes[k][1], DIAGONAL_DOMINANT, false);
        CHECK(analyze_for_h100(s, &a));
        CHECK((double)s->factors.plan.store_values <= 1.8 * caracal_get_real(s, "lu_entries"));
        CHECK(refactor(s, &a) == CARACAL_OK && solves(s, &a, CARACAL_PLAIN));
        matrix_free(&a);
    }
}

/* Absorbing thousands of leaves would make the border's front huge, and spare little. */
static void a_dense_border_is_left_to_collectors(caracal_solver *s) {
    enum { BORDER = 100, ROWS = 4000 };
    triplets t = {0};
    for (int i = 0; i < ROWS; i++) {
        triplets_add(&t, i, i, ROWS);
        for (int j = 0; j < BORDER && j < i; j++) {
            add_mirrored(&t, CARACAL_SYMMETRIC, i, j, 1, 0);
        }
    }
    matrix a = built_from(&t, ROWS);
    CHECK(analyze_for_h100(s, &a) && s->factors.symbolic->analysis.largest_front < 2 * BORDER);
    matrix_free(&a);
}

/* Each row touches another half of the border, so no few children share a small collector. */
static void a_partly_dense_border_keeps_few_update_matrices(caracal_solver *s) {
    enum { BORDER = 200, ROWS = 5000 };
    uint64_t seed = 2;
    triplets t = {0};
    for (int i = 0; i < ROWS; i++) {
        triplets_add(&t, i, i, ROWS);
        for (int j = 0; j < BORDER && j < i; j++) {
            if (random_below(&seed, 2)) {
                add_mirrored(&t, CARACAL_SYMMETRIC, i, j, 1, 0);
            }
        }
    }
    matrix a = built_from(&t, ROWS);
    s->context.setup.hooks.target = tiny_target;
    CHECK(factors(s, &a) && solves(s, &a, CARACAL_PLAIN));
    CHECK((double)s->factors.plan.store_values <= 6 * caracal_get_real(s, "lu_entries"));
    matrix_free(&a);
}

/* The CPU's BLAS takes no memory, so this lends it a GPU's. */
static void small_factors_go_without_the_blas(caracal_solver *s) {
    uint64_t seed = 3;
    matrix a = random_matrix(&seed, 3000, 30, DIAGONAL_DOMINANT, false);
    caracal_matrix A = matrix_view(&a);
    CHECK(caracal_analyze(s, &A) == CARACAL_OK);
    s->context.device.blas_bytes = 64 << 20;
    s->context.memory.includes_blas = 0;
    crl_discard_plan(&s->recovery);
    CHECK(crl_plan_factors(&s->context, &s->factors, A.type, A.type) == CARACAL_OK);
    CHECK(!s->context.memory.includes_blas);
    matrix_free(&a);
}

/* With the zeros that denser factors may have, it would be six times. */
static void a_circuit_stores_few_zeros(caracal_solver *s) {
    matrix a = generated("circuit-20");
    s->context.setup.hooks.has_gpu_fronts = 1;
    CHECK(factors(s, &a) && solves(s, &a, CARACAL_PLAIN));
    CHECK(s->factors.plan.factor_values < 3 * caracal_get_int(s, "lu_entries"));
    matrix_free(&a);
}

int main(void) {
    RUN_ON_BACKENDS(random_matrices_need_little_beyond_their_factors);
    RUN_ON_BACKENDS(a_dense_border_is_left_to_collectors);
    RUN_ON_BACKENDS(a_partly_dense_border_keeps_few_update_matrices);
    RUN_ON_BACKENDS(a_circuit_stores_few_zeros);
    RUN_ON_BACKENDS(small_factors_go_without_the_blas);
    return check_exit_code();
}
