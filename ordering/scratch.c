/* A stack of temporary arrays. */
#include "scratch.h"

enum {
    CRL_SCRATCH_FIRST_BYTES = 1 << 16,
    CRL_SCRATCH_GRAIN = 64 /* keeps every array as well aligned as its block */
};

/* Makes the block at the top, which is unused, hold at least `bytes`. */
static int crl_scratch_provide(crl_scratch *scratch, int64_t bytes) {
    int index = scratch->top.block;
    if (scratch->size[index] >= bytes) {
        return 1;
    }
    int64_t size = CRL_MAX(bytes, (int64_t)CRL_SCRATCH_FIRST_BYTES << index);
    crl_free(scratch->mem, scratch->block[index]);
    scratch->block[index] = CRL_NEW(scratch->mem, char, size);
    scratch->size[index] = scratch->block[index] ? size : 0;
    return scratch->block[index] != NULL;
}

CRL_INTERNAL void *crl_scratch_push(crl_scratch *scratch, int64_t bytes) {
    crl_scratch_mark *top = &scratch->top;
    int64_t rounded = CRL_ROUND_UP(bytes + 1, CRL_SCRATCH_GRAIN);
    if (top->used > 0 && top->used + rounded > scratch->size[top->block]) {
        top->block++;
        top->used = 0;
    }
    if (scratch->failed || !crl_scratch_provide(scratch, rounded)) {
        scratch->failed = 1;
        return NULL;
    }
    char *array = scratch->block[top->block] + top->used;
    top->used += rounded;
    return array;
}

CRL_INTERNAL void crl_scratch_free(crl_scratch *scratch) {
    for (int index = 0; index < CRL_SCRATCH_BLOCKS; index++) {
        crl_free(scratch->mem, scratch->block[index]);
    }
}
