// A member's front in a symmetric plan. As in symmetric_pivots.cuh, it is first eliminated in
// order, and again under a congruence if that has not served.
//
// A lane that has given its pivot goes on with a row of an identity matrix, which yields the
// inverse in the same pass.
#ifndef CRL_MEMBER_LDL_CUH
#define CRL_MEMBER_LDL_CUH

#include "member_front.cuh"
#include "symmetric_pivots.cuh"

namespace {

template <class T, int TEAM>
struct crl_member_ldl : crl_member_front<T, TEAM, crl_member_ldl<T, TEAM>> {
    using base = crl_member_front<T, TEAM, crl_member_ldl>;
    using base::front;
    using base::order;
    using base::own;
    using base::own_row;
    using pack = crl_pack<T, 16 / sizeof(T)>;
    static constexpr bool IS_SYMMETRIC = true;
    static constexpr int OTHER_REGISTERS = 56;
    static constexpr int LD = TEAM + 1;

    struct alignas(16) memory {
        T line[2][TEAM]; // the pivots' rows, in turn
        T lower[TEAM * LD / 2];
        T square[TEAM * LD]; // the multipliers; before them, the block under a congruence
        crl_symmetric_pivots<T, TEAM> pivots;
    };
    memory &shared;

    CRL_DEVICE int place(int row, int col) const {
        return crl_small_offset(order(), -1, row, col);
    }

    CRL_DEVICE bool is_pivot_row() const {
        return own_row() < front.pivots;
    }

    CRL_DEVICE T entry(int col) const {
        return shared.lower[place(own_row(), col)];
    }

    // One step, for a row with up to WIDTH columns left. Returns whether its entry was too large.
    template <int WIDTH>
    CRL_DEVICE bool eliminate_step(T (&row)[TEAM], T &diagonal, const crl_pivot_rule<T> &rule,
                                   int j) const {
        T *line = shared.line[j % 2];
        const T upper = crl_mirror(row[0], rule.is_hermitian);
        if (own_row() == j) {
            diagonal = rule.pivot_of(diagonal);
            line[0] = diagonal;
#pragma unroll
            for (int c = 0; c < WIDTH; c++) {
                row[c] = crl_make<T>(int(c == 0), 0);
            }
        } else if (own_row() > j) {
            line[own_row() - j] = upper;
        }
        __syncwarp();
        const T pivot = line[0];
        const T multiplier = row[0] * crl_reciprocal(rule.used(pivot));
        const bool outgrows = own_row() > j && rule.outgrows(row[0], pivot, diagonal);
        diagonal = own_row() > j ? crl_fma(-multiplier, upper, diagonal) : diagonal;
        shared.square[own_row() + j * LD] = own_row() > j && is_pivot_row() ? T() : multiplier;
#pragma unroll
        for (int c = 0; c < WIDTH; c += pack::COUNT) {
            const pack some = *reinterpret_cast<const pack *>(line + c);
#pragma unroll
            for (int i = c == 0; i < pack::COUNT; i++) {
                row[c + i - 1] = crl_fma(-multiplier, some.value[i], row[c + i]);
            }
        }
        return outgrows;
    }

    // The steps from j on. It leaves a pivot's row its pivot in `diagonal`, and any other its part
    // of the update matrix in `row`.
    template <int WIDTH = TEAM>
    CRL_DEVICE bool eliminate(T (&row)[TEAM], T &diagonal, const crl_pivot_rule<T> &rule,
                              int j = 0) const {
        bool outgrows = false;
#pragma unroll 1
        for (; j < front.pivots && order() - j > WIDTH - 4; j++) {
            outgrows |= eliminate_step<WIDTH>(row, diagonal, rule, j);
        }
        if constexpr (WIDTH > 4) {
            outgrows |= eliminate<WIDTH - 4>(row, diagonal, rule, j);
        }
        return outgrows && is_pivot_row();
    }

    // The whole warp chooses a congruence for each team in turn that has a lane in `outgrown`.
    CRL_DEVICE void choose_congruences(unsigned outgrown, const crl_pivot_rule<T> &rule) const {
        for (int first = 0; first < crl_warp; first += TEAM) {
            memory &theirs = (&shared)[first / TEAM - crl_lane() / TEAM];
            if (outgrown >> first << (crl_warp - TEAM)) {
                crl_pivot_symmetric_block<T>({theirs.lower, order(), -1, rule.is_hermitian, 0},
                                             front.pivots, own.report->tiny_pivot, theirs.square,
                                             LD, &theirs.pivots.congruence);
            }
        }
    }

