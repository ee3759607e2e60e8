/* CoAdELL without its compression, to compare the product's own format with. */
#ifndef BENCH_UNCOMPRESSED_H
#define BENCH_UNCOMPRESSED_H

#include "../src/spmv/handle.h"

/* Writes 32 bits for each of a slice's deltas, and returns how many there are. */
static inline int32_t widen_deltas(const crl_slice *slice, const uint8_t *shape,
                                   const uint32_t *deltas, uint32_t *wide) {
    int32_t count = 0;
    for (int step = 1; step < slice->depth; step++) {
        for (int lane = 0; lane < CRL_SLICE_LANES; lane++) {
            if (step < crl_lane_length(shape[lane])) {
                wide[count] = (uint32_t)crl_get_delta(deltas + slice->first_word,
                                                      slice->delta_bytes, step, count);
                count++;
            }
        }
    }
    return count;
}

/* For a handle that was analyzed for CARACAL_SPMV_COADELL. */
static inline caracal_status uncompress_deltas(caracal_spmv *p) {
    crl_context *ctx = &p->context;
    crl_slices *slices = &p->state.product.slices;
    size_t slice_bytes = (size_t)slices->count * sizeof(crl_slice);
    size_t lanes = (size_t)slices->count * CRL_SLICE_LANES;
    crl_slice *slice = CRL_NEW(&ctx->mem, crl_slice, slices->count);
    uint8_t *shape = CRL_NEW(&ctx->mem, uint8_t, lanes);
    uint32_t *deltas = CRL_NEW(&ctx->mem, uint32_t, slices->words);
    uint32_t *wide = CRL_NEW_ZEROED(&ctx->mem, uint32_t, p->state.product.entries + 1);
    crl_placer placer = {ctx, 0, 0, CARACAL_OUT_OF_MEMORY, NULL};
    if (slice && shape && deltas && wide &&
        crl_memcpy(ctx, slice, slices->slice, slice_bytes) == CARACAL_OK &&
        crl_memcpy(ctx, shape, slices->shape, lanes) == CARACAL_OK &&
        crl_memcpy(ctx, deltas, slices->deltas, slices->words * sizeof *deltas) == CARACAL_OK) {
        slices->words = 0;
        for (int64_t s = 0; s < slices->count; s++) {
            int32_t first = slices->words;
            slices->words +=
                widen_deltas(&slice[s], shape + s * CRL_SLICE_LANES, deltas, wide + first);
            slice[s].first_word = first;
            slice[s].delta_bytes = sizeof *wide;
        }
        placer.status = crl_memcpy(ctx, slices->slice, slice, slice_bytes);
        slices->deltas = crl_place_copy(&placer, wide, slices->words + 1, sizeof *wide);
    }
    crl_free(&ctx->mem, slice);
    crl_free(&ctx->mem, shape);
    crl_free(&ctx->mem, deltas);
    crl_free(&ctx->mem, wide);
    return placer.status;
}

#endif
