// The sweeps above the groves for a batch with one right-hand side. A small front is too little
// work for a thread block, so each warp of a block takes it for a different member. The blocks of
// all but the first of those members end at once.
#ifndef CRL_SWEEP_MEMBERS_CUH
#define CRL_SWEEP_MEMBERS_CUH

#include "grove.cuh"
#include "sweep_narrow.cuh"

namespace {

template <class T, bool FORWARD>
struct crl_members_sweep : crl_narrow_sweep<T, 1, FORWARD, true> {
    using narrow = crl_narrow_sweep<T, 1, FORWARD, true>;
    using narrow::front;
    using narrow::narrow;
    using narrow::resident;
    using narrow::v;
    using single = typename narrow::single;
    static_assert(sizeof(crl_narrow_memory<T, 1>) >=
                      sizeof(T) * crl_sweep_warps * CRL_LARGEST_SMALL,
                  "each warp has room for a front's rows");

    // Only a small front stores its update rows alone. It is a single task.
    CRL_DEVICE bool is_small() const {
        return front.pivots > 0 && front.height == front.updates;
    }

    // What a row of the front starts from. Going forward that is r plus its slots. Going back it is
    // y in a pivot's row, and z in an update row. The whole warp must call it.
    CRL_DEVICE T incoming(int row) const {
        const bool is_pivot = row < front.pivots;
        const T *given = static_cast<const T *>(FORWARD ? v.r : v.y) + front.first_pivot;
        const single own = {{is_pivot ? given[row] : T()}};
        if constexpr (FORWARD) {
            return (own + this->template sum_slots<single>(row, 0)).value[0];
        } else {
            const bool is_update = !is_pivot && row < front.pivots + front.updates;
            const single *const from[] = {is_update ? static_cast<const single *>(v.z) +
                                                          this->update_row(row - front.pivots)
                                                    : nullptr};
            single above[1];
            crl_await<true>(above, from, false);
            return is_pivot ? own.value[0] : above[0].value[0];
        }
    }

    CRL_DEVICE void sweep_for_warps_member() {
        const int warp = crl_warp_index();
        const crl_values own =
            crl_values_further_on(crl_own_values(&resident), warp * resident.seat_bytes);
        if (int(CRL_OWN_MEMBER) + warp >= resident.members ||
            __ldcg(&own.report->outcome.is_settled)) {
            crl_await_earlier_kernels();
            return;
        }
        v = crl_vectors_further_on(v, warp * v.member_bytes);
        const T *inverse =
            static_cast<const T *>(own.store) + crl_inverse_offset(&front, this->side(), 0);
        const int order = front.pivots + front.updates;
        T *rows = crl_dynamic_shared<T>() + warp * CRL_LARGEST_SMALL;
        crl_prefetch(inverse, int(front.side_step * sizeof(T)), crl_lane(), crl_warp);
        crl_await_earlier_kernels();
        for (int first = 0; first < order; first += crl_warp) {
            rows[first + crl_lane()] = incoming(first + crl_lane());
        }
        __syncwarp();
        crl_sweep_small_front<T, 1, FORWARD>(
            inverse, front.pivots, front.updates,
            resident.structure.plan.symmetry == CARACAL_HERMITIAN, [&](int j) { return rows + j; },
            [&](int i) { return rows + front.pivots + i; });
        for (int row = crl_lane(); row < (FORWARD ? order : front.pivots); row += crl_warp) {
            T *to = row < front.pivots ? this->solved_row(row)
                                       : static_cast<T *>(v.slots) + this->slot_of(row);
            crl_publish(reinterpret_cast<single *>(to), single{{rows[row]}});
        }
    }
};

template <class T, bool FORWARD>
__global__ void __launch_bounds__(crl_sweep_threads, crl_narrow_sweep_blocks<T>)
    crl_members_sweep_kernel(const __grid_constant__ crl_resident resident,
                             const __grid_constant__ crl_vectors v) {
    crl_members_sweep<T, FORWARD> sweep(resident, v);
    if (!sweep.is_small() || sweep.is_past_end) {
        sweep.run();
    } else if (CRL_OWN_MEMBER % crl_sweep_warps == 0) {
        sweep.sweep_for_warps_member();
    }
}

} // namespace

#endif
