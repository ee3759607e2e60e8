/* The residual in one patch of the vectors, and the verdict on its rows, on one value type. */

/* A x in a patch, by its steps and lanes. Sums are in double for every type. */
typedef struct {
    double re[CRL_PATCH_ENTRIES];
    double im[CRL_IS_COMPLEX ? CRL_PATCH_ENTRIES : 1];
    double terms[CRL_PATCH_ENTRIES]; /* |A| |x| */
    double size[CRL_PATCH_ROWS];     /* by rows: the sum of the entries' sizes */
} CRL_TYPED(products);

/* Sums the entries [p, end) of the patch's i-th line from zero, and sets its products or adds to
 * them. */
static CRL_ALWAYS_INLINE void CRL_TYPED(sum_entries)(const crl_lines *lines, int64_t p, int64_t end,
                                                     const CRL_T *matrix, const CRL_T *x,
                                                     crl_patch patch, int64_t i,
                                                     CRL_TYPED(products) * products, int adds) {
    int lanes = patch.shape == CRL_FEW_COLUMNS ? (int)CRL_FEW : 1;
    double re[CRL_FEW] = {0};
    double im[CRL_FEW] = {0};
    double terms[CRL_FEW] = {0};
    double size = 0;
    for (; p < end; p++) {
        CRL_T a = matrix[lines->entry ? lines->entry[p] : p];
        const CRL_T *row = x + lines->index[p] * patch.width;
        CRL_SIDE_BY_SIDE
        for (int c = 0; c < lanes; c++) {
#if CRL_IS_COMPLEX
            re[c] += (double)a.re * row[c].re - (double)a.im * row[c].im;
            im[c] += (double)a.re * row[c].im + (double)a.im * row[c].re;
            terms[c] += CRL_TYPED(size)(a) * CRL_TYPED(size)(row[c]);
#else
            double term = (double)a * row[c];
            re[c] += term;
            terms[c] += fabs(term);
#endif
        }
        size += CRL_TYPED(size)(a);
    }
    if (adds) {
        CRL_SIDE_BY_SIDE
        for (int c = 0; c < lanes; c++) {
            re[c] += products->re[i * lanes + c];
            im[c] += CRL_IS_COMPLEX ? products->im[i * lanes + c] : 0;
            terms[c] += products->terms[i * lanes + c];
        }
        size += products->size[i];
    }
    CRL_SIDE_BY_SIDE
    for (int c = 0; c < lanes; c++) {
        int64_t at = i * lanes + c;
        products->re[at] = re[c];
        products->terms[at] = terms[c];
        if (CRL_IS_COMPLEX) {
            products->im[at] = im[c];
        }
    }
    products->size[i] = size;
}

/* A long line is summed in runs, so that rounding errors do not pile up. */
static CRL_ALWAYS_INLINE void CRL_TYPED(multiply_lines)(const crl_patch_job *job, crl_patch patch,
                                                        const crl_lines *lines,
                                                        CRL_TYPED(products) * products) {
    const CRL_T *matrix = (const CRL_T *)job->resident->values.matrix;
    const CRL_T *x = (const CRL_T *)job->v->x + patch.first_column;
    for (int64_t i = 0; i < patch.rows; i++) {
        int64_t first = lines->start[patch.first_row + i];
        int64_t end = lines->start[patch.first_row + i + 1];
        if (patch.shape == CRL_FEW_ROWS && CRL_IS_LIKELY(end - first <= CRL_CPU_RUN)) {
            CRL_TYPED(sum_entries)(lines, first, end, matrix, x, patch, i, products, 0);
            continue;
        }
        int64_t p = first;
        do {
            int64_t stop = CRL_MIN(p + CRL_CPU_RUN, end);
            CRL_TYPED(sum_entries)(lines, p, stop, matrix, x, patch, i, products, p > first);
            p = stop;
        } while (p < end);
    }
}

/* The sum of a line's absolute values, given that of their sizes. */
static inline double CRL_TYPED(norm_of_line)(const crl_patch_job *job, int64_t line, double size) {
    if (!CRL_IS_COMPLEX) {
        return size;
    }
    const crl_lines *lines = &job->resident->structure.system.lines[job->v->side];
    const CRL_T *matrix = (const CRL_T *)job->resident->values.matrix;
    double norm = 0;
    for (int32_t p = lines->start[line]; p < lines->start[line + 1]; p++) {
        norm += CRL_TYPED(abs)(matrix[crl_entry_at(lines, p)]);
    }
    return norm;
}

