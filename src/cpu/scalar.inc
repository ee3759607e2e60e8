/* Arithmetic on one value type, CRL_T. */

#if CRL_IS_COMPLEX
typedef struct {
    CRL_REAL re;
    CRL_REAL im;
} CRL_T;

static inline CRL_T CRL_TYPED(make)(double re, double im) {
    CRL_T value = {(CRL_REAL)re, (CRL_REAL)im};
    return value;
}

static inline double CRL_TYPED(re)(CRL_T a) {
    return a.re;
}

static inline double CRL_TYPED(im)(CRL_T a) {
    return a.im;
}

static inline double CRL_TYPED(abs)(CRL_T a) {
    return crl_modulus(a.re, a.im);
}

static inline CRL_T CRL_TYPED(add)(CRL_T a, CRL_T b) {
    CRL_T sum = {a.re + b.re, a.im + b.im};
    return sum;
}

static inline CRL_T CRL_TYPED(mul)(CRL_T a, CRL_T b) {
    CRL_T product = {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    return product;
}

/* c - a b */
static inline CRL_T CRL_TYPED(less)(CRL_T c, CRL_T a, CRL_T b) {
    CRL_T rest = {c.re - a.re * b.re + a.im * b.im, c.im - a.re * b.im - a.im * b.re};
    return rest;
}

/* Of a scaled pivot, whose square neither overflows nor underflows. */
static inline CRL_T CRL_TYPED(reciprocal)(CRL_T a) {
    double square = (double)a.re * a.re + (double)a.im * a.im;
    return CRL_TYPED(make)(a.re / square, -a.im / square);
}
#else
typedef CRL_REAL CRL_T;

static inline CRL_T CRL_TYPED(make)(double re, double im) {
    (void)im;
    return (CRL_T)re;
}

static inline double CRL_TYPED(re)(CRL_T a) {
    return a;
}

static inline double CRL_TYPED(im)(CRL_T a) {
    (void)a;
    return 0;
}

static inline double CRL_TYPED(abs)(CRL_T a) {
    return fabs((double)a);
}

static inline CRL_T CRL_TYPED(add)(CRL_T a, CRL_T b) {
    return a + b;
}

static inline CRL_T CRL_TYPED(mul)(CRL_T a, CRL_T b) {
    return a * b;
}

/* c - a b */
static inline CRL_T CRL_TYPED(less)(CRL_T c, CRL_T a, CRL_T b) {
    return c - a * b;
}

static inline CRL_T CRL_TYPED(reciprocal)(CRL_T a) {
    return 1 / a;
}
#endif

/* Multiplies the real and the imaginary part by a factor each. */
static inline CRL_T CRL_TYPED(scale_parts)(CRL_T a, double re, double im) {
    return CRL_TYPED(make)(CRL_TYPED(re)(a) * re, CRL_TYPED(im)(a) * im);
}

static inline CRL_T CRL_TYPED(scale)(CRL_T a, double factor) {
    return CRL_TYPED(scale_parts)(a, factor, factor);
}

static inline CRL_T CRL_TYPED(negative)(CRL_T a) {
    return CRL_TYPED(make)(-CRL_TYPED(re)(a), -CRL_TYPED(im)(a));
}

/* Within a factor of sqrt(2) of the absolute value, and cheaper. */
static inline double CRL_TYPED(size)(CRL_T a) {
    double re = fabs(CRL_TYPED(re)(a));
    return CRL_IS_COMPLEX ? re + fabs(CRL_TYPED(im)(a)) : re;
}

static inline int CRL_TYPED(is_finite)(CRL_T a) {
    return crl_is_finite(CRL_TYPED(re)(a)) && crl_is_finite(CRL_TYPED(im)(a));
}

static inline crl_number CRL_TYPED(number)(CRL_T a) {
    return crl_number_of(CRL_TYPED(re)(a), CRL_TYPED(im)(a));
}

static inline CRL_T CRL_TYPED(choose)(int lanes, int takes_first, CRL_T first, CRL_T second) {
    return CRL_TYPED(make)(
        crl_choose(lanes, takes_first, CRL_TYPED(re)(first), CRL_TYPED(re)(second)),
        crl_choose(lanes, takes_first, CRL_TYPED(im)(first), CRL_TYPED(im)(second)));
}
