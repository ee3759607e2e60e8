/* caracal_determinant: the product of the pivots, over the scales, with the signs of the
 * permutations. In the terms of woodbury.c, replaced pivots add det(A) = det(M) det(C) det(K). */
#include "inspect.h"

/* A product that neither overflows nor underflows: fraction times 2 to the exponent. */
typedef struct crl_long_product {
    crl_number fraction;
    int64_t exponent;
} crl_long_product;

static crl_number crl_number_fraction(crl_number a, int64_t *exponent_sum) {
    int exponent = 0;
    double size = crl_number_abs(a);
    frexp(crl_is_finite(size) ? size : 0, &exponent);
    *exponent_sum += exponent;
    return crl_number_of(ldexp(a.re, -exponent), ldexp(a.im, -exponent));
}

static void crl_multiply_long(crl_long_product *product, crl_number factor) {
    crl_number fraction = crl_number_fraction(factor, &product->exponent);
    product->fraction =
        crl_number_fraction(crl_number_product(product->fraction, fraction), &product->exponent);
}

/* Sorts the permutation by exchanges, each of which changes the sign. */
static void crl_multiply_by_parity(crl_long_product *product, int32_t *permutation, int32_t n) {
    for (int32_t i = 0; i < n; i++) {
        while (permutation[i] != i) {
            int32_t other = permutation[i];
            permutation[i] = permutation[other];
            permutation[other] = other;
            product->fraction = crl_number_scaled(product->fraction, -1);
        }
    }
}

static caracal_status crl_multiply_by_orders(caracal_solver *s, int is_on_host,
                                             crl_long_product *product) {
    crl_elimination_steps steps;
    int32_t n = s->analysis.system.n;
    caracal_status status = crl_read_steps(s, is_on_host, &steps);
    for (int side = 0; status == CARACAL_OK && side < CRL_SIDES; side++) {
        int32_t *step_of_callers = steps.line[side];
        for (int32_t i = 0; i < n; i++) {
            step_of_callers[i] = steps.step_of[side][s->analysis.system.place[side][i]];
        }
        crl_multiply_by_parity(product, step_of_callers, n);
    }
    crl_steps_free(&s->mem, &steps);
    return status;
}

static caracal_status crl_divide_by_scales(caracal_solver *s, double *room,
                                           crl_long_product *product) {
    int32_t n = s->analysis.system.n;
    for (int side = 0; side < CRL_SIDES; side++) {
        CRL_TRY(crl_exchange(s, room, s->numeric.resident.values.scale[side],
                             (size_t)n * sizeof *room));
        for (int32_t i = 0; i < n; i++) {
            product->exponent -= ilogb(room[i]);
        }
    }
    return CARACAL_OK;
}

static caracal_status crl_multiply_by_pivots(caracal_solver *s, void *room,
                                             crl_long_product *product) {
    const crl_woodbury *woodbury = &s->numeric.woodbury;
    int type = s->numeric.resident.structure.type;
    CRL_TRY(crl_read_inverse_pivots(s, room));
    for (int32_t k = 0; k < s->analysis.system.n; k++) {
        crl_multiply_long(product,
                          crl_number_quotient(crl_number_of(1, 0), crl_number_at(type, room, k)));
    }
    int64_t rank = woodbury->is_in_use ? s->results.replaced_pivots : 0;
    for (int64_t k = 0; k < rank; k++) {
        int32_t column = woodbury->line[rank + k];
        crl_multiply_long(product, crl_number_at(type, woodbury->pivot_change, column));
        crl_multiply_long(product, woodbury->pivot[k]);
    }
    return CARACAL_OK;
}

/* `room` holds n values of any type. */
static caracal_status crl_multiply_out(caracal_solver *s, int is_on_host, void *room,
                                       crl_long_product *product) {
    CRL_TRY(crl_multiply_by_orders(s, is_on_host, product));
    CRL_TRY(crl_divide_by_scales(s, (double *)room, product));
    if (!is_on_host) {
        return crl_multiply_by_pivots(s, room, product);
    }
    for (int32_t k = 0; k < s->ladder.host_lu.n; k++) {
        crl_multiply_long(product, s->ladder.host_lu.pivot[k]);
    }
    return CARACAL_OK;
}

static caracal_status crl_find_determinant(caracal_solver *s, void *answer) {
    int is_on_host = 0;
    caracal_status trust = crl_choose_factors(s, 1, crl_probe_by_solving, NULL, &is_on_host);
    if (trust < 0 || s->input.rows.n == 0) {
        return trust;
    }
    void *room = CRL_NEW(&s->mem, crl_number, s->input.rows.n);
    caracal_status status = room ? crl_multiply_out(s, is_on_host, room, (crl_long_product *)answer)
                                 : CARACAL_OUT_OF_MEMORY;
    crl_free(&s->mem, room);
    return status == CARACAL_OK ? trust : status;
}

CARACAL_API caracal_status caracal_determinant(caracal_solver *s, double sign[2], double *log_abs) {
    crl_long_product product = {{1, 0}, 0};
    caracal_status status = crl_inspect(s, crl_find_determinant, sign && log_abs ? &product : NULL);
    if (status >= CARACAL_OK && sign && log_abs) {
        crl_number phase = crl_number_sign(product.fraction);
        sign[0] = phase.re;
        sign[1] = crl_is_complex(s->numeric.resident.structure.type) ? phase.im : 0;
        *log_abs = log(crl_number_abs(product.fraction)) + (double)product.exponent * log(2.0);
    }
    return status;
}