/* Gives a row the whole of crl_judge_row. Its `norm` is still the sum of its entries' sizes. */
static inline void CRL_TYPED(judge_row)(crl_patch_job *job, int64_t line, int column, crl_row row) {
    uint64_t *doubt = &job->norm.bits[CRL_NORM_DOUBT - CRL_NORM_A][column];
    row.norm = CRL_TYPED(norm_of_line)(job, line, row.norm);
    crl_row_verdict verdict = crl_judge_row(job->resident->values.report, job->pass, column, &row);
    if (verdict.doubt == CRL_ROW_DROWNED && crl_number_of_bits(*doubt) < (double)CRL_ROW_DROWNED &&
        crl_has_loaded_neighbour(job->resident, job->v, (int32_t)line, column,
                                 crl_noise_of_row(&row, CRL_TYPE))) {
        verdict.doubt = CRL_ROW_STRAINED;
    }
    job->has_judged_unloaded[column] |= row.load == 0;
    if (verdict.doubt != CRL_ROW_CLEAR) {
        crl_raise_bits(&job->norm.bits[CRL_NORM_COMPONENTWISE - CRL_NORM_A][column],
                       verdict.componentwise);
        crl_raise_bits(doubt, verdict.doubt);
    }
}

/* Row (step, lane) of a patch, once `re` has the size of its residual and `terms` has b. */
static CRL_ALWAYS_INLINE crl_row CRL_TYPED(row_in)(const CRL_TYPED(products) * products,
                                                   const CRL_T *b, const double *scale,
                                                   crl_patch patch, int64_t step, int lane) {
    int64_t at = step * crl_lanes_of(patch) + lane;
    int64_t line = crl_row_in(patch, step, lane);
    crl_row row = {products->re[at], products->terms[at],
                   CRL_TYPED(size)(b[crl_entry_in(patch, step, lane)]),
                   products->size[line - patch.first_row], scale[line]};
    return row;
}

/* Judges the rows that the sieve has not let through. */
static void CRL_TYPED(judge_patch)(crl_patch_job *job, crl_patch patch,
                                   const CRL_TYPED(products) * products, const int64_t *is_quiet) {
    const CRL_T *b = (const CRL_T *)job->v->b;
    const double *scale = job->resident->values.scale[job->v->side];
    int lanes = crl_lanes_of(patch);
    for (int64_t step = 0; step < crl_steps_of(patch); step++, is_quiet += lanes) {
        if (lanes == CRL_FEW && (is_quiet[0] & is_quiet[1] & is_quiet[2] & is_quiet[3])) {
            continue;
        }
        for (int lane = 0; lane < lanes; lane++) {
            if (!is_quiet[lane]) {
                crl_row row = CRL_TYPED(row_in)(products, b, scale, patch, step, lane);
                CRL_TYPED(judge_row)
                (job, crl_row_in(patch, step, lane), crl_column_in(patch, lane), row);
            }
        }
    }
}

/* The norm of A is the same for all columns. Sizes bound it, and take no roots. */
static void CRL_TYPED(measure_lines)(crl_patch_job *job, crl_patch patch,
                                     const CRL_TYPED(products) * products) {
    uint64_t *of_columns = job->norm.bits[0];
    for (int64_t i = 0; i < patch.rows; i++) {
        if (!(products->size[i] <= crl_number_of_bits(of_columns[0]))) {
            double norm = CRL_TYPED(norm_of_line)(job, patch.first_row + i, products->size[i]);
            crl_raise_bits(&of_columns[0], norm);
        }
    }
    for (int lane = 0; lane < crl_lanes_of(patch); lane++) {
        of_columns[crl_column_in(patch, lane)] = of_columns[0];
    }
}

/* Sets r. Where extend_patch may follow, z keeps each row's terms for it. */
static CRL_ALWAYS_INLINE void CRL_TYPED(check_patch)(crl_patch_job *job, crl_patch patch) {
    CRL_TYPED(products) products;
    crl_lines lines = job->resident->structure.system.lines[job->v->side];
    if (patch.shape == CRL_FEW_ROWS && !lines.entry) {
        crl_lines rows = crl_as_rows(&lines);
        CRL_TYPED(multiply_lines)(job, patch, &rows, &products);
    } else {
        CRL_TYPED(multiply_lines)(job, patch, &lines, &products);
    }
    const CRL_T *b = (const CRL_T *)job->v->b;
    CRL_T *r = (CRL_T *)job->v->r;
    CRL_T *kept = (CRL_T *)(crl_extends_residuals(&job->resident->structure) ? job->v->z : r);
    const double *scale = job->resident->values.scale[job->v->side];
    int lanes = crl_lanes_of(patch);
    crl_sieve sieve = crl_sieve_for(job, patch);
    crl_lane_norms norm = {{{0}}, {0}};
    int64_t is_quiet[CRL_PATCH_ENTRIES];
    int64_t are_quiet[CRL_FEW] = {1, 1, 1, 1};
    for (int64_t step = 0; step < crl_steps_of(patch); step++) {
        CRL_SIDE_BY_SIDE
        for (int lane = 0; lane < lanes; lane++) {
            int64_t at = step * lanes + lane;
            int64_t entry = crl_entry_in(patch, step, lane);
            double re = CRL_TYPED(re)(b[entry]) - products.re[at];
            double im = CRL_IS_COMPLEX ? CRL_TYPED(im)(b[entry]) - products.im[at] : 0;
            products.re[at] = CRL_IS_COMPLEX ? crl_modulus(re, im) : fabs(re);
            products.terms[at] += CRL_TYPED(size)(b[entry]);
            crl_row row = CRL_TYPED(row_in)(&products, b, scale, patch, step, lane);
            kept[entry] = CRL_TYPED(make)(row.terms, 0);
            r[entry] = CRL_TYPED(make)(re * row.scale, im * row.scale);
            norm.sum[lane] += row.residual;
            crl_raise_lane(&norm, CRL_NORM_RESIDUAL - CRL_NORM_A, lane, row.residual);
            crl_raise_lane(&norm, 0, lane, CRL_IS_COMPLEX ? 0 : row.norm);
            is_quiet[at] = crl_passes_sieve(&sieve, lanes, lane, &row, CRL_TYPE);
            are_quiet[lane] &= is_quiet[at];
        }
    }
    crl_take_lane_norms(&job->norm, patch, &norm, 0, CRL_NORM_COMPONENTWISE - CRL_NORM_A);
    if (CRL_IS_COMPLEX) {
        CRL_TYPED(measure_lines)(job, patch, &products);
    }
    if (!(are_quiet[0] & are_quiet[1] & are_quiet[2] & are_quiet[3])) {
        CRL_TYPED(judge_patch)(job, patch, &products, is_quiet);
    }
}

