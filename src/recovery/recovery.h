/* Recovery: the accuracy ladder, which a blocking call climbs when the static pivots do not serve.
 * It is the only code that replaces factors, and so the only object that points to the others.
 *
 * From a step, CARACAL_INACCURATE and CARACAL_SINGULAR mean that it did not help. Any other failure
 * ends the climb. */
#ifndef CRL_RECOVERY_H
#define CRL_RECOVERY_H

#include "../workspace/workspace.h"

/* In the order of the result "ladder_steps". */
enum {
    CRL_STEP_DOUBLE,
    CRL_STEP_WOODBURY,
    CRL_STEP_REFINE,
    CRL_STEP_GMRES,
    CRL_STEP_REGULARIZE,
    CRL_STEP_REPIVOT,
    CRL_STEP_REPLAN,
    CRL_STEP_HOST_LU,
    CRL_STEPS
};

enum { CRL_STEPS_TEXT_BYTES = CRL_STEPS * sizeof "regularize" };

/* What has been tried for the present values. The next ones start afresh. */
typedef struct crl_ladder {
    int has_regularized;
    int has_repivoted;
    int has_replanned;
    int is_too_dear_for_host;
    int is_in_vain[CRL_SIDES];       /* a climb has left a solution ill-conditioned */
    unsigned steps;                  /* a bit for each that ran */
    char text[CRL_STEPS_TEXT_BYTES]; /* and their names */
} crl_ladder;

/* What the climbs for earlier values have taught. */
typedef struct crl_lessons {
    int64_t tolerated_pivots; /* with more replaced ones, a new matching is tried */
    int regularizes_first;
    int shortcuts_granted; /* climbs that may go from there straight to the host's LU */
    int shortcuts_left;
} crl_lessons;

typedef struct crl_recovery {
    crl_context *ctx;
    crl_factors *factors;
    crl_workspace *work;
    crl_ladder ladder;
    crl_lessons lessons;
    int keeps_double;       /* since single factors have not served */
    crl_host_array columns; /* the right-hand sides that are climbing, and a candidate for x */
} crl_recovery;

static inline int crl_ends_climb(caracal_status status) {
    return status < 0 && status != CARACAL_SINGULAR;
}

/* Of a step's status, only a failure that ends the climb. */
static inline caracal_status crl_fatal_part(caracal_status status) {
    return crl_ends_climb(status) ? status : CARACAL_OK;
}

/* ---- ladder.c: the record, and the steps that follow a factorization ---- */

CRL_INTERNAL void crl_note_step(crl_recovery *r, int step);
/* For new values. */
CRL_INTERNAL void crl_restart_ladder(crl_recovery *r);
/* Corrects the replaced pivots of the outcome's factors, and climbs where that fails. */
CRL_INTERNAL caracal_status crl_review_factors(crl_recovery *r, const crl_outcome *outcome);
/* The same for factors that crl_needs_review has found. */
CRL_INTERNAL caracal_status crl_review_late(crl_recovery *r, const crl_outcome *outcome);
/* Factors the staged values and corrects their pivots. CARACAL_INACCURATE means that too many were
 * replaced, and CARACAL_SINGULAR that no correction exists. */
CRL_INTERNAL caracal_status crl_factor_again(crl_recovery *r);
/* Makes found.host_lu, unless it is there. CARACAL_INACCURATE means that it is too dear. */
CRL_INTERNAL caracal_status crl_factor_on_host(crl_recovery *r);

/* ---- climb.c: the steps that follow a solve ---- */

/* Improves the solutions of the group that has just missed its tolerance, and their verdict. */
CRL_INTERNAL caracal_status crl_climb_group(crl_recovery *r, const crl_group *group,
                                            crl_outcome *outcome);

/* ---- replan.c ---- */

/* Unplans the factors, and clears the workspace that went with them. */
CRL_INTERNAL void crl_discard_plan(crl_recovery *r);
/* Matches and scales by these values, orders again if the matching changed, and plans. */
CRL_INTERNAL caracal_status crl_adapt_to_values(crl_recovery *r, const caracal_dense *values);

/* A new plan on trial. It holds whichever scaling and symbolic object the factors do not. */
typedef struct crl_trial {
    caracal_dense values;
    crl_scaling scaling;
    crl_symbolic *symbolic;
    int is_in_place;
} crl_trial;

/* Factors by a new scaling, with the statuses of crl_factor_again; CARACAL_INACCURATE also where it
 * is the present one. End the trial in any case: unless it is kept, that factors as before. */
CRL_INTERNAL caracal_status crl_begin_trial(crl_recovery *r, crl_trial *trial);
CRL_INTERNAL caracal_status crl_end_trial(crl_recovery *r, crl_trial *trial, int keeps);

/* ---- precision.c ---- */

/* Whether values of that type are to get single factors. */
CRL_INTERNAL int crl_wants_mixed(const crl_recovery *r, int type);
/* Whether the factors are single, and the option "ladder" allows double ones in their place. */
CRL_INTERNAL int crl_may_climb_to_double(const crl_recovery *r);
/* Plans and factors again in double precision, like caracal_factor. `why` is for the log. */
CRL_INTERNAL caracal_status crl_climb_to_double(crl_recovery *r, const char *why);

#endif
