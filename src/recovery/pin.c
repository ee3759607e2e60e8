/* The step `pin`. A search puts the dependent lines of a singular matrix last, and their pivots are
 * replaced by 1. That sets one free unknown to zero for each, so x stays moderate. */
#include "recovery.h"

enum { CRL_MOST_PINNINGS = 5 }; /* in one trial */

/* Exact floats are trusted only after a pivot was small for rounded ones. Beside a tiny eigenvalue,
 * the factors' own rounding can lift a zero pivot above their limit, but not that of a search. */
static int crl_may_have_dependent_lines(const crl_factors *f) {
    return f->reviewed.pivots[CRL_SMALL_PIVOT] > 0 ||
           (crl_has_exact_floats(f) && f->found.looks_singular);
}

CRL_INTERNAL int crl_may_gain_by_pinning(const crl_recovery *r, int op) {
    return crl_may_pivot(r) && r->ladder.pin_trials < CRL_MOST_PIN_TRIALS &&
           !(r->ladder.useless_pins & crl_bit_of_side(op)) &&
           crl_may_have_dependent_lines(r->factors);
}

/* The scales of a matching can differ by many decades along a chain, and would choose free unknowns
 * that make x huge. And couplings can make up for what singular blocks lack, so only the whole
 * shows which lines depend on others. CARACAL_INACCURATE means that the whole would cost
 * too much. */
static caracal_status crl_prepare_for_pinning(crl_recovery *r, crl_trial *trial,
                                              double most_flops) {
    crl_factors *f = r->factors;
    crl_scaling scaling = {NULL, NULL, 0, 0, 0, 0};
    crl_symbolic *whole = NULL;
    caracal_status status = crl_equilibrate_values(r->ctx, f->symbolic, &trial->values, &scaling);
    status = status == CARACAL_OK ? crl_undo_units(r, scaling.col_scale) : status;
    if (status == CARACAL_OK && crl_blocks_of(f->symbolic)->count > 0) {
        status = crl_order_whole(r->ctx, f->symbolic, &whole);
    }
    int is_affordable = !whole || whole->analysis.lu_flops <= most_flops;
    if (status == CARACAL_OK) {
        trial->has_replanned = 1;
        crl_replace_analysis(r, whole && is_affordable ? whole : crl_unpivoted(f->symbolic),
                             &scaling);
    }
    crl_drop_symbolic(whole);
    crl_scaling_free(&r->ctx->mem, &scaling);
    CRL_TRY(status);
    return is_affordable ? CARACAL_OK : CARACAL_INACCURATE;
}

CRL_INTERNAL caracal_status crl_try_pinning(crl_recovery *r, crl_trial *trial) {
    double most_flops = crl_most_search_flops(r->factors);
    CRL_TRY(crl_begin_trial(r, trial));
    caracal_status status = crl_prepare_for_pinning(r, trial, most_flops);
    if (status == CARACAL_OK) {
        status = crl_try_pivots(r, trial, CRL_RANK_SEARCH, most_flops);
        status = status == CARACAL_INACCURATE
                     ? crl_try_pivots(r, trial, CRL_LOOSE_RANK_SEARCH, most_flops)
                     : status;
    }
    return status == CARACAL_INACCURATE
               ? crl_try_pivots(r, trial, CRL_SPARING_RANK_SEARCH, HUGE_VAL)
               : status;
}

/* Scaling an unknown down by 2 to this power makes its line weak, so that it comes last. */
enum { CRL_WEAKENING_BITS = 10 };

/* For a plain solve whose x is huge. Null vectors are best pinned at its largest entries. */
static caracal_status crl_try_other_pins(crl_recovery *r, crl_trial *trial,
                                         const caracal_dense *x) {
    crl_factors *f = r->factors;
    double *scale = f->scaling.col_scale;
    double largest = 0;
    for (int32_t i = 0; i < f->system.n; i++) {
        largest = CRL_MAX(largest, crl_number_size(crl_number_at(x->type, x->values, i)));
    }
    int32_t rank_deficiency = f->found.rank_deficiency;
    crl_discard_plan(r);
    for (int32_t i = 0; i < f->system.n; i++) {
        if (crl_number_size(crl_number_at(x->type, x->values, i)) >= largest / 2) {
            scale[i] = ldexp(scale[i], -CRL_WEAKENING_BITS);
        }
    }
    caracal_status status = crl_try_pivots(r, trial, CRL_RANK_SEARCH, crl_most_search_flops(f));
    f->found.rank_deficiency = rank_deficiency;
    return status;
}

