/* caracal_solve: right-hand sides go through the executor in groups. */
#include "solver.h"

#include "../base/threads.h"

/* Checks the caller's views, and gives them with their strides filled in. Among ranks, only the
 * lead knows whether there are factors, and their type. */
static caracal_status crl_check_operands(caracal_solver *s, int op, const caracal_dense *B,
                                         const caracal_dense *X, caracal_dense *b,
                                         caracal_dense *x) {
    crl_message *message = &s->context.message;
    int is_lead = s->context.member == 0 || !s->is_analyzed;
    int64_t rows = crl_own_rows(s);
    if (is_lead && !crl_has_factors(&s->factors)) {
        return crl_no_factors(&s->context);
    }
    CRL_TRY(crl_check_dense("b", B, b, message));
    CRL_TRY(crl_check_dense("x", X, x, message));
    return crl_check_system(op, "the matrix has", rows, is_lead ? s->factors.type : b->type, b, x,
                            message);
}

/* Solves a group, climbing if need be, and adds its verdict to the call's. */
static caracal_status crl_solve_and_wait(caracal_solver *s, crl_group group, crl_verdict *verdict) {
    int32_t first_column = (int32_t)group.first_column;
    crl_outcome outcome;
    group.first_column = 0;
    group.method = crl_first_method(&s->recovery);
    CRL_TRY(crl_solve_group(&s->context, &s->factors, &s->work, &group, &outcome));
    CRL_TRY(crl_climb_group(&s->recovery, &group, &outcome));
    outcome.last.index += first_column;
    crl_merge_verdict(verdict, &outcome.last);
    return CARACAL_OK;
}

/* Ends the message with some words and the index of a column's largest entry, or of a NaN. Returns
 * whether it has found all parts finite. */
static int crl_name_largest_entry(crl_context *ctx, caracal_dense column, int32_t base,
                                  const char *words) {
    crl_message message = ctx->message;
    const void *values = column.values;
    void *copy = NULL;
    size_t bytes = (size_t)crl_dense_span(&column) * crl_value_bytes(column.type);
    double largest = HUGE_VAL;
    if (crl_bring_to_host(ctx, &values, column.memory, bytes, &copy) == CARACAL_OK) {
        largest = 0;
        for (int64_t i = 0; i < column.rows && crl_is_finite(largest); i++) {
            crl_number entry = crl_number_at(column.type, values, i * column.row_stride);
            double size = crl_number_size(crl_number_scaled(entry, 0.5)); /* not to overflow */
            if (i == 0 || !(size <= largest)) {
                largest = size;
                message.index = i + base;
            }
        }
        crl_add_words(&message, "%s %lld", words, (long long)message.index);
    }
    crl_free(&ctx->mem, copy);
    ctx->message = message;
    return crl_is_finite(largest);
}

static void crl_name_infinite_load(crl_context *ctx, const caracal_dense *b, int32_t column,
                                   int32_t base) {
    if (crl_name_largest_entry(ctx, crl_some_columns(b, column, 1), base, ", in row")) {
        crl_fail(&ctx->message, CARACAL_NOT_FINITE,
                 "right-hand side %d has an entry whose modulus overflows, in row %lld",
                 column + base, (long long)ctx->message.index);
    }
}

/* Ends the message of a failed solve with what was tried, and with what is left to try. */
static void crl_advise(caracal_solver *s, caracal_status status) {
    crl_context *ctx = &s->context;
    const char *advice = "Look for a floating part or a redundant equation";
    if (!crl_ladder_reaches(ctx, CARACAL_LADDER_REPLAN) || !crl_checks(ctx, &s->factors)) {
        advice = "Leave the options ladder and check at their defaults";
    } else if (status == CARACAL_INACCURATE) {
        advice = "Rescale the unknowns, or raise the option tolerance";
    }
    const crl_ladder *ladder = &s->recovery.ladder;
    crl_add_words(&ctx->message, ". Tried: %s", ladder->steps ? ladder->text : "the first factors");
    if (ladder->wanted_memory_limit > 0) {
        crl_add_words(&ctx->message, ". Better pivots need a memory_limit of %lld",
                      (long long)ladder->wanted_memory_limit);
    } else {
        crl_add_words(&ctx->message, ". %s", advice);
    }
}

