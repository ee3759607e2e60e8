/* Separators from distances. The vertices at one distance from a landmark separate those nearer
 * from those further (George and Liu, 1978), and go on doing so in every subgraph, so one search
 * from each landmark serves the whole dissection. On grids with a 5- or 7-point stencil these are
 * the diagonal cuts, which are smaller than what a multilevel search finds, and far cheaper. */
#ifndef CRL_LANDMARKS_H
#define CRL_LANDMARKS_H

#include "separator.h"

typedef struct crl_landmarks {
    const crl_subgraph *whole;
    int count;
    int32_t vertex[CRL_MOST_LANDMARKS];
    /* By origin. Further components count on from the last, with one distance left out between. */
    uint32_t *distance[CRL_MOST_LANDMARKS];
} crl_landmarks;

/* Chooses landmarks in the whole graph, and leaves room for their distances on the scratch. */
CRL_INTERNAL int crl_landmarks_choose(crl_scratch *scratch, const crl_subgraph *whole,
                                      crl_landmarks *landmarks);

/* Fills in the distances. */
CRL_INTERNAL int crl_landmarks_measure(const crl_worker *worker, const crl_landmarks *landmarks);

/* Fills in `separator`, which has its arrays, from the best landmark and distance. */
CRL_INTERNAL int crl_landmarks_separator(const crl_worker *worker, const crl_landmarks *landmarks,
                                         const crl_subgraph *graph, crl_separator *separator);

#endif
