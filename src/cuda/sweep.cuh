// The sweeps above the subtrees, a thread block a task of CRL_BLOCK rows. Each warp owns eight of
// the rows, and fetches its part of the factors into registers before it awaits the values that
// they multiply. The factors are read once, whatever the number of right-hand sides.
#ifndef CRL_SWEEP_CUH
#define CRL_SWEEP_CUH

#include "await.cuh"
#include "mma.cuh"

namespace {

constexpr int crl_sweep_threads = CRL_TALL_ROWS;
// A lane holds the factors' entries in its group's row, and in every fourth column from its
// member's.
constexpr int crl_block_steps = CRL_BLOCK / crl_mma_depth;

CRL_DEVICE int crl_factor_row() {
    return 8 * crl_warp_index() + crl_group();
}

// A lane's sums: PACKS packs of columns for each of ROWS rows. SHARERS lanes hold a part of each.
template <class T, int WIDTH>
struct crl_sums;

template <class T>
struct crl_sums<T, 1> {
    using pack = crl_pack<T, 1>;
    static constexpr int ROWS = 1;
    static constexpr int PACKS = 1;
    static constexpr int SHARERS = 4;
    static constexpr int LD = 1; // of a block of vector rows in shared memory
    T sum = T();

    static CRL_DEVICE int row(int) {
        return crl_factor_row();
    }

    static CRL_DEVICE int column(int) {
        return 0;
    }

    CRL_DEVICE pack get(int, int) const {
        return {{sum}};
    }

    CRL_DEVICE void subtract(int, int, pack part) {
        sum = sum - part.value[0];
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

    CRL_DEVICE void join_parts() {
        sum = crl_sum_lanes(sum, 1, SHARERS);
    }
};

// The product is formed transposed, so that the right-hand sides fill the tensor cores' long side.
template <class T>
struct crl_sums<T, CRL_WIDE> {
    using pack = crl_pack<T, 2>;
    static constexpr int ROWS = 2;
    static constexpr int PACKS = CRL_WIDE / 16;
    static constexpr int SHARERS = 1;
    static constexpr int LD = CRL_WIDE + 32 / sizeof(T);
    crl_product<T, 2 * PACKS, 1> product;

    static CRL_DEVICE int row(int r) {
        return 8 * crl_warp_index() + 2 * crl_member() + r;
    }

    static CRL_DEVICE int column(int p) {
        return 16 * p + 2 * crl_group();
    }

    CRL_DEVICE pack get(int r, int p) const {
        return {{product.sum[2 * p][0][r], product.sum[2 * p + 1][0][r]}};
    }

    CRL_DEVICE void subtract(int r, int p, pack part) {
        const pack rest = get(r, p) - part;
        product.sum[2 * p][0][r] = rest.value[0];
        product.sum[2 * p + 1][0][r] = rest.value[1];
    }

    CRL_DEVICE void add(const T (&factors)[crl_block_steps], const T *vector) {
#pragma unroll
        for (int s = 0; s < crl_block_steps; s++) {
            const T *known = vector + (crl_mma_depth * s + crl_member()) * LD;
            const pack low = *reinterpret_cast<const pack *>(known + column(0));
            const pack high = *reinterpret_cast<const pack *>(known + column(1));
            const T left[] = {low.value[0], low.value[1], high.value[0], high.value[1]};
            const T right[] = {factors[s]};
            product.add(left, right);
        }
    }

    CRL_DEVICE void join_parts() {
    }
};

// The sums are kept negated: a task's terms, less its right-hand side and its slots.
template <class T, int WIDTH, bool FORWARD>
struct crl_block_sweep {
    using sums_type = crl_sums<T, WIDTH>;
    using pack = typename sums_type::pack;
    static constexpr int CHUNK =
        WIDTH == 1 ? 4 : 1; // blocks of factors that are in flight together
    static constexpr int BLOCK_VALUES = CRL_BLOCK * sums_type::LD;
    static constexpr int OWN_PACKS = sums_type::ROWS * sums_type::PACKS;

    const crl_resident &resident;
    const crl_vectors &v;
    const crl_front &front;
    int32_t position;
    int32_t rows;
    T *shared; // two halves of CHUNK blocks of the vector, used in turn
    sums_type sums;
    int half;

    CRL_DEVICE const T *store() const {
        return static_cast<const T *>(resident.store);
    }

