/* Searches for augmenting paths. The shortest ones are Dijkstra's, with slacks as lengths. */
#include "augment.h"

enum {
    CRL_AUGMENT_FREE_SCANS = 100, /* entries that a search may scan outside the budget */
    CRL_AUGMENT_RESERVE_SHARE = 2
};

/* ---- Steps of Dijkstra's search ---- */

/* Records a shorter path. Ties are common, and a vertex at the present level needs no heap. */
static inline void crl_augment_reach(crl_augment *search, int32_t target, int32_t parent,
                                     double distance) {
    int is_new = search->distance[target] == CRL_AUGMENT_UNREACHED;
    if (is_new) {
        search->reached[search->reached_count++] = target;
    }
    search->distance[target] = distance;
    search->parent[target] = parent;
    if (distance <= search->level) {
        search->settled[search->settled_count++] = target;
    } else {
        crl_heap_offer(&search->heap, target, distance, is_new);
    }
}

/* The distance across entry p, from a source whose distance less its price is `base`. Rounding
 * must not take it under the level, or a vertex could be settled twice. */
static inline double crl_augment_across(const crl_augment *search, double base, int64_t p) {
    double distance = base + search->from.cost[p] - search->to.price[search->from.pattern.index[p]];
    return CRL_MAX(distance, search->level);
}

static inline void crl_augment_scan(crl_augment *search, int32_t source, double source_distance) {
    const crl_pattern *pattern = &search->from.pattern;
    double base = source_distance - search->from.price[source];
    for (int64_t p = pattern->start[source]; p < pattern->start[source + 1]; p++) {
        double distance = crl_augment_across(search, base, p);
        if (distance < search->distance[pattern->index[p]]) {
            crl_augment_reach(search, pattern->index[p], source, distance);
        }
    }
}

/* The k-th nearest vertex, or -1 if it is not nearer than `bound`. Call it for each k in turn. */
static inline int32_t crl_augment_nearest(crl_augment *search, int32_t k, double bound) {
    while (k == search->settled_count) {
        if (search->heap.size == 0 || search->heap.item[0].distance >= bound) {
            return -1;
        }
        crl_heap_item item = crl_heap_pop(&search->heap);
        /* Otherwise it has been settled at the level since it entered the heap. */
        if (item.distance <= search->distance[item.vertex]) {
            search->level = item.distance;
            search->settled[search->settled_count++] = item.vertex;
        }
    }
    return search->level < bound ? search->settled[k] : -1;
}

/* Takes the slack out of all shortest paths up to `length`. The caller raises the roots by that. */
static void crl_augment_update_prices(crl_augment *search, double length) {
    for (int32_t k = 0; k < search->settled_count; k++) {
        int32_t target = search->settled[k];
        double change = length - search->distance[target];
        search->to.price[target] -= change;
        if (search->to.mate[target] >= 0) {
            search->from.price[search->to.mate[target]] += change;
        }
    }
}

/* Swaps the matched and the unmatched entries on the path that ends at a free vertex. */
static void crl_augment_flip(crl_augment *search, int32_t end) {
    for (int32_t target = end; target >= 0;) {
        int32_t source = search->parent[target];
        int32_t next = search->from.mate[source];
        search->from.mate[source] = target;
        search->to.mate[target] = source;
        target = next;
    }
}

static void crl_augment_forget(crl_augment *search) {
    for (int32_t k = 0; k < search->reached_count; k++) {
        search->distance[search->reached[k]] = CRL_AUGMENT_UNREACHED;
    }
    search->reached_count = 0;
    search->settled_count = 0;
    search->heap.size = 0;
    search->level = 0;
}

static void crl_augment_drop_matched_roots(crl_augment *search) {
    int32_t kept = 0;
    for (int32_t k = 0; k < search->root_count; k++) {
        if (search->from.mate[search->roots[k]] < 0) {
            search->roots[kept++] = search->roots[k];
        }
    }
    search->root_count = kept;
}

