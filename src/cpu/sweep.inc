/* The two sweeps of a solve on one value type, a front at a time. Vectors are by rows. */

/* One front in one sweep. */
typedef struct {
    const crl_resident *resident;
    const CRL_TYPED(kernels) * kernels;
    const crl_vectors *v;
    const crl_front *front;
    int side; /* whose factors this sweep reads */
    int is_backward;
    CRL_T *work; /* a row for each of the front's stored rows */
} CRL_TYPED(step);

/* y -= m x, for the matrix at an offset in the store. */
static void CRL_TYPED(apply)(const CRL_TYPED(step) * step, CRL_T *y, crl_cpu_matrix m,
                             const CRL_T *x) {
    const CRL_T *at = (const CRL_T *)step->resident->values.store + m.offset;
    int32_t width = step->v->width;
    if (width == CRL_WIDE && m.rows >= CRL_CPU_LINES) {
        CRL_TYPED(product) transposed; /* y' -= x' m' */
        transposed.to = y;
        transposed.to_ld = width;
        transposed.from = y;
        transposed.from_ld = width;
        transposed.a = x;
        transposed.a_strip_step = CRL_STRIP;
        transposed.a_ld = width;
        transposed.b = at;
        transposed.b_row_step = m.is_by_rows ? m.ld : 1;
        transposed.b_ld = m.is_by_rows ? 1 : m.ld;
        transposed.rows = width;
        transposed.cols = m.rows;
        transposed.depth = m.cols;
        step->kernels->multiply(&transposed);
    } else if (width > 1) {
        step->kernels->subtract_from_several(y, at, m, x, width);
    } else if (m.is_by_rows) {
        step->kernels->subtract_rows(y, at, m.ld, x, m.rows, m.cols);
    } else {
        step->kernels->subtract_columns(y, at, m.ld, x, m.rows, m.cols);
    }
}

/* Solves for the pivots of the diagonal block that starts at `col`. They go to `solution`, which
 * starts at the front's first pivot, and replace their right-hand sides in the work rows. */
static void CRL_TYPED(solve_block)(const CRL_TYPED(step) * step, int32_t col, CRL_T *solution) {
    const crl_front *front = step->front;
    int64_t width = step->v->width;
    int32_t order = crl_sweep_rows(front, col);
    int32_t below = crl_stored_row(front, col + order);
    int32_t rows = front->pivots + front->gap + front->updates - below;
    crl_cpu_matrix inverse = {crl_inverse_offset(front, step->side, col), order, order, order,
                              !step->is_backward};
    crl_cpu_matrix panel = {crl_panel_offset(front, step->side, below, col),
                            crl_panel_ld(front, col), rows, order, 0};
    CRL_T *own = step->work + col * width;
    CRL_T *later = step->work + below * width;
    CRL_T *x = solution + col * width;
    if (step->is_backward) {
        crl_cpu_matrix transposed = {panel.offset, panel.ld, order, rows, 1};
        CRL_TYPED(apply)(step, own, transposed, later);
    }
    memset(x, 0, (size_t)(order * width) * sizeof *x);
    CRL_TYPED(apply)(step, x, inverse, own);
    for (int64_t i = 0; i < order * width; i++) {
        x[i] = CRL_TYPED(negative)(x[i]);
        own[i] = x[i];
    }
    if (!step->is_backward) {
        CRL_TYPED(apply)(step, later, panel, x);
    }
}

static inline void CRL_TYPED(copy_row)(CRL_T *to, const CRL_T *from, int64_t width) {
    if (width == 1) {
        *to = *from;
        return;
    }
    for (int64_t first = 0; first < width; first += CRL_FEW) {
        memcpy(to + first, from + first, CRL_FEW * sizeof *to);
    }
}

static inline void CRL_TYPED(add_row)(CRL_T *CRL_RESTRICT to, const CRL_T *CRL_RESTRICT from,
                                      int64_t width) {
    if (width == 1) {
        *to = CRL_TYPED(add)(*to, *from);
        return;
    }
    for (int64_t first = 0; first < width; first += CRL_FEW) {
        for (int c = 0; c < CRL_FEW; c++) {
            to[first + c] = CRL_TYPED(add)(to[first + c], from[first + c]);
        }
    }
}

