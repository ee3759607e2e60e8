/* Whether b has a solution, where the executor's verdict has doubted it. With the left null vectors
 * in hand the question is plain: in each part, the weighted loads must cancel.
 *
 * That clears loads which miss the null space, as a floating circuit's voltage source or a force in
 * an enclosed flow does. It also clears those that cancel only to the rounding of A x. And where
 * they plainly do not cancel, it spares the ladder. */
#include "weights.h"

#include "../verdict/iterates.h"

/* Weights that leak more could show a plain imbalance in the b of a moderate x. */
#define CRL_MOST_LEAK_OF_WEIGHTS 1e-10

enum {
    CRL_UNDECIDED,
    CRL_HAS_SOLUTION,
    CRL_HAS_NO_SOLUTION,
    CRL_NONE_IF_SINGULAR /* the loads do not cancel, but the weights prove no null vector */
};

static double crl_terms_of_row(const crl_weights *w, const caracal_dense *x, int32_t row) {
    const crl_lines *rows = &w->system->lines[w->side];
    double terms = 0;
    for (int32_t p = rows->start[row]; p < rows->start[row + 1]; p++) {
        crl_number unknown = crl_number_at(w->type, x->values, w->callers_column[rows->index[p]]);
        terms += crl_number_size(crl_weighed_entry(w, rows, p)) * crl_number_size(unknown);
    }
    return terms;
}

/* Assembly leaves noise in b where there should be zeros. It is at the rounding of other loads, and
 * of its own row's terms. Those must be a pinned x's, since any load is at the rounding of an x
 * that it has amplified. */
static void crl_add_load(const crl_weights *w, const crl_doubted *doubted, int32_t row,
                         double largest_load) {
    crl_weighed_part *part = &w->part[w->part_of_row[row]];
    crl_number load = crl_load_of_row(w, doubted, row);
    crl_number weight = crl_weight_of_row(w, row);
    double size = crl_number_size(load);
    double largest = largest_load / w->row_scale[row];
    int is_unamplified = doubted->x && part->is_pinned;
    double terms = is_unamplified ? crl_terms_of_row(w, doubted->x, row) : 0;
    double noise = CRL_FAINT_NOISE * fmin(terms, largest);
    crl_add_to_total(&part->loads.total, crl_number_product(weight, load));
    part->loads.faint +=
        size <= crl_straining_share(w->type) * largest ? crl_number_size(weight) * size : 0;
    part->loads.rounding +=
        doubted->is_exact ? 0 : crl_number_size(weight) * crl_epsilon(w->type) * terms;
    part->loads.has_true_load |= size > noise;
}

/* The dependent row bounds the imbalance that stray weights leave by the rounding of A x. That
 * says little unless x is moderate. */
static int crl_may_ignore_strays(const crl_doubted *doubted) {
    const crl_column_state *state = doubted->state;
    return doubted->is_pinned && !doubted->is_exact && state->is_moderate && state->may_cancel &&
           state->shortfall <= 1;
}

/* Returns the most that one row could add to any part. */
static double crl_sum_loads(const crl_weights *w, const crl_doubted *doubted) {
    double largest_load = crl_largest_scaled_load(w, doubted);
    double largest_weight = 0;
    int ignores_strays = w->has_strays && crl_may_ignore_strays(doubted);
    for (int32_t row = 0; row < w->system->n; row++) {
        memset(&w->part[row].loads, 0, sizeof(crl_part_loads));
    }
    for (int32_t row = 0; row < w->system->n; row++) {
        crl_number weight = crl_weight_of_row(w, row);
        if (ignores_strays && w->is_stray[row]) {
            continue;
        }
        if (w->part_of_row[row] >= 0) {
            crl_add_load(w, doubted, row, largest_load);
            largest_weight = fmax(largest_weight, crl_number_size(weight) / w->row_scale[row]);
        } else if (w->adjacent_row[row] >= 0) {
            crl_number *light = &w->part[w->part_of_row[w->adjacent_row[row]]].loads.light;
            *light = crl_number_sum(*light,
                                    crl_number_product(weight, crl_load_of_row(w, doubted, row)));
        }
    }
    return largest_weight * largest_load;
}

