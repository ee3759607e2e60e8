// Moving the caller's vectors into pivot order and back, correcting x, and the verdicts.
#ifndef CRL_VECTORS_CUH
#define CRL_VECTORS_CUH

#include "norms.cuh"

namespace {

// A thread block moves this many of the caller's rows at a time. Many right-hand sides pass through
// shared memory, so that both the caller's columns and our rows are read in runs.
template <int WIDTH>
constexpr int crl_moved_rows = WIDTH == CRL_WIDE ? 32 : crl_vector_threads;

// Calls work(row, column) for the moved rows, with neighbouring threads along a column or a row.
template <int WIDTH, class Work>
CRL_DEVICE void crl_for_each_moved(int rows, bool along_columns, Work work) {
    constexpr int ROWS = crl_moved_rows<WIDTH>;
#pragma unroll
    for (int first = 0; first < ROWS * WIDTH; first += crl_vector_threads) {
        const int e = first + threadIdx.x;
        const int row = along_columns ? e % ROWS : e / WIDTH;
        if (row < rows) {
            work(row, along_columns ? e / ROWS : e % WIDTH);
        }
    }
    if (WIDTH > 1) {
        __syncthreads();
    }
}

template <class T, int WIDTH>
__global__ void __launch_bounds__(crl_vector_threads)
    crl_load_kernel(const __grid_constant__ crl_resident resident,
                    const __grid_constant__ crl_vectors v,
                    const __grid_constant__ caracal_dense b) {
    constexpr int ROWS = crl_moved_rows<WIDTH>;
    __shared__ T moved[ROWS][WIDTH | 1];
    crl_await_earlier_kernels();
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        crl_unsettle(&resident.values.report->outcome);
    }
    crl_norms<WIDTH, CRL_NORM_B, CRL_NORMS_A_STEP> norms;
    for (int32_t first = blockIdx.x * ROWS; first < b.rows; first += gridDim.x * ROWS) {
        const int rows = int(b.rows) - first;
        crl_for_each_moved<WIDTH>(rows, b.col_stride != 1, [&](int row, int column) {
            moved[row][column] = column < b.cols
                                     ? crl_read_callers<T>(b.values, (first + row) * b.row_stride +
                                                                         column * b.col_stride)
                                     : T();
        });
        crl_for_each_moved<WIDTH>(rows, false, [&](int row, int column) {
            const int64_t place = __ldg(resident.structure.system.place[v.side] + first + row);
            const double scale = resident.values.scale[v.side][place];
            const T value = crl_scale_parts(moved[row][column], 1, v.conjugates ? -1 : 1);
            static_cast<T *>(v.b)[place * WIDTH + column] = value;
            static_cast<T *>(v.r)[place * WIDTH + column] = crl_scale(value, scale);
            norms.raise(CRL_NORM_B, crl_abs(value));
            norms.raise(CRL_NORM_SCALED_B, crl_size(value) * scale);
            norms.raise(CRL_NORM_INVERSE_LOAD, crl_inverse_load(crl_size(value)));
            norms.raise(CRL_NORM_INVERSE_SCALED_LOAD, crl_inverse_load(crl_size(value) * scale));
        });
    }
    norms.report(resident.values.report);
}

