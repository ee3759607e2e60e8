/* The two sweeps of a solve on one value type, a diagonal block at a time. */

/* A sweep task, with all that it reads. */
typedef struct {
    const crl_resident *resident;
    const crl_vectors *v;
    const crl_front *front;
    int side; /* whose factors this sweep reads */
    int32_t position;
    int32_t rows;
} CRL_TYPED(step);

/* out = inverse in, or with `transposes` inverse' in, for the step's diagonal block. */
static void CRL_TYPED(apply_inverse)(const CRL_TYPED(step) * step, int transposes, const CRL_T *in,
                                     CRL_T *out) {
    const CRL_T *inverse = (const CRL_T *)step->resident->store +
                           crl_inverse_offset(step->front, step->side, step->position);
    int32_t width = step->v->width;
    memset(out, 0, (size_t)step->rows * width * sizeof *out);
    for (int32_t i = 0; i < step->rows; i++) {
        for (int32_t j = 0; j < step->rows; j++) {
            CRL_T entry = inverse[transposes ? i + j * step->rows : j + i * step->rows];
            CRL_TYPED(subtract_multiple)
            (out + i * width, in + j * width, CRL_TYPED(scale)(entry, -1), width);
        }
    }
}

static void CRL_TYPED(step_forward)(const CRL_TYPED(step) * step, CRL_T *sum) {
    const crl_front *front = step->front;
    const crl_sweeps *sweeps = &step->resident->plan.sweeps;
    int64_t width = step->v->width;
    CRL_T *y = (CRL_T *)step->v->y + front->first_pivot * width;
    CRL_T *slots = (CRL_T *)step->v->slots;
    int is_pivot = step->position < front->pivots;
    size_t bytes = (size_t)(step->rows * width) * sizeof *sum;
    if (is_pivot) {
        memcpy(sum, (const CRL_T *)step->v->r + (front->first_pivot + step->position) * width,
               bytes);
    } else {
        memset(sum, 0, bytes);
    }
    const int32_t *first_slot =
        sweeps->first_slot + front->first_pivot + front->first_row + step->position;
    for (int32_t i = 0; i < step->rows; i++) {
        for (int32_t slot = first_slot[i]; slot < first_slot[i + 1]; slot++) {
            CRL_TYPED(subtract_multiple)
            (sum + i * width, slots + slot * width, CRL_TYPED(make)(-1, 0), (int32_t)width);
        }
    }
    int32_t row = crl_stored_row(front, step->position);
    for (int32_t j = 0; j < CRL_MIN(step->position, front->pivots); j++) {
        const CRL_T *column =
            (const CRL_T *)step->resident->store + crl_panel_offset(front, step->side, row, j);
        if (width == 1) {
            CRL_TYPED(subtract_multiple)(sum, column, y[j], step->rows);
        }
        for (int32_t i = 0; width > 1 && i < step->rows; i++) {
            CRL_TYPED(subtract_multiple)(sum + i * width, y + j * width, column[i], CRL_WIDE);
        }
    }
    if (is_pivot) {
        CRL_TYPED(apply_inverse)(step, 0, sum, y + step->position * width);
        return;
    }
    const int32_t *slot = sweeps->slot_of_row + front->first_row + step->position - front->pivots;
    for (int32_t i = 0; i < step->rows; i++) {
        memcpy(slots + slot[i] * width, sum + i * width, (size_t)width * sizeof *sum);
    }
}

static void CRL_TYPED(step_backward)(const CRL_TYPED(step) * step, CRL_T *sum) {
    const crl_front *front = step->front;
    const int32_t *update_row = step->resident->tree.row + front->first_row;
    int64_t width = step->v->width;
    int32_t first = front->first_pivot + step->position;
    CRL_T *z = (CRL_T *)step->v->z;
    memcpy(sum, (const CRL_T *)step->v->y + first * width,
           (size_t)(step->rows * width) * sizeof *sum);
    const CRL_T *block = (const CRL_T *)step->resident->store +
                         crl_panel_offset(front, step->side, 0, step->position);
    int64_t ld = crl_panel_ld(front, step->position);
    for (int32_t p = step->position + step->rows; p < front->pivots + front->updates; p++) {
        const CRL_T *row = block + crl_stored_row(front, p);
        const CRL_T *known =
            z +
            (p < front->pivots ? front->first_pivot + p : update_row[p - front->pivots]) * width;
        for (int32_t j = 0; width == 1 && j < step->rows; j++) {
            sum[j] = CRL_TYPED(less)(sum[j], row[j * ld], *known);
        }
        for (int32_t j = 0; width > 1 && j < step->rows; j++) {
            CRL_TYPED(subtract_multiple)(sum + j * width, known, row[j * ld], CRL_WIDE);
        }
    }
    CRL_TYPED(apply_inverse)(step, 1, sum, z + first * width);
}

static CRL_TYPED(step) CRL_TYPED(step_of)(const crl_resident *resident, const crl_vectors *v,
                                          crl_sweep_task task, int side) {
    const crl_front *front = &resident->plan.front[task.front];
    CRL_TYPED(step)
    step = {resident, v, front, side, task.position, crl_sweep_rows(front, task.position)};
    return step;
}

static void CRL_TYPED(sweep)(const crl_resident *resident, const crl_vectors *v) {
    const crl_sweeps *sweeps = &resident->plan.sweeps;
    CRL_T sum[CRL_BLOCK * CRL_WIDE];
    for (int32_t t = 0; t < sweeps->forward_tasks; t++) {
        CRL_TYPED(step) step = CRL_TYPED(step_of)(resident, v, sweeps->forward[t], v->side);
        CRL_TYPED(step_forward)(&step, sum);
    }
    for (int32_t t = 0; t < sweeps->backward_tasks; t++) {
        CRL_TYPED(step) step = CRL_TYPED(step_of)(resident, v, sweeps->backward[t], !v->side);
        CRL_TYPED(step_backward)(&step, sum);
    }
}
