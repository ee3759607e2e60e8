// The dense LU's kernels that are bound by memory: copies, row exchanges and norms.
#ifndef CRL_DENSE_ROWS_CUH
#define CRL_DENSE_ROWS_CUH

#include "../dense/kernels.h"
#include "scalar.cuh"

namespace {

constexpr int crl_dense_threads = 256;
// The columns that a thread has in flight.
constexpr int crl_dense_batch = 8;

template <class T>
CRL_DEVICE T &crl_entry_of(const crl_dense_array &array, int64_t row, int64_t col) {
    return static_cast<T *>(array.values)[row + col * array.ld];
}

// A thread's row and columns, where a kernel covers a matrix in batches.
struct crl_column_batch {
    int row;
    int col;
    int cols; // 0 beyond the last row

    static int64_t blocks(int rows, int cols) {
        return int64_t(CRL_CEIL_DIV(rows, crl_dense_threads)) * CRL_CEIL_DIV(cols, crl_dense_batch);
    }

    CRL_DEVICE crl_column_batch(int all_rows, int all_cols) {
        const unsigned blocks_down = CRL_CEIL_DIV(all_rows, crl_dense_threads);
        row = blockIdx.x % blocks_down * crl_dense_threads + threadIdx.x;
        col = blockIdx.x / blocks_down * crl_dense_batch;
        cols = row < all_rows ? min(all_cols - col, crl_dense_batch) : 0;
    }

