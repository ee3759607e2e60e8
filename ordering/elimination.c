/* Elimination tree and column counts, in one pass over the rows.
 *
 * Row i of the factor is the union of the tree paths from i's earlier neighbours up to i. The tree
 * is kept as heavy paths (Sleator and Tarjan, 1983): each step continues the path of its largest
 * child, so a climb meets at most log2(n) of them. A row covers a path from some step to its top,
 * and is tallied at that step alone. Sums along the paths then give the counts. */
#include "elimination.h"

#include "../src/base/loops.h"

typedef struct crl_heavy_path {
    int32_t top;    /* so far */
    int32_t row;    /* the last that climbed here */
    int32_t lowest; /* the step from which that row covers the path */
} crl_heavy_path;

/* Arrays of n items, indexed by the steps of the given order. */
typedef struct crl_eliminator {
    const crl_graph *graph;
    const int32_t *order;
    int32_t *step_of; /* by vertex */
    int32_t *parent;
    int32_t *size;        /* of the subtree */
    int32_t *foot;        /* the first step of the heavy path */
    crl_heavy_path *path; /* by foot */
    int32_t *count;
    int32_t *reach;
} crl_eliminator;

CRL_INTERNAL void crl_invert_permutation(int32_t n, const int32_t *permutation, int32_t *inverse) {
    for (int32_t i = 0; i < n; i++) {
        inverse[permutation[i]] = i;
    }
}

/* Each step starts as a tree of its own. */
static void crl_eliminator_start_trees(void *context, int32_t begin, int32_t end) {
    const crl_eliminator *work = (const crl_eliminator *)context;
    for (int32_t step = begin; step < end; step++) {
        crl_heavy_path path = {step, -1, step};
        work->step_of[work->order[step]] = step;
        work->parent[step] = -1;
        work->size[step] = 1;
        work->foot[step] = step;
        work->path[step] = path;
        work->count[step] = 1;
    }
}

/* Orderings put vertices with one neighbour first, far from it. Only that neighbour will touch
 * such a vertex, so it need not wait for the steps between them. */
static void crl_eliminator_find_reach(void *context, int32_t begin, int32_t end) {
    const crl_eliminator *work = (const crl_eliminator *)context;
    const int64_t *start = work->graph->start;
    for (int32_t vertex = begin; vertex < end; vertex++) {
        int32_t reach = work->step_of[vertex];
        for (int64_t p = start[vertex]; p < start[vertex + 1]; p++) {
            int32_t other = work->graph->index[p];
            if (work->step_of[other] < reach && start[other + 1] - start[other] > 1) {
                reach = work->step_of[other];
            }
        }
        work->reach[work->step_of[vertex]] = reach;
    }
}

/* Tallies a row from `step` upwards. Returns the root that it comes to, or -1 if it has been there
 * before. */
static int32_t crl_eliminator_climb(const crl_eliminator *work, int32_t row, int32_t step) {
    crl_heavy_path *path = &work->path[work->foot[step]];
    while (path->row != row) {
        path->row = row;
        path->lowest = step;
        work->count[step]++;
        step = work->parent[path->top];
        if (step < 0) {
            return path->top;
        }
        path = &work->path[work->foot[step]];
    }
    if (step < path->lowest) {
        work->count[path->lowest]--;
        work->count[step]++;
        path->lowest = step;
    }
    return -1;
}

/* Each row adopts the trees that hold its earlier neighbours. */
static void crl_eliminator_add_rows(void *context, int32_t begin, int32_t end) {
    const crl_eliminator *work = (const crl_eliminator *)context;
    const crl_graph *graph = work->graph;
    for (int32_t row = begin; row < end; row++) {
        int32_t vertex = work->order[row];
        int32_t largest = -1;
        for (int64_t p = graph->start[vertex]; p < graph->start[vertex + 1]; p++) {
            int32_t step = work->step_of[graph->index[p]];
            int32_t child = step < row ? crl_eliminator_climb(work, row, step) : -1;
            if (child >= 0) {
                work->parent[child] = row;
                work->size[row] += work->size[child];
                largest = largest < 0 || work->size[child] > work->size[largest] ? child : largest;
            }
        }
        if (largest >= 0) {
            work->foot[row] = work->foot[largest];
            work->path[work->foot[row]].top = row;
            work->count[row] = 0; /* the diagonal comes up the path */
        }
    }
}

