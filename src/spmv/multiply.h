/* Products on the CPU, in the kernels' own formats. */
#ifndef CRL_MULTIPLY_H
#define CRL_MULTIPLY_H

#include "product.h"

CRL_INTERNAL const crl_multiplier *crl_cpu_multiplier(void);

#endif
