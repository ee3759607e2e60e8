/* What executors measure, and the verdicts drawn from it. The verdicts run wherever the numbers
 * are, so that an asynchronous call never needs the host. */
#ifndef CRL_REPORT_H
#define CRL_REPORT_H

#include "../base/number.h"
#include "../plan/plan.h"

/* The componentwise error may be this many times the normwise tolerance. */
#define CRL_COMPONENTWISE_SLACK 1e4
/* A row's |A| |x| + |b| counts as at least this share of the scaled norm of x. Without a floor no
 * x would pass where the true one has zeros (Arioli, Demmel and Duff, 1989). */
#define CRL_COMPONENTWISE_FLOOR 1e-3

/* A pivot of at most this many epsilons, with the whole column to choose from, shows that the
 * scaled matrix is singular to working precision. */
#define CRL_SINGULAR_PIVOT 100

/* What underflow can take from a residual or from x: a few of the least subnormal number. */
#define CRL_LOST_TO_UNDERFLOW (8 * DBL_MIN * DBL_EPSILON)

/* Maxima over the rows of one right-hand side. A NaN counts as the largest of all. */
enum {
    CRL_NORM_B,
    CRL_NORM_SCALED_B,
    CRL_NORM_X, /* this and the later ones are measured anew by every pass */
    CRL_NORM_SCALED_X,
    CRL_NORM_A,
    CRL_NORM_RESIDUAL,
    CRL_NORM_COMPONENTWISE,
    CRL_NORMS
};

typedef struct crl_column_state {
    double shortfall; /* of the best x so far: its errors over their tolerances */
    double backward_error;
    double scaled_norm_x;
    int32_t status;
    int32_t improved; /* the last pass found the best x */
    int32_t is_done;
    int32_t underflows;      /* b or x is too small to be held, or checked, to the tolerance */
    int32_t is_on_probation; /* the next pass only shows whether x stays where it is */
} crl_column_state;

/* Why an asynchronous call failed, where its status does not say. */
enum { CRL_IN_SOLVE, CRL_IN_FACTOR };

typedef struct crl_verdict {
    int32_t status;
    int32_t phase; /* CRL_IN_SOLVE or CRL_IN_FACTOR */
    int32_t index; /* the right-hand side; or the entry that is not finite */
    int32_t steps; /* of refinement */
    double backward_error;
    int32_t underflows; /* as in the column's state */
} crl_verdict;

/* The part of a report that the host reads. */
typedef struct crl_outcome {
    crl_verdict last;
    crl_verdict first_failure; /* since the host cleared it */
    int32_t replaced_pivots;
    int32_t is_settled; /* no column in hand needs another pass, so kernels may return at once */
    uint32_t factorizations; /* so far; it tells the host of those that a caller's graph ran */
    int32_t has_no_factors;  /* the last one failed, which the host may not know yet */
} crl_outcome;

/* What undoes the replaced pivots: the factors of a small dense matrix K, see woodbury.c. */
typedef struct crl_correction {
    int32_t rank;           /* 0 when there is none for the present factors */
    int32_t has_tiny_pivot; /* by CRL_SINGULAR_PIVOT, in K */
    int32_t *line[2];    /* [rank] the pivots' rows, by K's columns; their columns, by K's rows */
    crl_number *factors; /* [rank rank] L, D and U, by columns */
    crl_number *work;    /* [rank CRL_WIDE] */
} crl_correction;

/* All zero at first, but for tiny_pivot. Each verdict clears what it has used. */
typedef struct crl_report {
    crl_outcome outcome;
    double tiny_pivot; /* a scaled pivot below this is replaced */
    int32_t replaced_so_far;
    int32_t not_finite_entry; /* one more than such an entry's index, or 0 */
    int32_t tickets[2];       /* hand out the tasks of the sweeps */
    double norm[CRL_NORMS][CRL_WIDE];
    crl_column_state column[CRL_WIDE];
    crl_correction correction;
} crl_report;

/* One pass of a solve: a sweep, a correction of x, and a residual unless nothing is checked. */
typedef struct crl_pass {
    double tolerance;
    double epsilon;
    int32_t step; /* 0, then the steps of refinement */
    int32_t is_last;
    int32_t is_checked;
    int32_t first_column; /* of those in hand, among the caller's */
    int32_t columns;
    int32_t applies_correction; /* the report's, if it has one */
    int32_t is_on_host;         /* the host's factors stand in for the executor's */
    int32_t host_has_tiny_pivot;
    int32_t is_mixed;
} crl_pass;

/* The residual over |A| |x| + |b|. The exponents are taken apart, since a product or a quotient
 * that left the range could make the error zero. */
CRL_SHARED double crl_normwise_error(double residual, const double *norm) {
    int of_a = 0;
    int of_x = 0;
    int of_b = 0;
    double ax = frexp(crl_finite_divisor(norm[CRL_NORM_A]), &of_a) * frexp(norm[CRL_NORM_X], &of_x);
    double b = frexp(norm[CRL_NORM_B], &of_b);
    int unit = b == 0 || (ax != 0 && of_a + of_x > of_b) ? of_a + of_x : of_b;
    double size = ldexp(ax, of_a + of_x - unit) + ldexp(b, of_b - unit);
    return residual == 0 ? 0 : ldexp(residual, -unit) / size;
}

