/* What the calls that look into the factors share: their beginning and end, and which factors they
 * may believe. */
#include "solver.h"

/* An asynchronous call or a graph may have made factors that the host has not seen. */
static caracal_status crl_catch_up_with_factors(crl_recovery *r) {
    CRL_TRY(crl_check_fork(r->ctx, &r->ctx->message));
    if (!crl_has_factors(r->factors)) {
        return crl_no_factors(r->ctx);
    }
    if (r->factors->state == CRL_EMPTY) {
        return CARACAL_OK;
    }
    crl_outcome outcome;
    CRL_TRY(crl_read_outcome(r->ctx, r->factors, &outcome));
    if (outcome.has_no_factors) {
        return crl_no_factors(r->ctx);
    }
    return crl_needs_review(r->factors, &outcome) ? crl_review_late(r, &outcome) : CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_inspect(caracal_solver *s, crl_inspection inspection,
                                        void *answer) {
    if (!s) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_context *ctx = &s->context;
    crl_begin_call(ctx);
    if (!answer) {
        return crl_end_call(
            ctx, crl_fail(&ctx->message, CARACAL_INVALID_INPUT, "a place for the answer is NULL"));
    }
    if (crl_has_ranks(ctx)) {
        return crl_end_call(ctx,
                            crl_fail(&ctx->message, CARACAL_UNSUPPORTED,
                                     "factors that are spread over ranks cannot be inspected"));
    }
    crl_collect_pending(s);
    crl_watch_call(ctx, 1);
    caracal_options options = ctx->options;
    ctx->options.asynchronous = CARACAL_OFF;
    ctx->options.check = CARACAL_ON;
    caracal_status status = crl_catch_up_with_factors(&s->recovery);
    if (status == CARACAL_OK) {
        status = inspection(s, answer);
    }
    ctx->options = options;
    return crl_end_call(ctx, status);
}

CRL_INTERNAL caracal_status crl_need_full_precision(crl_recovery *r) {
    if (crl_may_climb_to_double(r)) {
        return crl_climb_to_double(r, "single factors cannot be inspected");
    }
    if (r->factors->is_mixed) {
        return crl_fail(&r->ctx->message, CARACAL_UNSUPPORTED,
                        "single factors cannot be inspected; set the option ladder to replan");
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_choose_factors(crl_recovery *r, int allows_correction,
                                               crl_probe probe, void *data, int *is_on_host) {
    crl_context *ctx = r->ctx;
    const crl_factors *f = r->factors;
    CRL_TRY(crl_need_full_precision(r));
    *is_on_host = f->found.uses_host;
    if (*is_on_host || f->state == CRL_EMPTY) {
        return CARACAL_OK;
    }
    int is_whole = f->replaced_pivots == 0 || (allows_correction && f->state == CRL_CORRECTED);
    double error = HUGE_VAL;
    if (is_whole && !f->found.is_regularized) {
        CRL_TRY(probe(ctx, f, data, &error));
    }
    /* Static pivoting may cost a third of the digits. */
    if (error <= pow(crl_epsilon(f->type), 2.0 / 3)) {
        return CARACAL_OK;
    }
    caracal_status status =
        crl_ladder_reaches(ctx, CARACAL_LADDER_HOST) ? crl_factor_on_host(r) : CARACAL_INACCURATE;
    *is_on_host = status == CARACAL_OK;
    if (status != CARACAL_INACCURATE) {
        return status;
    }
    const char *remedy = "set the option ladder to host for better ones";
    if (f->found.is_regularized) {
        return crl_fail(&ctx->message, status, "the factors are regularized; %s", remedy);
    }
    return is_whole ? crl_fail(&ctx->message, status,
                               "the factors have a backward error of %.1e; %s", error, remedy)
                    : crl_fail(&ctx->message, status, "the factors have %d replaced pivots; %s",
                               (int)f->replaced_pivots, remedy);
}
