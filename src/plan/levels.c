/* Coarse blocks and their levels.
 *
 * Running a whole level of the tree at once fills a GPU best, but keeps the most update matrices
 * alive. So the tree is cut into coarse blocks, which run one after another: groups of sibling
 * subtrees that fit the budget level by level, and single fronts above them. */
#include "passes.h"

/* The budget for update matrices, as a share of the factors' size. */
#define CRL_UPDATE_SHARE 0.27

CRL_INTERNAL int64_t crl_update_budget(const crl_planner *planner, int32_t devices) {
    const crl_target *target = planner->target;
    return CRL_MAX((int64_t)(CRL_UPDATE_SHARE * (double)planner->plan->factor_values / devices),
                   target->update_bytes_floor / (int64_t)target->value_bytes);
}

typedef struct crl_blocking {
    const crl_planner *planner;
    const crl_needs *needs;
    int32_t *turns; /* that each front on the way down has given its children, twice round */
    int64_t budget;
    int64_t waiting; /* values of the update matrices that earlier blocks have left */
    int32_t placed;  /* fronts in the sequence */
    int32_t grouped; /* roots of the current block, which follow those */
    int64_t group_need;
} crl_blocking;

CRL_INTERNAL const int64_t *crl_list_update_values(const crl_planner *planner) {
    const crl_plan *plan = planner->plan;
    int64_t *values = CRL_RAW_TEMPORARY(planner->pool, int64_t, plan->fronts);
    for (int32_t f = 0; values && f < plan->fronts; f++) {
        values[f] = crl_update_values(&plan->front[f]);
    }
    return values;
}

static int64_t crl_sum_over_children(const crl_tree *tree, const int64_t *values, int32_t front) {
    int64_t sum = 0;
    for (int32_t c = tree->first_child[front]; c < tree->first_child[front + 1]; c++) {
        sum += values[tree->child[c]];
    }
    return sum;
}

CRL_INTERNAL crl_needs crl_measure_needs(const crl_planner *planner, int64_t *subtree) {
    const crl_tree *tree = planner->tree;
    crl_needs needs = {crl_list_update_values(planner), subtree, 0};
    for (int32_t front = 0; needs.own && front < tree->count; front++) {
        int64_t family = needs.own[front] + crl_sum_over_children(tree, needs.own, front);
        int64_t below = crl_sum_over_children(tree, subtree, front);
        subtree[front] = CRL_MAX(below, family);
        needs.least_budget = CRL_MAX(needs.least_budget, family);
    }
    return needs;
}

static void crl_add_level(crl_plan *plan, int32_t first, int32_t fronts) {
    plan->level[plan->levels].first = first;
    plan->level[plan->levels].factors_end = 0;
    plan->level[plan->levels++].fronts = fronts;
}

/* Levels go by depth, not height: fronts of one depth are alike in size, and each update matrix is
 * used by the very next level. */
CRL_INTERNAL int32_t crl_add_levels(const crl_planner *planner, int32_t first, int32_t end) {
    const crl_tree *tree = planner->tree;
    crl_plan *plan = planner->plan;
    int32_t first_level = plan->levels;
    while (first < end) {
        crl_add_level(plan, first, end - first);
        for (int32_t level_end = end; first < level_end; first++) {
            int32_t front = plan->sequence[first];
            for (int32_t c = tree->first_child[front]; c < tree->first_child[front + 1]; c++) {
                if (!crl_is_block_root(planner, tree->child[c])) {
                    plan->sequence[end++] = tree->child[c];
                }
            }
        }
    }
    for (int32_t low = first_level, high = plan->levels - 1; low < high; low++, high--) {
        crl_level deeper = plan->level[high];
        plan->level[high] = plan->level[low];
        plan->level[low] = deeper;
    }
    return end;
}

/* Makes a coarse block of the grouped subtrees. */
static void crl_close_group(crl_blocking *blocking) {
    const crl_plan *plan = blocking->planner->plan;
    int32_t end = blocking->placed + blocking->grouped;
    for (int32_t i = blocking->placed; i < end; i++) {
        blocking->waiting += blocking->needs->own[plan->sequence[i]];
    }
    blocking->placed = crl_add_levels(blocking->planner, blocking->placed, end);
    blocking->grouped = 0;
    blocking->group_need = 0;
}

