// CoAdELL: a warp a slice, whose layout spmv/product.h describes. Each row's first lane writes it.
#ifndef CRL_SPMV_SLICES_CUH
#define CRL_SPMV_SLICES_CUH

#include "spmv_sums.cuh"

namespace {

constexpr int crl_slice_threads = 128;

// The most blocks on a multiprocessor that leave each thread a batch's registers. Only some chips
// hold more than 1,024 threads.
template <class T>
constexpr int crl_slice_blocks() {
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900
    if (!crl_traits<T>::is_complex) {
        return sizeof(T) == sizeof(double) ? 10 : 16;
    }
#endif
    return 8;
}

// Slices are read once, so they should leave the caches before x does.
template <class T>
CRL_DEVICE T crl_read_once(const T *address) {
    if constexpr (crl_traits<T>::is_complex) {
        using pair = std::conditional_t<sizeof(T) == sizeof(float2), float2, double2>;
        const pair parts = __ldcs(reinterpret_cast<const pair *>(address));
        return {parts.x, parts.y};
    } else {
        return __ldcs(address);
    }
}

CRL_DEVICE crl_slice crl_fetch_slice(const crl_slice *address) {
    static_assert(sizeof(crl_slice) == sizeof(int4), "one load fetches a slice");
    const int4 words = __ldg(reinterpret_cast<const int4 *>(address));
    crl_slice slice;
    memcpy(&slice, &words, sizeof slice);
    return slice;
}

CRL_DEVICE int crl_lanes_below(unsigned lanes) {
    return __popc(lanes & ((1U << crl_lane()) - 1));
}

// Hides how an address was made. The compiler would otherwise make it anew for every load.
template <class Item>
CRL_DEVICE const Item *crl_settled(const Item *address) {
    asm("" : "+l"(address));
    __builtin_assume(__isGlobal(address));
    return address;
}

// A lane's way through its slice. SHARED is for CRL_SHARED_DELTAS, where all lanes end together.
template <class T, class Delta, bool SHARED>
struct crl_lane_walk {
    const T *values;
    const Delta *deltas; // indexed as the values are, or by the step if SHARED
    int width;           // lanes with entries
    int length;
    uint32_t col;
    int step = 0;
    int stored = 0; // values of the earlier steps
    T sum = T();

    CRL_DEVICE crl_lane_walk(const crl_sparse_product &product, const crl_slice &slice, int entries,
                             int32_t first_col)
        : length(entries), col(first_col) {
        width = __popc(__ballot_sync(crl_all_lanes, length > 0));
        values = crl_settled(static_cast<const T *>(product.values) + slice.first_value);
        deltas =
            crl_settled(reinterpret_cast<const Delta *>(product.slices.deltas + slice.first_word) -
                        (SHARED ? 1 : width));
    }

    CRL_DEVICE int next_place(bool has_entry) {
        const unsigned lanes = SHARED ? crl_all_lanes : __ballot_sync(crl_all_lanes, has_entry);
        const int place = stored + (SHARED ? crl_lane() : crl_lanes_below(lanes));
        stored += SHARED ? width : __popc(lanes);
        return place;
    }

    // All values and deltas are in flight together, and then all of x. A lane that has ended reads
    // a neighbour's entry and x[0], which is cheaper than to skip them.
    template <int STEPS>
    CRL_DEVICE void take(const crl_typed_operands<T> &operands) {
        const int left = length - step;
        auto has_entry = [&](int i) {
            return (SHARED ? 0 : i) < left;
        };
        T a[STEPS];
        T x[STEPS];
        uint32_t delta[STEPS];
#pragma unroll
        for (int i = 0; i < STEPS; i++) {
            const int place = next_place(has_entry(i));
            if (i == 0 && step == 0) {
                delta[i] = 0;
            } else {
                delta[i] = SHARED ? (deltas + step)[i] : crl_read_once(deltas + place);
            }
            a[i] = crl_read_once(values + place);
        }
#pragma unroll
        for (int i = 0; i < STEPS; i++) {
            col += delta[i];
            x[i] = operands.x_at(has_entry(i) ? col : 0);
        }
#pragma unroll
        for (int i = 0; i < STEPS; i++) {
            sum = has_entry(i) ? crl_fma(a[i], x[i], sum) : sum;
        }
        step += STEPS;
    }

