/* The rules that turn a report into statuses, and choose what the next pass does. */
#ifndef CRL_VERDICT_H
#define CRL_VERDICT_H

#include "examination.h"

/* Enough for an error that only halves to fall by a double's digits. */
enum { CRL_MOST_MEASURING_STEPS = 60 };

/* An x that changes by less than this share has some digits, though it has not converged. */
#define CRL_SOME_DIGITS 1e-4

/* Corrections that fall by this factor a step converge fast. */
#define CRL_FAST_FALL 0.1
/* An imbalance adds the same null vector to x in every step, which changes x by at least this. */
#define CRL_DRIFTING_CHANGE 0.1
/* An x of at least this share of the solution for |b| has not been made small by balanced loads. */
#define CRL_COMPARABLE_RESPONSE 1e-2
/* If its ratio to that solution varies so much among the rows, x is clearly no null vector. */
#define CRL_CLEAR_SPREAD 30
/* Pins are good if no null vector grows by more than this away from them. */
#define CRL_MOST_NULL_GROWTH 1e4

/* A residual below this share of b shows that x is of moderate size. */
CRL_SHARED double crl_moderate_share(int type) {
    return crl_is_single(type) ? 1e-3 : 1e-7;
}

/* A smaller imbalance may be no more than the error in the factors' own null vector. */
CRL_SHARED double crl_plain_imbalance(int type) {
    return crl_is_single(type) ? 0.3 : 1e-4;
}

/* That on a solve of no right-hand sides. */
CRL_SHARED crl_verdict crl_no_verdict(void) {
    crl_verdict verdict = {CARACAL_OK, CRL_IN_SOLVE, 0, 0, 0, CRL_CAUSE_NONE};
    return verdict;
}

CRL_SHARED void crl_note_failure(crl_outcome *outcome) {
    if (outcome->first_failure.status == CARACAL_OK) {
        outcome->first_failure = outcome->last;
    }
}

/* Poor pivots are a failure until the host has reviewed them. */
CRL_SHARED void crl_judge_factors(crl_report *report) {
    crl_outcome *outcome = &report->outcome;
    int32_t pivots = 0;
    for (int kind = CRL_ZERO_PIVOT; kind > CRL_ORDINARY_PIVOT; kind--) {
        pivots += report->pivots_so_far[kind];
        outcome->pivots[kind] = pivots;
        report->pivots_so_far[kind] = 0;
    }
    outcome->negative_pivots = report->negative_pivots_so_far;
    outcome->largest_multiplier = report->largest_multiplier_so_far;
    outcome->are_pivots_poor = outcome->pivots[CRL_REPLACED_PIVOT] > 0 ||
                               outcome->largest_multiplier > report->hopeless_multiplier;
    outcome->is_perturbed =
        outcome->pivots[CRL_REPLACED_PIVOT] > 0 && report->tiny_pivot > report->rounding;
    outcome->is_pinned = outcome->is_perturbed && crl_pins_pivots(report);
    outcome->is_perturbed |= report->shift != 0;
    crl_verdict verdict = crl_no_verdict();
    verdict.phase = CRL_IN_FACTOR;
    verdict.index = report->not_finite_entry - 1;
    if (report->not_finite_entry > 0) {
        verdict.status = CARACAL_NOT_FINITE;
    } else if (report->asymmetry != 0) {
        verdict.status = CARACAL_INVALID_INPUT;
    } else if (report->needs_definite &&
               outcome->negative_pivots + outcome->pivots[CRL_REPLACED_PIVOT] > 0) {
        verdict.status = CARACAL_NOT_DEFINITE;
    } else if (outcome->are_pivots_poor) {
        verdict.status = CARACAL_INACCURATE;
    }
    outcome->last = verdict;
    crl_note_failure(outcome);
    outcome->factorizations++;
    outcome->has_no_factors = verdict.status < 0;
    report->largest_multiplier_so_far = 0;
    report->negative_pivots_so_far = 0;
    report->rebalancings = 0;
    report->asymmetry = 0;
    report->not_finite_entry = 0;
    report->probe[CRL_L].method = 0;
    report->probe[CRL_U].method = 0;
}

