/* Members that the shared plan has failed. Each gets a new solver, with its whole ladder, and takes
 * its status. So it fares as it would outside a batch, whatever the other members are. */
#include "batch.h"

#include "../base/threads.h"

/* One thread factors such a member in about the time that a GPU takes to make a solver. */
static int crl_has_small_members(const caracal_batch *batch) {
    const crl_analysis *analysis = &batch->lead.factors.symbolic->analysis;
    return analysis->lu_flops <= 2e8 && analysis->lu_entries <= 2000000;
}

CRL_INTERNAL int64_t crl_most_kept_solvers(const caracal_batch *batch) {
    const crl_context *ctx = &batch->lead.context;
    const crl_factors *f = &batch->lead.factors;
    const int64_t on_host = (int64_t)1 << 30;
    const int64_t least_a_solver = 1 << 18;
    if (f->seats == 0) {
        return 0;
    }
    int is_on_host = !crl_runs_on_gpu(ctx) || crl_has_small_members(batch);
    int64_t room = is_on_host ? on_host : (ctx->memory.most_bytes - ctx->memory.held_bytes) / 2;
    return room / (2 * f->shard.resident.seat_bytes + least_a_solver);
}

CRL_INTERNAL caracal_solver *crl_new_lone_solver(const caracal_batch *batch) {
    const crl_context *ctx = &batch->lead.context;
    const crl_factors *f = &batch->lead.factors;
    int is_small = crl_has_small_members(batch);
    int is_on_gpu = crl_runs_on_gpu(ctx) && !is_small;
    caracal_options options = ctx->options;
    options.backend = is_on_gpu ? CARACAL_BACKEND_GPU : CARACAL_BACKEND_CPU;
    options.threads = is_small ? 1 : ctx->setup.threads;
    options.asynchronous = CARACAL_OFF;
    options.device_count = is_on_gpu ? options.device_count : 0;
    options.memory_limit = 0;
    if (is_on_gpu && ctx->memory.limit > 0) {
        options.memory_limit = CRL_MAX(ctx->memory.limit - ctx->memory.held_bytes, 1);
    }
    options.trace = NULL;
    options.monitor = caracal_defaults().monitor;
    return crl_new_solver_for(f->symbolic, &options);
}

/* The members' messages from the last call stay. */
static void crl_forget_lone_solvers(crl_batch_state *state) {
    for (int64_t member = 0; state->lone && member < state->members; member++) {
        crl_lone *lone = state->lone[member];
        if (lone) {
            caracal_destroy(lone->solver);
            lone->solver = NULL;
            lone->factor_status = CARACAL_OK;
        }
    }
    state->kept_solvers = 0;
}

CRL_INTERNAL void crl_forget_lone_members(caracal_batch *batch) {
    crl_batch_state *state = &batch->state;
    const crl_memory *mem = &batch->lead.context.mem;
    crl_forget_lone_solvers(state);
    for (int64_t member = 0; state->lone && member < state->members; member++) {
        crl_free(mem, state->lone[member]);
    }
    crl_free(mem, (void *)state->lone);
    state->lone = NULL;
}

/* One member's part of a task. Its arrays are on the host, so that any thread can work on them. */
typedef struct crl_lone_job {
    caracal_batch *batch;
    const crl_batch_task *task;
    int64_t member;
    crl_lone *lone;
    int needs_factors;
    caracal_dense values; /* to factor: in the batch's copy if it has one, or else to be freed */
    caracal_dense b;
    caracal_dense x;
} crl_lone_job;

static caracal_status crl_fetch_values(caracal_batch *batch, crl_lone_job *job) {
    crl_batch_part alone = crl_only_member(job->member);
    if (!crl_seats_all(batch)) {
        job->values = crl_copied_values_of(batch, alone);
        return CARACAL_OK;
    }
    crl_take_seats(batch, &batch->lead, alone);
    return crl_read_values(&batch->lead.context, &batch->lead.factors, &job->values);
}

