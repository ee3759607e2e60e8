// Small fronts: a thread block assembles and factors a whole front in shared memory, and writes
// its factors and its update matrix once. Up to order 32 the block is a single warp.
#ifndef CRL_SMALL_CUH
#define CRL_SMALL_CUH

#include "diagonal.cuh"
#include "mma.cuh"

namespace {

constexpr __host__ __device__ int crl_small_threads(int order) {
    return order <= 32 ? crl_warp : 2 * CRL_ROUND_UP(order, crl_warp);
}

template <class T, int ORDER, int THREADS>
struct crl_small_front {
    static constexpr int LD = CRL_SMALL_LD(ORDER);
    static constexpr int MOST_PIVOTS = ORDER < CRL_BLOCK ? ORDER : CRL_BLOCK;
    using block_type = crl_diagonal_block<T, LD, MOST_PIVOTS>;

    const crl_resident &resident;
    const crl_front &front;
    T *dense;

    CRL_DEVICE T *store() const {
        return static_cast<T *>(crl_own_values(&resident).store);
    }

    CRL_DEVICE void add_arrowheads() const {
        const crl_arrowheads &arrowheads = resident.structure.system.arrowheads;
        const int32_t *start = arrowheads.start + front.first_pivot;
        const int32_t first[] = {start[0], start[resident.structure.system.n]};
        const int32_t in_columns = start[front.pivots] - first[CRL_L];
        const int32_t in_rows = start[resident.structure.system.n + front.pivots] - first[CRL_U];
        for (int e = threadIdx.x; e < (front.pivots + front.updates) * LD; e += THREADS) {
            dense[e] = T();
        }
        crl_await_earlier_kernels();
        prefetch_children();
        __syncthreads();
#pragma unroll 2
        for (int e = threadIdx.x; e < in_columns + in_rows; e += THREADS) {
            const int32_t a = e < in_columns ? first[CRL_L] + e : first[CRL_U] + e - in_columns;
            const int32_t target = __ldg(arrowheads.target + a);
            const int along = target / CRL_TILE;
            const int pivot = target % CRL_TILE;
            dense[e < in_columns ? along + pivot * LD : pivot + along * LD] =
                static_cast<const T *>(crl_own_values(&resident).scaled)[a];
        }
    }

    // Children are added one after another, but their memory can be on its way all at once.
    CRL_DEVICE void prefetch_children() const {
        constexpr int TEAM = THREADS / 4;
        for (int c = threadIdx.x / TEAM; c < front.children; c += 4) {
            const crl_child &child = resident.structure.plan.child[front.first_child + c];
            crl_prefetch(resident.structure.tree.position_in_parent + child.first_row,
                         child.updates * 4, threadIdx.x % TEAM, TEAM);
            crl_prefetch(store() + child.update, child.updates * child.update_ld * sizeof(T),
                         threadIdx.x % TEAM, TEAM);
        }
    }

    CRL_DEVICE void add_child(const crl_child &child) const {
        constexpr int BATCH = ORDER <= 16 ? 4 : 8;
        const int32_t *position = resident.structure.tree.position_in_parent + child.first_row;
        const T *update = store() + child.update;
        const int entries = child.updates * child.updates;
        const unsigned inverse =
            CRL_CEIL_DIV(1U << 22, unsigned(child.updates)); // exact up to order 128
        for (int first = threadIdx.x; first < entries; first += BATCH * THREADS) {
            T value[BATCH];
            int target[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                const int e = min(first + i * THREADS, entries - 1);
                const int col = e * inverse >> 22;
                const int row = e - col * child.updates;
                value[i] = update[row + col * child.update_ld];
                target[i] = __ldg(position + row) + __ldg(position + col) * LD;
            }
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                if (first + i * THREADS < entries) {
                    dense[target[i]] = dense[target[i]] + value[i];
                }
            }
        }
    }

