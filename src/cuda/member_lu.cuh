// A member's front under LU, by one pass of Gauss-Jordan elimination.
//
// Later steps also eliminate from a row that has given its pivot. Those multipliers, divided by
// minus that pivot, are its row of inv(U). As in diagonal.cuh each step shifts the row left, and
// the place that comes free takes a column of inv(L).
#ifndef CRL_MEMBER_LU_CUH
#define CRL_MEMBER_LU_CUH

#include "member_front.cuh"

namespace {

template <class T, int TEAM>
struct crl_member_lu : crl_member_front<T, TEAM, crl_member_lu<T, TEAM>> {
    using base = crl_member_front<T, TEAM, crl_member_lu>;
    using base::front;
    using base::order;
    using base::own;
    using base::own_row;
    using pack = crl_pack<T, 16 / sizeof(T)>;
    static constexpr bool IS_SYMMETRIC = false;
    static constexpr int OTHER_REGISTERS = 38;

    // The front, and once that is in registers, the pivots' rows in turn.
    struct alignas(16) memory {
        T dense[TEAM * (TEAM + 1)];
    };
    memory &shared;

    // The leading dimension is odd, so that rows are as quick as columns.
    static CRL_DEVICE int place(int row, int col) {
        return row + col * (TEAM + 1);
    }

    static CRL_DEVICE unsigned max_over_team(unsigned key) {
        if constexpr (TEAM == crl_warp) {
            return crl_warp_max(key);
        } else {
#pragma unroll
            for (int bit = 1; bit < TEAM; bit *= 2) {
                key = max(key, __shfl_xor_sync(crl_all_lanes, key, bit));
            }
            return key;
        }
    }

    template <int WIDTH>
    static CRL_DEVICE void publish(const T (&row)[WIDTH], T *line) {
#pragma unroll
        for (int c = 0; c < WIDTH; c += pack::COUNT) {
            pack some;
            memcpy(&some, row + c, sizeof some);
            *reinterpret_cast<pack *>(line + c) = some;
        }
    }

    // The line is the pivot's row, and starts with its reciprocal. Returns the row's multiplier.
    template <int WIDTH>
    static CRL_DEVICE T subtract_line(T (&row)[WIDTH], const T *line, bool is_own) {
        T multiplier = T();
#pragma unroll
        for (int c = 0; c < WIDTH; c += pack::COUNT) {
            const pack some = *reinterpret_cast<const pack *>(line + c);
            if (c == 0 && !is_own) {
                multiplier = row[0] * some.value[0];
            }
#pragma unroll
            for (int i = c == 0; i < pack::COUNT; i++) {
                row[c + i - 1] = crl_fma(-multiplier, some.value[i], row[c + i]);
            }
        }
        row[WIDTH - 1] = -multiplier;
        return multiplier;
    }

    CRL_DEVICE void record_pivot(int step, crl_real<T> size) const {
        const uint8_t kind = crl_kind_of_pivot(size, crl_real<T>(own.report->tiny_pivot),
                                               crl_real<T>(own.report->small_pivot));
        own.pivot_row[front.first_pivot + step] = front.first_pivot + own_row();
        own.pivot_kind[front.first_pivot + step] = kind;
        if (kind != CRL_ORDINARY_PIVOT) {
            atomicAdd(&own.report->pivots_so_far[kind], 1);
        }
    }

    template <int WIDTH>
    CRL_DEVICE void write_update(const T (&row)[WIDTH]) const {
        T *to = this->store() + front.update + (own_row() - front.pivots);
#pragma unroll
        for (int c = 0; c < WIDTH; c++) {
            if (c < front.updates) {
                *to = row[c];
            }
            to += front.updates;
        }
    }

    // WIDTH is at least the order. Before step j, row[c] is in column j + c, and row[WIDTH - c] in
    // the column of inv(L) for step j - c.
    template <int WIDTH>
    CRL_DEVICE void eliminate() const {
        const bool is_pivot_row = own_row() < front.pivots;
        const bool has_row = this->has_row();
        const crl_real<T> tiny = own.report->tiny_pivot;
        const T substitute = crl_make<T>(crl_substitute_pivot(own.report), 0.0);
        T row[WIDTH];
#pragma unroll
        for (int c = 0; c < WIDTH; c++) {
            row[c] = c < order() && own_row() < order() ? shared.dense[place(own_row(), c)] : T();
        }
        __syncwarp();

        // What a pivot's column gives goes to `down`, and what its row gives to `across`.
        T *down = this->store() + (is_pivot_row ? front.inverse + front.side_step : front.panel);
        T *across = this->store() + (is_pivot_row ? front.inverse : front.panel + front.side_step);
        const int stride = is_pivot_row ? front.pivots : front.updates;
        int step = own_row(); // in which the row is the pivot's, after the exchanges so far
        T own_reciprocal = T();
        crl_real<T> pivot_size = 0;
        crl_multipliers<T> multipliers;
#pragma unroll 1
        for (int j = 0; j < front.pivots; j++) {
            const crl_real<T> size = crl_size(row[0]);
            const T reciprocal = crl_reciprocal(size < tiny ? substitute : row[0]);
            const unsigned key = crl_pivot_key(size, crl_real<T>(0), step == j) | (63 - step);
            const int chosen = 63 - (max_over_team(step >= j && is_pivot_row ? key : 0) & 63);
            step = step == chosen ? j : step == j ? chosen : step;
            T *line = shared.dense + j % 2 * WIDTH;
            if (step == j) {
                pivot_size = size;
                own_reciprocal = reciprocal;
                row[0] = reciprocal;
                publish(row, line);
            }
            __syncwarp();
            T of_column = subtract_line(row, line, step == j);
            T of_row = line[step < j ? WIDTH + step - j : min(step - j, WIDTH - 1)];
            if (is_pivot_row) {
                of_column = step == j ? own_reciprocal : -own_reciprocal * of_column;
                of_row = step < j ? of_row : crl_make<T>(int(step == j), 0);
            } else {
                multipliers.measure(of_column);
            }
            if (has_row) {
                down[step + j * stride] = of_column;
                across[own_row() + j * stride] = of_row;
            }
        }
        if (has_row && is_pivot_row) {
            record_pivot(step, pivot_size);
        } else if (has_row) {
            multipliers.report_to(own.report);
            write_update(row);
        }
    }

    // Takes the least width that fits, among those that fronts of this team mostly need.
    template <int WIDTH = TEAM>
    CRL_DEVICE void factor() const {
        constexpr int NARROWER = WIDTH - 4;
        if constexpr (WIDTH == TEAM) {
            this->assemble(shared.dense);
        }
        if constexpr (NARROWER > (TEAM > 8 ? TEAM / 2 : 0)) {
            if (order() <= NARROWER) {
                factor<NARROWER>();
                return;
            }
        }
        eliminate<WIDTH>();
    }
};

} // namespace

#endif