static caracal_status crl_fetch_loads(caracal_batch *batch, crl_lone_job *job) {
    crl_context *ctx = &batch->lead.context;
    int32_t n = batch->lead.factors.system.n;
    caracal_dense given = crl_rows_of_part(job->task->b, n, crl_only_member(job->member));
    void *room = crl_alloc(&ctx->mem, 2 * given.cols, crl_column_bytes(&given));
    if (!room) {
        return CARACAL_OUT_OF_MEMORY;
    }
    job->b = crl_host_columns(given.type, n, given.cols, room);
    job->x = crl_some_columns(&job->b, given.cols, given.cols);
    return crl_copy_each_column(ctx, &job->b, &given, &given);
}

static caracal_status crl_prepare_lone_job(caracal_batch *batch, crl_lone_job *job) {
    crl_batch_state *state = &batch->state;
    const crl_memory *mem = &batch->lead.context.mem;
    state->lone = state->lone ? state->lone : CRL_NEW_ZEROED(mem, crl_lone *, state->members);
    if (state->lone && !state->lone[job->member]) {
        state->lone[job->member] = CRL_NEW_ZEROED(mem, crl_lone, 1);
    }
    crl_lone *lone = state->lone ? state->lone[job->member] : NULL;
    if (!lone) {
        return CARACAL_OUT_OF_MEMORY;
    }
    job->lone = lone;
    /* Memory may have come free since. A singular matrix has no factors, but an inertia. */
    int may_factor = lone->factor_status >= 0 || lone->factor_status == CARACAL_OUT_OF_MEMORY;
    job->needs_factors = !lone->solver && (may_factor || job->task->counts_signs);
    if (job->needs_factors) {
        lone->solver = crl_new_lone_solver(batch);
        state->kept_solvers += lone->solver != NULL;
        CRL_TRY(lone->solver ? crl_fetch_values(batch, job) : CARACAL_OUT_OF_MEMORY);
    }
    return job->task->b ? crl_fetch_loads(batch, job) : CARACAL_OK;
}

static void crl_count_lone_signs(const crl_lone_job *job) {
    static const char *const names[CRL_INERTIA_COUNTS] = {
        "negative_eigenvalues", "positive_eigenvalues", "zero_eigenvalues"};
    int32_t *counts = job->batch->state.inertia + job->member * CRL_INERTIA_COUNTS;
    for (int i = 0; i < CRL_INERTIA_COUNTS; i++) {
        counts[i] = (int32_t)caracal_get_int(job->lone->solver, names[i]);
    }
}

static void crl_fill_with_nan(const caracal_dense *packed) {
    for (int64_t i = 0; i < packed->rows * packed->cols; i++) {
        crl_number_put(packed->type, packed->values, i, crl_number_of(NAN, NAN));
    }
}

static void crl_run_lone_job(void *jobs, int64_t index, int thread) {
    const crl_lone_job *job = (const crl_lone_job *)jobs + index;
    const crl_batch_task *task = job->task;
    crl_lone *lone = job->lone;
    (void)thread;
    if (job->needs_factors) {
        lone->factor_status = caracal_factor_view(lone->solver, &job->values);
    }
    if (task->counts_signs) {
        crl_count_lone_signs(job);
        return;
    }
    crl_record *record = &job->batch->state.records[job->member];
    caracal_status status = lone->factor_status;
    record->backward_error = NAN;
    record->steps = 0;
    if (task->b && status >= CARACAL_OK) {
        status = caracal_solve_view(lone->solver, task->op, &job->b, &job->x);
        record->backward_error = caracal_get_real(lone->solver, "backward_error");
        record->steps = (int32_t)caracal_get_int(lone->solver, "refinement_steps");
    }
    if (task->b && status < CARACAL_OK) {
        crl_fill_with_nan(&job->x);
    }
    record->status = (int8_t)status;
    lone->call = job->batch->state.call;
    if (lone->solver) {
        lone->message = crl_context_of_solver(lone->solver)->message;
    }
}