    // A thread a row: first those of an identity matrix, which give the other side's inverse.
    template <int SIDE>
    CRL_DEVICE void solve_row(const block_type &block, int index) const {
        if (index >= front.pivots + front.updates) {
            return;
        }
        constexpr int STRIDE = SIDE == CRL_L ? LD : 1;
        const bool inverts = index < front.pivots;
        T *kept = dense + index * (SIDE == CRL_L ? 1 : LD);
        T *to = store() + index +
                (inverts ? front.inverse + !SIDE * front.side_step
                         : front.panel + SIDE * front.side_step);
        const int to_stride = inverts ? front.pivots : front.updates;
        T row[MOST_PIVOTS];
        block.read(row, SIDE == CRL_U, inverts ? nullptr : kept, STRIDE, index);
        crl_multipliers<T> multipliers;
        block.template solve<SIDE>(row, [&](int j, T value) {
            to[j * to_stride] = value;
            if (!inverts) {
                kept[j * STRIDE] = value;
                multipliers.measure(value);
            }
        });
        if (SIDE == CRL_L) {
            multipliers.report_to(crl_own_values(&resident).report);
        }
    }

    // A warp computes the update matrix's 16 x 16 piece from that row and column of the front.
    CRL_DEVICE void update_piece(int first_row, int first_col) const {
        const int last = front.pivots + front.updates - 1;
        crl_product<T, 2, 2> product;
        for (int first = 0; first < front.pivots; first += crl_mma_depth) {
            const int k = first + crl_member();
            T left[2] = {};
            T right[2] = {};
#pragma unroll
            for (int i = 0; i < 2 && k < front.pivots; i++) {
                left[i] = dense[min(first_row + 8 * i + crl_group(), last) + k * LD];
                right[i] = dense[k + min(first_col + 8 * i + crl_group(), last) * LD];
            }
            product.add(left, right);
        }
        T *update = store() + front.update;
        product.for_each([&](int i, int j, T sum) {
            const int row = first_row + i;
            const int col = first_col + j;
            if (row <= last && col <= last) {
                update[(row - front.pivots) + (col - front.pivots) * front.updates] =
                    dense[row + col * LD] - sum;
            }
        });
    }

    CRL_DEVICE void factor() const {
        add_arrowheads();
        for (int c = 0; c < front.children; c++) {
            const crl_child child = resident.structure.plan.child[front.first_child + c];
            __syncthreads();
            add_child(child);
        }
        __syncthreads();
        const block_type block = {dense, reinterpret_cast<int32_t *>(dense + ORDER * LD),
                                  front.pivots};
        if (threadIdx.x < crl_warp) {
            T row[MOST_PIVOTS];
            block.read(row, false, int(threadIdx.x) < front.pivots ? dense + threadIdx.x : nullptr,
                       LD, -1);
            block.factor(row, resident, front.first_pivot);
        }
        __syncthreads();
        constexpr int U_FROM = THREADS < 2 * CRL_ROUND_UP(ORDER, crl_warp) ? 0 : THREADS / 2;
        if (U_FROM == 0 || threadIdx.x < U_FROM) {
            solve_row<CRL_L>(block, threadIdx.x);
        }
        if (int(threadIdx.x) >= U_FROM) {
            solve_row<CRL_U>(block, threadIdx.x - U_FROM);
        }
        __syncthreads();
        const int pieces = CRL_CEIL_DIV(front.updates, 16);
        for (int p = crl_warp_index(); p < pieces * pieces; p += THREADS / crl_warp) {
            update_piece(front.pivots + p % pieces * 16, front.pivots + p / pieces * 16);
        }
    }
};

template <class T, int ORDER, int THREADS = crl_small_threads(ORDER)>
__global__ void __launch_bounds__(THREADS)
    crl_small_kernel(const __grid_constant__ crl_resident resident, int32_t first_task) {
    const crl_front front =
        resident.structure.plan.front[resident.structure.plan.sequence[first_task + blockIdx.x]];
    crl_small_front<T, ORDER, THREADS>{resident, front, crl_dynamic_shared<T>()}.factor();
}

} // namespace

#endif
