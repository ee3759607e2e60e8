// How the tasks of a sweep wait for each other inside one kernel.
//
// Every value of y, z and the slots is written once a sweep, over a bit pattern that means "not
// yet". A reader repeats its load until it sees something else, so there are no flags or fences.
// Tasks are taken by ticket in the plan's order, so whatever a task awaits is already running.
#ifndef CRL_AWAIT_CUH
#define CRL_AWAIT_CUH

#include "scalar.cuh"

namespace {

CRL_DEVICE bool crl_is_pending(double value) {
    return __double2hiint(value) == -1;
}

CRL_DEVICE bool crl_is_pending(float value) {
    return __float_as_int(value) == -1;
}

template <class R>
CRL_DEVICE bool crl_is_pending(crl_complex<R> value) {
    return crl_is_pending(value.re) || crl_is_pending(value.im);
}

template <class T>
CRL_DEVICE T crl_peek(const T *from) {
    const volatile crl_real<T> *parts = reinterpret_cast<const volatile crl_real<T> *>(from);
    if constexpr (crl_traits<T>::is_complex) {
        return {parts[0], parts[1]};
    } else {
        return parts[0];
    }
}

// The pending pattern is a NaN, so a result that happens to be it becomes another NaN.
template <class T>
CRL_DEVICE void crl_publish(T *to, T value) {
    if constexpr (crl_traits<T>::is_complex) {
        crl_publish(&to->re, value.re);
        crl_publish(&to->im, value.im);
    } else {
        *static_cast<volatile T *>(to) = crl_is_pending(value) ? T(NAN) : value;
    }
}

// A whole warp awaits N values a lane, from where(i); null gives zero. Unless it is eager, one lane
// polls and naps, because hundreds of warps that poll one address slow the one that matters.
template <class T, int N, class Where>
CRL_DEVICE void crl_await(T (&value)[N], bool is_eager, Where where) {
    for (;;) {
#pragma unroll
        for (int i = 0; i < N; i++) {
            value[i] = where(i) ? crl_peek(where(i)) : T();
        }
        const T *pending = nullptr;
#pragma unroll
        for (int i = 0; i < N; i++) {
            pending = crl_is_pending(value[i]) ? where(i) : pending;
        }
        const unsigned lanes = __ballot_sync(crl_all_lanes, pending != nullptr);
        if (!lanes) {
            return;
        }
        if (!is_eager && crl_lane() == __ffs(lanes) - 1) {
            while (crl_is_pending(crl_peek(pending))) {
                __nanosleep(100);
            }
        }
        __syncwarp();
    }
}

// The thread block's number in the order in which blocks started, or -1 if there is nothing to do.
CRL_DEVICE int32_t crl_take_ticket(crl_report *report, int counter) {
    __shared__ int32_t ticket;
    crl_await_earlier_kernels();
    if (threadIdx.x == 0) {
        const int32_t taken = atomicAdd(&report->tickets[counter], 1);
        ticket = report->outcome.is_settled ? -1 : taken;
    }
    __syncthreads();
    return ticket;
}

// Marks `count` words as pending, and takes the tickets back.
__global__ void crl_reset_sweep_kernel(crl_report *report, int4 *words, int64_t count) {
    crl_await_earlier_kernels();
    const int64_t first = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (first < CRL_COUNT_OF(report->tickets)) {
        report->tickets[first] = 0;
    }
    if (report->outcome.is_settled) {
        return;
    }
    for (int64_t i = first; i < count; i += int64_t(gridDim.x) * blockDim.x) {
        words[i] = make_int4(-1, -1, -1, -1);
    }
}

} // namespace

#endif
