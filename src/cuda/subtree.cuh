// The sweeps over the subtrees at the bottom. A warp goes through a subtree front by front, for one
// right-hand side or for eight of many, with the rows that are alive in shared memory.
// Warps never wait for each other. Each writes its own pivots' values and its root's slots.
#ifndef CRL_SUBTREE_CUH
#define CRL_SUBTREE_CUH

#include "await.cuh"
#include "mma.cuh"

namespace {

constexpr int crl_subtree_warps = 4;

template <int WIDTH>
struct crl_subtree_shape {
    static constexpr int COLUMNS = WIDTH == 1 ? 1 : 8; // of a warp
    static constexpr int WARPS = WIDTH / COLUMNS;      // of a subtree
    static constexpr int SUBTREES_A_BLOCK = crl_subtree_warps / WARPS;
};

// A small dense matrix in the store.
template <class T>
struct crl_strided {
    const T *at;
    int rows;
    int cols;
    int row_stride;
    int col_stride;
};

// Calls emit(i, c, start(i, c) + sum over j of matrix(i, j) vector(j, c)), 16 rows at a time.
template <class T, int COLUMNS, class Start, class Vector, class Emit>
CRL_DEVICE void crl_small_product(crl_strided<T> matrix, Start start, Vector vector, Emit emit) {
    constexpr int STEPS = 4; // whose loads are in flight together
    for (int top = 0; top < matrix.rows; top += 16) {
        crl_product<T, 2, 1> product;
        T first_value[2][2];
        // With one column, the four members of a group each sum a part, and the first has the
        // whole.
        auto for_each_own = [&](auto visit) {
#pragma unroll
            for (int e = 0; e < (COLUMNS == 1 ? 2 : 4); e++) {
                const int row = top + 8 * (e % 2) + crl_group();
                if (row < matrix.rows && (COLUMNS > 1 || crl_member() == 0)) {
                    visit(row, COLUMNS == 1 ? 0 : 2 * crl_member() + e / 2,
                          first_value[e % 2][e / 2], product.sum[e % 2][0][e / 2]);
                }
            }
        };
        for_each_own([&](int row, int column, T &value, T) { value = start(row, column); });
        // Rows past the end repeat the last, and are not emitted.
        const T *row[] = {matrix.at + min(top + crl_group(), matrix.rows - 1) * matrix.row_stride,
                          matrix.at +
                              min(top + 8 + crl_group(), matrix.rows - 1) * matrix.row_stride};
        for (int first = crl_member(); first - crl_member() < matrix.cols;
             first += STEPS * crl_mma_depth) {
            T left[STEPS][2];
            T right[STEPS][1];
#pragma unroll
            for (int s = 0; s < STEPS; s++) {
                const int j = first + s * crl_mma_depth;
                left[s][0] = j < matrix.cols ? row[0][j * matrix.col_stride] : T();
                left[s][1] = j < matrix.cols ? row[1][j * matrix.col_stride] : T();
                right[s][0] = j < matrix.cols ? vector(j, COLUMNS == 1 ? 0 : crl_group()) : T();
            }
#pragma unroll
            for (int s = 0; s < STEPS; s++) {
                if constexpr (COLUMNS == 1) {
                    product.sum[0][0][0] = crl_fma(left[s][0], right[s][0], product.sum[0][0][0]);
                    product.sum[1][0][0] = crl_fma(left[s][1], right[s][0], product.sum[1][0][0]);
                } else {
                    product.add(left[s], right[s]);
                }
            }
        }
        if constexpr (COLUMNS == 1) {
            product.sum[0][0][0] = crl_sum_lanes(product.sum[0][0][0], 1, 4);
            product.sum[1][0][0] = crl_sum_lanes(product.sum[1][0][0], 1, 4);
        }
        for_each_own([&](int row, int column, T value, T sum) { emit(row, column, value + sum); });
    }
    __syncwarp();
}

template <class T, int WIDTH, bool FORWARD>
struct crl_subtree_sweep {
    using shape = crl_subtree_shape<WIDTH>;
    static constexpr int COLUMNS = shape::COLUMNS;

