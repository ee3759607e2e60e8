/* caracal_solve: right-hand sides go through the executor in groups. */
#include "solver.h"

#include "../base/threads.h"

#include <stdio.h>

/* Fewer right-hand sides than this are quicker one by one. */
enum { CRL_FEWEST_WIDE = 3 };

CRL_INTERNAL caracal_status crl_check_operands(caracal_solver *s, int op, const caracal_dense *B,
                                               const caracal_dense *X, int64_t rows,
                                               caracal_dense *b, caracal_dense *x) {
    CRL_TRY(crl_check_dense("b", B, b, &s->message));
    CRL_TRY(crl_check_dense("x", X, x, &s->message));
    if (op < CARACAL_PLAIN || op > CARACAL_CONJUGATE_TRANSPOSE) {
        return crl_fail(&s->message, CARACAL_INVALID_INPUT, "the operation %d is unknown", op);
    }
    if (b->rows != rows || x->rows != b->rows || x->cols != b->cols) {
        return crl_fail(&s->message, CARACAL_INVALID_INPUT,
                        "the matrix has %lld rows, but b is %lld x %lld and x is %lld x %lld",
                        (long long)rows, (long long)b->rows, (long long)b->cols, (long long)x->rows,
                        (long long)x->cols);
    }
    /* Among ranks, only the lead is sure to know the factors' type. */
    if ((s->member == 0 && b->type != s->numeric.resident.structure.type) || x->type != b->type) {
        return crl_fail(&s->message, CARACAL_INVALID_INPUT,
                        "b and x must have the type of the factored values");
    }
    return crl_check_apart(b, x, &s->message);
}

/* The host's factors cannot tell by themselves that a caller's graph has factored other values. */
static caracal_status crl_drop_stale_host_factors(caracal_solver *s) {
    crl_outcome outcome;
    if (!crl_solves_on_host(s)) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_read_outcome(s, &outcome));
    if (crl_factors_are_untended(s, &outcome)) {
        crl_forget_ladder(s);
    }
    return CARACAL_OK;
}

/* Solves a group, climbing if need be, and adds its verdict to the call's. */
static caracal_status crl_solve_and_wait(caracal_solver *s, crl_group group, crl_verdict *verdict) {
    int32_t first_column = (int32_t)group.first_column;
    crl_outcome outcome;
    group.first_column = 0;
    CRL_TRY(crl_solve_group(s, &group, &outcome));
    if (outcome.last.status != CARACAL_OK && !outcome.has_no_factors) {
        CRL_TRY(crl_climb_group(s, &group, &outcome));
    }
    outcome.last.index += first_column;
    crl_merge_verdict(verdict, &outcome.last);
    return CARACAL_OK;
}

/* Ends the message with some words and the index of a column's largest entry, or of a NaN. */
static void crl_name_largest_entry(caracal_solver *s, const caracal_dense *view, int32_t index,
                                   const char *words) {
    crl_message message = s->message;
    caracal_dense column = crl_some_columns(view, index, 1);
    const void *values = column.values;
    void *copy = NULL;
    size_t bytes = (size_t)crl_dense_span(&column) * crl_value_bytes(column.type);
    if (crl_bring_to_host(s, &values, column.memory, bytes, &copy) == CARACAL_OK) {
        double largest = 0;
        for (int64_t i = 0; i < column.rows && crl_is_finite(largest); i++) {
            double size =
                crl_number_size(crl_number_at(column.type, values, i * column.row_stride));
            if (i == 0 || !(size <= largest)) {
                largest = size;
                message.index = i + s->input.base;
            }
        }
        size_t length = strlen(message.text);
        snprintf(message.text + length, sizeof message.text - length, "%s %lld", words,
                 (long long)message.index);
    }
    crl_free(&s->mem, copy);
    s->message = message;
}

static caracal_status crl_explain_solve(caracal_solver *s, const crl_verdict *verdict,
                                        const caracal_dense *b, const caracal_dense *x) {
    caracal_status status = crl_explain(s, verdict);
    if (status == CARACAL_NOT_FINITE && x->values != b->values) {
        crl_name_largest_entry(s, b, verdict->index, ", in row");
    } else if (status == CARACAL_ILL_CONDITIONED || status == CARACAL_SINGULAR) {
        crl_name_largest_entry(s, x, verdict->index, ", most of all in unknown");
    }
    return status;
}

CRL_INTERNAL caracal_status crl_solve(caracal_solver *s, int op, const caracal_dense *B,
                                      const caracal_dense *X) {
    CRL_TRY(crl_check_team(&s->team, &s->message));
    if (!s->numeric.is_factored) {
        return crl_no_factors(s);
    }
    caracal_dense b;
    caracal_dense x;
    CRL_TRY(crl_check_operands(s, op, B, X, s->input.rows.n, &b, &x));
    CRL_TRY(crl_drop_stale_host_factors(s));
    crl_verdict verdict = crl_no_verdict();
    for (int64_t first = 0; b.rows > 0 && first < b.cols;) {
        CRL_TRY(crl_tell_progress(&s->progress, "solving", (double)first / (double)b.cols));
        int64_t count = 1;
        if (b.cols - first >= CRL_FEWEST_WIDE) {
            CRL_TRY(crl_need_wide_vectors(s));
            count = CRL_MIN(b.cols - first, (int64_t)s->numeric.most_columns);
        }
        crl_group group = {op, CRL_BY_REFINEMENT, first, crl_some_columns(&b, first, count),
                           crl_some_columns(&x, first, count)};
        CRL_TRY(crl_is_asynchronous(s) ? crl_solve_group(s, &group, NULL)
                                       : crl_solve_and_wait(s, group, &verdict));
        first += count;
    }
    return crl_is_asynchronous(s) ? CARACAL_OK : crl_explain_solve(s, &verdict, &b, &x);
}

CARACAL_API caracal_status caracal_solve_view(caracal_solver *s, int op, const caracal_dense *B,
                                              const caracal_dense *X) {
    if (!s) {
        return CARACAL_OUT_OF_MEMORY;
    }
    double start = crl_now_ms();
    crl_begin_call(s);
    crl_watch_call(s, !crl_is_asynchronous(s));
    s->results.backward_error = NAN;
    caracal_status status = s->first_row_of_rank && s->is_analyzed
                                ? crl_solve_among_ranks(s, op, B, X)
                                : crl_solve(s, op, B, X);
    s->results.solve_ms = crl_now_ms() - start;
    if (!crl_is_asynchronous(s)) {
        crl_log(s, status, "solve: %.2f ms, %lld refinement steps, backward error %.1e",
                s->results.solve_ms, (long long)s->results.refinement_steps,
                s->results.backward_error);
    }
    return crl_end_enqueuing_call(s, status);
}

CARACAL_API caracal_status caracal_solve(caracal_solver *s, const double *b, double *x) {
    int64_t n = s ? crl_own_count(s, s->first_row_of_rank, s->input.rows.n) : 0;
    caracal_dense B = caracal_columns(CARACAL_DOUBLE, n, 1, b);
    caracal_dense X = caracal_columns(CARACAL_DOUBLE, n, 1, x);
    return caracal_solve_view(s, CARACAL_PLAIN, &B, &X);
}
