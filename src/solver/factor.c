/* caracal_factor. */
#include "solver.h"

#include "../base/threads.h"

CRL_INTERNAL caracal_status crl_stage_values(caracal_solver *s, const caracal_dense *values) {
    const void *at_hand = values->values;
    int is_on_device = 0;
    CRL_TRY(crl_locate(s, at_hand, values->memory, &is_on_device));
    if (!is_on_device) {
        CRL_TRY(crl_check_diagonal(&s->input, values->type, at_hand, &s->message));
    }
    if (is_on_device != crl_runs_on_gpu(s)) {
        size_t bytes = (size_t)values->rows * crl_value_bytes(values->type);
        CRL_TRY(crl_need_values(s, &s->numeric.staged_values, values->rows));
        CRL_TRY(crl_transfer_bytes(s, s->numeric.staged_values, at_hand, bytes, is_on_device));
        at_hand = s->numeric.staged_values;
    }
    s->machine.executor->stage(s->machine.context, at_hand);
    return CARACAL_OK;
}

static caracal_status crl_factor(caracal_solver *s, const caracal_dense *view) {
    if (!s->is_analyzed) {
        return crl_fail(&s->message, CARACAL_OUT_OF_ORDER,
                        "there is no analysis: caracal_analyze must succeed first");
    }
    caracal_dense values;
    CRL_TRY(crl_check_column("the array of values", view, s->input.given_entries, &values,
                             &s->message));
    if (s->input.rows.n == 0) {
        s->numeric.resident.type = values.type;
        return CARACAL_OK;
    }
    if (s->awaits_values) {
        CRL_TRY(crl_adapt_to_values(s, &values));
    } else if (!s->numeric.is_prepared || s->numeric.resident.type != values.type) {
        CRL_TRY(crl_prepare(s, values.type));
    }
    CRL_TRY(crl_stage_values(s, &values));
    if (s->options.trace) {
        CRL_TRY(crl_factor_with_trace(s));
    } else {
        s->machine.executor->factor(s->machine.context, NULL);
    }
    /* A tentative scaling needs the host to see its first factors. */
    if (crl_is_asynchronous(s) && !s->scaling.is_tentative) {
        return s->machine.executor->finish(s->machine.context, NULL, &s->message);
    }
    crl_outcome outcome;
    CRL_TRY(crl_read_outcome(s, &outcome));
    return outcome.last.status < 0 ? crl_explain(s, &outcome.last) : crl_tend_factors(s, &outcome);
}

CARACAL_API caracal_status caracal_factor_view(caracal_solver *s, const caracal_dense *values) {
    if (!s) {
        return CARACAL_OUT_OF_MEMORY;
    }
    double start = crl_now_ms();
    crl_begin_call(s);
    crl_forget_ladder(s);
    caracal_status status = crl_factor(s, values);
    s->numeric.is_factored = status >= CARACAL_OK;
    s->results.factor_ms = crl_now_ms() - start;
    return crl_end_enqueuing_call(s, status);
}

CARACAL_API caracal_status caracal_factor(caracal_solver *s, const double *values) {
    caracal_dense view = caracal_columns(CARACAL_DOUBLE, s ? s->input.given_entries : 0, 1, values);
    return caracal_factor_view(s, &view);
}
