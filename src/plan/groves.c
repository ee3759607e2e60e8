/* The bottom of a solve: the largest subtrees of small fronts that fit in shared memory whole, and
 * the groves that neighbouring ones form. */
#include "passes.h"

/* Of the subtree below a front, without its boundary. One that does not fit has too many rows. */
typedef struct crl_subtree_size {
    int32_t steps;
    int32_t rows;
    int32_t factor_values;
    int32_t updates;
} crl_subtree_size;

typedef struct crl_grove_finder {
    const crl_planner *planner;
    crl_sweeps *sweeps;
    crl_subtree_size *size;
    int32_t *step_of;    /* each front in a grove */
    int32_t most_fronts; /* of a subtree */
    int32_t most_steps;  /* of a grove with several subtrees */
} crl_grove_finder;

/* A warp takes a subtree's fronts one after another, and the whole sweep waits for the longest. So
 * the limit is low for a small problem, and grows with the work that there is meanwhile. */
static int32_t crl_most_subtree_fronts(const crl_planner *planner) {
    const crl_target *target = planner->target;
    int64_t rows = (int64_t)planner->tree->first_pivot[planner->tree->count] * target->members;
    int64_t fronts = rows / (64 * (int64_t)target->multiprocessors);
    return (int32_t)CRL_MAX(6, CRL_MIN(fronts, target->members > 1 ? CRL_GROVE_STEPS : 16));
}

/* Every grove is given the shared memory of the largest, so full ones keep the most factors in
 * flight. But each multiprocessor should get a few, and the subtrees of a spread plan may be on
 * different devices. */
static int32_t crl_most_grove_steps(const crl_planner *planner) {
    const crl_target *target = planner->target;
    int64_t fronts = (int64_t)planner->tree->count * target->members;
    int64_t share = fronts / (4 * (int64_t)target->multiprocessors);
    return planner->is_top ? 0 : (int32_t)CRL_MIN(share, (int64_t)CRL_GROVE_STEPS);
}

static int crl_may_fit(const crl_subtree_size *size) {
    return size->rows <= UINT8_MAX;
}

/* Returns whether the grove still fits. */
static int crl_add_to_grove(const crl_planner *planner, const crl_subtree_size *size,
                            int32_t boundary, int32_t most_steps, crl_grove *grove) {
    grove->steps += size->steps;
    grove->updates += size->updates;
    grove->boundary += boundary;
    grove->rows += size->rows + boundary;
    grove->factor_values += size->factor_values;
    return grove->rows <= UINT8_MAX && grove->steps <= most_steps &&
           crl_grove_bytes(grove, CRL_WIDE, planner->target->value_bytes) <= CRL_GROVE_BYTES;
}

/* Adds a front to the size of its children's subtrees, and returns whether the whole fits. */
static int crl_subtree_fits(const crl_grove_finder *finder, int32_t f, crl_subtree_size *size) {
    const crl_planner *planner = finder->planner;
    const crl_front *front = &planner->plan->front[f];
    if (!crl_may_fit(size) || !crl_is_small_front(planner, f) ||
        (planner->is_top && planner->is_top[f]) ||
        !crl_is_in_core(planner->tree, front->first_pivot)) {
        return 0;
    }
    size->steps++;
    size->rows += front->pivots;
    size->factor_values += (int32_t)front->side_step;
    size->updates += front->updates;
    crl_grove alone;
    memset(&alone, 0, sizeof alone);
    return crl_add_to_grove(planner, size, front->updates, finder->most_fronts, &alone);
}

static void crl_size_subtrees(const crl_grove_finder *finder) {
    const crl_subtree_size too_large = {0, UINT8_MAX + 1, 0, 0};
    const crl_tree *tree = finder->planner->tree;
    for (int32_t f = 0; f < tree->count; f++) {
        crl_subtree_size *size = &finder->size[f];
        if (!crl_subtree_fits(finder, f, size)) {
            *size = too_large;
        }
        if (tree->parent[f] >= 0 && crl_may_fit(&finder->size[tree->parent[f]])) {
            crl_subtree_size *above = &finder->size[tree->parent[f]];
            above->steps += size->steps;
            above->rows += size->rows;
            above->factor_values += size->factor_values;
            above->updates += size->updates;
        }
    }
}

