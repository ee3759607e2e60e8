/* Tiny fronts, whose columns fit a few vectors, on one value type and one instruction set.
 *
 * Nearly all of a circuit's fronts are such. Each column is read once, stays in registers while
 * the earlier pivots are subtracted from it, and goes straight to the store. The pivots are taken
 * in order, and judged afterwards. A front that needs an exchange or has a small pivot is left to
 * the general routines, which start it again.
 *
 * Every argument of the type crl_tiny_shape is a constant. */

#define CRL_TINY_ORDER (CRL_TINY_HEIGHT * CRL_LANES)

/* Unrolled code takes long to compile, so only wide vectors get it. */
#define CRL_UNROLLS_TINY (CRL_VECTOR_BYTES > 16)

/* The pivots so far. Where the loop over them is unrolled, these arrays become registers. */
typedef struct {
    CRL_V lower[CRL_TINY_ORDER * CRL_TINY_HEIGHT]; /* L's columns, below the diagonal */
    CRL_V inverse_of_l[CRL_TINY_ORDER * CRL_TINY_HEIGHT];
    CRL_V inverse_of_u[CRL_TINY_ORDER * CRL_TINY_HEIGHT];
} CRL_SIMD(tiny_factors);

/* The front in hand. */
typedef struct {
    CRL_V *column; /* as assembled. A symmetric front leaves its pivots' reduced columns there */
    CRL_V *lower;  /* L, for the columns of the update matrix */
    CRL_T *upper;  /* the column of U in hand */
    CRL_T *inverse;
    CRL_T *panel;
    int64_t side_step; /* in a symmetric plan, from `inverse` to D */
    int32_t *pivot_row;
    uint8_t *pivot_kind;
    int32_t first_pivot;
    int32_t pivots;
    int32_t order;
    int is_hermitian;
    double least_pivot; /* of the ordinary ones */
} CRL_SIMD(tiny_front);

/* Row i of a column. In an unrolled loop that is a constant, and the column stays in registers. */
CRL_SIMD_TARGET static CRL_ALWAYS_INLINE CRL_T CRL_SIMD(entry)(const CRL_V *column, int64_t i,
                                                               int is_constant) {
    if (is_constant) {
        return CRL_SIMD(lane)(column[i / CRL_LANES], (int)(i % CRL_LANES));
    }
    CRL_T value;
    memcpy(&value, (const char *)column + i * sizeof value, sizeof value);
    return value;
}

/* Stores the rows [first, end) of a column, whose row 0 would be at `to`. */
CRL_SIMD_TARGET static CRL_ALWAYS_INLINE void
CRL_SIMD(store_rows)(CRL_T *to, const CRL_V *x, int32_t first, int32_t end, int height) {
    CRL_UNROLL
    for (int v = 0; v < height; v++) {
        int32_t top = v * CRL_LANES;
        if (height == 1 || (first < top + CRL_LANES && end > top)) {
            CRL_SIMD(store_lanes)(to + top, x[v], first - top, end - top);
        }
    }
}

/* Column j, less the first `steps` pivots, goes to x. In LU, its entries of U go to `upper`. */
CRL_SIMD_TARGET static CRL_ALWAYS_INLINE void
CRL_SIMD(reduce_column)(const CRL_SIMD(tiny_front) * front, const CRL_V *lower, int64_t j,
                        int64_t steps, CRL_V *x, CRL_T *upper, int64_t stride,
                        crl_tiny_shape shape) {
    CRL_UNROLL
    for (int v = 0; v < shape.height; v++) {
        x[v] = front->column[j * shape.height + v];
    }
    CRL_UNROLL
    for (int v = 0; v < shape.pivot_height; v++) {
        CRL_UNROLL
        for (int lane = 0; lane < CRL_LANES; lane++) {
            int k = v * CRL_LANES + lane;
            if (k >= steps) {
                return;
            }
            CRL_T entry;
            if (shape.is_symmetric) {
                entry = CRL_SIMD(entry)(front->column + k * shape.height, j, 0);
                entry = CRL_TYPED(mirror)(entry, front->is_hermitian);
            } else {
                entry = CRL_SIMD(lane)(x[v], lane);
                upper[k * stride] = entry;
            }
            CRL_UNROLL
            for (int w = v; w < shape.height; w++) {
                x[w] = CRL_SIMD(less)(x[w], lower[k * shape.height + w], entry);
            }
        }
    }
}