    // Each lane rewrites its own row of `lower`. A new entry can need several old ones, so the new
    // ones go through `square`, where the pivots' rows are already.
    CRL_DEVICE void apply_congruence(bool is_exchanged, bool is_hermitian) const {
        const bool is_below = is_exchanged && !is_pivot_row() && own_row() < order();
#pragma unroll 1
        for (int j = 0; is_below && j < front.pivots; j++) {
            shared.square[own_row() + j * LD] =
                shared.pivots.exchanged(j, is_hermitian, [&](int c) { return entry(c); });
        }
        const int cols = is_exchanged && own_row() < order() ? min(own_row() + 1, front.pivots) : 0;
#pragma unroll 1
        for (int j = 0; j < cols; j++) {
            shared.lower[place(own_row(), j)] = shared.square[own_row() + j * LD];
        }
        __syncwarp();
    }

    // The multiplier in column j of this lane's row, which under a congruence is a sum of those of
    // several rows of the identity.
    CRL_DEVICE T multiplier_in(int j, bool is_exchanged, bool is_hermitian) const {
        if (!is_exchanged || !is_pivot_row()) {
            return shared.square[own_row() + j * LD];
        }
        auto of_identity = [&](int c) {
            return crl_make<T>(int(c == own_row()), 0);
        };
        T sum = T();
#pragma unroll 1
        for (int i = 0; i <= j; i++) {
            sum = crl_fma(shared.pivots.exchanged(i, is_hermitian, of_identity),
                          shared.square[i + j * LD], sum);
        }
        return sum;
    }

    CRL_DEVICE void write_factors(bool is_exchanged, bool is_hermitian) const {
        T *to = this->store() + own_row() + (is_pivot_row() ? front.inverse : front.panel);
        crl_multipliers<T> multipliers;
#pragma unroll 2
        for (int j = 0; j < front.pivots; j++) {
            const T value = shared.pivots.stored(j, multiplier_in(j, is_exchanged, is_hermitian),
                                                 is_hermitian, is_pivot_row());
            *to = value;
            to += is_pivot_row() ? front.pivots : front.updates;
            multipliers.measure(value);
        }
        if (!is_pivot_row()) {
            multipliers.report_to(own.report, true);
        }
    }

    CRL_DEVICE void write_update(const T (&row)[TEAM]) const {
        const int own_update = own_row() - front.pivots;
        T *to = this->store() + front.update + own_update;
#pragma unroll
        for (int c = 0; c < TEAM; c++) {
            if (c <= own_update) {
                *to = row[c];
            }
            to += front.updates - 1 - c;
        }
    }

    CRL_DEVICE void record_pivot(T pivot, bool is_exchanged, const crl_pivot_rule<T> &rule) const {
        const int kind = crl_kind_of_symmetric_pivot(own.report, crl_size(pivot),
                                                     rule.is_hermitian && crl_re(pivot) < 0);
        const int line = is_exchanged ? shared.pivots.congruence.line[own_row()] : own_row();
        this->store()[crl_diagonal_offset(&front, own_row())] = rule.used(pivot);
        own.pivot_row[front.first_pivot + own_row()] = front.first_pivot + own_row();
        own.pivot_kind[front.first_pivot + line] = kind;
        if (kind % CRL_PIVOT_KINDS != CRL_ORDINARY_PIVOT) {
            atomicAdd(&own.report->pivots_so_far[kind % CRL_PIVOT_KINDS], 1);
        }
        if (kind & CRL_IS_NEGATIVE_PIVOT) {
            atomicAdd(&own.report->negative_pivots_so_far, 1);
        }
    }

    CRL_DEVICE void factor() const {
        this->assemble(shared.lower);
        const crl_pivot_rule<T> rule(this->resident, own.report);
        const bool is_inside = own_row() < order();
        T row[TEAM];
        T diagonal = T();
        bool is_exchanged = false;
        for (bool is_first = true;; is_first = false) {
#pragma unroll
            for (int c = 0; c < TEAM; c++) {
                row[c] = c <= own_row() && is_inside ? entry(c) : T();
            }
            diagonal = is_inside ? entry(own_row()) : T();
            const unsigned outgrown = __ballot_sync(crl_all_lanes, eliminate(row, diagonal, rule));
            if (!is_first || !outgrown) {
                break;
            }
            is_exchanged = outgrown >> (crl_lane() - own_row()) << (crl_warp - TEAM);
            choose_congruences(outgrown, rule);
            apply_congruence(is_exchanged, rule.is_hermitian);
        }
        if (is_pivot_row()) {
            shared.pivots.keep(own_row(), diagonal, rule);
        }
        __syncwarp();
        if (this->has_row() && is_pivot_row()) {
            record_pivot(diagonal, is_exchanged, rule);
        } else if (this->has_row()) {
            write_update(row);
        }
        if (this->has_row()) {
            write_factors(is_exchanged, rule.is_hermitian);
        }
    }
};

} // namespace

#endif
