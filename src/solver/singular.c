/* What a factorization does about a pivot that is exactly zero.
 *
 * A singular system may still have solutions, and only b can tell. So as a rule the factors stay,
 * and each solve's check decides. But where the zero can only be a mistake in the input, the
 * factorization itself reports it: a row or a column of zeros, or a dependence among the few rows
 * of a tiny matrix, other than that of a floating part. */
#include "solver.h"

#include "../verdict/pivots.h"

/* `total` has the rows and then the columns. */
static void crl_total_lines(const crl_system *system, int type, const void *values,
                            crl_line_total *total) {
    const crl_lines *rows = &system->lines[CRL_L];
    for (int32_t i = 0; i < system->n; i++) {
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            crl_number entry = crl_number_at(type, values, p);
            crl_add_to_total(&total[i], entry);
            crl_add_to_total(&total[(int64_t)system->n + rows->index[p]], entry);
        }
    }
}

CRL_INTERNAL caracal_status crl_meet_zero_pivot(caracal_solver *s, int32_t column) {
    int64_t n = s->analysis.system.n;
    int type = s->numeric.resident.structure.type;
    void *values = NULL;
    crl_line_total *total = CRL_NEW_ZEROED(&s->mem, crl_line_total, CRL_SIDES * n);
    caracal_status status = total ? crl_read_matrix(s, 0, &values) : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        crl_total_lines(&s->analysis.system, type, values, total);
        if (!crl_checks(s) || crl_is_plainly_singular(total, n, type)) {
            status = crl_singular_column(s, column);
        }
    }
    s->ladder.has_zero_pivot = status == CARACAL_OK;
    crl_free(&s->mem, values);
    crl_free(&s->mem, total);
    return status;
}
