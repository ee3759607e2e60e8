/* First fit, in buffers that are added as they are needed. */
#include "arena.h"

CRL_INTERNAL caracal_status crl_add_to_arena(crl_search_arena *arena, void *memory, size_t bytes) {
    size_t skipped = CRL_MIN((0 - (uintptr_t)memory) % CRL_SPAN_ALIGNMENT, bytes);
    crl_free_span whole = {(char *)memory + skipped, bytes - skipped, arena->buffers++};
    arena->held_bytes += bytes;
    CRL_APPEND(arena->pool, arena->gap, arena->gaps, whole);
    return arena->pool->failed ? CARACAL_OUT_OF_MEMORY : CARACAL_OK;
}

/* What does not fit the device goes to pinned host memory, where the search runs more slowly. So a
 * buffer is no larger than the device's room, if the span at hand fits that. */
static caracal_status crl_add_arena_buffer(crl_search_arena *arena, size_t needed) {
    const crl_memory_use *use = &arena->ctx->memory;
    size_t bytes = CRL_MAX(arena->held_bytes / 4, needed) + CRL_SPAN_ALIGNMENT;
    if (!crl_fits_device(arena->ctx, use->held_bytes, bytes) &&
        crl_fits_device(arena->ctx, use->held_bytes, needed + CRL_SPAN_ALIGNMENT)) {
        bytes = (size_t)(use->most_bytes - use->held_bytes);
    }
    void *memory = crl_hold_buffer(arena->ctx, bytes);
    return memory ? crl_add_to_arena(arena, memory, bytes) : CARACAL_OUT_OF_MEMORY;
}

CRL_INTERNAL caracal_status crl_take_span(crl_search_arena *arena, size_t bytes,
                                          crl_free_span *span) {
    bytes = CRL_ROUND_UP(bytes, CRL_SPAN_ALIGNMENT);
    int64_t best = -1;
    for (int64_t g = 0; g < arena->gaps; g++) {
        int is_earlier = best < 0 || arena->gap[g].buffer < arena->gap[best].buffer;
        best = arena->gap[g].bytes >= bytes && is_earlier ? g : best;
    }
    if (best < 0) {
        best = arena->gaps;
        CRL_TRY(crl_add_arena_buffer(arena, bytes));
    }
    crl_free_span *gap = &arena->gap[best];
    *span = *gap;
    span->bytes = bytes;
    gap->start += bytes;
    gap->bytes -= bytes;
    return CARACAL_OK;
}

CRL_INTERNAL void crl_return_span(crl_search_arena *arena, crl_free_span span) {
    for (int64_t g = arena->gaps - 1; g >= 0; g--) {
        crl_free_span gap = arena->gap[g];
        int touches = gap.buffer == span.buffer &&
                      (gap.start + gap.bytes == span.start || span.start + span.bytes == gap.start);
        if (touches) {
            span.start = CRL_MIN(span.start, gap.start);
            span.bytes += gap.bytes;
        }
        if (touches || gap.bytes == 0) {
            arena->gap[g] = arena->gap[--arena->gaps];
        }
    }
    CRL_APPEND(arena->pool, arena->gap, arena->gaps, span);
}
