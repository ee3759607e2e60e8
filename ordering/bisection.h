/* Chooses the separator of one piece of a dissection. */
#ifndef CRL_BISECTION_H
#define CRL_BISECTION_H

#include "landmarks.h"

/* Separators from landmarks cost a fraction of a multilevel search, but only some graphs have good
 * ones. So the two compete, and the parts of a piece go on with the method that won. */
typedef enum crl_bisection_method {
    CRL_BY_BOTH,
    CRL_BY_LANDMARKS,
    CRL_BY_MULTILEVEL
} crl_bisection_method;

/* What a piece has learnt from those above it. */
typedef struct crl_bisection_history {
    crl_bisection_method method;
    double parent_cost; /* of the last two separators that were not empty */
    double grandparent_cost;
} crl_bisection_history;

static inline crl_bisection_history crl_first_history(void) {
    crl_bisection_history history = {CRL_BY_BOTH, DBL_MAX, DBL_MAX};
    return history;
}

/* Fills in `separator`, which has its arrays, and makes `history` that of the parts. The call for
 * the whole graph comes first, and measures the landmarks' distances. */
CRL_INTERNAL int crl_bisect(const crl_worker *worker, const crl_landmarks *landmarks,
                            const crl_subgraph *graph, crl_bisection_history *history,
                            crl_separator *separator);

#endif
