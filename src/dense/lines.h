/* The verdict's row functions, on one device's part of a dense system. Both back ends share this
 * source. Each line is summed first, along its row of the grid, and then examined. */
#ifndef CRL_DENSE_LINES_H
#define CRL_DENSE_LINES_H

#include "../verdict/examination.h"
#include "grid.h"
#include "kernels.h"

/* What is done to the rows, besides CRL_BEFORE_SWEEP and CRL_AFTER_SWEEP. */
enum {
    CRL_TAKE_SWEEP = CRL_AFTER_SWEEP + 1, /* its result goes into x, or becomes the probe */
    CRL_TAKE_RESIDUAL
};

/* What refinement needs. It is the common case, so each back end has a quicker way to sum it. */
enum { CRL_NEEDS_ONLY_X = CRL_NEEDS_ROW | CRL_NEEDS_X };

/* The sums of one row, for one right-hand side. */
typedef struct crl_dense_line {
    crl_line_product with_known;
    crl_line_product with_z;
    crl_line_digits digits;
} crl_dense_line;

/* A vector has the device's rows, and is kept again by the columns that its part of A has. */
typedef struct crl_dense_vector {
    crl_dense_array by_rows;
    crl_dense_array by_columns;
} crl_dense_vector;

/* The host writes this into each device's memory, for one task on at most CRL_WIDE columns. */
typedef struct crl_dense_examiner {
    uint64_t norm[CRL_NORMS][CRL_WIDE]; /* the bits of the maxima that the task finds */
    crl_report report;
    crl_pass pass;
    int32_t task;
    int32_t needs[CRL_WIDE]; /* CRL_NEEDS_ROW, ... */
    crl_cyclic axis;         /* of the rows */
    int32_t rows;
    int32_t cols;
    crl_dense_array b;
    crl_dense_vector x;
    crl_dense_vector z; /* by rows, it is also what the sweep solves for */
    crl_dense_vector probe;
    const double *row_sum;
    uint8_t *is_singular_row;
} crl_dense_examiner;

CRL_SHARED crl_number crl_dense_entry(int type, crl_dense_array array, int64_t row, int64_t col) {
    return crl_number_at(type, array.values, row + col * array.ld);
}

CRL_SHARED void crl_put_dense_entry(int type, crl_dense_array array, int64_t row, int64_t col,
                                    crl_number value) {
    crl_number_put(type, array.values, row + col * array.ld, value);
}

/* CRL_DENSE_EXPLAIN, for one entry. A small share of a row's terms usually explains its residual.
 * They are taken from near the diagonal on, where a banded matrix has them. */
CRL_SHARED void crl_explain_residual(int type, const crl_dense_call *call, double tolerance,
                                     int32_t row, int32_t col) {
    enum { CRL_TERMS_A_RUN = 32 };
    int32_t depth = call->shape.depth;
    int32_t runs = CRL_CEIL_DIV(depth, CRL_TERMS_A_RUN);
    int32_t run = (int32_t)((int64_t)(row / CRL_TERMS_A_RUN) * depth / call->shape.rows);
    double residual = crl_number_size(crl_dense_entry(type, call->c, row, col));
    double terms = 0;
    for (int32_t left = runs; left > 0 && residual > tolerance * terms; left--) {
        int32_t first = run++ % runs * CRL_TERMS_A_RUN;
        int32_t end = CRL_MIN(first + CRL_TERMS_A_RUN, depth);
        for (int32_t j = first; j < end; j++) {
            terms += crl_number_size(crl_dense_entry(type, call->a, row, j)) *
                     crl_number_size(crl_dense_entry(type, call->b, j, col));
        }
    }
    if (crl_is_finite(residual) && residual <= tolerance * crl_finite_divisor(terms)) {
        crl_put_dense_entry(type, call->c, row, col, crl_number_of(0, 0));
    }
}

