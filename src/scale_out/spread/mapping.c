/* Mapping subtrees to devices (after Geist and Ng, 1989).
 *
 * The fronts are laid along a line in postorder, each as long as its cost, and the line is cut into
 * an equal interval for each device. A subtree is an interval too. Where a cut goes through one,
 * its root is a top front. Large top fronts are shared by all devices, so they are taken off the
 * line. That moves the cuts, so it takes several rounds. */
#include "spreader.h"

/* A cut may move by this share of a device's work, to keep a subtree whole. */
#define CRL_CUT_SLACK 0.02
/* A front's entry is moved in about the time of this many flops. */
#define CRL_FLOPS_AN_ENTRY 300

enum {
    CRL_FEWEST_SHARED_STRIPS = 3,
    CRL_CAREFUL_ROUNDS = 32 /* rounds that share one depth of fronts; later ones share any number */
};

typedef struct crl_mapper {
    crl_spreader *spreader;
    double *end;           /* of each front on the line */
    double *length;        /* the cost of its subtree */
    uint8_t *is_unsettled; /* it or an ancestor has left the line in this round */
    double quota;
    double slack; /* in quotas */
} crl_mapper;

static double crl_front_cost(const crl_front *front) {
    double pivots = front->pivots;
    double order = pivots + front->updates;
    double flops = 2 * pivots * (pivots * pivots / 3 + order * front->updates);
    return flops + CRL_FLOPS_AN_ENTRY * order * order;
}

static double crl_cost_on_line(const crl_spreader *spreader, int32_t f) {
    return spreader->mapping[f].is_shared ? 0 : crl_front_cost(&spreader->plain.front[f]);
}

static void crl_line_up_fronts(crl_mapper *mapper) {
    const crl_spreader *spreader = mapper->spreader;
    const crl_tree *tree = spreader->planner.tree;
    double total = 0;
    double all_work = 0;
    memset(mapper->length, 0, (size_t)tree->count * sizeof *mapper->length);
    for (int32_t f = 0; f < tree->count; f++) {
        all_work += crl_front_cost(&spreader->plain.front[f]);
        total += crl_cost_on_line(spreader, f);
        mapper->end[f] = total;
        mapper->length[f] += crl_cost_on_line(spreader, f);
        if (tree->parent[f] >= 0) {
            mapper->length[tree->parent[f]] += mapper->length[f];
        }
    }
    mapper->quota = CRL_MAX(total, 1.0) / spreader->request->devices;
    mapper->slack = CRL_CUT_SLACK * all_work / CRL_MAX(total, 1.0);
}

static int crl_is_cut(const crl_mapper *mapper, int32_t f) {
    double start = (mapper->end[f] - mapper->length[f]) / mapper->quota;
    double cut = ceil(start + mapper->slack);
    return cut < mapper->spreader->request->devices &&
           cut < mapper->end[f] / mapper->quota - mapper->slack;
}

static int crl_is_worth_sharing(const crl_planner *planner, const crl_front *front) {
    return crl_size_class(planner, front) == CRL_SMALL_CLASSES && front->pivots > 0 &&
           front->pivots + front->updates >=
               CRL_FEWEST_SHARED_STRIPS * planner->target->block_column_width;
}

/* Returns whether a front left the line. */
static int crl_map_round(crl_mapper *mapper, int is_careful) {
    crl_spreader *spreader = mapper->spreader;
    const crl_planner *planner = &spreader->planner;
    int has_moved = 0;
    crl_line_up_fronts(mapper);
    for (int32_t f = planner->tree->count - 1; f >= 0; f--) {
        const crl_front *front = &spreader->plain.front[f];
        int32_t parent = planner->tree->parent[f];
        crl_mapping *mapping = &spreader->mapping[f];
        mapper->is_unsettled[f] = parent >= 0 && mapper->is_unsettled[parent];
        if (parent >= 0 && (!spreader->is_top[parent] || mapper->is_unsettled[f])) {
            mapping->device = spreader->mapping[parent].device;
            continue;
        }
        /* A collector's children do not stand together, so its subtree is no interval. */
        if (!spreader->is_top[f] && (front->pivots == 0 || crl_is_cut(mapper, f))) {
            spreader->is_top[f] = 1;
            mapping->is_shared = crl_is_worth_sharing(planner, front);
            mapper->is_unsettled[f] = mapping->is_shared && is_careful;
            has_moved |= mapping->is_shared;
        }
        double own = spreader->is_top[f] ? crl_cost_on_line(spreader, f) : mapper->length[f];
        int32_t device = (int32_t)((mapper->end[f] - own / 2) / mapper->quota);
        mapping->device = CRL_MIN(device, spreader->request->devices - 1);
        /* The lead solves with the small blocks of a block triangular form. */
        mapping->device *= crl_is_in_core(planner->tree, front->first_pivot);
    }
    return has_moved;
}

/* The subtrees come first, and then the top fronts by falling depth. */
static void crl_order_fronts(crl_spreader *spreader, int32_t *key, int32_t *first_of_key) {
    const crl_tree *tree = spreader->planner.tree;
    for (int32_t f = tree->count - 1; f >= 0; f--) {
        crl_mapping *mapping = &spreader->mapping[f];
        mapping->depth = tree->parent[f] < 0 ? 0 : spreader->mapping[tree->parent[f]].depth + 1;
        key[f] = spreader->is_top[f] ? tree->count - mapping->depth : 0;
    }
    crl_bucket_items(tree->count + 1, tree->count, key, first_of_key, spreader->order);

    /* The first strip has the least work, so the shared fronts start on the devices in turn. */
    int32_t turn = 0;
    for (int32_t place = 0; place < tree->count; place++) {
        crl_mapping *mapping = &spreader->mapping[spreader->order[place]];
        mapping->device =
            mapping->is_shared ? turn++ % spreader->request->devices : mapping->device;
    }
}

CRL_INTERNAL void crl_map_fronts(crl_spreader *spreader) {
    crl_pool *pool = spreader->planner.pool;
    int32_t fronts = spreader->planner.tree->count;
    crl_mapper mapper = {spreader, NULL, NULL, NULL, 0, 0};
    mapper.end = CRL_TEMPORARY(pool, double, fronts);
    mapper.length = CRL_TEMPORARY(pool, double, fronts);
    mapper.is_unsettled = CRL_TEMPORARY(pool, uint8_t, fronts);
    int32_t *key = CRL_TEMPORARY(pool, int32_t, fronts);
    int32_t *first_of_key = CRL_TEMPORARY(pool, int32_t, fronts + 2);
    if (pool->failed) {
        return;
    }
    int has_moved = spreader->request->devices > 1;
    for (int round = 0; has_moved && round < 2 * CRL_CAREFUL_ROUNDS; round++) {
        has_moved = crl_map_round(&mapper, round < CRL_CAREFUL_ROUNDS);
    }
    crl_order_fronts(spreader, key, first_of_key);
}
