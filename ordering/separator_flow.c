/* Refinement of a vertex separator by a minimum cut in a band around it (Ashcraft and Liu, 1998).
 *
 * The smallest separator in the band has as many vertices as there are disjoint paths across it
 * (Menger). Paths are a bipartite matching: each vertex has an exit and an entrance; an exit is
 * matched to the entrance that follows on its path, or to its own if it is on none. Paths start at
 * the left rim, which has only exits, and stop at the right rim, which has only entrances. The
 * matching is found by push-relabel (Kaya, Langguth, Manne and Ucar, 2013). It counts vertices, not
 * weights, so it is for graphs that have not been coarsened. */
#include "separator.h"

enum { CRL_FLOW_LAYERS = 4 }; /* on either side; more gain little, and the paths grow long */
enum { CRL_FLOW_FREE = -1, CRL_FLOW_ABSENT = -2, CRL_FLOW_UNREACHED = INT32_MAX - 1 };

typedef struct crl_band {
    int32_t n;
    int32_t *vertex; /* the graph's number for each of the band's vertices */
    int64_t *start;  /* lists of neighbours in the band, which include the vertex itself */
    int32_t *adjacent;
    /* mate[CRL_LEFT][v] is the entrance matched to v's exit, mate[CRL_RIGHT][v] the exit matched to
     * its entrance. They may be CRL_FLOW_FREE, or CRL_FLOW_ABSENT on the opposite rim. */
    int32_t *mate[2];
    /* See crl_band_measure. CRL_FLOW_FREE and CRL_FLOW_ABSENT count as reached. */
    int32_t *distance;
    int32_t *queue;
    int32_t *active; /* the free exits that may yet be matched */
} crl_band;

/* Lists the separator and the layers beside it. local[v] becomes v's place in the list, or -1. */
static void crl_band_collect(crl_band *band, const crl_subgraph *graph,
                             const crl_separator *separator, int32_t *local) {
    int32_t room[2] = {crl_band_room(separator->weight, CRL_LEFT),
                       crl_band_room(separator->weight, CRL_RIGHT)};
    crl_fill(local, graph->n, -1);
    for (band->n = 0; band->n < separator->count; band->n++) {
        band->vertex[band->n] = separator->members[band->n];
        local[separator->members[band->n]] = band->n;
    }
    int32_t next = 0;
    for (int layer = 0; layer < CRL_FLOW_LAYERS; layer++) {
        for (int32_t stop = band->n; next < stop; next++) {
            int32_t v = band->vertex[next];
            crl_subgraph_fetch_ahead(graph, band->vertex + next, band->n - next);
            for (int64_t p = graph->begin[v]; p < graph->end[v]; p++) {
                int32_t u = graph->adjacent[p];
                if (local[u] < 0 && graph->weight[u] <= room[separator->side[u]]) {
                    room[separator->side[u]] -= graph->weight[u];
                    local[u] = band->n;
                    band->vertex[band->n++] = u;
                }
            }
        }
    }
}

/* Copies the band's edges, and starts with no paths. */
static void crl_band_connect(crl_band *band, const crl_subgraph *graph, const uint8_t *side,
                             const int32_t *local) {
    int64_t at = 0;
    for (int32_t b = 0; b < band->n; b++) {
        int32_t v = band->vertex[b];
        int rims = 0; /* a bit for each side on which v has neighbours outside the band */
        crl_subgraph_fetch_ahead(graph, band->vertex + b, band->n - b);
        band->start[b] = at;
        band->adjacent[at++] = b;
        for (int64_t p = graph->begin[v]; p < graph->end[v]; p++) {
            int32_t u = graph->adjacent[p];
            int outside = local[u] < 0;
            band->adjacent[at] = local[u];
            at += !outside;
            rims |= outside << side[u];
        }
        for (int end = CRL_LEFT; end <= CRL_RIGHT; end++) {
            int32_t mate = rims & (1 << end) ? (int32_t)CRL_FLOW_FREE : b;
            band->mate[end][b] = rims & (1 << (1 - end)) ? (int32_t)CRL_FLOW_ABSENT : mate;
        }
    }
    band->start[band->n] = at;
}

/* For CRL_RIGHT: the length of the shortest alternating path from each entrance to a free one.
 * For CRL_LEFT: the same for exits. */
static void crl_band_measure(const crl_band *band, int end) {
    const int32_t *mate = band->mate[end];
    const int32_t *opposite = band->mate[1 - end];
    int32_t *distance = band->distance;
    int32_t count = 0;
    for (int32_t b = 0; b < band->n; b++) {
        distance[b] = mate[b] == CRL_FLOW_FREE ? 0 : (int32_t)CRL_FLOW_UNREACHED;
        band->queue[count] = b;
        count += mate[b] == CRL_FLOW_FREE;
    }
    for (int32_t next = 0; next < count; next++) {
        int32_t b = band->queue[next];
        int32_t further = distance[b] + 1;
        for (int64_t p = band->start[b]; p < band->start[b + 1]; p++) {
            int32_t other = opposite[band->adjacent[p]];
            if (distance[other] == CRL_FLOW_UNREACHED) {
                distance[other] = further;
                band->queue[count++] = other;
            }
        }
    }
}