static void CRL_TYPED(sweep_forward)(const CRL_TYPED(step) * step) {
    const crl_front *front = step->front;
    const crl_sweeps *sweeps = &step->resident->structure.plan.sweeps;
    const int32_t *first_slot = sweeps->first_slot + front->first_pivot + front->first_row;
    int64_t width = step->v->width;
    size_t row_bytes = (size_t)width * sizeof(CRL_T);
    CRL_T *slots = (CRL_T *)step->v->slots;
    CRL_T *updates = step->work + crl_stored_row(front, front->pivots) * width;
    memcpy(step->work, (const CRL_T *)step->v->r + front->first_pivot * width,
           front->pivots * row_bytes);
    memset(updates, 0, front->updates * row_bytes);
    for (int32_t p = 0; front->children > 0 && p < front->pivots + front->updates; p++) {
        CRL_T *sum = step->work + crl_stored_row(front, p) * width;
        for (int32_t slot = first_slot[p]; slot < first_slot[p + 1]; slot++) {
            CRL_TYPED(add_row)(sum, slots + slot * width, width);
        }
    }
    for (int32_t col = 0; col < front->pivots; col += CRL_BLOCK) {
        CRL_TYPED(solve_block)(step, col, (CRL_T *)step->v->y + front->first_pivot * width);
    }
    const int32_t *slot = sweeps->slot_of_row + front->first_row;
    for (int32_t i = 0; i < front->updates; i++) {
        CRL_TYPED(copy_row)(slots + slot[i] * width, updates + i * width, width);
    }
}

static void CRL_TYPED(sweep_backward)(const CRL_TYPED(step) * step) {
    const crl_front *front = step->front;
    const int32_t *row = step->resident->structure.tree.row + front->first_row;
    int64_t width = step->v->width;
    size_t row_bytes = (size_t)width * sizeof(CRL_T);
    CRL_T *z = (CRL_T *)step->v->z;
    CRL_T *updates = step->work + crl_stored_row(front, front->pivots) * width;
    memcpy(step->work, (const CRL_T *)step->v->y + front->first_pivot * width,
           front->pivots * row_bytes);
    const CRL_T *pivot =
        (const CRL_T *)step->resident->values.store + crl_diagonal_offset(front, 0);
    for (int32_t j = 0; CRL_TYPED(is_hermitian)(step->resident) && j < front->pivots; j++) {
        CRL_TYPED(sign_values)(step->work + j * width, step->work + j * width, pivot[j], width);
    }
    for (int32_t i = 0; i < front->updates; i++) {
        CRL_TYPED(copy_row)(updates + i * width, z + row[i] * width, width);
    }
    for (int32_t block = CRL_CEIL_DIV(front->pivots, CRL_BLOCK) - 1; block >= 0; block--) {
        CRL_TYPED(solve_block)(step, block * CRL_BLOCK, z + front->first_pivot * width);
    }
}

static void CRL_TYPED(sweep_front)(const crl_cpu *cpu, const crl_vectors *v, const crl_front *front,
                                   int is_backward, int worker) {
    CRL_TYPED(step) step;
    step.resident = cpu->resident;
    step.kernels = CRL_TYPED(kernels_for)(cpu->isa, v->width);
    step.v = v;
    step.front = front;
    step.side = crl_swept_side(&cpu->resident->structure.plan, v->side, !is_backward);
    step.is_backward = is_backward;
    step.work = (CRL_T *)crl_cpu_scratch(cpu, worker);
    if (step.front->gap > 0) {
        size_t gap_bytes = (size_t)step.front->gap * v->width * sizeof(CRL_T);
        memset(step.work + (int64_t)step.front->pivots * v->width, 0, gap_bytes);
    }
    if (is_backward) {
        CRL_TYPED(sweep_backward)(&step);
    } else {
        CRL_TYPED(sweep_forward)(&step);
    }
}

static void CRL_TYPED(sweep_fronts)(const crl_cpu *cpu, const crl_vectors *v, crl_range fronts,
                                    int is_backward, int worker) {
    CRL_TYPED(sweep_view) view = CRL_TYPED(view_of_sweep)(cpu, v, is_backward, worker);
    const crl_vectors *paired = crl_paired_vectors(cpu, v);
    CRL_TYPED(tiny_sweeper) *sweep_tiny_fronts =
        CRL_TYPED(tiny_sweeper_for)(cpu->isa, v->width, paired != NULL);
    const crl_front *front = cpu->resident->structure.plan.sweeps.front;
    int32_t left = fronts.end - fronts.first;
    while (left > 0) {
        const crl_front *next = front + (is_backward ? fronts.first + left - 1 : fronts.end - left);
        if (crl_is_swept_as_tiny(next)) {
            left -= sweep_tiny_fronts(&view, next, left);
            continue;
        }
        CRL_TYPED(prefetch_side)(&view, next, left, is_backward);
        CRL_TYPED(sweep_front)(cpu, v, next, is_backward, worker);
        if (paired) {
            CRL_TYPED(sweep_front)(cpu, paired, next, is_backward, worker);
        }
        left--;
    }
}
