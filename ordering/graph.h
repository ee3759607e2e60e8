/* The patterns that the orderings work on. */
#ifndef CRL_GRAPH_H
#define CRL_GRAPH_H

#include "../src/base/base.h"

/* The pattern of an n x n matrix by rows: row i holds index[start[i] .. start[i + 1]), without
 * duplicates and in any order. */
typedef struct crl_pattern {
    int32_t n;
    int64_t *start;
    int32_t *index;
} crl_pattern;

/* An undirected graph is a symmetric pattern with no diagonal. */
typedef crl_pattern crl_graph;

CRL_INTERNAL void crl_pattern_free(const crl_memory *mem, crl_pattern *pattern);

/* The place of entry (i, j), or -1. */
static inline int64_t crl_pattern_find(const crl_pattern *rows, int32_t i, int32_t j) {
    for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
        if (rows->index[p] == j) {
            return p;
        }
    }
    return -1;
}

#endif