CRL_INTERNAL crl_augment crl_augment_begin(crl_assignment *assignment, int from_rows) {
    crl_augment search;
    memset(&search, 0, sizeof search);
    search.from = from_rows ? assignment->rows : assignment->cols;
    search.to = from_rows ? assignment->cols : assignment->rows;
    search.distance = assignment->room.distance;
    search.parent = assignment->room.parent;
    search.root = assignment->room.root;
    search.roots = assignment->room.roots;
    search.heap = assignment->room.heap;
    search.reached = assignment->room.reached;
    search.settled = assignment->room.settled;
    for (int32_t v = 0; v < search.from.pattern.n; v++) {
        if (search.from.mate[v] < 0) {
            search.roots[search.root_count++] = v;
        }
    }
    return search;
}

CRL_INTERNAL void crl_augment_postpone_hubs(crl_augment *search) {
    const int64_t *start = search->from.pattern.start;
    int32_t n = search->from.pattern.n;
    int64_t limit = CRL_AUGMENT_FREE_SCANS + 4 * start[n] / CRL_MAX(search->root_count, 1);
    int32_t count = 0;
    for (int32_t k = 0; k < search->root_count; k++) {
        int32_t root = search->roots[k];
        if (start[root + 1] - start[root] <= limit) {
            search->roots[count++] = root;
        }
    }
    for (int32_t v = 0; v < n; v++) {
        if (start[v + 1] - start[v] > limit) {
            if (search->from.mate[v] >= 0) {
                search->to.mate[search->from.mate[v]] = -1;
            }
            search->from.mate[v] = -1;
            search->roots[count++] = v;
        }
    }
    search->root_count = count;
}

/* ---- One root at a time (Duff and Koster, 2001) ---- */

/* The shortest augmenting path so far. */
typedef struct crl_augment_path {
    double length;
    int32_t end;
    int32_t before_end;
} crl_augment_path;

/* A scan that ignores whatever lies beyond the best path. */
static inline void crl_augment_scan_within(crl_augment *search, int32_t source,
                                           crl_augment_path *best) {
    const crl_pattern *pattern = &search->from.pattern;
    double base = search->level - search->from.price[source];
    for (int64_t p = pattern->start[source]; p < pattern->start[source + 1]; p++) {
        int32_t target = pattern->index[p];
        double distance = crl_augment_across(search, base, p);
        if (distance >= best->length || distance >= search->distance[target]) {
            continue;
        }
        if (search->to.mate[target] >= 0) {
            crl_augment_reach(search, target, source, distance);
        } else {
            best->length = distance;
            best->end = target;
            best->before_end = source;
        }
    }
}

/* Matches the root, unless that takes over `limit` entries. Returns how many it scanned. */
static int64_t crl_augment_one(crl_augment *search, int32_t root, int64_t limit) {
    const int64_t *start = search->from.pattern.start;
    crl_augment_path best = {CRL_AUGMENT_UNREACHED, -1, -1};
    int64_t scanned = 0;
    crl_augment_scan_within(search, root, &best);
    for (int32_t k = 0; crl_augment_nearest(search, k, best.length) >= 0; k++) {
        int32_t source = search->to.mate[search->settled[k]];
        if (scanned + start[source + 1] - start[source] > limit) {
            best.end = -1;
            break;
        }
        scanned += start[source + 1] - start[source];
        crl_augment_scan_within(search, source, &best);
    }
    if (best.end >= 0) {
        crl_augment_update_prices(search, best.length);
        search->from.price[root] += best.length;
        search->parent[best.end] = best.before_end;
        crl_augment_flip(search, best.end);
    }
    crl_augment_forget(search);
    return scanned;
}

/* Half of the budget is shared out evenly. The other half is a reserve, so that a few searches
 * through long rows do not leave work for a search of the whole graph. */
