/* Factoring and sweeping, by the executor's own plan or by the driver of a spread one. */
#include "factors.h"

CRL_INTERNAL void crl_run_factor(crl_context *ctx, crl_factors *f, crl_interval *times) {
    crl_set_state(f, CRL_UNREVIEWED);
    if (f->spread) {
        f->driver->factor(ctx, f);
    } else {
        ctx->executor->factor(ctx->executor_state, times);
    }
}

static void crl_convert_if_needed(const crl_context *ctx, const crl_factors *f, const crl_vectors *v,
                                 int kind) {
    if (f->factor_type != f->type) {
        crl_auxiliary job = crl_auxiliary_of(kind);
        job.v = *v;
        crl_run_auxiliary(ctx, &job);
    }
}

CRL_INTERNAL void crl_run_sweep(crl_context *ctx, const crl_factors *f, const crl_vectors *v) {
    CRL_ASSERT(f->state != CRL_UNPLANNED && f->state != CRL_EMPTY);
    crl_vectors swept = crl_swept_vectors(v);
    crl_convert_if_needed(ctx, f, v, CRL_AUX_TO_SWEEP);
    if (f->spread) {
        f->driver->sweep(ctx, f, v);
    } else {
        ctx->executor->sweep(ctx->executor_state, &swept, CRL_BOTH_SWEEPS);
    }
    crl_convert_if_needed(ctx, f, v, CRL_AUX_FROM_SWEEP);
}

CRL_INTERNAL caracal_status crl_finish_work(crl_context *ctx, const crl_factors *f,
                                            crl_outcome *outcome) {
    CRL_TRY(crl_check_fork(ctx, &ctx->message));
    return f->spread ? f->driver->finish(ctx, f, outcome)
                     : ctx->executor->finish(ctx->executor_state, outcome, &ctx->message);
}

CRL_INTERNAL caracal_status crl_read_outcome(crl_context *ctx, const crl_factors *f,
                                             crl_outcome *outcome) {
    CRL_TRY(crl_finish_work(ctx, f, outcome));
    if (outcome->first_failure.status == CARACAL_OK) {
        return CARACAL_OK;
    }
    crl_verdict none = crl_no_verdict();
    crl_report *report = f->shard.resident.values.report;
    return crl_memcpy(ctx, &report->outcome.first_failure, &none, sizeof none);
}

CRL_INTERNAL caracal_status crl_tell_factoring(crl_context *ctx, crl_factors *f, double fraction) {
    return crl_invalidate_on_failure(f, crl_tell_progress(&ctx->progress, "factoring", fraction));
}

static caracal_status crl_set_tiny_pivot(crl_context *ctx, const crl_factors *f, int replaces) {
    double tiny_pivot = crl_tiny_pivot(f, replaces);
    return crl_memcpy(ctx, &f->shard.resident.values.report->tiny_pivot, &tiny_pivot,
                      sizeof tiny_pivot);
}

/* An unusual threshold is put back at once, since the next factorization may be a graph's. */
CRL_INTERNAL caracal_status crl_factor_staged(crl_context *ctx, crl_factors *f,
                                              crl_outcome *outcome) {
    int is_usual = f->found.replaces == CRL_REPLACES_ROUNDING;
    CRL_TRY(crl_tell_factoring(ctx, f, 0));
    CRL_TRY(is_usual ? CARACAL_OK : crl_set_tiny_pivot(ctx, f, f->found.replaces));
    crl_run_factor(ctx, f, NULL);
    CRL_TRY(crl_read_outcome(ctx, f, outcome));
    CRL_TRY(is_usual ? CARACAL_OK : crl_set_tiny_pivot(ctx, f, CRL_REPLACES_ROUNDING));
    return crl_tell_factoring(ctx, f, 1);
}
