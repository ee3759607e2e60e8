/* Grouping the steps of an elimination into supernodes, which become dense fronts. */
#ifndef CRL_SUPERNODES_H
#define CRL_SUPERNODES_H

#include "../../ordering/elimination.h"

/* Pivots are chosen, and triangles inverted, in diagonal blocks of this order. */
enum { CRL_BLOCK = 32 };

/* Starting a front takes as long as this many pivots. */
enum { CRL_FRONT_LATENCY = 48 };

/* The update matrices of a front's children may always have this many entries. */
#define CRL_HARMLESS_FAMILY 2e6

/* Whose costs choose the fronts. */
enum { CRL_FOR_CPU, CRL_FOR_GPU, CRL_FOR_BATCH_ON_GPU };

/* Supernodes in postorder. */
typedef struct crl_supernodes {
    int32_t count;
    int32_t *order;       /* [n] the vertex of each pivot */
    int32_t *first_pivot; /* [count + 1] */
    int32_t *parent;      /* [count] -1 for a root */
    int32_t *updates;     /* [count] rows below the pivots */
    int64_t longest_path; /* the time from a leaf to a root, in pivots */
    int64_t lu_entries;   /* these two leave out the zeros that merging adds */
    double lu_flops;
} crl_supernodes;

/* `keeps_columns` is for an elimination of the vertices 0, 1, 2, ... Each supernode's vertices then
 * ascend, and exceed all those in the supernodes below it. So L and U are still triangular when
 * their steps are sorted by vertex, whichever rows the fronts exchange.
 * Free the result even after a failure. */
CRL_INTERNAL caracal_status crl_find_supernodes(const crl_memory *mem,
                                                const crl_elimination *elimination, int costs,
                                                int keeps_columns, int threads,
                                                crl_supernodes *supernodes);
/* Its last step for a GPU. Fronts whose children's update matrices are large beside the factors
 * take those children in. */
CRL_INTERNAL caracal_status crl_absorb_large_families(const crl_memory *mem,
                                                      crl_supernodes *supernodes);
CRL_INTERNAL void crl_supernodes_free(const crl_memory *mem, crl_supernodes *supernodes);

#endif
