/* The ladder after a solve. Each right-hand side that has missed its tolerance goes through the
 * table crl_climb_steps, until it meets it. */
#include "recovery.h"

enum { CRL_MOST_SHORTCUTS = 16 };

/* One right-hand side on its way up. */
typedef struct crl_climb {
    int op;
    caracal_dense b;         /* on the host, since x may have taken the caller's place */
    caracal_dense candidate; /* on the host */
    caracal_dense x;         /* the caller's column, which holds the best so far */
    crl_column_state best;
    int32_t steps;
} crl_climb;

/* No step gets below the rounding of x itself, whatever tolerance is asked for. */
static int crl_wants_more(const crl_recovery *r, const crl_column_state *state) {
    const crl_factors *f = r->factors;
    double rounding = 4 * crl_epsilon(f->type) / crl_tolerance(r->ctx, f);
    if (state->status == CARACAL_OK || state->status == CARACAL_NOT_FINITE ||
        state->cause == CRL_CAUSE_UNDERFLOW) {
        return 0;
    }
    /* x may only look large, under single factors or under the scales of earlier values. */
    if ((f->is_mixed || !r->ladder.has_replanned) && state->status == CARACAL_ILL_CONDITIONED) {
        return 1;
    }
    int is_in_doubt = state->cause == CRL_CAUSE_UNPROVEN;
    return !crl_checks(r->ctx, f) || state->status == CARACAL_SINGULAR || is_in_doubt ||
           state->shortfall > CRL_MAX(rounding, 1.0);
}

/* Once a climb has left a solution ill-conditioned, the next of that kind are spared it, if their
 * normwise error has half of the digits that are asked for. */
static int crl_is_worth_climbing(const crl_recovery *r, int op, const crl_column_state *state) {
    int is_in_vain = r->ladder.is_in_vain[op != CARACAL_PLAIN] &&
                     state->status == CARACAL_ILL_CONDITIONED &&
                     state->backward_error <= sqrt(crl_tolerance(r->ctx, r->factors));
    return crl_wants_more(r, state) && !is_in_vain;
}

/* Whether the option "ladder" allows a step, and the solution still needs one. There are no steps
 * without the check, which tells whether they help, and none for single factors. */
static int crl_goes_on_to(const crl_recovery *r, const crl_climb *climb, int level) {
    return r->ctx->options.check != CARACAL_OFF && !r->factors->is_mixed &&
           crl_ladder_reaches(r->ctx, level) && crl_wants_more(r, &climb->best);
}

/* Iterating cannot help where stable factors have found no solution. */
static int crl_needs_other_pivots(const crl_column_state *state) {
    return state->cause == CRL_CAUSE_UNBALANCED;
}

/* Solves with the factors in use, and keeps the solution if it is the best so far. */
static caracal_status crl_attempt(crl_recovery *r, crl_climb *climb, int method) {
    crl_factors *f = r->factors;
    crl_group group = {climb->op, method, 0, climb->b, climb->candidate};
    crl_outcome outcome;
    crl_column_state state;
    CRL_TRY(climb->op == CARACAL_PLAIN ? CARACAL_OK : crl_need_columns(r->ctx, f));
    CRL_TRY(crl_solve_group(r->ctx, f, r->work, &group, &outcome));
    CRL_TRY(crl_memcpy(r->ctx, &state, f->shard.resident.values.report->column, sizeof state));
    climb->steps += outcome.last.steps + 1;
    f->found.looks_singular |= crl_needs_other_pivots(&state);
    int is_better = state.status == CARACAL_OK || crl_needs_other_pivots(&state) ||
                    (state.status > 0 && !crl_needs_other_pivots(&climb->best) &&
                     (climb->best.status < 0 || state.shortfall < climb->best.shortfall));
    if (!is_better) {
        return CARACAL_OK;
    }
    climb->best = state;
    return crl_copy_column(r->ctx, &climb->x, &climb->candidate, &climb->x);
}

