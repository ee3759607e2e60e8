/* caracal_dense_factor: dealing A out, running the factorization, and judging what it found. */
#include "dense.h"

enum { CRL_FINDINGS_WORDS = sizeof(crl_findings) / sizeof(uint64_t) };

static void crl_reset_findings(caracal_dense_lu *lu, int32_t member) {
    int32_t local = member - lu->team.first_local;
    crl_team_enter(&lu->team, member);
    lu->kernels->reset(lu->kernel_state[local], lu->buffers[local].memory[CRL_DENSE_WORKSPACE],
                       crl_team_stream(&lu->team, member));
    crl_team_leave(&lu->team);
}

static caracal_status crl_deal_matrix(caracal_dense_lu *lu, const caracal_dense *A) {
    crl_dense_view view;
    CRL_TRY(crl_take_dense_view(lu, "A", A, lu->layout.n, &view));
    /* A may come from work on the caller's stream, which is only the first member's. */
    CRL_TRY(crl_team_wait(&lu->team, lu->team.locals > 1, &lu->context.message));
    for (int32_t member = lu->team.first_local; member < crl_locals_end(lu); member++) {
        crl_reset_findings(lu, member);
        CRL_TRY(
            crl_copy_dense_share(lu, member, &view, crl_given_array(&lu->layout), CRL_TO_DEVICES));
    }
    return CARACAL_OK;
}

/* The mark of an entry in a member's part, as one counted down the whole matrix's columns. */
static uint64_t crl_mark_in_whole(const crl_dense_layout *layout, int32_t member, uint64_t mark) {
    int64_t index = (int64_t)crl_mark_of(mark);
    int64_t rows = crl_rows_from(layout, member, 0);
    CRL_ASSERT(rows > 0); /* it has that entry */
    int64_t row = crl_cyclic_index(crl_dense_row_axis(layout, member), index % rows);
    int64_t col = crl_cyclic_index(crl_dense_col_axis(layout, member), index / rows);
    return crl_mark_of((uint64_t)(row + col * layout->n));
}

static caracal_status crl_find_least_row_sum(caracal_dense_lu *lu, int32_t member,
                                             crl_findings *findings) {
    enum { CRL_SUMS_A_COPY = 4096 };
    double sum[CRL_SUMS_A_COPY];
    crl_local_array sums = crl_buffer_array(&lu->layout, CRL_DENSE_SUMS);
    for (int32_t left = crl_rows_from(&lu->layout, member, 0); left > 0; left -= CRL_SUMS_A_COPY) {
        int32_t count = CRL_MIN(left, (int32_t)CRL_SUMS_A_COPY);
        CRL_TRY(crl_read_array(lu, member, sums, sum, (size_t)count * sizeof *sum));
        for (int32_t i = 0; i < count; i++) {
            uint64_t mark = crl_mark_of(crl_bits_of_size(sum[i]));
            findings->least_row_sum = CRL_MAX(findings->least_row_sum, mark);
        }
        sums.offset += (int64_t)sizeof sum;
    }
    return CARACAL_OK;
}

static caracal_status crl_read_findings(caracal_dense_lu *lu, int32_t member, void *words,
                                        size_t bytes) {
    crl_findings own;
    CRL_TRY(crl_read_array(lu, member, crl_buffer_array(&lu->layout, CRL_DENSE_WORKSPACE), &own,
                           bytes));
    if (own.bad_entry) {
        own.bad_entry = crl_mark_in_whole(&lu->layout, member, own.bad_entry);
    }
    if (lu->layout.is_checked && crl_is_in_first_column(lu, member)) {
        CRL_TRY(crl_find_least_row_sum(lu, member, &own));
    }
    memcpy(words, &own, bytes);
    return CARACAL_OK;
}

