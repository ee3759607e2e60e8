/* Choosing a spread plan that fits the memory, and giving each device its shard. */
#include "shards.h"

/* The arrays beside the store may take this part of a device's memory. Those that do not fit stay
 * in host memory, where kernels read them too. */
enum { CRL_PARTS_FOR_ARRAYS = 4 };

static caracal_status crl_plan_request(crl_context *ctx, crl_factors *f,
                                       const crl_spread_request *request) {
    if (!f->spread) {
        f->spread = CRL_NEW_ZEROED(&ctx->mem, crl_spread_factors, 1);
        f->driver = crl_driver();
    }
    if (!f->spread) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_spread *spread = &f->spread->plan;
    crl_plan_free(&ctx->mem, &f->plan);
    crl_spread_free(&ctx->mem, spread);
    caracal_status status =
        crl_make_spread_plan(&ctx->mem, &f->symbolic->analysis.tree, &f->system, request,
                             ctx->setup.hooks.eviction, &f->plan, spread);
    f->swept_tree = &spread->subfronts;
    f->summary.flop_imbalance = crl_flop_imbalance(spread);
    f->summary.bytes_sent = crl_bytes_sent(&spread->factoring);
    f->summary.cache_hits = spread->counts.hits;
    f->summary.cache_misses = spread->counts.misses;
    f->summary.cache_bytes_moved = spread->counts.bytes_moved;
    return status;
}

/* `request` comes with all the available bytes. If a store beside the arrays and the BLAS is too
 * small for the smallest macrotasks, it does without both. */
static caracal_status crl_plan_within(crl_context *ctx, crl_factors *f, crl_spread_request *request,
                                      int64_t plain_bytes) {
    int64_t available = request->store_bytes;
    int64_t plain_store = f->plan.store_values * (int64_t)request->target.value_bytes;
    int64_t arrays = plain_bytes - plain_store - (int64_t)crl_vector_bytes(f, 1);
    int64_t reserved = ctx->memory.held_bytes + (int64_t)sizeof(crl_report) + 1;
    int64_t widest = 2 * (int64_t)request->target.block_column_width;
    int64_t signed_values = request->target.symmetry == CARACAL_HERMITIAN ? widest * widest : 0;
    int64_t a_stream =
        CRL_BLAS_WORKSPACE_BYTES + signed_values * (int64_t)request->target.value_bytes;
    int64_t for_blas = crl_runs_on_gpu(ctx) ? CRL_STREAMS * a_stream : 0;
    for_blas += ctx->memory.includes_blas ? 0 : ctx->device.blas_bytes;
    if (for_blas > available / CRL_PARTS_FOR_ARRAYS) {
        request->target.gemm_flops = HUGE_VAL;
        for_blas = 0;
    }
    request->store_bytes -= reserved + for_blas;
    request->store_bytes -= CRL_MIN(arrays + arrays / 8, available / CRL_PARTS_FOR_ARRAYS);
    request->store_bytes = CRL_MAX(request->store_bytes, 0);
    caracal_status status = crl_plan_request(ctx, f, request);
    if (!f->spread || f->spread->plan.least_store_bytes == 0) {
        return status;
    }
    int64_t least = reserved + f->spread->plan.least_store_bytes;
    if (least <= available) {
        request->target.gemm_flops = HUGE_VAL;
        request->store_bytes = available - reserved;
        return crl_plan_request(ctx, f, request);
    }
    least = crl_limit_that_gives(ctx, request->devices == 1 ? CRL_MIN(least, plain_bytes) : least);
    f->exceeds_memory = 1;
    f->summary.least_memory_limit = least;
    return crl_fail(&ctx->message, CARACAL_OUT_OF_MEMORY,
                    "out of %s is about %lld bytes, and the least that would do is %lld",
                    crl_runs_on_gpu(ctx) ? "device memory: the limit or the free memory"
                                         : "memory: the limit",
                    (long long)crl_limit_that_gives(ctx, available), (long long)least);
}

