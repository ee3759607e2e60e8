/* Trying pinned factors on a right-hand side that is made to have solutions. */
#include "weights.h"

/* b = op(A) x, for a random x whose scaled entries are near 1. */
static void crl_make_solvable_loads(const crl_factors *f, int op, const void *values,
                                    const double *scale, void *b) {
    int side = crl_side_of_op(op);
    const crl_lines *rows = &f->system.lines[side];
    for (int32_t i = 0; i < f->system.n; i++) {
        int32_t row = f->system.place[side][i];
        crl_number load = crl_number_of(0, 0);
        for (int32_t p = rows->start[row]; p < rows->start[row + 1]; p++) {
            int32_t j = rows->index[p];
            load = crl_number_plus(load, crl_entry_of_lines(rows, f->type, values, p),
                                   crl_number_of(crl_random_load(j) * scale[j], 0));
        }
        crl_number_put(f->type, b, i, crl_as_transposed(op, load));
    }
}

/* Pins can hold a line that is not dependent, or one whose weight is so small that it takes the
 * rounding of b for an imbalance. They would then plainly refuse a b that has solutions. */
CRL_INTERNAL caracal_status crl_test_pins(crl_recovery *r, const crl_climb *climb) {
    const crl_memory *mem = &r->ctx->mem;
    const crl_factors *f = r->factors;
    int32_t n = f->system.n;
    const double *resident = f->shard.resident.values.scale[climb->op == CARACAL_PLAIN];
    void *values = NULL;
    double *scale = CRL_NEW(mem, double, n);
    crl_climb test = *climb;
    test.b.values = crl_alloc(mem, n, crl_value_bytes(f->type));
    caracal_status status =
        scale && test.b.values ? crl_read_matrix(r->ctx, f, 0, &values) : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        status = crl_memcpy(r->ctx, scale, resident, (size_t)n * sizeof *scale);
    }
    if (status == CARACAL_OK) {
        crl_make_solvable_loads(f, climb->op, values, scale, test.b.values);
        status = crl_solve_for_candidate(r, &test, CRL_BY_REFINEMENT, 0, &test.last);
    }
    r->ladder.has_sound_pins = status == CARACAL_OK && test.last.status == CARACAL_OK;
    crl_free(mem, values);
    crl_free(mem, scale);
    crl_free(mem, test.b.values);
    return status;
}
