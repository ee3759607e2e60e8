/* A Schur complement's life: its options, its analysis and its results. */
#include "schur.h"

#include "../base/threads.h"

CARACAL_API caracal_schur *caracal_schur_create(const caracal_options *options) {
    caracal_schur *c = (caracal_schur *)crl_new_handle(options, sizeof(caracal_schur));
    if (c) {
        c->state.backward_error = NAN;
    }
    return c;
}

static void crl_schur_forget(caracal_schur *c) {
    crl_context *ctx = &c->context;
    crl_select_device(ctx, 1);
    caracal_destroy(c->state.solver);
    crl_release_buffers(ctx, 0);
    crl_close_context(ctx);
    crl_schur_split_free(&ctx->mem, &c->state.host);
    crl_input_free(&ctx->mem, &c->state.input);
    memset(&c->state, 0, sizeof c->state);
}

CARACAL_API void caracal_schur_destroy(caracal_schur *c) {
    if (c) {
        crl_schur_forget(c);
        crl_free_handle(&c->context);
    }
}

CARACAL_API caracal_status caracal_schur_set(caracal_schur *c, const char *name,
                                             const char *value) {
    if (!c) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_begin_call(&c->context);
    return crl_end_call(&c->context, crl_set_option(&c->context, name, value));
}

/* ---- Calls and their statuses ---- */

CRL_INTERNAL void crl_schur_begin_call(caracal_schur *c) {
    crl_begin_call(&c->context);
    c->state.backward_error = NAN;
}

/* A call that has failed halfway may leave jobs that use the caller's arrays, and their flags. */
CRL_INTERNAL caracal_status crl_schur_end_call(caracal_schur *c, caracal_status status) {
    crl_context *ctx = &c->context;
    crl_message message = ctx->message;
    int32_t fault[CRL_SCHUR_FAULTS];
    if (status < CARACAL_OK && c->state.placed.fault &&
        crl_check_fork(ctx, &ctx->message) == CARACAL_OK) {
        crl_schur_read_faults(c, fault);
    }
    ctx->message = message;
    return crl_end_call(ctx, status);
}

/* What the solver finds wrong with its matrix is so of the interior, and need not be so of A. */
static void crl_schur_blame_interior(crl_message *message, caracal_status status) {
    if (status == CARACAL_SINGULAR || status == CARACAL_STRUCTURALLY_SINGULAR ||
        status == CARACAL_NOT_DEFINITE || status == CARACAL_ILL_CONDITIONED) {
        crl_message original = *message;
        crl_fail(message, status, "in the interior, ");
        crl_add_words(message, "%s", original.text);
    }
}

CRL_INTERNAL caracal_status crl_schur_relay(caracal_schur *c, caracal_status status) {
    if (status != CARACAL_OK) {
        c->context.message = crl_context_of_solver(c->state.solver)->message;
        crl_schur_blame_interior(&c->context.message, status);
    }
    return status;
}

/* ---- Analysis ---- */

/* The jobs run on the solver's first device, and the memory limit is the solver's alone. */
static caracal_status crl_schur_open(caracal_schur *c, const caracal_matrix *A) {
    crl_context *ctx = &c->context;
    caracal_options given = ctx->options;
    int backend = CARACAL_BACKEND_AUTO;
    CRL_TRY(crl_choose_backend(ctx, A, &c->state.input, &backend));
    ctx->options.device_count = CRL_MIN(given.device_count, 1);
    ctx->options.memory_limit = 0;
    caracal_status status = crl_open_context(ctx, backend);
    ctx->options = given;
    return status;
}

static caracal_status crl_schur_create_solver(caracal_schur *c) {
    crl_schur_state *state = &c->state;
    int is_on_gpu = crl_runs_on_gpu(&c->context);
    caracal_options options = c->context.options;
    options.backend = is_on_gpu ? CARACAL_BACKEND_GPU : CARACAL_BACKEND_CPU;
    options.memory = is_on_gpu ? CARACAL_MEMORY_AUTO : CARACAL_MEMORY_HOST;
    options.check = CARACAL_ON;
    options.asynchronous = CARACAL_OFF;
    options.precision = CARACAL_PRECISION_DOUBLE; /* single factors would not have W */
    state->solver = caracal_create(&options);
    if (!state->solver) {
        return CARACAL_OUT_OF_MEMORY;
    }
    state->analyzer.analyze = crl_analyze_kept_last;
    state->analyzer.analyze_fronts = crl_analyze_fronts_kept_last;
    state->analyzer.data = &state->host;
    crl_context *inner = crl_context_of_solver(state->solver);
    inner->analyzer = &state->analyzer;
    inner->setup.hooks = c->context.setup.hooks;
    return CARACAL_OK;
}

