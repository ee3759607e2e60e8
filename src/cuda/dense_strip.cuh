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
constexpr int crl_finish_strip_warps = 16;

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
CRL_DEVICE uint64_t crl_candidate_key(T value) {
    return (uint64_t(__double_as_longlong(crl_size(value))) & INT64_MAX) + 1;
}

// The first of the lanes with the largest key.
CRL_DEVICE int crl_best_lane(uint64_t key) {
    const bool leads = unsigned(key >> 32) == crl_warp_max(unsigned(key >> 32));
    const unsigned low = crl_warp_max(leads ? unsigned(key) : 0);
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

// The warp of a thread block whose key is the first of the largest. All threads must call it.
CRL_DEVICE int crl_best_warp(const uint64_t (&key)[crl_strip_warps]) {
    __syncthreads();
    return crl_best_lane(crl_lane() < crl_strip_warps ? key[crl_lane()] : 0);
}

// A strip's row, from the column in hand on.
template <class T>
using crl_strip_row = crl_pack<T, crl_strip_cols<T>>;

// The best row that each warp has found among the posts.
template <class T>
struct crl_pivot_candidates {
    crl_strip_row<T> row[crl_strip_warps];
    uint64_t key[crl_strip_warps];
    int block[crl_strip_warps];
};

// A warp awaits its share of the rows that were posted for a column, and enters the best.
// Ties go to thread block 0, which always has a row left. The others may post zeros for none.
template <class T>
CRL_DEVICE void crl_enter_best_post(const crl_pack<T, 1> *post,
                                    crl_pivot_candidates<T> &candidates) {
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
            const uint64_t key = crl_candidate_key(crl_shuffle(value[i].value[0], 0));
            if (key > best_key) {
                best_key = key;
                best_block = first + i * crl_strip_warps;
                best = value[i].value[0];
            }
        }
    }
    if (crl_lane() < COLS) {
        candidates.row[warp].value[col] = best;
    }
    if (crl_lane() == 0) {
        candidates.key[warp] = best_key;
        candidates.block[warp] = best_block;
    }
}

// Eliminates by the pivot's row, and shifts the row left: the column in hand is always the first,
// so that the loop over columns need not be unrolled.
template <class T>
CRL_DEVICE T crl_eliminated(const crl_strip_row<T> &row, T multiplier,
                            const crl_strip_row<T> &pivot_row, int c) {
    return c + 1 < crl_strip_cols<T>
               ? crl_fma(-multiplier, pivot_row.value[c + 1], row.value[c + 1])
               : T();
}

// A chosen row's multipliers join its entries of U in the diagonal block.
template <class T>
CRL_DEVICE void crl_record_chosen_row(const crl_strip<T> &strip, int row, int pivot) {
    constexpr int COLS = crl_strip_cols<T>;
    T multiplier[COLS];
    strip.chosen[pivot] = row;
#pragma unroll
    for (int c = 0; c < COLS; c++) {
        multiplier[c] = c < pivot ? strip.values[row + c * strip.ld] : T();
    }
#pragma unroll
    for (int c = 0; c < COLS; c++) {
        if (c < pivot) {
            strip.diagonal[pivot + c * COLS] = multiplier[c];
        }
    }
}

// All thread blocks must run at once. A step first eliminates only what its post needs: each row's
// entry in the next column, and the whole of the best row. The rest follows while the posts travel.
template <class T>
__global__ void __launch_bounds__(crl_strip_threads) crl_strip_kernel(const crl_strip<T> strip) {
    constexpr int COLS = crl_strip_cols<T>;
    __shared__ uint64_t key_of_warp[crl_strip_warps];
    __shared__ crl_strip_row<T> best_of_block;
    __shared__ crl_pivot_candidates<T> candidates[2];
    const int warp = crl_warp_index();
    const int lane = crl_lane();
    const int row = blockIdx.x * crl_strip_threads + threadIdx.x;
    bool is_live = row < strip.rows;
    int pivot_of_row = -1;
    crl_strip_row<T> own;
#pragma unroll
    for (int c = 0; c < COLS; c++) {
        own.value[c] = is_live && c < strip.cols ? strip.values[row + c * strip.ld] : T();
    }
    const crl_strip_row<T> *pivot_row = nullptr; // of the column before
    T multiplier = {};
#pragma unroll 1
    for (int j = 0; j < strip.cols; j++) {
        const T next = j > 0 ? crl_eliminated(own, multiplier, *pivot_row, 0) : own.value[0];
        const uint64_t key = is_live ? crl_candidate_key(next) : 0;
        const int leader = crl_best_lane(key);
        if (lane == leader) {
            key_of_warp[warp] = key;
        }
        const bool warp_posts = warp == crl_best_warp(key_of_warp);
        crl_pack<T, 1> *post = strip.post + j * gridDim.x * COLS;
        T posted = {};
        if (warp_posts) {
            if (lane == leader) {
                best_of_block = own;
            }
            const T its_multiplier = crl_shuffle(multiplier, leader);
            __syncwarp();
            if (lane < COLS && key_of_warp[warp] != 0) {
                posted = j > 0 ? crl_eliminated(best_of_block, its_multiplier, *pivot_row, lane)
                               : best_of_block.value[lane];
            }
            if (lane < COLS) {
                crl_publish(post + blockIdx.x * COLS + lane, {{posted}});
            }
        }
        if (j > 0) {
#pragma unroll
            for (int c = 0; c < COLS; c++) {
                own.value[c] = crl_eliminated(own, multiplier, *pivot_row, c);
            }
        }

        crl_pivot_candidates<T> &posts = candidates[j % 2];
        crl_enter_best_post(post, posts);
        const int winner = crl_best_warp(posts.key);
        pivot_row = &posts.row[winner];
        const T pivot = pivot_row->value[0];
        multiplier = crl_size(pivot) == 0 ? T() : crl_divide(own.value[0], pivot);
        if (warp_posts && posts.block[winner] == blockIdx.x) {
            if (j + lane < strip.cols) {
                strip.diagonal[j + (j + lane) * COLS] = posted;
            }
            pivot_of_row = lane == leader ? j : pivot_of_row;
            is_live &= lane != leader;
        }
        if (is_live) {
            strip.values[row + j * strip.ld] = multiplier;
        }
    }
    if (pivot_of_row >= 0) {
        crl_record_chosen_row(strip, row, pivot_of_row);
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
__global__ void __launch_bounds__(crl_finish_strip_warps *crl_warp)
    crl_finish_strip_kernel(const crl_strip<T> strip, int panel_cols, int solved_end,
                            int64_t *swaps) {
    constexpr int COLS = crl_strip_cols<T>;
    __shared__ int32_t swap[crl_warp];
    __shared__ crl_row_move moves[crl_warp];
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

    const int col = blockIdx.x * crl_finish_strip_warps + crl_warp_index();
    if (col >= panel_cols) {
        return;
    }
    const int strip_col = col - strip.first;
    T *column = strip.values + strip_col * strip.ld;
    const crl_row_move move = moves[lane];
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