    CRL_DEVICE int side() const {
        return FORWARD ? v.side : !v.side;
    }

    CRL_DEVICE bool solves() const {
        return !FORWARD || position < front.pivots;
    }

    // Lanes past the task's last row repeat it, and their sums are dropped.
    CRL_DEVICE int32_t own_position() const {
        return position + min(crl_factor_row(), rows - 1);
    }

    CRL_DEVICE T *next_half() {
        half ^= 1;
        return shared + half * CHUNK * BLOCK_VALUES;
    }

    static CRL_DEVICE pack *pack_at(void *vector, int64_t row, int column) {
        return reinterpret_cast<pack *>(static_cast<T *>(vector) + row * WIDTH + column);
    }

    // Adds the terms from `first` to below `end` of those that factors[term * stride] multiplies
    // by row known(term) of y or z. They are at most a chunk; `first` may be negative.
    template <class Known>
    CRL_DEVICE void add_chunk(const T *factors, int32_t stride, int32_t first, int32_t end,
                              Known known, bool is_eager) {
        T own[CHUNK][crl_block_steps];
        factors += int64_t(first + crl_member()) * stride;
#pragma unroll
        for (int i = 0; i < CHUNK * crl_block_steps; i++) {
            const bool is_term = unsigned(first + crl_member() + crl_mma_depth * i) < unsigned(end);
            own[i / crl_block_steps][i % crl_block_steps] =
                is_term ? factors[crl_mma_depth * i * stride] : T();
        }
        // Rows that are no terms repeat one that is, and meet zeros.
        constexpr int ROW_THREADS = WIDTH / pack::COUNT;
        constexpr int ROW_STEP = crl_sweep_threads / ROW_THREADS;
        constexpr int COUNT = CHUNK * CRL_BLOCK / ROW_STEP;
        const int row = threadIdx.x / ROW_THREADS;
        const int column = threadIdx.x % ROW_THREADS * pack::COUNT;
        const pack *from[COUNT];
        pack value[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            from[i] = pack_at(FORWARD ? v.y : v.z,
                              known(min(max(first + row + i * ROW_STEP, 0), end - 1)), column);
        }
        crl_await<false>(value, from, is_eager);
        T *vector = next_half();
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            *reinterpret_cast<pack *>(vector + (row + i * ROW_STEP) * sums_type::LD + column) =
                value[i];
        }
        __syncthreads();
#pragma unroll
        for (int b = 0; b < CHUNK; b++) {
            sums.add(own[b], vector + b * BLOCK_VALUES);
        }
    }

    // Chunks are cut so that the one that is known last is full: it alone is on the critical path.
    // Polling is eager only for that one, and only if few tasks poll with it.
    CRL_DEVICE void add_forward_terms() {
        constexpr int SPAN = CHUNK * CRL_BLOCK;
        const int32_t terms = min(position, front.pivots);
        const int32_t row = crl_stored_row(&front, own_position());
        const bool may_be_eager = solves() || front.updates * WIDTH <= 1024;
        for (int32_t col = 0; col < terms; col += front.width) {
            const T *factors = store() + crl_panel_offset(&front, side(), row, col);
            const int32_t count = min(terms - col, front.width);
            auto known = [&](int32_t term) {
                return front.first_pivot + col + term;
            };
            for (int32_t first = CRL_ROUND_UP(count, CRL_BLOCK) - CRL_ROUND_UP(count, SPAN);
                 first < count; first += SPAN) {
                add_chunk(factors, front.height - col, first, count, known,
                          may_be_eager && col + first + SPAN >= terms);
            }
        }
    }

    // The update rows from the last up, then the later pivot rows.
    CRL_DEVICE void add_backward_terms() {
        constexpr int SPAN = CHUNK * CRL_BLOCK;
        const T *column = store() + crl_panel_offset(&front, side(), 0, own_position());
        const int32_t *update_row = resident.tree.row + front.first_row;
        const int32_t later = position + rows;
        for (int32_t first = CRL_ROUND_UP(front.updates, SPAN) - SPAN; first >= 0; first -= SPAN) {
            add_chunk(
                column + front.pivots + front.gap, 1, first, front.updates,
                [&](int32_t term) { return __ldg(update_row + term); },
                first == 0 && later == front.pivots);
        }
        for (int32_t first = CRL_ROUND_UP(front.pivots - later, SPAN) - SPAN; first >= 0;
             first -= SPAN) {
            add_chunk(
                column + later, 1, first, front.pivots - later,
                [&](int32_t term) { return front.first_pivot + later + term; }, first == 0);
        }
    }

