/* Choosing the order of elimination by the time that it predicts. */
#include "order.h"

#include "../../ordering/amd.h"
#include "../../ordering/colamd.h"
#include "../../ordering/dissection.h"
#include "../../ordering/parallel/dissection.h"
#include "../base/loops.h"
#include "tree.h"

/* Up to this many vertices, minimum degree is worth a try. */
enum { CRL_SMALL_GRAPH = 50000 };

/* From here on, a GPU dissects a graph that is not small about as quickly as 16 threads do. */
enum { CRL_LEAST_DEVICE_ENTRIES = 200000 };

/* The CPU is chosen up to this many entries of L and U. There it beats a running GPU by about 2 ms
 * on the first solve, and loses 0.5 ms on later ones. Starting CUDA takes hundreds of ms. */
enum { CRL_MOST_CPU_ENTRIES = 50000 };

/* One ordering, and what it leads to. */
typedef struct crl_order_trial {
    const crl_memory *mem;
    const crl_pattern *rows;
    const crl_graph *graph;
    const crl_order_request *request;
    int threads;
    struct crl_order_trial *beside; /* to run during a dissection, or NULL */
    caracal_status status;
    crl_order_outcome outcome;
} crl_order_trial;

static void crl_try_ordering(void *context, int64_t index, int worker);

/* The choice must not depend on the threads, or the order would. */
CRL_INTERNAL int crl_has_rows_for_device(int64_t rows) {
    return rows > CRL_SMALL_GRAPH;
}

CRL_INTERNAL int crl_suits_device(int64_t rows, int64_t entries) {
    return crl_has_rows_for_device(rows) && entries >= CRL_LEAST_DEVICE_ENTRIES;
}

/* Where the device declines, the host takes over. */
static caracal_status crl_dissect_graph(const crl_order_trial *trial, int32_t *order) {
    const crl_order_request *request = trial->request;
    const crl_graph *graph = trial->graph;
    if (request->runner && crl_suits_device(graph->n, graph->start[graph->n])) {
        caracal_status status =
            crl_parallel_dissection(trial->mem, request->runner, graph, order, request->progress);
        if (status != CARACAL_UNSUPPORTED) {
            return status;
        }
    }
    return crl_nested_dissection(trial->mem, graph, trial->threads, order, request->progress,
                                 trial->beside ? crl_try_ordering : NULL, trial->beside);
}

static caracal_status crl_run_ordering(crl_order_trial *trial, int32_t *order) {
    switch (trial->outcome.ordering) {
    case CARACAL_ORDERING_AMD:
        return crl_amd(trial->mem, trial->graph, order);
    case CARACAL_ORDERING_COLAMD:
        return crl_colamd(trial->mem, trial->rows, order, &trial->outcome.ata_cholesky_entries);
    case CARACAL_ORDERING_ND:
        return crl_dissect_graph(trial, order);
    case CRL_ORDERING_GIVEN:
        memcpy(order, trial->request->given, (size_t)trial->graph->n * sizeof *order);
        return CARACAL_OK;
    default:
        for (int32_t i = 0; i < trial->graph->n; i++) {
            order[i] = i;
        }
        return CARACAL_OK;
    }
}

static void crl_try_ordering(void *context, int64_t index, int worker) {
    crl_order_trial *trial = (crl_order_trial *)context;
    const crl_memory *mem = trial->mem;
    int threads = crl_threads_for(trial->threads, trial->rows->start[trial->rows->n]);
    crl_elimination elimination;
    memset(&elimination, 0, sizeof elimination);
    (void)index;
    (void)worker;
    int32_t *order = CRL_NEW(mem, int32_t, trial->graph->n);
    caracal_status status = order ? crl_run_ordering(trial, order) : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        status = crl_eliminate(mem, trial->graph, order, threads, &elimination);
    }
    if (status == CARACAL_OK) {
        int keeps_columns = trial->outcome.ordering == CARACAL_ORDERING_NATURAL;
        status = crl_find_supernodes(mem, &elimination, crl_costs_of(trial->request), keeps_columns,
                                     threads, &trial->outcome.supernodes);
    }
    if (status == CARACAL_OK && trial->request->is_for_batch) {
        status = crl_cut_into_chains(mem, trial->graph, threads, &trial->outcome.supernodes);
    }
    crl_elimination_free(mem, &elimination);
    crl_free(mem, order);
    trial->status = status;
}

/* A GPU pays for the depth of the tree as well, about a third of a microsecond a pivot. */
CRL_INTERNAL double crl_predicted_seconds(const crl_supernodes *supernodes, int for_gpu) {
    double entries = (double)supernodes->lu_entries;
    if (for_gpu) {
        return supernodes->lu_flops / 4e13 + entries / 2e10 +
               (double)supernodes->longest_path / 3e6;
    }
    return supernodes->lu_flops / 2e10 + entries / 2e8;
}

/* Only on such a graph are minimum degree's trees short enough for a GPU. On others it would only
 * keep the dissection's threads waiting. */
static int crl_is_nearly_tree(const crl_graph *graph) {
    const int64_t most_neighbours = 5;
    return graph->start[graph->n] <= most_neighbours * graph->n;
}

