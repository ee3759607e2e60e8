/* Scales for a symmetric matrix that do not depend on the units of its unknowns. */
#ifndef CRL_BALANCE_H
#define CRL_BALANCE_H

#include "../../ordering/graph.h"
#include "../base/number.h"

/* Brings the entries that are not zero as near to 1 as it can, by least squares on their logarithms
 * (Curtis and Reid, 1972). Many scalings have row maxima of 1, and which of them Ruiz's iteration
 * finds depends on how the matrix came. This one gives the same scaled matrix for A and for S A S.
 *
 * It scales the magnitudes in place. The scale of line i is 2 to the power exponent[i]. */
CRL_INTERNAL caracal_status crl_balance_symmetric(const crl_memory *mem, const crl_pattern *rows,
                                                  double *magnitude, int32_t *exponent);

#endif
