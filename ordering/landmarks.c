/* Separators from the distances to a few landmarks. */
#include "landmarks.h"

CRL_INTERNAL int crl_landmarks_choose(crl_scratch *scratch, const crl_subgraph *whole,
                                      crl_landmarks *landmarks) {
    uint64_t rank[CRL_MOST_LANDMARKS + 1];
    int32_t vertex[CRL_MOST_LANDMARKS + 1];
    int count = 0;
    for (int32_t v = 0; v < whole->n; v++) {
        uint64_t key = crl_key_as_landmark(v, whole->end[v] - whole->begin[v]);
        int at = count;
        for (; at > 0 && rank[at - 1] > key; at--) {
            rank[at] = rank[at - 1];
            vertex[at] = vertex[at - 1];
        }
        rank[at] = key;
        vertex[at] = v;
        count = CRL_MIN(count + 1, (int)CRL_MOST_LANDMARKS);
    }
    landmarks->whole = whole;
    landmarks->count = count;
    for (int landmark = 0; landmark < count; landmark++) {
        landmarks->vertex[landmark] = vertex[landmark];
        landmarks->distance[landmark] = CRL_PUSH(scratch, uint32_t, whole->n);
    }
    return !scratch->failed;
}

typedef struct crl_landmark_searches {
    const crl_landmarks *landmarks;
    int32_t *queue[CRL_MOST_LANDMARKS];
} crl_landmark_searches;

/* A breadth-first search. Distances start at 1, so that 0 can mean unseen. */
static void crl_landmark_search(void *context, int64_t landmark, int worker) {
    const crl_landmark_searches *searches = (const crl_landmark_searches *)context;
    const crl_subgraph *graph = searches->landmarks->whole;
    uint32_t *distance = searches->landmarks->distance[landmark];
    int32_t *queue = searches->queue[landmark];
    int32_t count = 1;
    int32_t unseen = 0;
    (void)worker;
    memset(distance, 0, (size_t)graph->n * sizeof *distance);
    queue[0] = searches->landmarks->vertex[landmark];
    distance[queue[0]] = 1;
    for (int32_t next = 0; count < graph->n; next++) {
        if (next == count) {
            while (distance[unseen]) {
                unseen++;
            }
            distance[unseen] = distance[queue[next - 1]] + 2;
            queue[count++] = unseen;
        }
        crl_subgraph_fetch_ahead(graph, queue + next, count - next);
        int32_t v = queue[next];
        uint32_t further = distance[v] + 1;
        for (int64_t p = graph->begin[v]; p < graph->end[v]; p++) {
            int32_t u = graph->adjacent[p];
            if (!distance[u]) {
                distance[u] = further;
                queue[count++] = u;
            }
        }
    }
}

CRL_INTERNAL int crl_landmarks_measure(const crl_worker *worker, const crl_landmarks *landmarks) {
    crl_scratch *scratch = worker->scratch;
    crl_scratch_mark mark = scratch->top;
    crl_landmark_searches searches;
    searches.landmarks = landmarks;
    for (int landmark = 0; landmark < landmarks->count; landmark++) {
        searches.queue[landmark] = CRL_PUSH(scratch, int32_t, landmarks->whole->n);
    }
    if (scratch->failed) {
        return 0;
    }
    crl_team_for(landmarks->count, crl_landmark_search, &searches);
    scratch->top = mark;
    return 1;
}

/* A level set is the vertices at one distance from a landmark. */
typedef struct crl_level_set {
    uint32_t radius;
    double cost; /* as a separator; negative for lack of memory */
} crl_level_set;

/* The best of the `count` level sets whose weights are given; its radius counts from the first. The
 * balance worsens away from the median, so only level sets lighter than all nearer ones can win. */
static crl_level_set crl_level_set_choose(const int32_t *level_weight, int64_t count,
                                          int32_t total) {
    int64_t median = 0;
    int32_t inside = 0;
    while (inside + level_weight[median] <= total / 2) {
        inside += level_weight[median++];
    }
    crl_level_set best = {0, DBL_MAX};
    for (int step = -1; step <= 1; step += 2) {
        int32_t behind = step > 0 ? inside : total - inside - level_weight[median];
        int32_t lightest = INT32_MAX;
        for (int64_t k = median; k >= 0 && k < count; behind += level_weight[k], k += step) {
            if (level_weight[k] >= lightest) {
                continue;
            }
            lightest = level_weight[k];
            int32_t weight[3] = {behind, total - behind - lightest, lightest};
            crl_level_set level = {(uint32_t)k, crl_separator_cost(weight)};
            best = level.cost < best.cost ? level : best;
        }
    }
    return best;
}

static crl_level_set crl_level_set_find(crl_scratch *scratch, const crl_subgraph *graph,
                                        const uint32_t *distance) {
    uint32_t least = UINT32_MAX;
    uint32_t most = 0;
    for (int32_t v = 0; v < graph->n; v++) {
        least = CRL_MIN(least, distance[graph->origin[v]]);
        most = CRL_MAX(most, distance[graph->origin[v]]);
    }
    crl_level_set best = {least, DBL_MAX};
    int64_t count = (int64_t)(most - least) + 1;
    if (count > 4 * (int64_t)graph->n) {
        return best; /* scattered components, too many levels to weigh in linear time */
    }
    crl_scratch_mark mark = scratch->top;
    int32_t *weight = CRL_PUSH(scratch, int32_t, count);
    if (!weight) {
        best.cost = -1;
        return best;
    }
    crl_fill(weight, count, 0);
    for (int32_t v = 0; v < graph->n; v++) {
        weight[distance[graph->origin[v]] - least] += graph->weight[v];
    }
    best = crl_level_set_choose(weight, count, graph->total_weight);
    best.radius += least;
    scratch->top = mark;
    return best;
}

typedef struct crl_level_set_search {
    crl_scratch *team;
    const crl_landmarks *landmarks;
    const crl_subgraph *graph;
    int chunks;
    crl_level_set best[CRL_MOST_LANDMARKS];
} crl_level_set_search;

static void crl_level_set_search_chunk(void *context, int64_t chunk, int worker) {
    crl_level_set_search *search = (crl_level_set_search *)context;
    for (int64_t k = chunk; k < search->landmarks->count; k += search->chunks) {
        search->best[k] = crl_level_set_find(&search->team[worker], search->graph,
                                             search->landmarks->distance[k]);
    }
}

CRL_INTERNAL int crl_landmarks_separator(const crl_worker *worker, const crl_landmarks *landmarks,
                                         const crl_subgraph *graph, crl_separator *separator) {
    crl_level_set_search search;
    search.team = worker->team;
    search.landmarks = landmarks;
    search.graph = graph;
    search.chunks = CRL_MIN(crl_chunk_count(worker, graph), landmarks->count);
    crl_team_for(search.chunks, crl_level_set_search_chunk, &search);
    int best = 0;
    for (int landmark = 1; landmark < landmarks->count; landmark++) {
        best = search.best[landmark].cost < search.best[best].cost ? landmark : best;
    }
    if (search.best[best].cost < 0) {
        return 0;
    }
    uint32_t radius = search.best[best].radius;
    for (int32_t v = 0; v < graph->n; v++) {
        uint32_t distance = landmarks->distance[best][graph->origin[v]];
        int side = distance < radius ? CRL_LEFT : CRL_RIGHT;
        separator->side[v] = (uint8_t)(distance == radius ? (int)CRL_SEPARATOR : side);
    }
    crl_separator_tally(graph, separator);
    return 1;
}