CRL_SHARED crl_dense_line *crl_dense_line_of(const crl_dense_call *call, int32_t row, int32_t col) {
    return (crl_dense_line *)call->c.values + row + (int64_t)col * call->c.ld;
}

/* For CRL_DENSE_SUM_LINES: the sums over the device's columns first, first + step, ... */
CRL_SHARED crl_dense_line crl_sum_dense_line(int type, const crl_dense_call *call, int32_t row,
                                             int32_t col, int32_t first, int32_t step) {
    const crl_dense_examiner *examiner = (const crl_dense_examiner *)call->b.values;
    int needs = examiner->needs[col];
    crl_dense_array known = (needs & CRL_NEEDS_X ? examiner->x : examiner->probe).by_columns;
    crl_dense_array z = examiner->z.by_columns;
    crl_dense_line line;
    memset(&line, 0, sizeof line);
    for (int32_t j = first; needs > CRL_NEEDS_ROW && j < call->shape.depth; j += step) {
        crl_number a = crl_dense_entry(type, call->a, row, j);
        if (crl_number_size(a) == 0) {
            continue;
        }
        if (needs & (CRL_NEEDS_X | CRL_NEEDS_PROBE)) {
            crl_add_twofold_term(&line.with_known, a, crl_dense_entry(type, known, j, col));
        }
        if (needs & CRL_NEEDS_Z) {
            crl_number result =
                crl_examined_result(needs, crl_dense_entry(type, z, j, col),
                                    crl_dense_entry(type, examiner->probe.by_columns, j, 0));
            crl_add_twofold_term(&line.with_z, a, result);
        }
        if (needs & CRL_NEEDS_DIGITS) {
            crl_add_digits(&line.digits, a);
            crl_add_dominant_term(&line.digits, a, crl_dense_entry(type, known, j, col));
        }
    }
    return line;
}

CRL_SHARED crl_dense_line crl_join_dense_lines(const crl_dense_line *one,
                                               const crl_dense_line *other) {
    crl_dense_line line = {crl_join_products(one->with_known, other->with_known),
                           crl_join_products(one->with_z, other->with_z),
                           crl_join_digits(one->digits, other->digits)};
    return line;
}

/* Stores a device's sums, with those of the devices that had their turn before it. */
CRL_SHARED void crl_store_dense_line(const crl_dense_call *call, int32_t row, int32_t col,
                                     const crl_dense_line *line) {
    crl_dense_line *stored = crl_dense_line_of(call, row, col);
    *stored = call->shape.first > 0 ? crl_join_dense_lines(stored, line) : *line;
}

/* Returns the new entry of x, as it is stored. */
CRL_SHARED crl_number crl_correct_dense_entry(int type, int change, crl_dense_array x,
                                              crl_dense_array z, int32_t i, int32_t col) {
    crl_number old = change == CRL_SET_X ? crl_number_of(0, 0) : crl_dense_entry(type, x, i, col);
    crl_put_dense_entry(type, x, i, col, crl_number_sum(old, crl_dense_entry(type, z, i, col)));
    return crl_dense_entry(type, x, i, col);
}

/* Takes index i of the sweep's result, as a row and as a column. The probe is taken as x is at
 * first. By rows, z is left with what the caller would get. Columns of A are not scaled. */