/* One row's, from its residual, its |A| |x| + |b| and its scale. Subnormal arithmetic is slow on a
 * CPU, so only rows with tiny terms allow for underflow. */
CRL_SHARED double crl_componentwise_error(double residual, double terms, double scale,
                                          double scaled_norm_x) {
    double size = crl_finite_divisor(terms) * scale + CRL_COMPONENTWISE_FLOOR * scaled_norm_x;
    if (terms < DBL_MIN && scaled_norm_x > 0) {
        return fmin((residual + CRL_LOST_TO_UNDERFLOW) * scale / size, 1.0);
    }
    return residual == 0 ? 0 : residual * scale / size;
}

/* The norm of x that sets a row's floor. The column scales may be those of earlier values, and
 * inflate the scaled norm, so the row's own norm times that of x caps it. */
CRL_SHARED double crl_norm_for_floor(double scaled_norm_x, double scaled_line_norm, double norm_x) {
    return CRL_MIN(scaled_norm_x, scaled_line_norm * norm_x);
}

/* A NaN counts as the larger. */
CRL_SHARED double crl_larger_error(double one, double other) {
    return one >= 0 && !(other <= one) ? other : one;
}

/* That on a solve of no right-hand sides. */
CRL_SHARED crl_verdict crl_no_verdict(void) {
    crl_verdict verdict = {CARACAL_OK, CRL_IN_SOLVE, 0, 0, 0, 0};
    return verdict;
}

CRL_SHARED void crl_note_failure(crl_outcome *outcome) {
    if (outcome->first_failure.status == CARACAL_OK) {
        outcome->first_failure = outcome->last;
    }
}

/* Replaced pivots are a failure until the host has corrected for them. */
CRL_SHARED void crl_judge_factors(crl_report *report) {
    crl_verdict verdict = crl_no_verdict();
    verdict.phase = CRL_IN_FACTOR;
    verdict.index = report->not_finite_entry - 1;
    if (report->not_finite_entry > 0) {
        verdict.status = CARACAL_NOT_FINITE;
    } else if (report->replaced_so_far > 0) {
        verdict.status = CARACAL_INACCURATE;
    }
    report->outcome.last = verdict;
    report->outcome.replaced_pivots = report->replaced_so_far;
    crl_note_failure(&report->outcome);
    report->outcome.factorizations++;
    report->outcome.has_no_factors = verdict.status < 0;
    report->correction.rank = 0;
    report->replaced_so_far = 0;
    report->not_finite_entry = 0;
}

/* Whether |A| |x| exceeds |b| by this factor, both as given and scaled. Both backward errors are
 * small for any huge x. Scaled rows of A have norms near 1. */
CRL_SHARED int crl_x_outgrows_b(const double *norm, double factor) {
    return norm[CRL_NORM_SCALED_X] > factor * norm[CRL_NORM_SCALED_B] &&
           norm[CRL_NORM_A] * norm[CRL_NORM_X] > factor * norm[CRL_NORM_B];
}

CRL_SHARED int32_t crl_column_status(const double *norm, double shortfall, const crl_pass *pass) {
    if (!(norm[CRL_NORM_B] <= DBL_MAX)) {
        return CARACAL_NOT_FINITE;
    }
    if (!(norm[CRL_NORM_X] <= DBL_MAX) || !(shortfall <= DBL_MAX)) {
        return CARACAL_SINGULAR;
    }
    if (pass->is_checked && crl_x_outgrows_b(norm, 0.02 / pass->epsilon)) {
        return CARACAL_ILL_CONDITIONED;
    }
    return shortfall <= 1 ? CARACAL_OK : CARACAL_INACCURATE;
}

CRL_SHARED int crl_is_uncorrected(const crl_report *report, const crl_pass *pass) {
    return report->outcome.replaced_pivots > 0 && !pass->is_on_host &&
           !(pass->applies_correction && report->correction.rank > 0);
}

/* In a large singular matrix, rounding errors add up to a pivot well above epsilon, and x is only
 * fairly large. A step of refinement then changes x about as much as the solve did. */
CRL_SHARED void crl_end_probation(crl_column_state *state, double scaled_norm_x, double epsilon) {
    double most_change = epsilon < FLT_EPSILON ? 1e-3 : 2e-2;
    if (!(fabs(scaled_norm_x - state->scaled_norm_x) <= most_change * state->scaled_norm_x)) {
        state->status = CARACAL_ILL_CONDITIONED;
    }
    state->is_done = 1;
}

/* Looks at an x that passed the tests, but is fairly large. A replaced pivot is a sign of
 * singularity already, so a smaller x is suspect then; and single precision has few digits to
 * spare. Single factors also keep a singular system's x small, which a loose tolerance lets
 * pass. */
