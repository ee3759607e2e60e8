/* caracal_factor. */
#include "solver.h"

#include "../base/threads.h"

/* Plans anew unless the plan in hand serves these values. */
static caracal_status crl_need_plan(caracal_solver *s, const caracal_dense *values) {
    crl_factors *f = &s->factors;
    int factor_type = crl_factor_type_for(&s->recovery, values->type);
    f->awaits_values |= crl_has_wrong_symmetry(&s->recovery, values->type);
    if (!f->awaits_values && f->state != CRL_UNPLANNED && f->type == values->type &&
        f->factor_type == factor_type) {
        return CARACAL_OK;
    }
    crl_collect_pending(s);
    if (f->awaits_values) {
        return crl_adapt_to_values(&s->recovery, values);
    }
    crl_discard_plan(&s->recovery);
    return crl_plan_factors(&s->context, f, values->type, factor_type);
}

static caracal_status crl_factor(caracal_solver *s, const caracal_dense *values) {
    crl_context *ctx = &s->context;
    crl_factors *f = &s->factors;
    if (!ctx->executor) { /* in a clone */
        CRL_TRY(crl_check_options(ctx));
        CRL_TRY(crl_open_context(ctx, s->backend));
    }
    if (f->system.n == 0) {
        f->type = values->type;
        f->factor_type = values->type;
        crl_set_state(f, CRL_EMPTY);
        return CARACAL_OK;
    }
    CRL_TRY(crl_need_plan(s, values));
    if (ctx->options.trace && f->spread) {
        return crl_fail(
            &ctx->message, CARACAL_UNSUPPORTED,
            "there is no trace of a factorization with the cache or on several devices");
    }
    CRL_TRY(crl_tell_factoring(ctx, f, 0));
    CRL_TRY(crl_stage_values(ctx, f, values));
    f->found.shift = crl_first_shift(&s->recovery);
    /* A tentative scaling needs the host to see its first factors. */
    int is_reviewed = !crl_is_asynchronous(ctx) || f->scaling.is_tentative;
    double most_multiplier = is_reviewed ? crl_futile_multiplier(&s->recovery) : HUGE_VAL;
    CRL_TRY(crl_enqueue_factoring(ctx, f, ctx->options.trace != NULL, most_multiplier));
    if (!is_reviewed) {
        s->recovery.may_be_in_graph = 1;
        return crl_finish_work(ctx, f, NULL);
    }
    crl_outcome outcome;
    CRL_TRY(crl_read_outcome(ctx, f, &outcome));
    CRL_TRY(crl_tell_factoring(ctx, f, 1));
    if (outcome.last.status == CARACAL_INVALID_INPUT) { /* the values have lost their symmetry */
        f->awaits_values = 1;
        return crl_factor(s, values);
    }
    if (outcome.last.status < 0 && outcome.last.status != CARACAL_NOT_DEFINITE) {
        return crl_explain(s, &outcome.last, &s->accuracy);
    }
    s->recovery.callers_values = values;
    caracal_status status = crl_review_factors(&s->recovery, &outcome);
    s->recovery.callers_values = NULL;
    /* Ranks cannot wait until the inertia is asked for, since one of them may ask alone. */
    int seeks_inertia = crl_has_ranks(ctx) && (status == CARACAL_OK || status == CARACAL_SINGULAR);
    CRL_TRY(seeks_inertia ? crl_find_inertia(&s->recovery, values) : CARACAL_OK);
    return status;
}

static caracal_status crl_factor_anywhere(caracal_solver *s, const caracal_dense *view) {
    crl_context *ctx = &s->context;
    if (s->is_structurally_singular) {
        crl_renew_padded(s, view);
    }
    if (!s->is_analyzed) {
        return crl_fail(&ctx->message, CARACAL_OUT_OF_ORDER,
                        "there is no analysis: caracal_analyze must succeed first");
    }
    CRL_TRY(crl_check_fork(ctx, &ctx->message));
    caracal_dense own = caracal_columns(CARACAL_DOUBLE, 0, 1, NULL);
    caracal_dense all = own;
    caracal_status status = crl_check_column("the array of values", view,
                                             (int32_t)crl_own_entries(s), &own, &ctx->message);
    if (!crl_has_ranks(ctx)) {
        return status == CARACAL_OK ? crl_factor(s, &own) : status;
    }
    status = crl_ranks()->gather_values(ctx, &s->shares, status, &own, &all);
    if (status == CARACAL_OK) {
        status = crl_conclude_call(s, ctx->member == 0 ? crl_factor(s, &all) : CARACAL_OK);
    }
    crl_free(&ctx->mem, all.values);
    return status;
}

CARACAL_API caracal_status caracal_factor_view(caracal_solver *s, const caracal_dense *values) {
    if (!s) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_context *ctx = &s->context;
    double start = crl_now_ms();
    crl_begin_call(ctx);
    crl_watch_call(ctx, !crl_is_asynchronous(ctx));
    crl_restart_ladder(&s->recovery);
    caracal_status status = crl_invalidate_on_failure(&s->factors, crl_factor_anywhere(s, values));
    s->factor_ms = crl_now_ms() - start;
    if (!crl_is_asynchronous(ctx)) {
        crl_results results = crl_results_of(s);
        crl_log(ctx, status, "factor: %.2f ms on the %s, %lld replaced pivots", s->factor_ms,
                results.backend, (long long)results.replaced_pivots);
    }
    return crl_end_enqueuing_call(s, status);
}

CARACAL_API caracal_status caracal_factor(caracal_solver *s, const double *values) {
    caracal_dense view = caracal_columns(CARACAL_DOUBLE, s ? crl_own_entries(s) : 0, 1, values);
    return caracal_factor_view(s, &view);
}
