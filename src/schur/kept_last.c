/* The analysis of M: the interior's fronts, then one collector of them all, then the kept unknowns
 * as the only root. The root is thus the last front to be factored, so nothing overwrites the
 * collector's update matrix. Its rows are the coupled unknowns, which are the root's first. */
#include "schur.h"

#include "../base/loops.h"

/* Without couplings there is nothing to collect. A matching moves kept rows only where the
 * interior's values, if it has seen any, leave it no choice. */
static int crl_can_collect(const crl_schur_split *split, const int32_t *row_of_col) {
    for (int32_t j = 0; j < split->count; j++) {
        if (row_of_col[split->kept[j]] != split->kept[j]) {
            return 0;
        }
    }
    return split->coupled > 0;
}

/* The matched A11 as a pattern of its own. `unknown` gets M's number for each of its columns, and
 * `local` the reverse. */
static void crl_list_interior(const crl_schur_split *split, const crl_pattern *rows,
                              int32_t *unknown, int32_t *local, crl_pattern *interior) {
    interior->n = 0;
    for (int32_t i = 0; i < split->n; i++) {
        local[i] = split->place[i] < 0 ? interior->n : -1;
        if (local[i] >= 0) {
            unknown[interior->n++] = i;
        }
    }
    int64_t next = 0;
    for (int32_t i = 0; i < interior->n; i++) {
        interior->start[i] = next;
        for (int64_t p = rows->start[unknown[i]]; p < rows->start[unknown[i] + 1]; p++) {
            if (local[rows->index[p]] >= 0) {
                interior->index[next++] = local[rows->index[p]];
            }
        }
    }
    interior->start[interior->n] = next;
}

/* Orders the interior as if it were the whole matrix, which fills the start of `order`. */
static caracal_status crl_order_interior(const crl_memory *mem, const crl_schur_split *split,
                                         const crl_input *input, const int32_t *row_of_col,
                                         const crl_order_request *request, int32_t *order,
                                         int *ordering) {
    int32_t n = split->n - split->count;
    crl_graph graph = {0, NULL, NULL};
    crl_pattern interior = {0, NULL, NULL};
    crl_order_outcome outcome;
    memset(&outcome, 0, sizeof outcome);
    interior.start = CRL_NEW(mem, int64_t, (int64_t)n + 1);
    interior.index = CRL_NEW(mem, int32_t, crl_entries_of(input));
    int32_t *unknown = CRL_NEW(mem, int32_t, n);
    int32_t *local = CRL_NEW(mem, int32_t, split->n);
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    if (interior.start && interior.index && unknown && local) {
        int32_t *matched = order; /* which is not needed yet */
        int64_t lone_entries = 0;
        crl_list_interior(split, &input->rows, unknown, local, &interior);
        for (int32_t j = 0; j < n; j++) {
            matched[j] = local[row_of_col[unknown[j]]];
        }
        status = crl_matched_graph(mem, &interior, matched, input->threads, &graph, &lone_entries);
    }
    if (status == CARACAL_OK) {
        status = crl_order(mem, &interior, &graph, request, &outcome);
    }
    for (int32_t step = 0; status == CARACAL_OK && step < n; step++) {
        order[step] = unknown[outcome.supernodes.order[step]];
    }
    *ordering = outcome.ordering;
    crl_supernodes_free(mem, &outcome.supernodes);
    crl_pattern_free(mem, &graph);
    crl_pattern_free(mem, &interior);
    crl_free(mem, unknown);
    crl_free(mem, local);
    return status;
}

static void crl_order_kept(const crl_schur_split *split, int32_t *order) {
    for (int32_t j = 0; j < split->count; j++) {
        order[split->n - split->count + split->position[j]] = split->kept[j];
    }
}

/* No kept step has a parent in the interior, so the others remain a postorder. Their counts still
 * include the kept rows. `number` is scratch, for an item a step. */
