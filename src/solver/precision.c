/* Mixed precision (Buttari et al., 2008): factors in single precision for a matrix in double, whose
 * solutions are refined in double.
 *
 * Single factors get refinement alone. Where that does not serve, double ones take their place,
 * and the rest of the ladder is theirs. A change of precision is a new plan and new memory, so the
 * solver then keeps to double rather than go back and forth. */
#include "solver.h"

CRL_INTERNAL int crl_choose_precision(caracal_solver *s, int type) {
    const crl_resident *resident = &s->numeric.resident;
    s->is_mixed =
        s->options.precision == CARACAL_PRECISION_MIXED && !s->keeps_double && !crl_is_single(type);
    return s->numeric.is_prepared && resident->structure.type == type &&
           crl_is_mixed(&resident->structure) == s->is_mixed;
}

CRL_INTERNAL int crl_factor_type(const caracal_solver *s, int value_type) {
    int single = crl_is_complex(value_type) ? CARACAL_COMPLEX_FLOAT : CARACAL_FLOAT;
    return s->is_mixed ? single : value_type;
}

CRL_INTERNAL int crl_value_type(const caracal_solver *s, int factor_type) {
    int wide = crl_is_complex(factor_type) ? CARACAL_COMPLEX_DOUBLE : CARACAL_DOUBLE;
    return s->is_mixed ? wide : factor_type;
}

CRL_INTERNAL int crl_may_climb_to_double(const caracal_solver *s) {
    return s->is_mixed && crl_ladder_reaches(s, CARACAL_LADDER_REPLAN);
}

static caracal_status crl_factor_in_double(caracal_solver *s, const caracal_dense *values) {
    s->is_mixed = 0;
    CRL_TRY(crl_prepare(s, values->type));
    s->keeps_double = 1;
    CRL_TRY(crl_stage_values(s, values));
    crl_outcome outcome;
    CRL_TRY(crl_factor_staged(s, &outcome));
    return crl_tend_factors(s, &outcome);
}

/* For when double factors do not fit. The call still fails, and its message says what they need. */
static caracal_status crl_restore_single_factors(caracal_solver *s, const caracal_dense *values) {
    int64_t least_memory_limit = s->results.least_memory_limit;
    crl_message why = s->message;
    s->is_mixed = 1;
    CRL_TRY(crl_prepare(s, values->type));
    CRL_TRY(crl_stage_values(s, values));
    s->numeric.is_factored = crl_factor_again(s) >= CARACAL_OK;
    s->results.least_memory_limit = least_memory_limit;
    s->message = why;
    return CARACAL_OUT_OF_MEMORY;
}

CRL_INTERNAL caracal_status crl_climb_to_double(caracal_solver *s, const char *why) {
    caracal_dense values;
    caracal_status status = crl_recover_values(s, &values);
    if (status == CARACAL_OK) {
        crl_log(s, status, "mixed precision: %s; factoring in double from now on", why);
        crl_note_step(s, CRL_STEP_DOUBLE);
        status = crl_factor_in_double(s, &values);
        s->numeric.is_factored = status >= CARACAL_OK;
        if (status == CARACAL_OUT_OF_MEMORY && !s->keeps_double) {
            status = crl_restore_single_factors(s, &values);
        }
    }
    crl_free(&s->mem, values.values);
    return status;
}
