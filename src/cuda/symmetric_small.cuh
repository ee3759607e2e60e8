// The small fronts of a symmetric plan. As in small.cuh, a thread block does a whole front in
// shared memory. It keeps the lower triangle alone, packed by columns, and has a thread a row. As
// in diagonal.cuh, a row is kept in registers and shifted.
#ifndef CRL_SYMMETRIC_SMALL_CUH
#define CRL_SYMMETRIC_SMALL_CUH

#include "mma.cuh"
#include "symmetric_pivots.cuh"

namespace {

template <class T, int ORDER>
struct crl_symmetric_front {
    static constexpr int THREADS = CRL_ROUND_UP(ORDER, crl_warp);
    static constexpr int MOST_PIVOTS = ORDER < CRL_BLOCK ? ORDER : CRL_BLOCK;
    static constexpr size_t SHARED_BYTES = ORDER * (ORDER + 1) / 2 * sizeof(T);
    static constexpr int LD = MOST_PIVOTS + 1;

    struct block_type {
        T upper[MOST_PIVOTS * LD]; // D L' by rows, with reciprocals on the diagonal
        crl_symmetric_pivots<T, MOST_PIVOTS> pivots;
        bool is_exchanged;
    };

    const crl_resident &resident;
    const crl_front &front;
    T *dense;
    block_type &block;

    CRL_DEVICE T *store() const {
        return static_cast<T *>(crl_own_values(&resident).store);
    }

    CRL_DEVICE int order() const {
        return front.pivots + front.updates;
    }

    CRL_DEVICE int place(int row, int col) const {
        return crl_small_offset(order(), -1, row, col);
    }

    CRL_DEVICE void add_arrowheads() const {
        const crl_arrowheads &arrowheads = resident.structure.system.arrowheads;
        const int32_t first = arrowheads.start[front.first_pivot];
        const int32_t end = arrowheads.start[front.first_pivot + front.pivots];
        for (int e = threadIdx.x; e < order() * (order() + 1) / 2; e += THREADS) {
            dense[e] = T();
        }
        crl_await_earlier_kernels();
        prefetch_children();
        __syncthreads();
#pragma unroll 4
        for (int32_t a = first + threadIdx.x; a < end; a += THREADS) {
            const int32_t target = __ldg(arrowheads.target + a);
            const T value = static_cast<const T *>(crl_own_values(&resident).scaled)[a];
            if (target / CRL_TILE >= target % CRL_TILE) {
                dense[place(target / CRL_TILE, target % CRL_TILE)] = value;
            }
        }
    }

    // Children are added one after another, but their memory can be on its way all at once.
    CRL_DEVICE void prefetch_children() const {
        constexpr int TEAM = THREADS / 4;
        for (int c = threadIdx.x / TEAM; c < front.children; c += 4) {
            const crl_child &child = resident.structure.plan.child[front.first_child + c];
            const int values = crl_small_offset(child.update_ld, child.update_mask, child.updates,
                                                child.updates - 1);
            crl_prefetch(resident.structure.tree.position_in_parent + child.first_row,
                         child.updates * 4, threadIdx.x % TEAM, TEAM);
            crl_prefetch(store() + child.update, values * sizeof(T), threadIdx.x % TEAM, TEAM);
        }
    }

    // The triangle is gone through as a rectangle, in which column c goes on with the c-th last.
    CRL_DEVICE void add_child(const crl_child &child) const {
        constexpr int BATCH = ORDER <= 16 ? 4 : 8;
        const int32_t *position = resident.structure.tree.position_in_parent + child.first_row;
        const T *update = store() + child.update;
        const int height = child.updates + 1;
        const int entries = child.updates * height / 2;
        const unsigned inverse = CRL_CEIL_DIV(1U << 22, unsigned(height)); // exact up to order 128
        for (int first = threadIdx.x; first < entries; first += BATCH * THREADS) {
            T value[BATCH];
            int target[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                const int e = min(first + i * THREADS, entries - 1);
                const int c = e * inverse >> 22;
                const int r = e - c * height;
                const bool is_first = c + r < child.updates;
                const int col = is_first ? c : child.updates - 1 - c;
                const int row = is_first ? c + r : r - 1;
                value[i] = update[crl_small_offset(child.update_ld, child.update_mask, row, col)];
                target[i] = place(__ldg(position + row), __ldg(position + col));
            }
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                if (first + i * THREADS < entries) {
                    dense[target[i]] = dense[target[i]] + value[i];
                }
            }
        }
    }

