/* Factoring and solving on the host, with partial pivoting, in place of the executor's factors.
 * It works on the scaled matrix in pivot order, so refinement and the verdicts stay as they are. */
#include "solver.h"

/* Unless the option "ladder" insists, a column-by-column LU on one core stops after about a
 * minute's work. It seldom needs less than a few times the plan's. */
#define CRL_FALLBACK_FLOPS 1e11
#define CRL_FALLBACK_PLANNED_FLOPS 2.5e10

/* `values` receives the scaled matrix, for the caller to free. */
static caracal_status crl_fallback_factor(caracal_solver *s, void **values) {
    crl_system *system = &s->analysis.system;
    CRL_TRY(crl_add_columns(&s->mem, system));
    CRL_TRY(crl_read_matrix(s, 1, values));
    double most_flops = s->options.ladder == CARACAL_LADDER_HOST ? HUGE_VAL : CRL_FALLBACK_FLOPS;
    crl_note_step(s, CRL_STEP_HOST_LU);
    caracal_status status =
        crl_host_lu_factor(&s->mem, system, s->numeric.resident.structure.type, *values, most_flops,
                           &s->progress, &s->ladder.host_lu);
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
    void *values = NULL;
    caracal_status status = crl_fallback_factor(s, &values);
    crl_free(&s->mem, values);
    if (status != CARACAL_OK) {
        crl_host_lu_free(&s->mem, &ladder->host_lu);
    }
    ladder->is_too_dear_for_host = status == CARACAL_INACCURATE;
    return status;
}

CRL_INTERNAL caracal_status crl_need_host_vectors(caracal_solver *s, int32_t width) {
    return crl_need_room(s, &s->host_vectors, (int64_t)s->analysis.system.n * width);
}

CRL_INTERNAL caracal_status crl_sweep_on_host(caracal_solver *s, const crl_vectors *v,
                                              int32_t columns) {
    int type = s->numeric.resident.structure.type;
    char *vectors = (char *)s->host_vectors.memory;
    size_t bytes = (size_t)s->analysis.system.n * (size_t)v->width * crl_value_bytes(type);
    CRL_TRY(crl_exchange(s, vectors, v->r, bytes));
    for (int32_t c = 0; c < columns; c++) {
        crl_host_lu_solve(&s->ladder.host_lu, v->side, type,
                          vectors + (size_t)c * crl_value_bytes(type), v->width);
    }
    return crl_exchange(s, v->z, vectors, bytes);
}
