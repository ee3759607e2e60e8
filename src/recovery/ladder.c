/* The ladder's record, and the steps that follow a factorization. */
#include "recovery.h"

#include <stdio.h>

/* So few replaced pivots are not worth a new analysis. */
enum { CRL_FEW_PIVOTS = 32 };

/* Unless the option "ladder" insists, a column-by-column LU on one core stops after about a
 * minute's work. It seldom needs less than a few times the plan's. */
#define CRL_FALLBACK_FLOPS 1e11
#define CRL_FALLBACK_PLANNED_FLOPS 2.5e10

CRL_INTERNAL void crl_note_step(crl_recovery *r, int step) {
    static const char *const names[CRL_STEPS] = {"double",     "woodbury", "refine", "gmres",
                                                 "regularize", "repivot",  "replan", "host"};
    crl_ladder *ladder = &r->ladder;
    size_t length = 0;
    if (!(ladder->steps >> step & 1U)) {
        crl_log(r->ctx, CARACAL_OK, "ladder: %s", names[step]);
    }
    ladder->steps |= 1U << step;
    for (int i = 0; i < CRL_STEPS; i++) {
        if (ladder->steps >> i & 1U) {
            length += (size_t)snprintf(ladder->text + length, sizeof ladder->text - length, "%s%s",
                                       length ? "," : "", names[i]);
        }
    }
}

CRL_INTERNAL void crl_restart_ladder(crl_recovery *r) {
    crl_forget_diagnosis(r->ctx, r->factors);
    memset(&r->ladder, 0, sizeof r->ladder);
}

/* The host's LU is of the scaled matrix in pivot order, so refinement and the verdicts work with it
 * as they do with the executor's. */
CRL_INTERNAL caracal_status crl_factor_on_host(crl_recovery *r) {
    crl_context *ctx = r->ctx;
    crl_factors *f = r->factors;
    crl_host_lu *lu = &f->found.host_lu;
    int insists = ctx->options.ladder == CARACAL_LADDER_HOST;
    if (lu->n > 0) {
        return CARACAL_OK;
    }
    if (!insists && (r->ladder.is_too_dear_for_host ||
                     f->symbolic->analysis.lu_flops > CRL_FALLBACK_PLANNED_FLOPS)) {
        return CARACAL_INACCURATE;
    }
    CRL_TRY(crl_add_columns(&ctx->mem, &f->system));
    void *values = NULL;
    caracal_status status = crl_read_matrix(ctx, f, 1, &values);
    if (status == CARACAL_OK) {
        crl_note_step(r, CRL_STEP_HOST_LU);
        status = crl_host_lu_factor(&ctx->mem, &f->system, f->type, values,
                                    insists ? HUGE_VAL : CRL_FALLBACK_FLOPS, &ctx->progress, lu);
    }
    crl_free(&ctx->mem, values);
    if (status == CARACAL_SINGULAR) {
        crl_singular_column(ctx, f, lu->failed_column);
    }
    if (status != CARACAL_OK) {
        crl_host_lu_free(&ctx->mem, lu);
    }
    r->ladder.is_too_dear_for_host = status == CARACAL_UNSUPPORTED;
    return status == CARACAL_UNSUPPORTED ? CARACAL_INACCURATE : status;
}

static caracal_status crl_adopt_factors(crl_recovery *r, const crl_outcome *outcome) {
    crl_factors *f = r->factors;
    f->replaced_pivots = outcome->replaced_pivots;
    f->factorization = outcome->factorizations;
    f->found.has_zero_pivot = 0;
    crl_set_state(f, CRL_UNREVIEWED);
    caracal_status status = f->replaced_pivots == 0 ? CARACAL_OK : CARACAL_INACCURATE;
    if (f->replaced_pivots > 0 && f->replaced_pivots <= CRL_MOST_CORRECTED && !f->is_mixed) {
        crl_note_step(r, CRL_STEP_WOODBURY);
        status = crl_correct_pivots(r->ctx, f);
    }
    if (!crl_ends_climb(status)) {
        crl_set_state(f, CRL_REVIEWED);
    }
    if (status == CARACAL_OK && f->replaced_pivots > 0) {
        crl_set_state(f, CRL_CORRECTED);
    }
    return status;
}

