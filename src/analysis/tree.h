/* The assembly tree of the multifrontal method (Duff and Reid, 1983).
 *
 * A front is a dense square matrix. Its first rows and columns are its pivots; the rest are its
 * update rows, which belong to ancestors. Eliminating the pivots leaves an update matrix, which is
 * added into the parent. A row's position is its index within a front. */
#ifndef CRL_TREE_H
#define CRL_TREE_H

#include "sorted.h"
#include "supernodes.h"

/* The most rows that all fronts may have together. Indices are 32-bit, and collectors add some. */
#define CRL_FRONT_ROWS_LIMIT (INT32_MAX / 2)

/* Children come before their parents. Rows are numbered by pivot. */
typedef struct crl_tree {
    int32_t count;
    int32_t *first_pivot;        /* [count + 1] */
    int32_t *parent;             /* [count] -1 for a root */
    int32_t *first_row;          /* [count + 1] into the next two */
    int32_t *row;                /* each front's update rows, ascending */
    int32_t *position_in_parent; /* of each of those */
    int32_t *first_child;        /* [count + 1] */
    int32_t *child;
    /* Unless both are 0, only the pivots between these are the core's: see blocks.h. */
    int32_t core_first;
    int32_t core_end;
} crl_tree;

/* A matrix that is not split into blocks is all core. */
static inline int crl_is_in_core(const crl_tree *tree, int32_t pivot) {
    return tree->core_end == 0 || (pivot >= tree->core_first && pivot < tree->core_end);
}

CRL_SHARED int32_t crl_tree_pivots(const crl_tree *tree, int32_t front) {
    return tree->first_pivot[front + 1] - tree->first_pivot[front];
}

CRL_SHARED int32_t crl_tree_updates(const crl_tree *tree, int32_t front) {
    return tree->first_row[front + 1] - tree->first_row[front];
}

static inline int32_t crl_tree_order(const crl_tree *tree, int32_t front) {
    return crl_tree_pivots(tree, front) + crl_tree_updates(tree, front);
}

/* The position of one of the front's rows. `guess`, any number, is tried before a search. */
CRL_SHARED int32_t crl_tree_position(const crl_tree *tree, int32_t front, int32_t row,
                                     int32_t guess) {
    if (row < tree->first_pivot[front + 1]) {
        return row - tree->first_pivot[front];
    }
    const int32_t *rows = tree->row + tree->first_row[front];
    int32_t pivots = crl_tree_pivots(tree, front);
    return pivots + crl_sorted_guess(rows, crl_tree_updates(tree, front), row, guess - pivots);
}

/* Makes supernodes->updates, for fronts that do not come from an elimination tree. */
CRL_INTERNAL caracal_status crl_count_update_rows(const crl_memory *mem, const crl_graph *graph,
                                                  int threads, crl_supernodes *supernodes);
/* Free the tree even after a failure. */
CRL_INTERNAL caracal_status crl_build_tree(const crl_memory *mem, const crl_graph *graph,
                                           const crl_supernodes *supernodes, int threads,
                                           crl_tree *tree);
/* Its first stage and its last. In between, the update rows are to be listed. */
CRL_INTERNAL caracal_status crl_size_fronts(const crl_memory *mem, const crl_supernodes *supernodes,
                                            int threads, crl_tree *tree);
CRL_INTERNAL caracal_status crl_link_fronts(const crl_memory *mem, int threads, crl_tree *tree);
CRL_INTERNAL void crl_tree_free(const crl_memory *mem, crl_tree *tree);
/* Its order, or 0 for an empty tree. */
CRL_INTERNAL int32_t crl_largest_front(const crl_tree *tree);

/* Children are added one after another, which is slow for a front with thousands. This puts
 * collectors, fronts without pivots, between such a front and groups of its small children.
 * It needs and rewrites the arrays up to `row`, and the lists of children. */
CRL_INTERNAL caracal_status crl_insert_collectors(const crl_memory *mem, crl_tree *tree);
CRL_INTERNAL caracal_status crl_list_children(const crl_memory *mem, crl_tree *tree);

/* Cuts each small supernode with several diagonal blocks into a chain of supernodes with one each.
 * The order of the pivots stays. Free the supernodes even after a failure. */
CRL_INTERNAL caracal_status crl_cut_into_chains(const crl_memory *mem, const crl_graph *graph,
                                                int threads, crl_supernodes *supernodes);

#endif
