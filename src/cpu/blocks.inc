/* Substitution through the levels of a block triangular form, on one value type. A thread takes a
 * block at a time, where block_levels.inc takes an entry. */

/* Subtracts the couplings' terms from some rows of r. `lanes` is a constant, which divides the
 * width of the vectors. */
static CRL_ALWAYS_INLINE void CRL_TYPED(uncouple_lanes)(const crl_cpu *cpu, const crl_vectors *v,
                                                        crl_range rows, int lanes) {
    const crl_system *system = &cpu->resident->structure.system;
    const crl_lines lines = cpu->couplings[v->side];
    const CRL_T *coupling =
        (const CRL_T *)cpu->resident->values.scaled + system->entries - system->couplings;
    int64_t width = lanes == 1 ? 1 : v->width;
    for (int64_t i = rows.first; i < rows.end; i++) {
        int32_t first = lines.start[i];
        int32_t end = lines.start[i + 1];
        for (int64_t column = 0; first < end && column < width; column += lanes) {
            CRL_T sum[CRL_FEW];
            for (int c = 0; c < lanes; c++) {
                sum[c] = CRL_TYPED(make)(0, 0);
            }
            for (int32_t p = first; p < end; p++) {
                CRL_T entry = coupling[crl_entry_at(&lines, p)];
                const CRL_T *z = (const CRL_T *)v->z + lines.index[p] * width + column;
                CRL_UNROLL
                for (int c = 0; c < lanes; c++) {
                    sum[c] = CRL_TYPED(less)(sum[c], entry, z[c]);
                }
            }
            CRL_T *r = (CRL_T *)v->r + i * width + column;
            CRL_UNROLL
            for (int c = 0; c < lanes; c++) {
                r[c] = CRL_TYPED(add)(r[c], sum[c]);
            }
        }
    }
}

/* The same for one column and the paired one, whose chains of sums then overlap. */
static void CRL_TYPED(uncouple_pair)(const crl_cpu *cpu, const crl_vectors *v,
                                     const crl_vectors *paired, crl_range rows) {
    const crl_system *system = &cpu->resident->structure.system;
    const crl_lines lines = cpu->couplings[v->side];
    const CRL_T *coupling =
        (const CRL_T *)cpu->resident->values.scaled + system->entries - system->couplings;
    const CRL_T *z = (const CRL_T *)v->z;
    CRL_T *r = (CRL_T *)v->r;
    CRL_T *in_place = (CRL_T *)paired->z;
    for (int64_t i = rows.first; i < rows.end; i++) {
        if (lines.start[i] == lines.start[i + 1]) {
            continue;
        }
        CRL_T sum = CRL_TYPED(make)(0, 0);
        CRL_T paired_sum = sum;
        for (int32_t p = lines.start[i]; p < lines.start[i + 1]; p++) {
            CRL_T entry = coupling[crl_entry_at(&lines, p)];
            sum = CRL_TYPED(less)(sum, entry, z[lines.index[p]]);
            paired_sum = CRL_TYPED(less)(paired_sum, entry, in_place[lines.index[p]]);
        }
        r[i] = CRL_TYPED(add)(r[i], sum);
        in_place[i] = CRL_TYPED(add)(in_place[i], paired_sum);
    }
}

/* Solves the small blocks in some rows of one level. Most have one row, and need no sweeps. */
static void CRL_TYPED(solve_blocks)(const crl_cpu *cpu, const crl_vectors *v, crl_range rows,
                                    int worker) {
    const crl_resident *resident = cpu->resident;
    const crl_front *front = resident->structure.plan.sweeps.front;
    const CRL_T *store = (const CRL_T *)resident->values.store;
    const CRL_T *r = (const CRL_T *)v->r;
    CRL_T *z = (CRL_T *)v->z;
    const crl_vectors *paired = crl_paired_vectors(cpu, v);
    CRL_T *in_place = paired ? (CRL_T *)paired->z : NULL;
    int64_t width = v->width;
    int32_t end = resident->structure.front_of_row[rows.end - 1] + 1;
    for (int32_t f = resident->structure.front_of_row[rows.first]; f < end;) {
        for (; f < end && front[f].pivots == 1; f++) {
            CRL_T inverse = store[crl_inverse_offset(&front[f], CRL_U, 0)];
            int64_t first = front[f].first_pivot * width;
            for (int64_t at = first; at < first + width; at++) {
                z[at] = CRL_TYPED(mul)(inverse, r[at]);
            }
            if (in_place) {
                in_place[first] = CRL_TYPED(mul)(inverse, in_place[first]);
            }
        }
        crl_range larger = {f, f};
        while (larger.end < end && front[larger.end].pivots > 1) {
            larger.end++;
        }
        if (larger.end > f) {
            CRL_TYPED(sweep_fronts)(cpu, v, larger, 0, worker);
            CRL_TYPED(sweep_fronts)(cpu, v, larger, 1, worker);
        }
        f = larger.end;
    }
}

static void CRL_TYPED(solve_share)(const crl_cpu *cpu, const crl_vectors *v, crl_level_run run,
                                   int32_t share, int worker) {
    const crl_resident *resident = cpu->resident;
    if (!CRL_IS_DOUBLE && v->width > 1) { /* which keeps the GPU's routine under test */
        CRL_TYPED(solve_levels)(resident, v, run, share);
        return;
    }
    const crl_vectors *paired = crl_paired_vectors(cpu, v);
    for (int32_t i = 0; i < run.levels; i++) {
        int32_t level = run.first + (v->side == CRL_L ? i : -i);
        crl_range rows = {CRL_TYPED(start_of_share)(resident, level, share, run.shares),
                          CRL_TYPED(start_of_share)(resident, level, share + 1, run.shares)};
        if (paired) {
            CRL_TYPED(uncouple_pair)(cpu, v, paired, rows);
        } else if (v->width == 1) {
            CRL_TYPED(uncouple_lanes)(cpu, v, rows, 1);
        } else {
            CRL_TYPED(uncouple_lanes)(cpu, v, rows, CRL_FEW);
        }
        if (rows.first < rows.end && resident->structure.front_of_row[rows.first] >= 0) {
            CRL_TYPED(solve_blocks)(cpu, v, rows, worker);
        }
    }
}
