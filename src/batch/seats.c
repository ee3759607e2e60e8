/* The workers, their plans, and as many seats as the memory has room for. */
#include "batch.h"

#include "../base/threads.h"

/* On the CPU a limit only bounds the seats, and makes no simulated device. */
static caracal_status crl_open_worker(crl_context *ctx, int backend) {
    caracal_options given = ctx->options;
    crl_message why_not;
    if (backend == CARACAL_BACKEND_CPU || !crl_find_cuda(&why_not)) {
        ctx->options.device_count = 0;
    }
    ctx->options.memory_limit = 0;
    caracal_status status = crl_open_context(ctx, backend);
    ctx->options = given;
    return status;
}

static caracal_status crl_open_other_worker(const crl_context *lead, crl_context *ctx) {
    ctx->options = lead->options;
    ctx->mem = lead->mem;
    ctx->setup.progress = &ctx->progress;
    ctx->setup.threads = 1;
    ctx->setup.hooks = lead->setup.hooks;
    return crl_open_worker(ctx, CARACAL_BACKEND_CPU);
}

/* On the CPU each thread takes whole members, unless most would then be idle. */
CRL_INTERNAL caracal_status crl_open_workers(caracal_batch *batch, int backend) {
    crl_context *ctx = &batch->lead.context;
    crl_batch_state *state = &batch->state;
    int threads = ctx->setup.threads;
    int workers = 2 * state->members > threads ? (int)CRL_MIN(state->members, threads) : 1;
    ctx->setup.threads = workers > 1 ? 1 : threads;
    caracal_status status = crl_open_worker(ctx, backend);
    ctx->setup.threads = threads;
    ctx->memory.limit = ctx->options.memory_limit;
    CRL_TRY(status);
    workers = crl_runs_on_gpu(ctx) ? 1 : workers;
    state->others = CRL_NEW_ZEROED(&ctx->mem, crl_batch_worker, workers - 1);
    if (!state->others) {
        return CARACAL_OUT_OF_MEMORY;
    }
    for (state->workers = 1; state->workers < workers; state->workers++) {
        CRL_TRY(crl_open_other_worker(ctx, &crl_batch_worker_at(batch, state->workers)->context));
    }
    return CARACAL_OK;
}

static void crl_unplan_worker(crl_batch_worker *worker) {
    crl_unplan_factors(&worker->context, &worker->factors);
    crl_clear_workspace(&worker->context.mem, &worker->work);
    worker->factors.seats = 0;
}

CRL_INTERNAL void crl_unplan_batch(caracal_batch *batch) {
    crl_batch_state *state = &batch->state;
    for (int i = 0; i < state->workers; i++) {
        crl_unplan_worker(crl_batch_worker_at(batch, i));
    }
    state->is_planned = 0;
    state->has_clear_seats = 0;
    state->copied_values = NULL;
    state->placed_records = NULL;
    state->saved_b = NULL;
    state->saved_bytes = 0;
}

CRL_INTERNAL void crl_close_workers(caracal_batch *batch) {
    crl_unplan_batch(batch);
    for (int i = CRL_MAX(batch->state.workers, 1) - 1; i >= 0; i--) {
        crl_batch_worker *worker = crl_batch_worker_at(batch, i);
        crl_close_context(&worker->context);
        crl_set_symbolic(&worker->context, &worker->factors, NULL);
        crl_scaling_free(&worker->context.mem, &worker->factors.scaling);
        memset(&worker->factors, 0, sizeof worker->factors);
    }
    crl_free(&batch->lead.context.mem, batch->state.others);
}

static int64_t crl_bytes_with_seats(crl_context *ctx, crl_factors *f, int32_t seats) {
    f->seats = seats;
    return crl_count_shard(ctx, f, f->plan.store_values);
}

/* Parts that take turns need room to stage their values, and leave a seat's worth to a lone member.
 * On the CPU they have the one seat that each worker has anyway. */
static int32_t crl_fitting_seats(crl_context *ctx, crl_factors *f, int64_t available) {
    int32_t members = f->seats;
    if (crl_bytes_with_seats(ctx, f, members) <= available) {
        return members;
    }
    int64_t first = crl_bytes_with_seats(ctx, f, 1);
    if (!crl_runs_on_gpu(ctx)) {
        return first <= available;
    }
    int64_t staged = f->symbolic->input.given_entries * (int64_t)crl_value_bytes(f->type);
    int64_t each = crl_bytes_with_seats(ctx, f, 2) - first + staged;
    int64_t seats = CRL_MIN((available - 2 * first) / each, members - 1);
    return (int32_t)CRL_MIN(CRL_MAX(seats, 0), (int64_t)CRL_MOST_MEMBERS_AT_ONCE);
}

/* A pool of the caller's, or the host, may have less to give than it seemed. */
static caracal_status crl_place_seats(crl_context *ctx, crl_factors *f) {
    int64_t available = crl_available_bytes(ctx);
    f->seats = crl_fitting_seats(ctx, f, available);
    ctx->memory.most_bytes = available;
    while (f->seats > 0) {
        caracal_status status = crl_place_shard(ctx, f, f->plan.store_values, &f->shard);
        if (status != CARACAL_OUT_OF_MEMORY || f->seats == 1) {
            return status;
        }
        crl_release_shard(ctx, &f->shard);
        f->seats =
            crl_runs_on_gpu(ctx) ? CRL_MIN(f->seats / 2, (int32_t)CRL_MOST_MEMBERS_AT_ONCE) : 1;
    }
    return CARACAL_OK;
}