/* A column has all rows of the column below it on its path, except that column's diagonal. */
static void crl_eliminator_sum_paths(const crl_eliminator *work) {
    for (int32_t step = 0; step < work->graph->n; step++) {
        int32_t parent = work->parent[step];
        if (parent >= 0 && work->foot[parent] == work->foot[step]) {
            work->count[parent] += work->count[step] - 1;
        }
    }
}

/* `room` starts with the size of each subtree. Later it has the end of the places that the subtree
 * has yet to give out. */
static void crl_rank_in_postorder(int32_t n, const int32_t *parent, int32_t *room, int32_t *rank) {
    int32_t room_for_roots = n;
    for (int32_t step = n - 1; step >= 0; step--) {
        int32_t *end = parent[step] >= 0 ? &room[parent[step]] : &room_for_roots;
        rank[step] = *end - 1;
        *end -= room[step];
        room[step] = rank[step];
    }
}

typedef struct crl_renumbering {
    const crl_elimination *from;
    const int32_t *rank;
    const crl_elimination *to;
} crl_renumbering;

static void crl_move_steps(void *context, int32_t begin, int32_t end) {
    const crl_renumbering *work = (const crl_renumbering *)context;
    const crl_elimination *from = work->from;
    const int32_t *rank = work->rank;
    for (int32_t step = begin; step < end; step++) {
        work->to->order[rank[step]] = from->order[step];
        work->to->parent[rank[step]] = from->parent[step] < 0 ? -1 : rank[from->parent[step]];
        if (from->count) {
            work->to->count[rank[step]] = from->count[step];
        }
    }
}

CRL_INTERNAL caracal_status crl_postorder(const crl_memory *mem, const crl_elimination *given,
                                          int threads, int32_t *size, int32_t *scratch,
                                          crl_elimination *result) {
    int32_t n = given->n;
    result->n = n;
    result->order = CRL_NEW(mem, int32_t, n);
    result->parent = CRL_NEW(mem, int32_t, n);
    result->count = CRL_NEW(mem, int32_t, n);
    if (!result->order || !result->parent || !result->count) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_renumbering work = {given, scratch, result};
    crl_rank_in_postorder(n, given->parent, size, scratch);
    crl_for_ranges(threads, n, crl_move_steps, &work);
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_eliminate(const crl_memory *mem, const crl_graph *graph,
                                          const int32_t *order, int threads,
                                          crl_elimination *result) {
    int32_t n = graph->n;
    crl_eliminator work;
    work.graph = graph;
    work.order = order;
    work.step_of = CRL_NEW(mem, int32_t, 6 * (int64_t)n);
    work.path = CRL_NEW(mem, crl_heavy_path, n);
    memset(result, 0, sizeof *result);
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    if (work.step_of && work.path) {
        work.parent = work.step_of + n;
        work.size = work.parent + n;
        work.foot = work.size + n;
        work.count = work.foot + n;
        work.reach = work.count + n;
        crl_for_ranges(threads, n, crl_eliminator_start_trees, &work);
        if (threads > 1) {
            crl_for_ranges(threads, n, crl_eliminator_find_reach, &work);
        }
        crl_for_nested(threads, n, work.reach, crl_eliminator_add_rows, &work);
        crl_eliminator_sum_paths(&work);
        crl_elimination given = {n, (int32_t *)order, work.parent, work.count};
        status = crl_postorder(mem, &given, threads, work.size, work.reach, result);
    }
    crl_free(mem, work.step_of);
    crl_free(mem, work.path);
    return status;
}

CRL_INTERNAL void crl_elimination_free(const crl_memory *mem, crl_elimination *elimination) {
    crl_free(mem, elimination->order);
    crl_free(mem, elimination->parent);
    crl_free(mem, elimination->count);
    memset(elimination, 0, sizeof *elimination);
}

CRL_INTERNAL int64_t crl_lu_entries(const crl_elimination *elimination) {
    int64_t entries = 0;
    for (int32_t step = 0; step < elimination->n; step++) {
        entries += 2 * (int64_t)elimination->count[step] - 1;
    }
    return entries;
}

CRL_INTERNAL double crl_lu_flops(const crl_elimination *elimination) {
    double flops = 0;
    for (int32_t step = 0; step < elimination->n; step++) {
        double below = elimination->count[step] - 1;
        flops += below + 2 * below * below;
    }
    return flops;
}
