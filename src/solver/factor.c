/* caracal_factor, and the way of the values into the executor and back. */
#include "solver.h"

#include "../base/threads.h"

CRL_INTERNAL caracal_status crl_stage_values(caracal_solver *s, const caracal_dense *values) {
    void *at_hand = NULL;
    CRL_TRY(crl_check_values(s, values));
    CRL_TRY(crl_reach_column(s, values, &s->numeric.staged_values, &at_hand));
    if (at_hand != values->values) {
        CRL_TRY(crl_transfer_bytes(s, at_hand, values->values, crl_column_bytes(values),
                                   !crl_runs_on_gpu(s)));
    }
    s->machine.executor->stage(s->machine.context, at_hand);
    return CARACAL_OK;
}

static caracal_status crl_scale_matrix(caracal_solver *s, void *values, double *row_scale) {
    const crl_resident *resident = &s->numeric.resident;
    const crl_lines *rows = &s->analysis.system.lines[CRL_L];
    int32_t n = resident->structure.system.n;
    double *col_scale = row_scale + n;
    CRL_TRY(crl_exchange(s, row_scale, resident->values.scale[CRL_L], (size_t)n * sizeof(double)));
    CRL_TRY(crl_exchange(s, col_scale, resident->values.scale[CRL_U], (size_t)n * sizeof(double)));
    for (int32_t i = 0; i < n; i++) {
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            double scale = row_scale[i] * col_scale[rows->index[p]];
            crl_number_put(
                resident->structure.type, values, p,
                crl_number_scaled(crl_number_at(resident->structure.type, values, p), scale));
        }
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_read_matrix(caracal_solver *s, int is_scaled, void **values) {
    const crl_resident *resident = &s->numeric.resident;
    size_t size = crl_value_bytes(resident->structure.type);
    *values = crl_alloc(&s->mem, resident->structure.system.entries, size);
    if (!*values) {
        return CARACAL_OUT_OF_MEMORY;
    }
    CRL_TRY(crl_exchange(s, *values, resident->values.matrix,
                         (size_t)resident->structure.system.entries * size));
    if (!is_scaled) {
        return CARACAL_OK;
    }
    double *scales = CRL_NEW(&s->mem, double, (int64_t)CRL_SIDES * resident->structure.system.n);
    caracal_status status = scales ? crl_scale_matrix(s, *values, scales) : CARACAL_OUT_OF_MEMORY;
    crl_free(&s->mem, scales);
    return status;
}

/* These two go around a factorization, which the caller may cancel. */
static caracal_status crl_begin_factoring(caracal_solver *s) {
    caracal_status status = crl_tell_progress(&s->progress, "factoring", 0);
    s->numeric.is_factored &= status == CARACAL_OK;
    return status;
}

static caracal_status crl_end_factoring(caracal_solver *s, crl_outcome *outcome) {
    CRL_TRY(crl_read_outcome(s, outcome));
    caracal_status status = crl_tell_progress(&s->progress, "factoring", 1);
    s->numeric.is_factored &= status == CARACAL_OK;
    return status;
}

CRL_INTERNAL caracal_status crl_factor_staged(caracal_solver *s, crl_outcome *outcome) {
    CRL_TRY(crl_begin_factoring(s));
    crl_run_factor(s);
    return crl_end_factoring(s, outcome);
}

CRL_INTERNAL caracal_status crl_factor(caracal_solver *s, const caracal_dense *view) {
    caracal_dense values;
    CRL_TRY(crl_check_column("the array of values", view, s->input.given_entries, &values,
                             &s->message));
    if (!s->machine.executor) { /* in a clone */
        CRL_TRY(crl_check_options(s));
        CRL_TRY(crl_open_machine(s));
    }
    if (s->input.rows.n == 0) {
        s->numeric.resident.structure.type = values.type;
        return CARACAL_OK;
    }
    if (s->awaits_values) {
        CRL_TRY(crl_adapt_to_values(s, &values));
    } else if (!crl_choose_precision(s, values.type)) {
        CRL_TRY(crl_prepare(s, values.type));
    }
    if (s->options.trace && crl_is_spread(s)) {
        return crl_fail(
            &s->message, CARACAL_UNSUPPORTED,
            "there is no trace of a factorization with the cache or on several devices");
    }
    CRL_TRY(crl_begin_factoring(s));
    CRL_TRY(crl_stage_values(s, &values));
    if (s->options.trace) {
        CRL_TRY(crl_factor_with_trace(s));
    } else {
        crl_run_factor(s);
    }
    /* A tentative scaling needs the host to see its first factors. */
    if (crl_is_asynchronous(s) && !s->scaling.is_tentative) {
        return crl_finish_work(s, NULL);
    }
    crl_outcome outcome;
    CRL_TRY(crl_end_factoring(s, &outcome));
    return outcome.last.status < 0 ? crl_explain(s, &outcome.last) : crl_tend_factors(s, &outcome);
}

static caracal_status crl_factor_anywhere(caracal_solver *s, const caracal_dense *view) {
    if (!s->is_analyzed) {
        return crl_fail(&s->message, CARACAL_OUT_OF_ORDER,
                        "there is no analysis: caracal_analyze must succeed first");
    }
    CRL_TRY(crl_check_team(&s->team, &s->message));
    return crl_has_ranks(s) ? crl_factor_among_ranks(s, view) : crl_factor(s, view);
}

CARACAL_API caracal_status caracal_factor_view(caracal_solver *s, const caracal_dense *values) {
    if (!s) {
        return CARACAL_OUT_OF_MEMORY;
    }
    double start = crl_now_ms();
    crl_begin_call(s);
    crl_watch_call(s, !crl_is_asynchronous(s));
    crl_forget_ladder(s);
    caracal_status status = crl_factor_anywhere(s, values);
    s->numeric.is_factored = status >= CARACAL_OK;
    s->results.factor_ms = crl_now_ms() - start;
    if (!crl_is_asynchronous(s)) {
        crl_log(s, status, "factor: %.2f ms on the %s, %lld replaced pivots", s->results.factor_ms,
                s->results.backend, (long long)s->results.replaced_pivots);
    }
    return crl_end_enqueuing_call(s, status);
}

CARACAL_API caracal_status caracal_factor(caracal_solver *s, const double *values) {
    int64_t entries = s ? crl_own_count(s, s->first_entry_of_rank, s->input.given_entries) : 0;
    caracal_dense view = caracal_columns(CARACAL_DOUBLE, entries, 1, values);
    return caracal_factor_view(s, &view);
}
