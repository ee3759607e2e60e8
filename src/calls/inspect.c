/* What the calls that look into the factors share: their beginning and end. */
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
