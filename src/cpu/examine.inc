/* The examination of a doubtful x, on one value type. A saddle point's is in doubt after every
 * factorization, so the shared routines are compiled with the type as a constant. */

#if CRL_IS_DOUBLE && !CRL_IS_COMPLEX
/* An entry of the vector that a line multiplies: `which` is CRL_NEEDS_X, _PROBE, _Z or _ERROR. */
static inline double CRL_TYPED(examined_entry)(const crl_examiner *examiner, int which, int64_t j) {
    const crl_vectors *v = examiner->v;
    const double *probe = (const double *)examiner->resident->values.probe;
    const double *scale = examiner->resident->values.scale[!v->side];
    int64_t at = j * v->width + examiner->column;
    if (which == CRL_NEEDS_X) {
        return ((const double *)v->x)[at];
    }
    if (which == CRL_NEEDS_PROBE) {
        return probe[j] * scale[j];
    }
    double z = ((const double *)v->z)[at] * scale[j];
    return which == CRL_NEEDS_ERROR ? z - probe[j] * scale[j] : z;
}

/* Returns 0 if the terms are too large for an anchor. */
static inline int CRL_TYPED(multiply_examined)(const crl_examiner *examiner, int which,
                                               int needs_sums, crl_range entries,
                                               crl_line_product *product) {
    const crl_lines *lines = &examiner->resident->structure.system.lines[examiner->v->side];
    const double *matrix = (const double *)examiner->resident->values.matrix;
    double terms = 0;
    for (int32_t p = entries.first; p < entries.end; p++) {
        double known = CRL_TYPED(examined_entry)(examiner, which, lines->index[p]);
        terms += fabs(matrix[crl_entry_at(lines, p)] * known);
    }
    product->terms = terms;
    if (!needs_sums) {
        return 1;
    }
    crl_anchored_sums sum;
    crl_anchor_sum(&sum, 0, terms);
    for (int32_t p = entries.first; p < entries.end; p++) {
        double known = CRL_TYPED(examined_entry)(examiner, which, lines->index[p]);
        crl_add_anchored(&sum, 0, matrix[crl_entry_at(lines, p)], known);
    }
    product->re.high = sum.high[0] - sum.anchor[0];
    product->re.low = sum.low[0];
    return terms <= CRL_MOST_ANCHORED_TERMS;
}

/* Does what crl_sum_examined_line does, with less arithmetic. Returns 0 where it cannot. */
static inline int CRL_TYPED(sum_examined)(const crl_examiner *examiner, int needs_sums,
                                          crl_range entries, crl_examined_row *row) {
    const crl_lines *lines = &examiner->resident->structure.system.lines[examiner->v->side];
    const double *matrix = (const double *)examiner->resident->values.matrix;
    int needs = examiner->needs;
    int is_done = 1;
    if (needs & CRL_NEEDS_X) {
        is_done &= CRL_TYPED(multiply_examined)(examiner, CRL_NEEDS_X, needs_sums, entries,
                                                &row->with_known);
    } else if (needs & CRL_NEEDS_PROBE) {
        is_done &= CRL_TYPED(multiply_examined)(examiner, CRL_NEEDS_PROBE, needs_sums, entries,
                                                &row->with_known);
    }
    if (needs & CRL_NEEDS_ERROR) {
        is_done &= CRL_TYPED(multiply_examined)(examiner, CRL_NEEDS_ERROR, needs_sums, entries,
                                                &row->with_z);
    } else if (needs & CRL_NEEDS_Z) {
        is_done &=
            CRL_TYPED(multiply_examined)(examiner, CRL_NEEDS_Z, needs_sums, entries, &row->with_z);
    }
    for (int32_t p = entries.first; (needs & CRL_NEEDS_DIGITS) && p < entries.end; p++) {
        crl_number a = crl_number_of(matrix[crl_entry_at(lines, p)], 0);
        double probe = CRL_TYPED(examined_entry)(examiner, CRL_NEEDS_PROBE, lines->index[p]);
        crl_add_digits(&row->digits, a);
        crl_add_dominant_term(&row->digits, a, crl_number_of(probe, 0));
    }
    return is_done;
}
#else
static inline int CRL_TYPED(sum_examined)(const crl_examiner *examiner, int needs_sums,
                                          crl_range entries, crl_examined_row *row) {
    (void)examiner;
    (void)needs_sums;
    (void)entries;
    (void)row;
    return 0;
}
#endif

static inline void CRL_TYPED(examine_lines)(const crl_examiner *given, int needs) {
    crl_resident resident = *given->resident;
    resident.structure.type = CRL_TYPE;
    crl_vectors v = *given->v;
    crl_pass pass = *given->pass;
    pass.type = CRL_TYPE;
    crl_examiner examiner = {&resident, &v, &pass, given->half, given->column, needs};
    const int32_t *start = resident.structure.system.lines[v.side].start;
    int needs_sums = crl_examination_needs_sums(resident.values.report, v.side, given->half);
    double norm[CRL_NORMS] = {0};
    crl_examined_row blank;
    memset(&blank, 0, sizeof blank);
    for (int32_t line = 0; line < resident.structure.system.n; line++) {
        crl_examined_row row = blank; /* quicker than a memset of this size */
        crl_range entries = {start[line], start[line + 1]};
        if (!CRL_TYPED(sum_examined)(&examiner, needs_sums, entries, &row)) {
            row = blank;
            crl_sum_examined_line(&examiner, entries.first, entries.end, 1, &row);
        }
        crl_examine_line(&examiner, line, &row, norm);
    }
    for (int i = 0; i < CRL_NORMS; i++) {
        crl_raise_norm(&resident.values.report->norm[i][examiner.column], norm[i]);
    }
}

/* Most examinations end after the probe's first sweep, so its halves get code of their own. */
CRL_INLINES_ALL CRL_WITH_AVX2 static void
CRL_TYPED(examine_with_fma)(const crl_examiner *examiner) {
    if (!CRL_IS_COMPLEX && examiner->needs == CRL_NEEDS_ROW) {
        CRL_TYPED(examine_lines)(examiner, CRL_NEEDS_ROW);
    } else if (!CRL_IS_COMPLEX && examiner->needs == (CRL_NEEDS_ROW | CRL_NEEDS_Z)) {
        CRL_TYPED(examine_lines)(examiner, CRL_NEEDS_ROW | CRL_NEEDS_Z);
    } else {
        CRL_TYPED(examine_lines)(examiner, examiner->needs);
    }
}

static void CRL_TYPED(examine)(const crl_cpu *cpu, const crl_examiner *examiner) {
    if (CRL_IS_DOUBLE && cpu->isa >= CRL_ISA_AVX2) {
        CRL_TYPED(examine_with_fma)(examiner);
    } else {
        CRL_TYPED(examine_lines)(examiner, examiner->needs);
    }
}
