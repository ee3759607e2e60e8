/* The caller's arrays, and their copies where the executor cannot reach them. */
#include "context.h"

#include "../analysis/parallel/parallel.h"

CRL_INTERNAL caracal_dense crl_host_columns(int type, int64_t rows, int64_t cols, void *values) {
    caracal_dense view = caracal_columns(type, rows, cols, values);
    view.row_stride = 1;
    view.col_stride = rows;
    view.memory = CARACAL_MEMORY_HOST;
    return view;
}

CRL_INTERNAL caracal_dense crl_some_columns(const caracal_dense *view, int64_t first,
                                            int64_t count) {
    caracal_dense some = *view;
    some.values =
        (char *)view->values + (size_t)(first * view->col_stride) * crl_value_bytes(view->type);
    some.cols = count;
    return some;
}

/* Whether a view's columns can be the lines of one copy. */
static int crl_has_pitched_columns(const caracal_dense *view) {
    return view->cols > 1 && view->row_stride == 1 && view->col_stride >= view->rows;
}

CRL_INTERNAL caracal_status crl_copy_dense(crl_context *ctx, const caracal_dense *to,
                                           const caracal_dense *from, int waits) {
    size_t size = crl_value_bytes(to->type);
    if (crl_has_pitched_columns(to) && crl_has_pitched_columns(from)) {
        crl_copy copy = {to->values,
                         from->values,
                         crl_column_bytes(to),
                         (size_t)to->cols,
                         size * (size_t)to->col_stride,
                         size * (size_t)from->col_stride};
        return crl_transfer(ctx, &copy, waits);
    }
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
        CRL_TRY(crl_transfer(ctx, &copy, waits));
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_copy_column(crl_context *ctx, const caracal_dense *to,
                                            const caracal_dense *from,
                                            const caracal_dense *callers) {
    int is_on_device = 0;
    if (to->rows > 0) {
        CRL_TRY(crl_locate(ctx, callers->values, callers->memory, &is_on_device));
    }
    if (is_on_device) {
        return crl_copy_dense(ctx, to, from, 1);
    }
    for (int64_t i = 0; i < to->rows; i++) {
        crl_number_put(to->type, to->values, i * to->row_stride,
                       crl_number_at(from->type, from->values, i * CRL_MAX(from->row_stride, 1)));
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_copy_each_column(crl_context *ctx, const caracal_dense *to,
                                                 const caracal_dense *from,
                                                 const caracal_dense *callers) {
    for (int64_t c = 0; c < to->cols; c++) {
        caracal_dense to_column = crl_some_columns(to, c, 1);
        caracal_dense from_column = crl_some_columns(from, c, 1);
        CRL_TRY(crl_copy_column(ctx, &to_column, &from_column, callers));
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_reach_column(crl_context *ctx, const caracal_dense *column,
                                             void **staged, void **reachable) {
    int is_in_reach = 0;
    *reachable = column->values;
    CRL_TRY(crl_is_in_reach(ctx, column->values, column->memory, &is_in_reach));
    if (is_in_reach || column->rows == 0) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_need_buffer(ctx, staged, crl_column_bytes(column)));
    *reachable = *staged;
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_check_values(crl_context *ctx, const crl_input *input,
                                             const caracal_dense *values) {
    int is_on_device = 0;
    CRL_TRY(crl_locate(ctx, values->values, values->memory, &is_on_device));
    return is_on_device ? CARACAL_OK
                        : crl_check_diagonal(input, values->type, values->values, &ctx->message);
}

CRL_INTERNAL caracal_dense crl_view_of_values(const caracal_matrix *A, int32_t entries) {
    caracal_dense values = caracal_columns(A->type, entries, 1, A->values);
    values.memory = A->memory;
    return values;
}

CRL_INTERNAL caracal_status crl_bring_pattern(crl_context *ctx, caracal_matrix *A, int32_t *entries,
                                              void **copies) {
    size_t offsets = crl_compressed_lines(A) == 0 ? 0 : (size_t)crl_compressed_lines(A) + 1;
    CRL_TRY(crl_bring_to_host(ctx, &A->start, A->memory, offsets * crl_index_bytes(A->start_type),
                              &copies[0]));
    CRL_TRY(crl_count_entries(A, entries, &ctx->message));
    size_t bytes = (size_t)*entries * crl_index_bytes(A->index_type);
    CRL_TRY(crl_bring_to_host(ctx, &A->row, A->memory, A->format == CARACAL_CSR ? 0 : bytes,
                              &copies[1]));
    return crl_bring_to_host(ctx, &A->col, A->memory, A->format == CARACAL_CSC ? 0 : bytes,
                             &copies[2]);
}

static caracal_status crl_sort_pattern(crl_context *ctx, const caracal_matrix *A,
                                       crl_input *input) {
    crl_runner runner = crl_runner_of(ctx);
    caracal_status status = CARACAL_UNSUPPORTED;
    if (ctx->executor && runner.ops && A->rows == A->cols &&
        crl_suits_device(A->rows, input->given_entries)) {
        status = crl_sort_input_on_device(&ctx->mem, &runner, A, input);
    }
    return status == CARACAL_UNSUPPORTED ? crl_sort_input(&ctx->mem, A, input, &ctx->message)
                                         : status;
}

CRL_INTERNAL caracal_status crl_read_pattern(crl_context *ctx, const caracal_matrix *A,
                                             crl_input *input) {
    void *copies[3] = {NULL, NULL, NULL};
    caracal_matrix on_host = *A;
    int32_t entries = 0;
    int is_sorted = 0;
    caracal_status status = crl_bring_pattern(ctx, &on_host, &entries, copies);
    if (status == CARACAL_OK) {
        int32_t *columns = crl_has_plain_rows(A) ? (int32_t *)copies[2] : NULL;
        copies[2] = columns ? NULL : copies[2];
        status = crl_start_input(&ctx->mem, &on_host, columns, ctx->setup.threads, input,
                                 &is_sorted, &ctx->message);
    }
    if (status == CARACAL_OK && !is_sorted) {
        status = crl_sort_pattern(ctx, &on_host, input);
    }
    for (int i = 0; i < CRL_COUNT_OF(copies); i++) {
        crl_free(&ctx->mem, copies[i]);
    }
    return status;
}
