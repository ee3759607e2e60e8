/* Finding out whether a matrix that is stored in full is symmetric. */
#ifndef CRL_SYMMETRY_H
#define CRL_SYMMETRY_H

#include "input.h"

/* A hash of one entry, whose mirror image has the opposite hash. So the hashes of a symmetric
 * matrix sum to zero, and those of another do with a chance of 2^-64. That sum needs neither a map
 * from each entry to its mirror image, nor any order among its terms. A zero has the hash zero,
 * so its mirror image need not be stored. */
CRL_SHARED uint64_t crl_asymmetry_of(int32_t row, int32_t col, crl_number value, int is_hermitian) {
    double parts[2] = {value.re, is_hermitian && row < col ? -value.im : value.im};
    if (row == col ? !is_hermitian || value.im == 0 : value.re == 0 && value.im == 0) {
        return 0;
    }
    uint64_t hash = ((uint64_t)CRL_MIN(row, col) << 32 | (uint64_t)CRL_MAX(row, col));
    for (int i = 0; i < 2; i++) {
        uint64_t bits = 0;
        memcpy(&bits, &parts[i], sizeof bits);
        hash = (hash ^ hash >> 31) * 0x9e3779b97f4a7c15U;
        hash ^= parts[i] == 0 ? 0 : bits; /* zeros of either sign are equal */
    }
    hash = (hash ^ hash >> 32) * 0xd1342543de82ef95U;
    hash ^= hash >> 29;
    return row < col ? 0 - hash : hash;
}

/* That of the factors, for values of that type. A real symmetric matrix counts as Hermitian. */
static inline int crl_symmetry_for(int symmetry, int type) {
    return symmetry == CARACAL_SYMMETRIC && !crl_is_complex(type) ? (int)CARACAL_HERMITIAN
                                                                  : symmetry;
}

static inline int crl_declares_symmetry(const crl_input *input) {
    return input->symmetry == CARACAL_SYMMETRIC || input->symmetry == CARACAL_HERMITIAN;
}

/* CARACAL_HERMITIAN, else CARACAL_SYMMETRIC, else CARACAL_GENERAL, for values on the host. */
CRL_INTERNAL int crl_find_symmetry(const crl_input *input, int type, const void *values);
/* For values that are not Hermitian, or else have no symmetry at all. It fails, and the message
 * names an entry that differs from its mirror image. */
CRL_INTERNAL caracal_status crl_refuse_asymmetry(const crl_input *input, int type,
                                                 const void *values, int needs_hermitian,
                                                 crl_message *message);

#endif
