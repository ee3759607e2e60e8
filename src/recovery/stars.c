/* Elimination of floating parts on the host, by the star-mesh transform. A node's pivot is the sum
 * of its links, and eliminating it only adds to those between its neighbours. Nothing is
 * subtracted, so every link keeps its digits (Grassmann, Taksar and Heyman, 1985).
 *
 * Each part's stiffest node comes last. It is left with no links, and x is zero there, which keeps
 * the terms of A x near their least. */
#include "links.h"

/* The most links that a node may have when its turn comes. It bounds the work and the memory for
 * each node. Wider meshes have short paths, and so lose little to rounding. */
enum { CRL_MOST_LINKS_OF_STAR = 128 };

/* Work arrays, by place. */
typedef struct crl_star_tree {
    int32_t *parent; /* in the elimination tree, or -1 */
    int32_t *seen_by;
    int32_t *count; /* of its links so far */
} crl_star_tree;

/* A link between places k and i gives one to i from every place on the tree's path between them
 * (Liu, 1990). They are listed once there is room, and else only counted. Returns whether
 * they fit. */
static int crl_link_path(const crl_stars *stars, const crl_star_tree *tree, int32_t k, int32_t i) {
    for (; k != i && tree->seen_by[k] != i; k = tree->parent[k]) {
        if (tree->count[k] == CRL_MOST_LINKS_OF_STAR) {
            return 0;
        }
        if (stars->later) {
            stars->later[stars->start[k] + tree->count[k]] = i;
        }
        tree->count[k]++;
        tree->seen_by[k] = i;
        tree->parent[k] = tree->parent[k] < 0 ? i : tree->parent[k];
    }
    return 1;
}

/* Each star's links come out in order of place. Those of A get their values, in `share`. */
static int crl_list_links(const crl_links *links, const crl_star_tree *tree) {
    const crl_stars *stars = &links->stars;
    int32_t n = links->system->n;
    crl_fill(tree->parent, n, -1);
    crl_fill(tree->seen_by, n, -1);
    crl_fill(tree->count, n, 0);
    for (int32_t next = 0; next < n; next++) {
        int32_t node = links->order[next];
        int32_t i = links->place[node];
        crl_entry_range row = crl_row_of_node(links, node);
        for (int32_t p = row.first; p < row.end && crl_part_of_node(links, node)->floats; p++) {
            int32_t k = links->place[crl_far_node(links, p)];
            if (k >= i || !crl_is_link(links, node, p)) {
                continue;
            }
            if (!crl_link_path(stars, tree, k, i)) {
                return 0;
            }
            if (stars->later) {
                crl_number *link = &stars->share[stars->start[k] + tree->count[k] - 1];
                *link = crl_number_less(*link, links->weight[node], crl_linking_entry(links, p));
            }
        }
    }
    return 1;
}

static void crl_eliminate_star(const crl_stars *stars, int32_t k) {
    int64_t end = stars->start[k + 1];
    crl_number pivot = crl_number_of(0, 0);
    for (int64_t p = stars->start[k]; p < end; p++) {
        pivot = crl_number_sum(pivot, stars->share[p]);
    }
    stars->pivot[k] = pivot;
    for (int64_t p = stars->start[k]; p < end; p++) {
        int64_t target = stars->start[stars->later[p]];
        stars->share[p] = crl_number_quotient(stars->share[p], pivot);
        for (int64_t q = p + 1; q < end; q++) {
            while (stars->later[target] != stars->later[q]) {
                target++;
            }
            stars->share[target] =
                crl_number_plus(stars->share[target], stars->share[p], stars->share[q]);
        }
    }
}

static caracal_status crl_make_stars(const crl_memory *mem, crl_links *links,
                                     const crl_star_tree *tree) {
    crl_stars *stars = &links->stars;
    int32_t n = links->system->n;
    if (!crl_order_nodes(links) || !crl_list_links(links, tree)) {
        return CARACAL_INACCURATE;
    }
    stars->start[0] = 0;
    for (int32_t k = 0; k < n; k++) {
        stars->start[k + 1] = stars->start[k] + tree->count[k];
    }
    stars->later = CRL_NEW(mem, int32_t, stars->start[n]);
    stars->share = CRL_NEW_ZEROED(mem, crl_number, stars->start[n]);
    stars->pivot = CRL_NEW(mem, crl_number, n);
    links->b = CRL_NEW(mem, crl_number, n);
    links->x = CRL_NEW(mem, crl_number, n);
    links->flow = CRL_NEW(mem, crl_number, n);
    if (!stars->later || !stars->share || !stars->pivot || !links->b || !links->x || !links->flow) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_list_links(links, tree);
    for (int32_t k = 0; k < n; k++) {
        crl_eliminate_star(stars, k);
    }
    return CARACAL_OK;
}

