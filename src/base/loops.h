/* Loops over many small items, shared among threads. With one thread each is a single call. */
#ifndef CRL_LOOPS_H
#define CRL_LOOPS_H

#include "base.h"

/* These handle the items [begin, end). No result may depend on where the ranges are cut. */
typedef void (*crl_range_job)(void *context, int32_t begin, int32_t end);
typedef int (*crl_range_test)(void *context, int32_t begin, int32_t end);

/* `threads`, or 1 if passes over so few entries do not repay waking them. */
CRL_INTERNAL int crl_threads_for(int threads, int64_t entries);

/* Touches every page of fresh memory, each huge page on one thread. */
CRL_INTERNAL void crl_fault_in(int threads, void *memory, size_t bytes);
/* crl_alloc for an array that threads will fill in narrow ranges. They would all fault on the same
 * huge page at once, and so take turns; here each faults in whole pages beforehand. */
CRL_INTERNAL void *crl_alloc_for_threads(const crl_memory *mem, int threads, int64_t count,
                                         size_t size);
#define CRL_NEW_FOR_THREADS(mem, threads, type, count)                                             \
    ((type *)crl_alloc_for_threads(mem, threads, count, sizeof(type)))

/* Runs a job on ranges that cover [0, count), in any order. */
CRL_INTERNAL void crl_for_ranges(int threads, int32_t count, crl_range_job job, void *context);
/* Likewise, and returns whether the test held on all of them. */
CRL_INTERNAL int crl_all_ranges(int threads, int32_t count, crl_range_test test, void *context);

/* Has the effect of one ascending pass over [0, count), if an item v touches only what belongs to
 * the items from reach[v] to v, and to those that they reach in turn. Overwrites `reach`. */
CRL_INTERNAL void crl_for_nested(int threads, int32_t count, int32_t *reach, crl_range_job job,
                                 void *context);
/* The same for a forest whose parents follow their children, if a node touches only its subtree.
 * `scratch` holds `count` items. */
CRL_INTERNAL void crl_for_subtrees(int threads, int32_t count, const int32_t *parent,
                                   int32_t *scratch, crl_range_job job, void *context);

#endif