    CRL_DEVICE void subtract_slots() {
        constexpr int AT_ONCE = sizeof(pack) > 16 ? 1 : 2;
        constexpr int LAST = sums_type::ROWS - 1;
        const int32_t *first_slot =
            resident.plan.sweeps.first_slot + front.first_pivot + front.first_row + position;
        int32_t slot[sums_type::ROWS];
        int32_t count[sums_type::ROWS];
#pragma unroll
        for (int r = 0; r < sums_type::ROWS; r++) {
            const int row = min(sums_type::row(r), rows);
            slot[r] = first_slot[row] + crl_lane() % sums_type::SHARERS * AT_ONCE;
            count[r] = first_slot[min(row + 1, rows)] - slot[r];
        }
        for (int done = 0; __any_sync(crl_all_lanes, done < max(count[0], count[LAST]));
             done += sums_type::SHARERS * AT_ONCE) {
            const pack *from[AT_ONCE * OWN_PACKS];
            pack part[AT_ONCE * OWN_PACKS];
#pragma unroll
            for (int i = 0; i < AT_ONCE * OWN_PACKS; i++) {
                const int r = i % OWN_PACKS / sums_type::PACKS;
                const int next = done + i / OWN_PACKS;
                from[i] = next < count[r] ? pack_at(v.slots, slot[r] + next,
                                                    sums_type::column(i % sums_type::PACKS))
                                          : nullptr;
            }
            crl_await<true>(part, from, WIDTH == 1);
#pragma unroll
            for (int i = 0; i < AT_ONCE * OWN_PACKS; i++) {
                sums.subtract(i % OWN_PACKS / sums_type::PACKS, i % sums_type::PACKS, part[i]);
            }
        }
    }

    // Calls visit(r, p) for the packs that this lane is the first sharer of.
    template <class Visit>
    static CRL_DEVICE void for_each_pack(int end_row, Visit visit) {
#pragma unroll
        for (int i = 0; i < OWN_PACKS; i++) {
            if (crl_lane() % sums_type::SHARERS == 0 &&
                sums_type::row(i / sums_type::PACKS) < end_row) {
                visit(i / sums_type::PACKS, i % sums_type::PACKS);
            }
        }
    }

    CRL_DEVICE void solve_rows(const T (&negated_inverse)[crl_block_steps]) {
        T *rest = next_half();
        for_each_pack(CRL_BLOCK, [&](int r, int p) {
            *reinterpret_cast<pack *>(rest + sums_type::row(r) * sums_type::LD +
                                      sums_type::column(p)) = sums.get(r, p);
        });
        __syncthreads();
        sums_type solved;
        solved.add(negated_inverse, rest);
        solved.join_parts();
        for_each_pack(rows, [&](int r, int p) {
            const int32_t row = front.first_pivot + position + sums_type::row(r);
            crl_publish(pack_at(FORWARD ? v.y : v.z, row, sums_type::column(p)), solved.get(r, p));
        });
    }

