// Moving the caller's vectors into pivot order and back, and correcting x.
#ifndef CRL_VECTORS_CUH
#define CRL_VECTORS_CUH

#include "norms.cuh"

namespace {

// A thread block moves this many of the caller's rows at a time. Many right-hand sides pass through
// shared memory, so that both the caller's columns and our rows are read in runs.
template <int WIDTH>
constexpr int crl_moved_rows = WIDTH == CRL_WIDE ? 32 : crl_vector_threads;

// Each thread moves this many of their values.
template <int WIDTH>
constexpr int crl_moved_values = crl_moved_rows<WIDTH> *WIDTH / crl_vector_threads;

// Calls work(row, column, i) for a thread's moved values, with neighbouring threads along a column
// or a row.
template <int WIDTH, class Work>
CRL_DEVICE void crl_for_each_moved(int rows, bool along_columns, Work work) {
    constexpr int ROWS = crl_moved_rows<WIDTH>;
#pragma unroll
    for (int i = 0; i < crl_moved_values<WIDTH>; i++) {
        const int e = i * crl_vector_threads + threadIdx.x;
        const int row = along_columns ? e % ROWS : e / WIDTH;
        if (row < rows) {
            work(row, along_columns ? e / ROWS : e % WIDTH, i);
        }
    }
}

// With one right-hand side, a thread reads back only what it has written.
template <int WIDTH>
CRL_DEVICE void crl_await_moved() {
    if (WIDTH > 1) {
        __syncthreads();
    }
}

template <class T, int WIDTH>
using crl_moved_tile = T[crl_moved_rows<WIDTH>][WIDTH | 1];

// Where the caller has an entry. The view is the first member's, whose rows the others' follow.
CRL_DEVICE int64_t crl_callers_place(const caracal_dense &view, int32_t row, int column) {
    return (CRL_OWN_MEMBER * view.rows + row) * view.row_stride + column * view.col_stride;
}

// Gives the caller some columns of a tile of x, whose rows start at `first`.
template <class T, int WIDTH>
CRL_DEVICE void crl_deliver_tile(const crl_moved_tile<T, WIDTH> &moved, const crl_vectors &v,
                                 const caracal_dense &x, int32_t first, unsigned columns) {
    crl_await_moved<WIDTH>();
    crl_for_each_moved<WIDTH>(
        int(x.rows) - first, x.col_stride != 1, [&](int row, int column, int) {
            if (columns >> column & 1) {
                crl_write_callers(x.values, crl_callers_place(x, first + row, column),
                                  crl_scale_parts(moved[row][column], 1, v.conjugates ? -1 : 1));
            }
        });
    crl_await_moved<WIDTH>();
}

template <int WIDTH>
using crl_norms_of_b = crl_norms<WIDTH, CRL_NORM_B, CRL_NORMS_A_STEP>;

// Sets one entry of b and of r from the caller's.
template <class T, int WIDTH>
CRL_DEVICE void crl_keep_load(const crl_vectors &v, int64_t at, T given, double scale,
                              crl_norms_of_b<WIDTH> &norms) {
    const T value = crl_scale_parts(given, 1, v.conjugates ? -1 : 1);
    static_cast<T *>(v.b)[at] = value;
    static_cast<T *>(v.r)[at] = crl_scale(value, scale);
    norms.raise(CRL_NORM_B, crl_abs(value));
    norms.raise(CRL_NORM_SCALED_B, crl_size(value) * scale);
    norms.raise(CRL_NORM_INVERSE_LOAD, crl_inverse_load(crl_size(value)));
    norms.raise(CRL_NORM_INVERSE_SCALED_LOAD, crl_inverse_load(crl_size(value) * scale));
}

// For one right-hand side of a batch. A member's b fits the cache, so gathering it costs far less
// than scattering b and r.
template <class T>
__global__ void __launch_bounds__(crl_vector_threads)
    crl_gather_load_kernel(const __grid_constant__ crl_resident resident,
                           const __grid_constant__ crl_vectors all,
                           const __grid_constant__ caracal_dense b) {
    const crl_vectors v = crl_own_vectors(&all);
    crl_report *report = crl_own_values(&resident).report;
    crl_await_earlier_kernels();
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        crl_unsettle(&report->outcome);
    }
    crl_norms_of_b<1> norms;
#pragma unroll 4
    for (int32_t i = blockIdx.x * crl_vector_threads + threadIdx.x; i < b.rows;
         i += gridDim.x * crl_vector_threads) {
        const int32_t row = __ldg(resident.structure.callers_line[v.side] + i);
        const T given = crl_read_callers<T>(b.values, crl_callers_place(b, row, 0));
        crl_keep_load<T, 1>(v, i, given, crl_own_scales(&resident, v.side)[i], norms);
    }
    norms.report(report);
}

