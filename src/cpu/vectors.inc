/* Moving the caller's vectors in and out, and going through them in patches, on one value type. */

/* Permutes the columns of b from `column` on into some rows. `lanes` is a constant. */
static CRL_ALWAYS_INLINE void CRL_TYPED(load_lanes)(const int32_t *place, const crl_vectors *v,
                                                    const caracal_dense *b, crl_range rows,
                                                    int64_t column, int lanes) {
    const CRL_T zero = CRL_TYPED(make)(0, 0);
    double sign = v->conjugates ? -1 : 1;
    int64_t width = lanes == 1 ? 1 : v->width;
    CRL_T *to = (CRL_T *)v->b + column;
    const CRL_T *from[CRL_FEW];
    int64_t stride[CRL_FEW];
    CRL_UNROLL
    for (int c = 0; c < lanes; c++) {
        int is_given = column + c < b->cols;
        from[c] = is_given ? (const CRL_T *)b->values + (column + c) * b->col_stride : &zero;
        stride[c] = is_given ? b->row_stride : 0;
    }
    for (int64_t i = rows.first; i < rows.end; i++) {
        CRL_T row[CRL_FEW];
        CRL_UNROLL
        for (int c = 0; c < lanes; c++) {
            row[c] = CRL_TYPED(scale_parts)(from[c][i * stride[c]], 1, sign);
        }
        CRL_UNROLL
        for (int c = 0; c < lanes; c++) {
            to[place[i] * width + c] = row[c];
        }
    }
}

static void CRL_TYPED(load)(const crl_resident *resident, const crl_vectors *v,
                            const caracal_dense *b) {
    const int32_t *place = resident->structure.system.place[v->side];
    crl_range all = {0, resident->structure.system.n};
    if (v->width == 1) {
        CRL_TYPED(load_lanes)(place, v, b, all, 0, 1);
        return;
    }
    for (crl_range rows = crl_run_from(v, 0, all.end); rows.first < all.end;
         rows = crl_run_from(v, rows.end, all.end)) {
        for (int64_t column = 0; column < v->width; column += CRL_FEW) {
            CRL_TYPED(load_lanes)(place, v, b, rows, column, CRL_FEW);
        }
    }
}

/* Raises the first norm of a step, which is `of_earlier` in the patches before. A complex value's
 * size bounds its absolute value, and mostly spares the root. */
static CRL_ALWAYS_INLINE void CRL_TYPED(raise_abs)(crl_lane_norms *norm, int lane,
                                                   uint64_t of_earlier, CRL_T value) {
    double size = CRL_TYPED(size)(value);
    norm->sum[lane] += size;
    if (!CRL_IS_COMPLEX || size > CRL_MAX(norm->largest[0][lane], crl_number_of_bits(of_earlier))) {
        crl_raise_lane(norm, 0, lane, CRL_TYPED(abs)(value));
    }
}

/* Sets r, and measures b. */
static CRL_ALWAYS_INLINE void CRL_TYPED(load_patch)(crl_patch_job *job, crl_patch patch) {
    const CRL_T *b = (const CRL_T *)job->v->b;
    CRL_T *r = (CRL_T *)job->v->r;
    const double *scales = job->resident->values.scale[job->v->side];
    const uint64_t *of_earlier = job->norm.bits[CRL_NORM_B];
    crl_lane_norms norm = {{{0}}, {0}};
    double least[CRL_FEW] = {HUGE_VAL, HUGE_VAL, HUGE_VAL, HUGE_VAL};
    double least_scaled[CRL_FEW] = {HUGE_VAL, HUGE_VAL, HUGE_VAL, HUGE_VAL};
    int lanes = crl_lanes_of(patch);
    for (int64_t step = 0; step < crl_steps_of(patch); step++) {
        CRL_SIDE_BY_SIDE
        for (int lane = 0; lane < lanes; lane++) {
            int64_t at = crl_entry_in(patch, step, lane);
            double scale = scales[crl_row_in(patch, step, lane)];
            CRL_T value = b[at];
            double size = CRL_TYPED(size)(value);
            r[at] = CRL_TYPED(scale)(value, scale);
            CRL_TYPED(raise_abs)(&norm, lane, of_earlier[crl_column_in(patch, lane)], value);
            crl_raise_lane(&norm, CRL_NORM_SCALED_B, lane, size * scale);
            least[lane] = crl_lesser_load(lanes, least[lane], size);
            least_scaled[lane] = crl_lesser_load(lanes, least_scaled[lane], size * scale);
        }
    }
    crl_take_lane_norms(&job->norm, patch, &norm, CRL_NORM_B, CRL_NORM_INVERSE_LOAD);
    for (int lane = 0; lane < lanes; lane++) {
        int column = crl_column_in(patch, lane);
        crl_raise_bits(&job->norm.bits[CRL_NORM_INVERSE_LOAD][column],
                       crl_inverse_load(least[lane]));
        crl_raise_bits(&job->norm.bits[CRL_NORM_INVERSE_SCALED_LOAD][column],
                       crl_inverse_load(least_scaled[lane]));
    }
}

