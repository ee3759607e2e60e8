/* A context's devices are a team. */
#include "transport.h"

#include "../../base/loops.h"
#include "../../context/context.h"

CRL_INTERNAL caracal_status crl_open_devices(crl_context *ctx, int is_on_gpu) {
    crl_team_request request = {&ctx->mem, &ctx->options, is_on_gpu, &ctx->setup.hooks};
    crl_team team;
    CRL_TRY(crl_open_team(&request, &team, &ctx->message));
    ctx->team = &team.transport->team;
    ctx->devices = team.members;
    ctx->local_devices = team.locals;
    ctx->member = team.first_local;
    ctx->memory.held_bytes = team.staging_bytes;
    crl_select_device(ctx, 1);
    return CARACAL_OK;
}

CRL_INTERNAL void crl_close_devices(crl_context *ctx) {
    if (ctx->team) {
        crl_team team = *ctx->team;
        crl_team_leave(&team);
        crl_close_team(&team);
        ctx->team = NULL;
    }
}

CRL_INTERNAL void crl_select_device(const crl_context *ctx, int is_selected) {
    if (ctx->team && is_selected) {
        crl_team_enter(ctx->team, ctx->member);
    } else if (ctx->team) {
        crl_team_leave(ctx->team);
    }
}

CRL_INTERNAL int64_t crl_free_bytes_on(const crl_context *ctx, int32_t local) {
    crl_transport *transport = ctx->team->transport;
    return transport->ops->free_bytes ? transport->ops->free_bytes(transport, local) : INT64_MAX;
}

CRL_INTERNAL void *crl_allocate_pinned(const crl_context *ctx, size_t bytes) {
    return ctx->team->transport->ops->allocate_pinned(ctx->team->transport, bytes, crl_fault_in);
}

CRL_INTERNAL void crl_release_pinned(const crl_context *ctx, void *memory) {
    if (memory && !crl_is_inherited(ctx->team)) {
        ctx->team->transport->ops->release_pinned(ctx->team->transport, memory);
    }
}

CRL_INTERNAL caracal_status crl_agree(crl_context *ctx, caracal_status status) {
    if (status == CARACAL_OUT_OF_MEMORY && !ctx->message.text[0]) {
        crl_fail(&ctx->message, status, "out of host memory");
    }
    return crl_team_agree(ctx->team, status, &ctx->message);
}
