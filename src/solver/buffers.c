/* Holding memory in the executor, within the limit. */
#include "solver.h"

/* CUDA rounds allocations up, and keeps streams and events on the device. It gets an eighth of a
 * limit for that, up to the first figure. Of the free memory it also needs some for kernels. */
enum { CRL_PARTS_LEFT_TO_CUDA = 8, CRL_LEFT_OF_LIMIT = 1 << 26, CRL_LEFT_OF_FREE = 1 << 29 };

/* What a pool of the caller's takes, or could still give, is not for us to see. */
static int crl_allocates_from_cuda(const caracal_solver *s) {
    return crl_runs_on_gpu(s) && !s->options.device_allocator.allocate;
}

static int64_t crl_leave_to_cuda(int64_t bytes, int64_t most) {
    return bytes - CRL_MIN(bytes / CRL_PARTS_LEFT_TO_CUDA, most);
}

CRL_INTERNAL int64_t crl_available_bytes(const caracal_solver *s) {
    const crl_machine *machine = &s->machine;
    int64_t available = machine->memory_limit > 0 ? machine->memory_limit : INT64_MAX;
    if (!crl_allocates_from_cuda(s)) {
        return available;
    }
    available = crl_leave_to_cuda(available, CRL_LEFT_OF_LIMIT);
    for (int32_t local = 0; local < s->team.locals; local++) {
        int64_t free_bytes = crl_team_free_bytes(&s->team, s->team.first_local + local);
        int64_t held_bytes = local == 0 ? machine->held_bytes : 0;
        available =
            CRL_MIN(available, held_bytes + crl_leave_to_cuda(free_bytes, CRL_LEFT_OF_FREE));
    }
    return CRL_MAX(available, 1);
}

CRL_INTERNAL int64_t crl_limit_that_gives(const caracal_solver *s, int64_t bytes) {
    int64_t for_cuda =
        CRL_MIN((bytes - 1) / (CRL_PARTS_LEFT_TO_CUDA - 1), (int64_t)CRL_LEFT_OF_LIMIT);
    return crl_allocates_from_cuda(s) ? bytes + for_cuda : bytes;
}

static crl_memory_source crl_supply_of(const caracal_solver *s) {
    crl_memory_source supply = {crl_runs_on_gpu(s) ? s->machine.executor : NULL, &s->mem,
                                &s->options.device_allocator, s->options.stream};
    return supply;
}

static void crl_count_buffer(caracal_solver *s, const crl_buffer *buffer, int sign) {
    crl_machine *machine = &s->machine;
    if (buffer->is_pinned) {
        machine->pinned_bytes += sign * (int64_t)buffer->bytes;
        s->results.pinned_host_bytes += sign * (int64_t)buffer->bytes;
        return;
    }
    machine->held_bytes += sign * (int64_t)buffer->bytes;
    if (crl_has_own_memory(s)) {
        s->results.peak_device_bytes = CRL_MAX(s->results.peak_device_bytes, machine->held_bytes);
    }
}

static void *crl_hold_buffer_in(caracal_solver *s, size_t bytes, int is_pinned) {
    crl_machine *machine = &s->machine;
    crl_buffer buffer = {NULL, CRL_MAX(bytes, 1), is_pinned};
    if (machine->buffers < CRL_MOST_BUFFERS) {
        crl_memory_source supply = crl_supply_of(s);
        buffer.memory = is_pinned ? crl_team_allocate_pinned(&s->team, buffer.bytes)
                                  : crl_allocate_from(&supply, buffer.bytes);
    }
    if (!buffer.memory) {
        int64_t needed = is_pinned ? machine->pinned_bytes + (int64_t)bytes
                                   : CRL_MAX(machine->held_bytes + (int64_t)bytes,
                                             s->results.predicted_device_bytes);
        crl_fail(&s->message, CARACAL_OUT_OF_MEMORY,
                 "out of %s memory: the solver needs at least %lld bytes",
                 crl_runs_on_gpu(s) && !is_pinned ? "device" : "host", (long long)needed);
        return NULL;
    }
    machine->buffer[machine->buffers++] = buffer;
    crl_count_buffer(s, &buffer, 1);
    return buffer.memory;
}

CRL_INTERNAL int crl_fits_device(const caracal_solver *s, int64_t held_bytes, size_t bytes) {
    return s->machine.most_bytes == 0 ||
           (int64_t)CRL_MAX(bytes, 1) <= s->machine.most_bytes - held_bytes;
}

CRL_INTERNAL void *crl_hold_buffer(caracal_solver *s, size_t bytes) {
    return crl_hold_buffer_in(s, bytes, !crl_fits_device(s, s->machine.held_bytes, bytes));
}

CRL_INTERNAL void *crl_hold_pinned_buffer(caracal_solver *s, size_t bytes) {
    return crl_hold_buffer_in(s, bytes, 1);
}

CRL_INTERNAL caracal_status crl_need_buffer(caracal_solver *s, void **buffer, size_t bytes) {
    if (!*buffer) {
        *buffer = crl_hold_buffer(s, bytes);
    }
    return *buffer ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

CRL_INTERNAL void crl_release_buffers(caracal_solver *s, int kept) {
    crl_memory_source supply = crl_supply_of(s);
    crl_machine *machine = &s->machine;
    while (machine->buffers > kept) {
        crl_buffer buffer = machine->buffer[--machine->buffers];
        crl_count_buffer(s, &buffer, -1);
        if (buffer.is_pinned) {
            crl_team_release_pinned(&s->team, buffer.memory);
        } else {
            crl_release_to(&supply, buffer.memory, buffer.bytes);
        }
    }
}
