/* Minimum degree elimination on a quotient graph, which AMD and COLAMD share.
 *
 * A variable is a vertex still to be eliminated. An element is a clique of variables, stored as the
 * list of its members. Eliminating a variable turns it into an element that absorbs the elements it
 * was in, so the graph never needs more room than it began with (George and Liu, 1980). */
#ifndef CRL_QUOTIENT_H
#define CRL_QUOTIENT_H

#include "graph.h"
#include "scratch.h"

/* A variable lists the elements that it is in, then the variables that it has an edge to. An
 * element lists its members. Any list may still name nodes that are gone. */
typedef struct crl_quotient_node {
    int32_t *list;
    int64_t stamp; /* scratch, which a later clock makes stale without clearing it */
    int32_t length;
    int32_t weight;   /* the unknowns in a variable, or in all of an element; 0 once it is gone */
    int32_t elements; /* of a variable: how many of its list's items are elements */
    int32_t degree;   /* of a variable: at least the total weight of its neighbours */
} crl_quotient_node;

typedef struct crl_quotient_link {
    int32_t next;
    int32_t previous;
} crl_quotient_link;

typedef struct crl_quotient_shape {
    int32_t variables; /* nodes [0, variables) */
    int32_t interior;  /* only nodes [0, interior) are eliminated */
    int32_t elements;  /* those there from the start, which are the nodes after the variables */
    int32_t weight;    /* at least that of all variables together */
    int64_t entries;   /* at least the length of all variables' lists together */
} crl_quotient_shape;

typedef struct crl_quotient {
    crl_quotient_shape shape;
    crl_quotient_node *node;
    int32_t *lists;     /* room for the variables' lists, which never move or grow */
    int32_t *arena;     /* for each element, its node and then its list */
    int32_t *arena_top; /* the first free place */
    int64_t arena_room;
    int64_t arena_limit;     /* absorbed elements are cleared away once this much is in use */
    crl_quotient_link *link; /* a ring of variables for each degree; the heads follow them */
    int32_t *twin;           /* a ring of the vertices that have merged into one variable */
    uint32_t *hash;          /* for each member of the newest element, of its list */
    int32_t *hash_next;
    int32_t *hash_first;
    int64_t clock;     /* no stamp is later */
    int32_t lowest;    /* no ring of a lower degree holds a variable */
    int32_t remaining; /* the weight of the variables that are left */
    int32_t *order;
    int32_t ordered;
    /* The caller may set these two. */
    int favours_first_member; /* of the newest element, among equals; otherwise its last */
    int ranks_by_fill;        /* rather than by degree, once a variable has been updated */
} crl_quotient;

/* A list that is longer than this, among n variables, is dense: too slow to keep in the graph. */
CRL_INTERNAL int64_t crl_quotient_dense_limit(int32_t n);

/* The same, or less where a few of the pattern's rows are far longer than the rest. */
CRL_INTERNAL int64_t crl_quotient_hub_limit(const crl_pattern *pattern);

/* Returns whether memory sufficed. The caller then fills in every node, with the variables' lists
 * in `lists`. A vertex is left out by giving it no weight. */
CRL_INTERNAL int crl_quotient_push(crl_scratch *scratch, crl_quotient_shape shape,
                                   crl_quotient *graph);

/* Makes a node the element whose list has been written from arena_top + 1 on. */
CRL_INTERNAL void crl_quotient_add_element(crl_quotient *graph, int32_t element, int32_t length,
                                           int32_t weight);

/* Writes the interior variables to `order` as they are eliminated, then those left out. */
CRL_INTERNAL void crl_quotient_order(crl_quotient *graph, int32_t *order);

#endif
