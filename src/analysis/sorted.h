/* Searching sorted lists of indices. */
#ifndef CRL_SORTED_H
#define CRL_SORTED_H

#include "../base/base.h"

/* Where `value` stands among `count` ascending items, if it is there. No branch depends on the
 * items, so that the searches of a loop overlap. */
static inline int32_t crl_sorted_search(const int32_t *items, int32_t count, int32_t value) {
    int32_t at = 0;
    while (count > 1) {
        int32_t half = count / 2;
        at = items[at + half] <= value ? at + half : at;
        count -= half;
    }
    return at;
}

#endif
