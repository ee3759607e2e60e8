/* The GPU's panels beside the CPU's, at heights that whole matrices in a test cannot have. */
#include "../src/dense/kernels.h"
#include "../src/execute/executor.h"
#include "check.h"
#include "systems.h"

#ifdef CARACAL_CUDA
enum { COLS = 40 };

/* A panel's values, and then its moves. */
static size_t panel_bytes(int rows) {
    return COLS * (rows * sizeof(double) + sizeof(crl_row_move));
}

static void factor_panel(const crl_dense_kernels *kernels, void *(*allocate)(size_t),
                         void (*release)(void *), int rows, double *panel) {
    crl_memory mem = caracal_defaults().allocator;
    crl_dense_setup setup = {&mem, CARACAL_DOUBLE, 1, rows, COLS, 0, 0};
    crl_dense_call call = {.shape = {CRL_DENSE_FACTOR, rows, COLS, 0, 0},
                           .b = {panel + rows * COLS, 0},
                           .c = {panel, rows}};
    crl_message message;
    void *context = NULL;
    size_t bytes = 0;
    if (CHECK(kernels->open(&setup, &context, &bytes, &message) == CARACAL_OK)) {
        void *workspace = allocate(bytes);
        kernels->reset(context, workspace, NULL);
        kernels->run(context, &call, 0, NULL);
        CHECK(kernels->finish(context, &message) == CARACAL_OK);
        release(workspace);
    }
    kernels->close(context);
}

static bool copies(void *to, const void *from, size_t bytes) {
    crl_message message;
    crl_copy copy = {to, from, bytes, 1, bytes, bytes};
    return crl_cuda_executor()->copy(NULL, &copy, 1, &message) == CARACAL_OK;
}

static void compare_panels(int rows) {
    const crl_executor *cuda = crl_cuda_executor();
    size_t bytes = panel_bytes(rows);
    double *expected = zeroed(bytes, 1);
    double *found = zeroed(bytes, 1);
    double *d_panel = cuda->allocate(bytes);
    uint64_t seed = 1;
    for (int i = 0; i < rows * COLS; i++) {
        expected[i] = crl_random(&seed) * 0x1p-31 - 1; /* so many bits leave no ties */
    }
    CHECK(copies(d_panel, expected, bytes));
    factor_panel(crl_cuda_dense_kernels(), cuda->allocate, cuda->release, rows, d_panel);
    factor_panel(crl_cpu_dense_kernels(), malloc, free, rows, expected);
    CHECK(copies(found, d_panel, bytes));
    double difference = 0;
    for (int i = 0; i < rows * COLS; i++) {
        difference = crl_larger_error(difference, fabs(found[i] - expected[i]));
    }
    CHECK(difference <= 1e-11);
    const void *moves[] = {found + rows * COLS, expected + rows * COLS};
    CHECK(memcmp(moves[0], moves[1], COLS * sizeof(crl_row_move)) == 0);
    cuda->release(d_panel);
    free(expected);
    free(found);
}
#endif

/* On an H100 the third takes every multiprocessor, and the fourth goes to cuSOLVER. */
static void factors_tall_panels_as_the_cpu_does(void) {
    if (!gpu_is_present()) {
        check_skip("no GPU");
        return;
    }
#ifdef CARACAL_CUDA
    static const int rows[] = {CRL_STRIP_ROWS + 1, 30001, 132 * CRL_STRIP_ROWS, 150001};
    for (int i = 0; i < LENGTH(rows); i++) {
        compare_panels(rows[i]);
    }
#endif
}

int main(void) {
    RUN(factors_tall_panels_as_the_cpu_does);
    return check_exit_code();
}