CRL_INTERNAL void crl_free_stars(const crl_memory *mem, crl_links *links) {
    crl_free(mem, links->order);
    crl_free(mem, links->place);
    crl_free(mem, links->b);
    crl_free(mem, links->x);
    crl_free(mem, links->flow);
    crl_free(mem, links->stars.start);
    crl_free(mem, links->stars.later);
    crl_free(mem, links->stars.share);
    crl_free(mem, links->stars.pivot);
    links->order = NULL;
    links->place = NULL;
    links->b = NULL;
    links->x = NULL;
    links->flow = NULL;
    memset(&links->stars, 0, sizeof links->stars);
}

CRL_INTERNAL caracal_status crl_need_stars(const crl_memory *mem, crl_links *links) {
    int32_t n = links->system->n;
    if (links->order || links->has_no_stars) {
        return links->order ? CARACAL_OK : CARACAL_INACCURATE;
    }
    crl_star_tree tree;
    tree.parent = CRL_NEW(mem, int32_t, n);
    tree.seen_by = CRL_NEW(mem, int32_t, n);
    tree.count = CRL_NEW(mem, int32_t, n);
    links->order = CRL_NEW(mem, int32_t, n);
    links->place = CRL_NEW(mem, int32_t, n);
    links->stars.start = CRL_NEW(mem, int64_t, (int64_t)n + 1);
    int has_memory = tree.parent && tree.seen_by && tree.count && links->order && links->place &&
                     links->stars.start;
    caracal_status status = has_memory ? crl_make_stars(mem, links, &tree) : CARACAL_OUT_OF_MEMORY;
    crl_free(mem, tree.parent);
    crl_free(mem, tree.seen_by);
    crl_free(mem, tree.count);
    links->has_no_stars = status == CARACAL_INACCURATE;
    if (status != CARACAL_OK) {
        crl_free_stars(mem, links);
    }
    return status;
}

static void crl_sweep_stars(const crl_links *links) {
    const crl_stars *stars = &links->stars;
    crl_number *flow = links->flow;
    for (int32_t k = 0; k < links->system->n; k++) {
        for (int64_t p = stars->start[k]; p < stars->start[k + 1]; p++) {
            int32_t i = stars->later[p];
            flow[i] = crl_number_plus(flow[i], stars->share[p], flow[k]);
        }
    }
    for (int32_t k = links->system->n - 1; k >= 0; k--) {
        int has_links = stars->start[k] < stars->start[k + 1];
        flow[k] = has_links ? crl_number_quotient(flow[k], stars->pivot[k]) : crl_number_of(0, 0);
        for (int64_t p = stars->start[k]; p < stars->start[k + 1]; p++) {
            flow[k] = crl_number_plus(flow[k], stars->share[p], flow[stars->later[p]]);
        }
    }
}

CRL_INTERNAL void crl_solve_by_stars(const crl_links *links) {
    int32_t n = links->system->n;
    crl_find_offsets(links);
    memset(links->flow, 0, (size_t)n * sizeof *links->flow);
    for (int32_t node = 0; node < n; node++) {
        if (crl_part_of_node(links, node)->floats && !links->is_source[node]) {
            crl_number *flow = &links->flow[links->place[node]];
            crl_number load = crl_current_left(links, node, links->b[node]);
            *flow = crl_number_plus(*flow, links->weight[node], load);
        }
    }
    crl_sweep_stars(links);
    for (int32_t node = 0; node < n; node++) {
        if (!links->is_source[node]) {
            links->x[node] = crl_number_sum(links->x[node], links->flow[links->place[node]]);
        }
    }
    crl_find_currents(links);
}
