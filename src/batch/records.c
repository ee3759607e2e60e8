/* What has become of each member. The executor keeps the records, and the host reads them when a
 * member has failed, or when the caller asks. */
#include "batch.h"

#include "../base/threads.h"

CRL_INTERNAL void crl_record_part(const caracal_batch *batch, crl_batch_worker *worker,
                                  crl_batch_part part) {
    const crl_context *ctx = &worker->context;
    crl_auxiliary job =
        crl_auxiliary_of(crl_is_asynchronous(ctx) ? CRL_AUX_RECORD_PENDING : CRL_AUX_RECORD);
    job.target = batch->state.placed_records + part.first;
    crl_run_auxiliary(ctx, &job);
}

/* Gives every member that status, in the host's records alone. */
static void crl_set_records(crl_batch_state *state, caracal_status status) {
    for (int64_t member = 0; member < state->members; member++) {
        state->records[member].status = (int8_t)status;
        state->records[member].backward_error = NAN;
        state->records[member].steps = 0;
    }
    state->are_records_read = 1;
}

CRL_INTERNAL caracal_status crl_record_empty_solve(caracal_batch *batch) {
    crl_set_records(&batch->state, CARACAL_OK);
    return CARACAL_OK;
}

static void crl_count_failed_members(crl_batch_state *state) {
    state->failed_members = 0;
    for (int64_t member = 0; member < state->members; member++) {
        state->failed_members += state->records[member].status != CARACAL_OK;
    }
}

static int crl_places_records_apart(const crl_batch_state *state) {
    return state->placed_records && state->placed_records != state->records;
}

CRL_INTERNAL caracal_status crl_need_records(caracal_batch *batch) {
    crl_batch_state *state = &batch->state;
    if (state->are_records_read) {
        return CARACAL_OK;
    }
    if (crl_places_records_apart(state)) {
        CRL_TRY(crl_memcpy(&batch->lead.context, state->records, state->placed_records,
                           (size_t)state->members * sizeof(crl_record)));
    }
    state->are_records_read = 1;
    crl_count_failed_members(state);
    return CARACAL_OK;
}

/* If the GPU cannot be read, whatever uses it next says so. */
CRL_INTERNAL void crl_save_pending_records(caracal_batch *batch) {
    if (batch->state.may_be_in_graph) {
        batch->state.are_records_read = 0;
        (void)crl_need_records(batch);
        batch->state.are_records_read = 0;
        batch->state.failed_members = 0;
    }
}

CRL_INTERNAL caracal_status crl_find_failed_members(caracal_batch *batch) {
    crl_batch_state *state = &batch->state;
    if (batch->lead.factors.seats == 0) {
        crl_set_records(state, CARACAL_INACCURATE);
        state->failed_members = state->members;
        return CARACAL_OK;
    }
    int has_failed = 0;
    for (int i = 0; i < state->workers; i++) {
        has_failed |= crl_batch_worker_at(batch, i)->has_failed_members;
    }
    state->are_records_read = 0;
    state->failed_members = 0;
    return has_failed ? crl_need_records(batch) : CARACAL_OK;
}

/* ---- Words ---- */

CRL_INTERNAL const crl_lone *crl_lone_of_call(const crl_batch_state *state, int64_t member) {
    const crl_lone *lone = state->lone ? state->lone[member] : NULL;
    return lone && lone->call == state->call ? lone : NULL;
}

CRL_INTERNAL const char *crl_words_for_member(const crl_batch_state *state, int64_t member) {
    const crl_lone *lone = crl_lone_of_call(state, member);
    if (lone) {
        return lone->message.text;
    }
    switch (state->failed_members > 0 ? state->records[member].status : (int)CARACAL_OK) {
    case CARACAL_OK:
        return "ok";
    case CARACAL_NOT_FINITE:
        return "its values or a right-hand side are not finite";
    case CARACAL_NOT_DEFINITE:
        return "it is not positive definite";
    case CARACAL_INVALID_INPUT:
        return "the shared factorization is symmetric, but its values are not";
    case CARACAL_INACCURATE:
        return "the shared pivots do not serve it, or x is in doubt; a blocking call can settle "
               "that";
    default:
        return "it is singular or nearly so, and x is too large to trust";
    }
}

