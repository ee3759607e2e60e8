/* The rows of each front. */
#include "tree.h"

#include "../base/loops.h"

CRL_INTERNAL caracal_status crl_list_children(const crl_memory *mem, crl_tree *tree) {
    tree->first_child = CRL_NEW(mem, int32_t, tree->count + 1);
    tree->child = CRL_NEW(mem, int32_t, tree->count);
    if (!tree->first_child || !tree->child) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_bucket_items(tree->count, tree->count, tree->parent, tree->first_child, tree->child);
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_size_fronts(const crl_memory *mem, const crl_supernodes *supernodes,
                                            int threads, crl_tree *tree) {
    int32_t count = supernodes->count;
    memset(tree, 0, sizeof *tree);
    tree->count = count;
    tree->first_pivot = CRL_NEW(mem, int32_t, count + 1);
    tree->parent = CRL_NEW(mem, int32_t, count);
    tree->first_row = CRL_NEW(mem, int32_t, count + 1);
    if (!tree->first_pivot || !tree->parent || !tree->first_row) {
        return CARACAL_OUT_OF_MEMORY;
    }
    memcpy(tree->first_pivot, supernodes->first_pivot, ((size_t)count + 1) * sizeof(int32_t));
    memcpy(tree->parent, supernodes->parent, (size_t)count * sizeof(int32_t));
    int64_t rows = 0;
    for (int32_t front = 0; front < count; front++) {
        tree->first_row[front] = (int32_t)rows;
        rows += supernodes->updates[front];
        if (rows + tree->first_pivot[count] > CRL_FRONT_ROWS_LIMIT) {
            return CARACAL_UNSUPPORTED;
        }
    }
    tree->first_row[count] = (int32_t)rows;
    tree->row = CRL_NEW_FOR_THREADS(mem, threads, int32_t, rows);
    return tree->row ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

typedef struct crl_row_lister {
    const crl_graph *graph;
    const int32_t *order;
    crl_tree *tree;
    int32_t *front_of_vertex;
    int32_t *next;     /* where each front's next update row goes; without rows, their count */
    int32_t *last_row; /* the update row that each front got last */
} crl_row_lister;

static void crl_start_row_lists(void *context, int32_t begin, int32_t end) {
    const crl_row_lister *work = (const crl_row_lister *)context;
    const crl_tree *tree = work->tree;
    for (int32_t front = begin; front < end; front++) {
        work->next[front] = tree->row ? tree->first_row[front] : 0;
        work->last_row[front] = -1;
        for (int32_t row = tree->first_pivot[front]; row < tree->first_pivot[front + 1]; row++) {
            work->front_of_vertex[work->order[row]] = front;
        }
    }
}

/* A row updates every front on the paths from its earlier neighbours up to its own front. Taking
 * the rows in order leaves each front's list sorted. */
static void crl_list_update_rows(void *context, int32_t begin, int32_t end) {
    const crl_row_lister *work = (const crl_row_lister *)context;
    const crl_graph *graph = work->graph;
    const crl_tree *tree = work->tree;
    for (int32_t row = tree->first_pivot[begin]; row < tree->first_pivot[end]; row++) {
        int32_t vertex = work->order[row];
        int32_t home = work->front_of_vertex[vertex];
        for (int64_t p = graph->start[vertex]; p < graph->start[vertex + 1]; p++) {
            int32_t front = work->front_of_vertex[graph->index[p]];
            for (; front < home && work->last_row[front] != row; front = tree->parent[front]) {
                work->last_row[front] = row;
                if (tree->row) {
                    tree->row[work->next[front]] = row;
                }
                work->next[front]++;
            }
        }
    }
}

/* Lists the update rows in the tree, or given `counts` only counts them. */
static caracal_status crl_find_update_rows(const crl_memory *mem, const crl_graph *graph,
                                           const int32_t *order, int threads, crl_tree *tree,
                                           int32_t *counts) {
    int32_t *memory = CRL_NEW(mem, int32_t, graph->n + 3 * (int64_t)tree->count);
    if (!memory) {
        return CARACAL_OUT_OF_MEMORY;
    }
    int32_t *next = memory + graph->n;
    crl_row_lister work = {graph, order, tree, memory, next, next + tree->count};
    int32_t *scratch = work.last_row + tree->count;
    crl_for_ranges(threads, tree->count, crl_start_row_lists, &work);
    crl_for_subtrees(threads, tree->count, tree->parent, scratch, crl_list_update_rows, &work);
    /* A front that shares no entry with its ancestors still needs a row to hang from them by. */
    for (int32_t front = 0; front < tree->count; front++) {
        int is_loose = tree->parent[front] >= 0 && work.last_row[front] < 0;
        if (counts) {
            counts[front] = next[front] + is_loose;
        } else if (is_loose) {
            tree->row[next[front]] = tree->first_pivot[tree->parent[front]];
        }
    }
    crl_free(mem, memory);
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_count_update_rows(const crl_memory *mem, const crl_graph *graph,
                                                  int threads, crl_supernodes *supernodes) {
    crl_tree tree;
    memset(&tree, 0, sizeof tree);
    tree.count = supernodes->count;
    tree.first_pivot = supernodes->first_pivot;
    tree.parent = supernodes->parent;
    supernodes->updates = CRL_NEW(mem, int32_t, tree.count);
    return supernodes->updates ? crl_find_update_rows(mem, graph, supernodes->order, threads, &tree,
                                                      supernodes->updates)
                               : CARACAL_OUT_OF_MEMORY;
}

static void crl_find_positions(void *context, int32_t begin, int32_t end) {
    const crl_tree *tree = (const crl_tree *)context;
    for (int32_t front = begin; front < end; front++) {
        int32_t position = -1;
        for (int32_t r = tree->first_row[front]; r < tree->first_row[front + 1]; r++) {
            position = crl_tree_position(tree, tree->parent[front], tree->row[r], position + 1);
            tree->position_in_parent[r] = position;
        }
    }
}

CRL_INTERNAL caracal_status crl_link_fronts(const crl_memory *mem, int threads, crl_tree *tree) {
    CRL_TRY(crl_list_children(mem, tree));
    CRL_TRY(crl_insert_collectors(mem, tree));
    tree->position_in_parent =
        CRL_NEW_FOR_THREADS(mem, threads, int32_t, tree->first_row[tree->count]);
    if (!tree->position_in_parent) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_for_ranges(threads, tree->count, crl_find_positions, tree);
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_build_tree(const crl_memory *mem, const crl_graph *graph,
                                           const crl_supernodes *supernodes, int threads,
                                           crl_tree *tree) {
    CRL_TRY(crl_size_fronts(mem, supernodes, threads, tree));
    CRL_TRY(crl_find_update_rows(mem, graph, supernodes->order, threads, tree, NULL));
    return crl_link_fronts(mem, threads, tree);
}

CRL_INTERNAL int32_t crl_largest_front(const crl_tree *tree) {
    int32_t largest = 0;
    for (int32_t front = 0; front < tree->count; front++) {
        largest = CRL_MAX(largest, crl_tree_order(tree, front));
    }
    return largest;
}

CRL_INTERNAL void crl_tree_free(const crl_memory *mem, crl_tree *tree) {
    crl_free(mem, tree->first_pivot);
    crl_free(mem, tree->parent);
    crl_free(mem, tree->first_row);
    crl_free(mem, tree->row);
    crl_free(mem, tree->position_in_parent);
    crl_free(mem, tree->first_child);
    crl_free(mem, tree->child);
    memset(tree, 0, sizeof *tree);
}
