/* The dense LU's devices: opening them, their memory, and running jobs on them. */
#include "dense.h"

#include "../base/threads.h"

CRL_INTERNAL caracal_status crl_open_dense_team(caracal_dense_lu *lu) {
    crl_context *ctx = &lu->context;
    const caracal_options *options = &ctx->options;
    int may_use_gpu =
        options->backend == CARACAL_BACKEND_AUTO || options->backend == CARACAL_BACKEND_GPU;
    crl_team_request request = {&ctx->mem, options, may_use_gpu, &ctx->setup.hooks};
    caracal_status status = crl_open_team(&request, &lu->team, &ctx->message);
    if (status == CARACAL_NO_GPU && options->backend == CARACAL_BACKEND_AUTO) {
        crl_begin_call(ctx);
        request.is_on_gpu = 0;
        status = crl_open_team(&request, &lu->team, &ctx->message);
    }
    lu->kernels = crl_cpu_dense_kernels();
#ifdef CARACAL_CUDA
    lu->cuda = request.is_on_gpu ? crl_cuda_executor() : NULL;
    lu->kernels = request.is_on_gpu ? crl_cuda_dense_kernels() : lu->kernels;
#endif
    return status;
}

static crl_memory_source crl_supply_of_member(const caracal_dense_lu *lu, int32_t member) {
    const caracal_options *options = &lu->context.options;
    void *stream =
        member == lu->team.first_local ? options->stream : crl_team_stream(&lu->team, member);
    crl_memory_source supply = {lu->cuda, &lu->context.mem, &options->device_allocator, stream};
    return supply;
}

static caracal_status crl_hold_dense_buffers(caracal_dense_lu *lu, int32_t member,
                                             size_t workspace_bytes) {
    crl_context *ctx = &lu->context;
    crl_buffers *buffers = &lu->buffers[member - lu->team.first_local];
    int64_t limit = ctx->options.memory_limit;
    int64_t needed = lu->team.staging_bytes;
    for (int b = 0; b < CRL_DENSE_BUFFERS; b++) {
        int64_t bytes = b == CRL_DENSE_WORKSPACE ? (int64_t)workspace_bytes
                                                 : crl_dense_buffer_bytes(&lu->layout, member, b);
        buffers->bytes[b] = CRL_MAX(bytes, 1);
        needed += buffers->bytes[b];
    }
    if (limit > 0 && needed > limit) {
        return crl_fail(&ctx->message, CARACAL_OUT_OF_MEMORY,
                        "the memory limit is %lld bytes, but a device needs %lld", (long long)limit,
                        (long long)needed);
    }
    crl_memory_source supply = crl_supply_of_member(lu, member);
    for (int b = 0; b < CRL_DENSE_BUFFERS; b++) {
        buffers->memory[b] = crl_allocate_from(&supply, (size_t)buffers->bytes[b]);
        if (!buffers->memory[b]) {
            return crl_fail(&ctx->message, CARACAL_OUT_OF_MEMORY,
                            "out of %s memory: a device needs %lld bytes",
                            lu->cuda ? "device" : "host", (long long)needed);
        }
    }
    ctx->memory.peak_bytes = CRL_MAX(ctx->memory.peak_bytes, needed);
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_equip_members(caracal_dense_lu *lu) {
    crl_context *ctx = &lu->context;
    double tolerance = crl_tolerance_for(&ctx->options, lu->layout.type);
    crl_dense_setup setup = {&ctx->mem,
                             lu->layout.type,
                             crl_thread_count(ctx->options.threads),
                             lu->layout.n,
                             crl_dense_block_size(&lu->layout, 0),
                             crl_dense_row_tolerance(&lu->layout, tolerance)};
    caracal_status status = CARACAL_OK;
    for (int32_t local = 0; status == CARACAL_OK && local < lu->team.locals; local++) {
        size_t workspace_bytes = 0;
        crl_team_enter(&lu->team, lu->team.first_local + local);
        status =
            lu->kernels->open(&setup, &lu->kernel_state[local], &workspace_bytes, &ctx->message);
        if (status == CARACAL_OK) {
            status = crl_hold_dense_buffers(lu, lu->team.first_local + local, workspace_bytes);
        }
    }
    crl_team_leave(&lu->team);
    return status;
}

CRL_INTERNAL void crl_release_members(caracal_dense_lu *lu) {
    for (int32_t local = 0; local < lu->team.locals && lu->kernel_state[local]; local++) {
        int32_t member = lu->team.first_local + local;
        crl_buffers *buffers = &lu->buffers[local];
        crl_memory_source supply = crl_supply_of_member(lu, member);
        crl_team_enter(&lu->team, member);
        if (!crl_is_inherited(&lu->team)) {
            lu->kernels->close(lu->kernel_state[local]);
        }
        for (int b = 0; b < CRL_DENSE_BUFFERS && buffers->memory[b]; b++) {
            crl_release_to(&supply, buffers->memory[b], (size_t)buffers->bytes[b]);
        }
        crl_team_leave(&lu->team);
    }
    memset(lu->kernel_state, 0, sizeof lu->kernel_state);
    memset(lu->buffers, 0, sizeof lu->buffers);
}

static void crl_enqueue_dense_job(const caracal_dense_lu *lu, int32_t member,
                                  const crl_dense_job *job, int lane, void *stream) {
    crl_dense_call call = {job->shape, crl_array_on(lu, member, job->a),
                           crl_array_on(lu, member, job->b), crl_array_on(lu, member, job->c)};
    lu->kernels->run(lu->kernel_state[member - lu->team.first_local], &call, lane, stream);
}

CRL_INTERNAL void crl_run_dense_job(caracal_dense_lu *lu, int32_t member,
                                    const crl_dense_job *job) {
    crl_team_enter(&lu->team, member);
    crl_enqueue_dense_job(lu, member, job, 0, crl_team_stream(&lu->team, member));
    crl_team_leave(&lu->team);
}

CRL_INTERNAL caracal_status crl_need_dense_plan(caracal_dense_lu *lu,
                                                crl_dense_plan_steps *add_steps, int32_t width,
                                                crl_dense_plan *plan) {
    crl_hardware hardware = crl_h100();
    if (plan->width == width) {
        return CARACAL_OK;
    }
    crl_dense_plan_free(&lu->context.mem, plan);
    CRL_TRY(crl_make_dense_plan(&lu->context.mem, &hardware, &lu->layout, add_steps, width, plan));
    CRL_TRY(crl_team_prepare(&lu->team, &plan->schedule, &lu->context.message));
    plan->width = width;
    return CARACAL_OK;
}

typedef struct crl_dense_plan_run {
    const caracal_dense_lu *lu;
    const crl_dense_plan *plan;
} crl_dense_plan_run;

static void crl_run_dense_step(void *context, const crl_step *step, void *stream) {
    const crl_dense_plan_run *run = (const crl_dense_plan_run *)context;
    crl_enqueue_dense_job(run->lu, step->device, &run->plan->job[step->job], step->stream, stream);
}

CRL_INTERNAL void crl_run_dense_plan(caracal_dense_lu *lu, const crl_dense_plan *plan) {
    crl_dense_plan_run run = {lu, plan};
    crl_team_run(&lu->team, &plan->schedule, lu->buffers, crl_run_dense_step, &run);
}
