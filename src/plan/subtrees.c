/* The bottom of a solve: subtrees of small fronts that are swept in shared memory.
 *
 * A subtree's local rows are its root's update rows, then a stack of pivots: a front's follow its
 * parent's, so siblings use the same rows one after another. */
#include "passes.h"
#include "../base/tune.h"

/* A subtree's work is counted in fronts, and this many entries of a side count as one more. */
enum { CRL_ENTRIES_A_STEP = 256 };

typedef struct crl_subtree_finder {
    const crl_planner *planner;
    int32_t *work;    /* of the subtree below each front */
    int32_t *path;    /* pivots on its longest path; later, where the front's local rows end */
    int32_t *subtree; /* the one that each front belongs to, or -1 */
    int32_t *local_of_row;
} crl_subtree_finder;

static int32_t crl_step_work(const crl_front *front) {
    return 1 + front->pivots * (front->pivots + front->updates) / CRL_ENTRIES_A_STEP;
}

/* A subtree is swept serially, so they stay short unless there are plenty to fill the executor. */
static int32_t crl_subtree_work_limit(const crl_planner *planner) {
    int32_t share =
        planner->plan->fronts / ((int)crl_tune("T_SPREAD", 16) * planner->target->multiprocessors);
    return CRL_MIN(CRL_MAX(share, (int)crl_tune("T_LEAST", 12)), (int)crl_tune("T_MOST", 48));
}

/* Numbers the largest subtrees that fit, and returns how many there are. */
static int32_t crl_number_subtrees(const crl_subtree_finder *finder) {
    const crl_planner *planner = finder->planner;
    const crl_tree *tree = planner->tree;
    int32_t most_work = crl_subtree_work_limit(planner);
    size_t rows_in_memory = CRL_SUBTREE_BYTES / (CRL_WIDE * planner->target->value_bytes);
    int32_t most_rows = (int32_t)CRL_MIN(rows_in_memory, crl_tune("T_ROWS", 160)) - CRL_BLOCK;
    for (int32_t f = 0; f < tree->count; f++) {
        const crl_front *front = &planner->plan->front[f];
        int fits = crl_size_class(planner, front) < CRL_SMALL_CLASSES &&
                   finder->path[f] + front->pivots + front->updates <= most_rows;
        finder->work[f] = fits ? finder->work[f] + crl_step_work(front) : most_work + 1;
        finder->path[f] += front->pivots;
        int32_t parent = tree->parent[f];
        if (parent >= 0) {
            finder->work[parent] = CRL_MIN(finder->work[parent] + finder->work[f], most_work + 1);
            finder->path[parent] = CRL_MAX(finder->path[parent], finder->path[f]);
        }
    }
    int32_t count = 0;
    for (int32_t f = tree->count - 1; f >= 0; f--) {
        finder->subtree[f] = tree->parent[f] < 0 ? -1 : finder->subtree[tree->parent[f]];
        if (finder->subtree[f] < 0 && finder->work[f] <= most_work) {
            finder->subtree[f] = count++;
        }
    }
    return count;
}

/* Goes from the root down, so that each front finds its ancestors' rows in place. */
static void crl_lay_out_subtree(const crl_subtree_finder *finder, const int32_t *fronts,
                                int32_t first, int32_t end, crl_sweeps *sweeps) {
    const crl_tree *tree = finder->planner->tree;
    for (int32_t i = end - 1; i >= first; i--) {
        int32_t f = fronts[i];
        const crl_front *front = &finder->planner->plan->front[f];
        int32_t local = i == end - 1 ? front->updates : finder->path[tree->parent[f]];
        for (int32_t u = 0; u < front->updates; u++) {
            int32_t *known = &finder->local_of_row[tree->row[front->first_row + u]];
            *known = i == end - 1 ? u : *known;
            sweeps->local_row[front->first_row + u] = (uint8_t)*known;
        }
        for (int32_t j = 0; j < front->pivots; j++) {
            finder->local_of_row[front->first_pivot + j] = local + j;
        }
        finder->path[f] = local + front->pivots;
        sweeps->local_rows = CRL_MAX(sweeps->local_rows, finder->path[f]);
        crl_subtree_step step = {front->inverse,         f,
                                 front->first_pivot,     front->first_row,
                                 (uint8_t)front->pivots, (uint8_t)front->updates,
                                 (uint8_t)local,         0};
        sweeps->step[i] = step;
    }
}

static caracal_status crl_list_subtrees(const crl_subtree_finder *finder, crl_sweeps *sweeps) {
    const crl_memory *mem = finder->planner->mem;
    int32_t count = finder->planner->tree->count;
    sweeps->subtrees = crl_number_subtrees(finder);
    sweeps->first_step = CRL_NEW(mem, int32_t, sweeps->subtrees + 1);
    sweeps->step = CRL_NEW(mem, crl_subtree_step, count);
    sweeps->local_row = CRL_NEW_ZEROED(mem, uint8_t, sweeps->slots);
    if (!sweeps->first_step || !sweeps->step || !sweeps->local_row) {
        return CARACAL_OUT_OF_MEMORY;
    }
    int32_t *fronts = finder->work;
    crl_bucket_items(sweeps->subtrees, count, finder->subtree, sweeps->first_step, fronts);
    sweeps->steps = sweeps->first_step[sweeps->subtrees];
    for (int32_t s = 0; s < sweeps->subtrees; s++) {
        crl_lay_out_subtree(finder, fronts, sweeps->first_step[s], sweeps->first_step[s + 1],
                            sweeps);
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_find_subtrees(const crl_planner *planner, int32_t *subtree) {
    const crl_tree *tree = planner->tree;
    crl_subtree_finder finder;
    finder.planner = planner;
    finder.subtree = subtree;
    finder.work = CRL_NEW_ZEROED(planner->mem, int32_t, tree->count);
    finder.path = CRL_NEW_ZEROED(planner->mem, int32_t, tree->count);
    finder.local_of_row = CRL_NEW(planner->mem, int32_t, tree->first_pivot[tree->count]);
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    if (finder.work && finder.path && finder.local_of_row) {
        status = crl_list_subtrees(&finder, &planner->plan->sweeps);
    }
    crl_free(planner->mem, finder.work);
    crl_free(planner->mem, finder.path);
    crl_free(planner->mem, finder.local_of_row);
    return status;
}
