/* The rows of each front. */
#include "tree.h"

CRL_INTERNAL void crl_mark_positions(const crl_tree *tree, int32_t front, int32_t *position) {
    int32_t next = 0;
    for (int32_t row = tree->first_pivot[front]; row < tree->first_pivot[front + 1]; row++) {
        position[row] = next++;
    }
    for (int32_t r = tree->first_row[front]; r < tree->first_row[front + 1]; r++) {
        position[tree->row[r]] = next++;
    }
}

CRL_INTERNAL caracal_status crl_list_children(const crl_memory *mem, crl_tree *tree) {
    tree->first_child = CRL_NEW(mem, int32_t, tree->count + 1);
    tree->child = CRL_NEW(mem, int32_t, tree->count);
    if (!tree->first_child || !tree->child) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_bucket_items(tree->count, tree->count, tree->parent, tree->first_child, tree->child);
    return CARACAL_OK;
}

static caracal_status crl_size_fronts(const crl_memory *mem, const crl_supernodes *supernodes,
                                      crl_tree *tree) {
    int32_t count = supernodes->count;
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
    tree->row = CRL_NEW(mem, int32_t, rows);
    return tree->row ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

/* A row updates every front on the paths from its earlier neighbours up to its own front. Taking
 * the rows in order leaves each front's list sorted. */
static void crl_list_update_rows(const crl_graph *graph, const int32_t *order, crl_tree *tree,
                                 int32_t *front_of_vertex, int32_t *next) {
    for (int32_t front = 0; front < tree->count; front++) {
        next[front] = tree->first_row[front];
        for (int32_t row = tree->first_pivot[front]; row < tree->first_pivot[front + 1]; row++) {
            front_of_vertex[order[row]] = front;
        }
    }
    for (int32_t row = 0; row < graph->n; row++) {
        int32_t home = front_of_vertex[order[row]];
        for (int64_t p = graph->start[order[row]]; p < graph->start[order[row] + 1]; p++) {
            int32_t front = front_of_vertex[graph->index[p]];
            for (; front < home; front = tree->parent[front]) {
                if (next[front] > tree->first_row[front] && tree->row[next[front] - 1] == row) {
                    break;
                }
                tree->row[next[front]++] = row;
            }
        }
    }
}

static caracal_status crl_find_positions(const crl_memory *mem, crl_tree *tree, int32_t *position) {
    tree->position_in_parent = CRL_NEW(mem, int32_t, tree->first_row[tree->count]);
    if (!tree->position_in_parent) {
        return CARACAL_OUT_OF_MEMORY;
    }
    for (int32_t front = 0; front < tree->count; front++) {
        crl_mark_positions(tree, front, position);
        for (int32_t c = tree->first_child[front]; c < tree->first_child[front + 1]; c++) {
            int32_t child = tree->child[c];
            for (int32_t r = tree->first_row[child]; r < tree->first_row[child + 1]; r++) {
                tree->position_in_parent[r] = position[tree->row[r]];
            }
        }
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_build_tree(const crl_memory *mem, const crl_graph *graph,
                                           const crl_supernodes *supernodes, crl_tree *tree) {
    memset(tree, 0, sizeof *tree);
    int32_t *scratch = CRL_NEW(mem, int32_t, (int64_t)graph->n + supernodes->count);
    caracal_status status =
        scratch ? crl_size_fronts(mem, supernodes, tree) : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        crl_list_update_rows(graph, supernodes->order, tree, scratch, scratch + graph->n);
        status = crl_list_children(mem, tree);
    }
    if (status == CARACAL_OK) {
        status = crl_insert_collectors(mem, tree);
    }
    if (status == CARACAL_OK) {
        status = crl_find_positions(mem, tree, scratch);
    }
    crl_free(mem, scratch);
    return status;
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
