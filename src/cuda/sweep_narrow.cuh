// The sweeps above the groves for one right-hand side or a few, a thread block a task. A pack is
// one row of the vectors.
//
// The terms that arrive last are on the critical path, where every barrier and shuffle shows. So
// one warp for each right-hand side takes these near blocks and the inverse, a lane a row. The far
// ones are bound by memory, and all warps share them: lanes go down the columns of the factors,
// which a warp fetches into registers before it awaits what they multiply.
#ifndef CRL_SWEEP_NARROW_CUH
#define CRL_SWEEP_NARROW_CUH

#include "copy.cuh"
#include "sweep_task.cuh"

namespace {

// A block of the factors in shared memory. The padding keeps the rows in different banks.
template <class T>
struct crl_square {
    using pack = crl_pack<T, 16 / sizeof(T)>;
    static constexpr int PACKS = CRL_BLOCK / pack::COUNT;
    pack row[CRL_BLOCK][PACKS + 1];

    // Starts copying `lines` runs of `length` values, which are its rows or else its columns. The
    // rest is zero.
    CRL_DEVICE void fetch(const T *from, int32_t ld, int length, int lines, bool are_rows) {
        constexpr int LD = (PACKS + 1) * pack::COUNT;
        T *to = &row[0][0].value[0] + crl_lane() * (are_rows ? 1 : LD);
#pragma unroll
        for (int i = 0; i < CRL_BLOCK / crl_sweep_warps; i++) {
            const int line = i * crl_sweep_warps + crl_warp_index();
            const bool is_inside = crl_lane() < length && line < lines;
            crl_copy_async<sizeof(T)>(to + line * (are_rows ? LD : 1),
                                      from + (is_inside ? line * ld + crl_lane() : 0),
                                      is_inside ? sizeof(T) : 0);
        }
    }

    CRL_DEVICE void read_own_row(T (&factors)[CRL_BLOCK]) const {
#pragma unroll
        for (int i = 0; i < PACKS; i++) {
            const pack some = row[crl_lane()][i];
            memcpy(factors + i * pack::COUNT, &some, sizeof some);
        }
    }
};

// As many as the far ones need for their head start, if shared memory allows.
template <class T>
constexpr int crl_near_blocks = sizeof(T) > 8 ? 1 : 3;

template <class T, int WIDTH>
struct crl_narrow_memory {
    crl_pack<T, WIDTH> rows[2][crl_sweep_threads];
    crl_pack<T, WIDTH> far_terms[crl_sweep_warps][CRL_BLOCK];
    crl_square<T> inverse;
    crl_square<T> near[crl_near_blocks<T>];
};

template <class T, int WIDTH, bool FORWARD, bool IS_BATCH>
struct crl_narrow_sweep : crl_sweep_view<T, WIDTH, FORWARD, IS_BATCH> {
    using view = crl_sweep_view<T, WIDTH, FORWARD, IS_BATCH>;
    using view::front;
    using view::task;
    using view::v;
    using view::view;
    using pack = crl_pack<T, WIDTH>;
    using single = crl_pack<T, 1>;
    static constexpr int SHARE = CRL_BLOCK / crl_sweep_warps; // of a block, for each warp
    static constexpr int NEAR = crl_near_blocks<T>;
    static_assert(WIDTH <= crl_sweep_warps, "each right-hand side has a warp");

    static CRL_DEVICE crl_narrow_memory<T, WIDTH> &shared() {
        return *crl_dynamic_shared<crl_narrow_memory<T, WIDTH>>();
    }

    // The warp's right-hand side, if this is below WIDTH. The last warp has the fewest far blocks.
    static CRL_DEVICE int own_column() {
        return crl_sweep_warps - 1 - crl_warp_index();
    }

    // Some values of each of a row's slots, from `column` on.
    template <class Pack>
    CRL_DEVICE Pack sum_slots(int row, int column) const {
        constexpr int AT_ONCE = sizeof(Pack) <= 8 ? 4 : 2;
        int32_t slot = this->first_slots()[min(row, task.rows)];
        const int32_t end = this->first_slots()[min(row + 1, task.rows)];
        const T *slots = static_cast<const T *>(v.slots) + column;
        Pack sum = {};
        for (; __any_sync(crl_all_lanes, slot < end); slot += AT_ONCE) {
            const Pack *from[AT_ONCE];
            Pack part[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                const T *values = slot + i < end ? slots + int64_t(slot + i) * WIDTH : nullptr;
                from[i] = reinterpret_cast<const Pack *>(values);
            }
            crl_await<true>(part, from, true);
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                sum = sum + part[i];
            }
        }
        return sum;
    }

