// LightSpMV (Liu and Schmidt, 2018): plain CSR, with rows handed out by an atomic counter.
#ifndef CRL_SPMV_LIGHT_CUH
#define CRL_SPMV_LIGHT_CUH

#include "spmv_sums.cuh"

namespace {

// A taker is what draws tickets: a team in the vector-level kernel, and a warp in the warp-level
// one. In a round each of its teams does one row. A ticket lasts several rounds, since one counter
// cannot keep up with a ticket for each row.
struct crl_ticket_rules {
    int lanes;       // of a team
    int taker_lanes; // as many, or a warp's
    int rounds;
    int32_t tickets;
};

// A taker's first ticket is its own number. For each that it gets it draws the next, ahead of the
// work. So the counter is drawn once for each ticket, and wraps to 0 for the next product. With
// a taker for every ticket, nobody draws.
struct crl_dynamic_scheduler {
    crl_ticket_rules rules;
    uint32_t *counter;
    int teams; // of a taker
    int team;
    int32_t ticket;
    int32_t next; // in the taker's first lane
    int round;

    CRL_DEVICE crl_dynamic_scheduler(const crl_ticket_rules &given, uint32_t *shared_counter)
        : rules(given), counter(shared_counter), teams(rules.taker_lanes / rules.lanes),
          team(taker_lane() / rules.lanes) {
        take((blockIdx.x * crl_vector_threads + threadIdx.x) / rules.taker_lanes);
    }

    CRL_DEVICE int taker_lane() const {
        return threadIdx.x & (rules.taker_lanes - 1);
    }

    CRL_DEVICE void take(int32_t drawn) {
        const int32_t takers = gridDim.x * crl_vector_threads / rules.taker_lanes;
        ticket = min(drawn, rules.tickets);
        next = rules.tickets;
        round = 0;
        if (ticket < rules.tickets && takers < rules.tickets && taker_lane() == 0) {
            next = takers + atomicInc(counter, rules.tickets - 1);
        }
    }

    CRL_DEVICE int32_t line() const {
        return (ticket * rules.rounds + round) * teams + team;
    }

    CRL_DEVICE bool has_more(int32_t) const {
        return __any_sync(crl_all_lanes, ticket < rules.tickets);
    }

    CRL_DEVICE void advance() {
        if (++round == rules.rounds) {
            take(crl_shuffle(next, crl_lane() - taker_lane()));
        }
    }
};

template <class T>
CRL_DEVICE T crl_sum_line(const crl_sparse_product &product, const crl_typed_operands<T> &operands,
                          const crl_line_team<1> &team) {
    auto load = [&](int32_t entry) {
        return crl_term<T, T>{static_cast<const T *>(product.values)[entry],
                              operands.x_at(product.lines.index[entry])};
    };
    T sum = T();
    crl_for_terms(team.first, team.end, team.step(), load,
                  [&](const crl_term<T, T> &term, bool counts) {
                      sum = counts ? crl_fma(term.a, term.x, sum) : sum;
                  });
    return crl_sum_lanes(sum, 1, team.size);
}

// Warps share out the pieces of long rows first, and the tickets even out what that leaves.
template <class T>
__global__ void __launch_bounds__(crl_vector_threads)
    crl_light_kernel(const __grid_constant__ crl_sparse_product product,
                     const __grid_constant__ crl_typed_operands<T> operands,
                     const crl_ticket_rules rules) {
    constexpr int WARPS = crl_vector_threads / crl_warp;
    crl_await_earlier_kernels();
    for (int32_t index = blockIdx.x * WARPS + crl_warp_index(); index < product.pieces;
         index += gridDim.x * WARPS) {
        const crl_row_piece &piece = product.piece[index];
        const crl_line_team<1> warp = {piece.begin + crl_lane(), piece.end, crl_warp, true};
        crl_finish_piece(product, operands, index, crl_sum_line(product, operands, warp));
    }
    crl_for_scheduled_lines<1>(product.lines, product.rows, rules.lanes,
                               crl_dynamic_scheduler(rules, product.counter + product.pieces),
                               [&](int32_t row, const crl_line_team<1> &team) {
                                   const T sum = crl_sum_line(product, operands, team);
                                   if (team.leads()) {
                                       operands.store(row, sum);
                                   }
                               });
}

} // namespace

#endif