static void crl_drop_kept_steps(const crl_schur_split *split, int32_t *number,
                                crl_elimination *steps) {
    int32_t left = 0;
    for (int32_t step = 0; step < split->n; step++) {
        number[step] = split->place[steps->order[step]] < 0 ? left++ : -1;
    }
    for (int32_t step = 0; step < split->n; step++) {
        int32_t parent = steps->parent[step];
        if (number[step] >= 0) {
            steps->order[number[step]] = steps->order[step];
            steps->count[number[step]] = steps->count[step];
            steps->parent[number[step]] = parent < 0 ? -1 : number[parent];
        }
    }
    steps->n = left;
}

/* The interior's fronts are formed anew, since the kept rows change what merging them costs. This
 * overwrites `order`. Free the result even after a failure. */
static caracal_status crl_find_interior_fronts(const crl_memory *mem, const crl_schur_split *split,
                                               const crl_graph *graph, int32_t *order,
                                               const crl_order_request *request,
                                               crl_supernodes *interior) {
    int threads = crl_threads_for(request->threads, graph->start[graph->n]);
    crl_elimination steps;
    memset(&steps, 0, sizeof steps);
    caracal_status status = crl_eliminate(mem, graph, order, threads, &steps);
    if (status == CARACAL_OK) {
        crl_drop_kept_steps(split, order, &steps);
        status = crl_find_supernodes(mem, &steps, request->for_gpu, 0, threads, interior);
    }
    crl_elimination_free(mem, &steps);
    return status;
}

/* The first `count` of `interior` are the interior's fronts. Any others are replaced. */
static caracal_status crl_add_collector_and_root(const crl_memory *mem,
                                                 const crl_schur_split *split,
                                                 const crl_supernodes *interior, int32_t count,
                                                 crl_supernodes *fronts) {
    int32_t collector = count;
    int32_t root = collector + 1;
    int32_t first_kept = split->n - split->count;
    fronts->count = root + 1;
    fronts->order = CRL_NEW(mem, int32_t, split->n);
    fronts->first_pivot = CRL_NEW(mem, int32_t, (int64_t)fronts->count + 1);
    fronts->parent = CRL_NEW(mem, int32_t, fronts->count);
    if (!fronts->order || !fronts->first_pivot || !fronts->parent) {
        return CARACAL_OUT_OF_MEMORY;
    }
    memcpy(fronts->order, interior->order, (size_t)first_kept * sizeof(int32_t));
    crl_order_kept(split, fronts->order);
    for (int32_t front = 0; front < collector; front++) {
        int32_t parent = interior->parent[front];
        fronts->first_pivot[front] = interior->first_pivot[front];
        fronts->parent[front] = parent < 0 || parent >= count ? collector : parent;
    }
    fronts->first_pivot[collector] = first_kept;
    fronts->first_pivot[root] = first_kept;
    fronts->first_pivot[root + 1] = split->n;
    fronts->parent[collector] = root;
    fronts->parent[root] = -1;
    fronts->lu_entries = interior->lu_entries;
    fronts->lu_flops = interior->lu_flops;
    return CARACAL_OK;
}

static caracal_status crl_analyze_under_root(const crl_memory *mem, const crl_schur_split *split,
                                             const crl_input *input, const int32_t *row_of_col,
                                             const crl_supernodes *interior, int32_t count,
                                             crl_analysis *analysis, crl_message *message) {
    crl_blocks no_blocks;
    crl_supernodes fronts;
    memset(&no_blocks, 0, sizeof no_blocks);
    memset(&fronts, 0, sizeof fronts);
    caracal_status status = crl_add_collector_and_root(mem, split, interior, count, &fronts);
    if (status == CARACAL_OK) {
        status = crl_analyze_fronts(mem, input, row_of_col, &no_blocks, &fronts, analysis, message);
    }
    crl_supernodes_free(mem, &fronts);
    return status;
}

