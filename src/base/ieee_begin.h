/* Opens the implementation in caracal.h, which is compiled with the user's flags. Its checks need
 * NaNs, infinities, and arithmetic in the order written. base.h refuses the flags that a macro
 * reveals. Here the others are switched off until ieee_end.h, or refused where that fails. */
#include "base.h"

#if defined(__clang__)
/* Clang's float_control does not reach calls, negations and the results of `?:`. So under it an
 * fma() may still be split in two, and fabs() taken never to give a NaN. */

/* Only an optimizer that is free to break IEEE's rules finds the expressions below constant, and
 * keeps the call. Clang before 14 lacks the attribute, and then the linker misses the function. */
#if __has_attribute(error)
#define CRL_REFUSAL __attribute__((error("Caracal needs IEEE arithmetic: add -fno-fast-math")))
#else
#define CRL_REFUSAL
#endif
CRL_REFUSAL void crl_compile_with_fno_fast_math(void);

__attribute__((used)) static void crl_refuse_fast_math(double x) {
    if (__builtin_constant_p(__builtin_isnan(x + 1))) {
        crl_compile_with_fno_fast_math();
    }
    if (__builtin_constant_p(__builtin_isinf(x + 1))) {
        crl_compile_with_fno_fast_math();
    }
    if (__builtin_constant_p(x + 1 - x)) {
        crl_compile_with_fno_fast_math();
    }
}

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wignored-pragmas" /* on targets that lack float_control */
#pragma clang diagnostic ignored "-Wunknown-pragmas" /* before clang 11 */
/* This is an error under the flags that let clang rewrite arithmetic, which then shows the line. */
#pragma float_control(except, on, push) /* Caracal needs IEEE arithmetic: add -fno-fast-math */
#pragma float_control(pop)
#pragma float_control(precise, on, push)
#pragma clang diagnostic pop

#elif defined(_MSC_VER)
#pragma float_control(precise, on, push)

#elif defined(__GCC_IEC_559) && __GCC_IEC_559 == 0
#pragma GCC push_options
#pragma GCC optimize("no-unsafe-math-optimizations", "no-associative-math", "no-reciprocal-math")
#pragma GCC optimize("signed-zeros", "no-single-precision-constant")
#define CRL_HAS_PUSHED_OPTIONS
#endif
