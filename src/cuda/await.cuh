// How the tasks of a sweep wait for each other inside one kernel. The dense LU's strips do the
// same.
//
// Above the groves, every value of y, z and the slots is written once a sweep, over a bit pattern
// that means "not yet". A reader repeats its load until it sees something else, so there are no
// flags or fences. Thread blocks start in the order of their indices, as CUB's scans assume too,
// and that is the plan's order. So whatever a task awaits is already running.
#ifndef CRL_AWAIT_CUH
#define CRL_AWAIT_CUH

#include "scalar.cuh"

namespace {

// The word of a value that holds its exponent. All ones, which is a NaN, means pending.
CRL_DEVICE unsigned crl_top_word(double value) {
    return __double2hiint(value);
}

CRL_DEVICE unsigned crl_top_word(float value) {
    return __float_as_uint(value);
}

template <class T, int N>
CRL_DEVICE bool crl_is_pending(const crl_pack<T, N> &pack) {
    unsigned largest = 0;
#pragma unroll
    for (int i = 0; i < N; i++) {
        largest = max(
            largest, max(crl_top_word(crl_re(pack.value[i])), crl_top_word(crl_im(pack.value[i]))));
    }
    return largest == ~0U;
}

// A result that happens to look pending becomes another NaN.
template <class T, int N>
CRL_DEVICE crl_pack<T, N> crl_publishable(crl_pack<T, N> pack) {
#pragma unroll
    for (int i = 0; i < N; i++) {
        if (crl_is_pending(crl_pack<T, 1>{{pack.value[i]}})) {
            pack.value[i] = crl_make<T>(NAN, NAN);
        }
    }
    return pack;
}

// These two bypass the multiprocessor's own cache. No real number is ever seen half written.
template <class Pack>
CRL_DEVICE Pack crl_peek(const Pack *from) {
    uint64_t word[CRL_CEIL_DIV(sizeof(Pack), 8)];
    if constexpr (sizeof(Pack) == 4) {
        word[0] = *reinterpret_cast<const volatile uint32_t *>(from);
    } else if constexpr (sizeof(Pack) == 8) {
        asm volatile("ld.relaxed.gpu.global.b64 %0, [%1];" : "=l"(word[0]) : "l"(from));
    } else {
#pragma unroll
        for (int i = 0; i < CRL_COUNT_OF(word); i += 2) {
            asm volatile("ld.relaxed.gpu.global.v2.b64 {%0, %1}, [%2];"
                         : "=l"(word[i]), "=l"(word[i + 1])
                         : "l"(reinterpret_cast<const uint64_t *>(from) + i));
        }
    }
    Pack pack;
    memcpy(&pack, word, sizeof pack);
    return pack;
}

template <class Pack>
CRL_DEVICE void crl_publish(Pack *to, Pack pack) {
    uint64_t word[CRL_CEIL_DIV(sizeof(Pack), 8)] = {};
    pack = crl_publishable(pack);
    memcpy(word, &pack, sizeof pack);
    if constexpr (sizeof(Pack) == 4) {
        *reinterpret_cast<volatile uint32_t *>(to) = uint32_t(word[0]);
    } else if constexpr (sizeof(Pack) == 8) {
        asm volatile("st.relaxed.gpu.global.b64 [%0], %1;" ::"l"(to), "l"(word[0]));
    } else {
#pragma unroll
        for (int i = 0; i < CRL_COUNT_OF(word); i += 2) {
            asm volatile("st.relaxed.gpu.global.v2.b64 [%0], {%1, %2};" ::"l"(
                             reinterpret_cast<uint64_t *>(to) + i),
                         "l"(word[i]), "l"(word[i + 1]));
        }
    }
}

template <class Pack>
CRL_DEVICE Pack crl_pending() {
    Pack pending;
    memset(&pending, 0xff, sizeof pending);
    return pending;
}

// A whole warp awaits N packs a lane. With MAY_BE_NULL, a null address gives zeros. Unless
// `is_eager`, one lane polls and sleeps in between: many warps polling one address would slow the
// warp on the critical path.
template <bool MAY_BE_NULL, class Pack, int N>
CRL_DEVICE void crl_await(Pack (&value)[N], const Pack *const (&from)[N], bool is_eager) {
    for (;;) {
        bool is_pending = false;
#pragma unroll
        for (int i = 0; i < N; i++) {
            value[i] = MAY_BE_NULL && !from[i] ? Pack() : crl_peek(from[i]);
        }
#pragma unroll
        for (int i = 0; i < N; i++) {
            is_pending |= crl_is_pending(value[i]);
        }
        const unsigned lanes = __ballot_sync(crl_all_lanes, is_pending);
        if (!lanes) {
            return;
        }
        if (!is_eager && crl_lane() == __ffs(lanes) - 1) {
            const Pack *pending = from[0];
#pragma unroll
            for (int i = 1; i < N; i++) {
                pending = crl_is_pending(value[i]) ? from[i] : pending;
            }
            while (crl_is_pending(crl_peek(pending))) {
                __nanosleep(100);
            }
        }
        __syncwarp();
    }
}

} // namespace

#endif
