/* The accuracy ladder after a solve: each right-hand side that has missed its tolerance climbs
 * until it meets it. Steps return their statuses as in ladder.c. */
#include "solver.h"

enum { CRL_MOST_SHORTCUTS = 16 };

/* One right-hand side on its way up. */
typedef struct crl_climb {
    caracal_solver *s;
    int op;
    caracal_dense b;         /* on the host, since x may have taken the caller's place */
    caracal_dense candidate; /* on the host */
    caracal_dense x;         /* the caller's column, which holds the best so far */
    crl_column_state best;
    int32_t steps;
} crl_climb;

/* No step gets below the rounding of x itself, whatever tolerance is asked for. */
static int crl_wants_more(const caracal_solver *s, const crl_column_state *state) {
    double rounding = 4 * crl_epsilon(s->numeric.resident.structure.type) / crl_tolerance(s);
    if (state->status == CARACAL_OK || state->status == CARACAL_NOT_FINITE ||
        state->cause == CRL_CAUSE_UNDERFLOW) {
        return 0;
    }
    /* x may only look large, under single factors or under the scales of earlier values. */
    if ((s->is_mixed || !s->ladder.has_replanned) && state->status == CARACAL_ILL_CONDITIONED) {
        return 1;
    }
    int is_in_doubt = state->cause == CRL_CAUSE_UNPROVEN;
    return !crl_checks(s) || state->status == CARACAL_SINGULAR || is_in_doubt ||
           state->shortfall > CRL_MAX(rounding, 1.0);
}

/* Once a climb has left a solution ill-conditioned, the next of that kind are spared it, if their
 * normwise error has half of the digits that are asked for. */
static int crl_is_worth_climbing(const caracal_solver *s, int op, const crl_column_state *state) {
    int is_in_vain = s->ladder.is_in_vain[op != CARACAL_PLAIN] &&
                     state->status == CARACAL_ILL_CONDITIONED &&
                     state->backward_error <= sqrt(crl_tolerance(s));
    return crl_wants_more(s, state) && !is_in_vain;
}

/* Without the check, nothing would tell whether a step has helped. Nor is any for mixed precision.
 */
static int crl_goes_on_to(const crl_climb *climb, int step) {
    const caracal_solver *s = climb->s;
    return s->options.check != CARACAL_OFF && !s->is_mixed && crl_ladder_reaches(s, step) &&
           crl_wants_more(s, &climb->best);
}

/* Iterating cannot help where stable factors have found no solution. */
static int crl_needs_other_pivots(const crl_column_state *state) {
    return state->cause == CRL_CAUSE_UNBALANCED;
}

static caracal_status crl_attempt(crl_climb *climb, int method) {
    caracal_solver *s = climb->s;
    crl_group group = {climb->op, method, 0, climb->b, climb->candidate};
    crl_outcome outcome;
    crl_column_state state;
    CRL_TRY(crl_solve_group(s, &group, &outcome));
    CRL_TRY(crl_exchange(s, &state, s->numeric.resident.values.report->column, sizeof state));
    climb->steps += outcome.last.steps + 1;
    s->ladder.has_seen_singularity |= state.cause == CRL_CAUSE_UNBALANCED;
    int is_better = state.status == CARACAL_OK || state.cause == CRL_CAUSE_UNBALANCED ||
                    (state.status > 0 && !crl_needs_other_pivots(&climb->best) &&
                     (climb->best.status < 0 || state.shortfall < climb->best.shortfall));
    if (!is_better) {
        return CARACAL_OK;
    }
    climb->best = state;
    return crl_deliver_column(s, &climb->x, &climb->candidate);
}

/* Refinement and then GMRES, with the factors in use. */
static caracal_status crl_iterate(crl_climb *climb, int has_new_factors) {
    caracal_solver *s = climb->s;
    if (has_new_factors) {
        CRL_TRY(crl_attempt(climb, CRL_BY_REFINEMENT));
    }
    if (!crl_goes_on_to(climb, CARACAL_LADDER_GMRES) || crl_needs_other_pivots(&climb->best)) {
        return CARACAL_OK;
    }
    crl_note_step(s, CRL_STEP_GMRES);
    return crl_attempt(climb, CRL_BY_GMRES);
}

/* Raises the small entries on the diagonal of the matrix that is factored, and factors it if there
 * were any, or if that undoes an earlier call. Residuals still use the true matrix. */
static caracal_status crl_regularize(caracal_solver *s, double least) {
    int32_t has_raised = 0;
    int was_regularized = s->ladder.is_regularized;
    crl_auxiliary job = crl_auxiliary_of(CRL_AUX_REGULARIZE);
    job.kept = least;
    job.target = s->numeric.narrow.z;
    CRL_TRY(crl_exchange(s, job.target, &has_raised, sizeof has_raised));
    crl_run_auxiliary(s, &job);
    CRL_TRY(crl_exchange(s, &has_raised, job.target, sizeof has_raised));
    s->ladder.is_regularized = has_raised;
    return has_raised || was_regularized ? crl_factor_again(s) : CARACAL_OK;
}

