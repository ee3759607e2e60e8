// What both kernels for the sweeps above the subtrees know of their task.
#ifndef CRL_SWEEP_TASK_CUH
#define CRL_SWEEP_TASK_CUH

#include "await.cuh"

namespace {

constexpr int crl_sweep_warps = 4;
constexpr int crl_sweep_threads = crl_sweep_warps * crl_warp;
static_assert(crl_sweep_threads == CRL_TALL_ROWS, "a tall task has a thread a row");

template <class T, bool FORWARD>
struct crl_sweep_view {
    const crl_resident &resident;
    const crl_vectors &v;
    crl_sweep_task task;
    crl_front front;

    CRL_DEVICE crl_sweep_view(const crl_resident &resident, const crl_vectors &v, int32_t ticket)
        : resident(resident), v(v),
          task(resident.structure.plan.sweeps.list[crl_sweep_list_for(FORWARD, v.width)]
                   .task[ticket]),
          front(resident.structure.plan.sweeps.front[task.front]) {
    }

    CRL_DEVICE int side() const {
        return crl_swept_side(&resident.structure.plan, v.side, FORWARD);
    }

    // A row of r going forward, or of y going back, as the sweep takes it.
    template <int N>
    CRL_DEVICE crl_pack<T, N> taken(crl_pack<T, N> values, int row) const {
        if (!FORWARD && resident.structure.plan.symmetry == CARACAL_HERMITIAN) {
            const T *store = static_cast<const T *>(resident.values.store);
            const bool is_negative = crl_re(store[crl_diagonal_offset(&front, position(row))]) < 0;
#pragma unroll
            for (int i = 0; i < N; i++) {
                values.value[i] = crl_signed_conjugate(values.value[i], is_negative);
            }
        }
        return values;
    }

    // Whether the task solves for pivots. Otherwise it passes update rows on to the parent.
    CRL_DEVICE bool solves() const {
        return !FORWARD || task.position < front.pivots;
    }

    // Threads past the task's last row repeat it, and their sums are dropped.
    CRL_DEVICE int32_t position(int row) const {
        return task.position + min(row, task.rows - 1);
    }

    CRL_DEVICE const T *factors(int32_t stored_row, int32_t col) const {
        return static_cast<const T *>(resident.values.store) +
               crl_panel_offset(&front, side(), stored_row, col);
    }

    // An entry of this sweep's inverse of the diagonal block, or the nearest that there is.
    CRL_DEVICE const T *inverse_at(int row, int col) const {
        row = min(row, task.rows - 1);
        col = min(col, task.rows - 1);
        return static_cast<const T *>(resident.values.store) +
               crl_inverse_offset(&front, side(), task.position) +
               (FORWARD ? col + row * task.rows : row + col * task.rows);
    }

    // Row i of the task sums the slots from first_slots()[i] to below first_slots()[i + 1].
    CRL_DEVICE const int32_t *first_slots() const {
        return resident.structure.plan.sweeps.first_slot + front.first_pivot + front.first_row +
               task.position;
    }

    CRL_DEVICE int32_t slot_of(int row) const {
        return __ldg(resident.structure.plan.sweeps.slot_of_row + front.first_row + position(row) -
                     front.pivots);
    }

    CRL_DEVICE int32_t update_row(int32_t index) const {
        return __ldg(resident.structure.tree.row + front.first_row + index);
    }
};

} // namespace

#endif
