// The sweeps above the subtrees for one right-hand side or a few, a thread block a task. Lanes go
// down the columns of the factors, which a warp fetches into registers before it awaits what they
// multiply. A pack is one row of the vectors.

#ifndef CRL_SWEEP_NARROW_CUH
#define CRL_SWEEP_NARROW_CUH

#include "copy.cuh"
#include "sweep_task.cuh"

namespace {

template <class T, int WIDTH, bool FORWARD>
struct crl_narrow_sweep : crl_sweep_view<T, FORWARD> {
    using view = crl_sweep_view<T, FORWARD>;
    using view::front;
    using view::task;
    using view::v;
    using view::view;
    using pack = crl_pack<T, WIDTH>;
    static constexpr int SHARE = CRL_BLOCK / crl_sweep_warps; // of a block, for each warp

    CRL_DEVICE pack sum_slots(int row) const {
        int32_t slot = this->first_slots()[min(row, task.rows)];
        const int32_t end = this->first_slots()[min(row + 1, task.rows)];
        pack sum = {};
        for (; __any_sync(crl_all_lanes, slot < end); slot += 2) {
            const pack *slots = static_cast<const pack *>(v.slots) + slot;
            const pack *const from[] = {slot < end ? slots : nullptr,
                                        slot + 1 < end ? slots + 1 : nullptr};
            pack part[2];
            crl_await<true>(part, from, true);
            sum = sum + part[0] + part[1];
        }
        return sum;
    }

    // Two buffers. Going back they are used in turn, so that one barrier a step is enough.
    static CRL_DEVICE pack *awaited_rows(int turn) {
        __shared__ pack rows[2][crl_sweep_threads];
        return rows[turn];
    }

    // Returns what gives a warp the row of any of its lanes. A single value is quickest to shuffle.
    static CRL_DEVICE auto share_rows(const pack &own) {
        if constexpr (WIDTH == 1) {
            return [own](int lane) {
                return crl_shuffle(own, lane);
            };
        } else {
            pack *rows = awaited_rows(0) + crl_warp_index() * crl_warp;
            __syncwarp();
            rows[crl_lane()] = own;
            __syncwarp();
            return [rows](int lane) {
                return rows[lane];
            };
        }
    }

    // A row's terms in the blocks of columns that start at `first`, `first + step` and so on.
    // Polling is eager only near the critical path, and only if few tasks poll there.
    CRL_DEVICE pack forward_terms(int row, int32_t first, int32_t step) const {
        constexpr int PARTS = WIDTH == 1 ? 2 : 1; // independent sums hide an addition's latency
        const int32_t terms = min(task.position, front.pivots);
        const int32_t stored_row = crl_stored_row(&front, this->position(row));
        const bool may_be_eager = this->solves() || front.updates <= 1024;
        pack sum = {};
        for (int32_t col = first; col < terms; col += step) {
            const T *column = this->factors(stored_row, col);
            const int32_t ld = crl_panel_ld(&front, col);
            T factors[CRL_BLOCK];
#pragma unroll
            for (int j = 0; j < CRL_BLOCK; j++) {
                factors[j] = col + j < terms ? column[j * ld] : T();
            }
            const pack *const from[] = {static_cast<const pack *>(v.y) + front.first_pivot +
                                        min(col + crl_lane(), terms - 1)};
            pack own[1];
            crl_await<false>(own, from, may_be_eager && col + 2 * CRL_BLOCK >= terms);
            const auto known = share_rows(own[0]);
            pack part[PARTS] = {};
#pragma unroll
            for (int j = 0; j < CRL_BLOCK; j++) {
                part[j % PARTS] = crl_fma(factors[j], known(j), part[j % PARTS]);
            }
            sum = sum + (PARTS == 1 ? part[0] : part[0] + part[PARTS - 1]);
        }
        return sum;
    }

