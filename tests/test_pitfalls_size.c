/* Faults that only a large matrix shows. */
#include "ladder_cases.h"

/* A diagonal, or a tridiagonal matrix, whose first row and column are dense. */
static matrix arrow(int n, bool tridiagonal) {
    triplets t = {0};
    triplets_add(&t, 0, 0, 2);
    for (int i = 1; i < n; i++) {
        triplets_add(&t, i, i, 4);
        triplets_add(&t, 0, i, 1.0 / n);
        triplets_add(&t, i, 0, -1);
        if (tridiagonal && i > 1) {
            triplets_add(&t, i, i - 1, -1);
            triplets_add(&t, i - 1, i, -0.5);
        }
    }
    return built_from(&t, n);
}

/* In this order the factors fill completely, and n squared is just over 2^31. */
static void counts_outgrow_32_bits(caracal_solver *s) {
    const int n = 46341;
    matrix a = arrow(n, false);
    caracal_matrix A = matrix_view(&a);
    CHECK(caracal_set(s, "ordering", "natural") == CARACAL_OK);
    CHECK(caracal_set(s, "matching", "off") == CARACAL_OK);
    caracal_status status = caracal_analyze(s, &A);
    if (on_gpu() && status == CARACAL_OUT_OF_MEMORY) {
        check_skip("the GPU cannot hold 17 GB of factors");
    } else {
        CHECK(is_status(s, status, CARACAL_OK));
        CHECK(caracal_get_int(s, "lu_entries") == (int64_t)n * n);
        CHECK(caracal_get_real(s, "lu_flops") > 0.66 * n * n * n);
        CHECK(!on_gpu() || caracal_get_real(s, "predicted_device_bytes") >= 8.0 * n * n);
    }
    matrix_free(&a);
}

/* With the dense row last, L and U have 5 entries a row, or 7 if the path is dissected. */
static void check_dense_row(caracal_solver *s, int n) {
    matrix a = arrow(n, true);
    CHECK(factors(s, &a) && solves(s, &a, CARACAL_PLAIN));
    CHECK(caracal_get_int(s, "lu_entries") <= 8 * (int64_t)n);
    matrix_free(&a);
}

static void a_dense_row_adds_no_fill(caracal_solver *s) {
    check_dense_row(s, 100000);
}

/* Summed plainly, so long a row rounds by more than the tolerance, and hides a wrong answer. */
static void a_dense_row_of_a_million_stays_accurate(caracal_solver *s) {
    check_dense_row(s, 1000000);
}

/* Minimum degree makes a strip's tree one long chain with short branches. If all of those wait
 * together, placing their update matrices takes cubic time. */
static void a_long_chain_keeps_few_update_matrices(caracal_solver *s) {
    enum { WIDTH = 8, ROWS = 80000 };
    triplets t = {0};
    for (int i = 0; i < ROWS; i++) {
        const int neighbours[] = {i % WIDTH ? i - 1 : -1, i - WIDTH};
        triplets_add(&t, i, i, 5);
        for (int k = 0; k < LENGTH(neighbours); k++) {
            if (neighbours[k] >= 0) {
                triplets_add(&t, i, neighbours[k], -1);
                triplets_add(&t, neighbours[k], i, -1);
            }
        }
    }
    matrix a = built_from(&t, ROWS);
    set(s, "ordering", "amd");
    CHECK(factors(s, &a) && solves(s, &a, CARACAL_PLAIN));
    CHECK(s->factors.plan.store_values < 1.01 * (double)s->factors.plan.factor_values);
    matrix_free(&a);
}

int main(void) {
    RUN_ON_BACKENDS(counts_outgrow_32_bits);
    RUN_ON_BACKENDS(a_dense_row_adds_no_fill);
    RUN_ON_BACKENDS(a_dense_row_of_a_million_stays_accurate);
    RUN_ON_BACKENDS(a_long_chain_keeps_few_update_matrices);
    return check_exit_code();
}
