// Going over the matrix line by line, and the residuals that are taken so.
//
// The kernels use the public product's teams (spmv_rows.cuh), with two differences: ordinary lines
// are scheduled cyclically, and a long line gets a whole thread block. So they need no memory of
// their own.
#ifndef CRL_LINES_CUH
#define CRL_LINES_CUH

#include "../execute/neighbours.h"
#include "spmv_rows.cuh"

namespace {

// Gives lines to the teams of all blocks in turn. It starts from the last block, so that those with
// long lines have the least else to do.
struct crl_cyclic_scheduler {
    int teams;
    int team;
    int32_t first;

    CRL_DEVICE explicit crl_cyclic_scheduler(int team_size)
        : teams(crl_vector_threads / team_size), team(threadIdx.x / team_size),
          first((gridDim.x - 1 - blockIdx.x) * teams) {
    }

    CRL_DEVICE int32_t line() const {
        return first + team;
    }

    CRL_DEVICE bool has_more(int32_t n) const {
        return first < n;
    }

    CRL_DEVICE void advance() {
        first += gridDim.x * teams;
    }
};

// Calls work(line, team) for every line, with all threads of a block in step.
template <int WIDTH, class Work>
CRL_DEVICE void crl_for_each_line(const crl_lines &lines, int32_t n, int lanes, Work work) {
    for (int32_t i = blockIdx.x; i < lines.long_lines; i += gridDim.x) {
        const int32_t line = lines.long_line[i];
        work(line, crl_line_team<WIDTH>{int32_t(lines.start[line] + threadIdx.x / WIDTH),
                                        lines.start[line + 1], crl_vector_threads, true});
    }
    crl_for_scheduled_lines<WIDTH>(lines, n, lanes, crl_cyclic_scheduler(lanes * WIDTH), work);
}

template <class T>
CRL_DEVICE crl_number crl_as_number(T value) {
    return crl_number_of(crl_re(value), crl_im(value));
}

template <bool IS_TWOFOLD, int WIDTH>
CRL_DEVICE crl_twofold crl_sum_over_team(const crl_line_team<WIDTH> &team, crl_twofold value) {
    if constexpr (IS_TWOFOLD) {
        using pair = crl_complex<double>; // which lanes know how to exchange
        const pair sum = team.reduce(pair{value.high, value.low}, [](pair a, pair b) {
            const crl_twofold both = crl_twofold_sum({a.re, a.im}, {b.re, b.im});
            return pair{both.high, both.low};
        });
        return {sum.re, sum.im};
    } else {
        return {team.sum(value.high), 0};
    }
}

// Joins the lanes' shares of a product with values of type T.
template <class T, int WIDTH>
CRL_DEVICE void crl_sum_over_team(const crl_line_team<WIDTH> &team, crl_line_product &product) {
    constexpr bool IS_TWOFOLD = sizeof(crl_real<T>) == sizeof(double);
    product.re = crl_sum_over_team<IS_TWOFOLD>(team, product.re);
    if constexpr (crl_traits<T>::is_complex) {
        product.im = crl_sum_over_team<IS_TWOFOLD>(team, product.im);
    }
    product.terms = team.sum(product.terms);
}

// A thread's part of a line of A x and of |A| |x|, in twice the precision of T. The kernel is bound
// by memory, so that costs little, and every step of refinement then gains true digits.
template <class T, int WIDTH>
struct crl_line_sums {
    using pack = crl_pack<T, (WIDTH == 1                          ? 1
                              : sizeof(T) > 8 || WIDTH == CRL_FEW ? 2
                                                                  : 4)>; // its right-hand sides
    static constexpr int THREADS = WIDTH / pack::COUNT;
    crl_line_product product[pack::COUNT] = {};
    double line_norm = 0;

    CRL_DEVICE void add(const crl_resident &resident, const crl_vectors &v, int32_t first,
                        int32_t end, int step) {
        const crl_lines &lines = resident.structure.system.lines[v.side];
        auto load = [&](int32_t entry) {
            return crl_term<T, pack>{
                static_cast<const T *>(
                    crl_own_values(&resident)
                        .matrix)[lines.entry ? __ldg(lines.entry + entry) : entry],
                static_cast<const pack *>(
                    v.x)[int64_t(__ldg(lines.index + entry)) * THREADS + threadIdx.x % THREADS]};
        };
        crl_for_terms(first, end, step, load, [&](const crl_term<T, pack> &term, bool counts) {
            if (!counts) {
                return;
            }
#pragma unroll
            for (int c = 0; c < pack::COUNT; c++) {
                crl_add_precise_term<T>(product[c], crl_convert<crl_wide<T>>(term.a),
                                        crl_convert<crl_wide<T>>(term.x.value[c]));
            }
            line_norm += crl_abs(term.a);
        });
    }

    CRL_DEVICE void join(const crl_line_team<THREADS> &team) {
        if (team.size == THREADS) {
            return;
        }
        line_norm = team.sum(line_norm);
#pragma unroll
        for (int c = 0; c < pack::COUNT; c++) {
            crl_sum_over_team<T>(team, product[c]);
        }
    }
};

// Fetches a team's next line into the cache, so that more is in flight than registers hold. Its
// entries come second, once their start has arrived.
template <class T, class Pack, int THREADS>
struct crl_line_prefetch {
    int32_t entry;

