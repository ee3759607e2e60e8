// The dense LU's operations on a GPU: cuBLAS for products and triangles, and the panel.
#pragma nv_diag_suppress 177 // the shared headers have functions that only other modules call

#include "context.cuh"
#include "dense_rows.cuh"
#include "dense_strip.cuh"

#include <cusolverDn.h>

namespace {

constexpr size_t crl_dense_lane_bytes = size_t(4) << 20; // of cuBLAS's workspace

// The start of the workspace. The posts, cuSOLVER's part and the lanes follow.
struct alignas(256) crl_dense_scratch {
    crl_findings findings;
    crl_complex<double> diagonal[crl_warp * crl_warp];
    int64_t swaps[CRL_LARGEST_DENSE_BLOCK];
    int32_t chosen[crl_warp];
    int cusolver_info;
};

struct crl_dense_gpu {
    crl_gpu gpu; // for its failures, launches and cuBLAS handle
    crl_dense_setup setup;
    int strip_rows; // as many as can be in registers at once; taller panels go to cuSOLVER
    cusolverDnHandle_t cusolver;
    size_t post_bytes;
    size_t cusolver_bytes;
    size_t cusolver_host_bytes;
    char *cusolver_host;
    crl_dense_scratch *scratch;

    char *posts() const {
        return reinterpret_cast<char *>(scratch + 1);
    }

    char *cusolver_workspace() const {
        return posts() + post_bytes;
    }

    char *lane_workspace(int lane) const {
        return cusolver_workspace() + cusolver_bytes + lane * crl_dense_lane_bytes;
    }

    bool check(cusolverStatus_t status) {
        if (status != CUSOLVER_STATUS_SUCCESS && !gpu.failure) {
            gpu.failure = "an error in cuSOLVER";
            gpu.lacks_memory = status == CUSOLVER_STATUS_ALLOC_FAILED;
        }
        return status == CUSOLVER_STATUS_SUCCESS;
    }
};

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

// A product or a triangular solve.
template <class T>
void crl_call_blas(crl_gpu &gpu, const crl_dense_call &call) {
    using value = typename crl_library<T>::value;
    const crl_dense_shape &shape = call.shape;
    alignas(value) const crl_real<T> parts[2][2] = {{1, 0}, {-1, 0}};
    const value *one = reinterpret_cast<const value *>(parts[0]);
    const value *minus_one = reinterpret_cast<const value *>(parts[1]);
    const value *a = static_cast<value *>(call.a.values);
    const value *b = static_cast<value *>(call.b.values);
    value *c = static_cast<value *>(call.c.values);
    if (shape.rows == 0 || shape.cols == 0 || gpu.failure) {
        return;
    }
    if (shape.kind == CRL_DENSE_SUBTRACT_PRODUCT) {
        gpu.check(crl_library<T>::gemm(gpu.blas, CUBLAS_OP_N, CUBLAS_OP_N, shape.rows, shape.cols,
                                       shape.depth, minus_one, a, int(call.a.ld), b, int(call.b.ld),
                                       one, c, int(call.c.ld)));
        return;
    }
    const bool is_lower = shape.kind == CRL_DENSE_SOLVE_LOWER;
    gpu.check(crl_library<T>::trsm(
        gpu.blas, CUBLAS_SIDE_LEFT, is_lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER,
        CUBLAS_OP_N, is_lower ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT, shape.rows, shape.cols,
        one, a, int(call.a.ld), c, int(call.c.ld)));
}

// A panel, factored right-looking: by groups of columns, and within those by strips.
template <class T>
struct crl_dense_panel {
    crl_dense_gpu &dense;
    const crl_dense_call &call;
    cudaStream_t stream;

    crl_dense_array at(int row, int col) const {
        return {static_cast<T *>(call.c.values) + row + col * call.c.ld, call.c.ld};
    }

    // Subtracts the factored columns [first, next) from the columns [next, end).
    void subtract(int first, int next, int end) const {
        const crl_dense_shape shape = {CRL_DENSE_SUBTRACT_PRODUCT, call.shape.rows - next,
                                       end - next, next - first, 0};
        crl_call_blas<T>(dense.gpu, {shape, at(next, first), at(first, next), at(next, next)});
    }