/* ---- A pass that iterates. `norm` has one column's maxima. ---- */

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

/* The larger of the change as given and the scaled one, each relative to x. */
CRL_SHARED double crl_relative_change(const double *norm) {
    if (norm[CRL_NORM_CHANGE] == 0) {
        return 0;
    }
    return crl_larger_error(norm[CRL_NORM_CHANGE] / norm[CRL_NORM_X],
                            norm[CRL_NORM_SCALED_CHANGE] / norm[CRL_NORM_SCALED_X]);
}

/* Whether rounding x leaves a scaled residual above that share of b. Scaled rows of A have norms
 * near 1. */
CRL_SHARED int crl_scaled_x_outgrows_b(const double *norm, int type, double share) {
    return crl_epsilon(type) * norm[CRL_NORM_SCALED_X] > share * norm[CRL_NORM_SCALED_B];
}

/* Whether the residual, or what rounding may have hidden in it, is too near b to say much of x. */
CRL_SHARED int crl_residual_rivals_b(const double *norm, int type) {
    double share = crl_is_single(type) ? 1e-4 : 1e-6;
    double rounding = crl_epsilon(type) * norm[CRL_NORM_A] * norm[CRL_NORM_X];
    return CRL_MAX(norm[CRL_NORM_RESIDUAL], rounding) > share * norm[CRL_NORM_B] ||
           crl_scaled_x_outgrows_b(norm, type, share);
}

/* The power of two that brings a b or an x near underflow to the middle of the range, or else 0.
 * A norm that has underflowed counts as the least number. */
CRL_SHARED int32_t crl_rescaling_for(const double *norm, int type) {
    double least = CRL_MIN(CRL_MIN(norm[CRL_NORM_B], norm[CRL_NORM_SCALED_B]), norm[CRL_NORM_X]);
    if (!(least < (crl_is_single(type) ? 1e-12 : 1e-120)) || norm[CRL_NORM_B] == 0) {
        return 0;
    }
    double most = crl_larger_error(crl_larger_error(norm[CRL_NORM_B], norm[CRL_NORM_X]),
                                   norm[CRL_NORM_SCALED_X]);
    if (!crl_is_finite(most)) {
        return 0;
    }
    int lowest = crl_is_single(type) ? FLT_MIN_EXP - FLT_MANT_DIG : DBL_MIN_EXP - DBL_MANT_DIG;
    int of_least = 0;
    int of_most = 0;
    frexp(least, &of_least);
    frexp(most, &of_most);
    int32_t rescaling = -((least > 0 ? of_least : lowest) + of_most) / 2;
    return rescaling >= 8 ? rescaling : 0;
}

CRL_SHARED int32_t crl_status_of_errors(const double *norm, double shortfall,
                                        const crl_pass *pass) {
    if (!crl_is_finite(norm[CRL_NORM_B])) {
        return CARACAL_NOT_FINITE;
    }
    if (!crl_is_finite(norm[CRL_NORM_X]) || !crl_is_finite(shortfall)) {
        return CARACAL_SINGULAR;
    }
    if (shortfall <= 1) {
        return CARACAL_OK;
    }
    return crl_scaled_x_outgrows_b(norm, pass->type, 0.02) ? CARACAL_ILL_CONDITIONED
                                                           : CARACAL_INACCURATE;
}

CRL_SHARED void crl_leave_unproven(crl_column_state *state) {
    state->status = CARACAL_INACCURATE;
    state->cause = CRL_CAUSE_UNPROVEN;
}

CRL_SHARED void crl_find_unbalanced(crl_column_state *state) {
    state->status = CARACAL_ILL_CONDITIONED;
    state->cause = CRL_CAUSE_UNBALANCED;
}

