/* What every way of factoring a block does with its pivots and multipliers, on one value type. */

/* Large multipliers are rare, so the first loop only asks whether there is one. */
static inline void CRL_TYPED(measure_multipliers)(double *largest, const CRL_T *values,
                                                  int64_t count) {
    int is_larger = 0;
    for (int64_t i = 0; i < count; i++) {
        is_larger |= CRL_TYPED(size)(values[i]) > *largest;
    }
    for (int64_t i = 0; is_larger && i < count; i++) {
        *largest = fmax(*largest, CRL_TYPED(size)(values[i]));
    }
}

/* The square of an entry of F is about as large as a multiplier that makes entries grow as much. */
static inline void CRL_TYPED(measure_growth)(double *largest, const CRL_T *values, int64_t count) {
    double bound = sqrt(*largest);
    int is_larger = 0;
    for (int64_t i = 0; i < count; i++) {
        is_larger |= CRL_TYPED(size)(values[i]) > bound;
    }
    for (int64_t i = 0; is_larger && i < count; i++) {
        double size = CRL_TYPED(size)(values[i]);
        *largest = fmax(*largest, size * size);
    }
}

/* What a column of L is multiplied by, to become one of F. */
static inline CRL_T CRL_TYPED(root_of_pivot)(CRL_T pivot, int is_hermitian) {
    double size = CRL_TYPED(size)(pivot);
    if (is_hermitian) {
        return CRL_TYPED(make)(sqrt(size), 0);
    }
    /* As crl_number_root, without its hypot. */
    double re = CRL_TYPED(re)(pivot);
    double im = CRL_TYPED(im)(pivot);
    double larger = sqrt((CRL_TYPED(abs)(pivot) + fabs(re)) / 2);
    double other = im / (2 * larger);
    return re >= 0 ? CRL_TYPED(make)(larger, other)
                   : CRL_TYPED(make)(fabs(other), copysign(larger, im));
}
