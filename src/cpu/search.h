/* The CPU's part in the search for pivots. */
#ifndef CRL_CPU_SEARCH_H
#define CRL_CPU_SEARCH_H

#include "context.h"

/* The executor's `search`. */
CRL_INTERNAL void crl_search_on_cpu(void *context, const crl_search_batch *batch);

#endif
