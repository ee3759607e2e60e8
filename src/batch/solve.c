/* caracal_batch_solve. */
#include "batch.h"

#include "../base/threads.h"

static caracal_status crl_solve_part(caracal_batch *batch, crl_batch_worker *worker,
                                     crl_batch_part part, const void *data) {
    const crl_batch_task *task = (const crl_batch_task *)data;
    crl_context *ctx = &worker->context;
    crl_factors *f = &worker->factors;
    caracal_dense b = crl_rows_of_part(task->b, f->system.n, part);
    caracal_dense x = crl_rows_of_part(task->x, f->system.n, part);
    crl_outcome outcome;
    outcome.last = crl_no_verdict();
    worker->work.stages_few = 1;
    CRL_TRY(crl_need_factors_of(batch, worker, part));
    for (int64_t first = 0; first < b.cols;) {
        int64_t count = 1;
        CRL_TRY(crl_size_group(ctx, f, b.cols - first, &count));
        crl_group group = {task->op,
                           CRL_BY_REFINEMENT,
                           first,
                           crl_some_columns(&b, first, count),
                           crl_some_columns(&x, first, count),
                           0};
        CRL_TRY(crl_solve_group(ctx, f, &worker->work, &group,
                                crl_is_asynchronous(ctx) ? NULL : &outcome));
        first += count;
    }
    worker->has_failed_members |= outcome.last.status != CARACAL_OK;
    crl_record_part(batch, worker, part);
    return crl_finish_work(ctx, f, NULL);
}

/* A lone member needs its b after x has taken its place. A buffer that is outgrown stays until the
 * plan goes, so each is at least twice the last. */
static caracal_status crl_save_b(caracal_batch *batch, caracal_dense *b) {
    crl_context *ctx = &batch->lead.context;
    crl_batch_state *state = &batch->state;
    size_t bytes = crl_column_bytes(b) * (size_t)b->cols;
    if (bytes > state->saved_bytes) {
        bytes = CRL_MAX(bytes, 2 * state->saved_bytes);
        state->saved_b = crl_hold_buffer(ctx, bytes);
        state->saved_bytes = state->saved_b ? bytes : 0;
    }
    if (!state->saved_b) {
        return CARACAL_OUT_OF_MEMORY;
    }
    caracal_dense given = *b;
    *b = crl_host_columns(b->type, b->rows, b->cols, state->saved_b);
    if (!crl_runs_on_gpu(ctx)) {
        return crl_copy_each_column(ctx, b, &given, &given);
    }
    b->memory = CARACAL_MEMORY_DEVICE;
    if (given.cols > 1 && given.col_stride == 1) {
        b->row_stride = given.cols;
        b->col_stride = 1;
    }
    return crl_copy_dense(ctx, b, &given, 0);
}

static caracal_status crl_solve_members(caracal_batch *batch, int op, caracal_dense b,
                                        caracal_dense x) {
    crl_context *ctx = &batch->lead.context;
    int has_seats = batch->lead.factors.seats > 0;
    if (crl_is_asynchronous(ctx) && !has_seats) {
        return crl_fail(&ctx->message, CARACAL_UNSUPPORTED,
                        "each member has a solver of its own, so the call must block");
    }
    CRL_TRY(crl_declare_place(ctx, &b));
    CRL_TRY(crl_declare_place(ctx, &x));
    for (int i = 0; op != CARACAL_PLAIN && has_seats && i < batch->state.workers; i++) {
        crl_batch_worker *worker = crl_batch_worker_at(batch, i);
        CRL_TRY(crl_need_columns(&worker->context, &worker->factors));
    }
    int saves_b = b.values == x.values && has_seats && !crl_is_asynchronous(ctx);
    CRL_TRY(saves_b ? crl_save_b(batch, &b) : CARACAL_OK);
    crl_batch_task task = {op, &b, &x, 0};
    CRL_TRY(crl_begin_stage(&batch->state.progress, "solving", batch->state.members));
    CRL_TRY(crl_run_parts(batch, crl_solve_part, &task));
    if (crl_is_asynchronous(ctx)) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_find_failed_members(batch));
    return crl_run_lone_members(batch, &task);
}

static caracal_status crl_solve_batch(caracal_batch *batch, int op, const caracal_dense *B,
                                      const caracal_dense *X) {
    crl_context *ctx = &batch->lead.context;
    const crl_factors *f = &batch->lead.factors;
    if (!batch->state.has_factors) {
        return crl_fail(&ctx->message, CARACAL_OUT_OF_ORDER,
                        "there are no factors: caracal_batch_factor must come first");
    }
    CRL_TRY(crl_check_fork(ctx, &ctx->message));
    caracal_dense b = caracal_columns(f->type, 0, 0, NULL);
    caracal_dense x = b;
    int64_t rows = batch->state.members * f->symbolic->input.rows.n;
    CRL_TRY(crl_check_dense("b", B, &b, &ctx->message));
    CRL_TRY(crl_check_dense("x", X, &x, &ctx->message));
    CRL_TRY(crl_check_system(op, "the members have", rows, f->type, &b, &x, &ctx->message));
    if (rows == 0 || b.cols == 0) {
        return crl_record_empty_solve(batch);
    }
    return crl_solve_members(batch, op, b, x);
}

CARACAL_API caracal_status caracal_batch_solve(caracal_batch *batch, int op, const caracal_dense *B,
                                               const caracal_dense *X) {
    if (!batch) {
        return CARACAL_OUT_OF_MEMORY;
    }
    double start = crl_now_ms();
    crl_begin_batch_call(batch);
    caracal_status status = crl_solve_batch(batch, op, B, X);
    crl_log_batch_call(batch, "solve", status, start);
    return crl_end_batch_call(batch, status);
}
