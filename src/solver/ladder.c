/* The accuracy ladder is what a blocking call does when the static pivots do not serve. Here are
 * its record, and the steps that follow a factorization; climb.c has those that follow a solve.
 *
 * CARACAL_INACCURATE and CARACAL_SINGULAR mean that a step did not help, and any other failure ends
 * the climb. */
#include "solver.h"

#include <stdio.h>

/* So few replaced pivots are not worth a new analysis. */
enum { CRL_FEW_PIVOTS = 32 };

CRL_INTERNAL void crl_note_step(caracal_solver *s, int step) {
    static const char names[][CRL_STEP_NAME_BYTES] = {"double",     "woodbury", "refine", "gmres",
                                                      "regularize", "repivot",  "replan", "host"};
    crl_ladder *ladder = &s->ladder;
    size_t length = 0;
    if (!(ladder->steps >> step & 1U)) {
        crl_log(s, CARACAL_OK, "ladder: %s", names[step]);
    }
    ladder->steps |= 1U << step;
    for (int i = 0; i < CRL_COUNT_OF(names); i++) {
        if (ladder->steps >> i & 1U) {
            length += (size_t)snprintf(ladder->text + length, sizeof ladder->text - length, "%s%s",
                                       length ? "," : "", names[i]);
        }
    }
    s->results.ladder_steps = ladder->text;
}

CRL_INTERNAL void crl_forget_ladder(caracal_solver *s) {
    crl_host_lu_free(&s->mem, &s->ladder.host_lu);
    memset(&s->ladder, 0, sizeof s->ladder);
    s->numeric.woodbury.is_in_use = 0;
    s->results.ladder_steps = "none";
}

static caracal_status crl_adopt_factors(caracal_solver *s, const crl_outcome *outcome) {
    s->results.replaced_pivots = outcome->replaced_pivots;
    s->ladder.factorization = outcome->factorizations;
    caracal_status status = crl_correct_pivots(s, outcome->replaced_pivots);
    s->ladder.is_tended = !crl_ends_climb(status);
    return status;
}

CRL_INTERNAL caracal_status crl_factor_again(caracal_solver *s) {
    crl_outcome outcome;
    CRL_TRY(crl_factor_staged(s, &outcome));
    return crl_adopt_factors(s, &outcome);
}

CRL_INTERNAL int crl_factors_are_untended(const caracal_solver *s, const crl_outcome *outcome) {
    return !s->ladder.is_tended || s->ladder.factorization != outcome->factorizations;
}

/* Keeps the new plan if it has a correction, of fewer than that many pivots. */
static caracal_status crl_replan_factors(caracal_solver *s, int64_t fewer_than) {
    crl_trial trial;
    s->ladder.has_replanned = 1;
    caracal_status status = crl_begin_trial(s, &trial);
    if (status == CARACAL_OK && s->results.replaced_pivots >= fewer_than) {
        status = CARACAL_INACCURATE;
    }
    caracal_status undone = crl_end_trial(s, &trial, status == CARACAL_OK);
    return crl_ends_climb(undone) ? undone : status;
}

/* Stale scales or growth can make a regular matrix look singular, so the later steps get a say. */
static caracal_status crl_correct_or_climb(caracal_solver *s, const crl_outcome *outcome) {
    caracal_status first_status = crl_adopt_factors(s, outcome);
    if (first_status == CARACAL_OK || crl_ends_climb(first_status)) {
        return first_status;
    }
    crl_message first_message = s->message;
    if (crl_ladder_reaches(s, CARACAL_LADDER_REPLAN) && !s->ladder.has_replanned) {
        caracal_status status = crl_replan_factors(s, INT64_MAX);
        if (status == CARACAL_OK || crl_ends_climb(status)) {
            return status;
        }
    }
    if (crl_ladder_reaches(s, CARACAL_LADDER_HOST)) {
        caracal_status status = crl_factor_on_host(s);
        s->ladder.uses_host = status == CARACAL_OK;
        /* Replaced pivots that are left as they are pin a singular system to one solution. */
        if (status == CARACAL_SINGULAR && first_status == CARACAL_INACCURATE) {
            return crl_meet_zero_pivot(
                s, s->analysis.system.place[CRL_U][s->message.index - s->input.base]);
        }
        if (status != CARACAL_INACCURATE) {
            return status;
        }
    }
    /* With too many pivots to correct, each solve tells how far it gets without. */
    s->message = first_message;
    return first_status == CARACAL_SINGULAR ? CARACAL_SINGULAR : CARACAL_OK;
}

/* Replaced pivots cost a sweep each in every factorization, so many of them are worth one try at a
 * better matching. The next try waits until their number has doubled. */
CRL_INTERNAL caracal_status crl_tend_factors(caracal_solver *s, const crl_outcome *outcome) {
    int32_t replaced = outcome->replaced_pivots;
    if (replaced > 0 && crl_may_climb_to_double(s)) {
        return crl_climb_to_double(s, "a pivot is too small");
    }
    int64_t tolerated =
        s->scaling.is_tentative ? 0 : CRL_MAX(s->tolerated_pivots, (int64_t)CRL_FEW_PIVOTS);
    s->scaling.is_tentative = 0;
    if (replaced <= tolerated || !crl_ladder_reaches(s, CARACAL_LADDER_REPLAN)) {
        return crl_correct_or_climb(s, outcome);
    }
    caracal_status status = crl_replan_factors(s, replaced);
    if (crl_ends_climb(status)) {
        return status;
    }
    s->tolerated_pivots = 2 * (status == CARACAL_OK ? s->results.replaced_pivots : replaced);
    if (status == CARACAL_OK) {
        return CARACAL_OK;
    }
    crl_outcome restored;
    CRL_TRY(crl_read_outcome(s, &restored));
    return crl_correct_or_climb(s, &restored);
}
