/* Substitution through the levels of a block triangular form, on one value type. It serves both
 * executors; search_lines.inc says how a team of threads shares the work. */

/* Takes the couplings' share out of one entry of r, and returns what is left. */
CRL_TEAMWORK CRL_T CRL_TYPED(uncouple)(const crl_resident *resident, const crl_vectors *v,
                                       int32_t row, int32_t column) {
    const crl_system *system = &resident->structure.system;
    const crl_lines *lines = &system->lines[v->side];
    const CRL_T *scaled = (const CRL_T *)crl_own_values(resident).scaled;
    CRL_T *rest = (CRL_T *)v->r + (int64_t)row * v->width + column;
    CRL_T given = *rest;
    CRL_T sum = CRL_TYPED(make)(0, 0);
    int32_t last = lines->start[row + 1] - 1;
    /* A level is as slow as its chain of loads, so those of several entries go together. */
    enum { RUN = CRL_GROUP_SIZE > 1 ? 4 : 1 };
    for (int32_t first = lines->start[row]; first <= last; first += RUN) {
        CRL_T entry[RUN];
        CRL_T z[RUN];
        for (int i = 0; i < RUN; i++) {
            int32_t p = CRL_MIN(first + i, last);
            int32_t place = system->arrowheads.of_entry[crl_entry_at(lines, p)];
            int is_coupling = place >= system->entries - system->couplings && p == first + i;
            int64_t at = (int64_t)lines->index[p] * v->width + column;
            entry[i] = is_coupling ? scaled[place] : CRL_TYPED(make)(0, 0);
            z[i] = is_coupling ? ((const CRL_T *)v->z)[at] : CRL_TYPED(make)(0, 0);
        }
        for (int i = 0; i < RUN; i++) {
            sum = CRL_TYPED(less)(sum, entry[i], z[i]);
        }
    }
    *rest = CRL_TYPED(add)(given, sum);
    return *rest;
}

/* One entry of a block's product with one side's inverse, or with its transpose. */
CRL_TEAMWORK CRL_T CRL_TYPED(apply_inverse)(const crl_resident *resident, const crl_front *front,
                                            int side, int transposes, int32_t row,
                                            const CRL_T *vector, int64_t width) {
    int32_t i = row - front->first_pivot;
    const CRL_T *inverse = (const CRL_T *)crl_own_values(resident).store +
                           crl_inverse_offset(front, side, 0) +
                           (transposes ? i : i * front->pivots);
    CRL_T sum = CRL_TYPED(make)(0, 0);
    for (int32_t j = 0; j < front->pivots; j++) {
        sum = CRL_TYPED(add)(sum, CRL_TYPED(mul)(inverse[transposes ? j * front->pivots : j],
                                                 vector[(front->first_pivot + j) * width]));
    }
    return sum;
}

/* Step 0 takes the couplings out, and solves a singleton outright. Steps 1 and 2 go through a
 * larger block's two triangles. Returns whether the row is one of such a block. */
CRL_TEAMWORK int CRL_TYPED(step_in_block)(const crl_resident *resident, const crl_vectors *v,
                                          int step, int32_t row, int32_t column) {
    int32_t f = resident->structure.front_of_row[row];
    int64_t at = (int64_t)row * v->width + column;
    const crl_front *front = &resident->structure.plan.sweeps.front[CRL_MAX(f, 0)];
    int32_t pivots = f < 0 ? 0 : front->pivots;
    if (step == 0 && pivots == 1) {
        CRL_T inverse =
            ((const CRL_T *)crl_own_values(resident).store)[crl_inverse_offset(front, CRL_U, 0)];
        ((CRL_T *)v->z)[at] =
            CRL_TYPED(mul)(inverse, CRL_TYPED(uncouple)(resident, v, row, column));
    } else if (step == 0) {
        CRL_TYPED(uncouple)(resident, v, row, column);
    } else if (pivots > 1 && step == 1) {
        ((CRL_T *)v->y)[at] = CRL_TYPED(apply_inverse)(resident, front, v->side, 0, row,
                                                       (const CRL_T *)v->r + column, v->width);
    } else if (pivots > 1 && step == 2) {
        ((CRL_T *)v->z)[at] = CRL_TYPED(apply_inverse)(resident, front, !v->side, 1, row,
                                                       (const CRL_T *)v->y + column, v->width);
    }
    return pivots > 1;
}

/* Where a team's share of a level starts: at a block's first row, or anywhere in the core. */
CRL_TEAMWORK int32_t CRL_TYPED(start_of_share)(const crl_resident *resident, int32_t level,
                                               int32_t share, int32_t shares) {
    const int32_t *start = resident->structure.level_start + level;
    int32_t row = start[0] + (int32_t)((int64_t)(start[1] - start[0]) * share / shares);
    int32_t f = share > 0 && row < start[1] ? resident->structure.front_of_row[row] : -1;
    return f < 0 ? row : resident->structure.plan.sweeps.front[f].first_pivot;
}

/* One team's share of a run of levels. */
CRL_TEAMWORK void CRL_TYPED(solve_levels)(const crl_resident *resident, const crl_vectors *v,
                                          crl_level_run run, int32_t share) {
    for (int32_t i = 0; i < run.levels; i++) {
        int32_t level = run.first + (v->side == CRL_L ? i : -i);
        int32_t first = CRL_TYPED(start_of_share)(resident, level, share, run.shares);
        int32_t end = CRL_TYPED(start_of_share)(resident, level, share + 1, run.shares);
        int goes_on = 1;
        for (int step = 0; step < 3 && goes_on; step++) {
            goes_on = 0;
            for (int64_t item = CRL_GROUP * CRL_GROUP_SIZE + CRL_MEMBER;
                 item < (int64_t)(end - first) * v->width; item += CRL_GROUPS * CRL_GROUP_SIZE) {
                int32_t row = first + (int32_t)crl_row_of_item(v, item);
                goes_on |=
                    CRL_TYPED(step_in_block)(resident, v, step, row, crl_column_of_item(v, item));
            }
            goes_on = CRL_ANY_OF_TEAM(goes_on);
        }
    }
}
