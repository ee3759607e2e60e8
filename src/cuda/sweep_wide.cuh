// The sweeps above the groves for many right-hand sides, a thread block a task. Each warp owns
// eight of the task's rows and multiplies on the tensor cores, so the factors are read once.
//
// The product is formed transposed, so that the right-hand sides fill the tensor cores' long side.
// A lane holds the factors' entries in its group's row, and in every fourth column from its
// member's.
#ifndef CRL_SWEEP_WIDE_CUH
#define CRL_SWEEP_WIDE_CUH

#include "mma.cuh"
#include "sweep_task.cuh"

namespace {

template <class T, bool FORWARD>
struct crl_wide_sweep : crl_sweep_view<T, CRL_WIDE, FORWARD, true> {
    using view = crl_sweep_view<T, CRL_WIDE, FORWARD, true>;
    using view::front;
    using view::task;
    using view::v;
    using view::view;
    using pack = crl_pack<T, 2>;
    using sums = crl_product<T, CRL_WIDE / 8, 1>;
    static constexpr int STEPS = CRL_BLOCK / crl_mma_depth;
    static constexpr int LD = CRL_WIDE + 32 / sizeof(T); // of a block of rows in shared memory
    static constexpr int OWN = 4; // packs of sums in a lane: two rows, in two places each

    int turn = 0;

    // Blocks 0 and 1 take the terms' rows in turn, and the right-hand side waits in block 2.
    static CRL_DEVICE T *shared_block(int index) {
        return crl_dynamic_shared<T>() + index * CRL_BLOCK * LD;
    }

    static CRL_DEVICE int factor_row() {
        return 8 * crl_warp_index() + crl_group();
    }

    static CRL_DEVICE int own_row(int i) {
        return 8 * crl_warp_index() + 2 * crl_member() + i / 2;
    }

    static CRL_DEVICE int own_column(int i) {
        return i % 2 * 16 + 2 * crl_group();
    }

    static CRL_DEVICE pack own_pack(const sums &product, int i) {
        return {{product.sum[i % 2 * 2][0][i / 2], product.sum[i % 2 * 2 + 1][0][i / 2]}};
    }

    static CRL_DEVICE pack *pack_at(void *vector, int64_t row, int column, int ld = CRL_WIDE) {
        return reinterpret_cast<pack *>(static_cast<T *>(vector) + row * ld + column);
    }

    static CRL_DEVICE void multiply(sums &product, const T (&factors)[STEPS], T *block) {
#pragma unroll
        for (int s = 0; s < STEPS; s++) {
            const pack low = *pack_at(block, crl_mma_depth * s + crl_member(), own_column(0), LD);
            const pack high = *pack_at(block, crl_mma_depth * s + crl_member(), own_column(1), LD);
            const T left[] = {low.value[0], low.value[1], high.value[0], high.value[1]};
            const T right[] = {factors[s]};
            product.add(left, right);
        }
    }

    // Adds a block of the terms below `end`, in which factors[term * stride] multiplies row
    // known(term) of y or z. Rows past `end` repeat a valid one, and are multiplied by zero.
    template <class Known>
    CRL_DEVICE void add_block(sums &terms, const T *factors, int32_t stride, int32_t first,
                              int32_t end, Known known, bool is_eager) {
        // The factors of the next block but one.
        const int32_t ahead =
            FORWARD ? first + 2 * CRL_BLOCK + crl_lane() : first - 2 * CRL_BLOCK + 8 * crl_member();
        if (ahead >= 0 && ahead < end) {
            crl_prefetch_line(factors + int64_t(ahead) * stride);
        }
        T own[STEPS];
        factors += int64_t(first + crl_member()) * stride;
#pragma unroll
        for (int s = 0; s < STEPS; s++) {
            own[s] = first + crl_member() + crl_mma_depth * s < end
                         ? factors[crl_mma_depth * s * stride]
                         : T();
        }
        constexpr int ROW_THREADS = CRL_WIDE / pack::COUNT;
        constexpr int ROW_STEP = crl_sweep_threads / ROW_THREADS;
        constexpr int COUNT = CRL_BLOCK / ROW_STEP;
        const int row = threadIdx.x / ROW_THREADS;
        const int column = threadIdx.x % ROW_THREADS * pack::COUNT;
        const pack *from[COUNT];
        pack value[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            from[i] = pack_at(FORWARD ? v.y : v.z, known(min(first + row + i * ROW_STEP, end - 1)),
                              column);
        }
        crl_await<false>(value, from, is_eager);
        turn ^= 1;
        T *block = shared_block(turn);
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            *pack_at(block, row + i * ROW_STEP, column, LD) = value[i];
        }
        __syncthreads();
        multiply(terms, own, block);
    }

    // Polling is eager only for the last block of a task that solves, which is the critical path.
    CRL_DEVICE void add_forward_terms(sums &terms) {
        const int32_t end = min(task.position, front.pivots);
        const int32_t row = crl_stored_row(&front, this->position(factor_row()));
        for (int32_t col = 0; col < end; col += front.width) {
            const T *factors = this->factors(row, col);
            const int32_t count = min(end - col, front.width);
            auto known = [&](int32_t term) {
                return front.first_pivot + col + term;
            };
            for (int32_t first = 0; first < count; first += CRL_BLOCK) {
                add_block(terms, factors, front.height - col, first, count, known,
                          this->solves() && col + first + CRL_BLOCK >= end);
            }
        }
    }

