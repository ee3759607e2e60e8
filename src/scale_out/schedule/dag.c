/* A step of a DAG waits for all that it conflicts with. The access history has, for every byte of
 * the buffers, the step that wrote it last and those that have read it since.
 *
 * Its extents are kept in splay trees (Sleator and Tarjan, 1985), because a step's accesses tend to
 * lie near each other and near those of the step before. */
#include "timeline.h"

/* Bytes with one history. A buffer's extents cover it, and form a search tree. */
typedef struct crl_extent {
    int64_t first;
    int64_t end;
    int32_t child[2];
    int32_t writer;  /* these two are -1 for none */
    int32_t reading; /* the latest */
} crl_extent;

/* An item in a list of readers. Extents share the tails of their lists. */
typedef struct crl_reading {
    int32_t step;
    int32_t earlier;
} crl_reading;

struct crl_dag {
    crl_pool pool;
    crl_schedule graph;
    int32_t *root; /* for each buffer */
    crl_extent *extent;
    int32_t extents;
    int32_t spare; /* unused extents, linked by child[0] */
    crl_reading *reading;
    int32_t readings;
};

static int crl_dag_is_usable(const crl_dag *dag) {
    return dag && !dag->pool.failed;
}

/* Until the DAG is finished, is_awaited holds the last step that waits for this one, so that no
 * wait is listed twice. */
CRL_INTERNAL void crl_dag_follows(crl_dag *dag, int32_t earlier_step) {
    if (!crl_dag_is_usable(dag)) {
        return;
    }
    crl_schedule *graph = &dag->graph;
    int32_t last = (int32_t)graph->steps - 1;
    if (earlier_step < 0 || earlier_step >= last || graph->step[earlier_step].is_awaited == last) {
        return;
    }
    CRL_APPEND(&dag->pool, graph->wait, graph->waits, earlier_step);
    graph->step[last].waits++;
    graph->step[earlier_step].is_awaited = last;
}

static int crl_extent_holds(const crl_extent *extent, int64_t offset) {
    return extent->first <= offset && offset < extent->end;
}

/* Returns the tree's new root: the extent that holds `offset`, which must be in the tree. */
static int32_t crl_splay(crl_extent *extent, int32_t root, int64_t offset) {
    int32_t passed[2]; /* the trees of the extents before the offset, and after it */
    int32_t *hook[2] = {&passed[0], &passed[1]};
    while (!crl_extent_holds(&extent[root], offset)) {
        int side = offset >= extent[root].end;
        int32_t child = extent[root].child[side];
        if (side ? offset >= extent[child].end : offset < extent[child].first) {
            extent[root].child[side] = extent[child].child[!side];
            extent[child].child[!side] = root;
            root = child;
        }
        *hook[!side] = root;
        hook[!side] = &extent[root].child[side];
        root = extent[root].child[side];
    }
    for (int side = 0; side < 2; side++) {
        *hook[side] = extent[root].child[side];
        extent[root].child[side] = passed[side];
    }
    return root;
}

/* Makes the root an extent that starts at `offset`. Returns whether memory sufficed. */
static int crl_cut_extent(crl_dag *dag, int32_t *root, int64_t offset) {
    int32_t whole = crl_splay(dag->extent, *root, offset);
    crl_extent tail = dag->extent[whole];
    *root = whole;
    if (tail.first == offset) {
        return 1;
    }
    tail.first = offset;
    tail.child[0] = whole;
    dag->extent[whole].end = offset;
    dag->extent[whole].child[1] = -1;
    if (dag->spare >= 0) {
        *root = dag->spare;
        dag->spare = dag->extent[*root].child[0];
        dag->extent[*root] = tail;
    } else {
        *root = dag->extents;
        CRL_APPEND(&dag->pool, dag->extent, dag->extents, tail);
    }
    return !dag->pool.failed;
}

/* The readers follow the writer, so a wait for that is needed only where there are none. */
static void crl_follow_users(crl_dag *dag, const crl_extent *extent) {
    if (extent->reading < 0) {
        crl_dag_follows(dag, extent->writer);
    }
    for (int32_t r = extent->reading; r >= 0; r = dag->reading[r].earlier) {
        crl_dag_follows(dag, dag->reading[r].step);
    }
}

/* The root takes in the extents up to `end`. */
static void crl_record_write(crl_dag *dag, int32_t step, crl_extent *root, int64_t end) {
    crl_follow_users(dag, root);
    while (root->end < end) {
        int32_t index = crl_splay(dag->extent, root->child[1], root->end);
        crl_extent *next = &dag->extent[index];
        crl_follow_users(dag, next);
        root->end = next->end;
        root->child[1] = next->child[1];
        next->child[0] = dag->spare;
        dag->spare = index;
    }
    root->writer = step;
    root->reading = -1;
}

