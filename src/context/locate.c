/* Where the caller's arrays are, and what work of the caller's may be using them. */
#include "context.h"

static int crl_may_leave_work(const crl_context *ctx) {
    return crl_runs_on_gpu(ctx) && (crl_is_asynchronous(ctx) || ctx->only_enqueues);
}

/* Joining can spoil a capture that another thread begins at that very moment. So a call does it
 * once, and only for arrays that other streams can be working on. */
static void crl_join_default_stream(crl_context *ctx, const crl_executor *cuda, int place) {
    if (!ctx->has_joined_default_stream && place != CRL_IN_PAGEABLE_MEMORY) {
        cuda->join_default_stream(ctx->options.stream);
        ctx->has_joined_default_stream = 1;
    }
}

CRL_INTERNAL void crl_rejoin_default_stream(crl_context *ctx) {
    if (ctx->has_joined_default_stream && crl_may_leave_work(ctx)) {
        ctx->executor->join_default_stream(ctx->options.stream);
    }
    ctx->has_joined_default_stream = 0;
}

/* A declaration settles whether an array is on the host. It cannot say which GPU has it. */
static caracal_status crl_find_place(crl_context *ctx, const void *array, int memory, int *place) {
    int declared = memory != CARACAL_MEMORY_AUTO ? memory : ctx->options.memory;
    crl_message why_not;
    const crl_executor *cuda = crl_find_cuda(&why_not);
    *place = CRL_IN_PAGEABLE_MEMORY;
    if (!cuda) {
        return declared != CARACAL_MEMORY_DEVICE
                   ? CARACAL_OK
                   : crl_fail(&ctx->message, CARACAL_NO_GPU,
                              "an array is declared to be on the device, but there is %.200s",
                              why_not.text);
    }
    int has_started = ctx->executor == cuda;
    if (array && (declared != CARACAL_MEMORY_HOST || has_started)) {
        *place = cuda->locate(array, has_started);
        crl_join_default_stream(ctx, cuda, *place);
    }
    if (declared == CARACAL_MEMORY_HOST) {
        *place = CRL_MIN(*place, (int)CRL_IN_PINNED_MEMORY);
    } else if (declared == CARACAL_MEMORY_DEVICE) {
        *place = CRL_MAX(*place, (int)CRL_ON_THIS_GPU);
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_locate(crl_context *ctx, const void *array, int memory,
                                       int *is_on_device) {
    int place;
    caracal_status status = crl_find_place(ctx, array, memory, &place);
    *is_on_device = place >= CRL_ON_THIS_GPU;
    return status;
}

CRL_INTERNAL caracal_status crl_declare_place(crl_context *ctx, caracal_dense *view) {
    int is_on_device = 0;
    CRL_TRY(crl_locate(ctx, view->values, view->memory, &is_on_device));
    view->memory = is_on_device ? CARACAL_MEMORY_DEVICE : CARACAL_MEMORY_HOST;
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_is_in_reach(crl_context *ctx, const void *array, int memory,
                                            int *is_in_reach) {
    int place;
    caracal_status status = crl_find_place(ctx, array, memory, &place);
    *is_in_reach = crl_runs_on_gpu(ctx) ? place == CRL_ON_THIS_GPU : place < CRL_ON_THIS_GPU;
    return status;
}
