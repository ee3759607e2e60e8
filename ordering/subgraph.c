/* Copies out the parts that a separator leaves of a graph. */
#include "subgraph.h"

CRL_INTERNAL int crl_subgraph_push(crl_scratch *scratch, int32_t n, int64_t edges,
                                   crl_subgraph *graph) {
    graph->n = n;
    graph->total_weight = 0;
    graph->edges = edges;
    graph->begin = CRL_PUSH(scratch, int64_t, n);
    graph->end = CRL_PUSH(scratch, int64_t, n);
    graph->adjacent = CRL_PUSH(scratch, int32_t, edges);
    graph->weight = CRL_PUSH(scratch, int32_t, n);
    graph->strength = NULL;
    graph->origin = CRL_PUSH(scratch, int32_t, n);
    return !scratch->failed;
}

CRL_INTERNAL crl_subgraph crl_subgraph_skip(const crl_subgraph *room, int32_t vertices,
                                            int64_t edges) {
    crl_subgraph rest = *room;
    rest.begin += vertices;
    rest.end += vertices;
    rest.adjacent += edges;
    rest.weight += vertices;
    rest.origin += vertices;
    return rest;
}

/* What a chunk holds of each side; later, what the chunks before it hold. */
typedef struct crl_split_share {
    int32_t vertices[3];
    int32_t weight[3];
    int64_t edges[3];
} crl_split_share;

typedef struct crl_split {
    const crl_subgraph *graph;
    const uint8_t *side;
    crl_subgraph *part;
    int32_t *renamed; /* each vertex's number in its part, or -1 */
    int chunks;
    crl_split_share share[CRL_MOST_CHUNKS];
} crl_split;

static void crl_split_count(void *context, int64_t chunk, int worker) {
    crl_split *split = (crl_split *)context;
    const crl_subgraph *graph = split->graph;
    crl_split_share share = {{0}, {0}, {0}};
    int32_t stop = crl_chunk_start(graph->n, split->chunks, chunk + 1);
    (void)worker;
    for (int32_t v = crl_chunk_start(graph->n, split->chunks, chunk); v < stop; v++) {
        int side = split->side[v];
        share.vertices[side]++;
        share.weight[side] += graph->weight[v];
        share.edges[side] += graph->end[v] - graph->begin[v];
    }
    split->share[chunk] = share;
}

static void crl_split_rename(void *context, int64_t chunk, int worker) {
    crl_split *split = (crl_split *)context;
    crl_split_share next = split->share[chunk];
    int32_t stop = crl_chunk_start(split->graph->n, split->chunks, chunk + 1);
    (void)worker;
    for (int32_t v = crl_chunk_start(split->graph->n, split->chunks, chunk); v < stop; v++) {
        int side = split->side[v];
        split->renamed[v] = side == CRL_SEPARATOR ? -1 : next.vertices[side]++;
    }
}

static void crl_split_copy(void *context, int64_t chunk, int worker) {
    const crl_split *split = (const crl_split *)context;
    const crl_subgraph *graph = split->graph;
    const int32_t *renamed = split->renamed;
    crl_split_share next = split->share[chunk];
    int32_t stop = crl_chunk_start(graph->n, split->chunks, chunk + 1);
    (void)worker;
    for (int32_t v = crl_chunk_start(graph->n, split->chunks, chunk); v < stop; v++) {
        int side = split->side[v];
        if (side == CRL_SEPARATOR) {
            continue;
        }
        const crl_subgraph *part = &split->part[side];
        int32_t copy = renamed[v];
        int64_t at = next.edges[side];
        part->weight[copy] = graph->weight[v];
        part->origin[copy] = graph->origin[v];
        part->begin[copy] = at;
        for (int64_t p = graph->begin[v]; p < graph->end[v]; p++) {
            int32_t neighbour = renamed[graph->adjacent[p]];
            part->adjacent[at] = neighbour;
            at += neighbour >= 0;
        }
        part->end[copy] = at;
        next.edges[side] = at;
    }
}