template <class T, int WIDTH>
__global__ void __launch_bounds__(crl_vector_threads)
    crl_load_kernel(const __grid_constant__ crl_resident resident,
                    const __grid_constant__ crl_vectors all,
                    const __grid_constant__ caracal_dense b) {
    const crl_vectors v = crl_own_vectors(&all);
    constexpr int ROWS = crl_moved_rows<WIDTH>;
    __shared__ crl_moved_tile<T, WIDTH> moved;
    crl_await_earlier_kernels();
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        crl_unsettle(&crl_own_values(&resident).report->outcome);
    }
    crl_norms_of_b<WIDTH> norms;
    for (int32_t first = blockIdx.x * ROWS; first < b.rows; first += gridDim.x * ROWS) {
        const int rows = int(b.rows) - first;
        // All loads come before the first store, so that they are in flight together.
        T given[crl_moved_values<WIDTH>];
        int32_t places[crl_moved_values<WIDTH>];
        double scales[crl_moved_values<WIDTH>];
        crl_for_each_moved<WIDTH>(rows, false, [&](int row, int, int i) {
            places[i] = __ldg(resident.structure.system.place[v.side] + first + row);
        });
        crl_for_each_moved<WIDTH>(rows, b.col_stride != 1, [&](int row, int column, int i) {
            const int64_t at = crl_callers_place(b, first + row, column);
            given[i] = column < b.cols ? crl_read_callers<T>(b.values, at) : T();
        });
        crl_for_each_moved<WIDTH>(rows, false, [&](int, int, int i) {
            scales[i] = crl_own_scales(&resident, v.side)[places[i]];
        });
        crl_for_each_moved<WIDTH>(rows, b.col_stride != 1, [&](int row, int column, int i) {
            moved[row][column] = given[i];
        });
        crl_await_moved<WIDTH>();
        crl_for_each_moved<WIDTH>(rows, false, [&](int row, int column, int i) {
            crl_keep_load<T, WIDTH>(v, int64_t(places[i]) * WIDTH + column, moved[row][column],
                                    scales[i], norms);
        });
        crl_await_moved<WIDTH>();
    }
    norms.report(crl_own_values(&resident).report);
}

template <class T, int WIDTH>
__global__ void __launch_bounds__(crl_vector_threads)
    crl_store_kernel(const __grid_constant__ crl_resident resident,
                     const __grid_constant__ crl_vectors all,
                     const __grid_constant__ caracal_dense x) {
    const crl_vectors v = crl_own_vectors(&all);
    constexpr int ROWS = crl_moved_rows<WIDTH>;
    __shared__ crl_moved_tile<T, WIDTH> moved;
    crl_await_earlier_kernels();
    const unsigned improved = __ballot_sync(
        crl_all_lanes,
        crl_lane() < x.cols && crl_own_values(&resident).report->column[crl_lane()].improved);
    // Each thread reads the same column of every row.
    const int exponent = crl_own_values(&resident).report->column[threadIdx.x % WIDTH].exponent;
    for (int32_t first = blockIdx.x * ROWS; improved && first < x.rows; first += gridDim.x * ROWS) {
        const int rows = int(x.rows) - first;
        crl_for_each_moved<WIDTH>(rows, false, [&](int row, int column, int) {
            const int64_t place = __ldg(resident.structure.system.place[!v.side] + first + row);
            T value = static_cast<const T *>(v.x)[place * WIDTH + column];
            if (exponent != 0) {
                value = crl_make<T>(ldexp(double(crl_re(value)), -exponent),
                                    ldexp(double(crl_im(value)), -exponent));
            }
            moved[row][column] = value;
        });
        crl_deliver_tile<T, WIDTH>(moved, v, x, first, improved);
    }
}

template <int WIDTH>
using crl_norms_of_x = crl_norms<WIDTH, CRL_NORM_X, CRL_NORMS_A_STEP>;

