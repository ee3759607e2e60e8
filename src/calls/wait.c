/* Turning the executor's verdicts into statuses and messages, at once or in caracal_wait. */
#include "solver.h"

static caracal_status crl_explain_factor(const crl_factors *f, const crl_verdict *verdict,
                                         crl_context *ctx) {
    crl_message *message = &ctx->message;
    if (verdict->status == CARACAL_NOT_DEFINITE) {
        return crl_name_indefinite_pivot(ctx, f);
    }
    if (verdict->status == CARACAL_INVALID_INPUT) {
        return crl_fail(message, CARACAL_INVALID_INPUT,
                        "the option factorization needs a symmetric matrix, but these values are "
                        "not; give one triangle, or choose auto");
    }
    if (verdict->status == CARACAL_INACCURATE) {
        return crl_fail(message, CARACAL_INACCURATE,
                        "the planned pivots do not serve these values, and only a blocking call "
                        "can choose others");
    }
    if (verdict->status != CARACAL_NOT_FINITE) {
        return (caracal_status)verdict->status;
    }
    CRL_TRY(crl_fetch_rows(ctx, f));
    const crl_lines *rows = &f->system.lines[CRL_L];
    int32_t row = 0;
    while (rows->start[row + 1] <= verdict->index) {
        row++;
    }
    return crl_not_finite_entry(&f->symbolic->input, crl_callers_index(&f->system, CRL_L, row),
                                crl_callers_index(&f->system, CRL_U, rows->index[verdict->index]),
                                message);
}

CRL_INTERNAL caracal_status crl_explain(caracal_solver *s, const crl_verdict *verdict,
                                        crl_accuracy *accuracy) {
    const crl_factors *f = &s->factors;
    if (verdict->phase == CRL_IN_FACTOR) {
        return crl_explain_factor(f, verdict, &s->context);
    }
    crl_verdict told = *verdict;
    told.backward_error = crl_checks(&s->context, f) ? verdict->backward_error : NAN;
    accuracy->backward_error = told.backward_error;
    accuracy->refinement_steps = told.steps;
    if (told.steps > 0) {
        crl_note_step(&s->recovery, CRL_STEP_REFINE);
    }
    return crl_explain_solution(&s->context, &told, f->symbolic->input.base,
                                f->state == CRL_REVIEWED && crl_zero_pivots(f) > 0);
}

CRL_INTERNAL void crl_collect_pending(caracal_solver *s) {
    crl_context *ctx = &s->context;
    crl_factors *f = &s->factors;
    if (!crl_is_asynchronous(ctx) || f->state == CRL_UNPLANNED || f->state == CRL_EMPTY) {
        return;
    }
    crl_message message_of_call = ctx->message;
    crl_outcome outcome;
    crl_begin_call(ctx);
    caracal_status status = crl_read_outcome(ctx, f, &outcome);
    if (status == CARACAL_OK) {
        memcpy(f->reviewed.pivots, outcome.pivots, sizeof outcome.pivots);
        f->reviewed.negative_pivots = outcome.negative_pivots;
        if (outcome.first_failure.status != CARACAL_OK) {
            status = crl_explain(s, &outcome.first_failure, &s->accuracy);
        } else if (outcome.last.status == CARACAL_OK && outcome.last.phase == CRL_IN_SOLVE) {
            crl_explain(s, &outcome.last, &s->accuracy);
        }
    }
    if (s->pending_status == CARACAL_OK) {
        s->pending_status = status;
        s->pending_message = ctx->message;
    }
    ctx->message = message_of_call;
}

CRL_INTERNAL caracal_status crl_end_enqueuing_call(caracal_solver *s, caracal_status status) {
    crl_end_call(&s->context, status);
    if (crl_is_asynchronous(&s->context) && status != CARACAL_OK &&
        s->refused_status == CARACAL_OK) {
        s->refused_status = status;
        s->refused_message = s->context.message;
    }
    return status;
}

CARACAL_API caracal_status caracal_wait(caracal_solver *s) {
    if (!s) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_collect_pending(s);
    int has_failed_work = s->pending_status != CARACAL_OK;
    caracal_status status = has_failed_work ? s->pending_status : s->refused_status;
    s->context.message = has_failed_work ? s->pending_message : s->refused_message;
    s->pending_status = CARACAL_OK;
    s->refused_status = CARACAL_OK;
    return crl_end_call(&s->context, status);
}
