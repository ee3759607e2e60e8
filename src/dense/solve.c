/* caracal_dense_solve: passes of iterative refinement, judged as the sparse solver's are. */
#include "dense.h"

enum { CRL_MOST_DENSE_STEPS = 10 };

/* Right-hand sides that go through the devices together. */
typedef struct crl_dense_group {
    crl_dense_view b;
    crl_dense_view x;
    int32_t first_column;
    int32_t width;
} crl_dense_group;

static crl_dense_view crl_view_of_columns(crl_dense_view view, int64_t first, int64_t count) {
    if (view.view.values) {
        view.view = crl_some_columns(&view.view, first, count);
    }
    view.view.cols = count;
    return view;
}

static caracal_status crl_need_solve_script(caracal_dense_lu *lu, int32_t width) {
    crl_hardware hardware = crl_h100();
    if (lu->solve_width == width) {
        return CARACAL_OK;
    }
    lu->solve_width = 0;
    crl_script_free(&lu->frame->mem, &lu->solve);
    CRL_TRY(crl_script_solve(&lu->frame->mem, &hardware, &lu->layout, width, &lu->solve));
    CRL_TRY(crl_team_prepare(&lu->team, &lu->solve.schedule, &lu->frame->message));
    lu->solve_width = width;
    return CARACAL_OK;
}

/* Sets x to zero, and so the residual to b. */
static caracal_status crl_load_dense_group(caracal_dense_lu *lu, const crl_dense_group *group) {
    const crl_dense_layout *layout = &lu->layout;
    crl_sheet b = crl_vector_sheet(layout, CRL_DENSE_B);
    CRL_TRY(crl_need_solve_script(lu, group->width));
    for (int32_t member = lu->team.first_local; member < crl_locals_end(lu); member++) {
        int32_t rows = crl_rows_from(layout, member, 0);
        crl_dense_job job =
            crl_job_on(CRL_DENSE_CLEAR, rows, group->width, crl_vector_sheet(layout, CRL_DENSE_X));
        crl_run_dense_job(lu, member, &job);
        job = crl_job_on(CRL_DENSE_CLEAR, crl_cols_from(layout, member, 0), group->width,
                         crl_vector_sheet(layout, CRL_DENSE_X_BY_COLUMNS));
        crl_run_dense_job(lu, member, &job);
        if (crl_is_in_first_column(lu, member)) {
            CRL_TRY(crl_copy_dense_share(lu, member, &group->b, b, CRL_TO_DEVICES));
            job = crl_job_on(CRL_DENSE_COPY, rows, group->width,
                             crl_vector_sheet(layout, CRL_DENSE_R));
            job.a = b;
            crl_run_dense_job(lu, member, &job);
        }
    }
    return CARACAL_OK;
}

static caracal_status crl_gather_peaks(caracal_dense_lu *lu, int32_t width) {
    int words = CRL_DENSE_MEASURED * width * (int)(sizeof(crl_peaks) / sizeof(uint64_t));
    caracal_status status = CARACAL_OK;
    memset(lu->peaks, 0, sizeof lu->peaks);
    for (int32_t member = lu->team.first_local; member < crl_locals_end(lu); member++) {
        if (status == CARACAL_OK && crl_is_in_first_column(lu, member) &&
            crl_rows_from(&lu->layout, member, 0) > 0) {
            status = crl_read_maxima(lu, member, crl_peaks_sheet(&lu->layout, 0, width), lu->peaks,
                                     words);
        }
    }
    CRL_TRY(crl_dense_agree(lu, status));
    return crl_share_maxima(lu, lu->peaks, words);
}

static const crl_column_state *crl_dense_state_of(const caracal_dense_lu *lu, int32_t column) {
    return &lu->report[column / CRL_WIDE].column[column % CRL_WIDE];
}

/* Each product in a row's residual may underflow, and lose up to the least subnormal number.
 * Only b = 0 has a residual that is known to be smaller. */
static double crl_least_provable_residual(const crl_dense_layout *layout, double norm_b) {
    double least_normal = crl_is_single(layout->type) ? FLT_MIN : DBL_MIN;
    return norm_b == 0 ? 0 : layout->n * least_normal * crl_epsilon(layout->type);
}

/* The scaled system is the one whose rows have sums of 1. Its normwise error stands in for the
 * componentwise one, so that small rows count too. `norm` has those of b and x already. */
static void crl_put_residual_norms(const caracal_dense_lu *lu, const crl_peaks *r, double *norm) {
    double least = crl_least_provable_residual(&lu->layout, norm[CRL_NORM_B]);
    double terms = crl_finite_divisor(norm[CRL_NORM_X] + norm[CRL_NORM_SCALED_B]);
    double least_scaled = CRL_MIN(least / lu->least_row_sum, terms);
    double scaled = crl_larger_error(crl_size_of_bits(r->scaled), least_scaled);
    norm[CRL_NORM_RESIDUAL] = crl_larger_error(crl_size_of_bits(r->plain), least);
    norm[CRL_NORM_COMPONENTWISE] = scaled == 0 ? 0 : scaled / terms;
}

