/* The sparse assignment problem: a perfect matching of rows to columns at the least total cost.
 *
 * Each row and column has a price, and an entry's slack is its cost less its two prices. No slack
 * is ever negative and a matched entry has none, which proves a perfect matching the cheapest. */
#ifndef CRL_ASSIGNMENT_H
#define CRL_ASSIGNMENT_H

#include "graph.h"
#include "heap.h"

/* The cost of an entry that may not be matched. */
#define CRL_ASSIGNMENT_BARRED 1e300

/* All rows or all columns, with their entries. A search may begin on either side. */
typedef struct crl_assignment_side {
    crl_pattern pattern;
    double *cost;
    double *price;
    int32_t *mate; /* on the other side, or -1 */
} crl_assignment_side;

/* What the searches work in, from whichever side they begin. Each array has n items. */
typedef struct crl_assignment_room {
    double *distance; /* in slack, from where the search began */
    int32_t *parent;  /* on the other side: the vertex before it on the search's path */
    int32_t *root;    /* the free vertex that the path began at */
    int32_t *roots;
    int32_t *reached;
    int32_t *settled;
    crl_heap heap;
} crl_assignment_room;

typedef struct crl_assignment {
    crl_assignment_side rows;
    crl_assignment_side cols; /* its entries are filled in only when a search needs them */
    int has_cols;             /* whether they are */
    crl_assignment_room room;
    int threads; /* for the passes that are not searches */
} crl_assignment;

/* What CRL_NEW_FOR_THREADS is to CRL_NEW, for an array that will be used in full. */
CRL_INTERNAL void *crl_assignment_array(crl_scratch *scratch, int threads, int64_t bytes);
#define CRL_PUSH_FOR_THREADS(scratch, threads, type, count)                                        \
    ((type *)crl_assignment_array(scratch, threads, (int64_t)sizeof(type) * (count)))

/* The caller lends the rows' pattern, both sides' prices and the columns' mates, and sets
 * `threads`. This adds the other arrays, and returns whether memory sufficed. The caller then fills
 * in rows.cost. */
CRL_INTERNAL int crl_assignment_push(crl_scratch *scratch, crl_assignment *assignment);

/* Finds a largest matching, which is the cheapest if it is perfect. Returns whether it is. */
CRL_INTERNAL int crl_assignment_solve(crl_assignment *assignment);

/* Forgets costs and prices, and grows the matching to a largest one over all entries, barred or
 * not. Returns whether that is perfect. */
CRL_INTERNAL int crl_assignment_extend(crl_assignment *assignment);

#endif
