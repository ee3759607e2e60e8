// The value types on the device, and small things that all kernels use.
#ifndef CRL_SCALAR_CUH
#define CRL_SCALAR_CUH

#include "../execute/members.h"

#include <cuda_runtime.h>
#include <type_traits>

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#error "Caracal's kernels need compute capability 7.0 or later: give nvcc -arch=native, for one"
#endif

#define CRL_DEVICE __device__ __forceinline__

namespace {

constexpr int crl_warp = 32;
constexpr unsigned crl_all_lanes = 0xffffffffU;

template <class R>
struct alignas(2 * sizeof(R)) crl_complex {
    R re;
    R im;
};

template <class T>
struct crl_traits {
    using real = T;
    using wide = double;
    using single = float;
    static constexpr bool is_complex = false;
};

template <class R>
struct crl_traits<crl_complex<R>> {
    using real = R;
    using wide = crl_complex<double>;
    using single = crl_complex<float>;
    static constexpr bool is_complex = true;
};

template <class T>
using crl_real = typename crl_traits<T>::real;
// The same kind of number in double precision, and in single.
template <class T>
using crl_wide = typename crl_traits<T>::wide;
template <class T>
using crl_single = typename crl_traits<T>::single;

// Calls work(T()) for the value type of that number.
template <class Work>
auto crl_with_type(int type, Work work) {
    switch (type) {
    case CARACAL_FLOAT:
        return work(float());
    case CARACAL_COMPLEX_DOUBLE:
        return work(crl_complex<double>());
    case CARACAL_COMPLEX_FLOAT:
        return work(crl_complex<float>());
    default:
        return work(double());
    }
}

template <class R>
CRL_DEVICE crl_complex<R> operator+(crl_complex<R> a, crl_complex<R> b) {
    return {a.re + b.re, a.im + b.im};
}

template <class R>
CRL_DEVICE crl_complex<R> operator-(crl_complex<R> a, crl_complex<R> b) {
    return {a.re - b.re, a.im - b.im};
}

template <class R>
CRL_DEVICE crl_complex<R> operator-(crl_complex<R> a) {
    return {-a.re, -a.im};
}

template <class R>
CRL_DEVICE crl_complex<R> operator*(crl_complex<R> a, crl_complex<R> b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

// c + a b
template <class T>
CRL_DEVICE T crl_fma(T a, T b, T c) {
    if constexpr (crl_traits<T>::is_complex) {
        return {fma(-a.im, b.im, fma(a.re, b.re, c.re)), fma(a.im, b.re, fma(a.re, b.im, c.im))};
    } else {
        return fma(a, b, c);
    }
}

template <class T>
CRL_DEVICE crl_real<T> crl_re(T a) {
    if constexpr (crl_traits<T>::is_complex) {
        return a.re;
    } else {
        return a;
    }
}

template <class T>
CRL_DEVICE crl_real<T> crl_im(T a) {
    if constexpr (crl_traits<T>::is_complex) {
        return a.im;
    } else {
        return 0;
    }
}

// A real type drops the imaginary part.
template <class T, class R>
__host__ CRL_DEVICE T crl_make(R re, R im) {
    if constexpr (crl_traits<T>::is_complex) {
        return {crl_real<T>(re), crl_real<T>(im)};
    } else {
        return T(re);
    }
}

template <class To, class From>
CRL_DEVICE To crl_convert(From a) {
    return crl_make<To>(crl_re(a), crl_im(a));
}

// Multiplies the real and the imaginary part by a factor each.
template <class T>
CRL_DEVICE T crl_scale_parts(T a, double re, double im) {
    return crl_make<T>(crl_re(a) * re, crl_im(a) * im);
}

template <class T>
CRL_DEVICE T crl_scale(T a, double factor) {
    return crl_scale_parts(a, factor, factor);
}

// The entry across the diagonal of a symmetric or a Hermitian matrix.
template <class T>
CRL_DEVICE T crl_mirror(T a, bool is_hermitian) {
    return crl_make<T>(crl_re(a), is_hermitian ? -crl_im(a) : crl_im(a));
}

// For a symmetric plan with values of that type.
template <class T>
CRL_DEVICE bool crl_is_hermitian(const crl_resident &resident) {
    return !crl_traits<T>::is_complex || resident.structure.plan.symmetry == CARACAL_HERMITIAN;
}

// A Hermitian plan's right operands and backward sweeps take values so. It flips bits, since the
// units for doubles are busy with the products.
template <class T>
CRL_DEVICE T crl_signed_conjugate(T a, bool is_negative) {
    if constexpr (crl_traits<T>::is_complex) {
        return {crl_signed_conjugate(a.re, is_negative), crl_signed_conjugate(a.im, !is_negative)};
    } else if constexpr (std::is_same_v<T, float>) {
        return __uint_as_float(__float_as_uint(a) ^ unsigned(is_negative) << 31);
    } else {
        return __hiloint2double(int(__double2hiint(a) ^ unsigned(is_negative) << 31),
                                __double2loint(a));
    }
}

// Within a factor of sqrt(2) of the absolute value, and cheaper.
template <class T>
CRL_DEVICE crl_real<T> crl_size(T a) {
    return crl_traits<T>::is_complex ? fabs(crl_re(a)) + fabs(crl_im(a)) : fabs(crl_re(a));
}

template <class T>
CRL_DEVICE double crl_abs(T a) {
    return crl_traits<T>::is_complex ? hypot(double(crl_re(a)), double(crl_im(a))) : crl_size(a);
}

// Of a scaled pivot, which is neither tiny nor huge. Division would branch for those that are.
template <class T>
CRL_DEVICE T crl_reciprocal(T a) {
    if constexpr (crl_traits<T>::is_complex) {
        double inverse = crl_reciprocal(double(a.re) * a.re + double(a.im) * a.im);
        return crl_scale_parts(a, inverse, -inverse);
    } else if constexpr (std::is_same_v<T, float>) {
        return __frcp_rn(a);
    } else {
        double guess;
        asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(a));
        double error = fma(-a, guess, 1.0);
        guess = fma(guess, fma(error, error, error), guess);
        return fma(guess, fma(-a, guess, 1.0), guess);
    }
}

// Neighbouring values that move together.
template <class T, int N>
struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) crl_pack {
    static constexpr int COUNT = N;
    T value[N];

    CRL_DEVICE crl_pack operator+(const crl_pack &other) const {
        crl_pack sum;
#pragma unroll
        for (int i = 0; i < N; i++) {
            sum.value[i] = value[i] + other.value[i];
        }
        return sum;
    }

    CRL_DEVICE crl_pack operator-(const crl_pack &other) const {
        crl_pack difference;
#pragma unroll
        for (int i = 0; i < N; i++) {
            difference.value[i] = value[i] - other.value[i];
        }
        return difference;
    }
};

