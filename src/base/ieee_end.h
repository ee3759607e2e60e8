/* Closes the implementation in caracal.h: the code that follows has the user's flags again. */
#if defined(__clang__)
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wignored-pragmas"
#pragma clang diagnostic ignored "-Wunknown-pragmas"
#pragma float_control(pop)
#pragma clang diagnostic pop
#elif defined(_MSC_VER)
#pragma float_control(pop)
#elif defined(CRL_HAS_PUSHED_OPTIONS)
#pragma GCC pop_options
#endif
