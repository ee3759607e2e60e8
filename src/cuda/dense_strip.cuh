// Partial pivoting over whole columns of a strip: 32 columns of a dense panel, or 16 wide values.
//
// A thread keeps one row in registers. For each column, every thread block posts its best row, and
// all read all of them, so a pivot costs one trip through the L2 cache and no launch. Rows stay in
// place meanwhile. A second kernel then moves them, across the whole panel.
#ifndef CRL_DENSE_STRIP_CUH
#define CRL_DENSE_STRIP_CUH

#include "../dense/kernels.h"
#include "await.cuh"

namespace {

template <class T>
constexpr int crl_strip_cols = CRL_STRIP_COLS_FOR(sizeof(T));
constexpr int crl_strip_threads = CRL_STRIP_ROWS;
constexpr int crl_strip_warps = crl_strip_threads / crl_warp;
constexpr int crl_settle_warps = 16;

template <class T>
struct crl_strip {
    T *values; // from its diagonal down
    int64_t ld;
    int rows;
    int cols;
    int first;            // of its rows and columns, in the panel
    crl_pack<T, 1> *post; // [column][thread block][crl_strip_cols]; pending at first
    int32_t *chosen;      // each pivot's row
    T *diagonal;          // the chosen rows, by columns of crl_strip_cols

    __host__ __device__ int blocks() const {
        return CRL_CEIL_DIV(rows, crl_strip_threads);
    }
};

// Orders as sizes do, with NaN above all. It is never 0, which stands for no row.
template <class T>
CRL_DEVICE uint64_t crl_pivot_key(T value) {
    return (uint64_t(__double_as_longlong(crl_size(value))) & INT64_MAX) + 1;
}

CRL_DEVICE unsigned crl_warp_largest(unsigned value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(crl_all_lanes, value);
#else
    for (int bit = 1; bit < crl_warp; bit *= 2) {
        value = max(value, crl_shuffle(value, crl_lane() ^ bit));
    }
    return value;
#endif
}

// The first of the lanes with the largest key.
CRL_DEVICE int crl_best_lane(uint64_t key) {
    const bool leads = unsigned(key >> 32) == crl_warp_largest(unsigned(key >> 32));
    const unsigned low = crl_warp_largest(leads ? unsigned(key) : 0);
    return __ffs(__ballot_sync(crl_all_lanes, leads && unsigned(key) == low)) - 1;
}

// Pivots are not scaled, so their reciprocals could overflow.
template <class T>
CRL_DEVICE T crl_divide(T a, T b) {
    if constexpr (crl_traits<T>::is_complex) {
        const crl_number quotient = crl_number_quotient({a.re, a.im}, {b.re, b.im});
        return crl_make<T>(quotient.re, quotient.im);
    } else {
        return a / b;
    }
}

// A row from each warp of a thread block, of which the best is wanted.
template <class T>
struct crl_contest {
    crl_pack<T, crl_strip_cols<T>> row[crl_strip_warps];
    uint64_t key[crl_strip_warps];
    int block[crl_strip_warps];