/* Each column of x is set from z, corrected by it or kept, as crl_change_of_x says. The lanes
 * differ only in their operands. Adding a negative zero changes nothing, not even a sign. */
static CRL_ALWAYS_INLINE void CRL_TYPED(correct_patch)(crl_patch_job *job, crl_patch patch) {
    const CRL_T nothing = CRL_TYPED(make)(-0.0, -0.0);
    const CRL_T *z = (const CRL_T *)job->v->z;
    CRL_T *x = (CRL_T *)job->v->x;
    const double *scales = job->resident->values.scale[!job->v->side];
    const uint64_t *of_earlier = job->norm.bits[0];
    crl_lane_norms norm = {{{0}}, {0}};
    int lanes = crl_lanes_of(patch);
    int64_t how[CRL_FEW];
    for (int lane = 0; lane < lanes; lane++) {
        int column = crl_column_in(patch, lane);
        how[lane] = crl_change_of_x(job->resident->values.report, job->pass, column);
    }
    for (int64_t step = 0; step < crl_steps_of(patch); step++) {
        CRL_SIDE_BY_SIDE
        for (int lane = 0; lane < lanes; lane++) {
            int64_t at = crl_entry_in(patch, step, lane);
            double scale = scales[crl_row_in(patch, step, lane)];
            int sets = how[lane] == CRL_SET_X;
            CRL_T solved = CRL_TYPED(choose)(lanes, how[lane] == CRL_KEEP_X, nothing, z[at]);
            CRL_T change = CRL_TYPED(scale)(solved, scale);
            CRL_T sum = CRL_TYPED(add)(CRL_TYPED(choose)(lanes, sets, nothing, x[at]), change);
            x[at] = sum;
            CRL_TYPED(raise_abs)(&norm, lane, of_earlier[crl_column_in(patch, lane)], sum);
            crl_raise_lane(&norm, CRL_NORM_SCALED_X - CRL_NORM_X, lane,
                           CRL_TYPED(size)(sum) * (1 / scale));
            crl_raise_lane(&norm, CRL_NORM_CHANGE - CRL_NORM_X, lane,
                           crl_choose(lanes, sets, scale, CRL_TYPED(size)(change)));
            crl_raise_lane(&norm, CRL_NORM_SCALED_CHANGE - CRL_NORM_X, lane,
                           crl_choose(lanes, sets, 0, CRL_TYPED(size)(solved)));
        }
    }
    crl_take_lane_norms(&job->norm, patch, &norm, 0, CRL_NORMS_A_STEP);
}

static CRL_ALWAYS_INLINE void CRL_TYPED(run_patch)(crl_patch_job *job, crl_patch patch) {
    if (job->kind == CRL_LOADING) {
        CRL_TYPED(load_patch)(job, patch);
    } else if (job->kind == CRL_CORRECTING) {
        CRL_TYPED(correct_patch)(job, patch);
    } else if (job->kind == CRL_CHECKING) {
        CRL_TYPED(check_patch)(job, patch);
    } else {
#if CRL_IS_DOUBLE
        CRL_TYPED(extend_patch)(job, patch);
#endif
    }
}

#if CRL_IS_DOUBLE
/* Takes as many of the rows as fill lanes, and returns the first of the others. The lanes of one
 * complex column would gain nothing. Floats go without, since this takes long to compile. */
