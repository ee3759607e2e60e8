/* The factors' states, and planning for one value type and the memory that there is. */
#include "factors.h"

CRL_INTERNAL void crl_set_state(crl_factors *f, crl_factors_state state) {
    CRL_ASSERT(state != CRL_PLANNED || f->plan.fronts > 0);
    CRL_ASSERT(state != CRL_UNREVIEWED || (f->state >= CRL_PLANNED && f->state != CRL_EMPTY));
    CRL_ASSERT(state != CRL_REVIEWED || f->state == CRL_UNREVIEWED);
    CRL_ASSERT(state != CRL_EMPTY || f->symbolic->input.rows.n == 0);
    f->state = state;
}

CRL_INTERNAL caracal_status crl_invalidate_on_failure(crl_factors *f, caracal_status status) {
    if (status < CARACAL_OK && crl_has_factors(f)) {
        crl_set_state(f, f->state == CRL_EMPTY ? CRL_UNPLANNED : CRL_PLANNED);
    }
    return status;
}

CRL_INTERNAL void crl_set_symbolic(const crl_context *ctx, crl_factors *f, crl_symbolic *symbolic) {
    CRL_ASSERT(f->state == CRL_UNPLANNED);
    crl_system none;
    memset(&none, 0, sizeof none);
    crl_lines_free(&ctx->mem, &f->system.lines[CRL_U]);
    crl_free_own_entries(ctx, f);
    crl_symbolic *former = f->symbolic;
    f->symbolic = crl_share_symbolic(symbolic);
    f->system = symbolic ? symbolic->analysis.system : none;
    crl_drop_symbolic(former);
}

CRL_INTERNAL crl_target crl_target_of(const crl_device *device, int type) {
    crl_target target;
    target.value_bytes = crl_value_bytes(type);
    target.shared_bytes = device->shared_bytes;
    target.multiprocessors = device->multiprocessors;
    target.members = 1;
    /* Smaller coarse blocks would leave multiprocessors idle. */
    target.update_bytes_floor = (int64_t)device->multiprocessors * 2500000;
    /* Enough to fill every multiprocessor with a tile or two. */
    target.gemm_flops = 8e6 * device->multiprocessors / (crl_is_complex(type) ? 2 : 1);
    target.block_column_width = 512;
    target.threads = 1;
    target.sweeps_by_fronts = 0;
    target.symmetry = CARACAL_GENERAL;
    return target;
}

CRL_INTERNAL crl_target crl_target_in(const crl_context *ctx, int type) {
    const crl_hooks *hooks = &ctx->setup.hooks;
    crl_target target = (hooks->target ? hooks->target : crl_target_of)(&ctx->device, type);
    target.threads = ctx->setup.threads;
    return target;
}

/* The members of a batch share the GPU, and the BLAS would take them one at a time. */
static void crl_share_target(crl_target *target, int32_t members) {
    target->members = members;
    target->update_bytes_floor /= members;
    target->gemm_flops = HUGE_VAL;
}

static crl_target crl_target_for(const crl_context *ctx, const crl_factors *f) {
    crl_target target = crl_target_in(ctx, f->factor_type);
    target.symmetry = crl_symmetry_for(f->scaling.symmetry, f->type);
    target.sweeps_by_fronts = !crl_has_own_memory(ctx) && !ctx->setup.hooks.target;
    /* In double precision the BLAS gains on our own tiles only in far larger products, since those
     * of a symmetric plan are narrow and need their signs first. */
    if (target.symmetry != CARACAL_GENERAL && !crl_is_single(f->factor_type)) {
        target.gemm_flops *= 8;
    }
    /* What the BLAS takes for itself is too much beside small factors. */
    double factor_bytes = (double)f->symbolic->analysis.lu_entries * (double)target.value_bytes;
    if (factor_bytes < 3.0 * (double)ctx->device.blas_bytes && !ctx->setup.hooks.target) {
        target.gemm_flops = HUGE_VAL;
    }
    if (crl_members_at_once(ctx, f) > 1) {
        crl_share_target(&target, f->seats);
    }
    return target;
}

/* With one device and enough memory, the plain plan is all that there is. */
static caracal_status crl_place_or_spread(crl_context *ctx, crl_factors *f,
                                          const crl_target *target) {
    int64_t plain_bytes = crl_count_shard(ctx, f, f->plan.store_values);
    ctx->memory.most_bytes = crl_available_bytes(ctx);
    if (ctx->devices == 1 && plain_bytes <= ctx->memory.most_bytes) {
        return crl_place_shard(ctx, f, f->plan.store_values, &f->shard);
    }
    CRL_TRY(crl_need_host_entries(ctx, f));
    return crl_spread_factors_out(ctx, f, target, plain_bytes);
}

static double crl_span_of(const double *scale, int32_t n) {
    double least = HUGE_VAL;
    double largest = 0;
    for (int32_t j = 0; j < n; j++) {
        least = CRL_MIN(least, scale[j]);
        largest = CRL_MAX(largest, scale[j]);
    }
    return largest / least;
}

CRL_INTERNAL caracal_status crl_draft_plan(crl_context *ctx, crl_factors *f, int type,
                                           int factor_type, crl_target *target) {
    CRL_ASSERT(f->state == CRL_UNPLANNED && ctx->memory.buffers == 0);
    f->type = type;
    f->factor_type = factor_type;
    f->column_span = crl_span_of(f->scaling.col_scale, f->system.n);
    const char *precision = crl_is_mixed(f)              ? "mixed"
                            : crl_is_single(factor_type) ? "single"
                                                         : "double";
    int64_t least_memory_limit = f->summary.least_memory_limit;
    memset(&f->summary, 0, sizeof f->summary);
    f->summary.precision = precision;
    f->summary.least_memory_limit = least_memory_limit;
    f->summary.flop_imbalance = 1;
    f->exceeds_memory = 0;
    f->swept_tree = &f->symbolic->analysis.tree;
    ctx->memory.most_bytes = 0;
    *target = crl_target_for(ctx, f);
    CRL_TRY(crl_make_plan(&ctx->mem, f->swept_tree, target, &f->plan));
    return crl_prepare_entries(ctx, f);
}

CRL_INTERNAL caracal_status crl_plan_factors(crl_context *ctx, crl_factors *f, int type,
                                             int factor_type) {
    crl_target target;
    caracal_status status = crl_draft_plan(ctx, f, type, factor_type, &target);
    status = status == CARACAL_OK ? crl_place_or_spread(ctx, f, &target) : status;
    f->summary.launches = f->plan.launches;
    if (status == CARACAL_OK) {
        crl_set_state(f, CRL_PLANNED);
    } else {
        crl_unplan_factors(ctx, f);
    }
    return status;
}

CRL_INTERNAL void crl_unplan_factors(crl_context *ctx, crl_factors *f) {
    crl_release_shard(ctx, &f->shard);
    if (f->spread) {
        f->driver->release(ctx, f);
    }
    crl_plan_free(&ctx->mem, &f->plan);
    f->most_columns = 0;
    f->staged_values = NULL;
    crl_set_state(f, CRL_UNPLANNED);
}

CRL_INTERNAL void crl_forget_diagnosis(crl_factors *f) {
    memset(&f->found, 0, sizeof f->found);
    if (f->state == CRL_REVIEWED) {
        crl_set_state(f, CRL_UNREVIEWED);
    }
}
