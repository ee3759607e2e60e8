/* What the fronts of one sweep share, on one value type. */

typedef struct {
    const CRL_T *side; /* the store, as seen from side L of a front */
    int64_t side_mask; /* all ones if the sweep reads side U instead */
    const CRL_T *from; /* r going forward, and y going backward */
    CRL_T *to;         /* y, or z */
    CRL_T *slots;
    CRL_T *paired; /* these two are crl_pairing's, which is swept in place */
    CRL_T *paired_slots;
    const int32_t *index; /* beside the tree's rows: their slots forward, and themselves backward */
    const int32_t *first_slot;
    const uint8_t *position_of_slot;
    void *sums; /* see crl_tiny_sums */
    int64_t width;
    int32_t least_prefetched; /* so many fronts must be left for a later one to be prefetched */
    int is_backward;
    int is_hermitian;
} CRL_TYPED(sweep_view);

/* Goes through up to `count` fronts from `first` on, until one is not tiny. Returns how many it has
 * done. */
typedef int32_t CRL_TYPED(tiny_sweeper)(const CRL_TYPED(sweep_view) * view, const crl_front *first,
                                        int32_t count);

static inline CRL_TYPED(sweep_view)
    CRL_TYPED(view_of_sweep)(const crl_cpu *cpu, const crl_vectors *v, int is_backward,
                             int worker) {
    const crl_structure *structure = &cpu->resident->structure;
    const crl_plan *plan = &structure->plan;
    int is_cached = plan->factor_values * (int64_t)sizeof(CRL_T) <= CRL_CPU_CACHE_BYTES;
    CRL_TYPED(sweep_view) view;
    view.side = (const CRL_T *)cpu->resident->values.store;
    view.side_mask = crl_swept_side(plan, v->side, !is_backward) == CRL_L ? 0 : -1;
    view.from = (const CRL_T *)(is_backward ? v->y : v->r);
    view.to = (CRL_T *)(is_backward ? v->z : v->y);
    view.slots = (CRL_T *)v->slots;
    view.paired = (CRL_T *)cpu->pairing.v.z;
    view.paired_slots = (CRL_T *)cpu->pairing.v.slots;
    view.index = is_backward ? structure->tree.row : plan->sweeps.slot_of_row;
    view.first_slot = plan->sweeps.first_slot;
    view.position_of_slot = cpu->position_of_slot;
    view.sums = crl_tiny_sums(cpu, worker);
    view.width = v->width;
    view.least_prefetched = is_cached ? INT32_MAX : 2 * CRL_CPU_AHEAD + 1;
    view.is_backward = is_backward;
    view.is_hermitian = plan->symmetry == CARACAL_HERMITIAN;
    return view;
}

/* What a front's offsets count from. */
static CRL_ALWAYS_INLINE const CRL_T *CRL_TYPED(swept_side)(const CRL_TYPED(sweep_view) * view,
                                                            const crl_front *front) {
    return view->side + (front->side_step & view->side_mask);
}

/* A sweep skips the other side of each front, which defeats the processor's own prefetching. */
static CRL_ALWAYS_INLINE void CRL_TYPED(prefetch_side)(const CRL_TYPED(sweep_view) * view,
                                                       const crl_front *at_hand, int32_t left,
                                                       int is_backward) {
    if (left < view->least_prefetched) {
        return;
    }
    const crl_front *front = at_hand + (is_backward ? -2 : 2) * CRL_CPU_AHEAD;
    const CRL_T *side = CRL_TYPED(swept_side)(view, front) + front->inverse;
    uint64_t size = (uint64_t)front->side_step;
    CRL_PREFETCH(side);
    CRL_PREFETCH(side + size / 4);
    CRL_PREFETCH(side + size / 2);
    CRL_PREFETCH(side + size - size / 4);
    CRL_PREFETCH(side + size);
}
