/* Lending the context's device to a data-parallel algorithm. */
#include "context.h"

static void *crl_lend_memory(void *owner, int64_t bytes) {
    crl_context *ctx = (crl_context *)owner;
    crl_memory_use *use = &ctx->memory;
    if (bytes > crl_available_bytes(ctx) - use->held_bytes ||
        !crl_fits_device(ctx, use->held_bytes, (size_t)bytes)) {
        return NULL;
    }
    /* The caller has another way, so a failure is nothing to tell. */
    crl_message before = ctx->message;
    void *memory = crl_hold_buffer(ctx, (size_t)bytes);
    ctx->message = before;
    return memory;
}

static void crl_take_memory_back(void *owner) {
    crl_context *ctx = (crl_context *)owner;
    crl_release_buffers(ctx, ctx->memory.buffers - 1);
}

static caracal_status crl_copy_for_runner(void *owner, void *to, const void *from, size_t bytes) {
    crl_context *ctx = (crl_context *)owner;
    CRL_TRY(ctx->executor->finish(ctx->executor_state, NULL, &ctx->message));
    return crl_memcpy(ctx, to, from, bytes);
}

CRL_INTERNAL crl_runner crl_runner_of(crl_context *ctx) {
    static const crl_lender lender = {crl_lend_memory, crl_take_memory_back, crl_copy_for_runner};
    crl_runner runner;
    memset(&runner, 0, sizeof runner);
    runner.ops = crl_runs_on_gpu(ctx) ? ctx->executor->runner : ctx->setup.hooks.runner;
    runner.context = ctx->executor_state;
    runner.lender = &lender;
    runner.owner = ctx;
    return runner;
}
