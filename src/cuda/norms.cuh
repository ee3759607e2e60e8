// Maxima over a kernel's threads. They are taken on the bits, which order as non-negative numbers
// do and put NaN above all. A maximum has no rounding, so atomics leave it repeatable.
#ifndef CRL_NORMS_CUH
#define CRL_NORMS_CUH

#include "scalar.cuh"

namespace {

constexpr int crl_vector_threads = 256;

// The norms FIRST to below FIRST + COUNT. Threads take OWN right-hand sides each, in turn.
template <int WIDTH, int FIRST, int COUNT, int OWN = 1>
struct crl_norms {
    using bits = unsigned long long;
    static constexpr int THREADS = WIDTH / OWN; // that cover all right-hand sides
    bits largest[COUNT][OWN] = {};

    CRL_DEVICE void raise(int norm, double value, int own = 0) {
        bits &so_far = largest[norm - FIRST][own];
        so_far = max(so_far, bits(__double_as_longlong(value)));
    }

    CRL_DEVICE bool reaches(int norm, double value, int own = 0) const {
        return largest[norm - FIRST][own] >= bits(__double_as_longlong(value));
    }

    // The whole thread block must call it.
    CRL_DEVICE void report(crl_report *to, int first_column = 0) {
        __shared__ bits of_warp[crl_vector_threads / crl_warp][COUNT][WIDTH];
#pragma unroll
        for (int i = 0; i < COUNT * OWN; i++) {
            bits value = largest[i / OWN][i % OWN];
            for (int bit = THREADS; bit < crl_warp; bit *= 2) {
                value = max(value, crl_shuffle(value, crl_lane() ^ bit));
            }
            if (crl_lane() < THREADS) {
                of_warp[crl_warp_index()][i / OWN][crl_lane() * OWN + i % OWN] = value;
            }
        }
        __syncthreads();
        if (threadIdx.x < COUNT * WIDTH) {
            const int norm = threadIdx.x / WIDTH;
            const int column = threadIdx.x % WIDTH;
            bits of_block = 0;
            for (int warp = 0; warp < crl_vector_threads / crl_warp; warp++) {
                of_block = max(of_block, of_warp[warp][norm][column]);
            }
            if (of_block > 0) {
                double *of_all = &to->norm[FIRST + norm][first_column + column];
                atomicMax(reinterpret_cast<bits *>(of_all), of_block);
            }
        }
    }
};

} // namespace

#endif
