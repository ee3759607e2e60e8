// What the product's kernels share: reading x, and turning sums into y.
#ifndef CRL_SPMV_SUMS_CUH
#define CRL_SPMV_SUMS_CUH

#include "spmv_rows.cuh"

namespace {

template <class T>
struct crl_typed_operands {
    T alpha;
    T beta;
    const void *x;
    void *y;

    CRL_DEVICE T x_at(int32_t col) const {
        return crl_read_callers<T>(x, col);
    }

    CRL_DEVICE void store(int32_t row, T sum) const {
        T result = alpha * sum;
        if (crl_size(beta) != 0) {
            result = crl_fma(beta, crl_read_callers<T>(y, row), result);
        }
        crl_write_callers(y, row, result);
    }
};

// Counts an arrival, after this thread's earlier writes. The last one returns the count to 0.
// __threadfence would also empty the L1 cache of x, for every warp on the multiprocessor.
CRL_DEVICE bool crl_arrives_last(uint32_t *counter, uint32_t arrivals) {
    uint32_t earlier;
    asm volatile("atom.release.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(earlier)
                 : "l"(counter), "r"(arrivals - 1)
                 : "memory");
    return earlier == arrivals - 1;
}

// The whole warp calls it, with the piece's sum in lane 0. Whichever warp ends a row's last piece
// adds up all of them, always in the same order.
template <class T>
CRL_DEVICE void crl_finish_piece(const crl_sparse_product &product,
                                 const crl_typed_operands<T> &operands, int32_t index, T sum) {
    const crl_row_piece piece = product.piece[index];
    T *partial = static_cast<T *>(product.partial);
    if (piece.count > 1) {
        bool is_last = false;
        if (crl_lane() == 0) {
            partial[index] = sum;
            is_last = crl_arrives_last(product.counter + piece.first, piece.count);
        }
        if (!__any_sync(crl_all_lanes, is_last)) {
            return;
        }
        __threadfence();
        __syncwarp();
        sum = T();
        for (int32_t i = crl_lane(); i < piece.count; i += crl_warp) {
            sum = sum + partial[piece.first + i];
        }
        sum = crl_sum_lanes(sum, 1, crl_warp);
    }
    if (crl_lane() == 0) {
        operands.store(piece.row, sum);
    }
}

} // namespace

#endif
