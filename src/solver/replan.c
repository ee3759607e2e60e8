/* Matching and scaling by the values that were last factored, on trial: the former analysis is
 * kept until the new one has proved better. */
#include "solver.h"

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

CRL_INTERNAL caracal_status crl_recover_values(caracal_solver *s, caracal_dense *values) {
    const crl_resident *resident = &s->numeric.resident;
    size_t size = crl_value_bytes(resident->structure.type);
    *values = crl_host_columns(resident->structure.type, s->input.given_entries, 1,
                               crl_alloc_zeroed(&s->mem, s->input.given_entries, size));
    void *matrix = NULL;
    caracal_status status = values->values ? crl_read_matrix(s, 0, &matrix) : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        crl_unsum_values(&s->analysis.system, resident->structure.type, matrix, values->values);
    }
    crl_free(&s->mem, matrix);
    return status;
}

/* Exchanges the trial's scaling and analysis with the solver's, and factors by them. */
static caracal_status crl_exchange_plans(caracal_solver *s, crl_trial *trial) {
    crl_forget_numeric(s);
    crl_host_lu_free(&s->mem, &s->ladder.host_lu); /* which follows the order and the scales */
    crl_scaling scaling = s->scaling;
    s->scaling = trial->scaling;
    trial->scaling = scaling;
    if (trial->has_analysis) {
        crl_analysis analysis = s->analysis;
        s->analysis = trial->analysis;
        trial->analysis = analysis;
        crl_share *share = s->analysis_share;
        s->analysis_share = trial->analysis_share;
        trial->analysis_share = share;
    }
    trial->is_in_place = !trial->is_in_place;
    s->ladder.has_best_pivots = trial->is_in_place;
    crl_describe_analysis(s);
    CRL_TRY(crl_prepare(s, trial->values.type));
    CRL_TRY(crl_stage_values(s, &trial->values));
    s->numeric.is_factored = 1;
    s->ladder.has_regularized = 0;
    s->ladder.is_regularized = 0;
    s->ladder.has_repivoted = 0;
    return crl_factor_again(s);
}

CRL_INTERNAL caracal_status crl_begin_trial(caracal_solver *s, crl_trial *trial) {
    memset(trial, 0, sizeof *trial);
    CRL_TRY(crl_recover_values(s, &trial->values));
    int matching = s->matching == CARACAL_OFF ? CARACAL_OFF : CARACAL_ON;
    CRL_TRY(crl_scale_by_values(s, &trial->values, matching, &trial->scaling));
    size_t n = (size_t)s->input.rows.n;
    trial->has_analysis =
        memcmp(trial->scaling.row_of_col, s->scaling.row_of_col, n * sizeof(int32_t)) != 0;
    if (trial->has_analysis) {
        CRL_TRY(crl_make_analysis(s, &trial->scaling, &trial->analysis, &trial->analysis_share));
    } else if (memcmp(trial->scaling.col_scale, s->scaling.col_scale, n * sizeof(double)) == 0) {
        s->ladder.has_best_pivots = 1;
        return CARACAL_INACCURATE;
    }
    crl_note_step(s, CRL_STEP_REPLAN);
    s->results.least_memory_limit = 0;
    caracal_status status = crl_exchange_plans(s, trial);
    /* A plan that does not fit the limit is a step that did not help. */
    return s->results.least_memory_limit > 0 ? CARACAL_INACCURATE : status;
}

CRL_INTERNAL caracal_status crl_end_trial(caracal_solver *s, crl_trial *trial, int keeps) {
    caracal_status status = CARACAL_OK;
    if (trial->is_in_place && !keeps) {
        status = crl_exchange_plans(s, trial);
    }
    crl_drop_analysis(s, &trial->analysis, &trial->analysis_share);
    crl_scaling_free(&s->mem, &trial->scaling);
    crl_free(&s->mem, trial->values.values);
    return status;
}
