/* The bottom of a solve: the largest subtrees of small fronts that fit in shared memory whole. */
#include "passes.h"

/* A warp takes them one after another, so more would keep the whole sweep waiting. */
enum { CRL_MOST_SUBTREE_FRONTS = 8 };

/* Of the subtree below a front, without its boundary. One that does not fit has too many rows. */
typedef struct crl_subtree_size {
    int32_t steps;
    int32_t rows;
    int32_t factor_values;
    int32_t updates;
} crl_subtree_size;

typedef struct crl_subtree_finder {
    const crl_planner *planner;
    crl_sweeps *sweeps;
    crl_subtree_size *size;
    int32_t *step_of;  /* each front in a subtree */
    int32_t *end_step; /* of each subtree's steps that are still to be made */
} crl_subtree_finder;

static int crl_has_few_rows(const crl_subtree_size *size) {
    return size->rows <= UINT8_MAX;
}

/* Adds a front to the size of its children's subtrees, and returns whether the whole fits. */
static int crl_subtree_fits(const crl_planner *planner, int32_t f, crl_subtree_size *size) {
    const crl_front *front = &planner->plan->front[f];
    if (!crl_has_few_rows(size) || !crl_is_small_front(planner, f) ||
        (planner->is_top && planner->is_top[f]) ||
        !crl_is_in_core(planner->tree, front->first_pivot)) {
        return 0;
    }
    size->steps++;
    size->rows += front->pivots;
    size->factor_values += (int32_t)front->side_step;
    size->updates += front->updates;
    crl_subtree whole;
    memset(&whole, 0, sizeof whole);
    whole.steps = size->steps;
    whole.rows = size->rows + front->updates;
    whole.factor_values = size->factor_values;
    whole.updates = size->updates;
    return whole.rows <= UINT8_MAX && whole.steps <= CRL_MOST_SUBTREE_FRONTS &&
           crl_subtree_bytes(&whole, CRL_WIDE, planner->target->value_bytes) <= CRL_SUBTREE_BYTES;
}

static void crl_size_subtrees(const crl_subtree_finder *finder) {
    const crl_subtree_size too_large = {0, UINT8_MAX + 1, 0, 0};
    const crl_tree *tree = finder->planner->tree;
    for (int32_t f = 0; f < tree->count; f++) {
        crl_subtree_size *size = &finder->size[f];
        if (!crl_subtree_fits(finder->planner, f, size)) {
            *size = too_large;
        }
        if (tree->parent[f] >= 0 && crl_has_few_rows(&finder->size[tree->parent[f]])) {
            crl_subtree_size *above = &finder->size[tree->parent[f]];
            above->steps += size->steps;
            above->rows += size->rows;
            above->factor_values += size->factor_values;
            above->updates += size->updates;
        }
    }
}

/* Numbers the largest subtrees that fit, and counts their steps and local rows. */
static void crl_number_subtrees(const crl_subtree_finder *finder, int32_t *subtree) {
    const crl_tree *tree = finder->planner->tree;
    crl_sweeps *sweeps = finder->sweeps;
    for (int32_t f = tree->count - 1; f >= 0; f--) {
        subtree[f] = tree->parent[f] < 0 ? -1 : subtree[tree->parent[f]];
        if (subtree[f] < 0 && crl_has_few_rows(&finder->size[f])) {
            subtree[f] = sweeps->subtrees++;
            sweeps->steps += finder->size[f].steps;
            sweeps->local_rows += CRL_ROUND_UP(finder->size[f].updates, 4);
            finder->end_step[subtree[f]] = sweeps->steps;
        }
    }
}

/* The root's update rows are the boundary. `first_update` is where the subtree's local rows go. */
static void crl_start_subtree(const crl_subtree_finder *finder, int32_t root, int32_t index,
                              int32_t first_update) {
    const crl_tree *tree = finder->planner->tree;
    crl_subtree *subtree = &finder->sweeps->subtree[index];
    subtree->first_step = finder->end_step[index] - finder->size[root].steps;
    subtree->first_update = first_update;
    subtree->first_boundary = tree->first_row[root];
    subtree->boundary = crl_tree_updates(tree, root);
    subtree->rows = subtree->boundary;
    uint8_t *local = finder->sweeps->local_row + first_update;
    for (int32_t u = 0, boundary = subtree->boundary; u < boundary; u++) {
        local[u] = (uint8_t)u;
    }
}

