/* Searches for augmenting paths. The shortest ones are Dijkstra's, with slacks as lengths. */
#include "augment.h"

enum {
    CRL_AUGMENT_HEAP_ARITY = 4,
    CRL_AUGMENT_FREE_SCANS = 100, /* entries that a search may scan outside the budget */
    CRL_AUGMENT_RESERVE_SHARE = 32,
    CRL_AUGMENT_MOST_SWEEPS = 4
};

/* ---- The heap ---- */

static inline void crl_augment_place(crl_augment *search, int32_t place,
                                     crl_assignment_label label) {
    search->heap[place] = label;
    search->to[label.vertex].heap_place = place;
}

static void crl_augment_sift_up(crl_augment *search, int32_t place, crl_assignment_label label) {
    while (place > 0) {
        int32_t above = (place - 1) / CRL_AUGMENT_HEAP_ARITY;
        if (search->heap[above].distance <= label.distance) {
            break;
        }
        crl_augment_place(search, place, search->heap[above]);
        place = above;
    }
    crl_augment_place(search, place, label);
}

static crl_assignment_label crl_augment_pop(crl_augment *search) {
    const crl_assignment_label *heap = search->heap;
    crl_assignment_label nearest = heap[0];
    crl_assignment_label last = heap[--search->heap_size];
    int64_t place = 0;
    for (int64_t child = 1; child < search->heap_size; child = CRL_AUGMENT_HEAP_ARITY * place + 1) {
        int64_t end = CRL_MIN(child + CRL_AUGMENT_HEAP_ARITY, search->heap_size);
        for (int64_t other = child + 1; other < end; other++) {
            child = heap[other].distance < heap[child].distance ? other : child;
        }
        if (heap[child].distance >= last.distance) {
            break;
        }
        crl_augment_place(search, (int32_t)place, heap[child]);
        place = child;
    }
    crl_augment_place(search, (int32_t)place, last);
    return nearest;
}

/* ---- Steps of Dijkstra's search ---- */

/* Records a shorter path. Ties are common, and a vertex at the present level needs no heap. */
static inline void crl_augment_reach(crl_augment *search, int32_t target, int32_t parent,
                                     double distance) {
    crl_assignment_vertex *vertex = &search->to[target];
    int is_new = vertex->parent < 0;
    if (is_new) {
        search->reached[search->reached_count++] = target;
    }
    vertex->distance = distance;
    vertex->parent = parent;
    if (distance <= search->level) {
        search->settled[search->settled_count++] = target;
    } else {
        crl_assignment_label label = {distance, target};
        crl_augment_sift_up(search, is_new ? search->heap_size++ : vertex->heap_place, label);
    }
}

/* The distance across entry p, from a source whose distance less its price is `base`. Rounding
 * must not take it under the level, or a vertex could be settled twice. */
static inline double crl_augment_across(const crl_augment *search, double base, int64_t p) {
    double distance = base + search->from.cost[p] - search->to[search->from.pattern.index[p]].price;
    return CRL_MAX(distance, search->level);
}

static inline void crl_augment_scan(crl_augment *search, int32_t source, double source_distance) {
    const crl_pattern *pattern = &search->from.pattern;
    double base = source_distance - search->from.vertex[source].price;
    for (int64_t p = pattern->start[source]; p < pattern->start[source + 1]; p++) {
        double distance = crl_augment_across(search, base, p);
        if (distance < search->to[pattern->index[p]].distance) {
            crl_augment_reach(search, pattern->index[p], source, distance);
        }
    }
}

/* The k-th nearest vertex, or -1 if it is not nearer than `bound`. Call it for each k in turn. */
static inline int32_t crl_augment_nearest(crl_augment *search, int32_t k, double bound) {
    while (k == search->settled_count) {
        if (search->heap_size == 0 || search->heap[0].distance >= bound) {
            return -1;
        }
        crl_assignment_label label = crl_augment_pop(search);
        /* Otherwise it has been settled at the level since it entered the heap. */
        if (label.distance <= search->to[label.vertex].distance) {
            search->level = label.distance;
            search->settled[search->settled_count++] = label.vertex;
        }
    }
    return search->level < bound ? search->settled[k] : -1;
}