/* ---- The steps. Each returns at once if it does not apply. ---- */

static caracal_status crl_step_gmres(crl_recovery *r, crl_climb *climb) {
    if (crl_needs_other_pivots(&climb->best)) {
        return CARACAL_OK;
    }
    crl_note_step(r, CRL_STEP_GMRES);
    return crl_attempt(r, climb, CRL_BY_GMRES);
}

/* New factors get refinement, and then GMRES. */
static caracal_status crl_try_factors(crl_recovery *r, crl_climb *climb) {
    CRL_TRY(crl_attempt(r, climb, CRL_BY_REFINEMENT));
    return crl_goes_on_to(r, climb, CARACAL_LADDER_GMRES) ? crl_step_gmres(r, climb) : CARACAL_OK;
}

/* Raises the small entries on the diagonal of the matrix that is factored, and factors it if there
 * were any, or if that undoes an earlier call. Residuals still use the true matrix. */
static caracal_status crl_regularize(crl_recovery *r, double least) {
    crl_diagnosis *found = &r->factors->found;
    int32_t has_raised = 0;
    int was_regularized = found->is_regularized;
    crl_auxiliary job = crl_auxiliary_of(CRL_AUX_REGULARIZE);
    job.kept = least;
    job.target = r->factors->shard.narrow.z;
    CRL_TRY(crl_memcpy(r->ctx, job.target, &has_raised, sizeof has_raised));
    crl_run_auxiliary(r->ctx, &job);
    CRL_TRY(crl_memcpy(r->ctx, &has_raised, job.target, sizeof has_raised));
    found->is_regularized = has_raised;
    return has_raised || was_regularized ? crl_factor_again(r) : CARACAL_OK;
}

/* The barrier terms of an interior-point method make thousands of tiny pivots, too many to replace.
 * Raising them to sqrt(epsilon) costs half of the digits. GMRES wins those back (Arioli et al.,
 * 2007). */
static caracal_status crl_step_regularize(crl_recovery *r, crl_climb *climb) {
    if (r->ladder.has_regularized || crl_needs_other_pivots(&climb->best)) {
        return CARACAL_OK;
    }
    r->ladder.has_regularized = 1;
    caracal_status status = crl_regularize(r, crl_doubtful_pivot(r->factors->type));
    if (r->factors->found.is_regularized && status == CARACAL_OK) {
        crl_note_step(r, CRL_STEP_REGULARIZE);
        status = crl_try_factors(r, climb);
    }
    r->lessons.regularizes_first = !crl_wants_more(r, &climb->best);
    CRL_TRY(crl_fatal_part(status));
    return r->lessons.regularizes_first ? CARACAL_OK : crl_fatal_part(crl_regularize(r, 0));
}

static caracal_status crl_step_regularize_first(crl_recovery *r, crl_climb *climb) {
    return r->lessons.regularizes_first ? crl_step_regularize(r, climb) : CARACAL_OK;
}

/* Replaces and corrects more pivots. The higher threshold is for these values only. */
static caracal_status crl_step_repivot(crl_recovery *r, crl_climb *climb) {
    if (r->ladder.has_repivoted) {
        return CARACAL_OK;
    }
    r->ladder.has_repivoted = 1;
    crl_note_step(r, CRL_STEP_REPIVOT);
    double *threshold = &r->factors->shard.resident.values.report->tiny_pivot;
    double doubtful = crl_doubtful_pivot(r->factors->type);
    double tiny = crl_tiny_pivot(r->factors->type);
    CRL_TRY(crl_memcpy(r->ctx, threshold, &doubtful, sizeof doubtful));
    caracal_status status = crl_factor_again(r);
    CRL_TRY(crl_memcpy(r->ctx, threshold, &tiny, sizeof tiny));
    CRL_TRY(crl_fatal_part(status));
    return status == CARACAL_OK ? crl_try_factors(r, climb) : crl_fatal_part(crl_factor_again(r));
}

