// Copies from global to shared memory that run beside the computation, from Ampere on.
#ifndef CRL_COPY_CUH
#define CRL_COPY_CUH

#include "scalar.cuh"

namespace {

// Starts copying the first `bytes` of SIZE, which is 4, 8 or 16, and makes the rest zero.
template <int SIZE>
CRL_DEVICE void crl_copy_async(void *to, const void *from, int bytes = SIZE) {
#if __CUDA_ARCH__ >= 800
    const unsigned address = unsigned(__cvta_generic_to_shared(to));
    if constexpr (SIZE == 16) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from),
                     "r"(bytes)
                     : "memory");
    } else {
        asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(address), "l"(from),
                     "r"(bytes), "n"(SIZE)
                     : "memory");
    }
#else
    for (int word = 0; word < SIZE / 4; word++) {
        static_cast<int *>(to)[word] = 4 * word < bytes ? static_cast<const int *>(from)[word] : 0;
    }
#endif
}

CRL_DEVICE void crl_end_copy_group() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits until at most PENDING groups of the block's copies are under way.
template <int PENDING>
CRL_DEVICE void crl_await_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
    __syncthreads();
}

} // namespace

#endif
