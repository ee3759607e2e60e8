/* Nested dissection (George, 1973): order a separator last, and the two parts before it in the
 * same way. Parts are independent jobs for a team of threads, whose idle members help with the
 * loops of the large ones. Each random choice is seeded by the piece that it is made for, so the
 * schedule does not matter. */
#include "dissection.h"

#include "bisection.h"
#include "reduction.h"

enum {
    CRL_DISSECTION_LEAF_SIZE = 100, /* minimum degree may order a leaf as one chain of pivots */
    CRL_DISSECTION_JOB_SIZE = 300   /* smaller pieces stay with the worker that made them */
};

/* A piece owns a range of vertices and a range of edges in both of the dissection's stores. It
 * lies in one store and writes its parts to the other, so pieces need no memory of their own. */
typedef struct crl_piece {
    crl_subgraph graph;
    int32_t first;      /* of its vertices, in the stores and in the order */
    int64_t first_edge; /* in the stores */
    int store;
    crl_bisection_history history;
} crl_piece;

typedef struct crl_dissection {
    const crl_graph *input;
    int32_t *input_order;
    crl_progress *progress;
    crl_job aside;
    void *aside_context;
    crl_worker lead_worker;
    crl_reduction reduction;
    crl_landmarks landmarks;
    crl_subgraph store[2];
    crl_piece *waiting; /* jobs, by first / CRL_DISSECTION_JOB_SIZE, which is unique */
    int32_t *order;     /* of the reduced graph */
} crl_dissection;

/* Makes the parts that a separator leaves of a piece, and orders the separator behind them. */
static int crl_dissection_divide(const crl_dissection *dissection, const crl_worker *worker,
                                 const crl_piece *piece, const crl_separator *separator,
                                 crl_piece part[2]) {
    const crl_subgraph *graph = &piece->graph;
    int store = 1 - piece->store;
    crl_subgraph room =
        crl_subgraph_skip(&dissection->store[store], piece->first, piece->first_edge);
    crl_subgraph halves[2];
    if (!crl_subgraph_split(worker, graph, separator->side, &room, halves)) {
        return 0;
    }
    for (int side = CRL_LEFT; side <= CRL_RIGHT; side++) {
        part[side] = *piece;
        part[side].graph = halves[side];
        part[side].store = store;
    }
    part[CRL_RIGHT].first += halves[CRL_LEFT].n;
    part[CRL_RIGHT].first_edge += halves[CRL_LEFT].edges;
    int32_t *order = dissection->order + piece->first + graph->n - separator->count;
    for (int32_t v = 0; v < graph->n; v++) {
        if (separator->side[v] == CRL_SEPARATOR) {
            *order++ = graph->origin[v];
        }
    }
    return 1;
}

/* Cuts a piece in two, or else orders it as a leaf. Returns how many parts that leaves to do. A
 * failure leaves none, and is on record in some worker's scratch. */
static int crl_dissection_step(const crl_dissection *dissection, const crl_worker *worker,
                               crl_piece *piece, crl_piece part[2]) {
    const crl_subgraph *graph = &piece->graph;
    int index = (int)(worker->scratch - worker->team);
    if (crl_advance_stage(dissection->progress, graph->total_weight, index) != CARACAL_OK) {
        return 0;
    }
    if (graph->n > CRL_DISSECTION_LEAF_SIZE) {
        crl_separator separator;
        if (!crl_separator_push(worker->scratch, graph->n, &separator) ||
            !crl_bisect(worker, &dissection->landmarks, graph, &piece->history, &separator)) {
            return 0;
        }
        const int32_t *weight = separator.weight;
        if (crl_parts_are_fair(weight[CRL_LEFT], weight[CRL_RIGHT], graph->total_weight)) {
            return crl_dissection_divide(dissection, worker, piece, &separator, part) ? 2 : 0;
        }
    }
    crl_order_leaf(worker->scratch, &dissection->reduction.core, graph,
                   dissection->order + piece->first);
    return 0;
}

static void crl_dissection_job(void *context, int64_t index, int worker);

