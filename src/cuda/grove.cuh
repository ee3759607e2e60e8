// The sweeps over the groves at the bottom. A thread block fetches a whole grove into shared memory
// at once, and then goes through it front by front. Its warps take eight right-hand sides each, or
// if there are only a few, the subtrees in turn. It alone writes its pivots' values and its roots'
// slots.
#ifndef CRL_GROVE_CUH
#define CRL_GROVE_CUH

#include "copy.cuh"
#include "mma.cuh"
#include "sweep_task.cuh"

namespace {

// A small dense matrix.
template <class T>
struct crl_strided {
    const T *at;
    int rows;
    int cols;
    int row_stride;
    int col_stride;
};

// 8 M rows of a matrix, from `top` on, times the rows that vector(j) points at.
template <class T, int COLUMNS, int M, class Vector, class Emit>
CRL_DEVICE void crl_multiply_rows(const crl_strided<T> &matrix, int top, Vector vector, Emit emit) {
    crl_product<T, M, 1> product;
    const T *row[M];
#pragma unroll
    for (int i = 0; i < M; i++) { // rows past the end repeat the last, and are not emitted
        row[i] = matrix.at + min(top + 8 * i + crl_group(), matrix.rows - 1) * matrix.row_stride;
    }
#pragma unroll 2
    for (int first = 0; first < matrix.cols; first += crl_mma_depth) {
        const int j = min(first + crl_member(), matrix.cols - 1);
        const T value = vector(j)[crl_group() % COLUMNS];
        const T right[] = {first + crl_member() < matrix.cols ? value : T()};
        T left[M];
#pragma unroll
        for (int i = 0; i < M; i++) {
            left[i] = row[i][j * matrix.col_stride];
        }
        if constexpr (COLUMNS == 1) { // the four members of a group each sum a part
#pragma unroll
            for (int i = 0; i < M; i++) {
                product.sum[i][0][0] = crl_fma(left[i], right[0], product.sum[i][0][0]);
            }
        } else {
            product.add(left, right);
        }
    }
    __syncwarp(); // the results may replace the vector
    using result = crl_pack<T, COLUMNS == 1 ? 1 : 2>;
    if constexpr (COLUMNS == 1) { // member i takes the group's row i
        result own = {};
#pragma unroll
        for (int i = 0; i < M; i++) {
            const T sum = crl_sum_lanes(product.sum[i][0][0], 1, 4);
            own.value[0] = i == crl_member() ? sum : own.value[0];
        }
        if (crl_member() < M && top + 8 * crl_member() + crl_group() < matrix.rows) {
            emit(top + 8 * crl_member() + crl_group(), 0, own);
        }
    } else {
#pragma unroll
        for (int i = 0; i < M; i++) {
            if (top + 8 * i + crl_group() < matrix.rows && 2 * crl_member() < COLUMNS) {
                emit(top + 8 * i + crl_group(), 2 * crl_member(),
                     result{{product.sum[i][0][0], product.sum[i][0][1]}});
            }
        }
    }
}

// For one right-hand side, rows up to this length take far fewer instructions with a lane each.
constexpr int crl_short_row = 12;

template <class T, class Vector, class Emit>
CRL_DEVICE void crl_multiply_short_rows(const crl_strided<T> &matrix, int top, Vector vector,
                                        Emit emit) {
    const int i = top + crl_lane();
    const T *row = matrix.at + min(i, matrix.rows - 1) * matrix.row_stride;
    T sum = T();
#pragma unroll 2
    for (int j = 0; j < matrix.cols; j++) {
        sum = crl_fma(row[j * matrix.col_stride], *vector(j), sum);
    }
    __syncwarp(); // the results may replace the vector
    if (i < matrix.rows) {
        emit(i, 0, crl_pack<T, 1>{{sum}});
    }
}

// The rows at to(i) become, or with SUBTRACTS lose, the matrix times the rows at vector(j).
// They may be the same rows if there are at most 32.
template <class T, int COLUMNS, bool SUBTRACTS, class To, class Vector>
CRL_DEVICE void crl_small_product(const crl_strided<T> &matrix, To to, Vector vector) {
    auto emit = [&](int i, int column, auto sums) {
        auto &target = *reinterpret_cast<decltype(sums) *>(to(i) + column);
        target = SUBTRACTS ? target - sums : sums;
    };
    int top = 0;
    for (; COLUMNS == 1 && matrix.cols <= crl_short_row && top < matrix.rows; top += crl_warp) {
        crl_multiply_short_rows(matrix, top, vector, emit);
    }
    for (; matrix.rows - top > 16; top += 32) {
        crl_multiply_rows<T, COLUMNS, 4>(matrix, top, vector, emit);
    }
    if (top < matrix.rows) {
        crl_multiply_rows<T, COLUMNS, 2>(matrix, top, vector, emit);
    }
    __syncwarp();
}

// A warp sweeps one small front, whose factors start with its inverse, in rows of shared memory.
template <class T, int COLUMNS, bool FORWARD, class PivotRow, class UpdateRow>
CRL_DEVICE void crl_sweep_small_front(const T *inverse, int pivots, int updates, bool has_signs,
                                      PivotRow pivot_row, UpdateRow update_row) {
    const T *panel = inverse + pivots * pivots;
    if (FORWARD) {
        crl_small_product<T, COLUMNS, false>({inverse, pivots, pivots, pivots, 1}, pivot_row,
                                             pivot_row);
        crl_small_product<T, COLUMNS, true>({panel, updates, pivots, 1, updates}, update_row,
                                            pivot_row);
        return;
    }
    if (has_signs) {
        const T *diagonal = panel + pivots * updates;
        for (int e = crl_lane(); e < pivots * COLUMNS; e += crl_warp) {
            T &value = pivot_row(0)[e];
            value = crl_signed_conjugate(value, crl_re(diagonal[e / COLUMNS]) < 0);
        }
        __syncwarp();
    }
    crl_small_product<T, COLUMNS, true>({panel, pivots, updates, updates, 1}, pivot_row,
                                        update_row);
    crl_small_product<T, COLUMNS, false>({inverse, pivots, pivots, 1, pivots}, pivot_row,
                                         pivot_row);
}

template <class T, int WIDTH, bool FORWARD>
struct crl_grove_sweep {
    static constexpr int COLUMNS = CRL_MIN(WIDTH, CRL_WIDE / crl_sweep_warps); // of a warp
    // Rows move between the memories in packs of up to 16 bytes.
    using pack = crl_pack<T, WIDTH == 1 ? 1 : 16 / sizeof(T)>;
    static constexpr int PACKS = WIDTH / pack::COUNT;