static int crl_is_grove_root(const crl_tree *tree, const int32_t *grove, int32_t f) {
    return tree->parent[f] < 0 || grove[tree->parent[f]] < 0;
}

/* Puts the largest subtrees that fit into groves, and gives each front its step. A root's step is
 * the last of its subtree, and `end_step` is where the steps below a front that are left end. */
static void crl_number_groves(const crl_grove_finder *finder, int32_t *grove, int32_t *end_step) {
    const crl_planner *planner = finder->planner;
    const crl_tree *tree = planner->tree;
    crl_sweeps *sweeps = finder->sweeps;
    crl_grove open;
    memset(&open, 0, sizeof open);
    for (int32_t f = tree->count - 1; f >= 0; f--) {
        const crl_subtree_size *size = &finder->size[f];
        if (!crl_is_grove_root(tree, grove, f)) {
            grove[f] = grove[tree->parent[f]];
            end_step[f] = end_step[tree->parent[f]];
            end_step[tree->parent[f]] -= size->steps;
        } else if (crl_may_fit(size)) {
            int32_t boundary = crl_tree_updates(tree, f);
            if (sweeps->groves == 0 ||
                !crl_add_to_grove(planner, size, boundary, finder->most_steps, &open)) {
                memset(&open, 0, sizeof open);
                crl_add_to_grove(planner, size, boundary, finder->most_steps, &open);
                sweeps->groves++;
            }
            grove[f] = sweeps->groves - 1;
            sweeps->steps += size->steps;
            end_step[f] = sweeps->steps;
        } else {
            grove[f] = -1;
            continue;
        }
        finder->step_of[f] = --end_step[f];
    }
}

/* Gives each grove its steps, its boundary and the start of its local rows. What else it has is
 * counted as its fronts are added. */
static void crl_start_groves(const crl_grove_finder *finder, const int32_t *grove) {
    const crl_tree *tree = finder->planner->tree;
    crl_sweeps *sweeps = finder->sweeps;
    for (int32_t f = 0; f < tree->count; f++) {
        if (grove[f] >= 0 && crl_is_grove_root(tree, grove, f)) {
            sweeps->grove[grove[f]].steps += finder->size[f].steps;
            sweeps->grove[grove[f]].updates += finder->size[f].updates;
            sweeps->grove[grove[f]].rows += crl_tree_updates(tree, f);
        }
    }
    int32_t steps = 0;
    for (crl_grove *next = sweeps->grove; next < sweeps->grove + sweeps->groves; next++) {
        next->first_step = steps;
        next->first_update = sweeps->local_rows;
        steps += next->steps;
        sweeps->local_rows += CRL_ROUND_UP(next->updates, 4);
        next->updates = 0;
    }
}

/* A root's update rows join the boundary. */
static void crl_extend_boundary(const crl_grove_finder *finder, int32_t root, crl_grove *grove) {
    uint8_t *own = finder->sweeps->local_row + grove->first_update + grove->updates;
    int32_t first = grove->boundary;
    int32_t updates = crl_tree_updates(finder->planner->tree, root);
    for (int32_t u = 0; u < updates; u++) {
        own[u] = (uint8_t)(first + u);
    }
    grove->boundary += updates;
}

/* Any other front's update rows are rows of its parent, which has its step already. */
static void crl_find_local_rows(const crl_grove_finder *finder, int32_t f, const crl_grove *grove) {
    const crl_tree *tree = finder->planner->tree;
    const crl_grove_step parent = finder->sweeps->step[finder->step_of[tree->parent[f]]];
    const int32_t *position = tree->position_in_parent + tree->first_row[f];
    uint8_t *local = finder->sweeps->local_row + grove->first_update;
    uint8_t *own = local + grove->updates;
    /* Backwards, as the fronts go, so that the processor sees one stream to fetch ahead. */
    int32_t u = crl_tree_updates(tree, f) - 1;
    for (; u >= 0 && position[u] >= parent.pivots; u--) {
        own[u] = local[parent.first_update + position[u] - parent.pivots];
    }
    for (; u >= 0; u--) {
        own[u] = (uint8_t)(parent.first_local + position[u]);
    }
}

