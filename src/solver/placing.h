/* Placing a run of arrays in the executor's memory, with one test for failure at its end. */
#ifndef CRL_PLACING_H
#define CRL_PLACING_H

#include "solver.h"

/* Places arrays in the executor's memory, or only adds up their sizes. A failure stays. */
typedef struct crl_placing {
    caracal_solver *s;
    int only_counts;
    int64_t bytes;
    caracal_status status;
} crl_placing;

CRL_INTERNAL void *crl_place_new(crl_placing *placing, int64_t count, size_t size);
CRL_INTERNAL void *crl_place_copy(crl_placing *placing, const void *array, int64_t count,
                                  size_t size);

#endif
