/* What a factorization does about a pivot that is exactly zero.
 *
 * A singular system may still have solutions, and only b can tell. So as a rule the factors stay,
 * and each solve's check decides. But where the zero can only be a mistake in the input, the
 * factorization itself reports it: a row or a column of zeros, or a dependence among the few rows
 * of a tiny matrix, other than that of a floating part. */
#include "factors.h"

#include "../verdict/pivots.h"

/* `total` has the rows and then the columns. */
static void crl_total_lines(const crl_system *system, int type, const void *values,
                            crl_line_total *total) {
    const crl_lines *rows = &system->lines[CRL_L];
    for (int32_t i = 0; i < system->n; i++) {
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            crl_number entry = crl_number_at(type, values, p);
            crl_add_to_total(&total[i], entry);
            crl_add_to_total(&total[(int64_t)system->n + rows->index[p]], entry);
        }
    }
}

CRL_INTERNAL caracal_status crl_singular_column(crl_context *ctx, const crl_factors *f,
                                                int32_t column) {
    ctx->message.index = crl_callers_index(&f->system, CRL_U, column) + f->symbolic->input.base;
    return crl_fail(&ctx->message, CARACAL_SINGULAR,
                    "the matrix is singular: column %lld is zero, or depends on other columns",
                    (long long)ctx->message.index);
}

CRL_INTERNAL caracal_status crl_meet_zero_pivot(crl_context *ctx, crl_factors *f, int32_t column) {
    int64_t n = f->system.n;
    int type = f->type;
    void *values = NULL;
    crl_line_total *total = CRL_NEW_ZEROED(&ctx->mem, crl_line_total, CRL_SIDES * n);
    caracal_status status = total ? crl_read_matrix(ctx, f, 0, &values) : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        crl_total_lines(&f->system, type, values, total);
        if (!crl_checks(ctx, f) || crl_is_plainly_singular(total, n, type)) {
            status = crl_singular_column(ctx, f, column);
        }
    }
    f->found.has_zero_pivot = status == CARACAL_OK;
    crl_free(&ctx->mem, values);
    crl_free(&ctx->mem, total);
    return status;
}