template <class T, int N>
CRL_DEVICE crl_pack<T, N> crl_fma(T factor, const crl_pack<T, N> &pack, crl_pack<T, N> sum) {
#pragma unroll
    for (int i = 0; i < N; i++) {
        sum.value[i] = crl_fma(factor, pack.value[i], sum.value[i]);
    }
    return sum;
}

// Choosing between whole packs would put them in memory.
template <class T, int N>
CRL_DEVICE crl_pack<T, N> crl_choose(bool is_first, const crl_pack<T, N> &first,
                                     crl_pack<T, N> second) {
#pragma unroll
    for (int i = 0; i < N; i++) {
        second.value[i] = is_first ? T(first.value[i]) : T(second.value[i]);
    }
    return second;
}

// The caller's complex values need only be aligned as reals are.
template <class T>
CRL_DEVICE T crl_read_callers(const void *values, int64_t index) {
    constexpr bool is_complex = crl_traits<T>::is_complex;
    const crl_real<T> *parts = static_cast<const crl_real<T> *>(values) + (index << is_complex);
    return crl_make<T>(parts[0], parts[is_complex]);
}

template <class T>
CRL_DEVICE void crl_write_callers(void *values, int64_t index, T value) {
    constexpr bool is_complex = crl_traits<T>::is_complex;
    crl_real<T> *parts = static_cast<crl_real<T> *>(values) + (index << is_complex);
    parts[0] = crl_re(value);
    if constexpr (is_complex) {
        parts[1] = crl_im(value);
    }
}

CRL_DEVICE int crl_lane() {
    return threadIdx.x % crl_warp;
}

CRL_DEVICE int crl_warp_index() {
    return threadIdx.x / crl_warp;
}

template <class T>
CRL_DEVICE T crl_shuffle(T value, int lane) {
    if constexpr (crl_traits<T>::is_complex) {
        return {crl_shuffle(value.re, lane), crl_shuffle(value.im, lane)};
    } else {
        return __shfl_sync(crl_all_lanes, value, lane);
    }
}

template <class T, int N>
CRL_DEVICE crl_pack<T, N> crl_shuffle(crl_pack<T, N> pack, int lane) {
#pragma unroll
    for (int i = 0; i < N; i++) {
        pack.value[i] = crl_shuffle(pack.value[i], lane);
    }
    return pack;
}

// Sums over the lanes that differ only in the bits from `low` to below `high`, both powers of two.
template <class T>
CRL_DEVICE T crl_sum_lanes(T value, int low, int high) {
    for (int bit = low; bit < high; bit *= 2) {
        value = value + crl_shuffle(value, crl_lane() ^ bit);
    }
    return value;
}

CRL_DEVICE unsigned crl_warp_max(unsigned value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(crl_all_lanes, value);
#else
    for (int bit = 1; bit < crl_warp; bit *= 2) {
        value = max(value, __shfl_xor_sync(crl_all_lanes, value, bit));
    }
    return value;
#endif
}

// Asks for a line to be brought into the L2 cache.
CRL_DEVICE void crl_prefetch_line(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// The same into the multiprocessor's own cache.
CRL_DEVICE void crl_prefetch_to_l1(const void *address) {
    asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
}

// Into the L2 cache, for `bytes` from there on, by thread `index` of `threads`.
CRL_DEVICE void crl_prefetch(const void *address, int bytes, int index, int threads) {
    const int before = int(reinterpret_cast<uintptr_t>(address) % 128);
#pragma unroll 1
    for (int offset = index * 128 - before; offset < bytes; offset += threads * 128) {
        crl_prefetch_line(static_cast<const char *>(address) + max(offset, 0));
    }
}

// On Hopper and later a kernel starts once the one ahead of it has called this, and so all before
// that one have ended. Every thread calls it before it writes, or reads what the one ahead may
// write.
CRL_DEVICE void crl_await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

template <class T>
CRL_DEVICE T *crl_dynamic_shared() {
    extern __shared__ __align__(16) unsigned char crl_shared_bytes[];
    return reinterpret_cast<T *>(crl_shared_bytes);
}

} // namespace

#endif
