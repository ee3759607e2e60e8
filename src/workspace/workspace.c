/* The workspace's memory, and the staging of vectors that the executor cannot reach. */
#include "workspace.h"

CRL_INTERNAL caracal_status crl_need_host_array(const crl_memory *mem, crl_host_array *array,
                                                size_t bytes) {
    void *memory = crl_grow(mem, array->memory, &array->bytes, (int64_t)bytes, 1);
    if (!memory) {
        return CARACAL_OUT_OF_MEMORY;
    }
    array->memory = memory;
    return CARACAL_OK;
}

CRL_INTERNAL void crl_clear_workspace(const crl_memory *mem, crl_workspace *work) {
    crl_free(mem, work->gmres);
    memset(work, 0, sizeof *work);
}

CRL_INTERNAL caracal_status crl_reachable_view(crl_context *ctx, crl_workspace *work,
                                               const caracal_dense *view,
                                               caracal_dense *reachable) {
    int is_in_reach = 0;
    *reachable = *view;
    CRL_TRY(crl_is_in_reach(ctx, view->values, view->memory, &is_in_reach));
    if (is_in_reach) {
        return CARACAL_OK;
    }
    int is_wide = view->cols > 1;
    int takes_few = is_wide && view->cols <= CRL_FEW && !work->staged_wide && work->stages_few;
    void **staged = takes_few ? &work->staged_few
                    : is_wide ? &work->staged_wide
                              : &work->staged_narrow;
    size_t width = takes_few ? CRL_FEW : is_wide ? CRL_WIDE : 1;
    CRL_TRY(crl_need_buffer(ctx, staged, crl_column_bytes(view) * width));
    /* The staged view is packed, and by rows if the caller's is, so that one copy moves it. */
    int is_by_rows = is_wide && view->col_stride == 1;
    reachable->values = *staged;
    reachable->row_stride = is_by_rows ? view->cols : 1;
    reachable->col_stride = is_by_rows ? 1 : view->rows;
    return CARACAL_OK;
}