static void crl_add_reader(crl_dag *dag, int32_t step, crl_extent *extent) {
    if (extent->reading >= 0 && dag->reading[extent->reading].step == step) {
        return;
    }
    const crl_reading *last = dag->readings ? &dag->reading[dag->readings - 1] : NULL;
    if (!last || last->step != step || last->earlier != extent->reading) {
        crl_reading reading = {step, extent->reading};
        CRL_APPEND(&dag->pool, dag->reading, dag->readings, reading);
    }
    extent->reading = dag->readings - 1;
}

/* Makes the last step follow the earlier ones that its access conflicts with. */
CRL_INTERNAL void crl_dag_accesses(crl_dag *dag, crl_address address, int64_t bytes, int writes) {
    if (!crl_dag_is_usable(dag) || bytes <= 0) {
        return;
    }
    int32_t step = (int32_t)dag->graph.steps - 1;
    int32_t *root = &dag->root[address.device * CRL_BUFFERS + address.buffer];
    int64_t first = address.offset;
    int64_t end = first + bytes;
    if (!crl_cut_extent(dag, root, end) || !crl_cut_extent(dag, root, first)) {
        return;
    }
    if (writes) {
        crl_record_write(dag, step, &dag->extent[*root], end);
        return;
    }
    for (int64_t offset = first; offset < end; offset = dag->extent[*root].end) {
        *root = crl_splay(dag->extent, *root, offset);
        crl_dag_follows(dag, dag->extent[*root].writer);
        crl_add_reader(dag, step, &dag->extent[*root]);
    }
}

static crl_step crl_step_of(int action, int32_t device, int urgency) {
    crl_step step;
    memset(&step, 0, sizeof step);
    step.action = action;
    step.device = device;
    step.urgency = urgency;
    return step;
}

static int32_t crl_add_step(crl_dag *dag, crl_step step) {
    if (!crl_dag_is_usable(dag)) {
        return -1;
    }
    crl_schedule *graph = &dag->graph;
    step.job = step.action == CRL_DO_WORK ? step.job : (int32_t)graph->steps;
    step.first_wait = (int32_t)graph->waits;
    CRL_APPEND(&dag->pool, graph->step, graph->steps, step);
    return (int32_t)graph->steps - 1;
}

CRL_INTERNAL int32_t crl_dag_add_work(crl_dag *dag, int32_t device, int32_t job, int urgency,
                                      crl_cost cost) {
    crl_step step = crl_step_of(CRL_DO_WORK, device, urgency);
    step.job = job;
    step.cost = cost;
    return crl_add_step(dag, step);
}

CRL_INTERNAL int32_t crl_dag_add_nothing(crl_dag *dag, int32_t device, int urgency) {
    return crl_add_step(dag, crl_step_of(CRL_DO_NOTHING, device, urgency));
}

CRL_INTERNAL int32_t crl_dag_add_copy(crl_dag *dag, int action, crl_address to, crl_address from,
                                      int64_t bytes, int urgency) {
    crl_step step = crl_step_of(action, to.device, urgency);
    step.to = to;
    step.from = from;
    step.bytes = bytes;
    int32_t index = crl_add_step(dag, step);
    crl_dag_accesses(dag, from, bytes, CRL_READS);
    crl_dag_accesses(dag, to, bytes, CRL_WRITES);
    return index;
}

CRL_INTERNAL crl_dag *crl_start_dag(const crl_memory *mem, int32_t devices) {
    crl_dag *dag = CRL_NEW_ZEROED(mem, crl_dag, 1);
    if (!dag) {
        return NULL;
    }
    dag->pool.mem = mem;
    dag->graph.devices = devices;
    dag->spare = -1;
    dag->root = CRL_TEMPORARY(&dag->pool, int32_t, (int64_t)devices * CRL_BUFFERS);
    const crl_extent untouched = {INT64_MIN, INT64_MAX, {-1, -1}, -1, -1};
    for (int32_t b = 0; dag->root && b < devices * CRL_BUFFERS; b++) {
        dag->root[b] = b;
        CRL_APPEND(&dag->pool, dag->extent, dag->extents, untouched);
    }
    return dag;
}

CRL_INTERNAL caracal_status crl_finish_dag(crl_dag *dag, const crl_hardware *hardware,
                                           crl_schedule *schedule) {
    memset(schedule, 0, sizeof *schedule);
    if (!dag) {
        return CARACAL_OUT_OF_MEMORY;
    }
    const crl_memory *mem = dag->pool.mem;
    crl_free(mem, dag->extent);
    crl_free(mem, dag->reading);
    crl_dispatch_steps(&dag->pool, hardware, &dag->graph, schedule);
    caracal_status status = crl_empty_pool(&dag->pool);
    crl_schedule_free(mem, &dag->graph);
    crl_free(mem, dag);
    return status;
}

CRL_INTERNAL void crl_schedule_free(const crl_memory *mem, crl_schedule *schedule) {
    crl_free(mem, schedule->step);
    crl_free(mem, schedule->wait);
    memset(schedule, 0, sizeof *schedule);
}