    // Gives a warp the values of all its lanes.
    template <class Pack>
    static CRL_DEVICE const Pack *share(const Pack &own) {
        void *room = shared().rows[0] + crl_warp_index() * crl_warp;
        Pack *all = static_cast<Pack *>(__builtin_assume_aligned(room, 16));
        __syncwarp();
        all[crl_lane()] = own;
        __syncwarp();
        return all;
    }

    template <class Pack>
    static CRL_DEVICE Pack multiply_row(const T (&factors)[CRL_BLOCK], const Pack *known) {
        constexpr int PARTS = Pack::COUNT == 1 ? 4 : 1; // independent sums hide their latency
        Pack part[PARTS] = {};
#pragma unroll
        for (int j = 0; j < CRL_BLOCK; j++) {
            part[j % PARTS] = crl_fma(factors[j], known[j], part[j % PARTS]);
        }
        if constexpr (PARTS == 4) {
            return (part[0] + part[1]) + (part[2] + part[3]);
        } else {
            return part[0];
        }
    }

    // ---- The far blocks ----

    // A row's factors in the block of columns from `col`, with zeros from column `end` on.
    CRL_DEVICE void fetch_row(int row, int32_t col, int32_t end, T (&factors)[CRL_BLOCK]) const {
        const T *entry = this->factors(crl_stored_row(&front, this->position(row)), col);
        const int32_t ld = crl_panel_ld(&front, col);
#pragma unroll
        for (int j = 0; j < CRL_BLOCK; j++) {
            factors[j] = col + j < end ? entry[j * ld] : T();
        }
    }

    // A warp's rows of one column. Several right-hand sides keep a warp from its loads for long
    // enough that this pays.
    CRL_DEVICE void prefetch_column(int first_row, int32_t col) const {
        const T *run = this->factors(crl_stored_row(&front, this->position(first_row)), col);
        crl_prefetch_line(run);
        crl_prefetch_line(run + CRL_BLOCK / 2);
    }

    // A row's terms in the blocks of columns that start at `first`, `first + step` and so on, up to
    // column `end`.
    CRL_DEVICE pack forward_terms(int row, int32_t first, int32_t step, int32_t end) const {
        pack sum = {};
        for (int32_t col = first; col < end; col += step) {
            T factors[CRL_BLOCK];
            fetch_row(row, col, end, factors);
            if (WIDTH > 1 && col + step + crl_lane() < end) {
                prefetch_column(row - crl_lane(), col + step + crl_lane());
            }
            const pack *const from[] = {
                reinterpret_cast<const pack *>(this->solved_row(min(col + crl_lane(), end - 1)))};
            pack own[1];
            crl_await<false>(own, from, may_be_eager() && col + CRL_BLOCK >= front.pivots);
            sum = sum + multiply_row(factors, share(own[0]));
        }
        return sum;
    }

    // Awaits a row of z for each thread, and gives them all to the thread block. The two buffers
    // are used in turn, so that one barrier a step is enough.
    static CRL_DEVICE const pack *await_rows(const pack *own, bool is_inside, int &turn) {
        const pack *const from[] = {own};
        pack value[1];
        crl_await<false>(value, from, false);
        turn ^= 1;
        pack *awaited = shared().rows[turn];
        awaited[threadIdx.x] = is_inside ? value[0] : pack();
        __syncthreads();
        return awaited;
    }

    // Adds `count` rows of this warp's columns, from the last up; row i multiplies *known(i). For
    // one right-hand side, a lane takes some rows of all those columns, and has a sum for each.
    template <class Known>
    CRL_DEVICE void add_backward_rows(pack (&sum)[SHARE], int32_t stored_row, int32_t count,
                                      Known known, int &turn) const {
        constexpr int ROWS = crl_sweep_threads;
        const int own = SHARE * crl_warp_index();
        const T *column = this->factors(stored_row, this->position(own));
        const int32_t ld = crl_panel_ld(&front, task.position);
        for (int32_t first = CRL_ROUND_UP(count, ROWS) - ROWS; first >= 0; first -= ROWS) {
            // Rows and columns past the end repeat the last.
            const int32_t awaited_row = first + int(threadIdx.x);
            const pack *from = known(min(awaited_row, count - 1));
            T factors[crl_sweep_warps][SHARE];
#pragma unroll
            for (int b = 0; b < crl_sweep_warps; b++) {
                const T *entry = column + min(first + b * CRL_BLOCK + crl_lane(), count - 1);
#pragma unroll
                for (int j = 0; j < SHARE; j++) {
                    factors[b][j] = *entry;
                    entry += own + j + 1 < task.rows ? ld : 0;
                }
            }
            const pack *awaited = await_rows(from, awaited_row < count, turn);
#pragma unroll
            for (int b = 0; b < crl_sweep_warps; b++) {
                const pack row = awaited[b * CRL_BLOCK + crl_lane()];
#pragma unroll
                for (int j = 0; j < SHARE; j++) {
                    sum[j] = crl_fma(factors[b][j], row, sum[j]);
                }
            }
        }
    }