static int crl_are_balanced(const crl_part_loads *loads, const crl_doubted *doubted, int type) {
    double size = loads->total.size;
    double explained =
        fmin(CRL_ROUNDING_OF_PART * loads->rounding, crl_drowning_share(type) * size);
    double most = fmax(crl_slight_imbalance(type) * size, explained);
    int cancel = size > 0 && crl_is_finite(size) && crl_least_imbalance(loads) <= most;
    return !loads->has_true_load || (doubted->state->may_cancel && cancel);
}

/* It is 0 unless it is plain. Faint loads may be noise, which only pins can tell. */
static double crl_plain_imbalance(const crl_part_loads *loads, int type) {
    double imbalance = crl_number_size(loads->total.sum) - loads->faint;
    return imbalance > crl_most_imbalance(type) * loads->total.size ? imbalance : 0;
}

static int crl_needs_refining(const crl_column_state *state, int type) {
    return state->is_moderate ? !(state->residual <= CRL_MOST_MODERATE_RESIDUAL)
                              : !crl_leaves_little(state, type);
}

static int crl_may_be_cleared(const crl_column_state *state) {
    return (state->may_miss || state->may_cancel) && state->shortfall <= 1;
}

/* Noise carries weight into rows that have none. But beside a constraint in other units, true
 * entries can look like noise. So it is ignored only second, and only if x leaves little of b. */
static int crl_may_ignore_noise(const crl_column_state *state, int type) {
    return crl_leaves_little(state, type) || state->may_cancel;
}

/* Whether the pins' null vectors are all found, and lose nothing to rounding. No swallowed link can
 * then drain another part into theirs. */
static int crl_has_tight_parts(const crl_weights *w) {
    for (int32_t row = 0; row < w->system->n; row++) {
        const crl_weighed_part *part = &w->part[row];
        if ((part->is_pinned || part->is_amplified) && !part->is_null) {
            return 0;
        }
    }
    return !w->has_lost_pins && w->null_parts > 0;
}

/* One whose signs differ can be missed by the random loads that make the weights, or outshone. The
 * count of small pivots tells, unless swallowed links have made some of them. */
static int crl_may_lack_null_vector(const crl_weights *w, const crl_doubted *doubted) {
    const crl_column_state *state = doubted->state;
    return !doubted->is_pinned && state->may_overlap && !state->may_be_drained &&
           w->null_parts < doubted->small_pivots;
}

static int crl_judge_loads(const crl_weights *w, const crl_doubted *doubted) {
    double largest_term = crl_sum_loads(w, doubted);
    crl_part_loads all;
    memset(&all, 0, sizeof all);
    int is_beside_pins =
        doubted->is_pinned && (!doubted->state->may_be_drained || crl_has_tight_parts(w));
    int leaves_rounding = doubted->state->residual <= 10 * crl_epsilon(w->type);
    int are_balanced = (!w->ignore_noise || crl_may_ignore_noise(doubted->state, w->type)) &&
                       (!w->has_lost_pins || leaves_rounding) &&
                       !crl_may_lack_null_vector(w, doubted);
    for (int32_t row = 0; row < w->system->n; row++) {
        const crl_weighed_part *part = &w->part[row];
        if (w->part_of_row[row] != row) {
            continue;
        }
        if (part->is_amplified && part->is_null && !w->ignore_noise &&
            crl_plain_imbalance(&part->loads, w->type) > 0) {
            return CRL_HAS_NO_SOLUTION;
        }
        /* Beside pins, such a part is regular, as a fine beam is, if x is moderate or converges. */
        int may_be_regular = !part->is_null && !part->is_amplified && !part->is_pinned;
        are_balanced &=
            (may_be_regular && is_beside_pins) || crl_are_balanced(&part->loads, doubted, w->type);
        if (part->is_amplified) {
            all.total.sum = crl_number_sum(all.total.sum, part->loads.total.sum);
            all.total.size += part->loads.total.size;
        }
    }
    if (crl_may_be_cleared(doubted->state)) {
        return are_balanced ? CRL_HAS_SOLUTION : CRL_UNDECIDED;
    }
    /* Parts that are not null may belong together. But unstable factors can make them up, and then
     * the weights leak. An imbalance that is real is left in the residual. */
    double imbalance = w->leak <= CRL_MOST_LEAK_OF_WEIGHTS ? crl_plain_imbalance(&all, w->type) : 0;
    int is_left = doubted->state->residual * all.total.size >= imbalance;
    return is_left && imbalance > crl_moderate_share(w->type) * largest_term ? CRL_NONE_IF_SINGULAR
                                                                             : CRL_UNDECIDED;
}