    // The last batch has code for its very length, since short rows have no other.
    template <int MOST>
    CRL_DEVICE void take_last(const crl_typed_operands<T> &operands, int steps) {
        if (steps == MOST) {
            take<MOST>(operands);
        } else if constexpr (MOST > 1) {
            take_last<MOST - 1>(operands, steps);
        }
    }
};

template <class Delta, bool SHARED, class T>
CRL_DEVICE T crl_sum_lane(const crl_sparse_product &product, const crl_typed_operands<T> &operands,
                          const crl_slice &slice, int length, int32_t first_col) {
    constexpr int BATCH = crl_traits<T>::is_complex ? 4 : 8;
    crl_lane_walk<T, Delta, SHARED> walk(product, slice, length, first_col);
#pragma unroll 1
    while (walk.step + BATCH <= slice.depth) {
        walk.template take<BATCH>(operands);
    }
    walk.template take_last<BATCH - 1>(operands, slice.depth - walk.step);
    return walk.sum;
}

// Leaves each row's sum in its first lane. `starts` has a bit for each of those.
template <class T>
CRL_DEVICE T crl_sum_rows(T sum, unsigned starts, int widest) {
    const unsigned later_starts = starts >> crl_lane() >> 1;
    const int followers = later_starts ? __ffs(later_starts) - 1 : crl_warp - 1 - crl_lane();
#pragma unroll 1
    for (int distance = 1; distance < widest; distance *= 2) {
        const T other = crl_shuffle(sum, crl_lane() + distance);
        sum = distance <= followers ? sum + other : sum;
    }
    return sum;
}

template <class T>
__global__ void __launch_bounds__(crl_slice_threads, crl_slice_blocks<T>())
    crl_slice_kernel(const __grid_constant__ crl_sparse_product product,
                     const __grid_constant__ crl_typed_operands<T> operands) {
    const crl_slices &slices = product.slices;
    const int64_t lane = int64_t(blockIdx.x) * crl_slice_threads + threadIdx.x;
    // The shuffle tells the compiler that the warp takes all of the slice's branches together.
    const int32_t index = crl_shuffle(int32_t(lane / crl_warp), 0);
    if (index >= slices.count) {
        return;
    }
    const crl_slice slice = crl_fetch_slice(slices.slice + index);
    const uint8_t shape = crl_read_once(slices.shape + lane);
    const int32_t col = crl_read_once(slices.first_col + lane);
    const int length = crl_lane_length(shape);
    crl_await_earlier_kernels();

    T sum;
    if (slice.delta_bytes == CRL_SHARED_DELTAS) {
        sum = crl_sum_lane<uint32_t, true>(product, operands, slice, length, col);
    } else if (slice.delta_bytes == 1) {
        sum = crl_sum_lane<uint8_t, false>(product, operands, slice, length, col);
    } else if (slice.delta_bytes == 2) {
        sum = crl_sum_lane<uint16_t, false>(product, operands, slice, length, col);
    } else {
        sum = crl_sum_lane<uint32_t, false>(product, operands, slice, length, col);
    }
    const unsigned starts = __ballot_sync(crl_all_lanes, shape & CRL_STARTS_ROW);
    sum = crl_sum_rows(sum, starts, slice.widest);
    if (index < product.pieces) {
        crl_finish_piece(product, operands, index, sum);
    } else if (shape & CRL_STARTS_ROW) {
        operands.store(slice.first_row + crl_lanes_below(starts), sum);
    }
}

} // namespace

#endif
