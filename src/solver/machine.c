/* Choosing an executor and its devices. */
#include "solver.h"

#include "../cpu/cpu.h"

CRL_INTERNAL caracal_status crl_open_executor(caracal_solver *s, const crl_executor *executor) {
    crl_machine *machine = &s->machine;
    s->setup.mem = &s->mem;
    s->setup.stream = s->options.stream;
    CRL_TRY(executor->open(&s->setup, &machine->context, &machine->device, &s->message));
    machine->executor = executor;
    s->results.backend = executor->name;
    s->results.device = machine->device.name;
    return CARACAL_OK;
}

CRL_INTERNAL void crl_close_executor(caracal_solver *s) {
    crl_message unread;
    const crl_executor *cuda = crl_find_cuda(&unread);
    if (s->machine.executor && !crl_is_inherited(&s->team)) {
        s->machine.executor->close(s->machine.context);
    }
    if (s->machine.pinned && cuda) {
        cuda->release_pinned(s->machine.pinned);
    }
    memset(&s->machine, 0, sizeof s->machine);
}

static caracal_status crl_try_executor(caracal_solver *s, const crl_executor *executor) {
    if (!executor) {
        return CARACAL_NO_GPU;
    }
    const caracal_options *options = &s->options;
    int is_on_gpu = executor->allocate != NULL;
    crl_team_request request = {&s->mem, options, is_on_gpu, &s->setup.hooks};
    CRL_TRY(crl_open_team(&request, &s->team, &s->message));
    s->member = s->team.first_local;
    crl_team_enter(&s->team, s->member);
    caracal_status status = crl_agree(s, crl_open_executor(s, executor));
    if (status != CARACAL_OK) {
        crl_close_machine(s);
        return status;
    }
    s->machine.held_bytes = s->team.staging_bytes;
    s->machine.memory_limit = options->memory_limit;
    s->machine.is_simulated = !is_on_gpu && (options->memory_limit > 0 ||
                                             options->device_count > 0 || s->setup.hooks.rank_link);
    s->results.devices = s->team.members;
    return CARACAL_OK;
}

/* Whether the options or the arrays show that the caller works on the GPU. */
static caracal_status crl_caller_uses_gpu(caracal_solver *s, const caracal_matrix *A, int *uses) {
    const caracal_options *options = &s->options;
    const void *arrays[] = {A->format == CARACAL_CSC ? A->row : A->col, A->values};
    *uses = options->stream || options->device_allocator.allocate || crl_is_asynchronous(s) ||
            options->memory == CARACAL_MEMORY_DEVICE || options->device_count > 0;
    for (int i = 0; !*uses && i < CRL_COUNT_OF(arrays); i++) {
        CRL_TRY(crl_locate(s, arrays[i], A->memory, uses));
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_choose_backend(caracal_solver *s, const caracal_matrix *A) {
    crl_message why_not;
    s->backend = s->options.backend;
    if (s->backend != CARACAL_BACKEND_AUTO || !crl_find_cuda(&why_not)) {
        return CARACAL_OK;
    }
    int uses_gpu = 0;
    CRL_TRY(crl_caller_uses_gpu(s, A, &uses_gpu));
    int prefers_cpu = A->rows == 0;
    if (!uses_gpu && !prefers_cpu) {
        CRL_TRY(crl_is_quicker_on_cpu(&s->mem, &s->input.rows, &prefers_cpu));
    }
    s->backend = prefers_cpu ? CARACAL_BACKEND_CPU : CARACAL_BACKEND_AUTO;
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_open_machine(caracal_solver *s) {
    if (s->backend != CARACAL_BACKEND_CPU) {
        caracal_status status = crl_try_executor(s, crl_find_cuda(&s->message));
        if (status != CARACAL_NO_GPU || s->backend == CARACAL_BACKEND_GPU) {
            return status;
        }
        crl_begin_call(s);
    }
    return crl_try_executor(s, crl_cpu_executor());
}

CRL_INTERNAL void crl_close_machine(caracal_solver *s) {
    crl_close_executor(s);
    if (s->team.members > 0) {
        crl_team_leave(&s->team);
    }
    crl_close_team(&s->team);
    s->member = 0;
}

CRL_INTERNAL int crl_runs_on_gpu(const caracal_solver *s) {
    return s->machine.executor->allocate != NULL;
}
