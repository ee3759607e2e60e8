/* Solves with the interior, which condense right-hand sides and expand solutions. */
#include "schur.h"

CRL_INTERNAL caracal_status crl_schur_solve(caracal_schur *c, crl_schur_job *job) {
    crl_schur_state *state = &c->state;
    crl_schur_room *room = crl_schur_room_for(c, job->columns);
    int64_t width = crl_schur_room_width(job->columns);
    CRL_TRY(crl_schur_columns(c, &room->loads, job->split.n, job->columns, width, &job->loads));
    CRL_TRY(crl_schur_columns(c, &room->solved, job->split.n, job->columns, width, &job->solved));
    crl_schur_see_factors(c, &job->factors);
    CRL_TRY(crl_schur_run(c, job, CRL_SCHUR_LOAD));
    caracal_status status =
        caracal_solve_view(state->solver, CARACAL_PLAIN, &job->loads, &job->solved);
    state->backward_error =
        fmax(state->backward_error, caracal_get_real(state->solver, "backward_error"));
    return crl_schur_relay(c, status);
}

/* Where the coupling has a part in the solution or in a failure, this solves again without it. */
static caracal_status crl_schur_solve_interior(caracal_schur *c, crl_schur_job *job) {
    double earlier_error = c->state.backward_error;
    caracal_status status = crl_schur_solve(c, job);
    if (!crl_schur_is_coupled(c)) {
        return status;
    }
    int32_t fault[CRL_SCHUR_FAULTS] = {0};
    if (status == CARACAL_OK) {
        CRL_TRY(crl_schur_run(c, job, CRL_SCHUR_CHECK_SOLVE));
        CRL_TRY(crl_schur_read_faults(c, fault));
    }
    if (!fault[CRL_SCHUR_LEAK] && !crl_schur_may_blame_coupling(status)) {
        return status;
    }
    CRL_TRY(crl_schur_uncouple(c));
    c->state.backward_error = earlier_error;
    job->coupling = 0;
    return crl_schur_solve(c, job);
}

/* Gives the executor some columns of a view, which may be NULL. */
static caracal_status crl_schur_fetch(caracal_schur *c, const caracal_dense *view, int64_t first,
                                      int64_t columns, void **buffer, caracal_dense *reached) {
    if (!view || view->rows == 0) {
        return CARACAL_OK;
    }
    caracal_dense some = crl_some_columns(view, first, columns);
    CRL_TRY(crl_schur_reach(c, &some, buffer, crl_schur_room_width(columns), reached));
    return crl_schur_copy(c, reached, &some);
}

/* A target that is out of reach shares its room with b, which an expansion has read by then. The
 * other targets have the kept rows, and come without x_kept. */
static caracal_status crl_schur_deliver(caracal_schur *c, crl_schur_job *job, int kind,
                                        const caracal_dense *target, int64_t first) {
    if (target->rows == 0) {
        return CARACAL_OK;
    }
    crl_schur_room *room = crl_schur_room_for(c, job->columns);
    caracal_dense some = crl_some_columns(target, first, job->columns);
    CRL_TRY(crl_schur_reach(c, &some, kind == CRL_SCHUR_EXPAND ? &room->whole : &room->kept,
                            crl_schur_room_width(job->columns), &job->target));
    CRL_TRY(crl_schur_run(c, job, kind));
    return crl_schur_copy(c, &some, &job->target);
}

