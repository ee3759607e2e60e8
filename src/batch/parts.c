/* Taking the members through the executors: many at once on a GPU, and one a thread on the CPU. */
#include "batch.h"

#include "../base/threads.h"

CRL_INTERNAL void crl_take_seats(const caracal_batch *batch, crl_batch_worker *worker,
                                 crl_batch_part part) {
    crl_resident *resident = &worker->factors.shard.resident;
    resident->members = part.count;
    resident->values =
        crl_seats_all(batch)
            ? crl_values_further_on(batch->lead.first_seat, part.first * resident->seat_bytes)
            : worker->first_seat;
}

typedef struct crl_part_loop {
    caracal_batch *batch;
    crl_part_job job;
    const void *data;
    int32_t at_once;
    int64_t members_a_turn;
} crl_part_loop;

static void crl_run_turn(void *context, int64_t turn, int thread) {
    const crl_part_loop *loop = (const crl_part_loop *)context;
    crl_batch_worker *worker = crl_batch_worker_at(loop->batch, thread);
    int64_t first = turn * loop->members_a_turn;
    int64_t end = CRL_MIN(first + loop->members_a_turn, loop->batch->state.members);
    for (; first < end && worker->status == CARACAL_OK; first += loop->at_once) {
        crl_batch_part part = {first, (int32_t)CRL_MIN(end - first, loop->at_once)};
        crl_take_seats(loop->batch, worker, part);
        worker->status = loop->job(loop->batch, worker, part, loop->data);
        if (worker->status == CARACAL_OK) {
            worker->status = crl_advance_stage(&loop->batch->state.progress, part.count, thread);
        }
    }
}

/* A thread takes its members in about this many turns, so that all threads end together. */
enum { CRL_TURNS_A_WORKER = 16 };

CRL_INTERNAL caracal_status crl_run_parts(caracal_batch *batch, crl_part_job job,
                                          const void *data) {
    crl_context *ctx = &batch->lead.context;
    const crl_batch_state *state = &batch->state;
    if (batch->lead.factors.seats == 0) {
        return CARACAL_OK;
    }
    for (int i = 0; i < state->workers; i++) {
        crl_batch_worker *worker = crl_batch_worker_at(batch, i);
        worker->context.options = ctx->options;
        worker->status = CARACAL_OK;
        worker->has_failed_members = 0;
    }
    int64_t turns = state->workers > 1 ? CRL_TURNS_A_WORKER * (int64_t)state->workers : 1;
    crl_part_loop loop = {batch, job, data, crl_members_at_once(ctx, &batch->lead.factors),
                          CRL_CEIL_DIV(state->members, turns)};
    crl_parallel_for(state->workers, CRL_CEIL_DIV(state->members, loop.members_a_turn),
                     crl_run_turn, &loop);
    for (int i = 0; i < state->workers; i++) {
        const crl_batch_worker *worker = crl_batch_worker_at(batch, i);
        if (worker->status != CARACAL_OK) {
            ctx->message = worker->context.message;
            return worker->status;
        }
    }
    return CARACAL_OK;
}

CRL_INTERNAL void crl_clear_seats(crl_batch_worker *worker) {
    crl_auxiliary clear = crl_auxiliary_of(CRL_AUX_CLEAR_SEAT);
    clear.terms = worker->factors.shard.first_report;
    crl_run_auxiliary(&worker->context, &clear);
}

CRL_INTERNAL caracal_status crl_factor_in_seats(crl_batch_worker *worker,
                                                const caracal_dense *values, int clears_seats) {
    if (clears_seats) {
        crl_clear_seats(worker);
    }
    CRL_TRY(crl_stage_values(&worker->context, &worker->factors, values));
    crl_run_factor(&worker->context, &worker->factors, NULL, HUGE_VAL);
    return CARACAL_OK;
}

CRL_INTERNAL caracal_dense crl_copied_values_of(const caracal_batch *batch, crl_batch_part part) {
    const crl_factors *f = &batch->lead.factors;
    caracal_dense all = crl_host_columns(f->type, 0, 1, batch->state.copied_values);
    return crl_rows_of_part(&all, f->symbolic->input.given_entries, part);
}

CRL_INTERNAL caracal_status crl_need_factors_of(const caracal_batch *batch,
                                                crl_batch_worker *worker, crl_batch_part part) {
    if (crl_seats_all(batch)) {
        return CARACAL_OK;
    }
    caracal_dense values = crl_copied_values_of(batch, part);
    return crl_factor_in_seats(worker, &values, 1);
}
