/* Moving the caller's values and vectors in and out, and residuals, on one value type. */

static CRL_T CRL_TYPED(sum_sources)(const crl_sources *sources, int32_t entry,
                                    const CRL_T *values) {
    CRL_T sum = CRL_TYPED(make)(0, 0);
    int32_t end = crl_first_source(sources, entry + 1);
    for (int32_t s = crl_first_source(sources, entry); s < end; s++) {
        int32_t source = sources->source[s];
        CRL_T value = values[source < 0 ? ~source : source];
        if (source < 0) {
            value = CRL_TYPED(scale_parts)(value, sources->mirror[0], sources->mirror[1]);
        }
        sum = CRL_TYPED(add)(sum, value);
    }
    return sum;
}

static void CRL_TYPED(stage)(const crl_cpu *cpu, const void *values) {
    const crl_resident *resident = cpu->resident;
    const crl_system *system = &resident->system;
    const crl_lines *rows = &system->lines[CRL_L];
    const double *col_scale = resident->scale[CRL_U];
    CRL_T *matrix = (CRL_T *)resident->matrix;
    for (int32_t i = 0; i < system->n; i++) {
        double largest = 0;
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            matrix[p] = CRL_TYPED(sum_sources)(&system->sources, p, (const CRL_T *)values);
            double size = CRL_TYPED(size)(matrix[p]);
            if (!(size <= DBL_MAX)) {
                resident->report->not_finite_entry = p + 1;
            }
            largest = CRL_MAX(largest, size * col_scale[rows->index[p]]);
        }
        double row_scale = crl_row_scale(largest);
        resident->scale[CRL_L][i] = row_scale;
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            ((CRL_T *)resident->scaled)[system->arrowheads.of_entry[p]] =
                CRL_TYPED(scale)(matrix[p], row_scale * col_scale[rows->index[p]]);
        }
    }
}

static void CRL_TYPED(load)(const crl_resident *resident, const crl_vectors *v,
                            const caracal_dense *b) {
    crl_report *report = resident->report;
    report->outcome.is_settled = 0;
    for (int32_t i = 0; i < resident->system.n; i++) {
        int64_t row = resident->system.place[v->side][i];
        double scale = resident->scale[v->side][row];
        for (int c = 0; c < v->width; c++) {
            CRL_T value = CRL_TYPED(make)(0, 0);
            if (c < b->cols) {
                value = ((const CRL_T *)b->values)[i * b->row_stride + c * b->col_stride];
                value = CRL_TYPED(scale_parts)(value, 1, v->conjugates ? -1 : 1);
            }
            ((CRL_T *)v->b)[row * v->width + c] = value;
            ((CRL_T *)v->r)[row * v->width + c] = CRL_TYPED(scale)(value, scale);
            crl_raise_norm(&report->norm[CRL_NORM_B][c], CRL_TYPED(abs)(value));
            crl_raise_norm(&report->norm[CRL_NORM_SCALED_B][c], CRL_TYPED(size)(value) * scale);
        }
    }
}

static void CRL_TYPED(correct)(const crl_resident *resident, const crl_vectors *v,
                               const crl_pass *pass) {
    crl_report *report = resident->report;
    for (int64_t i = 0; i < resident->system.n; i++) {
        double scale = resident->scale[!v->side][i];
        for (int c = 0; c < v->width; c++) {
            CRL_T *x = (CRL_T *)v->x + i * v->width + c;
            CRL_T change = CRL_TYPED(scale)(((const CRL_T *)v->z)[i * v->width + c], scale);
            *x = pass->step == 0 ? change : CRL_TYPED(add)(*x, change);
            crl_raise_norm(&report->norm[CRL_NORM_X][c], CRL_TYPED(abs)(*x));
            crl_raise_norm(&report->norm[CRL_NORM_SCALED_X][c], CRL_TYPED(size)(*x) / scale);
        }
    }
}

/* Sums are in double precision for every type. */
static void CRL_TYPED(residual)(const crl_resident *resident, const crl_vectors *v) {
    const crl_lines *lines = &resident->system.lines[v->side];
    crl_report *report = resident->report;
    for (int64_t i = 0; i < resident->system.n; i++) {
        double scale = resident->scale[v->side][i];
        for (int c = 0; c < v->width; c++) {
            CRL_T b = ((const CRL_T *)v->b)[i * v->width + c];
            double re = CRL_TYPED(re)(b);
            double im = CRL_TYPED(im)(b);
            double terms = CRL_TYPED(size)(b);
            double line_norm = 0;
            for (int32_t p = lines->start[i]; p < lines->start[i + 1]; p++) {
                CRL_T a = ((const CRL_T *)resident->matrix)[lines->entry ? lines->entry[p] : p];
                CRL_T x = ((const CRL_T *)v->x)[(int64_t)lines->index[p] * v->width + c];
                re -= CRL_TYPED(re)(a) * CRL_TYPED(re)(x) - CRL_TYPED(im)(a) * CRL_TYPED(im)(x);
#if CRL_IS_COMPLEX
                im -= CRL_TYPED(re)(a) * CRL_TYPED(im)(x) + CRL_TYPED(im)(a) * CRL_TYPED(re)(x);
#endif
                terms += CRL_TYPED(size)(a) * CRL_TYPED(size)(x);
                line_norm += CRL_TYPED(abs)(a);
            }
            double residual = CRL_IS_COMPLEX ? hypot(re, im) : fabs(re);
            ((CRL_T *)v->r)[i * v->width + c] = CRL_TYPED(make)(re * scale, im * scale);
            crl_raise_norm(&report->norm[CRL_NORM_A][c], line_norm);
            crl_raise_norm(&report->norm[CRL_NORM_RESIDUAL][c], residual);
            crl_raise_norm(&report->norm[CRL_NORM_COMPONENTWISE][c],
                           crl_componentwise_error(residual * scale, terms * scale,
                                                   report->norm[CRL_NORM_SCALED_X][c]));
        }
    }
}

static void CRL_TYPED(store)(const crl_resident *resident, const crl_vectors *v,
                             const caracal_dense *x) {
    for (int32_t i = 0; i < resident->system.n; i++) {
        const CRL_T *row =
            (const CRL_T *)v->x + (int64_t)resident->system.place[!v->side][i] * v->width;
        for (int c = 0; c < x->cols; c++) {
            if (resident->report->column[c].improved) {
                ((CRL_T *)x->values)[i * x->row_stride + c * x->col_stride] =
                    CRL_TYPED(scale_parts)(row[c], 1, v->conjugates ? -1 : 1);
            }
        }
    }
}