    // For several, so many sums would not fit the registers. Four lanes then share one column.
    template <class Known>
    CRL_DEVICE void add_backward_rows(pack (&sum)[2], int32_t stored_row, int32_t count,
                                      Known known, int &turn) const {
        constexpr int ROWS = crl_sweep_threads;
        const int member = crl_lane() % 4;
        const T *column = this->factors(stored_row, this->position(threadIdx.x / 4));
        for (int32_t first = CRL_ROUND_UP(count, ROWS) - ROWS; first >= 0; first -= ROWS) {
            const int32_t awaited_row = first + int(threadIdx.x);
            const pack *from = known(min(awaited_row, count - 1));
            T factors[ROWS / 4];
#pragma unroll
            for (int i = 0; i < ROWS / 4; i++) {
                factors[i] = first + member + 4 * i < count ? column[first + member + 4 * i] : T();
            }
            if (first > 0) {
                const T *next = column + first - ROWS + ROWS / 8 * member;
                crl_prefetch_line(next);
                crl_prefetch_line(next + ROWS / 2);
            }
            const pack *awaited = await_rows(from, awaited_row < count, turn);
#pragma unroll
            for (int i = 0; i < ROWS / 4; i++) {
                sum[i % 2] = crl_fma(factors[i], awaited[member + 4 * i], sum[i % 2]);
            }
        }
    }

    // Pairs of lanes swap halves of their sums, until each lane has one sum left. As a loop, this
    // would not keep the sums in registers.
    template <int HALF>
    static CRL_DEVICE pack fold_sums(pack (&sum)[SHARE]) {
        const bool is_upper = crl_lane() & 4 * HALF;
#pragma unroll
        for (int i = 0; i < HALF; i++) {
            const pack given = crl_choose(is_upper, sum[i], sum[i + HALF]);
            const pack kept = crl_choose(is_upper, sum[i + HALF], sum[i]);
            sum[i] = kept + crl_shuffle(given, crl_lane() ^ 4 * HALF);
        }
        if constexpr (HALF > 1) {
            fold_sums<HALF / 2>(sum);
        }
        return sum[0];
    }

    // The terms of the task's row SHARE * warp + lane / 4: those of the update rows, and then of
    // the later pivot rows, without the first `near` blocks of the two together.
    CRL_DEVICE pack far_backward_terms(int near) const {
        const int near_pivots = min(later_blocks(), near);
        const int32_t first_update = min((near - near_pivots) * CRL_BLOCK, front.updates);
        const int32_t first_later = min(task.position + (1 + near) * CRL_BLOCK, front.pivots);
        auto of_update = [&](int32_t i) {
            return static_cast<const pack *>(v.z) + this->update_row(first_update + i);
        };
        auto of_later = [&](int32_t i) {
            return reinterpret_cast<const pack *>(this->solved_row(first_later + i));
        };
        pack sum[WIDTH == 1 ? SHARE : 2] = {};
        int turn = 0;
        add_backward_rows(sum, front.pivots + front.gap + first_update,
                          front.updates - first_update, of_update, turn);
        add_backward_rows(sum, first_later, front.pivots - first_later, of_later, turn);
        if constexpr (WIDTH == 1) {
            return crl_sum_lanes(fold_sums<SHARE / 2>(sum), 1, 4);
        } else {
            return crl_sum_lanes(sum[0] + sum[1], 1, 4);
        }
    }

    CRL_DEVICE void sum_far_terms(int near) const {
        if constexpr (FORWARD) {
            shared().far_terms[crl_warp_index()][crl_lane()] =
                forward_terms(crl_lane(), CRL_BLOCK * crl_warp_index(), CRL_BLOCK * crl_sweep_warps,
                              min(CRL_BLOCK * (term_blocks() - near), front.pivots));
        } else {
            const pack terms = far_backward_terms(near);
            if (crl_lane() % 4 == 0) {
                shared().far_terms[0][threadIdx.x / 4] = terms;
            }
        }
    }

