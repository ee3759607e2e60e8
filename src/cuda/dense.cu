// The dense LU's operations on a GPU: cuBLAS for products and triangles, and the panel.
#pragma nv_diag_suppress 177 // the shared headers have functions that only other modules call

#include "blas.cuh"
#include "dense_lines.cuh"
#include "dense_products.cuh"
#include "dense_rows.cuh"
#include "dense_strip.cuh"
#include "dense_triangle.cuh"
#include "handles.cuh"

#ifndef CARACAL_CORE_ONLY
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

struct crl_dense_gpu : crl_gpu_calls {
    crl_dense_setup setup;
    int strip_rows; // as many as can be in registers at once; taller panels go to cuSOLVER
    crl_context_state *context;
    crl_pooled_handle *borrowed_cusolver; // until it closes, since its work may use the handle
    size_t post_bytes;
    size_t cusolver_bytes;
    size_t cusolver_host_bytes;
    char *cusolver_host;
    crl_dense_scratch *scratch;

    cusolverDnHandle_t cusolver() const {
        return static_cast<cusolverDnHandle_t>(borrowed_cusolver->handle);
    }

    char *posts() const {
        return reinterpret_cast<char *>(scratch + 1);
    }

    char *cusolver_workspace() const {
        return posts() + post_bytes;
    }

    char *lane_workspace(int lane) const {
        return cusolver_workspace() + cusolver_bytes + lane * crl_dense_lane_bytes;
    }

    using crl_gpu_calls::check;
    bool check(cusolverStatus_t status) {
        return status == CUSOLVER_STATUS_SUCCESS ||
               fail("an error in cuSOLVER", status == CUSOLVER_STATUS_ALLOC_FAILED);
    }
};

// A product or a triangular solve.
template <class T>
void crl_call_blas(crl_dense_gpu &dense, const crl_dense_call &call, int lane,
                   cudaStream_t stream) {
    const crl_dense_shape &shape = call.shape;
    const crl_blas_matrix<T> a(call.a.values, call.a.ld);
    const crl_blas_matrix<T> b(call.b.values, call.b.ld);
    const crl_blas_matrix<T> c(call.c.values, call.c.ld);
    if (shape.rows == 0 || shape.cols == 0 || dense.failure) {
        return;
    }
    const crl_borrowed_blas blas(dense, *dense.context);
    if (!blas.direct_to(stream, dense.lane_workspace(lane), crl_dense_lane_bytes,
                        CUBLAS_DEFAULT_MATH)) {
        return;
    }
    if (shape.kind == CRL_DENSE_SUBTRACT_PRODUCT) {
        dense.check(crl_blas_subtract(blas.handle(), shape.rows, shape.cols, shape.depth, a,
                                      CUBLAS_OP_N, b, c));
    } else {
        const bool is_lower = shape.kind == CRL_DENSE_SOLVE_LOWER;
        dense.check(crl_blas_solve(blas.handle(), shape.rows, shape.cols, a, is_lower, c));
    }
}

// A panel, factored right-looking: by groups of columns, and within those by strips.
template <class T>
struct crl_dense_panel {
    crl_dense_gpu &dense;
    const crl_dense_call &call;
    int lane;
    cudaStream_t stream;

    crl_dense_array at(int row, int col) const {
        return {static_cast<T *>(call.c.values) + row + col * call.c.ld, call.c.ld};
    }

