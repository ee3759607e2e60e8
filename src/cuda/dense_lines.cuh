// The dense LU's kernels that judge rows. What they do to one row is in dense/lines.h.
#ifndef CRL_DENSE_LINES_CUH
#define CRL_DENSE_LINES_CUH

#include "../dense/lines.h"
#include "dense_rows.cuh"

#ifndef CARACAL_CORE_ONLY
namespace {

constexpr int crl_dense_warps = crl_dense_threads / crl_warp;

template <class T>
constexpr int
    crl_dense_type = sizeof(crl_real<T>) == sizeof(float)
                         ? (crl_traits<T>::is_complex ? CARACAL_COMPLEX_FLOAT : CARACAL_FLOAT)
                         : (crl_traits<T>::is_complex ? CARACAL_COMPLEX_DOUBLE : CARACAL_DOUBLE);

// A thread block has 32 rows, one for each lane, in `width` columns. Blocks with the same rows
// follow one another, so that they find those rows of A in the cache.
struct crl_row_tile {
    int row;
    int col; // the first

    static int64_t blocks(const crl_dense_shape &shape, int width) {
        return int64_t(CRL_CEIL_DIV(shape.rows, crl_warp)) * CRL_CEIL_DIV(shape.cols, width);
    }

    CRL_DEVICE crl_row_tile(const crl_dense_shape &shape, int width) {
        const unsigned across = CRL_CEIL_DIV(shape.cols, width);
        row = blockIdx.x / across * crl_warp + crl_lane();
        col = blockIdx.x % across * width;
    }
};

// A thread has one entry.
template <class T>
__global__ void crl_explain_kernel(const crl_dense_call call, double tolerance) {
    const crl_row_tile tile(call.shape, crl_dense_warps);
    const int col = tile.col + crl_warp_index();
    if (tile.row < call.shape.rows && col < call.shape.cols) {
        crl_explain_residual(crl_dense_type<T>, &call, tolerance, tile.row, col);
    }
}

// A thread block has one right-hand side, and deals the columns of A out to its warps.
template <class T>
__global__ void __launch_bounds__(crl_dense_threads)
    crl_sum_lines_kernel(const crl_dense_call call) {
    __shared__ crl_dense_line of_warp[crl_dense_warps][crl_warp];
    const crl_row_tile tile(call.shape, 1);
    const int needs = static_cast<const crl_dense_examiner *>(call.b.values)->needs[tile.col];
    if (needs <= CRL_NEEDS_ROW || needs == CRL_NEEDS_ONLY_X) {
        return;
    }
    const bool has_row = tile.row < call.shape.rows;
    if (has_row) {
        of_warp[crl_warp_index()][crl_lane()] = crl_sum_dense_line(
            crl_dense_type<T>, &call, tile.row, tile.col, crl_warp_index(), crl_dense_warps);
    }
    __syncthreads();
    if (has_row && crl_warp_index() == 0) {
        crl_dense_line line = of_warp[0][crl_lane()];
        for (int warp = 1; warp < crl_dense_warps; warp++) {
            line = crl_join_dense_lines(&line, &of_warp[warp][crl_lane()]);
        }
        crl_store_dense_line(&call, tile.row, tile.col, &line);
    }
}

// A thread has one entry.
__global__ void __launch_bounds__(crl_dense_threads)
    crl_examine_lines_kernel(const crl_dense_call call) {
    const crl_row_tile tile(call.shape, crl_dense_warps);
    const int col = tile.col + crl_warp_index();
    if (col >= call.shape.cols) {
        return;
    }
    double norm[CRL_NORMS] = {};
    if (tile.row < call.shape.rows) {
        crl_examine_dense_line(&call, tile.row, col, norm);
    }
    crl_dense_examiner *examiner = static_cast<crl_dense_examiner *>(call.b.values);
    for (int i = 0; i < CRL_NORMS; i++) {
        crl_raise_bits_by_warp(&examiner->norm[i][col], crl_bits_of_size(norm[i]));
    }
}

} // namespace
#endif

#endif
