/* The rules that turn a report into statuses, and choose what the next pass does. */
#ifndef CRL_VERDICT_H
#define CRL_VERDICT_H

#include "balance.h"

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
    int has_replaced = outcome->pivots[CRL_REPLACED_PIVOT] > 0;
    outcome->is_pinned = has_replaced && crl_pins_pivots(report);
    outcome->is_perturbed = outcome->is_pinned || report->shift != 0 ||
                            (has_replaced && report->tiny_pivot > report->rounding);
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
    outcome->has_no_factors =
        verdict.status < 0 || (verdict.status > 0 && report->refuses_poor_pivots);
    report->largest_multiplier_so_far = 0;
    report->negative_pivots_so_far = 0;
    report->rebalancings = 0;
    report->asymmetry = 0;
    report->not_finite_entry = 0;
    crl_note_grounding(report);
    for (int side = 0; side < CRL_SIDES; side++) {
        report->probe[side].method = 0;
        report->probe[side].is_redrawn = 0;
    }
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
        state->is_moderate = 0;
        state->may_miss = 0;
        state->may_cancel = 0;
        state->seems_to_miss = 0;
        state->nearly_cancels = 0;
        state->is_plausible = 0;
        state->awaits_refining = 0;
        state->is_final = 0;
        state->may_be_drained = 0;
        state->may_overlap = 0;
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
    } else if (stage == CRL_STAGE_SCREEN && column == 0) {
        crl_judge_screen(report, norm, pass);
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
    int is_cleared = report->grounding[pass->side].clearance == CRL_CLEARED;
    unsigned phases = 0;
    for (int c = 0; c < pass->columns; c++) {
        crl_column_state *state = &report->column[c];
        if (state->phase == CRL_WAITING && (is_regular || (is_cleared && state->is_plausible))) {
            int is_measured = state->needs_measuring || probe->amplifies_rounding;
            state->phase = is_measured && !state->is_plausible ? CRL_MEASURING : CRL_DONE;
            state->change = HUGE_VAL; /* only the steps from here on show whether x converges */
        }
        phases |= 1U << state->phase;
    }
    return phases;
}

/* The screen would be a sweep too many if a column needs the probe anyway, or if it is likely to
 * fail. The dense LU has none. */
CRL_SHARED int crl_is_worth_screening(const crl_report *report, const crl_pass *pass) {
    for (int c = 0; c < pass->columns; c++) {
        if (report->column[c].phase == CRL_WAITING && !report->column[c].is_plausible) {
            return 0;
        }
    }
    return !pass->is_dense && crl_passes_screen(report, pass);
}

CRL_SHARED int32_t crl_next_stage(const crl_report *report, const crl_pass *pass, unsigned phases) {
    int32_t stage = report->outcome.stage;
    if (phases & ((1U << CRL_WAITING) - 1)) {
        return CRL_STAGE_ITERATE;
    }
    if (report->probe[pass->side].method == crl_method_of(pass)) {
        return CRL_STAGE_BALANCE;
    }
    if (stage == CRL_STAGE_ITERATE) {
        return crl_is_worth_screening(report, pass) ? CRL_STAGE_SCREEN : CRL_STAGE_PROBE;
    }
    if (stage == CRL_STAGE_CONTRACTION && !report->outcome.is_pinned) {
        return CRL_STAGE_SENSITIVITY;
    }
    const crl_probe_result *probe = &report->probe[pass->side];
    int starts_again = stage == CRL_STAGE_PROBE
                           ? probe->worst_row == CRL_REGULAR_ROW && !probe->is_repeated
                           : stage >= CRL_STAGE_SENSITIVITY && probe->is_repeated;
    if (starts_again) {
        return CRL_STAGE_PROBE;
    }
    return stage == CRL_STAGE_OTHER_SIGNS ? stage : stage + 1;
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
