/* The CPU's part in the search for pivots. */
#ifndef CRL_CPU_SEARCH_H
#define CRL_CPU_SEARCH_H

#include "context.h"

/* `cpu` has the routines and the scratch of the batch's type. */
CRL_INTERNAL void crl_search_on_cpu(const crl_cpu *cpu, const crl_search_batch *batch);

#endif
