/* Threshold pivoting: the search that finds an order of pivots for given values, and the analysis
 * that replays it. The search itself is described in execute/search.h. */
#ifndef CRL_PIVOTING_SEARCH_H
#define CRL_PIVOTING_SEARCH_H

#include "../symbolic/symbolic.h"

typedef struct crl_search_request {
    const crl_analysis *analysis;
    const void *scaled; /* the values by its arrowheads, in host memory */
    int type;
    crl_target target;
    double threshold;
    double negligible;
    int crosses;       /* any front may take pivots off the diagonal, not only a root */
    double most_flops; /* beyond these the search is abandoned */
} crl_search_request;

/* Front f of the analysis took `count[f]` pivots. The k-th is in row line[2 (first[f] + k)] and in
 * the column after that, both in the analysis's pivot order. */
typedef struct crl_pivots {
    int32_t *line;
    int64_t lines;
    int64_t *first;
    int32_t *count;
    int64_t delayed;    /* times that a pivot was passed on to a parent */
    int32_t negligible; /* pivots that were rounding error: the rank deficiency */
} crl_pivots;

/* The context must hold no buffers. CARACAL_INACCURATE means that the search was abandoned.
 * Free the pivots in any case. */
CRL_INTERNAL caracal_status crl_search_pivots(crl_context *ctx, const crl_search_request *request,
                                              crl_pivots *pivots);
CRL_INTERNAL void crl_pivots_free(const crl_memory *mem, crl_pivots *pivots);

/* ---- order.c ---- */

/* Makes a symbolic object whose plan takes those pivots, which a search of `base` has found.
 * With `keeps_pairs`, the replay is left to exchange the rows of a pair. Drop it in any case. */
CRL_INTERNAL caracal_status crl_order_by_pivots(crl_context *ctx, crl_symbolic *base,
                                                const crl_pivots *pivots, int keeps_pairs,
                                                crl_symbolic **pivoted);

/* ---- scales.c ---- */

/* Gives the caller's values on the host as a search of `base` wants them. It first raises the scale
 * of each column, so that the search and the replay see a largest entry near 1 there. */
CRL_INTERNAL caracal_status crl_scale_for_search(const crl_context *ctx, const crl_symbolic *base,
                                                 const caracal_dense *values, int type,
                                                 crl_scaling *scaling, void *scaled);

#endif