static void crl_judge_dense_column(caracal_dense_lu *lu, int32_t column, const crl_pass *pass) {
    crl_report *report = &lu->report[column / CRL_WIDE];
    const crl_peaks *b = &lu->peaks[CRL_DENSE_B * pass->columns + column];
    const crl_peaks *x = &lu->peaks[CRL_DENSE_X * pass->columns + column];
    const crl_peaks *r = &lu->peaks[CRL_DENSE_R * pass->columns + column];
    double norm[CRL_NORMS] = {0};
    norm[CRL_NORM_A] = lu->norm;
    norm[CRL_NORM_B] = crl_size_of_bits(b->plain);
    norm[CRL_NORM_SCALED_B] = crl_size_of_bits(b->scaled);
    norm[CRL_NORM_X] = crl_size_of_bits(x->plain);
    norm[CRL_NORM_SCALED_X] = norm[CRL_NORM_X];
    if (pass->is_checked) {
        crl_put_residual_norms(lu, r, norm);
    }
    for (int i = 0; i < CRL_NORMS; i++) {
        report->norm[i][column % CRL_WIDE] = norm[i];
    }
    crl_judge_column(report, column % CRL_WIDE, pass);
}

static caracal_status crl_deliver_run(caracal_dense_lu *lu, const crl_dense_group *group,
                                      int32_t first, int32_t end) {
    crl_dense_view view = crl_view_of_columns(group->x, first, end - first);
    crl_sheet x = crl_sheet_from(&lu->layout, crl_vector_sheet(&lu->layout, CRL_DENSE_X), 0, first);
    for (int32_t member = lu->team.first_local; member < crl_locals_end(lu); member++) {
        if (lu->team.has_ranks || crl_is_in_first_column(lu, member)) {
            CRL_TRY(crl_copy_dense_share(lu, member, &view, x, CRL_TO_CALLER));
        }
    }
    return CARACAL_OK;
}

/* Gives the caller each column of x that is the best so far. */
static caracal_status crl_deliver_improved(caracal_dense_lu *lu, const crl_dense_group *group) {
    for (int32_t first = 0, end = 0; first < group->width; first = ++end) {
        while (end < group->width && crl_dense_state_of(lu, end)->improved) {
            end++;
        }
        CRL_TRY(crl_deliver_run(lu, group, first, end));
    }
    return CARACAL_OK;
}

static caracal_status crl_solve_dense_group(caracal_dense_lu *lu, const crl_dense_group *group,
                                            crl_verdict *verdict) {
    crl_pass pass;
    memset(&pass, 0, sizeof pass);
    pass.tolerance = crl_tolerance_for(&lu->frame->options, lu->layout.type);
    pass.type = lu->layout.type;
    pass.most_steps = CRL_MOST_DENSE_STEPS;
    pass.is_checked = lu->layout.is_checked;
    pass.columns = group->width;
    CRL_TRY(crl_dense_settle(lu, crl_load_dense_group(lu, group)));
    for (int is_done = 0; !is_done; pass.step++) {
        pass.is_last = !pass.is_checked || pass.step == CRL_MOST_DENSE_STEPS;
        crl_run_script(lu, &lu->solve);
        CRL_TRY(crl_dense_settle(lu, CARACAL_OK));
        CRL_TRY(crl_gather_peaks(lu, group->width));
        is_done = 1;
        for (int32_t column = 0; column < group->width; column++) {
            crl_judge_dense_column(lu, column, &pass);
            is_done &= crl_dense_state_of(lu, column)->phase == CRL_DONE;
        }
        CRL_TRY(crl_dense_settle(lu, crl_deliver_improved(lu, group)));
    }
    for (int32_t column = 0; column < group->width; column++) {
        crl_merge_column(verdict, crl_dense_state_of(lu, column), group->first_column + column,
                         pass.step - 1);
    }
    return CARACAL_OK;
}

static caracal_status crl_take_dense_sides(caracal_dense_lu *lu, const caracal_dense *B,
                                           const caracal_dense *X, crl_dense_group *all) {
    CRL_TRY(crl_take_dense_view(lu, "B", B, -1, &all->b));
    CRL_TRY(crl_take_dense_view(lu, "X", X, -1, &all->x));
    if (B->cols != X->cols) {
        return crl_fail(&lu->frame->message, CARACAL_INVALID_INPUT,
                        "B has %lld columns, but X has %lld", (long long)B->cols,
                        (long long)X->cols);
    }
    all->width = (int32_t)B->cols;
    return crl_check_apart(&all->b.view, &all->x.view, &lu->frame->message);
}

static caracal_status crl_solve_dense(caracal_dense_lu *lu, const caracal_dense *B,
                                      const caracal_dense *X) {
    crl_verdict verdict = crl_no_verdict();
    crl_dense_group all;
    memset(&all, 0, sizeof all);
    if (!lu->is_factored) {
        return crl_fail(&lu->frame->message, CARACAL_OUT_OF_ORDER,
                        "there are no factors: caracal_dense_factor must succeed first");
    }
    /* Settling also waits for the caller's stream, on which B may be made. */
    CRL_TRY(crl_dense_settle(lu, crl_take_dense_sides(lu, B, X, &all)));
    double columns = all.width;
    CRL_TRY(crl_match_ranks(lu, &columns, 1, "the number of right-hand sides"));
    for (int64_t first = 0; first < all.width && lu->layout.n > 0; first += CRL_DENSE_WIDTH) {
        int32_t width = (int32_t)CRL_MIN(all.width - first, (int64_t)CRL_DENSE_WIDTH);
        crl_dense_group group = {crl_view_of_columns(all.b, first, width),
                                 crl_view_of_columns(all.x, first, width), (int32_t)first, width};
        CRL_TRY(crl_solve_dense_group(lu, &group, &verdict));
    }
    return crl_explain(lu->frame, &verdict);
}

CARACAL_API caracal_status caracal_dense_solve(caracal_dense_lu *lu, const caracal_dense *B,
                                               const caracal_dense *X) {
    if (!lu) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_begin_call(lu->frame);
    lu->frame->results.backward_error = NAN;
    return crl_end_call(lu->frame, crl_solve_dense(lu, B, X));
}
