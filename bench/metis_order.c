#include "metis_order.h"

#ifdef HAVE_METIS
#include <metis.h>

bool metis_is_present(void) {
    return true;
}

bool metis_order(const crl_graph *graph, int32_t *order, failure *why) {
    if (sizeof(idx_t) != sizeof *order || graph->start[graph->n] > INT32_MAX) {
        return failure_set(why, "METIS must have 32-bit indices, and the graph must fit them");
    }
    idx_t n = graph->n;
    idx_t *start = calloc(2 * (size_t)n + 1, sizeof *start);
    if (!start) {
        return failure_set(why, "out of memory");
    }
    idx_t *place = start + n + 1;
    for (idx_t v = 0; v <= n; v++) {
        start[v] = (idx_t)graph->start[v];
    }
    int status = METIS_NodeND(&n, start, (idx_t *)graph->index, NULL, NULL, (idx_t *)order, place);
    free(start);
    return status == METIS_OK || failure_set(why, "METIS failed with the status %d", status);
}

#else

bool metis_is_present(void) {
    return false;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
bool metis_order(const crl_graph *graph, int32_t *order, failure *why) {
    (void)graph;
    (void)order;
    return failure_set(why, "built without METIS");
}

#endif
