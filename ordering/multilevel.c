/* The multilevel search for a vertex separator (Hendrickson and Rothberg, 1998; Karypis and Kumar,
 * 1998): coarsen the graph, cut the small graph, and refine the cut on the way back. */
#include "separator.h"

enum {
    CRL_MULTILEVEL_COARSEST = 80, /* vertices */
    CRL_MULTILEVEL_STARTS = 2,    /* separators grown in the coarsest graph */
    CRL_MULTILEVEL_MOST_TRIES = 6
};

typedef struct crl_search {
    crl_worker worker;
    uint64_t random;
    int tries;           /* independent searches, */
    int32_t branch_size; /* which part ways at the first graph that is no larger than this */
} crl_search;

/* Grows the left part breadth first from `root` until it outweighs the right. The queue's content
 * is the separator. */
static void crl_multilevel_grow(const crl_subgraph *graph, int32_t root, crl_separator *separator) {
    int32_t *queue = separator->members;
    int32_t count = 0;
    int32_t left = 0;
    int32_t right = graph->total_weight;
    memset(separator->side, CRL_RIGHT, (size_t)graph->n);
    for (int32_t next = 0; left < right; next++) {
        if (next == count) {
            if (left > graph->total_weight / 4) {
                break; /* whole components make a fair part */
            }
            while (separator->side[root] != CRL_RIGHT) {
                root = (root + 1) % graph->n;
            }
            queue[count++] = root;
            right -= graph->weight[root];
        }
        int32_t v = queue[next];
        separator->side[v] = CRL_LEFT;
        left += graph->weight[v];
        for (int64_t p = graph->begin[v]; p < graph->end[v]; p++) {
            int32_t u = graph->adjacent[p];
            if (separator->side[u] == CRL_RIGHT) {
                separator->side[u] = CRL_SEPARATOR;
                right -= graph->weight[u];
                queue[count++] = u;
            }
        }
    }
    crl_separator_tally(graph, separator);
}

static int crl_multilevel_cut_coarsest(crl_search *search, const crl_subgraph *graph,
                                       crl_separator *best) {
    crl_scratch *scratch = search->worker.scratch;
    crl_separator candidate;
    if (!crl_separator_push(scratch, graph->n, &candidate)) {
        return 0;
    }
    for (int start = 0; start < CRL_MULTILEVEL_STARTS; start++) {
        int32_t root = (int32_t)(crl_random(&search->random) % (uint32_t)graph->n);
        crl_multilevel_grow(graph, root, &candidate);
        if (!crl_refine_by_moves(scratch, graph, &candidate)) {
            return 0;
        }
        crl_separator_keep_better(graph->n, &candidate, best);
    }
    return 1;
}

static int crl_multilevel_search(crl_search *search, const crl_subgraph *graph,
                                 crl_separator *separator);

typedef struct crl_search_tries {
    const crl_search *parent;
    const crl_subgraph *graph;
    crl_separator found[CRL_MULTILEVEL_MOST_TRIES];
    int succeeded[CRL_MULTILEVEL_MOST_TRIES];
} crl_search_tries;

static void crl_multilevel_try(void *context, int64_t index, int worker) {
    crl_search_tries *tries = (crl_search_tries *)context;
    crl_search search = *tries->parent;
    search.worker = crl_worker_at(&search.worker, worker);
    search.worker.threads = 1;
    search.random = crl_scramble(search.random + (uint64_t)index);
    search.tries = 1;
    tries->succeeded[index] = crl_multilevel_search(&search, tries->graph, &tries->found[index]);
}

static int crl_multilevel_branch(const crl_search *search, const crl_subgraph *graph,
                                 crl_separator *best) {
    crl_search_tries tries;
    tries.parent = search;
    tries.graph = graph;
    for (int index = 0; index < search->tries; index++) {
        if (!crl_separator_push(search->worker.scratch, graph->n, &tries.found[index])) {
            return 0;
        }
    }
    crl_team_for(search->tries, crl_multilevel_try, &tries);
    for (int index = 0; index < search->tries; index++) {
        if (!tries.succeeded[index]) {
            return 0;
        }
        crl_separator_keep_better(graph->n, &tries.found[index], best);
    }
    return 1;
}

/* Groups stay near the mean, and light enough for the coarsest graph to be cut evenly. */
static int32_t crl_multilevel_heaviest(const crl_subgraph *graph) {
    int64_t total = graph->total_weight;
    return (int32_t)CRL_MIN(4 * total / graph->n + 1, total / 15);
}

static int crl_multilevel_descend(crl_search *search, const crl_subgraph *graph,
                                  crl_separator *separator) {
    crl_scratch *scratch = search->worker.scratch;
    int32_t *group = CRL_PUSH(scratch, int32_t, graph->n);
    crl_subgraph coarse;
    crl_separator rough;
    if (!group || !crl_coarsen(&search->worker, graph, crl_multilevel_heaviest(graph),
                               crl_random(&search->random), group, &coarse)) {
        return 0;
    }
    if (coarse.n > graph->n - graph->n / 8) {
        return crl_multilevel_cut_coarsest(search, graph, separator);
    }
    if (!crl_separator_push(scratch, coarse.n, &rough) ||
        !crl_multilevel_search(search, &coarse, &rough)) {
        return 0;
    }
    for (int32_t v = 0; v < graph->n; v++) {
        separator->side[v] = rough.side[group[v]];
    }
    crl_separator_tally(graph, separator);
    return crl_refine_by_moves(scratch, graph, separator);
}

/* Each level has at most 7/8 of the vertices of the one before, which bounds the recursion. */
static int crl_multilevel_search(crl_search *search, const crl_subgraph *graph,
                                 crl_separator *separator) {
    crl_scratch_mark mark = search->worker.scratch->top;
    int succeeded = 0;
    if (search->tries > 1 && graph->n <= search->branch_size) {
        succeeded = crl_multilevel_branch(search, graph, separator);
    } else if (graph->n <= CRL_MULTILEVEL_COARSEST) {
        succeeded = crl_multilevel_cut_coarsest(search, graph, separator);
    } else {
        succeeded = crl_multilevel_descend(search, graph, separator);
    }
    search->worker.scratch->top = mark;
    return succeeded;
}

CRL_INTERNAL int crl_multilevel_separator(const crl_worker *worker, const crl_subgraph *graph,
                                          double share, uint64_t seed, crl_separator *separator) {
    const double least_share_for_flow = 0.004;
    crl_search search;
    search.worker = *worker;
    search.random = crl_scramble(seed);
    search.tries = (int)CRL_MIN(1 + 16 * sqrt(share), (double)CRL_MULTILEVEL_MOST_TRIES);
    search.branch_size = CRL_MAX(graph->n / 16, 2 * CRL_MULTILEVEL_COARSEST);
    if (!crl_multilevel_search(&search, graph, separator)) {
        return 0;
    }
    if (share < least_share_for_flow || separator->count == 0) {
        return 1;
    }
    return crl_refine_by_flow(worker->scratch, graph, separator) &&
           crl_refine_by_moves(worker->scratch, graph, separator);
}