/* Row j of inv(L), and of inv(U)' but for its pivot, each from the rows before it. */
CRL_SIMD_TARGET static CRL_ALWAYS_INLINE void
CRL_SIMD(invert_rows)(const CRL_SIMD(tiny_factors) * factors, const CRL_V *lower, int64_t j,
                      const CRL_T *upper, CRL_V *of_l, CRL_V *of_u, crl_tiny_shape shape) {
    CRL_V ones = CRL_SIMD(repeat)(CRL_TYPED(make)(1, 0));
    CRL_UNROLL
    for (int v = 0; v < shape.pivot_height; v++) {
        of_l[v] = CRL_SIMD(lane_alone)(ones, (int32_t)j - v * CRL_LANES);
        of_u[v] = of_l[v];
    }
    CRL_UNROLL
    for (int v = 0; v < shape.pivot_height; v++) {
        CRL_UNROLL
        for (int lane = 0; lane < CRL_LANES; lane++) {
            int k = v * CRL_LANES + lane;
            if (k >= j) {
                return;
            }
            CRL_T entry = CRL_SIMD(entry)(lower + k * shape.height, j, shape.is_unrolled);
            CRL_UNROLL
            for (int w = 0; w <= v; w++) {
                int at = k * shape.pivot_height + w;
                of_l[w] = CRL_SIMD(less)(of_l[w], factors->inverse_of_l[at], entry);
                if (!shape.is_symmetric) {
                    of_u[w] = CRL_SIMD(less)(of_u[w], factors->inverse_of_u[at], upper[k]);
                }
            }
        }
    }
}

/* Flags in `is_large` the rows whose multipliers may call for an exchange, or be worth a report.
 * Returns 0 at a small pivot. */
CRL_SIMD_TARGET static CRL_ALWAYS_INLINE int
CRL_SIMD(take_pivot)(const CRL_SIMD(tiny_front) * front, CRL_SIMD(tiny_factors) * factors,
                     int64_t j, CRL_SIMD(flags) * is_large, crl_tiny_shape shape) {
    CRL_V x[CRL_TINY_HEIGHT];
    CRL_T *upper = front->upper;
    CRL_V *lower = shape.is_unrolled ? factors->lower : front->lower;
    CRL_SIMD(reduce_column)(front, lower, j, j, x, upper, 1, shape);
    CRL_V *column = front->column + j * shape.height;
    if (shape.is_symmetric || !shape.is_unrolled) {
        CRL_UNROLL
        for (int v = 0; v < shape.height; v++) {
            column[v] = x[v];
        }
    }
    CRL_T pivot = shape.is_unrolled ? CRL_SIMD(entry)(x, j, 1) : CRL_SIMD(entry)(column, j, 0);
    pivot = CRL_TYPED(scale_parts)(pivot, 1, !front->is_hermitian);
    if (!(CRL_TYPED(size)(pivot) >= front->least_pivot)) {
        return 0;
    }
    int is_negative = front->is_hermitian && CRL_TYPED(re)(pivot) < 0;
    front->pivot_row[j] = front->first_pivot + (int32_t)j;
    front->pivot_kind[j] = is_negative ? (int)CRL_IS_NEGATIVE_PIVOT : (int)CRL_ORDINARY_PIVOT;
    CRL_T reciprocal = CRL_TYPED(reciprocal)(pivot);
    CRL_T root = shape.is_symmetric ? CRL_TYPED(root_of_pivot)(pivot, front->is_hermitian) : pivot;

    /* A complex quotient's larger part is at least half the quotient of the sizes. */
    int most = CRL_MIN(1 << CRL_DIAGONAL_BONUS_BITS, CRL_MOST_BLOCK_GROWTH);
    CRL_V bound = CRL_SIMD(zero)() + (CRL_REAL)(CRL_IS_COMPLEX ? most / 2 : most);
    CRL_UNROLL
    for (int v = 0; v < shape.height; v++) {
        x[v] = CRL_SIMD(lanes_from)(x[v], (int32_t)j + 1 - v * CRL_LANES);
        x[v] = CRL_SIMD(times)(x[v], reciprocal);
        lower[j * shape.height + v] = x[v];
        front->lower[j * shape.height + v] = x[v];
        is_large[v] |= CRL_SIMD(exceeds)(x[v], bound);
        if (shape.is_symmetric) {
            x[v] = CRL_SIMD(times)(x[v], root);
            is_large[v] |= CRL_SIMD(exceeds)(x[v], bound);
        }
    }
    int64_t updates = front->order - front->pivots;
    CRL_SIMD(store_rows)(front->panel + j * updates, x, front->pivots, front->order, shape.height);

    CRL_V of_l[CRL_TINY_HEIGHT];
    CRL_V of_u[CRL_TINY_HEIGHT];
    CRL_SIMD(invert_rows)(factors, lower, j, upper, of_l, of_u, shape);
    CRL_UNROLL
    for (int v = 0; v < shape.pivot_height; v++) {
        factors->inverse_of_l[j * shape.pivot_height + v] = of_l[v];
        if (shape.is_symmetric) {
            of_l[v] = CRL_SIMD(times)(of_l[v], CRL_TYPED(reciprocal)(root));
        } else {
            of_u[v] = CRL_SIMD(times)(of_u[v], reciprocal);
            factors->inverse_of_u[j * shape.pivot_height + v] = of_u[v];
        }
    }
    CRL_T *row = front->inverse + j * front->pivots;
    CRL_SIMD(store_rows)(row, of_l, 0, front->pivots, shape.pivot_height);
    if (shape.is_symmetric) {
        front->inverse[front->side_step + j] = pivot;
    } else {
        CRL_SIMD(store_rows)(row + front->side_step, of_u, 0, front->pivots, shape.pivot_height);
    }
    return 1;
}

