/* A second look at a row whose noise could hide a load. */
#ifndef CRL_NEIGHBOURS_H
#define CRL_NEIGHBOURS_H

#include "executor.h"

/* So that a dense row costs no more than others. */
enum { CRL_MOST_NEIGHBOURS = 64 };

/* Whether the row is coupled to one whose load is far above that noise. Its own part of the system
 * then has real loads, and the tiny ones are chance, or the rounding of whatever made b. */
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
        double most = CRL_DROWNING_SHARE * crl_number_size(load);
        if (crl_number_size(entry) > 0 && noise <= most &&
            noise * scale[line] <= most * scale[other]) {
            return 1;
        }
    }
    return 0;
}

#endif