    CRL_DEVICE crl_line_prefetch(const crl_resident &resident, const crl_vectors &v, int32_t line,
                                 const crl_line_team<THREADS> &team) {
        const crl_system &system = resident.structure.system;
        const int32_t next =
            min(line + int(gridDim.x) * (crl_vector_threads / team.size), system.n - 1);
        const int64_t at = int64_t(next) * THREADS + threadIdx.x % THREADS;
        const int member = int(threadIdx.x & (team.size - 1)) / THREADS;
        entry = __ldg(system.lines[v.side].start + next) + 4 * member;
        crl_prefetch_line(static_cast<const Pack *>(v.b) + at);
        crl_prefetch_line(static_cast<const Pack *>(v.x) + at);
        crl_prefetch_line(crl_own_scales(&resident, v.side) + next);
    }

    CRL_DEVICE void fetch_entries(const crl_resident &resident, const crl_vectors &v) const {
        const crl_lines &lines = resident.structure.system.lines[v.side];
        const int32_t first = min(entry, resident.structure.system.entries - 1);
        crl_prefetch_line(lines.index + first);
        if (lines.entry) {
            crl_prefetch_line(lines.entry + first);
        } else {
            crl_prefetch_line(static_cast<const T *>(crl_own_values(&resident).matrix) + first);
        }
    }
};

// It is seldom called, so it stays out of the kernel's registers.
__device__ __noinline__ bool crl_excuses_row(const crl_resident &resident, const crl_vectors &v,
                                             int32_t line, int column, double noise) {
    return crl_has_loaded_neighbour(&resident, &v, line, column, noise);
}

template <class T, int WIDTH>
__global__ void __launch_bounds__(crl_vector_threads, sizeof(T) > 8 || WIDTH == CRL_WIDE ? 2
                                                      : WIDTH == CRL_FEW                 ? 3
                                                                                         : 4)
    crl_residual_kernel(const __grid_constant__ crl_resident resident,
                        const __grid_constant__ crl_vectors all,
                        const __grid_constant__ crl_pass pass, int lanes) {
    const crl_vectors v = crl_own_vectors(&all);
    using sums_type = crl_line_sums<T, WIDTH>;
    using W = crl_wide<T>;
    using pack = typename sums_type::pack;
    constexpr int THREADS = sums_type::THREADS;
    crl_await_earlier_kernels();
    if (!crl_iterates(&crl_own_values(&resident).report->outcome)) {
        return;
    }
    const int first_column = threadIdx.x % THREADS * pack::COUNT;
    crl_norms<WIDTH, CRL_NORM_A, CRL_NORMS_A_STEP, pack::COUNT> norms;
    crl_for_each_line<THREADS>(
        resident.structure.system.lines[v.side], resident.structure.system.n, lanes,
        [&](int32_t line, const crl_line_team<THREADS> &team) {
            const int64_t at = int64_t(line) * THREADS + threadIdx.x % THREADS;
            pack row = static_cast<const pack *>(v.b)[at];
            const double scale = crl_own_scales(&resident, v.side)[line];
            sums_type sums;
            if constexpr (WIDTH == 1) { // which has enough warps to wait with
                sums.add(resident, v, team.first, team.end, team.step());
            } else {
                const crl_line_prefetch<T, pack, THREADS> next(resident, v, line, team);
                sums.add(resident, v, team.first, team.end, team.step());
                next.fetch_entries(resident, v);
            }
            sums.join(team);
            const double line_norm = sums.line_norm;
#pragma unroll
            for (int c = 0; c < pack::COUNT; c++) {
                const W b = crl_convert<W>(row.value[c]);
                const crl_number remainder =
                    crl_remainder_of(crl_as_number(b), &sums.product[c], 1);
                const W residual = crl_make<W>(remainder.re, remainder.im);
                const double terms = sums.product[c].terms + crl_size(b);
                row.value[c] = crl_convert<T>(crl_scale(residual, scale));
                if (team.leads()) {
                    const crl_row sizes = {crl_abs(residual), terms, crl_size(b), line_norm, scale};
                    crl_row_verdict verdict = crl_judge_row(crl_own_values(&resident).report, &pass,
                                                            first_column + c, &sizes);
                    if (verdict.doubt == CRL_ROW_DROWNED &&
                        !norms.reaches(CRL_NORM_DOUBT, CRL_ROW_DROWNED, c) &&
                        crl_excuses_row(resident, all, line, first_column + c,
                                        crl_noise_of_row(&sizes, pass.type))) {
                        verdict.doubt = CRL_ROW_STRAINED;
                    }
                    norms.raise(CRL_NORM_A, line_norm, c);
                    norms.raise(CRL_NORM_RESIDUAL, sizes.residual, c);
                    norms.raise(CRL_NORM_COMPONENTWISE, verdict.componentwise, c);
                    norms.raise(CRL_NORM_DOUBT, verdict.doubt, c);
                }
            }
            if (team.leads()) {
                static_cast<pack *>(v.r)[at] = row;
            }
        });
    norms.report(crl_own_values(&resident).report);
}

} // namespace

#endif
