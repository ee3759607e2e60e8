/* The forward and the backward sweep can each run alone, on both executors. A solve gets an
 * executor whose `sweep` takes the two apart, and must give the same bits as an ordinary one. */
#include "../tools/problems.h"
#include "check.h"
#include "systems.h"
#include "targets.h"

static const crl_executor *real_executor;
static size_t vector_bytes;
static int split_sweeps;

/* Between the host and the executor's memory, after the executor's earlier work. */
static void copy_vector(void *to, const void *from) {
    crl_copy copy = {to, from, vector_bytes, 1, vector_bytes, vector_bytes};
    crl_message message;
    if (real_executor->copy) {
        CHECK(real_executor->copy(NULL, &copy, 1, &message) == CARACAL_OK);
    } else {
        memcpy(to, from, vector_bytes);
    }
}

static bool is_zero(const void *vector) {
    double *values = zeroed(vector_bytes, 1);
    copy_vector(values, vector);
    size_t nonzeros = 0;
    for (size_t i = 0; i < vector_bytes / sizeof *values; i++) {
        nonzeros += values[i] != 0;
    }
    free(values);
    return nonzeros == 0;
}

/* Later sweeps of a solve may come once it is settled, when they do nothing. */
static void split_first_sweep(void *context, const crl_vectors *v, int directions) {
    if (split_sweeps++ > 0) {
        real_executor->sweep(context, v, directions);
        return;
    }
    void *zeros = zeroed(vector_bytes, 1);
    void *y = zeroed(vector_bytes, 1);
    copy_vector(v->y, zeros);
    copy_vector(v->z, zeros);
    real_executor->sweep(context, v, CRL_FORWARD_SWEEP);
    CHECK(!is_zero(v->y) && is_zero(v->z));
    real_executor->sweep(context, v, CRL_BACKWARD_SWEEP);
    CHECK(!is_zero(v->z));

    /* Going backward again takes y as it stands, and nothing from the last z. */
    copy_vector(y, v->y);
    copy_vector(v->y, zeros);
    real_executor->sweep(context, v, CRL_BACKWARD_SWEEP);
    CHECK(is_zero(v->y) && is_zero(v->z));
    copy_vector(v->y, y);
    real_executor->sweep(context, v, CRL_BACKWARD_SWEEP);
    free(zeros);
    free(y);
}

static void check_solve(caracal_solver *s, int n, int op, int columns) {
    uint64_t seed = 1;
    size_t count = (size_t)n * columns;
    caracal_dense B = caracal_columns(CARACAL_DOUBLE, n, columns, random_values(&seed, count));
    caracal_dense whole =
        caracal_columns(CARACAL_DOUBLE, n, columns, zeroed(count, sizeof(double)));
    caracal_dense split =
        caracal_columns(CARACAL_DOUBLE, n, columns, zeroed(count, sizeof(double)));
    CHECK(is_status(s, caracal_solve_view(s, op, &B, &whole), CARACAL_OK));

    const crl_executor **in_use = &s->context.executor;
    real_executor = *in_use;
    crl_executor splitting = *real_executor;
    splitting.sweep = split_first_sweep;
    vector_bytes = count * sizeof(double);
    split_sweeps = 0;
    *in_use = &splitting;
    CHECK(is_status(s, caracal_solve_view(s, op, &B, &split), CARACAL_OK) && split_sweeps > 0);
    *in_use = real_executor;

    CHECK(memcmp(whole.values, split.values, vector_bytes) == 0);
    free(B.values);
    free(whole.values);
    free(split.values);
}

/* The matrix has both groves and tiled fronts above them. */
static void check_backend(int backend) {
    matrix a;
    failure why;
    if (!CHECK(problem_make("cd3d-12", &a, &why))) {
        return;
    }
    caracal_options options = {.backend = backend};
    caracal_solver *s = caracal_create(&options);
    caracal_matrix A = matrix_view(&a);
    if (CHECK(is_status(s, caracal_analyze(s, &A), CARACAL_OK)) &&
        CHECK(is_status(s, caracal_factor(s, a.values), CARACAL_OK))) {
        for (int op = CARACAL_PLAIN; op <= CARACAL_TRANSPOSE; op++) {
            check_solve(s, a.rows, op, 1);
            check_solve(s, a.rows, op, CRL_WIDE);
            if (s->context.device.solves_few) {
                check_solve(s, a.rows, op, CRL_FEW);
            }
        }
    }
    caracal_destroy(s);
    matrix_free(&a);
}

static void directions_run_alone_on_cpu(void) {
    check_backend(CARACAL_BACKEND_CPU);
}

static void directions_run_alone_on_gpu(void) {
    if (gpu_is_present()) {
        check_backend(CARACAL_BACKEND_GPU);
    } else {
        check_skip("no GPU");
    }
}

int main(void) {
    RUN(directions_run_alone_on_cpu);
    RUN(directions_run_alone_on_gpu);
    return check_exit_code();
}