static caracal_status crl_step_replan(crl_recovery *r, crl_climb *climb) {
    if (r->ladder.has_replanned) {
        return CARACAL_OK;
    }
    crl_trial trial;
    caracal_status status = crl_begin_trial(r, &trial);
    if (status == CARACAL_OK) {
        status = crl_try_factors(r, climb);
    } else if (r->factors->found.has_best_pivots && !trial.is_in_place &&
               climb->best.shortfall <= 1) {
        /* A new plan would be the same, so a doubt that blamed its pivots is judged again. */
        status = crl_attempt(r, climb, CRL_BY_REFINEMENT);
    }
    CRL_TRY(crl_end_trial(r, &trial, status == CARACAL_OK && !crl_wants_more(r, &climb->best)));
    return crl_fatal_part(status);
}

static caracal_status crl_try_host(crl_recovery *r, crl_climb *climb) {
    caracal_status status = crl_factor_on_host(r);
    if (status != CARACAL_OK) {
        return status == CARACAL_INACCURATE ? CARACAL_OK : status;
    }
    r->factors->found.uses_host = 1;
    status = crl_try_factors(r, climb);
    r->factors->found.uses_host = !crl_wants_more(r, &climb->best);
    return status;
}

/* Values that only the host could cure are mostly followed by more of their kind. So the next few
 * climbs take a shortcut there, and twice as many after each time that the other steps fail. */
static caracal_status crl_step_host(crl_recovery *r, crl_climb *climb) {
    crl_lessons *lessons = &r->lessons;
    CRL_TRY(crl_try_host(r, climb));
    if (r->factors->found.uses_host) {
        lessons->shortcuts_granted =
            CRL_MIN(2 * lessons->shortcuts_granted + 2, CRL_MOST_SHORTCUTS);
        lessons->shortcuts_left = lessons->shortcuts_granted;
    }
    return CARACAL_OK;
}

static caracal_status crl_step_shortcut_to_host(crl_recovery *r, crl_climb *climb) {
    if (r->lessons.shortcuts_left == 0 || r->ladder.has_repivoted) {
        return CARACAL_OK;
    }
    r->lessons.shortcuts_left--;
    return crl_try_host(r, climb);
}

static const struct {
    int level; /* the least option "ladder" that allows it; above GMRES, steps replace factors */
    caracal_status (*take)(crl_recovery *r, crl_climb *climb);
} crl_climb_steps[] = {{CARACAL_LADDER_REPIVOT, crl_step_regularize_first},
                       {CARACAL_LADDER_GMRES, crl_step_gmres},
                       {CARACAL_LADDER_REPIVOT, crl_step_regularize},
                       {CARACAL_LADDER_HOST, crl_step_shortcut_to_host},
                       {CARACAL_LADDER_REPIVOT, crl_step_repivot},
                       {CARACAL_LADDER_REPLAN, crl_step_replan},
                       {CARACAL_LADDER_HOST, crl_step_host}};

/* The host's factors are the best that there are, so no step replaces them. */
static caracal_status crl_climb_column(crl_recovery *r, crl_climb *climb) {
    r->factors->found.looks_singular |= crl_needs_other_pivots(&climb->best);
    for (int i = 0; i < CRL_COUNT_OF(crl_climb_steps); i++) {
        int level = crl_climb_steps[i].level;
        if (crl_goes_on_to(r, climb, level) &&
            (level == CARACAL_LADDER_GMRES || !r->factors->found.uses_host)) {
            CRL_TRY(crl_climb_steps[i].take(r, climb));
        }
    }
    r->ladder.is_in_vain[climb->op != CARACAL_PLAIN] |=
        climb->best.status == CARACAL_ILL_CONDITIONED;
    return CARACAL_OK;
}

/* ---- A group of right-hand sides ---- */