CRL_WITH_AVX2 static int32_t CRL_TYPED(run_in_lanes)(crl_patch_job *job, crl_range run) {
    int64_t width = job->v->width;
    int32_t rows = run.end - run.first;
    if (width == 1) {
        rows -= CRL_IS_COMPLEX ? 0 : rows % CRL_FEW;
        crl_patch patch = {CRL_IS_COMPLEX ? CRL_ONE_ENTRY : CRL_FEW_ROWS, run.first, rows, 0, 1};
        CRL_TYPED(run_patch)(job, patch);
        return run.first + rows;
    }
    for (int64_t column = 0; column < width; column += CRL_FEW) {
        crl_patch patch = {CRL_FEW_COLUMNS, run.first, rows, column, width};
        CRL_TYPED(run_patch)(job, patch);
    }
    return run.end;
}
#endif

static void CRL_TYPED(run_patches)(const crl_cpu *cpu, crl_patch_job *job) {
    int32_t n = cpu->resident->structure.system.n;
    int64_t width = job->v->width;
    for (crl_range run = crl_run_from(job->v, 0, n); run.first < n;
         run = crl_run_from(job->v, run.end, n)) {
#if CRL_IS_DOUBLE
        if (!CRL_HAS_AVX || cpu->isa >= CRL_ISA_AVX2) {
            run.first = CRL_TYPED(run_in_lanes)(job, run);
        }
#endif
        for (int64_t column = 0; run.first < run.end && column < width; column++) {
            crl_patch patch = {CRL_ONE_ENTRY, run.first, run.end - run.first, column, width};
            CRL_TYPED(run_patch)(job, patch);
        }
    }
}

static inline CRL_T CRL_TYPED(unscaled)(CRL_T a, int exponent) {
    return CRL_TYPED(make)(ldexp(CRL_TYPED(re)(a), -exponent), ldexp(CRL_TYPED(im)(a), -exponent));
}

/* The reverse of load_lanes, for the columns that have improved. The others go nowhere. */
static CRL_ALWAYS_INLINE void CRL_TYPED(store_lanes)(const crl_resident *resident,
                                                     const crl_vectors *v, const caracal_dense *x,
                                                     crl_range rows, int64_t column, int lanes) {
    const crl_column_state *state = resident->values.report->column + column;
    const int32_t *place = resident->structure.system.place[!v->side];
    double sign = v->conjugates ? -1 : 1;
    int64_t width = lanes == 1 ? 1 : v->width;
    CRL_T nowhere;
    CRL_T *to[CRL_FEW];
    int64_t stride[CRL_FEW];
    CRL_UNROLL
    for (int c = 0; c < lanes; c++) {
        int is_stored = column + c < x->cols && state[c].improved;
        to[c] = is_stored ? (CRL_T *)x->values + (column + c) * x->col_stride : &nowhere;
        stride[c] = is_stored ? x->row_stride : 0;
    }
    for (int64_t i = rows.first; i < rows.end; i++) {
        const CRL_T *row = (const CRL_T *)v->x + place[i] * width + column;
        CRL_UNROLL
        for (int c = 0; c < lanes; c++) {
            to[c][i * stride[c]] = CRL_TYPED(scale_parts)(row[c], 1, sign);
        }
    }
}

static void CRL_TYPED(store)(const crl_resident *resident, const crl_vectors *v,
                             const caracal_dense *x) {
    const crl_column_state *state = resident->values.report->column;
    crl_range all = {0, resident->structure.system.n};
    int has_improved = 0;
    for (int64_t c = 0; c < x->cols; c++) {
        has_improved |= state[c].improved;
    }
    if (has_improved && v->width == 1) {
        CRL_TYPED(store_lanes)(resident, v, x, all, 0, 1);
    }
    for (crl_range rows = crl_run_from(v, 0, all.end);
         has_improved && v->width > 1 && rows.first < all.end;
         rows = crl_run_from(v, rows.end, all.end)) {
        for (int64_t column = 0; column < x->cols; column += CRL_FEW) {
            CRL_TYPED(store_lanes)(resident, v, x, rows, column, CRL_FEW);
        }
    }
    for (int64_t c = 0; c < x->cols; c++) {
        for (int64_t i = 0; state[c].improved && state[c].exponent != 0 && i < all.end; i++) {
            CRL_T *entry = (CRL_T *)x->values + i * x->row_stride + c * x->col_stride;
            *entry = CRL_TYPED(unscaled)(*entry, state[c].exponent);
        }
    }
}