/* Puts the first of the worst members into the message, and returns its status. */
static caracal_status crl_name_worst_member(caracal_batch *batch) {
    crl_batch_state *state = &batch->state;
    crl_message *message = &batch->lead.context.message;
    crl_count_failed_members(state);
    int64_t worst = 0;
    for (int64_t member = 1; member < state->members; member++) {
        if (crl_is_worse(state->records[member].status, state->records[worst].status)) {
            worst = member;
        }
    }
    if (state->failed_members == 0) {
        return CARACAL_OK;
    }
    const crl_lone *lone = crl_lone_of_call(state, worst);
    message->index = lone ? lone->message.index : -1;
    return crl_fail(message, (caracal_status)state->records[worst].status,
                    "%lld of %lld members %s not ok. Member %lld: %s",
                    (long long)state->failed_members, (long long)state->members,
                    state->failed_members == 1 ? "is" : "are",
                    (long long)worst + batch->lead.factors.symbolic->input.base,
                    crl_words_for_member(state, worst));
}

/* ---- Calls ---- */

CRL_INTERNAL void crl_begin_batch_call(caracal_batch *batch) {
    crl_batch_state *state = &batch->state;
    crl_begin_call(&batch->lead.context);
    state->call++;
    memset(&state->progress, 0, sizeof state->progress);
    if (!crl_is_asynchronous(&batch->lead.context)) {
        state->progress.monitor = batch->lead.context.options.monitor;
    }
    state->are_records_read = 0;
    state->failed_members = 0;
    state->lone_members = 0;
    state->may_be_in_graph |= crl_is_asynchronous(&batch->lead.context);
    if (state->may_be_in_graph) { /* a graph may have factored other values since */
        crl_forget_inertia(batch);
    }
}

CRL_INTERNAL void crl_log_batch_call(const caracal_batch *batch, const char *phase,
                                     caracal_status status, double start_ms) {
    const crl_context *ctx = &batch->lead.context;
    if (!crl_is_asynchronous(ctx)) {
        crl_log(ctx, status, "%s: %.2f ms, %lld members, %lld of them alone", phase,
                crl_now_ms() - start_ms, (long long)batch->state.members,
                (long long)batch->state.lone_members);
    }
}

static caracal_status crl_tell_of_members(caracal_batch *batch, caracal_status status) {
    crl_batch_state *state = &batch->state;
    memset(&state->progress, 0, sizeof state->progress);
    state->whole_status = status;
    if (status != CARACAL_OK) {
        state->failed_members = state->members;
    } else if (state->failed_members > 0) {
        status = crl_name_worst_member(batch);
    }
    status = crl_end_call(&batch->lead.context, status);
    if (state->whole_status != CARACAL_OK) {
        state->whole_message = batch->lead.context.message;
    }
    return status;
}

CRL_INTERNAL caracal_status crl_end_batch_call(caracal_batch *batch, caracal_status status) {
    const crl_context *ctx = &batch->lead.context;
    status = crl_tell_of_members(batch, status);
    if (crl_is_asynchronous(ctx) && status != CARACAL_OK && batch->refused_status == CARACAL_OK) {
        batch->refused_status = status;
        batch->refused_message = ctx->message;
    }
    return status;
}

/* Makes each member's first failure its status, and clears it for the next wait. */
static caracal_status crl_collect_members(caracal_batch *batch) {
    crl_context *ctx = &batch->lead.context;
    crl_batch_state *state = &batch->state;
    if (!state->records) { /* no analysis has got as far as making them */
        return state->members > 0 ? CARACAL_OUT_OF_MEMORY : CARACAL_OK;
    }
    CRL_TRY(crl_check_fork(ctx, &ctx->message));
    CRL_TRY(crl_need_records(batch));
    int had_failed = 0;
    for (int64_t member = 0; member < state->members; member++) {
        crl_record *record = &state->records[member];
        had_failed |= record->pending_status != CARACAL_OK;
        record->status = record->pending_status;
        record->pending_status = CARACAL_OK;
    }
    crl_count_failed_members(state);
    if (had_failed && crl_places_records_apart(state)) {
        return crl_memcpy(ctx, state->placed_records, state->records,
                          (size_t)state->members * sizeof(crl_record));
    }
    return CARACAL_OK;
}

CRL_INTERNAL void crl_defer_pending_failure(caracal_batch *batch) {
    if (!batch->state.may_be_in_graph || batch->refused_status != CARACAL_OK) {
        return;
    }
    crl_begin_batch_call(batch);
    if (crl_collect_members(batch) == CARACAL_OK && batch->state.failed_members > 0) {
        batch->refused_status = crl_name_worst_member(batch);
        batch->refused_message = batch->lead.context.message;
    }
}

CARACAL_API caracal_status caracal_batch_wait(caracal_batch *batch) {
    if (!batch) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_begin_batch_call(batch);
    caracal_status status = crl_collect_members(batch);
    if (status == CARACAL_OK && batch->refused_status != CARACAL_OK) {
        status = batch->refused_status;
        batch->lead.context.message = batch->refused_message;
    }
    batch->refused_status = CARACAL_OK;
    return crl_tell_of_members(batch, status);
}
