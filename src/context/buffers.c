/* Holding memory in the executor, within the limit. */
#include "context.h"

/* CUDA rounds allocations up, and keeps streams and events on the device. It gets an eighth of a
 * limit for that, up to the first figure. Of the free memory it also needs some for kernels. */
enum { CRL_PARTS_LEFT_TO_CUDA = 8, CRL_LEFT_OF_LIMIT = 1 << 26, CRL_LEFT_OF_FREE = 1 << 29 };

/* What a pool of the caller's takes, or could still give, is not for us to see. */
static int crl_allocates_from_cuda(const crl_context *ctx) {
    return crl_runs_on_gpu(ctx) && !ctx->options.device_allocator.allocate;
}

static int64_t crl_leave_to_cuda(int64_t bytes, int64_t most) {
    return bytes - CRL_MIN(bytes / CRL_PARTS_LEFT_TO_CUDA, most);
}

CRL_INTERNAL int64_t crl_available_bytes(const crl_context *ctx) {
    const crl_memory_use *use = &ctx->memory;
    int64_t available = use->limit > 0 ? use->limit : INT64_MAX;
    if (!crl_allocates_from_cuda(ctx)) {
        return available;
    }
    available = crl_leave_to_cuda(available, CRL_LEFT_OF_LIMIT);
    for (int32_t local = 0; local < ctx->local_devices; local++) {
        int64_t free_bytes = crl_free_bytes_on(ctx, local);
        int64_t held_bytes = local == 0 ? use->held_bytes : 0;
        available =
            CRL_MIN(available, held_bytes + crl_leave_to_cuda(free_bytes, CRL_LEFT_OF_FREE));
    }
    return CRL_MAX(available, 1);
}

CRL_INTERNAL int64_t crl_limit_that_gives(const crl_context *ctx, int64_t bytes) {
    int64_t for_cuda =
        CRL_MIN((bytes - 1) / (CRL_PARTS_LEFT_TO_CUDA - 1), (int64_t)CRL_LEFT_OF_LIMIT);
    return crl_allocates_from_cuda(ctx) ? bytes + for_cuda : bytes;
}

static crl_memory_source crl_memory_source_of(const crl_context *ctx) {
    crl_memory_source source = {crl_runs_on_gpu(ctx) ? ctx->executor : NULL, &ctx->mem,
                                &ctx->options.device_allocator, ctx->options.stream};
    return source;
}

static void crl_count_buffer(crl_context *ctx, const crl_buffer *buffer, int sign) {
    crl_memory_use *use = &ctx->memory;
    if (buffer->is_pinned) {
        use->pinned_bytes += sign * (int64_t)buffer->bytes;
        return;
    }
    use->held_bytes += sign * (int64_t)buffer->bytes;
    if (crl_has_own_memory(ctx)) {
        use->peak_bytes = CRL_MAX(use->peak_bytes, use->held_bytes);
    }
}

static void *crl_hold_buffer_in(crl_context *ctx, size_t bytes, size_t gaps, int is_pinned) {
    crl_memory_use *use = &ctx->memory;
    crl_buffer buffer = {NULL, CRL_MAX(bytes, 1), is_pinned};
    if (use->buffers < CRL_MOST_BUFFERS) {
        crl_memory_source source = crl_memory_source_of(ctx);
        buffer.memory = is_pinned ? crl_allocate_pinned(ctx, buffer.bytes)
                                  : crl_allocate_from(&source, buffer.bytes + gaps);
    }
    if (!buffer.memory) {
        int64_t needed = is_pinned
                             ? use->pinned_bytes + (int64_t)bytes
                             : CRL_MAX(use->held_bytes + (int64_t)bytes, use->predicted_bytes);
        crl_fail(&ctx->message, CARACAL_OUT_OF_MEMORY,
                 "out of %s memory: the solver needs at least %lld bytes",
                 crl_runs_on_gpu(ctx) && !is_pinned ? "device" : "host", (long long)needed);
        return NULL;
    }
    use->buffer[use->buffers++] = buffer;
    crl_count_buffer(ctx, &buffer, 1);
    return buffer.memory;
}

CRL_INTERNAL int crl_fits_device(const crl_context *ctx, int64_t held_bytes, size_t bytes) {
    return ctx->memory.most_bytes == 0 ||
           (int64_t)CRL_MAX(bytes, 1) <= ctx->memory.most_bytes - held_bytes;
}

CRL_INTERNAL void *crl_hold_buffer(crl_context *ctx, size_t bytes) {
    return crl_hold_buffer_in(ctx, bytes, 0, !crl_fits_device(ctx, ctx->memory.held_bytes, bytes));
}

CRL_INTERNAL void *crl_hold_pinned_buffer(crl_context *ctx, size_t bytes) {
    return crl_hold_buffer_in(ctx, bytes, 0, 1);
}

CRL_INTERNAL caracal_status crl_need_buffer(crl_context *ctx, void **buffer, size_t bytes) {
    if (!*buffer) {
        *buffer = crl_hold_buffer(ctx, bytes);
    }
    return *buffer ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

CRL_INTERNAL void crl_release_buffers(crl_context *ctx, int kept) {
    crl_memory_source source = crl_memory_source_of(ctx);
    crl_memory_use *use = &ctx->memory;
    while (use->buffers > kept) {
        crl_buffer buffer = use->buffer[--use->buffers];
        crl_count_buffer(ctx, &buffer, -1);
        if (buffer.is_pinned) {
            crl_release_pinned(ctx, buffer.memory);
        } else {
            crl_release_to(&source, buffer.memory, buffer.bytes);
        }
    }
}

/* Each call of CUDA's allocator takes long, and rounds up to 2 MiB. A caller's pool is left to
 * itself. The gaps between the arrays count as CUDA's own rounding does. On the CPU, arrays
 * that share one allocation can share huge pages. */
CRL_INTERNAL void crl_open_slab(crl_placer *placer, int64_t bytes) {
    const crl_context *ctx = placer->ctx;
    int allocates_from_c = !crl_has_own_memory(ctx) && !ctx->mem.allocate && !CRL_CHECKS_ADDRESSES;
    if (crl_allocates_from_cuda(ctx) || allocates_from_c) {
        size_t gaps = (size_t)CRL_MOST_BUFFERS * CRL_SLAB_ALIGNMENT;
        placer->slab = (char *)crl_hold_buffer_in(placer->ctx, (size_t)bytes, gaps, 0);
        placer->status = placer->slab ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
    }
}

CRL_INTERNAL void *crl_place_new(crl_placer *placer, int64_t count, size_t size) {
    if (crl_fits_device(placer->ctx, placer->bytes, (size_t)count * size)) {
        placer->bytes += CRL_MAX(count * (int64_t)size, 1);
    }
    if (placer->only_counts || placer->status != CARACAL_OK) {
        return NULL;
    }
    void *memory = placer->slab;
    if (memory) {
        placer->slab += CRL_ROUND_UP(CRL_MAX((size_t)count * size, 1), CRL_SLAB_ALIGNMENT);
        return memory;
    }
    memory = crl_hold_buffer(placer->ctx, (size_t)count * size);
    placer->status = memory ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
    return memory;
}

CRL_INTERNAL void *crl_place_copy(crl_placer *placer, const void *array, int64_t count,
                                  size_t size) {
    void *memory = crl_place_new(placer, count, size);
    if (memory) {
        placer->status = crl_memcpy(placer->ctx, memory, array, (size_t)count * size);
    }
    return memory;
}
