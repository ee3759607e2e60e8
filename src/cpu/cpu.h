/* The CPU executor: the solver for machines without a GPU, and the kernels' reference. */
#ifndef CRL_CPU_H
#define CRL_CPU_H

#include "../execute/executor.h"

CRL_INTERNAL const crl_executor *crl_cpu_executor(void);

#endif
