/* Moving the caller's vectors in and out, and residuals, on one value type. */

static CRL_ALWAYS_INLINE void CRL_TYPED(load_of_width)(const crl_resident *resident,
                                                       const crl_vectors *v, const caracal_dense *b,
                                                       int64_t width) {
    crl_step_norms norm;
    crl_clear_step_norms(&norm, width);
    for (int32_t i = 0; i < resident->structure.system.n; i++) {
        int64_t row = resident->structure.system.place[v->side][i];
        double scale = resident->values.scale[v->side][row];
        for (int c = 0; c < width; c++) {
            CRL_T value = CRL_TYPED(make)(0, 0);
            if (width == 1 || c < b->cols) {
                value = ((const CRL_T *)b->values)[i * b->row_stride + c * b->col_stride];
                value = CRL_TYPED(scale_parts)(value, 1, v->conjugates ? -1 : 1);
            }
            ((CRL_T *)v->b)[row * width + c] = value;
            ((CRL_T *)v->r)[row * width + c] = CRL_TYPED(scale)(value, scale);
            double size = CRL_TYPED(size)(value);
            crl_raise_bits(&norm.bits[CRL_NORM_B][c], CRL_TYPED(abs)(value));
            crl_raise_bits(&norm.bits[CRL_NORM_SCALED_B][c], size * scale);
            crl_lower_load(&norm.bits[CRL_NORM_INVERSE_LOAD][c], size);
            crl_lower_load(&norm.bits[CRL_NORM_INVERSE_SCALED_LOAD][c], size * scale);
        }
    }
    for (int c = 0; c < width; c++) {
        crl_invert_least_load(&norm.bits[CRL_NORM_INVERSE_LOAD][c]);
        crl_invert_least_load(&norm.bits[CRL_NORM_INVERSE_SCALED_LOAD][c]);
    }
    crl_report_step_norms(resident->values.report, CRL_NORM_B, width, &norm);
}

static void CRL_TYPED(load)(const crl_resident *resident, const crl_vectors *v,
                            const caracal_dense *b) {
    crl_unsettle(&resident->values.report->outcome);
    CRL_WITH_WIDTH(v, CRL_TYPED(load_of_width), resident, v, b);
}

/* `how` says for each column what crl_change_of_x does. */
static CRL_ALWAYS_INLINE void CRL_TYPED(correct_of_width)(const crl_resident *resident,
                                                          const crl_vectors *v, const int *how,
                                                          int64_t width) {
    crl_step_norms norm;
    crl_clear_step_norms(&norm, width);
    for (int64_t i = 0; i < resident->structure.system.n; i++) {
        double scale = resident->values.scale[!v->side][i];
        double inverse_scale = 1 / scale;
        for (int c = 0; c < width; c++) {
            CRL_T *x = (CRL_T *)v->x + i * width + c;
            CRL_T z = ((const CRL_T *)v->z)[i * width + c];
            CRL_T change = CRL_TYPED(scale)(z, scale);
            if (how[c] == CRL_SET_X) {
                *x = change;
                crl_raise_bits(&norm.bits[CRL_NORM_CHANGE - CRL_NORM_X][c], scale);
            } else if (how[c] == CRL_CORRECT_X) {
                *x = CRL_TYPED(add)(*x, change);
                crl_raise_bits(&norm.bits[CRL_NORM_CHANGE - CRL_NORM_X][c],
                               CRL_TYPED(size)(change));
                crl_raise_bits(&norm.bits[CRL_NORM_SCALED_CHANGE - CRL_NORM_X][c],
                               CRL_TYPED(size)(z));
            }
            crl_raise_bits(&norm.bits[0][c], CRL_TYPED(abs)(*x));
            crl_raise_bits(&norm.bits[CRL_NORM_SCALED_X - CRL_NORM_X][c],
                           CRL_TYPED(size)(*x) * inverse_scale);
        }
    }
    crl_report_step_norms(resident->values.report, CRL_NORM_X, width, &norm);
}

static void CRL_TYPED(correct)(const crl_resident *resident, const crl_vectors *v,
                               const crl_pass *pass) {
    int how[CRL_WIDE] = {0};
    for (int c = 0; c < v->width; c++) {
        how[c] = crl_change_of_x(resident->values.report, pass, c);
    }
    CRL_WITH_WIDTH(v, CRL_TYPED(correct_of_width), resident, v, how);
}

