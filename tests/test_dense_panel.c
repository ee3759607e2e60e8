/* The GPU's panels beside the CPU's, at heights that whole matrices in a test cannot have. */
#include "../src/dense/kernels.h"
#include "../src/execute/executor.h"
#include "check.h"
#include "systems.h"

#ifdef CARACAL_CUDA
enum { COLS = 40, TALLEST = 150001 };

/* A panel's values, and then its moves. */
static size_t value_bytes(int type, int rows) {
    return (size_t)COLS * rows * crl_value_bytes(type);
}

static size_t panel_bytes(int type, int rows) {
    return value_bytes(type, rows) + COLS * sizeof(crl_row_move);
}

static bool copies(void *to, const void *from, size_t bytes) {
    crl_message message;
    crl_copy copy = {to, from, bytes, 1, bytes, bytes};
    return crl_cuda_executor()->copy(NULL, &copy, 1, &message) == CARACAL_OK;
}

static crl_findings factor_panel(const crl_dense_kernels *kernels, void *(*allocate)(size_t),
                                 void (*release)(void *), int type, int rows, char *panel) {
    crl_memory mem = caracal_defaults().allocator;
    crl_dense_setup setup = {&mem, type, 1, rows, COLS, 0};
    crl_dense_call call = {.shape = {CRL_DENSE_FACTOR, rows, COLS, 0, 0},
                           .b = {panel + value_bytes(type, rows), 0},
                           .c = {panel, rows}};
    crl_findings findings = {0};
    crl_message message;
    void *context = NULL;
    size_t bytes = 0;
    if (CHECK(kernels->open(&setup, &context, &bytes, &message) == CARACAL_OK)) {
        void *workspace = allocate(bytes);
        kernels->reset(context, workspace, NULL);
        kernels->run(context, &call, 0, NULL);
        CHECK(kernels->finish(context, &message) == CARACAL_OK);
        CHECK(copies(&findings, workspace, sizeof findings));
        release(workspace);
    }
    kernels->close(context);
    return findings;
}

static crl_findings factor_on_gpu(int type, int rows, char *panel) {
    const crl_executor *cuda = crl_cuda_executor();
    size_t bytes = panel_bytes(type, rows);
    char *d_panel = cuda->allocate(bytes);
    CHECK(copies(d_panel, panel, bytes));
    crl_findings findings =
        factor_panel(crl_cuda_dense_kernels(), cuda->allocate, cuda->release, type, rows, d_panel);
    CHECK(copies(panel, d_panel, bytes));
    cuda->release(d_panel);
    return findings;
}

/* Doubles have so many bits that they leave no ties. The other types get one large entry a column,
 * so that neither rounding nor the measure of a complex size decides a pivot. */
static char *random_panel(int type, int rows) {
    char *panel = zeroed(panel_bytes(type, rows), 1);
    uint64_t seed = 1;
    for (int i = 0; i < rows * COLS; i++) {
        double re = crl_random(&seed) * 0x1p-31 - 1;
        double im = crl_is_complex(type) ? crl_random(&seed) * 0x1p-31 - 1 : 0;
        crl_number_put(type, panel, i, crl_number_of(re, im));
    }
    for (int col = 0; col < COLS && type != CARACAL_DOUBLE; col++) {
        crl_number_put(type, panel, col * rows + (rows - 1) / (col + 1), crl_number_of(16, 0));
    }
    return panel;
}

static void compare_panels(int type, int rows) {
    char *expected = random_panel(type, rows);
    char *found = random_panel(type, rows);
    CHECK(factor_on_gpu(type, rows, found).bad_pivot == 0);
    factor_panel(crl_cpu_dense_kernels(), malloc, free, type, rows, expected);
    double difference = 0;
    for (int i = 0; i < rows * COLS; i++) {
        crl_number error = crl_number_less(crl_number_at(type, found, i),
                                           crl_number_at(type, expected, i), crl_number_of(1, 0));
        difference = crl_larger_error(difference, crl_number_abs(error));
    }
    CHECK(difference <= (crl_is_single(type) ? 1e-3 : 1e-11));
    size_t moves = value_bytes(type, rows);
    CHECK(memcmp(found + moves, expected + moves, COLS * sizeof(crl_row_move)) == 0);
    free(expected);
    free(found);
}

static void check_column_of(double value) {
    enum { BAD = 17 };
    char *panel = random_panel(CARACAL_DOUBLE, TALLEST);
    for (int i = 0; i < TALLEST; i++) {
        crl_number_put(CARACAL_DOUBLE, panel, BAD * TALLEST + i, crl_number_of(value, 0));
    }
    CHECK(factor_on_gpu(CARACAL_DOUBLE, TALLEST, panel).bad_pivot == crl_mark_of(BAD));
    free(panel);
}
#endif

/* On an H100 the third takes every multiprocessor, and the tallest goes to cuSOLVER. */
static void factors_tall_panels_as_the_cpu_does(void) {
    if (!gpu_is_present()) {
        check_skip("no GPU");
        return;
    }
#ifdef CARACAL_CUDA
    static const int rows[] = {CRL_STRIP_ROWS + 1, 30001, 132 * CRL_STRIP_ROWS};
    for (int i = 0; i < LENGTH(rows); i++) {
        compare_panels(CARACAL_DOUBLE, rows[i]);
    }
    for (int type = CARACAL_DOUBLE; type <= CARACAL_COMPLEX_FLOAT; type++) {
        compare_panels(type, TALLEST);
    }
    check_column_of(0);
    check_column_of(NAN);
#endif
}

int main(void) {
    RUN(factors_tall_panels_as_the_cpu_does);
    return check_exit_code();
}
