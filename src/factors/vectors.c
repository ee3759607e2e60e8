/* The vectors that a shard's sweeps work in: their sizes, their layout and their memory. */
#include "factors.h"

CRL_INTERNAL size_t crl_vector_bytes(const crl_factors *f, int32_t width) {
    const crl_sweeps *sweeps = &f->plan.sweeps;
    int64_t rows = crl_vector_rows(f->system.n, (int64_t)sweeps->slots + sweeps->sent_slots);
    return (size_t)(rows * width) * crl_value_bytes(f->factor_type);
}

static size_t crl_members_vector_bytes(const crl_context *ctx, const crl_factors *f,
                                       int32_t width) {
    return crl_vector_bytes(f, width) * (size_t)crl_members_at_once(ctx, f);
}

/* In mixed precision, the lead needs b and x in double as well. */
static size_t crl_double_vector_bytes(const crl_context *ctx, const crl_factors *f, int32_t width) {
    int64_t rows =
        crl_is_mixed(f) && ctx->member == 0 ? 2 * CRL_ROUND_UP((int64_t)f->system.n, 16) : 0;
    return (size_t)(rows * width) * crl_value_bytes(f->type);
}

CRL_INTERNAL crl_vectors crl_vectors_in(char *memory, const crl_factors *f, int32_t width) {
    size_t bytes = (size_t)CRL_ROUND_UP((int64_t)f->system.n, 16) * (size_t)width *
                   crl_value_bytes(f->factor_type);
    crl_vectors v;
    memset(&v, 0, sizeof v);
    v.width = width;
    v.member_bytes = (int64_t)crl_vector_bytes(f, width);
    void **vectors[] = {&v.b, &v.x, &v.r, &v.y, &v.z, &v.slots};
    for (int i = 0; memory && i < CRL_COUNT_OF(vectors); i++) {
        *vectors[i] = memory + (size_t)i * bytes;
    }
    v.swept_r = v.r;
    v.swept_z = v.z;
    if (memory && crl_is_widened(f)) {
        /* The double b and x are then unused, and each holds two single vectors. */
        v.r = (char *)v.b + bytes / 2;
        v.z = (char *)v.x + bytes / 2;
    }
    return v;
}

/* The sweeps' vectors must be on the device: they poll them, and polling host memory can hang a
 * GPU. Nothing polls the double ones. */
CRL_INTERNAL crl_vectors crl_place_vectors(crl_placer *placer, const crl_factors *f,
                                           int32_t width) {
    crl_context *ctx = placer->ctx;
    size_t bytes = crl_members_vector_bytes(ctx, f, width);
    if (!placer->only_counts && !placer->slab && placer->status == CARACAL_OK &&
        !crl_fits_device(ctx, ctx->memory.held_bytes, bytes)) {
        placer->status = crl_fail(&ctx->message, CARACAL_INTERNAL_ERROR,
                                  "internal error: no room was left for the work vectors");
    }
    crl_vectors v = crl_vectors_in((char *)crl_place_new(placer, 1, bytes), f, width);
    size_t double_bytes = crl_double_vector_bytes(ctx, f, width);
    char *doubles = double_bytes ? (char *)crl_place_new(placer, 1, double_bytes) : NULL;
    if (doubles) {
        /* The single b and x are then unused, and hold one double vector: r and z in turn. */
        v.r = v.b;
        v.z = v.b;
        v.b = doubles;
        v.x = doubles + double_bytes / 2;
    }
    return v;
}

CRL_INTERNAL caracal_status crl_add_vectors(crl_context *ctx, const crl_factors *f, int32_t width,
                                            crl_vectors *vectors) {
    if (vectors->width) {
        return CARACAL_OK;
    }
    size_t bytes = crl_members_vector_bytes(ctx, f, width) + crl_double_vector_bytes(ctx, f, width);
    if (!crl_fits_device(ctx, ctx->memory.held_bytes, bytes)) {
        return CARACAL_INACCURATE;
    }
    int buffers = ctx->memory.buffers;
    crl_placer placer = {ctx, 0, 0, CARACAL_OK, NULL};
    crl_vectors placed = crl_place_vectors(&placer, f, width);
    if (placer.status == CARACAL_OK) {
        *vectors = placed;
    } else {
        crl_release_buffers(ctx, buffers);
    }
    return placer.status;
}

CRL_INTERNAL caracal_status crl_widen_shard(crl_context *ctx, const crl_factors *f,
                                            crl_shard *shard) {
    return crl_add_vectors(ctx, f, CRL_WIDE, &shard->wide);
}
