// The pivots of a symmetric plan's diagonal block, as its small fronts and its panels share them.
//
// Both first go through the pivots in order, and only afterwards look whether they served. If not,
// they choose a congruence and start again. So a positive definite block never waits for a choice.
#ifndef CRL_SYMMETRIC_PIVOTS_CUH
#define CRL_SYMMETRIC_PIVOTS_CUH

#include "diagonal.cuh"
#include "teamwork.cuh"

namespace {

template <class T>
using crl_triangle = typename crl_teamwork<T>::typed_triangle;

// For one warp. It is seldom called, so it stays out of the kernels' registers.
template <class T>
__device__ __noinline__ void crl_pivot_symmetric_block(crl_triangle<T> from, int order,
                                                       double tiny_pivot, T *to, int ld,
                                                       crl_congruence *congruence) {
    crl_teamwork<T>::typed_pivot_symmetric_block(from, order, tiny_pivot, to, ld, congruence);
}

// What the report says about pivots, in registers.
template <class T>
struct crl_pivot_rule {
    crl_real<T> tiny;
    crl_real<T> substitute;
    bool is_hermitian;

    CRL_DEVICE crl_pivot_rule(const crl_resident &resident, const crl_report *report)
        : tiny(report->tiny_pivot), substitute(crl_substitute_pivot(report)),
          is_hermitian(crl_is_hermitian<T>(resident)) {
    }

    // Rounding leaves an imaginary part on a Hermitian block's diagonal.
    CRL_DEVICE T pivot_of(T diagonal) const {
        return is_hermitian ? crl_make<T>(crl_re(diagonal), crl_real<T>(0)) : diagonal;
    }

    CRL_DEVICE T used(T pivot) const {
        return crl_size(pivot) < tiny ? crl_make<T>(substitute, crl_real<T>(0)) : pivot;
    }

    CRL_DEVICE bool outgrows(T entry, T pivot, T diagonal) const {
        return CRL_OUTGROWS(crl_size(entry), crl_size(pivot), crl_size(diagonal), tiny);
    }
};

// It lies in shared memory.
template <class T, int MOST>
struct crl_symmetric_pivots {
    T pivot[MOST];
    T root[MOST];
    crl_congruence congruence;

    CRL_DEVICE void keep(int j, T own, const crl_pivot_rule<T> &rule) {
        pivot[j] = rule.used(own);
        root[j] = root_of(rule.used(own), rule.is_hermitian);
    }

    // One warp passes a pivot a lane. `record` is where the block's part of D goes, or null in all
    // but one thread block.
    CRL_DEVICE void take(T own, int order, bool is_exchanged, const crl_pivot_rule<T> &rule,
                         const crl_resident &resident, int32_t first_pivot, T *record) {
        const int lane = crl_lane();
        if (lane < order) {
            keep(lane, own, rule);
        }
        if (!record) {
            return;
        }
        const int kind = crl_kind_of_symmetric_pivot(
            crl_own_values(&resident).report, crl_size(own), rule.is_hermitian && crl_re(own) < 0);
        if (lane < order) {
            record[lane] = rule.used(own);
            crl_own_values(&resident).pivot_row[first_pivot + lane] = first_pivot + lane;
            crl_own_values(&resident)
                .pivot_kind[first_pivot + (is_exchanged ? congruence.line[lane] : lane)] = kind;
        }
        crl_count_pivots(crl_own_values(&resident).report, lane < order ? kind : 0);
    }

    // Step j's entry of a row below the block, whose entry in column c is entry(c).
    template <class Entry>
    CRL_DEVICE T exchanged(int j, bool is_hermitian, Entry entry) const {
        const T weight = crl_teamwork<T>::typed_partner_weight(&congruence, j);
        return crl_fma(crl_mirror(weight, is_hermitian), entry(congruence.partner[j]),
                       entry(congruence.line[j]));
    }

    // The entry of F for one of L. For a row of an identity matrix, with `inverts`, it is that of
    // the block's inverse.
    CRL_DEVICE T stored(int j, T multiplier, bool is_hermitian, bool inverts) const {
        const T value = multiplier * root[j];
        return inverts && is_hermitian ? crl_signed_conjugate(value, crl_re(pivot[j]) < 0) : value;
    }

  private:
    static CRL_DEVICE T root_of(T value, bool is_hermitian) {
        if (!crl_traits<T>::is_complex || is_hermitian) {
            return crl_make<T>(sqrt(crl_size(value)), crl_real<T>(0));
        }
        const crl_number root = crl_number_root(crl_number_of(crl_re(value), crl_im(value)));
        return crl_make<T>(root.re, root.im);
    }
};

} // namespace

#endif
