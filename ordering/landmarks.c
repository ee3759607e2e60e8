/* Separators from the distances to a few landmarks. */
#include "landmarks.h"

typedef struct crl_survey {
    const crl_subgraph *graph;
    crl_landmarks *landmarks;
    int32_t vertex[CRL_MOST_LANDMARKS];
    int32_t *queue[CRL_MOST_LANDMARKS];
} crl_survey;

/* The vertices of least degree, which in a mesh are its corners. Ties are broken at random. */
static void crl_survey_choose(crl_survey *survey) {
    const crl_subgraph *graph = survey->graph;
    uint64_t rank[CRL_MOST_LANDMARKS + 1];
    int32_t vertex[CRL_MOST_LANDMARKS + 1];
    int count = 0;
    for (int32_t v = 0; v < graph->n; v++) {
        uint64_t degree = (uint64_t)(graph->end[v] - graph->begin[v]);
        uint64_t key = degree << 32 | (uint32_t)v * 2654435761U;
        int at = count;
        for (; at > 0 && rank[at - 1] > key; at--) {
            rank[at] = rank[at - 1];
            vertex[at] = vertex[at - 1];
        }
        rank[at] = key;
        vertex[at] = v;
        count = CRL_MIN(count + 1, CRL_MOST_LANDMARKS);
    }
    survey->landmarks->count = count;
    memcpy(survey->vertex, vertex, (size_t)count * sizeof *vertex);
}

static void crl_survey_measure(void *context, int64_t landmark, int worker) {
    const crl_survey *survey = (const crl_survey *)context;
    const crl_subgraph *graph = survey->graph;
    uint32_t *distance = survey->landmarks->distance[landmark];
    int32_t *queue = survey->queue[landmark];
    int32_t count = 1;
    int32_t unseen = 0;
    (void)worker;
    memset(distance, 0, (size_t)graph->n * sizeof *distance);
    queue[0] = survey->vertex[landmark];
    distance[queue[0]] = 1;
    for (int32_t next = 0; count < graph->n; next++) {
        if (next == count) {
            while (distance[unseen]) {
                unseen++;
            }
            distance[unseen] = distance[queue[next - 1]] + 2;
            queue[count++] = unseen;
        }
        int32_t v = queue[next];
        for (int64_t p = graph->begin[v]; p < graph->end[v]; p++) {
            int32_t u = graph->adjacent[p];
            if (!distance[u]) {
                distance[u] = distance[v] + 1;
                queue[count++] = u;
            }
        }
    }
}

CRL_INTERNAL int crl_landmarks_survey(const crl_worker *worker, const crl_subgraph *graph,
                                      crl_landmarks *landmarks) {
    crl_scratch *scratch = worker->scratch;
    crl_survey survey;
    survey.graph = graph;
    survey.landmarks = landmarks;
    crl_survey_choose(&survey);
    for (int landmark = 0; landmark < landmarks->count; landmark++) {
        landmarks->distance[landmark] = CRL_PUSH(scratch, uint32_t, graph->n);
    }
    crl_scratch_mark mark = scratch->top;
    for (int landmark = 0; landmark < landmarks->count; landmark++) {
        survey.queue[landmark] = CRL_PUSH(scratch, int32_t, graph->n);
    }
    if (scratch->failed) {
        return 0;
    }
    crl_team_for(landmarks->count, crl_survey_measure, &survey);
    scratch->top = mark;
    return 1;
}

typedef struct crl_shells {
    const crl_worker *worker;
    const crl_landmarks *landmarks;
    const crl_subgraph *graph;
    uint32_t radius[CRL_MOST_LANDMARKS]; /* each landmark's best distance */
    double cost[CRL_MOST_LANDMARKS];
    int succeeded[CRL_MOST_LANDMARKS];
} crl_shells;

static void crl_shells_weigh(void *context, int64_t landmark, int worker) {
    crl_shells *shells = (crl_shells *)context;
    const crl_subgraph *graph = shells->graph;
    const uint32_t *distance = shells->landmarks->distance[landmark];
    crl_scratch *scratch = &shells->worker->team[worker];
    crl_scratch_mark mark = scratch->top;
    uint32_t least = UINT32_MAX;
    uint32_t most = 0;
    for (int32_t v = 0; v < graph->n; v++) {
        least = CRL_MIN(least, distance[graph->origin[v]]);
        most = CRL_MAX(most, distance[graph->origin[v]]);
    }
    shells->radius[landmark] = least;
    shells->cost[landmark] = DBL_MAX;
    shells->succeeded[landmark] = 1;
    int64_t span = (int64_t)(most - least) + 1;
    if (span > 4 * (int64_t)graph->n) {
        return; /* scattered components; weighing them would not take linear time */
    }
    int32_t *shell = CRL_PUSH(scratch, int32_t, span);
    if (!shell) {
        shells->succeeded[landmark] = 0;
        return;
    }
    crl_fill(shell, span, 0);
    for (int32_t v = 0; v < graph->n; v++) {
        shell[distance[graph->origin[v]] - least] += graph->weight[v];
    }
    int32_t weight[3] = {0, graph->total_weight, 0};
    for (int64_t k = 0; k < span; k++) {
        weight[CRL_LEFT] += weight[CRL_SEPARATOR];
        weight[CRL_SEPARATOR] = shell[k];
        weight[CRL_RIGHT] -= shell[k];
        double cost = crl_separator_cost(weight);
        if (cost < shells->cost[landmark]) {
            shells->cost[landmark] = cost;
            shells->radius[landmark] = least + (uint32_t)k;
        }
    }
    scratch->top = mark;
}

CRL_INTERNAL int crl_landmarks_separator(const crl_worker *worker, const crl_landmarks *landmarks,
                                         const crl_subgraph *graph, crl_separator *separator) {
    crl_shells shells;
    shells.worker = worker;
    shells.landmarks = landmarks;
    shells.graph = graph;
    if (crl_chunk_count(worker, graph) > 1) {
        crl_team_for(landmarks->count, crl_shells_weigh, &shells);
    } else {
        for (int landmark = 0; landmark < landmarks->count; landmark++) {
            crl_shells_weigh(&shells, landmark, (int)(worker->scratch - worker->team));
        }
    }
    int best = 0;
    for (int landmark = 0; landmark < landmarks->count; landmark++) {
        if (!shells.succeeded[landmark]) {
            return 0;
        }
        best = shells.cost[landmark] < shells.cost[best] ? landmark : best;
    }
    for (int32_t v = 0; v < graph->n; v++) {
        uint32_t distance = landmarks->distance[best][graph->origin[v]];
        int side = distance < shells.radius[best] ? CRL_LEFT : CRL_RIGHT;
        separator->side[v] = (uint8_t)(distance == shells.radius[best] ? (int)CRL_SEPARATOR : side);
    }
    crl_separator_tally(graph, separator);
    return !1 || crl_refine_by_moves(worker->scratch, graph, separator);
}
