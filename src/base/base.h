/* What every module needs: linkage, small arithmetic and host memory. */
#ifndef CRL_BASE_H
#define CRL_BASE_H

#include "../caracal_api.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#if (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || defined(__ASSOCIATIVE_MATH__)
#error "Caracal's checks need IEEE arithmetic: compile its implementation with -fno-fast-math"
#endif

/* Functions that modules share are extern between modules, and static in caracal.h. */
#if !defined(CRL_AMALGAMATED)
#define CRL_INTERNAL extern
#elif defined(__GNUC__)
#define CRL_INTERNAL static __attribute__((unused))
#else
#define CRL_INTERNAL static
#endif

/* Invariants are asserted in the separately compiled modules, which the tests link. The library
 * never exits, so in caracal.h they are not, unless CARACAL_DEBUG is defined. */
#if !defined(CRL_AMALGAMATED) || defined(CARACAL_DEBUG)
#include <assert.h>
#define CRL_ASSERT(condition) assert(condition)
#else
#define CRL_ASSERT(condition) ((void)0)
#endif

#define CRL_RESTRICT __restrict
#define CRL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define CRL_MAX(a, b) ((a) > (b) ? (a) : (b))
#define CRL_CEIL_DIV(a, b) (((a) + (b)-1) / (b))
#define CRL_ROUND_UP(a, b) (CRL_CEIL_DIV(a, b) * (b))
#define CRL_COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Returns from the calling function unless `call` gives CARACAL_OK. */
#define CRL_TRY(call)                                                                              \
    do {                                                                                           \
        caracal_status crl_tried = (call);                                                         \
        if (crl_tried != CARACAL_OK) {                                                             \
            return crl_tried;                                                                      \
        }                                                                                          \
    } while (0)

enum { CRL_HUGE_PAGE = 1 << 21 };

/* A sanitizer can guard only the ends of allocations, so under one each array gets an allocation of
 * exactly its size. */
#ifdef __SANITIZE_ADDRESS__
#define CRL_CHECKS_ADDRESSES 1
#else
#define CRL_CHECKS_ADDRESSES 0
#endif

/* The caller's hooks, or malloc and free where they are NULL. */
typedef caracal_allocator crl_memory;

/* Room for `count` items, or NULL when that overflows or is not to be had. `count` may be 0. */
CRL_INTERNAL void *crl_alloc(const crl_memory *mem, int64_t count, size_t size);
CRL_INTERNAL void *crl_alloc_zeroed(const crl_memory *mem, int64_t count, size_t size);
/* Accepts NULL. */
CRL_INTERNAL void crl_free(const crl_memory *mem, void *memory);
/* Makes room for `needed` items in `items`, which has room for `*room`, by doubling. Returns the
 * array, which may have moved. On failure it returns NULL and leaves `items` as it was. */
CRL_INTERNAL void *crl_grow(const crl_memory *mem, void *items, int64_t *room, int64_t needed,
                            size_t size);

#define CRL_NEW(mem, type, count) ((type *)crl_alloc(mem, count, sizeof(type)))
#define CRL_NEW_ZEROED(mem, type, count) ((type *)crl_alloc_zeroed(mem, count, sizeof(type)))

CRL_INTERNAL void crl_fill(int32_t *array, int64_t count, int32_t value);
CRL_INTERNAL int crl_all_zero(const int64_t *array, int count);
/* For a counting sort: start[b], for b in [0, buckets], becomes the number of keys below b.
 * Negative keys are left out. */
CRL_INTERNAL void crl_bucket_starts(int32_t buckets, int32_t count, const int32_t *key,
                                    int32_t *start);
/* Lists the items of each bucket b in ascending order, in item[start[b] .. start[b + 1]). */
CRL_INTERNAL void crl_bucket_items(int32_t buckets, int32_t count, const int32_t *key,
                                   int32_t *start, int32_t *item);
/* Orders int64_t items for qsort. */
CRL_INTERNAL int crl_compare_int64(const void *a, const void *b);

/* The next of a fixed sequence of well-mixed numbers, so that results repeat. */
static inline uint32_t crl_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 32);
}

#endif