    const crl_resident &resident;
    const crl_vectors v;
    const crl_grove grove;
    // In shared memory, which crl_grove_bytes measures:
    T *rows; // each warp's columns lie together
    T *factors;
    crl_grove_step *steps;
    int32_t *origin; // of each row: a slot for the boundary going forward, or else a row
    uint8_t *local_row;

    CRL_DEVICE crl_grove_sweep(const crl_resident &resident, const crl_vectors &all)
        : resident(resident), v(crl_own_vectors(&all)),
          grove(resident.structure.plan.sweeps.grove[blockIdx.x]) {
        rows = crl_dynamic_shared<T>();
        factors = rows + grove.rows * WIDTH;
        steps = reinterpret_cast<crl_grove_step *>(
            rows + CRL_ROUND_UP(grove.rows * WIDTH + grove.factor_values, 2));
        origin = reinterpret_cast<int32_t *>(steps + grove.steps);
        local_row = reinterpret_cast<uint8_t *>(origin + grove.rows);
    }

    // Calls move(local, global) for the packs of the rows from `first` to below `end`.
    template <class Move>
    CRL_DEVICE void for_each_pack(int first, int end, void *vector, Move move) const {
        const int column = threadIdx.x % PACKS * pack::COUNT;
        T *local = rows + column / COLUMNS * COLUMNS * grove.rows + column % COLUMNS;
        T *global = static_cast<T *>(vector) + column;
#pragma unroll 2
        for (int i = first + threadIdx.x / PACKS; i < end; i += crl_sweep_threads / PACKS) {
            move(reinterpret_cast<pack *>(local + i * COLUMNS),
                 reinterpret_cast<pack *>(global + int64_t(origin[i]) * WIDTH));
        }
    }

