/* The calls that tell of a batch and of its members. */
#include "batch.h"

/* The last call's status and message stay, unless this one fails. */
static caracal_status crl_end_reading(caracal_batch *batch, caracal_status status,
                                      const crl_message *last_message) {
    crl_context *ctx = &batch->lead.context;
    caracal_status last_status = ctx->status;
    crl_end_call(ctx, status);
    if (status == CARACAL_OK) {
        ctx->status = last_status;
        ctx->message = *last_message;
    }
    return status;
}

static caracal_status crl_begin_reading(caracal_batch *batch, const void *array) {
    crl_context *ctx = &batch->lead.context;
    crl_begin_call(ctx);
    if (!array && batch->state.members > 0) {
        return crl_fail(&ctx->message, CARACAL_INVALID_INPUT, "the array for the answers is NULL");
    }
    if (batch->state.whole_status != CARACAL_OK) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_check_fork(ctx, &ctx->message));
    return crl_need_records(batch);
}

CARACAL_API caracal_status caracal_batch_statuses(caracal_batch *batch, caracal_status *statuses) {
    if (!batch) {
        return CARACAL_OUT_OF_MEMORY;
    }
    const crl_batch_state *state = &batch->state;
    crl_message last_message = batch->lead.context.message;
    caracal_status status = crl_begin_reading(batch, statuses);
    for (int64_t member = 0; status == CARACAL_OK && member < state->members; member++) {
        statuses[member] = state->whole_status != CARACAL_OK
                               ? state->whole_status
                               : (caracal_status)state->records[member].status;
    }
    return crl_end_reading(batch, status, &last_message);
}

/* The counts of the inertia come first, in their order. */
enum {
    CRL_BACKWARD_ERRORS = CRL_INERTIA_COUNTS,
    CRL_REFINEMENT_STEPS,
    CRL_ARE_ALONE,
    CRL_MEMBER_RESULTS
};

static double crl_result_of_member(const crl_batch_state *state, int result, int64_t member) {
    int has_records = state->whole_status == CARACAL_OK;
    switch (result) {
    case CRL_BACKWARD_ERRORS:
        return has_records ? state->records[member].backward_error : NAN;
    case CRL_REFINEMENT_STEPS:
        return has_records ? state->records[member].steps : 0;
    case CRL_ARE_ALONE:
        return crl_lone_of_call(state, member) != NULL;
    default:
        return state->inertia[member * CRL_INERTIA_COUNTS + result];
    }
}

static caracal_status crl_fill_results(caracal_batch *batch, const char *name, double *results) {
    static const char *const names[CRL_MEMBER_RESULTS] = {
        "negative_eigenvalues", "positive_eigenvalues", "zero_eigenvalues",
        "backward_error",       "refinement_steps",     "is_alone"};
    crl_context *ctx = &batch->lead.context;
    int result = 0;
    while (name && result < CRL_MEMBER_RESULTS && strcmp(name, names[result]) != 0) {
        result++;
    }
    if (!name || result == CRL_MEMBER_RESULTS) {
        return crl_fail(&ctx->message, CARACAL_INVALID_INPUT,
                        "the members of a batch have no result \"%.100s\"", name ? name : "");
    }
    CRL_TRY(crl_begin_reading(batch, results));
    CRL_TRY(result < CRL_INERTIA_COUNTS ? crl_need_inertia(batch) : CARACAL_OK);
    for (int64_t member = 0; member < batch->state.members; member++) {
        results[member] = crl_result_of_member(&batch->state, result, member);
    }
    return CARACAL_OK;
}

CARACAL_API caracal_status caracal_batch_results(caracal_batch *batch, const char *name,
                                                 double *results) {
    if (!batch) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_message last_message = batch->lead.context.message;
    return crl_end_reading(batch, crl_fill_results(batch, name, results), &last_message);
}

CARACAL_API const char *caracal_batch_message(const caracal_batch *batch) {
    return batch ? batch->lead.context.message.text : "out of host memory";
}

CARACAL_API const char *caracal_batch_member_message(const caracal_batch *batch, int64_t member) {
    if (!batch || member < 0 || member >= batch->state.members) {
        return NULL;
    }
    return batch->state.whole_status != CARACAL_OK ? batch->state.whole_message.text
                                                   : crl_words_for_member(&batch->state, member);
}

CARACAL_API double caracal_batch_get(const caracal_batch *batch, const char *name) {
    if (!batch || !name) {
        return NAN;
    }
    const crl_batch_state *state = &batch->state;
    const crl_context *ctx = &batch->lead.context;
    const crl_factors *f = &batch->lead.factors;
    int is_symmetric = f->scaling.symmetry != CARACAL_GENERAL;
    int64_t parts = state->is_planned ? CRL_CEIL_DIV(state->members, CRL_MAX(f->seats, 1)) : 1;
    const struct {
        const char *name;
        double value;
    } results[] = {{"members", (double)state->members},
                   {"failed_members", (double)state->failed_members},
                   {"lone_members", (double)state->lone_members},
                   {"failed_index", (double)ctx->message.index},
                   {"parts", (double)parts},
                   {"plans", (double)state->plans},
                   {"on_gpu", (double)crl_runs_on_gpu(ctx)},
                   {"is_symmetric", (double)is_symmetric},
                   {"lu_entries", (double)crl_factor_entries(f)},
                   {"lu_flops", crl_factor_flops(f)},
                   {"launches", (double)f->plan.launches},
                   {"peak_device_bytes", (double)ctx->memory.peak_bytes}};
    for (int i = 0; i < CRL_COUNT_OF(results); i++) {
        if (strcmp(name, results[i].name) == 0) {
            return results[i].value;
        }
    }
    return NAN;
}