    // Each lane of a warp passes its row of the block's lower triangle, with its diagonal entry
    // apart, and gets its pivot. Returns whether one of the row's entries was too large for its
    // pivot.
    CRL_DEVICE bool eliminate(T (&row)[MOST_PIVOTS], T diagonal, const crl_pivot_rule<T> &rule,
                              T &own_pivot) const {
        const int lane = crl_lane();
        bool outgrows = false;
        __syncwarp();
        crl_shrinking_steps<MOST_PIVOTS>(0, front.pivots, [&](auto width, int j) {
            T *corner = block.upper + j * (LD + 1);
            const T upper = crl_mirror(row[0], rule.is_hermitian);
            const T pivot = rule.pivot_of(crl_shuffle(diagonal, j));
            const bool is_below = lane > j && lane < front.pivots;
            if (is_below) {
                corner[lane - j] = upper;
            }
            const T reciprocal = crl_reciprocal(rule.used(pivot));
            const T multiplier = row[0] * reciprocal;
            outgrows |= is_below & rule.outgrows(row[0], pivot, diagonal);
            diagonal = crl_fma(-multiplier, upper, diagonal);
            if (lane == j) {
                own_pivot = pivot;
                corner[0] = reciprocal;
            }
            __syncwarp();
            crl_eliminate_and_shift<decltype(width)::value, 1>(row, multiplier, corner,
                                                               front.pivots - j);
        });
        return outgrows;
    }

    // For one warp.
    CRL_DEVICE void factor_block(T (&row)[MOST_PIVOTS]) const {
        const crl_report *report = crl_own_values(&resident).report;
        const crl_pivot_rule<T> rule(resident, report);
        const int lane = min(crl_lane(), front.pivots - 1);
        crl_triangle<T> from = {dense, order(), -1, rule.is_hermitian, report->shift};
        T own_pivot = T();
        bool is_exchanged = false;
        for (;;) {
#pragma unroll
            for (int c = 0; c < MOST_PIVOTS; c++) {
                row[c] = c < lane ? from.at[crl_small_offset(from.ld, from.mask, lane, c)] : T();
            }
            const T diagonal = from.at[crl_small_offset(from.ld, from.mask, lane, lane)] +
                               crl_make<T>(from.shift, 0.0);
            const bool outgrows = eliminate(row, diagonal, rule, own_pivot);
            if (is_exchanged || !__any_sync(crl_all_lanes, outgrows)) {
                break;
            }
            crl_pivot_symmetric_block<T>(from, front.pivots, report->tiny_pivot, block.upper, LD,
                                         &block.pivots.congruence);
            from = {block.upper, LD, 0, rule.is_hermitian, 0};
            is_exchanged = true;
        }
        block.is_exchanged = is_exchanged;
        block.pivots.take(own_pivot, front.pivots, is_exchanged, rule, resident, front.first_pivot,
                          store() + crl_diagonal_offset(&front, 0));
    }

