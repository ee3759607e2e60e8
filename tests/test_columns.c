/* Any count of right-hand sides is cut into groups, each with vectors of its own width. */
#include "symmetric_cases.h"

static bool solves_count(caracal_solver *s, const matrix *a, int op, int columns) {
    uint64_t seed = (uint64_t)columns;
    size_t reals = a->rows * matrix_width(a);
    double *b = random_values(&seed, reals * columns);
    double *x = zeroed(reals * columns, sizeof *x);
    caracal_dense B = caracal_columns(matrix_view(a).type, a->rows, columns, b);
    caracal_dense X = caracal_columns(B.type, a->rows, columns, x);
    bool holds = is_status(s, caracal_solve_view(s, op, &B, &X), CARACAL_OK);
    for (int c = 0; c < columns; c++) {
        holds &= matrix_backward_error(a, op, b + c * reals, x + c * reals) <= 1e-14;
    }
    free(b);
    free(x);
    return holds;
}

static void check_counts(caracal_solver *s, matrix a) {
    const int counts[] = {2, 3, 4, 5, 9, 18, 33, 34, 37};
    CHECK(factors(s, &a));
    for (int k = 0; k < LENGTH(counts); k++) {
        CHECK(solves_count(s, &a, k % 3, counts[k]));
    }
    matrix_free(&a);
}

/* LU, LDL' with a search, a circuit's long lines, and a block triangular form. */
static void every_kind_of_plan_solves_every_count(caracal_solver *s) {
    const char *const names[] = {"cd3d-14", "darcy-5", "circuit-3", "upwind-12"};
    for (int k = 0; k < LENGTH(names); k++) {
        check_counts(s, generated(names[k]));
    }
}

static void complex_symmetries_solve_every_count(caracal_solver *s) {
    for (int flavour = 0; flavour < FLAVOURS; flavour++) {
        check_counts(s, symmetric_mesh(1, case_of(12, 3, 1, flavour)));
    }
}

/* The wide vectors would take eight times as much. */
static void two_columns_take_few_vectors(caracal_solver *s) {
    matrix a = generated("cd2d-60");
    CHECK(factors(s, &a) && solves_count(s, &a, CARACAL_PLAIN, 2));
    CHECK(s->factors.shard.few.width == CRL_FEW && s->factors.shard.wide.width == 0);
    matrix_free(&a);
}

static int width_after(caracal_solver *s, const matrix *a, int columns) {
    CHECK(solves_count(s, a, CARACAL_PLAIN, columns));
    return s->factors.shard.few.width;
}

/* The last group's width stays behind. */
static void a_cpu_takes_the_width_that_it_needs(caracal_solver *s) {
    if (on_gpu()) {
        check_skip("a GPU has no widths in between");
        return;
    }
    matrix sparse = generated("cd2d-20");
    CHECK(factors(s, &sparse));
    CHECK(width_after(s, &sparse, 3) == 4 && width_after(s, &sparse, 5) == 8);
    CHECK(width_after(s, &sparse, 32) == 8 && width_after(s, &sparse, 11) == 4);
    matrix dense = generated("fem3d-9");
    CHECK(factors(s, &dense));
    CHECK(width_after(s, &dense, 11) == 16 && width_after(s, &dense, 17) == CRL_WIDE);
    matrix_free(&sparse);
    matrix_free(&dense);
}

/* Any of them may then be captured in a graph. */
static void many_columns_prepare_all_counts(caracal_solver *s) {
    matrix a = generated("cd2d-60");
    CHECK(factors(s, &a) && solves(s, &a, CARACAL_PLAIN) && solves_count(s, &a, CARACAL_PLAIN, 3));
    int buffers = s->context.memory.buffers;
    CHECK(solves_count(s, &a, CARACAL_PLAIN, 2) && solves_count(s, &a, CARACAL_PLAIN, 36));
    CHECK(s->context.memory.buffers == buffers);
    matrix_free(&a);
}

int main(void) {
    RUN_ON_BACKENDS(every_kind_of_plan_solves_every_count);
    RUN_ON_BACKENDS(complex_symmetries_solve_every_count);
    RUN_ON_BACKENDS(two_columns_take_few_vectors);
    RUN_ON_BACKENDS(a_cpu_takes_the_width_that_it_needs);
    RUN_ON_BACKENDS(many_columns_prepare_all_counts);
    return check_exit_code();
}
