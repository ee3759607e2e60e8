// A diagonal block: one warp factors it, and then any thread solves a row against it.
//
// Both keep a row in registers and shift it left at every step, so that the current column is
// always register 0. That needs no unrolling over the steps, whose code would miss the cache.
#ifndef CRL_DIAGONAL_CUH
#define CRL_DIAGONAL_CUH

#include "scalar.cuh"

namespace {

// Calls step(width, j) for each j from `first` to below `order`, where the compile-time width is
// order - j rounded up to a multiple of 8.
template <int WIDTH, class Step>
CRL_DEVICE void crl_shrinking_steps(int first, int order, Step step) {
    if constexpr (WIDTH > 0) {
#pragma unroll 1
        for (; order - first > WIDTH - 8; first++) {
            step(std::integral_constant<int, WIDTH>(), first);
        }
        crl_shrinking_steps<WIDTH - 8>(first, order, step);
    }
}

// row[c - 1] = row[c] - factor * line[c * STRIDE], for the `count` - 1 columns that are left.
template <int WIDTH, int STRIDE, class T, int MOST>
CRL_DEVICE void crl_eliminate_and_shift(T (&row)[MOST], T factor, const T *line, int count) {
#pragma unroll
    for (int c = 1; c < WIDTH; c++) {
        T entry = c < WIDTH - 8 || c < count ? line[c * STRIDE] : T();
        row[c - 1] = crl_fma(-factor, entry, row[c]);
    }
}

// crl_update_offset, in the 32 bits that a small matrix needs.
CRL_DEVICE int crl_small_offset(int ld, int mask, int row, int col) {
    const int first = col & mask;
    return row + col * ld - (first * (2 * (col + 1) - first + mask) >> 1);
}

// A whole number that grows with the size, with room in its six lowest bits.
CRL_DEVICE unsigned crl_size_key(double size) {
    return __double2hiint(size) & 0x7fffffc0U;
}

CRL_DEVICE unsigned crl_size_key(float size) {
    return __float_as_uint(size) & 0x7fffffc0U;
}

// The same for a candidate pivot. All sizes up to `ignored` tie.
template <class R>
CRL_DEVICE unsigned crl_pivot_key(R size, R ignored, bool is_diagonal) {
    constexpr int EXPONENT_SHIFT = sizeof(R) == sizeof(float) ? 23 : 20;
    return max(crl_size_key(size), crl_size_key(ignored)) +
           (is_diagonal * CRL_DIAGONAL_BONUS_BITS << EXPONENT_SHIFT);
}

// The largest of one thread's multipliers. Only a harmful one costs an atomic operation.
// It keeps their keys, since converting each to a float would slow the panels down.
template <class T>
struct crl_multipliers {
    unsigned key = 0;

    CRL_DEVICE void measure(T value) {
        key = max(key, crl_size_key(crl_size(value)));
    }

    // The square of an entry of a symmetric plan's F is about as large as a multiplier that makes
    // entries grow as much. Floats that are not negative are ordered as their bits are.
    CRL_DEVICE void report_to(crl_report *report, bool squares = false) const {
        const float size = sizeof(crl_real<T>) == sizeof(float) ? __uint_as_float(key)
                                                                : float(__hiloint2double(key, 0));
        const float largest = fminf(squares ? size * size : size, FLT_MAX);
        if (largest > CRL_HARMLESS_MULTIPLIER) {
            atomicMax(reinterpret_cast<int *>(&report->largest_multiplier_so_far),
                      __float_as_int(largest));
        }
    }
};

// A whole warp counts a pivot a lane.
CRL_DEVICE void crl_count_pivots(crl_report *report, int kind) {
    const int negative = __popc(__ballot_sync(crl_all_lanes, kind & CRL_IS_NEGATIVE_PIVOT));
    if (kind % CRL_PIVOT_KINDS != CRL_ORDINARY_PIVOT) {
        atomicAdd(&report->pivots_so_far[kind % CRL_PIVOT_KINDS], 1);
    }
    if (crl_lane() == 0 && negative > 0) {
        atomicAdd(&report->negative_pivots_so_far, negative);
    }
}

// In shared memory: P D = L U by columns, with reciprocals on the diagonal.
template <class T, int LD, int MOST = CRL_BLOCK>
struct crl_diagonal_block {
    T *at;
    int32_t *source_row; // the row of D that became each pivot's
    int order;

