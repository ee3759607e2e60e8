/* Searches for augmenting paths, which each add a pair to an assignment's matching. */
#ifndef CRL_AUGMENT_H
#define CRL_AUGMENT_H

#include "assignment.h"

/* The distance of every vertex between searches. A path through a barred entry is longer. */
#define CRL_AUGMENT_UNREACHED (CRL_ASSIGNMENT_BARRED / 2)

/* Paths begin at free vertices of one side, `from`. They cross to the other side along any entry,
 * and return along matched ones. Only vertices of that other side, `to`, get a distance. */
typedef struct crl_augment {
    crl_assignment_side from;
    crl_assignment_side to;
    double *distance; /* these three are the room's */
    int32_t *parent;
    int32_t *root;
    int32_t *roots; /* the free vertices of `from` */
    int32_t root_count;
    crl_heap heap;    /* vertices whose distance may yet fall */
    int32_t *reached; /* vertices that have a distance */
    int32_t reached_count;
    int32_t *settled; /* vertices whose distance is final, nearest first */
    int32_t settled_count;
    double level; /* the distance of the last of those */
} crl_augment;

/* Prepares searches that begin at rows, or else at columns. */
CRL_INTERNAL crl_augment crl_augment_begin(crl_assignment *assignment, int from_rows);

/* Frees the vertices of `from` that have very long lists, and makes them the last roots. Searches
 * from the other roots then never scan those lists. This adds at most a quarter to the roots. */
CRL_INTERNAL void crl_augment_postpone_hubs(crl_augment *search);

/* Each of these three keeps the slacks valid, and drops the roots that it matches. */

/* A shortest path from each root in turn. A search that grows large is given up: all of them
 * together scan about `budget` entries, besides a few for each root. */
CRL_INTERNAL void crl_augment_each(crl_augment *search, int64_t budget);

/* Shortest paths from all roots at once. It matches none only if the matching is a largest one. */
CRL_INTERNAL void crl_augment_all(crl_augment *search);

/* Disjoint paths that have no slack, depth first, taking each list backwards if so asked. */
CRL_INTERNAL void crl_augment_tight(crl_augment *search, int backwards);

#endif
