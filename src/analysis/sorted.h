/* Searching sorted lists of indices. */
#ifndef CRL_SORTED_H
#define CRL_SORTED_H

#include "../../ordering/graph.h"
#include "../base/types.h"

/* Where `value` stands among `count` ascending items, or else the last one below it. No
 * branch depends on the items, so that the searches of a loop overlap. */
CRL_SHARED int32_t crl_sorted_search(const int32_t *items, int32_t count, int32_t value) {
    int32_t at = 0;
    while (count > 1) {
        int32_t half = count / 2;
        at = items[at + half] <= value ? at + half : at;
        count -= half;
    }
    return at;
}

/* The same, but `guess`, any number, is tried first. */
CRL_SHARED int32_t crl_sorted_guess(const int32_t *items, int32_t count, int32_t value,
                                    int32_t guess) {
    if ((uint32_t)guess < (uint32_t)count && items[guess] == value) {
        return guess;
    }
    return crl_sorted_search(items, count, value);
}

/* A small hash table of guesses, by index. A collision costs only a search. */
typedef struct crl_guesses {
    int32_t at[2048];
} crl_guesses;

static inline int32_t *crl_guess_for(crl_guesses *guesses, int32_t index) {
    return &guesses->at[index & (CRL_COUNT_OF(guesses->at) - 1)];
}

/* The place of entry (i, j), or -1. The rows are sorted. */
CRL_SHARED int64_t crl_sorted_entry(const crl_pattern *rows, int32_t i, int32_t j) {
    int64_t first = rows->start[i];
    int32_t length = (int32_t)(rows->start[i + 1] - first);
    int64_t p = first + crl_sorted_search(rows->index + first, length, j);
    return length > 0 && rows->index[p] == j ? p : -1;
}

#endif