// A value of x, from the sweep's z and what it was before.
template <class T, int WIDTH>
CRL_DEVICE T crl_next_x(T before, T z, double scale, int how, crl_norms_of_x<WIDTH> &norms) {
    const T value = crl_scale(z, scale) + before;
    if (how == CRL_CORRECT_X) {
        norms.raise(CRL_NORM_CHANGE, crl_size(z) * scale);
        norms.raise(CRL_NORM_SCALED_CHANGE, crl_size(z));
    } else {
        norms.raise(CRL_NORM_CHANGE, scale);
    }
    norms.raise(CRL_NORM_X, crl_abs(value));
    norms.raise(CRL_NORM_SCALED_X, crl_size(value) / scale);
    return value;
}

// Sets x after the first sweep, and stores it too.
template <class T, int WIDTH>
__global__ void __launch_bounds__(crl_vector_threads)
    crl_first_x_kernel(const __grid_constant__ crl_resident resident,
                       const __grid_constant__ crl_vectors all,
                       const __grid_constant__ caracal_dense x) {
    const crl_vectors v = crl_own_vectors(&all);
    constexpr int ROWS = crl_moved_rows<WIDTH>;
    __shared__ crl_moved_tile<T, WIDTH> moved;
    crl_await_earlier_kernels();
    const unsigned columns = __ballot_sync(crl_all_lanes, crl_lane() < x.cols);
    crl_norms_of_x<WIDTH> norms;
    for (int32_t first = blockIdx.x * ROWS; first < x.rows; first += gridDim.x * ROWS) {
        const int rows = int(x.rows) - first;
        T z[crl_moved_values<WIDTH>];
        int32_t places[crl_moved_values<WIDTH>];
        double scales[crl_moved_values<WIDTH>];
        crl_for_each_moved<WIDTH>(rows, false, [&](int row, int, int i) {
            places[i] = __ldg(resident.structure.system.place[!v.side] + first + row);
        });
        crl_for_each_moved<WIDTH>(rows, false, [&](int, int column, int i) {
            z[i] = static_cast<const T *>(v.z)[int64_t(places[i]) * WIDTH + column];
            scales[i] = crl_own_scales(&resident, !v.side)[places[i]];
        });
        crl_for_each_moved<WIDTH>(rows, false, [&](int row, int column, int i) {
            moved[row][column] = crl_scale(z[i], scales[i]) + T();
            if (WIDTH == 1) { // single values are much quicker to read twice than to scatter
                places[i] = first + row;
                z[i] = static_cast<const T *>(v.z)[places[i]];
                scales[i] = crl_own_scales(&resident, !v.side)[places[i]];
            }
            static_cast<T *>(v.x)[int64_t(places[i]) * WIDTH + column] =
                crl_next_x<T, WIDTH>(T(), z[i], scales[i], CRL_SET_X, norms);
        });
        crl_deliver_tile<T, WIDTH>(moved, v, x, first, columns);
    }
    norms.report(crl_own_values(&resident).report);
}

template <class T, int WIDTH>
__global__ void __launch_bounds__(crl_vector_threads)
    crl_correct_kernel(const __grid_constant__ crl_resident resident,
                       const __grid_constant__ crl_vectors all,
                       const __grid_constant__ crl_pass pass) {
    const crl_vectors v = crl_own_vectors(&all);
    crl_await_earlier_kernels();
    if (!crl_iterates(&crl_own_values(&resident).report->outcome)) {
        return;
    }
    T *x = static_cast<T *>(v.x);
    crl_norms_of_x<WIDTH> norms;
    const int how = crl_change_of_x(crl_own_values(&resident).report, &pass, threadIdx.x % WIDTH);
    const int64_t count = int64_t(resident.structure.system.n) * WIDTH;
    for (int64_t i = blockIdx.x * crl_vector_threads + threadIdx.x; how != CRL_KEEP_X && i < count;
         i += gridDim.x * crl_vector_threads) {
        const double scale = crl_own_scales(&resident, !v.side)[i / WIDTH];
        const T z = static_cast<const T *>(v.z)[i];
        x[i] = crl_next_x<T, WIDTH>(how == CRL_SET_X ? T() : x[i], z, scale, how, norms);
    }
    norms.report(crl_own_values(&resident).report);
}

} // namespace

#endif