CRL_INTERNAL caracal_status crl_solve(caracal_solver *s, int op, const caracal_dense *b,
                                      const caracal_dense *x, crl_accuracy *accuracy) {
    crl_context *ctx = &s->context;
    crl_factors *f = &s->factors;
    s->recovery.may_be_in_graph |= crl_is_asynchronous(ctx);
    crl_verdict verdict = crl_no_verdict();
    for (int64_t first = 0; b->rows > 0 && first < b->cols;) {
        CRL_TRY(crl_tell_progress(&ctx->progress, "solving", (double)first / (double)b->cols));
        int64_t count = 1;
        CRL_TRY(crl_size_group(ctx, f, b->cols - first, &count));
        CRL_TRY(op == CARACAL_PLAIN ? CARACAL_OK : crl_need_columns(ctx, f));
        crl_group group = {op,
                           CRL_BY_REFINEMENT,
                           first,
                           crl_some_columns(b, first, count),
                           crl_some_columns(x, first, count),
                           0};
        CRL_TRY(crl_is_asynchronous(ctx) ? crl_solve_group(ctx, f, &s->work, &group, NULL)
                                         : crl_solve_and_wait(s, group, &verdict));
        first += count;
    }
    if (crl_is_asynchronous(ctx)) {
        return CARACAL_OK;
    }
    caracal_status status = crl_explain(s, &verdict, accuracy);
    int32_t base = f->symbolic->input.base;
    if (status == CARACAL_NOT_FINITE && x->values != b->values) {
        crl_name_infinite_load(ctx, b, verdict.index, base);
    } else if (status == CARACAL_ILL_CONDITIONED || status == CARACAL_SINGULAR) {
        if (!f->reviewed.is_pinned) { /* a pinned x does not show where A is singular */
            crl_name_largest_entry(ctx, crl_some_columns(x, verdict.index, 1), base,
                                   ", most of all in unknown");
        }
        crl_tell_rank_deficiency(&ctx->message, f);
    }
    if (status > CARACAL_OK || status == CARACAL_SINGULAR) {
        crl_advise(s, status);
    }
    return status;
}

static caracal_status crl_solve_anywhere(caracal_solver *s, int op, const caracal_dense *B,
                                         const caracal_dense *X) {
    crl_context *ctx = &s->context;
    caracal_dense all = caracal_columns(CARACAL_DOUBLE, 0, 0, NULL);
    caracal_dense b = all;
    caracal_dense x = all;
    CRL_TRY(crl_check_fork(ctx, &ctx->message));
    caracal_status status = crl_check_operands(s, op, B, X, &b, &x);
    if (!crl_has_ranks(ctx) || !s->is_analyzed) {
        return status == CARACAL_OK ? crl_solve(s, op, &b, &x, &s->accuracy) : status;
    }
    status = crl_ranks()->gather_b(ctx, &s->shares, status, op, &b, &all);
    if (status == CARACAL_OK) {
        status = crl_conclude_call(s, ctx->member == 0 ? crl_solve(s, op, &all, &all, &s->accuracy)
                                                       : CARACAL_OK);
    }
    if (status >= CARACAL_OK) {
        crl_message verdict = ctx->message;
        caracal_status delivered = crl_ranks()->scatter_x(ctx, &s->shares, &all, &x);
        ctx->message = delivered == CARACAL_OK ? verdict : ctx->message;
        status = delivered == CARACAL_OK ? status : delivered;
    }
    crl_free(&ctx->mem, all.values);
    return status;
}

CARACAL_API caracal_status caracal_solve_view(caracal_solver *s, int op, const caracal_dense *B,
                                              const caracal_dense *X) {
    if (!s) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_context *ctx = &s->context;
    double start = crl_now_ms();
    crl_begin_call(ctx);
    crl_watch_call(ctx, !crl_is_asynchronous(ctx));
    s->accuracy.backward_error = NAN;
    caracal_status status = crl_solve_anywhere(s, op, B, X);
    s->solve_ms = crl_now_ms() - start;
    if (!crl_is_asynchronous(ctx)) {
        crl_log(ctx, status, "solve: %.2f ms, %lld refinement steps, backward error %.1e",
                s->solve_ms, (long long)s->accuracy.refinement_steps, s->accuracy.backward_error);
    }
    return crl_end_enqueuing_call(s, status);
}

CARACAL_API caracal_status caracal_solve(caracal_solver *s, const double *b, double *x) {
    int64_t n = s ? crl_own_rows(s) : 0;
    caracal_dense B = caracal_columns(CARACAL_DOUBLE, n, 1, b);
    caracal_dense X = caracal_columns(CARACAL_DOUBLE, n, 1, x);
    return caracal_solve_view(s, CARACAL_PLAIN, &B, &X);
}