/* Keeps this pass's x if it meets the tolerances or is the best so far. Returns its shortfall. */
CRL_SHARED double crl_weigh_errors(crl_column_state *state, const double *norm,
                                   const crl_pass *pass) {
    double error = crl_normwise_error(norm[CRL_NORM_RESIDUAL], norm);
    double lost = CRL_LOST_TO_UNDERFLOW * (1 + crl_finite_divisor(norm[CRL_NORM_A]));
    double hidden = fmin(crl_normwise_error(lost, norm), 1.0);
    int underflows =
        pass->is_checked && norm[CRL_NORM_B] > 0 && hidden > pass->tolerance && error <= hidden;
    error = underflows ? hidden : error;
    /* The margin covers the rounding of the residual itself. */
    double componentwise = norm[CRL_NORM_COMPONENTWISE] / CRL_COMPONENTWISE_SLACK;
    double shortfall = crl_larger_error(error, componentwise) / (0.9 * pass->tolerance);
    state->improved = state->sweeps == 0 || shortfall <= 1 || shortfall < state->shortfall;
    if (state->improved) {
        state->shortfall = shortfall;
        state->backward_error = error;
        state->residual = norm[CRL_NORM_RESIDUAL] / norm[CRL_NORM_B];
        state->status = crl_status_of_errors(norm, shortfall, pass);
        state->cause = underflows ? CRL_CAUSE_UNDERFLOW : CRL_CAUSE_NONE;
    } else if (state->status == CARACAL_OK) { /* it was refined further, so it was in doubt */
        crl_leave_unproven(state);
    }
    return shortfall;
}

/* Whether a sign of singularity makes even a slight imbalance worth looking for. In single
 * precision, rounding can leave a zero pivot so large that there is no sign. */
CRL_SHARED int crl_looks_singular(const crl_report *report, const double *norm,
                                  const crl_pass *pass) {
    return crl_is_single(pass->type) || pass->is_suspect ||
           report->outcome.pivots[CRL_SMALL_PIVOT] > 0 ||
           crl_scaled_x_outgrows_b(norm, pass->type, 10 * crl_straining_share(pass->type));
}

CRL_SHARED int crl_is_slight_change(double change, const crl_pass *pass) {
    return change <= 10 * CRL_MAX(pass->tolerance, crl_epsilon(pass->type));
}

/* Factors of a changed matrix can lose a part of x so thoroughly that no later step sees it. So can
 * small pivots, under the scales of other values. */
CRL_SHARED int crl_may_excuse_loose_rows(const crl_report *report, const crl_pass *pass) {
    int has_small_pivots = report->outcome.pivots[CRL_SMALL_PIVOT] > 0;
    return !report->outcome.is_perturbed &&
           (pass->has_best_pivots || (!has_small_pivots && !pass->uses_gmres));
}

/* Symmetric factors have no matching, whose scales would expose gains that compound from row to
 * row. An indefinite matrix can then be singular to working precision with no sign of it. */
CRL_SHARED int crl_may_hide_gains(const crl_report *report, const crl_pass *pass) {
    int32_t negative = report->outcome.negative_pivots;
    return negative > 0 && negative < pass->rows;
}

/* Whether a matching's scales may cure what looks singular. A small pivot speaks against that, but
 * not where the constraints are nearly as many as the unknowns, and so form long chains. */
CRL_SHARED int crl_may_be_graded(const crl_report *report, const crl_pass *pass) {
    double share = (double)report->outcome.negative_pivots / pass->rows;
    return crl_may_hide_gains(report, pass) &&
           (report->outcome.pivots[CRL_SMALL_PIVOT] == 0 || (share > 0.4 && share < 0.6));
}

/* For an x that meets the tolerances. A loose row is either wrong, which more refinement mends, or
 * one where the true x is zero, which shows in corrections that have died out. */
