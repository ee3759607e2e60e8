/* The sweeps through tiny fronts, on one value type and one instruction set. A CRL_V holds one row
 * of some right-hand sides. The includer also defines
 *   CRL_SWEEPS_SEVERAL  0 if the vectors have one column
 *   CRL_SWEEPS_PAIR     only if a CRL_V has a row of the paired vector too
 *   CRL_UNROLLS_SWEEP   1 to give each number of pivots its own code, with them in registers.
 *                       Loops take longer than the arithmetic, but that code is slow to compile. */
#if CRL_UNROLLS_SWEEP
#define CRL_OVER_PIVOTS CRL_UNROLL
#else
#define CRL_OVER_PIVOTS
#endif

/* These move a row of a vector. `paired` is its counterpart in a paired sweep. */
CRL_SIMD_TARGET static CRL_ALWAYS_INLINE CRL_V CRL_SIMD(get)(const CRL_T *vector,
                                                             const CRL_T *paired, int64_t at) {
#ifdef CRL_SWEEPS_PAIR
    CRL_V row = {vector[at], paired[at]};
    return row;
#else
    (void)paired;
    return CRL_SIMD(load)(vector + at);
#endif
}

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE void CRL_SIMD(put)(CRL_T *vector, CRL_T *paired,
                                                            int64_t at, CRL_V row) {
#ifdef CRL_SWEEPS_PAIR
    vector[at] = row[0];
    paired[at] = row[1];
#else
    (void)paired;
    CRL_SIMD(store)(vector + at, row);
#endif
}

/* The sum of `count` entries of a row or a column, times as many vectors. */
CRL_SIMD_TARGET static CRL_ALWAYS_INLINE CRL_V CRL_SIMD(combine)(const CRL_T *line, int64_t stride,
                                                                 const CRL_V *vector, int count) {
    CRL_V sum = CRL_SIMD(times)(vector[0], line[0]);
    CRL_OVER_PIVOTS
    for (int j = 1; j < count; j++) {
        sum = CRL_SIMD(less)(sum, vector[j], CRL_TYPED(negative)(line[j * stride]));
    }
    return sum;
}

/* Adds what a front's children have passed on to the sums of its rows. */
CRL_SIMD_TARGET static CRL_ALWAYS_INLINE void
CRL_SIMD(sum_slots)(const CRL_TYPED(sweep_view) * view, const crl_front *front, int64_t column) {
    const int32_t *first_slot = view->first_slot + front->first_pivot + front->first_row;
    int64_t end = first_slot[front->pivots + front->updates];
    for (int64_t slot = first_slot[0]; slot < end; slot++) {
        CRL_V *sum = (CRL_V *)view->sums + view->position_of_slot[slot];
        *sum = CRL_SIMD(plus)(
            *sum, CRL_SIMD(get)(view->slots, view->paired_slots, slot * view->width + column));
    }
}