/* Takes the group's right-hand sides back from the work vectors, as packed columns. */
static caracal_status crl_read_back_b(crl_recovery *r, const crl_group *group,
                                      const crl_column_state *states, void *b) {
    const crl_factors *f = r->factors;
    crl_vectors v = crl_vectors_of(f, group);
    crl_host_array *copy = &r->work->host_vectors;
    CRL_TRY(crl_need_host_array(&r->ctx->mem, copy, crl_work_vector_bytes(f, v.width)));
    CRL_TRY(crl_memcpy(r->ctx, copy->memory, v.b, crl_work_vector_bytes(f, v.width)));
    for (int32_t i = 0; i < f->system.n; i++) {
        int64_t row = f->system.place[v.side][i];
        for (int64_t c = 0; c < group->b.cols; c++) {
            crl_number value = crl_number_at(f->type, copy->memory, row * v.width + c);
            value = crl_number_shifted(value, -states[c].exponent);
            crl_number_put(f->type, b, i + c * f->system.n,
                           v.conjugates ? crl_number_conjugate(value) : value);
        }
    }
    return CARACAL_OK;
}

/* `columns` has one for each right-hand side, and one more for candidates. */
static caracal_status crl_climb_columns(crl_recovery *r, const crl_group *group,
                                        const caracal_dense *columns,
                                        const crl_column_state *states, crl_outcome *outcome) {
    int was_mixed = r->factors->is_mixed;
    int has_new_factors = crl_needs_review(r->factors, outcome);
    if (has_new_factors) {
        CRL_TRY(crl_review_late(r, outcome));
    }
    if (crl_may_climb_to_double(r)) {
        CRL_TRY(crl_climb_to_double(r, "refinement falls short"));
        has_new_factors = 1;
    }
    crl_verdict verdict = crl_no_verdict();
    for (int32_t c = 0; c < group->b.cols; c++) {
        crl_climb climb = {group->op,
                           crl_some_columns(columns, c, 1),
                           crl_some_columns(columns, group->b.cols, 1),
                           crl_some_columns(&group->x, c, 1),
                           states[c],
                           outcome->last.steps};
        /* A doubtful solution from single factors says nothing of A, so it counts as none. */
        if (was_mixed && !r->factors->is_mixed && climb.best.status > CARACAL_OK) {
            climb.best.status = CARACAL_SINGULAR;
        }
        /* What the former factors made of a column says nothing of the new ones. */
        if (has_new_factors && climb.best.status != CARACAL_OK) {
            CRL_TRY(crl_attempt(r, &climb, CRL_BY_REFINEMENT));
        }
        if (crl_is_worth_climbing(r, group->op, &climb.best)) {
            CRL_TRY(crl_climb_column(r, &climb));
            has_new_factors = 1;
        }
        crl_merge_column(&verdict, &climb.best, c, climb.steps);
    }
    outcome->last = verdict;
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_climb_group(crl_recovery *r, const crl_group *group,
                                            crl_outcome *outcome) {
    const crl_factors *f = r->factors;
    crl_column_state states[CRL_WIDE];
    CRL_TRY(crl_memcpy(r->ctx, states, f->shard.resident.values.report->column, sizeof states));
    int wants_more = 0;
    for (int32_t c = 0; c < group->b.cols; c++) {
        wants_more |= crl_needs_review(f, outcome)
                          ? crl_wants_more(r, &states[c])
                          : crl_is_worth_climbing(r, group->op, &states[c]);
    }
    if (!wants_more) {
        return CARACAL_OK;
    }
    caracal_dense columns = crl_host_columns(f->type, group->b.rows, group->b.cols + 1, NULL);
    CRL_TRY(crl_need_host_array(&r->ctx->mem, &r->columns,
                                crl_column_bytes(&columns) * (size_t)columns.cols));
    columns.values = r->columns.memory;
    CRL_TRY(crl_read_back_b(r, group, states, columns.values));
    return crl_climb_columns(r, group, &columns, states, outcome);
}