CRL_SHARED int32_t crl_phase_after_passing(const crl_report *report, crl_column_state *state,
                                           const double *norm, const crl_pass *pass,
                                           int is_converging) {
    int is_loose = state->doubt == CRL_ROW_LOOSE || norm[CRL_NORM_COMPONENTWISE] > 0;
    int is_unsettled = is_loose && !crl_is_slight_change(state->change, pass);
    if (is_unsettled && is_converging && state->sweeps <= pass->most_steps) {
        return CRL_REFINING;
    }
    if (state->doubt == CRL_ROW_LOOSE && !crl_may_excuse_loose_rows(report, pass)) {
        crl_leave_unproven(state);
        return CRL_DONE;
    }
    int least_doubt = crl_looks_singular(report, norm, pass) ? CRL_ROW_STRAINED : CRL_ROW_DROWNED;
    state->needs_measuring =
        is_unsettled || (state->doubt >= least_doubt && crl_residual_rivals_b(norm, pass->type));
    double share = crl_moderate_share(pass->type);
    state->drowns_nothing = state->doubt < CRL_ROW_DROWNED && state->residual <= share &&
                            !crl_scaled_x_outgrows_b(norm, pass->type, share);
    /* A row's doubt compares its noise with loads elsewhere, so the rows' scales can hide it. */
    int is_examined = state->doubt >= least_doubt || pass->is_suspect ||
                      crl_may_hide_gains(report, pass) ||
                      report->outcome.pivots[CRL_SMALL_PIVOT] > 0;
    return is_examined ? CRL_WAITING : CRL_DONE;
}

/* Whether the corrections fall so steeply that the next would be slight, and is not worth a sweep.
 */
CRL_SHARED int crl_has_plunged(const crl_column_state *state, const crl_pass *pass) {
    return !state->is_balanced && state->change <= CRL_SOME_DIGITS && state->fall < 1e-6 &&
           crl_is_slight_change(state->change * state->fall, pass);
}

/* x has converged once its corrections are rounding errors, or are small and still falling fast.
 * Small ones that do not fall are a drift along a null vector, which only balanced loads excuse. An
 * asynchronous solve that runs out of passes on the way is content with some digits. */
CRL_SHARED int32_t crl_phase_after_measuring(const crl_report *report, crl_column_state *state,
                                             const crl_pass *pass, double last_change) {
    int is_loose = state->doubt == CRL_ROW_LOOSE;
    int is_falling = state->change < 0.9 * last_change;
    int is_falling_fast = last_change < 1 && state->change < CRL_FAST_FALL * last_change;
    int has_converged =
        (!is_loose && crl_has_plunged(state, pass)) ||
        state->change <= 8 * crl_epsilon(pass->type) ||
        (is_falling_fast && crl_is_slight_change(state->change, pass)) ||
        (pass->is_last && is_falling && !is_loose && state->change <= CRL_SOME_DIGITS);
    if (state->status == CARACAL_OK && has_converged &&
        (!is_loose || crl_may_excuse_loose_rows(report, pass))) {
        return CRL_DONE;
    }
    if (is_falling && state->sweeps <= CRL_MOST_MEASURING_STEPS) {
        return CRL_MEASURING;
    }
    /* Several small pivots blur the balance, so it excuses no large drift. */
    int may_drift =
        report->outcome.pivots[CRL_SMALL_PIVOT] <= 1 || state->change <= CRL_SOME_DIGITS;
    if (state->is_balanced && may_drift && (!is_loose || pass->has_best_pivots)) {
        return CRL_DONE;
    }
    crl_leave_unproven(state);
    return CRL_DONE;
}

/* Small pivots can make x so large that b is lost even in twice the precision. It then converges,
 * but to a null vector. Without column scales, the size of x says nothing of that. */
CRL_SHARED int crl_outgrows_measuring(const crl_report *report, const double *norm,
                                      const crl_pass *pass) {
    return report->outcome.pivots[CRL_SMALL_PIVOT] > 0 && !pass->is_dense &&
           crl_scaled_x_outgrows_b(norm, pass->type, 1e-2 / crl_epsilon(pass->type));
}

CRL_SHARED void crl_clear_norms_of_b(crl_report *report, int column) {
    for (int i = 0; i < CRL_NORM_X; i++) {
        report->norm[i][column] = 0;
    }
}

