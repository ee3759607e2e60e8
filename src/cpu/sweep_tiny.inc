/* The sweeps of one right-hand side through tiny fronts, on one value type. Loops and calls would
 * take longer than the arithmetic, so each number of pivots has its own code, with them in
 * registers. `pivots` is always a constant. */

/* What the fronts of one sweep share. */
typedef struct {
    const CRL_T *store;
    const CRL_T *from; /* r going forward, and y going backward */
    CRL_T *to;         /* y, or z */
    CRL_T *slots;
    const int32_t *index; /* beside the tree's rows: their slots forward, and themselves backward */
    const int32_t *first_slot;
    const uint8_t *position_of_slot;
    int side;
    int is_hermitian;
} CRL_TYPED(tiny_sweep);

/* A sweep skips the other side of each front, which defeats the processor's own prefetching. */
static CRL_ALWAYS_INLINE void CRL_TYPED(prefetch_side)(const CRL_TYPED(tiny_sweep) * sweep,
                                                       const crl_front *front) {
    const CRL_T *side =
        sweep->store + front->inverse + (sweep->side == CRL_L ? 0 : front->side_step);
    int64_t last = CRL_MAX(front->side_step, 1) - 1;
    CRL_PREFETCH(side);
    CRL_PREFETCH(side + last / 4);
    CRL_PREFETCH(side + last / 2);
    CRL_PREFETCH(side + last - last / 4);
    CRL_PREFETCH(side + last);
}

/* `sum` has a zero for each row, before and after. */
static CRL_ALWAYS_INLINE void CRL_TYPED(tiny_forward)(const CRL_TYPED(tiny_sweep) * sweep,
                                                      const crl_front *front, CRL_T *sum,
                                                      int pivots) {
    const CRL_T zero = CRL_TYPED(make)(0, 0);
    const CRL_T *side = sweep->store + (sweep->side == CRL_L ? 0 : front->side_step);
    const CRL_T *inverse = side + front->inverse;
    const CRL_T *panel = side + front->panel + pivots + front->gap;
    const int32_t *slot = sweep->index + front->first_row;
    int64_t first_pivot = front->first_pivot;
    int64_t updates = front->updates;
    int64_t ld = front->height;
    CRL_T own[CRL_TINY_PIVOTS];
    CRL_T x[CRL_TINY_PIVOTS];
    CRL_UNROLL
    for (int j = 0; j < pivots; j++) {
        own[j] = CRL_TYPED(add)(sweep->from[first_pivot + j], sum[j]);
        sum[j] = zero;
    }
#if !CRL_IS_COMPLEX
    CRL_UNROLL
#endif
    for (int i = 0; i < pivots; i++) {
        x[i] = CRL_TYPED(mul)(inverse[i * pivots], own[0]);
        CRL_UNROLL
        for (int j = 1; j < pivots; j++) {
            x[i] = CRL_TYPED(add)(x[i], CRL_TYPED(mul)(inverse[i * pivots + j], own[j]));
        }
        sweep->to[first_pivot + i] = x[i];
    }
    for (int64_t i = 0; i < updates; i++) {
        CRL_T rest = sum[pivots + i];
        sum[pivots + i] = zero;
        CRL_UNROLL
        for (int j = 0; j < pivots; j++) {
            rest = CRL_TYPED(less)(rest, panel[i + j * ld], x[j]);
        }
        sweep->slots[slot[i]] = rest;
    }
}

static CRL_ALWAYS_INLINE void CRL_TYPED(tiny_backward)(const CRL_TYPED(tiny_sweep) * sweep,
                                                       const crl_front *front, int pivots) {
    const CRL_T *side = sweep->store + (sweep->side == CRL_L ? 0 : front->side_step);
    const CRL_T *inverse = side + front->inverse;
    const CRL_T *panel = side + front->panel + pivots + front->gap;
    const int32_t *row = sweep->index + front->first_row;
    int64_t first_pivot = front->first_pivot;
    int64_t ld = front->height;
    CRL_T own[CRL_TINY_PIVOTS];
    CRL_UNROLL
    for (int j = 0; j < pivots; j++) {
        own[j] = sweep->from[first_pivot + j];
    }
    if (sweep->is_hermitian) {
        CRL_UNROLL
        for (int j = 0; j < pivots; j++) {
            CRL_TYPED(sign_values)(own + j, own + j, inverse[front->to_diagonal + j], 1);
        }
    }
    /* The nearest ancestors' rows come last, since they have only just been solved. */
    for (int64_t i = front->updates - 1; i >= 0; i--) {
        CRL_T known = sweep->to[row[i]];
        CRL_UNROLL
        for (int j = 0; j < pivots; j++) {
            own[j] = CRL_TYPED(less)(own[j], panel[i + j * ld], known);
        }
    }
#if !CRL_IS_COMPLEX
    CRL_UNROLL
#endif
    for (int j = 0; j < pivots; j++) {
        CRL_T z = CRL_TYPED(mul)(inverse[j], own[0]);
        CRL_UNROLL
        for (int i = 1; i < pivots; i++) {
            z = CRL_TYPED(add)(z, CRL_TYPED(mul)(inverse[i * pivots + j], own[i]));
        }
        sweep->to[first_pivot + j] = z;
    }
}

static CRL_ALWAYS_INLINE void CRL_TYPED(tiny_step)(const CRL_TYPED(tiny_sweep) * sweep,
                                                   const crl_front *front, int is_backward,
                                                   CRL_T *sum, int pivots) {
    if (is_backward) {
        CRL_TYPED(tiny_backward)(sweep, front, pivots);
    } else {
        CRL_TYPED(tiny_forward)(sweep, front, sum, pivots);
    }
}

static CRL_ALWAYS_INLINE void CRL_TYPED(sweep_tiny)(const CRL_TYPED(tiny_sweep) * sweep,
                                                    const crl_front *front, int is_backward,
                                                    CRL_T *sum) {
    if (!is_backward && front->children > 0) {
        const int32_t *first_slot = sweep->first_slot + front->first_pivot + front->first_row;
        int64_t end = first_slot[front->pivots + front->updates];
        for (int64_t slot = first_slot[0]; slot < end; slot++) {
            CRL_T *to = sum + sweep->position_of_slot[slot];
            *to = CRL_TYPED(add)(*to, sweep->slots[slot]);
        }
    }
    switch (front->pivots) {
    case 0:
        CRL_TYPED(tiny_step)(sweep, front, is_backward, sum, 0);
        break;
    case 1:
        CRL_TYPED(tiny_step)(sweep, front, is_backward, sum, 1);
        break;
    case 2:
        CRL_TYPED(tiny_step)(sweep, front, is_backward, sum, 2);
        break;
    case 3:
        CRL_TYPED(tiny_step)(sweep, front, is_backward, sum, 3);
        break;
    case 4:
        CRL_TYPED(tiny_step)(sweep, front, is_backward, sum, 4);
        break;
    case 5:
        CRL_TYPED(tiny_step)(sweep, front, is_backward, sum, 5);
        break;
    case 6:
        CRL_TYPED(tiny_step)(sweep, front, is_backward, sum, 6);
        break;
    case 7:
        CRL_TYPED(tiny_step)(sweep, front, is_backward, sum, 7);
        break;
    default:
        CRL_TYPED(tiny_step)(sweep, front, is_backward, sum, CRL_TINY_PIVOTS);
    }
}
