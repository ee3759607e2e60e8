/* From a graph on a device to its fronts. The host merges the supernodes, which takes no edge. */
#include "parallel.h"

#include "../../../ordering/parallel/dissection.h"

static caracal_status crl_find_fronts(const crl_memory *mem, const crl_device_graph *device,
                                      const crl_order_request *request, crl_edge_job *edges,
                                      crl_supernodes *supernodes) {
    crl_runner *runner = device->runner;
    crl_elimination elimination;
    memset(&elimination, 0, sizeof elimination);
    int64_t mark = runner->top;
    int32_t *order = CRL_NEW(mem, int32_t, device->graph.n);
    caracal_status status = order ? crl_dissect_on_stack(mem, runner, &device->graph,
                                                         device->entries, order, request->progress)
                                  : CARACAL_OUT_OF_MEMORY;
    runner->top = mark;
    if (status == CARACAL_OK) {
        *edges = crl_list_all_edges(device);
        status = crl_eliminate_on_device(mem, runner, edges, order, request->threads, &elimination);
    }
    if (status == CARACAL_OK) {
        status = crl_find_supernodes(mem, &elimination, crl_costs_of(request), 0, request->threads,
                                     supernodes);
    }
    crl_elimination_free(mem, &elimination);
    crl_free(mem, order);
    return status;
}

/* The edges come row by row, so a stable sort by front leaves each front's rows ascending. */
static void crl_list_rows_on_device(crl_runner *runner, crl_front_job *job, const crl_tree *tree) {
    int32_t rows = tree->first_row[tree->count];
    int64_t mark = runner->top;
    job->climbed = CRL_STACK(runner, int32_t, job->edges.count + 1);
    crl_run_step(runner, CRL_CLIMB_FRONTS, job->edges.count, job);
    crl_sum_prefixes(runner, job->climbed, job->edges.count);
    job->rows = crl_stack_pairs(runner, rows);
    crl_run_step(runner, CRL_CLIMB_FRONTS, job->edges.count, job);
    crl_pairs spare = crl_stack_pairs(runner, rows);
    crl_sort_pairs(runner, &job->rows, &spare, tree->count);
    CRL_FETCH(runner, tree->row, job->rows.value, rows);
    runner->top = mark;
}

static caracal_status crl_outline_fronts(const crl_memory *mem, const crl_device_graph *device,
                                         const crl_input *input, const int32_t *row_of_col,
                                         const crl_supernodes *supernodes, crl_edge_job *edges,
                                         crl_tree *tree, crl_system *system) {
    crl_runner *runner = device->runner;
    crl_entry_job job;
    memset(&job, 0, sizeof job);
    crl_front_job *fronts = &job.fronts;
    int32_t count = supernodes->count;
    crl_orient_edges(runner, edges, supernodes->order);
    crl_sort_edges(runner, edges);
    CRL_TRY(crl_size_fronts(mem, supernodes, input->threads, tree));
    CRL_TRY(crl_outline_system(mem, input, row_of_col, supernodes->order, system));
    fronts->edges = edges->steps;
    fronts->tree.count = count;
    fronts->tree.first_pivot = CRL_STACK_COPY(runner, int32_t, tree->first_pivot, count + 1);
    fronts->tree.parent = CRL_STACK_COPY(runner, int32_t, tree->parent, count);
    fronts->front_of = CRL_STACK(runner, int32_t, system->n);
    crl_run_step(runner, CRL_FIND_FRONT, system->n, fronts);
    crl_list_rows_on_device(runner, fronts, tree);
    job.rows = device->rows;
    job.system.place[CRL_U] = edges->step_of;
    crl_count_arrowheads(runner, &job, system);
    CRL_TRY(runner->status);
    return crl_link_fronts(mem, input->threads, tree);
}

CRL_INTERNAL caracal_status crl_order_on_device(const crl_memory *mem,
                                                const crl_device_graph *device,
                                                const crl_input *input, const int32_t *row_of_col,
                                                const crl_order_request *request,
                                                crl_order_outcome *outcome, crl_tree *tree,
                                                crl_system *system) {
    crl_runner *runner = device->runner;
    crl_edge_job edges;
    caracal_status status = crl_find_fronts(mem, device, request, &edges, &outcome->supernodes);
    CRL_TRY(crl_status_of_stack(runner, status));
    outcome->ordering = CARACAL_ORDERING_ND;
    outcome->seconds = crl_predicted_seconds(&outcome->supernodes, request->for_gpu);
    status = crl_outline_fronts(mem, device, input, row_of_col, &outcome->supernodes, &edges, tree,
                                system);
    status = crl_status_of_stack(runner, status);
    if (status == CARACAL_UNSUPPORTED) {
        crl_tree_free(mem, tree);
        crl_system_free(mem, system);
        return CARACAL_OK;
    }
    return status;
}