/* Returns the column's next phase. */
CRL_SHARED int32_t crl_judge_iterate(crl_report *report, int column, const double *norm,
                                     const crl_pass *pass) {
    crl_column_state *state = &report->column[column];
    if (state->phase == CRL_RESCALING) {
        state->exponent += state->rescaling;
        state->sweeps = 0;
    }
    int is_first = state->sweeps == 0;
    double best_shortfall = state->shortfall;
    double last_change = state->change;
    double shortfall = crl_weigh_errors(state, norm, pass);
    state->change = is_first ? 1 : crl_relative_change(norm);
    state->fall = state->sweeps > 1 ? state->change / state->last_correction : 1;
    state->last_correction = state->change;
    state->doubt = (int32_t)norm[CRL_NORM_DOUBT];
    state->sweeps++;
    if (report->outcome.has_no_factors) {
        state->status = CARACAL_OUT_OF_ORDER;
    } else if (!pass->is_checked && state->status == CARACAL_OK &&
               report->outcome.are_pivots_poor) {
        state->status = CARACAL_INACCURATE;
    }
    if (!pass->is_checked || state->status < 0) {
        return CRL_DONE;
    }
    state->rescaling = is_first && pass->step < 2 ? crl_rescaling_for(norm, pass->type) : 0;
    if (state->rescaling > 0) {
        crl_clear_norms_of_b(report, column);
        return CRL_RESCALING;
    }
    if (state->phase == CRL_MEASURING && crl_outgrows_measuring(report, norm, pass)) {
        crl_leave_unproven(state);
        return CRL_DONE;
    }
    if (state->phase == CRL_MEASURING) {
        return crl_phase_after_measuring(report, state, pass, last_change);
    }
    int is_improving = is_first || shortfall < 0.5 * best_shortfall;
    if (shortfall <= 1) {
        return crl_phase_after_passing(report, state, norm, pass,
                                       is_improving || state->change < 0.5 * last_change);
    }
    int goes_on =
        is_improving && state->sweeps <= pass->most_steps && state->cause != CRL_CAUSE_UNDERFLOW;
    return goes_on ? CRL_REFINING : CRL_DONE;
}

/* ---- The passes that examine ---- */

/* A singular matrix makes a probe of about one over epsilon. A larger one may owe its size to
 * something else, and hide the null vector. But that vector remains in the probe's error. */
CRL_SHARED int crl_may_hide_null_vector(const crl_probe_result *probe, const crl_pass *pass) {
    return probe->worst_row == CRL_REGULAR_ROW && probe->inverts_a &&
           probe->size * pass->factor_error > 1;
}

CRL_SHARED void crl_judge_probe(crl_report *report, const double *norm, const crl_pass *pass) {
    crl_probe_result *probe = &report->probe[pass->side];
    int32_t stage = report->outcome.stage;
    if (stage == CRL_STAGE_NULL_VECTOR) {
        probe->null_growth = norm[CRL_NORM_PROBE];
        return;
    }
    /* Both sides mark their singular rows in one array. */
    if (report->probe[!pass->side].worst_row != CRL_REGULAR_ROW) {
        report->probe[!pass->side].method = 0;
    }
    probe->worst_row = (int32_t)norm[CRL_NORM_DOUBT];
    probe->size = stage == CRL_STAGE_PROBE ? norm[CRL_NORM_PROBE] : probe->size;
    int has_ended = 0;
    if (probe->is_repeated) {
        has_ended = stage == CRL_STAGE_CONTRACTION;
    } else if (stage == CRL_STAGE_PROBE) {
        double rounding = crl_epsilon(pass->type) * probe->size;
        probe->inverts_a = crl_inverts_a(report, pass);
        probe->is_stable = probe->inverts_a && norm[CRL_NORM_RESIDUAL] <= 1e3 * rounding;
        probe->amplifies_rounding = rounding > 1e-2;
        has_ended = probe->worst_row == CRL_REGULAR_ROW;
    } else if (stage == CRL_STAGE_SENSITIVITY) {
        probe->is_graded = norm[CRL_NORM_A] > 0;
        probe->is_repeated = crl_may_hide_null_vector(probe, pass);
        has_ended = !probe->is_repeated;
    }
    probe->method = has_ended ? crl_method_of(pass) : 0;
}

