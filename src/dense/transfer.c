/* Copies between the caller's matrices, or the host, and the dense LU's devices. */
#include "dense.h"

CRL_INTERNAL caracal_status crl_take_dense_view(caracal_dense_lu *lu, const char *name,
                                                const caracal_dense *given, int64_t cols,
                                                crl_dense_view *view) {
    crl_message *message = &lu->context.message;
    const caracal_dense *v = &view->view;
    int has_ranks = lu->team.has_ranks;
    int64_t rows = has_ranks ? crl_rows_from(&lu->layout, lu->team.first_local, 0) : lu->layout.n;
    CRL_TRY(crl_check_dense(name, given, &view->view, message));
    if (cols < 0) {
        cols = v->cols;
    } else if (has_ranks) {
        cols = crl_cols_from(&lu->layout, lu->team.first_local, 0);
    }
    if (v->rows != rows || v->cols != cols) {
        return crl_fail(message, CARACAL_INVALID_INPUT,
                        "%s is %lld x %lld, but must be %lld x %lld", name, (long long)v->rows,
                        (long long)v->cols, (long long)rows, (long long)cols);
    }
    if (v->type != lu->layout.type) {
        return crl_fail(message, CARACAL_INVALID_INPUT,
                        "%s has the type %d, but the analysis was for %d", name, v->type,
                        lu->layout.type);
    }
    if (v->row_stride != 1 || (v->col_stride < v->rows && v->cols > 1)) {
        return crl_fail(message, CARACAL_UNSUPPORTED,
                        "%s must be by columns, with a row_stride of 1 and no overlap", name);
    }
    crl_team_enter(&lu->team, lu->team.first_local); /* whose device has the caller's stream */
    caracal_status status = crl_locate(&lu->context, v->values, v->memory, &view->is_on_device);
    crl_team_leave(&lu->team);
    return status;
}

static caracal_status crl_copy_for_member(caracal_dense_lu *lu, int32_t member,
                                          const crl_copy *copy, int touches_gpu, int waits) {
    if (lu->cuda) {
        crl_team_enter(&lu->team, member);
        caracal_status status =
            lu->cuda->copy(crl_team_stream(&lu->team, member), copy, waits, &lu->context.message);
        crl_team_leave(&lu->team);
        return status;
    }
    if (touches_gpu) {
        return crl_transfer(&lu->context, copy, 1);
    }
    for (size_t line = 0; line < copy->lines; line++) {
        memcpy((char *)copy->to + line * copy->to_pitch,
               (const char *)copy->from + line * copy->from_pitch, copy->bytes);
    }
    return CARACAL_OK;
}

/* How a member's indices lie in a view that has `count` of them along this axis. */
static crl_cyclic crl_axis_in_view(crl_cyclic axis, int64_t count, int is_dealt) {
    crl_cyclic whole = {(int32_t)CRL_MAX(count, 1), 1, 0};
    return is_dealt && axis.parts > 1 ? axis : whole;
}

CRL_INTERNAL caracal_status crl_copy_dense_share(caracal_dense_lu *lu, int32_t member,
                                                 const crl_dense_view *view, crl_local_array array,
                                                 int direction) {
    const crl_dense_layout *layout = &lu->layout;
    const caracal_dense *v = &view->view;
    int is_whole = !lu->team.has_ranks;
    crl_cyclic down = crl_axis_in_view(crl_dense_row_axis(layout, member), v->rows, is_whole);
    crl_cyclic across = crl_axis_in_view(crl_dense_col_axis(layout, member), v->cols,
                                         is_whole && array.buffer != CRL_DENSE_VECTORS);
    int64_t rows = crl_cyclic_count(down, v->rows);
    int64_t cols = crl_cyclic_count(across, v->cols);
    size_t size = crl_value_bytes(layout->type);
    size_t pitch[] = {(size_t)array.ld * size, (size_t)v->col_stride * size};
    for (int64_t j = 0; j < cols; j += across.block) {
        for (int64_t i = 0; i < rows; i += down.block) {
            int64_t index = crl_cyclic_index(down, i) + crl_cyclic_index(across, j) * v->col_stride;
            void *end[] = {crl_array_on(lu, member, crl_array_from(layout, array, i, j)).values,
                           (char *)v->values + (size_t)index * size};
            crl_copy copy = {end[direction],
                             end[!direction],
                             (size_t)CRL_MIN(down.block, rows - i) * size,
                             (size_t)CRL_MIN(across.block, cols - j),
                             pitch[direction],
                             pitch[!direction]};
            CRL_TRY(crl_copy_for_member(lu, member, &copy, view->is_on_device, 0));
        }
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_read_array(caracal_dense_lu *lu, int32_t member,
                                           crl_local_array array, void *to, size_t bytes) {
    crl_copy copy = {to, crl_array_on(lu, member, array).values, bytes, 1, bytes, bytes};
    return crl_copy_for_member(lu, member, &copy, 0, 1);
}

CRL_INTERNAL caracal_status crl_write_array(caracal_dense_lu *lu, int32_t member,
                                            crl_local_array array, const void *from, size_t bytes) {
    crl_copy copy = {crl_array_on(lu, member, array).values, from, bytes, 1, bytes, bytes};
    return crl_copy_for_member(lu, member, &copy, 0, 1);
}

CRL_INTERNAL caracal_status crl_read_entries(caracal_dense_lu *lu, int32_t member,
                                             crl_local_array array, int32_t count, void *to) {
    size_t size = crl_value_bytes(lu->layout.type);
    crl_copy copy = {to,   crl_array_on(lu, member, array).values,
                     size, (size_t)count,
                     size, (size_t)array.ld * size};
    return crl_copy_for_member(lu, member, &copy, 0, 1);
}