/* Subtracts the entries [p, end) of a line times x. Their sum starts from zero. */
static CRL_ALWAYS_INLINE void CRL_TYPED(subtract_entries)(const crl_lines *lines, int64_t p,
                                                          int64_t end, const CRL_T *matrix,
                                                          const CRL_T *x, int64_t width,
                                                          crl_line_sums *sums) {
    double re[CRL_WIDE];
    double im[CRL_WIDE];
    for (int c = 0; c < width; c++) {
        re[c] = 0;
        im[c] = 0;
    }
    for (; p < end; p++) {
        CRL_T a = matrix[crl_entry_at(lines, (int32_t)p)];
        const CRL_T *row = x + lines->index[p] * width;
        for (int c = 0; c < width; c++) {
#if CRL_IS_COMPLEX
            re[c] += (double)a.re * row[c].re - (double)a.im * row[c].im;
            im[c] += (double)a.re * row[c].im + (double)a.im * row[c].re;
            sums->terms[c] += CRL_TYPED(size)(a) * CRL_TYPED(size)(row[c]);
#else
            double term = (double)a * row[c];
            re[c] += term;
            sums->terms[c] += fabs(term);
#endif
        }
        sums->norm += CRL_TYPED(abs)(a);
    }
    for (int c = 0; c < width; c++) {
        sums->re[c] -= re[c];
        sums->im[c] -= im[c];
    }
}

/* Subtracts line i times x, in runs, so that rounding errors do not pile up. */
static CRL_ALWAYS_INLINE void CRL_TYPED(subtract_line)(const crl_lines *lines, int64_t i,
                                                       const CRL_T *matrix, const CRL_T *x,
                                                       int64_t width, crl_line_sums *sums) {
    int64_t p = lines->start[i];
    int64_t end = lines->start[i + 1];
    for (; end - p > CRL_CPU_RUN; p += CRL_CPU_RUN) {
        CRL_TYPED(subtract_entries)(lines, p, p + CRL_CPU_RUN, matrix, x, width, sums);
    }
    CRL_TYPED(subtract_entries)(lines, p, end, matrix, x, width, sums);
}

static CRL_ALWAYS_INLINE void CRL_TYPED(residual_of_width)(const crl_resident *resident,
                                                           const crl_vectors *v,
                                                           const crl_pass *pass,
                                                           const crl_lines *lines, int64_t width) {
    const CRL_T *matrix = (const CRL_T *)resident->values.matrix;
    crl_step_norms norm;
    crl_clear_step_norms(&norm, width);
    for (int32_t i = 0; i < resident->structure.system.n; i++) {
        const CRL_T *b = (const CRL_T *)v->b + i * width;
        CRL_T *r = (CRL_T *)v->r + i * width;
        crl_line_sums sums;
        sums.norm = 0;
        for (int c = 0; c < width; c++) {
            sums.re[c] = CRL_TYPED(re)(b[c]);
            sums.im[c] = CRL_TYPED(im)(b[c]);
            sums.terms[c] = CRL_TYPED(size)(b[c]);
        }
        CRL_TYPED(subtract_line)(lines, i, matrix, (const CRL_T *)v->x, width, &sums);
        double scale = resident->values.scale[v->side][i];
        for (int c = 0; c < width; c++) {
            double size = CRL_IS_COMPLEX ? crl_modulus(sums.re[c], sums.im[c]) : fabs(sums.re[c]);
            crl_row row = {size, sums.terms[c], CRL_TYPED(size)(b[c]), sums.norm, scale};
            crl_row_verdict verdict = crl_judge_row(resident->values.report, pass, c, &row);
            r[c] = CRL_TYPED(make)(sums.re[c] * scale, sums.im[c] * scale);
            crl_raise_bits(&norm.bits[0][c], sums.norm);
            crl_raise_bits(&norm.bits[CRL_NORM_RESIDUAL - CRL_NORM_A][c], size);
            if (verdict.doubt == CRL_ROW_DROWNED &&
                crl_number_of_bits(norm.bits[CRL_NORM_DOUBT - CRL_NORM_A][c]) <
                    (double)CRL_ROW_DROWNED &&
                crl_has_loaded_neighbour(resident, v, i, c, crl_noise_of_row(&row, pass->type))) {
                verdict.doubt = CRL_ROW_STRAINED;
            }
            if (verdict.doubt != CRL_ROW_CLEAR) {
                crl_raise_bits(&norm.bits[CRL_NORM_COMPONENTWISE - CRL_NORM_A][c],
                               verdict.componentwise);
                crl_raise_bits(&norm.bits[CRL_NORM_DOUBT - CRL_NORM_A][c], verdict.doubt);
            }
        }
    }
    crl_report_step_norms(resident->values.report, CRL_NORM_A, width, &norm);
}

