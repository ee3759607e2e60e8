/* Sorting the children of a front by 64-bit keys. Most families are tiny, and the huge ones are
 * nearly in order, so qsort would spend its time on calls. */
#ifndef CRL_KEYS_H
#define CRL_KEYS_H

#include "../base/base.h"

/* Up to this many keys are sorted in place. */
enum { CRL_FEW_KEYS = 16 };

static inline void crl_sort_few_keys(int64_t *keys, int32_t count) {
    for (int32_t i = 1; i < count; i++) {
        int64_t key = keys[i];
        int32_t place = i;
        for (; place > 0 && keys[place - 1] > key; place--) {
            keys[place] = keys[place - 1];
        }
        keys[place] = key;
    }
}

/* Merges the ascending runs before and from `middle`. */
static inline void crl_merge_keys(int64_t *keys, int32_t middle, int32_t count, int64_t *spare) {
    memcpy(spare, keys, (size_t)middle * sizeof *keys);
    int32_t left = 0;
    int32_t right = middle;
    while (left < middle && right < count) {
        int takes_right = keys[right] < spare[left];
        keys[left + right - middle] = takes_right ? keys[right] : spare[left];
        right += takes_right;
        left += !takes_right;
    }
    memcpy(keys + left + right - middle, spare + left, (size_t)(middle - left) * sizeof *keys);
}

/* Ascending. `spare` has room for as many keys, unless they are few. */
static inline void crl_sort_keys(int64_t *keys, int32_t count, int64_t *spare) {
    for (int64_t first = 0; first < count; first += CRL_FEW_KEYS) {
        crl_sort_few_keys(keys + first, (int32_t)CRL_MIN(count - first, (int64_t)CRL_FEW_KEYS));
    }
    for (int64_t run = CRL_FEW_KEYS; run < count; run *= 2) {
        for (int64_t first = 0; first + run < count; first += 2 * run) {
            if (keys[first + run - 1] > keys[first + run]) {
                crl_merge_keys(keys + first, (int32_t)run, (int32_t)CRL_MIN(count - first, 2 * run),
                               spare);
            }
        }
    }
}

#endif