CRL_INTERNAL caracal_status crl_schur_solve_columns(caracal_schur *c, int kind,
                                                    const caracal_dense *b,
                                                    const caracal_dense *x_kept,
                                                    const caracal_dense *target) {
    crl_context *ctx = &c->context;
    caracal_status worst = CARACAL_OK;
    crl_message of_worst = ctx->message;
    for (int64_t first = 0; c->state.host.n > 0 && first < target->cols; first += CRL_WIDE) {
        crl_schur_job job = crl_schur_job_of(c);
        job.columns = (int32_t)CRL_MIN(target->cols - first, (int64_t)CRL_WIDE);
        job.first_unit = b ? -1 : (int32_t)first;
        crl_schur_room *room = crl_schur_room_for(c, job.columns);
        CRL_TRY(crl_schur_fetch(c, b, first, job.columns, &room->whole, &job.b));
        CRL_TRY(crl_schur_fetch(c, x_kept, first, job.columns, &room->kept, &job.x_kept));
        caracal_status status = crl_schur_solve_interior(c, &job);
        if (status != CARACAL_OK && first > 0) {
            crl_add_words(&ctx->message, " (add %lld to the number of a column)", (long long)first);
        }
        CRL_TRY(crl_fatal_part(status));
        if (status > worst) {
            worst = status;
            of_worst = ctx->message;
        }
        CRL_TRY(crl_schur_deliver(c, &job, kind, target, first));
        CRL_TRY(crl_schur_finish(c)); /* before the next group's check takes the flags */
    }
    ctx->message = of_worst;
    return worst;
}

CRL_INTERNAL caracal_status crl_schur_finish(caracal_schur *c) {
    int32_t fault[CRL_SCHUR_FAULTS];
    CRL_TRY(crl_schur_read_faults(c, fault));
    return fault[CRL_SCHUR_OVERFLOW]
               ? crl_fail(&c->context.message, CARACAL_NOT_FINITE, "the result overflows")
               : CARACAL_OK;
}

/* ---- The public calls ---- */

static caracal_status crl_schur_check_b(caracal_schur *c, const caracal_dense *B,
                                        caracal_dense *b) {
    crl_context *ctx = &c->context;
    if (!c->state.has_factors) {
        return crl_fail(&ctx->message, CARACAL_OUT_OF_ORDER,
                        "there are no factors: caracal_schur_factor must succeed first");
    }
    CRL_TRY(crl_check_fork(ctx, &ctx->message));
    return crl_schur_check_view(c, "b", B, c->state.placed.type, c->state.host.n, -1, b);
}

static caracal_status crl_schur_condense_views(caracal_schur *c, const caracal_dense *B,
                                               const caracal_dense *G) {
    caracal_dense b = caracal_columns(CARACAL_DOUBLE, 0, 0, NULL);
    caracal_dense g = b;
    CRL_TRY(crl_schur_check_b(c, B, &b));
    CRL_TRY(crl_schur_check_view(c, "g", G, b.type, c->state.host.count, b.cols, &g));
    CRL_TRY(crl_schur_check_target(c, "g", &g, "b", &b));
    return crl_schur_solve_columns(c, CRL_SCHUR_CONDENSE, &b, NULL, &g);
}

static caracal_status crl_schur_expand_views(caracal_schur *c, const caracal_dense *X_kept,
                                             const caracal_dense *B, const caracal_dense *X) {
    caracal_dense b = caracal_columns(CARACAL_DOUBLE, 0, 0, NULL);
    caracal_dense x_kept = b;
    caracal_dense x = b;
    CRL_TRY(crl_schur_check_b(c, B, &b));
    CRL_TRY(
        crl_schur_check_view(c, "x_kept", X_kept, b.type, c->state.host.count, b.cols, &x_kept));
    CRL_TRY(crl_schur_check_view(c, "x", X, b.type, b.rows, b.cols, &x));
    CRL_TRY(crl_schur_check_target(c, "x", &x, "x_kept", &x_kept));
    CRL_TRY(x.rows > 0 ? crl_check_apart(&b, &x, &c->context.message) : CARACAL_OK);
    return crl_schur_solve_columns(c, CRL_SCHUR_EXPAND, &b, &x_kept, &x);
}

CARACAL_API caracal_status caracal_schur_condense(caracal_schur *c, const caracal_dense *B,
                                                  const caracal_dense *G) {
    if (!c) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_schur_begin_call(c);
    return crl_schur_end_call(c, crl_schur_condense_views(c, B, G));
}

CARACAL_API caracal_status caracal_schur_expand(caracal_schur *c, const caracal_dense *X_kept,
                                                const caracal_dense *B, const caracal_dense *X) {
    if (!c) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_schur_begin_call(c);
    return crl_schur_end_call(c, crl_schur_expand_views(c, X_kept, B, X));
}
