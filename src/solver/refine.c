/* One group of right-hand sides: into the executor, refined until it meets the tolerance or stops
 * improving, and out again. */
#include "solver.h"

#include "../verdict/examination.h"
#include "../verdict/pivots.h"

enum {
    CRL_MOST_STEPS = 20,
    CRL_MOST_CYCLES = 8, /* of GMRES */
    /* The passes after the first. All are enqueued, and those not needed return at once. */
    CRL_ASYNCHRONOUS_PASSES = 5,
    CRL_ASYNCHRONOUS_MIXED_PASSES = 13
};

CRL_INTERNAL double crl_tolerance(const caracal_solver *s) {
    return crl_tolerance_for(&s->options, s->numeric.resident.type);
}

CRL_INTERNAL crl_vectors crl_vectors_of(const caracal_solver *s, const crl_group *group) {
    crl_vectors v = group->b.cols > 1 ? s->numeric.wide : s->numeric.narrow;
    v.side = group->op == CARACAL_PLAIN ? CRL_L : CRL_U;
    v.conjugates = group->op == CARACAL_CONJUGATE_TRANSPOSE;
    return v;
}

CRL_INTERNAL caracal_status crl_apply_factors(caracal_solver *s, const crl_vectors *v,
                                              int32_t columns) {
    if (crl_solves_on_host(s)) {
        return crl_sweep_on_host(s, v, columns);
    }
    crl_corrected_sweep(s, v, columns);
    return CARACAL_OK;
}

static int32_t crl_kind_of_sweep(const caracal_solver *s) {
    if (crl_solves_on_host(s)) {
        return CRL_SWEEP_ON_HOST;
    }
    if (s->ladder.is_regularized) {
        return CRL_SWEEP_REGULARIZED;
    }
    return s->numeric.woodbury.is_in_use ? CRL_SWEEP_CORRECTED : CRL_SWEEP_PLAIN;
}

static crl_pass crl_first_pass(const caracal_solver *s, const crl_group *group,
                               const crl_vectors *v) {
    crl_pass pass;
    memset(&pass, 0, sizeof pass);
    pass.type = s->numeric.resident.type;
    pass.side = v->side;
    pass.rows = s->analysis.system.n;
    pass.tolerance = crl_tolerance(s);
    pass.uses_gmres = group->method == CRL_BY_GMRES;
    pass.most_steps = pass.uses_gmres ? CRL_MOST_CYCLES : CRL_MOST_STEPS;
    pass.is_checked = crl_checks(s);
    pass.first_column = (int32_t)group->first_column;
    pass.columns = (int32_t)group->b.cols;
    pass.sweep = crl_kind_of_sweep(s);
    pass.factor_error =
        s->numeric.resident.uses_tf32 ? 1e-3 : crl_epsilon(s->numeric.resident.factor_type);
    pass.is_suspect = s->ladder.has_seen_singularity;
    pass.has_best_pivots =
        s->ladder.has_best_pivots || !crl_ladder_reaches(s, CARACAL_LADDER_REPLAN);
    if (crl_solves_on_host(s)) {
        pass.has_best_pivots = 1;
        pass.is_suspect |=
            s->ladder.host_lu.smallest_pivot <= CRL_SINGULAR_PIVOT * crl_epsilon(pass.type);
    }
    return pass;
}

/* `last` is the outcome of the pass before. Without it every step is enqueued, and the executor
 * skips those that its report does not ask for. */
static caracal_status crl_run_pass(caracal_solver *s, const crl_vectors *v, const crl_pass *pass,
                                   const crl_outcome *last) {
    const crl_executor *executor = s->machine.executor;
    void *context = s->machine.context;
    int may_iterate = !last || last->stage == CRL_STAGE_ITERATE;
    int may_examine = !last || last->stage != CRL_STAGE_ITERATE;
    if (!last || last->sets_rhs) {
        executor->examine(context, v, pass, CRL_BEFORE_SWEEP);
    }
    CRL_TRY(pass->uses_gmres ? crl_gmres_cycle(s, v) : crl_apply_factors(s, v, pass->columns));
    if (may_examine) {
        executor->examine(context, v, pass, CRL_AFTER_SWEEP);
    }
    if (may_iterate) {
        executor->correct(context, v, pass);
    }
    if (may_iterate && pass->is_checked) {
        executor->residual(context, v, pass);
    }
    return CARACAL_OK;
}

/* Iterative refinement (Wilkinson, 1963), and the examination of what is in doubt after it.
 * The first pass is the solve itself. */
static caracal_status crl_refine(caracal_solver *s, const crl_group *group, const crl_vectors *v,
                                 const caracal_dense *x, crl_outcome *outcome) {
    int32_t last_step = s->is_mixed ? CRL_ASYNCHRONOUS_MIXED_PASSES : CRL_ASYNCHRONOUS_PASSES;
    crl_outcome at_first;
    memset(&at_first, 0, sizeof at_first);
    int is_settled = 0;
    for (crl_pass pass = crl_first_pass(s, group, v); !is_settled; pass.step++) {
        pass.row_tolerance = crl_row_tolerance(pass.tolerance, pass.type, s->analysis.largest_front,
                                               pass.step > 0 ? s->analysis.system.n : 0);
        /* GMRES minimizes a norm, and leaves single rows a digit behind. */
        pass.row_tolerance *= pass.uses_gmres && !crl_is_single(pass.type) ? 9 : 1;
        pass.is_last = !pass.is_checked || (!outcome && pass.step == last_step);
        CRL_TRY(crl_run_pass(s, v, &pass, pass.step == 0 ? &at_first : outcome));
        s->machine.executor->judge(s->machine.context, v, &pass, x);
        CRL_TRY(outcome ? crl_read_outcome(s, outcome) : crl_finish_work(s, NULL));
        is_settled = outcome ? outcome->is_settled : pass.is_last;
    }
    return CARACAL_OK;
}

/* All memory is taken first: a solve that stopped halfway would leave its norms in the report. */
static caracal_status crl_need_room_for(caracal_solver *s, const crl_group *group) {
    if (group->op != CARACAL_PLAIN) {
        CRL_TRY(crl_need_columns(s));
    }
    if (crl_solves_on_host(s)) {
        CRL_TRY(crl_need_host_vectors(s, crl_vectors_of(s, group).width));
    }
    return group->method == CRL_BY_GMRES ? crl_need_gmres(s) : CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_solve_group(caracal_solver *s, const crl_group *group,
                                            crl_outcome *outcome) {
    caracal_dense b_at_hand;
    caracal_dense x_at_hand;
    CRL_TRY(crl_need_room_for(s, group));
    CRL_TRY(crl_reachable_view(s, &group->b, &b_at_hand));
    CRL_TRY(crl_reachable_view(s, &group->x, &x_at_hand));
    crl_vectors v = crl_vectors_of(s, group);
    if (b_at_hand.values != group->b.values) {
        CRL_TRY(crl_copy_dense(s, &b_at_hand, &group->b, !crl_runs_on_gpu(s)));
    }
    s->machine.executor->load(s->machine.context, &v, &b_at_hand);
    CRL_TRY(crl_refine(s, group, &v, &x_at_hand, outcome));
    if (x_at_hand.values != group->x.values) {
        CRL_TRY(crl_copy_dense(s, &group->x, &x_at_hand, outcome || !crl_runs_on_gpu(s)));
    }
    return CARACAL_OK;
}