static caracal_status crl_search_for_pins(crl_recovery *r, crl_climb *climb, crl_trial *trial) {
    CRL_TRY(crl_try_pinning(r, trial));
    for (int pinnings = 1;; pinnings++) {
        CRL_TRY(crl_attempt(r, climb, CRL_BY_REFINEMENT));
        int is_too_large = climb->last.cause == CRL_CAUSE_UNPROVEN && !climb->last.has_good_pins;
        if (!is_too_large || climb->op != CARACAL_PLAIN || pinnings == CRL_MOST_PINNINGS) {
            return CARACAL_OK;
        }
        CRL_TRY(crl_try_other_pins(r, trial, &climb->candidate));
    }
}

/* A first b without a solution leaves the solver as it was. After a second the pins stay, and judge
 * later ones with no new factors. */
static int crl_keeps_pins(const crl_recovery *r, const crl_climb *climb) {
    return climb->best.status == CARACAL_OK ||
           (crl_has_no_solution(&climb->last) && r->ladder.pin_trials > 1);
}

/* A lone small pivot needs no search, which on a long chain would only make a second one as small.
 * CARACAL_INACCURATE means that its pin has not decided. */
static caracal_status crl_pin_in_place(crl_recovery *r, crl_climb *climb) {
    const crl_column_state *last = &climb->last;
    int replaces = r->factors->found.replaces;
    CRL_TRY(crl_factor_again(r, CRL_PINS_PIVOTS));
    CRL_TRY(crl_attempt(r, climb, CRL_BY_REFINEMENT));
    int has_decided =
        last->status == CARACAL_OK || (crl_has_no_solution(last) && last->has_good_pins);
    if (!has_decided || !crl_keeps_pins(r, climb)) {
        CRL_TRY(crl_factor_again(r, replaces));
    }
    return has_decided ? CARACAL_OK : CARACAL_INACCURATE;
}

/* Whether pins that have not solved this b may serve another. Null vectors that grow away from them
 * leave any b in doubt. Where the signs disagree, a b that is made to have solutions decides. */
static caracal_status crl_judge_failed_pins(crl_recovery *r, const crl_climb *climb,
                                            int *may_serve) {
    *may_serve = climb->last.has_good_pins;
    if (crl_has_no_solution(&climb->last) == *may_serve) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_test_pins(r, climb));
    *may_serve = r->ladder.has_sound_pins;
    return CARACAL_OK;
}

/* The trial is its own, since pinned factors serve nothing else. */
static caracal_status crl_pin_by_search(crl_recovery *r, crl_climb *climb) {
    crl_trial trial;
    memset(&trial, 0, sizeof trial);
    crl_diagnosis *found = &r->factors->found;
    int32_t small_pivots = r->factors->reviewed.pivots[CRL_SMALL_PIVOT];
    caracal_status status = crl_search_for_pins(r, climb, &trial);
    /* Other scales have shown that any further lines are not dependent. */
    found->rank_deficiency = CRL_MIN(found->rank_deficiency, small_pivots);
    int may_serve = 1;
    if (status == CARACAL_OK && climb->last.status != CARACAL_OK) {
        status = crl_judge_failed_pins(r, climb, &may_serve);
    } else if (status > CARACAL_OK) {
        may_serve = crl_has_no_solution(&climb->last) || climb->last.has_good_pins;
    }
    r->ladder.useless_pins |= may_serve ? 0 : crl_bit_of_side(climb->op);
    return crl_end_trial(r, &trial, status,
                         status == CARACAL_OK && may_serve && crl_keeps_pins(r, climb));
}

CRL_INTERNAL caracal_status crl_pin_null_space(crl_recovery *r, crl_climb *climb) {
    const crl_factors *f = r->factors;
    r->ladder.pin_trials++;
    r->ladder.has_sound_pins = 0;
    crl_note_step(r, CRL_STEP_PIN);
    int is_lone = f->reviewed.pivots[CRL_SMALL_PIVOT] == 1 && !f->scaling.is_matched;
    caracal_status status = is_lone ? crl_pin_in_place(r, climb) : CARACAL_INACCURATE;
    return status == CARACAL_INACCURATE ? crl_pin_by_search(r, climb) : status;
}
