/* Moving data between memories. */
#include "context.h"

#include "../base/loops.h"
#include "../base/threads.h"

CRL_INTERNAL caracal_status crl_transfer(crl_context *ctx, const crl_copy *copy, int waits) {
    const crl_executor *cuda = crl_find_cuda(&ctx->message);
    return cuda ? cuda->copy(ctx->options.stream, copy, waits, &ctx->message) : CARACAL_NO_GPU;
}

CRL_INTERNAL caracal_status crl_transfer_bytes(crl_context *ctx, void *to, const void *from,
                                               size_t bytes, int waits) {
    crl_copy copy = {to, from, bytes, 1, bytes, bytes};
    return crl_transfer(ctx, &copy, waits);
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
static crl_copy crl_piece_copy(char *pinned, const crl_copy *whole, int64_t piece, int is_inward) {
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
static caracal_status crl_transfer_array(crl_context *ctx, void *to, const void *from,
                                         size_t bytes) {
    const crl_executor *cuda = crl_find_cuda(&ctx->message);
    int64_t pieces = (int64_t)CRL_CEIL_DIV(bytes, CRL_PIECE_BYTES);
    if (cuda && !ctx->bounce_buffer && pieces >= CRL_PIECES_THAT_REPAY_PINNING &&
        ctx->setup.threads > 1) {
        ctx->bounce_buffer = (char *)cuda->allocate_pinned(2 * (size_t)CRL_PIECE_BYTES);
    }
    if (!cuda || !ctx->bounce_buffer || pieces < 2) {
        return crl_transfer_bytes(ctx, to, from, bytes, 1);
    }
    int is_upload = cuda->locate(to, 1) >= CRL_ON_THIS_GPU;
    crl_copy whole = {to, from, bytes, 1, bytes, bytes};
    for (int64_t step = 0; step <= pieces; step++) {
        crl_copy inward = crl_piece_copy(ctx->bounce_buffer, &whole, step, 1);
        crl_copy outward = crl_piece_copy(ctx->bounce_buffer, &whole, step - 1, 0);
        crl_copy *by_threads = is_upload ? &inward : &outward;
        CRL_TRY(crl_transfer(ctx, is_upload ? &outward : &inward, 0));
        crl_parallel_for(ctx->setup.threads,
                         (int64_t)CRL_CEIL_DIV(by_threads->bytes, CRL_SHARE_BYTES), crl_copy_share,
                         by_threads);
        CRL_TRY(crl_transfer_bytes(ctx, to, from, 0, 1)); /* only waits */
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_memcpy(crl_context *ctx, void *to, const void *from, size_t bytes) {
    if (crl_runs_on_gpu(ctx)) {
        return crl_transfer_array(ctx, to, from, bytes);
    }
    memcpy(to, from, bytes);
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_bring_to_host(crl_context *ctx, const void **array, int memory,
                                              size_t bytes, void **copy) {
    int is_on_device = 0;
    if (!*array || bytes == 0) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_locate(ctx, *array, memory, &is_on_device));
    if (!is_on_device) {
        return CARACAL_OK;
    }
    *copy = crl_alloc_for_threads(&ctx->mem, ctx->setup.threads, 1, bytes);
    if (!*copy) {
        return CARACAL_OUT_OF_MEMORY;
    }
    const void *on_device = *array;
    *array = *copy;
    return crl_transfer_array(ctx, *copy, on_device, bytes);
}
