// The smallest fronts of a batch under LU. There are so many that only their number of instructions
// counts, and not how long one takes. So a team of threads, one a row, keeps a member's whole front
// in registers, and a warp has up to four teams.
//
// One pass of Gauss-Jordan elimination gives all that small.cuh takes four for. A pivot's row goes
// on being eliminated from, and its multipliers are then a row of inv(U), times minus its pivot. As
// in diagonal.cuh each step shifts the row left, and the place that comes free takes a column of
// inv(L).
#ifndef CRL_MEMBER_FRONTS_CUH
#define CRL_MEMBER_FRONTS_CUH

#include "diagonal.cuh"

namespace {

constexpr int crl_member_front_threads = 4 * crl_warp; // the most in a thread block

// The largest order whose rows leave registers for the rest.
template <class T>
constexpr int crl_largest_member_front = sizeof(T) > 8 ? 32 : 64;

template <class T, int TEAM>
struct crl_member_front {
    const crl_resident &resident;
    const crl_front &front;
    crl_values own; // the member's
    bool is_spare;  // there is no member left for the team, so it repeats the last
    T *dense;       // by columns, and later the pivots' rows
    int ld;

    static CRL_DEVICE int own_row() {
        return threadIdx.x % TEAM;
    }

    static CRL_DEVICE void await_team() {
        if constexpr (TEAM > crl_warp) {
            __syncthreads();
        } else {
            __syncwarp();
        }
    }

    // Only a team's first warp has candidates, or needs the answer.
    static CRL_DEVICE unsigned max_over_team(unsigned key) {
        if constexpr (TEAM >= crl_warp) {
            return crl_warp_max(key);
        } else {
#pragma unroll
            for (int bit = 1; bit < TEAM; bit *= 2) {
                key = max(key, __shfl_xor_sync(crl_all_lanes, key, bit));
            }
            return key;
        }
    }

    CRL_DEVICE T *store() const {
        return static_cast<T *>(own.store);
    }

    CRL_DEVICE int order() const {
        return front.pivots + front.updates;
    }

    CRL_DEVICE void add_arrowheads() const {
        const crl_arrowheads &arrowheads = resident.structure.system.arrowheads;
        const int32_t *start = arrowheads.start + front.first_pivot;
        const int32_t first[] = {start[0], start[resident.structure.system.n]};
        const int32_t in_columns = start[front.pivots] - first[CRL_L];
        const int32_t in_rows = start[resident.structure.system.n + front.pivots] - first[CRL_U];
        await_team();
#pragma unroll 4
        for (int e = own_row(); e < order() * ld; e += TEAM) {
            dense[e] = T();
        }
        crl_await_earlier_kernels();
        await_team();
#pragma unroll 4
        for (int e = own_row(); e < in_columns + in_rows; e += TEAM) {
            const int32_t a = e < in_columns ? first[CRL_L] + e : first[CRL_U] + e - in_columns;
            const int32_t target = __ldg(arrowheads.target + a);
            const int along = target / CRL_TILE;
            const int pivot = target % CRL_TILE;
            dense[e < in_columns ? along + pivot * ld : pivot + along * ld] =
                static_cast<const T *>(own.scaled)[a];
        }
    }

    // A thread takes one of the child's rows.
    CRL_DEVICE void add_child(const crl_child &child) const {
        constexpr int AT_ONCE = TEAM <= 16 ? 4 : 8;
        if (own_row() >= child.updates) {
            return;
        }
        const int32_t *position = resident.structure.tree.position_in_parent + child.first_row;
        const T *from = store() + child.update + own_row();
        T *to = dense + __ldg(position + own_row());
#pragma unroll 1
        for (int first = 0; first < child.updates; first += AT_ONCE) {
            T value[AT_ONCE];
            int target[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                const int col = min(first + i, child.updates - 1);
                value[i] = from[col * child.update_ld];
                target[i] = __ldg(position + col) * ld;
            }
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                if (first + i < child.updates) {
                    to[target[i]] = to[target[i]] + value[i];
                }
            }
        }
    }