    // Calls visit(index in the batch, column).
    template <class Visit>
    CRL_DEVICE void for_each(Visit visit) const {
#pragma unroll
        for (int i = 0; i < crl_dense_batch; i++) {
            if (i < cols) {
                visit(i, col + i);
            }
        }
    }
};

// Copies, or scales the rows.
template <class T>
__global__ void crl_assign_kernel(const crl_dense_call call) {
    const crl_column_batch batch(call.shape.rows, call.shape.cols);
    T value[crl_dense_batch] = {};
    batch.for_each([&](int i, int col) { value[i] = crl_entry_of<T>(call.a, batch.row, col); });
    if (call.shape.kind == CRL_DENSE_SCALE && batch.cols > 0) {
        const double scale = crl_dense_row_scale(crl_entry_of<double>(call.b, batch.row, 0));
        batch.for_each([&](int i, int) {
            value[i] = crl_make<T>(crl_re(value[i]) * scale, crl_im(value[i]) * scale);
        });
    }
    batch.for_each([&](int i, int col) { crl_entry_of<T>(call.c, batch.row, col) = value[i]; });
}

// A thread has one move. Top rows are only read, and each lower row belongs to one move.
template <class T>
__global__ void crl_exchange_kernel(const crl_dense_call call) {
    const crl_column_batch batch(call.shape.depth, call.shape.cols);
    if (batch.cols == 0) {
        return;
    }
    const crl_row_move move = static_cast<const crl_row_move *>(call.a.values)[batch.row];
    const int lower = move.lower - call.shape.first;
    const bool swaps = lower >= 0 && lower < call.shape.rows;
    const bool has_top = call.shape.first == 0;
    if (!swaps && !has_top) {
        return;
    }
    T carried[crl_dense_batch];
    T taken[crl_dense_batch];
    batch.for_each([&](int i, int col) {
        carried[i] = has_top ? crl_entry_of<T>(call.c, move.top, col)
                             : crl_entry_of<T>(call.b, batch.row, col);
        taken[i] = swaps ? crl_entry_of<T>(call.c, lower, col) : T();
    });
    batch.for_each([&](int i, int col) {
        if (swaps) {
            crl_entry_of<T>(call.c, lower, col) = carried[i];
        }
        crl_entry_of<T>(call.b, batch.row, col) = swaps ? taken[i] : carried[i];
    });
}

CRL_DEVICE void crl_raise_bits(void *largest, uint64_t bits) {
    atomicMax(static_cast<unsigned long long *>(largest), bits);
}

// All lanes must call it, for the same maximum.
CRL_DEVICE void crl_raise_bits_by_warp(void *largest, uint64_t bits) {
    const unsigned high = crl_warp_max(unsigned(bits >> 32));
    const unsigned low = crl_warp_max(unsigned(bits >> 32) == high ? unsigned(bits) : 0);
    if (crl_lane() == 0 && (high | low) != 0) {
        crl_raise_bits(largest, uint64_t(high) << 32 | low);
    }
}

// Turns a factored panel's swaps, which count from 1, into moves, and checks its pivots.
// A thread has one pivot.
template <class T>
__global__ void crl_list_moves_kernel(const crl_dense_call call, const int64_t *swaps,
                                      crl_findings *findings) {
    __shared__ int32_t swap[CRL_LARGEST_DENSE_BLOCK];
    const int count = call.shape.cols;
    for (int j = threadIdx.x; j < count; j += blockDim.x) {
        // cuSOLVER does not say which row it takes from a column of NaN.
        swap[j] = swaps[j] > j && swaps[j] <= call.shape.rows ? int32_t(swaps[j] - 1) : j;
    }
    __syncthreads();
    const int j = blockIdx.x * blockDim.x + threadIdx.x;
    if (j < count) {
        const T pivot = crl_entry_of<T>(call.c, j, j);
        static_cast<crl_row_move *>(call.b.values)[j] = crl_move_of_pivot(swap, count, j);
        const double size = crl_number_size({crl_re(pivot), crl_im(pivot)});
        crl_raise_bits(&findings->least_pivot, crl_mark_of(crl_bits_of_size(size)));
        if (!crl_can_be_pivot({crl_re(pivot), crl_im(pivot)})) {
            crl_raise_bits(&findings->bad_pivot, crl_mark_of(call.shape.first + j));
        }
    }
}

// A thread block has 32 rows, and deals their columns out to its warps.
template <class T>
__global__ void crl_sum_rows_kernel(const crl_dense_call call, crl_findings *findings) {
    constexpr int WARPS = crl_dense_threads / crl_warp;
    __shared__ double of_warp[WARPS][crl_warp];
    const int row = blockIdx.x * crl_warp + crl_lane();
    const int cols = row < call.shape.rows ? call.shape.cols : 0;
    double sum = 0;
    int first_fault = INT32_MAX;
#pragma unroll 16
    for (int col = crl_warp_index(); col < cols; col += WARPS) {
        const T value = crl_entry_of<T>(call.a, row, col);
        const bool is_finite = crl_number_is_finite({crl_re(value), crl_im(value)});
        first_fault = min(first_fault, is_finite ? INT32_MAX : col);
        sum += crl_abs(value);
    }
    if (first_fault < INT32_MAX) {
        crl_raise_bits(&findings->bad_entry,
                       crl_mark_of(row + uint64_t(first_fault) * call.shape.rows));
    }
    of_warp[crl_warp_index()][crl_lane()] = sum;
    __syncthreads();
    if (crl_warp_index() == 0 && row < call.shape.rows) {
        for (int warp = 1; warp < WARPS; warp++) {
            sum += of_warp[warp][crl_lane()];
        }
        sum += call.shape.first > 0 ? crl_entry_of<double>(call.c, row, 0) : 0;
        crl_entry_of<double>(call.c, row, 0) = sum;
        crl_raise_bits(&findings->row_sum, crl_bits_of_size(sum));
    }
}

constexpr int crl_measure_threads = 1024;

// A thread block has one column.
template <class T>
__global__ void __launch_bounds__(crl_measure_threads)
    crl_measure_kernel(const crl_dense_call call) {
    __shared__ crl_peaks of_block;
    if (threadIdx.x == 0) {
        of_block = {};
    }
    __syncthreads();
    crl_peaks own = {};
#pragma unroll 4
    for (int row = threadIdx.x; row < call.shape.rows; row += blockDim.x) {
        crl_raise_peaks(&own, crl_abs(crl_entry_of<T>(call.c, row, blockIdx.x)),
                        crl_entry_of<double>(call.a, row, 0));
    }
    crl_raise_bits_by_warp(&of_block.plain, own.plain);
    crl_raise_bits_by_warp(&of_block.scaled, own.scaled);
    crl_raise_bits_by_warp(&of_block.inverse, own.inverse);
    crl_raise_bits_by_warp(&of_block.inverse_scaled, own.inverse_scaled);
    __syncthreads();
    if (threadIdx.x == 0) {
        static_cast<crl_peaks *>(call.b.values)[blockIdx.x] = of_block;
    }
}

} // namespace

#endif