    // Each lane passes its own row of D, which is overwritten. `first_pivot` is -1 in all but the
    // one thread block that records the pivots.
    CRL_DEVICE void factor(T (&row)[MOST], const crl_resident &resident,
                           int32_t first_pivot) const {
        const crl_values own = crl_own_values(&resident);
        const crl_real<T> tiny = own.report->tiny_pivot;
        const crl_real<T> small_pivot = own.report->small_pivot;
        const T substitute = crl_make<T>(crl_substitute_pivot(own.report), 0.0);
        const crl_real<T> ignored = crl_ignored_entry(own.report);
        const int lane = crl_lane();
        int place = lane; // of this lane's row, after the exchanges so far
        crl_real<T> pivot_size = 0;
        __syncwarp();
        crl_shrinking_steps<MOST>(0, order, [&](auto width, int j) {
            constexpr int WIDTH = decltype(width)::value;
            const crl_real<T> size = crl_size(row[0]);
            const T reciprocal = crl_reciprocal(size < tiny ? substitute : row[0]);
            // The low bits make an active row beat an idle one, and the upper row win a tie.
            const unsigned key = crl_pivot_key(size, ignored, place == j) | (63 - place);
            const int chosen = 63 - (crl_warp_max(place >= j && lane < order ? key : 0) & 63);
            if (chosen != j) {
                exchange_multipliers(j, chosen);
                place = place == chosen ? j : place == j ? chosen : place;
            }
            T *pivot_row = at + j * (LD + 1);
            if (place == j) {
                pivot_size = size;
                pivot_row[0] = reciprocal;
#pragma unroll
                for (int c = 1; c < WIDTH; c++) {
                    if (c <= WIDTH - 8 || c < order - j) {
                        pivot_row[c * LD] = row[c];
                    }
                }
            }
            __syncwarp();
            const T multiplier = row[0] * pivot_row[0];
            crl_eliminate_and_shift<WIDTH, LD>(row, multiplier, pivot_row, order - j);
            if (place > j && lane < order) {
                at[place + j * LD] = multiplier;
            }
        });
        if (lane < order) {
            source_row[place] = lane;
        }
        if (lane < order && first_pivot >= 0) {
            own.pivot_row[first_pivot + place] = first_pivot + lane;
            const uint8_t kind = crl_kind_of_pivot(pivot_size, tiny, small_pivot);
            own.pivot_kind[first_pivot + place] = kind;
            if (kind != CRL_ORDINARY_PIVOT) {
                atomicAdd(&own.report->pivots_so_far[kind], 1);
            }
        }
    }

    // Reads a row of one side, in the order that `solve` wants: from[j * stride], or where
    // `from` is null, row `index` of an identity matrix.
    CRL_DEVICE void read(T (&row)[MOST], bool exchanges, const T *from, int64_t stride,
                         int index) const {
#pragma unroll
        for (int j = 0; j < MOST; j++) {
            row[j] = T();
            if (j < order) {
                const int source = exchanges ? source_row[j] : j;
                row[j] = from ? from[source * stride] : crl_make<T>(int(source == index), 0);
            }
        }
    }

    // Side L computes row inv(U), and side U computes row inv(L)'. Calls emit(j, value).
    template <int SIDE, class Emit>
    CRL_DEVICE void solve(T (&row)[MOST], Emit emit) const {
        crl_shrinking_steps<MOST>(0, order, [&](auto width, int j) {
            const T *corner = at + j * (LD + 1);
            const T value = SIDE == CRL_L ? row[0] * corner[0] : row[0];
            crl_eliminate_and_shift<decltype(width)::value, SIDE == CRL_L ? LD : 1>(
                row, value, corner, order - j);
            emit(j, value);
        });
    }

  private:
    CRL_DEVICE void exchange_multipliers(int j, int chosen) const {
        __syncwarp();
        if (crl_lane() < j) {
            T *column = at + crl_lane() * LD;
            const T held = column[j];
            column[j] = column[chosen];
            column[chosen] = held;
        }
    }
};

} // namespace

#endif
