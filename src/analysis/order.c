/* Choosing the order of elimination by the time that it predicts. */
#include "order.h"

#include "../../ordering/amd.h"
#include "../../ordering/colamd.h"
#include "../../ordering/dissection.h"
#include "../base/loops.h"

static caracal_status crl_run_ordering(const crl_memory *mem, const crl_pattern *rows,
                                       const crl_graph *graph, int ordering, int threads,
                                       int32_t *order) {
    switch (ordering) {
    case CARACAL_ORDERING_AMD:
        return crl_amd(mem, graph, order);
    case CARACAL_ORDERING_COLAMD:
        return crl_colamd(mem, rows, order);
    case CARACAL_ORDERING_ND:
        return crl_nested_dissection(mem, graph, threads, order);
    default:
        for (int32_t i = 0; i < graph->n; i++) {
            order[i] = i;
        }
        return CARACAL_OK;
    }
}

static caracal_status crl_try_ordering(const crl_memory *mem, const crl_pattern *rows,
                                       const crl_graph *graph, int ordering, int threads,
                                       crl_supernodes *supernodes) {
    crl_elimination elimination;
    memset(&elimination, 0, sizeof elimination);
    memset(supernodes, 0, sizeof *supernodes);
    int32_t *order = CRL_NEW(mem, int32_t, graph->n);
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    if (order) {
        status = crl_run_ordering(mem, rows, graph, ordering, threads, order);
    }
    threads = crl_threads_for(threads, rows->start[rows->n]);
    if (status == CARACAL_OK) {
        status = crl_eliminate_with_threads(mem, graph, order, threads, &elimination);
    }
    if (status == CARACAL_OK) {
        status = crl_find_supernodes(mem, &elimination, threads, supernodes);
    }
    crl_elimination_free(mem, &elimination);
    crl_free(mem, order);
    return status;
}

/* A GPU pays for the depth of the tree as well, about a third of a microsecond a pivot. */
static double crl_predicted_seconds(const crl_supernodes *supernodes, int for_gpu) {
    double entries = (double)supernodes->lu_entries;
    if (for_gpu) {
        return supernodes->lu_flops / 4e13 + entries / 2e10 +
               (double)supernodes->longest_path / 3e6;
    }
    return supernodes->lu_flops / 2e10 + entries / 2e8;
}

/* Minimum degree wins on small graphs, and where there is little fill and depth is free. */
static int crl_amd_may_win(const crl_supernodes *dissected, int32_t n, int for_gpu) {
    return n <= 50000 || (!for_gpu && dissected->lu_entries < 30 * (int64_t)n);
}

CRL_INTERNAL caracal_status crl_order(const crl_memory *mem, const crl_pattern *rows,
                                      const crl_graph *graph, const crl_order_request *request,
                                      crl_supernodes *supernodes, int *chosen) {
    int is_auto = request->ordering == CARACAL_ORDERING_AUTO;
    *chosen = is_auto ? (int)CARACAL_ORDERING_ND : request->ordering;
    CRL_TRY(crl_try_ordering(mem, rows, graph, *chosen, request->threads, supernodes));
    if (!is_auto || !crl_amd_may_win(supernodes, graph->n, request->for_gpu)) {
        return CARACAL_OK;
    }
    crl_supernodes rival;
    caracal_status status =
        crl_try_ordering(mem, rows, graph, CARACAL_ORDERING_AMD, request->threads, &rival);
    if (status == CARACAL_OK && crl_predicted_seconds(&rival, request->for_gpu) <
                                    crl_predicted_seconds(supernodes, request->for_gpu)) {
        crl_supernodes_free(mem, supernodes);
        *supernodes = rival;
        *chosen = CARACAL_ORDERING_AMD;
    } else {
        crl_supernodes_free(mem, &rival);
    }
    return status;
}
