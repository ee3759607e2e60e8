/* caracal_condition. The norm of inv(A) is estimated by climbing from one column to a larger one
 * (Hager, 1984), with a last try for matrices that mislead the climb (Higham, 1988).
 * The solves are the ordinary ones, so they are refined and climb the ladder. */
#include "solver.h"

enum { CRL_MOST_ESTIMATES = 5 };

typedef struct crl_estimator {
    caracal_solver *s;
    caracal_dense x; /* on the host */
    double unit;     /* the size of right-hand sides, which keeps solutions in range */
    double largest;  /* the best lower bound so far, of the norm of inv(A) times the unit */
    int has_missed;  /* a solve was inaccurate */
} crl_estimator;

static crl_number crl_estimator_at(const crl_estimator *estimator, int64_t i) {
    return crl_number_at(estimator->x.type, estimator->x.values, i);
}

static void crl_estimator_put(const crl_estimator *estimator, int64_t i, crl_number value) {
    crl_number_put(estimator->x.type, estimator->x.values, i,
                   crl_number_scaled(value, estimator->unit));
}

/* A solution that is too large to trust is just what is looked for. */
static caracal_status crl_estimator_solve(crl_estimator *estimator, int op) {
    caracal_solver *s = estimator->s;
    crl_accuracy accuracy = {NAN, 0};
    caracal_status status = crl_solve(s, op, &estimator->x, &estimator->x, &accuracy);
    estimator->has_missed |=
        status > 0 && !(accuracy.backward_error <= crl_tolerance(&s->context, &s->factors));
    return status > 0 ? CARACAL_OK : status;
}

/* x = inv(A) x, for an x whose 1-norm is `length` units. */
static caracal_status crl_estimator_try(crl_estimator *estimator, double length, int *is_larger) {
    CRL_TRY(crl_estimator_solve(estimator, CARACAL_PLAIN));
    double norm = 0;
    for (int64_t i = 0; i < estimator->x.rows; i++) {
        norm += crl_number_abs(crl_estimator_at(estimator, i)) / length;
    }
    *is_larger = norm > estimator->largest;
    estimator->largest = CRL_MAX(estimator->largest, norm);
    return CARACAL_OK;
}

/* The column towards which the norm of the last solution rises most steeply. */
static caracal_status crl_estimator_steepest(crl_estimator *estimator, int64_t *column) {
    for (int64_t i = 0; i < estimator->x.rows; i++) {
        crl_estimator_put(estimator, i, crl_number_sign(crl_estimator_at(estimator, i)));
    }
    CRL_TRY(crl_estimator_solve(estimator, CARACAL_CONJUGATE_TRANSPOSE));
    double steepest = -1;
    for (int64_t i = 0; i < estimator->x.rows; i++) {
        double slope = crl_number_abs(crl_estimator_at(estimator, i));
        *column = slope > steepest ? i : *column;
        steepest = CRL_MAX(steepest, slope);
    }
    return CARACAL_OK;
}

static caracal_status crl_estimate_inverse_norm(crl_estimator *estimator) {
    int64_t n = estimator->x.rows;
    int is_larger = 0;
    for (int64_t i = 0; i < n; i++) {
        crl_estimator_put(estimator, i, crl_number_of(1, 0));
    }
    CRL_TRY(crl_estimator_try(estimator, (double)n, &is_larger));
    int64_t column = -1;
    for (int round = 1; is_larger && round < CRL_MOST_ESTIMATES; round++) {
        int64_t last_column = column;
        CRL_TRY(crl_estimator_steepest(estimator, &column));
        if (column == last_column) {
            break;
        }
        for (int64_t i = 0; i < n; i++) {
            crl_estimator_put(estimator, i, crl_number_of(i == column, 0));
        }
        CRL_TRY(crl_estimator_try(estimator, 1, &is_larger));
    }
    double length = 0;
    for (int64_t i = 0; i < n; i++) {
        double size = 1 + (double)i / (double)n;
        crl_estimator_put(estimator, i, crl_number_of(i % 2 ? -size : size, 0));
        length += size;
    }
    return crl_estimator_try(estimator, length, &is_larger);
}

/* The 1-norm is `norm` times `scale`. That product may overflow where the condition does not. */
static caracal_status crl_matrix_norm(crl_context *ctx, const crl_factors *f, double *norm,
                                      double *scale) {
    int32_t n = f->system.n;
    double *sums = CRL_NEW_ZEROED(&ctx->mem, double, n);
    void *values = NULL;
    caracal_status status = sums ? crl_read_matrix(ctx, f, 0, &values) : CARACAL_OUT_OF_MEMORY;
    *scale = 1;
    for (int32_t p = 0; status == CARACAL_OK && p < f->system.entries; p++) {
        crl_number value = crl_number_at(f->type, values, p);
        *scale = CRL_MAX(*scale, CRL_MAX(fabs(value.re), fabs(value.im)));
    }
    for (int32_t p = 0; status == CARACAL_OK && p < f->system.entries; p++) {
        crl_number value = crl_number_scaled(crl_number_at(f->type, values, p), 1 / *scale);
        sums[f->system.lines[CRL_L].index[p]] += crl_number_abs(value);
    }
    for (int32_t j = 0; status == CARACAL_OK && j < n; j++) {
        *norm = CRL_MAX(*norm, sums[j]);
    }
    crl_free(&ctx->mem, values);
    crl_free(&ctx->mem, sums);
    return status;
}

static caracal_status crl_estimate_condition(caracal_solver *s, void *answer) {
    crl_context *ctx = &s->context;
    const crl_factors *f = &s->factors;
    double *condition = (double *)answer;
    int32_t n = f->system.n;
    int type = f->type;
    if (n == 0) {
        *condition = 1;
        return CARACAL_OK;
    }
    double norm = 0;
    double scale = 1;
    CRL_TRY(crl_matrix_norm(ctx, f, &norm, &scale));
    void *values = crl_alloc(&ctx->mem, n, crl_value_bytes(type));
    if (!values) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_estimator estimator = {s, crl_host_columns(type, n, 1, values), CRL_MIN(norm, 1.0), 0, 0};
    caracal_status status = crl_estimate_inverse_norm(&estimator);
    crl_free(&ctx->mem, values);
    if (status == CARACAL_SINGULAR || (status >= CARACAL_OK && f->reviewed.is_pinned)) {
        *condition = HUGE_VAL;
        return CARACAL_ILL_CONDITIONED;
    }
    CRL_TRY(status);
    crl_begin_call(ctx);
    *condition = norm / estimator.unit * (scale * estimator.largest);
    return estimator.has_missed ? crl_fail(&ctx->message, CARACAL_INACCURATE,
                                           "a solve for the estimate missed the tolerance")
                                : CARACAL_OK;
}

CARACAL_API caracal_status caracal_condition(caracal_solver *s, double *condition) {
    return crl_inspect(s, crl_estimate_condition, condition);
}