static caracal_status crl_weigh_and_judge(crl_recovery *r, const crl_doubted *doubted,
                                          int *answer) {
    caracal_status status = crl_weigh_rows(r, r->weights);
    if (status == CARACAL_OK && !crl_may_be_cleared(doubted->state)) {
        crl_measure_leak(r->weights);
    }
    *answer = status == CARACAL_OK ? crl_judge_loads(r->weights, doubted) : CRL_UNDECIDED;
    for (int weighings = 1; status == CARACAL_OK && *answer == CRL_UNDECIDED; weighings++) {
        /* An x that leaves much of b is no sign of loads with slight weights. */
        int may_be_slight = crl_leaves_little(doubted->state, r->weights->type);
        if (weighings > 1 && !(may_be_slight && crl_may_weigh_again(r->weights, weighings))) {
            break;
        }
        status = crl_weigh_rows_again(r, r->weights);
        *answer = status == CARACAL_OK ? crl_judge_loads(r->weights, doubted) : CRL_UNDECIDED;
    }
    return crl_fatal_part(status);
}

/* A left null vector that dies out, as a repeated unknown's does, sinks below the loads that made
 * it. The right ones may prove instead that every small pivot stands for a null vector. */
static caracal_status crl_prove_by_other_side(crl_recovery *r, int side, int *answer) {
    int32_t small_pivots = r->factors->reviewed.pivots[CRL_SMALL_PIVOT];
    caracal_status status = CARACAL_INACCURATE;
    if (small_pivots > 0) {
        CRL_TRY(crl_start_weighing(r, !side, CRL_BY_ONE_SWEEP));
        status = crl_weigh_rows(r, r->weights);
    }
    int is_proven = status == CARACAL_OK && r->weights->null_parts >= small_pivots;
    *answer = is_proven ? CRL_HAS_NO_SOLUTION : CRL_UNDECIDED;
    return crl_fatal_part(status);
}

/* The true values come back afterwards, since residuals need them. */
static caracal_status crl_weigh_without_noise(crl_recovery *r, const crl_doubted *doubted,
                                              int *answer) {
    crl_weights *w = r->weights;
    void *true_values = w->values;
    crl_swallowed swallowed = {0, 0};
    caracal_status status = crl_read_matrix(r->ctx, r->factors, 0, &w->values);
    if (status == CARACAL_OK) {
        status = crl_drop_noise(r->ctx, r->factors, w->values, &swallowed);
    }
    w->ignore_noise = swallowed.has_noise;
    if (status == CARACAL_OK && swallowed.has_noise) {
        status = crl_weigh_and_judge(r, doubted, answer);
    }
    crl_free(&r->ctx->mem, w->values);
    w->values = true_values;
    return status;
}

/* Only double factors of floats resolve weights as small as the rounding of A. With several pins,
 * one null vector's stray weights could cover another's true ones. */
static caracal_status crl_judge_without_strays(crl_recovery *r, const crl_doubted *doubted,
                                               int *answer) {
    crl_weights *w = r->weights;
    if (!crl_may_ignore_strays(doubted) || !crl_is_widened(r->factors) ||
        crl_replaced_pivots(r->factors) != 1 || !w->are_current) {
        return CARACAL_OK;
    }
    caracal_status status = crl_find_stray_weights(r, w);
    w->has_strays = status == CARACAL_OK;
    if (w->has_strays && crl_judge_loads(w, doubted) == CRL_HAS_SOLUTION) {
        *answer = CRL_HAS_SOLUTION;
    } else {
        w->has_strays = 0;
    }
    return crl_fatal_part(status);
}

