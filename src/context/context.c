/* A context's life, and the opening of its executor. */
#include "context.h"

#include "../base/threads.h"
#include "../cpu/cpu.h"

CRL_INTERNAL void *crl_new_handle(const caracal_options *options, size_t bytes) {
    caracal_options given = options ? *options : caracal_defaults();
    /* Half a pair of hooks is an error that the analysis reports. Until then, use neither. */
    int has_hooks = given.allocator.allocate && given.allocator.release;
    crl_memory mem = has_hooks ? given.allocator : caracal_defaults().allocator;
    crl_context *ctx = (crl_context *)crl_alloc_zeroed(&mem, 1, bytes);
    if (!ctx) {
        return NULL;
    }
    ctx->mem = mem;
    ctx->setup.progress = &ctx->progress;
    ctx->setup.threads = crl_thread_count(given.threads);
    ctx->options = given;
    ctx->options.trace = NULL;
    if (given.trace && crl_set_option(ctx, "trace", given.trace) != CARACAL_OK) {
        crl_free(&mem, ctx);
        return NULL;
    }
    crl_end_call(ctx, CARACAL_OK);
    return ctx;
}

CRL_INTERNAL void crl_free_handle(crl_context *ctx) {
    if (ctx) {
        crl_memory mem = ctx->mem;
        crl_free(&mem, (void *)ctx->options.trace);
        crl_free(&mem, ctx);
    }
}

CRL_INTERNAL caracal_status crl_check_fork(const crl_context *ctx, crl_message *message) {
    return crl_runs_on_gpu(ctx) && !crl_find_cuda(message) ? CARACAL_NO_GPU : CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_open_executor(crl_context *ctx, const crl_executor *executor) {
    ctx->setup.mem = &ctx->mem;
    ctx->setup.stream = ctx->options.stream;
    memset(&ctx->device, 0, sizeof ctx->device); /* of what another executor has said */
    CRL_TRY(executor->open(&ctx->setup, &ctx->executor_state, &ctx->device, &ctx->message));
    ctx->executor = executor;
    return CARACAL_OK;
}

CRL_INTERNAL void crl_close_executor(crl_context *ctx) {
    crl_message unread;
    const crl_executor *cuda = crl_find_cuda(&unread);
    if (ctx->executor && crl_check_fork(ctx, &unread) == CARACAL_OK) {
        ctx->executor->close(ctx->executor_state);
    }
    if (ctx->bounce_buffer && cuda) {
        cuda->release_pinned(ctx->bounce_buffer);
    }
    ctx->executor = NULL;
    ctx->bounce_buffer = NULL;
    ctx->is_simulated = 0;
    memset(&ctx->memory, 0, sizeof ctx->memory);
}

static caracal_status crl_try_executor(crl_context *ctx, const crl_executor *executor) {
    const caracal_options *options = &ctx->options;
    int is_on_gpu = executor->allocate != NULL;
    CRL_TRY(crl_open_devices(ctx, is_on_gpu));
    caracal_status status = crl_agree(ctx, crl_open_executor(ctx, executor));
    if (status != CARACAL_OK) {
        crl_close_context(ctx);
        return status;
    }
    ctx->memory.limit = options->memory_limit;
    ctx->is_simulated = !is_on_gpu && (options->memory_limit > 0 || options->device_count > 0 ||
                                       ctx->setup.hooks.rank_link);
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_open_context(crl_context *ctx, int backend) {
#ifdef CARACAL_CORE_ONLY
    if (ctx->options.device_count != 0 || crl_has_ranks(ctx)) {
        return crl_fail(&ctx->message, CARACAL_UNSUPPORTED,
                        "CARACAL_CORE_ONLY leaves out the options devices and communicator");
    }
#endif
    if (backend != CARACAL_BACKEND_CPU) {
        const crl_executor *cuda = crl_find_cuda(&ctx->message);
        caracal_status status = cuda ? crl_try_executor(ctx, cuda) : CARACAL_NO_GPU;
        if (status != CARACAL_NO_GPU || backend == CARACAL_BACKEND_GPU) {
            return status;
        }
        crl_begin_call(ctx);
    }
    return crl_try_executor(ctx, crl_cpu_executor());
}

CRL_INTERNAL void crl_close_context(crl_context *ctx) {
    crl_close_executor(ctx);
    crl_close_devices(ctx);
    ctx->devices = 0;
    ctx->member = 0;
}