    // Subtracts the factored columns [first, next) from the columns [next, end).
    void subtract(int first, int next, int end) const {
        const crl_dense_shape shape = {CRL_DENSE_SUBTRACT_PRODUCT, call.shape.rows - next,
                                       end - next, next - first, 0};
        crl_call_blas<T>(dense, {shape, at(next, first), at(first, next), at(next, next)}, lane,
                         stream);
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
        if (!dense.failure) {
            // CUDA 12.0's overload for a typed kernel does not accept a function.
            const void *kernel = reinterpret_cast<const void *>(crl_strip_kernel<T>);
            dense.check(cudaLaunchCooperativeKernel(kernel, strip.blocks(), crl_strip_threads,
                                                    arguments, 0, stream));
        }
        dense.launch(stream, crl_finish_strip_kernel<T>,
                     CRL_CEIL_DIV(call.shape.cols, crl_finish_strip_warps),
                     crl_finish_strip_warps * crl_warp, 0, strip, call.shape.cols, group_end,
                     &scratch->swaps[0]);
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
            crl_call_blas<T>(dense, {shape, at(group, group), {}, at(group, end)}, lane, stream);
            subtract(group, end, cols);
        }
    }

    void factor_by_cusolver() const {
        constexpr cudaDataType type = crl_library<T>::type;
        if (!dense.failure && dense.check(cusolverDnSetStream(dense.cusolver(), stream))) {
            dense.check(cusolverDnXgetrf(dense.cusolver(), nullptr, call.shape.rows,
                                         call.shape.cols, type, call.c.values, call.c.ld,
                                         dense.scratch->swaps, type, dense.cusolver_workspace(),
                                         dense.cusolver_bytes, dense.cusolver_host,
                                         dense.cusolver_host_bytes, &dense.scratch->cusolver_info));
        }
    }

    void factor() const {
        if (call.shape.rows <= dense.strip_rows) {
            factor_by_strips();
        } else {
            factor_by_cusolver();
        }
        dense.launch(stream, crl_list_moves_kernel<T>,
                     CRL_CEIL_DIV(call.shape.cols, crl_dense_threads), crl_dense_threads, 0, call,
                     &dense.scratch->swaps[0], &dense.scratch->findings);
    }
};

template <class T, bool IS_UPPER>
void crl_solve_triangle(crl_dense_gpu &dense, const crl_dense_call &call, int lane,
                        cudaStream_t stream) {
    if (!crl_suits_triangle_kernel(call.shape)) {
        return crl_call_blas<T>(dense, call, lane, stream);
    }
    dense.launch(stream, crl_triangle_kernel<T, IS_UPPER>, call.shape.cols, crl_triangle_threads<T>,
                 0, call);
}

// Only the device knows what each right-hand side needs, so each kernel skips the other's.
template <class T, int WIDTH>
void crl_sum_dense_lines(crl_dense_gpu &dense, const crl_dense_call &call, cudaStream_t stream) {
    dense.launch(stream, crl_multiply_lines_kernel<T, WIDTH>,
                 crl_row_tile::blocks(call.shape, WIDTH), crl_dense_threads, 0, call);
    dense.launch(stream, crl_sum_lines_kernel<T>, crl_row_tile::blocks(call.shape, 1),
                 crl_dense_threads, 0, call);
}

template <class T>
void crl_run_dense_call(crl_dense_gpu &dense, const crl_dense_call &call, int lane,
                        cudaStream_t stream) {
    const crl_dense_shape &shape = call.shape;
    switch (shape.kind) {
    case CRL_DENSE_COPY:
    case CRL_DENSE_SCALE:
        return dense.launch(stream, crl_assign_kernel<T>,
                            crl_column_batch::blocks(shape.rows, shape.cols), crl_dense_threads, 0,
                            call);
    case CRL_DENSE_EXCHANGE:
        return dense.launch(stream, crl_exchange_kernel<T>,
                            crl_column_batch::blocks(shape.depth, shape.cols), crl_dense_threads, 0,
                            call);
    case CRL_DENSE_SUM_ROWS:
        return dense.launch(stream, crl_sum_rows_kernel<T>, CRL_CEIL_DIV(shape.rows, crl_warp),
                            crl_dense_threads, 0, call, &dense.scratch->findings);
    case CRL_DENSE_MEASURE:
        return dense.launch(stream, crl_measure_kernel<T>, shape.cols, crl_measure_threads, 0,
                            call);
    case CRL_DENSE_EXPLAIN:
        return dense.launch(stream, crl_explain_kernel<T>,
                            crl_row_tile::blocks(shape, crl_dense_warps), crl_dense_threads, 0,
                            call, dense.setup.row_tolerance);
    case CRL_DENSE_SUM_LINES:
        return shape.cols == 1 ? crl_sum_dense_lines<T, 1>(dense, call, stream)
                               : crl_sum_dense_lines<T, crl_product_width>(dense, call, stream);
    case CRL_DENSE_SOLVE_LOWER:
        return crl_solve_triangle<T, false>(dense, call, lane, stream);
    case CRL_DENSE_SOLVE_UPPER:
        return crl_solve_triangle<T, true>(dense, call, lane, stream);
    case CRL_DENSE_EXAMINE:
        return dense.launch(stream, crl_examine_lines_kernel,
                            crl_row_tile::blocks(shape, crl_dense_warps), crl_dense_threads, 0,
                            call);
    case CRL_DENSE_FACTOR:
        return crl_dense_panel<T>{dense, call, lane, stream}.factor();
    default:
        return crl_call_blas<T>(dense, call, lane, stream);
    }
}