CRL_INTERNAL caracal_status crl_spread_factors_out(crl_context *ctx, crl_factors *f,
                                                   const crl_target *target, int64_t plain_bytes) {
    crl_command command = crl_command_to(CRL_COMMAND_MEASURE);
    CRL_TRY(crl_give_command(ctx, f, &command));
    command.kind = CRL_COMMAND_PLACE;
    command.type = f->type;
    command.request.target = *target;
    command.request.type = f->factor_type;
    command.request.devices = ctx->devices;
    CRL_TRY(crl_plan_within(ctx, f, &command.request, plain_bytes));
    return crl_give_command(ctx, f, &command);
}

static void *crl_duplicate(const crl_memory *mem, const void *array, size_t bytes) {
    void *copy = crl_alloc(mem, (int64_t)bytes, 1);
    return copy && bytes > 0 ? memcpy(copy, array, bytes) : copy;
}

/* Kernels find the host store by its distance from the store, which is known only now. It goes into
 * the device's copies of three arrays, so that the plan itself stays as it is. */
static caracal_status crl_add_host_store(const crl_factors *f, crl_local_device *device,
                                         int64_t values) {
    crl_context *ctx = device->ctx;
    const crl_resident *resident = &device->shard->resident;
    intptr_t value_bytes = (intptr_t)crl_value_bytes(f->factor_type);
    device->host_store = crl_hold_pinned_buffer(ctx, (size_t)(values * value_bytes));
    crl_plan plan = f->plan;
    const crl_plan *on_device = &resident->structure.plan;
    void *to[] = {on_device->sweeps.front, on_device->sweeps.step, on_device->update_task};
    size_t bytes[] = {(size_t)plan.sweeps.fronts * sizeof(crl_front),
                      (size_t)plan.sweeps.steps * sizeof(crl_grove_step),
                      (size_t)plan.update_tasks * sizeof(crl_update_task)};
    plan.sweeps.front = (crl_front *)crl_duplicate(&ctx->mem, plan.sweeps.front, bytes[0]);
    plan.sweeps.step = (crl_grove_step *)crl_duplicate(&ctx->mem, plan.sweeps.step, bytes[1]);
    plan.update_task = (crl_update_task *)crl_duplicate(&ctx->mem, plan.update_task, bytes[2]);
    void *from[] = {plan.sweeps.front, plan.sweeps.step, plan.update_task};
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    if (device->host_store && from[0] && from[1] && from[2]) {
        intptr_t distance = (intptr_t)device->host_store - (intptr_t)resident->values.store;
        crl_locate_host_store(&plan, &f->spread->plan, ctx->member, distance / value_bytes);
        status = CARACAL_OK;
    }
    for (int i = 0; i < CRL_COUNT_OF(from); i++) {
        if (status == CARACAL_OK && bytes[i] > 0) {
            status = crl_memcpy(ctx, to[i], from[i], bytes[i]);
        }
        crl_free(&ctx->mem, from[i]);
    }
    return status;
}

static caracal_status crl_place_local(const crl_factors *f, crl_local_device *device) {
    const crl_device_usage *usage = &f->spread->plan.usage[device->ctx->member];
    CRL_TRY(crl_place_shard(device->ctx, f, usage->store_values, device->shard));
    return usage->host_values > 0 ? crl_add_host_store(f, device, usage->host_values) : CARACAL_OK;
}

/* Its context borrows the lead's team, and has the same limits. */
static caracal_status crl_add_device(const crl_context *lead, const crl_factors *f,
                                     int32_t member) {
    crl_local_device *device = &f->spread->local[member];
    crl_context *ctx = device->ctx;
    *ctx = *lead;
    ctx->options.stream = crl_team_stream(lead->team, member);
    ctx->member = member;
    ctx->executor = NULL;
    ctx->bounce_buffer = NULL;
    memset(&ctx->memory, 0, sizeof ctx->memory);
    ctx->memory.limit = lead->memory.limit;
    ctx->memory.most_bytes = lead->memory.most_bytes;
    crl_select_device(ctx, 1);
    CRL_TRY(crl_open_executor(ctx, lead->executor));
    return crl_place_local(f, device);
}

