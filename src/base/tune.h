#ifndef CRL_TUNE_H
#define CRL_TUNE_H
#include <stdlib.h>
static inline double crl_tune(const char *name, double value) {
    const char *text = getenv(name);
    return text ? atof(text) : value;
}
#endif
