/* caracal_determinant: the product of the pivots, over the scales, with the signs of the
 * permutations. */
#include "solver.h"

#include "../factors/entries.h"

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

static caracal_status crl_multiply_by_orders(crl_context *ctx, const crl_factors *f,
                                             crl_long_product *product) {
    crl_elimination_steps steps;
    int32_t n = f->system.n;
    caracal_status status = crl_read_steps(ctx, f, &steps);
    for (int side = 0; status == CARACAL_OK && side < CRL_SIDES; side++) {
        int32_t *step_of_callers = steps.line[side];
        for (int32_t i = 0; i < n; i++) {
            step_of_callers[i] = steps.step_of[side][f->system.place[side][i]];
        }
        crl_multiply_by_parity(product, step_of_callers, n);
    }
    crl_steps_free(&ctx->mem, &steps);
    return status;
}

static caracal_status crl_divide_by_scales(crl_context *ctx, const crl_factors *f, double *buffer,
                                           crl_long_product *product) {
    int32_t n = f->system.n;
    for (int side = 0; side < CRL_SIDES; side++) {
        CRL_TRY(crl_memcpy(ctx, buffer, f->shard.resident.values.scale[side],
                           (size_t)n * sizeof *buffer));
        for (int32_t i = 0; i < n; i++) {
            product->exponent -= ilogb(buffer[i]);
        }
    }
    return CARACAL_OK;
}

static caracal_status crl_multiply_by_pivots(crl_context *ctx, const crl_factors *f, void *buffer,
                                             crl_long_product *product) {
    int type = f->factor_type;
    CRL_TRY(crl_read_diagonal(ctx, f, buffer));
    for (int32_t k = 0; k < f->system.n; k++) {
        crl_number value = crl_number_at(type, buffer, k);
        int is_reciprocal = f->plan.symmetry == CARACAL_GENERAL;
        crl_multiply_long(product,
                          is_reciprocal ? crl_number_quotient(crl_number_of(1, 0), value) : value);
    }
    return CARACAL_OK;
}

/* `buffer` holds n values of any type. */
static caracal_status crl_multiply_out(crl_context *ctx, const crl_factors *f, void *buffer,
                                       crl_long_product *product) {
    CRL_TRY(crl_multiply_by_orders(ctx, f, product));
    CRL_TRY(crl_divide_by_scales(ctx, f, (double *)buffer, product));
    return crl_multiply_by_pivots(ctx, f, buffer, product);
}

static caracal_status crl_find_determinant(caracal_solver *s, void *answer) {
    crl_context *ctx = &s->context;
    const crl_factors *f = &s->factors;
    caracal_status trust = crl_need_accurate_factors(&s->recovery, crl_error_by_solving, NULL);
    if (trust < 0 || f->system.n == 0) {
        return trust;
    }
    void *buffer = CRL_NEW(&ctx->mem, crl_number, f->system.n);
    caracal_status status = buffer ? crl_multiply_out(ctx, f, buffer, (crl_long_product *)answer)
                                   : CARACAL_OUT_OF_MEMORY;
    crl_free(&ctx->mem, buffer);
    return status == CARACAL_OK ? trust : status;
}

CARACAL_API caracal_status caracal_determinant(caracal_solver *s, double sign[2], double *log_abs) {
    crl_long_product product = {{1, 0}, 0};
    caracal_status status = crl_inspect(s, crl_find_determinant, sign && log_abs ? &product : NULL);
    if (status >= CARACAL_OK && sign && log_abs) {
        crl_number phase = crl_number_sign(product.fraction);
        sign[0] = phase.re;
        sign[1] = crl_is_complex(s->factors.type) ? phase.im : 0;
        *log_abs = log(crl_number_abs(product.fraction)) + (double)product.exponent * log(2.0);
    }
    return status;
}
