/* The bookkeeping of vertex separators. */
#include "separator.h"

CRL_INTERNAL int crl_separator_push(crl_scratch *scratch, int32_t n, crl_separator *separator) {
    separator->side = CRL_PUSH(scratch, uint8_t, n);
    separator->members = CRL_PUSH(scratch, int32_t, n);
    separator->count = 0;
    memset(separator->weight, 0, sizeof separator->weight);
    return !scratch->failed;
}

CRL_INTERNAL void crl_separator_tally(const crl_subgraph *graph, crl_separator *separator) {
    int32_t count = 0;
    int32_t left = 0;
    int32_t middle = 0;
    for (int32_t v = 0; v < graph->n; v++) {
        int side = separator->side[v];
        left += graph->weight[v] * (side == CRL_LEFT);
        separator->members[count] = v;
        count += side == CRL_SEPARATOR;
    }
    for (int32_t k = 0; k < count; k++) {
        middle += graph->weight[separator->members[k]];
    }
    separator->count = count;
    separator->weight[CRL_LEFT] = left;
    separator->weight[CRL_RIGHT] = graph->total_weight - left - middle;
    separator->weight[CRL_SEPARATOR] = middle;
}

CRL_INTERNAL void crl_separator_keep_better(int32_t n, const crl_separator *candidate,
                                            crl_separator *best) {
    int is_blank = best->weight[CRL_LEFT] + best->weight[CRL_RIGHT] + best->count == 0;
    if (!is_blank && crl_separator_cost(candidate->weight) >= crl_separator_cost(best->weight)) {
        return;
    }
    memcpy(best->side, candidate->side, (size_t)n);
    memcpy(best->members, candidate->members, (size_t)candidate->count * sizeof *best->members);
    memcpy(best->weight, candidate->weight, sizeof best->weight);
    best->count = candidate->count;
}
