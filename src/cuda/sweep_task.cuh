// What both kernels for the sweeps above the groves know of their task.
#ifndef CRL_SWEEP_TASK_CUH
#define CRL_SWEEP_TASK_CUH

#include "await.cuh"

namespace {

constexpr int crl_sweep_warps = 4;
constexpr int crl_sweep_threads = crl_sweep_warps * crl_warp;
static_assert(crl_sweep_threads == CRL_TALL_ROWS, "a tall task has a thread a row");

// Only kernels before a sweep write this, so only the sweep's first kernel must wait to read it.
CRL_DEVICE bool crl_is_settled(const crl_resident &resident) {
    return __ldcg(&crl_own_values(&resident).report->outcome.is_settled);
}

// Thread blocks ask for the front of a task that is so much later, which then finds it in the
// cache.
constexpr int crl_tasks_ahead = 1024;

// Thread blocks start along the grid's first index, then the second, then the third. So a batch has
// its tasks along the third, and one task of all members runs before the next, which waits for it.
inline dim3 crl_grid_of_tasks(int32_t tasks, int32_t members) {
    const int32_t together = members == 1 ? tasks : CRL_CEIL_DIV(tasks, CRL_MOST_MEMBERS_AT_ONCE);
    return {unsigned(together), unsigned(members),
            unsigned(CRL_CEIL_DIV(tasks, CRL_MAX(together, 1)))};
}

// Without MAY_BE_BATCH it spends no registers on finding its member.
template <class T, int WIDTH, bool FORWARD, bool MAY_BE_BATCH>
struct crl_sweep_view {
    const crl_resident &resident;
    crl_vectors v;
    crl_sweep_task task;
    crl_front front;
    bool is_past_end; // the grid has more thread blocks than there are tasks
    bool is_settled;

    CRL_DEVICE crl_sweep_view(const crl_resident &resident, const crl_vectors &all)
        : resident(resident), v(MAY_BE_BATCH ? crl_own_vectors(&all) : all) {
        const crl_sweeps &sweeps = resident.structure.plan.sweeps;
        const crl_sweep_list &list = sweeps.list[crl_sweep_list_for(FORWARD, WIDTH)];
        const unsigned index = blockIdx.x + (MAY_BE_BATCH ? blockIdx.z * gridDim.x : 0);
        const unsigned last = MAY_BE_BATCH ? list.tasks - 1 : gridDim.x - 1;
        const int32_t ahead = list.task[min(index + crl_tasks_ahead, last)].front;
        task = list.task[MAY_BE_BATCH ? min(index, last) : index];
        is_past_end = MAY_BE_BATCH && index > last;
        is_settled = MAY_BE_BATCH ? crl_is_settled(resident) || is_past_end
                                  : __ldcg(&resident.values.report->outcome.is_settled);
        front = sweeps.front[task.front];
        crl_prefetch(sweeps.front + ahead, sizeof front, threadIdx.x, crl_sweep_threads);
    }

    CRL_DEVICE const T *store() const {
        return static_cast<const T *>(MAY_BE_BATCH ? crl_own_values(&resident).store
                                                   : resident.values.store);
    }

    // The row of y or z for one of the front's pivots.
    CRL_DEVICE T *solved_row(int32_t position) const {
        return static_cast<T *>(FORWARD ? v.y : v.z) +
               int64_t(front.first_pivot + position) * WIDTH;
    }

    CRL_DEVICE int side() const {
        return crl_swept_side(&resident.structure.plan, v.side, FORWARD);
    }

    // A row of r going forward, or of y going back, as the sweep takes it.
    template <int N>
    CRL_DEVICE crl_pack<T, N> taken(crl_pack<T, N> values, int row) const {
        if (!FORWARD && resident.structure.plan.symmetry == CARACAL_HERMITIAN) {
            const bool is_negative =
                crl_re(store()[crl_diagonal_offset(&front, position(row))]) < 0;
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
        return store() + crl_panel_offset(&front, side(), stored_row, col);
    }

    CRL_DEVICE int block_order() const {
        return min(task.rows, front.pivots - task.position);
    }

    // An entry of this sweep's inverse of the diagonal block, or the nearest that there is.
    CRL_DEVICE const T *inverse_at(int row, int col) const {
        const int order = block_order();
        row = min(row, order - 1);
        col = min(col, order - 1);
        return store() + crl_inverse_offset(&front, side(), task.position) +
               (FORWARD ? col + row * order : row + col * order);
    }

    // Row i of the task sums the slots from first_slots()[i] to below first_slots()[i + 1].
    CRL_DEVICE const int32_t *first_slots() const {
        return resident.structure.plan.sweeps.first_slot + front.first_pivot + front.first_row +
               task.position;
    }

    // One for each of the task's rows, but valid only for its update rows.
    CRL_DEVICE const int32_t *slots_of_rows() const {
        return resident.structure.plan.sweeps.slot_of_row + front.first_row + task.position -
               front.pivots;
    }

    CRL_DEVICE int32_t slot_of(int row) const {
        return __ldg(slots_of_rows() + min(row, task.rows - 1));
    }

    CRL_DEVICE const int32_t *update_rows() const {
        return resident.structure.tree.row + front.first_row;
    }

    CRL_DEVICE int32_t update_row(int32_t index) const {
        return __ldg(update_rows() + index);
    }
};

} // namespace

#endif
