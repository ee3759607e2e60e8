/* Vertex separators: what one costs, and the ways to improve one. */
#ifndef CRL_SEPARATOR_H
#define CRL_SEPARATOR_H

#include "subgraph.h"

typedef struct crl_separator {
    uint8_t *side;     /* of each vertex */
    int32_t *members;  /* the vertices of the separator; there is room for all */
    int32_t count;     /* of members */
    int32_t weight[3]; /* of each side */
} crl_separator;

/* Lower is better: the separator's weight, raised as the parts grow unequal. A small separator
 * repays some imbalance, but the tree must stay shallow. */
static inline double crl_separator_cost(const int32_t weight[3]) {
    double left = weight[CRL_LEFT] + 1e-3;
    double right = weight[CRL_RIGHT] + 1e-3;
    double total = left + right + 1 * weight[CRL_SEPARATOR];
    double unevenness = total * total / (4 * left * right);
    double skew = (left - right) * (left - right) / (total * total);
    return (weight[CRL_SEPARATOR] + 0.5) * unevenness * (1 + skew * (0 + skew * 2));
}

/* Gives `separator` its arrays, for n vertices. */
CRL_INTERNAL int crl_separator_push(crl_scratch *scratch, int32_t n, crl_separator *separator);

/* Sets the members and the weights from the sides. */
CRL_INTERNAL void crl_separator_tally(const crl_subgraph *graph, crl_separator *separator);

/* Copies `candidate` over `best` if it costs less, and says whether it did. */
CRL_INTERNAL int crl_separator_keep_better(int32_t n, const crl_separator *candidate,
                                           crl_separator *best);

/* Improves the separator by moving single vertices. */
CRL_INTERNAL int crl_refine_by_moves(crl_scratch *scratch, const crl_subgraph *graph,
                                     crl_separator *separator);

/* Replaces the separator by the smallest within `depth` edges of it, if that costs less. */
CRL_INTERNAL int crl_refine_by_flow(crl_scratch *scratch, const crl_subgraph *graph, int depth,
                                    crl_separator *separator);

#endif
