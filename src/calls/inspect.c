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
    if (crl_is_mixed(r->factors)) {
        return crl_fail(&r->ctx->message, CARACAL_UNSUPPORTED,
                        "single factors cannot be inspected; set the option ladder to replan");
    }
    return CARACAL_OK;
}

/* Gives CARACAL_INACCURATE for factors that have lost over a third of the digits. */
static caracal_status crl_test_factors(crl_recovery *r, crl_probe probe, void *data) {
    const crl_factors *f = r->factors;
    if (f->found.replaces != CRL_REPLACES_ZEROS && crl_replaced_pivots(f) > 0 &&
        !f->reviewed.is_perturbed) {
        CRL_TRY(crl_factor_again(r, CRL_REPLACES_ZEROS));
    }
    double error = HUGE_VAL;
    CRL_TRY(probe(r->ctx, f, data, &error));
    if (error <= pow(crl_epsilon(f->type), 2.0 / 3) && crl_replaced_pivots(f) == 0) {
        return CARACAL_OK;
    }
    return crl_fail(&r->ctx->message, CARACAL_INACCURATE,
                    "the factors have a backward error of %.1e, and %d replaced pivots", error,
                    (int)crl_replaced_pivots(f));
}

CRL_INTERNAL caracal_status crl_need_true_factors(crl_recovery *r, crl_probe probe, void *data) {
    const crl_factors *f = r->factors;
    CRL_TRY(crl_need_full_precision(r));
    if (f->state == CRL_EMPTY) {
        return CARACAL_OK;
    }
    caracal_status status = crl_test_factors(r, probe, data);
    if (status != CARACAL_INACCURATE) {
        return status;
    }
    if (!crl_may_pivot(r)) {
        crl_add_words(&r->ctx->message, "; set the option ladder to replan for better ones");
        return status;
    }
    crl_trial trial;
    memset(&trial, 0, sizeof trial);
    status = crl_try_pivots(r, &trial, CRL_STRICT_SEARCH, HUGE_VAL);
    CRL_TRY(crl_end_trial(r, &trial, status, status == CARACAL_OK));
    status = crl_test_factors(r, probe, data);
    return status >= 0 && crl_zero_pivots(f) > 0 ? crl_name_zero_pivot(r->ctx, f) : status;
}
