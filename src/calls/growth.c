/* caracal_pivot_growth. */
#include "solver.h"

#include "../factors/entries.h"

typedef struct crl_growth {
    crl_elimination_steps steps;
    double *largest; /* in each column of the matrix that was factored */
    double most;
} crl_growth;

static void crl_note_growth(void *context, int side, int32_t row, int32_t col, crl_number value) {
    crl_growth *growth = (crl_growth *)context;
    (void)row;
    if (side == CRL_U) {
        double ratio = crl_number_abs(value) / growth->largest[growth->steps.line[CRL_U][col]];
        growth->most = crl_is_finite(ratio) ? CRL_MAX(growth->most, ratio) : HUGE_VAL;
    }
}

static caracal_status crl_measure_growth(crl_context *ctx, const crl_factors *f,
                                         crl_growth *growth) {
    CRL_TRY(crl_measure_columns(ctx, f, growth->largest));
    CRL_TRY(crl_read_visited_steps(ctx, f, &growth->steps));
    return crl_visit_entries(ctx, f, &growth->steps, crl_note_growth, growth);
}

static caracal_status crl_find_growth(caracal_solver *s, void *answer) {
    crl_context *ctx = &s->context;
    const crl_factors *f = &s->factors;
    if (f->system.n == 0) {
        *(double *)answer = 1;
        return CARACAL_OK;
    }
    CRL_TRY(crl_need_full_precision(&s->recovery));
    crl_growth growth;
    memset(&growth, 0, sizeof growth);
    growth.largest = CRL_NEW_ZEROED(&ctx->mem, double, f->system.n);
    caracal_status status =
        growth.largest ? crl_measure_growth(ctx, f, &growth) : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        *(double *)answer = growth.most;
    }
    crl_steps_free(&ctx->mem, &growth.steps);
    crl_free(&ctx->mem, growth.largest);
    return status;
}

CARACAL_API caracal_status caracal_pivot_growth(caracal_solver *s, double *growth) {
    return crl_inspect(s, crl_find_growth, growth);
}