    const crl_resident &resident;
    const crl_vectors &v;
    T *scratch; // a block of rows, then the local rows
    int mode;

    CRL_DEVICE T &local(int row, int column) const {
        return scratch[(CRL_BLOCK + row) * COLUMNS + column];
    }

    // This warp's first column of a row of a work vector.
    static CRL_DEVICE T *row_of(void *vector, int64_t row) {
        return static_cast<T *>(vector) + row * WIDTH + crl_warp_index() % shape::WARPS * COLUMNS;
    }

    // This sweep's side of a front: the inverse, then the update rows.
    CRL_DEVICE const T *factors(const crl_subtree_step &step) const {
        const int side = FORWARD ? v.side : !v.side;
        return static_cast<const T *>(resident.store) + step.inverse +
               side * step.pivots * (step.pivots + step.updates);
    }

    CRL_DEVICE void prefetch(const crl_subtree_step &step) const {
        constexpr int THREADS = shape::WARPS * crl_warp;
        const int index = threadIdx.x % THREADS;
        const T *input =
            static_cast<const T *>(FORWARD ? v.r : v.y) + int64_t(step.first_pivot) * WIDTH;
        if (mode == 0) {
            crl_prefetch(factors(step), step.pivots * (step.pivots + step.updates) * sizeof(T),
                         index, THREADS);
            crl_prefetch(input, step.pivots * WIDTH * sizeof(T), index, THREADS);
            crl_prefetch(resident.plan.sweeps.local_row + step.first_row, step.updates, index,
                         THREADS);
        } else if (mode == 1) {
            auto pf = [&](const void *a, int bytes) {
                for (int o = index * 128 - int(uintptr_t(a) % 128); o < bytes; o += THREADS * 128)
                    asm volatile("prefetch.global.L1 [%0];" ::"l"((const char *)a + max(o, 0)));
            };
            pf(factors(step), step.pivots * (step.pivots + step.updates) * sizeof(T));
            pf(input, step.pivots * WIDTH * sizeof(T));
            pf(resident.plan.sweeps.local_row + step.first_row, step.updates);
        } else if (mode == 2) {
            auto pf = [&](const void *a, int bytes) {
                for (int o = index * 32 - int(uintptr_t(a) % 32); o < bytes; o += THREADS * 32)
                    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(
                                     unsigned(__cvta_generic_to_shared(
                                         &local(resident.plan.sweeps.local_rows, 0))) +
                                     4 * crl_lane()),
                                 "l"((const char *)a + o));
            };
            pf(factors(step), step.pivots * (step.pivots + step.updates) * sizeof(T));
            pf(input, step.pivots * WIDTH * sizeof(T));
            pf(resident.plan.sweeps.local_row + step.first_row, step.updates);
        }
    }

    // Local rows hold what is to be subtracted from the right-hand side, and are left zero.
    CRL_DEVICE void forward(const crl_subtree_step &step) const {
        const int pivots = step.pivots;
        const T *r = row_of(v.r, step.first_pivot);
        T *y = row_of(v.y, step.first_pivot);
        const uint8_t *local_row = resident.plan.sweeps.local_row + step.first_row;
        crl_small_product<T, COLUMNS>(
            {factors(step), pivots, pivots, pivots, 1}, [](int, int) { return T(); },
            [&](int j, int c) { return r[j * WIDTH + c] - local(step.first_local + j, c); },
            [&](int i, int c, T value) { y[i * WIDTH + c] = scratch[i * COLUMNS + c] = value; });
        for (int e = crl_lane(); e < pivots * COLUMNS; e += crl_warp) {
            local(step.first_local, e) = T();
        }
        crl_small_product<T, COLUMNS>(
            {factors(step) + pivots * pivots, step.updates, pivots, 1, step.updates},
            [&](int i, int c) { return local(local_row[i], c); },
            [&](int j, int c) { return scratch[j * COLUMNS + c]; },
            [&](int i, int c, T value) { local(local_row[i], c) = value; });
    }

