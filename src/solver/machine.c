/* Choosing an executor, holding memory in it, and moving data between memories. */
#include "solver.h"

#include "../base/loops.h"
#include "../base/threads.h"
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
    if (s->machine.pinned) {
        crl_find_cuda(&s->message)->release_pinned(s->machine.pinned);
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

/* CUDA copies pageable memory through pinned memory of its own, on one thread. For large arrays,
 * all threads instead fill or empty one piece of ours while CUDA copies the other. */
enum { CRL_PIECE_BYTES = 1 << 21, CRL_SHARE_BYTES = 1 << 17, CRL_PIECES_THAT_REPAY_PINNING = 8 };

static void crl_copy_share(void *context, int64_t share, int worker) {
    const crl_copy *copy = (const crl_copy *)context;
    size_t first = (size_t)share * CRL_SHARE_BYTES;
    (void)worker;
    memcpy((char *)copy->to + first, (const char *)copy->from + first,
           CRL_MIN(copy->bytes - first, (size_t)CRL_SHARE_BYTES));
}

/* A piece's way into the pinned memory, or out of it. A piece outside the array is empty. */
static crl_copy crl_leg_of(char *pinned, const crl_copy *whole, int64_t piece, int is_inward) {
    size_t first = (size_t)piece * CRL_PIECE_BYTES;
    int is_inside = piece >= 0 && first < whole->bytes;
    size_t bytes = is_inside ? CRL_MIN(whole->bytes - first, (size_t)CRL_PIECE_BYTES) : 0;
    first = is_inside ? first : 0;
    pinned += piece % 2 ? CRL_PIECE_BYTES : 0;
    crl_copy inward = {pinned, (const char *)whole->from + first, bytes, 1, bytes, bytes};
    crl_copy outward = {(char *)whole->to + first, pinned, bytes, 1, bytes, bytes};
    return is_inward ? inward : outward;
}

/* Copies between the host and the device, either way, and waits. */
static caracal_status crl_transfer_array(caracal_solver *s, void *to, const void *from,
                                         size_t bytes) {
    const crl_executor *cuda = crl_find_cuda(&s->message);
    int64_t pieces = (int64_t)CRL_CEIL_DIV(bytes, CRL_PIECE_BYTES);
    if (cuda && !s->machine.pinned && pieces >= CRL_PIECES_THAT_REPAY_PINNING &&
        s->setup.threads > 1) {
        s->machine.pinned = (char *)cuda->allocate_pinned(2 * (size_t)CRL_PIECE_BYTES);
    }
    if (!cuda || !s->machine.pinned || pieces < 2) {
        return crl_transfer_bytes(s, to, from, bytes, 1);
    }
    int is_upload = cuda->is_on_device(to, 1);
    crl_copy whole = {to, from, bytes, 1, bytes, bytes};
    for (int64_t step = 0; step <= pieces; step++) {
        crl_copy inward = crl_leg_of(s->machine.pinned, &whole, step, 1);
        crl_copy outward = crl_leg_of(s->machine.pinned, &whole, step - 1, 0);
        crl_copy *by_threads = is_upload ? &inward : &outward;
        CRL_TRY(crl_transfer(s, is_upload ? &outward : &inward, 0));
        crl_parallel_for(s->setup.threads,
                         (int64_t)CRL_CEIL_DIV(by_threads->bytes, CRL_SHARE_BYTES), crl_copy_share,
                         by_threads);
        CRL_TRY(crl_transfer_bytes(s, to, from, 0, 1)); /* only waits */
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_exchange(caracal_solver *s, void *to, const void *from,
                                         size_t bytes) {
    if (crl_runs_on_gpu(s)) {
        return crl_transfer_array(s, to, from, bytes);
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
    return crl_transfer_array(s, *copy, on_device, bytes);
}
