/* The passes of the analysis that go over all entries, on a device. They give the same results as
 * the host's. CARACAL_UNSUPPORTED leaves the work to the host, for want of device memory or of
 * small separators. */
#ifndef CRL_PARALLEL_ANALYSIS_H
#define CRL_PARALLEL_ANALYSIS_H

#include "../order.h"
#include "../scaling.h"
#include "jobs.h"

/* A stack that was refused or has overflowed is no failure of the analysis. */
static inline caracal_status crl_status_of_stack(const crl_runner *runner, caracal_status status) {
    if (runner->status == CARACAL_OUT_OF_MEMORY) {
        return CARACAL_UNSUPPORTED;
    }
    return status == CARACAL_OK ? runner->status : status;
}

/* ---- triplets.c ---- */

/* As crl_sort_input, for a square view on the host. Faulty entries are left to that. */
CRL_INTERNAL caracal_status crl_sort_input_on_device(const crl_memory *mem, crl_runner *runner,
                                                     const caracal_matrix *A, crl_input *input);

/* ---- input.c ---- */

CRL_INTERNAL crl_pattern crl_stack_rows(crl_runner *runner, const crl_input *input);
CRL_INTERNAL crl_sources crl_stack_sources(crl_runner *runner, const crl_input *input);
/* The room that each of those takes. */
CRL_INTERNAL int64_t crl_bytes_of_rows(const crl_input *input);
CRL_INTERNAL int64_t crl_bytes_of_sources(const crl_input *input);

/* ---- values.c ---- */

/* Opens the stack, and finds the symmetry as crl_find_symmetry does. Values that the host would
 * refuse are left to it. Close the stack in any case. */
CRL_INTERNAL caracal_status crl_measure_values(crl_runner *runner, const crl_input *input, int type,
                                               const void *values, int are_on_device,
                                               crl_value_job *job, int *symmetry);
/* Then gives the scaling all but row_of_col, for factors with that symmetry. A matrix that needs a
 * matching is left to the host. */
CRL_INTERNAL caracal_status crl_scale_on_device(const crl_memory *mem, crl_runner *runner,
                                                const crl_input *input, crl_value_job *job,
                                                int matching, int symmetry, crl_scaling *scaling);

/* ---- graph.c ---- */

/* The graph of crl_matched_graph, on an open stack that has room to order it. */
typedef struct crl_device_graph {
    crl_runner *runner; /* NULL unless it is open */
    crl_pattern rows;
    crl_graph graph;
    int32_t entries; /* of the graph, which has two for each edge */
    int32_t lone_entries;
} crl_device_graph;

/* Close it in any case. */
CRL_INTERNAL caracal_status crl_open_device_graph(crl_runner *runner, const crl_input *input,
                                                  const int32_t *row_of_col, size_t value_bytes,
                                                  crl_device_graph *device);
CRL_INTERNAL void crl_close_device_graph(crl_device_graph *device);
CRL_INTERNAL crl_edge_job crl_list_all_edges(const crl_device_graph *device);
/* Fills in job->steps for an order of the host. */
CRL_INTERNAL void crl_orient_edges(crl_runner *runner, crl_edge_job *job, const int32_t *order);
/* Sorts those by their keys, and then by their values. */
CRL_INTERNAL void crl_sort_edges(crl_runner *runner, crl_edge_job *job);

/* ---- elimination.c ---- */

CRL_INTERNAL caracal_status crl_eliminate_on_device(const crl_memory *mem, crl_runner *runner,
                                                    crl_edge_job *edges, const int32_t *order,
                                                    int threads, crl_elimination *result);

/* ---- fronts.c ---- */

/* Dissects the graph. If the stack has room for the update rows, this also makes the tree and the
 * outline of the system. Free all three in any case. */
CRL_INTERNAL caracal_status crl_order_on_device(const crl_memory *mem,
                                                const crl_device_graph *device,
                                                const crl_input *input, const int32_t *row_of_col,
                                                const crl_order_request *request,
                                                crl_order_outcome *outcome, crl_tree *tree,
                                                crl_system *system);

/* ---- entries.c ---- */

/* Gives an outline its arrowheads' starts. The job has the fronts and the rows. */
CRL_INTERNAL void crl_count_arrowheads(crl_runner *runner, crl_entry_job *job, crl_system *system);
/* Fills in the entries of an outline whose arrays are on the device, and so are `update_rows`. The
 * open stack needs the room that the second call gives. */
CRL_INTERNAL caracal_status crl_fill_entries(crl_runner *runner, const crl_input *input,
                                             const crl_tree *tree, int32_t *update_rows,
                                             const crl_system *system, int32_t kept_places);
CRL_INTERNAL int64_t crl_bytes_to_fill_entries(const crl_input *input, const crl_tree *tree);

#endif
