/* Measuring the factors, and the matrix that they are compared with. */
#include "entries.h"

CRL_INTERNAL caracal_status crl_measure_columns(crl_context *ctx, const crl_factors *f,
                                                double *largest) {
    const crl_lines *rows = &f->system.lines[CRL_L];
    void *values = NULL;
    caracal_status status = crl_read_matrix(ctx, f, 1, &values);
    for (int32_t p = 0; status == CARACAL_OK && p < f->system.entries; p++) {
        double size = crl_number_abs(crl_number_at(f->type, values, p));
        largest[rows->index[p]] = CRL_MAX(largest[rows->index[p]], size);
    }
    crl_free(&ctx->mem, values);
    return status;
}

/* y += factor x */
static void crl_add_factor_product(const caracal_matrix *factor, const crl_number *x,
                                   crl_number *y) {
    const int64_t *start = (const int64_t *)factor->start;
    const int32_t *row = (const int32_t *)factor->row;
    for (int64_t j = 0; j < factor->cols; j++) {
        for (int64_t p = start[j] - factor->base; p < start[j + 1] - factor->base; p++) {
            crl_number *sum = &y[row[p] - factor->base];
            *sum = crl_number_plus(*sum, crl_number_at(factor->type, factor->values, p), x[j]);
        }
    }
}

/* Exported factors, and what they are compared with. The vectors count in steps. */
typedef struct crl_comparison {
    const crl_factors *f;
    const crl_elimination_steps *steps;
    const caracal_factors *factors;
    const void *scaled; /* the matrix, by rows in pivot order */
    crl_number *v;      /* [3 n], with U v and L U v */
    double *largest;    /* [2 n] zeros, for crl_largest_unscaled_term */
} crl_comparison;

/* What turns a line of the scaled matrix into that of A, or 1. */
static double crl_unscaling(const crl_comparison *c, int unscales, int side, int32_t step) {
    const caracal_factors *factors = c->factors;
    const int32_t *order = side == CRL_L ? factors->row_order : factors->col_order;
    const double *scale = side == CRL_L ? factors->row_scale : factors->col_scale;
    return unscales ? 1 / scale[order[step] - factors->L.base] : 1;
}

/* The largest term of the unscaled product. */
static double crl_largest_unscaled_term(const crl_comparison *c) {
    int32_t n = c->f->system.n;
    double *largest[CRL_SIDES] = {c->largest,
                                  c->largest + n}; /* in column k of L, and row k of U */
    for (int side = 0; side < CRL_SIDES; side++) {
        const caracal_matrix *factor = side == CRL_L ? &c->factors->L : &c->factors->U;
        const int64_t *start = (const int64_t *)factor->start;
        for (int32_t j = 0; j < n; j++) {
            for (int64_t p = start[j] - factor->base; p < start[j + 1] - factor->base; p++) {
                int32_t i = ((const int32_t *)factor->row)[p] - factor->base;
                double size = crl_number_size(crl_number_at(factor->type, factor->values, p)) *
                              crl_unscaling(c, 1, side, side == CRL_L ? i : j);
                double *so_far = &largest[side][side == CRL_L ? j : i];
                *so_far = CRL_MAX(*so_far, size);
            }
        }
    }
    double term = 0;
    for (int32_t k = 0; k < n; k++) {
        term = CRL_MAX(term, largest[CRL_L][k] * largest[CRL_U][k]);
    }
    return term;
}

/* How far L U v is from the matrix times v, over that matrix's norm. */
static double crl_distance_from_product(const crl_comparison *c, int unscales) {
    const crl_lines *rows = &c->f->system.lines[CRL_L];
    int32_t n = c->f->system.n;
    crl_number *uv = c->v + n;
    crl_number *luv = uv + n;
    uint64_t seed = 1;
    for (int32_t k = 0; k < n; k++) { /* all of one size, so that no column can hide its error */
        double angle = crl_random(&seed);
        c->v[k] = crl_number_scaled(crl_number_of(cos(angle), sin(angle)),
                                    crl_unscaling(c, unscales, CRL_U, k));
    }
    memset(uv, 0, 2 * (size_t)n * sizeof *uv);
    crl_add_factor_product(&c->factors->U, c->v, uv);
    crl_add_factor_product(&c->factors->L, uv, luv);
    double distance = 0;
    double norm = 0;
    for (int32_t i = 0; i < n; i++) {
        int32_t step = c->steps->step_of[CRL_L][i];
        crl_number rest = luv[step];
        double row_norm = 0;
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            int32_t k = c->steps->step_of[CRL_U][rows->index[p]];
            crl_number entry = crl_number_at(c->f->type, c->scaled, p);
            rest = crl_number_less(rest, entry, c->v[k]);
            row_norm += crl_number_size(entry) * crl_unscaling(c, unscales, CRL_U, k);
        }
        double of_row = crl_unscaling(c, unscales, CRL_L, step);
        distance = crl_larger_error(distance, crl_number_size(rest) * of_row);
        norm = CRL_MAX(norm, row_norm * of_row);
    }
    /* Huge terms may cancel exactly here, and not in the caller's product. */
    double rounding = unscales ? crl_epsilon(c->f->type) / 2 * crl_largest_unscaled_term(c) : 0;
    return crl_larger_error(distance, rounding) / norm;
}

CRL_INTERNAL caracal_status crl_error_by_multiplying(crl_context *ctx, const crl_factors *f,
                                                     const crl_elimination_steps *steps,
                                                     const caracal_factors *factors,
                                                     crl_factor_errors *errors) {
    void *scaled = NULL;
    crl_number *v = CRL_NEW(&ctx->mem, crl_number, 3 * (int64_t)f->system.n);
    double *largest = CRL_NEW_ZEROED(&ctx->mem, double, 2 * (int64_t)f->system.n);
    caracal_status status =
        v && largest ? crl_read_matrix(ctx, f, 1, &scaled) : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        crl_comparison comparison = {f, steps, factors, scaled, v, largest};
        errors->scaled = crl_distance_from_product(&comparison, 0);
        errors->unscaled = crl_distance_from_product(&comparison, 1);
    }
    crl_free(&ctx->mem, scaled);
    crl_free(&ctx->mem, largest);
    crl_free(&ctx->mem, v);
    return status;
}
