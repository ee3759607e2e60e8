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
    CRL_CAREFUL_ROUNDS = 32 /* these share one depth of fronts each; later ones share any number */
};

typedef struct crl_dealer {
    crl_spreader *spreader;
    double *end;           /* of each front on the line */
    double *length;        /* the cost of its subtree */
    uint8_t *is_unsettled; /* it or an ancestor has left the line in this round */
    double quota;
    double slack; /* in quotas */
} crl_dealer;

static double crl_front_cost(const crl_front *front) {
    double pivots = front->pivots;
    double order = pivots + front->updates;
    double flops = 2 * pivots * (pivots * pivots / 3 + order * front->updates);
    return flops + CRL_FLOPS_AN_ENTRY * order * order;
}

static double crl_cost_on_line(const crl_spreader *spreader, int32_t f) {
    return spreader->site[f].is_shared ? 0 : crl_front_cost(&spreader->planner.plan->front[f]);
}

static void crl_line_up_fronts(crl_dealer *dealer) {
    const crl_spreader *spreader = dealer->spreader;
    const crl_tree *tree = spreader->planner.tree;
    double total = 0;
    double all_work = 0;
    memset(dealer->length, 0, (size_t)tree->count * sizeof *dealer->length);
    for (int32_t f = 0; f < tree->count; f++) {
        all_work += crl_front_cost(&spreader->planner.plan->front[f]);
        total += crl_cost_on_line(spreader, f);
        dealer->end[f] = total;
        dealer->length[f] += crl_cost_on_line(spreader, f);
        if (tree->parent[f] >= 0) {
            dealer->length[tree->parent[f]] += dealer->length[f];
        }
    }
    dealer->quota = CRL_MAX(total, 1.0) / spreader->request->devices;
    dealer->slack = CRL_CUT_SLACK * all_work / CRL_MAX(total, 1.0);
}

static int crl_is_cut(const crl_dealer *dealer, int32_t f) {
    double start = (dealer->end[f] - dealer->length[f]) / dealer->quota;
    double cut = ceil(start + dealer->slack);
    return cut < dealer->spreader->request->devices &&
           cut < dealer->end[f] / dealer->quota - dealer->slack;
}

static int crl_is_worth_sharing(const crl_planner *planner, const crl_front *front) {
    return crl_size_class(planner, front) == CRL_SMALL_CLASSES && front->pivots > 0 &&
           front->pivots + front->updates >=
               CRL_FEWEST_SHARED_STRIPS * planner->target->block_column_width;
}

/* Returns whether a front left the line. */
static int crl_map_round(crl_dealer *dealer, int is_careful) {
    crl_spreader *spreader = dealer->spreader;
    const crl_planner *planner = &spreader->planner;
    int has_moved = 0;
    crl_line_up_fronts(dealer);
    for (int32_t f = planner->tree->count - 1; f >= 0; f--) {
        const crl_front *front = &planner->plan->front[f];
        int32_t parent = planner->tree->parent[f];
        crl_site *site = &spreader->site[f];
        dealer->is_unsettled[f] = parent >= 0 && dealer->is_unsettled[parent];
        if (parent >= 0 && (!spreader->is_top[parent] || dealer->is_unsettled[f])) {
            site->device = spreader->site[parent].device;
            continue;
        }
        /* A collector's children do not stand together, so its subtree is no interval. */
        if (!spreader->is_top[f] && (front->pivots == 0 || crl_is_cut(dealer, f))) {
            spreader->is_top[f] = 1;
            site->is_shared = crl_is_worth_sharing(planner, front);
            dealer->is_unsettled[f] = site->is_shared && is_careful;
            has_moved |= site->is_shared;
        }
        double own = spreader->is_top[f] ? crl_cost_on_line(spreader, f) : dealer->length[f];
        int32_t device = (int32_t)((dealer->end[f] - own / 2) / dealer->quota);
        site->device = CRL_MIN(device, spreader->request->devices - 1);
    }
    return has_moved;
}

/* The subtrees come first, and then the top fronts by falling depth. */
static void crl_order_fronts(crl_spreader *spreader, int32_t *key, int32_t *first_of_key) {
    const crl_tree *tree = spreader->planner.tree;
    for (int32_t f = tree->count - 1; f >= 0; f--) {
        crl_site *site = &spreader->site[f];
        site->depth = tree->parent[f] < 0 ? 0 : spreader->site[tree->parent[f]].depth + 1;
        key[f] = spreader->is_top[f] ? tree->count - site->depth : 0;
    }
    crl_bucket_items(tree->count + 1, tree->count, key, first_of_key, spreader->order);

    /* The first strip has the least work, so the shared fronts start on the devices in turn. */
    int32_t turn = 0;
    for (int32_t place = 0; place < tree->count; place++) {
        crl_site *site = &spreader->site[spreader->order[place]];
        site->device = site->is_shared ? turn++ % spreader->request->devices : site->device;
    }
}

CRL_INTERNAL void crl_share_out_fronts(crl_spreader *spreader) {
    crl_pool *pool = spreader->planner.pool;
    int32_t fronts = spreader->planner.tree->count;
    crl_dealer dealer = {spreader, NULL, NULL, NULL, 0, 0};
    dealer.end = CRL_TEMPORARY(pool, double, fronts);
    dealer.length = CRL_TEMPORARY(pool, double, fronts);
    dealer.is_unsettled = CRL_TEMPORARY(pool, uint8_t, fronts);
    int32_t *key = CRL_TEMPORARY(pool, int32_t, fronts);
    int32_t *first_of_key = CRL_TEMPORARY(pool, int32_t, fronts + 2);
    if (pool->failed) {
        return;
    }
    int has_moved = spreader->request->devices > 1;
    for (int round = 0; has_moved && round < 2 * CRL_CAREFUL_ROUNDS; round++) {
        has_moved = crl_map_round(&dealer, round < CRL_CAREFUL_ROUNDS);
    }
    crl_order_fronts(spreader, key, first_of_key);
}