/* `weakened` has M's pattern. */
static caracal_status crl_schur_analyze_weakened(caracal_schur *c, const caracal_matrix *A,
                                                 caracal_matrix weakened) {
    CRL_TRY(crl_schur_open(c, A));
    CRL_TRY(crl_schur_create_solver(c));
    CRL_TRY(crl_schur_place(c, A->type));
    weakened.type = A->type;
    if (A->values) {
        caracal_dense given = crl_view_of_values(A, c->state.input.given_entries);
        caracal_dense values;
        caracal_dense taken;
        CRL_TRY(crl_check_dense("the array of values", &given, &values, &c->context.message));
        CRL_TRY(crl_schur_take_values(c, &values, &taken));
        weakened.values = taken.values;
    }
    return crl_schur_relay(c, caracal_analyze(c->state.solver, &weakened));
}

static caracal_status crl_schur_analyze_view(caracal_schur *c, const caracal_matrix *A,
                                             int64_t count, const void *kept) {
    crl_context *ctx = &c->context;
    crl_schur_state *state = &c->state;
    if (crl_has_ranks(ctx)) {
        return crl_fail(&ctx->message, CARACAL_UNSUPPORTED,
                        "a Schur complement is for one process, and takes no communicator");
    }
    CRL_TRY(crl_check_options(ctx));
    CRL_TRY(crl_check_view(A, &ctx->message));
    ctx->setup.threads = crl_thread_count(ctx->options.threads);
    CRL_TRY(crl_read_pattern(ctx, A, &state->input));
    caracal_matrix weakened = caracal_csr(0, NULL, NULL, NULL);
    caracal_status status =
        crl_split_matrix(ctx, A, &state->input, count, kept, &state->host, &weakened);
    crl_schur_blame_interior(&ctx->message, status);
    if (status == CARACAL_OK) {
        status = crl_schur_analyze_weakened(c, A, weakened);
    }
    crl_free(&ctx->mem, (void *)weakened.start);
    crl_free(&ctx->mem, (void *)weakened.col);
    return status;
}

CARACAL_API caracal_status caracal_schur_analyze(caracal_schur *c, const caracal_matrix *A,
                                                 int64_t count, const void *kept) {
    if (!c) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_schur_forget(c);
    crl_schur_begin_call(c);
    caracal_status status = crl_schur_analyze_view(c, A, count, kept);
    c->state.is_analyzed = status == CARACAL_OK;
    return crl_schur_end_call(c, status);
}

/* ---- Results ---- */

CARACAL_API const char *caracal_schur_message(const caracal_schur *c) {
    return c ? c->context.message.text : "out of host memory";
}

CARACAL_API double caracal_schur_get(const caracal_schur *c, const char *name) {
    if (!c || !name) {
        return NAN;
    }
    const crl_schur_state *state = &c->state;
    const struct {
        const char *name;
        int adds_solvers; /* the solver's result of that name */
        double value;
    } results[] = {{"backward_error", 0, state->backward_error},
                   {"failed_index", 0, (double)c->context.message.index},
                   {"solved_columns", 0, (double)state->solved_columns},
                   {"on_gpu", 0, (double)crl_runs_on_gpu(&c->context)},
                   {"lu_entries", 1, 0},
                   {"lu_flops", 1, 0},
                   {"delayed_pivots", 1, 0},
                   {"peak_device_bytes", 1, (double)c->context.memory.peak_bytes}};
    for (int i = 0; i < CRL_COUNT_OF(results); i++) {
        if (strcmp(name, results[i].name) == 0) {
            int adds = results[i].adds_solvers && state->solver;
            return results[i].value + (adds ? caracal_get_real(state->solver, name) : 0);
        }
    }
    return NAN;
}
