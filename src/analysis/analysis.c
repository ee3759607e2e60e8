/* The steps of analysis, in order. */
#include "analysis.h"

/* A position times CRL_TILE must fit an int32_t. Such a front would fill petabytes. */
#define CRL_FRONT_ORDER_LIMIT (INT32_MAX / CRL_TILE)

/* Frees the graph on the way, before the system takes its memory. */
static caracal_status crl_build_analysis(const crl_memory *mem, const crl_input *input,
                                         const int32_t *row_of_col, crl_graph *graph,
                                         const crl_supernodes *supernodes, crl_analysis *analysis,
                                         crl_message *message) {
    analysis->graph_entries = graph->start[graph->n];
    analysis->lu_entries = supernodes->lu_entries;
    analysis->lu_flops = supernodes->lu_flops;
    caracal_status status = crl_build_tree(mem, graph, supernodes, input->threads, &analysis->tree);
    crl_pattern_free(mem, graph);
    if (status == CARACAL_OK) {
        analysis->largest_front = crl_largest_front(&analysis->tree);
    }
    if (status == CARACAL_UNSUPPORTED || analysis->largest_front > CRL_FRONT_ORDER_LIMIT) {
        return crl_fail(message, CARACAL_UNSUPPORTED,
                        "the fronts of factors with %lld entries have too many rows to index",
                        (long long)analysis->lu_entries);
    }
    CRL_TRY(status);
    return crl_build_system(mem, input, row_of_col, supernodes->order, &analysis->tree,
                            &analysis->system);
}

CRL_INTERNAL caracal_status crl_analyze(const crl_memory *mem, const crl_input *input,
                                        const int32_t *row_of_col, const crl_order_request *request,
                                        crl_analysis *analysis, crl_message *message) {
    crl_graph graph;
    crl_order_outcome ordered;
    memset(&ordered, 0, sizeof ordered);
    memset(analysis, 0, sizeof *analysis);
    caracal_status status =
        crl_matched_graph(mem, &input->rows, row_of_col, input->threads, &graph);
    if (status == CARACAL_OK) {
        status = crl_order(mem, &input->rows, &graph, request, &ordered);
    }
    if (status == CARACAL_OK) {
        status = crl_build_analysis(mem, input, row_of_col, &graph, &ordered.supernodes, analysis,
                                    message);
    }
    analysis->ordering = ordered.ordering;
    analysis->ata_cholesky_entries = ordered.ata_cholesky_entries;
    analysis->system.keeps_columns = ordered.ordering == CARACAL_ORDERING_NATURAL;
    crl_pattern_free(mem, &graph);
    crl_supernodes_free(mem, &ordered.supernodes);
    return status;
}

CRL_INTERNAL caracal_status crl_analyze_fronts(const crl_memory *mem, const crl_input *input,
                                               const int32_t *row_of_col, crl_supernodes *fronts,
                                               crl_analysis *analysis, crl_message *message) {
    crl_graph graph;
    memset(analysis, 0, sizeof *analysis);
    caracal_status status =
        crl_matched_graph(mem, &input->rows, row_of_col, input->threads, &graph);
    if (status == CARACAL_OK) {
        status = crl_count_update_rows(mem, &graph, input->threads, fronts);
    }
    if (status == CARACAL_OK) {
        status = crl_build_analysis(mem, input, row_of_col, &graph, fronts, analysis, message);
    }
    crl_pattern_free(mem, &graph);
    return status;
}

CRL_INTERNAL void crl_analysis_free(const crl_memory *mem, crl_analysis *analysis) {
    crl_tree_free(mem, &analysis->tree);
    crl_system_free(mem, &analysis->system);
    memset(analysis, 0, sizeof *analysis);
}
