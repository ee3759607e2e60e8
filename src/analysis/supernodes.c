/* Supernodes: chains of columns with one structure, then relaxed (Ashcraft and Grimes, 1989) by a
 * model of what a front costs. */
#include "supernodes.h"

#include "../base/loops.h"

/* Starting a front takes as long as this many pivots. */
#define CRL_FRONT_LATENCY 48
/* It also costs as much as moving this many entries. */
#define CRL_FRONT_COST 900
/* A front may store this many zeros, or this share of its entries. A GPU has idle threads for
 * them in a small front, but a CPU pays for each one. */
#define CRL_FREE_ZEROS_ON_GPU 500
#define CRL_FREE_ZEROS_ON_CPU 24
#define CRL_ZERO_SHARE 0.12
/* The order from which one update matrix matters to the memory of a GPU. */
#define CRL_HUGE_UPDATE 4096

typedef struct crl_node {
    int32_t pivots;
    int32_t updates;
    int32_t merged_into;  /* itself, unless it has been merged */
    int64_t zeros;        /* stored because of merges */
    int64_t path_below;   /* the longest path among its children */
    int32_t first_vertex; /* of its pivots; these three serve only to keep the columns */
    int32_t last_vertex;
    int32_t last_vertex_below; /* the greatest among its children, or -1 */
} crl_node;

typedef struct crl_node_forest {
    const crl_elimination *elimination;
    int32_t count;
    crl_node *node;
    int32_t *parent;
    int32_t *node_of_step;
    int32_t *child_start;
    int32_t *child;
    int64_t *keys;
    double free_zeros;
    int keeps_columns;
} crl_node_forest;

static int64_t crl_node_path(const crl_node *node) {
    return node->path_below + node->pivots + CRL_FRONT_LATENCY;
}

/* Each node is made by the range that holds its last step. */
static void crl_make_nodes(void *context, int32_t begin, int32_t end) {
    const crl_node_forest *forest = (const crl_node_forest *)context;
    const crl_elimination *elimination = forest->elimination;
    const int32_t *node_of_step = forest->node_of_step;
    for (int32_t step = begin; step < end; step++) {
        int32_t v = node_of_step[step];
        if (step + 1 < elimination->n && node_of_step[step + 1] == v) {
            continue;
        }
        crl_node node = {1, elimination->count[step] - 1, v, 0, 0, 0, 0, -1};
        while (node.pivots <= step && node_of_step[step - node.pivots] == v) {
            node.pivots++;
        }
        node.first_vertex = elimination->order[step - node.pivots + 1];
        node.last_vertex = elimination->order[step];
        int32_t parent = elimination->parent[step];
        forest->node[v] = node;
        forest->parent[v] = parent < 0 ? -1 : node_of_step[parent];
    }
}

/* A step joins its only child when that adds no zeros. */
static void crl_find_chains(crl_node_forest *forest, int threads) {
    const crl_elimination *elimination = forest->elimination;
    int32_t *children = forest->child;
    crl_fill(children, elimination->n, 0);
    int32_t nodes = 0;
    for (int32_t step = 0; step < elimination->n; step++) {
        int adds_zeros = step == 0 || elimination->count[step - 1] != elimination->count[step] + 1;
        nodes += adds_zeros | (children[step] != 1);
        forest->node_of_step[step] = nodes - 1;
        if (elimination->parent[step] >= 0) {
            children[elimination->parent[step]]++;
        }
    }
    forest->count = nodes;
    crl_for_ranges(threads, elimination->n, crl_make_nodes, forest);
    crl_bucket_items(nodes, nodes, forest->parent, forest->child_start, forest->child);
}

static int64_t crl_zeros_of_merge(const crl_node *parent, const crl_node *child) {
    return 2 * (int64_t)child->pivots * (parent->pivots + parent->updates - child->updates);
}

/* A few fronts with huge update matrices can take several times the factors' memory.
 * Merging them costs far less than that, whatever it does to the path. */
static int crl_spares_huge_update(const crl_node *parent, const crl_node *child) {
    int64_t updates = child->updates;
    return updates >= CRL_HUGE_UPDATE &&
           16 * crl_zeros_of_merge(parent, child) <= updates * updates;
}

/* `path_beside` is the longest path among the parent's other children. Costs are in units of one
 * entry moved to or from memory. */