/* Takes the slack out of all shortest paths up to `length`. The caller raises the roots by that. */
static void crl_augment_update_prices(crl_augment *search, double length) {
    for (int32_t k = 0; k < search->settled_count; k++) {
        crl_assignment_vertex *vertex = &search->to[search->settled[k]];
        vertex->price -= length - vertex->distance;
        if (vertex->mate >= 0) {
            search->from.vertex[vertex->mate].price += length - vertex->distance;
        }
    }
}

/* Swaps the matched and the unmatched entries on the path that ends at a free vertex. */
static void crl_augment_flip(crl_augment *search, int32_t end) {
    for (int32_t target = end; target >= 0;) {
        int32_t source = search->to[target].parent;
        int32_t next = search->from.vertex[source].mate;
        search->from.vertex[source].mate = target;
        search->to[target].mate = source;
        target = next;
    }
}

static void crl_augment_forget(crl_augment *search) {
    for (int32_t k = 0; k < search->reached_count; k++) {
        search->to[search->reached[k]].distance = CRL_AUGMENT_UNREACHED;
        search->to[search->reached[k]].parent = -1;
    }
    search->reached_count = 0;
    search->settled_count = 0;
    search->heap_size = 0;
    search->level = 0;
}

static void crl_augment_drop_matched_roots(crl_augment *search) {
    int32_t kept = 0;
    for (int32_t k = 0; k < search->root_count; k++) {
        if (search->from.vertex[search->roots[k]].mate < 0) {
            search->roots[kept++] = search->roots[k];
        }
    }
    search->root_count = kept;
}

