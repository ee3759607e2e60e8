/* One group of right-hand sides: into the executor, refined until it meets the tolerance or stops
 * improving, and out again. */
#include "solver.h"

enum {
    CRL_MOST_STEPS = 20,
    CRL_MOST_CYCLES = 8,        /* of GMRES */
    CRL_ASYNCHRONOUS_STEPS = 3, /* all are enqueued, and those not needed return at once */
    CRL_ASYNCHRONOUS_MIXED_STEPS = 10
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

static crl_pass crl_first_pass(const caracal_solver *s, const crl_group *group) {
    crl_pass pass;
    memset(&pass, 0, sizeof pass);
    pass.tolerance = crl_tolerance(s);
    pass.epsilon = crl_epsilon(s->numeric.resident.type);
    pass.is_checked = crl_checks(s);
    pass.is_mixed = s->is_mixed;
    pass.first_column = (int32_t)group->first_column;
    pass.columns = (int32_t)group->b.cols;
    pass.applies_correction = s->numeric.woodbury.is_in_use;
    pass.is_on_host = crl_solves_on_host(s);
    pass.host_has_tiny_pivot =
        s->ladder.host_lu.smallest_pivot <= CRL_SINGULAR_PIVOT * pass.epsilon;
    return pass;
}

/* Iterative refinement (Wilkinson, 1963). The first pass is the solve itself. */
static caracal_status crl_refine(caracal_solver *s, const crl_group *group, const crl_vectors *v,
                                 const caracal_dense *x, crl_outcome *outcome) {
    const crl_executor *executor = s->machine.executor;
    void *context = s->machine.context;
    int by_gmres = group->method == CRL_BY_GMRES;
    int32_t most_steps = by_gmres ? CRL_MOST_CYCLES : CRL_MOST_STEPS;
    if (!outcome) {
        most_steps = s->is_mixed ? CRL_ASYNCHRONOUS_MIXED_STEPS : CRL_ASYNCHRONOUS_STEPS;
    }
    int is_settled = 0;
    for (crl_pass pass = crl_first_pass(s, group); !pass.is_last && !is_settled; pass.step++) {
        pass.is_last = !pass.is_checked || pass.step == most_steps;
        CRL_TRY(by_gmres ? crl_gmres_cycle(s, v) : crl_apply_factors(s, v, pass.columns));
        executor->correct(context, v, &pass);
        if (pass.is_checked) {
            executor->residual(context, v);
        }
        executor->judge(context, v, &pass, x);
        CRL_TRY(outcome ? crl_read_outcome(s, outcome) : crl_finish_work(s, NULL));
        is_settled = outcome && outcome->is_settled;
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
