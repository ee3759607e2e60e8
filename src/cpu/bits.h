/* Scales, norms and hashes from the bits of doubles, where arithmetic would branch or be slow. */
#ifndef CRL_CPU_BITS_H
#define CRL_CPU_BITS_H

#include "../execute/executor.h"
#include "isa.h"

/* crl_row_scale, from the exponent's bits wherever both numbers are normal. */
static inline double crl_quick_row_scale(double largest) {
    if (!(largest >= DBL_MIN && largest < 1 / DBL_MIN)) {
        return crl_row_scale(largest);
    }
    uint64_t bits;
    memcpy(&bits, &largest, sizeof bits);
    bits = (2045 - (bits >> 52)) << 52;
    double scale;
    memcpy(&scale, &bits, sizeof scale);
    return scale;
}

/* A row's scale up to this, times any column's, is finite. */
#define CRL_MOST_GUESSED_SCALE 1e150

/* Numbers that are not negative have the order of their bits, and a NaN has the highest. So this
 * maximum, like crl_larger_error, keeps a NaN. It takes no branch, and one cycle. */
static inline void crl_raise_bits(uint64_t *so_far, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    *so_far = CRL_MAX(*so_far, bits);
}

static inline double crl_number_of_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Compilers turn a choice between numbers into a branch. That is best for one lane, but keeps a
 * loop over several out of vectors. */
static inline double crl_choose(int lanes, int takes_first, double first, double second) {
    if (lanes == 1) {
        return takes_first ? first : second;
    }
    uint64_t mask = 0 - (uint64_t)takes_first;
    uint64_t one;
    uint64_t other;
    memcpy(&one, &first, sizeof one);
    memcpy(&other, &second, sizeof other);
    return crl_number_of_bits((one & mask) | (other & ~mask));
}

/* Zero is no load. */
static inline double crl_lesser_load(int lanes, double least, double size) {
    double load = crl_choose(lanes, size == 0, HUGE_VAL, size);
    return load < least ? load : least;
}

/* The same for (col, row). All that depends only on the row leaves a loop over its entries. */
static inline uint64_t crl_hash_of_pair(int64_t row, int64_t col) {
    uint64_t of_sum = 0xd1342543de82ef95U;
    uint64_t of_product = 0x9e3779b97f4a7c15U;
    return (uint64_t)col * ((uint64_t)row * of_product + of_sum) + (uint64_t)row * of_sum;
}

/* A product keeps little of its factors' high bits, so this copies them into the low ones. */
static inline uint64_t crl_fold_bits(uint64_t bits) {
    return bits ^ bits >> 32;
}

/* Zeros of either sign give 0. */
static inline uint64_t crl_folded_number(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits << 1 == 0 ? 0 : crl_fold_bits(bits);
}

#endif