    CRL_DEVICE void assemble() const {
        const crl_child *children = resident.structure.plan.child + front.first_child;
        add_arrowheads();
        for (int c = 0; c < front.children; c++) {
            const crl_child child = children[c];
            await_team();
            add_child(child);
        }
        await_team();
    }

    CRL_DEVICE void record_pivot(int place, crl_real<T> size) const {
        const uint8_t kind = crl_kind_of_pivot(size, crl_real<T>(own.report->tiny_pivot),
                                               crl_real<T>(own.report->small_pivot));
        own.pivot_row[front.first_pivot + place] = front.first_pivot + own_row();
        own.pivot_kind[front.first_pivot + place] = kind;
        if (kind != CRL_ORDINARY_PIVOT) {
            atomicAdd(&own.report->pivots_so_far[kind], 1);
        }
    }

    // WIDTH is at least the order. Before step j, row[c] is in column j + c, and row[WIDTH - c] in
    // the column of inv(L) for step j - c.
    template <int WIDTH>
    CRL_DEVICE void eliminate() const {
        using pack = crl_pack<T, 16 / sizeof(T)>;
        const int own_index = own_row();
        const bool is_pivot_row = own_index < front.pivots;
        const bool has_row = own_index < order() && !is_spare;
        const crl_real<T> tiny = own.report->tiny_pivot;
        const T substitute = crl_make<T>(crl_substitute_pivot(own.report), 0.0);
        T row[WIDTH];
#pragma unroll
        for (int c = 0; c < WIDTH; c++) {
            row[c] = c < order() && own_index < order() ? dense[own_index + c * ld] : T();
        }
        await_team();

        // What a pivot's column gives goes to `down`, and what its row gives to `across`.
        T *down = store() + (is_pivot_row ? front.inverse + front.side_step : front.panel);
        T *across = store() + (is_pivot_row ? front.inverse : front.panel + front.side_step);
        const int stride = is_pivot_row ? front.pivots : front.updates;
        int place = own_index; // of this row, after the exchanges so far
        T own_reciprocal = T();
        crl_real<T> pivot_size = 0;
        crl_multipliers<T> multipliers;
#pragma unroll 1
        for (int j = 0; j < front.pivots; j++) {
            const crl_real<T> size = crl_size(row[0]);
            const T reciprocal = crl_reciprocal(size < tiny ? substitute : row[0]);
            const unsigned key = crl_pivot_key(size, crl_real<T>(0), place == j) | (63 - place);
            const int chosen = 63 - (max_over_team(place >= j && is_pivot_row ? key : 0) & 63);
            if (is_pivot_row) {
                place = place == chosen ? j : place == j ? chosen : place;
            }
            T *line = static_cast<T *>(__builtin_assume_aligned(dense + j % 2 * WIDTH, 16));
            if (place == j) {
                pivot_size = size;
                own_reciprocal = reciprocal;
                row[0] = reciprocal;
#pragma unroll
                for (int c = 0; c < WIDTH; c += pack::COUNT) {
                    pack some;
                    memcpy(&some, row + c, sizeof some);
                    *reinterpret_cast<pack *>(line + c) = some;
                }
            }
            await_team();
            T multiplier = T();
#pragma unroll
            for (int c = 0; c < WIDTH; c += pack::COUNT) {
                const pack some = *reinterpret_cast<const pack *>(line + c);
                if (c == 0) {
                    multiplier = place == j ? T() : row[0] * some.value[0];
                }
#pragma unroll
                for (int i = c == 0; i < pack::COUNT; i++) {
                    row[c + i - 1] = crl_fma(-multiplier, some.value[i], row[c + i]);
                }
            }
            row[WIDTH - 1] = -multiplier;

            T of_column = multiplier;
            T of_row = line[place < j ? WIDTH + place - j : min(place - j, WIDTH - 1)];
            if (is_pivot_row) {
                of_column = place == j ? own_reciprocal : -own_reciprocal * multiplier;
                of_row = place < j ? of_row : crl_make<T>(int(place == j), 0);
            } else {
                multipliers.measure(multiplier);
            }
            if (has_row) {
                down[place + j * stride] = of_column;
                across[own_index + j * stride] = of_row;
            }
        }
        if (has_row && is_pivot_row) {
            record_pivot(place, pivot_size);
        } else if (has_row) {
            multipliers.report_to(own.report);
            write_update(row);
        }
    }

