/* For an object that holds a solver of its own, and needs more of it than the public calls give. */
#ifndef CRL_INNER_H
#define CRL_INNER_H

#include "../recovery/recovery.h"

CRL_INTERNAL crl_context *crl_context_of_solver(caracal_solver *s);
CRL_INTERNAL const crl_factors *crl_factors_of_solver(const caracal_solver *s);
/* A solver for the pattern of `symbolic`, whose order it keeps if its first values allow. It is
 * NULL when out of memory. */
CRL_INTERNAL caracal_solver *crl_new_solver_for(crl_symbolic *symbolic,
                                                const caracal_options *options);

/* The backend to open for A. It does not start CUDA. A large matrix needs no input. */
CRL_INTERNAL caracal_status crl_choose_backend(crl_context *ctx, const caracal_matrix *A,
                                               const crl_input *input, int *backend);

#endif
