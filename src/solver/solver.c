/* A solver's life, and the frame around each public call. */
#include "solver.h"

CARACAL_API const char *caracal_status_name(caracal_status status) {
    switch (status) {
    case CARACAL_OK:
        return "ok";
    case CARACAL_INACCURATE:
        return "inaccurate";
    case CARACAL_ILL_CONDITIONED:
        return "ill_conditioned";
    case CARACAL_INVALID_INPUT:
        return "invalid_input";
    case CARACAL_OUT_OF_ORDER:
        return "out_of_order";
    case CARACAL_OUT_OF_MEMORY:
        return "out_of_memory";
    case CARACAL_STRUCTURALLY_SINGULAR:
        return "structurally_singular";
    case CARACAL_SINGULAR:
        return "singular";
    case CARACAL_NOT_FINITE:
        return "not_finite";
    case CARACAL_NO_GPU:
        return "no_gpu";
    case CARACAL_GPU_ERROR:
        return "gpu_error";
    case CARACAL_UNSUPPORTED:
        return "unsupported";
    case CARACAL_INTERNAL_ERROR:
        return "internal_error";
    case CARACAL_RANK_LOST:
        return "rank_lost";
    case CARACAL_CANCELLED:
        return "cancelled";
    }
    return "unknown";
}

CRL_INTERNAL void crl_begin_call(caracal_solver *s) {
    if (s->team.members > 0) {
        crl_team_enter(&s->team, s->member);
    }
    s->message.text[0] = '\0';
    s->message.index = -1;
}

CRL_INTERNAL caracal_status crl_end_call(caracal_solver *s, caracal_status status) {
    if (status == CARACAL_OK || status == CARACAL_CANCELLED) {
        crl_begin_call(s);
    }
    if (!s->message.text[0]) {
        crl_fail(&s->message, status, "%s",
                 status == CARACAL_OUT_OF_MEMORY ? "out of host memory"
                                                 : caracal_status_name(status));
    }
    s->results.status = caracal_status_name(status);
    if (status != CARACAL_OK) {
        crl_log(s, CARACAL_OK, "%s: %s", s->results.status, s->message.text);
    }
    s->results.failed_index = s->message.index;
    crl_rejoin_default_stream(s);
    if (s->team.members > 0) {
        crl_team_leave(&s->team);
    }
    return status;
}

CRL_INTERNAL caracal_status crl_need_room(caracal_solver *s, crl_room *room, int64_t values) {
    int64_t bytes = values * (int64_t)crl_value_bytes(s->numeric.resident.structure.type);
    void *memory = crl_grow(&s->mem, room->memory, &room->bytes, bytes, 1);
    if (!memory) {
        return CARACAL_OUT_OF_MEMORY;
    }
    room->memory = memory;
    return CARACAL_OK;
}

CARACAL_API caracal_solver *caracal_create(const caracal_options *options) {
    caracal_options given = options ? *options : caracal_defaults();
    /* Half a pair of hooks is an error that caracal_analyze reports. Until then, use neither. */
    int has_hooks = given.allocator.allocate && given.allocator.release;
    crl_memory mem = has_hooks ? given.allocator : caracal_defaults().allocator;
    caracal_solver *s = CRL_NEW_ZEROED(&mem, caracal_solver, 1);
    if (!s) {
        return NULL;
    }
    s->mem = mem;
    s->setup.progress = &s->progress;
    s->options = given;
    s->options.trace = NULL;
    if (given.trace && crl_keep_trace_path(s, given.trace) != CARACAL_OK) {
        crl_free(&mem, s);
        return NULL;
    }
    crl_forget_analysis(s);
    crl_end_call(s, CARACAL_OK);
    return s;
}

CARACAL_API void caracal_destroy(caracal_solver *s) {
    if (!s) {
        return;
    }
    crl_memory mem = s->mem;
    crl_forget_analysis(s);
    crl_keep_trace_path(s, "");
    crl_free(&mem, s);
}

CARACAL_API const char *caracal_message(const caracal_solver *s) {
    return s ? s->message.text : "out of host memory: there is no solver";
}

CARACAL_API caracal_status caracal_spsolve(const caracal_matrix *A, const double *b, double *x) {
    if (A && A->type != CARACAL_DOUBLE) {
        return CARACAL_INVALID_INPUT;
    }
    caracal_solver *s = caracal_create(NULL);
    caracal_status status = caracal_analyze(s, A);
    if (status == CARACAL_OK && A) {
        caracal_dense values = crl_view_of_values(A, s->input.given_entries);
        status = caracal_factor_view(s, &values);
    }
    if (status >= CARACAL_OK) {
        status = caracal_solve(s, b, x);
    }
    caracal_destroy(s);
    return status;
}
