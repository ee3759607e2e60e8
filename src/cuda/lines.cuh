// Kernels that go over the matrix line by line: staging its values, and residuals.
//
// A team of threads takes a line. Usual lines get a few lanes each, by the mean length, as in
// LightSpMV (Liu and Schmidt, 2018); a long line gets a whole thread block. Sums have a fixed
// order.
#ifndef CRL_LINES_CUH
#define CRL_LINES_CUH

#include "norms.cuh"

namespace {

// Of a team's threads, each WIDTH in a row share an entry, and differ in their right-hand sides.
template <int WIDTH>
struct crl_line_team {
    int32_t first; // this thread's entries
    int32_t end;
    int size; // threads
    bool has_line;

    CRL_DEVICE int step() const {
        return size / WIDTH;
    }

    CRL_DEVICE bool leads() const {
        return has_line && (threadIdx.x & (size - 1)) < WIDTH;
    }

    // Combines the values of the threads with one right-hand side. The whole block must call it.
    template <class V, class Combine>
    CRL_DEVICE V reduce(V value, Combine combine) const {
        for (int bit = WIDTH; bit < min(size, crl_warp); bit *= 2) {
            value = combine(value, crl_shuffle(value, crl_lane() ^ bit));
        }
        if (size > crl_warp) {
            __shared__ V of_thread[crl_vector_threads];
            __syncthreads();
            of_thread[threadIdx.x] = value;
            __syncthreads();
            value = of_thread[crl_lane()];
            for (int other = crl_lane() + crl_warp; other < size; other += crl_warp) {
                value = combine(value, of_thread[other]);
            }
        }
        return value;
    }

    template <class V>
    CRL_DEVICE V sum(V value) const {
        return reduce(value, [](V a, V b) { return a + b; });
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
    const int size = lanes * WIDTH;
    const int teams = crl_vector_threads / size;
    const int team = threadIdx.x / size;
    const int member = (threadIdx.x & (size - 1)) / WIDTH;
    // From the last block, so that those with long lines have the least else to do.
    for (int32_t first = (gridDim.x - 1 - blockIdx.x) * teams; first < n;
         first += gridDim.x * teams) {
        const int32_t line = min(first + team, n - 1);
        const int32_t start = lines.start[line];
        const int32_t end = lines.start[line + 1];
        const bool has_line = first + team < n && end - start <= lines.long_length;
        work(line, crl_line_team<WIDTH>{start + member, has_line ? end : start, size, has_line});
    }
}

template <class T>
CRL_DEVICE T crl_sum_sources(const crl_sources &sources, int32_t entry, const void *values) {
    auto value_of = [&](int32_t s) {
        const int32_t source = __ldg(sources.source + s);
        const T value = crl_read_callers<T>(values, source < 0 ? ~source : source);
        return source < 0 ? crl_scale_parts(value, sources.mirror[0], sources.mirror[1]) : value;
    };
    if (!sources.start) {
        return value_of(entry);
    }
    T sum = T();
    for (int32_t s = sources.start[entry]; s < sources.start[entry + 1]; s++) {
        sum = sum + value_of(s);
    }
    return sum;
}

template <class T>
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
            static_cast<T *>(resident.scaled)[__ldg(system.arrowheads.of_entry + p)] =
                crl_scale(matrix[p], row_scale * col_scale(p));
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
        // Each load of a batch is independent of the others. A short batch repeats its last entry.
        constexpr int BATCH = 4;
#pragma unroll 1
        for (int32_t p = first; p < end; p += BATCH * step) {
            T a[BATCH];
            pack x[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                const int32_t entry = min(p + i * step, end - 1);
                a[i] = static_cast<const T *>(
                    resident.matrix)[lines.entry ? __ldg(lines.entry + entry) : entry];
                x[i] = static_cast<const pack *>(
                    v.x)[int64_t(__ldg(lines.index + entry)) * THREADS + threadIdx.x % THREADS];
            }
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                const W entry = p + i * step < end ? crl_convert<W>(a[i]) : W();
#pragma unroll
                for (int c = 0; c < pack::COUNT; c++) {
                    const W factor = crl_convert<W>(x[i].value[c]);
                    product[c] = crl_fma(entry, factor, product[c]);
                    terms[c] = fma(crl_size(entry), crl_size(factor), terms[c]);
                }
                line_norm += crl_abs(entry);
            }
        }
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
    crl_norms<WIDTH, CRL_NORM_A, 3, pack::COUNT> norms;
    crl_for_each_line<THREADS>(
        resident.system.lines[v.side], resident.system.n, lanes,
        [&](int32_t line, const crl_line_team<THREADS> &team) {
            const int64_t at = int64_t(line) * THREADS + threadIdx.x % THREADS;
            pack row = static_cast<const pack *>(v.b)[at];
            const double scale = resident.scale[v.side][line];
            if (WIDTH >
                1) { // the thread's next line, so that more is in flight than registers hold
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
                    norms.raise(CRL_NORM_A, line_norm, c);
                    norms.raise(CRL_NORM_RESIDUAL, crl_abs(residual), c);
                    norms.raise(CRL_NORM_COMPONENTWISE,
                                crl_componentwise_error(crl_abs(residual) * scale, terms * scale,
                                                        scaled_norm_x[c]),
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