#if CRL_IS_DOUBLE
/* r again, in twice the precision, for the columns that are still being refined. */
static CRL_ALWAYS_INLINE void CRL_TYPED(extend_lines)(const crl_patch_job *job, crl_patch patch,
                                                      crl_lines lines) {
    const crl_resident *resident = job->resident;
    const CRL_T *matrix = (const CRL_T *)resident->values.matrix;
    const CRL_T *b = (const CRL_T *)job->v->b + patch.first_column;
    const CRL_T *x = (const CRL_T *)job->v->x + patch.first_column;
    const CRL_T *terms = (const CRL_T *)job->v->z + patch.first_column;
    CRL_T *r = (CRL_T *)job->v->r + patch.first_column;
    const double *scale = resident->values.scale[job->v->side];
    int lanes = patch.shape == CRL_FEW_COLUMNS ? (int)CRL_FEW : 1;
    double most_terms[CRL_FEW]; /* beyond them, the plain residual stays */
    int refines = 0;
    for (int c = 0; c < lanes; c++) {
        int phase = resident->values.report->column[crl_column_in(patch, c)].phase;
        most_terms[c] = phase == CRL_REFINING ? CRL_MOST_ANCHORED_TERMS : -1;
        refines |= phase == CRL_REFINING;
    }
    for (int64_t i = patch.first_row; refines && i < patch.first_row + patch.rows; i++) {
        int64_t first = i * patch.width;
        crl_anchored_sums re;
        crl_anchored_sums im;
        CRL_SIDE_BY_SIDE
        for (int c = 0; c < lanes; c++) {
            crl_anchor_sum(&re, c, CRL_TYPED(re)(terms[first + c]));
            crl_anchor_sum(&im, c, CRL_TYPED(re)(terms[first + c]));
        }
        for (int64_t p = lines.start[i], end = lines.start[i + 1]; p < end; p++) {
            CRL_T a = matrix[lines.entry ? lines.entry[p] : p];
            const CRL_T *row = x + lines.index[p] * patch.width;
            CRL_SIDE_BY_SIDE
            for (int c = 0; c < lanes; c++) {
                crl_add_anchored(&re, c, CRL_TYPED(re)(a), CRL_TYPED(re)(row[c]));
#if CRL_IS_COMPLEX
                crl_add_anchored(&re, c, -a.im, row[c].im);
                crl_add_anchored(&im, c, a.re, row[c].im);
                crl_add_anchored(&im, c, a.im, row[c].re);
#endif
            }
        }
        CRL_SIDE_BY_SIDE
        for (int c = 0; c < lanes; c++) {
            CRL_T rest = CRL_TYPED(make)(crl_less_anchored(CRL_TYPED(re)(b[first + c]), &re, c),
                                         crl_less_anchored(CRL_TYPED(im)(b[first + c]), &im, c));
            CRL_T extended = CRL_TYPED(scale)(rest, scale[i]);
            int is_extended = CRL_TYPED(re)(terms[first + c]) <= most_terms[c];
            r[first + c] = CRL_TYPED(choose)(lanes, is_extended, extended, r[first + c]);
        }
    }
}

static CRL_ALWAYS_INLINE void CRL_TYPED(extend_patch)(const crl_patch_job *job, crl_patch patch) {
    crl_lines lines = job->resident->structure.system.lines[job->v->side];
    if (patch.shape == CRL_FEW_ROWS && !lines.entry) {
        CRL_TYPED(extend_lines)(job, patch, crl_as_rows(&lines));
    } else {
        CRL_TYPED(extend_lines)(job, patch, lines);
    }
}
#endif
