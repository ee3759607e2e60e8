// The row machinery of LightSpMV (Liu and Schmidt, 2018), for products and for the solver's own
// passes over its matrix. A scheduler hands out lines, a team of lanes takes each, and shuffles
// combine the lanes' sums. Their order is fixed, whichever team gets the line.
#ifndef CRL_SPMV_ROWS_CUH
#define CRL_SPMV_ROWS_CUH

#include "../spmv/product.h"
#include "../verdict/line_product.h"
#include "norms.cuh"

namespace {

// The threads that sum one line. WIDTH consecutive threads share an entry, each with its own
// right-hand sides.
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

// Calls work(line, team) for the lines that the scheduler hands this thread's team, with the whole
// warp in step. has_line is false for a long line, and past the last one.
template <int WIDTH, class Scheduler, class Work>
CRL_DEVICE void crl_for_scheduled_lines(const crl_lines &lines, int32_t n, int lanes,
                                        Scheduler scheduler, Work work) {
    const int size = lanes * WIDTH;
    const int member = (threadIdx.x & (size - 1)) / WIDTH;
    for (; scheduler.has_more(n); scheduler.advance()) {
        const int32_t line = min(scheduler.line(), n - 1);
        const int32_t start = lines.start[line];
        const int32_t end = lines.start[line + 1];
        const bool has_line = scheduler.line() < n && end - start <= lines.long_length;
        work(line, crl_line_team<WIDTH>{start + member, has_line ? end : start, size, has_line});
    }
}

// An entry of A, and what it multiplies.
template <class T, class X>
struct crl_term {
    T a;
    X x;
};

// Calls add(load(entry), true) for a thread's entries. The loads of a batch are independent, so
// they are in flight together. A short batch repeats its last entry, with false.
template <class Load, class Add>
CRL_DEVICE void crl_for_terms(int32_t first, int32_t end, int step, Load load, Add add) {
    constexpr int BATCH = 4;
#pragma unroll 1
    for (int32_t p = first; p < end; p += BATCH * step) {
        decltype(load(p)) term[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            term[i] = load(min(p + i * step, end - 1));
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            add(term[i], p + i * step < end);
        }
    }
}

// Products of floats are exact in double precision, so their sums need no low parts.
template <class T>
CRL_DEVICE void crl_add_precise_term(crl_line_product &product, crl_wide<T> a, crl_wide<T> x) {
    if constexpr (std::is_same_v<T, crl_wide<T>>) {
        crl_add_twofold_term(&product, {crl_re(a), crl_im(a)}, {crl_re(x), crl_im(x)});
    } else {
        const auto sum = crl_fma(a, x, crl_make<crl_wide<T>>(product.re.high, product.im.high));
        product.re.high = crl_re(sum);
        product.im.high = crl_im(sum);
        product.terms = fma(crl_size(a), crl_size(x), product.terms);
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

} // namespace

#endif
