// The panel tasks of a symmetric plan. As in panel.cuh, every thread block factors the diagonal
// block for itself, and solves its own rows against it.
//
// Panels are the critical path, so the two go together. The diagonal block's rows and the others
// lie in shared memory, a thread each, and advance by eight columns at a time. Each warp factors
// that corner for itself in registers, and the tensor cores subtract it from the later columns.
#ifndef CRL_SYMMETRIC_PANEL_CUH
#define CRL_SYMMETRIC_PANEL_CUH

#include "copy.cuh"
#include "mma.cuh"
#include "panel.cuh"
#include "symmetric_pivots.cuh"

namespace {

template <class T>
struct crl_symmetric_panel {
    static constexpr int STEP = 8;
    static constexpr int ROWS = CRL_SYMMETRIC_PANEL_ROWS(sizeof(T));
    static constexpr int THREADS = crl_warp + ROWS;
    static constexpr int LD = THREADS + 32 / sizeof(T); // spreads a fragment over all banks
    static constexpr int UPPER_LD = CRL_BLOCK + 32 / sizeof(T);

    struct memory {
        T column[CRL_BLOCK][LD]; // the first warp has the diagonal block's lower triangle
        T upper[STEP][UPPER_LD]; // a step's rows of D L'
        crl_symmetric_pivots<T, CRL_BLOCK> pivots;
    };

    const crl_resident &resident;
    const crl_panel_task &task;
    memory &shared;
    int row_index; // the rows of an identity matrix go first; negative in the diagonal block

    CRL_DEVICE T *store() const {
        return static_cast<T *>(crl_own_values(&resident).store);
    }

    CRL_DEVICE bool inverts() const {
        return row_index >= 0 && row_index < task.pivots;
    }

    CRL_DEVICE bool is_below() const {
        return row_index >= task.pivots && row_index < task.pivots + task.rows;
    }

    // Whether the thread's row is in the store.
    CRL_DEVICE bool has_row() const {
        return row_index < 0 ? crl_lane() < task.pivots : is_below();
    }

    CRL_DEVICE T *own_row() const {
        return store() + (row_index < 0 ? task.diagonal + crl_lane()
                          : inverts()   ? task.inverse + row_index
                                        : task.below + (row_index - task.pivots));
    }

    // Starts copying the thread's row of `count` columns, from that one on, and makes the rest
    // zero.
    CRL_DEVICE void fetch_columns(int first, int count) const {
        const T *from = own_row() + int64_t(first) * task.ld;
#pragma unroll
        for (int j = 0; j < CRL_BLOCK; j++, from += task.ld) {
            crl_copy_async<sizeof(T)>(&shared.column[j][threadIdx.x], j < count ? from : store(),
                                      j < count ? sizeof(T) : 0);
        }
        crl_end_copy_group();
    }

    // The earlier columns come to shared memory, and the panel's own to the tensor cores' sums.
    CRL_DEVICE void fetch_less_earlier(bool is_hermitian) const {
        const int top = crl_warp * crl_warp_index();
        const bool is_in_block = row_index < 0;
        const int first_row = is_in_block ? 0 : row_index - crl_lane() - task.pivots;
        const int end_row = is_in_block ? task.pivots : task.rows;
        const T *from = store() + (is_in_block ? task.diagonal : task.below) + first_row;
        fetch_columns(-CRL_BLOCK, has_row() ? CRL_BLOCK : 0);
        const T earlier_pivot = store()[task.inverse + task.side_step - CRL_BLOCK + crl_lane()];
        crl_product<T, 4, 4> product;
        product.for_each([&](int i, int j, T &sum) {
            const bool is_stored = first_row + i >= 0 && first_row + i < end_row &&
                                   j < task.pivots && (!is_in_block || j <= i);
            sum = is_stored ? from[i + int64_t(j) * task.ld] : T();
        });
        const unsigned signs =
            __ballot_sync(crl_all_lanes, crl_re(earlier_pivot) < 0) >> crl_member();
        crl_await_copies<0>();
#pragma unroll 2
        for (int k = 0; k < CRL_BLOCK; k += crl_mma_depth) {
            const T *fragment = &shared.column[k + crl_member()][crl_group()];
            T left[4];
            T right[4];
#pragma unroll
            for (int i = 0; i < 4; i++) {
                left[i] = fragment[top + 8 * i];
                right[i] = is_hermitian ? crl_signed_conjugate(fragment[8 * i], !(signs >> k & 1))
                                        : -fragment[8 * i];
            }
            product.add(left, right);
        }
        __syncthreads();
        product.for_each([&](int i, int j, T sum) { shared.column[j][top + i] = sum; });
        __syncwarp();
    }