/* Returns whether the pivots serve in their order. */
CRL_SIMD_TARGET static CRL_ALWAYS_INLINE int
CRL_SIMD(take_pivots)(const CRL_SIMD(tiny_front) * front, double *largest_multiplier,
                      crl_tiny_shape shape) {
    CRL_SIMD(tiny_factors) factors;
    CRL_SIMD(flags) none = {0};
    CRL_SIMD(flags) is_large[CRL_TINY_HEIGHT] = {none, none, none, none};
    if (shape.is_unrolled) {
        CRL_UNROLL
        for (int j = 0; j < CRL_MIN(shape.height * CRL_LANES, (int)CRL_TINY_PIVOTS); j++) {
            if (j >= front->pivots) {
                break;
            }
            if (!CRL_SIMD(take_pivot)(front, &factors, j, is_large, shape)) {
                return 0;
            }
        }
    } else {
        for (int64_t j = 0; j < front->pivots; j++) {
            if (!CRL_SIMD(take_pivot)(front, &factors, j, is_large, shape)) {
                return 0;
            }
        }
    }
    if (!CRL_SIMD(is_any)(is_large[0] | is_large[1] | is_large[2] | is_large[3])) {
        return 1;
    }
    CRL_SIMD(flags) in_block = none;
    CRL_UNROLL
    for (int v = 0; v < shape.height; v++) {
        in_block |= is_large[v] & (CRL_SIMD(lane_numbers)() < front->pivots - v * CRL_LANES);
    }
    if (CRL_SIMD(is_any)(in_block)) {
        return 0;
    }
    int64_t count = (int64_t)front->pivots * (front->order - front->pivots);
    (shape.is_symmetric ? CRL_TYPED(measure_growth) : CRL_TYPED(measure_multipliers))(
        largest_multiplier, front->panel + front->pivots, count);
    return 1;
}