static caracal_status crl_judge_findings(caracal_dense_lu *lu, const crl_findings *findings) {
    crl_message *message = &lu->context.message;
    if (findings->bad_entry) {
        int64_t entry = (int64_t)crl_mark_of(findings->bad_entry);
        message->index = entry % lu->layout.n;
        return crl_fail(message, CARACAL_NOT_FINITE,
                        "the entry in row %lld, column %lld is not finite",
                        (long long)message->index, (long long)(entry / lu->layout.n));
    }
    lu->norm = crl_finite_divisor(crl_size_of_bits(findings->row_sum));
    lu->least_row_sum = crl_size_of_bits(crl_mark_of(findings->least_row_sum));
    lu->least_pivot = crl_size_of_bits(crl_mark_of(findings->least_pivot));
    int64_t column = findings->bad_pivot ? (int64_t)crl_mark_of(findings->bad_pivot) : -1;
    if (column >= 0 && lu->layout.is_checked) {
        CRL_TRY(crl_replace_zero_pivots(lu, &column));
    }
    if (column >= 0) {
        message->index = column;
        return crl_fail(message, CARACAL_SINGULAR,
                        "the matrix is singular to working precision: column %lld is zero, depends "
                        "on earlier columns, or overflows",
                        (long long)message->index);
    }
    memset(&lu->report, 0, sizeof lu->report); /* the new factors have not been probed */
    if (lu->layout.is_checked && lu->least_pivot < crl_small_pivot(lu->layout.type)) {
        return crl_visit_small_pivots(lu, 0, &lu->report.outcome.pivots[CRL_SMALL_PIVOT]);
    }
    return CARACAL_OK;
}

static caracal_status crl_eliminate_dense(caracal_dense_lu *lu, crl_findings *findings) {
    memset(findings, 0, sizeof *findings);
    crl_run_dense_plan(lu, &lu->factorization);
    CRL_TRY(crl_dense_settle(lu, CARACAL_OK));
    CRL_TRY(crl_gather_maxima(lu, crl_read_findings, findings, CRL_FINDINGS_WORDS));
    return crl_judge_findings(lu, findings);
}

/* A dependent column takes a pivot row like any other. If the rest of the column is exactly zero,
 * that row's equation is lost, and x becomes huge even where b has solutions. Random multipliers
 * pass the equation on to the other rows, so A is factored again with noise in those columns. */
static caracal_status crl_factor_with_noise(caracal_dense_lu *lu, const caracal_dense *A) {
    crl_findings findings;
    int32_t count = 0;
    CRL_TRY(crl_visit_small_pivots(lu, 1, &count));
    for (int32_t member = lu->team.first_local; member < crl_locals_end(lu); member++) {
        crl_reset_findings(lu, member);
    }
    CRL_TRY(crl_dense_settle(lu, CARACAL_OK));
    CRL_TRY(crl_eliminate_dense(lu, &findings));
    return crl_dense_settle(lu, crl_deal_matrix(lu, A)); /* residuals need the true A */
}

static caracal_status crl_factor_dense(caracal_dense_lu *lu, const caracal_dense *A) {
    crl_findings findings;
    if (!lu->is_analyzed) {
        return crl_fail(&lu->context.message, CARACAL_OUT_OF_ORDER,
                        "there is no analysis: caracal_dense_analyze must succeed first");
    }
    CRL_TRY(crl_dense_settle(lu, crl_deal_matrix(lu, A)));
    CRL_TRY(crl_eliminate_dense(lu, &findings));
    if (findings.bad_pivot && lu->report.outcome.pivots[CRL_SMALL_PIVOT] > 1) {
        CRL_TRY(crl_factor_with_noise(lu, A));
    }
    lu->is_factored = 1;
    return CARACAL_OK;
}

CARACAL_API caracal_status caracal_dense_factor(caracal_dense_lu *lu, const caracal_dense *A) {
    if (!lu) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_begin_call(&lu->context);
    lu->is_factored = 0;
    crl_forget_second_opinion(lu);
    return crl_end_call(&lu->context, crl_factor_dense(lu, A));
}