CRL_SHARED void crl_take_dense_sweep(const crl_dense_examiner *examiner, int32_t i, int32_t col,
                                     double *norm) {
    const crl_column_state *state = &examiner->report.column[col];
    const crl_dense_vector *z = &examiner->z;
    int type = examiner->pass.type;
    int is_probe = examiner->report.outcome.stage == CRL_STAGE_PROBE;
    const crl_dense_vector *x = is_probe ? &examiner->probe : &examiner->x;
    int change =
        is_probe ? (int)CRL_SET_X : crl_change_of_x(&examiner->report, &examiner->pass, col);
    if (i < examiner->cols) {
        crl_correct_dense_entry(type, change, x->by_columns, z->by_columns, i, col);
    }
    if (i >= examiner->rows) {
        return;
    }
    crl_number value = crl_correct_dense_entry(type, change, x->by_rows, z->by_rows, i, col);
    if (!is_probe) {
        int exponent = state->exponent + (change == CRL_SET_X ? state->rescaling : 0);
        norm[CRL_NORM_X] = crl_number_abs(value);
        norm[CRL_NORM_SCALED_X] = crl_number_size(value);
        norm[CRL_NORM_CHANGE] = crl_number_size(crl_dense_entry(type, z->by_rows, i, col));
        norm[CRL_NORM_SCALED_CHANGE] = norm[CRL_NORM_CHANGE];
        crl_put_dense_entry(type, z->by_rows, i, col, crl_number_shifted(value, -exponent));
    }
}

CRL_SHARED void crl_judge_dense_row(const crl_dense_examiner *examiner, int32_t col,
                                    const crl_examined_row *summed, double row_sum, double *norm) {
    double residual = crl_number_abs(crl_remainder_of(summed->b, &summed->with_known, 1));
    double load = crl_number_size(summed->b);
    crl_row row = {residual, summed->with_known.terms + load, load, row_sum, summed->scale};
    crl_row_verdict verdict = crl_judge_row(&examiner->report, &examiner->pass, col, &row);
    norm[CRL_NORM_A] = row_sum;
    norm[CRL_NORM_RESIDUAL] = residual;
    norm[CRL_NORM_COMPONENTWISE] = verdict.componentwise;
    norm[CRL_NORM_DOUBT] = verdict.doubt;
}

/* CRL_DENSE_EXAMINE, for one entry. `norm` starts as CRL_NORMS zeros, and gets what the entry
 * contributes to each norm. */
CRL_SHARED void crl_examine_dense_line(const crl_dense_call *call, int32_t i, int32_t col,
                                       double *norm) {
    const crl_dense_examiner *examiner = (const crl_dense_examiner *)call->b.values;
    int type = examiner->pass.type;
    int needs = examiner->needs[col];
    if (!needs) {
        return;
    }
    if (examiner->task == CRL_TAKE_SWEEP) {
        crl_take_dense_sweep(examiner, i, col, norm);
        return;
    }
    crl_examined_row row;
    memset(&row, 0, sizeof row);
    row.random_load = crl_probe_load(&examiner->report, examiner->pass.side,
                                     (int32_t)crl_cyclic_index(examiner->axis, i));
    row.scale = crl_dense_row_scale(examiner->row_sum[i]);
    row.b = crl_dense_entry(type, examiner->b, i, col);
    int32_t stage = examiner->report.outcome.stage;
    row.mark = stage > CRL_STAGE_PROBE ? examiner->is_singular_row[i] : 0;
    if (needs > CRL_NEEDS_ROW) {
        const crl_dense_line *line = crl_dense_line_of(call, i, col);
        row.with_known = line->with_known;
        row.with_z = line->with_z;
        row.digits = line->digits;
    }
    if (needs & CRL_NEEDS_PROBE) {
        row.probe = crl_dense_entry(type, examiner->probe.by_rows, i, 0);
    }
    if (examiner->task == CRL_TAKE_RESIDUAL) {
        crl_judge_dense_row(examiner, col, &row, crl_finite_divisor(examiner->row_sum[i]), norm);
    } else if (examiner->task == CRL_BEFORE_SWEEP) {
        crl_number rhs = crl_examination_rhs(&examiner->report, &examiner->pass, col, &row, norm);
        crl_put_dense_entry(type, examiner->z.by_rows, i, col, rhs);
        crl_put_dense_entry(type, examiner->b, i, col, row.b);
    } else {
        crl_examine_row(&examiner->report, &examiner->pass, col, &row, norm);
        if (stage != CRL_STAGE_BALANCE) {
            examiner->is_singular_row[i] = (uint8_t)row.mark;
        }
    }
}

#endif
