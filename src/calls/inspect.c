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

static caracal_status crl_run_inspection(caracal_solver *s, crl_inspection inspection,
                                         void *answer) {
    crl_context *ctx = &s->context;
    crl_collect_pending(s);
    caracal_options options = ctx->options;
    ctx->options.asynchronous = CARACAL_OFF;
    ctx->options.check = CARACAL_ON;
    caracal_status status = crl_catch_up_with_factors(&s->recovery);
    if (status == CARACAL_OK) {
        status = inspection(s, answer);
    }
    ctx->options = options;
    return status;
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
    crl_watch_call(ctx, 1);
    return crl_end_call(ctx, crl_run_inspection(s, inspection, answer));
}

static caracal_status crl_inspect_inertia(caracal_solver *s, void *unused) {
    (void)unused;
    return crl_find_inertia(&s->recovery, NULL);
}

/* An asynchronous solver may have other factors than it had when it was last asked. */
CRL_INTERNAL void crl_seek_inertia(caracal_solver *s) {
    crl_context *ctx = &s->context;
    const crl_recovery *r = &s->recovery;
    if (s->padded.values) {
        crl_count_padded(s);
        return;
    }
    int may_change = r->inertia.is_sought ? r->may_be_in_graph : crl_may_find_inertia(r);
    if (crl_has_ranks(ctx) || !may_change) {
        return;
    }
    caracal_status status = ctx->status;
    crl_message message = ctx->message;
    int32_t ladder = ctx->options.ladder;
    crl_begin_call(ctx);
    crl_watch_call(ctx, 0);
    /* Reading a result must not move memory that a graph may use. */
    ctx->options.ladder = s->recovery.may_be_in_graph ? (int32_t)CARACAL_LADDER_REFINE : ladder;
    caracal_status sought = crl_check_fork(ctx, &ctx->message);
    if (sought == CARACAL_OK) {
        sought = s->recovery.inertia.is_of_singular && s->factors.state == CRL_PLANNED
                     ? crl_find_inertia_of_singular(&s->recovery)
                     : crl_run_inspection(s, crl_inspect_inertia, NULL);
    }
    s->recovery.inertia.is_known &= sought == CARACAL_OK;
    ctx->options.ladder = ladder;
    crl_end_call(ctx, CARACAL_OK);
    ctx->status = status;
    ctx->message = message;
}
