/* Checking the neighbours of a row whose rounding noise could hide an entry of b. */
#ifndef CRL_NEIGHBOURS_H
#define CRL_NEIGHBOURS_H

#include "executor.h"

/* Whether the row is coupled to one whose load outweighs that noise; see crl_outweighs_noise. */
CRL_SHARED int crl_has_loaded_neighbour(const crl_resident *resident, const crl_vectors *v,
                                        int32_t line, int column, double noise) {
    const crl_lines *lines = &resident->structure.system.lines[v->side];
    const double *scale = resident->values.scale[v->side];
    int32_t first = lines->start[line];
    int32_t end = first + CRL_MIN(lines->start[line + 1] - first, (int32_t)CRL_MOST_NEIGHBOURS);
    for (int32_t p = first; p < end; p++) {
        int64_t other = lines->index[p];
        crl_number entry = crl_number_at(resident->structure.type, resident->values.matrix,
                                         lines->entry ? lines->entry[p] : p);
        crl_number load = crl_number_at(resident->structure.type, v->b, other * v->width + column);
        if (crl_number_size(entry) > 0 &&
            crl_outweighs_noise(crl_number_size(load), scale[other], noise, scale[line])) {
            return 1;
        }
    }
    return 0;
}

#endif