    void factor_strip(int first, int next, int group_end) const {
        crl_dense_scratch *scratch = dense.scratch;
        crl_strip<T> strip = {static_cast<T *>(at(first, first).values),
                              call.c.ld,
                              call.shape.rows - first,
                              next - first,
                              first,
                              reinterpret_cast<crl_pack<T, 1> *>(dense.posts()),
                              scratch->chosen,
                              reinterpret_cast<T *>(scratch->diagonal)};
        void *arguments[] = {&strip};
        if (!dense.gpu.failure) {
            dense.gpu.check(cudaLaunchCooperativeKernel(crl_strip_kernel<T>, strip.blocks(),
                                                        crl_strip_threads, arguments, 0, stream));
        }
        dense.gpu.launch(
            stream, crl_settle_kernel<T>, CRL_CEIL_DIV(call.shape.cols, crl_settle_warps),
            crl_settle_warps * crl_warp, 0, strip, call.shape.cols, group_end, &scratch->swaps[0]);
        subtract(first, next, group_end);
    }

    void factor_by_strips() const {
        const int cols = call.shape.cols;
        for (int group = 0; group < cols; group += CRL_STRIP_GROUP_COLS) {
            const int end = CRL_MIN(group + CRL_STRIP_GROUP_COLS, cols);
            for (int first = group; first < end; first += crl_strip_cols<T>) {
                factor_strip(first, CRL_MIN(first + crl_strip_cols<T>, end), end);
            }
            const crl_dense_shape shape = {CRL_DENSE_SOLVE_LOWER, end - group, cols - end, 0, 0};
            crl_call_blas<T>(dense.gpu, {shape, at(group, group), {}, at(group, end)});
            subtract(group, end, cols);
        }
    }

    void factor_by_cusolver() const {
        constexpr cudaDataType type = crl_library<T>::type;
        if (!dense.gpu.failure && dense.check(cusolverDnSetStream(dense.cusolver, stream))) {
            dense.check(cusolverDnXgetrf(dense.cusolver, nullptr, call.shape.rows, call.shape.cols,
                                         type, call.c.values, call.c.ld, dense.scratch->swaps, type,
                                         dense.cusolver_workspace(), dense.cusolver_bytes,
                                         dense.cusolver_host, dense.cusolver_host_bytes,
                                         &dense.scratch->cusolver_info));
        }
    }

    void factor() const {
        if (call.shape.rows <= dense.strip_rows) {
            factor_by_strips();
        } else {
            factor_by_cusolver();
        }
        dense.gpu.launch(stream, crl_list_moves_kernel<T>,
                         CRL_CEIL_DIV(call.shape.cols, crl_dense_threads), crl_dense_threads, 0,
                         call, &dense.scratch->swaps[0], &dense.scratch->findings);
    }
};

// Setting the stream resets the workspace, so the order of these two matters.
void crl_point_blas(crl_dense_gpu &dense, int lane, cudaStream_t stream) {
    crl_gpu &gpu = dense.gpu;
    gpu.check(cublasSetStream(gpu.blas, stream));
    gpu.check(cublasSetWorkspace(gpu.blas, dense.lane_workspace(lane), crl_dense_lane_bytes));
}

template <class T>
void crl_run_dense_call(crl_dense_gpu &dense, const crl_dense_call &call, int lane,
                        cudaStream_t stream) {
    crl_gpu &gpu = dense.gpu;
    const crl_dense_shape &shape = call.shape;
    switch (shape.kind) {
    case CRL_DENSE_CLEAR:
    case CRL_DENSE_COPY:
    case CRL_DENSE_ADD:
        return gpu.launch(stream, crl_assign_kernel<T>,
                          crl_column_batch::blocks(shape.rows, shape.cols), crl_dense_threads, 0,
                          call);
    case CRL_DENSE_EXCHANGE:
        return gpu.launch(stream, crl_exchange_kernel<T>,
                          crl_column_batch::blocks(shape.depth, shape.cols), crl_dense_threads, 0,
                          call);
    case CRL_DENSE_SUM_ROWS:
        return gpu.launch(stream, crl_sum_rows_kernel<T>, CRL_CEIL_DIV(shape.rows, crl_warp),
                          crl_dense_threads, 0, call, &dense.scratch->findings);
    case CRL_DENSE_MEASURE:
        return gpu.launch(stream, crl_measure_kernel<T>, shape.cols, crl_dense_threads, 0, call);
    case CRL_DENSE_FACTOR:
        crl_point_blas(dense, lane, stream);
        return crl_dense_panel<T>{dense, call, stream}.factor();
    default:
        crl_point_blas(dense, lane, stream);
        return crl_call_blas<T>(gpu, call);
    }
}

void crl_dense_gpu_run(void *context, const crl_dense_call *call, int lane, void *stream) {
    crl_dense_gpu &dense = *static_cast<crl_dense_gpu *>(context);
    crl_with_type(dense.setup.type, [&](auto zero) {
        crl_run_dense_call<decltype(zero)>(dense, *call, lane, static_cast<cudaStream_t>(stream));
    });
}

// Sizes the posts, and opens cuSOLVER if the first panel needs it.
template <class T>
void crl_prepare_panels(crl_dense_gpu &dense) {
    const crl_dense_setup &setup = dense.setup;
    int device = 0;
    int multiprocessors = 0;
    dense.gpu.check(cudaGetDevice(&device));
    dense.gpu.check(
        cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device));
    dense.strip_rows = setup.prefers_cusolver ? 0 : multiprocessors * crl_strip_threads;
    const int blocks = CRL_CEIL_DIV(CRL_MIN(setup.panel_rows, dense.strip_rows), crl_strip_threads);
    dense.post_bytes = blocks * sizeof(T[crl_strip_cols<T>][crl_strip_cols<T>]);
    if (setup.panel_rows > dense.strip_rows && dense.check(cusolverDnCreate(&dense.cusolver))) {
        constexpr cudaDataType type = crl_library<T>::type;
        dense.check(cusolverDnXgetrf_bufferSize(
            dense.cusolver, nullptr, setup.panel_rows, setup.panel_cols, type, nullptr,
            setup.panel_rows, type, &dense.cusolver_bytes, &dense.cusolver_host_bytes));
        dense.cusolver_bytes = CRL_ROUND_UP(dense.cusolver_bytes, alignof(crl_dense_scratch));
    }
}

