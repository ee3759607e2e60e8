// The sweeps, a thread block a task of CRL_BLOCK rows. Each warp owns eight of the rows, and keeps
// its part of the factors in registers, fetched before the values that they multiply are awaited.
// The factors are read once, whatever the number of right-hand sides.
#ifndef CRL_SWEEP_CUH
#define CRL_SWEEP_CUH

#include "await.cuh"
#include "mma.cuh"

#ifndef T_CH1
#define T_CH1 4
#define T_CH32 1
#define T_OCC1 4
#define T_OCC32 5
#endif
namespace {

constexpr int crl_sweep_threads = 4 * crl_warp;
// A lane holds the factors' entries in its group's row, and in every fourth column from its
// member's.
constexpr int crl_block_steps = CRL_BLOCK / crl_mma_depth;

CRL_DEVICE int crl_factor_row() {
    return 8 * crl_warp_index() + crl_group();
}

// A lane's sums: COUNT columns for each of ROWS rows. SHARERS lanes each hold a part of every sum.
template <class T, int WIDTH>
struct crl_sums;

template <class T>
struct crl_sums<T, 1> {
    static constexpr int ROWS = 1;
    static constexpr int COUNT = 1;
    static constexpr int SHARERS = 4;
    static constexpr int LD = 1; // of a block of vector rows in shared memory
    T sum = T();

    static CRL_DEVICE int row(int) {
        return crl_factor_row();
    }

    static CRL_DEVICE int column(int) {
        return 0;
    }

    CRL_DEVICE T &at(int, int) {
        return sum;
    }

    CRL_DEVICE void add(const T (&factors)[crl_block_steps], const T *vector) {
        T part[2] = {};
#pragma unroll
        for (int s = 0; s < crl_block_steps; s++) {
            part[s % 2] =
                crl_fma(factors[s], vector[crl_mma_depth * s + crl_member()], part[s % 2]);
        }
        sum = sum + (part[0] + part[1]);
    }
};

// The product is formed transposed, so that the right-hand sides fill the tensor cores' long side.
template <class T>
struct crl_sums<T, CRL_WIDE> {
    static constexpr int ROWS = 2;
    static constexpr int COUNT = CRL_WIDE / 8;
    static constexpr int SHARERS = 1;
    static constexpr int LD = CRL_WIDE + 32 / sizeof(T);
    crl_product<T, COUNT, 1> product;

    static CRL_DEVICE int row(int r) {
        return 8 * crl_warp_index() + 2 * crl_member() + r;
    }

    static CRL_DEVICE int column(int c) {
        return 8 * c + crl_group();
    }

    CRL_DEVICE T &at(int r, int c) {
        return product.sum[c][0][r];
    }

    CRL_DEVICE void add(const T (&factors)[crl_block_steps], const T *vector) {
#pragma unroll
        for (int s = 0; s < crl_block_steps; s++) {
            const T right[] = {factors[s]};
            T left[COUNT];
#pragma unroll
            for (int c = 0; c < COUNT; c++) {
                left[c] = vector[(crl_mma_depth * s + crl_member()) * LD + column(c)];
            }
            product.add(left, right);
        }
    }
};

template <class T, int WIDTH, bool FORWARD>
struct crl_block_sweep {
    using sums_type = crl_sums<T, WIDTH>;
    // Blocks of factors that are in flight together.
    static constexpr int CHUNK = WIDTH == 1 ? T_CH1 : T_CH32;
    static constexpr int BLOCK_VALUES = CRL_BLOCK * sums_type::LD;

    const crl_resident &resident;
    const crl_vectors &v;
    const crl_front &front;
    int32_t position;
    int32_t rows;
    T *shared; // CHUNK blocks of the vector, and one of the sums
    int ahead;

    CRL_DEVICE int side() const {
        return FORWARD ? v.side : !v.side;
    }

    CRL_DEVICE bool solves() const {
        return !FORWARD || position < front.pivots;
    }

    // The task subtracts the terms of the positions from first_term to below end_term.
    CRL_DEVICE int32_t first_term() const {
        return FORWARD ? 0 : position + rows;
    }

    CRL_DEVICE int32_t end_term() const {
        return FORWARD ? min(position, front.pivots) : front.pivots + front.updates;
    }

    // The first term of the block that is the given distance from the last to become known.
    // Beyond the farthest block there is one with no terms.
    CRL_DEVICE int32_t block_at(int distance) const {
        const int blocks = CRL_CEIL_DIV(end_term() - first_term(), CRL_BLOCK);
        return distance >= blocks
                   ? end_term()
                   : first_term() + CRL_BLOCK * (FORWARD ? blocks - 1 - distance : distance);
    }