/* Any other front's update rows are rows of its parent, which has its step already. */
static void crl_find_local_rows(const crl_subtree_finder *finder, int32_t f,
                                const crl_subtree *subtree) {
    const crl_tree *tree = finder->planner->tree;
    const crl_subtree_step parent = finder->sweeps->step[finder->step_of[tree->parent[f]]];
    const int32_t *position = tree->position_in_parent + tree->first_row[f];
    uint8_t *local = finder->sweeps->local_row + subtree->first_update;
    uint8_t *own = local + subtree->updates;
    /* Backwards, as the fronts go, so that the processor sees one stream to fetch ahead. */
    int32_t u = crl_tree_updates(tree, f) - 1;
    for (; u >= 0 && position[u] >= parent.pivots; u--) {
        own[u] = local[parent.first_update + position[u] - parent.pivots];
    }
    for (; u >= 0; u--) {
        own[u] = (uint8_t)(parent.first_local + position[u]);
    }
}

static void crl_add_subtree_step(const crl_subtree_finder *finder, int32_t f, int32_t index) {
    const crl_front *front = &finder->planner->plan->front[f];
    crl_subtree *subtree = &finder->sweeps->subtree[index];
    crl_subtree_step step;
    step.inverse = front->inverse;
    step.front = f;
    step.first_pivot = front->first_pivot;
    step.first_factor = (uint16_t)subtree->factor_values;
    step.first_update = (uint16_t)subtree->updates;
    step.first_local = (uint8_t)subtree->rows;
    step.pivots = (uint8_t)front->pivots;
    step.updates = (uint8_t)front->updates;
    step.unused = 0;
    finder->step_of[f] = --finder->end_step[index];
    finder->sweeps->step[finder->step_of[f]] = step;
    subtree->steps++;
    subtree->rows += front->pivots;
    subtree->factor_values += (int32_t)front->side_step;
    subtree->updates += front->updates;
}

/* Goes from the roots down, so that each front finds its parent's rows in place. */
static void crl_lay_out_subtrees(const crl_subtree_finder *finder, const int32_t *subtree) {
    crl_sweeps *sweeps = finder->sweeps;
    int32_t started = 0;
    int32_t local_rows = 0;
    for (int32_t f = finder->planner->tree->count - 1; f >= 0; f--) {
        if (subtree[f] < 0) {
            continue;
        }
        if (subtree[f] == started) {
            crl_start_subtree(finder, f, started++, local_rows);
            local_rows += CRL_ROUND_UP(finder->size[f].updates, 4);
        } else {
            crl_find_local_rows(finder, f, &sweeps->subtree[subtree[f]]);
        }
        crl_add_subtree_step(finder, f, subtree[f]);
    }
    size_t value_bytes = finder->planner->target->value_bytes;
    for (const crl_subtree *done = sweeps->subtree; done < sweeps->subtree + started; done++) {
        sweeps->narrow_bytes =
            CRL_MAX(sweeps->narrow_bytes, crl_subtree_bytes(done, 1, value_bytes));
        sweeps->few_bytes =
            CRL_MAX(sweeps->few_bytes, crl_subtree_bytes(done, CRL_FEW, value_bytes));
        sweeps->wide_bytes =
            CRL_MAX(sweeps->wide_bytes, crl_subtree_bytes(done, CRL_WIDE, value_bytes));
    }
}

CRL_INTERNAL void crl_find_subtrees(const crl_planner *planner, int32_t *subtree) {
    crl_pool *pool = planner->pool;
    crl_sweeps *sweeps = &planner->plan->sweeps;
    crl_subtree_finder finder;
    finder.planner = planner;
    finder.sweeps = sweeps;
    finder.size = CRL_TEMPORARY(pool, crl_subtree_size, planner->tree->count);
    finder.step_of = CRL_RAW_TEMPORARY(pool, int32_t, planner->tree->count);
    finder.end_step = CRL_RAW_TEMPORARY(pool, int32_t, planner->tree->count);
    if (pool->failed) {
        return;
    }
    crl_size_subtrees(&finder);
    crl_number_subtrees(&finder, subtree);
    sweeps->subtree = CRL_LASTING(pool, crl_subtree, sweeps->subtrees);
    sweeps->step = CRL_RAW_LASTING(pool, crl_subtree_step, sweeps->steps);
    sweeps->local_row = CRL_LASTING(pool, uint8_t, sweeps->local_rows);
    if (!pool->failed) {
        crl_lay_out_subtrees(&finder, subtree);
    }
}
