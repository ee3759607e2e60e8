/* Choosing an executor, holding memory in it, and moving data between memories. */
#include "solver.h"

#include "../base/loops.h"
#include "../cpu/cpu.h"

/* The CUDA executor, or NULL and why not. */
static const crl_executor *crl_find_cuda(crl_message *message) {
#ifdef CARACAL_CUDA
    const crl_executor *cuda = crl_cuda_executor();
    if (strcmp(cuda->version, CARACAL_VERSION) == 0 &&
        cuda->resident_bytes == sizeof(crl_resident)) {
        return cuda;
    }
    crl_fail(message, CARACAL_NO_GPU,
             "no GPU: caracal.h and caracal_kernels.cu are of different releases");
#else
    crl_fail(message, CARACAL_NO_GPU,
             "no GPU: this program was built without CARACAL_CUDA and caracal_kernels.cu");
#endif
    return NULL;
}

static caracal_status crl_try_executor(caracal_solver *s, const crl_executor *executor) {
    if (!executor) {
        return CARACAL_NO_GPU;
    }
    crl_machine *machine = &s->machine;
    CRL_TRY(executor->open(&s->setup, &machine->context, &machine->device, &s->message));
    machine->executor = executor;
    s->results.backend = executor->name;
    s->results.device = machine->device.name;
    return CARACAL_OK;
}

/* Whether the options or the arrays show that the caller works on the GPU. */
static caracal_status crl_caller_uses_gpu(caracal_solver *s, const caracal_matrix *A, int *uses) {
    const caracal_options *options = &s->options;
    const void *arrays[] = {A->format == CARACAL_CSC ? A->row : A->col, A->values};
    *uses = options->stream || options->device_allocator.allocate || crl_is_asynchronous(s) ||
            options->memory == CARACAL_MEMORY_DEVICE;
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
    s->setup.mem = &s->mem;
    s->setup.stream = s->options.stream;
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
    if (s->machine.executor) {
        s->machine.executor->close(s->machine.context);
    }
    memset(&s->machine, 0, sizeof s->machine);
}

CRL_INTERNAL int crl_runs_on_gpu(const caracal_solver *s) {
    return s->machine.executor->allocate != NULL;
}

static void *crl_allocate_in_executor(caracal_solver *s, size_t bytes) {
    const caracal_device_allocator *hooks = &s->options.device_allocator;
    if (!crl_runs_on_gpu(s)) {
        return crl_alloc(&s->mem, 1, bytes);
    }
    return hooks->allocate ? hooks->allocate(hooks->context, bytes, s->options.stream)
                           : s->machine.executor->allocate(bytes);
}

CRL_INTERNAL void *crl_hold_buffer(caracal_solver *s, size_t bytes) {
    crl_machine *machine = &s->machine;
    crl_buffer buffer = {NULL, CRL_MAX(bytes, 1)};
    if (machine->buffers < CRL_MOST_BUFFERS) {
        buffer.memory = crl_allocate_in_executor(s, buffer.bytes);
    }
    if (!buffer.memory) {
        int64_t needed =
            CRL_MAX(machine->held_bytes + (int64_t)bytes, s->results.predicted_device_bytes);
        crl_fail(&s->message, CARACAL_OUT_OF_MEMORY,
                 "out of %s memory: the solver needs at least %lld bytes",
                 crl_runs_on_gpu(s) ? "device" : "host", (long long)needed);
        return NULL;
    }
    machine->buffer[machine->buffers++] = buffer;
    machine->held_bytes += (int64_t)buffer.bytes;
    if (crl_runs_on_gpu(s)) {
        s->results.peak_device_bytes = CRL_MAX(s->results.peak_device_bytes, machine->held_bytes);
    }
    return buffer.memory;
}

CRL_INTERNAL void crl_release_buffers(caracal_solver *s, int kept) {
    const caracal_device_allocator *hooks = &s->options.device_allocator;
    crl_machine *machine = &s->machine;
    while (machine->buffers > kept) {
        crl_buffer buffer = machine->buffer[--machine->buffers];
        machine->held_bytes -= (int64_t)buffer.bytes;
        if (!crl_runs_on_gpu(s)) {
            crl_free(&s->mem, buffer.memory);
        } else if (hooks->release) {
            hooks->release(hooks->context, buffer.memory, buffer.bytes, s->options.stream);
        } else {
            machine->executor->release(buffer.memory);
        }
    }
}

CRL_INTERNAL caracal_status crl_locate(caracal_solver *s, const void *array, int memory,
                                       int *is_on_device) {
    int declared = memory != CARACAL_MEMORY_AUTO ? memory : s->options.memory;
    crl_message why_not;
    const crl_executor *cuda = crl_find_cuda(&why_not);
    *is_on_device = declared == CARACAL_MEMORY_DEVICE;
    if (*is_on_device && !cuda) {
        return crl_fail(&s->message, CARACAL_NO_GPU,
                        "an array is declared to be on the device, but there is %.200s",
                        why_not.text);
    }
    if (declared == CARACAL_MEMORY_AUTO && cuda && array) {
        *is_on_device = cuda->is_on_device(array, s->machine.executor == cuda);
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_transfer(caracal_solver *s, const crl_copy *copy, int waits) {
    const crl_executor *cuda = crl_find_cuda(&s->message);
    return cuda ? cuda->copy(s->options.stream, copy, waits, &s->message) : CARACAL_NO_GPU;
}

CRL_INTERNAL caracal_status crl_transfer_bytes(caracal_solver *s, void *to, const void *from,
                                               size_t bytes, int waits) {
    crl_copy copy = {to, from, bytes, 1, bytes, bytes};
    return crl_transfer(s, &copy, waits);
}

CRL_INTERNAL caracal_status crl_exchange(caracal_solver *s, void *to, const void *from,
                                         size_t bytes) {
    if (crl_runs_on_gpu(s)) {
        return crl_transfer_bytes(s, to, from, bytes, 1);
    }
    memcpy(to, from, bytes);
    return CARACAL_OK;
}

enum { CRL_PAGE_BYTES = 4096 };

static void crl_touch_pages(void *memory, int32_t begin, int32_t end) {
    for (int32_t page = begin; page < end; page++) {
        ((char *)memory)[(size_t)page * CRL_PAGE_BYTES] = 0;
    }
}

CRL_INTERNAL caracal_status crl_bring_to_host(caracal_solver *s, const void **array, int memory,
                                              size_t bytes, void **copy) {
    int is_on_device = 0;
    if (!*array || bytes == 0) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_locate(s, *array, memory, &is_on_device));
    if (!is_on_device) {
        return CARACAL_OK;
    }
    *copy = crl_alloc(&s->mem, 1, bytes);
    if (!*copy) {
        return CARACAL_OUT_OF_MEMORY;
    }
    /* Faulting fresh pages in takes longer than the copy, which would do it on one thread. */
    crl_for_ranges(crl_threads_for(s->setup.threads, (int64_t)(bytes / sizeof(double))),
                   (int32_t)(bytes / CRL_PAGE_BYTES), crl_touch_pages, *copy);
    const void *on_device = *array;
    *array = *copy;
    return crl_transfer_bytes(s, *copy, on_device, bytes, 1);
}