    CRL_DEVICE void fetch_factors(T (&factors)[crl_block_steps], int32_t first) const {
        const int32_t own = position + crl_factor_row();
        const int32_t end = crl_factor_row() < rows ? end_term() : 0;
        const int32_t col = FORWARD ? first + crl_member() : own;
        const T *from =
            static_cast<const T *>(resident.store) +
            crl_panel_offset(&front, side(), FORWARD ? crl_stored_row(&front, own) : 0, col);
        const int64_t ld = crl_panel_ld(&front, col);
#pragma unroll
        for (int s = 0; s < crl_block_steps; s++) {
            const int32_t term = first + crl_mma_depth * s + crl_member();
            factors[s] = term < end
                             ? from[FORWARD ? crl_mma_depth * s * ld : crl_stored_row(&front, term)]
                             : T();
        }
    }

    // Asks for the blocks at the distances from `nearest` to below `end`, three lines a column.
    CRL_DEVICE void prefetch_factors(int nearest, int end) const {
        for (int distance = max(nearest, 0); distance < end && crl_warp_index() < 3; distance++) {
            const int32_t first = block_at(distance);
            const int32_t col = (FORWARD ? first : position) + crl_lane();
            const int32_t last_row = FORWARD ? position + rows - 1 : end_term() - 1;
            const int32_t row = min(
                (FORWARD ? position : first) + min(16 * crl_warp_index(), CRL_BLOCK - 1), last_row);
            if (first < end_term() && col < (FORWARD ? end_term() : position + rows)) {
                crl_prefetch_line(
                    static_cast<const T *>(resident.store) +
                    crl_panel_offset(&front, side(), crl_stored_row(&front, row), col));
            }
        }
    }

    CRL_DEVICE int farthest_chunk() const {
        return (CRL_CEIL_DIV(end_term() - first_term(), CHUNK * CRL_BLOCK) - 1) * CHUNK;
    }

    // The row of y or z that a term multiplies, or -1.
    CRL_DEVICE int32_t known_row(int32_t term) const {
        if (term >= end_term()) {
            return -1;
        }
        return FORWARD || term < front.pivots
                   ? front.first_pivot + term
                   : resident.tree.row[front.first_row + term - front.pivots];
    }

    CRL_DEVICE void await_vector(int nearest, bool is_eager) const {
        constexpr int COUNT = CHUNK * CRL_BLOCK * WIDTH / crl_sweep_threads;
        constexpr int ROW_STEP = crl_sweep_threads / WIDTH;
        const int column = threadIdx.x % WIDTH;
        const T *known = static_cast<const T *>(FORWARD ? v.y : v.z) + column;
        int32_t source[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            const int row = threadIdx.x / WIDTH + i * ROW_STEP;
            source[i] = known_row(block_at(nearest + row / CRL_BLOCK) + row % CRL_BLOCK);
        }
        T value[COUNT];
        crl_await(value, is_eager, [&](int i) {
            return source[i] >= 0 ? known + int64_t(source[i]) * WIDTH : nullptr;
        });
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            shared[(threadIdx.x / WIDTH + i * ROW_STEP) * sums_type::LD + column] = -value[i];
        }
    }

    CRL_DEVICE void add_slots(sums_type &sums) const {
        constexpr int AT_ONCE = WIDTH == 1 ? 2 : 1;
        constexpr int PER_ROW = sums_type::COUNT * AT_ONCE;
        const int32_t *first_slot =
            resident.plan.sweeps.first_slot + front.first_pivot + front.first_row + position;
        const T *slots = static_cast<const T *>(v.slots);
        int32_t slot[sums_type::ROWS];
        int32_t end[sums_type::ROWS];
#pragma unroll
        for (int r = 0; r < sums_type::ROWS; r++) {
            const int row = sums_type::row(r);
            slot[r] = row < rows ? first_slot[row] + crl_lane() % sums_type::SHARERS * AT_ONCE : 0;
            end[r] = row < rows ? first_slot[row + 1] : 0;
        }
        constexpr int LAST = sums_type::ROWS - 1;
        for (int done = 0;
             __any_sync(crl_all_lanes, slot[0] + done < end[0] || slot[LAST] + done < end[LAST]);
             done += sums_type::SHARERS * AT_ONCE) {
            T part[sums_type::ROWS * PER_ROW];
            crl_await(part, WIDTH == 1, [&](int i) {
                const int32_t from = slot[i / PER_ROW] + done + i % AT_ONCE;
                return from < end[i / PER_ROW] ? slots + int64_t(from) * WIDTH +
                                                     sums_type::column(i % PER_ROW / AT_ONCE)
                                               : nullptr;
            });
#pragma unroll
            for (int i = 0; i < sums_type::ROWS * PER_ROW; i++) {
                T &sum = sums.at(i / PER_ROW, i % PER_ROW / AT_ONCE);
                sum = sum + part[i];
            }
        }
    }

    // Calls visit(row, column, sum) for the sums that this lane is the first sharer of.
    template <class Visit>
    static CRL_DEVICE void for_each(sums_type &sums, Visit visit) {
#pragma unroll
        for (int i = 0; i < sums_type::ROWS * sums_type::COUNT; i++) {
            if (crl_lane() % sums_type::SHARERS == 0) {
                const int r = i / sums_type::COUNT;
                const int c = i % sums_type::COUNT;
                visit(sums_type::row(r), sums_type::column(c), sums.at(r, c));
            }
        }
    }