static caracal_status crl_deliver_x(caracal_batch *batch, const crl_lone_job *job) {
    caracal_dense x = crl_rows_of_part(job->task->x, job->x.rows, crl_only_member(job->member));
    return crl_copy_each_column(&batch->lead.context, &x, &job->x, &x);
}

static void crl_end_lone_job(caracal_batch *batch, const crl_lone_job *job) {
    crl_batch_state *state = &batch->state;
    const crl_memory *mem = &batch->lead.context.mem;
    crl_lone *lone = job->lone;
    crl_free(mem, crl_seats_all(batch) ? job->values.values : NULL);
    crl_free(mem, job->b.values);
    if (lone && lone->solver &&
        (!crl_has_factors(crl_factors_of_solver(lone->solver)) ||
         (job->needs_factors && state->kept_solvers > state->most_kept_solvers))) {
        caracal_destroy(lone->solver);
        lone->solver = NULL;
        state->kept_solvers--;
    }
}

/* Only the solvers' own calls run side by side. The rest uses the lead's context. */
static caracal_status crl_run_lone_jobs(caracal_batch *batch, crl_lone_job *jobs, int count,
                                        int proposes_model) {
    caracal_status status = CARACAL_OK;
    for (int i = 0; i < count && status == CARACAL_OK; i++) {
        status = crl_prepare_lone_job(batch, &jobs[i]);
    }
    if (status == CARACAL_OK) {
        crl_parallel_for(batch->lead.context.setup.threads, count, crl_run_lone_job, jobs);
    }
    for (int i = 0; i < count; i++) {
        if (status == CARACAL_OK && jobs[i].task->b) {
            status = crl_deliver_x(batch, &jobs[i]);
        }
        if (status == CARACAL_OK && proposes_model && jobs[i].lone->solver) {
            crl_propose_model(batch, jobs[i].lone->solver);
        }
        crl_end_lone_job(batch, &jobs[i]);
    }
    return status;
}

static int crl_needs_own_solver(const crl_batch_state *state, const crl_batch_task *task,
                                int64_t member) {
    return task->counts_signs ? state->inertia[member * CRL_INERTIA_COUNTS] < 0
                              : state->records[member].status != CARACAL_OK;
}

/* Small members go side by side. Their number is fixed, so that threads change no result. */
enum { CRL_LONE_JOBS_AT_ONCE = 64 };

CRL_INTERNAL caracal_status crl_run_lone_members(caracal_batch *batch, const crl_batch_task *task) {
    crl_batch_state *state = &batch->state;
    if (state->failed_members == 0 && !task->counts_signs) {
        return CARACAL_OK;
    }
    if (state->may_be_in_graph) { /* a graph may have factored other values since */
        crl_forget_lone_solvers(state);
    }
    int proposes_model = task->b && crl_may_gain_by_model(batch);
    int at_once = crl_has_small_members(batch) ? (int)CRL_LONE_JOBS_AT_ONCE : 1;
    crl_lone_job jobs[CRL_LONE_JOBS_AT_ONCE];
    CRL_TRY(crl_begin_stage(&state->progress, "lone members", state->failed_members));
    for (int64_t member = 0; member < state->members;) {
        int count = 0;
        for (; member < state->members && count < at_once; member++) {
            if (crl_needs_own_solver(state, task, member)) {
                crl_lone_job *job = &jobs[count++];
                memset(job, 0, sizeof *job);
                job->batch = batch;
                job->task = task;
                job->member = member;
            }
        }
        CRL_TRY(crl_run_lone_jobs(batch, jobs, count, proposes_model));
        state->lone_members += task->counts_signs ? 0 : count;
        CRL_TRY(crl_advance_stage(&state->progress, count, 0));
    }
    return CARACAL_OK;
}
