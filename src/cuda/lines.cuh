// Kernels that go over the matrix line by line: staging its values, and residuals.
//
// They use the public product's teams (spmv_rows.cuh), with two differences: usual lines are dealt
// in turn, and a long line gets a whole thread block. So they need no memory of their own.
#ifndef CRL_LINES_CUH
#define CRL_LINES_CUH

#include "spmv_rows.cuh"

namespace {

// Deals lines to the teams of all blocks in turn. It starts from the last block, so that those with
// long lines have the least else to do.
struct crl_dealer_in_turn {
    int teams;
    int team;
    int32_t first;

    CRL_DEVICE explicit crl_dealer_in_turn(int team_size)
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
    crl_for_dealt_lines<WIDTH>(lines, n, lanes, crl_dealer_in_turn(lanes * WIDTH), work);
}

template <class T, class Factor = T>
__global__ void __launch_bounds__(crl_vector_threads)
    crl_stage_kernel(const __grid_constant__ crl_resident resident, const void *values, int lanes) {
    const crl_system &system = resident.system;
    const crl_lines &rows = system.lines[CRL_L];
    T *matrix = static_cast<T *>(resident.matrix);
    auto col_scale = [&](int32_t p) {
        return __ldg(resident.scale[CRL_U] + __ldg(rows.index + p));
    };
    crl_await_earlier_kernels();
    crl_for_each_line<1>(rows, system.n, lanes, [&](int32_t row, const crl_line_team<1> &team) {
        double largest = 0;
        for (int32_t p = team.first; p < team.end; p += team.step()) {
            const double scale = col_scale(p);
            const T value = crl_sum_sources<T>(system.sources, p, values);
            matrix[p] = value;
            if (!isfinite(crl_re(value)) || !isfinite(crl_im(value))) {
                atomicMax(&resident.report->not_finite_entry, p + 1);
            }
            largest = fmax(largest, crl_size(value) * scale);
        }
        const double row_scale =
            crl_row_scale(team.reduce(largest, [](double a, double b) { return fmax(a, b); }));
        if (team.leads()) {
            resident.scale[CRL_L][row] = row_scale;
        }
        for (int32_t p = team.first; p < team.end; p += team.step()) {
            static_cast<Factor *>(resident.scaled)[__ldg(system.arrowheads.of_entry + p)] =
                crl_convert<Factor>(crl_scale(matrix[p], row_scale * col_scale(p)));
        }
    });
}

// A thread's part of a line of A x and of |A| |x|. Sums are in double precision for every type.
template <class T, int WIDTH>
struct crl_line_sums {
    using W = crl_wide<T>;
    using pack = crl_pack<T, (WIDTH == 1 ? 1 : sizeof(T) > 8 ? 2 : 4)>; // its right-hand sides
    static constexpr int THREADS = WIDTH / pack::COUNT;
    W product[pack::COUNT] = {};
    double terms[pack::COUNT] = {};
    double line_norm = 0;

    CRL_DEVICE void add(const crl_resident &resident, const crl_vectors &v, int32_t first,
                        int32_t end, int step) {
        const crl_lines &lines = resident.system.lines[v.side];
        auto load = [&](int32_t entry) {
            return crl_term<T, pack>{
                static_cast<const T *>(
                    resident.matrix)[lines.entry ? __ldg(lines.entry + entry) : entry],
                static_cast<const pack *>(
                    v.x)[int64_t(__ldg(lines.index + entry)) * THREADS + threadIdx.x % THREADS]};
        };
        crl_for_terms(first, end, step, load, [&](const crl_term<T, pack> &term, bool counts) {
            const W entry = counts ? crl_convert<W>(term.a) : W();
#pragma unroll
            for (int c = 0; c < pack::COUNT; c++) {
                const W factor = crl_convert<W>(term.x.value[c]);
                product[c] = crl_fma(entry, factor, product[c]);
                terms[c] = fma(crl_size(entry), crl_size(factor), terms[c]);
            }
            line_norm += crl_abs(entry);
        });
    }