    // A block with fewer pivots is filled up with those of an identity matrix.
    CRL_DEVICE void fetch(bool is_hermitian, T shift) const {
        if (task.earlier > 0) {
            fetch_less_earlier(is_hermitian);
        } else {
            fetch_columns(0, !has_row() ? 0 : row_index < 0 ? crl_lane() + 1 : task.pivots);
            crl_await_copies<0>();
        }
        if (row_index < 0) {
            T &diagonal = shared.column[crl_lane()][crl_lane()];
            diagonal = has_row() ? diagonal + shift : crl_make<T>(1, 0);
        } else if (inverts()) {
            shared.column[row_index][threadIdx.x] = crl_make<T>(1, 0);
        }
    }

    // Eliminates the columns from `first` on that make one step. The first warp gets a pivot a
    // lane, keeps its diagonal entries up to date, and notes an entry that is too large for its
    // pivot.
    CRL_DEVICE void eliminate(int first, const crl_pivot_rule<T> &rule, T &own_pivot,
                              bool &outgrows) const {
        const int lane = crl_lane();
        const bool is_later = row_index < 0 && lane >= first + STEP;
        T corner[STEP];
        T row[STEP];
#pragma unroll
        for (int j = 0; j < STEP; j++) {
            corner[j] = shared.column[first + j][first + lane % STEP];
            row[j] = shared.column[first + j][threadIdx.x];
        }
        T diagonal = shared.column[lane][lane];
#pragma unroll
        for (int j = 0; j < STEP; j++) {
            const T pivot = rule.pivot_of(crl_shuffle(corner[j], j));
            const T reciprocal = crl_reciprocal(rule.used(pivot));
            const T of_corner = corner[j] * reciprocal;
            const T multiplier = row[j] * reciprocal;
#pragma unroll
            for (int c = j + 1; c < STEP; c++) {
                const T upper = crl_mirror(crl_shuffle(corner[j], c), rule.is_hermitian);
                corner[c] = crl_fma(-of_corner, upper, corner[c]);
                row[c] = crl_fma(-multiplier, upper, row[c]);
            }
            const T upper = crl_mirror(row[j], rule.is_hermitian);
            own_pivot = lane == first + j ? pivot : own_pivot;
            outgrows |= (lane > first + j) & rule.outgrows(row[j], pivot, diagonal);
            diagonal = crl_fma(-multiplier, upper, diagonal);
            if (is_later) {
                shared.upper[j][lane] = upper;
            }
            if (is_later || row_index >= 0) {
                shared.column[first + j][threadIdx.x] = multiplier;
            }
        }
    }

    // Each warp subtracts that step from its own rows of the later columns.
    CRL_DEVICE void update(int first) const {
        const int top = crl_warp * crl_warp_index();
        T left[STEP / crl_mma_depth][4];
#pragma unroll
        for (int i = 0; i < STEP; i++) {
            left[i / 4][i % 4] = shared.column[first + i / 4 * crl_mma_depth + crl_member()]
                                              [top + i % 4 * 8 + crl_group()];
        }
#pragma unroll
        for (int later = STEP; later < CRL_BLOCK; later += STEP) {
            const int col = first + later;
            if (col >= task.pivots) {
                break;
            }
            crl_product<T, 4, 1> product;
#pragma unroll
            for (int k = 0; k < STEP / crl_mma_depth; k++) {
                const T right[] = {
                    shared.upper[k * crl_mma_depth + crl_member()][col + crl_group()]};
                product.add(left[k], right);
            }
            product.for_each([&](int i, int j, T sum) {
                T &entry = shared.column[col + j][top + i];
                entry = entry - sum;
            });
        }
    }

    // Returns whether a pivot was too small for its column. It leaves the rows of L.
    CRL_DEVICE bool factor(const crl_pivot_rule<T> &rule, T &own_pivot) const {
        bool outgrows = false;
#pragma unroll 1
        for (int first = 0;; first += STEP) {
            __syncthreads();
            eliminate(first, rule, own_pivot, outgrows);
            if (first + STEP >= task.pivots) {
                return __syncthreads_or(outgrows && row_index < 0);
            }
            __syncthreads();
            update(first);
        }
    }