void crl_dense_gpu_run(void *context, const crl_dense_call *call, int lane, void *stream) {
    crl_dense_gpu &dense = *static_cast<crl_dense_gpu *>(context);
    crl_with_type(dense.setup.type, [&](auto zero) {
        crl_run_dense_call<decltype(zero)>(dense, *call, lane, static_cast<cudaStream_t>(stream));
    });
}

bool crl_borrow_cusolver(crl_dense_gpu &dense) {
    dense.borrowed_cusolver = crl_borrow_handle<cusolverDnHandle_t>(
        dense, dense.context->idle_cusolver,
        [&](cusolverDnHandle_t *made) { return dense.check(cusolverDnCreate(made)); });
    return dense.borrowed_cusolver != nullptr;
}

// Sizes the posts, and borrows cuSOLVER if the first panel needs it.
template <class T>
void crl_prepare_panels(crl_dense_gpu &dense) {
    const crl_dense_setup &setup = dense.setup;
    int device = 0;
    int multiprocessors = 0;
    dense.check(cudaGetDevice(&device));
    dense.check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device));
    dense.strip_rows = multiprocessors * crl_strip_threads;
    const int blocks = CRL_CEIL_DIV(CRL_MIN(setup.panel_rows, dense.strip_rows), crl_strip_threads);
    dense.post_bytes = blocks * sizeof(T[crl_strip_cols<T>][crl_strip_cols<T>]);
    if (setup.panel_rows > dense.strip_rows && crl_borrow_cusolver(dense)) {
        constexpr cudaDataType type = crl_library<T>::type;
        dense.check(cusolverDnXgetrf_bufferSize(
            dense.cusolver(), nullptr, setup.panel_rows, setup.panel_cols, type, nullptr,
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
    dense->context = crl_current_context(*dense);
    CRL_TRY(crl_gpu_report(*dense, message));
    crl_provide_blas(*dense, *dense->context);
    crl_with_type(setup->type, [&](auto zero) { crl_prepare_panels<decltype(zero)>(*dense); });
    CRL_TRY(crl_gpu_report(*dense, message));
    *workspace_bytes = sizeof(crl_dense_scratch) + dense->post_bytes + dense->cusolver_bytes +
                       CRL_STREAMS * crl_dense_lane_bytes;
    dense->cusolver_host = crl_gpu_new<char>(setup->mem, dense->cusolver_host_bytes);
    return dense->cusolver_host ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

void crl_dense_gpu_close(void *context) {
    crl_dense_gpu *dense = static_cast<crl_dense_gpu *>(context);
    if (dense->borrowed_cusolver) {
        crl_return_handle(dense->context->idle_cusolver, dense->borrowed_cusolver);
    }
    crl_gpu_delete(dense->setup.mem, dense->cusolver_host);
    crl_gpu_delete(dense->setup.mem, dense);
}

void crl_dense_gpu_reset(void *context, void *workspace, void *stream) {
    crl_dense_gpu &dense = *static_cast<crl_dense_gpu *>(context);
    const cudaStream_t on = static_cast<cudaStream_t>(stream);
    dense.scratch = static_cast<crl_dense_scratch *>(workspace);
    dense.check(cudaMemsetAsync(dense.scratch, 0, sizeof *dense.scratch, on));
    dense.check(cudaMemsetAsync(dense.posts(), 0xff, dense.post_bytes, on));
}

caracal_status crl_dense_gpu_finish(void *context, crl_message *message) {
    return crl_gpu_report(*static_cast<crl_dense_gpu *>(context), message);
}

} // namespace

extern "C" const crl_dense_kernels *crl_cuda_dense_kernels(void) {
    static const crl_dense_kernels kernels = {crl_dense_gpu_open, crl_dense_gpu_close,
                                              crl_dense_gpu_reset, crl_dense_gpu_run,
                                              crl_dense_gpu_finish};
    return &kernels;
}
#endif
