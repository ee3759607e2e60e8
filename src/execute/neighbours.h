/* A second look at a row whose noise could hide a load. */
#ifndef CRL_NEIGHBOURS_H
#define CRL_NEIGHBOURS_H

#include "executor.h"

/* So that a dense row costs no more than others. */
enum { CRL_MOST_NEIGHBOURS = 32 };

/* The k-th line that this one is coupled to, or -1 where its entry is zero or absent. */
CRL_SHARED int32_t crl_neighbour(const crl_resident *resident, int side, int32_t line, int32_t k) {
    const crl_lines *lines = &resident->system.lines[side];
    if (k >= lines->start[line + 1] - lines->start[line]) {
        return -1;
    }
    int32_t p = lines->start[line] + k;
    crl_number entry =
        crl_number_at(resident->type, resident->matrix, lines->entry ? lines->entry[p] : p);
    return crl_number_size(entry) > 0 ? lines->index[p] : -1;
}

/* Whether the other row's load is far above this one's noise, both as given and scaled. */
CRL_SHARED int crl_outweighs_noise(const crl_resident *resident, const crl_vectors *v,
                                   int32_t other, int32_t line, int column, double noise) {
    const double *scale = resident->scale[v->side];
    crl_number load = crl_number_at(resident->type, v->b, (int64_t)other * v->width + column);
    double most = crl_drowning_share(resident->type) * crl_number_size(load);
    return noise <= most && noise * scale[line] <= most * scale[other];
}

/* Whether such a load is within two steps of the row. Its own part of the system then has real
 * loads, and the tiny ones are chance, or the rounding of whatever made b. */
CRL_SHARED int crl_has_loaded_neighbour(const crl_resident *resident, const crl_vectors *v,
                                        int32_t line, int column, double noise) {
    for (int32_t k = 0; k < CRL_MOST_NEIGHBOURS; k++) {
        int32_t next = crl_neighbour(resident, v->side, line, k);
        for (int32_t l = -1; next >= 0 && l < CRL_MOST_NEIGHBOURS; l++) {
            int32_t other = l < 0 ? next : crl_neighbour(resident, v->side, next, l);
            if (other >= 0 && crl_outweighs_noise(resident, v, other, line, column, noise)) {
                return 1;
            }
        }
    }
    return 0;
}

#endif
