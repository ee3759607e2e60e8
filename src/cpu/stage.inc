/* Staging values of one type: gathering them by rows, finding their scales, and writing them to the
 * arrowheads. See crl_rebalanced_scale for the scales of a symmetric plan. */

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

typedef struct {
    const crl_resident *resident;
    const CRL_T *values;
    int64_t asymmetry;
    int64_t rebalanced; /* ranges of rows in which the step in hand has changed a scale */
    int step;
} CRL_TYPED(staging);

static inline void CRL_TYPED(write_scaled_row)(const crl_resident *resident, int32_t i,
                                               double row_scale, const double *col_scale) {
    const crl_lines *rows = &resident->structure.system.lines[CRL_L];
    const int32_t *arrowhead = resident->structure.system.arrowheads.of_entry;
    const CRL_T *matrix = (const CRL_T *)resident->values.matrix;
    CRL_T *scaled = (CRL_T *)resident->values.scaled;
    int converts = crl_converts_values(&resident->structure);
    int32_t stop = rows->start[i + 1];
    for (int32_t p = rows->start[i]; p < stop; p++) {
        if (arrowhead[p] >= resident->structure.scaled_entries) {
            continue;
        }
        CRL_T entry = CRL_TYPED(scale)(matrix[p], row_scale * col_scale[rows->index[p]]);
        if (converts) {
            crl_number_put(resident->structure.factor_type, scaled, arrowhead[p],
                           CRL_TYPED(number)(entry));
        } else {
            scaled[arrowhead[p]] = entry;
        }
    }
}

static uint64_t CRL_TYPED(asymmetry_of_row)(const crl_resident *resident, int32_t i) {
    const crl_lines *rows = &resident->structure.system.lines[CRL_L];
    const CRL_T *matrix = (const CRL_T *)resident->values.matrix;
    uint64_t sum = 0;
    for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
        sum += crl_asymmetry_of(i, rows->index[p], CRL_TYPED(number)(matrix[p]),
                                CRL_TYPED(is_hermitian)(resident));
    }
    return sum;
}

/* Gathers and scales some rows. Returns whether their entries are all finite. */
static int CRL_TYPED(stage_rows)(void *context, int32_t begin, int32_t end) {
    CRL_TYPED(staging) *work = (CRL_TYPED(staging) *)context;
    const crl_resident *resident = work->resident;
    const CRL_T *values = work->values;
    const crl_sources sources = resident->structure.system.sources;
    const crl_lines rows = resident->structure.system.lines[CRL_L];
    const double *given_scale = resident->values.given_scale;
    CRL_T *matrix = (CRL_T *)resident->values.matrix;
    int is_symmetric = resident->structure.plan.symmetry != CARACAL_GENERAL;
    int are_finite = 1;
    int rebalances = 0;
    uint64_t asymmetry = 0;
    for (int32_t i = begin; i < end; i++) {
        int32_t stop = rows.start[i + 1];
        double largest = 0;
        for (int32_t p = rows.start[i]; p < stop; p++) {
            int is_plain = !sources.start && sources.source[p] >= 0;
            matrix[p] =
                is_plain ? values[sources.source[p]] : CRL_TYPED(sum_sources)(&sources, p, values);
            double size = CRL_TYPED(size)(matrix[p]);
            are_finite &= CRL_TYPED(is_finite)(matrix[p]);
            size *= given_scale[rows.index[p]];
            largest = CRL_MAX(largest, size);
        }
        double row_scale = is_symmetric ? given_scale[i] : crl_quick_row_scale(largest);
        resident->values.scale[CRL_L][i] = row_scale;
        if (is_symmetric) {
            resident->values.scale[CRL_L][i] = crl_rebalanced_scale(row_scale, largest);
            resident->values.scale[CRL_U][i] = resident->values.scale[CRL_L][i];
            rebalances |= resident->values.scale[CRL_L][i] != row_scale;
        }
        asymmetry +=
            resident->structure.checks_symmetry ? CRL_TYPED(asymmetry_of_row)(resident, i) : 0;
        CRL_TYPED(write_scaled_row)(resident, i, row_scale, given_scale);
    }
    crl_count_up(&work->asymmetry, (int64_t)asymmetry);
    crl_count_up(&work->rebalanced, rebalances);
    return are_finite;
}

/* A step reads one side's scales and writes the other's. The last writes the entries again. */
static void CRL_TYPED(rebalance_rows)(void *context, int32_t begin, int32_t end) {
    CRL_TYPED(staging) *work = (CRL_TYPED(staging) *)context;
    const crl_resident *resident = work->resident;
    const crl_lines *rows = &resident->structure.system.lines[CRL_L];
    const CRL_T *matrix = (const CRL_T *)resident->values.matrix;
    const double *scale = resident->values.scale[work->step % CRL_SIDES];
    double *next = resident->values.scale[(work->step + 1) % CRL_SIDES];
    int is_last = work->step == CRL_MOST_REBALANCINGS;
    int rebalances = 0;
    for (int32_t i = begin; i < end; i++) {
        double largest = 0;
        for (int32_t p = rows->start[i]; !is_last && p < rows->start[i + 1]; p++) {
            largest = CRL_MAX(largest, CRL_TYPED(size)(matrix[p]) * scale[rows->index[p]]);
        }
        next[i] = crl_rebalanced_scale(scale[i], largest);
        rebalances |= next[i] != scale[i];
        if (is_last) {
            CRL_TYPED(write_scaled_row)(resident, i, scale[i], scale);
        }
    }
    crl_count_up(&work->rebalanced, rebalances);
}

static void CRL_TYPED(stage)(const crl_cpu *cpu, const void *values) {
    const crl_resident *resident = cpu->resident;
    int32_t n = resident->structure.system.n;
    int32_t p = resident->structure.system.entries;
    int threads = crl_threads_for(cpu->threads, p);
    CRL_TYPED(staging) work = {resident, (const CRL_T *)values, 0, 0, 0};
    int are_finite = crl_all_ranges(threads, n, CRL_TYPED(stage_rows), &work);
    resident->values.report->asymmetry = (uint64_t)work.asymmetry;
    int has_rebalanced = work.rebalanced > 0;
    while (has_rebalanced && work.step < CRL_MOST_REBALANCINGS) {
        work.step = work.rebalanced > 0 ? work.step + 1 : (int)CRL_MOST_REBALANCINGS;
        work.rebalanced = 0;
        crl_for_ranges(threads, n, CRL_TYPED(rebalance_rows), &work);
    }
    while (!are_finite && CRL_TYPED(is_finite)(((const CRL_T *)resident->values.matrix)[p - 1])) {
        p--;
    }
    if (!are_finite) {
        resident->values.report->not_finite_entry = p;
    }
}
