/* Memory for planning. A pool frees its temporary arrays all at once, and remembers whether any
 * request failed. So a pass allocates what it needs, tests `failed` once, and cleans up nothing. */
#ifndef CRL_POOL_H
#define CRL_POOL_H

#include "../base/base.h"

typedef struct crl_pool {
    const crl_memory *mem;
    void *newest; /* temporary array. Each starts with a pointer to the one before. */
    int failed;   /* it stays set */
} crl_pool;

/* A zeroed array, or NULL. A temporary one is freed when the pool is emptied. A lasting one is the
 * caller's, to pass to crl_free. */
CRL_INTERNAL void *crl_new_temporary(crl_pool *pool, int64_t count, size_t size);
CRL_INTERNAL void *crl_new_lasting(crl_pool *pool, int64_t count, size_t size);
#define CRL_TEMPORARY(pool, type, count) ((type *)crl_new_temporary(pool, count, sizeof(type)))
#define CRL_LASTING(pool, type, count) ((type *)crl_new_lasting(pool, count, sizeof(type)))
/* The same without the zeroing, for large arrays that are written before they are read. */
CRL_INTERNAL void *crl_new_raw_temporary(crl_pool *pool, int64_t count, size_t size);
CRL_INTERNAL void *crl_new_raw_lasting(crl_pool *pool, int64_t count, size_t size);
#define CRL_RAW_TEMPORARY(pool, type, count)                                                       \
    ((type *)crl_new_raw_temporary(pool, count, sizeof(type)))
#define CRL_RAW_LASTING(pool, type, count) ((type *)crl_new_raw_lasting(pool, count, sizeof(type)))

/* Frees the temporaries, and returns CARACAL_OUT_OF_MEMORY if any request has failed. */
CRL_INTERNAL caracal_status crl_empty_pool(crl_pool *pool);

/* Makes room for `more` items after the first `count`, and returns 0 if the pool has failed.
 * `address` is that of the array's pointer, which starts as NULL and is lasting. */
CRL_INTERNAL int crl_make_room(crl_pool *pool, void *address, int64_t count, int64_t more,
                               size_t size);
/* Does nothing if the pool has failed. */
#define CRL_APPEND(pool, array, count, item)                                                       \
    (crl_make_room(pool, (void *)&(array), count, 1, sizeof *(array))                              \
         ? (void)((array)[(count)++] = (item))                                                     \
         : (void)0)

#endif