caracal_status crl_dense_gpu_open(const crl_dense_setup *setup, void **context,
                                  size_t *workspace_bytes, crl_message *message) {
    crl_dense_gpu *dense = crl_gpu_new<crl_dense_gpu>(setup->mem, 1);
    *context = dense;
    if (!dense) {
        return CARACAL_OUT_OF_MEMORY;
    }
    dense->setup = *setup;
    dense->gpu.check(cublasCreate(&dense->gpu.blas));
    crl_with_type(setup->type, [&](auto zero) { crl_prepare_panels<decltype(zero)>(*dense); });
    CRL_TRY(crl_gpu_report(dense->gpu, message));
    *workspace_bytes = sizeof(crl_dense_scratch) + dense->post_bytes + dense->cusolver_bytes +
                       CRL_STREAMS * crl_dense_lane_bytes;
    dense->cusolver_host = crl_gpu_new<char>(setup->mem, dense->cusolver_host_bytes);
    return dense->cusolver_host ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

void crl_dense_gpu_close(void *context) {
    crl_dense_gpu *dense = static_cast<crl_dense_gpu *>(context);
    if (dense->gpu.blas) {
        cublasDestroy(dense->gpu.blas);
    }
    if (dense->cusolver) {
        cusolverDnDestroy(dense->cusolver);
    }
    crl_gpu_delete(dense->setup.mem, dense->cusolver_host);
    crl_gpu_delete(dense->setup.mem, dense);
}

void crl_dense_gpu_reset(void *context, void *workspace, void *stream) {
    crl_dense_gpu &dense = *static_cast<crl_dense_gpu *>(context);
    const cudaStream_t on = static_cast<cudaStream_t>(stream);
    dense.scratch = static_cast<crl_dense_scratch *>(workspace);
    dense.gpu.check(cudaMemsetAsync(dense.scratch, 0, sizeof *dense.scratch, on));
    dense.gpu.check(cudaMemsetAsync(dense.posts(), 0xff, dense.post_bytes, on));
}

caracal_status crl_dense_gpu_finish(void *context, crl_message *message) {
    return crl_gpu_report(static_cast<crl_dense_gpu *>(context)->gpu, message);
}

} // namespace

extern "C" const crl_dense_kernels *crl_cuda_dense_kernels(void) {
    static const crl_dense_kernels kernels = {crl_dense_gpu_open, crl_dense_gpu_close,
                                              crl_dense_gpu_reset, crl_dense_gpu_run,
                                              crl_dense_gpu_finish};
    return &kernels;
}