    // A plain sum of very many terms would hide an error of the size that we look for. So this
    // adds them in runs, and carries what each addition loses into the next run (Kahan, 1965).
    CRL_DEVICE void add_many(const crl_resident &resident, const crl_vectors &v, int32_t first,
                             int32_t end, int step) {
        constexpr int RUN = 16;
        W total[pack::COUNT] = {};
        for (int64_t p = first; p < end; p += RUN * step) {
            add(resident, v, int32_t(p), int32_t(min(p + RUN * step, int64_t(end))), step);
#pragma unroll
            for (int c = 0; c < pack::COUNT; c++) {
                const W sum = total[c] + product[c];
                product[c] = product[c] - (sum - total[c]);
                total[c] = sum;
            }
        }
#pragma unroll
        for (int c = 0; c < pack::COUNT; c++) {
            product[c] = product[c] + total[c];
        }
    }
};

template <class T, int WIDTH>
__global__ void __launch_bounds__(crl_vector_threads, sizeof(T) > 8 || WIDTH > 1 ? 2 : 4)
    crl_residual_kernel(const __grid_constant__ crl_resident resident,
                        const __grid_constant__ crl_vectors v, int lanes) {
    using sums_type = crl_line_sums<T, WIDTH>;
    using W = crl_wide<T>;
    using pack = typename sums_type::pack;
    constexpr int THREADS = sums_type::THREADS;
    crl_await_earlier_kernels();
    if (resident.report->outcome.is_settled) {
        return;
    }
    const double *scaled_norm_x =
        resident.report->norm[CRL_NORM_SCALED_X] + threadIdx.x % THREADS * pack::COUNT;
    const double *norm_x = resident.report->norm[CRL_NORM_X] + threadIdx.x % THREADS * pack::COUNT;
    crl_norms<WIDTH, CRL_NORM_A, 3, pack::COUNT> norms;
    crl_for_each_line<THREADS>(
        resident.system.lines[v.side], resident.system.n, lanes,
        [&](int32_t line, const crl_line_team<THREADS> &team) {
            const int64_t at = int64_t(line) * THREADS + threadIdx.x % THREADS;
            pack row = static_cast<const pack *>(v.b)[at];
            const double scale = resident.scale[v.side][line];
            // Fetches the thread's next line, so that more is in flight than registers hold.
            if (WIDTH > 1) {
                const int64_t next = min(at + gridDim.x * crl_vector_threads,
                                         int64_t(resident.system.n) * THREADS - 1);
                crl_prefetch_line(static_cast<const pack *>(v.b) + next);
                crl_prefetch_line(static_cast<const pack *>(v.x) + next);
            }
            sums_type sums;
            if (team.size > crl_warp) {
                sums.add_many(resident, v, team.first, team.end, team.step());
            } else {
                sums.add(resident, v, team.first, team.end, team.step());
            }
            const double line_norm = team.sum(sums.line_norm);
#pragma unroll
            for (int c = 0; c < pack::COUNT; c++) {
                const W b = crl_convert<W>(row.value[c]);
                const W residual = b - team.sum(sums.product[c]);
                const double terms = team.sum(sums.terms[c]) + crl_size(b);
                row.value[c] = crl_convert<T>(crl_scale(residual, scale));
                if (team.leads()) {
                    const double for_floor =
                        crl_norm_for_floor(scaled_norm_x[c], line_norm * scale, norm_x[c]);
                    norms.raise(CRL_NORM_A, line_norm, c);
                    norms.raise(CRL_NORM_RESIDUAL, crl_abs(residual), c);
                    norms.raise(CRL_NORM_COMPONENTWISE,
                                crl_componentwise_error(crl_abs(residual), terms, scale, for_floor),
                                c);
                }
            }
            if (team.leads()) {
                static_cast<pack *>(v.r)[at] = row;
            }
        });
    norms.report(resident.report);
}

} // namespace

#endif
