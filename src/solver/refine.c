/* One group of right-hand sides: into the executor, refined until it meets the tolerance or stops
 * improving, and out again. */
#include "solver.h"

enum {
    CRL_MOST_STEPS = 20,
    CRL_MOST_CYCLES = 8,        /* of GMRES */
    CRL_ASYNCHRONOUS_STEPS = 3, /* all are enqueued, and those not needed return at once */
    CRL_ASYNCHRONOUS_MIXED_STEPS = 10
};

CRL_INTERNAL caracal_dense crl_some_columns(const caracal_dense *view, int64_t first,
                                            int64_t count) {
    caracal_dense some = *view;
    some.values =
        (char *)view->values + (size_t)(first * view->col_stride) * crl_value_bytes(view->type);
    some.cols = count;
    return some;
}

/* A packed view of the staging buffer, by rows if `like` is, so that one copy moves it. */
static caracal_status crl_staged_view(caracal_solver *s, const caracal_dense *like,
                                      caracal_dense *staged) {
    int is_wide = like->cols > 1;
    void **buffer = is_wide ? &s->numeric.staged_wide : &s->numeric.staged_narrow;
    CRL_TRY(crl_need_values(s, buffer, like->rows * (is_wide ? CRL_WIDE : 1)));
    int is_by_rows = is_wide && like->col_stride == 1;
    *staged = *like;
    staged->values = *buffer;
    staged->row_stride = is_by_rows ? like->cols : 1;
    staged->col_stride = is_by_rows ? 1 : like->rows;
    return CARACAL_OK;
}

/* Copies between a view of the caller's and its staged form, and touches nothing in the gaps. */
static caracal_status crl_copy_dense(caracal_solver *s, const caracal_dense *to,
                                     const caracal_dense *from, int waits) {
    size_t size = crl_value_bytes(to->type);
    int is_by_rows = to->cols > 1 && to->col_stride == 1 && from->col_stride == 1;
    int is_contiguous = !is_by_rows && to->row_stride == 1 && from->row_stride == 1;
    for (int64_t c = 0; c < (is_by_rows ? 1 : to->cols); c++) {
        crl_copy copy;
        copy.to = crl_some_columns(to, c, 1).values;
        copy.from = crl_some_columns(from, c, 1).values;
        copy.bytes = size * (size_t)(is_by_rows ? to->cols : is_contiguous ? to->rows : 1);
        copy.lines = is_contiguous ? 1 : (size_t)to->rows;
        copy.to_pitch = size * (size_t)to->row_stride;
        copy.from_pitch = size * (size_t)from->row_stride;
        CRL_TRY(crl_transfer(s, &copy, waits));
    }
    return CARACAL_OK;
}

/* The view that the executor uses in place of the caller's: the same, if it can reach it. */
static caracal_status crl_reachable_view(caracal_solver *s, const caracal_dense *view,
                                         caracal_dense *reachable) {
    int is_on_device = 0;
    *reachable = *view;
    CRL_TRY(crl_locate(s, view->values, view->memory, &is_on_device));
    return is_on_device == crl_runs_on_gpu(s) ? CARACAL_OK : crl_staged_view(s, view, reachable);
}

static caracal_status crl_copy_column(caracal_solver *s, const caracal_dense *to,
                                      const caracal_dense *from, const caracal_dense *callers) {
    int is_on_device = 0;
    if (to->rows > 0) {
        CRL_TRY(crl_locate(s, callers->values, callers->memory, &is_on_device));
    }
    if (is_on_device) {
        return crl_copy_dense(s, to, from, 1);
    }
    for (int64_t i = 0; i < to->rows; i++) {
        crl_number_put(to->type, to->values, i * to->row_stride,
                       crl_number_at(from->type, from->values, i * CRL_MAX(from->row_stride, 1)));
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_collect_column(caracal_solver *s, const caracal_dense *to,
                                               const caracal_dense *from) {
    caracal_dense its_rows = *to;
    its_rows.rows = from->rows;
    return crl_copy_column(s, &its_rows, from, from);
}

CRL_INTERNAL caracal_status crl_deliver_column(caracal_solver *s, const caracal_dense *to,
                                               const caracal_dense *from) {
    return crl_copy_column(s, to, from, to);
}

CRL_INTERNAL double crl_tolerance(const caracal_solver *s) {
    if (s->options.tolerance > 0) {
        return s->options.tolerance;
    }
    return crl_is_single(s->numeric.resident.type) ? 5e-6 : 1e-14;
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