CRL_INLINES_ALL static void CRL_TYPED(residual)(const crl_resident *resident, const crl_vectors *v,
                                                const crl_pass *pass) {
    /* The loops see that nothing changes these copies, and which way some of their tests go. */
    crl_pass own_pass = *pass;
    own_pass.type = CRL_TYPE;
    crl_lines lines = resident->structure.system.lines[v->side];
    if (CRL_IS_DOUBLE && v->width == 1 && !lines.entry) {
        CRL_TYPED(residual_of_width)(resident, v, &own_pass, &lines, 1);
    } else {
        CRL_WITH_WIDTH(v, CRL_TYPED(residual_of_width), resident, v, &own_pass, &lines);
    }
}

/* One column of r again, in twice the precision of a double. */
static CRL_ALWAYS_INLINE void CRL_TYPED(twofold_residual)(const crl_resident *resident,
                                                          const crl_vectors *v, int column) {
    const crl_lines *lines = &resident->structure.system.lines[v->side];
    const CRL_T *matrix = (const CRL_T *)resident->values.matrix;
    const CRL_T *x = (const CRL_T *)v->x + column;
    int64_t width = v->width;
    for (int32_t i = 0; i < resident->structure.system.n; i++) {
        crl_line_product product = {{0, 0}, {0, 0}, 0};
        for (int32_t p = lines->start[i]; p < lines->start[i + 1]; p++) {
            crl_add_twofold_term(&product, CRL_TYPED(number)(matrix[crl_entry_at(lines, p)]),
                                 CRL_TYPED(number)(x[lines->index[p] * width]));
        }
        CRL_T b = ((const CRL_T *)v->b)[i * width + column];
        crl_number r = crl_remainder_of(CRL_TYPED(number)(b), &product, 1);
        double scale = resident->values.scale[v->side][i];
        ((CRL_T *)v->r)[i * width + column] = CRL_TYPED(make)(r.re * scale, r.im * scale);
    }
}

CRL_INLINES_ALL CRL_WITH_AVX2 static void
CRL_TYPED(twofold_residual_with_fma)(const crl_resident *resident, const crl_vectors *v,
                                     int column) {
    CRL_TYPED(twofold_residual)(resident, v, column);
}

/* Twice the precision costs a CPU too much for every check, so only a residual that is to be solved
 * for gets it. A residual of floats is summed in double already, and single factors gain nothing
 * from it. */
static void CRL_TYPED(extended_residual)(const crl_cpu *cpu, const crl_vectors *v, int column) {
    const crl_structure *structure = &cpu->resident->structure;
    if (crl_is_single(structure->type) || crl_is_single(structure->factor_type)) {
        return;
    }
    if (cpu->isa >= CRL_ISA_AVX2) {
        CRL_TYPED(twofold_residual_with_fma)(cpu->resident, v, column);
    } else {
        CRL_TYPED(twofold_residual)(cpu->resident, v, column);
    }
}

static inline CRL_T CRL_TYPED(unscaled)(CRL_T a, int exponent) {
    if (exponent == 0) {
        return a;
    }
    return CRL_TYPED(make)(ldexp(CRL_TYPED(re)(a), -exponent), ldexp(CRL_TYPED(im)(a), -exponent));
}

static CRL_ALWAYS_INLINE void CRL_TYPED(store_of_width)(const crl_resident *resident,
                                                        const crl_vectors *v,
                                                        const caracal_dense *x, int64_t width) {
    const crl_column_state *state = resident->values.report->column;
    const int32_t *place = resident->structure.system.place[!v->side];
    int64_t cols = width == 1 ? 1 : x->cols;
    double sign = v->conjugates ? -1 : 1;
    for (int64_t i = 0; i < resident->structure.system.n; i++) {
        const CRL_T *row = (const CRL_T *)v->x + place[i] * width;
        for (int c = 0; c < cols; c++) {
            if (state[c].improved) {
                ((CRL_T *)x->values)[i * x->row_stride + c * x->col_stride] =
                    CRL_TYPED(scale_parts)(CRL_TYPED(unscaled)(row[c], state[c].exponent), 1, sign);
            }
        }
    }
}

static void CRL_TYPED(store)(const crl_resident *resident, const crl_vectors *v,
                             const caracal_dense *x) {
    const crl_column_state *state = resident->values.report->column;
    if (v->width > 1 || state->exponent != 0) {
        CRL_WITH_WIDTH(v, CRL_TYPED(store_of_width), resident, v, x);
        return;
    }
    const int32_t *place = resident->structure.system.place[!v->side];
    const CRL_T *from = (const CRL_T *)v->x;
    CRL_T *to = (CRL_T *)x->values;
    double sign = v->conjugates ? -1 : 1;
    int64_t n = state->improved ? resident->structure.system.n : 0;
    for (int64_t i = 0; i < n; i++) {
        to[i * x->row_stride] = CRL_TYPED(scale_parts)(from[place[i]], 1, sign);
    }
}