static int crl_merge_pays(const crl_node *parent, const crl_node *child, int64_t path_beside,
                          double free_zeros) {
    if (crl_spares_huge_update(parent, child)) {
        return 1;
    }
    /* Merged pivots wait for all of the parent's children, instead of running beside them. */
    int64_t path_before = CRL_MAX(path_beside, crl_node_path(child));
    int64_t path_after = CRL_MAX(path_beside, child->path_below) + child->pivots;
    if (path_after > path_before + CRL_BLOCK) {
        return 0;
    }
    double pivots = (double)parent->pivots + child->pivots;
    double added = (double)crl_zeros_of_merge(parent, child);
    double zeros = added + (double)(parent->zeros + child->zeros);
    double entries = pivots * (pivots + 2.0 * parent->updates);
    int outgrows_one_block =
        pivots > (double)CRL_BLOCK && CRL_MAX(parent->pivots, child->pivots) <= CRL_BLOCK;
    if (zeros > CRL_MAX(free_zeros, CRL_ZERO_SHARE * entries) ||
        (outgrows_one_block && added > 0)) {
        return 0;
    }
    double added_flops = added * (pivots + parent->updates + child->updates);
    double saved = CRL_FRONT_COST + 2.0 * child->updates * child->updates;
    return 4 * added + added_flops / 32 <= saved;
}

/* Most nodes have a child or two, too few to repay a call of qsort. */
static void crl_sort_keys(int64_t *keys, int32_t count) {
    if (count > 2) {
        qsort(keys, (size_t)count, sizeof *keys, crl_compare_int64);
    } else if (count == 2) {
        int64_t least = CRL_MIN(keys[0], keys[1]);
        keys[1] = CRL_MAX(keys[0], keys[1]);
        keys[0] = least;
    }
}

static void crl_merge_child(crl_node *parent, crl_node *child) {
    parent->zeros += child->zeros + crl_zeros_of_merge(parent, child);
    parent->pivots += child->pivots;
    parent->path_below = CRL_MAX(parent->path_below, child->path_below);
    child->merged_into = parent->merged_into;
}

static void crl_merge_children(crl_node_forest *forest, int32_t v) {
    crl_node *parent = &forest->node[v];
    int32_t children = forest->child_start[v + 1] - forest->child_start[v];
    int64_t *keys = forest->keys + forest->child_start[v];
    for (int32_t i = 0; i < children; i++) {
        int32_t c = forest->child[forest->child_start[v] + i];
        keys[i] = CRL_MIN(crl_node_path(&forest->node[c]), INT32_MAX) << 32 | c;
    }
    crl_sort_keys(keys, children);
    for (int32_t i = children - 1; i >= 0; i--) { /* the deepest first */
        crl_node *child = &forest->node[keys[i] & INT32_MAX];
        int64_t path_beside = CRL_MAX(parent->path_below, i > 0 ? keys[i - 1] >> 32 : 0);
        if (crl_merge_pays(parent, child, path_beside, forest->free_zeros)) {
            crl_merge_child(parent, child);
        } else {
            parent->path_below = CRL_MAX(parent->path_below, crl_node_path(child));
        }
    }
}

/* Merges only a child whose vertices exceed all those that would stay below the parent. The
 * postorder lists siblings by their last vertices, so the candidates come from the end. */
static void crl_merge_last_children(crl_node_forest *forest, int32_t v) {
    crl_node *parent = &forest->node[v];
    int32_t children = forest->child_start[v + 1] - forest->child_start[v];
    const int32_t *family = forest->child + forest->child_start[v];
    int64_t *path_of_earlier = forest->keys + forest->child_start[v];
    int64_t longest = 0;
    for (int32_t i = 0; i < children; i++) {
        path_of_earlier[i] = longest;
        longest = CRL_MAX(longest, crl_node_path(&forest->node[family[i]]));
    }
    for (int32_t i = children - 1; i >= 0; i--) {
        crl_node *child = &forest->node[family[i]];
        int32_t last_of_earlier = i > 0 ? forest->node[family[i - 1]].last_vertex : -1;
        int64_t path_beside = CRL_MAX(parent->path_below, path_of_earlier[i]);
        if (child->first_vertex > CRL_MAX(parent->last_vertex_below, last_of_earlier) &&
            crl_merge_pays(parent, child, path_beside, forest->free_zeros)) {
            crl_merge_child(parent, child);
            parent->first_vertex = child->first_vertex;
            parent->last_vertex_below =
                CRL_MAX(parent->last_vertex_below, child->last_vertex_below);
        } else {
            parent->path_below = CRL_MAX(parent->path_below, crl_node_path(child));
            parent->last_vertex_below = CRL_MAX(parent->last_vertex_below, child->last_vertex);
        }
    }
}