/* Whether x is little but a null vector. Its ratio to the solution for |b| is then the same in all
 * singular rows. */
CRL_SHARED int crl_is_nearly_null(const double *norm, int type) {
    double spread = norm[CRL_NORM_IMBALANCE] * norm[CRL_NORM_INVERSE_IMBALANCE];
    return norm[CRL_NORM_IMBALANCE] > 0 && spread < (crl_is_single(type) ? 1.04 : 1.001);
}

/* With several null vectors, x and the solution for |b| are different sums of them, and their ratio
 * varies from row to row even where x is nothing else. Growth in single factors can hide their
 * small pivots, so there a close call is left to double ones. */
CRL_SHARED int crl_is_more_than_null(const crl_report *report, const double *norm,
                                     const crl_pass *pass) {
    double spread = norm[CRL_NORM_IMBALANCE] * norm[CRL_NORM_INVERSE_IMBALANCE];
    return report->outcome.pivots[CRL_SMALL_PIVOT] <= 1 && !crl_is_nearly_null(norm, pass->type) &&
           (!pass->may_widen || spread > CRL_CLEAR_SPREAD);
}

CRL_SHARED int crl_has_small_residual(const crl_report *report, const crl_column_state *state,
                                      const crl_pass *pass) {
    int has_several = report->outcome.pivots[CRL_SMALL_PIVOT] > 1;
    int may_do_better = (has_several && !pass->is_dense) || pass->may_widen;
    double in_single = may_do_better ? 1e-3 : 1e-2;
    double in_double = may_do_better ? 1e-11 : 1e-9;
    return state->residual <= (crl_is_single(pass->type) ? in_single : in_double);
}

/* A slight imbalance is the rounding of b. A larger one may be no imbalance at all, but the part of
 * x that lies outside the null space. */
CRL_SHARED int crl_loads_cancel(const crl_report *report, const crl_column_state *state,
                                const double *norm, const crl_pass *pass) {
    double imbalance = norm[CRL_NORM_IMBALANCE];
    int is_explained = crl_is_more_than_null(report, norm, pass) ||
                       (pass->is_dense && !crl_is_nearly_null(norm, pass->type) &&
                        crl_has_small_residual(report, state, pass));
    return imbalance <= crl_slight_imbalance(pass->type) ||
           (imbalance <= crl_most_imbalance(pass->type) && is_explained);
}

/* Where the dependent rows have no loads, as a flow's continuity equations have none, neither b nor
 * |b| is amplified. x is then as large as the solution for |b|, but is no null vector, drowns no
 * load, and does not drift when it is refined. */
CRL_SHARED int crl_loads_miss_null_space(const crl_column_state *state, const double *norm,
                                         int type) {
    int is_comparable = norm[CRL_NORM_IMBALANCE] >= CRL_COMPARABLE_RESPONSE;
    int drifts = state->sweeps > 1 && !(state->change < CRL_DRIFTING_CHANGE);
    return (is_comparable ? !drifts : state->doubt == CRL_ROW_CLEAR) &&
           !crl_is_nearly_null(norm, type) && state->doubt < CRL_ROW_DROWNED &&
           state->residual <= (crl_is_single(type) ? 1e-3 : 1e-10);
}

/* Needless null vectors may cost only a few digits of the residual. It may be as large as b only if
 * x is more than one of them, and the imbalance accounts for it: that bounds the error of x's
 * smoothest part. */
CRL_SHARED int crl_is_moderate(const crl_report *report, const crl_column_state *state,
                               const double *norm, const crl_pass *pass) {
    /* A regular part, such as a fine beam, may have a large residual of its own. */
    int is_elsewhere =
        state->doubt != CRL_ROW_LOOSE && crl_epsilon(pass->type) * norm[CRL_NORM_PROBE] <=
                                             crl_straining_share(pass->type) * norm[CRL_NORM_B];
    return crl_has_small_residual(report, state, pass) || is_elsewhere ||
           (!pass->may_widen && crl_is_more_than_null(report, norm, pass) &&
            state->residual <= 16.0 * pass->rows * norm[CRL_NORM_IMBALANCE]);
}