CRL_INTERNAL crl_augment crl_augment_begin(crl_assignment *assignment, int from_rows) {
    crl_augment search;
    memset(&search, 0, sizeof search);
    search.from = from_rows ? assignment->rows : assignment->cols;
    search.to = from_rows ? assignment->cols.vertex : assignment->rows.vertex;
    search.roots = assignment->roots;
    search.heap = assignment->heap;
    search.reached = assignment->reached;
    search.settled = assignment->settled;
    for (int32_t v = 0; v < search.from.pattern.n; v++) {
        if (search.from.vertex[v].mate < 0) {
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
        crl_assignment_vertex *vertex = &search->from.vertex[v];
        if (start[v + 1] - start[v] > limit) {
            if (vertex->mate >= 0) {
                search->to[vertex->mate].mate = -1;
            }
            vertex->mate = -1;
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
    double base = search->level - search->from.vertex[source].price;
    for (int64_t p = pattern->start[source]; p < pattern->start[source + 1]; p++) {
        int32_t target = pattern->index[p];
        double distance = crl_augment_across(search, base, p);
        if (distance >= best->length || distance >= search->to[target].distance) {
            continue;
        }
        if (search->to[target].mate >= 0) {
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
        int32_t source = search->to[search->settled[k]].mate;
        if (scanned + start[source + 1] - start[source] > limit) {
            best.end = -1;
            break;
        }
        scanned += start[source + 1] - start[source];
        crl_augment_scan_within(search, source, &best);
    }
    if (best.end >= 0) {
        crl_augment_update_prices(search, best.length);
        search->from.vertex[root].price += best.length;
        search->to[best.end].parent = best.before_end;
        search->reached[search->reached_count++] = best.end;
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
    crl_assignment_vertex *from = search->from.vertex;
    for (int32_t k = 0; k < search->root_count; k++) {
        from[search->roots[k]].root = search->roots[k];
        crl_augment_scan(search, search->roots[k], 0);
    }
    int32_t ends = 0;
    for (int32_t k = 0; ends < search->root_count; k++) {
        int32_t target = crl_augment_nearest(search, k, CRL_AUGMENT_UNREACHED);
        if (target < 0) {
            break;
        }
        crl_assignment_vertex *vertex = &search->to[target];
        vertex->root = from[vertex->parent].root;
        if (vertex->mate < 0) {
            ends++;
        } else {
            from[vertex->mate].root = vertex->root;
            crl_augment_scan(search, vertex->mate, search->level);
        }
    }
}

/* The trees are disjoint, so each can give one path. */
CRL_INTERNAL void crl_augment_all(crl_augment *search) {
    crl_assignment_vertex *from = search->from.vertex;
    crl_augment_grow_forest(search);
    crl_augment_update_prices(search, search->level);
    for (int32_t k = 0; k < search->root_count; k++) {
        from[search->roots[k]].price += search->level;
    }
    for (int32_t k = 0; k < search->settled_count; k++) {
        const crl_assignment_vertex *vertex = &search->to[search->settled[k]];
        if (vertex->mate < 0 && from[vertex->root].mate < 0) {
            crl_augment_flip(search, search->settled[k]);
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
    double base = -search->from.vertex[source].price;
    while (*tried < length) {
        int64_t p = first + (backwards ? length - 1 - *tried : *tried);
        crl_assignment_vertex *vertex = &search->to[pattern->index[p]];
        ++*tried;
        if (vertex->parent < 0 && (!only_free || vertex->mate < 0) &&
            crl_augment_across(search, base, p) <= 0) {
            vertex->parent = source;
            search->reached[search->reached_count++] = pattern->index[p];
            return pattern->index[p];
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
            source = search->to[target].mate;
            tried[source] = 0;
        } else if (source != root) {
            source = search->to[search->from.vertex[source].mate].parent;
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

/* ---- Room for prices to rise ---- */

/* Scans the mate of each vertex whose distance has fallen since its last scan. Here a parent marks
 * such a vertex. Returns how many there were. */
static int32_t crl_augment_sweep(crl_augment *search, int backwards) {
    const crl_pattern *pattern = &search->from.pattern;
    crl_assignment_vertex *to = search->to;
    int32_t scanned = 0;
    for (int32_t k = 0; k < pattern->n; k++) {
        int32_t source = backwards ? pattern->n - 1 - k : k;
        crl_assignment_vertex *mate = &to[search->from.vertex[source].mate];
        if (mate->parent < 0) {
            continue;
        }
        double base = mate->distance - search->from.vertex[source].price;
        for (int64_t p = pattern->start[source]; p < pattern->start[source + 1]; p++) {
            crl_assignment_vertex *vertex = &to[pattern->index[p]];
            double distance = base + search->from.cost[p] - vertex->price;
            vertex->parent &= (distance < vertex->distance) - 1;
            vertex->distance = CRL_MIN(distance, vertex->distance);
        }
        mate->parent = -1;
        scanned++;
    }
    return scanned;
}

/* A vertex that rises makes its mate fall, and the mate's neighbours can then rise by as much and
 * their slack. So the rises are shortest paths, which begin at each vertex with its own limit.
 * Most are short, and sweeps in memory order find those far faster than a heap does. */
CRL_INTERNAL void crl_augment_find_rises(crl_augment *search) {
    int32_t n = search->from.pattern.n;
    crl_assignment_vertex *to = search->to;
    for (int32_t v = 0; v < n; v++) {
        to[v].distance = (search->from.vertex[to[v].mate].price - to[v].price) / 2;
        to[v].parent = 0;
    }
    for (int sweep = 0; sweep < CRL_AUGMENT_MOST_SWEEPS; sweep++) {
        if (crl_augment_sweep(search, sweep % 2) < n / 4) {
            break;
        }
    }
    search->level = -CRL_AUGMENT_UNREACHED;
    for (int32_t v = 0; v < n; v++) {
        if (to[v].parent >= 0) {
            to[v].parent = -1;
            crl_augment_reach(search, v, 0, to[v].distance);
        }
    }
    for (int32_t k = 0; crl_augment_nearest(search, k, CRL_AUGMENT_UNREACHED) >= 0; k++) {
        crl_augment_scan(search, to[search->settled[k]].mate, search->level);
    }
}
