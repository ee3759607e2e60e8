/* Host memory, through the caller's hooks. */
#include "base.h"

CRL_INTERNAL void *crl_alloc(const crl_memory *mem, int64_t count, size_t size) {
    if (count < 0 || (uint64_t)count > (uint64_t)PTRDIFF_MAX / size) {
        return NULL;
    }
    size_t bytes = (size_t)CRL_MAX(count, 1) * size;
    return mem->allocate ? mem->allocate(mem->context, bytes) : malloc(bytes);
}

CRL_INTERNAL void *crl_alloc_zeroed(const crl_memory *mem, int64_t count, size_t size) {
    void *memory = crl_alloc(mem, count, size);
    if (memory) {
        memset(memory, 0, (size_t)count * size);
    }
    return memory;
}

CRL_INTERNAL void crl_free(const crl_memory *mem, void *memory) {
    if (!mem->release) {
        free(memory);
    } else if (memory) {
        mem->release(mem->context, memory);
    }
}

CRL_INTERNAL void *crl_grow(const crl_memory *mem, void *items, int64_t *room, int64_t needed,
                            size_t size) {
    if (items && needed <= *room) {
        return items;
    }
    int64_t larger = CRL_MAX(needed, 2 * *room + 16);
    void *moved = crl_alloc(mem, larger, size);
    if (!moved) {
        return NULL;
    }
    if (items) {
        memcpy(moved, items, (size_t)*room * size);
    }
    crl_free(mem, items);
    *room = larger;
    return moved;
}

CRL_INTERNAL void crl_fill(int32_t *array, int64_t count, int32_t value) {
    for (int64_t i = 0; i < count; i++) {
        array[i] = value;
    }
}
