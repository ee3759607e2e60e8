/* Host memory, through the caller's hooks, and the array routines that many modules use. */
#include "base.h"

#ifdef __linux__
#include <sys/mman.h>
#ifndef MADV_HUGEPAGE /* strict ISO C hides it, and the function too */
int madvise(void *start, size_t bytes, int advice);
#endif
#if !defined(__cplusplus) && !(defined(_POSIX_C_SOURCE) && _POSIX_C_SOURCE >= 200112L)
int posix_memalign(void **memory, size_t alignment, size_t bytes);
#endif
#endif

/* Analysis goes over most of its arrays only once or twice, so faulting them in and giving them
 * back is much of its time. Huge pages make that quicker, but Linux may want to be asked. An
 * array that fills most of one gets all of it. */
static void *crl_malloc(size_t bytes) {
#ifdef __linux__
    enum { CRL_ADVISE_HUGE_PAGES = 14 };
    const size_t most_spare = (size_t)CRL_HUGE_PAGE / 8 * 3;
    size_t in_huge_pages = (bytes + most_spare) / CRL_HUGE_PAGE * CRL_HUGE_PAGE;
    if (in_huge_pages > 0 && !CRL_CHECKS_ADDRESSES) {
        void *memory = NULL;
        if (posix_memalign(&memory, CRL_HUGE_PAGE, CRL_MAX(bytes, in_huge_pages)) != 0) {
            return NULL;
        }
        madvise(memory, in_huge_pages, CRL_ADVISE_HUGE_PAGES);
        return memory;
    }
#endif
    return malloc(bytes);
}

CRL_INTERNAL void *crl_alloc(const crl_memory *mem, int64_t count, size_t size) {
    if (count < 0 || (uint64_t)count > (uint64_t)PTRDIFF_MAX / size) {
        return NULL;
    }
    size_t bytes = (size_t)CRL_MAX(count, 1) * size;
    return mem->allocate ? mem->allocate(mem->context, bytes) : crl_malloc(bytes);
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

CRL_INTERNAL int crl_all_zero(const int64_t *array, int count) {
    for (int i = 0; i < count; i++) {
        if (array[i] != 0) {
            return 0;
        }
    }
    return 1;
}

CRL_INTERNAL void crl_bucket_starts(int32_t buckets, int32_t count, const int32_t *key,
                                    int32_t *start) {
    crl_fill(start, buckets + 1, 0);
    for (int32_t i = 0; i < count; i++) {
        if (key[i] >= 0) {
            start[key[i] + 1]++;
        }
    }
    for (int32_t b = 0; b < buckets; b++) {
        start[b + 1] += start[b];
    }
}

CRL_INTERNAL void crl_bucket_items(int32_t buckets, int32_t count, const int32_t *key,
                                   int32_t *start, int32_t *item) {
    crl_bucket_starts(buckets, count, key, start);
    for (int32_t i = 0; i < count; i++) {
        if (key[i] >= 0) {
            item[start[key[i]]++] = i;
        }
    }
    memmove(start + 1, start, (size_t)buckets * sizeof *start);
    start[0] = 0;
}

CRL_INTERNAL int crl_compare_int64(const void *a, const void *b) {
    int64_t left = *(const int64_t *)a;
    int64_t right = *(const int64_t *)b;
    return (left > right) - (left < right);
}
