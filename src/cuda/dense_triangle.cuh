// A diagonal block's triangular solve for few right-hand sides, in one launch. A sweep is a chain
// of these, and cuBLAS takes several launches for each.
#ifndef CRL_DENSE_TRIANGLE_CUH
#define CRL_DENSE_TRIANGLE_CUH

#include "dense_rows.cuh"

namespace {

// Each right-hand side reads the whole triangle, on one multiprocessor. So cuBLAS is quicker for a
// single one, and for many, the sooner the larger the triangle is.
bool crl_suits_triangle_kernel(const crl_dense_shape &shape) {
    return shape.cols > 1 && shape.cols <= (shape.rows <= 1024 ? 256 : 128);
}

// As many as have registers for 32 entries each.
template <class T>
constexpr int crl_triangle_threads = sizeof(T) > sizeof(double) ? 256 : 512;

// Divides by multiplying, which is far quicker. A subnormal pivot's inverse would overflow, so
// both numbers are then raised by a power of two first.
template <class T>
struct crl_divisor {
    crl_real<T> boost;
    T inverse;

    CRL_DEVICE explicit crl_divisor(T pivot) {
        constexpr double least = sizeof(boost) == sizeof(float) ? FLT_MIN : DBL_MIN;
        boost = crl_size(pivot) < least ? 0x1p60F : 1;
        const crl_number quotient =
            crl_number_quotient({1, 0}, {crl_re(pivot) * boost, crl_im(pivot) * boost});
        inverse = crl_make<T>(quotient.re, quotient.im);
    }

    CRL_DEVICE T divide(T value) const {
        return crl_make<T>(crl_re(value) * boost, crl_im(value) * boost) * inverse;
    }
};

// A thread block has one right-hand side, and a thread one row at a time. The unknowns are found 32
// at a time, by the warp that has their rows. Counted from its end, an upper triangle is a lower.
template <class T, bool IS_UPPER>
__global__ void __launch_bounds__(crl_triangle_threads<T>)
    crl_triangle_kernel(const crl_dense_call call) {
    __shared__ T solved[CRL_LARGEST_DENSE_BLOCK];
    const int n = call.shape.rows;
    const auto place = [n](int index) {
        return IS_UPPER ? n - 1 - index : index;
    };
    for (int top = 0; top < n; top += blockDim.x) {
        const int row = top + threadIdx.x;
        const int own_first = row - crl_lane();
        const bool has_row = row < n;
        const crl_divisor<T> pivot(IS_UPPER && has_row
                                       ? crl_entry_of<T>(call.a, place(row), place(row))
                                       : crl_make<T>(1, 0));
        T value = has_row ? crl_entry_of<T>(call.c, place(row), blockIdx.x) : T();
        for (int first = 0; first < min(top + int(blockDim.x), n); first += crl_warp) {
            T a[crl_warp];
#pragma unroll
            for (int j = 0; j < crl_warp; j++) {
                const bool exists = has_row && first + j < row;
                a[j] = exists ? crl_entry_of<T>(call.a, place(row), place(first + j)) : T();
            }
            if (first == own_first) {
#pragma unroll
                for (int j = 0; j < crl_warp; j++) {
                    const T unknown = crl_shuffle(IS_UPPER ? pivot.divide(value) : value, j);
                    value = j < crl_lane() ? crl_fma(-a[j], unknown, value) : value;
                }
                value = IS_UPPER ? pivot.divide(value) : value;
                solved[row] = value;
            }
            __syncthreads();
            if (first < own_first) {
                T sum = T();
#pragma unroll
                for (int j = 0; j < crl_warp; j++) {
                    sum = crl_fma(a[j], solved[first + j], sum);
                }
                value = value - sum;
            }
        }
        if (has_row) {
            crl_entry_of<T>(call.c, place(row), blockIdx.x) = value;
        }
    }
}

} // namespace

#endif