    // Follows that and a barrier.
    static CRL_DEVICE single own_far_terms() {
        single sum = {};
#pragma unroll
        for (int warp = 0; warp < (FORWARD ? crl_sweep_warps : 1); warp++) {
            sum = sum + single{{shared().far_terms[warp][crl_lane()].value[own_column()]}};
        }
        return sum;
    }

    // ---- The near blocks ----

    // The front's diagonal blocks after this one.
    CRL_DEVICE int later_blocks() const {
        return (front.pivots - 1 - task.position) / CRL_BLOCK;
    }

    CRL_DEVICE int term_blocks() const {
        return FORWARD ? CRL_CEIL_DIV(min(task.position, front.pivots), CRL_BLOCK)
                       : later_blocks() + CRL_CEIL_DIV(front.updates, CRL_BLOCK);
    }

    CRL_DEVICE int near_blocks() const {
        return min(term_blocks(), NEAR);
    }

    // The position of the block of terms that arrives last, or of an earlier one.
    CRL_DEVICE int32_t near_position(int earlier) const {
        if (FORWARD) {
            return (term_blocks() - 1 - earlier) * CRL_BLOCK;
        }
        const int later = later_blocks();
        return earlier < later ? task.position + (earlier + 1) * CRL_BLOCK
                               : front.pivots + (earlier - later) * CRL_BLOCK;
    }

    CRL_DEVICE void fetch_near(int earlier) const {
        const int32_t first = near_position(earlier);
        const int terms = crl_sweep_rows(&front, first);
        const int32_t col = FORWARD ? first : task.position;
        const T *block =
            this->factors(crl_stored_row(&front, FORWARD ? task.position : first), col);
        shared().near[earlier].fetch(block, crl_panel_ld(&front, col), FORWARD ? task.rows : terms,
                                     FORWARD ? terms : task.rows, !FORWARD);
    }

    // The row of y or z that this lane awaits for such a block.
    CRL_DEVICE int32_t near_row(int earlier) const {
        const int32_t first = near_position(earlier);
        const int32_t position = first + min(crl_lane(), crl_sweep_rows(&front, first) - 1);
        return FORWARD || first < front.pivots ? front.first_pivot + position
                                               : this->update_row(position - front.pivots);
    }

    CRL_DEVICE const single *own_value(int32_t row) const {
        return static_cast<const single *>(FORWARD ? v.y : v.z) + int64_t(row) * WIDTH +
               own_column();
    }

    CRL_DEVICE void fetch_inverse() const {
        const int order = this->block_order();
        shared().inverse.fetch(this->inverse_at(0, 0), order, order, order, FORWARD);
    }

    // Polling is eager only on the critical path, and only if few tasks poll the same rows.
    CRL_DEVICE bool may_be_eager() const {
        return this->solves() || front.updates <= 1024;
    }

    CRL_DEVICE single near_terms(int earlier, const single *address, single peeked) const {
        T factors[CRL_BLOCK];
        shared().near[earlier].read_own_row(factors);
        single known[] = {peeked};
        const single *const from[] = {address};
        if (__any_sync(crl_all_lanes, crl_is_pending(peeked))) {
            crl_await<false>(known, from, may_be_eager());
        }
        return multiply_row(factors, share(known[0]));
    }

    // Multiplies a warp's right-hand side by the inverse, and publishes it.
    CRL_DEVICE single solve(single rest) const {
        const single *rests = share(rest);
        T factors[CRL_BLOCK];
        shared().inverse.read_own_row(factors);
        const single solved = multiply_row(factors, rests);
        if (crl_lane() < this->block_order()) {
            T *row = this->solved_row(task.position + crl_lane());
            crl_publish(reinterpret_cast<single *>(row + own_column()), solved);
        }
        return solved;
    }

    // ---- The three kinds of task ----

    // Starts on all that run_block needs of the plan and of the near blocks. Nothing here waits for
    // a load, which would hold up the far blocks.
    CRL_DEVICE void fetch_ahead() const {
#pragma unroll 1
        for (int i = 0; i < near_blocks(); i++) {
            fetch_near(i);
        }
        if (!FORWARD && int(threadIdx.x) < min(front.updates, NEAR * CRL_BLOCK)) {
            crl_prefetch_to_l1(this->update_rows() + threadIdx.x);
        }
        if (this->solves()) {
            fetch_inverse();
        } else {
            crl_prefetch_line(this->slots_of_rows());
        }
        crl_end_copy_group();
    }

