/* What eliminating a graph in a given order leads to: the elimination tree (Liu, 1990) and the
 * column counts of the factor, in near-linear time. */
#ifndef CRL_ELIMINATION_H
#define CRL_ELIMINATION_H

#include "graph.h"

/* Arrays of n items, indexed by elimination step. */
typedef struct crl_elimination {
    int32_t n;
    int32_t *order;  /* the given order, rearranged into a postorder of the tree: the same fill */
    int32_t *parent; /* -1 for a root */
    int32_t *count;  /* entries in this column of the Cholesky factor, with the diagonal */
} crl_elimination;

/* The result does not depend on `threads`. Fails only for lack of memory; free it in any case. */
CRL_INTERNAL caracal_status crl_eliminate(const crl_memory *mem, const crl_graph *graph,
                                          const int32_t *order, int threads,
                                          crl_elimination *result);
/* The last stage of crl_eliminate, for steps in any order whose parents follow their children.
 * Counts that are not given are left to the caller. It overwrites the `size` of each subtree, and
 * n items of scratch. */
CRL_INTERNAL caracal_status crl_postorder(const crl_memory *mem, const crl_elimination *given,
                                          int threads, int32_t *size, int32_t *scratch,
                                          crl_elimination *result);
CRL_INTERNAL void crl_elimination_free(const crl_memory *mem, crl_elimination *elimination);

/* Entries of L and U together, the diagonal counted once, and the flops that compute them. */
CRL_INTERNAL int64_t crl_lu_entries(const crl_elimination *elimination);
CRL_INTERNAL double crl_lu_flops(const crl_elimination *elimination);

CRL_INTERNAL void crl_invert_permutation(int32_t n, const int32_t *permutation, int32_t *inverse);

#endif
