/* Dense LU with partial pivoting, for the small matrix of the Woodbury correction. */
#ifndef CRL_DENSE_LU_H
#define CRL_DENSE_LU_H

#include "../base/number.h"

/* Factors P A = L D U in place, by columns; L and U have unit diagonals. `label` has an item for
 * each row, and is permuted with the rows. Returns -1, or the first column without a pivot that is
 * finite and not zero. */
CRL_INTERNAL int32_t crl_dense_ldu(int32_t order, crl_number *a, int32_t *label);

#endif
