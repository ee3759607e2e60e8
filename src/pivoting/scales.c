/* The scaled values that a search starts from. They equal those that staging will give the replay.
 */
#include "search.h"

#include "../base/loops.h"

typedef struct crl_search_scaler {
    const crl_system *system;
    const caracal_dense *values;
    int type;
    double *size;             /* of each entry */
    double *scale[CRL_SIDES]; /* in pivot order */
    void *scaled;
} crl_search_scaler;

static crl_number crl_system_entry(const crl_search_scaler *work, int32_t entry) {
    return crl_entry_value(&work->system->sources, entry, work->values->type, work->values->values);
}

static void crl_size_entries(void *context, int32_t begin, int32_t end) {
    const crl_search_scaler *work = (const crl_search_scaler *)context;
    for (int32_t p = begin; p < end; p++) {
        work->size[p] = crl_number_size(crl_system_entry(work, p));
    }
}

static void crl_scale_rows(void *context, int32_t begin, int32_t end) {
    const crl_search_scaler *work = (const crl_search_scaler *)context;
    const crl_lines *rows = &work->system->lines[CRL_L];
    for (int32_t i = begin; i < end; i++) {
        double largest = 0;
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            largest = CRL_MAX(largest, work->size[p] * work->scale[CRL_U][rows->index[p]]);
        }
        work->scale[CRL_L][i] = crl_row_scale(largest);
    }
}

/* No entry reaches 1 by this, so the rows' scales stay as they are. */
static void crl_raise_column_scales(const crl_search_scaler *work, double *largest) {
    const crl_lines *rows = &work->system->lines[CRL_L];
    for (int32_t i = 0; i < work->system->n; i++) {
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            int32_t j = rows->index[p];
            double size = work->size[p] * (work->scale[CRL_L][i] * work->scale[CRL_U][j]);
            largest[j] = CRL_MAX(largest[j], size);
        }
    }
    for (int32_t j = 0; j < work->system->n; j++) {
        double raised = work->scale[CRL_U][j] * crl_row_scale(largest[j]);
        work->scale[CRL_U][j] = raised <= CRL_LARGEST_COLUMN_SCALE ? raised : work->scale[CRL_U][j];
    }
}

static void crl_store_scaled_rows(void *context, int32_t begin, int32_t end) {
    const crl_search_scaler *work = (const crl_search_scaler *)context;
    const crl_lines *rows = &work->system->lines[CRL_L];
    for (int32_t i = begin; i < end; i++) {
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            double scale = work->scale[CRL_L][i] * work->scale[CRL_U][rows->index[p]];
            crl_number_put(work->type, work->scaled, work->system->arrowheads.of_entry[p],
                           crl_number_scaled(crl_system_entry(work, p), scale));
        }
    }
}

CRL_INTERNAL caracal_status crl_scale_for_search(const crl_context *ctx, const crl_symbolic *base,
                                                 const caracal_dense *values, int type,
                                                 crl_scaling *scaling, void *scaled) {
    const crl_system *system = &base->analysis.system;
    const int32_t *place = system->place[CRL_U];
    int threads = crl_threads_for(ctx->setup.threads, system->entries);
    int64_t n = system->n;
    double *scales = CRL_NEW_ZEROED(&ctx->mem, double, 3 * n);
    double *size = CRL_NEW_FOR_THREADS(&ctx->mem, threads, double, system->entries);
    if (scales && size) {
        crl_search_scaler work = {system, values, type, size, {scales, scales + n}, scaled};
        /* Without a matching to go by, nothing is kept of the scales of earlier values. */
        for (int32_t j = 0; j < n; j++) {
            work.scale[CRL_U][place[j]] = scaling->is_matched ? scaling->col_scale[j] : 1;
        }
        crl_for_ranges(threads, system->entries, crl_size_entries, &work);
        crl_for_ranges(threads, system->n, crl_scale_rows, &work);
        crl_raise_column_scales(&work, scales + 2 * n);
        crl_for_ranges(threads, system->n, crl_store_scaled_rows, &work);
        for (int32_t j = 0; j < n; j++) {
            scaling->col_scale[j] = work.scale[CRL_U][place[j]];
        }
    }
    crl_free(&ctx->mem, scales);
    crl_free(&ctx->mem, size);
    return scales && size ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}
