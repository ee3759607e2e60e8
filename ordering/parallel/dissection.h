/* Nested dissection on a device. It has the design of ../dissection.h, but cuts all pieces of a
 * depth in the same steps, and propagates labels where the host moves one vertex at a time. */
#ifndef CRL_PARALLEL_DISSECTION_H
#define CRL_PARALLEL_DISSECTION_H

#include "../../src/base/progress.h"
#include "../../src/base/runner.h"
#include "../graph.h"

/* order[k] becomes the vertex to eliminate k-th. Both it and the graph are on the host. The result
 * depends on the graph alone. This opens and closes the runner's stack. CARACAL_UNSUPPORTED leaves
 * the graph to the host: it is too large for the device, or has no small separator. */
CRL_INTERNAL caracal_status crl_parallel_dissection(const crl_memory *mem, crl_runner *runner,
                                                    const crl_graph *graph, int32_t *order,
                                                    crl_progress *progress);
/* The same for a graph on the device, and an open stack. It leaves its arrays there. */
CRL_INTERNAL caracal_status crl_dissect_on_stack(const crl_memory *mem, crl_runner *runner,
                                                 const crl_graph *graph, int32_t edges,
                                                 int32_t *order, crl_progress *progress);
/* Whether the steps' 32-bit indices reach. */
CRL_INTERNAL int crl_can_index_graph(int64_t n, int64_t edges);
/* Opens a stack for the graph of a matrix whose factors have values of that size. */
CRL_INTERNAL void crl_open_dissection_stack(crl_runner *runner, int64_t n, int64_t entries,
                                            size_t value_bytes);

#endif
