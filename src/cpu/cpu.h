/* The CPU executor: the solver for machines without a GPU, and the kernels' reference. */
#ifndef CRL_CPU_H
#define CRL_CPU_H

#include "../execute/executor.h"

CRL_INTERNAL const crl_executor *crl_cpu_executor(void);

/* Runs one launch of the prepared plan. Tests use it to try other legal orders. */
CRL_INTERNAL void crl_cpu_run_launch(void *context, int64_t launch_index);

#endif