/* A large x of exact floats comes from a tiny eigenvalue, whose vector must not pass for a null
 * vector. With a moderate x that is only cautious: it keeps the loads on its rows in doubt. */
static int crl_wants_light_loads(const crl_doubted *doubted) {
    return doubted->is_pinned && doubted->is_exact && !doubted->state->is_moderate;
}

static int crl_has_weights(const crl_recovery *r, const crl_doubted *doubted) {
    const crl_weights *w = r->weights;
    return w && w->are_current && w->side == crl_side_of_op(doubted->op) &&
           w->has_light_loads == crl_wants_light_loads(doubted);
}

static caracal_status crl_decide_loads(crl_recovery *r, const crl_doubted *doubted, int *answer) {
    int side = crl_side_of_op(doubted->op);
    *answer = crl_has_weights(r, doubted) ? crl_judge_loads(r->weights, doubted) : CRL_UNDECIDED;
    if (*answer == CRL_HAS_SOLUTION || *answer == CRL_HAS_NO_SOLUTION ||
        crl_has_given_up(r, doubted->op)) {
        return CARACAL_OK;
    }
    /* Weights that are to refute b prove themselves, but those that clear it need refining. */
    int method = crl_may_be_cleared(doubted->state) ? CRL_BY_BRIEF_REFINEMENT : CRL_BY_ONE_SWEEP;
    CRL_TRY(crl_start_weighing(r, side, method));
    r->weights->has_light_loads = crl_wants_light_loads(doubted);
    CRL_TRY(crl_weigh_and_judge(r, doubted, answer));
    if (*answer == CRL_NONE_IF_SINGULAR) {
        return crl_prove_by_other_side(r, side, answer);
    }
    CRL_TRY(*answer == CRL_UNDECIDED ? crl_judge_without_strays(r, doubted, answer) : CARACAL_OK);
    if (*answer != CRL_UNDECIDED || !crl_may_be_cleared(doubted->state) ||
        !crl_may_ignore_noise(doubted->state, r->factors->type)) {
        return CARACAL_OK;
    }
    return crl_weigh_without_noise(r, doubted, answer);
}

/* Each null part has a null vector of its own. So has each small pivot, unless it has made large
 * multipliers, or one small pivot has amplified another. */
static int32_t crl_least_rank_deficiency(const crl_recovery *r) {
    const crl_factors *f = r->factors;
    double of_one_pivot = 1e3 * sqrt((double)f->system.n) / crl_epsilon(f->type);
    int are_revealing = f->reviewed.largest_multiplier == 0 && r->ctx->devices == 1 &&
                        r->weights->amplification <= of_one_pivot;
    return CRL_MAX(r->weights->null_parts, are_revealing ? f->reviewed.pivots[CRL_SMALL_PIVOT] : 0);
}

/* Exact values can be regular by less than their rounding, as a fine rod's floats are. For doubles
 * the probe or a replaced pivot must have spoken against that. */
static int crl_may_be_refuted(const crl_factors *f, const crl_column_state *state) {
    return !crl_is_single(f->type) && !f->reviewed.is_pinned &&
           (crl_has_no_solution(state) || f->reviewed.pivots[CRL_REPLACED_PIVOT] > 0);
}

CRL_INTERNAL int crl_needs_weighing(const crl_factors *f, const crl_column_state *state) {
    int has_true_weights = (!f->reviewed.is_perturbed || f->reviewed.is_pinned) && !crl_is_mixed(f);
    return crl_doubts_b(state) && has_true_weights &&
           (crl_may_be_cleared(state) || crl_may_be_refuted(f, state));
}

static int crl_loads_nearly_cancel(const crl_part_loads *loads, int type) {
    double most = crl_most_imbalance(type) * loads->total.size;
    return most > 0 && crl_is_finite(most) && crl_number_size(loads->total.sum) <= most;
}

/* The dependent rows measure an imbalance more finely than the weights, and may clear loads that
 * those have left in doubt. But they speak only for the null vectors that have pins, and a load of
 * slight weight leaves no trace in them. So the weights must have every pin, and rule out both. */
