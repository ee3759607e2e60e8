/* Eviction policies to compare the cache's own with. Each is a crl_eviction_policy. */
#ifndef BENCH_EVICTION_H
#define BENCH_EVICTION_H

#include <float.h>

static inline double evict_least_recently_used(double age) {
    return -age;
}

static inline double evict_at_once(double age) {
    (void)age;
    return -DBL_MAX;
}

#endif
