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

static void crl_fill_at_random(int type, void *values, int32_t n) {
    uint64_t seed = 1;
    for (int32_t i = 0; i < n; i++) {
        crl_number_put(type, values, i, crl_number_of(ldexp(crl_random(&seed), -31) - 1, 0));
    }
}

/* The backward error of a solve without refinement, for a random right-hand side of the scaled
 * matrix, whose norm is near 1. `b` and `read` are room for a vector each. */
static caracal_status crl_probe_with(caracal_solver *s, void *b, void *read, double *error) {
    const crl_resident *resident = &s->numeric.resident;
    int type = resident->structure.type;
    int32_t n = resident->structure.system.n;
    size_t bytes = (size_t)n * crl_value_bytes(type);
    crl_fill_at_random(type, b, n);
    crl_auxiliary job = crl_auxiliary_of(CRL_AUX_MULTIPLY);
    job.v = s->numeric.narrow;
    job.v.side = CRL_L;
    job.target = job.v.x;
    int32_t is_settled = 0;
    CRL_TRY(crl_exchange(s, &resident->values.report->outcome.is_settled, &is_settled,
                         sizeof is_settled));
    CRL_TRY(crl_exchange(s, job.v.r, b, bytes));
    CRL_TRY(crl_apply_factors(s, &job.v, 1));
    crl_run_auxiliary(s, &job);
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

CRL_INTERNAL caracal_status crl_probe_by_solving(caracal_solver *s, void *unused, double *error) {
    (void)unused;
    int32_t n = s->analysis.system.n;
    size_t size = crl_value_bytes(s->numeric.resident.structure.type);
    char *room = (char *)crl_alloc(&s->mem, 2 * (int64_t)n, size);
    caracal_status status =
        room ? crl_probe_with(s, room, room + (size_t)n * size, error) : CARACAL_OUT_OF_MEMORY;
    crl_free(&s->mem, room);
    return status;
}

/* y += factor x */
static void crl_add_factor_product(const caracal_matrix *factor, const crl_number *x,
                                   crl_number *y) {
    const int64_t *start = (const int64_t *)factor->start;
    const int32_t *row = (const int32_t *)factor->row;
    for (int64_t j = 0; j < factor->cols; j++) {
        for (int64_t p = start[j] - factor->base; p < start[j + 1] - factor->base; p++) {
            crl_number *sum = &y[row[p] - factor->base];
            *sum = crl_number_plus(*sum, crl_number_at(factor->type, factor->values, p), x[j]);
        }
    }
}

/* How far y is from the scaled matrix times v, over that matrix's norm. Both count in steps. */
static double crl_distance_from_product(const caracal_solver *s, const crl_elimination_steps *steps,
                                        const void *scaled, const crl_number *v,
                                        const crl_number *y) {
    const crl_lines *rows = &s->analysis.system.lines[CRL_L];
    double distance = 0;
    double norm = 0;
    for (int32_t i = 0; i < s->analysis.system.n; i++) {
        crl_number rest = y[steps->step_of[CRL_L][i]];
        double row_norm = 0;
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            crl_number entry = crl_number_at(s->numeric.resident.structure.type, scaled, p);
            rest = crl_number_less(rest, entry, v[steps->step_of[CRL_U][rows->index[p]]]);
            row_norm += crl_number_size(entry);
        }
        distance = crl_larger_error(distance, crl_number_size(rest));
        norm = CRL_MAX(norm, row_norm);
    }
    return distance / norm;
}

CRL_INTERNAL caracal_status crl_probe_by_multiplying(caracal_solver *s,
                                                     const crl_elimination_steps *steps,
                                                     const caracal_factors *factors,
                                                     double *error) {
    int32_t n = s->analysis.system.n;
    void *scaled = NULL;
    crl_number *v = CRL_NEW_ZEROED(&s->mem, crl_number, 3 * (int64_t)n);
    caracal_status status = v ? crl_read_matrix(s, 1, &scaled) : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        crl_number *uv = v + n;
        crl_number *luv = uv + n;
        crl_fill_at_random(CARACAL_COMPLEX_DOUBLE, v, n);
        crl_add_factor_product(&factors->U, v, uv);
        crl_add_factor_product(&factors->L, uv, luv);
        *error = crl_distance_from_product(s, steps, scaled, v, luv);
    }
    crl_free(&s->mem, scaled);
    crl_free(&s->mem, v);
    return status;
}

CRL_INTERNAL caracal_status crl_choose_factors(caracal_solver *s, int allows_correction,
                                               crl_probe probe, void *context, int *is_on_host) {
    CRL_TRY(crl_need_full_precision(s));
    *is_on_host = s->ladder.uses_host;
    if (*is_on_host || s->input.rows.n == 0) {
        return CARACAL_OK;
    }
    int64_t replaced = s->results.replaced_pivots;
    int is_whole = replaced == 0 || (allows_correction && s->numeric.woodbury.is_in_use);
    double error = HUGE_VAL;
    if (is_whole && !s->ladder.is_regularized) {
        CRL_TRY(probe(s, context, &error));
    }
    /* Static pivoting may cost a third of the digits. */
    if (error <= pow(crl_epsilon(s->numeric.resident.structure.type), 2.0 / 3)) {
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
