/* The sparse assignment problem: a perfect matching of rows to columns at the least total cost.
 *
 * Each row and column has a price, and an entry's slack is its cost less its two prices. No slack
 * is ever negative and a matched entry has none, which proves a perfect matching the cheapest. */
#ifndef CRL_ASSIGNMENT_H
#define CRL_ASSIGNMENT_H

#include "graph.h"
#include "scratch.h"

/* The cost of an entry that may not be matched. */
#define CRL_ASSIGNMENT_BARRED 1e300

/* A row or a column. */
typedef struct crl_assignment_vertex {
    double price;
    double distance;    /* in slack, from where the search began */
    int32_t mate;       /* on the other side, or -1 */
    int32_t parent;     /* on the other side: the vertex before it on the search's path */
    int32_t root;       /* the free vertex that the path began at */
    int32_t heap_place; /* while it is in the heap */
} crl_assignment_vertex;

/* All rows or all columns, with their entries. A search may begin on either side. */
typedef struct crl_assignment_side {
    crl_pattern pattern;
    double *cost;
    crl_assignment_vertex *vertex;
} crl_assignment_side;

typedef struct crl_assignment_label {
    double distance;
    int32_t vertex;
} crl_assignment_label;

typedef struct crl_assignment {
    crl_assignment_side rows; /* its pattern is the caller's */
    crl_assignment_side cols;
    crl_assignment_label *heap; /* this and the rest: n items of scratch for the searches */
    int32_t *reached;
    int32_t *settled;
    int32_t *roots;
    int threads; /* for the passes that are not searches */
} crl_assignment;

/* Gives it its arrays, and returns whether memory sufficed. The caller then fills in rows.cost. */
CRL_INTERNAL int crl_assignment_push(crl_scratch *scratch, const crl_pattern *rows, int threads,
                                     crl_assignment *assignment);

/* Finds a largest matching, which is the cheapest if it is perfect. Returns whether it is. */
CRL_INTERNAL int crl_assignment_solve(crl_assignment *assignment);

/* Forgets costs and prices, and grows the matching to a largest one over all entries, barred or
 * not. Returns whether that is perfect. */
CRL_INTERNAL int crl_assignment_extend(crl_assignment *assignment);

/* Many prices prove the same perfect matching cheapest. This picks those in which the greatest
 * difference between two mates' prices is least, whatever path the solver took. */
CRL_INTERNAL void crl_assignment_balance(crl_assignment *assignment);

#endif
