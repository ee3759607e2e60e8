/* The bottom of a solve: the largest subtrees of small fronts that fit in shared memory whole. */
#include "passes.h"

typedef struct crl_subtree_finder {
    const crl_planner *planner;
    int32_t *subtree;    /* the one that each front belongs to, or -1 */
    crl_subtree *size;   /* of the subtree below each front, without its boundary */
    int32_t *fronts;     /* subtree by subtree */
    int32_t *first_step; /* of each subtree */
    int32_t *local_of_row;
} crl_subtree_finder;

static void crl_grow_subtree(crl_subtree *size, const crl_subtree *part) {
    size->steps += part->steps;
    size->rows += part->rows;
    size->factor_values += part->factor_values;
    size->updates += part->updates;
}

static crl_subtree crl_size_of_step(const crl_front *front) {
    crl_subtree size;
    memset(&size, 0, sizeof size);
    size.steps = 1;
    size.rows = front->pivots;
    size.factor_values = (int32_t)front->side_step;
    size.updates = front->updates;
    return size;
}

/* Whether the subtree below a front fits, given that those of its children do. */
static int crl_subtree_fits(const crl_subtree_finder *finder, int32_t f) {
    const crl_planner *planner = finder->planner;
    const crl_front *front = &planner->plan->front[f];
    if (crl_size_class(planner, front) == CRL_SMALL_CLASSES ||
        (planner->is_top && planner->is_top[f]) ||
        !crl_is_in_core(planner->tree, front->first_pivot)) {
        return 0;
    }
    crl_subtree own = crl_size_of_step(front);
    crl_grow_subtree(&finder->size[f], &own);
    crl_subtree whole = finder->size[f];
    whole.rows += front->updates;
    return whole.rows <= UINT8_MAX &&
           crl_subtree_bytes(&whole, CRL_WIDE, planner->target->value_bytes) <= CRL_SUBTREE_BYTES;
}

/* Numbers the largest subtrees that fit, and returns how many there are. */
static int32_t crl_number_subtrees(const crl_subtree_finder *finder) {
    const crl_tree *tree = finder->planner->tree;
    int32_t *fits = finder->fronts;
    crl_fill(fits, tree->count, 1);
    for (int32_t f = 0; f < tree->count; f++) {
        int32_t parent = tree->parent[f];
        fits[f] = fits[f] && crl_subtree_fits(finder, f);
        if (parent >= 0 && fits[parent]) {
            crl_grow_subtree(&finder->size[parent], &finder->size[f]);
            fits[parent] = fits[f] && finder->size[parent].rows <= UINT8_MAX;
        }
    }
    int32_t count = 0;
    for (int32_t f = tree->count - 1; f >= 0; f--) {
        finder->subtree[f] = tree->parent[f] < 0 ? -1 : finder->subtree[tree->parent[f]];
        if (finder->subtree[f] < 0 && fits[f]) {
            finder->subtree[f] = count++;
        }
    }
    return count;
}

/* Goes from the root down, so that each front finds its ancestors' rows in place. */
static void crl_lay_out_subtree(const crl_subtree_finder *finder, int32_t index,
                                crl_sweeps *sweeps) {
    const crl_front *fronts = finder->planner->plan->front;
    const int32_t *row = finder->planner->tree->row;
    crl_subtree *subtree = &sweeps->subtree[index];
    int32_t last = finder->first_step[index + 1] - 1;
    const crl_front *root = &fronts[finder->fronts[last]];
    subtree->first_step = finder->first_step[index];
    subtree->first_update = sweeps->local_rows;
    subtree->first_boundary = root->first_row;
    subtree->boundary = root->updates;
    for (; subtree->rows < root->updates; subtree->rows++) {
        finder->local_of_row[row[root->first_row + subtree->rows]] = subtree->rows;
    }
    for (int32_t i = last; i >= subtree->first_step; i--) {
        const crl_front *front = &fronts[finder->fronts[i]];
        crl_subtree_step *step = &sweeps->step[i];
        step->inverse = front->inverse;
        step->front = finder->fronts[i];
        step->first_pivot = front->first_pivot;
        step->first_factor = (uint16_t)subtree->factor_values;
        step->first_update = (uint16_t)subtree->updates;
        step->first_local = (uint8_t)subtree->rows;
        step->pivots = (uint8_t)front->pivots;
        step->updates = (uint8_t)front->updates;
        for (int32_t u = 0; u < front->updates; u++) {
            sweeps->local_row[sweeps->local_rows++] =
                (uint8_t)finder->local_of_row[row[front->first_row + u]];
        }
        for (int32_t j = 0; j < front->pivots; j++) {
            finder->local_of_row[front->first_pivot + j] = subtree->rows + j;
        }
        crl_subtree own = crl_size_of_step(front);
        crl_grow_subtree(subtree, &own);
    }
    sweeps->local_rows = CRL_ROUND_UP(sweeps->local_rows, 4);
    size_t value_bytes = finder->planner->target->value_bytes;
    sweeps->narrow_bytes =
        CRL_MAX(sweeps->narrow_bytes, crl_subtree_bytes(subtree, 1, value_bytes));
    sweeps->wide_bytes =
        CRL_MAX(sweeps->wide_bytes, crl_subtree_bytes(subtree, CRL_WIDE, value_bytes));
}

CRL_INTERNAL void crl_find_subtrees(const crl_planner *planner, int32_t *subtree) {
    crl_pool *pool = planner->pool;
    const crl_tree *tree = planner->tree;
    crl_sweeps *sweeps = &planner->plan->sweeps;
    crl_subtree_finder finder;
    finder.planner = planner;
    finder.subtree = subtree;
    finder.size = CRL_TEMPORARY(pool, crl_subtree, tree->count);
    finder.fronts = CRL_TEMPORARY(pool, int32_t, tree->count);
    finder.first_step = CRL_TEMPORARY(pool, int32_t, tree->count + 1);
    finder.local_of_row = CRL_TEMPORARY(pool, int32_t, tree->first_pivot[tree->count]);
    if (pool->failed) {
        return;
    }
    sweeps->subtrees = crl_number_subtrees(&finder);
    crl_bucket_items(sweeps->subtrees, tree->count, subtree, finder.first_step, finder.fronts);
    sweeps->steps = finder.first_step[sweeps->subtrees];
    sweeps->subtree = CRL_LASTING(pool, crl_subtree, sweeps->subtrees);
    sweeps->step = CRL_LASTING(pool, crl_subtree_step, sweeps->steps);
    sweeps->local_row = CRL_LASTING(pool, uint8_t, sweeps->slots + 4 * (int64_t)sweeps->subtrees);
    for (int32_t s = 0; !pool->failed && s < sweeps->subtrees; s++) {
        crl_lay_out_subtree(&finder, s, sweeps);
    }
}
