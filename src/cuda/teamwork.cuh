// The routines that both executors share. A team is a thread block, and a group is a warp.
#ifndef CRL_TEAMWORK_CUH
#define CRL_TEAMWORK_CUH

#include "scalar.cuh"

namespace {

template <class T>
struct crl_teamwork {
    static CRL_DEVICE T typed_make(double re, double im) {
        return crl_make<T>(re, im);
    }
    static CRL_DEVICE T typed_add(T a, T b) {
        return a + b;
    }
    static CRL_DEVICE T typed_mul(T a, T b) {
        return a * b;
    }
    static CRL_DEVICE T typed_less(T c, T a, T b) {
        return crl_fma(-a, b, c);
    }
    static CRL_DEVICE T typed_scale(T a, double factor) {
        return crl_scale(a, factor);
    }
    static CRL_DEVICE T typed_scale_parts(T a, double re, double im) {
        return crl_scale_parts(a, re, im);
    }
    static CRL_DEVICE double typed_re(T a) {
        return crl_re(a);
    }
    static CRL_DEVICE double typed_im(T a) {
        return crl_im(a);
    }
    static CRL_DEVICE T typed_reciprocal(T a) {
        return crl_reciprocal(a);
    }
    static CRL_DEVICE double typed_size(T a) {
        return crl_size(a);
    }

#define CRL_T T
#define CRL_TYPED(name) typed_##name
#define CRL_TEAMWORK static CRL_DEVICE
#define CRL_MEMBER crl_lane()
#define CRL_GROUP_SIZE crl_warp
#define CRL_GROUP crl_warp_index()
#define CRL_GROUPS int(blockDim.x / crl_warp)
#define CRL_GROUP_MAX(key) crl_warp_max(key)
#define CRL_FOR_OWN_LINES(i, lines) if (const int32_t i = crl_lane(); i < (lines))
#define CRL_LOWEST_BIT(bits) (__ffs(bits) - 1)
#define CRL_ANY_OF_TEAM(is_so) __syncthreads_or(is_so)
#define CRL_OVERLAP_LOADS _Pragma("unroll 8")
#define CRL_AWAIT_GROUP() __syncwarp()
#define CRL_AWAIT_TEAM() __syncthreads()
#include "../execute/search_lines.inc"

#include "../execute/search_choice.inc"

#include "../execute/symmetric_choice.inc"

#include "../execute/block_levels.inc"
#undef CRL_T
#undef CRL_TYPED
};

} // namespace

#endif
