/* Right-looking elimination. Replaced pivots that lie far apart often do not affect each other,
 * so it skips the columns that a pivot leaves alone. */
#include "dense_lu.h"

static int32_t crl_dense_largest(const crl_number *column, int32_t first, int32_t end) {
    int32_t best = first;
    for (int32_t i = first + 1; i < end; i++) {
        if (!(crl_number_size(column[i]) <= crl_number_size(column[best]))) {
            best = i;
        }
    }
    return best;
}

static void crl_dense_exchange_rows(int32_t order, crl_number *a, int32_t *label, int32_t one,
                                    int32_t other) {
    int32_t held_label = label[one];
    label[one] = label[other];
    label[other] = held_label;
    for (int64_t j = 0; j < order; j++) {
        crl_number held = a[one + j * order];
        a[one + j * order] = a[other + j * order];
        a[other + j * order] = held;
    }
}

static void crl_dense_eliminate(int32_t order, crl_number *a, int64_t k) {
    crl_number *column = a + k * order;
    for (int64_t i = k + 1; i < order; i++) {
        column[i] = crl_number_quotient(column[i], column[k]);
    }
    for (int64_t j = k + 1; j < order; j++) {
        crl_number *later = a + j * order;
        crl_number factor = later[k];
        if (crl_number_size(factor) == 0) {
            continue;
        }
        for (int64_t i = k + 1; i < order; i++) {
            later[i] = crl_number_less(later[i], column[i], factor);
        }
        later[k] = crl_number_quotient(factor, column[k]);
    }
}

CRL_INTERNAL int32_t crl_dense_ldu(int32_t order, crl_number *a, int32_t *label) {
    for (int32_t k = 0; k < order; k++) {
        const crl_number *column = a + (int64_t)k * order;
        int32_t best = crl_dense_largest(column, k, order);
        double size = crl_number_size(column[best]);
        if (!(size > 0 && size <= DBL_MAX)) {
            return k;
        }
        crl_dense_exchange_rows(order, a, label, k, best);
        crl_dense_eliminate(order, a, k);
    }
    return -1;
}
