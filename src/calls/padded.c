/* The inertia of a Hermitian matrix whose analysis has failed as structurally singular.
 *
 * With the zeros of its diagonal stored, such a matrix is singular only by its values, and can be
 * factored. So the solver keeps that padded copy, and gives it to another solver if the inertia is
 * asked for. */
#include "solver.h"

CRL_INTERNAL void crl_forget_padded(caracal_solver *s) {
    const crl_memory *mem = &s->context.mem;
    crl_free(mem, s->padded.row);
    crl_free(mem, s->padded.col);
    crl_free(mem, s->padded.values);
    memset(&s->padded, 0, sizeof s->padded);
}

static void crl_append_padded(crl_padded *padded, int32_t row, int32_t col, crl_number value) {
    padded->row[padded->entries] = row;
    padded->col[padded->entries] = col;
    crl_number_put(padded->type, padded->values, padded->entries, value);
    padded->entries++;
}

/* A zero that meets a stored entry of the diagonal is added to it, which changes nothing. */
static caracal_status crl_pad_lower_triangle(const crl_memory *mem, const crl_input *input,
                                             int type, const void *values, crl_padded *padded) {
    const crl_pattern *rows = &input->rows;
    int64_t most_entries = (int64_t)crl_entries_of(input) + rows->n;
    padded->row = CRL_NEW(mem, int32_t, most_entries);
    padded->col = CRL_NEW(mem, int32_t, most_entries);
    padded->values = crl_alloc(mem, most_entries, crl_value_bytes(type));
    if (!padded->row || !padded->col || !padded->values) {
        return CARACAL_OUT_OF_MEMORY;
    }
    padded->n = rows->n;
    padded->type = type;
    for (int32_t i = 0; i < rows->n; i++) {
        crl_append_padded(padded, i, i, crl_number_of(0, 0));
        for (int64_t p = rows->start[i]; p < rows->start[i + 1] && rows->index[p] <= i; p++) {
            crl_number value = crl_entry_value(&input->sources, (int32_t)p, type, values);
            crl_append_padded(padded, i, rows->index[p], value);
        }
    }
    return CARACAL_OK;
}

CRL_INTERNAL void crl_keep_padded(caracal_solver *s, const caracal_dense *view) {
    crl_context *ctx = &s->context;
    const crl_input *input = &s->factors.symbolic->input;
    if (!view->values || ctx->options.factorization == CARACAL_FACTORIZATION_LU ||
        crl_has_ranks(ctx)) {
        return;
    }
    const void *values = view->values;
    void *copy = NULL;
    crl_message message = ctx->message;
    caracal_status status =
        crl_bring_to_host(ctx, &values, view->memory, crl_column_bytes(view), &copy);
    if (status == CARACAL_OK && crl_are_hermitian(input, view->type, values)) {
        status = crl_pad_lower_triangle(&ctx->mem, input, view->type, values, &s->padded);
    }
    if (status != CARACAL_OK) {
        crl_forget_padded(s);
    }
    crl_free(&ctx->mem, copy);
    ctx->message = message;
}

CRL_INTERNAL void crl_renew_padded(caracal_solver *s, const caracal_dense *view) {
    crl_message unused;
    caracal_dense values;
    crl_forget_padded(s);
    if (crl_check_column("the array of values", view, (int32_t)crl_own_entries(s), &values,
                         &unused) == CARACAL_OK) {
        crl_keep_padded(s, &values);
    }
}

static caracal_options crl_options_for_padded(const crl_context *ctx) {
    caracal_options options = ctx->options;
    options.factorization = CARACAL_FACTORIZATION_LDL;
    options.asynchronous = CARACAL_OFF;
    options.memory = CARACAL_MEMORY_HOST;
    options.trace = NULL;
    memset(&options.monitor, 0, sizeof options.monitor);
    return options;
}

/* Any failure leaves the other solver's counts unknown, and so these. */
CRL_INTERNAL void crl_count_padded(caracal_solver *s) {
    const crl_padded *padded = &s->padded;
    caracal_options options = crl_options_for_padded(&s->context);
    caracal_matrix A = caracal_coo(padded->n, padded->entries, padded->row, padded->col, NULL);
    A.type = padded->type;
    A.values = padded->values;
    A.symmetry = CARACAL_HERMITIAN;
    A.triangle = CARACAL_LOWER;
    caracal_dense values = crl_host_columns(A.type, padded->entries, 1, padded->values);
    caracal_solver *other = caracal_create(&options);
    if (caracal_analyze(other, &A) == CARACAL_OK) {
        caracal_factor_view(other, &values);
    }
    crl_inertia *inertia = &s->recovery.inertia;
    inertia->positive = (int32_t)caracal_get_int(other, "positive_eigenvalues");
    inertia->negative = (int32_t)caracal_get_int(other, "negative_eigenvalues");
    inertia->zero = (int32_t)caracal_get_int(other, "zero_eigenvalues");
    inertia->is_known = inertia->zero > 0;
    caracal_destroy(other);
    crl_forget_padded(s);
}