/* Goes back to the lead after work on another device, and gives it that one's failure. The lead's
 * figures speak for the device that has the most. */
static caracal_status crl_return_to_lead(crl_context *lead, crl_factors *f,
                                         const crl_context *other, caracal_status status) {
    crl_select_device(lead, 1);
    lead->message = status == CARACAL_OK ? lead->message : other->message;
    lead->memory.peak_bytes = CRL_MAX(lead->memory.peak_bytes, other->memory.peak_bytes);
    lead->memory.predicted_bytes =
        CRL_MAX(lead->memory.predicted_bytes, other->memory.predicted_bytes);
    f->summary.others_pinned_bytes += other->memory.pinned_bytes;
    return status;
}

CRL_INTERNAL caracal_status crl_place_shards(crl_context *ctx, crl_factors *f,
                                             const crl_spread_request *request) {
    if (!f->spread) {
        CRL_TRY(crl_plan_request(ctx, f, request));
    }
    crl_local_device *local = f->spread->local;
    local[0].ctx = ctx;
    local[0].shard = &f->shard;
    CRL_TRY(crl_place_local(f, &local[0]));
    for (int32_t member = 1; member < ctx->local_devices; member++) {
        local[member].ctx = CRL_NEW_ZEROED(&ctx->mem, crl_context, 1);
        local[member].shard = CRL_NEW_ZEROED(&ctx->mem, crl_shard, 1);
        CRL_TRY(local[member].ctx && local[member].shard ? CARACAL_OK : CARACAL_OUT_OF_MEMORY);
        CRL_TRY(crl_return_to_lead(ctx, f, local[member].ctx, crl_add_device(ctx, f, member)));
    }
    const crl_spread *spread = &f->spread->plan;
    CRL_TRY(crl_team_prepare(ctx->team, &spread->factoring, &ctx->message));
    CRL_TRY(crl_team_prepare(ctx->team, &spread->sweeping[0], &ctx->message));
    return crl_team_prepare(ctx->team, &spread->sweeping[1], &ctx->message);
}

CRL_INTERNAL caracal_status crl_widen_shards(crl_context *ctx, crl_factors *f) {
    caracal_status status = CARACAL_OK;
    f->summary.others_pinned_bytes = 0;
    for (int32_t member = 1; member < ctx->local_devices; member++) {
        const crl_local_device *other = &f->spread->local[member];
        crl_select_device(other->ctx, 1);
        other->ctx->message = ctx->message;
        status = status == CARACAL_OK ? crl_widen_shard(other->ctx, f, other->shard) : status;
        crl_return_to_lead(ctx, f, other->ctx, status);
    }
    return status == CARACAL_OK ? crl_widen_shard(ctx, f, &f->shard) : status;
}

CRL_INTERNAL void crl_release_shards(crl_context *ctx, crl_factors *f) {
    for (int32_t member = 1; member < ctx->local_devices; member++) {
        const crl_local_device *other = &f->spread->local[member];
        if (other->ctx && other->ctx->executor) {
            crl_select_device(other->ctx, 1);
            crl_release_shard(other->ctx, other->shard);
            crl_close_executor(other->ctx);
            crl_select_device(ctx, 1);
        }
        crl_free(&ctx->mem, other->ctx);
        crl_free(&ctx->mem, other->shard);
    }
    crl_spread_free(&ctx->mem, &f->spread->plan);
    crl_free(&ctx->mem, f->spread);
    f->spread = NULL;
    f->summary.others_pinned_bytes = 0;
}
