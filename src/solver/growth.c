/* caracal_pivot_growth. */
#include "inspect.h"

typedef struct crl_growth {
    crl_elimination_steps steps;
    double *largest; /* in each column of the matrix that was factored */
    double most;
} crl_growth;

static void crl_note_growth(void *context, int side, int32_t row, int32_t col, crl_number value) {
    crl_growth *growth = (crl_growth *)context;
    (void)row;
    if (side == CRL_U) {
        double ratio = crl_number_abs(value) / growth->largest[growth->steps.line[CRL_U][col]];
        growth->most = crl_is_finite(ratio) ? CRL_MAX(growth->most, ratio) : HUGE_VAL;
    }
}

/* The 1 that replaces a pivot has not grown out of anything. */
static caracal_status crl_allow_for_replaced_pivots(caracal_solver *s, double *largest) {
    const crl_resident *resident = &s->numeric.resident;
    int32_t n = resident->structure.system.n;
    size_t size = crl_value_bytes(resident->structure.type);
    void *change = crl_alloc(&s->mem, n, size);
    caracal_status status =
        change ? crl_exchange(s, change, resident->values.pivot_change, (size_t)n * size)
               : CARACAL_OUT_OF_MEMORY;
    for (int32_t j = 0; status == CARACAL_OK && j < n; j++) {
        largest[j] =
            fmax(largest[j], crl_number_abs(crl_number_at(resident->structure.type, change, j)));
    }
    crl_free(&s->mem, change);
    return status;
}

static caracal_status crl_measure_growth(caracal_solver *s, crl_growth *growth) {
    CRL_TRY(crl_measure_columns(s, CRL_SCALED_COLUMN_MAXIMA, growth->largest));
    if (!s->ladder.uses_host) {
        CRL_TRY(crl_allow_for_replaced_pivots(s, growth->largest));
    }
    CRL_TRY(crl_read_steps(s, s->ladder.uses_host, &growth->steps));
    return crl_visit_entries(s, &growth->steps, crl_note_growth, growth);
}

static caracal_status crl_find_growth(caracal_solver *s, void *answer) {
    if (s->input.rows.n == 0) {
        *(double *)answer = 1;
        return CARACAL_OK;
    }
    CRL_TRY(crl_need_full_precision(s));
    crl_growth growth;
    memset(&growth, 0, sizeof growth);
    growth.largest = CRL_NEW_ZEROED(&s->mem, double, s->input.rows.n);
    caracal_status status = growth.largest ? crl_measure_growth(s, &growth) : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        *(double *)answer = growth.most;
    }
    crl_steps_free(&s->mem, &growth.steps);
    crl_free(&s->mem, growth.largest);
    return status;
}

CARACAL_API caracal_status caracal_pivot_growth(caracal_solver *s, double *growth) {
    return crl_inspect(s, crl_find_growth, growth);
}