    CRL_DEVICE void fetch_plan() const {
        const crl_sweeps &sweeps = resident.structure.plan.sweeps;
        const int32_t *outside = FORWARD ? sweeps.slot_of_row : resident.structure.tree.row;
        for (int i = 4 * threadIdx.x; i < grove.updates; i += 4 * crl_sweep_threads) {
            crl_copy_async<4>(local_row + i, sweeps.local_row + grove.first_update + i);
        }
        if (int(threadIdx.x) < grove.steps) {
            steps[threadIdx.x] = sweeps.step[grove.first_step + threadIdx.x];
        }
        __syncthreads();
#pragma unroll 1
        for (int i = crl_warp_index(); i < grove.steps; i += crl_sweep_warps) {
            const crl_grove_step step = steps[i];
            if (crl_lane() < step.pivots) {
                origin[step.first_local + crl_lane()] = step.first_pivot + crl_lane();
            }
#pragma unroll 1
            for (int u = crl_lane(); step.is_root && u < step.updates; u += crl_warp) {
                crl_copy_async<4>(origin + step.first_boundary + u, outside + step.first_row + u);
            }
        }
        crl_end_copy_group();
    }

    CRL_DEVICE bool has_signs() const {
        return resident.structure.plan.symmetry == CARACAL_HERMITIAN;
    }

    CRL_DEVICE void fetch_factors() const {
        const int side = crl_swept_side(&resident.structure.plan, v.side, FORWARD);
#pragma unroll 1
        for (int i = crl_warp_index(); i < grove.steps; i += crl_sweep_warps) {
            const crl_grove_step step = steps[i];
            const int values =
                step.pivots * (step.pivots + step.updates + (!FORWARD && has_signs()));
            const T *from = static_cast<const T *>(crl_own_values(&resident).store) + step.inverse +
                            side * values;
            T *to = factors + step.first_factor;
#pragma unroll 4
            for (int e = crl_lane(); e < values; e += crl_warp) {
                crl_copy_async<sizeof(T)>(to + e, from + e);
            }
        }
        crl_end_copy_group();
    }

    CRL_DEVICE void fetch_rows() const {
        auto fetch = [](pack *local, const pack *global) {
            crl_copy_async<sizeof(pack)>(local, global);
        };
        crl_await_copies<1>(); // the plan
        for_each_pack(grove.boundary, grove.rows, FORWARD ? v.r : v.y, fetch);
        if (FORWARD) {
            for_each_pack(0, grove.boundary, v.slots, [](pack *local, pack *) { *local = pack(); });
        } else {
            for_each_pack(0, grove.boundary, v.z, fetch);
        }
        crl_end_copy_group();
    }

    CRL_DEVICE void sweep_front(const crl_grove_step step) const {
        T *own = rows + (WIDTH == CRL_WIDE ? crl_warp_index() * COLUMNS * grove.rows : 0);
        auto pivot_row = [&](int j) {
            return own + (step.first_local + j) * COLUMNS;
        };
        auto update_row = [&](int i) {
            return own + local_row[step.first_update + i] * COLUMNS;
        };
        crl_sweep_small_front<T, COLUMNS, FORWARD>(factors + step.first_factor, step.pivots,
                                                   step.updates, has_signs(), pivot_row,
                                                   update_row);
    }

    // A bit for each step that this warp takes. A subtree's steps end with its root's.
    CRL_DEVICE unsigned own_steps() const {
        const bool is_step = crl_lane() < grove.steps;
        const unsigned roots = __ballot_sync(crl_all_lanes, is_step && steps[crl_lane()].is_root);
        const int subtree = __popc(roots & ((1U << crl_lane()) - 1));
        const bool is_own = WIDTH == CRL_WIDE || subtree % crl_sweep_warps == crl_warp_index();
        return __ballot_sync(crl_all_lanes, is_step && is_own);
    }