/* The barrier terms of an interior-point method make thousands of tiny pivots, too many to replace.
 * Raised to sqrt(epsilon) they cost half of the digits, which GMRES wins back (Arioli et al.,
 * 2007). */
static caracal_status crl_climb_by_regularizing(crl_climb *climb) {
    caracal_solver *s = climb->s;
    if (s->ladder.has_regularized || s->ladder.uses_host || crl_needs_other_pivots(&climb->best) ||
        !crl_goes_on_to(climb, CARACAL_LADDER_REPIVOT)) {
        return CARACAL_OK;
    }
    s->ladder.has_regularized = 1;
    caracal_status status =
        crl_regularize(s, crl_doubtful_pivot(s->numeric.resident.structure.type));
    if (s->ladder.is_regularized && status == CARACAL_OK) {
        crl_note_step(s, CRL_STEP_REGULARIZE);
        status = crl_iterate(climb, 1);
    }
    s->shortcuts.regularizes_first = !crl_wants_more(s, &climb->best);
    if (!s->shortcuts.regularizes_first && !crl_ends_climb(status)) {
        status = crl_regularize(s, 0);
    }
    return crl_ends_climb(status) ? status : CARACAL_OK;
}

/* The higher threshold is for these values only. */
static caracal_status crl_factor_cautiously(caracal_solver *s) {
    double *threshold = &s->numeric.resident.values.report->tiny_pivot;
    double doubtful = crl_doubtful_pivot(s->numeric.resident.structure.type);
    double tiny = crl_tiny_pivot(s->numeric.resident.structure.type);
    CRL_TRY(crl_exchange(s, threshold, &doubtful, sizeof doubtful));
    caracal_status status = crl_factor_again(s);
    CRL_TRY(crl_exchange(s, threshold, &tiny, sizeof tiny));
    return status;
}

static caracal_status crl_climb_by_repivoting(crl_climb *climb) {
    caracal_solver *s = climb->s;
    s->ladder.has_repivoted = 1;
    crl_note_step(s, CRL_STEP_REPIVOT);
    caracal_status status = crl_factor_cautiously(s);
    if (status == CARACAL_OK) {
        return crl_iterate(climb, 1);
    }
    if (!crl_ends_climb(status)) {
        status = crl_factor_again(s);
    }
    return crl_ends_climb(status) ? status : CARACAL_OK;
}

static caracal_status crl_climb_by_replanning(crl_climb *climb) {
    caracal_solver *s = climb->s;
    crl_trial trial;
    s->ladder.has_replanned = 1;
    caracal_status status = crl_begin_trial(s, &trial);
    if (status == CARACAL_OK) {
        status = crl_iterate(climb, 1);
    } else if (s->ladder.has_best_pivots && !trial.is_in_place && climb->best.shortfall <= 1) {
        /* The plan stays, and what was held against its pivots no longer counts. */
        status = crl_attempt(climb, CRL_BY_REFINEMENT);
    }
    int has_worked = status == CARACAL_OK && !crl_wants_more(s, &climb->best);
    caracal_status undone = crl_end_trial(s, &trial, has_worked);
    if (crl_ends_climb(undone)) {
        return undone;
    }
    return crl_ends_climb(status) ? status : CARACAL_OK;
}

static caracal_status crl_climb_on_host(crl_climb *climb) {
    caracal_solver *s = climb->s;
    caracal_status status = crl_factor_on_host(s);
    if (status != CARACAL_OK) {
        return status == CARACAL_INACCURATE ? CARACAL_OK : status;
    }
    s->ladder.uses_host = 1;
    status = crl_iterate(climb, 1);
    s->ladder.uses_host = !crl_wants_more(s, &climb->best);
    return status;
}

/* Values that only the host could cure are mostly followed by more of their kind. So the next few
 * climbs try the host first, and twice as many after each time that the other steps fail again. */
static caracal_status crl_try_shortcut(crl_climb *climb) {
    caracal_solver *s = climb->s;
    if (s->shortcuts.left == 0 || s->ladder.has_repivoted ||
        !crl_goes_on_to(climb, CARACAL_LADDER_HOST)) {
        return CARACAL_OK;
    }
    s->shortcuts.left--;
    return crl_climb_on_host(climb);
}

static caracal_status crl_climb_column(crl_climb *climb) {
    caracal_solver *s = climb->s;
    if (s->shortcuts.regularizes_first) {
        CRL_TRY(crl_climb_by_regularizing(climb));
    }
    CRL_TRY(crl_iterate(climb, 0));
    if (s->ladder.uses_host) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_climb_by_regularizing(climb));
    CRL_TRY(crl_try_shortcut(climb));
    if (crl_goes_on_to(climb, CARACAL_LADDER_REPIVOT) && !s->ladder.has_repivoted) {
        CRL_TRY(crl_climb_by_repivoting(climb));
    }
    if (crl_goes_on_to(climb, CARACAL_LADDER_REPLAN) && !s->ladder.has_replanned) {
        CRL_TRY(crl_climb_by_replanning(climb));
    }
    if (crl_goes_on_to(climb, CARACAL_LADDER_HOST)) {
        CRL_TRY(crl_climb_on_host(climb));
        if (s->ladder.uses_host) {
            s->shortcuts.granted = CRL_MIN(2 * s->shortcuts.granted + 2, CRL_MOST_SHORTCUTS);
            s->shortcuts.left = s->shortcuts.granted;
        }
    }
    return CARACAL_OK;
}

