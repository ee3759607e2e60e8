/* Checking the neighbours of a row whose rounding noise could hide an entry of b. */
#ifndef CRL_NEIGHBOURS_H
#define CRL_NEIGHBOURS_H

#include "members.h"

/* The k-th line that this one is coupled to, or -1 where its entry is zero or absent. */
CRL_SHARED int32_t crl_neighbour(const crl_resident *resident, int side, int32_t line, int32_t k) {
    const crl_lines *lines = &resident->structure.system.lines[side];
    if (k >= lines->start[line + 1] - lines->start[line]) {
        return -1;
    }
    int32_t p = lines->start[line] + k;
    crl_number entry = crl_number_at(resident->structure.type, crl_own_values(resident).matrix,
                                     crl_entry_at(lines, p));
    return crl_number_size(entry) > 0 ? lines->index[p] : -1;
}

/* Whether a load within two steps of the row outweighs its noise. */
CRL_SHARED int crl_has_loaded_neighbour(const crl_resident *resident, const crl_vectors *v,
                                        int32_t line, int column, double noise) {
    const double *scale = crl_own_scales(resident, v->side);
    const void *b = crl_own_vector(v, v->b);
    int type = resident->structure.type;
    for (int32_t k = 0; k < CRL_MOST_NEIGHBOURS; k++) {
        int32_t next = crl_neighbour(resident, v->side, line, k);
        for (int32_t l = -1; next >= 0 && l < CRL_MOST_NEIGHBOURS; l++) {
            int64_t other = l < 0 ? next : crl_neighbour(resident, v->side, next, l);
            if (other < 0) {
                continue;
            }
            double load = crl_number_size(crl_number_at(type, b, other * v->width + column));
            if (crl_outweighs_noise(type, load, scale[other], noise, scale[line])) {
                return 1;
            }
        }
    }
    return 0;
}

#endif
