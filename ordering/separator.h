/* Vertex separators: what one costs, and the ways to find and improve one. */
#ifndef CRL_SEPARATOR_H
#define CRL_SEPARATOR_H

#include "subgraph.h"

typedef struct crl_separator {
    uint8_t *side;     /* of each vertex */
    int32_t *members;  /* the vertices of the separator; there is room for all */
    int32_t count;     /* of members */
    int32_t weight[3]; /* of each side */
} crl_separator;

/* Lower is better. At heart this is the sparsest cut's ratio, scaled to the separator's weight when
 * the parts are equal: a small separator repays some imbalance. Beyond about 2 : 1 the price rises
 * faster, and beyond 9 : 1 steeply, because the tree must stay shallow. */
static inline double crl_separator_cost(const int32_t weight[3]) {
    double lighter = CRL_MIN(weight[CRL_LEFT], weight[CRL_RIGHT]) + 1e-3;
    double heavier = CRL_MAX(weight[CRL_LEFT], weight[CRL_RIGHT]) + 1e-3;
    double total = lighter + heavier + weight[CRL_SEPARATOR];
    double ratio = (weight[CRL_SEPARATOR] + 0.5) * total * total / (4 * lighter * heavier);
    double skew = (heavier - lighter) / total;
    double shortfall = heavier - 9 * lighter;
    return ratio * (1 + 2 * (skew * skew) * (skew * skew)) + (shortfall > 0 ? shortfall : 0);
}

/* Gives `separator` its arrays, for n vertices, and leaves it blank: all its weights are 0. */
CRL_INTERNAL int crl_separator_push(crl_scratch *scratch, int32_t n, crl_separator *separator);

/* Sets the members and the weights from the sides. */
CRL_INTERNAL void crl_separator_tally(const crl_subgraph *graph, crl_separator *separator);

/* Copies `candidate` over `best` if that is blank or costs more. */
CRL_INTERNAL void crl_separator_keep_better(int32_t n, const crl_separator *candidate,
                                            crl_separator *best);

/* Fills in `separator`, which has its arrays, by a multilevel search. `share` is the graph's part
 * of the whole dissection, in (0, 1]: the top separators decide most of the flops, and get the most
 * effort. */
CRL_INTERNAL int crl_multilevel_separator(const crl_worker *worker, const crl_subgraph *graph,
                                          double share, uint64_t seed, crl_separator *separator);

/* Improves the separator by moving single vertices. */
CRL_INTERNAL int crl_refine_by_moves(crl_scratch *scratch, const crl_subgraph *graph,
                                     crl_separator *separator);

/* Replaces the separator by the smallest within a few edges of it, if that costs less. */
CRL_INTERNAL int crl_refine_by_flow(crl_scratch *scratch, const crl_subgraph *graph,
                                    crl_separator *separator);

#endif
