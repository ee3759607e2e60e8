/* Reading and checking the caller's values on the host. */
#include "input.h"

#include "../base/loops.h"

CRL_INTERNAL caracal_status crl_not_finite_entry(const crl_input *input, int32_t row, int32_t col,
                                                 crl_message *message) {
    message->index = row + input->base;
    return crl_fail(message, CARACAL_NOT_FINITE, "the entry in row %d, column %d is not finite",
                    row + input->base, col + input->base);
}

/* It is finite if both parts are, although their modulus may overflow. */
static double crl_magnitude_of(crl_number value) {
    double modulus = crl_number_abs(value);
    int overflows = modulus > DBL_MAX && crl_is_finite(value.re) && crl_is_finite(value.im);
    return overflows ? DBL_MAX : modulus;
}

CRL_INTERNAL caracal_status crl_check_diagonal(const crl_input *input, int type, const void *values,
                                               crl_message *message) {
    int is_skew = input->symmetry == CARACAL_SKEW_SYMMETRIC;
    if (!crl_restricts_diagonal(input->symmetry, type)) {
        return CARACAL_OK;
    }
    for (int32_t i = 0; i < input->rows.n; i++) {
        int64_t p = crl_pattern_find(&input->rows, i, i);
        if (p < 0) {
            continue;
        }
        crl_number value = crl_entry_value(&input->sources, (int32_t)p, type, values);
        if (!crl_is_finite(crl_magnitude_of(value))) {
            return crl_not_finite_entry(input, i, i, message);
        }
        if (!crl_suits_diagonal(input->symmetry, type, value)) {
            message->index = i + input->base;
            return crl_fail(message, CARACAL_INVALID_INPUT,
                            "the matrix is declared %s, but its diagonal entry in row %d is not %s",
                            is_skew ? "skew-symmetric" : "Hermitian", i + input->base,
                            is_skew ? "zero" : "real");
        }
    }
    return CARACAL_OK;
}

typedef struct crl_measuring {
    const crl_sources *sources;
    int type;
    const void *values;
    double *magnitude;
} crl_measuring;

static double crl_entry_magnitude(const crl_measuring *work, int32_t entry) {
    if (work->type == CARACAL_DOUBLE && !work->sources->source) {
        return fabs(((const double *)work->values)[entry]);
    }
    return crl_magnitude_of(crl_entry_value(work->sources, entry, work->type, work->values));
}

/* Returns whether they are all finite. */
static int crl_measure_entries(void *context, int32_t begin, int32_t end) {
    const crl_measuring *work = (const crl_measuring *)context;
    int are_finite = 1;
    for (int32_t p = begin; p < end; p++) {
        work->magnitude[p] = crl_entry_magnitude(work, p);
        are_finite &= crl_is_finite(work->magnitude[p]);
    }
    return are_finite;
}

CRL_INTERNAL caracal_status crl_input_magnitudes(const crl_input *input, int type,
                                                 const void *values, double *magnitude,
                                                 crl_message *message) {
    const crl_pattern *rows = &input->rows;
    crl_measuring work = {&input->sources, type, values, magnitude};
    if (crl_all_ranges(input->threads, (int32_t)rows->start[rows->n], crl_measure_entries, &work)) {
        return crl_check_diagonal(input, type, values, message);
    }
    int64_t p = 0;
    while (crl_is_finite(magnitude[p])) {
        p++;
    }
    int32_t row = 0;
    while (rows->start[row + 1] <= p) {
        row++;
    }
    return crl_not_finite_entry(input, row, rows->index[p], message);
}