    // The right-hand side joins the terms last, so that they are not each rounded to its size.
    CRL_DEVICE void run_block() const {
        const int lane = crl_lane();
        const bool has_column = own_column() < WIDTH;
        const int near = near_blocks();
        const bool has_far_terms = term_blocks() > near;
        fetch_ahead();
        crl_await_earlier_kernels();

        single own = {};
        if (has_column && this->solves()) {
            const single *input = static_cast<const single *>(FORWARD ? v.r : v.y) + own_column();
            own =
                this->taken(input[int64_t(front.first_pivot + this->position(lane)) * WIDTH], lane);
        }
        if (has_column && FORWARD) {
            own = own + sum_slots<single>(lane, own_column());
        }
        if (has_far_terms) {
            sum_far_terms(near);
        }
        const int32_t slot = this->solves() ? 0 : this->slot_of(lane);
        const single *address[NEAR];
        single peeked[NEAR];
#pragma unroll
        for (int i = 0; i < NEAR; i++) {
            address[i] = has_column && i < near ? own_value(near_row(i)) : nullptr;
        }
#pragma unroll
        for (int i = 0; i < NEAR; i++) {
            peeked[i] = address[i] ? crl_peek(address[i]) : single();
        }
        crl_await_copies<0>();
        if (!has_column) {
            return;
        }

        single terms = has_far_terms ? own_far_terms() : single();
#pragma unroll
        for (int i = NEAR - 1; i >= 0; i--) {
            terms = i < near ? terms + near_terms(i, address[i], peeked[i]) : terms;
        }
        if (this->solves()) {
            solve(own - terms);
        } else if (lane < task.rows) {
            crl_publish(static_cast<single *>(v.slots) + int64_t(slot) * WIDTH + own_column(),
                        own - terms);
        }
    }

    // Update rows, a thread each.
    CRL_DEVICE void update_tall() const {
        const int row = threadIdx.x;
        const int32_t slot = this->slot_of(row);
        crl_prefetch_line(this->first_slots() + min(row, task.rows));
        crl_await_earlier_kernels();
        if (row - crl_lane() >= task.rows) {
            return;
        }
        const pack terms = forward_terms(row, 0, CRL_BLOCK, front.pivots);
        const pack rest = sum_slots<pack>(row, 0) - terms;
        if (row < task.rows) {
            crl_publish(static_cast<pack *>(v.slots) + slot, rest);
        }
    }

    // A front's only diagonal block and its first update rows, a thread a row.
    CRL_DEVICE void solve_and_update() const {
        const int row = threadIdx.x;
        const bool is_pivot = row < front.pivots;
        const bool is_update = !is_pivot && row < task.rows;
        fetch_inverse();
        crl_end_copy_group();
        T factors[CRL_BLOCK];
        fetch_row(max(row, front.pivots), 0, is_update ? front.pivots : 0, factors);
        const int32_t slot = is_update ? this->slot_of(row) : 0;
        crl_await_earlier_kernels();

        const pack *input = static_cast<const pack *>(v.r) + front.first_pivot;
        pack own = is_pivot ? input[row] : pack();
        own = own + sum_slots<pack>(row, 0);
        pack *rows = shared().rows[1];
        rows[row] = crl_choose(is_pivot, own, pack());
        crl_await_copies<0>();
        if (own_column() < WIDTH) {
            T &value = rows[crl_lane()].value[own_column()];
            value = solve({{value}}).value[0];
        }
        __syncthreads();
        if (is_update) {
            crl_publish(static_cast<pack *>(v.slots) + slot, own - multiply_row(factors, rows));
        }
    }

    // Each reads its factors before it awaits the kernel ahead.
    CRL_DEVICE void run() const {
        if (this->is_settled) {
            crl_await_earlier_kernels();
        } else if (FORWARD && this->solves() && task.rows > front.pivots) {
            solve_and_update();
        } else if (FORWARD && task.rows > CRL_BLOCK) {
            update_tall();
        } else {
            run_block();
        }
    }
};

// The thread blocks on a multiprocessor whose registers hold the factors and the sums.
template <class T>
constexpr int crl_narrow_sweep_blocks = sizeof(T) > 8 ? 2 : 4;

template <class T, int WIDTH, bool FORWARD, bool IS_BATCH>
__global__ void __launch_bounds__(crl_sweep_threads, crl_narrow_sweep_blocks<T>)
    crl_narrow_sweep_kernel(const __grid_constant__ crl_resident resident,
                            const __grid_constant__ crl_vectors v) {
    crl_narrow_sweep<T, WIDTH, FORWARD, IS_BATCH>(resident, v).run();
}

} // namespace

#endif