/* The vectors in a column, or 0 for a front that is not tiny. */
static inline int CRL_SIMD(height_of)(const crl_front *front) {
    int32_t order = front->pivots + front->updates;
    if (CRL_UNROLLS_TINY && order <= 2 * CRL_LANES && front->pivots <= CRL_TINY_PIVOTS) {
        return order <= CRL_LANES ? 1 : 2;
    }
    return order <= CRL_TINY_ORDER ? CRL_TINY_HEIGHT : 0;
}

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE void CRL_SIMD(assemble_tiny)(const crl_resident *resident,
                                                                      const crl_front *record,
                                                                      CRL_V *column, int64_t height,
                                                                      int is_symmetric) {
    int64_t ld = height * CRL_LANES;
    int64_t vectors = (record->pivots + record->updates) * height;
    for (int64_t first = 0; first < vectors; first += 8) {
        CRL_UNROLL
        for (int i = 0; i < 8; i++) {
            column[first + i] = CRL_SIMD(zero)();
        }
    }
    CRL_T *dense = (CRL_T *)column;
    if (!is_symmetric) {
        CRL_TYPED(assemble_small)(resident, record, dense, ld);
        return;
    }
    CRL_TYPED(assemble_lower)(resident, record, dense, ld);
    double shift = resident->values.report->shift;
    for (int64_t j = 0; shift != 0 && j < record->pivots; j++) {
        dense[j * (ld + 1)] = CRL_TYPED(add)(dense[j * (ld + 1)], CRL_TYPED(make)(shift, 0));
    }
}

/* `column` has the assembled front. `lower` has room for L, and for a column of U before it.
 * Returns 0 if the front needs pivoting. */
CRL_SIMD_TARGET static CRL_ALWAYS_INLINE int
CRL_SIMD(factor_tiny)(const crl_resident *resident, const crl_front *record, CRL_V *column,
                      CRL_V *lower, double *largest_multiplier, crl_tiny_shape shape) {
    const crl_report *report = resident->values.report;
    CRL_T *store = (CRL_T *)resident->values.store;
    CRL_SIMD(tiny_front) front;
    front.column = column;
    front.lower = lower;
    front.upper = (CRL_T *)front.lower - CRL_TINY_ORDER;
    front.inverse = store + record->inverse;
    front.panel = store + record->panel;
    front.side_step = shape.is_symmetric ? record->to_diagonal : record->side_step;
    front.pivot_row = resident->values.pivot_row + record->first_pivot;
    front.pivot_kind = resident->values.pivot_kind + record->first_pivot;
    front.first_pivot = record->first_pivot;
    front.pivots = record->pivots;
    front.order = record->pivots + record->updates;
    front.is_hermitian =
        shape.is_symmetric &&
        (!CRL_IS_COMPLEX || resident->structure.plan.symmetry == CARACAL_HERMITIAN);
    front.least_pivot = CRL_MAX(report->tiny_pivot, report->small_pivot);
    if (!CRL_SIMD(take_pivots)(&front, largest_multiplier, shape)) {
        return 0;
    }
    int32_t updates = record->updates;
    int is_packed = record->update_mask != 0; /* a packed triangle's columns get shorter */
    CRL_T *to = store + record->update - front.pivots;
    for (int32_t j = front.pivots; j < front.order; j++) {
        CRL_V x[CRL_TINY_HEIGHT];
        CRL_T *upper = shape.is_symmetric ? NULL : front.panel + front.side_step + j;
        CRL_SIMD(reduce_column)(&front, front.lower, j, front.pivots, x, upper, updates, shape);
        CRL_SIMD(store_rows)
        (to, x, shape.is_symmetric ? j : front.pivots, front.order, shape.height);
        to += shape.is_symmetric && is_packed ? front.order - j - 1 : updates;
    }
    return 1;
}

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE int
CRL_SIMD(factor_of_height)(const crl_resident *resident, const crl_front *front, CRL_V *column,
                           CRL_V *lower, double *largest_multiplier, int height, int is_symmetric) {
    if (CRL_UNROLLS_TINY && height == 1) {
        const crl_tiny_shape shape = {1, 1, 1, is_symmetric};
        return CRL_SIMD(factor_tiny)(resident, front, column, lower, largest_multiplier, shape);
    }
    if (CRL_UNROLLS_TINY && height == 2) {
        const crl_tiny_shape shape = {2, CRL_TINY_PIVOTS > CRL_LANES ? 2 : 1, 1, is_symmetric};
        return CRL_SIMD(factor_tiny)(resident, front, column, lower, largest_multiplier, shape);
    }
    const crl_tiny_shape shape = {CRL_TINY_HEIGHT, CRL_TINY_HEIGHT, 0, is_symmetric};
    return CRL_SIMD(factor_tiny)(resident, front, column, lower, largest_multiplier, shape);
}

