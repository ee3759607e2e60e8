/* Ordering a block triangular form: its core as usual, and a front for each small block. */
#include "blocks.h"

CRL_INTERNAL caracal_status crl_block_graph(const crl_memory *mem, const crl_input *input,
                                            const int32_t *row_of_col, const crl_blocks *blocks,
                                            crl_graph *graph) {
    const crl_pattern *rows = &input->rows;
    int64_t lone_entries = 0;
    if (blocks->count == 0) {
        return crl_matched_graph(mem, rows, row_of_col, input->threads, graph, &lone_entries);
    }
    memset(graph, 0, sizeof *graph);
    crl_pattern within = {rows->n, CRL_NEW(mem, int64_t, rows->n + 1),
                          CRL_NEW(mem, int32_t, rows->start[rows->n] - blocks->couplings)};
    int32_t *col_of_row = CRL_NEW(mem, int32_t, rows->n);
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    if (within.start && within.index && col_of_row) {
        crl_invert_permutation(rows->n, row_of_col, col_of_row);
        within.start[0] = 0;
        for (int32_t i = 0; i < rows->n; i++) {
            int64_t end = within.start[i];
            for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
                if (blocks->of_col[rows->index[p]] == blocks->of_col[col_of_row[i]]) {
                    within.index[end++] = rows->index[p];
                }
            }
            within.start[i + 1] = end;
        }
        status = crl_matched_graph(mem, &within, row_of_col, input->threads, graph, &lone_entries);
    }
    crl_pattern_free(mem, &within);
    crl_free(mem, col_of_row);
    return status;
}

CRL_INTERNAL caracal_status crl_cut_couplings(const crl_memory *mem, const crl_graph *whole,
                                              const crl_blocks *blocks, crl_graph *graph) {
    /* A coupling has no mirror image, so it has put an edge into two lists. */
    int64_t kept = whole->start[whole->n] - 2 * blocks->couplings;
    graph->n = whole->n;
    graph->start = CRL_NEW(mem, int64_t, whole->n + 1);
    graph->index = CRL_NEW(mem, int32_t, kept + 1);
    if (!graph->start || !graph->index) {
        return CARACAL_OUT_OF_MEMORY;
    }
    int64_t end = 0;
    graph->start[0] = 0;
    for (int32_t v = 0; v < whole->n; v++) {
        int32_t block = blocks->of_col[v];
        for (int64_t p = whole->start[v], stop = whole->start[v + 1]; p < stop; p++) {
            graph->index[end] = whole->index[p];
            end += blocks->of_col[whole->index[p]] == block;
        }
        graph->start[v + 1] = end;
    }
    return CARACAL_OK;
}

CRL_INTERNAL int64_t crl_entries_of_small_blocks(const crl_blocks *blocks) {
    int64_t entries = 0;
    for (int32_t b = 0; b < blocks->count; b++) {
        int64_t order = blocks->first_pivot[b + 1] - blocks->first_pivot[b];
        entries += b == blocks->core ? 0 : order * order;
    }
    return entries;
}

/* A GPU takes a level after another, and a line's couplings too. A CPU pays for each front. */
CRL_INTERNAL double crl_seconds_of_small_blocks(const crl_blocks *blocks, int for_gpu) {
    if (for_gpu) {
        return 1e-5 + 4e-6 * blocks->levels + 2e-7 * (double)blocks->longest_lines +
               2e-9 * blocks->count;
    }
    return 8e-8 * blocks->count + 5e-9 * (double)blocks->couplings;
}