/* Poor pivots look like a singular matrix, so they get no benefit of the doubt for a loose row.
 * Nor does a matrix that may only be graded. */
CRL_SHARED void crl_judge_amplified_balance(const crl_report *report, crl_column_state *state,
                                            const double *norm, const crl_pass *pass) {
    int is_balanced =
        crl_inverts_a(report, pass) && (crl_loads_cancel(report, state, norm, pass) ||
                                        crl_loads_miss_null_space(state, norm, pass->type));
    int is_excused = (state->doubt != CRL_ROW_LOOSE && !crl_may_be_graded(report, pass)) ||
                     pass->has_best_pivots;
    state->is_null = crl_is_nearly_null(norm, pass->type) &&
                     norm[CRL_NORM_IMBALANCE] > crl_plain_imbalance(pass->type);
    if (!is_balanced && report->probe[pass->side].is_stable) {
        crl_find_unbalanced(state);
    } else if (!is_balanced || !is_excused || !crl_is_moderate(report, state, norm, pass)) {
        crl_leave_unproven(state);
    }
}

/* A pinned x exceeds the least solution by no more than the null vectors grow away from their pins.
 * Where they grow little, a large x is what b asks for, as in a fine beam. */
CRL_SHARED void crl_judge_pinned_balance(const crl_report *report, crl_column_state *state,
                                         const double *norm, const crl_pass *pass) {
    state->has_good_pins = report->probe[pass->side].null_growth <= CRL_MOST_NULL_GROWTH;
    if (norm[CRL_NORM_DOUBT] > 0 || !(state->drowns_nothing || state->has_good_pins)) {
        crl_leave_unproven(state);
    } else if (norm[CRL_NORM_IMBALANCE] != 0) {
        crl_find_unbalanced(state);
    }
}

CRL_SHARED void crl_judge_balance(const crl_report *report, crl_column_state *state,
                                  const double *norm, const crl_pass *pass) {
    int is_pinned = report->outcome.is_pinned;
    if (is_pinned) {
        crl_judge_pinned_balance(report, state, norm, pass);
    } else {
        crl_judge_amplified_balance(report, state, norm, pass);
    }
    /* A large residual hides errors in x's smoothest part, which refinement removes. */
    int is_accurate =
        is_pinned ? state->drowns_nothing : crl_has_small_residual(report, state, pass);
    state->is_balanced = state->status == CARACAL_OK;
    state->phase = state->is_balanced && !is_accurate ? CRL_MEASURING : CRL_DONE;
    state->change = HUGE_VAL;
}

/* ---- The end of any pass: first each column of the vectors, then all together ---- */

CRL_SHARED void crl_judge_column(crl_report *report, int column, const crl_pass *pass) {
    crl_column_state *state = &report->column[column];
    double norm[CRL_NORMS];
    for (int i = 0; i < CRL_NORMS; i++) {
        norm[i] = report->norm[i][column];
    }
    for (int i = CRL_NORM_X; i < CRL_NORMS; i++) {
        report->norm[i][column] = 0;
    }
    if (pass->step == 0) {
        state->phase = CRL_REFINING;
        state->sweeps = 0;
        state->exponent = 0;
        state->is_balanced = 0;
        state->is_null = 0;
        state->has_good_pins = 0;
    }
    state->improved = 0;
    int32_t stage = report->outcome.stage;
    if (stage == CRL_STAGE_ITERATE && state->phase < CRL_WAITING) {
        state->phase = crl_judge_iterate(report, column, norm, pass);
        /* Pins leave an imbalance in the residual, where it keeps a moderate x from passing. */
        if (report->outcome.is_pinned && state->phase == CRL_DONE &&
            state->status == CARACAL_INACCURATE && state->shortfall > 1 &&
            state->cause != CRL_CAUSE_UNDERFLOW) {
            crl_find_unbalanced(state);
        }
    } else if (stage == CRL_STAGE_BALANCE && state->phase == CRL_WAITING) {
        crl_judge_balance(report, state, norm, pass);
    } else if (stage != CRL_STAGE_ITERATE && stage != CRL_STAGE_BALANCE && column == 0) {
        crl_judge_probe(report, norm, pass);
    }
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
        verdict->cause = more->cause;
    }
    verdict->steps = CRL_MAX(verdict->steps, more->steps);
    verdict->backward_error = crl_larger_error(verdict->backward_error, more->backward_error);
}