    // The first warp chooses a congruence, in the room of the other warps' rows. An odd leading
    // dimension makes the block's rows as quick to reach there as its columns.
    CRL_DEVICE void exchange_block(bool is_hermitian) const {
        const crl_report *report = crl_own_values(&resident).report;
        const int lane = crl_lane();
        T *exchanged = &shared.column[0][crl_warp];
        crl_pivot_symmetric_block<T>({shared.column[0], LD, 0, is_hermitian, 0}, task.pivots,
                                     report->tiny_pivot, exchanged, LD + 1,
                                     &shared.pivots.congruence);
#pragma unroll 8
        for (int j = 0; j < CRL_BLOCK; j++) {
            shared.column[j][lane] = j <= lane && lane < task.pivots
                                         ? exchanged[lane + j * (LD + 1)]
                                         : crl_make<T>(int(j == lane), 0);
        }
    }

    // Applies a congruence to what has been fetched. Meanwhile the rows below wait in the store.
    CRL_DEVICE void exchange(bool is_hermitian) const {
        T *from = own_row();
#pragma unroll 8
        for (int j = 0; is_below() && j < task.pivots; j++) {
            from[int64_t(j) * task.ld] = shared.column[j][threadIdx.x];
        }
        __syncthreads();
        if (row_index < 0) {
            exchange_block(is_hermitian);
        }
        __syncthreads();
        auto entry = [&](int c) {
            return is_below() ? from[int64_t(c) * task.ld] : crl_make<T>(int(c == row_index), 0);
        };
#pragma unroll 8
        for (int j = 0; row_index >= 0 && j < CRL_BLOCK; j++) {
            shared.column[j][threadIdx.x] =
                j < task.pivots ? shared.pivots.exchanged(j, is_hermitian, entry) : T();
        }
    }

    CRL_DEVICE void write(bool is_hermitian) const {
        const bool rounds = resident.structure.uses_tf32 && !inverts();
        const int64_t stride = inverts() ? task.pivots : task.ld;
        T *to = own_row();
        crl_multipliers<T> multipliers;
#pragma unroll 8
        for (int j = 0; j < task.pivots; j++) {
            const T value =
                shared.pivots.stored(j, shared.column[j][threadIdx.x], is_hermitian, inverts());
            to[j * stride] = crl_stored_factor(value, rounds);
            multipliers.measure(value);
        }
        if (!inverts()) {
            multipliers.report_to(crl_own_values(&resident).report, true);
        }
    }

    CRL_DEVICE void run(bool records) const {
        crl_await_earlier_kernels();
        const crl_pivot_rule<T> rule(resident, crl_own_values(&resident).report);
        const T shift = crl_make<T>(crl_own_values(&resident).report->shift, 0.0);
        T own_pivot = T();
        bool is_exchanged = false;
        for (;; is_exchanged = true) {
            fetch(rule.is_hermitian, shift);
            if (is_exchanged) {
                exchange(rule.is_hermitian);
            }
            if (!factor(rule, own_pivot) || is_exchanged) {
                break;
            }
        }
        if (row_index < 0) {
            shared.pivots.take(own_pivot, task.pivots, is_exchanged, rule, resident,
                               task.first_pivot,
                               records ? store() + task.inverse + task.side_step : nullptr);
        }
        __syncthreads();
        if (inverts() || is_below()) {
            write(rule.is_hermitian);
        }
    }
};

template <class T>
__global__ void __launch_bounds__(crl_symmetric_panel<T>::THREADS, sizeof(T) > 8 ? 3 : 4)
    crl_symmetric_panel_kernel(const __grid_constant__ crl_resident resident, int32_t first_block) {
    using panel = crl_symmetric_panel<T>;
    const crl_plan &plan = resident.structure.plan;
    const crl_panel_task task = plan.panel_task[plan.task_of_block[first_block + blockIdx.x]];
    const int index = blockIdx.x - task.first_block;
    const int row_index =
        crl_warp_index() == 0 ? -1 : index * panel::ROWS + int(threadIdx.x) - crl_warp;
    panel{resident, task, *crl_dynamic_shared<typename panel::memory>(), row_index}.run(index == 0);
}

} // namespace

#endif