CRL_INTERNAL caracal_status crl_analyze_kept_last(const void *data, const crl_memory *mem,
                                                  const crl_input *input, const int32_t *row_of_col,
                                                  const crl_order_request *request,
                                                  crl_analysis *analysis, crl_message *message) {
    const crl_schur_split *split = (const crl_schur_split *)data;
    if (!crl_can_collect(split, row_of_col)) {
        return crl_analyze(mem, input, row_of_col, request, analysis, message);
    }
    int ordering = 0;
    int64_t lone_entries = 0;
    crl_graph graph = {0, NULL, NULL};
    crl_supernodes interior;
    memset(&interior, 0, sizeof interior);
    int32_t *order = CRL_NEW(mem, int32_t, split->n);
    caracal_status status = order ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        crl_order_kept(split, order);
        status = crl_order_interior(mem, split, input, row_of_col, request, order, &ordering);
    }
    if (status == CARACAL_OK) {
        status =
            crl_matched_graph(mem, &input->rows, row_of_col, input->threads, &graph, &lone_entries);
    }
    if (status == CARACAL_OK) {
        status = crl_find_interior_fronts(mem, split, &graph, order, request, &interior);
    }
    crl_pattern_free(mem, &graph);
    crl_free(mem, order);
    if (status == CARACAL_OK) {
        status = crl_analyze_under_root(mem, split, input, row_of_col, &interior, interior.count,
                                        analysis, message);
    }
    analysis->ordering = ordering;
    analysis->has_symmetric_pattern = lone_entries == 0;
    analysis->lu_entries += (int64_t)split->count * split->count;
    analysis->lu_flops += crl_elimination_flops(split->count, split->count);
    crl_supernodes_free(mem, &interior);
    return status;
}

/* How many fronts come before those that have the kept unknowns and no others; or -1. */
static int32_t crl_count_interior_fronts(const crl_schur_split *split,
                                         const crl_supernodes *fronts) {
    int32_t first_kept = split->n - split->count;
    for (int32_t step = first_kept; step < split->n; step++) {
        if (split->place[fronts->order[step]] < 0) {
            return -1;
        }
    }
    int32_t count = fronts->count;
    while (fronts->first_pivot[count] > first_kept) {
        count--;
    }
    return fronts->first_pivot[count] == first_kept ? count : -1;
}

/* A search for pivots drops the collector, which has none. The kept rows are too small to refuse a
 * pivot, so as a rule the search delays none into the root, and the collector can come back. */
CRL_INTERNAL caracal_status
crl_analyze_fronts_kept_last(const void *data, const crl_memory *mem, const crl_input *input,
                             const int32_t *row_of_col, const crl_blocks *blocks,
                             crl_supernodes *fronts, crl_analysis *analysis, crl_message *message) {
    const crl_schur_split *split = (const crl_schur_split *)data;
    int32_t count = crl_count_interior_fronts(split, fronts);
    if (count < 0 || blocks->count > 0 || !crl_can_collect(split, row_of_col)) {
        return crl_analyze_fronts(mem, input, row_of_col, blocks, fronts, analysis, message);
    }
    return crl_analyze_under_root(mem, split, input, row_of_col, fronts, count, analysis, message);
}

/* A spread plan keeps no update matrix in place. */
CRL_INTERNAL const crl_front *crl_collector_of(const crl_schur_split *split, const crl_factors *f) {
    if (f->spread || f->plan.fronts < 2 || !crl_can_collect(split, f->symbolic->row_of_col)) {
        return NULL;
    }
    for (int32_t j = 0; j < split->count; j++) {
        if (f->system.place[CRL_U][split->kept[j]] !=
            split->n - split->count + split->position[j]) {
            return NULL;
        }
    }
    const crl_front *root = &f->plan.front[f->plan.fronts - 1];
    const crl_front *collector = root - 1;
    int has_shape = root->pivots == split->count && root->children == 1 && collector->pivots == 0 &&
                    collector->updates == split->coupled;
    return has_shape ? collector : NULL;
}