/* The same for one right-hand side, which is the caller's `index`-th. */
CRL_SHARED void crl_merge_column(crl_verdict *verdict, const crl_column_state *state, int32_t index,
                                 int32_t steps) {
    crl_verdict own = {state->status, CRL_IN_SOLVE,          index,
                       steps,         state->backward_error, state->cause};
    crl_merge_verdict(verdict, &own);
}

/* A bit for each phase that some column is in. Those that wait for a regular A go on first. */
CRL_SHARED unsigned crl_advance_columns(crl_report *report, const crl_pass *pass) {
    const crl_probe_result *probe = &report->probe[pass->side];
    int is_regular = probe->method == crl_method_of(pass) && probe->worst_row == CRL_REGULAR_ROW;
    unsigned phases = 0;
    for (int c = 0; c < pass->columns; c++) {
        crl_column_state *state = &report->column[c];
        if (state->phase == CRL_WAITING && is_regular) {
            state->phase =
                state->needs_measuring || probe->amplifies_rounding ? CRL_MEASURING : CRL_DONE;
            state->change = HUGE_VAL; /* only the steps from here on show whether x converges */
        }
        phases |= 1U << state->phase;
    }
    return phases;
}

CRL_SHARED int32_t crl_next_stage(const crl_report *report, const crl_pass *pass, unsigned phases) {
    int32_t stage = report->outcome.stage;
    if (phases & ((1U << CRL_WAITING) - 1)) {
        return CRL_STAGE_ITERATE;
    }
    if (report->probe[pass->side].method == crl_method_of(pass)) {
        return CRL_STAGE_BALANCE;
    }
    if (stage == CRL_STAGE_CONTRACTION && !report->outcome.is_pinned) {
        return CRL_STAGE_SENSITIVITY;
    }
    return stage == CRL_STAGE_SENSITIVITY ? (int32_t)CRL_STAGE_PROBE : stage + 1;
}

/* Adds the columns to the call's verdict. One that is still in doubt has not earned its ok. */
CRL_SHARED void crl_settle(crl_report *report, const crl_pass *pass) {
    crl_verdict verdict = crl_no_verdict();
    if (pass->first_column > 0) {
        verdict = report->outcome.last;
    }
    for (int c = 0; c < pass->columns; c++) {
        crl_column_state *state = &report->column[c];
        if (state->phase != CRL_DONE && state->status == CARACAL_OK) {
            state->status = CARACAL_INACCURATE;
            state->cause = CRL_CAUSE_UNFINISHED;
        }
        crl_merge_column(&verdict, state, pass->first_column + c, state->sweeps - 1);
        crl_clear_norms_of_b(report, c);
    }
    report->outcome.last = verdict;
    report->outcome.is_settled = 1;
    crl_note_failure(&report->outcome);
}

/* Follows crl_judge_column. */
CRL_SHARED void crl_judge_pass(crl_report *report, const crl_pass *pass) {
    unsigned phases = crl_advance_columns(report, pass);
    if (phases == 1U << CRL_DONE || pass->is_last) {
        crl_settle(report, pass);
        return;
    }
    /* An asynchronous solve may have left a probe unfinished. */
    report->probe[pass->side].is_repeated &= report->outcome.stage != CRL_STAGE_ITERATE;
    report->outcome.stage = crl_next_stage(report, pass, phases);
    report->outcome.sets_rhs = report->outcome.stage != CRL_STAGE_ITERATE ||
                               (phases & (1U << CRL_RESCALING | 1U << CRL_MEASURING));
}

#endif
