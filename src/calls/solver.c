/* A solver's life and its options. */
#include "solver.h"

/* For a solver whose objects are all zeros. */
static void crl_start_solver(caracal_solver *s) {
    s->recovery.ctx = &s->context;
    s->recovery.factors = &s->factors;
    s->recovery.work = &s->work;
    s->is_analyzed = 0;
    s->is_structurally_singular = 0;
    s->factor_ms = 0;
    s->solve_ms = 0;
    s->accuracy.backward_error = NAN;
    s->accuracy.refinement_steps = 0;
}

CARACAL_API caracal_solver *caracal_create(const caracal_options *options) {
    caracal_solver *s = (caracal_solver *)crl_new_handle(options, sizeof(caracal_solver));
    if (s) {
        crl_start_solver(s);
    }
    return s;
}

CRL_INTERNAL void crl_forget_analysis(caracal_solver *s) {
    crl_context *ctx = &s->context;
    crl_begin_call(ctx);
    crl_collect_pending(s);
    crl_discard_plan(&s->recovery);
    crl_close_context(ctx);
    crl_set_symbolic(ctx, &s->factors, NULL);
    crl_scaling_free(&ctx->mem, &s->factors.scaling);
    crl_free(&ctx->mem, s->recovery.columns.memory);
    crl_forget_weights(&s->recovery);
    crl_forget_padded(s);
    crl_free(&ctx->mem, s->shares.first_row);
    memset(&s->factors, 0, sizeof s->factors);
    memset(&s->recovery, 0, sizeof s->recovery);
    memset(&s->shares, 0, sizeof s->shares);
    memset(&s->ending, 0, sizeof s->ending);
    crl_start_solver(s);
}

/* The clone opens its context when it first factors, on whichever thread and device that is. */
CARACAL_API caracal_solver *caracal_clone(const caracal_solver *s, const caracal_options *options) {
    if (!s) {
        return NULL;
    }
    caracal_options inherited = s->context.options;
    inherited.trace = NULL;
    caracal_solver *clone = caracal_create(options ? options : &inherited);
    if (!clone || !s->is_analyzed || crl_has_ranks(&s->context) || crl_has_ranks(&clone->context)) {
        return clone;
    }
    crl_context *ctx = &clone->context;
    crl_factors *f = &clone->factors;
    if (crl_copy_scaling(&ctx->mem, s->factors.system.n, &s->factors.scaling, &f->scaling) !=
        CARACAL_OK) {
        caracal_destroy(clone);
        return NULL;
    }
    crl_set_symbolic(ctx, f, s->factors.symbolic);
    f->awaits_values = s->factors.awaits_values;
    ctx->setup.hooks.target = s->context.setup.hooks.target;
    clone->recovery.tolerated_multiplier = s->recovery.tolerated_multiplier;
    clone->recovery.has_been_symmetric = s->recovery.has_been_symmetric;
    clone->backend =
        ctx->options.backend == CARACAL_BACKEND_AUTO ? s->backend : ctx->options.backend;
    clone->is_analyzed = 1;
    return clone;
}

/* The solver acts as if it had shifted before, and so searches for pivots instead. A batch can take
 * pivots over, but a shift serves only one set of values. */
CRL_INTERNAL caracal_solver *crl_new_solver_for(crl_symbolic *symbolic,
                                                const caracal_options *options) {
    caracal_solver *s = caracal_create(options);
    if (s) {
        crl_set_symbolic(&s->context, &s->factors, crl_unpivoted(symbolic));
        s->factors.awaits_values = 1;
        s->recovery.has_shifted = 1;
        s->backend = options->backend;
        s->is_analyzed = 1;
    }
    return s;
}

CARACAL_API void caracal_destroy(caracal_solver *s) {
    if (s) {
        crl_forget_analysis(s);
        crl_free_handle(&s->context);
    }
}

CARACAL_API caracal_status caracal_set(caracal_solver *s, const char *name, const char *value) {
    if (!s) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_begin_call(&s->context);
    if (name && strcmp(name, "asynchronous") == 0) {
        crl_collect_pending(s);
    }
    caracal_status status = crl_set_option(&s->context, name, value);
    if (status == CARACAL_OK && name && strcmp(name, "precision") == 0) {
        s->recovery.keeps_double = 0;
    }
    if (status == CARACAL_OK && !crl_has_ranks(&s->context)) {
        status = crl_prepare_for_asynchronous(&s->recovery);
    }
    return crl_end_call(&s->context, status);
}

CRL_INTERNAL crl_context *crl_context_of_solver(caracal_solver *s) {
    return &s->context;
}

CRL_INTERNAL const crl_factors *crl_factors_of_solver(const caracal_solver *s) {
    return &s->factors;
}

CRL_INTERNAL int64_t crl_own_rows(const caracal_solver *s) {
    const int64_t *first = s->shares.first_row;
    if (first) {
        return first[s->context.member + 1] - first[s->context.member];
    }
    return s->factors.symbolic ? s->factors.symbolic->input.rows.n : 0;
}

CRL_INTERNAL int64_t crl_own_entries(const caracal_solver *s) {
    const int64_t *first = s->shares.first_entry;
    if (first) {
        return first[s->context.member + 1] - first[s->context.member];
    }
    return s->factors.symbolic ? s->factors.symbolic->input.given_entries : 0;
}

CARACAL_API caracal_status caracal_spsolve(const caracal_matrix *A, const double *b, double *x) {
    if (A && A->type != CARACAL_DOUBLE) {
        return CARACAL_INVALID_INPUT;
    }
    caracal_solver *s = caracal_create(NULL);
    caracal_status status = caracal_analyze(s, A);
    if (status == CARACAL_OK && A) {
        caracal_dense values = crl_view_of_values(A, (int32_t)crl_own_entries(s));
        status = caracal_factor_view(s, &values);
    }
    if (status >= CARACAL_OK) {
        status = caracal_solve(s, b, x);
    }
    caracal_destroy(s);
    return status;
}
