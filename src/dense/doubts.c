/* What follows a dense solve's first pass where that leaves a doubt: refinement and the
 * examination, with every row summed in twice the precision. */
#include "dense.h"

static caracal_status crl_need_doubt_plans(caracal_dense_lu *lu, int32_t width) {
    CRL_TRY(crl_need_dense_plan(lu, crl_plan_dense_sweep, width, &lu->sweep));
    return crl_need_dense_plan(lu, crl_plan_dense_line_sums, width, &lu->line_sums);
}

/* Every pass that iterates takes its right-hand side from the rows, since no residual is kept. */
static int crl_dense_needs(const crl_report *report, const crl_pass *pass, int task, int column) {
    int32_t stage = report->outcome.stage;
    if (stage != CRL_STAGE_ITERATE) {
        return task == CRL_TAKE_SWEEP ? column == 0 && stage == CRL_STAGE_PROBE
                                      : crl_examination_needs(report, pass->side, task, column);
    }
    int change = crl_change_of_x(report, pass, column);
    if (change == CRL_KEEP_X) {
        return 0;
    }
    int has_product =
        task == CRL_TAKE_RESIDUAL || (task == CRL_BEFORE_SWEEP && change == CRL_CORRECT_X);
    return has_product ? (int)CRL_NEEDS_ONLY_X : (int)CRL_NEEDS_ROW;
}

/* From the column `first` on. */
static crl_dense_array crl_vector_on(const caracal_dense_lu *lu, int32_t member, int vector,
                                     int32_t first) {
    crl_local_array all = crl_vector_array(&lu->layout, vector);
    return crl_array_on(lu, member, crl_array_from(&lu->layout, all, 0, first));
}

static caracal_status crl_write_examiner(caracal_dense_lu *lu, int32_t member,
                                         crl_dense_examiner *examiner) {
    const crl_dense_layout *layout = &lu->layout;
    int32_t first = examiner->pass.first_column % CRL_DENSE_WIDTH;
    examiner->axis = crl_dense_row_axis(layout, member);
    examiner->rows = crl_rows_from(layout, member, 0);
    examiner->cols = crl_cols_from(layout, member, 0);
    examiner->b = crl_vector_on(lu, member, CRL_DENSE_B, first);
    examiner->x.by_rows = crl_vector_on(lu, member, CRL_DENSE_X, first);
    examiner->x.by_columns = crl_vector_on(lu, member, CRL_DENSE_X_BY_COLUMNS, first);
    examiner->z.by_rows = crl_vector_on(lu, member, CRL_DENSE_R, 0);
    examiner->z.by_columns = crl_vector_on(lu, member, CRL_DENSE_Z_BY_COLUMNS, 0);
    examiner->probe.by_rows = crl_vector_on(lu, member, CRL_DENSE_PROBE, 0);
    examiner->probe.by_columns = crl_vector_on(lu, member, CRL_DENSE_PROBE_BY_COLUMNS, 0);
    examiner->is_singular_row =
        (uint8_t *)crl_vector_on(lu, member, CRL_DENSE_SINGULAR_ROWS, 0).values;
    examiner->row_sum =
        (const double *)crl_array_on(lu, member, crl_buffer_array(layout, CRL_DENSE_SUMS)).values;
    return crl_write_array(lu, member, crl_vector_array(layout, CRL_DENSE_EXAMINER), examiner,
                           sizeof *examiner);
}

/* Every device takes the sweep's result. The other tasks need b and whole rows. */
static void crl_run_examiners(caracal_dense_lu *lu, const crl_pass *pass, int task) {
    const crl_dense_layout *layout = &lu->layout;
    for (int32_t member = lu->team.first_local; member < crl_locals_end(lu); member++) {
        int32_t rows = crl_rows_from(layout, member, 0);
        if (task == CRL_TAKE_SWEEP) {
            rows = CRL_MAX(rows, crl_cols_from(layout, member, 0));
        } else if (!crl_is_in_first_column(lu, member)) {
            continue;
        }
        crl_dense_job job = crl_job_on(CRL_DENSE_EXAMINE, rows, pass->columns,
                                       crl_vector_array(layout, CRL_DENSE_LINES));
        job.b = crl_vector_array(layout, CRL_DENSE_EXAMINER);
        crl_run_dense_job(lu, member, &job);
    }
}

static caracal_status crl_read_examined_norms(caracal_dense_lu *lu, int32_t member, void *words,
                                              size_t bytes) {
    return crl_read_array(lu, member, crl_vector_array(&lu->layout, CRL_DENSE_EXAMINER), words,
                          bytes);
}

/* Does one task on all rows, and raises the report's norms by what they measure. `has_sums` says
 * that the task before has left the products that this one needs. */
static caracal_status crl_examine_dense_rows(caracal_dense_lu *lu, const crl_pass *pass, int task,
                                             int has_sums) {
    enum { CRL_WORDS = (int)CRL_NORMS * (int)CRL_WIDE };
    crl_dense_examiner examiner;
    memset(&examiner, 0, sizeof examiner);
    examiner.report = lu->report;
    examiner.pass = *pass;
    examiner.task = task;
    int needs = 0;
    for (int c = 0; c < pass->columns; c++) {
        examiner.needs[c] = crl_dense_needs(&lu->report, pass, task, c);
        needs |= examiner.needs[c];
    }
    if (!needs) {
        return CARACAL_OK;
    }
    caracal_status status = crl_need_doubt_plans(lu, pass->columns);
    for (int32_t member = lu->team.first_local; member < crl_locals_end(lu); member++) {
        status = status == CARACAL_OK ? crl_write_examiner(lu, member, &examiner) : status;
    }
    CRL_TRY(crl_dense_agree(lu, status));
    if (needs > CRL_NEEDS_ROW && !has_sums) {
        crl_run_dense_plan(lu, &lu->line_sums);
    }
    crl_run_examiners(lu, pass, task);
    CRL_TRY(crl_dense_settle(lu, CARACAL_OK));
    CRL_TRY(crl_gather_maxima(lu, crl_read_examined_norms, examiner.norm, CRL_WORDS));
    for (int i = 0; i < CRL_NORMS; i++) {
        for (int c = 0; c < pass->columns; c++) {
            crl_raise_norm(&lu->report.norm[i][c], crl_size_of_bits(examiner.norm[i][c]));
        }
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_take_dense_residual(caracal_dense_lu *lu, const crl_pass *pass) {
    return crl_examine_dense_rows(lu, pass, CRL_TAKE_RESIDUAL, 0);
}

CRL_INTERNAL caracal_status crl_run_later_dense_pass(caracal_dense_lu *lu, const crl_pass *pass,
                                                     int follows_residual) {
    int iterates = crl_iterates(&lu->report.outcome);
    CRL_TRY(crl_examine_dense_rows(lu, pass, CRL_BEFORE_SWEEP, iterates && follows_residual));
    crl_run_dense_plan(lu, &lu->sweep);
    CRL_TRY(crl_examine_dense_rows(lu, pass, CRL_TAKE_SWEEP, 0));
    return crl_examine_dense_rows(lu, pass,
                                  iterates ? (int)CRL_TAKE_RESIDUAL : (int)CRL_AFTER_SWEEP, 0);
}