/* As circuits and power grids are, whose factors have little fill. */
static int crl_is_sparser_than_grid(const crl_graph *graph) {
    return (double)graph->start[graph->n] <= 3.5 * graph->n;
}

/* Beyond this, minimum degree would take longer than the dissection has. */
enum { CRL_MOST_AMD_READINGS = 200 };

/* On a large graph, minimum degree wins only on a CPU, and where there is little fill. */
static int crl_amd_may_win(const crl_supernodes *dissected, const crl_graph *graph, int for_gpu) {
    return !for_gpu && dissected->lu_entries < 30 * (int64_t)graph->n &&
           crl_amd_readings_an_entry(graph) <= (double)CRL_MOST_AMD_READINGS;
}

/* A dissection takes about four times this for each entry of a small graph, and saves at most
 * 40% of a factorization. So it would not repay its time within ten that are quicker than this. */
#define CRL_LEAST_DISSECTED_SECONDS 1e-7

static int crl_dissection_may_repay(const crl_supernodes *by_amd, const crl_graph *graph) {
    double least = CRL_LEAST_DISSECTED_SECONDS * (double)graph->start[graph->n];
    return crl_predicted_seconds(by_amd, 0) > least;
}

CRL_INTERNAL caracal_status crl_order(const crl_memory *mem, const crl_pattern *rows,
                                      const crl_graph *graph, const crl_order_request *request,
                                      crl_order_outcome *outcome) {
    int is_auto = request->ordering == CARACAL_ORDERING_AUTO;
    crl_order_trial rival;
    memset(&rival, 0, sizeof rival);
    rival.mem = mem;
    rival.rows = rows;
    rival.graph = graph;
    rival.request = request;
    rival.outcome.ordering = CARACAL_ORDERING_AMD;
    rival.threads = 1;
    crl_order_trial first = rival;
    first.outcome.ordering = is_auto ? (int)CARACAL_ORDERING_ND : request->ordering;
    first.threads = request->threads;
    int is_small = is_auto && graph->n <= CRL_SMALL_GRAPH;
    first.beside = is_small && request->for_gpu && crl_is_nearly_tree(graph) ? &rival : NULL;
    int starts_with_amd =
        !request->for_gpu && (is_small || (is_auto && crl_is_sparser_than_grid(graph)));
    if (starts_with_amd) {
        crl_try_ordering(&rival, 0, 0);
        if (rival.status != CARACAL_OK ||
            !crl_dissection_may_repay(&rival.outcome.supernodes, graph)) {
            *outcome = rival.outcome;
            outcome->seconds = crl_predicted_seconds(&outcome->supernodes, 0);
            return rival.status;
        }
    }
    crl_try_ordering(&first, 0, 0);
    if (is_auto && !is_small && !starts_with_amd && first.status == CARACAL_OK &&
        crl_amd_may_win(&first.outcome.supernodes, graph, request->for_gpu)) {
        rival.threads = request->threads;
        crl_try_ordering(&rival, 0, 0);
    }
    int rival_wins = rival.outcome.supernodes.count > 0 &&
                     crl_predicted_seconds(&rival.outcome.supernodes, request->for_gpu) <
                         crl_predicted_seconds(&first.outcome.supernodes, request->for_gpu);
    crl_supernodes_free(mem, rival_wins ? &first.outcome.supernodes : &rival.outcome.supernodes);
    *outcome = rival_wins ? rival.outcome : first.outcome;
    outcome->seconds = crl_predicted_seconds(&outcome->supernodes, request->for_gpu);
    return first.status == CARACAL_OK ? rival.status : first.status;
}

/* The matching is not known yet, so this goes by minimum degree on the matrix as it stands. */
CRL_INTERNAL caracal_status crl_is_quicker_on_cpu(const crl_memory *mem, const crl_pattern *rows,
                                                  int *is_quicker) {
    *is_quicker = 0;
    if (rows->start[rows->n] > CRL_MOST_CPU_ENTRIES) {
        return CARACAL_OK;
    }
    int32_t *identity = CRL_NEW(mem, int32_t, rows->n);
    if (!identity) {
        return CARACAL_OUT_OF_MEMORY;
    }
    for (int32_t j = 0; j < rows->n; j++) {
        identity[j] = j;
    }
    crl_order_request request = {CARACAL_ORDERING_AMD, NULL, 1, 0, NULL, 0, NULL, 0, 0};
    crl_order_outcome outcome;
    memset(&outcome, 0, sizeof outcome);
    crl_graph graph;
    int64_t lone_entries = 0;
    caracal_status status = crl_matched_graph(mem, rows, identity, 1, &graph, &lone_entries);
    if (status == CARACAL_OK) {
        status = crl_order(mem, rows, &graph, &request, &outcome);
        *is_quicker = outcome.supernodes.lu_entries <= CRL_MOST_CPU_ENTRIES;
    }
    crl_supernodes_free(mem, &outcome.supernodes);
    crl_pattern_free(mem, &graph);
    crl_free(mem, identity);
    return status;
}
