/* Which device works on which front (after Geist and Ng, 1989).
 *
 * The fronts stand in a row, in their order, each as long as its cost, and every device gets an
 * equal stretch. A subtree is a stretch too. Where a cut goes through one, its root is a top front.
 * Large top fronts leave the row, since all devices share them; that moves the cuts, so it takes
 * several rounds. */
#include "spreader.h"

/* A cut may move by this share of a device's work, to spare a subtree. */
#define CRL_CUT_SLACK 0.02
/* A front's entry is moved in about the time of this many flops. */
#define CRL_FLOPS_AN_ENTRY 300

enum {
    CRL_FEWEST_SHARED_STRIPS = 3,
    CRL_CAREFUL_ROUNDS = 32 /* the next takes any path of shared fronts at once */
};

typedef struct crl_dealer {
    crl_spreader *spreader;
    double *end;           /* of each front in the row */
    double *stretch;       /* of its subtree */
    uint8_t *is_unsettled; /* it or an ancestor has left the row in this round */
    double quota;
    double slack; /* in quotas */
} crl_dealer;

static double crl_front_cost(const crl_front *front) {
    double pivots = front->pivots;
    double order = pivots + front->updates;
    double flops = 2 * pivots * (pivots * pivots / 3 + order * front->updates);
    return flops + CRL_FLOPS_AN_ENTRY * order * order;
}

static double crl_cost_in_row(const crl_spreader *spreader, int32_t f) {
    return spreader->site[f].is_shared ? 0 : crl_front_cost(&spreader->planner.plan->front[f]);
}

static void crl_line_up_fronts(crl_dealer *dealer) {
    const crl_spreader *spreader = dealer->spreader;
    const crl_tree *tree = spreader->planner.tree;
    double length = 0;
    double all_work = 0;
    memset(dealer->stretch, 0, (size_t)tree->count * sizeof *dealer->stretch);
    for (int32_t f = 0; f < tree->count; f++) {
        all_work += crl_front_cost(&spreader->planner.plan->front[f]);
        length += crl_cost_in_row(spreader, f);
        dealer->end[f] = length;
        dealer->stretch[f] += crl_cost_in_row(spreader, f);
        if (tree->parent[f] >= 0) {
            dealer->stretch[tree->parent[f]] += dealer->stretch[f];
        }
    }
    dealer->quota = CRL_MAX(length, 1.0) / spreader->request->devices;
    dealer->slack = CRL_CUT_SLACK * all_work / CRL_MAX(length, 1.0);
}

static int crl_is_cut(const crl_dealer *dealer, int32_t f) {
    double start = (dealer->end[f] - dealer->stretch[f]) / dealer->quota;
    double cut = ceil(start + dealer->slack);
    return cut < dealer->spreader->request->devices &&
           cut < dealer->end[f] / dealer->quota - dealer->slack;
}

static int crl_is_worth_sharing(const crl_planner *planner, const crl_front *front) {
    return crl_size_class(planner, front) == CRL_SMALL_CLASSES && front->pivots > 0 &&
           front->pivots + front->updates >=
               CRL_FEWEST_SHARED_STRIPS * planner->target->block_column_width;
}

/* Returns whether a front left the row. */
static int crl_deal_round(crl_dealer *dealer, int is_careful) {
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
        /* A collector's children do not stand together, so it is no stretch. */
        if (!spreader->is_top[f] && (front->pivots == 0 || crl_is_cut(dealer, f))) {
            spreader->is_top[f] = 1;
            site->is_shared = crl_is_worth_sharing(planner, front);
            dealer->is_unsettled[f] = site->is_shared && is_careful;
            has_moved |= site->is_shared;
        }
        double own = spreader->is_top[f] ? crl_cost_in_row(spreader, f) : dealer->stretch[f];
        int32_t device = (int32_t)((dealer->end[f] - own / 2) / dealer->quota);
        site->device = CRL_MIN(device, spreader->request->devices - 1);
    }
    return has_moved;
}

/* The subtrees come first, and then the top fronts by falling depth. Returns 0 without memory. */
static int crl_order_fronts(crl_spreader *spreader) {
    const crl_tree *tree = spreader->planner.tree;
    int32_t *key = CRL_NEW(spreader->planner.mem, int32_t, 2 * (int64_t)tree->count + 2);
    if (!key) {
        return 0;
    }
    for (int32_t f = tree->count - 1; f >= 0; f--) {
        crl_site *site = &spreader->site[f];
        site->depth = tree->parent[f] < 0 ? 0 : spreader->site[tree->parent[f]].depth + 1;
        key[f] = spreader->is_top[f] ? tree->count - site->depth : 0;
    }
    crl_bucket_items(tree->count + 1, tree->count, key, key + tree->count, spreader->order);
    crl_free(spreader->planner.mem, key);

    /* The first strip has the least work, so the shared fronts start on the devices in turn. */
    int32_t turn = 0;
    for (int32_t place = 0; place < tree->count; place++) {
        crl_site *site = &spreader->site[spreader->order[place]];
        site->device = site->is_shared ? turn++ % spreader->request->devices : site->device;
    }
    return 1;
}

CRL_INTERNAL caracal_status crl_share_out_fronts(crl_spreader *spreader) {
    const crl_memory *mem = spreader->planner.mem;
    int32_t fronts = spreader->planner.tree->count;
    crl_dealer dealer = {spreader,
                         CRL_NEW(mem, double, fronts),
                         CRL_NEW(mem, double, fronts),
                         CRL_NEW(mem, uint8_t, fronts),
                         0,
                         0};
    int has_room = dealer.end && dealer.stretch && dealer.is_unsettled;
    int has_moved = has_room && spreader->request->devices > 1;
    for (int round = 0; has_moved && round < 2 * CRL_CAREFUL_ROUNDS; round++) {
        has_moved = crl_deal_round(&dealer, round < CRL_CAREFUL_ROUNDS);
    }
    has_room = has_room && crl_order_fronts(spreader);
    crl_free(mem, dealer.end);
    crl_free(mem, dealer.stretch);
    crl_free(mem, dealer.is_unsettled);
    return has_room ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}
