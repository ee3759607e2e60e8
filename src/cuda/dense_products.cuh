// A times x, summed in twice the precision of the values. Refinement after a doubt spends its
// arithmetic here. The examination's rarer sums are in dense_lines.cuh.
#ifndef CRL_DENSE_PRODUCTS_CUH
#define CRL_DENSE_PRODUCTS_CUH

#include "dense_lines.cuh"
#include "spmv_rows.cuh"

#ifndef CARACAL_CORE_ONLY
namespace {

// The right-hand sides whose sums fit in a thread's registers.
constexpr int crl_product_width = 8;

// Adds the terms of a row in 32 columns of A from `first` on. All lanes must call it.
template <class T, int WIDTH>
CRL_DEVICE void crl_add_run_of_terms(const crl_dense_call &call, const crl_dense_array &x,
                                     const crl_row_tile &tile, int first,
                                     crl_line_product (&product)[WIDTH]) {
    using W = crl_wide<T>;
    __shared__ __align__(16) W of_warp[crl_dense_warps][WIDTH][crl_warp];
    W(&staged)[WIDTH][crl_warp] = of_warp[crl_warp_index()];
    const int count = call.shape.depth - first;
    __syncwarp();
#pragma unroll
    for (int c = 0; c < WIDTH; c++) {
        const bool exists = crl_lane() < count && tile.col + c < call.shape.cols;
        const T value = exists ? crl_entry_of<T>(x, first + crl_lane(), tile.col + c) : T();
        staged[c][crl_lane()] = crl_convert<W>(value);
    }
    __syncwarp();
    constexpr int IN_FLIGHT = 64 / sizeof(T); // entries of A that a thread loads together
#pragma unroll 1
    for (int k = 0; k < crl_warp; k += IN_FLIGHT) {
        T a[IN_FLIGHT];
#pragma unroll
        for (int j = 0; j < IN_FLIGHT; j++) {
            const bool exists = k + j < count && tile.row < call.shape.rows;
            a[j] = exists ? crl_entry_of<T>(call.a, tile.row, first + k + j) : T();
        }
#pragma unroll
        for (int j = 0; j < IN_FLIGHT; j++) {
#pragma unroll
            for (int c = 0; c < WIDTH; c++) {
                crl_add_precise_term<T>(product[c], crl_convert<W>(a[j]), staged[c][k + j]);
            }
        }
    }
}

// A thread block has a crl_row_tile, and deals the columns of A out to its warps in runs of 32.
// It writes the lines of the right-hand sides that need only x.
template <class T, int WIDTH>
__global__ void __launch_bounds__(crl_dense_threads, sizeof(T) < sizeof(double) ? 2 : 1)
    crl_multiply_lines_kernel(const crl_dense_call call) {
    __shared__ crl_line_product of_warp[crl_dense_warps][crl_warp];
    const crl_dense_examiner *examiner = static_cast<const crl_dense_examiner *>(call.b.values);
    const crl_row_tile tile(call.shape, WIDTH);
    const bool has_col = crl_lane() < WIDTH && tile.col + crl_lane() < call.shape.cols;
    const unsigned wanted = __ballot_sync(
        crl_all_lanes, has_col && examiner->needs[tile.col + crl_lane()] == CRL_NEEDS_ONLY_X);
    if (!wanted) {
        return;
    }
    const crl_dense_array x = examiner->x.by_columns;
    crl_line_product product[WIDTH] = {};
    for (int first = crl_warp_index() * crl_warp; first < call.shape.depth;
         first += crl_dense_threads) {
        crl_add_run_of_terms<T>(call, x, tile, first, product);
    }
#pragma unroll
    for (int c = 0; c < WIDTH; c++) {
        of_warp[crl_warp_index()][crl_lane()] = product[c];
        __syncthreads();
        if (crl_warp_index() == 0 && tile.row < call.shape.rows && (wanted >> c & 1)) {
            crl_dense_line line = {};
            for (int warp = 0; warp < crl_dense_warps; warp++) {
                line.with_known = crl_join_products(line.with_known, of_warp[warp][crl_lane()]);
            }
            crl_store_dense_line(&call, tile.row, tile.col + c, &line);
        }
        __syncthreads();
    }
}

} // namespace
#endif

#endif