static void crl_merge_nodes(void *context, int32_t begin, int32_t end) {
    crl_node_forest *forest = (crl_node_forest *)context;
    for (int32_t v = begin; v < end; v++) {
        if (forest->keeps_columns) {
            crl_merge_last_children(forest, v);
        } else {
            crl_merge_children(forest, v);
        }
    }
}

/* Numbers the nodes that stand alone, and orders the pivots by them. */
static caracal_status crl_collect_supernodes(const crl_memory *mem,
                                             const crl_elimination *elimination,
                                             crl_node_forest *forest, crl_supernodes *result) {
    int32_t *number = forest->child;
    for (int32_t v = 0; v < forest->count; v++) {
        number[v] = forest->node[v].merged_into == v ? result->count++ : -1;
    }
    result->order = CRL_NEW(mem, int32_t, elimination->n);
    result->first_pivot = CRL_NEW(mem, int32_t, result->count + 1);
    result->parent = CRL_NEW(mem, int32_t, result->count);
    result->updates = CRL_NEW(mem, int32_t, result->count);
    if (!result->order || !result->first_pivot || !result->parent || !result->updates) {
        return CARACAL_OUT_OF_MEMORY;
    }
    /* first_pivot starts at each supernode's end, and moves down as the pivots are listed. */
    int32_t end = elimination->n;
    result->first_pivot[result->count] = end;
    for (int32_t v = forest->count - 1; v >= 0; v--) {
        const crl_node *node = &forest->node[v];
        if (node->merged_into != v) {
            number[v] = number[node->merged_into];
            continue;
        }
        result->first_pivot[number[v]] = end;
        end -= node->pivots;
        result->parent[number[v]] = forest->parent[v] < 0 ? -1 : number[forest->parent[v]];
        result->updates[number[v]] = node->updates;
        result->longest_path = CRL_MAX(result->longest_path, crl_node_path(node));
    }
    for (int32_t step = elimination->n - 1; step >= 0; step--) {
        int32_t supernode = number[forest->node_of_step[step]];
        result->order[--result->first_pivot[supernode]] = elimination->order[step];
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_find_supernodes(const crl_memory *mem,
                                                const crl_elimination *elimination, int for_gpu,
                                                int keeps_columns, int threads,
                                                crl_supernodes *supernodes) {
    int32_t n = elimination->n;
    memset(supernodes, 0, sizeof *supernodes);
    supernodes->lu_entries = crl_lu_entries(elimination);
    supernodes->lu_flops = crl_lu_flops(elimination);

    crl_node_forest forest;
    forest.elimination = elimination;
    forest.free_zeros = for_gpu ? CRL_FREE_ZEROS_ON_GPU : CRL_FREE_ZEROS_ON_CPU;
    forest.keeps_columns = keeps_columns;
    forest.node = CRL_NEW(mem, crl_node, n);
    forest.parent = CRL_NEW(mem, int32_t, n);
    forest.node_of_step = CRL_NEW(mem, int32_t, n);
    forest.child_start = CRL_NEW(mem, int32_t, n + 1);
    forest.child = CRL_NEW(mem, int32_t, n);
    forest.keys = CRL_NEW(mem, int64_t, n);
    int32_t *scratch = CRL_NEW(mem, int32_t, n);
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    if (forest.node && forest.parent && forest.node_of_step && forest.child_start && forest.child &&
        forest.keys && scratch) {
        crl_find_chains(&forest, threads);
        crl_for_subtrees(threads, forest.count, forest.parent, scratch, crl_merge_nodes, &forest);
        status = crl_collect_supernodes(mem, elimination, &forest, supernodes);
    }
    crl_free(mem, forest.node);
    crl_free(mem, forest.parent);
    crl_free(mem, forest.node_of_step);
    crl_free(mem, forest.child_start);
    crl_free(mem, forest.child);
    crl_free(mem, forest.keys);
    crl_free(mem, scratch);
    return status;
}

CRL_INTERNAL void crl_supernodes_free(const crl_memory *mem, crl_supernodes *supernodes) {
    crl_free(mem, supernodes->order);
    crl_free(mem, supernodes->first_pivot);
    crl_free(mem, supernodes->parent);
    crl_free(mem, supernodes->updates);
    memset(supernodes, 0, sizeof *supernodes);
}
