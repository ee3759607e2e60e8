/* Reading the caller's own order of elimination. */
#include "input.h"

/* `place` has room for an item a column. */
static caracal_status crl_copy_given_order(const caracal_matrix *A, const void *order,
                                           int32_t *place, int32_t *copy, crl_message *message) {
    int32_t n = (int32_t)A->cols;
    int32_t last = n - 1 + A->base;
    crl_fill(place, n, -1);
    for (int32_t k = 0; k < n; k++) {
        int64_t given = crl_index_at(order, A->index_type, k);
        if (given < A->base || given > last) {
            return crl_fail(message, CARACAL_INVALID_INPUT,
                            "item %d of the order is %lld, but the columns are %d to %d",
                            k + A->base, (long long)given, A->base, last);
        }
        int32_t column = (int32_t)given - A->base;
        if (place[column] >= 0) {
            message->index = given;
            return crl_fail(message, CARACAL_INVALID_INPUT,
                            "the order is not a permutation: items %d and %d are both column %lld",
                            place[column] + A->base, k + A->base, (long long)given);
        }
        place[column] = k;
        copy[k] = column;
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_read_given_order(const crl_memory *mem, const caracal_matrix *A,
                                                 const void *order, int32_t **copy,
                                                 crl_message *message) {
    if (!order && A->cols > 0) {
        return crl_fail(message, CARACAL_INVALID_INPUT, "the order is NULL");
    }
    *copy = CRL_NEW(mem, int32_t, A->cols);
    int32_t *place = CRL_NEW(mem, int32_t, A->cols);
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    if (*copy && place) {
        status = crl_copy_given_order(A, order, place, *copy, message);
    }
    crl_free(mem, place);
    return status;
}
