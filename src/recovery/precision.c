/* Mixed precision (Buttari et al., 2008): factors in single precision for a matrix in double, whose
 * solutions are refined in double.
 *
 * Single factors get refinement alone. Where that does not serve, double ones take their place,
 * and the rest of the ladder is theirs. A change of precision is a new plan and new memory, so the
 * solver then keeps to double rather than go back and forth. */
#include "recovery.h"

CRL_INTERNAL int crl_wants_mixed(const crl_recovery *r, int type) {
    return r->ctx->options.precision == CARACAL_PRECISION_MIXED && !r->keeps_double &&
           !crl_is_single(type);
}

CRL_INTERNAL int crl_may_climb_to_double(const crl_recovery *r) {
    return r->factors->is_mixed && crl_ladder_reaches(r->ctx, CARACAL_LADDER_REPLAN);
}

static caracal_status crl_factor_in_double(crl_recovery *r, const caracal_dense *values) {
    crl_discard_plan(r);
    CRL_TRY(crl_plan_factors(r->ctx, r->factors, values->type, 0));
    r->keeps_double = 1;
    CRL_TRY(crl_stage_values(r->ctx, r->factors, values));
    crl_outcome outcome;
    CRL_TRY(crl_factor_staged(r->ctx, r->factors, &outcome));
    return crl_review_factors(r, &outcome);
}

/* For when double factors do not fit. The call still fails, and its message says what they need. */
static caracal_status crl_restore_single_factors(crl_recovery *r, const caracal_dense *values,
                                                 caracal_status failure) {
    crl_message why = r->ctx->message;
    CRL_TRY(crl_plan_factors(r->ctx, r->factors, values->type, 1));
    CRL_TRY(crl_stage_values(r->ctx, r->factors, values));
    crl_invalidate_on_failure(r->factors, crl_factor_again(r));
    r->ctx->message = why;
    return failure;
}

CRL_INTERNAL caracal_status crl_climb_to_double(crl_recovery *r, const char *why) {
    caracal_dense values;
    caracal_status status = crl_read_values(r->ctx, r->factors, &values);
    if (status == CARACAL_OK) {
        crl_log(r->ctx, status, "mixed precision: %s; factoring in double from now on", why);
        crl_note_step(r, CRL_STEP_DOUBLE);
        status = crl_invalidate_on_failure(r->factors, crl_factor_in_double(r, &values));
        if ((status == CARACAL_OUT_OF_MEMORY || r->factors->exceeds_memory) && !r->keeps_double) {
            status = crl_restore_single_factors(r, &values, status);
        }
    }
    crl_free(&r->ctx->mem, values.values);
    return status;
}
