/* Supernodes: chains of columns with one structure, then relaxed (Ashcraft and Grimes, 1989) by a
 * model of what a front costs.
 *
 * The steps are in postorder, so one pass does both. The nodes that wait for their parents form a
 * stack, which is short and stays in the cache, and a node finds its children on top of it. */
#include "supernodes.h"

#include "../base/threads.h"
#include "keys.h"

/* Starting a front costs as much as moving this many entries. */
#define CRL_FRONT_COST 900
/* A front may store this many zeros, or this share of its entries. A GPU has idle threads for
 * them in a small front, but a CPU pays for each one. */
#define CRL_FREE_ZEROS_ON_GPU 500
#define CRL_FREE_ZEROS_ON_CPU 24
#define CRL_ZERO_SHARE 0.12
/* Very sparse factors, such as a circuit's, would be mostly those zeros, and with many rows that
 * comes to megabytes. There a GPU's free zeros are limited to a share of the front's entries,
 * though never to fewer than a CPU's. */
#define CRL_SPARSE_ENTRIES_A_ROW 20
#define CRL_LEAST_SPARSE_ROWS 10000
#define CRL_SPARSE_ZERO_SHARE 0.5
/* A batch gets fewer: its members leave no threads idle, and each of them stores the zeros. */
#define CRL_FREE_ZEROS_IN_BATCH 300
#define CRL_SPARSE_ZERO_SHARE_IN_BATCH 0.4
/* The order from which one update matrix matters to the memory of a GPU. */
#define CRL_HUGE_UPDATE 4096

/* The most parts that threads cut the steps into. */
enum { CRL_MOST_NODE_PARTS = 32 };

/* A chain, with all that has been merged into it. */
typedef struct crl_node {
    int64_t zeros;      /* stored because of merges */
    int64_t path_below; /* the longest path among its children */
    int32_t pivots;
    int32_t updates;
    int32_t last_step;
    int32_t parent_step;
    int32_t first_vertex;      /* of its pivots; these two serve only to keep the columns */
    int32_t last_vertex_below; /* the greatest among its children, or -1 */
} crl_node;

typedef struct crl_node_stack {
    crl_node *node;
    int32_t nodes;
    int32_t supernodes; /* those that have been made, less those that have been merged */
    int64_t *keys;      /* room for two a node */
} crl_node_stack;

typedef struct crl_node_forest {
    const crl_elimination *elimination;
    crl_supernodes *result;
    double free_zeros;
    double free_share; /* of a front's entries; it limits them */
    int is_for_batch;
    int keeps_columns;
    int32_t *pivots; /* of the supernode that ends at each step, or 0 */
    crl_node *node;  /* room for the stacks: each starts at its part's first step */
    int64_t *keys;
    int parts;
    int32_t first_step[CRL_MOST_NODE_PARTS + 1];
    crl_node_stack stack[CRL_MOST_NODE_PARTS];
} crl_node_forest;

