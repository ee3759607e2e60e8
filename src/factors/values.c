/* Staging A's values in the executor, and reading them back. */
#include "factors.h"

CRL_INTERNAL caracal_status crl_stage_values(crl_context *ctx, crl_factors *f,
                                             const caracal_dense *values) {
    void *reachable = NULL;
    CRL_TRY(f->seats > 0 ? CARACAL_OK : crl_check_values(ctx, &f->symbolic->input, values));
    CRL_TRY(crl_reach_column(ctx, values, &f->staged_values, &reachable));
    if (reachable != values->values) {
        CRL_TRY(crl_transfer_bytes(ctx, reachable, values->values, crl_column_bytes(values),
                                   !crl_runs_on_gpu(ctx)));
    }
    ctx->executor->stage(ctx->executor_state, reachable);
    return CARACAL_OK;
}

static caracal_status crl_scale_matrix(crl_context *ctx, const crl_factors *f, void *values,
                                       double *row_scale) {
    const crl_resident *resident = &f->shard.resident;
    const crl_lines *rows = &f->system.lines[CRL_L];
    int32_t n = f->system.n;
    double *col_scale = row_scale + n;
    CRL_TRY(crl_memcpy(ctx, row_scale, resident->values.scale[CRL_L], (size_t)n * sizeof(double)));
    CRL_TRY(crl_memcpy(ctx, col_scale, resident->values.scale[CRL_U], (size_t)n * sizeof(double)));
    for (int32_t i = 0; i < n; i++) {
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            double scale = row_scale[i] * col_scale[rows->index[p]];
            crl_number_put(f->type, values, p,
                           crl_number_scaled(crl_number_at(f->type, values, p), scale));
        }
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_read_matrix(crl_context *ctx, const crl_factors *f, int is_scaled,
                                            void **values) {
    const crl_resident *resident = &f->shard.resident;
    size_t size = crl_value_bytes(f->type);
    *values = crl_alloc(&ctx->mem, f->system.entries, size);
    if (!*values) {
        return CARACAL_OUT_OF_MEMORY;
    }
    CRL_TRY(crl_memcpy(ctx, *values, resident->values.matrix, (size_t)f->system.entries * size));
    CRL_TRY(crl_fetch_rows(ctx, f));
    if (!is_scaled) {
        return CARACAL_OK;
    }
    double *scales = CRL_NEW(&ctx->mem, double, (int64_t)CRL_SIDES * f->system.n);
    caracal_status status =
        scales ? crl_scale_matrix(ctx, f, *values, scales) : CARACAL_OUT_OF_MEMORY;
    crl_free(&ctx->mem, scales);
    return status;
}

/* The caller's array is long gone, so this makes one with the same sums. */
static void crl_unsum_values(const crl_system *system, int type, const void *matrix, void *values) {
    const crl_sources *sources = &system->sources;
    for (int32_t entry = 0; entry < system->entries; entry++) {
        int32_t source = sources->source[crl_first_source(sources, entry)];
        if (source >= 0) {
            crl_number_put(type, values, source, crl_number_at(type, matrix, entry));
        }
    }
}

CRL_INTERNAL caracal_status crl_read_values(crl_context *ctx, const crl_factors *f,
                                            caracal_dense *values) {
    size_t size = crl_value_bytes(f->type);
    *values = crl_host_columns(f->type, f->symbolic->input.given_entries, 1,
                               crl_alloc_zeroed(&ctx->mem, f->symbolic->input.given_entries, size));
    void *matrix = NULL;
    caracal_status status =
        values->values ? crl_read_matrix(ctx, f, 0, &matrix) : CARACAL_OUT_OF_MEMORY;
    status = status == CARACAL_OK ? crl_fetch_sources(ctx, f) : status;
    if (status == CARACAL_OK) {
        crl_unsum_values(&f->system, f->type, matrix, values->values);
    }
    crl_free(&ctx->mem, matrix);
    return status;
}
