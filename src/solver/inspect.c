/* The frame around the calls that look into the factors, and the matrix that they compare with. */
#include "inspect.h"

/* An asynchronous call or a graph may have made factors that the host has not seen. */
static caracal_status crl_catch_up_with_factors(caracal_solver *s) {
    CRL_TRY(crl_check_team(&s->team, &s->message));
    if (!s->numeric.is_factored) {
        return crl_no_factors(s);
    }
    if (s->input.rows.n == 0) {
        return CARACAL_OK;
    }
    crl_outcome outcome;
    CRL_TRY(crl_read_outcome(s, &outcome));
    if (outcome.has_no_factors) {
        return crl_no_factors(s);
    }
    if (!crl_factors_are_untended(s, &outcome)) {
        return CARACAL_OK;
    }
    crl_forget_ladder(s);
    caracal_status status = crl_tend_factors(s, &outcome);
    s->numeric.is_factored &= status != CARACAL_SINGULAR;
    return status;
}

CRL_INTERNAL caracal_status crl_inspect(caracal_solver *s, crl_inspection inspection,
                                        void *answer) {
    if (!s) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_begin_call(s);
    if (!answer) {
        return crl_end_call(
            s, crl_fail(&s->message, CARACAL_INVALID_INPUT, "a place for the answer is NULL"));
    }
    if (crl_has_ranks(s)) {
        return crl_end_call(s, crl_fail(&s->message, CARACAL_UNSUPPORTED,
                                        "factors that are spread over ranks cannot be inspected"));
    }
    crl_collect_pending(s);
    crl_watch_call(s, 1);
    caracal_options options = s->options;
    s->options.asynchronous = CARACAL_OFF;
    s->options.check = CARACAL_ON;
    caracal_status status = crl_catch_up_with_factors(s);
    if (status == CARACAL_OK) {
        status = inspection(s, answer);
    }
    s->options = options;
    return crl_end_call(s, status);
}

CRL_INTERNAL caracal_status crl_measure_columns(caracal_solver *s, int measure, double *column) {
    const crl_lines *rows = &s->analysis.system.lines[CRL_L];
    void *values = NULL;
    caracal_status status = crl_read_matrix(s, measure == CRL_SCALED_COLUMN_MAXIMA, &values);
    for (int32_t p = 0; status == CARACAL_OK && p < s->analysis.system.entries; p++) {
        double size = crl_number_abs(crl_number_at(s->numeric.resident.structure.type, values, p));
        double *so_far = &column[rows->index[p]];
        *so_far = measure == CRL_COLUMN_SUMS ? *so_far + size : CRL_MAX(*so_far, size);
    }
    crl_free(&s->mem, values);
    return status;
}
