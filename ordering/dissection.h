/* Multilevel nested dissection. */
#ifndef CRL_DISSECTION_H
#define CRL_DISSECTION_H

#include "../src/base/progress.h"
#include "../src/base/threads.h"
#include "graph.h"

/* order[k], for k in [0, n), becomes the vertex to eliminate k-th. The result does not depend on
 * `threads`. Fails only for lack of memory, or if `progress`, which may be NULL, cancels.
 *
 * One of the threads also runs aside(context, 0, worker). That job may be NULL, and is
 * left out if the graph is empty or the threads cannot start. */
CRL_INTERNAL caracal_status crl_nested_dissection(const crl_memory *mem, const crl_graph *graph,
                                                  int threads, int32_t *order,
                                                  crl_progress *progress, crl_job aside,
                                                  void *context);

#endif
