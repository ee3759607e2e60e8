/* The examination of a doubtful x, on an executor's arrays. It is rare, so both executors share
 * this one source. Each line is summed first, by one thread or in shares, and then examined. */
#ifndef CRL_EXAMINE_H
#define CRL_EXAMINE_H

#include "../verdict/examination.h"
#include "members.h"

/* One half of a pass, for one column of the vectors. */
typedef struct crl_examiner {
    const crl_resident *resident;
    const crl_vectors *v;
    const crl_pass *pass;
    int half;
    int column;
    int needs; /* from crl_examination_needs */
} crl_examiner;

/* Adds the entries first, first + step, ... below end to the row's products. */
CRL_SHARED void crl_sum_examined_line(const crl_examiner *examiner, int32_t first, int32_t end,
                                      int32_t step, crl_examined_row *row) {
    const crl_resident *resident = examiner->resident;
    const crl_vectors *v = examiner->v;
    const crl_lines *lines = &resident->structure.system.lines[v->side];
    int type = resident->structure.type;
    int needs = examiner->needs;
    for (int64_t p = first; needs != CRL_NEEDS_ROW && p < end; p += step) {
        crl_number a =
            crl_number_at(type, crl_own_values(resident).matrix, crl_entry_at(lines, (int32_t)p));
        int64_t j = lines->index[p];
        int64_t at = j * v->width + examiner->column;
        double scale = crl_own_scales(resident, !v->side)[j];
        if (needs & CRL_NEEDS_X) {
            crl_add_twofold_term(&row->with_known, a, crl_number_at(type, v->x, at));
        }
        crl_number probe = crl_number_of(0, 0);
        if (needs & CRL_NEEDS_PROBE) {
            probe =
                crl_number_scaled(crl_number_at(type, crl_own_values(resident).probe, j), scale);
            crl_add_twofold_term(&row->with_known, a, probe);
        }
        if (needs & CRL_NEEDS_Z) {
            crl_number z = crl_number_scaled(crl_number_at(type, v->z, at), scale);
            crl_add_twofold_term(&row->with_z, a, crl_examined_result(needs, z, probe));
        }
        if (needs & CRL_NEEDS_DIGITS) {
            crl_add_digits(&row->digits, a);
            crl_add_dominant_term(&row->digits, a, probe);
        }
    }
}

/* The screen follows many factorizations, so it touches nothing but the sweep's own vectors. */
CRL_SHARED void crl_screen_line(const crl_examiner *examiner, int32_t line, double *norm) {
    const crl_vectors *v = examiner->v;
    int type = examiner->resident->structure.type;
    int64_t at = (int64_t)line * v->width + examiner->column;
    if (examiner->half == CRL_BEFORE_SWEEP) {
        crl_number_put(type, v->r, at, crl_number_of(crl_random_load(line), 0));
    } else {
        crl_raise_norm(&norm[CRL_NORM_PROBE], crl_number_size(crl_number_at(type, v->z, at)));
    }
}

/* Finishes a row whose products are summed. `norm` has CRL_NORMS maxima. */
CRL_SHARED void crl_examine_line(const crl_examiner *examiner, int32_t line, crl_examined_row *row,
                                 double *norm) {
    const crl_resident *resident = examiner->resident;
    const crl_report *report = crl_own_values(resident).report;
    const crl_vectors *v = examiner->v;
    int type = resident->structure.type;
    int32_t stage = report->outcome.stage;
    if (stage == CRL_STAGE_SCREEN) {
        crl_screen_line(examiner, line, norm);
        return;
    }
    int64_t at = (int64_t)line * v->width + examiner->column;
    row->random_load = crl_probe_load(report, v->side, line);
    row->scale = crl_own_scales(resident, v->side)[line];
    row->b = crl_number_at(type, v->b, at);
    row->mark = stage > CRL_STAGE_PROBE ? crl_own_values(resident).is_singular_row[line] : 0;
    if (examiner->needs & CRL_NEEDS_PROBE) {
        row->probe = crl_number_at(type, crl_own_values(resident).probe, line);
    }
    if (examiner->half == CRL_BEFORE_SWEEP) {
        crl_number rhs = crl_examination_rhs(report, examiner->pass, examiner->column, row, norm);
        crl_number_put(type, v->r, at, rhs);
        crl_number_put(type, v->b, at, row->b);
        return;
    }
    if (stage == CRL_STAGE_PROBE) {
        crl_number_put(type, crl_own_values(resident).probe, line, crl_number_at(type, v->z, at));
    }
    crl_examine_row(report, examiner->pass, examiner->column, row, norm);
    if (stage != CRL_STAGE_BALANCE) {
        crl_own_values(resident).is_singular_row[line] = (uint8_t)row->mark;
    }
}

#endif
