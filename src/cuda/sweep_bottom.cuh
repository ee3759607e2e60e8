// The sweeps over the bottom fronts, for one right-hand side: a warp a front.
// A front writes its own pivots' values and its own slots.
#ifndef CRL_SWEEP_BOTTOM_CUH
#define CRL_SWEEP_BOTTOM_CUH

#include "await.cuh"
#include "mma.cuh"

namespace {

constexpr int crl_bottom_warps = 4;

template <class T>
struct crl_bottom_sweep {
    static constexpr int ROWS_A_LANE = CRL_LARGEST_SMALL / crl_warp;

    const crl_resident &resident;
    const crl_vectors &v;
    const crl_front &front;
    const T *inverse; // this sweep's side of the front: the inverse, then the update rows
    T *shared;        // a value for each row of the front

    CRL_DEVICE const T *panel() const {
        return inverse + front.pivots * front.pivots;
    }

    // Sums each row's slots into shared memory, on top of the right-hand side.
    CRL_DEVICE void gather_slots() const {
        const int order = front.pivots + front.updates;
        const int32_t *first_slot =
            resident.plan.sweeps.first_slot + front.first_pivot + front.first_row;
        const T *slots = static_cast<const T *>(v.slots);
        for (int first = 0; first < order; first += crl_warp) {
            const int row = first + crl_lane();
            const bool has_slots = row < order && front.children > 0;
            int32_t slot = has_slots ? first_slot[row] : 0;
            const int32_t end = has_slots ? first_slot[row + 1] : 0;
            T sum = row < front.pivots ? static_cast<const T *>(v.r)[front.first_pivot + row] : T();
            for (; __any_sync(crl_all_lanes, slot < end); slot += 4) {
                T part[4];
                crl_await(part, true,
                          [&](int i) { return slot + i < end ? slots + slot + i : nullptr; });
                sum = sum + (part[0] + part[1]) + (part[2] + part[3]);
            }
            shared[row] = sum;
        }
        __syncwarp();
    }

    // The sum of matrix[j * stride] shared[j] over the pivots.
    CRL_DEVICE T times_pivot_values(const T *matrix, int stride) const {
        T sum = T();
#pragma unroll 8
        for (int j = 0; j < front.pivots; j++) {
            sum = crl_fma(matrix[j * stride], shared[j], sum);
        }
        return sum;
    }

    CRL_DEVICE void forward() const {
        const int lane = crl_lane();
        const int32_t *slot_of_row = resident.plan.sweeps.slot_of_row + front.first_row;
        crl_prefetch(slot_of_row, front.updates * sizeof(int32_t), lane, crl_warp);
        gather_slots();
        const T y =
            lane < front.pivots ? times_pivot_values(inverse + lane * front.pivots, 1) : T();
        __syncwarp();
        if (lane < front.pivots) {
            shared[lane] = y;
            static_cast<T *>(v.y)[front.first_pivot + lane] = y;
        }
        __syncwarp();
        for (int i = lane; i < front.updates; i += crl_warp) {
            const int32_t slot = slot_of_row[i];
            crl_publish(static_cast<T *>(v.slots) + slot,
                        shared[front.pivots + i] - times_pivot_values(panel() + i, front.updates));
        }
    }

    CRL_DEVICE void backward() const {
        const int lane = crl_lane();
        T *z = static_cast<T *>(v.z);
        if (front.pivots == 0) {
            return;
        }
        int32_t row[ROWS_A_LANE];
#pragma unroll
        for (int i = 0; i < ROWS_A_LANE; i++) {
            const int index = i * crl_warp + lane;
            row[i] = index < front.updates ? resident.tree.row[front.first_row + index] : -1;
        }
        if (lane < front.pivots) {
            shared[lane] = static_cast<const T *>(v.y)[front.first_pivot + lane];
        }
        T known[ROWS_A_LANE];
        crl_await(known, true, [&](int i) { return row[i] >= 0 ? z + row[i] : nullptr; });
#pragma unroll
        for (int i = 0; i < ROWS_A_LANE; i++) {
            if (row[i] >= 0) {
                shared[front.pivots + i * crl_warp + lane] = known[i];
            }
        }
        __syncwarp();
        // Four lanes share a column, so that their loads fall in one sector.
        for (int first = 0; first < front.pivots; first += 8) {
            const int j = first + crl_group();
            T sum = T();
#pragma unroll 4
            for (int i = crl_member(); i < front.updates && j < front.pivots; i += 4) {
                sum = crl_fma(panel()[i + j * front.updates], shared[front.pivots + i], sum);
            }
            sum = crl_sum_lanes(sum, 1, 4);
            if (j < front.pivots && crl_member() == 0) {
                shared[j] = shared[j] - sum;
            }
        }
        __syncwarp();
        if (lane < front.pivots) {
            crl_publish(z + front.first_pivot + lane,
                        times_pivot_values(inverse + lane, front.pivots));
        }
    }
};

template <class T, bool FORWARD>
__global__ void __launch_bounds__(crl_bottom_warps *crl_warp)
    crl_bottom_sweep_kernel(const __grid_constant__ crl_resident resident,
                            const __grid_constant__ crl_vectors v) {
    __shared__ T shared[crl_bottom_warps][CRL_LARGEST_SMALL];
    const crl_sweeps &sweeps = resident.plan.sweeps;
    const int32_t ticket = crl_take_ticket(resident.report, FORWARD ? 0 : 3);
    const int32_t index = ticket * crl_bottom_warps + crl_warp_index();
    if (ticket < 0 || index >= sweeps.bottom_fronts) {
        return;
    }
    const crl_front front =
        resident.plan.front[sweeps.bottom[FORWARD ? index : sweeps.bottom_fronts - 1 - index]];
    const T *factors = static_cast<const T *>(resident.store) +
                       crl_inverse_offset(&front, FORWARD ? v.side : !v.side, 0);
    crl_prefetch(factors, int(front.side_step * sizeof(T)), crl_lane(), crl_warp);
    const crl_bottom_sweep<T> sweep = {resident, v, front, factors, shared[crl_warp_index()]};
    if (FORWARD) {
        sweep.forward();
    } else {
        sweep.backward();
    }
}

} // namespace

#endif