/* A block may always take a quarter of the budget, or blocks would get tiny when little is left. */
static int crl_fits_budget(const crl_blocking *blocking, int64_t need) {
    return need <= CRL_MAX(blocking->budget - blocking->waiting, blocking->budget / 4);
}

/* Adds a whole subtree to a block, if it fits one. */
static int crl_group_subtree(crl_blocking *blocking, int32_t root) {
    if (!crl_fits_budget(blocking, blocking->group_need + blocking->needs->subtree[root])) {
        crl_close_group(blocking);
    }
    if (!crl_fits_budget(blocking, blocking->needs->subtree[root])) {
        return 0;
    }
    blocking->planner->plan->sequence[blocking->placed + blocking->grouped++] = root;
    blocking->group_need += blocking->needs->subtree[root];
    return 1;
}

static void crl_place_alone(crl_blocking *blocking, int32_t front) {
    crl_plan *plan = blocking->planner->plan;
    crl_close_group(blocking);
    crl_add_level(plan, blocking->placed, 1);
    plan->sequence[blocking->placed++] = front;
    const int64_t *own = blocking->needs->own;
    blocking->waiting += own[front] - crl_sum_over_children(blocking->planner->tree, own, front);
}

/* The front's next child, or -1. Those that exceed the whole budget go first. Along a long chain,
 * the update matrices of all its side branches would otherwise wait together. */
static int32_t crl_take_next_child(const crl_blocking *blocking, int32_t front) {
    const crl_tree *tree = blocking->planner->tree;
    int32_t children = tree->first_child[front + 1] - tree->first_child[front];
    while (blocking->turns[front] < 2 * children) {
        int32_t turn = blocking->turns[front]++;
        int32_t child = tree->child[tree->first_child[front] + turn % children];
        if ((blocking->needs->subtree[child] > blocking->budget) == (turn < children)) {
            return child;
        }
    }
    return -1;
}

/* Walks down from a root that is too large, to the subtrees that are not. */
static void crl_split_subtree(crl_blocking *blocking, int32_t root) {
    blocking->turns[root] = 0;
    for (int32_t front = root; front >= 0;) {
        int32_t child = crl_take_next_child(blocking, front);
        if (child < 0) {
            crl_place_alone(blocking, front);
            front = blocking->planner->tree->parent[front];
        } else if (!crl_group_subtree(blocking, child)) {
            front = child;
            blocking->turns[front] = 0;
        }
    }
}

CRL_INTERNAL void crl_form_levels_for(const crl_planner *planner, const crl_needs *needs,
                                      int64_t budget) {
    const crl_tree *tree = planner->tree;
    crl_plan *plan = planner->plan;
    crl_blocking blocking;
    memset(&blocking, 0, sizeof blocking);
    blocking.planner = planner;
    blocking.needs = needs;
    blocking.budget = CRL_MAX(budget, needs->least_budget);
    blocking.turns = CRL_RAW_TEMPORARY(planner->pool, int32_t, tree->count);
    if (!plan->level) {
        plan->sequence = CRL_RAW_LASTING(planner->pool, int32_t, tree->count);
        plan->level = CRL_RAW_LASTING(planner->pool, crl_level, tree->count);
    }
    plan->levels = 0;
    if (planner->pool->failed) {
        return;
    }
    for (int32_t front = 0; front < tree->count; front++) {
        if (tree->parent[front] < 0 && !crl_group_subtree(&blocking, front)) {
            crl_split_subtree(&blocking, front);
        }
    }
    crl_close_group(&blocking);
}

CRL_INTERNAL void crl_form_levels(const crl_planner *planner, int64_t budget) {
    int64_t *subtree = CRL_RAW_TEMPORARY(planner->pool, int64_t, planner->tree->count);
    crl_needs needs = crl_measure_needs(planner, subtree);
    if (needs.own) {
        crl_form_levels_for(planner, &needs, budget);
    }
}
