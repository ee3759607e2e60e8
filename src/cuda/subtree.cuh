// The sweeps over the subtrees at the bottom. A thread block fetches a whole subtree into shared
// memory at once, and then goes through it front by front: a warp for each eight right-hand
// sides. It alone writes its pivots' values and its root's slots.
#ifndef CRL_SUBTREE_CUH
#define CRL_SUBTREE_CUH

#include "await.cuh"
#include "copy.cuh"
#include "mma.cuh"

namespace {

template <int WIDTH>
constexpr int crl_subtree_columns = CRL_MIN(WIDTH, 8); // of a warp
template <int WIDTH>
constexpr int crl_subtree_threads = WIDTH / crl_subtree_columns<WIDTH> *crl_warp;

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

// The rows at to(i) become, or with SUBTRACTS lose, the matrix times the rows at vector(j).
// They may be the same rows if there are at most 32.
template <class T, int COLUMNS, bool SUBTRACTS, class To, class Vector>
CRL_DEVICE void crl_small_product(const crl_strided<T> &matrix, To to, Vector vector) {
    auto emit = [&](int i, int column, auto sums) {
        auto &target = *reinterpret_cast<decltype(sums) *>(to(i) + column);
        target = SUBTRACTS ? target - sums : sums;
    };
    int top = 0;
    for (; matrix.rows - top > 16; top += 32) {
        crl_multiply_rows<T, COLUMNS, 4>(matrix, top, vector, emit);
    }
    if (top < matrix.rows) {
        crl_multiply_rows<T, COLUMNS, 2>(matrix, top, vector, emit);
    }
    __syncwarp();
}

template <class T, int WIDTH, bool FORWARD>
struct crl_subtree_sweep {
    static constexpr int COLUMNS = crl_subtree_columns<WIDTH>;
    static constexpr int THREADS = crl_subtree_threads<WIDTH>;
    // Rows move between the memories in packs of up to 16 bytes.
    using pack = crl_pack<T, WIDTH == 1 ? 1 : 16 / sizeof(T)>;
    static constexpr int PACKS = COLUMNS / pack::COUNT;

    const crl_resident &resident;
    const crl_vectors &v;
    const crl_subtree subtree;
    // In shared memory, which crl_subtree_bytes measures:
    T *rows; // this warp's columns
    T *factors;
    crl_subtree_step *steps;
    uint8_t *local_row;

    CRL_DEVICE crl_subtree_sweep(const crl_resident &resident, const crl_vectors &v)
        : resident(resident), v(v), subtree(resident.structure.plan.sweeps.subtree[blockIdx.x]) {
        rows = crl_dynamic_shared<T>() + crl_warp_index() * subtree.rows * COLUMNS;
        factors = crl_dynamic_shared<T>() + subtree.rows * WIDTH;
        steps = reinterpret_cast<crl_subtree_step *>(
            crl_dynamic_shared<T>() +
            CRL_ROUND_UP(subtree.rows * WIDTH + subtree.factor_values, 2));
        local_row = reinterpret_cast<uint8_t *>(steps + subtree.steps);
    }

    // Calls move(local, global) for this warp's packs of `count` rows.
    template <class GlobalRow, class Move>
    CRL_DEVICE void for_each_pack(int first_local, int count, void *vector, GlobalRow global_row,
                                  Move move) const {
        pack *local = reinterpret_cast<pack *>(rows + first_local * COLUMNS);
        pack *global = static_cast<pack *>(vector) + crl_warp_index() * PACKS + crl_lane() % PACKS;
#pragma unroll 2
        for (int e = crl_lane(); e < count * PACKS; e += crl_warp) {
            move(local + e, global + int64_t(global_row(e / PACKS)) * (WIDTH / pack::COUNT));
        }
    }

    template <class Move>
    CRL_DEVICE void for_each_pivot_pack(void *vector, Move move) const {
#pragma unroll 1
        for (int i = 0; i < subtree.steps; i++) {
            const int32_t first = steps[i].first_pivot;
            for_each_pack(
                steps[i].first_local, steps[i].pivots, vector, [&](int j) { return first + j; },
                move);
        }
    }

    // The boundary's rows are slots going forward, and rows of z going back.
    CRL_DEVICE const int32_t *boundary_rows() const {
        return (FORWARD ? resident.structure.plan.sweeps.slot_of_row
                        : resident.structure.tree.row) +
               subtree.first_boundary;
    }