    // Local rows hold the solution, negated.
    CRL_DEVICE void backward(const crl_subtree_step &step) const {
        const int pivots = step.pivots;
        const T *y = row_of(v.y, step.first_pivot);
        T *z = row_of(v.z, step.first_pivot);
        const uint8_t *local_row = resident.plan.sweeps.local_row + step.first_row;
        crl_small_product<T, COLUMNS>(
            {factors(step) + pivots * pivots, pivots, step.updates, step.updates, 1},
            [&](int i, int c) { return y[i * WIDTH + c]; },
            [&](int j, int c) { return local(local_row[j], c); },
            [&](int i, int c, T value) { scratch[i * COLUMNS + c] = value; });
        crl_small_product<T, COLUMNS>(
            {factors(step), pivots, pivots, 1, pivots}, [](int, int) { return T(); },
            [&](int j, int c) { return scratch[j * COLUMNS + c]; },
            [&](int i, int c, T value) {
                z[i * WIDTH + c] = value;
                local(step.first_local + i, c) = -value;
            });
    }

    CRL_DEVICE void run(const crl_subtree_step *steps, int count) const {
        const crl_subtree_step root = steps[count - 1];
        auto step_at = [&](int i) {
            return steps[FORWARD ? i : count - 1 - i];
        };
        crl_subtree_step next = step_at(0);
        crl_await_earlier_kernels();
        if (resident.report->outcome.is_settled) {
            return;
        }
        prefetch(next);
        const int32_t *outside =
            (FORWARD ? resident.plan.sweeps.slot_of_row : resident.tree.row) + root.first_row;
#pragma unroll 4
        for (int e = crl_lane();
             e < (FORWARD ? resident.plan.sweeps.local_rows : root.updates) * COLUMNS;
             e += crl_warp) {
            local(0, e) = FORWARD ? T() : -row_of(v.z, outside[e / COLUMNS])[e % COLUMNS];
        }
        __syncwarp();
        for (int i = 0; i < count; i++) {
            const crl_subtree_step step = next;
            if (i + 1 < count) {
                next = step_at(i + 1);
                prefetch(next);
            }
            if (step.pivots > 0) {
                FORWARD ? forward(step) : backward(step);
            }
        }
#pragma unroll 4
        for (int e = crl_lane(); FORWARD && e < root.updates * COLUMNS; e += crl_warp) {
            row_of(v.slots, __ldg(outside + e / COLUMNS))[e % COLUMNS] =
                crl_publishable(-local(0, e));
        }
    }
};

template <class T, int WIDTH, bool FORWARD>
__global__ void __launch_bounds__(crl_subtree_warps *crl_warp)
    crl_subtree_kernel(const __grid_constant__ crl_resident resident,
                       const __grid_constant__ crl_vectors v, int mode) {
    using shape = crl_subtree_shape<WIDTH>;
    const crl_sweeps &sweeps = resident.plan.sweeps;
    const int32_t subtree = blockIdx.x * shape::SUBTREES_A_BLOCK + crl_warp_index() / shape::WARPS;
    if (subtree < sweeps.subtrees) {
        T *scratch = crl_dynamic_shared<T>() +
                     crl_warp_index() * ((sweeps.local_rows + CRL_BLOCK) * shape::COLUMNS + 16);
        const int32_t first = sweeps.first_step[subtree];
        crl_subtree_sweep<T, WIDTH, FORWARD>{resident, v, scratch, mode}.run(
            sweeps.step + first, sweeps.first_step[subtree + 1] - first);
    }
}

} // namespace

#endif