    // The pivots' threads take the rows of an identity matrix, which give the inverse.
    CRL_DEVICE void solve_row(T (&row)[MOST_PIVOTS], bool is_hermitian) const {
        const int index = threadIdx.x;
        const bool inverts = index < front.pivots;
        T *to = store() + index + (inverts ? front.inverse : front.panel);
        const int to_stride = inverts ? front.pivots : front.updates;
        auto entry = [&](int j) {
            return inverts ? crl_make<T>(int(j == index), 0) : dense[place(index, j)];
        };
        auto read = [&](auto entry_in_step) {
#pragma unroll
            for (int j = 0; j < MOST_PIVOTS; j++) {
                row[j] = j < front.pivots ? entry_in_step(j) : T();
            }
        };
        if (block.is_exchanged) {
            read([&](int j) { return block.pivots.exchanged(j, is_hermitian, entry); });
        } else {
            read(entry);
        }
        crl_multipliers<T> multipliers;
        crl_shrinking_steps<MOST_PIVOTS>(0, front.pivots, [&](auto width, int j) {
            const T *corner = block.upper + j * (LD + 1);
            const T multiplier = row[0] * corner[0];
            crl_eliminate_and_shift<decltype(width)::value, 1>(row, multiplier, corner,
                                                               front.pivots - j);
            const T value = block.pivots.stored(j, multiplier, is_hermitian, inverts);
            to[j * to_stride] = value;
            if (!inverts) {
                dense[place(index, j)] = value;
                multipliers.measure(value);
            }
        });
        multipliers.report_to(crl_own_values(&resident).report, true);
    }

    // A warp computes the update matrix's 16 x 16 piece from that row and column of the front.
    CRL_DEVICE void update_piece(int first_row, int first_col, bool is_hermitian) const {
        const int last = order() - 1;
        crl_product<T, 2, 2> product;
        for (int first = 0; first < front.pivots; first += crl_mma_depth) {
            const int k = first + crl_member();
            const T *column = dense + place(0, k);
            T left[2] = {};
            T right[2] = {};
#pragma unroll
            for (int i = 0; i < 2 && k < front.pivots; i++) {
                left[i] = column[min(first_row + 8 * i + crl_group(), last)];
                right[i] = column[min(first_col + 8 * i + crl_group(), last)];
                if (is_hermitian) {
                    right[i] = crl_signed_conjugate(right[i], crl_re(block.pivots.pivot[k]) < 0);
                }
            }
            product.add(left, right);
        }
        T *update = store() + front.update;
        product.for_each([&](int i, int j, T sum) {
            const int row = first_row + i;
            const int col = first_col + j;
            if (row <= last && col <= row) {
                update[crl_small_offset(front.updates, front.update_mask, row - front.pivots,
                                        col - front.pivots)] = dense[place(row, col)] - sum;
            }
        });
    }

    CRL_DEVICE void factor() const {
        const bool is_hermitian = crl_is_hermitian<T>(resident);
        add_arrowheads();
        for (int c = 0; c < front.children; c++) {
            const crl_child child = resident.structure.plan.child[front.first_child + c];
            __syncthreads();
            add_child(child);
        }
        __syncthreads();
        T row[MOST_PIVOTS];
        if (threadIdx.x < crl_warp && front.pivots > 0) {
            factor_block(row);
        }
        __syncthreads();
        if (int(threadIdx.x) < order() && front.pivots > 0) {
            solve_row(row, is_hermitian);
        }
        __syncthreads();
        int turn = crl_warp_index();
        for (int col = front.pivots; col < order(); col += 16) {
            for (int top = col; top < order(); top += 16, turn++) {
                if (turn % (THREADS / crl_warp) == 0) {
                    update_piece(top, col, is_hermitian);
                }
            }
        }
    }
};

template <class T, int ORDER>
__global__ void __launch_bounds__(crl_symmetric_front<T, ORDER>::THREADS)
    crl_symmetric_small_kernel(const __grid_constant__ crl_resident resident, int32_t first_task) {
    using front_type = crl_symmetric_front<T, ORDER>;
    __shared__ typename front_type::block_type block;
    const crl_front front =
        resident.structure.plan.front[resident.structure.plan.sequence[first_task + blockIdx.x]];
    front_type{resident, front, crl_dynamic_shared<T>(), block}.factor();
}

} // namespace

#endif
