/* Whether the factors can be believed, and the host's in their place if not. Refinement makes up
 * for poor factors in a solve, but not in a determinant or an export. */
#include "inspect.h"

CRL_INTERNAL caracal_status crl_need_full_precision(caracal_solver *s) {
    if (crl_may_climb_to_double(s)) {
        return crl_climb_to_double(s, "single factors cannot be inspected");
    }
    if (s->is_mixed) {
        return crl_fail(&s->message, CARACAL_UNSUPPORTED,
                        "single factors cannot be inspected; set the option ladder to replan");
    }
    return CARACAL_OK;
}

static double crl_largest_value(int type, const void *values, int32_t n) {
    double largest = 0;
    for (int32_t i = 0; i < n; i++) {
        largest = crl_larger_error(largest, crl_number_size(crl_number_at(type, values, i)));
    }
    return largest;
}

/* The backward error of a solve without refinement, for a random right-hand side of the scaled
 * matrix, whose norm is near 1. `b` and `read` are room for a vector each. */
static caracal_status crl_probe_with(caracal_solver *s, void *b, void *read, double *error) {
    const crl_resident *resident = &s->numeric.resident;
    int type = resident->type;
    int32_t n = resident->system.n;
    size_t bytes = (size_t)n * crl_value_bytes(type);
    uint64_t seed = 1;
    for (int32_t i = 0; i < n; i++) {
        crl_number_put(type, b, i, crl_number_of(ldexp(crl_random(&seed), -31) - 1, 0));
    }
    crl_repair job = crl_repair_of(CRL_REPAIR_MULTIPLY);
    job.v = s->numeric.narrow;
    job.v.side = CRL_L;
    job.target = job.v.x;
    int32_t is_settled = 0;
    CRL_TRY(crl_exchange(s, &resident->report->outcome.is_settled, &is_settled, sizeof is_settled));
    CRL_TRY(crl_exchange(s, job.v.r, b, bytes));
    CRL_TRY(crl_apply_factors(s, &job.v, 1));
    crl_run_repair(s, &job);
    CRL_TRY(crl_finish_work(s, NULL));

    CRL_TRY(crl_exchange(s, read, job.v.z, bytes));
    /* A huge solution hides any residual, so its size counts only up to a point. */
    double of_b = crl_largest_value(type, b, n);
    double size = fmin(crl_largest_value(type, read, n), of_b / cbrt(crl_epsilon(type))) + of_b;
    CRL_TRY(crl_exchange(s, read, job.target, bytes));
    for (int32_t i = 0; i < n; i++) {
        crl_number product = crl_number_scaled(crl_number_at(type, read, i), -1);
        crl_number_put(type, b, i, crl_number_sum(crl_number_at(type, b, i), product));
    }
    *error = crl_largest_value(type, b, n) / size;
    return CARACAL_OK;
}

static caracal_status crl_probe_factors(caracal_solver *s, double *error) {
    int32_t n = s->analysis.system.n;
    size_t size = crl_value_bytes(s->numeric.resident.type);
    char *room = (char *)crl_alloc(&s->mem, 2 * (int64_t)n, size);
    caracal_status status =
        room ? crl_probe_with(s, room, room + (size_t)n * size, error) : CARACAL_OUT_OF_MEMORY;
    crl_free(&s->mem, room);
    return status;
}

CRL_INTERNAL caracal_status crl_choose_factors(caracal_solver *s, int allows_correction,
                                               int *is_on_host) {
    CRL_TRY(crl_need_full_precision(s));
    *is_on_host = s->ladder.uses_host;
    if (*is_on_host || s->input.rows.n == 0) {
        return CARACAL_OK;
    }
    int64_t replaced = s->results.replaced_pivots;
    int is_whole = replaced == 0 || (allows_correction && s->numeric.woodbury.is_in_use);
    double error = HUGE_VAL;
    if (is_whole && !s->ladder.is_regularized) {
        CRL_TRY(crl_probe_factors(s, &error));
    }
    /* Static pivoting may cost a third of the digits. */
    if (error <= pow(crl_epsilon(s->numeric.resident.type), 2.0 / 3)) {
        return CARACAL_OK;
    }
    caracal_status status =
        crl_ladder_reaches(s, CARACAL_LADDER_HOST) ? crl_factor_on_host(s) : CARACAL_INACCURATE;
    *is_on_host = status == CARACAL_OK;
    if (status != CARACAL_INACCURATE) {
        return status;
    }
    const char *remedy = "set the option ladder to host for better ones";
    if (s->ladder.is_regularized) {
        return crl_fail(&s->message, status, "the factors are regularized; %s", remedy);
    }
    return is_whole ? crl_fail(&s->message, status, "the factors have a backward error of %.1e; %s",
                               error, remedy)
                    : crl_fail(&s->message, status, "the factors have %lld replaced pivots; %s",
                               (long long)replaced, remedy);
}
