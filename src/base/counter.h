/* Counters that several threads change, with or without OpenMP. */
#ifndef CRL_COUNTER_H
#define CRL_COUNTER_H

#include "base.h"

#ifdef _MSC_VER
#include <intrin.h>
#endif

/* Adds atomically, and returns the new count. Adding 0 reads it. */
static inline int64_t crl_count_up(int64_t *counter, int64_t amount) {
#ifdef _MSC_VER
    return _InterlockedExchangeAdd64(counter, amount) + amount;
#else
    return __atomic_add_fetch(counter, amount, __ATOMIC_ACQ_REL);
#endif
}

#endif
