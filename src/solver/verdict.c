/* Turning the executor's verdicts into statuses and messages, at once or in caracal_wait. */
#include "solver.h"

CRL_INTERNAL caracal_status crl_read_outcome(caracal_solver *s, crl_outcome *outcome) {
    CRL_TRY(crl_finish_work(s, outcome));
    if (outcome->first_failure.status == CARACAL_OK) {
        return CARACAL_OK;
    }
    crl_verdict none = crl_no_verdict();
    return crl_exchange(s, &s->numeric.resident.values.report->outcome.first_failure, &none,
                        sizeof none);
}

CRL_INTERNAL caracal_status crl_singular_column(caracal_solver *s, int32_t column) {
    s->message.index = crl_callers_index(&s->analysis.system, CRL_U, column) + s->input.base;
    return crl_fail(&s->message, CARACAL_SINGULAR,
                    "the matrix is singular: column %lld is zero, or depends on other columns",
                    (long long)s->message.index);
}

CRL_INTERNAL caracal_status crl_no_factors(caracal_solver *s) {
    return crl_fail(&s->message, CARACAL_OUT_OF_ORDER,
                    "there are no factors: caracal_factor must succeed first");
}

static caracal_status crl_explain_factor(caracal_solver *s, const crl_verdict *verdict) {
    if (verdict->status == CARACAL_INACCURATE) {
        return crl_fail(&s->message, CARACAL_INACCURATE,
                        "tiny pivots were replaced, and only a blocking call can correct for them");
    }
    if (verdict->status != CARACAL_NOT_FINITE) {
        return (caracal_status)verdict->status;
    }
    const crl_system *system = &s->analysis.system;
    const crl_lines *rows = &system->lines[CRL_L];
    int32_t row = 0;
    while (rows->start[row + 1] <= verdict->index) {
        row++;
    }
    return crl_not_finite_entry(&s->input, crl_callers_index(system, CRL_L, row),
                                crl_callers_index(system, CRL_U, rows->index[verdict->index]),
                                &s->message);
}

static caracal_status crl_explain_ill_conditioned(caracal_solver *s, const crl_verdict *verdict,
                                                  int32_t column) {
    if (verdict->cause != CRL_CAUSE_UNBALANCED) {
        return crl_fail(&s->message, CARACAL_ILL_CONDITIONED,
                        "the matrix is singular or nearly so: solution %d is too large to trust",
                        column);
    }
    int is_exact = s->ladder.has_zero_pivot;
    return crl_fail(&s->message, is_exact ? CARACAL_SINGULAR : CARACAL_ILL_CONDITIONED,
                    "the matrix is singular%s, and right-hand side %d has no solution: x grows "
                    "without bound",
                    is_exact ? "" : " to working precision", column);
}

static caracal_status crl_explain_inaccurate(caracal_solver *s, const crl_verdict *verdict,
                                             int32_t column) {
    if (verdict->cause == CRL_CAUSE_UNFINISHED) {
        return crl_fail(&s->message, CARACAL_INACCURATE,
                        "solution %d is in doubt, which only a blocking call can settle", column);
    }
    if (verdict->cause == CRL_CAUSE_UNPROVEN) {
        return crl_fail(&s->message, CARACAL_INACCURATE,
                        "solution %d has a small backward error, but the factors are too poor to "
                        "show that it is accurate",
                        column);
    }
    int underflows = verdict->cause == CRL_CAUSE_UNDERFLOW;
    return crl_fail(&s->message, CARACAL_INACCURATE,
                    "solution %d misses the tolerance; the normwise backward error is %.1e%s",
                    column, s->results.backward_error,
                    underflows ? ", since b or x is so small that it underflows" : "");
}

CRL_INTERNAL caracal_status crl_explain(caracal_solver *s, const crl_verdict *verdict) {
    if (verdict->phase == CRL_IN_FACTOR) {
        return crl_explain_factor(s, verdict);
    }
    caracal_status status = (caracal_status)verdict->status;
    int32_t column = verdict->index + s->input.base;
    s->results.backward_error = crl_checks(s) ? verdict->backward_error : NAN;
    s->results.refinement_steps = verdict->steps;
    if (verdict->steps > 0) {
        crl_note_step(s, CRL_STEP_REFINE);
    }
    switch (status) {
    case CARACAL_OUT_OF_ORDER:
        return crl_no_factors(s);
    case CARACAL_NOT_FINITE:
        return crl_fail(&s->message, status, "right-hand side %d is not finite", column);
    case CARACAL_SINGULAR:
        return crl_fail(&s->message, status,
                        "the matrix is singular to working precision: solution %d overflows",
                        column);
    case CARACAL_ILL_CONDITIONED:
        return crl_explain_ill_conditioned(s, verdict, column);
    case CARACAL_INACCURATE:
        return crl_explain_inaccurate(s, verdict, column);
    default:
        return status;
    }
}

CRL_INTERNAL void crl_collect_pending(caracal_solver *s) {
    if (!crl_is_asynchronous(s) || !s->numeric.is_prepared) {
        return;
    }
    crl_message message_of_call = s->message;
    crl_outcome outcome;
    crl_begin_call(s);
    caracal_status status = crl_read_outcome(s, &outcome);
    if (status == CARACAL_OK) {
        int has_failed = outcome.first_failure.status != CARACAL_OK;
        s->results.replaced_pivots = outcome.replaced_pivots;
        status = has_failed ? crl_explain(s, &outcome.first_failure) : CARACAL_OK;
        if (!has_failed && outcome.last.status == CARACAL_OK &&
            outcome.last.phase == CRL_IN_SOLVE) {
            crl_explain(s, &outcome.last);
        }
    }
    if (s->pending_status == CARACAL_OK) {
        s->pending_status = status;
        s->pending_message = s->message;
    }
    s->message = message_of_call;
}

CRL_INTERNAL caracal_status crl_end_enqueuing_call(caracal_solver *s, caracal_status status) {
    crl_end_call(s, status);
    if (crl_is_asynchronous(s) && status != CARACAL_OK && s->refused_status == CARACAL_OK) {
        s->refused_status = status;
        s->refused_message = s->message;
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
    s->message = has_failed_work ? s->pending_message : s->refused_message;
    s->pending_status = CARACAL_OK;
    s->refused_status = CARACAL_OK;
    return crl_end_call(s, status);
}
