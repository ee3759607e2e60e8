/* The examination of execute/examine.h on the CPU. */
#ifndef CRL_CPU_EXAMINE_H
#define CRL_CPU_EXAMINE_H

#include "../execute/examine.h"
#include "context.h"

static inline void crl_cpu_examine_column(const crl_examiner *examiner) {
    const crl_resident *resident = examiner->resident;
    const int32_t *start = resident->system.lines[examiner->v->side].start;
    double norm[CRL_NORMS] = {0};
    for (int32_t line = 0; line < resident->system.n; line++) {
        crl_examined_row row;
        memset(&row, 0, sizeof row);
        crl_sum_examined_line(examiner, start[line], start[line + 1], 1, &row);
        crl_examine_line(examiner, line, &row, norm);
    }
    for (int i = 0; i < CRL_NORMS; i++) {
        crl_raise_norm(&resident->report->norm[i][examiner->column], norm[i]);
    }
}

static inline void crl_cpu_examine(void *context, const crl_vectors *v, const crl_pass *pass,
                                   int half) {
    const crl_resident *resident = ((const crl_cpu *)context)->resident;
    for (int column = 0; column < pass->columns; column++) {
        int needs = crl_examination_needs(resident->report, v->side, half, column);
        crl_examiner examiner = {resident, v, pass, half, column, needs};
        if (needs) {
            crl_cpu_examine_column(&examiner);
        }
    }
}

#endif
