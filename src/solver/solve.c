/* caracal_solve: right-hand sides go through the executor in groups, each refined until it meets
 * the tolerance or stops improving. */
#include "solver.h"

#include "../base/threads.h"

enum {
    CRL_MOST_STEPS = 20,
    CRL_ASYNCHRONOUS_STEPS = 3, /* all are enqueued, and those not needed return at once */
    CRL_FEWEST_WIDE = 3         /* fewer right-hand sides are quicker one by one */
};

static caracal_status crl_check_operands(caracal_solver *s, int op, caracal_dense *b,
                                         caracal_dense *x) {
    if (op < CARACAL_PLAIN || op > CARACAL_CONJUGATE_TRANSPOSE) {
        return crl_fail(&s->message, CARACAL_INVALID_INPUT, "the operation %d is unknown", op);
    }
    if (b->rows != s->input.rows.n || x->rows != b->rows || x->cols != b->cols) {
        return crl_fail(&s->message, CARACAL_INVALID_INPUT,
                        "the matrix has %d rows, but b is %lld x %lld and x is %lld x %lld",
                        s->input.rows.n, (long long)b->rows, (long long)b->cols, (long long)x->rows,
                        (long long)x->cols);
    }
    if (b->type != s->numeric.resident.type || x->type != b->type) {
        return crl_fail(&s->message, CARACAL_INVALID_INPUT,
                        "b and x must have the type of the factors");
    }
    int columns_are_apart = x->cols <= 1 || x->col_stride > (x->rows - 1) * x->row_stride;
    int rows_are_apart = x->rows <= 1 || x->row_stride > (x->cols - 1) * x->col_stride;
    if (!columns_are_apart && !rows_are_apart) {
        return crl_fail(&s->message, CARACAL_INVALID_INPUT,
                        "the strides of x make its rows and its columns overlap");
    }
    if (x->values == b->values && b->rows > 0 && b->cols > 1 &&
        (x->row_stride != b->row_stride || x->col_stride != b->col_stride)) {
        return crl_fail(&s->message, CARACAL_INVALID_INPUT, "x is b, so it must have b's strides");
    }
    return CARACAL_OK;
}

static caracal_dense crl_some_columns(const caracal_dense *view, int64_t first, int64_t count) {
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

static crl_pass crl_first_pass(const caracal_solver *s, int64_t first_column, int64_t columns) {
    int type = s->numeric.resident.type;
    crl_pass pass;
    memset(&pass, 0, sizeof pass);
    pass.tolerance = crl_is_single(type) ? 5e-6 : 1e-14;
    if (s->options.tolerance > 0) {
        pass.tolerance = s->options.tolerance;
    }
    pass.epsilon = crl_epsilon(type);
    pass.is_checked = s->options.check != CARACAL_OFF;
    pass.first_column = (int32_t)first_column;
    pass.columns = (int32_t)columns;
    return pass;
}

/* Iterative refinement (Wilkinson, 1963). The first pass is the solve itself. */
static caracal_status crl_refine(caracal_solver *s, const crl_vectors *v, crl_pass pass,
                                 const caracal_dense *x, crl_outcome *outcome) {
    const crl_executor *executor = s->machine.executor;
    void *context = s->machine.context;
    int32_t most_steps = crl_is_asynchronous(s) ? CRL_ASYNCHRONOUS_STEPS : CRL_MOST_STEPS;
    for (outcome->is_settled = 0; !pass.is_last && !outcome->is_settled; pass.step++) {
        pass.is_last = !pass.is_checked || pass.step == most_steps;
        executor->sweep(context, v);
        executor->correct(context, v, &pass);
        if (pass.is_checked) {
            executor->residual(context, v);
        }
        executor->judge(context, v, &pass, x);
        CRL_TRY(crl_is_asynchronous(s) ? executor->finish(context, NULL, &s->message)
                                       : crl_read_outcome(s, outcome));
    }
    return CARACAL_OK;
}

static caracal_status crl_solve_group(caracal_solver *s, int op, const caracal_dense *b,
                                      const caracal_dense *x, int64_t first_column,
                                      crl_outcome *outcome) {
    caracal_dense b_at_hand;
    caracal_dense x_at_hand;
    CRL_TRY(crl_reachable_view(s, b, &b_at_hand));
    CRL_TRY(crl_reachable_view(s, x, &x_at_hand));
    crl_vectors v = b->cols > 1 ? s->numeric.wide : s->numeric.narrow;
    v.side = op == CARACAL_PLAIN ? CRL_L : CRL_U;
    v.conjugates = op == CARACAL_CONJUGATE_TRANSPOSE;
    if (b_at_hand.values != b->values) {
        CRL_TRY(crl_copy_dense(s, &b_at_hand, b, !crl_runs_on_gpu(s)));
    }
    s->machine.executor->load(s->machine.context, &v, &b_at_hand);
    CRL_TRY(crl_refine(s, &v, crl_first_pass(s, first_column, b->cols), &x_at_hand, outcome));
    if (x_at_hand.values != x->values) {
        CRL_TRY(crl_copy_dense(s, x, &x_at_hand, !crl_is_asynchronous(s) || !crl_runs_on_gpu(s)));
    }
    return CARACAL_OK;
}

static caracal_status crl_solve(caracal_solver *s, int op, const caracal_dense *B,
                                const caracal_dense *X) {
    if (!s->numeric.is_factored) {
        return crl_fail(&s->message, CARACAL_OUT_OF_ORDER,
                        "there are no factors: caracal_factor must succeed first");
    }
    caracal_dense b;
    caracal_dense x;
    CRL_TRY(crl_check_dense("b", B, &b, &s->message));
    CRL_TRY(crl_check_dense("x", X, &x, &s->message));
    CRL_TRY(crl_check_operands(s, op, &b, &x));
    crl_outcome outcome;
    memset(&outcome, 0, sizeof outcome);
    if (b.rows > 0 && op != CARACAL_PLAIN) {
        CRL_TRY(crl_need_columns(s));
    }
    if (b.rows > 0 && b.cols >= CRL_FEWEST_WIDE) {
        CRL_TRY(crl_need_wide_vectors(s));
    }
    for (int64_t first = 0; b.rows > 0 && first < b.cols;) {
        int64_t count = b.cols - first < CRL_FEWEST_WIDE ? 1 : CRL_MIN(b.cols - first, CRL_WIDE);
        caracal_dense some_b = crl_some_columns(&b, first, count);
        caracal_dense some_x = crl_some_columns(&x, first, count);
        CRL_TRY(crl_solve_group(s, op, &some_b, &some_x, first, &outcome));
        first += count;
    }
    return crl_is_asynchronous(s) ? CARACAL_OK : crl_explain(s, &outcome.last);
}

CARACAL_API caracal_status caracal_solve_view(caracal_solver *s, int op, const caracal_dense *B,
                                              const caracal_dense *X) {
    if (!s) {
        return CARACAL_OUT_OF_MEMORY;
    }
    double start = crl_now_ms();
    crl_begin_call(s);
    s->results.backward_error = NAN;
    caracal_status status = crl_solve(s, op, B, X);
    s->results.solve_ms = crl_now_ms() - start;
    return crl_end_call(s, status);
}

CARACAL_API caracal_status caracal_solve(caracal_solver *s, const double *b, double *x) {
    int64_t n = s ? s->input.rows.n : 0;
    caracal_dense B = caracal_columns(CARACAL_DOUBLE, n, 1, b);
    caracal_dense X = caracal_columns(CARACAL_DOUBLE, n, 1, x);
    return caracal_solve_view(s, CARACAL_PLAIN, &B, &X);
}
