/* Factoring and solving on the host, with partial pivoting, in place of the executor's factors.
 * It works on the scaled matrix in pivot order, so refinement and the verdicts stay as they are. */
#include "solver.h"

/* Unless the option "ladder" insists, a column-by-column LU on one core stops after about a
 * minute's work. It seldom needs less than a few times the plan's. */
#define CRL_FALLBACK_FLOPS 1e11
#define CRL_FALLBACK_PLANNED_FLOPS 2.5e10

static void crl_fallback_scale(const crl_system *system, int type, const double *row_scale,
                               const double *col_scale, void *values) {
    const crl_lines *rows = &system->lines[CRL_L];
    for (int32_t i = 0; i < system->n; i++) {
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            double scale = row_scale[i] * col_scale[rows->index[p]];
            crl_number_put(type, values, p,
                           crl_number_scaled(crl_number_at(type, values, p), scale));
        }
    }
}

/* `values` and `scales` are room for the matrix and for the scales of both sides. */
static caracal_status crl_fallback_factor(caracal_solver *s, void *values, double *scales) {
    const crl_resident *resident = &s->numeric.resident;
    crl_system *system = &s->analysis.system;
    size_t n = (size_t)system->n;
    CRL_TRY(crl_add_columns(&s->mem, system));
    CRL_TRY(crl_exchange(s, values, resident->matrix,
                         (size_t)system->entries * crl_value_bytes(resident->type)));
    CRL_TRY(crl_exchange(s, scales, resident->scale[CRL_L], n * sizeof *scales));
    CRL_TRY(crl_exchange(s, scales + n, resident->scale[CRL_U], n * sizeof *scales));
    crl_fallback_scale(system, resident->type, scales, scales + n, values);
    double most_flops = s->options.ladder == CARACAL_LADDER_HOST ? HUGE_VAL : CRL_FALLBACK_FLOPS;
    crl_note_step(s, CRL_STEP_HOST_LU);
    caracal_status status =
        crl_host_lu_factor(&s->mem, system, resident->type, values, most_flops, &s->ladder.host_lu);
    if (status == CARACAL_SINGULAR) {
        return crl_singular_column(s, s->ladder.host_lu.failed_column);
    }
    return status == CARACAL_UNSUPPORTED ? CARACAL_INACCURATE : status;
}

CRL_INTERNAL caracal_status crl_factor_on_host(caracal_solver *s) {
    crl_ladder *ladder = &s->ladder;
    if (ladder->host_lu.n > 0) {
        return CARACAL_OK;
    }
    if (s->options.ladder != CARACAL_LADDER_HOST &&
        (ladder->is_too_dear_for_host || s->analysis.lu_flops > CRL_FALLBACK_PLANNED_FLOPS)) {
        return CARACAL_INACCURATE;
    }
    const crl_system *system = &s->analysis.system;
    void *values = crl_alloc(&s->mem, system->entries, crl_value_bytes(s->numeric.resident.type));
    double *scales = CRL_NEW(&s->mem, double, (int64_t)CRL_SIDES * system->n);
    caracal_status status =
        values && scales ? crl_fallback_factor(s, values, scales) : CARACAL_OUT_OF_MEMORY;
    crl_free(&s->mem, values);
    crl_free(&s->mem, scales);
    if (status != CARACAL_OK) {
        crl_host_lu_free(&s->mem, &ladder->host_lu);
    }
    ladder->is_too_dear_for_host = status == CARACAL_INACCURATE;
    return status;
}

CRL_INTERNAL caracal_status crl_need_host_vectors(caracal_solver *s, int32_t width) {
    crl_ladder *ladder = &s->ladder;
    size_t row_bytes = (size_t)width * crl_value_bytes(s->numeric.resident.type);
    void *vectors = crl_grow(&s->mem, ladder->host_vectors, &ladder->host_vector_room,
                             s->analysis.system.n * (int64_t)row_bytes, 1);
    if (!vectors) {
        return CARACAL_OUT_OF_MEMORY;
    }
    ladder->host_vectors = vectors;
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_sweep_on_host(caracal_solver *s, const crl_vectors *v,
                                              int32_t columns) {
    int type = s->numeric.resident.type;
    char *vectors = (char *)s->ladder.host_vectors;
    size_t bytes = (size_t)s->analysis.system.n * (size_t)v->width * crl_value_bytes(type);
    CRL_TRY(crl_exchange(s, vectors, v->r, bytes));
    for (int32_t c = 0; c < columns; c++) {
        crl_host_lu_solve(&s->ladder.host_lu, v->side, type,
                          vectors + (size_t)c * crl_value_bytes(type), v->width);
    }
    return crl_exchange(s, v->z, vectors, bytes);
}