    CRL_DEVICE int winner() const {
        __syncthreads();
        return crl_best_lane(crl_lane() < crl_strip_warps ? key[crl_lane()] : 0);
    }
};

// A warp awaits its share of the rows that were posted for a column, and enters the best.
// Ties go to thread block 0, which always has a row left. The others may post zeros for none.
template <class T>
CRL_DEVICE void crl_enter_best_post(const crl_pack<T, 1> *post, crl_contest<T> &contest) {
    constexpr int COLS = crl_strip_cols<T>;
    constexpr int TOGETHER = 3; // loads in flight
    const int warp = crl_warp_index();
    const int col = crl_lane() % COLS;
    uint64_t best_key = 0;
    int best_block = 0;
    T best = {};
    for (int first = warp; first < gridDim.x; first += TOGETHER * crl_strip_warps) {
        crl_pack<T, 1> value[TOGETHER];
        const crl_pack<T, 1> *from[TOGETHER];
#pragma unroll
        for (int i = 0; i < TOGETHER; i++) {
            const int block = first + i * crl_strip_warps;
            from[i] = block < gridDim.x ? post + block * COLS + col : nullptr;
        }
        crl_await<true>(value, from, true);
#pragma unroll
        for (int i = 0; i < TOGETHER; i++) {
            const uint64_t key = crl_pivot_key(crl_shuffle(value[i].value[0], 0));
            if (key > best_key) {
                best_key = key;
                best_block = first + i * crl_strip_warps;
                best = value[i].value[0];
            }
        }
    }
    if (crl_lane() < COLS) {
        contest.row[warp].value[col] = best;
    }
    if (crl_lane() == 0) {
        contest.key[warp] = best_key;
        contest.block[warp] = best_block;
    }
}

// All thread blocks must run at once. Each step shifts a row's registers left, so that the column
// in hand is always the first, and the loop need not be unrolled.
template <class T>
__global__ void __launch_bounds__(crl_strip_threads) crl_strip_kernel(const crl_strip<T> strip) {
    constexpr int COLS = crl_strip_cols<T>;
    __shared__ crl_contest<T> of_block;
    __shared__ crl_contest<T> of_grid;
    const int warp = crl_warp_index();
    const int row = blockIdx.x * crl_strip_threads + threadIdx.x;
    T *const values = strip.values + row;
    bool is_live = row < strip.rows;
    int pivot_of_row = -1;
    crl_pack<T, COLS> own;
#pragma unroll
    for (int c = 0; c < COLS; c++) {
        own.value[c] = is_live && c < strip.cols ? values[c * strip.ld] : T();
    }
#pragma unroll 1
    for (int j = 0; j < strip.cols; j++) {
        const uint64_t key = is_live ? crl_pivot_key(own.value[0]) : 0;
        const bool leads_warp = crl_lane() == crl_best_lane(key);
        if (leads_warp) {
            of_block.key[warp] = key;
            of_block.row[warp] = own;
        }
        const bool warp_leads = warp == of_block.winner();
        crl_pack<T, 1> *post = strip.post + j * gridDim.x * COLS;
        const int col = crl_lane();
        const T posted = of_block.key[warp] && col < COLS ? of_block.row[warp].value[col] : T();
        if (warp_leads && col < COLS) {
            crl_publish(post + blockIdx.x * COLS + col, {{posted}});
        }
        crl_enter_best_post(post, of_grid);
        const int winner = of_grid.winner();
        if (warp_leads && of_grid.block[winner] == blockIdx.x) {
            if (j + col < strip.cols) {
                strip.diagonal[j + (j + col) * COLS] = posted;
            }
            pivot_of_row = leads_warp ? j : pivot_of_row;
            is_live &= !leads_warp;
        }
        const crl_pack<T, COLS> &pivot_row = of_grid.row[winner];
        const T pivot = pivot_row.value[0];
        const T multiplier = crl_size(pivot) == 0 ? T() : crl_divide(own.value[0], pivot);
        if (is_live) {
            values[j * strip.ld] = multiplier;
        }
#pragma unroll
        for (int c = 1; c < COLS; c++) {
            own.value[c - 1] = crl_fma(-multiplier, pivot_row.value[c], own.value[c]);
        }
    }
    if (pivot_of_row >= 0) {
        strip.chosen[pivot_of_row] = row;
#pragma unroll
        for (int c = 0; c < COLS; c++) {
            own.value[c] = c < pivot_of_row ? values[c * strip.ld] : T();
        }
#pragma unroll
        for (int c = 0; c < COLS; c++) {
            if (c < pivot_of_row) {
                strip.diagonal[pivot_of_row + c * COLS] = own.value[c];
            }
        }
    }
}

// The row that pivot `lane` is swapped with, if the pivots take their rows one after another.
CRL_DEVICE int crl_swap_of_chosen(int position, int count) {
    for (int j = 0; j < count; j++) {
        const int vacated = crl_shuffle(position, j);
        position = crl_lane() > j && position == j ? vacated : position;
    }
    return position;
}

// Moves a factored strip's rows in all of the panel's columns, and solves for U's rows in those
// from the strip to below `solved_end`. A warp has a column, and a lane a pivot. It also records
// the swaps as cuSOLVER does, and makes the posts pending again.
template <class T>
__global__ void __launch_bounds__(crl_settle_warps *crl_warp)
    crl_settle_kernel(const crl_strip<T> strip, int panel_cols, int solved_end, int64_t *swaps) {
    constexpr int COLS = crl_strip_cols<T>;
    __shared__ int32_t swap[crl_warp];
    __shared__ crl_move moves[crl_warp];
    __shared__ T diagonal[COLS * COLS];
    crl_await_earlier_kernels();
    const int lane = crl_lane();
    const bool has_pivot = lane < strip.cols;
    for (int i = threadIdx.x; i < COLS * COLS; i += blockDim.x) {
        diagonal[i] = strip.diagonal[i];
    }
    if (crl_warp_index() == 0) {
        swap[lane] = crl_swap_of_chosen(has_pivot ? strip.chosen[lane] : -1, strip.cols);
        __syncwarp();
        moves[lane] = crl_move_of_pivot(swap, strip.cols, lane);
        if (blockIdx.x == 0 && has_pivot) {
            swaps[strip.first + lane] = strip.first + swap[lane] + 1;
        }
    }
    const int words = strip.cols * strip.blocks() * COLS * int(sizeof(T)) / int(sizeof(uint4));
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < words; i += gridDim.x * blockDim.x) {
        reinterpret_cast<uint4 *>(strip.post)[i] = {~0U, ~0U, ~0U, ~0U};
    }
    __syncthreads();

    const int col = blockIdx.x * crl_settle_warps + crl_warp_index();
    if (col >= panel_cols) {
        return;
    }
    const int strip_col = col - strip.first;
    T *column = strip.values + strip_col * strip.ld;
    const crl_move move = moves[lane];
    T value = has_pivot ? column[move.top] : T();
    if (has_pivot && move.lower >= 0) {
        const T lower = column[move.lower];
        column[move.lower] = value;
        value = lower;
    }
    __syncwarp();
    if (strip_col >= strip.cols && col < solved_end) {
        for (int j = 0; j < strip.cols; j++) {
            const T known = crl_shuffle(value, j);
            if (lane > j && has_pivot) {
                value = crl_fma(-diagonal[lane + j * COLS], known, value);
            }
        }
    }
    if (has_pivot) {
        const bool is_in_strip = strip_col >= 0 && strip_col < strip.cols;
        column[lane] = is_in_strip ? diagonal[lane + strip_col * COLS] : value;
    }
}

} // namespace

#endif