    template <int WIDTH>
    CRL_DEVICE void write_update(const T (&row)[WIDTH]) const {
        T *to = store() + front.update + (own_row() - front.pivots);
#pragma unroll
        for (int c = 0; c < WIDTH; c++) {
            if (c < front.updates) {
                *to = row[c];
            }
            to += front.updates;
        }
    }

    // Takes the least width that the front fits, among those from WIDTH down to above LEAST.
    template <int WIDTH, int LEAST>
    CRL_DEVICE void factor() const {
        constexpr int NEXT = WIDTH - (WIDTH > crl_warp ? 8 : 4);
        if constexpr (NEXT > LEAST) {
            if (order() <= NEXT) {
                factor<NEXT, LEAST>();
                return;
            }
        }
        eliminate<WIDTH>();
    }
};

// The shape of the kernel for one class of small fronts.
template <class T, int ORDER>
struct crl_member_fronts {
    static constexpr int THREADS_A_TURN = CRL_ROUND_UP(ORDER, crl_warp);
    static constexpr int MEMBERS_A_TURN = ORDER <= 16 ? 4 : 1; // of those threads
    static constexpr int MOST_TURNS = ORDER > crl_warp ? 1 : crl_member_front_threads / crl_warp;
    // Each leading dimension is odd, so that rows are as quick as columns.
    static constexpr int VALUES_A_TURN = ORDER * (ORDER + 1) * (ORDER <= 16 ? 2 : 1);
    static constexpr int THREADS = MOST_TURNS * THREADS_A_TURN;
    // On a multiprocessor, if each thread has a row's registers and some more.
    static constexpr int BLOCKS =
        65536 / (THREADS * (ORDER * sizeof(T) / 4 + (ORDER <= 16 ? 48 : 38)));

    // The turn's members go in rounds, if their teams do not fit its threads at once.
    template <int TEAM, int WIDTH, int LEAST>
    static CRL_DEVICE void factor(const crl_resident &resident, const crl_front &front) {
        constexpr int TEAMS = THREADS_A_TURN / TEAM;
        const int turn = threadIdx.x / THREADS_A_TURN;
        const int team = threadIdx.x % THREADS_A_TURN / TEAM;
        const int first = (blockIdx.y * (blockDim.x / THREADS_A_TURN) + turn) * MEMBERS_A_TURN;
        const int end = min(first + MEMBERS_A_TURN, resident.members);
        T *dense = crl_dynamic_shared<T>() + turn * VALUES_A_TURN + team * WIDTH * (WIDTH + 1);
#pragma unroll 1
        for (int member = first + team; member - team < end; member += TEAMS) {
            const int64_t bytes = min(member, end - 1) * resident.seat_bytes;
            const crl_member_front<T, TEAM> one = {
                resident,      front, crl_values_further_on(resident.values, bytes),
                member >= end, dense, WIDTH + 1};
            one.assemble();
            one.template factor<WIDTH, LEAST>();
            if (TEAMS == MEMBERS_A_TURN) { // or the compiler would keep much for a next round
                break;
            }
        }
    }
};

template <class T, int ORDER>
__global__ void __launch_bounds__(crl_member_fronts<T, ORDER>::THREADS,
                                  crl_member_fronts<T, ORDER>::BLOCKS)
    crl_member_fronts_kernel(const __grid_constant__ crl_resident resident, int32_t first_task) {
    using fronts = crl_member_fronts<T, ORDER>;
    const crl_front front =
        resident.structure.plan.front[resident.structure.plan.sequence[first_task + blockIdx.x]];
    if constexpr (ORDER > 16) {
        fronts::template factor<fronts::THREADS_A_TURN, ORDER, ORDER - 16>(resident, front);
    } else if (front.pivots + front.updates > 8) {
        fronts::template factor<16, 16, 8>(resident, front);
    } else {
        fronts::template factor<8, 8, 0>(resident, front);
    }
}

} // namespace

#endif