/* It leaves the sums zero. */
CRL_SIMD_TARGET static CRL_ALWAYS_INLINE void
CRL_SIMD(tiny_forward)(const CRL_TYPED(sweep_view) * view, const crl_front *front, int64_t column,
                       int pivots) {
    const CRL_T *side = CRL_TYPED(swept_side)(view, front);
    const CRL_T *inverse = side + front->inverse;
    const CRL_T *panel = side + front->panel + pivots + front->gap;
    const int32_t *slot = view->index + front->first_row;
    int64_t width = view->width;
    int64_t first = front->first_pivot * width + column;
    int64_t updates = front->updates;
    int64_t ld = front->height;
    CRL_V *sum = (CRL_V *)view->sums;
    CRL_V own[CRL_TINY_PIVOTS];
    CRL_V x[CRL_TINY_PIVOTS];
    CRL_OVER_PIVOTS
    for (int j = 0; j < pivots; j++) {
        own[j] = CRL_SIMD(plus)(CRL_SIMD(get)(view->from, view->paired, first + j * width), sum[j]);
        sum[j] = CRL_SIMD(zero)();
    }
#if !CRL_IS_COMPLEX
    CRL_OVER_PIVOTS
#endif
    for (int i = 0; i < pivots; i++) {
        x[i] = CRL_SIMD(combine)(inverse + i * pivots, 1, own, pivots);
        CRL_SIMD(put)(view->to, view->paired, first + i * width, x[i]);
    }
    for (int64_t i = 0; i < updates; i++) {
        CRL_V rest = sum[pivots + i];
        sum[pivots + i] = CRL_SIMD(zero)();
        CRL_OVER_PIVOTS
        for (int j = 0; j < pivots; j++) {
            rest = CRL_SIMD(less)(rest, x[j], panel[i + j * ld]);
        }
        CRL_SIMD(put)(view->slots, view->paired_slots, slot[i] * width + column, rest);
    }
}

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE void
CRL_SIMD(tiny_backward)(const CRL_TYPED(sweep_view) * view, const crl_front *front, int64_t column,
                        int pivots) {
    const CRL_T *side = CRL_TYPED(swept_side)(view, front);
    const CRL_T *inverse = side + front->inverse;
    const CRL_T *panel = side + front->panel + pivots + front->gap;
    const int32_t *row = view->index + front->first_row;
    int64_t width = view->width;
    int64_t first = front->first_pivot * width + column;
    int64_t ld = front->height;
    CRL_V own[CRL_TINY_PIVOTS];
    CRL_OVER_PIVOTS
    for (int j = 0; j < pivots; j++) {
        own[j] = CRL_SIMD(get)(view->from, view->paired, first + j * width);
    }
    if (view->is_hermitian) {
        CRL_OVER_PIVOTS
        for (int j = 0; j < pivots; j++) {
            double sign = CRL_TYPED(re)(inverse[front->to_diagonal + j]) < 0 ? -1 : 1;
            own[j] = CRL_SIMD(scale_parts)(own[j], sign, -sign);
        }
    }
    /* The nearest ancestors' rows come last, since they have only just been solved. */
    for (int64_t i = front->updates - 1; i >= 0; i--) {
        CRL_V known = CRL_SIMD(get)(view->to, view->paired, row[i] * width + column);
        CRL_OVER_PIVOTS
        for (int j = 0; j < pivots; j++) {
            own[j] = CRL_SIMD(less)(own[j], known, panel[i + j * ld]);
        }
    }
#if !CRL_IS_COMPLEX
    CRL_OVER_PIVOTS
#endif
    for (int j = 0; j < pivots; j++) {
        CRL_V z = CRL_SIMD(combine)(inverse + j, pivots, own, pivots);
        CRL_SIMD(put)(view->to, view->paired, first + j * width, z);
    }
}

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE void
CRL_SIMD(tiny_step)(const CRL_TYPED(sweep_view) * view, const crl_front *front, int64_t column,
                    int is_backward, int pivots) {
    if (is_backward) {
        CRL_SIMD(tiny_backward)(view, front, column, pivots);
    } else {
        CRL_SIMD(tiny_forward)(view, front, column, pivots);
    }
}

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE void
CRL_SIMD(sweep_tiny)(const CRL_TYPED(sweep_view) * view, const crl_front *front, int64_t column,
                     int is_backward) {
    if (!is_backward && front->children > 0) {
        CRL_SIMD(sum_slots)(view, front, column);
    }
#if CRL_UNROLLS_SWEEP
    switch (front->pivots) {
    case 0:
        CRL_SIMD(tiny_step)(view, front, column, is_backward, 0);
        break;
    case 1:
        CRL_SIMD(tiny_step)(view, front, column, is_backward, 1);
        break;
    case 2:
        CRL_SIMD(tiny_step)(view, front, column, is_backward, 2);
        break;
    case 3:
        CRL_SIMD(tiny_step)(view, front, column, is_backward, 3);
        break;
    case 4:
        CRL_SIMD(tiny_step)(view, front, column, is_backward, 4);
        break;
    case 5:
        CRL_SIMD(tiny_step)(view, front, column, is_backward, 5);
        break;
    case 6:
        CRL_SIMD(tiny_step)(view, front, column, is_backward, 6);
        break;
    case 7:
        CRL_SIMD(tiny_step)(view, front, column, is_backward, 7);
        break;
    default:
        CRL_SIMD(tiny_step)(view, front, column, is_backward, CRL_TINY_PIVOTS);
    }
#else
    CRL_SIMD(tiny_step)(view, front, column, is_backward, front->pivots);
#endif
}

CRL_SIMD_TARGET static CRL_ALWAYS_INLINE int32_t CRL_SIMD(sweep_tiny_run)(
    const CRL_TYPED(sweep_view) * given, const crl_front *front, int32_t count, int is_backward) {
    CRL_TYPED(sweep_view) view = *given; /* a copy, which no store can change */
    view.width = CRL_SWEEPS_SEVERAL ? view.width : 1;
    for (int32_t left = count;; front += is_backward ? -1 : 1) {
        if (!crl_is_swept_as_tiny(front)) {
            return count - left;
        }
        CRL_TYPED(prefetch_side)(&view, front, left, is_backward);
        for (int64_t column = 0; column < view.width; column += CRL_LANES) {
            CRL_SIMD(sweep_tiny)(&view, front, column, is_backward);
        }
        if (--left == 0) {
            return count;
        }
    }
}

CRL_SIMD_TARGET static int32_t CRL_SIMD(sweep_tiny_fronts)(const CRL_TYPED(sweep_view) * view,
                                                           const crl_front *first, int32_t count) {
    return view->is_backward ? CRL_SIMD(sweep_tiny_run)(view, first, count, 1)
                             : CRL_SIMD(sweep_tiny_run)(view, first, count, 0);
}

#undef CRL_OVER_PIVOTS
#undef CRL_SWEEPS_SEVERAL
#undef CRL_SWEEPS_PAIR
#undef CRL_UNROLLS_SWEEP