CRL_INTERNAL caracal_status crl_factor_again(crl_recovery *r) {
    crl_outcome outcome;
    CRL_TRY(crl_factor_staged(r->ctx, r->factors, &outcome));
    return crl_adopt_factors(r, &outcome);
}

/* Keeps the new plan if it has a correction, of fewer than that many pivots. */
static caracal_status crl_replan_factors(crl_recovery *r, int64_t fewer_than) {
    crl_trial trial;
    caracal_status status = crl_begin_trial(r, &trial);
    if (status == CARACAL_OK && r->factors->replaced_pivots >= fewer_than) {
        status = CARACAL_INACCURATE;
    }
    CRL_TRY(crl_end_trial(r, &trial, status == CARACAL_OK));
    return status;
}

/* Stale scales or growth can make a regular matrix look singular, so the later steps get a say. */
static caracal_status crl_correct_or_climb(crl_recovery *r, const crl_outcome *outcome) {
    crl_context *ctx = r->ctx;
    crl_factors *f = r->factors;
    caracal_status first_status = crl_adopt_factors(r, outcome);
    if (first_status == CARACAL_OK || crl_ends_climb(first_status)) {
        return first_status;
    }
    crl_message first_message = ctx->message;
    if (crl_ladder_reaches(ctx, CARACAL_LADDER_REPLAN) && !r->ladder.has_replanned) {
        caracal_status status = crl_replan_factors(r, INT64_MAX);
        if (status == CARACAL_OK || crl_ends_climb(status)) {
            return status;
        }
    }
    if (crl_ladder_reaches(ctx, CARACAL_LADDER_HOST)) {
        caracal_status status = crl_factor_on_host(r);
        f->found.uses_host = status == CARACAL_OK;
        /* Replaced pivots that are left as they are pin a singular system to one solution. */
        if (status == CARACAL_SINGULAR && first_status == CARACAL_INACCURATE) {
            int64_t column = ctx->message.index - f->symbolic->input.base;
            return crl_meet_zero_pivot(ctx, f, f->system.place[CRL_U][column]);
        }
        if (status != CARACAL_INACCURATE) {
            return status;
        }
    }
    /* With too many pivots to correct, each solve tells how far it gets without. */
    ctx->message = first_message;
    return first_status == CARACAL_SINGULAR ? CARACAL_SINGULAR : CARACAL_OK;
}

/* Replaced pivots cost a sweep each in every factorization, so many of them are worth one try at a
 * better matching. The next try waits until their number has doubled. */
CRL_INTERNAL caracal_status crl_review_factors(crl_recovery *r, const crl_outcome *outcome) {
    crl_factors *f = r->factors;
    int32_t replaced = outcome->replaced_pivots;
    if (replaced > 0 && crl_may_climb_to_double(r)) {
        return crl_climb_to_double(r, "a pivot is too small");
    }
    int64_t tolerated =
        f->scaling.is_tentative ? 0 : CRL_MAX(r->lessons.tolerated_pivots, (int64_t)CRL_FEW_PIVOTS);
    f->scaling.is_tentative = 0;
    if (replaced <= tolerated || !crl_ladder_reaches(r->ctx, CARACAL_LADDER_REPLAN)) {
        return crl_correct_or_climb(r, outcome);
    }
    caracal_status status = crl_replan_factors(r, replaced);
    CRL_TRY(crl_fatal_part(status));
    r->lessons.tolerated_pivots =
        2 * (int64_t)(status == CARACAL_OK ? f->replaced_pivots : replaced);
    if (status == CARACAL_OK) {
        return CARACAL_OK;
    }
    crl_outcome restored;
    CRL_TRY(crl_read_outcome(r->ctx, f, &restored));
    return crl_correct_or_climb(r, &restored);
}

CRL_INTERNAL caracal_status crl_review_late(crl_recovery *r, const crl_outcome *outcome) {
    crl_restart_ladder(r);
    caracal_status status = crl_review_factors(r, outcome);
    return status == CARACAL_SINGULAR ? crl_invalidate_on_failure(r->factors, status) : status;
}