CRL_SHARED void crl_judge_size(const crl_report *report, const double *norm, const crl_pass *pass,
                               crl_column_state *state) {
    int is_wary = report->outcome.replaced_pivots > 0 || pass->epsilon >= FLT_EPSILON ||
                  (pass->is_mixed && pass->tolerance > 1e-12);
    double suspect = 1 / sqrt(is_wary ? sqrt(pass->epsilon) : pass->epsilon);
    state->is_on_probation = 0;
    if (!pass->is_checked || state->status != CARACAL_OK || !crl_x_outgrows_b(norm, suspect)) {
        return;
    }
    const crl_correction *correction = &report->correction;
    if (pass->is_on_host ? pass->host_has_tiny_pivot
                         : correction->rank > 0 && correction->has_tiny_pivot) {
        state->status = CARACAL_ILL_CONDITIONED;
    } else {
        state->is_on_probation = !pass->is_last;
    }
}

CRL_SHARED void crl_judge_column(crl_report *report, int column, const crl_pass *pass) {
    crl_column_state *state = &report->column[column];
    double norm[CRL_NORMS];
    for (int i = 0; i < CRL_NORMS; i++) {
        norm[i] = report->norm[i][column];
    }
    for (int i = CRL_NORM_X; i < CRL_NORMS; i++) {
        report->norm[i][column] = 0;
    }
    state->improved = 0;
    if (pass->step > 0 && state->is_done) {
        return;
    }
    if (pass->step > 0 && state->is_on_probation) {
        crl_end_probation(state, norm[CRL_NORM_SCALED_X], pass->epsilon);
        return;
    }
    double error = crl_normwise_error(norm[CRL_NORM_RESIDUAL], norm);
    double lost = CRL_LOST_TO_UNDERFLOW * (1 + crl_finite_divisor(norm[CRL_NORM_A]));
    double doubt = fmin(crl_normwise_error(lost, norm), 1.0);
    int underflows =
        pass->is_checked && norm[CRL_NORM_B] > 0 && doubt > pass->tolerance && error <= doubt;
    error = underflows ? doubt : error;
    /* The margin covers the rounding of the residual itself. */
    double componentwise = norm[CRL_NORM_COMPONENTWISE] / CRL_COMPONENTWISE_SLACK;
    double shortfall = crl_larger_error(error, componentwise) / (0.9 * pass->tolerance);
    int is_stalled = pass->step > 0 && !(shortfall < 0.5 * state->shortfall);
    if (pass->step == 0 || shortfall < state->shortfall) {
        state->improved = 1;
        state->shortfall = shortfall;
        state->backward_error = error;
        state->underflows = underflows;
        state->scaled_norm_x = norm[CRL_NORM_SCALED_X];
        state->status = crl_column_status(norm, shortfall, pass);
    }
    if (!pass->is_checked && crl_is_uncorrected(report, pass) && state->status == CARACAL_OK) {
        state->status = CARACAL_INACCURATE;
    }
    if (report->outcome.has_no_factors) {
        state->status = CARACAL_OUT_OF_ORDER;
    }
    crl_judge_size(report, norm, pass, state);
    state->is_done = !state->is_on_probation && (pass->is_last || is_stalled || underflows ||
                                                 shortfall <= 1 || state->status < 0);
}

/* Any negative status is worse than any positive one. */
CRL_SHARED int crl_is_worse(int32_t status, int32_t than) {
    return than >= 0 && (status < 0 || status > than);
}

/* Adds the verdict on some right-hand sides to that on the earlier ones. */
CRL_SHARED void crl_merge_verdict(crl_verdict *verdict, const crl_verdict *more) {
    if (crl_is_worse(more->status, verdict->status)) {
        verdict->status = more->status;
        verdict->index = more->index;
        verdict->underflows = more->underflows;
    }
    verdict->steps = CRL_MAX(verdict->steps, more->steps);
    verdict->backward_error = crl_larger_error(verdict->backward_error, more->backward_error);
}

/* The same for one right-hand side, which is the caller's `index`-th. */
CRL_SHARED void crl_merge_column(crl_verdict *verdict, const crl_column_state *state, int32_t index,
                                 int32_t steps) {
    crl_verdict own = {state->status, CRL_IN_SOLVE,          index,
                       steps,         state->backward_error, state->underflows};
    crl_merge_verdict(verdict, &own);
}

/* Follows crl_judge_column. Once all columns are done, it adds them to the call's verdict. */
CRL_SHARED void crl_judge_pass(crl_report *report, const crl_pass *pass) {
    int is_settled = 1;
    for (int c = 0; c < pass->columns; c++) {
        is_settled &= report->column[c].is_done;
    }
    if (!is_settled) {
        return;
    }
    crl_verdict verdict = crl_no_verdict();
    if (pass->first_column > 0) {
        verdict = report->outcome.last;
    }
    for (int c = 0; c < pass->columns; c++) {
        crl_merge_column(&verdict, &report->column[c], pass->first_column + c, pass->step);
        report->norm[CRL_NORM_B][c] = 0;
        report->norm[CRL_NORM_SCALED_B][c] = 0;
    }
    report->outcome.last = verdict;
    report->outcome.is_settled = 1;
    crl_note_failure(&report->outcome);
}

#endif