static int64_t crl_node_path(const crl_node *node) {
    return node->path_below + node->pivots + CRL_FRONT_LATENCY;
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
static inline int crl_merge_pays(const crl_node_forest *forest, const crl_node *parent,
                                 const crl_node *child, int64_t path_beside) {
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
    /* A batch has quicker kernels for the fronts that one warp can hold. */
    int outgrows_warp = forest->is_for_batch && pivots + parent->updates > (double)CRL_BLOCK &&
                        parent->pivots + parent->updates <= CRL_BLOCK;
    double free_zeros =
        CRL_MIN(forest->free_zeros, CRL_MAX(CRL_FREE_ZEROS_ON_CPU, forest->free_share * entries));
    if (zeros > CRL_MAX(free_zeros, CRL_ZERO_SHARE * entries) ||
        ((outgrows_one_block || outgrows_warp) && added > 0)) {
        return 0;
    }
    double added_flops = added * (pivots + parent->updates + child->updates);
    double saved = CRL_FRONT_COST + 2.0 * child->updates * child->updates;
    return 4 * added + added_flops / 32 <= saved;
}

static void crl_merge_child(const crl_node_forest *forest, crl_node_stack *stack, crl_node *parent,
                            const crl_node *child) {
    parent->zeros += child->zeros + crl_zeros_of_merge(parent, child);
    parent->pivots += child->pivots;
    parent->path_below = CRL_MAX(parent->path_below, child->path_below);
    forest->pivots[child->last_step] = 0;
    stack->supernodes--;
}

/* In these two, the children have just been taken off the stack, and still lie above it. */
static void crl_merge_children(const crl_node_forest *forest, crl_node_stack *stack,
                               crl_node *parent, int32_t children) {
    const crl_node *family = stack->node + stack->nodes;
    int64_t few[CRL_FEW_KEYS];
    int64_t *keys = children <= CRL_FEW_KEYS ? few : stack->keys;
    for (int32_t i = 0; i < children; i++) {
        keys[i] = CRL_MIN(crl_node_path(&family[i]), INT32_MAX) << 32 | i;
    }
    crl_sort_keys(keys, children, stack->keys + children);
    for (int32_t i = children - 1; i >= 0; i--) { /* the deepest first */
        const crl_node *child = &family[keys[i] & INT32_MAX];
        int64_t path_beside = CRL_MAX(parent->path_below, i > 0 ? keys[i - 1] >> 32 : 0);
        if (crl_merge_pays(forest, parent, child, path_beside)) {
            crl_merge_child(forest, stack, parent, child);
        } else {
            parent->path_below = CRL_MAX(parent->path_below, crl_node_path(child));
        }
    }
}

/* Merges only a child whose vertices exceed all those that would stay below the parent. The
 * postorder lists siblings by their last vertices, so the candidates come from the end. */
static void crl_merge_last_children(const crl_node_forest *forest, crl_node_stack *stack,
                                    crl_node *parent, int32_t children) {
    const int32_t *vertex = forest->elimination->order;
    const crl_node *family = stack->node + stack->nodes;
    int64_t *path_of_earlier = stack->keys;
    int64_t longest = 0;
    for (int32_t i = 0; i < children; i++) {
        path_of_earlier[i] = longest;
        longest = CRL_MAX(longest, crl_node_path(&family[i]));
    }
    parent->first_vertex = vertex[parent->last_step - parent->pivots + 1];
    for (int32_t i = children - 1; i >= 0; i--) {
        const crl_node *child = &family[i];
        int32_t last_of_earlier = i > 0 ? vertex[family[i - 1].last_step] : -1;
        int64_t path_beside = CRL_MAX(parent->path_below, path_of_earlier[i]);
        if (child->first_vertex > CRL_MAX(parent->last_vertex_below, last_of_earlier) &&
            crl_merge_pays(forest, parent, child, path_beside)) {
            crl_merge_child(forest, stack, parent, child);
            parent->first_vertex = child->first_vertex;
            parent->last_vertex_below =
                CRL_MAX(parent->last_vertex_below, child->last_vertex_below);
        } else {
            parent->path_below = CRL_MAX(parent->path_below, crl_node_path(child));
            parent->last_vertex_below =
                CRL_MAX(parent->last_vertex_below, vertex[child->last_step]);
        }
    }
}

/* The step that the top of the stack waits for, or -1. */
static int32_t crl_awaited_step(const crl_node_stack *stack) {
    return stack->nodes > 0 ? stack->node[stack->nodes - 1].parent_step : -1;
}

/* Replaces the children of step `first` by the node that starts there, and returns its last step.
 * A step joins its only child when that adds no zeros. `barred` is a step that has children which
 * are not on this stack, or -1. */
static int32_t crl_push_node(const crl_node_forest *forest, crl_node_stack *stack, int32_t first,
                             int32_t barred) {
    const int32_t *parent = forest->elimination->parent;
    const int32_t *count = forest->elimination->count;
    int32_t children = 0;
    for (; crl_awaited_step(stack) == first; stack->nodes--) {
        children++;
    }
    int32_t awaited = crl_awaited_step(stack);
    int32_t last = first;
    while (parent[last] == last + 1 && count[last] == count[last + 1] + 1 && last + 1 != awaited &&
           last + 1 != barred) {
        forest->pivots[last++] = 0;
    }
    crl_node node = {0, 0, last + 1 - first, count[last] - 1, last, parent[last], 0, -1};
    if (forest->keeps_columns) {
        crl_merge_last_children(forest, stack, &node, children);
    } else {
        crl_merge_children(forest, stack, &node, children);
    }
    forest->pivots[last] = node.pivots;
    stack->node[stack->nodes++] = node;
    stack->supernodes++;
    return last;
}

/* Each part starts at a leaf, so that no chain is cut. */
static void crl_cut_steps(crl_node_forest *forest) {
    const crl_elimination *elimination = forest->elimination;
    forest->first_step[0] = 0;
    for (int part = 1; part <= forest->parts; part++) {
        int32_t step = CRL_MAX(crl_chunk_start(elimination->n, forest->parts, part),
                               forest->first_step[part - 1]);
        while (step > 0 && elimination->parent[step - 1] == step) {
            step++;
        }
        forest->first_step[part] = step;
    }
}

/* The steps of a part that have descendants in earlier parts are all on one path, that from the
 * step before it to the root. This returns where that path enters the part, or lands after it. */
static int32_t crl_first_shared_step(const crl_node_forest *forest, int64_t part) {
    int32_t first = forest->first_step[part];
    return first > 0 ? forest->elimination->parent[first - 1] : -1;
}

/* Makes the nodes whose subtrees lie wholly in a part. One more job sums the flops meanwhile. */
static void crl_make_nodes_of_part(void *context, int64_t part, int worker) {
    crl_node_forest *forest = (crl_node_forest *)context;
    (void)worker;
    if (part == forest->parts) {
        forest->result->lu_flops = crl_lu_flops(forest->elimination);
        return;
    }
    int32_t first = forest->first_step[part];
    int32_t end = forest->first_step[part + 1];
    int32_t shared = crl_first_shared_step(forest, part);
    crl_node_stack stack = {forest->node + first, 0, 0, forest->keys + 2 * (int64_t)first};
    for (int32_t step = first; step < end; step++) {
        if (step == shared) {
            shared = forest->elimination->parent[step];
        } else {
            step = crl_push_node(forest, &stack, step, shared);
        }
    }
    forest->stack[part] = stack;
}

/* Moves what a part has left onto the first part's stack, and makes the nodes that it has skipped.
 * Each of those replaces a child or more, so the stack never overtakes the nodes to be moved. */
static void crl_join_part(crl_node_forest *forest, int part) {
    crl_node_stack *stack = &forest->stack[0];
    const crl_node_stack *left = &forest->stack[part];
    int32_t end = forest->first_step[part + 1];
    int32_t moved = 0;
    stack->supernodes += left->supernodes;
    for (int32_t shared = crl_first_shared_step(forest, part); shared >= 0 && shared < end;) {
        while (moved < left->nodes && left->node[moved].last_step < shared) {
            stack->node[stack->nodes++] = left->node[moved++];
        }
        shared = forest->elimination->parent[crl_push_node(forest, stack, shared, -1)];
    }
    while (moved < left->nodes) {
        stack->node[stack->nodes++] = left->node[moved++];
    }
}

/* Numbers the supernodes, and orders the pivots by them. */
static caracal_status crl_collect_supernodes(const crl_memory *mem, const crl_node_forest *forest) {
    const crl_elimination *elimination = forest->elimination;
    const crl_node_stack *roots = &forest->stack[0];
    crl_supernodes *result = forest->result;
    for (int32_t i = 0; i < roots->nodes; i++) {
        result->longest_path = CRL_MAX(result->longest_path, crl_node_path(&roots->node[i]));
    }
    result->count = roots->supernodes;
    result->order = CRL_NEW(mem, int32_t, elimination->n);
    result->first_pivot = CRL_NEW(mem, int32_t, result->count + 1);
    result->parent = CRL_NEW(mem, int32_t, result->count);
    result->updates = CRL_NEW(mem, int32_t, result->count);
    if (!result->order || !result->first_pivot || !result->parent || !result->updates) {
        return CARACAL_OUT_OF_MEMORY;
    }
    /* first_pivot starts at each supernode's end, and moves down as the pivots are listed. */
    int32_t *supernode_of_step = forest->pivots; /* for the steps that are done */
    int32_t next = result->count;
    int32_t end = elimination->n;
    result->first_pivot[next] = end;
    for (int32_t step = elimination->n - 1; step >= 0; step--) {
        int32_t parent = elimination->parent[step];
        int32_t supernode = parent < 0 ? -1 : supernode_of_step[parent];
        if (forest->pivots[step] > 0) {
            result->parent[--next] = supernode;
            result->updates[next] = elimination->count[step] - 1;
            result->first_pivot[next] = end;
            end -= forest->pivots[step];
            supernode = next;
        }
        supernode_of_step[step] = supernode;
        result->order[--result->first_pivot[supernode]] = elimination->order[step];
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_find_supernodes(const crl_memory *mem,
                                                const crl_elimination *elimination, int costs,
                                                int keeps_columns, int threads,
                                                crl_supernodes *supernodes) {
    memset(supernodes, 0, sizeof *supernodes);
    crl_node_forest forest;
    forest.elimination = elimination;
    forest.result = supernodes;
    const double free_zeros[] = {CRL_FREE_ZEROS_ON_CPU, CRL_FREE_ZEROS_ON_GPU,
                                 CRL_FREE_ZEROS_IN_BATCH};
    forest.free_zeros = free_zeros[costs];
    forest.is_for_batch = costs == CRL_FOR_BATCH_ON_GPU;
    supernodes->lu_entries = crl_lu_entries(elimination);
    int is_sparse = elimination->n >= CRL_LEAST_SPARSE_ROWS &&
                    supernodes->lu_entries < CRL_SPARSE_ENTRIES_A_ROW * (int64_t)elimination->n;
    double sparse_share =
        forest.is_for_batch ? CRL_SPARSE_ZERO_SHARE_IN_BATCH : CRL_SPARSE_ZERO_SHARE;
    forest.free_share = is_sparse ? sparse_share : 1;
    forest.keeps_columns = keeps_columns;
    forest.parts = CRL_MAX(CRL_MIN(threads, (int)CRL_MOST_NODE_PARTS), 1);
    forest.pivots = CRL_NEW(mem, int32_t, elimination->n);
    /* Only a huge family touches much of these two. */
    forest.node = CRL_NEW(mem, crl_node, elimination->n);
    forest.keys = CRL_NEW(mem, int64_t, 2 * (int64_t)elimination->n);
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    if (forest.pivots && forest.node && forest.keys) {
        crl_cut_steps(&forest);
        crl_parallel_for(threads, forest.parts + 1, crl_make_nodes_of_part, &forest);
        for (int part = 1; part < forest.parts; part++) {
            crl_join_part(&forest, part);
        }
        status = crl_collect_supernodes(mem, &forest);
    }
    crl_free(mem, forest.pivots);
    crl_free(mem, forest.node);
    crl_free(mem, forest.keys);
    CRL_TRY(status);
    return costs != CRL_FOR_CPU && !keeps_columns ? crl_absorb_large_families(mem, supernodes)
                                                  : CARACAL_OK;
}

CRL_INTERNAL void crl_supernodes_free(const crl_memory *mem, crl_supernodes *supernodes) {
    crl_free(mem, supernodes->order);
    crl_free(mem, supernodes->first_pivot);
    crl_free(mem, supernodes->parent);
    crl_free(mem, supernodes->updates);
    memset(supernodes, 0, sizeof *supernodes);
}
