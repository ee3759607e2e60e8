/* Column scales for a matrix that needs no matching. */
#ifndef CRL_EQUILIBRATE_H
#define CRL_EQUILIBRATE_H

#include "../../ordering/graph.h"

/* Scales each column to a largest entry of 1, once the rows have been. The rows are sorted.
 * Without magnitudes, every scale is 1. */
CRL_INTERNAL void crl_equilibrate(const crl_pattern *rows, const double *magnitude, int threads,
                                  double *col_scale);

#endif