    CRL_DEVICE void run() {
        int32_t slot[sums_type::ROWS];
        if (solves()) {
            const int64_t inverse = crl_inverse_offset(&front, side(), position);
            crl_prefetch(store() + inverse, rows * rows * sizeof(T), threadIdx.x,
                         crl_sweep_threads);
            for_each_pack(rows, [&](int r, int p) {
                const int32_t row = front.first_pivot + position + sums_type::row(r);
                sums.subtract(r, p, *pack_at(FORWARD ? v.r : v.y, row, sums_type::column(p)));
            });
        } else {
            const int32_t *slot_of_row =
                resident.plan.sweeps.slot_of_row + front.first_row + position - front.pivots;
            for_each_pack(rows,
                          [&](int r, int) { slot[r] = __ldg(slot_of_row + sums_type::row(r)); });
        }
        if (FORWARD && front.children > 0) {
            subtract_slots();
        }
        T negated_inverse[crl_block_steps];
        const T *inverse = store() + crl_inverse_offset(&front, side(), position);
        const int own = own_position() - position;
#pragma unroll
        for (int s = 0; s < crl_block_steps; s++) {
            const int other = crl_mma_depth * s + crl_member();
            negated_inverse[s] = solves() && other < rows
                                     ? -inverse[FORWARD ? other + own * rows : own + other * rows]
                                     : T();
        }
        FORWARD ? add_forward_terms() : add_backward_terms();
        sums.join_parts();
        if (solves()) {
            solve_rows(negated_inverse);
        } else {
            for_each_pack(rows, [&](int r, int p) {
                crl_publish(pack_at(v.slots, slot[r], sums_type::column(p)),
                            pack() - sums.get(r, p));
            });
        }
    }
};

// A tall task, a thread a row: the factors of a block, then the slots, then the values of y.
template <class T>
CRL_DEVICE void crl_update_tall(const crl_resident &resident, const crl_vectors &v,
                                const crl_front &front, crl_sweep_task task) {
    using pack = crl_pack<T, 1>;
    const bool has_row = int(threadIdx.x) < task.rows;
    const int32_t position = task.position + min(int(threadIdx.x), task.rows - 1);
    if (crl_warp_index() * crl_warp >= task.rows) {
        return;
    }
    const int32_t *first_slot =
        resident.plan.sweeps.first_slot + front.first_pivot + front.first_row + position;
    const int32_t end_slot = first_slot[1];
    const int32_t own_slot =
        resident.plan.sweeps.slot_of_row[front.first_row + position - front.pivots];
    int32_t slot = first_slot[0];
    pack sum = {};
    for (int32_t col = 0; col == 0 || col < front.pivots; col += CRL_BLOCK) {
        const T *column = static_cast<const T *>(resident.store) +
                          crl_panel_offset(&front, v.side, position + front.gap, col);
        const int32_t ld = crl_panel_ld(&front, col);
        T factors[CRL_BLOCK];
#pragma unroll
        for (int j = 0; j < CRL_BLOCK; j++) {
            factors[j] = col + j < front.pivots ? column[j * ld] : T();
        }
        for (; __any_sync(crl_all_lanes, slot < end_slot); slot += 2) {
            const pack *slots = static_cast<const pack *>(v.slots) + slot;
            const pack *const from[] = {slot < end_slot ? slots : nullptr,
                                        slot + 1 < end_slot ? slots + 1 : nullptr};
            pack part[2];
            crl_await<true>(part, from, true);
            sum.value[0] = sum.value[0] + part[0].value[0] + part[1].value[0];
        }
        const pack *y = static_cast<const pack *>(v.y) + front.first_pivot + col + crl_lane();
        const pack *const from[] = {col + crl_lane() < front.pivots ? y : nullptr};
        pack known[1];
        crl_await<true>(known, from, front.updates <= 1024);
        T part[2] = {};
#pragma unroll
        for (int j = 0; j < CRL_BLOCK; j++) {
            part[j % 2] = crl_fma(factors[j], crl_shuffle(known[0].value[0], j), part[j % 2]);
        }
        sum.value[0] = sum.value[0] - (part[0] + part[1]);
    }
    if (has_row) {
        crl_publish(static_cast<pack *>(v.slots) + own_slot, sum);
    }
}

template <class T, int WIDTH, bool FORWARD>
__global__ void __launch_bounds__(crl_sweep_threads, sizeof(T) > 8 ? 2 : 4)
    crl_sweep_kernel(const __grid_constant__ crl_resident resident,
                     const __grid_constant__ crl_vectors v) {
    using sweep_type = crl_block_sweep<T, WIDTH, FORWARD>;
    __shared__ __align__(32) T shared[2 * sweep_type::CHUNK * sweep_type::BLOCK_VALUES];
    const int32_t ticket = crl_take_ticket(resident.report, FORWARD);
    if (ticket < 0) {
        return;
    }
    const crl_sweep_task task =
        resident.plan.sweeps.list[crl_sweep_list_for(FORWARD, WIDTH)].task[ticket];
    const crl_front front = resident.plan.front[task.front];
    if (FORWARD && WIDTH == 1 && task.rows > CRL_BLOCK) {
        crl_update_tall<T>(resident, v, front, task);
    } else {
        sweep_type{resident, v, front, task.position, task.rows, shared, {}, 0}.run();
    }
}

} // namespace

#endif
