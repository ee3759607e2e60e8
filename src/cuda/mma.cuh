// A warp's matrix product, on the tensor cores where the chip and the type allow.
//
// A lane is a group g = lane / 4 and a member t = lane % 4. For a step of depth 4 it holds
//     a[i] = A(8 i + g, t)    b[j] = B(t, 8 j + g)    sum[i][j][e] = C(8 i + g, 8 j + 2 t + e).
#ifndef CRL_MMA_CUH
#define CRL_MMA_CUH

#include "scalar.cuh"

namespace {

constexpr int crl_mma_depth = 4;

CRL_DEVICE int crl_group() {
    return crl_lane() / 4;
}

CRL_DEVICE int crl_member() {
    return crl_lane() % 4;
}

// Sixteen rows by eight columns: c0 and c1 go with a0, and c2 and c3 with a1.
CRL_DEVICE void crl_mma(double &c0, double &c1, double &c2, double &c3, double a0, double a1,
                        double b) {
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
        "{%0,%1,%2,%3};"
        : "+d"(c0), "+d"(c1), "+d"(c2), "+d"(c3)
        : "d"(a0), "d"(a1), "d"(b));
#elif __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(c0), "+d"(c1)
        : "d"(a0), "d"(b));
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(c2), "+d"(c3)
        : "d"(a1), "d"(b));
#endif
}

// The same in TF32, which ignores the lowest 13 bits of a0, a1 and b.
CRL_DEVICE void crl_mma(float &c0, float &c1, float &c2, float &c3, float a0, float a1, float b) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k4.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
        "{%0,%1,%2,%3};"
        : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)
        : "r"(__float_as_uint(a0)), "r"(__float_as_uint(a1)), "r"(__float_as_uint(b)));
#endif
}

// C of 8 M rows, with M even, by 8 N columns. All lanes must take part.
template <class T, int M, int N, bool USES_TF32 = false>
struct crl_product {
    T sum[M][N][2] = {};

    CRL_DEVICE void add(const T (&a)[M], const T (&b)[N]) {
#if __CUDA_ARCH__ >= 800
        constexpr bool has_tensor_cores = USES_TF32 || std::is_same_v<crl_real<T>, double>;
#else
        constexpr bool has_tensor_cores = false;
#endif
        if constexpr (has_tensor_cores) {
#pragma unroll
            for (int i = 0; i < M; i += 2) {
#pragma unroll
                for (int j = 0; j < N; j++) {
                    add_on_tensor_cores(sum[i][j], sum[i + 1][j], a[i], a[i + 1], b[j]);
                }
            }
        } else {
            add_by_shuffles(a, b);
        }
    }

    // Calls visit(row, column, value) for each of this lane's entries of C.
    template <class Visit>
    CRL_DEVICE void for_each(Visit visit) {
        for_each(0, N, visit);
    }

    // The same for the columns from 8 `first` to below 8 `end`.
    template <class Visit>
    CRL_DEVICE void for_each(int first, int end, Visit visit) {
#pragma unroll
        for (int column = 2 * first; column < 2 * end; column++) {
#pragma unroll
            for (int i = 0; i < M; i++) {
                visit(8 * i + crl_group(), column / 2 * 8 + 2 * crl_member() + column % 2,
                      sum[i][column / 2][column % 2]);
            }
        }
    }

  private:
    static CRL_DEVICE void add_on_tensor_cores(T (&top)[2], T (&low)[2], T a0, T a1, T b) {
        if constexpr (crl_traits<T>::is_complex) {
            crl_mma(top[0].re, top[1].re, low[0].re, low[1].re, a0.re, a1.re, b.re);
            crl_mma(top[0].im, top[1].im, low[0].im, low[1].im, a0.re, a1.re, b.im);
            crl_mma(top[0].re, top[1].re, low[0].re, low[1].re, a0.im, a1.im, -b.im);
            crl_mma(top[0].im, top[1].im, low[0].im, low[1].im, a0.im, a1.im, b.re);
        } else {
            crl_mma(top[0], top[1], low[0], low[1], a0, a1, b);
        }
    }

    CRL_DEVICE void add_by_shuffles(const T (&a)[M], const T (&b)[N]) {
#pragma unroll 1
        for (int k = 0; k < crl_mma_depth; k++) {
            T left[M];
#pragma unroll
            for (int i = 0; i < M; i++) {
                left[i] = crl_shuffle(a[i], 4 * crl_group() + k);
            }
#pragma unroll
            for (int column = 0; column < 2 * N; column++) {
                T right = crl_shuffle(b[column / 2], 4 * (2 * crl_member() + column % 2) + k);
#pragma unroll
                for (int i = 0; i < M; i++) {
                    T &entry = sum[i][column / 2][column % 2];
                    entry = crl_fma(left[i], right, entry);
                }
            }
        }
    }
};

} // namespace

#endif