/* A front of LU that is one entry of A needs no assembly, and waits for no other. Most blocks of a
 * block triangular form are such. Returns 0 for any other front, or for a small pivot. */
CRL_SIMD_TARGET static CRL_ALWAYS_INLINE int
CRL_SIMD(factor_singleton)(const crl_resident *resident, const crl_front *front) {
    const crl_values *values = &resident->values;
    const int32_t *start = resident->structure.system.arrowheads.start + front->first_pivot;
    if (front->updates > 0 || front->pivots != 1 || front->children > 0 || start[0] == start[1]) {
        return 0;
    }
    CRL_T pivot = ((const CRL_T *)values->scaled)[start[0]];
    double least_pivot = CRL_MAX(values->report->tiny_pivot, values->report->small_pivot);
    if (!(CRL_TYPED(size)(pivot) >= least_pivot)) {
        return 0;
    }
    CRL_T *inverse = (CRL_T *)values->store + front->inverse;
    inverse[0] = CRL_TYPED(make)(1, 0);
    inverse[front->side_step] = CRL_TYPED(reciprocal)(pivot);
    values->pivot_row[front->first_pivot] = front->first_pivot;
    values->pivot_kind[front->first_pivot] = CRL_ORDINARY_PIVOT;
    return 1;
}

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE int32_t
CRL_SIMD(factor_tiny_run)(const crl_resident *resident, const int32_t *sequence, int32_t count,
                          CRL_V *column, double *largest_multiplier, int is_symmetric) {
    const crl_plan *plan = &resident->structure.plan;
    int is_cached = plan->store_values * (int64_t)sizeof(CRL_T) <= CRL_CPU_CACHE_BYTES;
    /* The next launch's fronts follow this one's, unless a schedule runs the launches. */
    int64_t coming = plan->is_spread ? count : plan->sequence + plan->fronts - sequence;
    int64_t prefetched = is_cached ? 0 : coming - CRL_CPU_AHEAD;
    /* A load waits for an earlier store if the low bits of their addresses agree. */
    const int64_t apart = CRL_TINY_ORDER * CRL_TINY_HEIGHT + 1280 / CRL_VECTOR_BYTES;
    CRL_V *lower = column + 2 * apart;
    CRL_V *next_column = column + apart;
    const crl_front *next = NULL;
    const int nothing_to_do = -1;
    int next_height = nothing_to_do;
    /* A vector cannot be loaded until the values that were stored in it one by one have reached
     * the cache. So each front is assembled before the one ahead of it is factored. */
    for (int32_t i = -1; i < count; i++) {
        const crl_front *front = next;
        int height = next_height;
        CRL_V *assembled = next_column;
        next_column = column;
        column = assembled;
        if (height == 0) {
            return i;
        }
        if (i + 1 < count) {
            if (i + 1 < prefetched) {
                CRL_TYPED(prefetch_fronts)(resident, sequence + i + 1, is_symmetric ? 1 : 2);
            }
            next = &plan->front[sequence[i + 1]];
            int is_done = !is_symmetric && CRL_SIMD(factor_singleton)(resident, next);
            next_height = is_done ? nothing_to_do : CRL_SIMD(height_of)(next);
            if (next_height > 0) {
                CRL_SIMD(assemble_tiny)(resident, next, next_column, next_height, is_symmetric);
            }
        }
        if (height > 0 && !CRL_SIMD(factor_of_height)(resident, front, column, lower,
                                                      largest_multiplier, height, is_symmetric)) {
            return i;
        }
    }
    return count;
}

CRL_SIMD_TARGET static int32_t CRL_SIMD(factor_tiny_fronts)(const crl_resident *resident,
                                                            const int32_t *sequence, int32_t count,
                                                            void *scratch,
                                                            double *largest_multiplier) {
    CRL_V *column = (CRL_V *)scratch;
    if (resident->structure.plan.symmetry == CARACAL_GENERAL) {
        return CRL_SIMD(factor_tiny_run)(resident, sequence, count, column, largest_multiplier, 0);
    }
    return CRL_SIMD(factor_tiny_run)(resident, sequence, count, column, largest_multiplier, 1);
}

#undef CRL_TINY_ORDER
#undef CRL_UNROLLS_TINY
