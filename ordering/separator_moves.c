/* Refinement of a vertex separator by single moves (Ashcraft and Liu, 1994, after Fiduccia and
 * Mattheyses, 1982). A member that moves to one side pulls its neighbours on the other side into
 * the separator. A pass moves members to one side only, best first and uphill too, and then goes
 * back to the best separator that it saw. */
#include "separator.h"

enum {
    CRL_MOVES_BUCKETS = 64,
    CRL_MOVES_NO_GAIN = 48, /* the bucket of a move that changes nothing */
    CRL_MOVES_MOST_PASSES = 20,
    CRL_MOVES_MOST_PATIENCE = 500
};

/* A member in the queue: a ring for each bucket of gains, whose head is entry n + bucket. */
typedef struct crl_move {
    int32_t next;
    int32_t previous;
    int32_t gain; /* its weight, less that of the vertices it would pull in */
} crl_move;

typedef struct crl_moves {
    const crl_subgraph *graph;
    crl_separator *separator;
    int from; /* the side that shrinks in this pass */
    crl_move *queue;
    int shift;        /* gains that agree but for this many low bits share a bucket */
    int top;          /* no bucket above is in use */
    int32_t *history; /* v for a member that left, ~v for a vertex pulled in */
    int64_t steps;
} crl_moves;

/* The newest goes first among equals, which makes the moves follow a step in the separator. */
static inline void crl_moves_enqueue(crl_moves *moves, int32_t v) {
    crl_move *queue = moves->queue;
    int64_t raised = queue[v].gain + ((int64_t)CRL_MOVES_NO_GAIN << moves->shift);
    int64_t rank = CRL_MAX(raised, 0) >> moves->shift;
    int bucket = (int)CRL_MIN(rank, CRL_MOVES_BUCKETS - 1);
    int32_t head = moves->graph->n + bucket;
    queue[v].next = queue[head].next;
    queue[v].previous = head;
    queue[queue[head].next].previous = v;
    queue[head].next = v;
    moves->top = CRL_MAX(moves->top, bucket);
}

static inline void crl_moves_dequeue(crl_move *queue, int32_t v) {
    queue[queue[v].previous].next = queue[v].next;
    queue[queue[v].next].previous = queue[v].previous;
}

/* Takes the best member off the queue; -1 when there is none. */
static int32_t crl_moves_take_best(crl_moves *moves) {
    for (; moves->top >= 0; moves->top--) {
        int32_t head = moves->graph->n + moves->top;
        int32_t v = moves->queue[head].next;
        if (v != head) {
            crl_moves_dequeue(moves->queue, v);
            return v;
        }
    }
    return -1;
}

static void crl_moves_start_pass(crl_moves *moves) {
    const crl_subgraph *graph = moves->graph;
    const crl_separator *separator = moves->separator;
    int from = moves->from;
    for (int32_t head = graph->n; head < graph->n + CRL_MOVES_BUCKETS; head++) {
        moves->queue[head].next = head;
        moves->queue[head].previous = head;
    }
    moves->top = -1;
    moves->steps = 0;
    for (int32_t k = 0; k < separator->count; k++) {
        int32_t v = separator->members[k];
        int32_t gain = graph->weight[v];
        crl_subgraph_fetch_ahead(graph, separator->members + k, separator->count - k);
        for (int64_t p = graph->begin[v]; p < graph->end[v]; p++) {
            int32_t u = graph->adjacent[p];
            gain -= graph->weight[u] * (separator->side[u] == from);
        }
        moves->queue[v].gain = gain;
        crl_moves_enqueue(moves, v);
    }
}

static void crl_moves_pull_in(crl_moves *moves, int32_t v) {
    const crl_subgraph *graph = moves->graph;
    uint8_t *side = moves->separator->side;
    int from = moves->from;
    int32_t weight = graph->weight[v];
    int32_t gain = weight;
    int64_t end = graph->end[v];
    for (int64_t p = graph->begin[v]; p < end; p++) {
        int32_t u = graph->adjacent[p];
        gain -= graph->weight[u] * (side[u] == from);
        if (side[u] == CRL_SEPARATOR) {
            crl_moves_dequeue(moves->queue, u);
            moves->queue[u].gain += weight;
            crl_moves_enqueue(moves, u);
        }
    }
    side[v] = CRL_SEPARATOR;
    moves->separator->weight[from] -= weight;
    moves->separator->weight[CRL_SEPARATOR] += weight;
    moves->history[moves->steps++] = ~v;
    moves->queue[v].gain = gain;
    crl_moves_enqueue(moves, v);
}

