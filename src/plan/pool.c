/* Memory for planning. */
#include "pool.h"

/* A temporary's pointer to the one before takes this much, which keeps its items aligned. */
enum { CRL_POOL_HEADER_BYTES = 16 };

CRL_INTERNAL void *crl_new_raw_lasting(crl_pool *pool, int64_t count, size_t size) {
    void *array = pool->failed ? NULL : crl_alloc(pool->mem, count, size);
    pool->failed = !array;
    return array;
}

CRL_INTERNAL void *crl_new_raw_temporary(crl_pool *pool, int64_t count, size_t size) {
    int64_t header_items = (int64_t)CRL_CEIL_DIV(CRL_POOL_HEADER_BYTES, size);
    void *header = crl_new_raw_lasting(pool, header_items + count, size);
    if (!header) {
        return NULL;
    }
    *(void **)header = pool->newest;
    pool->newest = header;
    return (char *)header + CRL_POOL_HEADER_BYTES;
}

static void *crl_zeroed(void *array, int64_t count, size_t size) {
    return array ? memset(array, 0, (size_t)count * size) : NULL;
}

CRL_INTERNAL void *crl_new_lasting(crl_pool *pool, int64_t count, size_t size) {
    return crl_zeroed(crl_new_raw_lasting(pool, count, size), count, size);
}

CRL_INTERNAL void *crl_new_temporary(crl_pool *pool, int64_t count, size_t size) {
    return crl_zeroed(crl_new_raw_temporary(pool, count, size), count, size);
}

CRL_INTERNAL caracal_status crl_empty_pool(crl_pool *pool) {
    while (pool->newest) {
        void *header = pool->newest;
        pool->newest = *(void **)header;
        crl_free(pool->mem, header);
    }
    return pool->failed ? CARACAL_OUT_OF_MEMORY : CARACAL_OK;
}

/* A growing array has room for a power of two of items, so its count tells when it is full. */
static int64_t crl_room_for(int64_t count) {
    int64_t room = 16;
    while (room < count) {
        room *= 2;
    }
    return room;
}

CRL_INTERNAL int crl_make_room(crl_pool *pool, void *address, int64_t count, int64_t more,
                               size_t size) {
    void *items = NULL;
    memcpy((void *)&items, address, sizeof items);
    pool->failed |= count + more > INT32_MAX; /* indices are 32-bit */
    if (pool->failed || (items && count + more <= crl_room_for(count))) {
        return !pool->failed;
    }
    void *larger = crl_alloc(pool->mem, crl_room_for(count + more), size);
    pool->failed = !larger;
    if (larger) {
        if (items) {
            memcpy(larger, items, (size_t)count * size);
        }
        crl_free(pool->mem, items);
        memcpy(address, (const void *)&larger, sizeof larger);
    }
    return !pool->failed;
}
