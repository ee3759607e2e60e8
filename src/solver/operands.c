/* The caller's dense arrays, and their copies where the executor cannot reach them. */
#include "solver.h"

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

CRL_INTERNAL caracal_status crl_copy_dense(caracal_solver *s, const caracal_dense *to,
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

CRL_INTERNAL caracal_status crl_reachable_view(caracal_solver *s, const caracal_dense *view,
                                               caracal_dense *reachable) {
    int is_in_reach = 0;
    *reachable = *view;
    CRL_TRY(crl_is_in_reach(s, view->values, view->memory, &is_in_reach));
    return is_in_reach ? CARACAL_OK : crl_staged_view(s, view, reachable);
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

CRL_INTERNAL caracal_status crl_reach_column(caracal_solver *s, const caracal_dense *column,
                                             void **staged, void **at_hand) {
    int is_in_reach = 0;
    *at_hand = column->values;
    CRL_TRY(crl_is_in_reach(s, column->values, column->memory, &is_in_reach));
    if (is_in_reach || column->rows == 0) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_need_buffer(s, staged, crl_column_bytes(column)));
    *at_hand = *staged;
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_check_values(caracal_solver *s, const caracal_dense *values) {
    int is_on_device = 0;
    CRL_TRY(crl_locate(s, values->values, values->memory, &is_on_device));
    return is_on_device ? CARACAL_OK
                        : crl_check_diagonal(&s->input, values->type, values->values, &s->message);
}

CRL_INTERNAL caracal_dense crl_view_of_values(const caracal_matrix *A, int32_t entries) {
    caracal_dense values = caracal_columns(A->type, entries, 1, A->values);
    values.memory = A->memory;
    return values;
}
