/* A coarse-grained dynamic scheduler, the opponent of the static plan. A task is a front. The host
 * issues it on an idle stream once it has seen the front's children end. */
#ifndef BENCH_DYNAMIC_H
#define BENCH_DYNAMIC_H

#include "../src/calls/solver.h"

/* From here on, caracal_factor on this solver goes through the dynamic scheduler. The solver must
 * be analyzed, and opened without a graph. One solver at a time. */
caracal_status dynamic_attach(caracal_solver *s);
/* Call it even after a failure. The solver must then be prepared anew, or destroyed. */
void dynamic_detach(void);

#endif
