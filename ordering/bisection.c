/* Chooses between the two ways to find a separator. */
#include "bisection.h"

typedef struct crl_bisection {
    const crl_worker *worker;
    const crl_landmarks *landmarks;
    const crl_subgraph *graph;
    crl_bisection_history *history;
    int is_whole;
    crl_separator *best;
    crl_separator rival; /* the multilevel search's, when both methods run */
    int succeeded[2];
} crl_bisection;

static int crl_bisection_by_multilevel(const crl_bisection *bisection, const crl_worker *worker,
                                       crl_separator *separator) {
    const crl_subgraph *graph = bisection->graph;
    double share = (double)graph->n / bisection->landmarks->whole->n;
    uint64_t seed = (uint64_t)graph->origin[0] << 32 | (uint32_t)graph->n;
    return crl_multilevel_separator(worker, graph, share, seed, separator);
}

static void crl_bisection_try_method(void *context, int64_t index, int worker) {
    crl_bisection *bisection = (crl_bisection *)context;
    const crl_landmarks *landmarks = bisection->landmarks;
    crl_worker self = crl_worker_at(bisection->worker, worker);
    if (index == 0) {
        bisection->succeeded[0] = crl_bisection_by_multilevel(bisection, &self, &bisection->rival);
        return;
    }
    bisection->succeeded[1] =
        (!bisection->is_whole || crl_landmarks_measure(&self, landmarks)) &&
        crl_landmarks_separator(&self, landmarks, bisection->graph, bisection->best);
}

/* Runs both methods at once. The landmarks are dropped when they lose by far, and trusted when
 * they win before any refinement. */
static int crl_bisection_by_both(crl_bisection *bisection) {
    const double hopeless = 1.3;
    crl_scratch *scratch = bisection->worker->scratch;
    crl_separator *best = bisection->best;
    if (!crl_separator_push(scratch, bisection->graph->n, &bisection->rival)) {
        return 0;
    }
    crl_team_for(2, crl_bisection_try_method, bisection);
    if (!bisection->succeeded[0] || !bisection->succeeded[1]) {
        return 0;
    }
    double ratio = crl_separator_cost(best->weight) / crl_separator_cost(bisection->rival.weight);
    if (ratio > hopeless && bisection->rival.count > 0) {
        bisection->history->method = CRL_BY_MULTILEVEL;
    } else if (crl_refine_by_moves(scratch, bisection->graph, best)) {
        int has_won = ratio <= 1 && best->count > 0;
        bisection->history->method = has_won ? CRL_BY_LANDMARKS : CRL_BY_BOTH;
    } else {
        return 0;
    }
    crl_separator_keep_better(bisection->graph->n, &bisection->rival, best);
    return 1;
}

/* Trusted landmarks are compared with the multilevel search again when moves improve on their
 * separator, or when separators stop shrinking, as they do if every landmark slices a rod the same
 * way. That is the right way only while the rod has more slices than a slice has vertices. */
static int crl_bisection_by_landmarks(crl_bisection *bisection) {
    const double polished = 0.97;
    const double shrunk = 0.8;
    const crl_bisection_history *history = bisection->history;
    crl_separator *best = bisection->best;
    if (!crl_landmarks_separator(bisection->worker, bisection->landmarks, bisection->graph, best)) {
        return 0;
    }
    double cost = crl_separator_cost(best->weight);
    if (cost < 2) {
        return 1; /* at most one vertex, and fair parts */
    }
    int is_plausible =
        cost < shrunk * history->grandparent_cost || cost * cost < bisection->graph->total_weight;
    if (history->method == CRL_BY_LANDMARKS && is_plausible) {
        if (!crl_refine_by_moves(bisection->worker->scratch, bisection->graph, best)) {
            return 0;
        }
        if (crl_separator_cost(best->weight) >= polished * cost) {
            return 1;
        }
    }
    return crl_bisection_by_both(bisection);
}

CRL_INTERNAL int crl_bisect(const crl_worker *worker, const crl_landmarks *landmarks,
                            const crl_subgraph *graph, crl_bisection_history *history,
                            crl_separator *separator) {
    crl_bisection bisection;
    bisection.worker = worker;
    bisection.landmarks = landmarks;
    bisection.graph = graph;
    bisection.history = history;
    bisection.is_whole = graph->n == landmarks->whole->n;
    bisection.best = separator;
    int succeeded = 0;
    if (bisection.is_whole) {
        succeeded = crl_bisection_by_both(&bisection);
    } else if (history->method == CRL_BY_MULTILEVEL) {
        succeeded = crl_bisection_by_multilevel(&bisection, worker, separator);
    } else {
        succeeded = crl_bisection_by_landmarks(&bisection);
    }
    if (separator->count > 0) {
        history->grandparent_cost = history->parent_cost;
        history->parent_cost = crl_separator_cost(separator->weight);
    }
    return succeeded;
}
