#include "median.h"

#include <math.h>
#include <stdlib.h>

enum { SAMPLE_ROOM = 64 };

static int by_value(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

double median_ms(const timer *t, bool (*step)(void *context), void *context) {
    double samples[SAMPLE_ROOM];
    double spent = 0;
    int count = 0;
    do {
        double start = t->now_ms();
        if (!step(context)) {
            return NAN;
        }
        samples[count] = t->now_ms() - start;
        spent += samples[count++];
    } while (count < t->most_samples && count < SAMPLE_ROOM && spent < t->enough_ms);
    qsort(samples, count, sizeof *samples, by_value);
    return (samples[(count - 1) / 2] + samples[count / 2]) / 2;
}
