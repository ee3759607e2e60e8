/* The analysis that the members share. It is that of one set of values, the model: the caller's, or
 * a member's where those are lacking or serve too few. */
#include "batch.h"

CRL_INTERNAL void crl_forget_next_model(caracal_batch *batch) {
    crl_model *next = &batch->state.next_model;
    crl_drop_symbolic(next->symbolic);
    crl_scaling_free(&batch->lead.context.mem, &next->scaling);
    next->symbolic = NULL;
}

/* The lead's factors take the next model over, and are left without a plan. */
static void crl_install_next_model(caracal_batch *batch) {
    crl_context *ctx = &batch->lead.context;
    crl_factors *f = &batch->lead.factors;
    crl_model *next = &batch->state.next_model;
    crl_save_pending_records(batch);
    crl_unplan_batch(batch);
    crl_set_symbolic(ctx, f, next->symbolic);
    crl_scaling former = f->scaling;
    f->scaling = next->scaling;
    next->scaling = former;
    crl_forget_next_model(batch);
}

CRL_INTERNAL caracal_status crl_adopt_next_model(caracal_batch *batch) {
    if (!batch->state.next_model.symbolic) {
        return CARACAL_OK;
    }
    crl_install_next_model(batch);
    return crl_plan_batch(batch, batch->lead.factors.type, batch->state.next_model.factor_type, 1);
}

/* A new plan moves the memory that a caller's graph would use. So once there may be such a graph,
 * the option "ladder" must allow new plans. */
static int crl_may_change_model(const caracal_batch *batch) {
    return batch->lead.factors.seats > 0 &&
           (!batch->state.may_be_in_graph ||
            crl_ladder_reaches(&batch->lead.context, CARACAL_LADDER_REPLAN));
}

/* Whether the member has failed in a way that another model could mend. */
static int crl_is_unserved(const crl_batch_state *state, int64_t member) {
    caracal_status status = (caracal_status)state->records[member].status;
    return status != CARACAL_OK && status != CARACAL_NOT_FINITE;
}

CRL_INTERNAL int crl_may_gain_by_model(const caracal_batch *batch) {
    const crl_batch_state *state = &batch->state;
    int64_t unserved = 0;
    for (int64_t member = 0; state->failed_members > 0 && member < state->members; member++) {
        unserved += crl_is_unserved(state, member);
    }
    return 4 * unserved > 3 * state->members && crl_may_change_model(batch);
}

/* What has been done for singular values, or by iterating, is of no use to the other members. */
static int crl_is_fit_for_model(caracal_solver *solver) {
    const crl_factors *own = crl_factors_of_solver(solver);
    int has_lost_symmetry = own->symbolic->factorization >= CARACAL_FACTORIZATION_LDL &&
                            own->scaling.symmetry == CARACAL_GENERAL;
    return crl_context_of_solver(solver)->status == CARACAL_OK && own->state == CRL_REVIEWED &&
           !own->reviewed.are_pivots_poor && !own->found.looks_singular && own->found.shift == 0 &&
           !has_lost_symmetry;
}

CRL_INTERNAL void crl_propose_model(caracal_batch *batch, caracal_solver *solver) {
    const crl_factors *f = &batch->lead.factors;
    const crl_factors *own = crl_factors_of_solver(solver);
    crl_model *next = &batch->state.next_model;
    if (next->symbolic || !crl_is_fit_for_model(solver)) {
        return;
    }
    size_t scale_bytes = (size_t)f->system.n * sizeof(double);
    int is_same = own->symbolic == f->symbolic && own->factor_type == f->factor_type &&
                  own->scaling.symmetry == f->scaling.symmetry &&
                  memcmp(own->scaling.col_scale, f->scaling.col_scale, scale_bytes) == 0;
    if (!is_same && crl_copy_scaling(&batch->lead.context.mem, f->system.n, &own->scaling,
                                     &next->scaling) == CARACAL_OK) {
        next->symbolic = crl_share_symbolic(own->symbolic);
        next->factor_type = own->factor_type;
    }
}

