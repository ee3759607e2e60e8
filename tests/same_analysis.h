/* Comparing the arrays of two analyses. */
#ifndef SAME_ANALYSIS_H
#define SAME_ANALYSIS_H

#include <stdbool.h>

#include "../src/analysis/analysis.h"

static inline bool same(const int32_t *a, const int32_t *b, int64_t count) {
    return a && b ? memcmp(a, b, (size_t)count * sizeof *a) == 0 : a == b;
}

static inline bool same_tree(const crl_tree *a, const crl_tree *b) {
    int32_t rows = a->first_row[a->count];
    return a->count == b->count && same(a->first_pivot, b->first_pivot, a->count + 1) &&
           same(a->parent, b->parent, a->count) && same(a->first_row, b->first_row, a->count + 1) &&
           same(a->row, b->row, rows) && same(a->position_in_parent, b->position_in_parent, rows);
}

static inline bool same_outline(const crl_system *a, const crl_system *b) {
    return same(a->place[CRL_L], b->place[CRL_L], a->n) &&
           same(a->place[CRL_U], b->place[CRL_U], a->n) &&
           same(a->lines[CRL_L].start, b->lines[CRL_L].start, a->n + 1) &&
           same(a->arrowheads.start, b->arrowheads.start, 2 * (int64_t)a->n + 1);
}

#endif
