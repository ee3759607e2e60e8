/* What a factorization does about a pivot that is exactly zero.
 *
 * A singular system may still have solutions, and only b can tell. So as a rule the factors stay,
 * and each solve's check decides. But where the zero can only be a mistake in the input, the
 * factorization itself reports it: a row or a column of zeros, or a dependence among the few rows
 * of a tiny matrix, other than that of a floating part or of repeated constraints. */
#include "factors.h"

#include "../verdict/line_product.h"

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

/* Several replaced pivots may stem from one null vector, unless a search has put them last. */
CRL_INTERNAL void crl_tell_rank_deficiency(crl_message *message, const crl_factors *f) {
    if (f->found.rank_deficiency > 0) {
        crl_add_words(message, "; its numerical rank deficiency is at least %d",
                      (int)f->found.rank_deficiency);
    } else if (f->reviewed.pivots[CRL_SMALL_PIVOT] == 1 && !f->reviewed.is_perturbed) {
        crl_add_words(message, "; its numerical rank deficiency is at least 1");
    }
}

/* Gives the message the caller's column of the first pivot whose kind is in that range. */
static caracal_status crl_index_pivot(crl_context *ctx, const crl_factors *f, int least, int most) {
    int32_t n = f->system.n;
    uint8_t *kind = CRL_NEW(&ctx->mem, uint8_t, n);
    caracal_status status =
        kind ? crl_memcpy(ctx, kind, f->shard.resident.values.pivot_kind, (size_t)n)
             : CARACAL_OUT_OF_MEMORY;
    for (int32_t j = 0; status == CARACAL_OK && j < n; j++) {
        if (kind[j] >= least && kind[j] <= most) {
            ctx->message.index = crl_callers_index(&f->system, CRL_U, j) + f->symbolic->input.base;
            break;
        }
    }
    crl_free(&ctx->mem, kind);
    return status;
}

CRL_INTERNAL caracal_status crl_name_zero_pivot(crl_context *ctx, const crl_factors *f) {
    CRL_TRY(crl_index_pivot(ctx, f, CRL_ZERO_PIVOT, CRL_ZERO_PIVOT));
    crl_fail(&ctx->message, CARACAL_SINGULAR,
             "the matrix is singular to working precision: column %lld is zero, or depends on "
             "other columns",
             (long long)ctx->message.index);
    crl_tell_rank_deficiency(&ctx->message, f);
    return CARACAL_SINGULAR;
}

CRL_INTERNAL caracal_status crl_name_indefinite_pivot(crl_context *ctx, const crl_factors *f) {
    CRL_TRY(crl_index_pivot(ctx, f, CRL_REPLACED_PIVOT, UINT8_MAX));
    return crl_fail(
        &ctx->message, CARACAL_NOT_DEFINITE,
        "the matrix is not positive definite: the pivot of column %lld is not positive; "
        "the factorization ldl takes such matrices",
        (long long)ctx->message.index);
}

/* Whether a symmetric matrix has two zeros on its diagonal, as constraints that repeat need. */
static int crl_may_repeat_constraints(const crl_factors *f, const void *values) {
    if (f->plan.symmetry == CARACAL_GENERAL) {
        return 0;
    }
    const crl_lines *rows = &f->system.lines[CRL_L];
    int32_t zeros = f->system.n;
    for (int32_t i = 0; i < f->system.n; i++) {
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            zeros -= rows->index[p] == i && crl_number_size(crl_number_at(f->type, values, p)) > 0;
        }
    }
    return zeros >= 2;
}

/* Where the pivots could not be chosen freely, a zero among them says nothing of A. */
CRL_INTERNAL caracal_status crl_find_plain_cause(crl_context *ctx, const crl_factors *f,
                                                 int *cause) {
    int64_t n = f->system.n;
    void *values = NULL;
    crl_line_total *total = CRL_NEW_ZEROED(&ctx->mem, crl_line_total, CRL_SIDES * n);
    caracal_status status = total ? crl_read_matrix(ctx, f, 0, &values) : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        crl_total_lines(&f->system, f->type, values, total);
        *cause = CRL_MAX(crl_plain_cause(total, n, f->type),
                         crl_checks(ctx, f) ? CRL_NO_PLAIN_CAUSE : CRL_DEPENDENT_LINES);
    }
    if (status == CARACAL_OK && *cause == CRL_DEPENDENT_LINES &&
        (f->reviewed.is_perturbed ||
         (crl_checks(ctx, f) && crl_may_repeat_constraints(f, values)))) {
        *cause = CRL_NO_PLAIN_CAUSE;
    }
    crl_free(&ctx->mem, values);
    crl_free(&ctx->mem, total);
    return status;
}

/* `digits` has the rows and then the columns. */
static int crl_has_exact_side(const crl_system *system, int type, const void *values,
                              crl_line_digits *digits) {
    const crl_lines *rows = &system->lines[CRL_L];
    int64_t n = system->n;
    for (int32_t i = 0; i < n; i++) {
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            crl_add_digits(&digits[i], crl_number_at(type, values, p));
            crl_add_digits(&digits[n + rows->index[p]], crl_number_at(type, values, p));
        }
    }
    int is_exact[CRL_SIDES] = {1, 1};
    for (int64_t line = 0; line < CRL_SIDES * n; line++) {
        is_exact[line / n] &= !crl_may_be_rounded(&digits[line], type);
    }
    return is_exact[CRL_L] || is_exact[CRL_U];
}

CRL_INTERNAL caracal_status crl_find_exactness(crl_context *ctx, crl_factors *f) {
    void *values = NULL;
    crl_line_digits *digits =
        CRL_NEW_ZEROED(&ctx->mem, crl_line_digits, (int64_t)CRL_SIDES * f->system.n);
    caracal_status status = digits ? crl_read_matrix(ctx, f, 0, &values) : CARACAL_OUT_OF_MEMORY;
    f->found.are_exact =
        status == CARACAL_OK && crl_has_exact_side(&f->system, f->type, values, digits);
    crl_free(&ctx->mem, values);
    crl_free(&ctx->mem, digits);
    return status;
}
