/* Mixed precision (Buttari et al., 2008): factors in single precision for a matrix in double, whose
 * solutions are refined in double.
 *
 * Single factors get refinement alone. Where that does not serve, double ones take their place,
 * and the rest of the ladder is theirs. A change of precision is a new plan and new memory, so the
 * solver then keeps to double rather than go back and forth. */
#include "recovery.h"

CRL_INTERNAL int crl_factor_type_for(const crl_recovery *r, int type) {
    int is_single = crl_is_single(type) || r->ctx->options.precision == CARACAL_PRECISION_MIXED;
    return crl_in_precision(type, is_single && !r->keeps_double);
}

CRL_INTERNAL int crl_may_climb_to_double(const crl_recovery *r) {
    return crl_is_mixed(r->factors) && crl_ladder_reaches(r->ctx, CARACAL_LADDER_REPLAN);
}

/* If double factors do not fit, the single ones come back. The call still fails, and its message
 * says what they need. */
CRL_INTERNAL caracal_status crl_climb_to_double(crl_recovery *r, const char *why) {
    crl_log(r->ctx, CARACAL_OK, "mixed precision: %s; factoring in double from now on", why);
    crl_trial trial;
    memset(&trial, 0, sizeof trial);
    caracal_status status = crl_try_double(r, &trial);
    status = status == CARACAL_INACCURATE ? CARACAL_OUT_OF_MEMORY : status;
    CRL_TRY(crl_end_trial(r, &trial, status, status == CARACAL_OK));
    r->keeps_double = 1;
    crl_outcome outcome = r->factors->reviewed;
    return crl_invalidate_on_failure(r->factors, crl_review_factors(r, &outcome));
}