/* Has a new solver factor one set of values, and proposes the analysis that it ends with. */
static caracal_status crl_propose_values(caracal_batch *batch, const caracal_dense *values) {
    caracal_solver *solver = crl_new_lone_solver(batch);
    if (!solver) {
        return CARACAL_OUT_OF_MEMORY;
    }
    caracal_factor_view(solver, values);
    crl_propose_model(batch, solver);
    caracal_destroy(solver);
    return CARACAL_OK;
}

/* At most this many of the members that the plan has failed are tried as the model. */
enum { CRL_MOST_MODEL_TRIALS = 4 };

CRL_INTERNAL caracal_status crl_seek_better_model(caracal_batch *batch,
                                                  const caracal_dense *values) {
    const crl_batch_state *state = &batch->state;
    int32_t entries = batch->lead.factors.symbolic->input.given_entries;
    int trials = 0;
    for (int64_t member = 0;
         member < state->members && trials < CRL_MOST_MODEL_TRIALS && !state->next_model.symbolic;
         member++) {
        if (crl_is_unserved(state, member)) {
            caracal_dense own = crl_rows_of_part(values, entries, crl_only_member(member));
            CRL_TRY(crl_propose_values(batch, &own));
            trials++;
        }
    }
    return CARACAL_OK;
}

/* Factors the values in the first seat. Any buffer that stages them is released again, since the
 * members' values may lie where the executor can read them. */
static caracal_status crl_try_model(caracal_batch *batch, const caracal_dense *values,
                                    crl_outcome *outcome) {
    crl_batch_worker *lead = &batch->lead;
    int buffers = lead->context.memory.buffers;
    crl_take_seats(batch, lead, crl_only_member(0));
    caracal_status status = crl_factor_in_seats(lead, values, 1);
    caracal_status read = crl_read_outcome(&lead->context, &lead->factors, outcome);
    crl_release_buffers(&lead->context, buffers);
    lead->factors.staged_values = NULL;
    CRL_TRY(status == CARACAL_OK ? read : status);
    return crl_tell_progress(&lead->context.progress, "factoring", 1);
}

/* A solver searches for pivots where the planned ones fail the model itself. */
static caracal_status crl_mend_model(caracal_batch *batch, const caracal_dense *values) {
    crl_outcome outcome;
    CRL_TRY(crl_try_model(batch, values, &outcome));
    if (outcome.last.status != CARACAL_INACCURATE) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_propose_values(batch, values));
    return crl_adopt_next_model(batch);
}

CRL_INTERNAL caracal_status crl_model_on(caracal_batch *batch, const caracal_dense *values) {
    crl_context *ctx = &batch->lead.context;
    crl_factors *f = &batch->lead.factors;
    crl_model *next = &batch->state.next_model;
    int matching = f->symbolic->matching;
    if (matching == CARACAL_AUTO && crl_ladder_reaches(ctx, CARACAL_LADDER_REPLAN)) {
        matching = CRL_MATCHING_ON_DEMAND;
    }
    crl_forget_next_model(batch);
    caracal_status status = crl_choose_factorization(ctx, f->symbolic, values, matching,
                                                     &next->scaling, &next->symbolic);
    if (status != CARACAL_OK) {
        crl_forget_next_model(batch);
        return status;
    }
    crl_install_next_model(batch);
    f->awaits_values = !values->values;
    if (f->awaits_values) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_plan_batch(batch, values->type, values->type, 1));
    return f->seats > 0 ? crl_mend_model(batch, values) : CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_need_model(caracal_batch *batch, const caracal_dense *values) {
    crl_context *ctx = &batch->lead.context;
    crl_factors *f = &batch->lead.factors;
    if (batch->state.is_planned && !f->awaits_values && f->type == values->type) {
        int adopts = !crl_is_asynchronous(ctx) && crl_may_change_model(batch);
        return adopts ? crl_adopt_next_model(batch) : CARACAL_OK;
    }
    for (int64_t member = 0; member < batch->state.members; member++) {
        caracal_dense own =
            crl_rows_of_part(values, f->symbolic->input.given_entries, crl_only_member(member));
        caracal_status status = crl_model_on(batch, &own);
        if (status != CARACAL_NOT_FINITE && status != CARACAL_INVALID_INPUT) {
            return status;
        }
    }
    /* Each member's own solver will say what is wrong with it. */
    f->awaits_values = 1;
    crl_save_pending_records(batch);
    return crl_plan_batch(batch, values->type, values->type, 0);
}
