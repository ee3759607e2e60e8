// How the tasks of a sweep wait for each other inside one kernel.
//
// Above the subtrees, every value of y, z and the slots is written once a sweep, over a bit pattern
// that means "not yet". A reader repeats its load until it sees something else, so there are no
// flags or fences. Tasks are taken by ticket in the plan's order, so whatever a task awaits is
// already running.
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
CRL_DEVICE T crl_publishable(T value) {
    return crl_is_pending(value) ? crl_make<T>(NAN, NAN) : value;
}

template <class T>
CRL_DEVICE void crl_publish(T *to, T value) {
    volatile crl_real<T> *parts = reinterpret_cast<volatile crl_real<T> *>(to);
    value = crl_publishable(value);
    parts[0] = crl_re(value);
    if constexpr (crl_traits<T>::is_complex) {
        parts[1] = value.im;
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

template <class T>
CRL_DEVICE void crl_mark_pending(void *vector, int64_t first, int64_t end) {
    using word = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
    constexpr int WORDS = sizeof(T) / sizeof(word);
    for (int64_t i = first * WORDS + crl_lane(); i < end * WORDS; i += crl_warp) {
        static_cast<word *>(vector)[i] = -1;
    }
}

constexpr int crl_reset_warps = 8;

// A warp a forward task marks as pending the slots that it sums and the rows that it solves.
template <class T, int WIDTH>
__global__ void __launch_bounds__(crl_reset_warps *crl_warp)
    crl_reset_sweep_kernel(const __grid_constant__ crl_resident resident,
                           const __grid_constant__ crl_vectors v) {
    const crl_sweeps &sweeps = resident.plan.sweeps;
    const int32_t index = blockIdx.x * crl_reset_warps + crl_warp_index();
    const crl_sweep_task task = sweeps.forward[min(index, sweeps.forward_tasks - 1)];
    const crl_front &front = resident.plan.front[task.front];
    const int64_t rows = crl_sweep_rows(&front, task.position);
    const int64_t pivot = front.first_pivot + task.position;
    const int32_t *first_slot = sweeps.first_slot + pivot + front.first_row;
    const int64_t slots[] = {first_slot[0], first_slot[rows]};
    crl_await_earlier_kernels();
    if (index == 0 && crl_lane() < CRL_COUNT_OF(resident.report->tickets)) {
        resident.report->tickets[crl_lane()] = 0;
    }
    if (index >= sweeps.forward_tasks || resident.report->outcome.is_settled) {
        return;
    }
    crl_mark_pending<T>(v.slots, slots[0] * WIDTH, slots[1] * WIDTH);
    if (task.position < front.pivots) {
        crl_mark_pending<T>(v.y, pivot * WIDTH, (pivot + rows) * WIDTH);
        crl_mark_pending<T>(v.z, pivot * WIDTH, (pivot + rows) * WIDTH);
    }
}

} // namespace

#endif