/* Turns the chunks' counts into offsets, and lays the parts out in `room`. */
static void crl_split_place(crl_split *split, const crl_subgraph *room) {
    crl_split_share total = {{0}, {0}, {0}};
    for (int chunk = 0; chunk < split->chunks; chunk++) {
        crl_split_share share = split->share[chunk];
        split->share[chunk] = total;
        for (int side = CRL_LEFT; side <= CRL_RIGHT; side++) {
            total.vertices[side] += share.vertices[side];
            total.weight[side] += share.weight[side];
            total.edges[side] += share.edges[side];
        }
    }
    split->part[CRL_LEFT] = *room;
    split->part[CRL_RIGHT] =
        crl_subgraph_skip(room, total.vertices[CRL_LEFT], total.edges[CRL_LEFT]);
    for (int side = CRL_LEFT; side <= CRL_RIGHT; side++) {
        split->part[side].n = total.vertices[side];
        split->part[side].total_weight = total.weight[side];
        split->part[side].edges = total.edges[side];
    }
}

CRL_INTERNAL int crl_subgraph_split(const crl_worker *worker, const crl_subgraph *graph,
                                    const uint8_t *side, const crl_subgraph *room,
                                    crl_subgraph part[2]) {
    crl_scratch_mark mark = worker->scratch->top;
    crl_split split;
    split.graph = graph;
    split.side = side;
    split.part = part;
    split.chunks = crl_chunk_count(worker, graph);
    split.renamed = CRL_PUSH(worker->scratch, int32_t, graph->n);
    if (!split.renamed) {
        return 0;
    }
    crl_team_for(split.chunks, crl_split_count, &split);
    crl_split_place(&split, room);
    crl_team_for(split.chunks, crl_split_rename, &split);
    crl_team_for(split.chunks, crl_split_copy, &split);
    worker->scratch->top = mark;
    return 1;
}

enum { CRL_GATHER_UNSEEN = -1, CRL_GATHER_LEFT_OUT = -2 };

/* Copies the list of queue[copy], and queues its unseen neighbours. */
static void crl_gather_vertex(const crl_subgraph *graph, int32_t *renamed, int32_t *queue,
                              int32_t copy, crl_subgraph *part) {
    int32_t v = queue[copy];
    int64_t at = copy > 0 ? part->end[copy - 1] : 0;
    part->begin[copy] = at;
    for (int64_t p = graph->begin[v]; p < graph->end[v]; p++) {
        int32_t u = graph->adjacent[p];
        if (renamed[u] == CRL_GATHER_UNSEEN) {
            renamed[u] = part->n;
            queue[part->n++] = u;
        }
        part->adjacent[at] = renamed[u];
        at += renamed[u] >= 0;
    }
    part->end[copy] = at;
}

CRL_INTERNAL int crl_subgraph_gather(crl_scratch *scratch, const crl_subgraph *graph,
                                     const uint8_t *side, crl_subgraph *part) {
    crl_scratch_mark mark = scratch->top;
    int32_t *renamed = CRL_PUSH(scratch, int32_t, graph->n);
    int32_t *queue = part->origin;
    if (!renamed) {
        return 0;
    }
    for (int32_t v = 0; v < graph->n; v++) {
        renamed[v] = side[v] == CRL_LEFT ? CRL_GATHER_UNSEEN : CRL_GATHER_LEFT_OUT;
    }
    part->n = 0;
    for (int32_t root = 0, next = 0; root < graph->n; root++) {
        if (renamed[root] == CRL_GATHER_UNSEEN) {
            renamed[root] = part->n;
            queue[part->n++] = root;
        }
        for (; next < part->n; next++) {
            crl_subgraph_fetch_ahead(graph, queue + next, part->n - next);
            crl_gather_vertex(graph, renamed, queue, next, part);
        }
    }
    part->total_weight = 0;
    for (int32_t copy = 0; copy < part->n; copy++) {
        part->weight[copy] = graph->weight[queue[copy]];
        part->origin[copy] = graph->origin[queue[copy]];
        part->total_weight += part->weight[copy];
    }
    scratch->top = mark;
    return 1;
}