    // Follows the three fetches.
    CRL_DEVICE void sweep() const {
        crl_await_copies<0>();
        for (unsigned left = own_steps(); left;) {
            const int i = FORWARD ? __ffs(left) - 1 : 31 - __clz(left);
            sweep_front(steps[i]);
            left ^= 1U << i;
        }
        __syncthreads();
        for_each_pack(grove.boundary, grove.rows, FORWARD ? v.y : v.z,
                      [](const pack *local, pack *global) { *global = *local; });
        if (FORWARD) {
            for_each_pack(0, grove.boundary, v.slots, [](const pack *local, pack *global) {
                *global = crl_publishable(*local);
            });
        }
    }
};

// Marks as pending what the tasks above the groves will write in those directions: slots, y and z.
// A warp takes the rows of one forward task.
template <class T, int WIDTH>
CRL_DEVICE void crl_mark_pending(const crl_resident &resident, const crl_vectors &all,
                                 int directions) {
    const crl_vectors v = crl_own_vectors(&all);
    using pack = crl_pack<T, WIDTH == 1 ? 1 : 16 / sizeof(T)>;
    constexpr int PACKS = WIDTH / pack::COUNT;
    const crl_sweeps &sweeps = resident.structure.plan.sweeps;
    const crl_sweep_list &list = sweeps.list[crl_sweep_list_for(true, WIDTH)];
    const int32_t index = blockIdx.x * crl_sweep_warps + crl_warp_index();
    if (index >= list.tasks) {
        return;
    }
    const crl_sweep_task task = list.task[index];
    const crl_front &front = sweeps.front[task.front];
    const int pivots = max(min(front.pivots - task.position, task.rows), 0);
    const int64_t first = int64_t(front.first_pivot + task.position) * PACKS;
    const int32_t *slot = sweeps.slot_of_row + front.first_row + task.position - front.pivots;
    for (int e = crl_lane(); e < pivots * PACKS; e += crl_warp) {
        if (directions & CRL_BACKWARD_SWEEP) {
            static_cast<pack *>(v.z)[first + e] = crl_pending<pack>();
        }
        if (directions & CRL_FORWARD_SWEEP) {
            static_cast<pack *>(v.y)[first + e] = crl_pending<pack>();
        }
    }
    const int end = directions & CRL_FORWARD_SWEEP ? task.rows * PACKS : 0;
#pragma unroll 4
    for (int e = pivots * PACKS + crl_lane(); e < end; e += crl_warp) {
        static_cast<pack *>(v.slots)[int64_t(__ldg(slot + e / PACKS)) * PACKS + e % PACKS] =
            crl_pending<pack>();
    }
}

// The thread blocks that should fit a multiprocessor: about as many as its shared memory holds, but
// no more than the 1,024 threads of sm_75.
template <class T, int WIDTH>
constexpr int crl_grove_blocks = WIDTH == CRL_WIDE || sizeof(T) > 8 ? 4
                                 : WIDTH == 1                       ? 8
                                                                    : 7;

// A thread block marks rows above the groves while its own factors are on the way. That can take
// more thread blocks than there are groves.
template <class T, int WIDTH>
__global__ void __launch_bounds__(crl_sweep_threads, crl_grove_blocks<T, WIDTH>)
    crl_forward_grove_kernel(const __grid_constant__ crl_resident resident,
                             const __grid_constant__ crl_vectors v, int directions) {
    if (int(blockIdx.x) >= resident.structure.plan.sweeps.groves) {
        crl_await_earlier_kernels();
        if (!crl_is_settled(resident)) {
            crl_mark_pending<T, WIDTH>(resident, v, directions);
        }
        return;
    }
    const crl_grove_sweep<T, WIDTH, true> grove(resident, v);
    grove.fetch_plan();
    crl_await_earlier_kernels();
    if (crl_is_settled(resident)) {
        crl_await_copies<0>();
        return;
    }
    grove.fetch_factors();
    grove.fetch_rows();
    crl_mark_pending<T, WIDTH>(resident, v, directions);
    grove.sweep();
}

template <class T, int WIDTH>
__global__ void __launch_bounds__(crl_sweep_threads, crl_grove_blocks<T, WIDTH>)
    crl_backward_grove_kernel(const __grid_constant__ crl_resident resident,
                              const __grid_constant__ crl_vectors v) {
    const crl_grove_sweep<T, WIDTH, false> grove(resident, v);
    if (crl_is_settled(resident)) {
        crl_await_earlier_kernels();
        return;
    }
    grove.fetch_plan();
    grove.fetch_factors();
    crl_await_earlier_kernels();
    grove.fetch_rows();
    grove.sweep();
}

} // namespace

#endif