/* Matches a free exit to its most promising entrance. Returns the exit that this frees, or -1. */
static int32_t crl_band_push(const crl_band *band, int32_t from) {
    int32_t entrance = -1;
    int32_t least = CRL_FLOW_UNREACHED;
    int32_t second = CRL_FLOW_UNREACHED;
    for (int64_t p = band->start[from]; p < band->start[from + 1]; p++) {
        int32_t other = band->adjacent[p];
        int32_t distance = band->distance[other];
        int32_t loser = CRL_MAX(least, distance);
        second = CRL_MIN(second, loser);
        entrance = distance < least ? other : entrance;
        least = CRL_MIN(least, distance);
    }
    if (entrance < 0) {
        return -1;
    }
    int32_t freed = band->mate[CRL_RIGHT][entrance];
    band->mate[CRL_RIGHT][entrance] = from;
    band->mate[CRL_LEFT][from] = entrance;
    band->distance[entrance] = second < band->n ? second + 1 : (int32_t)CRL_FLOW_UNREACHED;
    if (freed >= 0) {
        band->mate[CRL_LEFT][freed] = CRL_FLOW_FREE;
    }
    return freed;
}

static void crl_band_find_paths(const crl_band *band) {
    int32_t count = 0;
    for (int32_t b = 0; b < band->n; b++) {
        band->active[count] = b;
        count += band->mate[CRL_LEFT][b] == CRL_FLOW_FREE;
    }
    /* Pushes let the distances fall behind, so they are measured again now and then. */
    for (int64_t pushes = INT32_MAX; count > 0;) {
        if (pushes >= band->n / 4) {
            crl_band_measure(band, CRL_RIGHT);
            pushes = 0;
        }
        int32_t remaining = 0;
        for (int32_t k = 0; k < count; k++) {
            int32_t freed = crl_band_push(band, band->active[k]);
            band->active[remaining] = freed;
            remaining += freed >= 0;
        }
        pushes += count;
        count = remaining;
    }
}

/* The side of a vertex under the minimum cut nearest to `end`, once that end has been measured. */
static int crl_band_side(const crl_band *band, int end, int32_t b) {
    int32_t partner = band->mate[1 - end][b];
    if (band->distance[b] != CRL_FLOW_UNREACHED) {
        return end;
    }
    int is_reached = partner == CRL_FLOW_ABSENT ||
                     (partner >= 0 && band->distance[partner] != CRL_FLOW_UNREACHED);
    return is_reached ? (int)CRL_SEPARATOR : 1 - end;
}

/* Takes the minimum cut nearest to `end` if it costs less than the separator. */
static void crl_band_offer_cut(const crl_band *band, const crl_subgraph *graph, int end,
                               crl_separator *separator) {
    int32_t weight[3];
    memcpy(weight, separator->weight, sizeof weight);
    crl_band_measure(band, end);
    for (int32_t b = 0; b < band->n; b++) {
        int32_t v = band->vertex[b];
        weight[separator->side[v]] -= graph->weight[v];
        weight[crl_band_side(band, end, b)] += graph->weight[v];
    }
    if (crl_separator_cost(weight) >= crl_separator_cost(separator->weight)) {
        return;
    }
    memcpy(separator->weight, weight, sizeof weight);
    separator->count = 0;
    for (int32_t b = 0; b < band->n; b++) {
        int32_t v = band->vertex[b];
        separator->side[v] = (uint8_t)crl_band_side(band, end, b);
        if (separator->side[v] == CRL_SEPARATOR) {
            separator->members[separator->count++] = v;
        }
    }
}

CRL_INTERNAL int crl_refine_by_flow(crl_scratch *scratch, const crl_subgraph *graph,
                                    crl_separator *separator) {
    crl_scratch_mark mark = scratch->top;
    crl_band band;
    int32_t *local = CRL_PUSH(scratch, int32_t, graph->n);
    band.vertex = CRL_PUSH(scratch, int32_t, graph->n);
    if (scratch->failed) {
        return 0;
    }
    crl_band_collect(&band, graph, separator, local);
    int64_t edges = band.n;
    for (int32_t b = 0; b < band.n; b++) {
        edges += graph->end[band.vertex[b]] - graph->begin[band.vertex[b]];
    }
    band.start = CRL_PUSH(scratch, int64_t, (int64_t)band.n + 1);
    band.adjacent = CRL_PUSH(scratch, int32_t, edges);
    band.mate[CRL_LEFT] = CRL_PUSH(scratch, int32_t, band.n);
    band.mate[CRL_RIGHT] = CRL_PUSH(scratch, int32_t, band.n);
    band.distance = CRL_PUSH(scratch, int32_t, (int64_t)band.n + 2);
    band.queue = CRL_PUSH(scratch, int32_t, band.n);
    band.active = CRL_PUSH(scratch, int32_t, band.n);
    if (scratch->failed) {
        return 0;
    }
    band.distance += 2;
    band.distance[CRL_FLOW_FREE] = 0;
    band.distance[CRL_FLOW_ABSENT] = 0;
    crl_band_connect(&band, graph, separator->side, local);
    crl_band_find_paths(&band);
    crl_band_offer_cut(&band, graph, CRL_LEFT, separator);
    crl_band_offer_cut(&band, graph, CRL_RIGHT, separator);
    scratch->top = mark;
    return 1;
}