/* Takes the group's right-hand sides back from the work vectors, as packed columns. */
static caracal_status crl_recover_b(caracal_solver *s, const crl_group *group,
                                    const crl_column_state *states, void *b) {
    const crl_system *system = &s->analysis.system;
    crl_vectors v = crl_vectors_of(s, group);
    int type = s->numeric.resident.structure.type;
    CRL_TRY(crl_need_host_vectors(s, v.width));
    CRL_TRY(crl_exchange(s, s->host_vectors.memory, v.b,
                         (size_t)system->n * (size_t)v.width * crl_value_bytes(type)));
    for (int32_t i = 0; i < system->n; i++) {
        int64_t row = system->place[v.side][i];
        for (int64_t c = 0; c < group->b.cols; c++) {
            crl_number value = crl_number_at(type, s->host_vectors.memory, row * v.width + c);
            value = crl_number_shifted(value, -states[c].exponent);
            crl_number_put(type, b, i + c * system->n,
                           v.conjugates ? crl_number_conjugate(value) : value);
        }
    }
    return CARACAL_OK;
}

/* What single factors have failed at says nothing of the matrix, so it counts as no solution. */
static void crl_disown_doubtful(crl_column_state *states, int64_t columns) {
    for (int64_t c = 0; c < columns; c++) {
        if (states[c].status > CARACAL_OK) {
            states[c].status = CARACAL_SINGULAR;
        }
    }
}

/* `room` has a column for each right-hand side, and one more. */
static caracal_status crl_climb_columns(caracal_solver *s, const crl_group *group,
                                        const caracal_dense *room, crl_column_state *states,
                                        crl_outcome *outcome) {
    CRL_TRY(crl_recover_b(s, group, states, room->values));
    int was_mixed = s->is_mixed;
    int has_new_factors = 0;
    if (crl_factors_are_untended(s, outcome)) {
        crl_forget_ladder(s);
        caracal_status status = crl_tend_factors(s, outcome);
        s->numeric.is_factored &= status != CARACAL_SINGULAR;
        CRL_TRY(status);
        has_new_factors = 1;
    }
    if (crl_may_climb_to_double(s)) {
        CRL_TRY(crl_climb_to_double(s, "refinement falls short"));
        has_new_factors = 1;
    }
    if (was_mixed && !s->is_mixed) {
        crl_disown_doubtful(states, group->b.cols);
    }
    crl_verdict verdict = crl_no_verdict();
    for (int32_t c = 0; c < group->b.cols; c++) {
        crl_climb climb = {s,
                           group->op,
                           crl_some_columns(room, c, 1),
                           crl_some_columns(room, group->b.cols, 1),
                           crl_some_columns(&group->x, c, 1),
                           states[c],
                           outcome->last.steps};
        /* What the former factors made of a column says nothing of the new ones. */
        if (has_new_factors && climb.best.status != CARACAL_OK) {
            CRL_TRY(crl_attempt(&climb, CRL_BY_REFINEMENT));
        }
        if (crl_is_worth_climbing(s, group->op, &climb.best)) {
            s->ladder.has_seen_singularity |= climb.best.cause == CRL_CAUSE_UNBALANCED;
            CRL_TRY(crl_climb_column(&climb));
            has_new_factors = 1;
            s->ladder.is_in_vain[group->op != CARACAL_PLAIN] |=
                climb.best.status == CARACAL_ILL_CONDITIONED;
        }
        crl_merge_column(&verdict, &climb.best, c, climb.steps);
    }
    outcome->last = verdict;
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_climb_group(caracal_solver *s, const crl_group *group,
                                            crl_outcome *outcome) {
    crl_column_state states[CRL_WIDE];
    CRL_TRY(crl_exchange(s, states, s->numeric.resident.values.report->column, sizeof states));
    int wants_more = 0;
    int is_untended = crl_factors_are_untended(s, outcome);
    for (int32_t c = 0; c < group->b.cols; c++) {
        wants_more |= is_untended ? crl_wants_more(s, &states[c])
                                  : crl_is_worth_climbing(s, group->op, &states[c]);
    }
    if (!wants_more) {
        return CARACAL_OK;
    }
    caracal_dense room = crl_host_columns(group->b.type, group->b.rows, group->b.cols + 1, NULL);
    CRL_TRY(crl_need_room(s, &s->climbing_columns, room.rows * room.cols));
    room.values = s->climbing_columns.memory;
    return crl_climb_columns(s, group, &room, states, outcome);
}