    static CRL_DEVICE void join_parts(sums_type &sums) {
        sums.at(0, 0) = crl_sum_lanes(sums.at(0, 0), 1, sums_type::SHARERS);
    }

    CRL_DEVICE void subtract_terms(sums_type &sums) const {
        for (int nearest = farthest_chunk(); nearest >= 0; nearest -= CHUNK) {
            T factors[CHUNK][crl_block_steps];
#pragma unroll
            for (int b = 0; b < CHUNK; b++) {
                fetch_factors(factors[b], block_at(nearest + b));
            }
            if (ahead) {
                prefetch_factors(nearest - ahead * CHUNK, nearest - (ahead - 1) * CHUNK);
            }
            // Only a last chunk is on the critical path, and only if few tasks poll with it.
            await_vector(nearest, nearest == 0 && (solves() || front.updates * WIDTH <= 1024));
            __syncthreads();
#pragma unroll
            for (int b = 0; b < CHUNK; b++) {
                if (WIDTH == 1 || block_at(nearest + b) < end_term()) {
                    sums.add(factors[b], shared + b * BLOCK_VALUES);
                }
            }
            if (nearest > 0) {
                __syncthreads();
            }
        }
        join_parts(sums);
    }

    CRL_DEVICE void solve_rows(sums_type &sums) const {
        const int64_t first = int64_t(front.first_pivot + position) * WIDTH;
        const T *from =
            static_cast<const T *>(resident.store) + crl_inverse_offset(&front, side(), position);
        const int own = crl_factor_row();
        T inverse[crl_block_steps];
#pragma unroll
        for (int s = 0; s < crl_block_steps; s++) {
            const int other = crl_mma_depth * s + crl_member();
            inverse[s] = own < rows && other < rows
                             ? from[FORWARD ? other + own * rows : own + other * rows]
                             : T();
        }
        for_each(sums, [&](int row, int column, T &sum) {
            sum = row < rows
                      ? static_cast<const T *>(FORWARD ? v.r : v.y)[first + row * WIDTH + column]
                      : T();
        });
        if (FORWARD && front.children > 0) {
            add_slots(sums);
        }
        subtract_terms(sums);
        T *rest = shared + CHUNK * BLOCK_VALUES;
        for_each(sums,
                 [&](int row, int column, T sum) { rest[row * sums_type::LD + column] = sum; });
        __syncthreads();
        sums_type solved;
        solved.add(inverse, rest);
        join_parts(solved);
        for_each(solved, [&](int row, int column, T value) {
            if (row < rows) {
                crl_publish(static_cast<T *>(FORWARD ? v.y : v.z) + first + row * WIDTH + column,
                            value);
            }
        });
    }

    CRL_DEVICE void update_rows(sums_type &sums) const {
        const int32_t *slot_of_row =
            resident.plan.sweeps.slot_of_row + front.first_row + position - front.pivots;
        const int32_t own_slot = crl_lane() < rows ? slot_of_row[crl_lane()] : 0;
        if (front.children > 0) {
            add_slots(sums);
        }
        subtract_terms(sums);
        const int32_t slot[] = {crl_shuffle(own_slot, sums_type::row(0)),
                                crl_shuffle(own_slot, sums_type::row(sums_type::ROWS - 1))};
        for_each(sums, [&](int row, int column, T sum) {
            if (row < rows) {
                crl_publish(static_cast<T *>(v.slots) +
                                int64_t(row % 2 ? slot[1] : slot[0]) * WIDTH + column,
                            sum);
            }
        });
    }
};

template <class T, int WIDTH, bool FORWARD>
__global__ void __launch_bounds__(crl_sweep_threads, sizeof(T) > 8 ? 2
                                                     : WIDTH == 1  ? T_OCC1
                                                                   : T_OCC32)
    crl_sweep_kernel(const __grid_constant__ crl_resident resident,
                     const __grid_constant__ crl_vectors v, int ahead) {
    using sweep_type = crl_block_sweep<T, WIDTH, FORWARD>;
    __shared__ T shared[(sweep_type::CHUNK + 1) * sweep_type::BLOCK_VALUES];
    const int32_t ticket = crl_take_ticket(resident.report, FORWARD);
    if (ticket < 0) {
        return;
    }
    const crl_sweep_task task =
        (FORWARD ? resident.plan.sweeps.forward : resident.plan.sweeps.backward)[ticket];
    const crl_front front = resident.plan.front[task.front];
    const sweep_type sweep = {
        resident, v, front, task.position, crl_sweep_rows(&front, task.position), shared, ahead};
    if (ahead) {
        sweep.prefetch_factors(sweep.farthest_chunk() - (ahead - 1) * sweep_type::CHUNK,
                               sweep.farthest_chunk() + sweep_type::CHUNK);
    }
    crl_sums<T, WIDTH> sums;
    if (sweep.solves()) {
        sweep.solve_rows(sums);
    } else {
        sweep.update_rows(sums);
    }
}

} // namespace

#endif