    // The update rows from the last up, then the later pivot rows.
    CRL_DEVICE void add_backward_terms(sums &terms) {
        const T *column = this->factors(0, this->position(factor_row()));
        const int32_t later = task.position + task.rows;
        for (int32_t first = CRL_ROUND_UP(front.updates, CRL_BLOCK) - CRL_BLOCK; first >= 0;
             first -= CRL_BLOCK) {
            add_block(
                terms, column + front.pivots + front.gap, 1, first, front.updates,
                [&](int32_t term) { return this->update_row(term); },
                first == 0 && later == front.pivots);
        }
        for (int32_t first = CRL_ROUND_UP(front.pivots - later, CRL_BLOCK) - CRL_BLOCK; first >= 0;
             first -= CRL_BLOCK) {
            add_block(
                terms, column + later, 1, first, front.pivots - later,
                [&](int32_t term) { return front.first_pivot + later + term; }, first == 0);
        }
    }

    CRL_DEVICE void add_slots(pack (&own)[OWN]) const {
        constexpr int AT_ONCE = sizeof(T) > 8 ? 1 : 2;
        int32_t slot[3]; // where the slots of this lane's two rows start, and end
#pragma unroll
        for (int r = 0; r < 3; r++) {
            slot[r] = this->first_slots()[min(own_row(0) + r, task.rows)];
        }
        const int32_t most = max(slot[1] - slot[0], slot[2] - slot[1]);
        for (int done = 0; __any_sync(crl_all_lanes, done < most); done += AT_ONCE) {
            const pack *from[AT_ONCE * OWN];
            pack part[AT_ONCE * OWN];
#pragma unroll
            for (int i = 0; i < AT_ONCE * OWN; i++) {
                const int32_t next = slot[i % OWN / 2] + done + i / OWN;
                from[i] =
                    next < slot[i % OWN / 2 + 1] ? pack_at(v.slots, next, own_column(i)) : nullptr;
            }
            crl_await<true>(part, from, false);
#pragma unroll
            for (int i = 0; i < AT_ONCE * OWN; i++) {
                own[i % OWN] = own[i % OWN] + part[i];
            }
        }
    }

    // They are needed right after the slots.
    CRL_DEVICE void prefetch_first_factors() const {
        if (crl_lane() < min(task.position, front.pivots)) {
            const int32_t row = crl_stored_row(&front, this->position(factor_row()));
            crl_prefetch_line(this->factors(row, crl_lane()));
        }
        if (this->solves()) {
            crl_prefetch(this->inverse_at(0, 0), task.rows * task.rows * sizeof(T), threadIdx.x,
                         crl_sweep_threads);
        }
    }

    // The right-hand side joins the terms last, so that they are not each rounded to its size.
    CRL_DEVICE void run() {
        T *waiting = shared_block(2);
        pack own[OWN] = {};
#pragma unroll
        for (int i = 0; i < OWN && this->solves(); i++) {
            own[i] = *pack_at(FORWARD ? v.r : v.y, front.first_pivot + this->position(own_row(i)),
                              own_column(i));
            own[i] = this->taken(own[i], own_row(i));
        }
        const int32_t slot[] = {this->solves() ? 0 : this->slot_of(own_row(0)),
                                this->solves() ? 0 : this->slot_of(own_row(2))};
        if (FORWARD && front.children > 0) {
            prefetch_first_factors();
            add_slots(own);
        }
#pragma unroll
        for (int i = 0; i < OWN; i++) {
            *pack_at(waiting, own_row(i), own_column(i), LD) = own[i];
        }
        T inverse[STEPS];
#pragma unroll
        for (int s = 0; s < STEPS; s++) {
            const int col = crl_mma_depth * s + crl_member();
            inverse[s] =
                this->solves() && col < task.rows ? *this->inverse_at(factor_row(), col) : T();
        }
        sums terms;
        FORWARD ? add_forward_terms(terms) : add_backward_terms(terms);
#pragma unroll
        for (int i = 0; i < OWN; i++) {
            pack &rest = *pack_at(waiting, own_row(i), own_column(i), LD);
            own[i] = rest = rest - own_pack(terms, i);
        }
        sums solved;
        if (this->solves()) {
            __syncthreads();
            multiply(solved, inverse, waiting);
        }
#pragma unroll
        for (int i = 0; i < OWN; i++) {
            const int32_t row = front.first_pivot + task.position + own_row(i);
            if (own_row(i) < task.rows && this->solves()) {
                crl_publish(pack_at(FORWARD ? v.y : v.z, row, own_column(i)), own_pack(solved, i));
            } else if (own_row(i) < task.rows) {
                crl_publish(pack_at(v.slots, slot[i / 2], own_column(i)), own[i]);
            }
        }
    }
};

template <class T>
constexpr size_t crl_wide_sweep_bytes = 3 * CRL_BLOCK *crl_wide_sweep<T, true>::LD * sizeof(T);

template <class T, bool FORWARD>
__global__ void __launch_bounds__(crl_sweep_threads, sizeof(T) > 8 ? 2 : 4)
    crl_wide_sweep_kernel(const __grid_constant__ crl_resident resident,
                          const __grid_constant__ crl_vectors v) {
    crl_wide_sweep<T, FORWARD> sweep(resident, v);
    crl_await_earlier_kernels();
    if (!sweep.is_settled) {
        sweep.run();
    }
}

} // namespace

#endif