/* Numbers the core's vertices as `column` lists them. No edge leaves the core. */
static caracal_status crl_core_graph(const crl_memory *mem, const crl_graph *graph,
                                     const int32_t *column, crl_graph *core) {
    int32_t *number = CRL_NEW(mem, int32_t, graph->n);
    core->start = CRL_NEW(mem, int64_t, core->n + 1);
    core->index = CRL_NEW(mem, int32_t, graph->start[graph->n]);
    int has_room = number && core->start && core->index;
    for (int32_t v = 0; has_room && v < core->n; v++) {
        number[column[v]] = v;
    }
    int64_t end = 0;
    for (int32_t v = 0; has_room && v < core->n; v++) {
        core->start[v] = end;
        for (int64_t p = graph->start[column[v]]; p < graph->start[column[v] + 1]; p++) {
            core->index[end++] = number[graph->index[p]];
        }
        core->start[v + 1] = end;
    }
    crl_free(mem, number);
    return has_room ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

/* all->order has the columns block by block. The core's are put in their order here. */
static caracal_status crl_join_fronts(const crl_memory *mem, const crl_blocks *blocks,
                                      crl_supernodes *core, crl_supernodes *all) {
    all->count = blocks->count - 1 + core->count;
    all->first_pivot = CRL_NEW(mem, int32_t, all->count + 1);
    all->parent = CRL_NEW(mem, int32_t, all->count);
    all->updates = CRL_NEW_ZEROED(mem, int32_t, all->count);
    if (!all->first_pivot || !all->parent || !all->updates) {
        return CARACAL_OUT_OF_MEMORY;
    }
    all->lu_entries = core->lu_entries + blocks->couplings;
    all->lu_flops = core->lu_flops;
    for (int32_t b = 0; b < blocks->count; b++) {
        int64_t order = blocks->first_pivot[b + 1] - blocks->first_pivot[b];
        int32_t front = b < blocks->core ? b : b - 1 + core->count;
        if (b != blocks->core) {
            all->first_pivot[front] = blocks->first_pivot[b];
            all->parent[front] = -1;
            all->lu_entries += order * order;
            all->lu_flops += (double)(order * (order - 1) * (4 * order + 1)) / 6;
        }
    }
    int32_t first = blocks->first_pivot[blocks->core];
    for (int32_t f = 0; f < core->count; f++) {
        all->first_pivot[blocks->core + f] = first + core->first_pivot[f];
        all->parent[blocks->core + f] = core->parent[f] < 0 ? -1 : blocks->core + core->parent[f];
        all->updates[blocks->core + f] = core->updates[f];
    }
    all->first_pivot[all->count] = blocks->first_pivot[blocks->count];
    int32_t core_order = core->order ? crl_core_order(blocks) : 0;
    for (int32_t k = 0; k < core_order; k++) {
        core->order[k] = all->order[first + core->order[k]];
    }
    for (int32_t k = 0; k < core_order; k++) {
        all->order[first + k] = core->order[k];
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_order_blocks(const crl_memory *mem, const crl_pattern *rows,
                                             const crl_graph *graph, const crl_blocks *blocks,
                                             const crl_order_request *request,
                                             crl_order_outcome *outcome) {
    crl_graph core = {crl_core_order(blocks), NULL, NULL};
    crl_order_outcome of_core;
    memset(&of_core, 0, sizeof of_core);
    of_core.ordering =
        request->ordering == CARACAL_ORDERING_AUTO ? CARACAL_ORDERING_AMD : request->ordering;
    int32_t *column = CRL_NEW(mem, int32_t, graph->n);
    int32_t *first = CRL_NEW(mem, int32_t, blocks->count + 1);
    caracal_status status = column && first ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        crl_bucket_items(blocks->count, graph->n, blocks->of_col, first, column);
        status = crl_core_graph(mem, graph, column + first[blocks->core], &core);
    }
    if (status == CARACAL_OK && core.n > 0) {
        status = crl_order(mem, rows, &core, request, &of_core);
    }
    memset(outcome, 0, sizeof *outcome);
    outcome->ordering = of_core.ordering;
    outcome->seconds = of_core.seconds + crl_seconds_of_small_blocks(blocks, request->for_gpu);
    outcome->supernodes.order = column;
    if (status == CARACAL_OK) {
        status = crl_join_fronts(mem, blocks, &of_core.supernodes, &outcome->supernodes);
    }
    crl_supernodes_free(mem, &of_core.supernodes);
    crl_pattern_free(mem, &core);
    crl_free(mem, first);
    return status;
}