CRL_INTERNAL void crl_augment_each(crl_augment *search, int64_t budget) {
    int64_t reserve = budget / 2;
    int64_t share = CRL_AUGMENT_FREE_SCANS + reserve / CRL_MAX(search->root_count, 1);
    for (int32_t k = 0; k < search->root_count; k++) {
        int64_t limit = share + reserve / CRL_AUGMENT_RESERVE_SHARE;
        int64_t scanned = crl_augment_one(search, search->roots[k], limit);
        reserve -= CRL_MAX(scanned - share, 0);
    }
    crl_augment_drop_matched_roots(search);
}

/* ---- All roots at once ---- */

/* Grows a forest of shortest paths until it holds as many free vertices as it has roots. */
static void crl_augment_grow_forest(crl_augment *search) {
    for (int32_t k = 0; k < search->root_count; k++) {
        search->root[search->roots[k]] = search->roots[k];
        crl_augment_scan(search, search->roots[k], 0);
    }
    int32_t ends = 0;
    for (int32_t k = 0; ends < search->root_count; k++) {
        int32_t target = crl_augment_nearest(search, k, CRL_AUGMENT_UNREACHED);
        if (target < 0) {
            break;
        }
        int32_t source = search->to.mate[target];
        if (source < 0) {
            ends++;
        } else {
            search->root[source] = search->root[search->parent[target]];
            crl_augment_scan(search, source, search->level);
        }
    }
}

/* The trees are disjoint, so each can give one path. */
CRL_INTERNAL void crl_augment_all(crl_augment *search) {
    crl_augment_grow_forest(search);
    crl_augment_update_prices(search, search->level);
    for (int32_t k = 0; k < search->root_count; k++) {
        search->from.price[search->roots[k]] += search->level;
    }
    for (int32_t k = 0; k < search->settled_count; k++) {
        int32_t end = search->settled[k];
        if (search->to.mate[end] < 0 && search->from.mate[search->root[search->parent[end]]] < 0) {
            crl_augment_flip(search, end);
        }
    }
    crl_augment_forget(search);
    crl_augment_drop_matched_roots(search);
}

/* ---- Paths without slack (Pothen and Fan, 1990) ---- */

/* Steps from the source to an unvisited vertex over an entry without slack, and returns that
 * vertex or -1. It passes over `*tried` entries, and counts those that it tries. */
static int32_t crl_augment_step(crl_augment *search, int32_t source, int only_free, int backwards,
                                int32_t *tried) {
    const crl_pattern *pattern = &search->from.pattern;
    int64_t first = pattern->start[source];
    int64_t length = pattern->start[source + 1] - first;
    double base = -search->from.price[source];
    while (*tried < length) {
        int64_t p = first + (backwards ? length - 1 - *tried : *tried);
        int32_t target = pattern->index[p];
        ++*tried;
        if (search->distance[target] > 0 && (!only_free || search->to.mate[target] < 0) &&
            crl_augment_across(search, base, p) <= 0) {
            search->distance[target] = 0;
            search->parent[target] = source;
            search->reached[search->reached_count++] = target;
            return target;
        }
    }
    return -1;
}

static void crl_augment_descend(crl_augment *search, int32_t root, int backwards) {
    int32_t *tried = search->settled; /* for each source; this search settles nothing */
    int32_t source = root;
    tried[root] = 0;
    for (;;) {
        int32_t looked_ahead = 0;
        int32_t end = tried[source] ? -1 : crl_augment_step(search, source, 1, 0, &looked_ahead);
        if (end >= 0) {
            crl_augment_flip(search, end);
            return;
        }
        int32_t target = crl_augment_step(search, source, 0, backwards, &tried[source]);
        if (target >= 0) {
            source = search->to.mate[target];
            tried[source] = 0;
        } else if (source != root) {
            source = search->parent[search->from.mate[source]];
        } else {
            return;
        }
    }
}

CRL_INTERNAL void crl_augment_tight(crl_augment *search, int backwards) {
    for (int32_t k = 0; k < search->root_count; k++) {
        crl_augment_descend(search, search->roots[k], backwards);
    }
    crl_augment_forget(search);
    crl_augment_drop_matched_roots(search);
}