static int crl_leaves_doubt_to_pins(const crl_weights *w, const crl_doubted *doubted) {
    const crl_column_state *state = doubted->state;
    int may_decide = state->may_cancel && crl_may_be_cleared(state) && !state->may_be_drained &&
                     (state->is_moderate || doubted->is_exact) && !w->has_lost_pins;
    for (int32_t row = 0; row < w->system->n && may_decide; row++) {
        const crl_weighed_part *part = &w->part[row];
        if (w->part_of_row[row] == row && !crl_are_balanced(&part->loads, doubted, w->type)) {
            may_decide = (part->is_pinned || !part->is_amplified) &&
                         crl_loads_nearly_cancel(&part->loads, w->type);
        }
    }
    return may_decide;
}

/* Other factors would only give an inflated x another chance to pass, so pins must decide. */
static caracal_status crl_check_without_pins(crl_recovery *r, crl_climb *climb,
                                             const crl_doubted *doubted) {
    caracal_status status =
        climb->is_inflated ? CARACAL_INACCURATE : crl_check_inflation(r, doubted);
    climb->is_inflated = status == CARACAL_INACCURATE;
    return status;
}

/* The sums that find an inflated x are taken in doubles. They are too rough to have the last word
 * on a matrix of doubles. The firm rows among strays have no share in the null vector. */
static caracal_status crl_check_with_pins(crl_recovery *r, const crl_doubted *doubted) {
    const crl_weights *w = r->weights;
    CRL_TRY(crl_check_dependent_rows(r, doubted));
    int may_be_inflated = crl_is_single(w->type) && doubted->seems_balanced && !w->has_strays;
    return may_be_inflated ? crl_check_inflation(r, doubted) : CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_weigh_loads(crl_recovery *r, crl_climb *climb,
                                            crl_column_state *state) {
    crl_factors *f = r->factors;
    if (!crl_needs_weighing(f, state)) {
        return CARACAL_OK;
    }
    crl_doubted doubted = {climb->op,
                           &climb->b,
                           crl_may_be_cleared(state) ? &climb->candidate : NULL,
                           state,
                           f->reviewed.is_pinned,
                           f->reviewed.pivots[CRL_SMALL_PIVOT],
                           !crl_unpivoted(f->symbolic)->analysis.has_symmetric_pattern,
                           crl_has_exact_floats(f),
                           0};
    int answer = CRL_UNDECIDED;
    CRL_TRY(crl_decide_loads(r, &doubted, &answer));
    doubted.seems_balanced = answer == CRL_HAS_SOLUTION;
    int is_open = answer == CRL_UNDECIDED && crl_has_weights(r, &doubted);
    if (doubted.seems_balanced ||
        (doubted.is_pinned && is_open && crl_leaves_doubt_to_pins(r->weights, &doubted))) {
        caracal_status status = doubted.is_pinned ? crl_check_with_pins(r, &doubted)
                                                  : crl_check_without_pins(r, climb, &doubted);
        CRL_TRY(crl_fatal_part(status));
        answer = status == CARACAL_OK ? CRL_HAS_SOLUTION : CRL_UNDECIDED;
    }
    if (answer == CRL_HAS_SOLUTION && !crl_needs_refining(state, f->type)) {
        state->status = CARACAL_OK;
        state->cause = CRL_CAUSE_NONE;
    } else if (answer == CRL_HAS_SOLUTION) {
        /* Unless it is pinned, a null vector that others have outshone may have made x large. */
        int is_small = state->is_moderate && state->residual < 1;
        state->awaits_refining = (f->reviewed.is_pinned || is_small) && !state->is_balanced;
    } else if (answer == CRL_HAS_NO_SOLUTION && crl_may_be_refuted(f, state)) {
        int32_t rank_deficiency = crl_least_rank_deficiency(r);
        f->found.rank_deficiency = CRL_MAX(f->found.rank_deficiency, rank_deficiency);
        f->found.looks_singular = 1;
        r->has_history = 1;
        crl_find_unbalanced(state);
        /* Otherwise the ladder goes on, to count the null vectors. */
        state->is_final = f->found.rank_deficiency >= f->reviewed.pivots[CRL_SMALL_PIVOT];
    }
    return CARACAL_OK;
}
