// Maxima over a kernel's threads. They are taken on the bits, which order as non-negative numbers
// do and put NaN above all. A maximum has no rounding, so atomics leave it repeatable.
#ifndef CRL_NORMS_CUH
#define CRL_NORMS_CUH

#include "scalar.cuh"

namespace {

constexpr int crl_vector_threads = 256;

// The norms FIRST to below FIRST + COUNT, of right-hand side threadIdx.x % WIDTH.
template <int WIDTH, int FIRST, int COUNT>
struct crl_norms {
    using bits = unsigned long long;
    bits largest[COUNT] = {};

    CRL_DEVICE void raise(int norm, double value) {
        largest[norm - FIRST] = max(largest[norm - FIRST], bits(__double_as_longlong(value)));
    }

    // The whole thread block must call it.
    CRL_DEVICE void report(crl_report *to) {
        __shared__ bits of_warp[crl_vector_threads / crl_warp][COUNT][WIDTH];
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            for (int bit = WIDTH; bit < crl_warp; bit *= 2) {
                largest[i] = max(largest[i], crl_shuffle(largest[i], crl_lane() ^ bit));
            }
            if (crl_lane() < WIDTH) {
                of_warp[crl_warp_index()][i][crl_lane()] = largest[i];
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
            atomicMax(reinterpret_cast<bits *>(&to->norm[FIRST + norm][column]), of_block);
        }
    }
};

} // namespace

#endif
