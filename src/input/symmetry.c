/* The symmetry of values on the host. */
#include "symmetry.h"

#include "../base/counter.h"
#include "../base/loops.h"

typedef struct crl_symmetry_test {
    const crl_input *input;
    int type;
    const void *values;
    int symmetry;
    int64_t asymmetry;
} crl_symmetry_test;

static crl_number crl_tested_value(const crl_symmetry_test *test, int64_t entry) {
    const crl_sources *sources = &test->input->sources;
    return sources->source ? crl_entry_value(sources, (int32_t)entry, test->type, test->values)
                           : crl_number_at(test->type, test->values, entry);
}

/* The first entry that differs from its mirror image in every step-th row, or -1. */
static int64_t crl_first_unmirrored(const crl_symmetry_test *test, int32_t step, int32_t *row) {
    const crl_pattern *rows = &test->input->rows;
    for (*row = 0; *row < rows->n; *row += CRL_MIN(step, rows->n - *row)) {
        for (int64_t p = rows->start[*row]; p < rows->start[*row + 1]; p++) {
            int64_t mirror = crl_pattern_find(rows, rows->index[p], *row);
            crl_number value = crl_tested_value(test, p);
            crl_number image = mirror < 0 ? crl_number_of(0, 0) : crl_tested_value(test, mirror);
            image = test->symmetry == CARACAL_HERMITIAN ? crl_number_conjugate(image) : image;
            if (value.re != image.re || value.im != image.im) {
                return p;
            }
        }
    }
    return -1;
}

static void crl_sum_asymmetry(void *context, int32_t begin, int32_t end) {
    crl_symmetry_test *test = (crl_symmetry_test *)context;
    const crl_pattern *rows = &test->input->rows;
    uint64_t sum = 0;
    for (int32_t i = begin; i < end; i++) {
        for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            sum += crl_asymmetry_of(i, rows->index[p], crl_tested_value(test, p),
                                    test->symmetry == CARACAL_HERMITIAN);
        }
    }
    crl_count_up(&test->asymmetry, (int64_t)sum);
}

/* Most unsymmetric matrices show it in a sample of their rows, and are spared the pass over all. */
static int crl_has_symmetry(const crl_input *input, int type, const void *values, int symmetry) {
    crl_symmetry_test test = {input, type, values, symmetry, 0};
    int32_t row = 0;
    if (crl_first_unmirrored(&test, input->rows.n / 16 + 1, &row) >= 0) {
        return 0;
    }
    crl_for_ranges(input->threads, input->rows.n, crl_sum_asymmetry, &test);
    return test.asymmetry == 0;
}

CRL_INTERNAL int crl_find_symmetry(const crl_input *input, int type, const void *values) {
    if (crl_has_symmetry(input, type, values, CARACAL_HERMITIAN)) {
        return CARACAL_HERMITIAN;
    }
    int is_symmetric =
        crl_is_complex(type) && crl_has_symmetry(input, type, values, CARACAL_SYMMETRIC);
    return is_symmetric ? CARACAL_SYMMETRIC : CARACAL_GENERAL;
}

CRL_INTERNAL caracal_status crl_refuse_asymmetry(const crl_input *input, int type,
                                                 const void *values, int needs_hermitian,
                                                 crl_message *message) {
    int symmetry = needs_hermitian ? CARACAL_HERMITIAN : CARACAL_SYMMETRIC;
    crl_symmetry_test test = {input, type, values, symmetry, 0};
    int32_t row = 0;
    int64_t entry = crl_first_unmirrored(&test, 1, &row);
    if (entry < 0) { /* it is declared complex symmetric, and happens to be real */
        return crl_fail(message, CARACAL_INVALID_INPUT,
                        "Cholesky needs a complex matrix to be declared Hermitian");
    }
    message->index = row + input->base;
    return crl_fail(
        message, CARACAL_INVALID_INPUT,
        "the option factorization needs a %s matrix, but the entry in row %d, column %d "
        "differs from its mirror image; give one triangle, or choose auto",
        symmetry == CARACAL_HERMITIAN && crl_is_complex(type) ? "Hermitian" : "symmetric",
        row + input->base, input->rows.index[entry] + input->base);
}