/* Goes on with the larger part and recurses on the smaller, so at most log2(n) deep. */
static void crl_dissect(crl_dissection *dissection, const crl_worker *worker, crl_piece piece) {
    for (;;) {
        crl_scratch_mark mark = worker->scratch->top;
        crl_piece part[2];
        int parts = crl_dissection_step(dissection, worker, &piece, part);
        worker->scratch->top = mark;
        if (parts == 0) {
            return;
        }
        int smaller = part[CRL_RIGHT].graph.n < part[CRL_LEFT].graph.n;
        if (part[smaller].graph.n >= CRL_DISSECTION_JOB_SIZE) {
            int32_t index = part[smaller].first / CRL_DISSECTION_JOB_SIZE;
            dissection->waiting[index] = part[smaller];
            crl_team_spawn(crl_dissection_job, dissection, index);
        } else {
            crl_dissect(dissection, worker, part[smaller]);
        }
        piece = part[1 - smaller];
    }
}

static void crl_dissection_job(void *context, int64_t index, int worker) {
    crl_dissection *dissection = (crl_dissection *)context;
    crl_worker self = crl_worker_at(&dissection->lead_worker, worker);
    crl_dissect(dissection, &self, dissection->waiting[index]);
}

/* The team's first job. What it leaves on its scratch lasts to the end. */
static void crl_dissection_start(void *context, int64_t index, int worker) {
    crl_dissection *dissection = (crl_dissection *)context;
    crl_worker self = crl_worker_at(&dissection->lead_worker, worker);
    const crl_subgraph *core = &dissection->reduction.core;
    (void)index;
    if (dissection->aside) {
        crl_team_spawn(dissection->aside, dissection->aside_context, 0);
    }
    if (!crl_reduce(&self, dissection->input, &dissection->reduction, dissection->input_order) ||
        core->n == 0) {
        return;
    }
    dissection->order = CRL_PUSH(self.scratch, int32_t, core->n);
    dissection->waiting = CRL_PUSH(self.scratch, crl_piece, core->n / CRL_DISSECTION_JOB_SIZE);
    if (crl_subgraph_push(self.scratch, core->n, core->edges, &dissection->store[0]) &&
        crl_subgraph_push(self.scratch, core->n, core->edges, &dissection->store[1]) &&
        crl_landmarks_choose(self.scratch, core, &dissection->landmarks)) {
        crl_piece whole = {*core, 0, 0, 0, crl_first_history()};
        crl_dissect(dissection, &self, whole);
    }
}

CRL_INTERNAL caracal_status crl_nested_dissection(const crl_memory *mem, const crl_graph *graph,
                                                  int threads, int32_t *order,
                                                  crl_progress *progress, crl_job aside,
                                                  void *context) {
    if (graph->n == 0) {
        return CARACAL_OK;
    }
    /* Each level of the recursion goes over all vertices. */
    double levels = 2 + log2(1 + graph->n / (double)CRL_DISSECTION_LEAF_SIZE);
    CRL_TRY(crl_begin_stage(progress, "ordering", (int64_t)(levels * graph->n)));
    crl_dissection dissection;
    memset(&dissection, 0, sizeof dissection);
    dissection.input = graph;
    dissection.input_order = order;
    dissection.progress = progress;
    dissection.aside = aside;
    dissection.aside_context = context;
    dissection.lead_worker.threads = CRL_MAX(threads, 1);
    dissection.lead_worker.team = CRL_NEW_ZEROED(mem, crl_scratch, dissection.lead_worker.threads);
    crl_scratch *team = dissection.lead_worker.team;
    if (!team) {
        return CARACAL_OUT_OF_MEMORY;
    }
    for (int worker = 0; worker < dissection.lead_worker.threads; worker++) {
        team[worker].mem = mem;
    }
    crl_with_team(dissection.lead_worker.threads, crl_dissection_start, &dissection);
    caracal_status status = crl_advance_stage(progress, 0, 0);
    for (int worker = 0; worker < dissection.lead_worker.threads; worker++) {
        status = team[worker].failed ? CARACAL_OUT_OF_MEMORY : status;
    }
    if (status == CARACAL_OK) {
        crl_reduction_expand(&dissection.reduction, dissection.order, order);
    }
    for (int worker = 0; worker < dissection.lead_worker.threads; worker++) {
        crl_scratch_free(&team[worker]);
    }
    crl_free(mem, team);
    return status;
}
