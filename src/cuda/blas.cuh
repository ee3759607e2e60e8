// cuBLAS for each value type.
#ifndef CRL_BLAS_CUH
#define CRL_BLAS_CUH

#include "calls.cuh"

namespace {

// A value type as NVIDIA's libraries know it.
template <class T>
struct crl_library;

template <>
struct crl_library<double> {
    using value = double;
    static constexpr cudaDataType type = CUDA_R_64F;
    static constexpr auto gemm = cublasDgemm;
    static constexpr auto trsm = cublasDtrsm;
};

template <>
struct crl_library<float> {
    using value = float;
    static constexpr cudaDataType type = CUDA_R_32F;
    static constexpr auto gemm = cublasSgemm;
    static constexpr auto trsm = cublasStrsm;
};

template <>
struct crl_library<crl_complex<double>> {
    using value = cuDoubleComplex;
    static constexpr cudaDataType type = CUDA_C_64F;
    static constexpr auto gemm = cublasZgemm;
    static constexpr auto trsm = cublasZtrsm;
};

template <>
struct crl_library<crl_complex<float>> {
    using value = cuComplex;
    static constexpr cudaDataType type = CUDA_C_32F;
    static constexpr auto gemm = cublasCgemm;
    static constexpr auto trsm = cublasCtrsm;
};

template <class T>
typename crl_library<T>::value crl_blas_scalar(crl_real<T> real) {
    if constexpr (crl_traits<T>::is_complex) {
        return {real, 0};
    } else {
        return real;
    }
}

// A matrix by columns.
template <class T>
struct crl_blas_matrix {
    typename crl_library<T>::value *values;
    int ld;

    crl_blas_matrix(void *first, int64_t leading)
        : values(static_cast<decltype(values)>(first)), ld(int(leading)) {
    }
};

// c -= a op(b), where c is rows x cols.
template <class T>
cublasStatus_t crl_blas_subtract(cublasHandle_t blas, int rows, int cols, int depth,
                                 crl_blas_matrix<T> a, cublasOperation_t op, crl_blas_matrix<T> b,
                                 crl_blas_matrix<T> c) {
    const auto one = crl_blas_scalar<T>(1);
    const auto minus_one = crl_blas_scalar<T>(-1);
    return crl_library<T>::gemm(blas, CUBLAS_OP_N, op, rows, cols, depth, &minus_one, a.values,
                                a.ld, b.values, b.ld, &one, c.values, c.ld);
}

// c = inv(a) c, for a's lower triangle with a unit diagonal, or for its upper one.
template <class T>
cublasStatus_t crl_blas_solve(cublasHandle_t blas, int rows, int cols, crl_blas_matrix<T> a,
                              bool is_lower, crl_blas_matrix<T> c) {
    const auto one = crl_blas_scalar<T>(1);
    return crl_library<T>::trsm(blas, CUBLAS_SIDE_LEFT,
                                is_lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER,
                                CUBLAS_OP_N, is_lower ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT,
                                rows, cols, &one, a.values, a.ld, c.values, c.ld);
}

} // namespace

#endif