static void crl_moves_move_out(crl_moves *moves, int32_t v) {
    const crl_subgraph *graph = moves->graph;
    crl_separator *separator = moves->separator;
    int to = 1 - moves->from;
    separator->side[v] = (uint8_t)to;
    separator->weight[to] += graph->weight[v];
    separator->weight[CRL_SEPARATOR] -= graph->weight[v];
    moves->history[moves->steps++] = v;
    if (moves->queue[v].gain == graph->weight[v]) {
        return; /* it pulls nothing in */
    }
    for (int64_t p = graph->begin[v]; p < graph->end[v]; p++) {
        if (separator->side[graph->adjacent[p]] == moves->from) {
            crl_moves_pull_in(moves, graph->adjacent[p]);
        }
    }
}

/* Undoes all but the first `kept` steps, and brings the list of members up to date. */
static void crl_moves_end_pass(crl_moves *moves, int64_t kept) {
    crl_separator *separator = moves->separator;
    for (int64_t step = moves->steps - 1; step >= kept; step--) {
        int32_t v = moves->history[step];
        separator->side[v < 0 ? ~v : v] = (uint8_t)(v < 0 ? moves->from : (int)CRL_SEPARATOR);
    }
    int32_t count = 0;
    for (int32_t k = 0; k < separator->count; k++) {
        int32_t v = separator->members[k];
        separator->members[count] = v;
        count += separator->side[v] == CRL_SEPARATOR;
    }
    for (int64_t step = 0; step < kept; step++) {
        int32_t v = ~moves->history[step];
        if (v >= 0 && separator->side[v] == CRL_SEPARATOR) {
            separator->members[count++] = v;
        }
    }
    separator->count = count;
}

/* Gives up after many moves without a new best, or when far above it. */
static void crl_moves_pass(crl_moves *moves) {
    const double far_above = 1.3;
    crl_separator *separator = moves->separator;
    crl_separator best = *separator;
    double best_cost = crl_separator_cost(best.weight);
    int64_t best_steps = 0;
    int64_t patience = CRL_MIN(8 + 2 * (int64_t)separator->count, (int64_t)CRL_MOVES_MOST_PATIENCE);
    crl_moves_start_pass(moves);
    for (int32_t futile = 0; futile < patience; futile++) {
        int32_t v = crl_moves_take_best(moves);
        if (v < 0) {
            break;
        }
        crl_moves_move_out(moves, v);
        double cost = crl_separator_cost(separator->weight);
        if (cost < best_cost) {
            best = *separator;
            best_cost = cost;
            best_steps = moves->steps;
            futile = -1;
        } else if (cost > far_above * best_cost) {
            break;
        }
    }
    *separator = best;
    crl_moves_end_pass(moves, best_steps);
}

/* Passes from the heavier side and the lighter in turn, until two in a row gain next to nothing. */
static void crl_moves_alternate(crl_moves *moves) {
    const double worthwhile = 0.995;
    const int32_t *weight = moves->separator->weight;
    int futile = 0;
    moves->from = weight[CRL_RIGHT] > weight[CRL_LEFT] ? CRL_RIGHT : CRL_LEFT;
    for (int pass = 0; pass < CRL_MOVES_MOST_PASSES && futile < 2; pass++) {
        double before = crl_separator_cost(weight);
        crl_moves_pass(moves);
        futile = crl_separator_cost(weight) < worthwhile * before ? 0 : futile + 1;
        moves->from = 1 - moves->from;
    }
}

CRL_INTERNAL int crl_refine_by_moves(crl_scratch *scratch, const crl_subgraph *graph,
                                     crl_separator *separator) {
    crl_scratch_mark mark = scratch->top;
    crl_moves moves;
    moves.graph = graph;
    moves.separator = separator;
    moves.queue = CRL_PUSH(scratch, crl_move, (int64_t)graph->n + CRL_MOVES_BUCKETS);
    moves.history = CRL_PUSH(scratch, int32_t, 2 * (int64_t)graph->n);
    if (scratch->failed) {
        return 0;
    }
    moves.shift = 0;
    while ((graph->total_weight / graph->n) >> moves.shift >= 8) {
        moves.shift++;
    }
    crl_moves_alternate(&moves);
    scratch->top = mark;
    return 1;
}