    template <class Move>
    CRL_DEVICE void for_each_boundary_pack(Move move) const {
        const int32_t *outside = boundary_rows();
        for_each_pack(
            0, subtree.boundary, FORWARD ? v.slots : v.z, [&](int i) { return __ldg(outside + i); },
            move);
    }

    CRL_DEVICE void fetch_plan() const {
        const crl_sweeps &sweeps = resident.structure.plan.sweeps;
        crl_prefetch(boundary_rows(), subtree.boundary * sizeof(int32_t), threadIdx.x, THREADS);
        for (int i = 4 * threadIdx.x; i < subtree.updates; i += 4 * THREADS) {
            crl_copy_async<4>(local_row + i, sweeps.local_row + subtree.first_update + i);
        }
        for (int i = threadIdx.x; i < subtree.steps; i += THREADS) {
            steps[i] = sweeps.step[subtree.first_step + i];
        }
        __syncthreads();
    }

    CRL_DEVICE bool has_signs() const {
        return resident.structure.plan.symmetry == CARACAL_HERMITIAN;
    }

    CRL_DEVICE void fetch_numbers() const {
        const int side = crl_swept_side(&resident.structure.plan, v.side, FORWARD);
#pragma unroll 1
        for (int i = crl_warp_index(); i < subtree.steps; i += THREADS / crl_warp) {
            const int values =
                steps[i].pivots * (steps[i].pivots + steps[i].updates + (!FORWARD && has_signs()));
            const T *from =
                static_cast<const T *>(resident.values.store) + steps[i].inverse + side * values;
            T *to = factors + steps[i].first_factor;
#pragma unroll 4
            for (int e = crl_lane(); e < values; e += crl_warp) {
                crl_copy_async<sizeof(T)>(to + e, from + e);
            }
        }
        auto fetch = [](pack *local, const pack *global) {
            crl_copy_async<sizeof(pack)>(local, global);
        };
        for_each_pivot_pack(FORWARD ? v.r : v.y, fetch);
        if (FORWARD) {
            for_each_pack(
                0, subtree.boundary, v.y, [](int) { return 0; },
                [](pack *local, pack *) { *local = pack(); });
        } else {
            for_each_boundary_pack(fetch);
        }
        crl_end_copy_group();
        crl_await_copies<0>();
    }

    CRL_DEVICE void sweep_front(const crl_subtree_step step) const {
        const int pivots = step.pivots;
        const int updates = step.updates;
        const T *inverse = factors + step.first_factor;
        const T *panel = inverse + pivots * pivots;
        auto pivot_row = [&](int j) {
            return rows + (step.first_local + j) * COLUMNS;
        };
        auto update_row = [&](int i) {
            return rows + local_row[step.first_update + i] * COLUMNS;
        };
        if (FORWARD) {
            crl_small_product<T, COLUMNS, false>({inverse, pivots, pivots, pivots, 1}, pivot_row,
                                                 pivot_row);
            crl_small_product<T, COLUMNS, true>({panel, updates, pivots, 1, updates}, update_row,
                                                pivot_row);
        } else {
            if (has_signs()) {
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
    }

    CRL_DEVICE void run() const {
        fetch_plan();
        crl_await_earlier_kernels();
        if (resident.values.report->outcome.is_settled) {
            crl_end_copy_group();
            crl_await_copies<0>();
            return;
        }
        fetch_numbers();
#pragma unroll 1
        for (int i = 0; i < subtree.steps; i++) {
            sweep_front(steps[FORWARD ? i : subtree.steps - 1 - i]);
        }
        for_each_pivot_pack(FORWARD ? v.y : v.z,
                            [](const pack *local, pack *global) { *global = *local; });
        if (FORWARD) {
            for_each_boundary_pack(
                [](const pack *local, pack *global) { *global = crl_publishable(*local); });
        }
    }
};

template <class T, int WIDTH, bool FORWARD>
__global__ void __launch_bounds__(crl_subtree_threads<WIDTH>)
    crl_subtree_kernel(const __grid_constant__ crl_resident resident,
                       const __grid_constant__ crl_vectors v) {
    crl_subtree_sweep<T, WIDTH, FORWARD>(resident, v).run();
}

} // namespace

#endif