    // Adds `count` rows of this warp's columns, from the last up; row i multiplies z[known(i)].
    template <class Known>
    CRL_DEVICE void add_backward_rows(pack (&sum)[SHARE], int32_t stored_row, int32_t count,
                                      Known known, bool is_last, int &turn) const {
        // So many blocks are in flight together, as far as the sums leave registers.
        constexpr int BLOCKS = sizeof(pack) > 32 ? 2 : crl_sweep_warps;
        constexpr int ROWS = BLOCKS * CRL_BLOCK;

        const int own = SHARE * crl_warp_index();
        const T *column = this->factors(stored_row, this->position(own));
        const int32_t ld = crl_panel_ld(&front, task.position);
        for (int32_t first = CRL_ROUND_UP(count, ROWS) - ROWS; first >= 0; first -= ROWS) {
            // Rows and columns past the end repeat the last.
            const int32_t awaited_row = first + int(threadIdx.x) % ROWS;
            const pack *const from[] = {static_cast<const pack *>(v.z) +
                                        known(min(awaited_row, count - 1))};
            T factors[BLOCKS][SHARE];
#pragma unroll
            for (int b = 0; b < BLOCKS; b++) {
                const T *entry = column + min(first + b * CRL_BLOCK + crl_lane(), count - 1);
#pragma unroll
                for (int j = 0; j < SHARE; j++) {
                    factors[b][j] = *entry;
                    entry += own + j + 1 < task.rows ? ld : 0;
                }
            }
            pack value[1];
            crl_await<false>(value, from, is_last && first == 0);
            turn ^= 1;
            pack *awaited = awaited_rows(turn);
            awaited[threadIdx.x] = awaited_row < count ? value[0] : pack();
            __syncthreads();
#pragma unroll
            for (int b = 0; b < BLOCKS; b++) {
                const pack row = awaited[b * CRL_BLOCK + crl_lane()];
#pragma unroll
                for (int j = 0; j < SHARE; j++) {
                    sum[j] = crl_fma(factors[b][j], row, sum[j]);
                }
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

    // The terms of the task's row SHARE * warp + lane / 4.
    CRL_DEVICE pack backward_terms() const {
        const int32_t later = task.position + task.rows;
        pack sum[SHARE] = {};
        int turn = 0;
        add_backward_rows(
            sum, front.pivots + front.gap, front.updates,
            [&](int32_t i) { return this->update_row(i); }, later == front.pivots, turn);
        add_backward_rows(
            sum, later, front.pivots - later,
            [&](int32_t i) { return front.first_pivot + later + i; }, true, turn);
        return crl_sum_lanes(fold_sums<SHARE / 2>(sum), 1, 4);
    }

    CRL_DEVICE void update_tall() const {
        const int row = threadIdx.x;
        if (row - crl_lane() >= task.rows) {
            return;
        }
        const int32_t slot = this->slot_of(row);
        crl_prefetch_line(this->first_slots() + min(row, task.rows));
        const pack terms = forward_terms(row, 0, CRL_BLOCK);
        const pack rest = sum_slots(row) - terms;
        if (row < task.rows) {
            crl_publish(static_cast<pack *>(v.slots) + slot, rest);
        }
    }

    // The right-hand side joins the terms last, so that they are not each rounded to its size.
    CRL_DEVICE void run_block() const {
        __shared__ pack part[crl_sweep_warps + 1][CRL_BLOCK];
        const int row = SHARE * crl_warp_index() + crl_lane() / 4;
        const int member = crl_lane() % 4;
        __shared__ T inverse[SHARE][crl_sweep_threads]; // registers are wanted for the factors
#pragma unroll
        for (int i = 0; i < SHARE; i++) {
            if (this->solves()) {
                crl_copy_async<sizeof(T)>(&inverse[i][threadIdx.x],
                                          this->inverse_at(row, 4 * i + member),
                                          4 * i + member < task.rows ? sizeof(T) : 0);
            }
        }
        crl_end_copy_group();
        const int32_t slot = this->solves() ? 0 : this->slot_of(crl_lane());
        // The last warp has the fewest blocks of columns.
        if (crl_warp_index() == crl_sweep_warps - 1) {
            const pack *input = static_cast<const pack *>(FORWARD ? v.r : v.y) + front.first_pivot;
            const pack own = this->solves()
                                 ? this->taken(input[this->position(crl_lane())], crl_lane())
                                 : pack();
            part[crl_sweep_warps][crl_lane()] = FORWARD ? own + sum_slots(crl_lane()) : own;
        }
        if constexpr (FORWARD) {
            part[crl_warp_index()][crl_lane()] = forward_terms(
                crl_lane(), CRL_BLOCK * crl_warp_index(), CRL_BLOCK * crl_sweep_warps);
        } else {
            const pack terms = backward_terms();
            if (member == 0) {
                part[0][row] = terms;
            }
        }
        crl_await_copies<0>();
        const int lane = crl_lane();
        const pack rest =
            part[crl_sweep_warps][lane] -
            (FORWARD ? (part[0][lane] + part[1][lane]) + (part[2][lane] + part[3][lane])
                     : part[0][lane]);
        if (!this->solves()) {
            if (int(threadIdx.x) < task.rows) {
                crl_publish(static_cast<pack *>(v.slots) + slot, rest);
            }
            return;
        }
        const auto rests = share_rows(rest);
        pack solved[2] = {};
#pragma unroll
        for (int i = 0; i < SHARE; i++) {
            solved[i % 2] = crl_fma(inverse[i][threadIdx.x], rests(4 * i + member), solved[i % 2]);
        }
        const pack value = crl_sum_lanes(solved[0] + solved[1], 1, 4);
        if (member == 0 && row < task.rows) {
            crl_publish(static_cast<pack *>(FORWARD ? v.y : v.z) + front.first_pivot +
                            task.position + row,
                        value);
        }
    }
};

// The thread blocks on a multiprocessor whose registers hold the factors and the sums.
template <class T, int WIDTH>
constexpr int crl_narrow_sweep_blocks = sizeof(T) > 8            ? 2
                                        : sizeof(T) * WIDTH > 16 ? 3
                                                                 : 4;

template <class T, int WIDTH, bool FORWARD>
__global__ void __launch_bounds__(crl_sweep_threads,
                                  crl_narrow_sweep_blocks<T, FORWARD ? 1 : WIDTH>)
    crl_narrow_sweep_kernel(const __grid_constant__ crl_resident resident,
                            const __grid_constant__ crl_vectors v) {
    const int32_t ticket = crl_take_ticket(resident.values.report, FORWARD);
    if (ticket < 0) {
        return;
    }
    const crl_narrow_sweep<T, WIDTH, FORWARD> sweep(resident, v, ticket);
    if (FORWARD && sweep.task.rows > CRL_BLOCK) {
        sweep.update_tall();
    } else {
        sweep.run_block();
    }
}

} // namespace

#endif