static void crl_add_grove_step(const crl_grove_finder *finder, int32_t f, int is_root,
                               crl_grove *grove) {
    const crl_front *front = &finder->planner->plan->front[f];
    crl_grove_step step;
    step.inverse = front->inverse;
    step.front = f;
    step.first_pivot = front->first_pivot;
    step.first_row = front->first_row;
    step.first_factor = (uint16_t)grove->factor_values;
    step.first_update = (uint16_t)grove->updates;
    step.first_local = (uint8_t)grove->rows;
    step.first_boundary = (uint8_t)grove->boundary;
    step.pivots = (uint8_t)front->pivots;
    step.updates = (uint8_t)front->updates;
    step.is_root = is_root;
    finder->sweeps->step[finder->step_of[f]] = step;
    if (is_root) {
        crl_extend_boundary(finder, f, grove);
    } else {
        crl_find_local_rows(finder, f, grove);
    }
    grove->rows += front->pivots;
    grove->factor_values += (int32_t)front->side_step;
    grove->updates += front->updates;
}

/* Goes from the roots down, so that each front finds its parent's rows in place. */
static void crl_lay_out_groves(const crl_grove_finder *finder, const int32_t *grove) {
    const crl_tree *tree = finder->planner->tree;
    crl_sweeps *sweeps = finder->sweeps;
    for (int32_t f = tree->count - 1; f >= 0; f--) {
        if (grove[f] >= 0) {
            crl_add_grove_step(finder, f, crl_is_grove_root(tree, grove, f),
                               &sweeps->grove[grove[f]]);
        }
    }
    size_t value_bytes = finder->planner->target->value_bytes;
    for (const crl_grove *done = sweeps->grove; done < sweeps->grove + sweeps->groves; done++) {
        sweeps->narrow_bytes = CRL_MAX(sweeps->narrow_bytes, crl_grove_bytes(done, 1, value_bytes));
        sweeps->few_bytes = CRL_MAX(sweeps->few_bytes, crl_grove_bytes(done, CRL_FEW, value_bytes));
        sweeps->wide_bytes =
            CRL_MAX(sweeps->wide_bytes, crl_grove_bytes(done, CRL_WIDE, value_bytes));
    }
}

CRL_INTERNAL void crl_find_groves(const crl_planner *planner, int32_t *grove) {
    crl_pool *pool = planner->pool;
    crl_sweeps *sweeps = &planner->plan->sweeps;
    crl_grove_finder finder;
    finder.planner = planner;
    finder.sweeps = sweeps;
    finder.most_fronts = crl_most_subtree_fronts(planner);
    finder.most_steps = crl_most_grove_steps(planner);
    finder.size = CRL_TEMPORARY(pool, crl_subtree_size, planner->tree->count);
    finder.step_of = CRL_RAW_TEMPORARY(pool, int32_t, planner->tree->count);
    int32_t *end_step = CRL_RAW_TEMPORARY(pool, int32_t, planner->tree->count);
    if (pool->failed) {
        return;
    }
    crl_size_subtrees(&finder);
    crl_number_groves(&finder, grove, end_step);
    sweeps->grove = CRL_LASTING(pool, crl_grove, sweeps->groves);
    sweeps->step = CRL_RAW_LASTING(pool, crl_grove_step, sweeps->steps);
    if (pool->failed) {
        return;
    }
    crl_start_groves(&finder, grove);
    sweeps->local_row = CRL_LASTING(pool, uint8_t, sweeps->local_rows);
    if (!pool->failed) {
        crl_lay_out_groves(&finder, grove);
    }
}