static caracal_status crl_plan_lead(caracal_batch *batch, int type, int factor_type) {
    crl_context *ctx = &batch->lead.context;
    crl_factors *f = &batch->lead.factors;
    crl_target unused;
    f->seats = (int32_t)batch->state.members;
    CRL_TRY(crl_draft_plan(ctx, f, type, factor_type, &unused));
    CRL_TRY(crl_place_seats(ctx, f));
    crl_set_state(f, CRL_PLANNED);
    batch->lead.first_seat = f->shard.resident.values;
    return CARACAL_OK;
}

/* The worker's plan comes out the same as the lead's, so it can work in the lead's seats too. */
static caracal_status crl_plan_like_lead(const crl_factors *lead, crl_batch_worker *worker) {
    crl_context *ctx = &worker->context;
    crl_factors *f = &worker->factors;
    crl_set_symbolic(ctx, f, lead->symbolic);
    crl_scaling_free(&ctx->mem, &f->scaling);
    CRL_TRY(crl_copy_scaling(&ctx->mem, f->system.n, &lead->scaling, &f->scaling));
    f->seats = 1;
    CRL_TRY(crl_plan_factors(ctx, f, lead->type, lead->factor_type));
    worker->first_seat = f->shard.resident.values;
    return CARACAL_OK;
}

static void crl_plan_other_worker(void *context, int64_t index, int thread) {
    caracal_batch *batch = (caracal_batch *)context;
    crl_batch_worker *worker = &batch->state.others[index];
    (void)thread;
    worker->status = crl_plan_like_lead(&batch->lead.factors, worker);
}

static caracal_status crl_plan_workers(caracal_batch *batch, int type, int factor_type) {
    crl_batch_state *state = &batch->state;
    CRL_TRY(crl_plan_lead(batch, type, factor_type));
    int others = batch->lead.factors.seats > 0 ? state->workers - 1 : 0;
    crl_parallel_for(others, others, crl_plan_other_worker, batch);
    for (int i = 0; i < others; i++) {
        CRL_TRY(state->others[i].status);
    }
    return CARACAL_OK;
}

static caracal_status crl_place_records_and_copy(caracal_batch *batch) {
    crl_context *ctx = &batch->lead.context;
    const crl_factors *f = &batch->lead.factors;
    crl_batch_state *state = &batch->state;
    state->placed_records = state->records;
    if (crl_runs_on_gpu(ctx) && f->seats > 0) {
        crl_placer placer = {ctx, 0, 0, CARACAL_OK, NULL};
        state->placed_records = (crl_record *)crl_place_copy(&placer, state->records,
                                                             state->members, sizeof(crl_record));
        CRL_TRY(placer.status);
    }
    if (crl_seats_all(batch)) {
        return CARACAL_OK;
    }
    size_t bytes = (size_t)f->symbolic->input.given_entries * crl_value_bytes(f->type);
    state->copied_values = crl_hold_pinned_buffer(ctx, (size_t)state->members * bytes);
    return state->copied_values ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

static caracal_status crl_clear_seats_of_part(caracal_batch *batch, crl_batch_worker *worker,
                                              crl_batch_part part, const void *unused) {
    (void)batch;
    (void)part;
    (void)unused;
    crl_clear_seats(worker);
    return crl_finish_work(&worker->context, &worker->factors, NULL);
}

/* A GPU cannot leave this to the first factorization, which a caller may capture and never run.
 * The CPU does, so that each thread is the first to touch the seats that it works in. */
static caracal_status crl_clear_seats_on_gpu(caracal_batch *batch) {
    if (!crl_runs_on_gpu(&batch->lead.context) || !crl_seats_all(batch)) {
        return CARACAL_OK;
    }
    batch->state.has_clear_seats = 1;
    return crl_run_parts(batch, crl_clear_seats_of_part, NULL);
}

CRL_INTERNAL caracal_status crl_plan_batch(caracal_batch *batch, int type, int factor_type,
                                           int wants_seats) {
    crl_factors *f = &batch->lead.factors;
    crl_batch_state *state = &batch->state;
    crl_unplan_batch(batch);
    f->type = type;
    caracal_status status = wants_seats ? crl_plan_workers(batch, type, factor_type) : CARACAL_OK;
    status = status == CARACAL_OK ? crl_place_records_and_copy(batch) : status;
    status = status == CARACAL_OK ? crl_clear_seats_on_gpu(batch) : status;
    if (status != CARACAL_OK) {
        crl_unplan_batch(batch);
        return status;
    }
    state->is_planned = 1;
    state->plans++;
    state->has_been_hermitian |= crl_symmetry_for(f->scaling.symmetry, type) == CARACAL_HERMITIAN;
    state->most_kept_solvers = crl_most_kept_solvers(batch);
    return CARACAL_OK;
}
