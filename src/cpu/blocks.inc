/* Substitution through the levels of a block triangular form, for one right-hand side of one value
 * type. A thread takes a block at a time, where block_levels.inc takes an entry. */

/* Takes the couplings' share out of r in one block's rows. They are the entries outside it. */
static CRL_ALWAYS_INLINE void CRL_TYPED(uncouple_rows)(const crl_resident *resident,
                                                       const crl_vectors *v, crl_range rows,
                                                       crl_range block) {
    const crl_lines lines = resident->structure.system.lines[v->side];
    const int32_t *place = resident->structure.system.arrowheads.of_entry;
    const CRL_T *scaled = (const CRL_T *)resident->values.scaled;
    const CRL_T *z = (const CRL_T *)v->z;
    CRL_T *r = (CRL_T *)v->r;
    uint32_t order = (uint32_t)(block.end - block.first);
    for (int64_t i = rows.first; i < rows.end; i++) {
        CRL_T sum = CRL_TYPED(make)(0, 0);
        for (int32_t p = lines.start[i]; p < lines.start[i + 1]; p++) {
            if ((uint32_t)(lines.index[p] - block.first) >= order) {
                sum =
                    CRL_TYPED(less)(sum, scaled[place[crl_entry_at(&lines, p)]], z[lines.index[p]]);
            }
        }
        r[i] = CRL_TYPED(add)(r[i], sum);
    }
}

/* Solves the small blocks in some rows of one level. */
static void CRL_TYPED(solve_blocks)(const crl_cpu *cpu, const crl_vectors *v, crl_range rows,
                                    int worker) {
    const crl_resident *resident = cpu->resident;
    const crl_front *front = resident->structure.plan.sweeps.front;
    const int32_t *front_of_row = resident->structure.front_of_row;
    crl_range fronts = {front_of_row[rows.first], front_of_row[rows.end - 1] + 1};
    for (int32_t f = fronts.first; f < fronts.end; f++) {
        crl_range block = {front[f].first_pivot, front[f].first_pivot + front[f].pivots};
        CRL_TYPED(uncouple_rows)(resident, v, block, block);
    }
    CRL_TYPED(sweep_fronts)(cpu, v, fronts, 0, worker);
    CRL_TYPED(sweep_fronts)(cpu, v, fronts, 1, worker);
}

static void CRL_TYPED(solve_share)(const crl_cpu *cpu, const crl_vectors *v, crl_level_run run,
                                   int32_t share, int worker) {
    const crl_resident *resident = cpu->resident;
    if (v->width > 1) {
        CRL_TYPED(solve_levels)(resident, v, run, share);
        return;
    }
    crl_range core = {resident->structure.tree.core_first, resident->structure.tree.core_end};
    for (int32_t i = 0; i < run.levels; i++) {
        int32_t level = run.first + (v->side == CRL_L ? i : -i);
        crl_range rows = {CRL_TYPED(start_of_share)(resident, level, share, run.shares),
                          CRL_TYPED(start_of_share)(resident, level, share + 1, run.shares)};
        if (rows.first < rows.end && resident->structure.front_of_row[rows.first] < 0) {
            CRL_TYPED(uncouple_rows)(resident, v, rows, core);
        } else if (rows.first < rows.end) {
            CRL_TYPED(solve_blocks)(cpu, v, rows, worker);
        }
    }
}