template <class T, int WIDTH>
__global__ void __launch_bounds__(crl_vector_threads)
    crl_store_kernel(const __grid_constant__ crl_resident resident,
                     const __grid_constant__ crl_vectors v,
                     const __grid_constant__ caracal_dense x) {
    constexpr int ROWS = crl_moved_rows<WIDTH>;
    __shared__ T moved[ROWS][WIDTH | 1];
    crl_await_earlier_kernels();
    const unsigned improved = __ballot_sync(
        crl_all_lanes, crl_lane() < x.cols && resident.values.report->column[crl_lane()].improved);
    // Each thread reads the same column of every row.
    const int exponent = resident.values.report->column[threadIdx.x % WIDTH].exponent;
    for (int32_t first = blockIdx.x * ROWS; improved && first < x.rows; first += gridDim.x * ROWS) {
        const int rows = int(x.rows) - first;
        crl_for_each_moved<WIDTH>(rows, false, [&](int row, int column) {
            const int64_t place = __ldg(resident.structure.system.place[!v.side] + first + row);
            T value = static_cast<const T *>(v.x)[place * WIDTH + column];
            if (exponent != 0) {
                value = crl_make<T>(ldexp(double(crl_re(value)), -exponent),
                                    ldexp(double(crl_im(value)), -exponent));
            }
            moved[row][column] = value;
        });
        crl_for_each_moved<WIDTH>(rows, x.col_stride != 1, [&](int row, int column) {
            if (improved >> column & 1) {
                crl_write_callers(x.values, (first + row) * x.row_stride + column * x.col_stride,
                                  crl_scale_parts(moved[row][column], 1, v.conjugates ? -1 : 1));
            }
        });
    }
}

template <class T, int WIDTH>
__global__ void __launch_bounds__(crl_vector_threads)
    crl_correct_kernel(const __grid_constant__ crl_resident resident,
                       const __grid_constant__ crl_vectors v,
                       const __grid_constant__ crl_pass pass) {
    crl_await_earlier_kernels();
    if (!crl_iterates(&resident.values.report->outcome)) {
        return;
    }
    T *x = static_cast<T *>(v.x);
    crl_norms<WIDTH, CRL_NORM_X, CRL_NORMS_A_STEP> norms;
    const int how = crl_change_of_x(resident.values.report, &pass, threadIdx.x % WIDTH);
    const int64_t count = int64_t(resident.structure.system.n) * WIDTH;
    for (int64_t i = blockIdx.x * crl_vector_threads + threadIdx.x; how != CRL_KEEP_X && i < count;
         i += gridDim.x * crl_vector_threads) {
        const double scale = resident.values.scale[!v.side][i / WIDTH];
        const T z = static_cast<const T *>(v.z)[i];
        const T value = crl_scale(z, scale) + (how == CRL_SET_X ? T() : x[i]);
        x[i] = value;
        if (how == CRL_CORRECT_X) {
            norms.raise(CRL_NORM_CHANGE, crl_size(z) * scale);
            norms.raise(CRL_NORM_SCALED_CHANGE, crl_size(z));
        } else {
            norms.raise(CRL_NORM_CHANGE, scale);
        }
        norms.raise(CRL_NORM_X, crl_abs(value));
        norms.raise(CRL_NORM_SCALED_X, crl_size(value) / scale);
    }
    norms.report(resident.values.report);
}

// The whole thread block must call it.
CRL_DEVICE void crl_copy_report(crl_report *to, const crl_report *from) {
    for (int i = threadIdx.x; i < int(sizeof(crl_report) / sizeof(uint64_t)); i += blockDim.x) {
        reinterpret_cast<uint64_t *>(to)[i] = reinterpret_cast<const uint64_t *>(from)[i];
    }
    __syncthreads();
}

// One thread block, with a thread a right-hand side. The rules are a long chain of dependent loads,
// so they run on a copy in shared memory. The outcome also goes to the host, which spares a copy.
__global__ void __launch_bounds__(crl_vector_threads)
    crl_judge_pass_kernel(crl_report *report, const __grid_constant__ crl_pass pass, int width,
                          crl_outcome *on_host) {
    __shared__ crl_report copy;
    crl_await_earlier_kernels();
    crl_copy_report(&copy, report);
    const bool was_settled = copy.outcome.is_settled;
    if (threadIdx.x < width && was_settled) {
        copy.column[threadIdx.x].improved = 0;
    } else if (threadIdx.x < width) {
        crl_judge_column(&copy, threadIdx.x, &pass);
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        if (!was_settled) {
            crl_judge_pass(&copy, &pass);
        }
        *on_host = copy.outcome;
    }
    __syncthreads();
    crl_copy_report(report, &copy);
}

__global__ void crl_judge_factors_kernel(crl_report *report) {
    crl_await_earlier_kernels();
    crl_judge_factors(report);
}

} // namespace

#endif
